import json
import re
import subprocess
from pathlib import Path
from urllib.parse import urlencode

import pytest
import yaml

from tests.broker import free_ports
from tests.daemon.running import Daemon, fetch, from_kafka, pairs_file, sentences
from tests.support import wait_for

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "deploy/prometheus"
RULES = yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"][0]["rules"]
DASHBOARD = json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())
TARGETS = [target for panel in DASHBOARD["panels"] for target in panel["targets"]]
# A name that is followed by no bracket, and so is no function, with its label matchers.
SELECTOR = re.compile(r"(?<![\w.])([a-z_]\w*)\b(?!\s*\()(\{[^}]*\})?")
GROUPING = re.compile(r"\b(?:by|without) \((?:topic, )?(\w+)\)")


def test_promtool_accepts_the_configuration_and_the_alerts_pass_their_tests():
    subprocess.run(["promtool", "check", "config", FOLDER / "prometheus.yml"], check=True)
    subprocess.run(["promtool", "test", "rules", FOLDER / "alerts.test.yml"], check=True)


def test_each_alert_has_a_test_and_an_entry_in_the_runbook():
    alerts = {rule["alert"] for rule in RULES}
    assert set(re.findall(r"alertname: (\w+)", (FOLDER / "alerts.test.yml").read_text())) == alerts
    assert set(re.findall(r"## (RiStream\w+)", (ROOT / "docs/runbook.md").read_text())) == alerts


@pytest.fixture
def prometheus(broker, tmp_path):
    """Asks a real Prometheus, which scrapes a daemon that has scored a snapshot, and a merger."""
    topic, address = broker.create_topic(2), f"127.0.0.1:{free_ports(1)[0]}"
    broker.send(topic, sentences(100))
    pairs = pairs_file(tmp_path)
    config = yaml.safe_load((FOLDER / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
    config["rule_files"] = [str(FOLDER / name) for name in config["rule_files"]]

    def ask(what, **parameters):
        status, body = fetch(f"http://{address}/api/v1/{what}?{urlencode(parameters)}")
        assert status == 200, body
        return json.loads(body)["data"]

    backups = tmp_path / "backups"
    arguments = [*from_kafka(broker, topic), "--eval", pairs, "--snapshot-every", "10m"]
    arguments += ["--shard", "0/1", "--backup-every", "1s", "--backup-to", backups]
    with (
        Daemon(tmp_path / "index", *arguments) as daemon,
        Daemon(tmp_path / "merger", "--merge-from", backups, "--snapshot-every", 0) as merger,
    ):
        (static,) = config["scrape_configs"][0]["static_configs"]
        static["targets"] = [each.url.removeprefix("http://") for each in (daemon, merger)]
        (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
        with (log := tmp_path / "prometheus.log").open("w") as output:
            command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
            server = subprocess.Popen(
                [*command, f"--web.listen-address={address}"], cwd=tmp_path, stderr=output
            )
        try:
            wait_for(lambda: "Server is ready" in log.read_text())
            scored = "count_over_time((ri_stream_evaluation_score >= -1)[1m:500ms]) > 3"
            daemon.wait_for(lambda: ask("query", query=scored)["result"])
            daemon.wait_for(lambda: ask("query", query="ri_stream_resyncs_total > 0")["result"])
            yield ask
        finally:
            server.kill()
            server.wait()


@pytest.mark.slow
def test_every_query_of_the_dashboard_and_the_alerts_names_series_that_exist(prometheus):
    def series(query):
        query = query.replace("$instance", ".+").replace("$__rate_interval", "1m")
        return [found["metric"] for found in prometheus("query", query=query)["result"]]

    for target in TARGETS:
        found = series(target["expr"])
        legend = set(re.findall(r"{{(\w+)}}", target["legendFormat"])) - {"topic"}  # if several
        assert found and legend <= found[0].keys(), target
    for query in [target["expr"] for target in TARGETS] + [rule["expr"] for rule in RULES]:
        bare = re.sub(r"\b(and|or|unless)\b|\[[^]]*\]", " ", GROUPING.sub("", query))
        found = {name: series(name + matchers) for name, matchers in SELECTOR.findall(bare)}
        assert found and all(found.values()), query
        labels = {label for some in found.values() for label in some[0]}
        assert set(GROUPING.findall(query)) <= labels, query
    variable = DASHBOARD["templating"]["list"][1]["query"]
    name, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable).groups()
    assert label in series(name)[0]

    loaded = prometheus("rules")["groups"][0]["rules"]
    states = {(rule["health"], rule["state"] == "firing") for rule in loaded}
    assert len(loaded) == len(RULES) and states == {("ok", False)}
