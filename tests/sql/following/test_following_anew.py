"""What a new layout leaves out is hidden at once, and a search says when it may lack rows."""

import itertools
import random
import re

import psycopg
import pytest
from psycopg.types.json import Jsonb

import ragsql

OPENING = "Otters swim. " * 160  # Longer than what a fingerprint reads.
DESK = f"""
    select ragsql.create_collection('tickets', 'openai:m-8', 8);
    create table tickets (id integer primary key, subject text, body text, card text, masked text);
    create table comments (id serial, ticket_id integer, body text, is_internal boolean);
    create index on comments (ticket_id);
    insert into tickets values (1, 'zqsubject', '{OPENING}', 'zqcard', 'zqmask'),
                               (2, null, 'Otters.', null, null);
    insert into comments values (1, 1, 'zqinternal', true), (2, 1, 'zqpublic', false),
                                (3, 2, 'zqreply', false)"""
THREAD = "select string_agg(body, ' ' order by id) from comments where ticket_id = t.id"
WATCH = {"watch": {"comments": "ticket_id"}}
READER = (
    "select ragsql.grant_access('{role}', 'tickets')",
    "grant select on tickets, comments to {role}",
)

# Each is the content, the title, the metadata and the options, and then the words that it shows.
LAYOUTS = [
    ((["body", "card"], None, [], {}), "card"),
    ((["body", "masked"], None, [], {}), "mask"),
    ((["body"], "subject", ["card"], {}), "subject card"),
    ((["body", "x"], None, [], {"columns": {"x": "t.card"}}), "card"),
    ((["body", "x"], None, [], {"columns": {"x": "left(t.card, 2)"}}), ""),
    ((["body", "x"], None, [], WATCH | {"columns": {"x": THREAD}}), "internal public reply"),
    (
        (["body", "x"], None, [], WATCH | {"columns": {"x": THREAD + " and not is_internal"}}),
        "public reply",
    ),
]
CHANGES = list(itertools.permutations(LAYOUTS, 2))
ALL_THREAD, PUBLIC_THREAD = (layout for layout, _ in LAYOUTS[-2:])


@pytest.fixture
def follow(rag, sql, embedding_server):
    sql(DESK)

    def follow(content, title=None, metadata=(), options=None):
        call = "select ragsql.follow_table('tickets', 'tickets', %s, %s, %s, %s)"
        sql(call, content, title, [*metadata], Jsonb(options or {}))

    return follow


def words(connection, *queries):
    """All that these show. A search that is refused shows none."""
    seen = ""
    for query in queries:
        try:
            with connection.transaction():
                seen += str(connection.execute(query).fetchall())
        except psycopg.errors.ObjectNotInPrerequisiteState:
            continue
    return set(re.findall(r"zq(\w+)", seen))


SHOWN = (
    "table ragsql.documents",
    "select content from ragsql.chunks",
    """select ragsql.find('{"collection": "tickets", "query": "otters", "mode": "keyword"}')""",
)


def test_no_word_shows_that_the_present_layout_would_not(follow, connection):
    worker = ragsql.connect(connection)
    for (old, _), (new, shown) in random.Random(0).sample(CHANGES, 14):
        with connection.transaction(force_rollback=True):
            follow(*old)
            worker.drain()
            follow(*new)
            assert words(connection, *SHOWN) <= set(shown.split()), (old, new)
            worker.drain()
            assert words(connection, SHOWN[0]) == set(shown.split()), (old, new)


@pytest.mark.parametrize("is_finished", [True, False])
def test_a_column_that_gives_way_to_one_as_long_is_hidden_from_a_reader(
    is_finished, follow, rag, sql, login
):
    follow(["body", "card"])
    rag.drain()
    if not is_finished:
        sql("update tickets set body = body || 'Again.'")
    reader = login(*READER)
    stored = (*SHOWN, "select content from ragsql._parents_2")
    assert words(reader, *stored) == {"card"}
    follow(["body", "masked"])
    assert words(reader, *stored) == set()


def test_only_the_documents_that_a_new_expression_changes_are_hidden(follow, rag, found, sql):
    follow(*ALL_THREAD)
    rag.drain()
    follow(*PUBLIC_THREAD)
    assert (found("otters"), found("zqinternal")) == (["2"], [])
    step = (
        "select has_worked from ragsql._take_rows(ragsql._collection('tickets'), 9, true, %s, %s)"
    )
    while sql(step, False, False) == [(True,)]:
        assert found("zqinternal") == []  # Nothing is embedded yet.
    rag.drain()
    assert (found("zqpublic"), found("zqinternal")) == (["1"], [])


def test_a_table_that_is_exposed_no_more_is_hidden_at_once(follow, rag, sql, login):
    *columns, options = ALL_THREAD
    follow(*columns, options | {"expose": ["comments"]})
    rag.drain()
    reader = login(READER[0], "grant select on tickets to {role}")
    assert "internal" in words(reader, *SHOWN)
    sql(f"revoke all on tickets from {reader.info.user}")
    follow(*ALL_THREAD)
    sql(f"grant select on tickets to {reader.info.user}")
    assert words(reader, "table ragsql._documents_2") == set()


def test_search_goes_on_if_a_layout_only_gains_or_moves_columns(follow, rag, sql, found):
    follow(["body", "card"])
    rag.drain()
    sql("alter table tickets rename body to story")
    follow(["story", "masked"], "subject", ["card"])
    assert set(found("otters")) == {"1", "2"}


def test_a_search_that_may_lack_rows_says_so_and_has_no_exact_count(follow, rag, sql):
    def told():
        request = {"collection": "tickets", "query": "otters", "mode": "keyword"}
        found = rag.find(**request)
        assert sql("select ragsql.find(%s)", Jsonb(request)) == [(found,)]
        assert found["counts_exact"] == (not found["warnings"])
        assert rag.find(**request, counts=False)["counts_exact"] is None
        return " ".join(found["warnings"])

    follow(["body"])
    assert "still to be read" in told()
    assert rag.search("otters", "tickets").warnings == (told(),)
    rag.drain()
    sql("insert into tickets (id, body) values (3, 'Otters.'); delete from tickets where id = 2")
    assert told() == ""
    sql("insert into tickets (id, body) select n, 'Otters.' from generate_series(4, 204) as n")
    assert "still to be read" in told()
    rag.drain()
    assert told() == ""
    rag.unfollow("tickets")
    assert "follows no table" in told()
    assert rag.search("otters", "tickets").warnings == (told(),)
