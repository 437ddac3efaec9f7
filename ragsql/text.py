"""Making any text safe to store and to show."""

import re
import unicodedata
from typing import Any, TypeVar

from ragsql.errors import UsageError

T = TypeVar("T")

DEEPEST = 300  # Levels of JSON. Python gives up at not many more.

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def storable(value: T, depth: int = 0) -> T:
    """Text or JSON with a space for each NUL and lone surrogate, which PostgreSQL refuses."""
    result: Any = value
    if isinstance(value, str):
        result = _UNSTORABLE.sub(" ", value)
    elif depth > DEEPEST:
        raise UsageError(f"a value is nested deeper than the limit of {DEEPEST}", "Flatten it.")
    elif isinstance(value, dict):
        result = {storable(key): storable(item, depth + 1) for key, item in value.items()}
    elif isinstance(value, list | tuple):
        result = [storable(item, depth + 1) for item in value]
    return result  # type: ignore[no-any-return]


def printable(text: str) -> str:
    """Text without the control codes that a terminal would obey."""
    return _UNPRINTABLE.sub("", text)


def one_line(text: str, longest: int = 80) -> str:
    """For a table's cell: with single spaces, and cut short if it is long."""
    text = " ".join(text.split())
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def folded(text: str) -> str:
    """The form in which names are compared: in lower case, and with each accent on its letter."""
    return unicodedata.normalize("NFC", text).lower()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def place(uri: str, page: int | None, start_line: int | None, end_line: int | None) -> str:
    """Where to look: `manual.pdf p. 4` or `notes.md:10-18`."""
    if page is not None:
        return f"{uri} p. {page}"
    if start_line is None:
        return uri
    return f"{uri}:{start_line}" + (f"-{end_line}" if end_line != start_line else "")
