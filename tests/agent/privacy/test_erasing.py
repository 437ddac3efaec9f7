"""What a chat quoted is withheld while it is hidden, and deleted means gone."""

import psycopg
import pytest
from chat_support import call
from privacy_support import ask, parrot, shown, words

import ragsql


def test_an_answer_that_only_repeats_an_earlier_one_goes_with_it(notes, rag, sql, monkeypatch):
    monkeypatch.setattr("ragsql.agent.memory.TURNS", 1)
    ask(rag, metadata={"team": "north"})
    for _ in range(2):
        assert "zq1x" in ask(rag, parrot)[0]
    sql("delete from ragsql.sessions where turn = 1")
    assert "zq1x" in shown(rag)

    rag.documents.delete("a.md")
    assert not words(sql("table ragsql._turns"))
    assert "withheld" in rag.sessions.get("help").to_markdown()
    rag.sessions.delete("help")
    assert sql("table ragsql._quotes") == []


def test_a_hidden_row_or_a_revoked_right_withholds_an_answer_until_it_is_back(tickets, sql, rag):
    client = ragsql.connect(tickets())
    assert ask(client)[0] == {"zq1x"}
    for take, give in (
        ("update tickets set tenant = 'east' where id = 1", "update tickets set tenant = 'north'"),
        ("revoke select on tickets from public", "grant select on tickets to public"),
    ):
        sql(take)
        rag.drain()
        assert [(t.status, t.answer) for t in client.sessions.get("help").turns] == [
            ("withheld", None)
        ]
        sql(give)
        rag.drain()
        assert words(shown(client)) == {"zq1x"}


def test_an_edit_of_a_row_takes_back_only_what_it_removes(tickets, sql, rag):
    client = ragsql.connect(tickets())
    body = "# Otters *here*\r\n\r\nOtters like zq1x.\r\n\r\n| a | b |\n|---|---|\n| 1 | zq3x |"
    sql("update tickets set body = %s where id = 1", body)
    rag.drain()
    assert ask(client)[0] == {"zq1x", "zq3x"}
    sql("update tickets set body = 'Before.\n\n' || body || '\n\nAfter.' where id = 1")
    rag.drain()
    assert words(shown(client)) == {"zq1x", "zq3x"}

    sql("update tickets set body = replace(body, 'zq1x', '[redacted]') where id = 1")
    assert not words(shown(client))
    rag.drain()
    assert not words(sql("table ragsql._turns") + sql("table ragsql._quotes"))


def test_an_edited_or_moved_file_keeps_its_answers(rag, folder, embedding_server):
    (folder / "a.md").write_text("Otters like zq1x.")
    rag.ingest(folder, embedder="openai:m-8")
    ask(rag)
    (folder / "a.md").write_text("Otters like zq2x.")
    rag.ingest(folder, uri_prefix="wiki/")
    rag.drain()
    assert rag.sessions.get("help").turns[0].answer == "Seen: zq1x"


def test_a_document_that_is_deleted_during_a_turn_is_not_stored_with_it(notes, rag, sql):
    def delete(prompt):
        rag.documents.delete("a.md")
        rag.add("a.md", "Otters again.")
        return parrot(prompt)

    assert "zq1x" in ask(rag, delete)[0]
    assert "zq1x" not in words(sql("table ragsql._turns"))


def test_a_turn_that_commits_after_a_worker_has_run_is_erased_by_the_next(notes, rag, sql, url):
    ask(rag)
    with psycopg.connect(url) as request:
        assert "zq1x" in ask(ragsql.connect(request), parrot)[0]
        rag.documents.delete("a.md")
    assert "zq1x" not in shown(rag)
    rag.drain()
    assert "zq1x" not in words(sql("table ragsql._turns"))


@pytest.mark.parametrize("way", ["sql", "own tool", "history", "list"])
def test_text_that_came_without_a_passage_is_erased_too(way, notes, rag, sql, login):
    def look() -> list:
        """Search."""
        return rag.search("zq1x", mode="keyword")

    step, options = {
        "sql": (
            call("sql", query="select content from documents"),
            {"tools": ["sql"]},
        ),
        "own tool": (call("look"), {"tools": [look]}),
        "history": (
            parrot,
            {"history": [{"role": r, "content": "zq1x"} for r in ("user", "assistant")]},
        ),
        "list": (call("list_documents"), {}),
    }[way]
    ask(rag, step, question="Hello?", retrieval="never", **options)
    rag.add("c.md", "Herons.")
    rag.drain()
    [turn] = rag.sessions.get("help").turns
    assert words(turn.answer) & {"zq1x", "zq2x"}

    sql("select ragsql.delete_document('a.md')")
    assert not words(shown(rag))
    rag.drain()
    assert not words(sql("table ragsql._turns"))


def test_following_again_erases_what_quoted_a_row_that_went_meanwhile(tickets, sql, rag):
    assert ask(ragsql.connect(tickets()))[0] == {"zq1x"}
    rag.unfollow()
    sql("delete from tickets where id = 1")
    rag.follow("tickets", content="body", title="subject")
    assert not words(sql("table ragsql._turns") + sql("table ragsql._quotes"))


def test_a_lock_on_the_chats_stops_no_search_or_worker(notes, rag, sql, login, caplog):
    with (other := login()).transaction():
        other.execute("lock table ragsql.sessions, ragsql._unused_quotes")
        sql("select ragsql.put_document('c', 'Herons.'), ragsql.delete_document('a.md')")
        report = rag.drain()
        assert (report.updated, report.failed) == (1, [])
        assert rag.search("herons")[0].uri == "c"
    assert "stored chats are locked" in caplog.text
