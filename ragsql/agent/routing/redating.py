"""A copied file has the day of the copy. So one with no other date goes by the day at its head."""

import re
from datetime import date

from ragsql.agent.passages import file_name
from ragsql.agent.routing.periods import period_in
from ragsql.agent.routing.question import Question
from ragsql.aliases import Json
from ragsql.filters import comparison

# A document's own date starts one of its first lines, or follows a label or a title there.
_LINES, _WIDTH = 12, 70
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_YEAR_LAST = re.compile(r"(?<!\d)(\d\d?)[/_-](\d\d?)[/_-](\d{4})(?!\d)")
_MONTHS, _DAYS = 12, 31
_AT_ONCE = 100  # Documents. Each may add three tests to a filter.


def in_period(question: Question, hits: list[Json]) -> list[Json]:
    """Each passage once, if the question has no period or its document's day is in that."""
    once = {(hit["document_id"], hit["parent_id"]): hit for hit in hits}
    period = question.period
    return [hit for hit in once.values() if not period or (hit["dated"] or "") in period]


def redated(question: Question, hits: list[Json]) -> list[Json]:
    documents = list({hit["document_id"]: hit for hit in hits}.values())
    heads = {
        hit["document_id"]: _head(hit)
        for start in range(0, len(documents), _AT_ONCE)
        for hit in _with_only_a_files_time(question, documents[start : start + _AT_ONCE])
    }
    pairs = _YEAR_LAST.findall("\n".join(line for head in heads.values() for line in head))
    places = {place for pair in pairs for place in (0, 1) if int(pair[place]) > _MONTHS}

    def dated(hit: Json) -> Json:
        lines = (_as_iso(line, places) for line in heads.get(hit["document_id"], ()))
        days = (str(day) for line in lines if (day := _day_in(line, question)))
        return hit | {"dated": next((day for day in days if day <= hit["dated"]), hit["dated"])}

    return [*map(dated, hits)]


def _with_only_a_files_time(question: Question, hits: list[Json]) -> list[Json]:
    """The first passage of each such document."""
    if not (hits := [hit for hit in hits if hit["dated"] and "date" not in hit["metadata"]]):
        return []
    days = (
        [
            comparison("dated", "in", {"time": day}),
            comparison("modified", ">=", {"time": f"{day}T00:00Z"}),
            comparison("modified", "<", {"time": f"{day}T24:00Z"}),
        ]
        for day in {hit["dated"] for hit in hits if "dated" not in hit["metadata"]}
    )
    scope = question.library.scope.only(hits).having({"or": [{"and": tests} for tests in days]})
    return [hit for hit in scope.hits(k=len(hits)) if not question.library.tables_of(hit)]


def _head(hit: Json) -> list[str]:
    lines = [file_name(hit["uri"]), *filter(str.strip, (hit["content"] or "").splitlines())]
    return [line[:_WIDTH] for line in lines[:_LINES] if _YEAR.search(line[:_WIDTH])]


def _as_iso(line: str, places: set[int]) -> str:
    """Where the day stands in 03/04/2025 is what all the clear dates show. Else it is left out."""

    def iso(written: re.Match[str]) -> str:
        *pair, year = map(int, written.groups())
        if max(pair) > _MONTHS or pair[0] == pair[1]:
            return f"{year}-{min(pair):02}-{max(pair):02}"
        if len(places) == 1:
            return f"{year}-{pair[1 - min(places)]:02}-{pair[min(places)]:02}"
        return ""

    return _YEAR_LAST.sub(iso, line)


def _day_in(line: str, question: Question) -> date | None:
    """The first day, or the start of the first month, that is written with its year."""
    period = period_in(line, date.today(), None, question.languages)
    days = (
        first
        for first, last in (period.parts if period else ())
        if (last - first).days < _DAYS and str(first.year) in line
    )
    return next(days, None)
