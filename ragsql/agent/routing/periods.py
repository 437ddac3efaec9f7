"""The days that a question names, as in "last March", "since Monday" or "letzte Woche".

dateparser puts a language's words for times into English. It knows only points in time, so the
periods that those words make are worked out here.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from dateparser import parse
from dateparser.conf import settings
from dateparser.data.languages_info import language_order
from dateparser.languages.loader import default_loader
from dateutil.relativedelta import relativedelta

from ragsql.agent.routing.rewordings import reworded

_LONGEST = 500  # Characters. A date further on is in a pasted text, and no part of the question.
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NAMES = "|".join(_MONTHS + _WEEKDAYS)
_UNIT = "day|weekend|week|month|quarter|year"
_EDGES = {
    **dict.fromkeys(("since", "seit", "depuis", "desde", "dal", "sinds"), "since"),
    **dict.fromkeys(("afterward", "nach", "après", "apres"), "after"),
    **dict.fromkeys(("before", "ago", "avant"), "before"),  # "vor" is put as "ago".
    **dict.fromkeys(("until", "till", "bis", "hasta"), "until"),
}
_SHIFTS = {"last": -1, "previous": -1, "this": 0, "next": 1}
_PERIOD = re.compile(
    rf"""(?<![\w.,/-])(?:(?P<edge>{"|".join(_EDGES)})\s)?(?:
        (?:last|previous)\s(?P<several>\d{{1,3}})\s(?P<of>{_UNIT})
      | past\s(?:(?P<lately>\d{{1,3}})\s)?(?P<rolling>{_UNIT})
      | (?P<spelt>\d{{4}}-\d\d-\d\d|\d\d?(?P<mark>[./])\d\d?(?P=mark)\d{{4}})
      | (?P<iso_year>\d{{4}})-(?P<iso_month>\d\d)
      | (?:(?P<shift>{"|".join(_SHIFTS)})\s)?(?:
            (?P<unit>{_UNIT})
          | (?P<weekday>{"|".join(_WEEKDAYS)})
          | (?: (?:(?P<day>[0-3]?\d)\.?\s)?(?P<month>{"|".join(_MONTHS)})
                (?:\s(?P<day_after>[0-3]?\d)(?![\w.,]\d|\s(?:{_UNIT})))?
              | (?:q\s?(?P<quarter>[1-4])|(?P<ordinal>[1-4]|first|second|third|fourth)\squarter
                  | (?P<half>first|second)\shalf(?:\syear|(?=\s\d)))
            )(?:\s(?P<in_year>\d{{4}})|\s(?P<years_ago>\d)\syear\sago)?)
      | (?P<ago>\d{{1,3}})\s(?P<back>{_UNIT})\sago
      | in\s1\s(?P<ahead>{_UNIT})
      | (?P<year>\d{{4}})
    )(?![\w/-]|[.,]\d)""",
    re.VERBOSE,
)
_RANGE = re.compile(r"\b(?:between|to|until|till|through|zwischen|bis|entre|hasta)\b|[–—]")
_ORDINALS = ("first", "second", "third", "fourth")
# A short word such as "may", "sat" or "so" is a time only beside a number, or after one of these.
_BEFORE_A_TIME = r"in|im|en|on|am|last|this|next|since|seit|during|before|after|until|of|between"
_SHORT_WORD = re.compile(r"\b[^\W\d]{1,3}\b")

Days = tuple[date, date]  # The first and the last.


@dataclass(frozen=True, slots=True)
class Period:
    first: date | None
    last: date | None
    parts: tuple[Days, ...]  # Several for "in March or in May". `first` and `last` span them.

    @property
    def each(self) -> list["Period"]:
        return [Period(*days, (days,)) for days in self.parts] if self.parts[1:] else [self]

    @property
    def years(self) -> set[str]:
        return {str(day.year) for days in self.parts for day in days}

    def __contains__(self, day: str) -> bool:
        """Of a day as ISO text."""
        ends = ((part.first or date.min, part.last or date.max) for part in self.each)
        return any(str(first) <= day[:10] <= str(last) for first, last in ends)

    def __str__(self) -> str:
        if self.parts[1:]:
            return " or ".join(map(str, self.each))
        if self.first == self.last:
            return f"on {self.first}"
        ends = {"from": self.first, "up to": self.last}
        return " ".join(f"{word} {day}" for word, day in ends.items() if day)


def period_in(
    question: str, today: date, held: Days | None = None, languages: Iterable[str] = ()
) -> Period | None:
    """A month with no year is the last such among the days that are `held`. A bare number is a
    year only if it is one of theirs."""
    readings = [
        list(_times(_in_english(question[:_LONGEST], language), today, held, language))
        for language in _known(languages)
    ]
    # Any language can read the year of a date, but only its own reads the rest.
    found = max(readings, key=lambda times: sum(len(match[0]) for match, _ in times))
    return _period(found) if found else None


def is_about_time(word: str, languages: Iterable[str] = ()) -> bool:
    pattern = rf"\b(?:{_NAMES}|{_UNIT}|past|{'|'.join([*_SHIFTS, *_EDGES])})\b"
    return any(re.search(pattern, _translated(word, language)) for language in _known(languages))


def _known(languages: Iterable[str]) -> list[str]:
    return [code for code in dict.fromkeys(["en", *languages]) if code in language_order]


def _period(found: list[tuple[re.Match[str], Days]]) -> Period:
    matches, parts = zip(*found, strict=True)
    first, last = min(days[0] for days in parts), max(days[1] for days in parts)
    start, end, day = matches[0].start(), matches[-1].end(), timedelta(1)
    if len(found) > 1 and not _RANGE.search(matches[0].string[max(start - 10, 0) : end]):
        return Period(first, last, parts)
    ends = {
        "since": (first, None),
        "after": (last + day, None),
        "before": (None, first - day),
        "until": (None, last),
    }
    edge = _EDGES.get(matches[0]["edge"], "") if len(found) == 1 else ""
    return Period(*ends.get(edge, (first, last)), ((first, last),))


def _translated(text: str, language: str) -> str:
    return " ".join(default_loader.get_locale(language).translate(text, settings=settings).split())


def _in_english(question: str, language: str) -> str:
    def unless_ambiguous(word: re.Match[str]) -> str:
        before, after = question[: word.start()], question[word.end() :]
        is_time = (
            re.search(rf"(?i)(?:\b(?:{_BEFORE_A_TIME})|\d\.?|\d(?:st|nd|rd|th)) $", before)
            or re.match(r"\.? \d", after)
            or (word[0] in ("May", "Mai") and re.search(r"\w $", before))
        )
        is_name = re.fullmatch(_NAMES, _translated(word[0], language))
        return "_" if is_name and not is_time else word[0]

    question = reworded(question)
    return _translated(_SHORT_WORD.sub(unless_ambiguous, question), language)


def _times(
    text: str, today: date, held: Days | None, language: str
) -> Iterator[tuple[re.Match[str], Days]]:
    matches = list(_PERIOD.finditer(text))
    for place, match in enumerate(matches):
        year = next(filter(None, (later["in_year"] for later in matches[place:])), None)
        said = match.groupdict() | ({"in_year": year} if year else {})  # "May to June 2025"
        with suppress(ValueError, OverflowError):  # Such as 31 June.
            if days := _days(said, today, held or (today, today), language):
                yield match, days


def _days(said: dict[str, str], today: date, held: Days, language: str) -> Days | None:
    shift = _SHIFTS.get(said["shift"])
    if unit := said["of"] or said["rolling"]:
        return today - int(said["several"] or said["lately"] or 1) * _length(unit), today
    if unit := said["unit"] or said["back"] or said["ahead"]:
        steps = -int(said["ago"]) if said["ago"] else 1 if said["ahead"] else shift
        return None if steps is None else _around(today + steps * _length(unit), unit)
    if said["weekday"]:
        back = (today.weekday() - _WEEKDAYS.index(said["weekday"])) % 7
        back = back or 7 if shift == -1 else back - 7 if shift == 1 else back
        return _around(today - timedelta(back), "day")
    if said["spelt"]:
        order = {None: "YMD", ".": "DMY"}.get(said["mark"])  # With slashes, it is the language's.
        given: Any = order and {"DATE_ORDER": order}
        moment = parse(said["spelt"], languages=[language], settings=given)
        return _around(moment.date(), "day") if moment else None
    if said["iso_year"]:
        return _around(date(int(said["iso_year"]), int(said["iso_month"]), 1), "month")
    if said["year"]:
        is_held = held[0].year <= int(said["year"]) <= max(held[1], today).year
        return _around(date(int(said["year"]), 1, 1), "year") if is_held else None
    return _in_some_year(said, today, held)


def _in_some_year(said: dict[str, str], today: date, held: Days) -> Days:
    day = said["day"] or said["day_after"]
    if said["month"]:
        month, unit = _MONTHS.index(said["month"]) + 1, "day" if day else "month"
    elif said["half"]:
        month, unit = 6 * _ORDINALS.index(said["half"]) + 1, "half"
    else:
        number = said["quarter"] or said["ordinal"]
        quarter = _ORDINALS.index(number) if number in _ORDINALS else int(number) - 1
        month, unit = 3 * quarter + 1, "quarter"

    def of(year: int) -> Days:
        return _around(date(year, month, int(day or 1)), unit)

    if said["in_year"] or said["years_ago"]:
        return of(int(said["in_year"] or today.year - int(said["years_ago"])))
    match _SHIFTS.get(said["shift"]):
        case -1:
            return of(today.year - (of(today.year)[1] >= today))
        case 0:
            return of(today.year)
        case 1:
            return of(today.year + (of(today.year)[0] <= today))
    latest = min(today, held[1])
    return of(latest.year - (of(latest.year)[0] > latest))


def _length(unit: str) -> relativedelta:
    lengths = {"day": (0, 1), "week": (0, 7), "weekend": (0, 7), "month": (1, 0), "quarter": (3, 0)}
    months, days = lengths.get(unit, (6 if unit == "half" else 12, 0))
    return relativedelta(months=months, days=days)


def _around(day: date, unit: str) -> Days:
    """The whole week, month or other unit that a day is in. Weeks start on Monday."""
    monday = day - timedelta(day.weekday())
    if unit == "weekend":
        return monday + timedelta(5), monday + timedelta(6)
    first = {
        "day": day,
        "week": monday,
        "month": day.replace(day=1),
        "quarter": day.replace(month=(day.month - 1) // 3 * 3 + 1, day=1),
        "half": day.replace(month=(day.month - 1) // 6 * 6 + 1, day=1),
        "year": day.replace(month=1, day=1),
    }[unit]
    return first, first + _length(unit) - timedelta(1)
