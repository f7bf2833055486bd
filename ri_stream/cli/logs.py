"""Logs, on standard error: a line for people or a JSON object, one an event."""

import json
import logging
import sys
from datetime import UTC, datetime

from ri_stream.cli.output import printable


class LineHandler(logging.Handler):
    def __init__(self, style: str) -> None:
        super().__init__()
        self.style = style

    def emit(self, record: logging.LogRecord) -> None:
        level = record.levelname.lower()
        message = self.format(record)
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        if self.style == "json":
            line = json.dumps({"time": time, "level": level, "message": message})
        else:
            label = "" if record.levelno <= logging.INFO else f"{level}: "
            stamp = f"{time} " if self.style == "timed" else ""
            line = stamp + label + (message if record.exc_info else printable(message))
        try:
            # Looked up each time: a progress bar swaps it, to keep lines above itself.
            sys.stderr.write(line + "\n")
            sys.stderr.flush()
        except OSError:
            self.handleError(record)


def configure(style: str) -> None:
    """`style` is text, timed or json."""
    logger = logging.getLogger("ri_stream")
    logger.handlers = [LineHandler(style)]
    logger.setLevel(logging.INFO)
