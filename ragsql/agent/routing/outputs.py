"""Mending what a small model's query selects, so that its result is the whole answer."""

from sqlglot import exp

from ragsql.agent.routing import cues, sense
from ragsql.agent.routing.periods import Period
from ragsql.agent.routing.profiles import Profile
from ragsql.agent.routing.question import Question
from ragsql.storage.queries.habits import Lenient

# How a period is named, by the most days that it has.
_PATTERNS = {1: "YYYY-MM-DD", 7: "IYYY-IW", 31: "FMMonth YYYY", 92: 'YYYY "Q"Q', 366: "YYYY"}
_SUMS = 3  # Columns, if a query does not tell which is meant.


def by_period(query: exp.Select, column: str, period: Period) -> exp.Select:
    """One figure for each of the periods that a question sets against each other."""
    figure = query.find(exp.AggFunc)
    days = max((last - first).days + 1 for first, last in period.parts)
    groups = query.args["group"].expressions if query.args.get("group") else []
    others = [c for group in groups for c in group.find_all(exp.Column) if c.name in _own(query)]
    if not figure or days > max(_PATTERNS) or any(other.name != column for other in others):
        return query
    pattern = next(pattern for most, pattern in _PATTERNS.items() if days <= most)
    name = exp.Anonymous(this="to_char", expressions=[exp.column(column), exp.convert(pattern)])
    query = query.select(exp.alias_(name, "period"), figure.copy(), append=False)
    for clause in ("order", "limit", "having"):
        query.set(clause, None)
    return query.group_by("1", append=False)


def by_value(query: exp.Expr, question: Question, profile: Profile) -> exp.Expr:
    """One figure for each of the values that a question sets against each other."""
    tested: dict[str, dict[str, None]] = {}
    for test in query.find_all(exp.EQ, exp.In):
        if isinstance(test.this, exp.Column) and test.this.name in profile.values:
            values = dict.fromkeys(literal.name for literal in test.find_all(exp.Literal))
            tested.setdefault(test.this.name, {}).update(values)
    name = next((name for name, values in tested.items() if len(values) > 1), None)
    first = query.find(exp.Select)
    if not (name and first and sense.reads_only(first, profile) and cues.compares(question.text)):
        return query
    if (group := first.args.get("group")) and name not in [
        c.name for c in first.find_all(exp.Column) if c.parent in (first, group)
    ]:
        return query
    numeric = [
        c.name for c in profile.table.columns if c.type == "numeric" and c.name in profile.ranges
    ]
    named = [column.name for column in first.find_all(exp.Column) if column.name in numeric]
    sums = [f"sum({one}) as sum_of_{one}" for one in dict.fromkeys(named or numeric[:_SUMS])]
    figure = next((f for f in first.find_all(exp.AggFunc) if not f.find_ancestor(exp.Having)), None)
    others = [test for test in sense.conjuncts(first) if exp.column(name) not in test.walk()]
    figures = [figure] if figure else [*sums, "count(*)"]
    each = exp.select(name, *figures).from_(profile.table.name).group_by("1")
    return each.where(*others, exp.column(name).isin(*tested[name]))


def completed(query: exp.Select, question: Question) -> exp.Select:
    """An extreme comes with its row, groups in the order of their figure, and a first with ties."""
    first = query.expressions[0].unalias()
    is_extreme = isinstance(first, exp.Max | exp.Min) and isinstance(first.this, exp.Column)
    if query.args.get("group"):
        query = _ranked(query, question)
    elif is_extreme and cues.asks_what_was_spent(question.text):
        first.replace(exp.Sum(this=first.this))
    elif is_extreme and len(query.expressions) == 1:
        direction = "desc" if isinstance(first, exp.Max) else "asc"
        query = query.order_by(f"{first.this.sql()} {direction}", append=False, dialect=Lenient)
        query = query.select("*", append=False).limit(1)
    limit = query.args.get("limit")
    if isinstance(limit, exp.Limit) and query.args.get("order") and query.args.get("group"):
        ties = exp.LimitOptions(rows=True, with_ties=True)
        query.set("limit", exp.Fetch(direction="FIRST", count=limit.expression, limit_options=ties))
    return query


def totals(query: exp.Select, profile: Profile) -> exp.Select | None:
    """For a query that only lists rows, as the model would add them up itself."""
    if query.find(exp.AggFunc) or any(map(query.args.get, ("group", "limit", "distinct"))):
        return None
    numeric = {column.name for column in profile.table.columns if column.type == "numeric"}
    listed = (output.unalias() for output in query.expressions)
    sums = [
        exp.alias_(exp.Sum(this=output.copy()), f"sum_of_{output.name.lower()}")
        for output in listed
        if isinstance(output, exp.Column) and output.name.lower() in numeric
    ]
    adding = query.select("count(*)", *sums, append=False)
    adding.set("order", None)
    return adding


def _own(query: exp.Select) -> set[str]:
    """The names that are no alias of the query's."""
    aliases = {output.alias for output in query.expressions}
    return {column.name for column in query.find_all(exp.Column)} - aliases


def _ranked(query: exp.Select, question: Question) -> exp.Select:
    """Who has "the most" of something has the highest sum, and not the highest single row."""
    is_of_sums = cues.MOST.search(question.text) or cues.TOTAL.search(question.text)
    if cues.OFTEN.search(question.text):
        for figure in list(query.find_all(exp.Max, exp.Sum)):
            figure.replace(exp.Count(this=exp.Nullif(this=figure.this, expression=exp.convert(0))))
    elif is_of_sums and not cues.EXTREME.search(question.text):
        for extreme in list(query.find_all(exp.Max, exp.Min)):
            extreme.replace(exp.Sum(this=extreme.this))
    is_least = cues.LEAST.search(question.text) and not cues.EXTREME.search(question.text)
    order = query.args.get("order")
    ranking = order.expressions[0].this if order else None
    if not any(output.find(exp.AggFunc) for output in query.expressions):
        query = query.select(
            ranking.copy() if ranking and ranking.find(exp.AggFunc) else "count(*)"
        )
    if order and not (is_least and query.args.get("limit")):
        return query
    place = next(n for n, output in enumerate(query.expressions, 1) if output.find(exp.AggFunc))
    return query.order_by(f"{place} {'asc' if is_least else 'desc'}", append=False, dialect=Lenient)
