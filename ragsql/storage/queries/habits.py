"""What a query means if its writer is used to SQLite or MySQL, as small models are.

Where PostgreSQL would quietly give another answer, the other meaning wins: LIKE ignores case, a
quotient keeps its fraction, and empty cells sort last.
"""

import re
from collections.abc import Callable, Mapping

from sqlglot import exp
from sqlglot.dialects.postgres import Postgres
from sqlglot.time import format_time

from ragsql.errors import UsageError


class Lenient(Postgres):
    NULL_ORDERING = "nulls_are_last"

    class Tokenizer(Postgres.Tokenizer):
        IDENTIFIERS = ['"', "`"]  # noqa: RUF012


_FIELDS: dict[type[exp.Expr], str] = {
    exp.Year: "year",
    exp.Quarter: "quarter",
    exp.Month: "month",
    exp.Week: "week",
    exp.Day: "day",
    exp.DayOfMonth: "day",
    exp.Hour: "hour",
    exp.Minute: "minute",
}
_PATTERNS = {
    "%Y": "YYYY", "%y": "YY", "%m": "MM", "%d": "DD", "%H": "HH24", "%M": "MI", "%S": "SS",
    "%j": "DDD", "%F": "YYYY-MM-DD", "%b": "Mon", "%B": "FMMonth", "%a": "Dy", "%A": "FMDay",
}  # fmt: skip
_MYSQL_PATTERNS = _PATTERNS | {"%M": "FMMonth", "%W": "FMDay", "%i": "MI", "%s": "SS", "%c": "FMMM"}
_OF_TEXT = (
    *(exp.ILike, exp.RegexpLike, exp.RegexpILike, exp.Lower, exp.Upper, exp.Length, exp.Trim),
    *(exp.Left, exp.Right, exp.Replace, exp.SplitPart, exp.StrPosition, exp.GroupConcat),
)
_JSON_COLUMNS = {
    "jsonb_each": ["key", "value"],
    "jsonb_each_text": ["key", "value"],
    "jsonb_array_elements": ["value"],
    "jsonb_array_elements_text": ["value"],
}


def translated(query: exp.Expr) -> exp.Expr:
    """With PostgreSQL's words for those of the others."""
    return _rewritten(query, _translation)


def with_casts(query: exp.Expr, types: Mapping[str, str]) -> exp.Expr:
    """With what the others take for granted. `types` are those of the columns, by name."""
    used = {column.name for column in query.find_all(exp.Column)}
    for select in query.find_all(exp.Select):
        _name_outputs(select, used - types.keys())
        _expand_aliases(select, types)
    for table in query.find_all(exp.Table, exp.Lateral):
        _name_json_columns(table, used)
    return _rewritten(query, lambda node: _cast(node, types))


def _rewritten(query: exp.Expr, change: Callable[[exp.Expr], exp.Expr | None]) -> exp.Expr:
    for node in reversed(list(query.walk())):  # Children come before their parents.
        parent, key, index = node.parent, node.arg_key, node.index
        if parent and key and (changed := change(node)):
            parent.set(key, changed, index)
    return query


def _translation(node: exp.Expr) -> exp.Expr | None:
    if field := _FIELDS.get(type(node)):
        return _extract(field, node.this)
    match node:
        case exp.Like():
            return exp.ILike(**node.args)
        case exp.DataType() if node.is_type("float", "double"):
            return exp.DataType.build("decimal")
        case exp.JSONExtract() | exp.JSONExtractScalar() if not node.args.get("only_json_types"):
            return exp.JSONExtractScalar(
                this=node.this, expression=node.expression, only_json_types=True
            )
        case exp.Date():
            modifiers = filter(None, [node.args.get("zone"), *node.expressions])
            return exp.cast(_moment(node.this, *modifiers), "date")
        case exp.DateDiff() if not node.args.get("unit"):
            days = (exp.cast(_moment(day), "date") for day in (node.this, node.expression))
            return exp.paren(exp.Sub(this=next(days), expression=next(days)))
        case exp.DateSub() | exp.DateAdd() if isinstance(node.expression, exp.Interval):
            operator = exp.Sub if isinstance(node, exp.DateSub) else exp.Add
            return exp.paren(operator(this=_moment(node.this), expression=node.expression))
        case exp.Anonymous():
            return _call(node.name.lower(), node.expressions)
    return None


def _call(name: str, arguments: list[exp.Expr]) -> exp.Expr | None:
    match name, arguments:
        case "strftime", [exp.Literal(this="%w"), *moment] if moment:
            return _extract("dow", _moment(*moment))
        case "strftime", [exp.Literal() as pattern, *moment] if moment:
            return _formatted(_moment(*moment), pattern.name, _PATTERNS)
        case "date_format" | "strftime", [moment, exp.Literal() as pattern]:
            patterns = _PATTERNS if name == "strftime" else _MYSQL_PATTERNS
            return _formatted(_moment(moment), pattern.name, patterns)
        case "julianday", [moment]:
            seconds = _extract("epoch", _moment(moment))
            return exp.paren(seconds / 86400 + exp.Literal.number("2440587.5"))
        case "curdate", []:
            return exp.CurrentDate()
        case "total", [value]:
            return exp.Sum(this=value)
    return None


def _moment(value: exp.Expr | None, *modifiers: exp.Expr) -> exp.Expr:
    if value is None or (value.is_string and value.name.lower() == "now"):
        value = exp.CurrentTimestamp()
    elif value.is_string:
        value = exp.cast(value, "timestamp")
    for modifier in (modifier.name.lower() for modifier in modifiers):
        if unit := re.fullmatch(r"start of (\w+)", modifier):
            value = exp.Anonymous(this="date_trunc", expressions=[exp.convert(unit[1]), value])
        elif modifier != "localtime":
            value = exp.paren(value + exp.cast(exp.convert(modifier), "interval"))
    return value


def _extract(field: str, value: exp.Expr) -> exp.Expr:
    return exp.Extract(this=exp.var(field.upper()), expression=_moment(value))


def _formatted(moment: exp.Expr, pattern: str, patterns: dict[str, str]) -> exp.Expr:
    if "%" in (written := format_time(pattern, patterns) or ""):
        raise UsageError(f"the pattern {pattern[:40]} is not known", "Use to_char or extract.")
    return exp.Anonymous(this="to_char", expressions=[moment, exp.convert(written)])


def _cast(node: exp.Expr, types: Mapping[str, str]) -> exp.Expr | None:
    def type_of(value: exp.Expr) -> str | None:
        if isinstance(value, exp.Column):
            return types.get(value.name)
        if isinstance(value, exp.Anonymous):
            return "text" if value.name in ("to_char", "substring") else None
        return "text" if isinstance(value, exp.TimeToStr | exp.JSONExtractScalar) else None

    match node:
        case exp.Div():
            node.set("this", exp.Mul(this=node.this, expression=exp.Literal.number("1.0")))
        case exp.Round():
            node.set("this", exp.cast(node.this, "decimal"))
        case exp.Sum() | exp.Avg() if isinstance(node.this.unnest(), exp.Predicate | exp.Connector):
            node.set("this", exp.cast(node.this, "int"))
        case exp.Sum() | exp.Avg() if type_of(node.this) == "boolean":
            node.set("this", exp.cast(node.this, "int"))
        case exp.Extract() if type_of(node.expression) == "text":
            node.set("expression", exp.cast(node.expression, "timestamp"))
        case exp.Literal() if node.is_number and isinstance(node.parent, exp.EQ | exp.NEQ | exp.In):
            if type_of(other := node.parent.this) in ("text", "boolean"):
                is_padded = other.name == "to_char"  # As a month's number is.
                return exp.Literal.string(node.name.zfill(2 * is_padded))
        case exp.Substring():  # As a plain call, which the guard can pin to PostgreSQL's own.
            bounds = filter(None, [node.args.get("start"), node.args.get("length")])
            return exp.Anonymous(
                this="substring", expressions=[exp.cast(node.this, "text"), *bounds]
            )
        case _ if isinstance(node, _OF_TEXT):
            if not isinstance(node.this, exp.Distinct | exp.Order) and type_of(node.this) != "text":
                node.set("this", exp.cast(node.this, "text"))
    return None


def _name_outputs(select: exp.Select, wanted: set[str]) -> None:
    """PostgreSQL calls the result of count(*) `count`, but the guard would rename only its uses."""
    for output in select.expressions:
        if isinstance(output, exp.Func) and (name := output.sql_name().lower()) in wanted:
            output.replace(exp.alias_(output, name))


def _expand_aliases(select: exp.Select, types: Mapping[str, str]) -> None:
    outputs = {one.alias: one.this for one in select.expressions if isinstance(one, exp.Alias)}
    if having := select.args.get("having"):
        for column in list(having.find_all(exp.Column)):
            is_output = column.name in outputs and not column.table
            is_input = column.name in types and column.find_ancestor(exp.AggFunc)
            if is_output and not is_input and column.parent_select is select:
                column.replace(exp.paren(outputs[column.name]))


def _name_json_columns(source: exp.Expr, used: set[str]) -> None:
    if isinstance(source.this, exp.Anonymous):
        columns = _JSON_COLUMNS.get(source.this.name.lower(), [])
        if used.intersection(columns) and not source.alias_column_names:
            name = exp.to_identifier(source.alias or source.this.name.lower())
            named = [exp.to_identifier(column) for column in columns]
            source.set("alias", exp.TableAlias(this=name, columns=named))
