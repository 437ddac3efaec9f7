"""Mending what a small model gets wrong in a query: its table, its values and its period."""

from dataclasses import dataclass, field
from datetime import timedelta
from difflib import get_close_matches

import sqlglot
from sqlglot import exp

from ragsql.agent.figures.reading import values_in
from ragsql.agent.routing import outputs
from ragsql.agent.routing.periods import Period, is_about_time
from ragsql.agent.routing.profiles import Profile
from ragsql.agent.routing.question import Question, are_alike, words_of
from ragsql.storage.queries.habits import Lenient
from ragsql.text import folded

_CODE = 3  # Letters. A value so short, such as H for "home", is not spelt out in a question.


@dataclass
class Mended:
    sql: str
    unstated: list[str] = field(default_factory=list)  # Tests that the question does not give.
    unmatched: list[str] = field(default_factory=list)  # Values that no row has.
    passed_over: list[str] = field(default_factory=list)  # Values that hold a tested one.
    totals: str | None = None  # A query that counts and adds up the rows that `sql` lists.


def mended(sql: str, profile: Profile, question: Question, period: Period | None) -> Mended:
    result = Mended(sql)
    try:
        query = sqlglot.parse_one(sql, Lenient)
    except (sqlglot.errors.SqlglotError, RecursionError):
        return result  # The guard says what is wrong with it.
    own = {with_.alias.lower() for with_ in query.find_all(exp.CTE)}
    for table in query.find_all(exp.Table):
        if isinstance(table.this, exp.Identifier) and table.name.lower() not in own:
            _rename(table, profile.table.name, query)
    _match_columns(query, profile)
    for test in list(query.find_all(exp.EQ, exp.Like, exp.ILike)):
        if not _match_value(test, profile, result.passed_over):
            result.unmatched.append(test.expression.sql("postgres"))
    if isinstance(query, exp.Select) and query.expressions:
        is_simple = len(list(query.find_all(exp.Select))) == 1 and not query.args.get("joins")
        dated_by = None
        for select in reversed(list(query.find_all(exp.Select))):  # The innermost first.
            if period and _reads_only(select, profile.table.name):
                dated_by = _set_period(select, profile, question, period)
        tests = (
            test for test in _conjuncts(query) if not _is_stated(test, question, profile, period)
        )
        result.unstated = [test.sql("postgres") for test in tests]
        if is_simple:
            if dated_by and period and period.parts[1:]:
                query = outputs.by_period(query, dated_by, period)
            query = outputs.completed(query, question)
            result.totals = outputs.totals(query, profile)
    result.sql = query.sql(Lenient)
    return result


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


def _reads_only(select: exp.Select, name: str) -> bool:
    source = select.args.get("from_") or select.args.get("from")
    return bool(source and source.this.name == name and not select.args.get("joins"))


def _conjuncts(query: exp.Select) -> list[exp.Expr]:
    if not (where := query.args.get("where")):
        return []
    return list(where.this.flatten()) if isinstance(where.this, exp.And) else [where.this]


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
    tests, own = _conjuncts(query), {column.name for column in profile.table.columns} - {"file"}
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


def _is_stated(test: exp.Expr, question: Question, profile: Profile, period: Period | None) -> bool:
    asked, figures = words_of(question.in_context), values_in(question.in_context)
    if test.find(exp.Select) or (period and _columns(test) <= set(profile.times)):
        return True
    for literal in test.find_all(exp.Literal):
        words = [word for word in words_of(literal.name) if word.isalpha()]
        if len("".join(words)) > _CODE:
            is_stated = any(are_alike(word, other) for word in words for other in asked)
        else:  # 0 and 1 are signs, firsts and flags.
            is_stated = bool(words) or not values_in(literal.name).isdisjoint({0, 1, *figures})
        if not is_stated and literal.name.strip("%"):
            return False
    return True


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
            passed_over.extend(longer if len(wanted) > _CODE else ())
            meant = exp.column(other).isin(*equal) if equal[1:] else exp.column(other).eq(equal[0])
        elif any(wanted in folded(value) for value in values) and len(wanted) >= _CODE:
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
