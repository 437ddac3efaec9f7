"""What `where` takes, and what it does with metadata that no typed table could hold."""

from itertools import product

import psycopg
import pytest
from embedding_support import names
from hypothesis import given, settings
from hypothesis import strategies as st
from psycopg.types.json import Jsonb

import ragsql
from ragsql.errors import UsageError
from ragsql.filters.where import parse

MAY = ["2024-05-30T18:00:00", "2024-05-31T18:00:00", "2024-06-01T00:00:00"]


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("year BETWEEN SYMMETRIC 2 AND 1", "BETWEEN"),
        ("year = '1'::integer", "CAST"),
        ("lower(team) = 'x'", "LOWER"),
        ("pg_sleep(1) = 1", "(?i)pg_sleep"),
        ("year + 1 > 2", r"year \+ 1"),
        ("team IN (SELECT 1)", "SELECT"),
        ("team = ops", "single quotes"),
        ("team = NULL", "IS NULL"),
        ("team = 'a'; DROP TABLE x", "can't"),
        ("team =", "can't read"),
        ("team = 'open", "can't read"),
        ("", "can't read"),
        ("a = 1 OR " * 100_000 + "b", "limit of 10,000 ANDs and ORs"),
        ("(" * 5000 + "a = 1" + ")" * 5000, "can't read|too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_anything_else_is_refused_by_name(condition, message):
    with pytest.raises(UsageError, match=message):
        parse(condition)


def test_filters_see_metadata_uri_and_title(rag):
    about = {"team": "ops", "year": 2024, "tags": ["a", "b"], "owner": {"full name": "Ops"}}
    rag.add("docs/api/keys", "Rotate the keys.", title="Keys", metadata=about)
    rag.add("docs/logs", "Rotate the logs.", metadata={"team": "ops", "year": 2020})
    rag.add("docs/api/tyres", "Rotate the tyres.", metadata={"team": "fleet", "year": 2025})
    for options in (
        {"where": "team = 'ops' AND year >= 2024 AND uri LIKE '%/api/%'"},
        {"where": "title = 'Keys'"},
        {"where": "tags = 'b'"},
        {"where": "owner.\"full name\" = 'Ops'"},
        {"where": "team = 'ops'", "filter": "$.year >= 2024"},
        {"metadata": {"tags": ["a"]}},
        {"metadata": {"team": "ops"}, "filter": "$.year >= 2024"},
    ):
        for mode in ("hybrid", "dense", "keyword"):
            assert names(rag.search("rotate", mode=mode, **options)) == ["keys"]
    assert rag.search("rotate", where="team = 'none'") == []
    with pytest.raises(ragsql.Error, match="jsonpath"):
        rag.search("rotate", filter="$.year >=")


PASSING = [
    (MAY, "k <= '2024-05-31'", MAY[:2]),
    (MAY, "k BETWEEN '2024' AND '2024-05'", MAY[:2]),
    (MAY, "k = '20240531' AND k < 'today'", MAY[1:2]),
    (
        ["June 3rd, 2020", "25/06/2024", "6/25/24"],
        "k >= '2024-06-01'",
        ["25/06/2024", "6/25/24"],
    ),
    (["infinity", "2020-01-01", "2024-02-30"], "k > 'now'", ["infinity"]),
    (["2024-01-01", "2024-06-01", "03/04/2024"], "k > '2024-02-01'", ["2024-06-01"]),
    (["03/04/2024", "05/06/2024"], "k = '03/04/2024'", ["03/04/2024"]),
    (["TBD", "TBD", "2024-06-02"], "k > '2024-06-01'", ["2024-06-02"]),
    (["2025", 2025, "2025.0", 2024], "k = 2025", ["2025", 2025, "2025.0"]),
    ([1200, 90, "n/a"], "k > '950'", [1200]),
    (["1200", "90", "n/a"], "k > '950'", ["1200"]),
    ([1200, 90, "n/a"], "k = 'n/a'", ["n/a"]),
    ([1200, "abc"], "k <> 'abd'", [1200, "abc"]),
    (["n/a"], "k > 5", []),
    (["1st", "a", "b", "2024-03-01"], "k >= '2024'", ["a", "b", "2024-03-01"]),
    ([10, 20, "abc"], "k NOT LIKE '1%'", ["abc"]),
    (["007", "7", 7], "k = '007'", ["007", 7]),
    (["1.10", "1.1", "1.1.10"], "k = '1.10'", ["1.10"]),
    (["5", "6", "AB-1"], "k <> '5' AND k <> 'AB-2'", ["6", "AB-1"]),
    (["2024-06-01", "abc", "xyz"], "k > 'm'", ["xyz"]),
    (["2024-03", "2024-11"], "k >= '2024-06'", ["2024-11"]),
    ([["a", "b"], ["a"], []], "k <> 'b'", [["a"], []]),
    ([[1], [2], []], "k <> 2", [[1], []]),
    ([["a", "b"], ["a"]], "'b' = ANY(k)", [["a", "b"]]),
    (["7%", "10%", "19 %"], "k > '9%' AND k > 9", ["10%", "19 %"]),
    (["$900", "$12,000"], "k > '$1,000'", ["$12,000"]),
    (["9:05 AM", "12:10 AM", "11:45 PM"], "k > '12:00 PM'", ["11:45 PM"]),
    (["P1", "P2", "P3D"], "k < 'P2'", ["P1"]),
    (["2020-01-01", "2999-01-01"], "k < current_date AND k < now()", ["2020-01-01"]),
    ([["a"], [], None], "k IS NULL", [None]),
    ([["ab", "c"], ["c"]], "k LIKE 'a%'", [["ab", "c"]]),
    ([[1, "20"], [2]], "k > 10", [[1, "20"]]),
    ([[MAY[0], MAY[2]], [MAY[1]]], "k = '2024-05-31'", [[MAY[1]]]),
    ([[{"n": "1"}, {"n": 2}], {"n": 2}], "k.n = 1", [[{"n": "1"}, {"n": 2}]]),
    ([{"number": 5, "type": "number"}, 5], "k = 5", [5]),
    ([{"number": 5, "type": "number"}, 6], "k <> 5", [6]),
]


def test_a_value_is_compared_as_what_it_means(store, rag):
    for values, where, passing in PASSING:
        assert store("k", *values)(where) == passing, where
        rag.documents.delete(where="uri IS NOT NULL")


def test_times_intervals_and_money_compare_as_in_their_table(rag, sql, embedding_server):
    rag.collections.create("default", embedder="openai:m-8")
    sql("create table t (id integer primary key, body text, at time, took interval, paid money)")
    sql("select ragsql.follow_table('t', 'default', '{body}', null, '{at,took,paid}')")
    sql("""insert into t select n, 'Text.', time '0:00' + n * interval '90 min',
               n ^ 4 * interval '15 min', (n - 3) * 250 from generate_series(0, 15) as n""")
    bounds = {
        "at": ["9:00", "09:00:00", "4:30 PM"],
        "took": ["4 hours", "1 day 02:00", "P1Y", "15 min"],
        "paid": ["0", "1000", "$1,250.00"],
    }
    for key, op in product(bounds, ["=", "<>", "<", ">="]):
        for where in (f"{key} {op} '{bound}'" for bound in bounds[key]):
            passing = {row["uri"] for row in rag.documents.list(where=where)}
            assert passing == {id for (id,) in sql(f"select id::text from t where {where}")}, where
    assert [hit["uri"] for hit in rag.find(sort={"key": "took"})["hits"]] == [*"0123456789"]


def test_a_column_that_is_mostly_null_keeps_its_type(rag, sql, embedding_server):
    rag.collections.create("default", embedder="openai:m-8")
    sql("create table t (id integer primary key, body text, code text, at timestamptz)")
    sql("select ragsql.follow_table('t', 'default', '{body}', null, '{code,at}')")
    sql("insert into t select n, 'Text.' from generate_series(1, 110) as n")
    sql("insert into t values (111, 'Text.', '1200', now()), (112, 'Text.', 'abc', now())")
    rag.drain()
    assert [row["uri"] for row in rag.documents.list(where="code > '950'")] == ["112"]
    with pytest.raises(UsageError, match="holds dates"):
        rag.documents.list(where="at < 'last week'")


def test_the_command_takes_every_where_and_names_a_mistyped_key(store, rag, cli):
    store("amount", 1, 2, 3)
    both = ("--where", "amount > 1", "--where", "amount = 1 OR amount = 2", "--database", rag.url)
    cli("documents", "delete", "--yes", *both)
    assert [row["metadata"]["amount"] for row in rag.documents.list()] == [1, 3]
    listed = cli("documents", "list", "--where", "Amount > 1", "--database", rag.url)
    assert "Did you mean amount?" in listed.stderr


REFUSED = [
    (["2024-06-01", "n/a"], "k > 'last week'", "holds dates"),
    (["2024-06-01"], "k = '2024-02-30'", "holds dates"),
    (["2024-06-01"], "k > 20240101", "holds dates"),
    (["2024-06-01"], "k > '03/04/2024'", "two ways"),
    (["2024-06-01"], "k = '03/04/2024'", "two ways"),
    (["WAHR", "FALSCH"], "k", "holds text"),
    (["09:30:00"], "k > 'noon'", "holds times of day"),
    ([], "k > DATE 'soon'", "can't be read"),
    ([1200, "n/a"], "k > 'much'", "holds numbers"),
    (["1200"], "k > 'much'", "holds numbers"),
    ([1200], "k IN (1, 'two')", "holds numbers"),
    ([True], "k = 'perhaps'", "true or false"),
    (["a", "b"], "k > 5", "holds text"),
    (["03/04/2024"], "k = '2024-04-03'", "two ways(?s:.*)--date-order"),
    (["03/04/2024", "05/06/2024", *MAY], "k > '2024'", "two ways(?s:.*)--date-order"),
    ([950, "1,200"], "k > 1000", "two ways(?s:.*)--decimal-mark"),
    (["a"], "k LIKE 'a\\'", "backslash"),
    (["a"], " OR ".join(f"k > '{n}'" for n in range(251)), "over 250 comparisons"),
]


def test_what_cannot_be_compared_is_an_error(store, rag):
    for values, where, message in REFUSED:
        passing = store("k", *values)
        with pytest.raises(UsageError, match=message):
            passing(where)
        rag.documents.delete(where="uri IS NOT NULL")


PIECES = (
    *("2024", "0000", "03", "4", "13", "99", "1e", "-", "/", ".", ",", " ", ":", "+", "T", "Z"),
    *("12:30", "2024-02-29", "25/12/", "jun", "mon", "th", "pm", "cet", "a/b", "$", "\u0663"),
)


@settings(max_examples=30)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=7).map("".join), min_size=100))
def test_no_text_makes_a_write_fail(sql, texts):
    sql("select ragsql.create_collection('default', 'openai:m-8', 8)")
    sql("select ragsql.put_document('a', 'Text.', metadata => %s)", Jsonb({"k": texts}))
    assert sql("select metadata -> 'k' from ragsql.documents") == [(texts,)]


def test_a_key_is_judged_by_all_its_values_however_rare_it_is(store):
    store("other", *range(150))
    with pytest.raises(UsageError, match="two ways"):
        store("due", "03/04/2024", "05/06/2024")("due > '2024-01-01'")


def test_a_dotted_name_is_a_field_or_a_key_of_its_own(store, rag):
    store("author", {"age": 30}, {"age": 40})
    store("author.age", "30")
    for where, count in {
        "author.age = 30": 2,
        "author.age <> 30": 1,
        "author.age IS NULL": 0,
    }.items():
        assert len(rag.documents.list(where=where)) == count


def test_a_jsonpath_sees_only_what_was_stored(store, rag):
    store("year", "2025")
    assert rag.find(filter="exists($.** ? (@ == 2025))")["matches"] == 0


BAD_TREES = [
    {},
    {"and": []},
    {"or": [5]},
    {"not": None},
    {"and": [{"key": ["k"], "op": "is null"}], "or": [{"key": ["k"], "op": "is null"}]},
    {"key": "k", "op": "is null"},
    {"key": [], "op": "is null"},
    {"key": [1], "op": "is null"},
    {"key": ["k"], "op": "> '' or true or '' >", "values": ["a"]},
    {"key": ["k"], "op": "<\n", "values": ["a"]},
    {"key": ["k"], "op": "<", "values": ["a", "b"]},
    {"key": ["k"], "op": "in", "values": "a"},
    {"key": ["k"], "op": "in", "values": []},
    {"key": ["k"], "op": "in", "values": [None]},
    {"key": ["k"], "op": "in", "values": [{"number": "1 or true"}]},
    {"key": ["k"], "op": "in", "values": [{}]},
    {"key": ["k"], "op": "like", "values": [1]},
]


def test_sql_refuses_a_tree_that_is_no_condition(store, sql):
    for tree in BAD_TREES:
        with pytest.raises(psycopg.errors.InvalidParameterValue):
            sql("select ragsql.find(%s)", Jsonb({"where": tree}))


def test_a_key_and_a_value_may_hold_any_character(store):
    odd = "%s'\"\\ $1 || $.x"
    key, value = odd.replace('"', '""'), odd.replace("'", "''")
    passing = store(odd, odd, "")
    for op in ("=", ">="):
        assert passing(f"\"{key}\" {op} '{value}'") == [odd]


@pytest.fixture
def followed(rag, sql, embedding_server):
    sql(
        """select ragsql.create_collection('default', 'openai:m-8', 8);
           create table t (id integer primary key, body text, code char(5), due text);
           insert into t values (1, 'a', 'ab', '2024-06-01'), (2, 'a', 'abc', '03/04/2024'),
                                (3, 'a', 'b', '05/06/2024')"""
    )
    rag.follow("t", "default", content=["body"], metadata=["code", "due"])


def test_the_padding_of_a_followed_column_does_not_count(followed, rag):
    for where in ("code = 'ab'", "code = 'ab '", "code <= 'ab'", "code NOT IN ('abc', 'b')"):
        assert [row["uri"] for row in rag.documents.list(where=where)] == ["1"]


def test_a_hidden_row_causes_no_error(followed, rag, sql, postgres, url):
    with pytest.raises(UsageError, match="two ways"):
        rag.find(where="due > '2024-01-01'")
    sql(
        f"""alter table t enable row level security, force row level security;
            create policy first on t using (id = 1);
            grant select on t to {(role := postgres.role())}"""
    )
    rag.grant(role)
    with ragsql.connect(postgres.as_role(url, role)) as reader:
        for client in (rag, reader):
            assert client.find(where="due > '2024-01-01'")["matches"] == 1
    rag.unfollow()
    assert rag.documents.list(where="code > 5") == []


@pytest.mark.parametrize(
    "values",
    [
        ["abbott", "Baker", "Émond", "Zimmer"],
        [-1, "9", 10, "$1,200.50", "n/a"],
        ["June 3, 2020", "2024-05-20", "2024-06-01T12:00+02:00", "2024-06-01T11:00Z", "n/a"],
    ],
    ids=["text", "numbers", "times"],
)
def test_values_sort_as_what_they_mean(store, rag, values):
    store("k", *reversed(values))
    assert [hit["metadata"]["k"] for hit in rag.find(sort={"key": "k"})["hits"]] == values


def test_a_boost_reads_dates_as_a_filter_does(store, rag):
    store("k", "n/a", "June 3, 2020", "3 June 2990")
    hits = rag.find(boost=[{"recent": "k", "half_life_days": 3650, "weight": 1}])["hits"]
    assert [hit["metadata"]["k"] for hit in hits] == ["3 June 2990", "June 3, 2020", "n/a"]
    assert hits[0]["score"] == 1 > hits[1]["score"] > hits[2]["score"] == 0


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("bills.csv", 'id,due,sum\na,03/04/2024,"1,200"\nb,05/02/2024,"2,500"\n'),
        (
            "bills.jsonl",
            '{"id": "a", "due": "03/04/2024", "sum": "1,200"}\n'
            '{"id": "b", "due": "05/02/2024", "sum": "2,500"}\n',
        ),
    ],
    ids=["csv", "jsonl"],
)
def test_the_flag_that_an_error_names_settles_it(store, cli, rag, folder, name, text):
    (file := folder / name).write_text(text)
    cli("ingest", file, "--title-field", "id", "--meta-field", "due", "--meta-field", "sum")
    for where, flag, outcomes in [
        ("due > '2024-04-01'", "--date-order", {"dmy": ["a"], "mdy": ["b"]}),
        ("sum > 2", "--decimal-mark", {"point": ["a", "b"], "comma": ["b"]}),
    ]:
        refused = cli("documents", "delete", "--where", where, "--yes")
        assert refused.exit_code == 2 and flag in refused.stderr
        for choice, titles in outcomes.items():
            assert cli("ingest", file, flag, choice).exit_code == 0
            assert [row["title"] for row in rag.documents.list(where=where)] == titles
