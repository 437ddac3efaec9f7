"""The peers, each set up as its docs advise. This runs in their environment, not in ragsql's.

It reads one JSON request a line, and answers each with one line.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import lancedb
import numpy as np
import psycopg
import pyarrow as pa
from lancedb.index import FTS, HnswSq
from langchain_core.embeddings import FakeEmbeddings
from langchain_postgres import PGEngine, PGVectorStore
from langchain_postgres.v2.hybrid_search_config import HybridSearchConfig
from langchain_postgres.v2.indexes import HNSWQueryOptions
from llama_index.core.schema import TextNode
from llama_index.core.vector_stores import VectorStoreQuery
from llama_index.vector_stores.postgres import PGVectorStore as LlamaStore

CANDIDATES = 50  # On each side, as in ragsql.
EF_SEARCH = 100
INDEXED_FROM = 20_000  # Below this, the peers search exactly, which can only help their relevance.


class LanceDB:
    def __init__(self, work: dict[str, Any], texts: list[str], vectors: np.ndarray) -> None:
        database = lancedb.connect(Path(work["file"]).parent / "lancedb")
        if work["name"] not in database.list_tables().tables:
            column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
            rows = pa.table({"id": range(len(texts)), "text": texts, "vector": column})
            table = database.create_table(work["name"], rows)
            words = {"german": FTS(language="German"), "russian": FTS(language="Russian")} | {
                "simple": FTS(base_tokenizer="ngram", ngram_min_length=1, ngram_max_length=2)
            }
            table.create_index("text", config=words.get(work["language"], FTS()))
            if len(texts) >= INDEXED_FROM:
                table.create_index("vector", config=HnswSq(distance_type="cosine"))
        self.table = database.open_table(work["name"])

    def search(self, query: str, vector: list[float]) -> list[int]:
        search = self.table.search(query_type="hybrid").vector(vector).text(query)
        found = search.distance_type("cosine").select(["id", "text"]).limit(CANDIDATES)
        return list(found.to_arrow()["id"].to_pylist())


class LangChain:
    def __init__(self, work: dict[str, Any], texts: list[str], vectors: np.ndarray) -> None:
        self.language, table = f"pg_catalog.{work['language']}", f"langchain_{work['name']}"
        engine = PGEngine.from_connection_string(_with_driver(work["url"], "psycopg"))
        if is_new := not _exists(work["url"], table):
            engine.init_vectorstore_table(
                table,
                vectors.shape[1],
                id_column={"name": "langchain_id", "data_type": "integer", "nullable": False},
                hybrid_search_config=self._config(""),
            )
        self.store = PGVectorStore.create_sync(
            engine,
            FakeEmbeddings(size=1),
            table,
            hybrid_search_config=self._config(""),
            index_query_options=HNSWQueryOptions(ef_search=EF_SEARCH),
        )
        if is_new:  # By COPY, since its own way commits row by row.
            with psycopg.connect(work["url"]) as connection, connection.cursor() as cursor:
                cursor.execute("create temp table rows (id integer, text text, embedding vector)")
                with cursor.copy("copy rows from stdin") as copy:
                    for id, (text, vector) in enumerate(zip(texts, vectors, strict=True)):
                        copy.write_row((id, text, json.dumps(vector.tolist())))
                cursor.execute(
                    f"""insert into {table} (langchain_id, content, embedding, words)
                        select *, to_tsvector('{self.language}', text) from rows;
                        create index on {table} using gin (words)"""
                )
            _index(work["url"], table, "vector_cosine_ops", len(texts))

    def search(self, query: str, vector: list[float]) -> list[int]:
        found = self.store.similarity_search_by_vector(
            vector, CANDIDATES, hybrid_search_config=self._config(query)
        )
        return [int(document.id) for document in found]

    def _config(self, query: str) -> HybridSearchConfig:
        return HybridSearchConfig(
            "words", self.language, query, primary_top_k=CANDIDATES, secondary_top_k=CANDIDATES
        )


class LlamaIndex:
    def __init__(self, work: dict[str, Any], texts: list[str], vectors: np.ndarray) -> None:
        def store(**options: Any) -> LlamaStore:
            return LlamaStore.from_params(
                connection_string=_with_driver(work["url"], "psycopg2"),
                async_connection_string=_with_driver(work["url"], "asyncpg"),
                table_name=work["name"],
                hybrid_search=True,
                text_search_config=work["language"],
                embed_dim=vectors.shape[1],
                use_halfvec=True,
                **options,
            )

        if not _exists(work["url"], table := f"data_{work['name']}"):
            loading = store()
            for start in range(0, len(texts), 1000):
                ids = range(start, min(start + 1000, len(texts)))
                loading.add(
                    [
                        TextNode(id_=str(i), text=texts[i], embedding=vectors[i].tolist())
                        for i in ids
                    ]
                )
            _index(work["url"], table, "halfvec_cosine_ops", len(texts))
        self.store = store(perform_setup=False, hnsw_kwargs={"hnsw_ef_search": EF_SEARCH})

    def search(self, query: str, vector: list[float]) -> list[int]:
        """Its hybrid mode only joins two lists, so they are fused by relative score."""
        fused: dict[int, float] = {}
        for mode in ("default", "sparse"):
            found = self.store.query(
                VectorStoreQuery(vector, CANDIDATES, query_str=query, mode=mode)
            )
            low, high = min(found.similarities, default=0), max(found.similarities, default=0)
            for id, score in zip(found.ids, found.similarities, strict=True):
                scaled = (score - low) / (high - low) if high > low else 1
                fused[int(id)] = fused.get(int(id), 0) + scaled
        return sorted(fused, key=fused.__getitem__, reverse=True)


def _with_driver(url: str, driver: str) -> str:
    return url.replace("postgresql://", f"postgresql+{driver}://", 1)


def _exists(url: str, table: str) -> bool:
    with psycopg.connect(url) as connection:
        return connection.execute("select to_regclass(%s)", [table]).fetchone() != (None,)


def _index(url: str, table: str, operators: str, rows: int) -> None:
    with psycopg.connect(url, autocommit=True) as connection:
        if rows >= INDEXED_FROM:
            connection.execute("set maintenance_work_mem = '1GB'")
            connection.execute(f"create index on {table} using hnsw (embedding {operators})")
        connection.execute(f"vacuum analyze {table}")


def main() -> None:
    kinds = {"LanceDB": LanceDB, "langchain-postgres": LangChain, "LlamaIndex": LlamaIndex}
    peers = {}
    for request in map(json.loads, sys.stdin):
        if "file" in request:
            texts = json.loads(Path(request["file"] + ".json").read_text())
            vectors = np.load(request["file"] + ".npy").astype(np.float32)
            peers = {name: kind(request, texts, vectors) for name, kind in kinds.items()}
            print(json.dumps(list(peers)), flush=True)
        else:
            started = time.perf_counter()
            ids = peers[request["peer"]].search(request["query"], request["vector"])
            print(json.dumps([ids, (time.perf_counter() - started) * 1000]), flush=True)


if __name__ == "__main__":
    main()
