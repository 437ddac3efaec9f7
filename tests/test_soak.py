"""Readers, writers at each isolation level, workers, reembed, reindex and ingest, all at once,
while the commands and the server are killed. RAGSQL_SOAK_SECONDS makes it longer.
"""

import os
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
from embedding_support import assert_statistics_equal_a_recount, eventually, run, start
from psycopg.errors import SerializationFailure

import ragsql
from ragsql.errors import UnavailableError
from ragsql.local.postgres import Server

SECONDS = float(os.environ.get("RAGSQL_SOAK_SECONDS", 16))
COLLECTIONS = ("one", "two")
LEVELS = ("READ_COMMITTED", "REPEATABLE_READ", "SERIALIZABLE")
PARTS = 4

# A command that is killed straight after its nth call of the database, and so between commits.
DOOMED = """
import contextlib, itertools, os, sys
from ragsql.cli import main
from ragsql.database.connection import Database
from ragsql.ingest.upkeep import reembed
from ragsql.ingest.upkeep import reindex
reembed._BATCH = reindex.BATCH = 8
reembed._GRACE_SECONDS = 2
cursor, left = Database._cursor, itertools.count(int(sys.argv[1]), -1)
@contextlib.contextmanager
def counted(*args, **options):
    with cursor(*args, **options) as opened:
        yield opened
    if not next(left):
        os.kill(os.getpid(), 9)
Database._cursor = counted
main(sys.argv[2:])
"""


def text(version):
    return "".join(f"# Part {n}\n\nv{version} {'otter ' * 60}\n\n" for n in range(PARTS))


def assert_whole(hits):
    for uri in {uri for uri, _ in hits}:
        words = " ".join(content for of, content in hits if of == uri).split()
        versions = [word for word in words if word.startswith("v")]
        assert versions == versions[:1] * PARTS, "a half-replaced document"


class Soak:
    def __init__(self, rag, folder):
        self.rag, self.folder, self.stop = rag, folder, threading.Event()
        self.possible = {}  # The versions that each document may have: a cut commit leaves two.
        self.turns, self.endings = set(), []

    def repeat(self, step, seed):
        chance = random.Random(seed)
        while not self.stop.wait(chance.random() / 3):
            try:
                step(seed, chance)
            except (UnavailableError, SerializationFailure):
                pass
            except psycopg.OperationalError as error:
                assert (error.sqlstate or "08").startswith(("08", "57P"))  # The server was killed.

    @contextmanager
    def transaction(self, chance):
        """One that takes its snapshot a while before it does anything."""
        with psycopg.connect(self.rag.url) as connection:
            connection.isolation_level = psycopg.IsolationLevel[chance.choice(LEVELS)]
            connection.execute("table ragsql.collections")
            time.sleep(chance.random() / 3)
            yield connection

    def write(self, writer, chance):
        key = collection, uri = chance.choice(COLLECTIONS), f"{writer}-{chance.randrange(5)}"
        version = chance.choice([None, *chance.sample(range(10**9), 4)])
        self.possible.setdefault(key, {None}).add(version)
        if version is not None and chance.random() < 0.3:
            self.rag.add(uri, text(version), collection)
        else:
            with self.transaction(chance) as connection:
                if version is None:
                    connection.execute("select ragsql.delete_document(%s, %s)", [uri, collection])
                else:
                    put = "select ragsql.put_document(%s, %s, %s)"
                    connection.execute(put, [uri, text(version), collection])
        self.possible[key] = {version}

    def read(self, reader, chance):
        collection, turn = chance.choice(COLLECTIONS), chance.randrange(10**9)
        self.rag.search("otter part", collection)
        with self.transaction(chance) as connection:
            connection.execute("select from ragsql.search('otter part', %s)", [collection])
            search = "select uri, content from ragsql.search('otter', %s, 200, mode => 'keyword')"
            assert_whole(connection.execute(search, [collection]).fetchall())
            connection.execute(
                """insert into ragsql.sessions (session, turn, collection, question)
                   values ('s', %s, %s, '')""",
                [turn, collection],
            )
        self.turns.add(turn)

    def keep_up(self, seed, chance):
        (self.folder / f"{chance.randrange(5)}.md").write_text(text(chance.randrange(10**9)))
        embedder = f"openai:m-{chance.choice([4, 8, 12])}"
        collection = chance.choice(COLLECTIONS)
        for command in chance.sample(
            [
                ["collections", "reembed", "--embedder", embedder],
                ["collections", "reindex"],
                ["ingest", self.folder],
            ],
            3,
        ):
            calls = chance.choice([1000, chance.randrange(3, 20)])
            line = [sys.executable, "-c", DOOMED, str(calls), *command, "-c", collection]
            result = subprocess.run(line, capture_output=True, text=True)
            assert "Traceback" not in result.stderr
            self.endings.append(result.returncode)


def test_nothing_is_lost_torn_or_deadlocked(home, folder, embedding_server):
    with ragsql.connect() as rag, ThreadPoolExecutor(9) as threads:
        for name in COLLECTIONS:
            rag.collections.create(name, embedder="openai:m-8")
        soak, workers = Soak(rag, folder), [start("worker"), start("worker")]
        steps = [soak.write] * 3 + [soak.read] * 4 + [soak.keep_up] * 2
        jobs = [threads.submit(soak.repeat, step, seed) for seed, step in enumerate(steps)]
        try:
            for round in range(int(SECONDS // 8)):
                time.sleep(4)
                workers[round % 2].kill()
                workers[round % 2].communicate()
                workers[round % 2] = start("worker")
                time.sleep(4)
                os.kill(eventually(lambda: Server().pid), signal.SIGKILL)
            turns = len(soak.turns)
            eventually(
                lambda: (
                    (len(soak.turns) > turns + 10 and {0, -9} <= set(soak.endings))
                    or any(job.done() for job in jobs)
                )
            )
            soak.stop.set()
            for job in jobs:
                job.result()
            ready = "select bool_and(status = 'ready') from ragsql.documents"
            eventually(lambda: rag._database.value(ready))
        finally:
            soak.stop.set()
            for worker in workers:
                worker.kill()
                worker.communicate()

    with psycopg.connect(Server().start()) as connection:
        rows = connection.execute("select collection, uri, content from ragsql.documents")
        stored = {(collection, uri): content for collection, uri, content in rows}
        for key, versions in soak.possible.items():
            assert stored.get(key) in {None if v is None else text(v) for v in versions}
        assert soak.turns <= {
            turn for (turn,) in connection.execute("select turn from ragsql.sessions")
        }
        for name in COLLECTIONS:
            assert_statistics_equal_a_recount(connection, name)
    assert run("doctor", "--deep").count("agree with the chunks") == len(COLLECTIONS)
    assert "deadlock" not in Server().log_file.read_text()
