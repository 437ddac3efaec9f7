"""An operator can watch each collection from SQL, and check it in depth."""

import json

import psycopg
import pytest
from embedding_support import assert_statistics_equal_a_recount
from files import write
from psycopg.rows import dict_row


@pytest.fixture
def status(connection):
    def of(name):
        query = "select * from ragsql.collection_status where collection = %s"
        return connection.cursor(row_factory=dict_row).execute(query, [name]).fetchone()

    return of


def test_the_status_follows_the_backlog(rag, sql, status, embedding_server):
    rag.collections.create("default", embedder="openai:m-8")
    empty = status("default")
    assert [empty[key] for key in ("waiting", "failed", "chunks", "worker_ran_at")] == [
        0,
        0,
        0,
        None,
    ]

    for uri, text in (("z", "poison"), ("a", "Otters."), ("b", "Beavers.")):
        sql("select ragsql.put_document(%s, %s)", uri, text)
    [(put_at,)] = sql("select updated_at from ragsql.documents where uri = 'z'")
    full = status("default")
    assert (full["waiting"], full["oldest_waiting"], full["waiting_since"]) == (3, "z", put_at)
    assert full["chunks"] == 3
    assert full["bytes"] > empty["bytes"]

    embedding_server.refuse = lambda texts: "poison" in texts and (400, "unsafe input")
    rag.drain()
    done = status("default")
    assert (done["waiting"], done["failed"], done["oldest_waiting"]) == (0, 1, None)
    assert done["worker_ran_at"] > put_at


def test_a_locked_collection_does_not_stop_the_view_or_doctor(sql, url, status, cli):
    sql("select ragsql.create_collection('a'), ragsql.create_collection('b')")
    [(jobs,)] = sql("select jobs from ragsql._collection('a')")
    with psycopg.connect(url) as writer:
        writer.execute(f"lock table {jobs}")
        assert (status("a")["waiting"], status("b")["waiting"]) == (None, 0)
        output = cli("doctor").stdout
        assert 'collection "a", tables: another transaction holds a lock' in output
        assert 'collection "b", embedder' in output


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        ("update {vectors} set chunk_id = chunk_id + 1000", "vectors of chunks that are gone: 3"),
        ("delete from {vectors}", "chunks that lack their vector: 3"),
        ("delete from {jobs}", "waiting documents that no worker would find: 1"),
        ("insert into {totals} values (0, 1, 0)", "wrong totals: 1"),
        ("insert into {terms} values ('otter', 1)", "terms with a wrong count: 1"),
        ("delete from {postings} where term = 'heron'", "terms with wrong postings: 1"),
        (
            "update {postings} set chunk_ids = array(select min(id) from {chunks}) "
            "where term = 'heron'",
            "terms with wrong postings: 1",
        ),
    ],
)
def test_doctor_finds_damage_and_its_repairs_work(
    damage, problem, rag, cli, sql, connection, folder, embedding_server
):
    rag.ingest(write(folder, {"a.txt": "Otters.", "b.txt": "Beavers."}), embedder="openai:m-8")
    rag.add("c", "Herons.")
    sql("select ragsql.put_document('d', 'Storks.')")
    assert cli("doctor", "--deep").exit_code == 0
    [(tables,)] = sql("select to_jsonb(ragsql._collection('default'))")
    sql(damage.format(**tables))

    errors = [
        f for f in json.loads(cli("doctor", "--deep", "--json").stdout) if f["status"] == "error"
    ]
    assert problem in [finding["detail"] for finding in errors]
    assert cli("doctor").exit_code == ("are gone" in problem)
    assert (
        cli(*errors[0]["fix"].removeprefix("Run: ragsql ").partition(";")[0].split()).exit_code == 0
    )
    if "Run: ragsql ingest" in cli("doctor").stdout:
        rag.ingest()
    rag.drain()
    assert_statistics_equal_a_recount(connection)
    assert sql("select count(embedding) from ragsql.chunks") == [(4,)]
