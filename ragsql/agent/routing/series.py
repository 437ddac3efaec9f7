"""Keeping apart the files or sheets of a table that are not of one series, as Budget and Actual.

A question picks some by their names. If several are left, each gets its own result.
"""

from sqlglot import exp

from ragsql.agent.routing import cues, sense
from ragsql.agent.routing.profiles import Profile
from ragsql.agent.routing.question import Question, has_alike, words_of
from ragsql.errors import UsageError
from ragsql.storage.queries import Table


def kept_apart(query: exp.Expr, question: Question, profile: Profile) -> exp.Expr:
    if not (column := profile.table.series_column):
        return query
    key, named = exp.column(column), _named(profile.table, question)
    selects = [select for select in query.find_all(exp.Select) if sense.reads_only(select, profile)]
    for written in list(query.find_all(exp.Column)):
        if written.name.lower() == column and not query.find(exp.Join):
            written.replace(key.copy())
    # A query that has the column in its sums, or in tests of its own, compares the series itself.
    if any(key in figure.walk() for figure in query.find_all(exp.AggFunc)) or (
        selects[1:] and all(_tests(select, key) for select in selects)
    ):
        return query
    for select in selects if named else ():
        others = [test for test in sense.conjuncts(select) if test not in _tests(select, key)]
        test = key.isin(*named) if named[1:] else key.eq(named[0])
        select.set("where", exp.Where(this=exp.and_(*others, test)))
    is_one = len(named) == 1 and len(selects) == len(_reads(query, profile))
    is_joined = cues.ALL_FILES.search(question.text) or (
        named and cues.JOINED.search(question.text)
    )
    if not (is_one or is_joined):
        for select in list(query.find_all(exp.Select)):
            _separate(select, key, select is query and select in selects)
    return query


def _named(table: Table, question: Question) -> list[str]:
    """Those that have most of its words, or else most of those of the question before it."""
    own = {value: set(words_of(name)) for value, name in table.series.items()}
    shared = set.intersection(*own.values())
    for asked in (question.telling(question.text), question.words):
        said = {value: {w for w in own[value] - shared if has_alike(w, asked)} for value in own}
        if any(said.values()) and not cues.NEGATION.search(question.text):
            return [value for value in said if not any(said[value] < s for s in said.values())]
    return []


def _tests(select: exp.Select, key: exp.Column) -> list[exp.Expr]:
    return [test for test in sense.conjuncts(select) if set(test.find_all(exp.Column)) == {key}]


def _reads(query: exp.Expr, profile: Profile) -> list[exp.Table]:
    return [table for table in query.find_all(exp.Table) if table.name == profile.table.name]


def _separate(select: exp.Select, key: exp.Column, is_outermost: bool) -> None:
    figures = [f for f in select.find_all(exp.AggFunc) if f.parent_select is select]
    group = select.args.get("group")
    outputs = [output.unalias() for output in select.expressions]
    is_grouped = key in [*outputs, *(group.expressions if group else ())]
    if is_grouped or any(isinstance(test, exp.EQ) for test in _tests(select, key)):
        return
    if not is_outermost or any(figure.find_ancestor(exp.Window) for figure in figures):
        if any(isinstance(figure, exp.Sum | exp.Avg | exp.Count) for figure in figures):
            raise UsageError(
                f"it adds up rows of more than one {key.name}", f"Group by {key.name}."
            )
    elif figures:
        select.select(key.copy(), copy=False).group_by(key.copy(), copy=False)
        select.set("limit", None)  # It would leave only one series' first.
    elif not (group or select.is_star or select.args.get("distinct")):
        select.select(key.copy(), copy=False)
