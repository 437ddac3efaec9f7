"""Documents put from SQL are found at once, and finished by workers."""

import signal
import threading

import psycopg
import pytest
from embedding_support import assert_statistics_equal_a_recount, eventually, names, run, start
from files import write

import ragsql

LONG = (
    "# Otters\n\n" + "Otters hold hands while they sleep. " * 60 + "\n\n## Dams\n\nBeavers build."
)


@pytest.fixture
def mocked(rag, embedding_server):
    rag.collections.create("default", embedder="openai:m-8")
    return embedding_server


def statuses(sql):
    return dict(sql("select uri, status from ragsql.documents"))


def test_a_put_belongs_to_the_callers_transaction(rag, mocked, connection, sql):
    with connection.transaction(force_rollback=True):
        sql("select ragsql.put_document('lost', 'Herons fish.')")
    with connection.transaction():
        sql("select ragsql.put_document('kept', %s, title => 'Rivers')", LONG)
        assert rag.search("beavers") == []
    assert names(rag.search("beavers", k=1)) == names(rag.search("rivers", k=1)) == ["kept"]
    assert statuses(sql) == {"kept": "waiting"}
    assert sql("select count(embedding) from ragsql.chunks") == [(0,)]
    assert sql("select ragsql.delete_document('kept'), ragsql.delete_document('x')") == [
        (True, False)
    ]
    assert rag.drain().updated == 0


def test_a_waiting_document_ranks_among_finished_ones(rag, sql):
    rag.add("finished", "Otters hold hands.")
    sql("select ragsql.put_document('waiting', 'Beavers build dams.')")
    assert names(rag.search("beavers")) == ["waiting", "finished"]


def test_a_worker_gives_what_ingest_would(rag, sql, folder, url):
    rag.ingest(write(folder, {"a.md": LONG}), "files")
    sql("select ragsql.create_collection('put'), ragsql.put_document('a.md', %s, 'put')", LONG)
    run("worker", "--once", url=url)
    query = """select position, heading, start_line, end_line, content, embedding::text
               from ragsql.chunks where collection = %s order by position"""
    assert sql(query, "put") == sql(query, "files")
    assert statuses(sql)["a.md"] == "ready"


def test_putting_the_same_text_again_embeds_nothing(rag, mocked, sql):
    put = "select ragsql.put_document('a', %s, metadata => %s)"
    sql(put, LONG, '{"v": 1}')
    rag.drain()
    sql(put, LONG, '{"v": 1}')
    assert statuses(sql) == {"a": "ready"}
    sql(put, LONG, '{"v": 2}')
    assert rag.search("otters", where="v = 2")[0].dense_score is not None
    report = rag.drain()
    assert (report.updated, report.embedded) == (1, 0)


def test_a_newer_version_is_never_overwritten_and_its_writer_never_waits(
    rag, mocked, sql, connection
):
    sql("set lock_timeout = '5s'; select ragsql.put_document('a', 'old text')")

    def meanwhile(texts):
        if texts == ["old text"]:
            sql("select ragsql.put_document('a', 'new text')")

    mocked.refuse = meanwhile
    rag.drain()
    assert sql("select content, embedding is not null from ragsql.chunks") == [("new text", True)]
    assert_statistics_equal_a_recount(connection)


def test_a_killed_worker_loses_nothing(rag, mocked, sql, url):
    sql("select ragsql.put_document('a', 'Otters.')")
    reached, released = threading.Event(), threading.Event()
    mocked.refuse = lambda texts: reached.set() or not released.wait()
    worker = start("worker", url=url)
    assert reached.wait(120)
    assert rag.drain().updated == 0  # A second worker passes over it.
    worker.kill()
    worker.communicate()
    released.set()
    eventually(lambda: rag.drain().updated)
    assert statuses(sql) == {"a": "ready"}


def test_a_document_that_keeps_failing_is_reported_and_holds_nobody_up(rag, mocked, sql, cli):
    mocked.refuse = lambda texts: "poison" in texts and (400, "unsafe input")
    sql("select ragsql.put_document('bad', 'poison'), ragsql.put_document('good', 'fine')")
    result = cli("worker", "--once")
    assert (result.exit_code, "bad: " in result.stderr) == (1, True)
    assert statuses(sql) == {"bad": "failed", "good": "ready"}
    assert "unsafe input" in cli("doctor").stdout

    mocked.refuse = lambda texts: None
    assert cli("worker", "--once").exit_code == 0
    assert statuses(sql)["bad"] == "ready"


def test_a_running_worker_takes_what_comes_and_stops_cleanly(mocked, sql, url):
    worker = start("worker", url=url)
    try:
        for uri in "ab":
            sql("select ragsql.put_document(%s, 'Otters.')", uri)
            eventually(lambda: set(statuses(sql).values()) == {"ready"})
    finally:
        worker.send_signal(signal.SIGINT)
    assert "Traceback" not in worker.communicate(timeout=60)[1]
    assert worker.returncode == 0


@pytest.mark.parametrize(
    "arguments",
    [
        "'', 'text'",
        "'a', null",
        "'a', 'text', metadata => '[]'",
        "repeat('a', 2001), ''",
        """'a', 'text', metadata => '{"n": [1e5000]}'""",
        """'a', 'text', metadata => (repeat('{"a":', 2000) || 1 || repeat('}', 2000))::jsonb""",
    ],
)
def test_a_bad_put_names_its_fix(mocked, sql, arguments):
    with pytest.raises(psycopg.errors.InvalidParameterValue) as caught:
        sql(f"select ragsql.put_document({arguments})")
    assert caught.value.diag.message_hint


def test_a_bug_that_one_document_meets_holds_nobody_up(rag, mocked, sql, monkeypatch):
    monkeypatch.setattr("ragsql.ingest.readers.text.plain.read", lambda text: 1 / 0)
    sql("select ragsql.put_document('bad.txt', 'Text.'), ragsql.put_document('good', 'Text.')")
    assert [problem.uri for problem in rag.drain().failed] == ["bad.txt"]
    assert statuses(sql) == {"bad.txt": "failed", "good": "ready"}


def test_a_worker_that_could_never_work_says_so_at_once(url, connection):
    read_only = psycopg.conninfo.make_conninfo(url, options="-c default_transaction_read_only=on")
    for database, fix in ((connection, "Pass ragsql.connect a URL"), (read_only, "read-write")):
        with ragsql.connect(database) as rag, pytest.raises(ragsql.Error, match=fix):
            next(rag.work())
