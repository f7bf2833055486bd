"""Regular expressions that are compiled on first use. At import, they would delay every command."""

import re
from typing import Any, AnyStr, cast


class _LazyPattern:
    def __init__(self, source: str | bytes, flags: int) -> None:
        self._source = source
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(re.compile(self._source, self._flags), name)
        setattr(self, name, attribute)  # so that later calls cost nothing extra
        return attribute


def lazy_pattern(source: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """It has the methods of what `re.compile` returns.

    >>> lazy_pattern("b+").findall("abbcb")
    ['bb', 'b']
    """
    return cast(re.Pattern[AnyStr], _LazyPattern(source, flags))
