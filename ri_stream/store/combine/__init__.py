"""Index arithmetic. Each result is a new index, which appears whole or not at all."""

from ri_stream.store.combine.backup import backup
from ri_stream.store.combine.merge import merge
from ri_stream.store.combine.split import split
from ri_stream.store.combine.subtract import subtract

__all__ = ["backup", "merge", "split", "subtract"]
