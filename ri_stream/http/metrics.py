"""The HTTP process's own metrics. /metrics gives them after the writer's."""

from collections.abc import Sequence

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.registry import Collector

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5)


class RouteMetrics:
    """Of the queries, or of the writes."""

    def __init__(
        self, registry: CollectorRegistry, singular: str, plural: str, routes: Sequence[str]
    ) -> None:
        self._requests = Counter(
            f"ri_stream_{plural}_total",
            f"The {plural} at /v1, by route and class of status.",
            ["route", "status"],
            registry=registry,
        )
        self._seconds = Histogram(
            f"ri_stream_{singular}_duration_seconds",
            f"From a {singular} at /v1 to its answer.",
            buckets=BUCKETS,
            registry=registry,
        )
        for route in routes:
            for status in "2xx", "4xx", "5xx":
                self._requests.labels(route, status)

    def observe(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, f"{status // 100}xx").inc()
        self._seconds.observe(seconds)


class HttpMetrics:
    def __init__(
        self, query_routes: Sequence[str], write_routes: Sequence[str], more: Collector | None
    ) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = CollectorRegistry()
        self.queries = RouteMetrics(self._registry, "query", "queries", query_routes)
        self.writes = RouteMetrics(self._registry, "write", "writes", write_routes)
        if more:
            self._registry.register(more)

    def render(self) -> bytes:
        return generate_latest(self._registry)
