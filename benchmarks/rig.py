"""What every part of the benchmark works with: a folder, a server in it, and the peers."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from subprocess import PIPE
from types import SimpleNamespace
from typing import Any

import numpy as np
import psycopg

import ragsql
from ragsql.aliases import Json
from ragsql.database.connection import Database
from ragsql.local.postgres import Server
from ragsql.models import embedders
from ragsql.settings import DEFAULT_EMBEDDER
from ragsql.storage.collection import Collection

# A process inherits the peak memory of the one that starts it, so a small one goes between.
_PRINT_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


class Rig:
    """What it has loaded stays in its folder, so that a part can be run again quickly."""

    def __init__(self, folder: Path, data: Path | None, peers_python: Path) -> None:
        self.folder, self.data, self._peers_python = folder.resolve(), data, peers_python
        os.environ["RAGSQL_HOME"] = str(self.folder)
        os.environ.pop("RAGSQL_DATABASE_URL", None)
        self.server = Server()
        self.url = self.server.start()
        self.rag = ragsql.connect(self.url)
        self.rag_in_sql = ragsql.connect(self.url, embed_in_sql=True)
        self.database = Database(self.url)
        self.connection = psycopg.connect(self.url, autocommit=True)
        self.model = embedders.load(DEFAULT_EMBEDDER)

    def collection(self, name: str) -> Collection:
        return Collection(self.database, name, embed_in_sql=True)

    def tables(self, name: str) -> SimpleNamespace:
        """The names of a collection's tables, for what no function is meant to do."""
        row = self.database.value("select to_jsonb(ragsql._collection(%s))", [name])
        return SimpleNamespace(**row)

    def chunks(self, name: str) -> list[Json]:
        """A collection's chunks, document by document."""
        rows = self.database.rows(
            """select d.uri, k.parent_id, p.prefix, halfvec_send(v.embedding) as vector,
                      ragsql._chunk_text(p.content, k.start, k.size, k.own_text) as content
               from {0.documents} as d join {0.parents} as p on p.document_id = d.id
               join {0.chunks} as k on k.parent_id = p.id join {0.vectors} as v on v.chunk_id = k.id
               order by d.uri, k.position""".format(self.tables(name))
        )
        return [row | {"vector": np.frombuffer(row["vector"], ">f2", offset=4)} for row in rows]

    def fresh(self, name: str) -> Collection:
        if (collection := self.collection(name)).exists():
            self.rag.collections.delete(name)
        collection.ensure()
        return collection

    def command(self, *arguments: str | Path) -> list[str]:
        return [str(Path(sys.executable).with_name("ragsql")), *map(str, arguments)]

    def share_chunks(self, name: str, language: str) -> tuple[list[str], list[Json]]:
        """Gives the peers a collection's chunks, with their places as ids. Returns both lists."""
        file, chunks = self.folder / name.replace("-", "_"), self.chunks(name)
        if not file.with_suffix(".npy").exists():
            texts = [f"{chunk['prefix']}\n{chunk['content']}" for chunk in chunks]
            file.with_suffix(".json").write_text(json.dumps(texts))
            np.save(file, np.array([chunk["vector"] for chunk in chunks]))
        return self._ask(name=file.name, file=str(file), url=self.url, language=language), chunks

    def ask_peer(self, peer: str, query: str, vector: list[float]) -> tuple[list[int], float]:
        """Its ids, best first, and the milliseconds that it took, timed in its own process."""
        ids, milliseconds = self._ask(peer=peer, query=query, vector=vector)
        return ids, milliseconds

    def _ask(self, **request: object) -> Any:
        assert self._peers.stdin and self._peers.stdout
        print(json.dumps(request), file=self._peers.stdin, flush=True)
        return json.loads(self._peers.stdout.readline())

    @cached_property
    def _peers(self) -> subprocess.Popen[str]:
        script = [self._peers_python, "-P", Path(__file__).with_name("peers.py")]
        quiet = os.environ | {"LANCEDB_LOG": "error"}
        return subprocess.Popen(script, stdin=PIPE, stdout=PIPE, text=True, env=quiet)


def usage(*line: str | Path) -> dict[str, float]:
    """A command's time, and the peak memory of the largest of its processes."""
    started = time.perf_counter()
    kilobytes = subprocess.check_output([sys.executable, "-c", _PRINT_PEAK, *line])
    return {"seconds": time.perf_counter() - started, "peak_megabytes": int(kilobytes) / 1024}


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
