"""Records to samples, for every source. In the order of use:

- decoder: the entry point. It has a fast path (bulk, with the kernels json_fields, utf8 and spans).
- values, plain_text, framed (with registry, avro and protobuf): a format's bytes become a value.
- events (with feeds and connect) and changes: what a change event does to the documents.
- extractor (with fields, filters, ids and keys): a record's fields become a sample.
"""

from ri_stream.sources.records.decoder import Decoder
from ri_stream.sources.records.ids import checked_id
from ri_stream.sources.records.plain_text import checked_text
from ri_stream.sources.records.rejects import (
    MAX_CONTAINERS,
    MAX_DEPTH,
    MAX_ID_BYTES,
    MAX_RECORD_BYTES,
    REASONS,
    BadRecord,
    RegistryUnavailable,
    UnreadableSchema,
    too_deep,
    too_large,
)
from ri_stream.sources.records.sample import Sample, Samples
from ri_stream.sources.records.tombstones import PartitionDecoder

__all__ = [
    "MAX_CONTAINERS",
    "MAX_DEPTH",
    "MAX_ID_BYTES",
    "MAX_RECORD_BYTES",
    "REASONS",
    "BadRecord",
    "Decoder",
    "PartitionDecoder",
    "RegistryUnavailable",
    "Sample",
    "Samples",
    "UnreadableSchema",
    "checked_id",
    "checked_text",
    "too_deep",
    "too_large",
]
