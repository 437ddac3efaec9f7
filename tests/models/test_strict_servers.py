"""Embedders that limit their rate, fail on a text or go down. No vector is paid for twice."""

import asyncio
import math
import signal
import threading
from email.utils import formatdate

import pytest
from embedding_support import start
from files import write

import ragsql
from ragsql.ingest.writing.writer import Writer
from ragsql.models import servers
from ragsql.models.embedders import pacing

BOTH = pytest.mark.parametrize("embedder", ["ollama:m-8", "openai:m-8"])
NAN = (500, "failed to encode response: json: unsupported value: NaN")


class Clock:
    now = 0.0

    def time(self):
        return self.now

    monotonic = time

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(servers, "time", clock := Clock())
    monkeypatch.setattr(pacing, "time", clock)
    return clock


@pytest.fixture
def embedder():
    return "openai:m-8"


@pytest.fixture
def server(rag, embedding_server, embedder, clock):
    rag.collections.create("default", embedder=embedder)
    return embedding_server


def otters(count):
    return {f"{n:03}.txt": f"Otter {n}" for n in range(count)}


def paid(server):
    return sorted(text for text in server.texts if text.startswith("Otter"))


def limit(clock, allowed, cost=len, message="Too many requests"):
    """Allows so much in any minute, and never says for how long to wait."""
    spent = []

    def refuse(texts):
        if sum(amount for when, amount in spent if when > clock.now - 60) + cost(texts) > allowed:
            return 429, message
        return spent.append((clock.now, cost(texts)))

    return refuse


@pytest.mark.parametrize(
    ("allowed", "cost", "message", "minutes"),
    [
        (100, len, "Too many requests", 2),
        (10, len, "The batch is over the limit of tokens", 22),
        (1, len, "Resource has been exhausted (check quota)", 170),
        (3, lambda texts: 1, "Add a payment method on the billing page for more than 3 RPM", 2),
    ],
)
def test_a_rate_limit_slows_a_run_down(
    rag, folder, server, clock, caplog, allowed, cost, message, minutes
):
    server.refuse = limit(clock, allowed, cost, message)
    report = rag.ingest(write(folder, files := otters(150)))
    assert (report.added, report.embedded, report.failed) == (150, 150, [])
    assert paid(server) == sorted(files.values())
    assert clock.now < minutes * 60
    notices = [r for r in caplog.records if "limits its rate" in r.message and message in r.message]
    assert 1 <= len(notices) <= 1 + minutes / 10


@BOTH
@pytest.mark.parametrize("wait", ["7200", formatdate(7200, usegmt=True)])
def test_a_long_wait_is_kept_and_announced(rag, server, clock, caplog, wait):
    refusals = [(429, "Daily quota", ("Retry-After", wait))]
    server.refuse = lambda texts: refusals and refusals.pop()
    assert rag.add("a", "Otters.").added == 1
    assert clock.now == pytest.approx(7200, abs=1)
    assert "waiting 120 minutes" in caplog.text


def test_batches_grow_again_after_a_long_refusal(rag, folder, server, clock):
    server.refuse = lambda texts: clock.now < 1800 and (429, "Hourly limit")
    assert rag.ingest(write(folder, otters(100))).added == 100
    assert max(len(body["input"]) for body in server.bodies[-3:]) == 32


def test_a_new_collection_and_a_reembedding_outwait_a_limit(rag, folder, embedding_server, clock):
    embedding_server.refuse = lambda texts: clock.now < 100 and (429, "Slow down")
    assert rag.ingest(write(folder, otters(50)), embedder="openai:a-8").added == 50
    embedding_server.refuse = limit(clock, 20)
    assert rag.collections.reembed("default", "openai:b-8") == 50


@pytest.mark.parametrize(
    ("refusal", "seconds"),
    [
        ((429, "You exceeded your current quota. " * 10 + "insufficient_quota"), 0),
        ((429, "Your credits are used up"), 500),
        ((429, "No"), 4000),
        ((429, "Next month", ("Retry-After", "2000000")), 0),
        ((402, "Payment required"), 0),
        ((401, "Bad key"), 0),
        ((400, "API key not valid"), 0),
        ((403, "This key is over its token limit"), 0),
        ((503, "Down"), 7),
        (NAN, 7),
    ],
)
def test_an_outage_ends_a_run_with_its_cause_and_keeps_what_was_paid_for(
    rag, folder, server, clock, refusal, seconds
):
    server.refuse = lambda texts: len(paid(server)) >= 64 and refusal
    with pytest.raises(ragsql.UnavailableError, match=refusal[1][:30]) as caught:
        rag.ingest(write(folder, files := otters(100)))
    assert ("Check your plan" in caught.value.hint) == (refusal[0] in (402, 429))
    assert clock.now <= seconds
    assert len(rag.documents.list()) == 64

    server.refuse = lambda texts: None
    assert rag.ingest(folder).added == 36
    assert paid(server) == sorted(files.values())


@pytest.mark.parametrize("headers", [[], [("Retry-After", "60")]])
def test_a_search_does_not_outwait_a_limit(rag, server, clock, headers):
    rag.add("a", "Otters.")
    server.refuse = lambda texts: (429, "Slow down", *headers)
    with pytest.raises(ragsql.UnavailableError, match="Slow down"):
        rag.search("otters", mode="dense")
    assert rag.search("otters").warnings and clock.now < 10


def test_ctrl_c_ends_a_wait_and_keeps_what_was_paid_for(rag, url, folder, embedding_server):
    wait = (429, "Later", ("Retry-After", "3600"))
    embedding_server.refuse = lambda texts: len(paid(embedding_server)) >= 32 and wait
    with start("ingest", write(folder, otters(40)), "--embedder=ollama:m-8", url=url) as process:
        try:
            assert any("waiting 60 minutes" in line for line in process.stderr)
            process.send_signal(signal.SIGINT)
            assert process.wait(120) != 0
        finally:
            process.kill()
    assert len(rag.documents.list()) == 32


def test_an_async_caller_that_leaves_ends_a_wait(rag, url, embedding_server, monkeypatch):
    rag.collections.create("default", embedder="openai:m-8")
    embedding_server.refuse = lambda texts: (429, "Later", ("Retry-After", "130"))
    waiting, ended, pause = threading.Event(), threading.Event(), servers.pause

    def watched(*arguments):
        waiting.set()
        try:
            pause(*arguments)
        finally:
            embedding_server.refuse = lambda texts: None
            ended.set()

    async def leave():
        async with await ragsql.connect_async(url) as other:
            task = asyncio.create_task(other.add("a", "Otters."))
            await asyncio.to_thread(waiting.wait, 120)
            task.cancel()
            assert await asyncio.to_thread(ended.wait, 120)

    monkeypatch.setattr(servers, "pause", watched)
    asyncio.run(leave())


SPOILED = {
    "nan": lambda vector: [math.nan, *vector[1:]],
    "null": lambda vector: None,
    "nulls": lambda vector: [None] * len(vector),
    "short": lambda vector: vector[1:],
    "empty": lambda vector: [],
    "words": lambda vector: "none",
}


@BOTH
@pytest.mark.parametrize("fault", [NAN, (502, "Runner crashed"), (403, "Blocked"), *SPOILED])
def test_a_bad_text_fails_only_its_file(rag, folder, server, clock, fault):
    if fault in SPOILED:
        server.spoil = lambda text, vector: SPOILED[fault](vector) if text == "poison" else vector
    else:
        server.refuse = lambda texts: "poison" in texts and fault
    files = otters(40)
    report = rag.ingest(write(folder, files | {"020-bad.txt": "poison"}))
    assert (report.added, report.embedded) == (40, 40)
    [problem] = report.failed
    assert problem.uri.endswith("020-bad.txt")
    assert ("no valid vector" if fault in SPOILED else fault[1]) in problem.reason
    assert paid(server) == sorted(files.values())
    assert clock.now == 0


@pytest.mark.parametrize("fault", ["nan", "null", "short"])
def test_bad_vectors_for_every_text_are_an_outage(rag, folder, server, fault):
    server.spoil = lambda text, vector: SPOILED[fault](vector)
    cause = "now gives 7 dimensions" if fault == "short" else "no valid vector"
    with pytest.raises(ragsql.UnavailableError, match=cause):
        rag.ingest(write(folder, otters(100)))
    assert server.requests < 10


def test_one_bad_reply_fails_nothing(rag, server):
    replies = [None]
    server.spoil = lambda text, vector: replies.pop() if replies else vector
    assert rag.add("a", "Otters.").added == 1


def test_a_document_that_cannot_be_stored_costs_the_others_nothing(
    rag, folder, server, monkeypatch
):
    def write_unless_refused(self, cursor, batch, write=Writer.write):
        if any(item.draft.uri.endswith("003.txt") for item in batch):
            raise ragsql.Error("refused")
        return write(self, cursor, batch)

    monkeypatch.setattr(Writer, "write", write_unless_refused)
    report = rag.ingest(write(folder, files := otters(10)))
    assert (report.added, len(report.failed)) == (9, 1)
    assert paid(server) == sorted(files.values())


@pytest.mark.parametrize("fault", ["text", "outage"])
def test_the_worker_pays_once(rag, sql, server, fault):
    for uri, text in (files := otters(50)).items():
        sql("select ragsql.put_document(%s, %s)", uri, text)
    if fault == "text":
        server.refuse = lambda texts: "Otter 40" in texts and NAN
    else:
        server.refuse = lambda texts: len(paid(server)) >= 32 and (503, "Down")
    assert rag.drain().updated == (49 if fault == "text" else 32)

    server.refuse = lambda texts: None
    assert rag.drain().failed == []
    assert paid(server) == sorted(files.values())


@pytest.mark.parametrize("fault", ["text", "outage"])
def test_a_reembedding_pays_once(rag, folder, server, fault):
    rag.ingest(write(folder, files := otters(50)))
    server.texts.clear()
    if fault == "text":
        server.refuse = lambda texts: "Otter 40" in texts and NAN
    else:
        server.refuse = lambda texts: len(paid(server)) >= 32 and (503, "Down")
    with pytest.raises(ragsql.Error, match="'Otter 40'.*NaN" if fault == "text" else "Down"):
        rag.collections.reembed("default", "openai:b-16")

    server.refuse = lambda texts: None
    assert rag.collections.reembed("default", "openai:b-16") == (1 if fault == "text" else 18)
    assert paid(server) == sorted(files.values())


def test_a_hint_quotes_the_collection_for_the_shell(rag, embedding_server):
    rag.collections.create("my notes", embedder="openai:m-8")
    embedding_server.spoil = lambda text, vector: vector[1:]
    with pytest.raises(ragsql.Error, match="reembed -c 'my notes' --embedder"):
        rag.add("a", "Otters.", "my notes")
