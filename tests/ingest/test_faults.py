"""Whatever stops an ingest, each document is its old self or its new, and a rerun finishes."""

import json
import signal

import pytest
from embedding_support import assert_statistics_equal_a_recount, eventually, run, start
from files import write

FILES, SECTIONS = 60, 20


def version(folder, word):
    texts = (
        "".join(f"# S{s}\n\n{word} {n} {s}\n\n" for s in range(SECTIONS)) for n in range(FILES)
    )
    return write(folder, {f"{n:02}.md": text for n, text in enumerate(texts)})


def new_documents(sql):
    """How many have their new text, once it is sure that none is half replaced."""
    rows = sql(
        """select count(*) filter (where content like '%new%'), count(*), count(embedding)
           from ragsql.chunks group by uri"""
    )
    assert len(rows) == FILES
    assert set(rows) <= {(0, SECTIONS, SECTIONS), (SECTIONS, SECTIONS, SECTIONS)}
    return sum(bool(new) for new, *_ in rows)


@pytest.mark.parametrize("fault", ["Ctrl-C", "kill -9", "lost connection", "full disk"])
def test_a_rerun_finishes_the_job(fault, rag, url, sql, connection, folder, embedding_server):
    rag.ingest(version(folder, "old"), embedder="openai:m-8")
    version(folder, "new")
    [(parents,)] = sql("select parents from ragsql._collections")
    action = "raise 'could not extend file' using errcode = 'disk_full'"
    if fault == "lost connection":
        action = "perform pg_terminate_backend(pg_backend_pid())"
    elif fault != "full disk":
        action = "perform pg_advisory_xact_lock(1)"
    sql(f"""create function trap() returns trigger language plpgsql as $$
            begin {action}; return new; end $$;
            create trigger trap before insert on {parents} for each row
            when (new.content like '%new 30 10') execute function trap();
            select pg_advisory_lock(1)""")

    process = start("ingest", folder, url=url)
    if "advisory" in action:
        eventually(
            lambda: sql("select 1 from pg_locks where locktype = 'advisory' and not granted")
        )
        process.send_signal(signal.SIGINT if fault == "Ctrl-C" else signal.SIGKILL)
    sql("select pg_advisory_unlock(1)")
    _, errors = process.communicate(timeout=120)
    assert process.returncode != 0
    assert "Traceback" not in errors
    assert fault != "full disk" or "disk is full" in errors

    sql("drop function trap cascade")
    done = new_documents(sql)
    assert done > 0
    report = rag.ingest(folder)
    assert (report.unchanged, report.updated) == (done, FILES - done)
    assert report.embedded == (FILES - done) * SECTIONS
    assert new_documents(sql) == FILES
    assert_statistics_equal_a_recount(connection)


def test_two_ingests_at_once_give_what_one_would(url, sql, connection, folder, embedding_server):
    version(folder, "new")
    both = [start("ingest", folder, "--json", "--embedder=openai:m-8", url=url) for _ in range(2)]
    reports = [json.loads(process.communicate(timeout=120)[0]) for process in both]
    assert sum(report["added"] for report in reports) == FILES
    assert [report["updated"] or report["failed"] for report in reports] == [[], []]
    assert new_documents(sql) == FILES
    assert_statistics_equal_a_recount(connection)


def test_an_interrupted_file_of_records_is_not_taken_for_done(rag, url, folder, embedding_server):
    write(folder, {"a.csv": "id,text\n" + "".join(f"{n},row {n}\n" for n in range(900))})
    embedding_server.refuse = lambda texts: "text: row 800" in texts and (401, "expired")
    process = start("ingest", folder, "--id-field=id", "--embedder=openai:m-8", url=url)
    assert process.wait() == 1
    stored = len(rag.documents.list())
    assert 0 < stored < 900
    embedding_server.refuse = lambda texts: None
    report = json.loads(run("ingest", folder, "--id-field=id", "--json", url=url))
    assert (report["unchanged"], report["added"]) == (stored, 900 - stored)


def test_a_document_that_the_embedder_refuses_fails_alone(rag, folder, embedding_server):
    embedding_server.refuse = lambda texts: "poison" in texts and (400, "unsafe input")
    report = rag.ingest(
        write(folder, {"a": "fine", "b": "poison", "c": "good"}), embedder="openai:m-8"
    )
    assert report.added == 2
    assert [(p.uri[-1], "unsafe input" in p.reason) for p in report.failed] == [("b", True)]
