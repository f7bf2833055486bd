"""Writes docs/python.md from the docstrings: python -m scripts.python_reference"""

import functools
import inspect
import re
from pathlib import Path

import ri_stream

PAGE = Path(__file__).parent.parent / "docs" / "python.md"

INTRODUCTION = """\
# Python reference

<!-- Written by `python -m scripts.python_reference`. Change the docstrings, not this page. -->

[The library](library.md) is the guide to these names. Every example below runs as a test, and
starts from this:

```python
from pathlib import Path

import ri_stream

index = ri_stream.Index("index")
index.add(["the cat eats fish", "the dog eats fish", "a car needs fuel"] * 5)
index.put({"a": "the cat eats fish", "b": "a truck needs fuel"})
vectors = index.snapshot()
view = index.view()

news = ri_stream.Index("news", period="day")
news.add([f"sunny weather in town {n}" for n in range(100)], times="2026-03-01")
news.add([f"storm in town {n}" for n in range(10)], times="2026-03-02")
```

A `progress` argument is a function. Slow work calls it with the name of a stage, the work done in
that stage, and its total or None. `brokers` stands for the HOST:PORT of a Kafka broker.
"""
HEADINGS = ("Args:", "Returns:", "Raises:")


def render():
    public = {name: getattr(ri_stream, name) for name in ri_stream.__all__}
    parts = [INTRODUCTION]
    for name, each in public.items():
        if inspect.isclass(each):
            parts += _class(name, each)
    parts.append("## Functions\n")
    for name, each in public.items():
        if not inspect.isclass(each):
            parts.append(_entry("###", name, each))
    return "\n".join(parts)


def _class(name, cls):
    """A member is part of the reference if its docstring has an example."""
    parts = [_entry("##", name, cls)]
    members = {}
    for base in cls.__mro__:
        for member in vars(base):
            members.setdefault(member, inspect.getattr_static(cls, member))
    for member, value in members.items():
        is_method = hasattr(value, "__get__") and not member.startswith("_")
        if is_method and ">>> " in (inspect.getdoc(getattr(cls, member)) or ""):
            parts.append(_entry("###", f"{name}.{member}", getattr(cls, member)))
    return parts


def _entry(level, name, value):
    call = name + _parameters(value)
    return f"{level} {name}\n\n`{call}`\n\n{_markdown(inspect.getdoc(value))}\n"


def _parameters(value):
    if isinstance(value, property | functools.cached_property):
        return ""
    if inspect.isclass(value) and issubclass(value, Exception):
        return ""
    signature = inspect.signature(value)
    parameters = [
        _plain(parameter) for name, parameter in signature.parameters.items() if name != "self"
    ]
    return str(inspect.Signature(parameters)).replace("Ellipsis", "...")


def _plain(parameter):
    """Without its type, and without the address of a default that is a function."""
    default = ... if inspect.isfunction(parameter.default) else parameter.default
    return parameter.replace(annotation=parameter.empty, default=default)


def _markdown(docstring):
    return "\n\n".join(map(_paragraph, docstring.split("\n\n")))


def _paragraph(text):
    if text.startswith(">>> "):
        return f"```pycon\n{text}\n```"
    heading, _, body = text.partition("\n")
    if heading not in HEADINGS:
        return text
    if heading == "Returns:":
        return f"Returns {_first_lower(' '.join(body.split()))}"
    prefix = "Raises " if heading == "Raises:" else ""
    items = re.findall(r"^    (\w+): (.*(?:\n        .*)*)", body, re.MULTILINE)
    return "\n".join(f"- {prefix}`{name}`: {' '.join(meaning.split())}" for name, meaning in items)


def _first_lower(text):
    return text[:1].lower() + text[1:]


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
