"""Mending what a small model gets wrong in a query: its values, its period and what it selects."""

from dataclasses import dataclass, field
from datetime import timedelta
from difflib import get_close_matches

import sqlglot
from sqlglot import exp

from ragsql.agent.figures.reading import values_in
from ragsql.agent.routing.periods import Period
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


def mended(sql: str, profile: Profile, question: Question, period: Period | None) -> Mended:
    result = Mended(sql)
    try:
        query = sqlglot.parse_one(sql, Lenient)
    except (sqlglot.errors.SqlglotError, RecursionError):
        return result  # The guard says what is wrong with it.
    for test in list(query.find_all(exp.EQ, exp.Like, exp.ILike)):
        if not _match_value(test, profile):
            result.unmatched.append(test.expression.sql("postgres"))
    if isinstance(query, exp.Select) and query.expressions:
        query = _checked(query, profile, question, period, result.unstated)
    result.sql = query.sql(Lenient)
    return result


def _checked(
    query: exp.Select,
    profile: Profile,
    question: Question,
    period: Period | None,
    unstated: list[str],
) -> exp.Select:
    is_simple = len(list(query.find_all(exp.Select))) == 1 and not query.args.get("joins")
    if is_simple and period and len(period.parts) == 1:
        _set_period(query, profile, period)
    for test in _conjuncts(query):
        if not _is_stated(test, question, profile, period):
            unstated.append(test.sql("postgres"))
    return _with_whole_rows(query) if is_simple else query


def _conjuncts(query: exp.Select) -> list[exp.Expr]:
    if not (where := query.args.get("where")):
        return []
    return list(where.this.flatten()) if isinstance(where.this, exp.And) else [where.this]


def _columns(node: exp.Expr) -> set[str]:
    return {column.name.lower() for column in node.find_all(exp.Column)}


def _set_period(query: exp.Select, profile: Profile, period: Period) -> None:
    """In place of the model's own test of a date. Of several dates, the model chooses."""
    tests = _conjuncts(query)
    tested = [name for name in profile.times if any(name in _columns(test) for test in tests)]
    for name in (tested or profile.times)[:1]:
        kept = [test for test in tests if _columns(test) != {name}]
        if period.first:
            kept.append(exp.column(name) >= period.first.isoformat())
        if period.last:
            kept.append(exp.column(name) < (period.last + timedelta(1)).isoformat())
        query.set("where", exp.Where(this=exp.and_(*kept)))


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


def _match_value(test: exp.Expr, profile: Profile) -> bool:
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
        equal = [value for value in values if folded(value) == wanted]
        if is_pattern and other == name and any(wanted in folded(value) for value in values):
            return True
        meant: exp.Expr
        if equal:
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


def _with_whole_rows(query: exp.Select) -> exp.Select:
    """An extreme is asked for with its row, and a group with the figure that ranks it."""
    first, order = query.expressions[0].unalias(), query.args.get("order")
    if query.args.get("group"):
        ranking = order.expressions[0].this if order else None
        is_shown = any(output.find(exp.AggFunc) for output in query.expressions)
        return query.select(ranking.copy()) if ranking and not is_shown else query
    is_extreme = isinstance(first, exp.Max | exp.Min) and isinstance(first.this, exp.Column)
    if is_extreme and len(query.expressions) == 1:
        direction = "desc" if isinstance(first, exp.Max) else "asc"
        ordered = query.order_by(f"{first.this.sql()} {direction}", append=False, dialect=Lenient)
        return ordered.select("*", append=False).limit(1)
    return query
