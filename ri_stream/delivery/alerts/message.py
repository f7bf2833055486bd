"""What an alert says."""

import dataclasses
import html
import re
from typing import Any, Protocol

from ri_stream.errors import DeliveryError
from ri_stream.query.filters import Filter
from ri_stream.query.stories.listing import Story

# A JSON object: the story, and `segment`.
Alert = dict[str, Any]

EXAMPLES = 3
MAX_SEGMENT_CHARACTERS = 100
ZERO_WIDTH_SPACE = "\u200b"
# Characters that make a mention, a channel or formatting in Slack, or in the Markdown of the chat
# servers that take Slack's messages. Each gives way to one that looks like it.
_LOOK_ALIKES = str.maketrans(
    {"@": "＠", "#": "＃", "*": "∗", "_": "ˍ", "~": "∼", "`": "ˋ", "[": "［", "]": "］", "|": "∣"}
)
# A chat server makes a link of "example.com" and of "scheme:rest", and an emoji of ":name:".
_LINKING = re.compile(r"[.。](?=[^\W\d])|(?<=\d)\.(?=\d+\.\d)|:(?=\S)")


class AlertDestination(Protocol):
    @property
    def kind(self) -> str:
        """Its name in logs and metrics."""

    def send(self, alert: Alert) -> None:
        """Returns once the destination has it. Raises `DeliveryError` otherwise."""


class RetryLater(DeliveryError):
    """The destination has said how long to wait."""

    def __init__(self, cause: str, seconds: float) -> None:
        super().__init__(cause)
        self.seconds = seconds


def alert_of(id: str, story: Story, segment: Filter) -> Alert:
    """`id` is the story's at the time of the alert, so that a repeat has the same."""
    fields = dataclasses.asdict(story)
    del fields["series"], fields["total"]
    fields["hits"] = fields["hits"][:EXAMPLES]
    values = {field.name: min(field.wanted) for field in segment.fields}
    return {**fields, "id": id, "segment": values or None}


def chat_text(alert: Alert) -> str:
    """The alert for people to read."""
    segment = ", ".join(f"{name}={value}" for name, value in (alert["segment"] or {}).items())
    where = f" in {inert(segment[:MAX_SEGMENT_CHARACTERS])}" if segment else ""
    lines = [
        f"New story{where}: {inert(alert['title'])}",
        f"{alert['count']:,} documents since {alert['first_seen']}, score {alert['score']:.0f}",
        f"Terms: {inert(', '.join(alert['terms']))}",
        f"Id: {alert['id']}",
    ]
    return "\n".join(lines)


def inert(text: str) -> str:
    """One line, of which no chat server makes a mention, a link or formatting.

    >>> inert("<!channel> *see*\\nhttp://evil.example").replace(ZERO_WIDTH_SPACE, "^")
    '&lt;!channel&gt; ∗see∗ http:^//evil.^example'
    """
    one_line = " ".join(text.split())
    visible = "".join(character for character in one_line if character.isprintable())
    unlinked = _LINKING.sub(rf"\g<0>{ZERO_WIDTH_SPACE}", visible)
    return html.escape(unlinked.translate(_LOOK_ALIKES), quote=False)
