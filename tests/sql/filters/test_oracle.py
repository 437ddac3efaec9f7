"""A `where` passes the documents whose rows PostgreSQL itself would pass, however they are spelt.

The one difference is that a bare date, compared with a time, means the whole day.
"""

from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from random import Random
from zoneinfo import ZoneInfo

import pytest
from psycopg.sql import Literal
from psycopg.types.json import Jsonb

import ragsql

# Around the night on which Europe's clocks go forward, which makes a day of 23 hours.
DAYS = [date(2024, 3, 29) + timedelta(days=n) for n in range(5)]
TIMES = [
    datetime(day.year, day.month, day.day) + timedelta(seconds=seconds)
    for day in DAYS
    for seconds in (0, 9 * 3600, 12 * 3600 + 1800, 86399.5)
]
VALUES = {
    "amount": [*map(Decimal, ["-1.5", "0", "9", "10", "950", "1200.5", "2025", "1000000"])],
    "team": ["ops", "Ops", "o'p\"s\\ (1.*)\n", "100%", "", "Émond", "ops ", "no"],
    "code": ["007", "7", "10", "9", "1.10", "1.1", "A1"],
    "open": [True, False],
    "day": DAYS,
    "clock": TIMES,
    "instant": [time.replace(tzinfo=UTC) for time in TIMES],
}
TABLE = """create table rows (
    id integer primary key, body text default 'Text.', amount numeric, team text, code text,
    open boolean, day date, clock timestamp, instant timestamptz)"""
PATTERNS = ["o%", "_ps", "%(1.*)%", "%\\%", "%S", "%\\\\%", "_", "%"]


def spellings(value, random):
    """Texts that mean a value."""
    match value:
        case bool():
            return [str(value), str(value).lower(), "yes" if value else "no"]
        case Decimal():
            grouped = f"{value:,.2f}"
            european = grouped.translate(str.maketrans(",.", ".,"))
            return [str(value), f"{value:.2f}", f"{value:e}", f"${grouped}", f"{european} €"]
        case datetime() if value.tzinfo:
            there = value.astimezone(timezone(timedelta(minutes=random.choice([-480, 120, 330]))))
            return [
                there.isoformat(),
                value.isoformat(" ").replace("+00:00", "Z"),
                f"{there:%a, %d %b %Y %H:%M:%S.%f %z}",
                f"{value.astimezone(ZoneInfo('Asia/Tokyo')):%Y-%m-%d %H:%M:%S.%f} Asia/Tokyo",
            ]
        case datetime():
            return [value.isoformat(), str(value), f"{value:%B %d, %Y %I:%M:%S.%f %p}"]
        case date():
            by_name = [f"{value:%B} {value.day}, {value:%Y}", f"{value:%d %b %Y}"]
            return [str(value), f"{value:%Y/%m/%d}", *by_name]
    return [value]


def as_metadata(row, random):
    """A value is JSON's own, or is spelt in some way. No value is left out, null or odd."""
    metadata = {}
    for key, value in row.items():
        if value is not None:
            own = (
                [value]
                if isinstance(value, bool)
                else [float(value)] * 3
                if key == "amount"
                else []
            )
            metadata[key] = random.choice(own + spellings(value, random))
        elif random.random() < 0.5:
            metadata[key] = None if key in ("team", "code") else random.choice([None, "n/a"])
    return metadata


def quoted(text):
    return "'" + text.replace("'", "''") + "'"


def comparison(key, op, random, is_spelt):
    """What ragsql is given, and what PostgreSQL is."""
    is_time = key in ("day", "clock", "instant")
    value = random.choice(VALUES[random.choice(["day", "clock", "instant"]) if is_time else key])
    ours = quoted(random.choice(spellings(value, random)))
    column, theirs = key, Literal(value).as_string()
    if isinstance(value, datetime):
        theirs += {"day": "::date", "clock": "::timestamp"}.get(key, "")
        ours = random.choice([ours, f"timestamptz '{value}'"])
    elif is_time:
        column, ours = f"{key}::date", random.choice([ours, f"DATE '{value}'"])
    elif not isinstance(value, str):
        # In quotes, a bound is text to a value that is text, so only the same spelling equals it.
        needs_type = is_spelt and (op in ("=", "<>") or isinstance(value, bool))
        ours = str(value) if needs_type else random.choice([str(value), ours])
    return ours, f"{column} {op} {theirs}"


def one_test(random, is_spelt):
    key = random.choice(list(VALUES))
    negation = random.choice(["", "NOT "])
    match random.choice(["order", "order", "in", "between", "other"]):
        case "order" if key != "open":
            op = random.choice(["=", "<>", "<", "<=", ">", ">="])
            bound, theirs = comparison(key, op, random, is_spelt)
            mirrored = op if op == "<>" else op.translate(str.maketrans("<>", "><"))
            return random.choice([f"{key} {op} {bound}", f"{bound} {mirrored} {key}"]), theirs
        case "in":
            pairs = [comparison(key, "=", random, is_spelt) for _ in range(random.randint(1, 3))]
            bounds, theirs = zip(*pairs, strict=True)
            listed = ", ".join(bounds * random.choice([1, 60]))  # A long list goes another way.
            return f"{key} {negation}IN ({listed})", f"{negation}({' OR '.join(theirs)})"
        case "between" if key != "open":
            (low, above), (high, below) = (
                comparison(key, op, random, is_spelt) for op in (">=", "<=")
            )
            return f"{key} {negation}BETWEEN {low} AND {high}", f"{negation}({above} AND {below})"
    same = [f"{key} IS {negation}NULL"] * (not is_spelt or key in ("team", "code"))
    if key == "open":
        same += [f"{negation}open"] + [f"open IS {negation}FALSE"] * (not is_spelt)
    like = random.choice(["LIKE", "ILIKE"])
    return (random.choice([*same, f"team {negation}{like} {quoted(random.choice(PATTERNS))}"]),) * 2


def condition(random, is_spelt, depth=2):
    if not depth or random.random() < 0.5:
        return one_test(random, is_spelt)
    form = random.choice(["NOT ({})", "({}) AND {}", "({}) or ({})", "NOT (({}) OR ({}))"])
    parts = zip(*(condition(random, is_spelt, depth - 1) for _ in range(2)), strict=True)
    return tuple(form.format(one, f"({other})") for one, other in parts)


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "America/Los_Angeles"])
@pytest.mark.parametrize("is_spelt", [False, True], ids=["a followed table", "spelt anyhow"])
def test_a_condition_passes_the_rows_that_sql_would(
    connection, sql, embedding_server, zone, is_spelt
):
    random, rag = Random(f"{zone} {is_spelt}"), ragsql.connect(connection)
    rag.collections.create("default", embedder="openai:m-8")
    sql(TABLE)
    if not is_spelt:
        sql("select ragsql.follow_table('rows', 'default', '{body}', null, %s)", list(VALUES))
    sql("set timezone = 'Asia/Kolkata'; set datestyle = 'ISO, YMD'")  # A writer's don't matter.
    for id in range(80):
        row = {k: random.choice(v) if random.random() < 0.85 else None for k, v in VALUES.items()}
        sql(f"insert into rows values (%s, default{', %s' * len(row)})", id, *row.values())
        if is_spelt:
            metadata = Jsonb(as_metadata(row, random))
            sql("select ragsql.put_document(%s, 'Text.', metadata => %s)", str(id), metadata)

    sql(f"set timezone = '{zone}'; set datestyle = 'ISO, DMY'")
    sizes = set()
    for _ in range(200):
        ours, theirs = condition(random, is_spelt)
        expected = {str(id) for (id,) in sql(f"select id from rows where {theirs}")}
        assert {row["uri"] for row in rag.documents.list(where=ours)} == expected, ours
        sizes.add(len(expected))
    assert len(sizes) > 30
