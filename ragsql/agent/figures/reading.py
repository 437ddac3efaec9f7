"""Finding the figures in a text, each with the values that it may stand for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

from ragsql.agent.figures.words import ENGLISH, english_value, months

REACH = 24  # Characters on either side of a figure that bear on how it is read.

_WORDS = "|".join(ENGLISH)
_TENS = "|".join(word for word in ENGLISH if word.endswith("ty"))
_LARGE = "hundred|thousand|million|billion"
FIGURE = re.compile(
    rf"""(?P<date>\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/](?:\d\d){{1,2}}
          |\d\d?\.\d\d?\.(?:\d\d){{1,2}}|(?:19|20)\d\d-[01]\d)(?!\d)
    | (?P<time>\d\d?:\d\d(?::\d\d)?|\d\d?(?:\.\d\d)?(?=\ ?(?:[ap]\.?m|o.clock|uhr)\b))(?!\d)
    | (?P<digits>\d{{1,3}}(?:[ '’\xa0\u202f]\d{{3}}(?!\d)){{1,6}}(?:[.,]\d{{1,30}})?
          |\d{{1,30}}(?:[.,]\d{{1,30}}){{0,12}})
    | \b(?P<words>(?:(?:{_LARGE})(?:\ and)?\ |(?:{_WORDS})\ (?=(?:{_LARGE}|dozen)\b)
          |(?:{_TENS})[- ](?=(?:{_WORDS})\b)){{0,12}}(?:{_WORDS}))\b""",
    re.VERBOSE | re.IGNORECASE,
)
_SCALES = {  # And their zeros.
    "k|thousand|tausend|тыс": 3,
    "万": 4,
    "lakhs?": 5,
    r"mn?|mio|mill?i?[oó]n\w{0,3}|млн": 6,
    "crores?": 7,
    "亿|億": 8,
    r"bn?|billion|mrd|mill?iard\w{0,3}|млрд": 9,
    "tn|trillion": 12,
}
_SCALE = re.compile(rf" ?(?:{'|'.join(f'({names})' for names in _SCALES)})(?![a-zа-я])", re.I)
_PERCENT = re.compile(r"\s?[%％]|(?= (?:per ?cent|pro[zc]ent|pour ?cent|por ?c[ie]))", re.I)
_ORDINAL = re.compile(r"(?:st|nd|rd|th|er|e|ème)\b|[ºª]", re.IGNORECASE)
_WORD_AFTER = re.compile(
    r"[a-z]{0,2}\.?(?:(?: ?[-–] ?| and | to )\d\d?[a-z]{0,2})?[ -](?:of |de )?([^\W\d]{1,12})", re.I
)
_WORD_BEFORE = re.compile(r"([^\W\d]{1,12})\.? (?:the |\d\d?(?: ?[-–] ?| and | to ))?\Z")
_POINTER = re.compile(
    r"(?:\b(?:pp?\.|pages?|lines?|passages?|sources?|documents?) |[A-Za-z_]|第)\Z", re.IGNORECASE
)
_DIGITS = re.compile(r"\d+")
_NOTATIONS = (  # With a decimal point, and with a decimal comma.
    (re.compile(r"(?:\d+|[1-9]\d{0,2}(?:,\d\d){0,9}(?:,\d{3}){1,9})(?:\.\d+)?"), ",", "."),
    (
        re.compile(r"[1-9]\d{0,2}(?:\.\d{3}){1,9}(?:,\d+)?|(?![1-9]\d{0,2},\d{3}$)\d{1,30},\d+"),
        ".",
        ",",
    ),
)


@dataclass(frozen=True, slots=True)
class Figure:
    """An amount has `values`, and a label, such as a date, a time or a page, has only `parts`."""

    start: int
    end: int
    values: tuple[Decimal, ...] = ()  # Each way to read it. 15% is 15 and 0.15.
    parts: tuple[Decimal, ...] = ()  # What it may be instead: "3 450" is also a 3 and a 450.
    unscaled: tuple[Decimal, ...] = ()  # The 1.2 of "1.2 million".
    is_label: bool = False
    is_ordinal: bool = False
    is_in_words: bool = False


def figures(text: str, start: int = 0) -> Iterator[Figure]:
    done = start
    for found in FIGURE.finditer(text, start):
        if found.start() >= done:
            figure = _read(text, found)
            done = figure.end
            yield figure


def values_in(text: str) -> set[Decimal]:
    return {value for figure in figures(text) for value in figure.values + figure.parts}


def _read(text: str, found: re.Match[str]) -> Figure:
    start, end = found.span()
    before, after = text[max(0, start - REACH) : start], text[end : end + REACH]
    parts = tuple(map(Decimal, _DIGITS.findall(found[0])))
    if found["date"] or found["time"]:
        return Figure(start, end, parts=parts, is_label=True)
    if found["words"]:
        value = english_value(found[0].lower().replace("-", " ").split())
        figure = Figure(start, end, (Decimal(value),), is_in_words=True)
    elif values := _values(found[0]):
        figure = Figure(start, end, values, parts if " " in found[0] else ())
    else:  # A version, or several numbers with only commas between them.
        apart = [value for part in found[0].split(",") for value in _values(part)]
        return Figure(start, end, parts=tuple(apart) or parts, is_label=not apart)
    if percent := _PERCENT.match(after):
        shares = tuple(value.scaleb(-2) for value in figure.values)
        return replace(figure, end=end + percent.end(), values=figure.values + shares)
    if scale := _SCALE.match(after):
        zeros = list(_SCALES.values())[(scale.lastindex or 1) - 1]
        scaled = tuple(value.scaleb(zeros) for value in figure.values)
        if scale[0].strip() == "m" and not before.endswith(("$", "€", "£")):  # It may be metres.
            return replace(figure, values=figure.values + scaled)
        return replace(figure, end=end + scale.end(), values=scaled, unscaled=figure.values)
    if found[0].isdigit() and len(found[0]) <= 2 and _is_label(before, after):
        return Figure(start, end, parts=parts, is_label=True)
    return replace(figure, is_ordinal=bool(_ORDINAL.match(after)))


def _values(written: str) -> tuple[Decimal, ...]:
    written = "".join(c for c in written if c.isdigit() or c in ".,")
    return tuple(
        Decimal(written.replace(group, "").replace(point, "."))
        for notation, group, point in _NOTATIONS
        if notation.fullmatch(written)
    )


def _is_label(before: str, after: str) -> bool:
    """The day beside a month, a page, or the end of a name such as A4."""
    if _POINTER.search(before) or after[:1] in ("月", "日", "時", "时", "월", "일"):
        return True
    following, leading = _WORD_AFTER.match(after), _WORD_BEFORE.search(before)
    if following and following[1].lower() in months():
        return True
    return bool(leading and leading[1].lower() in months())
