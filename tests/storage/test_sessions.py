"""Every turn is stored, whatever becomes of it, and belongs to the role that asked."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from chat_support import Scripted, quoting, search

import ragsql
from ragsql.agent import memory
from ragsql.errors import Error

QUESTION = "How long do refunds take?"


@pytest.fixture
def rag(rag):
    rag.add("refunds.md", "Refunds take 30 days.")
    return rag


def ask(rag, session, question=QUESTION, **options):
    return rag.agent(session, model=Scripted(search(question), quoting), **options).ask(question)


def test_a_turn_is_stored_before_the_model_runs_and_then_with_its_calls_and_results(rag, sql):
    def look(prompt):
        assert sql("select question, status from ragsql.sessions") == [("Refunds ?", "running")]
        return search("refunds\x00")

    rag.agent("one", model=Scripted(look, quoting)).ask("Refunds\x00?")
    [turn] = json.loads(json.dumps(rag.sessions.get("one").to_dict()))["turns"]

    assert (turn["status"], turn["model"]) == ("done", "scripted")
    assert [m["role"] for m in turn["messages"]] == [
        "user",
        *["assistant", "tool"] * 2,
        "assistant",
    ]
    assert turn["messages"][3]["calls"] == [{"name": "search", "arguments": {"query": "refunds "}}]
    assert "30 days" in turn["messages"][2]["content"]
    assert turn["sources"][0]["uri"] == "refunds.md"


def test_a_turn_that_is_cut_off_is_marked_and_never_breaks_the_next(rag):
    for fault in (KeyboardInterrupt(), Error("the model broke")):
        with pytest.raises(type(fault)):
            rag.agent("one", model=Scripted(search("refunds"), ["Refunds", fault])).ask("Lost?")
    abandoned = rag.agent("one", model=Scripted(search("refunds"))).stream("Lost?")
    next(abandoned)  # A call, with no result yet.
    abandoned.close()
    model = Scripted(search("refunds"), quoting)
    rag.agent("one", model=model).ask(QUESTION)

    assert [(turn.status, turn.answer) for turn in rag.sessions.get("one").turns] == [
        ("interrupted", "Refunds"),
        ("failed", "Refunds"),
        ("interrupted", None),
        ("done", "Refunds take 30 days. [3]"),
    ]
    assert "Lost?" not in str(model.prompts)


def test_clients_that_share_a_session_lose_nothing_and_cite_rightly(rag, url):
    rag.add("parcels.md", "Parcels take 5 days.")
    together = threading.Barrier(2, timeout=60)

    def talk(topic):
        def first(prompt):
            together.wait()  # So both give the number 1 to their own passage.
            return search(topic)

        with ragsql.connect(url) as own:
            for _ in range(5):
                own.agent("shared", model=Scripted(first, quoting), k=1).ask(topic)

    with ThreadPoolExecutor() as threads:
        list(threads.map(talk, ["refunds", "parcels"]))
    model = Scripted(search("days"), quoting)
    rag.agent("shared", model=model).ask("Days?")
    *turns, _ = rag.sessions.get("shared").turns
    shown = {(s.number, s.uri) for message in model.prompts[-1] for s in message.sources}

    assert [turn.turn for turn in turns] == list(range(1, 11))
    assert all(turn.sources[0]["uri"] == f"{turn.question}.md" for turn in turns)
    assert len(shown) == len(dict(shown))


def test_resuming_a_long_session_loads_only_its_end(rag, sql, monkeypatch):
    ask(rag, "long")
    sql("""insert into ragsql._turns (session, turn, collection, question, messages, status)
           select session, n, collection, question, messages, status
           from ragsql.sessions, generate_series(2, 1000) as n""")
    loaded, recall = [], memory.recall
    monkeypatch.setattr(memory, "recall", lambda t, now: loaded.extend(t) or recall(t, now))

    assert "30 days" in ask(rag, "long").text
    assert [turn.turn for turn in loaded] == list(range(1001 - memory.TURNS, 1001))


def test_a_session_belongs_to_its_role_and_survives_turns_that_it_can_no_longer_see(
    rag, url, postgres
):
    rag.add("parcels.md", "Parcels take 5 days.", "other")
    role = postgres.role()
    rag.grant(role)
    rag.grant(role, "other")
    with ragsql.connect(postgres.as_role(url, role)) as reader:
        ask(reader, "mine", "Parcels?", collection="other")
        rag.revoke(role, "other")
        ask(reader, "mine")

        assert [turn.turn for turn in reader.sessions.get("mine").turns] == [2]
    assert rag.sessions.list() == []


def test_sessions_are_listed_shown_exported_and_deleted(rag, cli):
    ask(rag, "old")
    ask(rag, "new", "Refunds?\x1b[2J")
    ask(rag, "new")

    listed = json.loads(cli("sessions", "list", "--json").stdout)
    assert [(s["session"], s["turns"]) for s in listed] == [("new", 2), ("old", 1)]
    assert QUESTION in cli("sessions", "list").stdout
    assert "\x1b" not in cli("sessions", "show", "new").stdout
    assert json.loads(cli("sessions", "export", "old").stdout) == rag.sessions.get("old").to_dict()
    assert cli("sessions", "export", "old", "--format", "markdown").stdout.startswith(
        f"# old\n\n## 1. {QUESTION}\n\nRefunds take 30 days. [1]\n\n- [1] refunds.md"
    )
    assert cli("sessions", "delete", "old", "--yes").exit_code == 0
    for command in ("show", "delete"):
        gone = cli("sessions", command, "old")
        assert gone.exit_code == 1 and "ragsql sessions list" in gone.stderr


def test_a_session_resumes_on_its_own_collection(rag):
    rag.add("a", "Otters hold hands.", "animals")
    rag.agent("s", collection="animals", model=Scripted(search("otters"), quoting)).ask("Otters?")
    rag.agent("s", model=Scripted(search("otters"), quoting)).ask("Again?")
    assert [turn.collection for turn in rag.sessions.get("s").turns] == ["animals"] * 2
