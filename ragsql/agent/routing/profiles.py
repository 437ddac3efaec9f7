"""What a table's columns hold, for the model that writes a query and the code that checks it."""

import re
from dataclasses import dataclass
from datetime import date

from ragsql.agent.routing import cues
from ragsql.agent.routing.periods import Days
from ragsql.agent.routing.question import Question, has_alike, words_of
from ragsql.agent.scope import Scope
from ragsql.storage.queries import ROW_NUMBER, Column, Table

_MOST_COLUMNS = 30
_KNOWN = 300  # Of a column's values: the commonest, after those that have a word of the question.
_SHOWN = 4
_LONGEST_VALUE = 40
_NAME_WORDS = 3  # Of the table's name. Whatever the model writes, code puts the whole name there.
_TIMES = ("date", "timestamp")


@dataclass(frozen=True)
class Profile:
    table: Table
    values: dict[str, list[str]]  # Of each text column, those most like the question first.
    ranges: dict[str, tuple[object, object]]  # Of the others.
    spent: str | None  # A column whose debits are asked about. Its range is theirs, above zero.

    @property
    def times(self) -> list[str]:
        return [c.name for c in self.table.columns if c.type in _TIMES and c.name in self.ranges]

    @property
    def days(self) -> Days | None:
        ends = [str(end)[:10] for name in self.times for end in self.ranges[name] if end]
        return (date.fromisoformat(min(ends)), date.fromisoformat(max(ends))) if ends else None

    def has(self, word: str) -> bool:
        """In its name, a column's name or a value."""
        names = [self.table.name, *(column.name for column in self.table.columns)]
        values = (value for held in self.values.values() for value in held[:_SHOWN])
        return has_alike(word, words_of(" ".join([*names, *values])))

    def __str__(self) -> str:
        """Given a range of days, a model would copy it into a condition."""
        lines = [f"Table {'_'.join(self.table.name.split('_')[:_NAME_WORDS])}"]
        for column in self.table.columns:
            if (values := self.values.get(column.name)) is not None:
                shown = values if len(values) <= 2 * _SHOWN else [*values[:_SHOWN], None]
                listed = ", ".join(f"'{v[:_LONGEST_VALUE]}'" if v else "…" for v in shown)
                lines.append(f"{column.name} ({column.type}): {listed}")
            elif column.name in self.times:
                lines.append(f"{column.name} ({column.type})")
            elif ends := self.ranges.get(column.name):
                lines.append(f"{column.name} ({column.type}): {ends[0]} to {ends[1]}")
        return "\n".join(lines)


def profile_of(table: Table, scope: Scope, question: Question) -> Profile:
    asked = [word for word in words_of(question.in_context) if len(word) > 2]

    def likeness(text: str) -> float:
        words = words_of(text)
        shared = sum(has_alike(word, asked) for word in words)
        return shared + shared / (len(words) + 1)

    columns = sorted(table.columns, key=lambda column: -likeness(column.name))[:_MOST_COLUMNS]
    if not cues.PLACE.search(question.text):  # A model would test it for "number one".
        columns = [column for column in columns if column.title != ROW_NUMBER]
    texts = [column for column in columns if column.type in ("text", "boolean")]
    others = [column.name for column in columns if column not in texts]
    ends = ", ".join(f"min({name}), max({name})" for name in others)
    row = scope.run(f"select {ends} from {table.name}", 1).rows[0] if others else []
    values = {column.name: _values(column, table, scope, asked) for column in texts}
    values = {name: sorted(held, key=likeness, reverse=True) for name, held in values.items()}
    ranges = dict(zip(others, zip(row[::2], row[1::2], strict=True), strict=True))
    numeric = [c.name for c in columns if c.type == "numeric" and (ranges[c.name][0] or 0) < 0]
    debits = (name for name in numeric if _is_mostly_negative(name, table, scope))
    if spent := next(debits, None) if cues.SPENDING.search(question.in_context) else None:
        ranges[spent] = (0, -ranges[spent][0])
    return Profile(table, values, ranges, spent)


def _is_mostly_negative(name: str, table: Table, scope: Scope) -> bool:
    return bool(scope.run(f"select avg(sign({name})) < 0 from {table.name}", 1).rows[0][0])


def _values(column: Column, table: Table, scope: Scope, asked: list[str]) -> list[str]:
    pattern = "|".join(re.escape(word[:5]) for word in asked[:50]) or "^$"
    query = f"""select cast({column.name} as text) from {table.name}
                where {column.name} is not null group by 1
                order by cast({column.name} as text) ~* '{pattern}' desc, count(*) desc, 1"""
    return [value for [value] in scope.run(query, _KNOWN).rows]
