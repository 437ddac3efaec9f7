"""Mending what a small model gets wrong in a query: its table, its values and its period."""

import re
from dataclasses import dataclass, field
from datetime import timedelta
from difflib import get_close_matches

import sqlglot
from sqlglot import exp

from ragsql.agent.routing import outputs, sense, series
from ragsql.agent.routing.periods import Period, is_about_time
from ragsql.agent.routing.profiles import Profile
from ragsql.agent.routing.question import Question, words_of
from ragsql.agent.routing.sense import CODE
from ragsql.storage.queries.habits import Lenient
from ragsql.text import folded

_GARBLED_ORDER = re.compile(r"(?is)(GROUP BY \w{1,63}) ORDER BY .*")  # Code can order groups.


@dataclass
class Mended:
    sql: str
    doubts: list[str] = field(default_factory=list)
    unmatched: list[str] = field(default_factory=list)  # Values that no row has.
    passed_over: list[str] = field(default_factory=list)  # Values that hold a tested one.
    is_off: bool = False  # It measures something else than is asked for.
    totals: str | None = None  # A query that counts and adds up the rows that `sql` lists.


def mended(sql: str, profile: Profile, question: Question, period: Period | None) -> Mended:
    result = Mended(sql)
    if not (query := _parsed(sql) or _parsed(_GARBLED_ORDER.sub(r"\1", sql))):
        return result  # The guard says what is wrong with it.
    own = {with_.alias.lower() for with_ in query.find_all(exp.CTE)}
    for table in query.find_all(exp.Table):
        if isinstance(table.this, exp.Identifier) and table.name.lower() not in own:
            _rename(table, profile.table.name, query)
    _match_columns(query, profile)
    texts = sense.read_as_numbers(query, profile)
    result.doubts += [f"The query takes the first number in each {name}." for name in texts]
    result.is_off = sense.is_off_measure(query, question)
    for test in list(query.find_all(exp.EQ, exp.Like, exp.ILike)):
        if not _match_value(test, profile, result.passed_over):
            result.unmatched.append(test.expression.sql("postgres"))
    query = outputs.by_value(query, question, profile)
    if isinstance(query, exp.Select) and query.expressions:
        is_simple = len(list(query.find_all(exp.Select))) == 1 and not query.args.get("joins")
        dated_by = None
        for select in reversed(list(query.find_all(exp.Select))):  # The innermost first.
            if period and sense.reads_only(select, profile):
                dated_by = _set_period(select, profile, question, period)
        result.doubts += _drop_unstated(query, question, profile, period)
        if is_simple:
            if dated_by and period and period.parts[1:]:
                query = outputs.by_period(query, dated_by, period)
            query = outputs.completed(query, question)
            if totals := outputs.totals(query, profile):
                adding = series.kept_apart(totals, question, profile)
                result.totals = sense.as_spent(adding, profile).sql(Lenient)
    query = series.kept_apart(query, question, profile)
    result.sql = sense.as_spent(query, profile).sql(Lenient)
    return result


def _parsed(sql: str) -> exp.Expr | None:
    try:
        return sqlglot.parse_one(sql, Lenient)
    except (sqlglot.errors.SqlglotError, RecursionError):
        return None


def _rename(table: exp.Table, name: str, query: exp.Expr) -> None:
    is_referred_to = any(column.table == table.name for column in query.find_all(exp.Column))
    if is_referred_to and not table.alias:
        table.set("alias", exp.TableAlias(this=table.this.copy()))
    table.set("this", exp.to_identifier(name))


def _match_columns(query: exp.Expr, profile: Profile) -> None:
    """A name that the table lacks may be one column's with a word added, or left out."""
    own = {column.name: set(words_of(column.name)) for column in profile.table.columns}
    aliases = {alias.alias.lower() for alias in query.find_all(exp.Alias)}
    for column in query.find_all(exp.Column):
        name, words = column.name.lower(), set(words_of(column.name))
        meant = [other for other, its in own.items() if its <= words or words <= its]
        if name not in own and name not in aliases and len(meant) == 1:
            column.set("this", exp.to_identifier(meant[0]))


def _columns(node: exp.Expr) -> set[str]:
    """Those of its own query, and not of one within it."""
    own = (c for c in node.find_all(exp.Column) if c.parent_select is node.parent_select)
    return {column.name.lower() for column in own}


def _set_period(
    query: exp.Select, profile: Profile, question: Question, period: Period
) -> str | None:
    """In place of the model's own tests of a date. Gives the column, if one is to be tested.

    Of several, the model chooses. It may also have found the period in a column of seasons or
    months, and then a date such as a birthday is not meant.
    """
    tests, own = (
        sense.conjuncts(query),
        {column.name for column in profile.table.columns} - {"file"},
    )
    tested = [name for name in profile.times if any(name in _columns(test) for test in tests)]
    timely = [
        test
        for test in tests
        if not test.find(exp.Select) and _names_a_time(test, question, period)
    ]
    if not profile.times or (not tested and any(_columns(test) <= own for test in timely)):
        return None
    name = (tested or profile.times)[0]
    kept = [
        test
        for test in tests
        if test.find(exp.Select)
        or (_columns(test) != {name} and (_columns(test) <= own or test not in timely))
    ]
    days = exp.or_(*(_within(exp.column(name), part) for part in period.each))
    query.set("where", exp.Where(this=exp.and_(*kept, days)))
    return name


def _names_a_time(test: exp.Expr, question: Question, period: Period) -> bool:
    words = words_of(" ".join(node.name for node in test.find_all(exp.Literal, exp.Column)))
    return bool(test.find(exp.CurrentDate, exp.CurrentTimestamp)) or any(
        word in ("date", *period.years) or is_about_time(word, question.languages) for word in words
    )


def _within(column: exp.Column, period: Period) -> exp.Expr:
    tests: list[exp.Expr] = [column >= period.first.isoformat()] if period.first else []
    if period.last:
        tests.append(column < (period.last + timedelta(1)).isoformat())
    return exp.and_(*tests)


def _drop_unstated(
    query: exp.Select, question: Question, profile: Profile, period: Period | None
) -> list[str]:
    """Leaves out the tests that no word can have asked for, and tells of those it is unsure of."""
    kept, doubts = [], []
    for test in sense.conjuncts(query):
        is_period = period and _columns(test) <= set(profile.times)
        if is_period or test.find(exp.Select) or sense.is_stated(test, question):
            kept.append(test)
        elif sense.may_be_meant(test, question, profile):
            kept.append(test)
            doubts.append(
                f"The query tests {test.sql('postgres')}, which the question does not say."
            )
    query.set("where", exp.Where(this=exp.and_(*kept)) if kept else None)
    return doubts


def _bare(value: str) -> str:
    """Its words, less the signs that stand alone, as in "@ York" and "York *"."""
    words = folded(value).split()
    return " ".join([word for word in words if any(map(str.isalnum, word))] or words)


def _match_value(test: exp.Expr, profile: Profile, passed_over: list[str]) -> bool:
    """Has a test of text match the values that are meant. False if there seem to be none."""
    column, literal = test.this.find(exp.Column), test.expression
    name = column.name.lower() if column else ""
    if not (literal.is_string and name in profile.values and test.find_ancestor(exp.Where)):
        return True
    is_pattern = not isinstance(test, exp.EQ) and "%" in literal.name
    wanted = folded(literal.name.strip("%") if is_pattern else literal.name)
    if "%" in wanted or test.args.get("negate") or test.this.unnest() is not column:
        return True
    for other in sorted(profile.values, key=lambda other: other != name):
        values = profile.values[other]
        equal = [value for value in values if _bare(value) == _bare(wanted)]
        if is_pattern and other == name and any(wanted in folded(value) for value in values):
            return True
        meant: exp.Expr
        if equal:
            longer = (
                v for v in values if f" {_bare(wanted)} " in f" {_bare(v)} " and v not in equal
            )
            passed_over.extend(longer if len(wanted) > CODE else ())
            meant = exp.column(other).isin(*equal) if equal[1:] else exp.column(other).eq(equal[0])
        elif any(wanted in folded(value) for value in values) and len(wanted) >= CODE:
            meant = exp.column(other).ilike(f"%{wanted}%")
        else:
            continue
        test.replace(meant)
        return True
    spelt = {folded(value): value for value in profile.values[name]}
    for close in get_close_matches(wanted, spelt, n=1, cutoff=0.75):
        test.replace(exp.column(name).eq(spelt[close]))
        return True
    return False
