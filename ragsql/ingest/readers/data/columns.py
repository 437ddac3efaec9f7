"""A table's column as numbers, dates or booleans. One spelling must fit the whole column."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial

from ragsql.ingest.readers.document import RecordFields
from ragsql.ingest.readers.metadata import LITERAL

Value = str | float
Spelling = Callable[[str], Value | None]

_CURRENCY = re.compile(r"(?:(?<!\s)\s+)?[$€£¥₹]\s*")
_MONTHS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %m %d")
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_DATE = re.compile(r"\w{1,9}[-/., ]+\w{1,9}[-/., ]+[0-9]{1,4}(?: [0-9:]+(?: [APap][Mm])?)?")
_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


def typed(
    column: list[str], fields: RecordFields, has_decimal_commas: bool
) -> tuple[Sequence[Value], str | None]:
    """The values, and what is ambiguous about them. A stray `n/a` stays text and spoils nothing.

    `has_decimal_commas` says that the file's own form suggests so, as semicolons do.
    """
    if any(cell.isdigit() and not LITERAL.fullmatch(cell) for cell in column):
        return column, None  # One postcode with a zero in front shows that the others are codes.
    plain = [_literal(cell) for cell in column]
    for flag, choice, spellings in _kinds(fields):
        readings = {name: [*map(spelling, column)] for name, spelling in spellings.items()}
        one, other = readings.values()
        known = [i for i in range(len(column)) if (one[i], other[i]) != (None, None)]
        if not known:
            continue
        fitting = [name for name in readings if all(readings[name][i] is not None for i in known)]
        is_clear = len(fitting) == 1 or one == other or _is_plain(column, known, has_decimal_commas)
        if choice in fitting or (fitting and is_clear):
            values = readings[choice if choice in fitting else fitting[0]]
            return [p if v is None else v for p, v in zip(plain, values, strict=True)], None
        unclear = next(column[i] for i in known if one[i] != other[i])
        if fitting:
            return (
                plain,
                f'"{unclear}" can be read in two ways. Pass {flag} {" or ".join(fitting)}.',
            )
        return plain, f'"{unclear}" is not spelt like the other values. Write them all alike.'
    return plain, None


def settled(value: object, fields: RecordFields) -> object:
    """A text that can be read in two ways, in the way that was chosen. Any other value stays."""
    for _, choice, spellings in _kinds(fields):
        if choice and isinstance(value, str):
            one, other = (spelling(value) for spelling in spellings.values())
            if None not in (one, other) and one != other:
                return spellings[choice](value)
    return value


def _kinds(fields: RecordFields) -> list[tuple[str, str | None, dict[str, Spelling]]]:
    """For numbers and for dates: the flag that chooses a spelling, its value, and the spellings."""
    return [
        (
            "--decimal-mark",
            fields.decimal_mark,
            {"point": partial(number, point="."), "comma": partial(number, point=",")},
        ),
        (
            "--date-order",
            fields.date_order,
            {"dmy": partial(_date, order="%d %m"), "mdy": partial(_date, order="%m %d")},
        ),
    ]


def number(cell: str, point: str) -> float | None:
    groups = "[" + ".,".replace(point, "") + r"'’\s]"
    signed = re.sub(r"^\((.*)\)$", r"-\1", _CURRENCY.sub("", cell)).replace("−", "-")
    whole = (
        rf"[1-9][0-9]{{0,2}}(?:{groups}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}|[0-9]*"
    )
    if found := re.fullmatch(rf"\+?(-?)({whole})(?:[{point}]([0-9]+))?([eE][-+]?[0-9]+)?", signed):
        sign, digits, fraction, power = found.groups("")
        digits = re.sub(r"\D", "", digits) or (fraction and "0")
        value = _literal(f"{sign}{digits}{fraction and '.'}{fraction}{power}")
        is_phone = cell.startswith("+") and not fraction and len(digits) > 6
        return None if isinstance(value, str) or is_phone else value
    return None


def _literal(cell: str) -> Value:
    value: Value = json.loads(cell.lower()) if LITERAL.fullmatch(cell) else cell
    return value


def _is_plain(column: list[str], known: list[int], has_decimal_commas: bool) -> bool:
    """Nothing speaks against the usual reading of 1.250."""
    return not has_decimal_commas and all(LITERAL.fullmatch(column[i]) for i in known)


def _date(cell: str, order: str) -> str | None:
    if _ISO.match(cell):
        return cell
    if not _DATE.fullmatch(cell):
        return None
    spaced = " ".join(re.sub(r"[-/.,]", " ", cell).split())
    short_year = [f"{order} %y", "%d %b %y"] if re.match(r"\w+[-/]\w+[-/]", cell) else []
    for time in _TIMES[1:] if ":" in cell else _TIMES[:1]:
        for day in (f"{order} %Y", *_MONTHS, *short_year):
            with suppress(ValueError):
                moment = datetime.strptime(spaced, day + time)
                return (moment if time else moment.date()).isoformat()
    return None
