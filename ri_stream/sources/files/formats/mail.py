"""Mail: a mailbox in the format mbox, or a file of one message."""

import re
from typing import TYPE_CHECKING

from ri_stream.sources.files.layouts import Ending, Layout, cut_at
from ri_stream.sources.options import ReadOptions
from ri_stream.sources.records import MAX_RECORD_BYTES, BadRecord, Decoder, Sample, too_large

if TYPE_CHECKING:
    from email.message import EmailMessage

# The line before each message of a mailbox: From keeper@example.org Sun Mar  1 12:00:00 2026
FROM_LINE = rb"From [^\n]{1,200}? \w{3} \w{3} ++\d\d? \d\d:\d\d"
# A message's fields beside `text`, with their headers.
HEADERS = {"id": "Message-ID", "subject": "Subject", "date": "Date", "from": "From", "to": "To"}

_NEXT_MESSAGE = re.compile(rb"\n(?=%b)" % FROM_LINE)


class MailMessages(Layout):
    def __init__(self, decoder: Decoder, options: ReadOptions) -> None:
        super().__init__(decoder)
        # Parsing a header is slow, so only the wanted ones are.
        self._names = [name.removesuffix("?") for name in options.fields if name != "text"]

    def split(self, data: bytes, final: bool) -> list[bytes]:
        ends = [match.end() for match in _NEXT_MESSAGE.finditer(data)]
        return cut_at(data, ends, final)

    def decode(self, record: bytes) -> list[Sample]:
        import email.policy  # on use, since it takes long to load

        if len(record) > MAX_RECORD_BYTES:
            raise too_large()
        if record.isspace():
            return []
        try:
            fields = self._fields(email.message_from_bytes(record, policy=email.policy.default))
        except BadRecord:
            raise
        except Exception:  # The library has no one class for what it cannot parse.
            raise BadRecord("mail", "its headers or its character set cannot be read") from None
        return self._decoder.from_fields(fields)

    def is_complete(self, rest: bytes, ending: Ending) -> bool:
        return ending is Ending.QUIET

    def _fields(self, message: "EmailMessage") -> dict[str, str | None]:
        if not message.keys():
            raise BadRecord("mail", "it has no mail headers")
        fields = {"text": _body(message)}
        for name in self._names:
            header = message[HEADERS.get(name, name)]
            if header is not None:
                fields[name] = str(header).strip()
            elif name in HEADERS:
                fields[name] = None
        return fields


def _body(message: "EmailMessage") -> str | None:
    """Its plain text, or else its HTML. Attachments are left out."""
    part = message.get_body(("plain", "html"))
    content = part.get_payload(decode=True) if part else None
    if not part or not isinstance(content, bytes):
        return None
    return content.decode(part.get_content_charset() or "utf-8", errors="replace")
