"""`ragsql fetch` gets all that a later run needs, which then asks the network for nothing."""

import hashlib
import json
import os
import signal
import stat
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from chat_support import free_address
from click.testing import CliRunner
from files import picture, write

from ragsql import settings
from ragsql.cli import main
from ragsql.local import conda, importing, ollama_server, postgres, tesseract
from ragsql.models import embedders
from ragsql.models.embedders import checkpoint

DEFAULTS = (settings.DEFAULT_EMBEDDER, settings.MULTILINGUAL_EMBEDDER)


class Hub(BaseHTTPRequestHandler):
    """Serves the default embedders as the hub does, and notes each request, a proxy's too."""

    def do_GET(self):
        self.server.asked.append(self.path)
        path = self.path.partition("?")[0]
        [name] = [name for name in DEFAULTS if f"/{name}" in path]
        folder = embedders.folder(name)
        files = [str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file()]
        if "/resolve/" in path:
            body = (folder / path.partition("/resolve/")[2].partition("/")[2]).read_bytes()
        elif "/tree/" in path:
            listed = [{"type": "file", "path": f, "size": 1, "oid": "0" * 40} for f in files]
            body = json.dumps(listed).encode()
        else:
            siblings = [{"rfilename": file} for file in files]
            body = json.dumps({"id": name, "sha": folder.name, "siblings": siblings}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Repo-Commit", folder.name)
        self.send_header("ETag", f'"{hashlib.sha1(path.encode()).hexdigest()}"')
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    do_HEAD = do_GET

    def do_CONNECT(self):
        self.server.asked.append(self.path)
        self.send_error(502)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def cache(tmp_path):
    """With the programs from conda-forge in it already, as those are slow to get."""
    (folder := tmp_path / "cache").mkdir()
    for prefix in tesseract.all_data(), postgres.program("postgres", postgres.MAJOR_VERSION):
        (folder / prefix.parents[1].name).symlink_to(prefix.parents[1])
    return folder


def state(folder):
    return {path: path.lstat().st_mtime_ns for path in (folder, *folder.rglob("*"))}


def test_after_a_fetch_another_home_needs_no_network_and_writes_to_no_cache(
    hub, cache, url, tmp_path, folder
):
    address = f"http://127.0.0.1:{hub.server_port}"

    def run(user, *arguments):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("HF_", "XDG_"))}
        own = {"HOME": str(tmp_path / user), "RAGSQL_CACHE": str(cache), "HF_ENDPOINT": address}
        own |= {"https_proxy": address, "no_proxy": "127.0.0.1"}
        line = [sys.executable, "-m", "ragsql", *map(str, arguments)]
        done = subprocess.run(
            line, env=inherited | own, umask=0o077, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    fetched = run("builder", "fetch", "--database", "postgresql://nobody@/none?host=/nowhere")
    assert [line.partition(": ")[0] for line in fetched.splitlines()] == [*DEFAULTS, "OCR data"]
    modes = {stat.S_IMODE(path.stat().st_mode) & 0o5 for path in state(cache / "embedders")}
    assert modes == {0o4, 0o5}

    write(folder, {"scan.png": picture("Otters hold hands at night.")})
    before, hub.asked = state(cache), []
    assert run("builder", "fetch").startswith(fetched + "PostgreSQL: ")
    for number, name in enumerate(DEFAULTS):
        there = ["-c", f"c{number}", "--database", url]
        run("app", "collections", "create", "--embedder", name, "--no-weights", *there[1:])
        run("app", "ingest", folder, "--images", *there)
        [hit] = json.loads(run("app", "search", "sleeping animals", "--json", *there))
        assert "Otters" in hit["content"] and hit["dense_score"] > 0
    assert hub.asked == []
    assert state(cache) == before


def test_a_user_finds_what_root_has_fetched(tmp_path, monkeypatch):
    cached = embedders.folder(settings.DEFAULT_EMBEDDER).parents[1]
    (shared := tmp_path / "shared" / checkpoint.FETCHED).mkdir(parents=True)
    (shared / "models--other--name").symlink_to(cached)
    (shared.with_name("ocr")).mkdir()
    (shared.with_name("ocr") / ".complete").touch()
    monkeypatch.delenv("RAGSQL_CACHE", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "own"))
    monkeypatch.setattr(settings, "is_root", lambda: False)
    monkeypatch.setattr(settings, "SHARED_CACHE", shared.parent)

    assert conda.installed("ocr") == shared.with_name("ocr") / "bin"
    assert checkpoint.download("other/name", None).is_relative_to(shared)


def test_a_chat_model_is_fetched_onto_a_server_that_runs(mock_server, cache, monkeypatch):
    monkeypatch.setenv("RAGSQL_CACHE", str(cache))
    only_chat = ["fetch", "--embedder", "openai:m", "--no-ocr", "--no-postgres", "--chat"]
    assert (
        CliRunner().invoke(main, only_chat).stdout == f"llama3.2: Ollama at {mock_server.address}\n"
    )


@pytest.mark.ollama
@pytest.mark.xdist_group("ollama")
def test_a_fetched_chat_model_is_on_the_server_that_ragsql_starts_later(
    real_ollama, cache, tmp_path, monkeypatch
):
    if programs := conda.installed("ollama"):
        (cache / "ollama").symlink_to(programs.parent)
    monkeypatch.setenv("RAGSQL_CACHE", str(cache))
    monkeypatch.setenv("RAGSQL_HOME", str(tmp_path))
    monkeypatch.setenv("OLLAMA_HOST", free_address())
    monkeypatch.delenv("OLLAMA_MODELS", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "builder"))
    embedder = f"hf:{settings.DEFAULT_EMBEDDER}"  # It is quicker to import than a chat model.
    assert ollama_server.fetch(embedder) == str(cache / ollama_server.FETCHED)
    blobs = (cache / ollama_server.FETCHED).glob("blobs/*")
    assert sum(blob.stat().st_size > 1e7 for blob in blobs) == 1

    monkeypatch.setenv("HOME", str(tmp_path / "app"))
    with ollama_server.client() as client:
        try:
            assert len(client.embed(importing.alias(embedder), "Otters").embeddings[0]) == 384
        finally:
            os.killpg(int((tmp_path / "ollama.pid").read_text()), signal.SIGTERM)
