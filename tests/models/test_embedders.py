"""Embedders on servers, and moving from one embedder to another."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from embedding_support import assert_statistics_equal_a_recount, names, start
from files import write

import ragsql
from ragsql.models import servers
from ragsql.settings import DEFAULT_EMBEDDER

ANIMALS = {"otter.txt": "Otters hold hands.", "beaver.txt": "Beavers build dams."}


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(servers, "_BACKOFF", lambda state: 0)


@pytest.mark.parametrize("name", ["ollama:m-2560", "ollama:m-4096", "openai:m-16"])
def test_any_size_works_under_an_index(rag, sql, folder, embedding_server, name):
    rag.ingest(write(folder, ANIMALS), embedder=name)
    assert sql("select count(*) from pg_indexes where indexdef like '%hnsw%'") == [(1,)]
    assert names(rag.search("beavers build", mode="dense", k=1)) == ["beaver.txt"]
    assert names(rag.search("otters hold")) == ["otter.txt", "beaver.txt"]


def test_a_model_gets_the_prefixes_that_it_needs(rag, folder, embedding_server):
    rag.ingest(write(folder, {"a.txt": "Otters."}), embedder="ollama:nomic-embed-text-8")
    rag.search("otter")
    assert embedding_server.texts[-2:] == ["search_document: Otters.", "search_query: otter"]


@pytest.mark.parametrize(
    ("model", "types"), [("voyage-4-8", ["document", "query"]), ("m-8", [None, None])]
)
def test_voyage_alone_is_told_the_input_type(rag, embedding_server, model, types):
    rag.collections.create("default", embedder=f"openai:{model}")
    rag.add("a", "Otters.")
    rag.search("otter")
    assert [body.get("input_type") for body in embedding_server.bodies[-2:]] == types
    assert embedding_server.texts[-2:] == ["Otters.", "otter"]


@pytest.mark.parametrize("other", ["ollama:b-16", "ollama:b-8", DEFAULT_EMBEDDER])
def test_a_collection_remembers_its_embedder_and_refuses_another(
    rag, folder, embedding_server, other
):
    rag.ingest(write(folder, ANIMALS), embedder="ollama:a-8")
    with pytest.raises(ragsql.Error, match=f"collections reembed -c default --embedder {other}"):
        rag.ingest(folder, embedder=other)
    rag.ingest(write(folder, {"new.txt": "Herons fish."}))
    assert embedding_server.texts[-1] == "Herons fish."


@pytest.mark.parametrize("name", ["ollama:m-8", "openai:m-8"])
def test_text_that_is_too_long_is_split_and_never_cut(rag, folder, embedding_server, name):
    refused = []

    def refuse(texts):
        if any(len(text) > 100 for text in texts):
            refused.append(tuple(texts))
            return 400, "the input length exceeds the context length"
        return None

    embedding_server.refuse = refuse
    rows = "".join(f"{n},{n * 7919}\n" for n in range(100, 200))
    assert rag.ingest(write(folder, {"a.csv": f"id,value\n{rows}"}), embedder=name).added == 1
    assert len(refused) == len(set(refused)) > 0
    assert all(str(n * 7919) in " ".join(embedding_server.texts) for n in range(100, 200))


def test_a_passing_fault_is_retried_but_not_for_ever(rag, embedding_server):
    rag.collections.create("default", embedder="openai:m-8")
    faults = [(503, "busy"), (429, "too many tokens a minute")]
    embedding_server.refuse = lambda texts: faults and faults.pop()
    assert rag.add("a", "Otters.").added == 1

    embedding_server.refuse, embedding_server.requests = lambda texts: (500, "broken"), 0
    with pytest.raises(ragsql.Error, match="broken"):
        rag.add("b", "Beavers.")
    assert embedding_server.requests == 1 + servers.ATTEMPTS  # The text, then the probes.


def test_a_server_may_take_few_texts_at_once(rag, folder, embedding_server):
    refused = []
    embedding_server.refuse = lambda texts: (
        len(texts) > 10 and (refused.append(texts) or (400, "batch size is invalid"))
    )
    text = "".join(f"# Part {n}\n\nOtter {n}.\n\n" for n in range(200))
    assert rag.ingest(write(folder, {"a.md": text}), embedder="openai:m-8").embedded == 200
    assert len(refused) < 10


def test_a_key_is_sent_but_never_shown_or_retried(rag, embedding_server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    embedding_server.refuse = lambda texts: (401, "sk-secret is wrong")
    with pytest.raises(ragsql.Error, match="401") as caught:
        rag.collections.create("default", embedder="openai:m-8")
    assert "sk-secret" not in str(caught.value)
    assert (embedding_server.authorization, embedding_server.requests) == ("Bearer sk-secret", 1)


@pytest.mark.parametrize("name", ["/no/such/folder", "not a name"])
def test_a_missing_embedder_makes_no_collection(rag, name):
    with pytest.raises(ragsql.Error, match=name):
        rag.collections.create("default", embedder=name)
    assert rag.collections.list() == []


def test_reembedding_resumes_and_searches_and_writes_go_on(
    rag, sql, connection, postgres, url, folder, embedding_server
):
    rag.ingest(write(folder, {f"{n}.txt": f"Otter {n}" for n in range(300)}), embedder="openai:a-8")
    rag.grant(reader := postgres.role())

    embedding_server.refuse = lambda texts: len(embedding_server.texts) > 256 and (401, "expired")
    embedding_server.texts.clear()
    with pytest.raises(ragsql.Error, match="expired"):
        rag.collections.reembed("default", "openai:b-32")
    assert rag.collections.show()["embedder"] == "openai:a-8"
    embedding_server.refuse = lambda texts: None
    sql("select ragsql.delete_document(uri) from ragsql.chunks order by id limit 1")
    rag.add("late", "Beavers build dams.")

    found, done = [], threading.Event()

    def keep_searching():
        with ragsql.connect(postgres.as_role(url, reader)) as other:
            while not done.is_set() or len(found) < 3:
                found.append(None)
                found[-1] = names(other.search("beavers dams", k=1))

    searcher = threading.Thread(target=keep_searching)
    searcher.start()
    try:
        assert rag.collections.reembed("default", "openai:b-32") == 300 - 256 + 1
    finally:
        done.set()
        searcher.join()
    assert all(hits == ["late"] for hits in found)
    assert sql("select vector_dims(embedding), count(*) from ragsql.chunks group by 1") == [
        (32, 300)
    ]
    assert sql("select count(*) from pg_indexes where indexdef like '%hnsw%'") == [(1,)]
    assert_statistics_equal_a_recount(connection)
    assert rag.ingest([*folder.iterdir()]).embedded == 1


def test_an_unfinished_move_can_be_called_off(rag, sql, folder, embedding_server):
    rag.ingest(write(folder, ANIMALS), embedder="openai:a-8")
    embedding_server.refuse = lambda texts: len(texts) > 1 and (401, "expired")
    with pytest.raises(ragsql.Error, match="expired"):
        rag.collections.reembed("default", "openai:b-32")
    assert rag.collections.show()["next_embedder"] == "openai:b-32"
    rag.collections.reembed("default", "openai:a-8")
    assert rag.collections.show()["next_embedder"] is None
    assert sql("select count(*) from pg_tables where tablename ~ '^_vectors_'") == [(1,)]


def test_a_timeout_inside_the_server_is_not_taken_for_a_long_text(rag, embedding_server):
    rag.collections.create("default", embedder="openai:a-8")
    faults = [(500, "context deadline exceeded")]
    embedding_server.refuse = lambda texts: faults and faults.pop()
    rag.add("a", text := "Otters hold hands while they sleep.")
    assert embedding_server.texts[-1] == text


def test_reembedding_to_a_bert_lets_sql_embed(rag, sql, folder, embedding_server):
    rag.ingest(write(folder, ANIMALS), embedder="openai:a-8")
    rag.collections.reembed("default", "all-MiniLM-L6-v2")
    [(uri,)] = sql("select uri from ragsql.search('river engineering', k => 1)")
    assert uri.endswith("beaver.txt")


@pytest.mark.ollama
@pytest.mark.xdist_group("ollama")
def test_a_real_ollama_embeds(rag, folder, real_ollama):
    from ragsql.local import ollama_server

    with ollama_server.client() as client:
        model = ollama_server.ensure_model(client, f"hf:{DEFAULT_EMBEDDER}", download=True)
        client.create("embedder", from_=model, parameters={"num_thread": 1})
    rag.ingest(write(folder, ANIMALS), embedder="ollama:embedder")
    assert names(rag.search("river engineering", mode="dense", k=1)) == ["beaver.txt"]


def test_a_download_that_is_cut_off_gives_one_line(url, tmp_path, monkeypatch):
    class CutOff(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", "1000")
            self.end_headers()
            self.wfile.write(b'{"sha": ')

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), CutOff) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setenv("RAGSQL_CACHE", str(tmp_path))
        write(tmp_path, {"sitecustomize.py": "import time; time.sleep = lambda _: None"})
        monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")  # The hub backs off for 23 s.
        errors = start("collections", "create", url=url).communicate(timeout=120)[1]
        hub.shutdown()
    assert errors.count("\n") == 2, errors
    assert "Error: could not download the embedder" in errors
