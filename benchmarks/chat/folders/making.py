"""What every setting is made with: days, amounts, files and questions."""

import csv
import io
import os
import zlib
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from email.message import EmailMessage
from pathlib import Path
from random import Random
from typing import Literal

from cases import Case, Items, Pick, Thing, Total

KINDS = ("fact", "date", "table", "list", "comparison")
_COPIED = 45  # Days since the folder came to this disk, which is when most files lost their times.


class TieError(Exception):
    """A question would have two answers, so the folder has to be drawn again."""


class Folder:
    def __init__(self, today: date, random: Random) -> None:
        self.today, self.random = today, random
        self.files: dict[str, tuple[str, date]] = {}  # The text, and the day of the file's time.
        self._cases: list[Case] = []

    @property
    def cases(self) -> list[Case]:
        return sorted(self._cases, key=lambda case: KINDS.index(case.kind))

    def add(self, path: str, text: str, day: date | None = None, keeps_time: bool = False) -> None:
        copied = self.ago(_COPIED)
        self.files[path] = text, day if day and (keeps_time or day > copied) else copied

    def ask(
        self, kind: str, question: str, truth: Items | Total | Pick, evidence: Iterable[Thing] = ()
    ) -> None:
        """The evidence for items is the right ones, unless other is given."""
        needed = tuple(evidence) or (tuple(truth.right) if isinstance(truth, Items) else ())
        self._cases.append(Case(kind, question, truth, needed))

    def write(self, root: Path) -> None:
        for path, (text, day) in self.files.items():
            (file := root / path).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, encoding="utf-8")
            os.utime(file, (datetime.combine(day, time()).timestamp(),) * 2)

    def ago(self, days: int) -> date:
        return self.today - timedelta(days)

    def month(self, back: int, day: int | None = None) -> date:
        """A day of the month that lies so many back. It is drawn, unless it is given."""
        year, month = divmod(self.today.year * 12 + self.today.month - 1 - back, 12)
        return date(year, month + 1, day or self.random.randint(2, 27))

    def days(self, months_back: Sequence[int]) -> list[date]:
        """A day in each of these months, all different, the oldest first."""
        days = sorted(self.month(back) for back in months_back)
        return days if len(set(days)) == len(days) else self.days(months_back)

    def last_week(self, weekday: int) -> date:
        return self.ago(self.today.weekday() + 7 - weekday)

    def amounts(self, count: int, low: int, high: int) -> list[Decimal]:
        """All different, and none of them round."""
        wholes = self.random.sample(range(low, high), count)
        return [Decimal(100 * whole + self.random.randint(1, 99)).scaleb(-2) for whole in wholes]

    def amount(self, low: int, high: int) -> Decimal:
        return self.amounts(1, low, high)[0]


def one(right: Thing, *wrong: Thing) -> Items:
    return Items([right], list(wrong))


def those(things: Iterable[tuple[Thing, bool]]) -> Items:
    """The things that are paired with True, and not the others."""
    pairs = list(things)
    right = [thing for thing, is_right in pairs if is_right]
    if not 0 < len(right) < len(pairs):
        raise TieError
    return Items(right, [thing for thing, is_right in pairs if not is_right])


def extreme(values: Mapping[Thing, int | Decimal], end: Literal["high", "low"] = "high") -> Pick:
    best, *others = sorted(values, key=values.__getitem__, reverse=end == "high")
    if values[best] == values[others[0]]:
        raise TieError
    return Pick(best, others, end)


def count(conditions: Iterable[bool]) -> Total:
    if (number := sum(conditions)) < 2:  # "None" and "one" can be said in too many ways.
        raise TieError
    return Total(number)


def total(amounts: Iterable[int | Decimal]) -> Total:
    if not (value := sum(amounts, Decimal())):
        raise TieError
    return Total(abs(value))


def sums(pairs: Iterable[tuple[Thing, int | Decimal]]) -> dict[Thing, int | Decimal]:
    groups: dict[Thing, int | Decimal] = {}
    for key, value in pairs:
        groups[key] = groups.get(key, 0) + value
    return groups


def same_month(day: date, other: date) -> bool:
    return (day.year, day.month) == (other.year, other.month)


def table(header: str, rows: Iterable[Iterable[object]], separator: str = ",") -> str:
    """The header comes as it is written in the file."""
    csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n").writerows(rows)
    return f"{header}\n{text.getvalue()}"


def mail(sender: str, to: str, day: date, subject: str, body: str) -> str:
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = sender, to, subject
    message["Date"] = datetime.combine(day, time(11, 20), UTC)
    message["Message-ID"] = f"<{zlib.crc32(f'{day}{subject}'.encode())}@mail.example>"
    message.set_content(body, cte="8bit")
    return message.as_string()
