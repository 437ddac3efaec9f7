"""Telling a table's head from its data, and from the titles and notes around it."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise, zip_longest

from ragsql.ingest.readers.data import cells

SAMPLE_ROWS = 50

_LONG_CELL = 300
_YEAR = re.compile(r"(?:19|20)[0-9]{2}")
_NO_LETTERS = re.compile(r"\W*+\d[\W\d]*")
_ADDRESS = re.compile(r"https?://\S+|[\w.+-]+@[\w-]+\.[\w.-]+")
_NOTE = re.compile(
    r"# |\*+ ?\w|†|```|(?:source|note|quelle|hinweis)s? ?:|\(\d+ \D+\)$|\d+ (?:row|record)s?\b",
    re.IGNORECASE,
)
_IN_BRACKETS = re.compile(r"\((.{1,30})\)|\[(.{1,30})\]")
_MEASURE = r"[kMGTmcdµμun]?(?:[gmslLJWVAKNBt]|Wh|Hz|Pa|mol|bar)[²³23]?|°[CF]?|min|h|d|lbs?|ft|in|mi"
_UNIT = re.compile(rf"(?:{_MEASURE})(?:/(?:{_MEASURE}))?|(?:sec|day|hour|year|pc)s?|ppm|[mk]ph|rpm")
_UNITS_LABEL = re.compile(r"units?:?|einheit|unités?", re.IGNORECASE)


class Covered(str):
    """An empty cell that is merged with the one on its left."""


@dataclass(frozen=True, slots=True)
class Row:
    cells: list[str]  # With no space around them.
    line: int | None = None

    @property
    def filled(self) -> list[int]:
        return [column for column, cell in enumerate(self.cells) if cell]

    @property
    def words(self) -> str:
        return " | ".join(" ".join(cell.split()) for cell in self.cells if cell)

    def at(self, column: int) -> str:
        return self.cells[column] if 0 <= column < len(self.cells) else ""


@dataclass
class Parts:
    above: list[Row]
    head: list[Row]  # Its rows name the columns together. There may be none.
    body: list[Row]
    units: Row | None = None
    below: list[Row] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        """A name that spans several columns goes in front of each of their own."""
        names = self.head[-1].cells if self.head else []
        for upper, lower in reversed([*pairwise(self.head)]):
            pairs = zip_longest(_spread(upper, lower), names, fillvalue="")
            names = [own if own == group else f"{group} {own}" for group, own in pairs]
        return [" ".join(name.split()) for name in names]

    def unit(self, column: int) -> str | None:
        cell = self.units.at(column) if self.units else ""
        return None if cells.is_blank(cell) or _UNITS_LABEL.fullmatch(cell) else cell.strip("()[]")


def split(table: list[Row]) -> Parts:
    """Every row that is not empty goes into one of the parts, unless it repeats the head."""
    notes = _notes_at_end(table)
    rows = [row for row in table if any(row.cells)]
    rows, last = rows[: len(rows) - notes], rows[len(rows) - notes :]
    if not rows:
        return Parts([], [], [])
    start = end = _first_row(rows)
    if _names_columns(rows[start], _sample(rows, start)):
        end += 1
        while start and _needs_groups(rows[start]) and _spans(rows[start - 1], rows[start]):
            start -= 1
    units = None
    while start < end < len(rows) - 1 and not units:
        if not _continues(rows[end - 1], rows[end], below := _sample(rows, end)):
            if not _are_units(rows[end], below):
                break
            units = rows[end]
        end += 1
    repeats = [row.cells for row in rows[start:end]]
    parts = Parts(rows[:start], rows[start : end - bool(units)], [], units)
    for row in rows[end:]:
        if row.at(0).startswith("# ") and len(row.cells) < len(rows[start].filled):
            parts.below.append(row)
        elif row.cells not in repeats or len(row.filled) < 2:
            parts.body.append(row)
    parts.below += last
    return parts


def stands_out(row: Row, others: list[Row]) -> bool:
    """Whether it has names where the others have figures, and no figure like theirs."""
    for_head, for_data = _votes(row, others)
    return for_head > 0 and not for_data


def has_figures(row: Row) -> bool:
    return any(_kind(cell) not in ("text", "blank") for cell in row.cells)


def _sample(rows: list[Row], after: int) -> list[Row]:
    return rows[after + 1 : after + 1 + SAMPLE_ROWS]


def _first_row(rows: list[Row]) -> int:
    """A title, or a note such as "Exported:, Monday", stops short of the table's right edge."""
    sample = {n: row.filled for n, row in enumerate(rows[:SAMPLE_ROWS]) if len(row.filled) > 1}
    ends = Counter(filled[-1] for filled in sample.values())
    usual_end = max(ends, key=lambda end: (ends[end], end), default=0)
    plain = [n for n in sample if not _is_remark(rows[n], _sample(rows, n))]
    for n in plain:
        if sample[n][-1] >= usual_end or len(sample[n]) > max(2, usual_end / 2):
            # If that is data, the shorter rows above it are no titles.
            return n if _names_columns(rows[n], _sample(rows, n)) else plain[0]
    return 0


def _is_remark(row: Row, below: list[Row]) -> bool:
    """As "# Made on 3 May, by Ann" is, if it does not fit the table or a head follows."""
    first, second = (row.cells[column] for column in row.filled[:2])
    is_marked = first.startswith("# ") or (first.endswith(":") and not second.endswith(":"))
    if not is_marked or not below:
        return False
    usual_size = max(len(other.filled) for other in below)
    return len(row.filled) != usual_size or any(
        stands_out(below[n], below[n + 1 :]) and not _are_units(below[n], below[n + 1 :])
        for n in range(min(len(below), 5))
    )


def _notes_at_end(table: list[Row]) -> int:
    """How many lone cells below the table are marked as notes, or are words after a gap."""
    count = marked = 0
    is_apart = True
    last = next((row for row in reversed(table) if len(row.filled) > 1), Row([]))
    for row in reversed(table):
        if len(row.filled) > 1:
            return count if is_apart and has_figures(row) else marked
        if not row.filled:
            is_apart = True
        elif (is_marked := bool(_NOTE.match(row.words))) or _is_no_value(row, last):
            marked += is_marked and marked == count
            count, is_apart = count + 1, False
        else:
            break
    return marked if any(len(row.filled) > 1 for row in table[:SAMPLE_ROWS]) else 0


def _is_no_value(lone: Row, above: Row) -> bool:
    """Whether it is a sentence, or is text where a figure belongs."""
    kinds = _kind(above.at(lone.filled[0])), _kind(lone.words)
    return lone.words.count(" ") > 2 or kinds in (("number", "text"), ("date", "text"))


def _names_columns(row: Row, below: list[Row]) -> bool:
    """Most tables have a head, so it takes evidence to say that this one has none."""
    for_head, for_data = _votes(row, below)
    return for_head >= for_data


def _votes(row: Row, others: list[Row]) -> tuple[int, int]:
    """How many of its cells are unlike their column's values, and how many are like data."""
    others = _without_repeats(row, others)
    step = _step(row)
    # Figures that go up by one, as years do, are names even above others that go up evenly.
    alike = (other == 1 if step == 1 else other != 0 for other in map(_step, others))
    is_series = step and 2 * sum(alike) < len(others)
    for_head = for_data = 0
    for column in row.filled:
        kind, usual = _kind(cell := row.cells[column]), _usual_kind(others, column)
        values = [other.at(column) for other in others]
        if kind == "blank" or (kind == "number" and is_series):
            continue
        if _YEAR.fullmatch(cell):  # It may well name a column of amounts.
            for_data += 2 * sum(bool(_YEAR.fullmatch(value)) for value in values) > len(values)
        elif kind == usual == "text":
            for_data += values.count(cell) > 1
        elif kind == usual or (usual in ("text", "blank") and kind in ("number", "address")):
            for_data += 1
        elif usual != "blank":
            for_head += 1
    return for_head, for_data


def _without_repeats(row: Row, others: list[Row]) -> list[Row]:
    """A head may come again now and then, and not always to the letter."""
    filled = row.filled
    unlike = [o for o in others if 2 * sum(o.at(c) == row.cells[c] for c in filled) <= len(filled)]
    return (
        unlike
        if 4 * len(unlike) >= 3 * len(others)
        else [o for o in others if o.cells != row.cells]
    )


def _step(row: Row) -> int:
    """By how much its numbers count up, as the names of weeks or rounds do. 0 if they don't."""
    places = [c for c, cell in enumerate(row.cells) if cell.isdecimal() and len(cell) < 5]
    steps = {(b - a, int(row.cells[b]) - int(row.cells[a])) for a, b in pairwise(places)}
    if places and not places[0]:  # With no name for the rows, it is how pandas numbers columns.
        return int(row.cells == [*map(str, range(len(row.cells)))] and len(places) > 1)
    gap, step = steps.pop() if len(places) > 2 and len(steps) == 1 else (0, 0)
    return step if gap == 1 else 0


def _kind(cell: str) -> str:
    return _kind_of_short(cell) if len(cell) < _LONG_CELL else "text"


@lru_cache(maxsize=10_000, typed=True)
def _kind_of_short(cell: str) -> str:
    if cells.is_blank(cell):
        return "blank"
    if cell.isdigit():
        return "number"
    if (kind := cells.type_of(cell)) != "text":
        return kind
    return (
        "code" if _NO_LETTERS.fullmatch(cell) else "address" if _ADDRESS.fullmatch(cell) else kind
    )


def _usual_kind(rows: list[Row], column: int) -> str:
    kinds = Counter(kind for row in rows if (kind := _kind(row.at(column))) != "blank")
    return max(kinds, key=lambda kind: (kinds[kind], kind != "text"), default="blank")


def _are_units(row: Row, below: list[Row]) -> bool:
    measures = {c for c in row.filled if _usual_kind(below, c) == "number"}
    others = [row.cells[c] for c in row.filled if c not in measures]
    units = [row.cells[c] for c in measures if not cells.is_blank(row.cells[c])]
    is_labelled = any(map(_UNITS_LABEL.fullmatch, others))
    has_no_key = all(cells.is_blank(cell) or _IN_BRACKETS.fullmatch(cell) for cell in others)
    known = [
        cell
        for cell in units
        if _UNIT.fullmatch(cell) or _IN_BRACKETS.fullmatch(cell) or cells.sign(cell) == cell
    ]
    if not measures or has_figures(row):
        return False
    if is_labelled or (has_no_key and (known or not units)):
        return True
    return len(known) == len(units) > 0 and max(map(len, known)) > 1


def _continues(upper: Row, lower: Row, below: list[Row]) -> bool:
    """Whether the lower row names the columns that the upper one's names span."""
    if not _spans(upper, lower):
        return False
    groups = Counter(spread := _spread(upper, lower))
    only_names_spans = all(
        groups[spread[c]] > 1 or upper.at(c) in ("", lower.at(c)) for c in lower.filled
    )
    if only_names_spans and _is_merged(upper) and not has_figures(lower):
        return True
    for_head, for_data = _votes(lower, below)
    years = sum(bool(_YEAR.fullmatch(cell)) for cell in lower.cells)
    return not for_data and for_head + years * _has_repeats(lower) >= (1 if only_names_spans else 2)


def _is_merged(row: Row) -> bool:
    return any(isinstance(cell, Covered) for cell in row.cells)


def _spans(upper: Row, lower: Row) -> bool:
    groups = _spread(upper, lower)
    pairs = (pair for pair in pairwise(lower.filled) if groups[pair[0]] == groups[pair[1]] != "")
    return len(upper.filled) > 1 and any(lower.at(a) != lower.at(b) for a, b in pairs)


def _needs_groups(row: Row) -> bool:
    return _has_repeats(row) or not row.at(0)


def _has_repeats(row: Row) -> bool:
    return len({row.cells[column] for column in row.filled}) < len(row.filled)


def _spread(upper: Row, lower: Row) -> list[str]:
    """The upper row, with each name also in the empty cells after it that have a name below."""
    is_merged = _is_merged(upper)
    names = [""]
    for cell, own in zip_longest(upper.cells, lower.cells, fillvalue=""):
        is_spanned = isinstance(cell, Covered) if is_merged else own
        names.append(cell or (names[-1] if is_spanned else ""))
    return names[1:]
