"""Records to samples, for every source: a format's bytes become fields, and fields become text."""

from ri_stream.sources.records.decoder import Decoder
from ri_stream.sources.records.ids import checked_id
from ri_stream.sources.records.rejects import (
    MAX_CONTAINERS,
    MAX_DEPTH,
    MAX_ID_BYTES,
    MAX_RECORD_BYTES,
    REASONS,
    BadRecord,
    RegistryUnavailable,
    too_deep,
    too_large,
)
from ri_stream.sources.records.sample import Sample, Samples
from ri_stream.sources.records.values import checked_text

__all__ = [
    "MAX_CONTAINERS",
    "MAX_DEPTH",
    "MAX_ID_BYTES",
    "MAX_RECORD_BYTES",
    "REASONS",
    "BadRecord",
    "Decoder",
    "RegistryUnavailable",
    "Sample",
    "Samples",
    "checked_id",
    "checked_text",
    "too_deep",
    "too_large",
]
