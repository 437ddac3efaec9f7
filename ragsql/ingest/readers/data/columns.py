"""Typing a table's columns.

A column has a type if at least half of its values do, and one spelling reads all of those. The rest
stay text. Where two spellings would give different values, nothing is guessed.
"""

import re
from collections import Counter
from dataclasses import dataclass, field, replace

from ragsql.ingest.readers.data import cells
from ragsql.ingest.readers.document import Column, Figure, RecordFields, Summary, Table, Value
from ragsql.ingest.readers.metadata import LITERAL

_FLAGS = {"number": "--decimal-mark", "date": "--date-order"}
_OF_VERSIONS = re.compile(r"(?:\b(?:ver|version|release|clause|chapter)|^section)$")
_OF_DATES = re.compile(r"\b(?:dat[aeo]|day|fecha|дата)\b|datum\b")
_NATIVE = {Figure: "number", Summary: "number", int: "number", float: "number", bool: "boolean"}


@dataclass
class _Cells:
    """Those of one column."""

    texts: Counter[str] = field(default_factory=Counter)
    native: Counter[str] = field(default_factory=Counter)  # By the type that their file gives them.
    figures: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class _Readings:
    type: str
    by_spelling: dict[str, dict[str, Value]]

    @property
    def known(self) -> set[str]:
        return set().union(*self.by_spelling.values())

    @property
    def fitting(self) -> list[str]:
        count = len(self.known)
        return [name for name, values in self.by_spelling.items() if len(values) == count]


def typed(table: Table, fields: RecordFields) -> Table:
    found = {column.name: _Cells() for column in table.columns}
    for row in table.rows:
        for name, cell in row.items():
            if type(cell) is str:
                found[name].texts[cell] += 1
            elif cell is not None:
                found[name].native[_NATIVE.get(type(cell), "text")] += 1
                if isinstance(cell, Figure):
                    found[name].figures.add(cell)
    readings = [_readings(name, column) for name, column in found.items()]
    # A column that only one spelling fits shows how its neighbours are spelt.
    shown = {fitting[0] for reading in readings if len(fitting := reading.fitting) == 1}
    if any(r.type == "date" and any(map(cells.is_english_date, r.known)) for r in readings):
        shown.add("point")
    flags = {"number": fields.decimal_mark, "date": fields.date_order}
    columns = []
    for column, reading in zip(table.columns, readings, strict=True):
        if reading.type != "text":
            spelling = _spelling(reading, flags.get(reading.type), shown, table.has_semicolons)
            column = (
                replace(column, doubt=_doubt(reading))
                if spelling is None
                else _with_values(
                    column, found[column.name], reading.type, reading.by_spelling[spelling]
                )
            )
        columns.append(column)
    return replace(table, columns=columns)


def _readings(head: str, column: _Cells) -> _Readings:
    texts = {text: count for text, count in column.texts.items() if not cells.is_blank(text)}
    half = max(sum(texts.values()) + column.native.total(), 1) / 2
    if texts and not column.native and (by_head := _by_head(head, [*texts])):
        return by_head
    for name, (parse, spellings) in cells.TYPES.items():
        if name == "number" and any(map(cells.is_code, texts)):
            continue  # One postcode with a zero in front shows that the others are codes.
        readings = _Readings(name, {spelling: {} for spelling in spellings})
        fitting, unseen = column.native[name], sum(texts.values())
        for text, count in texts.items():
            if fitting + unseen < half:
                break
            is_read = False
            for spelling, values in readings.by_spelling.items():
                if (value := parse(text, spelling)) is not None:
                    values[text], is_read = value, True
            fitting, unseen = fitting + count * is_read, unseen - count
        if fitting >= half:
            return readings
    return _Readings("text", {})


def _by_head(head: str, texts: list[str]) -> _Readings | None:
    """Only its column's name tells a version from a decimal, and 20240315 from a number."""
    head = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", head).lower()
    if _OF_VERSIONS.search(head) and any("." in text and LITERAL.fullmatch(text) for text in texts):
        return _Readings("text", {})
    if _OF_DATES.search(head) and all(len(text) == 8 and text.isdigit() for text in texts):
        days: dict[str, Value] = {t: cells.date(f"{t[:4]}-{t[4:6]}-{t[6:]}", "") for t in texts}
        if all(day and str(day).startswith(("19", "20")) for day in days.values()):
            return _Readings("date", {"dmy": days, "mdy": days})
    return None


def _spelling(
    readings: _Readings, flag: str | None, shown: set[str], has_semicolons: bool
) -> str | None:
    fitting = readings.fitting
    if flag and (flag in fitting or not fitting):
        return flag
    if not fitting:
        return None
    one, other = readings.by_spelling[fitting[0]], readings.by_spelling[fitting[-1]]
    if one == other:
        return fitting[0]
    unclear = [text for text in one if one[text] != other[text]]
    suggested = shown.intersection(fitting)
    if readings.type == "date" and all(text.count(".") > 1 for text in unclear):
        suggested.add("dmy")  # No country puts the month first between dots.
    elif readings.type == "number" and (
        any(cells.sign(text) in ("$", "£", "¥", "₹") for text in unclear)
        or (not has_semicolons and all(map(LITERAL.fullmatch, one)))  # As programs write them.
    ):
        suggested.add("point")
    return suggested.pop() if len(suggested) == 1 else None


def _doubt(readings: _Readings) -> str:
    one, other = readings.by_spelling.values()
    unclear = next(text for text in (*other, *one) if one.get(text) != other.get(text))
    if fitting := readings.fitting:
        flag = _FLAGS[readings.type]
        return f'"{unclear}" can be read in two ways. Pass {flag} {" or ".join(fitting)}.'
    return f'"{unclear}" is not spelt like the other values. Write them all alike.'


def _with_values(column: Column, found: _Cells, type: str, values: dict[str, Value]) -> Column:
    unit = column.unit
    if type == "number":
        signs = sorted(filter(None, {cells.sign(text) for text in (*values, *found.figures)}))
        if len(currencies := [sign for sign in signs if sign != "%"]) > 1:
            cause = f"amounts in {', '.join(currencies)} stay text, since they don't add up"
            return replace(column, doubt=f"{cause}. Give the currency a column of its own.")
        unit = ", ".join(signs) or unit
    elif type == "date" and any("T" in str(value) for value in values.values()):
        type = "timestamp"
    blanks = dict.fromkeys(filter(cells.is_blank, found.texts.keys() - values.keys()))
    return replace(column, type=type, unit=unit, values=values | blanks)
