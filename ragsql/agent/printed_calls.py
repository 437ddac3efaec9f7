"""Finding the tool calls that a model prints as text, before the user sees them."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any, TypeVar

from ragsql.models.chat import ToolCall

T = TypeVar("T")

# A small model also copies the tags that fence its passages.
_MARKER = r"</?tool_call>|</?passage>|<\|python_tag\|>|\[TOOL_CALLS\]"
# All that may be held back is bounded, since it is searched again with each piece of the stream.
_GAP, _WORD = r"\s{0,80}+", r"\w{0,80}+"
_LEAD = rf"(?:(?:{_MARKER}|```(?:json|tool_call|tool_code)?){_GAP}){{0,8}}"
_CALL = re.compile(rf"{_LEAD}(?P<json>(?:\[\s*)?\{{|(?<=>)\[\s*\])")
_TRAIL = re.compile(rf"{_GAP}(?:{_MARKER}|;)")
_FENCE_END = re.compile(rf"{_GAP}```")
_NAME = re.compile(r'\[?\s*\{\s*"name"\s*:\s*"(\w+)"\s*,\s*"(?:arguments|parameters)"')
_KEYS = "name|type|function|tool|arguments|parameters"
# Text from here on is held back: it is a call, or it ends in what may yet become one.
_SUSPECT = re.compile(
    rf"""{_LEAD}
    (?: \[?{_GAP}\{{{_GAP}"(?:{_KEYS})" | {_MARKER}
      | (?: \[?{_GAP}\{{{_GAP}"?{_WORD} | \[{_GAP}[A-Z_]{{0,80}}+ | <[|/]?{_WORD}\|?
          | `{{1,3}}{_WORD}{_GAP} ) \Z )""",
    re.VERBOSE,
)


def with_calls(pieces: Iterable[str | T], offered: Collection[str]) -> Iterator[str | T | ToolCall]:
    """The same stream, with a `ToolCall` in place of each call that was printed."""
    held = ""
    for piece in pieces:
        if not isinstance(piece, str):
            yield piece
            continue
        held += piece
        suspect = _SUSPECT.search(held)
        if safe := suspect.start() if suspect else len(held):
            yield held[:safe]
            held = held[safe:]
    yield from filter(None, _split(held, offered))


def _split(text: str, offered: Collection[str]) -> Iterator[str | ToolCall]:
    shown = position = 0
    while found := _CALL.search(text, position):
        calls, position = _read(text, found, offered)
        if calls is not None:
            yield text[shown : found.start()]
            yield from calls
            closing = _FENCE_END if "```" in found[0] else _TRAIL
            shown = position = end.end() if (end := closing.match(text, position)) else position
    yield re.sub(_MARKER, "", text[shown:])


def _read(
    text: str, found: re.Match[str], offered: Collection[str]
) -> tuple[list[ToolCall] | None, int]:
    """The calls that start at `found`, or None if it is other text, and where it ends."""
    start = found.start("json")
    # Bare JSON that names no tool of ours may be what the user asked for.
    tagged = bool(re.search(_MARKER, found[0]))
    try:  # NaN stays text, as no jsonb column would take it.
        value, end = json.JSONDecoder(parse_constant=str).raw_decode(text, start)
    except (ValueError, RecursionError):
        if (named := _NAME.match(text, start)) and (tagged or named[1] in offered):
            return [ToolCall(named[1], text[named.end() :].strip(": "))], len(text)
        return None, found.end()
    calls = [_call(item) for item in (value if isinstance(value, list) else [value])]
    if all(call and (tagged or call.name in offered) for call in calls):
        return list(filter(None, calls)), end
    return None, end


def _call(value: Any) -> ToolCall | None:
    match value:
        case {"function": dict(inner)}:
            return _call(inner)
        case {"name": str(name)} | {"tool": str(name)} | {"function": str(name)}:
            for key in ("arguments", "parameters"):
                if key in value:
                    return ToolCall(name, value[key])
    return None
