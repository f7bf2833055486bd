"""Edits an index of an earlier format, as if it had read files and topics of other names."""

import json

import lmdb

from ri_stream.store import checksum, keys
from ri_stream.store.model import Position

# The records that are found by the hash of a name, which comes first in them.
NAMED = keys.LEDGER, keys.OPTIONS, keys.TOPIC


def replace_everywhere(index, replacements):
    """In a document or a file's hashes, a replacement must have the length of what it replaces."""
    with lmdb.open(str(index), lib_version=0) as raw, raw.begin(write=True) as txn:
        has_checksums = txn.get(keys.HEADER) is not None
        for key, value in list(txn.cursor()):
            if key.startswith((keys.ROWS, keys.JOURNAL)) or key == keys.FORMAT:
                continue
            txn.delete(key)
            if has_checksums:
                value = value[: -checksum.TRAILER.size]
            for old, new in replacements.items():
                value = value.replace(old, new)
            if key.startswith(keys.POSITION):
                key = keys.POSITION + keys.hashed(Position(**json.loads(value)["position"]).stream)
            elif key.startswith(NAMED):
                key = key[:1] + keys.hashed(json.loads(value)[0])
            if has_checksums:
                value += checksum.trailer(key, value)
            txn.put(key, value)
