"""From a SQL condition to its syntax tree. sql/filters/where.sql gives the tree its meaning."""

import re
from collections.abc import Iterator

import sqlglot
from sqlglot import exp

from ragsql.aliases import Json
from ragsql.errors import UsageError

MAX_CHARACTERS = 1_000_000
MAX_CONNECTIVES = 10_000  # Parsing this many takes about a second.

_OPERATORS: dict[type[exp.Expr], str] = {
    exp.EQ: "in",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.LT: "<",
    exp.LTE: "<=",
}
_TEXT_OR_CONNECTIVE = re.compile(r"'[^']*+'?|\b(and|or)\b", re.IGNORECASE)
_MIRRORED = str.maketrans("<>", "><")
_HINT = (
    "Compare fields with values, using = != < <= > >=, BETWEEN, IN, LIKE, IS NULL, AND, OR and "
    "NOT, as in: team = 'ops' AND year >= 2024. A key with a space or a hyphen needs double quotes."
)


def parse(where: str) -> Json:
    if len(where) > MAX_CHARACTERS:
        raise UsageError(
            f"the condition is longer than the limit of {MAX_CHARACTERS:,} characters",
            "Give the documents a key in their metadata that stands for the list.",
        )
    if sum(map(bool, _TEXT_OR_CONNECTIVE.findall(where))) > MAX_CONNECTIVES:
        raise UsageError(
            f"the condition has more than the limit of {MAX_CONNECTIVES:,} ANDs and ORs",
            "Use IN for a list.",
        )
    try:
        return _tree(sqlglot.parse_one(where, "postgres", into=exp.Condition))
    except sqlglot.errors.SqlglotError as error:
        raise UsageError(f"can't read the condition: {where[:200]}", _HINT) from error
    except RecursionError as error:
        raise UsageError("the condition is nested too deeply", "Use IN for a list.") from error


def tests(tree: Json) -> Iterator[Json]:
    """A tree's leaves, each of which tests one key."""
    if "key" in tree:
        yield tree
    else:
        for part in tree.get("and") or tree.get("or") or [tree["not"]]:
            yield from tests(part)


def _tree(node: exp.Expr) -> Json:
    tree = _affirmed(node)
    return _not(tree) if node.args.get("negate") else tree


def _affirmed(node: exp.Expr) -> Json:
    """A node's tree, but for the NOT of NOT LIKE and IS NOT NULL."""
    match node:
        case exp.Paren():
            return _tree(node.this)
        case exp.Not():
            return _not(_tree(node.this))
        case exp.Or():
            return {"or": _with_lists([_tree(part) for part in node.flatten()])}
        case exp.And():
            return {
                "and": [*map(_not, _with_lists([_not(_tree(part)) for part in node.flatten()]))]
            }
        case exp.Column() | exp.Dot():
            return _test(node, "in", exp.true())
        case exp.NEQ():
            return _not(_comparison(node, "in"))
        case exp.Between() if not node.args.get("symmetric"):
            low, high = node.args["low"], node.args["high"]
            return {"and": [_test(node.this, ">=", low), _test(node.this, "<=", high)]}
        case exp.In() if node.expressions:
            return _test(node.this, "in", *node.expressions)
        case exp.Like() | exp.ILike() if node.expression.is_string:
            return _test(node.this, node.key, node.expression)
        case exp.Is() if isinstance(node.expression, exp.Null):
            return _test(node.this, "is null")
        case exp.Is():  # IS TRUE is never unknown, so its NOT passes a missing value.
            return {"and": [_not(_test(node.this, "is null")), _comparison(node, "in")]}
        case _ if type(node) in _OPERATORS:
            return _comparison(node, _OPERATORS[type(node)])
    raise _refusal(node.args.get("query") or node)


def _not(tree: Json) -> Json:
    return tree.get("not") or {"not": tree}


def _with_lists(alternatives: list[Json]) -> list[Json]:
    """`a = 1 OR a = 2` as `a IN (1, 2)`, which takes no longer for having many values."""
    merged: dict[object, Json] = {}
    for place, tree in enumerate(alternatives):
        first = merged.setdefault(tuple(tree["key"]) if tree.get("op") == "in" else place, tree)
        if first is not tree:
            first["values"] += tree["values"]
    return list(merged.values())


def _comparison(node: exp.Expr, op: str) -> Json:
    field, value = node.this.unnest(), node.expression.unnest()
    if isinstance(value, exp.Any):  # 'a' = ANY(tags)
        value = value.this.unnest()
    if isinstance(value, exp.Column) and not isinstance(field, exp.Column):
        return _test(value, op.translate(_MIRRORED), field)
    return _test(field, op, value)


def _test(field: exp.Expr, op: str, *values: exp.Expr) -> Json:
    if not isinstance(field, exp.Column | exp.Dot):
        raise _refusal(field)
    return {"key": [part.name for part in field.parts], "op": op, "values": [*map(_bound, values)]}


def _bound(node: exp.Expr) -> Json | str | bool:
    match node:
        case exp.Literal() if node.is_string:
            return node.name
        case exp.Literal():
            return {"number": node.name}  # As text, since a float would round it.
        case exp.Neg() if isinstance(node.this, exp.Literal) and node.is_number:
            return {"number": f"-{node.this.name}"}
        case exp.Boolean():
            return bool(node.this)
        case exp.Cast() if node.this.is_string and node.is_type("date", "timestamp", "timestamptz"):
            return {"time": node.this.name}
        case exp.CurrentDate():
            return {"time": "today"}
        case exp.CurrentTimestamp():
            return {"time": "now"}
        case exp.Null():
            raise UsageError("nothing equals NULL", "Write IS NULL or IS NOT NULL.")
        case exp.Column():
            raise UsageError(
                f"{node.sql()} is read as a field",
                f"Put text in single quotes: '{node.name.strip('‘’“”')}'. Keys can't be compared.",
            )
    if re.fullmatch(r"\d{4} - \d+ - \d+", node.sql()):
        raise UsageError(
            "a date without quotes is a subtraction",
            f"Put it in quotes: '{node.sql().replace(' ', '')}'",
        )
    raise _refusal(node)


def _refusal(node: exp.Expr) -> UsageError:
    return UsageError(f"a condition can't use this: {node.sql('postgres')[:200]}", _HINT)
