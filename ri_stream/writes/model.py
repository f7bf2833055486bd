"""A write and its outcome. Both travel between processes as msgpack."""

import msgspec

from ri_stream.store.model import Edit

# Of an encoded write. A batch of the library and a request's body both stay well below it.
MAX_WRITE_BYTES = 64 << 20


class Write(msgspec.Struct, forbid_unknown_fields=True):
    """Changes that are committed together or not at all."""

    edits: list[Edit] = []  # with periods, one that has no time gets one when it is committed
    deleted_ids: list[str] = []
    texts: list[bytes] = []  # samples without ids
    times: list[int] = []  # of `texts`, if the index has periods
    # What has expired is left out, as a source's is. Otherwise the write is refused for it.
    skips_expired: bool = False

    @property
    def ids(self) -> list[str]:
        return [edit.id for edit in self.edits] + self.deleted_ids


class Refusal(msgspec.Struct, frozen=True):
    cause: str
    remedy: str
    place: int | None = None  # in `Write.ids`, if one document is the cause

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}"


class Outcome(msgspec.Struct):
    refusal: Refusal | None = None  # If there is one, nothing was written.
    unknown_ids: list[str] = []  # those of `deleted_ids` that had no document
    expired: int = 0  # texts that the retention left out, or took out in the same commit


SHARD_REFUSAL = Refusal(
    "This daemon is a shard, which takes no writes, since another shard may hold the same id.",
    "Send the documents to its Kafka topic.",
)
