"""Telling the citations in an answer from other text in square brackets."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)

_LABEL = r"(?:(?:source|passage|document|doc|reference|ref)s?[.:]? ?)?[#^]?"
_ITEM = rf"{_LABEL}\d{{1,6}}(?: ?[-–] ?\d{{1,6}})?"
_BRACKET = re.compile(rf"[\[【]{_ITEM}(?:(?:[,;] ?|,? and ){_ITEM}){{0,50}}[\]】](?!\()", re.I)
_RANGE = re.compile(r"(\d{1,6})(?: ?[-–] ?(\d{1,6}))?")
_BEFORE = re.compile(r"(?:[A-Za-z_][\w.]{0,60}(?<!\.)|= ?)\Z")
_LONGEST_RANGE = 50  # More is a span of values, as in [1-100].
_FIRST_YEAR = 1000  # And so is [2019-2021].


@dataclass(frozen=True, slots=True)
class Citation:
    start: int
    end: int
    numbers: tuple[int, ...]


def citations(answer: str, shown: Iterable[str] = ()) -> Iterator[Citation]:
    """Such as [1], [1, 2], [1-3], [^1] and [Source 1]. `shown` is what the answer may quote."""
    quotable = [*CODE.findall(answer), *shown]
    for found in _BRACKET.finditer(CODE.sub(lambda code: " " * len(code[0]), answer)):
        before = _BEFORE.search(answer[max(0, found.start() - 60) : found.start()])
        ranges = [range(int(a), int(b or a) + 1) for a, b in _RANGE.findall(found[0])]
        if all(map(_is_citable, ranges)) and not (before and _is_code(before[0], quotable)):
            yield Citation(*found.span(), tuple(n for numbers in ranges for n in numbers))


def _is_citable(numbers: range) -> bool:
    return len(numbers) == 1 or (0 < len(numbers) <= _LONGEST_RANGE and numbers[0] < _FIRST_YEAR)


def _is_code(before: str, quotable: list[str]) -> bool:
    """As in `a = [1]`, `my_list[1]` and a quoted `argv[1]`, but not in `30 days[1]`."""
    return "=" in before or "_" in before or any(f"{before}[" in text for text in quotable)


def without_citations(answer: str, shown: Iterable[str] = ()) -> str:
    """With spaces in their place, so that all else stays where it is."""
    parts, done = [], 0
    for citation in citations(answer, shown):
        parts += [answer[done : citation.start], " " * (citation.end - citation.start)]
        done = citation.end
    return "".join([*parts, answer[done:]])
