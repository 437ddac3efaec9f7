"""Holding a model's query against the question: its tests, and what it measures."""

import re

from sqlglot import exp

from ragsql.agent.figures.reading import values_in
from ragsql.agent.routing import cues
from ragsql.agent.routing.periods import is_about_time
from ragsql.agent.routing.profiles import Profile
from ragsql.agent.routing.question import Question, has_alike, words_of

CODE = 3  # Letters. A value so short, such as H for "home", is not spelt out in a question.

_SET = ("yes", "y", "true")
_NUMBER = r"-?[0-9]+(?:,[0-9]{3})*(?:[.][0-9]+)?"
_OF_NUMBERS = (exp.Sum, exp.Avg, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)


def is_stated(test: exp.Expr, question: Question) -> bool:
    """Whether the question has its values. For a code or a flag, its column's name will do."""
    asked, figures = words_of(question.in_context), values_in(question.in_context)
    is_named = any(has_alike(word, asked) for word in _names(test))
    if test.find(exp.Boolean):
        return is_named
    for literal in test.find_all(exp.Literal):
        words = [word for word in words_of(literal.name) if word.isalpha()]
        if len(code := "".join(words)) > CODE and code not in ("true", "false"):
            is_said = any(has_alike(word, asked) for word in words)
        elif code:
            is_said = is_named or any(word.startswith(code) for word in question.words)
        else:  # 0 and 1 are signs, firsts and flags.
            is_said = not values_in(literal.name).isdisjoint({0, 1, *figures})
        if not is_said and literal.name.strip("%"):
            return False
    return True


def may_be_meant(test: exp.Expr, question: Question, profile: Profile) -> bool:
    """Whether some word may ask for it, as "food" does for `kind = 'Groceries'`.

    A small model sets any flag that it sees, so that takes the flag's name.
    """
    if isinstance(test, exp.EQ) and test.expression.sql().strip("'").lower() in _SET:
        return False
    return bool(cues.NEGATION.search(question.in_context)) or any(
        not (profile.has(word) or cues.is_cue(word) or word.isdigit())
        and not (question.period and is_about_time(word, question.languages))
        for word in question.words
    )


def is_off_measure(query: exp.Expr, question: Question) -> bool:
    """Whether it works out miles or hours for a question that asks for money."""
    names = [word for node in query.find_all(exp.AggFunc, exp.Ordered) for word in _names(node)]
    is_asked = any(has_alike(word, question.words) for word in names)
    text = " ".join(names)
    is_other = cues.UNIT.search(text) and not (cues.MONEY.search(text) or is_asked)
    return bool(is_other and cues.MONEY.search(question.text))


def read_as_numbers(query: exp.Expr, profile: Profile) -> list[str]:
    """Mends text such as "12 km" that is added up or compared with a number. Gives its columns."""
    names = []
    for node in list(query.find_all(*_OF_NUMBERS)):
        column, bound = node.this, node.args.get("low") or node.args.get("expression")
        values = profile.values.get(column.name.lower()) if isinstance(column, exp.Column) else ()
        if (not bound or bound.is_number) and any(re.search(_NUMBER, v) for v in values or ()):
            number = exp.Anonymous(
                this="regexp_substr", expressions=[column.copy(), exp.convert(_NUMBER)]
            )
            column.replace(exp.cast(exp.func("replace", number, "','", "''"), "numeric"))
            names.append(column.name)
    return list(dict.fromkeys(names))


def as_spent(query: exp.Expr, profile: Profile) -> exp.Expr:
    """The model took a column for what was spent, but the table has that below zero."""
    selects = [select for select in query.find_all(exp.Select) if reads_only(select, profile)]
    for select in selects if profile.spent else ():
        for column in list(select.find_all(exp.Column)):
            if column.name.lower() == profile.spent and column.parent_select is select:
                negated = exp.Neg(this=column.copy())
                column.replace(negated.as_(column.name) if column.parent is select else negated)
        select.where(f"{profile.spent} < 0", copy=False)
    return query


def reads_only(select: exp.Select, profile: Profile) -> bool:
    source = select.args.get("from_") or select.args.get("from")
    return bool(source and source.this.name == profile.table.name and not select.args.get("joins"))


def conjuncts(query: exp.Select) -> list[exp.Expr]:
    if not (where := query.args.get("where")):
        return []
    return list(where.this.flatten()) if isinstance(where.this, exp.And) else [where.this]


def _names(node: exp.Expr) -> list[str]:
    return words_of(" ".join(column.name for column in node.find_all(exp.Column)))
