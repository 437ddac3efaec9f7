"""A swap puts another collection behind a name, and nobody who uses the name stumbles."""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import psycopg
import pytest
from chat_support import Scripted, call, search
from embedding_support import eventually, names
from files import write

import ragsql
from ragsql.errors import BusyError, ReplacedError
from ragsql.storage import renaming

SEARCH = "select uri from ragsql.search('otters', 'docs')"
WAITING = "select 1 from pg_locks where not granted"


@pytest.fixture
def both(rag, embedding_server):
    """Their embedders differ, but not in size, so nothing would refuse the wrong one's vectors."""
    for name, uri in ("docs", "old"), ("next", "new"):
        rag.collections.create(name, embedder=f"openai:{uri}-8")
        rag.add(uri, "Otters hold hands.", name)


@pytest.fixture
def login(rag, postgres, url):
    """The URL of a new role that has one grant."""

    def make(collection="docs", access="read"):
        rag.grant(role := postgres.role(), collection, access)
        return postgres.as_role(url, role)

    return make


def swap(rag, name="next"):
    return rag.collections.rename(name, "docs", replace=True)


def readable(url):
    with ragsql.connect(url) as client:
        return [each["name"] for each in client.collections.list()]


def uris(rag, name):
    return [each["uri"].rpartition("/")[2] for each in rag.documents.list(name)]


def test_the_old_collection_is_kept_and_the_command_gives_the_way_back(rag, cli, both):
    assert "add --replace" in cli("collections", "rename", "next", "docs").output
    assert "has that name already" in cli("collections", "rename", "docs", "docs").output
    assert "cannot name" in cli("collections", "rename", "next", "a\nb").output
    output = cli("collections", "rename", "docs", "-c", "next", "--replace").output
    assert (uris(rag, "docs"), uris(rag, "docs-old")) == (["new"], ["old"])
    cli(*output.partition("run: ragsql")[2].split())
    assert (uris(rag, "docs"), uris(rag, "docs-old")) == (["old"], ["new"])

    rag.collections.create("third", embedder="openai:m-8")
    done = json.loads(cli("collections", "rename", "third", "docs", "--replace", "--json").stdout)
    assert done == {"renamed": "third", "name": "docs", "kept_as": "docs-old"}
    rag.collections.rename("docs", longest := "x" * 100)
    assert rag.collections.rename("docs-old", longest, replace=True) == "x" * 96 + "-old"
    assert rag.collections.rename(longest, "x" * 96 + "-old", replace=True) == "x" * 94 + "-old-2"


def test_the_way_back_always_leads_to_the_collection_that_was_just_replaced(rag, both):
    swap(rag)
    for release in ("third", "fourth"):
        rag.collections.create("next", embedder="openai:m-8")
        rag.add(release, "Otters.", "next")
        assert swap(rag) == "docs-old"
    assert swap(rag, "docs-old") == "docs-old"
    kept = ["docs", "docs-old", "docs-old-2", "docs-old-3"]
    assert [uris(rag, name) for name in kept] == [["third"], ["fourth"], ["old"], ["new"]]
    swap(rag, "docs-old-2")
    assert [uris(rag, name) for name in kept] == [["old"], ["third"], ["fourth"], ["new"]]


def test_a_swap_takes_no_collection_that_was_not_named(rag, cli, both):
    rag.collections.create("default", embedder="openai:m-8")
    assert "name both" in cli("collections", "rename", "next", "--replace").stderr
    assert uris(rag, "next") == ["new"]
    assert cli("collections", "rename", "zoo").exit_code == 0


def test_a_collection_loses_its_grants_though_the_next_swap_has_begun(rag, sql, both, login):
    reader = login()
    rag.collections.create("third", embedder="openai:m-8")
    [first] = sql("select * from ragsql._rename('next', 'docs', true)")
    swap(rag, "third")
    sql("select ragsql._end_swap(%s, %s, 'docs', %s::xid, '0')", *first)
    assert readable(reader) == ["docs"]


def test_grants_stay_with_the_name(rag, both, login):
    reader, writer, builder = login(), login(access="write"), login("next", "write")
    swap(rag)
    assert [readable(each) for each in (reader, writer, builder)] == [["docs"], ["docs"], []]
    with ragsql.connect(writer) as client:
        assert client.add("b", "Ferry.", "docs").added
    with ragsql.connect(reader) as client, pytest.raises(ragsql.Error, match="may not change"):
        client.add("c", "Ferry.", "docs")


def test_the_log_stays_with_the_name_and_goes_along_to_a_free_one(rag, both):
    def asked(name):
        return {row["query"] for row in rag.log.queries(name)}

    rag.log.turn_on("docs")
    rag.search("before", "docs")
    swap(rag)
    rag.search("after", "docs")
    rag.search("unlogged", "docs-old")
    rag.collections.delete("docs-old")
    assert asked("docs") == {"before", "after"}
    rag.collections.rename("docs", "zoo")
    rag.search("later", "zoo")
    assert asked("zoo") == {"before", "after", "later"}


def test_a_swap_leaves_no_log_under_a_name_that_is_gone(rag, sql, both):
    rag.log.turn_on("next")
    rag.search("staged", "next")
    swap(rag)
    assert sql("select collection from ragsql._searches") == []
    rag.collections.create("next", embedder="openai:m-8")
    assert not rag.log.status("next")["is_on"]


def test_no_search_fails_during_swaps(rag, url, both, login):
    rag.collections.reembed("next", "openai:wider-12")
    done, role = threading.Event(), login()

    def from_python(address):
        with ragsql.connect(address) as client:
            while not done.is_set():
                [hit] = client.search("otters hold hands", "docs", mode="dense")
                assert hit.dense_score > 0.99
                yield hit.uri

    def from_sql(address, autocommit=True):
        with psycopg.connect(address, autocommit=autocommit) as connection:
            while not done.is_set():
                [(uri,)] = connection.execute(SEARCH)
                yield uri

    searchers = [each(address) for each in (from_python, from_sql) for address in (url, role)]
    searchers.append(from_sql(role, autocommit=False))
    found = [[] for _ in searchers]
    with ThreadPoolExecutor(len(searchers)) as threads:
        running = [*map(threads.submit, [own.extend for own in found], searchers)]
        try:
            name = "next"
            for uri in ["new", "old"] * 4:
                name = swap(rag, name)
                eventually(
                    lambda uri=uri: (
                        any(each.done() for each in running)
                        or all(own[-1:] == [uri] for own in found)
                    )
                )
        finally:
            done.set()
    assert [each.exception() for each in running] == [None] * len(running)


def test_an_open_transaction_finds_the_new_collections_grants(rag, both, login):
    with psycopg.connect(login()) as connection:
        lookup = "select embedder from ragsql._collection('docs')"
        for _ in range(3):  # Until it needs no new lock, which would renew what it has cached.
            connection.execute(lookup)
        swap(rag)
        assert connection.execute(lookup).fetchall() == [("openai:new-8",)]


def test_an_older_snapshot_reads_on_in_the_old_collection_and_cannot_write(
    rag, both, login, monkeypatch, caplog
):
    monkeypatch.setattr(renaming, "GRACE_SECONDS", 0.2)
    with closing(psycopg.connect(login(access="write"))) as connection:
        connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        connection.execute("select")
        swap(rag)
        assert connection.execute(SEARCH).fetchall() == [("old",)]
        with pytest.raises(psycopg.errors.SerializationFailure):
            connection.execute("select ragsql.put_document('a', 'Ferry.', 'docs')")
    assert "ragsql worker --once" in caplog.text


@pytest.mark.parametrize("then", ["a worker", "a grant", "a swap back"])
def test_grants_that_outlast_a_swap_go_once_nothing_needs_them(then, rag, both, login, monkeypatch):
    monkeypatch.setattr(renaming, "GRACE_SECONDS", 0)
    with closing(psycopg.connect(reader := login())) as connection:
        connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        connection.execute("select")
        swap(rag)
        rag.drain()
        assert connection.execute(SEARCH).fetchall() == [("old",)]
    assert readable(reader) == ["docs", "docs-old"]
    auditor = login("docs-old") if then == "a grant" else None
    if then == "a swap back":
        swap(rag, "docs-old")
    rag.drain("docs")
    assert readable(reader) == ["docs"]
    assert not auditor or readable(auditor) == ["docs-old"]


def test_a_swap_gives_way_to_a_transaction_that_writes(rag, url, both, monkeypatch):
    monkeypatch.setattr(renaming, "PATIENCE_SECONDS", 0)
    with psycopg.connect(url) as connection:
        connection.execute("select ragsql.put_document('a', 'Ferry.', 'docs')")
        with pytest.raises(BusyError):
            swap(rag)
    assert (uris(rag, "docs"), uris(rag, "next")) == (["a", "old"], ["new"])


def test_a_write_that_waits_for_a_swap_goes_to_the_new_collection(rag, url, sql, both, login):
    with ExitStack() as stack:
        writer = stack.enter_context(psycopg.connect(login(access="write"), autocommit=True))
        threads = stack.enter_context(ThreadPoolExecutor())
        with psycopg.connect(url) as swapping:
            swapping.execute("select ragsql._rename('next', 'docs', true)")
            put = threads.submit(writer.execute, "select ragsql.put_document('a', 'Hi.', 'docs')")
            eventually(lambda: sql(WAITING))
        put.result()
    assert (uris(rag, "docs"), uris(rag, "docs-old")) == (["a", "new"], ["old"])


@pytest.fixture
def swap_while_embedding(rag, embedding_server):
    """Has the next request to the embedder wait for a swap."""

    def once(_):
        embedding_server.refuse = lambda _: None
        swap(rag)

    return lambda: setattr(embedding_server, "refuse", once)


def has_own_vector(rag, text):
    return rag.search(text, "docs", mode="dense")[0].dense_score > 0.99


def test_an_add_goes_to_the_new_collection_with_its_embedder(rag, both, swap_while_embedding):
    swap_while_embedding()
    rag.add("a", "Night ferry.", "docs")
    assert (uris(rag, "docs"), uris(rag, "docs-old")) == (["a", "new"], ["old"])
    assert has_own_vector(rag, "night ferry")


def test_a_worker_goes_on_with_the_new_collections_jobs(rag, sql, both, swap_while_embedding):
    sql("select ragsql.put_document('a', 'River trip.', 'docs')")
    sql("select ragsql.put_document('a', 'Night ferry.', 'next')")
    swap_while_embedding()
    report = rag.drain("docs")
    assert (report.updated, report.failed) == (1, [])
    assert has_own_vector(rag, "night ferry")
    assert rag.documents.show("a", "docs-old")["status"] == "waiting"


@pytest.mark.parametrize("work", ["ingest", "reembed"])
def test_a_run_stops_and_leaves_the_new_collection_alone(
    rag, both, folder, swap_while_embedding, work
):
    write(folder, {"a.md": "River trip.", "b.md": "Parking."})
    for name in ("docs", "next"):
        rag.ingest(folder, name)
    before = (
        rag.documents.list("next"),
        rag.paths.list("next"),
        rag.search("river", "next")[0].score,
    )
    (write(folder, {"a.md": "Night ferry."}) / "b.md").unlink()
    swap_while_embedding()
    with pytest.raises(ReplacedError):
        rag.ingest(folder, "docs") if work == "ingest" else rag.collections.reembed(
            "docs", "openai:m-8"
        )
    assert (rag.documents.list("docs"), rag.paths.list("docs")) == before[:2]
    assert rag.search("river", "docs")[0].score == before[2]


def test_a_watch_brings_the_new_collection_up_to_date_with_its_own_flags(rag, both, folder):
    write(folder, {"a.md": "River trip.", "private.md": "Salaries."})
    rag.ingest(folder, "next", exclude=["private.md"])
    write(folder, {"b.md": "Night ferry."})
    with closing(rag.watch(folder, "docs")) as reports:
        assert next(reports).added == 3
        swap(rag)
        assert next(reports).added == 1
    assert uris(rag, "docs") == ["a.md", "b.md", "new"]
    assert names(rag.search("night ferry", "docs", mode="dense"))[0] == "b.md"


def test_a_watch_does_not_bring_back_a_name_that_is_gone(rag, both, folder, caplog):
    stop = threading.Event()
    reports = rag.watch(write(folder, {"a.md": "River trip."}), "next", stop=stop)
    next(reports)
    swap(rag)
    write(folder, {"b.md": "Night ferry."})
    with ThreadPoolExecutor() as threads:
        later = threads.submit(list, reports)
        eventually(lambda: "Trying again" in caplog.text or len(rag.collections.list()) > 2)
        stop.set()
    assert later.result() == []
    assert uris(rag, "docs") == ["a.md", "new"]


def ask(client, session, tool, **options):
    client.agent(session, model=Scripted(tool, "Yes."), retrieval="never", **options).ask("Well?")


def shown(client):
    sessions = (client.sessions.get(each["session"]) for each in client.sessions.list())
    return {session.name for session in sessions if session.turns[0].answer}


@pytest.mark.parametrize("seed", range(4))
def test_a_turn_shows_just_while_the_name_has_what_it_quoted(
    rag, url, embedding_server, login, seed
):
    draw, words = random.Random(seed), ["otter", "ferry", "river", "night"]
    fates = ["same", "edited", "moved"] + ["gone"] * (seed % 2)
    fate = dict(zip(words, draw.sample(fates * 2, 4) if seed != 1 else fates, strict=True))
    for name in ("docs", "next"):
        rag.collections.create(name, embedder="openai:m-8")
    for word in words:
        rag.add(word, f"On {word}.", "docs")
    for word in draw.sample([*words, "added", "more"], 6):
        if fate.get(word) != "gone":
            uri = f"moved/{word}" if fate.get(word) == "moved" else word
            rag.add(uri, f"On {word}." + " Too." * (fate.get(word) == "edited"), "next")
    kept = {word for word in words if fate[word] != "gone"}
    kept |= {"all"} if len(kept) == len(words) else set()

    with ragsql.connect(login()) as reader:
        for client in (rag, reader):
            for word in words:
                ask(client, word, search(word), collection="docs", k=1)
            ask(client, "all", call("list_documents"), collection="docs")
        for name, expected in [("next", kept), ("docs-old", {*words, "all"}), ("docs-old", kept)]:
            swap(rag, name)
            rag.drain()
            assert shown(rag) == shown(reader) == expected
        rag.collections.delete("docs-old")
        rag.drain()
        assert shown(rag) == shown(reader) == kept

        word = min(kept - {"all"})
        rag.documents.delete([word, f"moved/{word}"], "docs")
        assert shown(reader) == kept - {word, "all"}
    with psycopg.connect(url) as connection:
        stored = connection.execute("select session from ragsql._turns where not is_erased")
        assert {session for (session,) in stored} == kept - {word, "all"}


@pytest.mark.parametrize("seed", range(3))
def test_a_withheld_turn_shows_with_any_later_release_that_has_its_document(
    rag, embedding_server, seed
):
    draw, words = random.Random(seed), ["otter", "ferry", "river"]

    def release(name, held):
        rag.collections.create(name, embedder="openai:m-8")
        for word in held:
            rag.add(word, f"On {word}.", name)

    release("docs", words)
    for word in words:
        ask(rag, word, search(word), collection="docs", k=1)
    ask(rag, "all", call("list_documents"), collection="docs")
    for size in (2, 1, 2, 3):
        release("next", held := draw.sample(words, size))
        swap(rag)
        assert shown(rag) == {*held, *["all"] * (size == 3)}
    for each in rag.collections.list()[1:]:
        rag.collections.delete(each["name"])
    rag.drain()
    assert shown(rag) == {*words, "all"}


def test_a_plain_rename_takes_grants_and_sessions_along(rag, both, login):
    reader = login()
    ask(rag, "one", search("otters"), collection="docs")
    ask(rag, "two", search("otters"), collection=["docs", "next"], uris={"docs": ["old"]})
    assert rag.collections.rename("docs", "zoo") is None
    assert readable(reader) == ["zoo"]
    assert shown(rag) == {"one", "two"}
    assert [rag.sessions.collections(each) for each in ("one", "two")] == [["zoo"], ["next", "zoo"]]
    assert rag.sessions.scope("two") == {"uris": {"zoo": ["old"]}}


def test_a_followed_collection_can_be_renamed_but_not_swapped(rag, sql, both):
    sql("create table public.notes (id integer primary key, body text)")
    rag.follow("public.notes", "notes", content=["body"], embedder="openai:m-8")
    for pair in ("notes", "docs"), ("docs", "notes"):
        with pytest.raises(ragsql.Error, match="belongs to a table"):
            rag.collections.rename(*pair, replace=True)
    rag.collections.rename("notes", "memos")
    sql("insert into public.notes values (1, 'Night ferry.')")
    assert rag.drain("memos").updated == 1
    assert names(rag.search("ferry", "memos")) == ["1"]


def test_a_workers_step_for_a_table_stops_if_another_collection_has_the_name(rag, sql, both):
    sql("create table public.notes (id integer primary key, body text)")
    rag.follow("public.notes", "notes", content=["body"], embedder="openai:m-8")
    [(stale,)] = sql("select ragsql._collection('notes')::text")
    rag.collections.rename("notes", "memos")
    rag.collections.rename("next", "notes")
    with pytest.raises(psycopg.Error, match="renamed or deleted meanwhile"):
        sql("select ragsql._take_rows(%s::ragsql._collections, 1, true, true, false)", stale)


def test_only_the_owner_renames_and_not_in_a_borrowed_transaction(rag, connection, both, login):
    with (
        ragsql.connect(login(access="write")) as writer,
        pytest.raises(ragsql.Error, match="may not"),
    ):
        writer.collections.rename("docs", "mine")
    with pytest.raises(ragsql.UsageError, match="connection of its own"):
        swap(rag.using(connection))
