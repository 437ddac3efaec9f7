"""Models for the tests: a scripted one, a server that plays one, and a real one on Ollama."""

import json
import os
import re
import select
import signal
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from ragsql.aliases import Json
from ragsql.local import ollama_server
from ragsql.models.chat import Message, ToolCall, Usage

SMALL_MODEL = "hf:HuggingFaceTB/SmolLM2-360M-Instruct"

Reply = str | ToolCall | BaseException | list[str | ToolCall | BaseException]
# The reply to a request with a schema: text, a value to send as JSON, or a function of the prompt
# and the schema that gives either. A list gives its items in turn, and the last from then on.
Forms = str | Json | Callable[..., str | Json] | list[str | Json | Callable[..., str | Json]]
NONSENSE = "Twas brillig."


def _form(forms: Forms, turn: int, prompt: Sequence[object], schema: Json) -> str:
    reply = forms[min(turn, len(forms) - 1)] if isinstance(forms, list) else forms
    reply = reply(prompt, schema) if callable(reply) else reply
    return reply if isinstance(reply, str) else json.dumps(reply)


def call(name: str, /, **arguments: object) -> ToolCall:
    return ToolCall(name, arguments)


def search(query: str, **arguments: object) -> ToolCall:
    return call("search", query=query, **arguments)


def quoting(prompt: Sequence[Message]) -> str:
    """An answer made of nothing but the first passage of the last message."""
    passage = re.search(r"<passage>(\[\d+\]).*?\n(.*?)</passage>", prompt[-1].content, re.DOTALL)
    return f"{passage[2].splitlines()[-1]} {passage[1]}" if passage else "The documents do not say."


class Scripted:
    """A model that gives these replies in turn, and the last one from then on.

    A request with a schema gets `forms` instead, and is noted in `form_prompts`.
    """

    name = "scripted"

    def __init__(
        self,
        *replies: Reply | Callable[[Sequence[Message]], Reply],
        context: int = 8192,
        forms: Forms = NONSENSE,
    ) -> None:
        self.context = context
        self.prompts: list[list[Message]] = []
        self.form_prompts: list[list[Message]] = []
        self.offers: list[dict[str, Json]] = []
        self._replies, self._forms = replies, forms

    def stream(
        self, messages: Sequence[Message], tools: Sequence[Json], schema: Json | None = None
    ) -> Iterator[str | ToolCall | Usage]:
        if schema is not None:
            self.form_prompts.append(list(messages))
            yield _form(self._forms, len(self.form_prompts) - 1, messages, schema)
            return
        reply = self._replies[min(len(self.prompts), len(self._replies) - 1)]
        self.prompts.append(list(messages))
        self.offers.append({tool["function"]["name"]: tool["function"] for tool in tools})
        reply = reply(messages) if callable(reply) else reply
        for piece in reply if isinstance(reply, list) else [reply]:
            if isinstance(piece, BaseException):
                raise piece
            yield from re.findall(r"(?s).{1,3}", piece) if isinstance(piece, str) else [piece]


@dataclass
class stalling:
    """A reply in Ollama's protocol that hangs after its `start`, `until` an event is set."""

    start: str
    until: threading.Event | None = None
    rest: str = ""


class MockServer(ThreadingHTTPServer):
    """Speaks Ollama's protocol and OpenAI's, and gives `replies` to chat requests in turn.

    A reply is text, a call, `stalling`, a (status, body) pair, or the bytes of a whole response.
    None hangs. A request with a schema gets `forms` instead, and is noted in `form_requests`.
    """

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.base_url = f"http://{self.address}/v1"
        self.models = {"llama3.2"}
        self.capabilities = ["completion", "tools"]
        self.replies: list[str | ToolCall | stalling | tuple[int, str] | bytes | None] = []
        self.requests: list[Json] = []
        self.forms: Forms = NONSENSE
        self.form_requests: list[Json] = []
        self.unknown: set[str] = set()  # Parameters for which it refuses a request.
        self.refusal = "unknown parameter {}"
        self.refused = 0
        self.usage: Usage | None = None  # What it reports for each reply.
        self.authorization: str | None = None
        self.paths: list[str] = []
        self.listing: object = None  # Of its models.
        self.unready = 0  # How many more times it says that it is still starting.
        self.hanging, self.closing = threading.Event(), threading.Event()
        self.hung_up = threading.Event()  # The client left while it hung.
        self.downloaded = threading.Event()  # A download stays half done while this is clear.
        self.downloaded.set()


class _Handler(BaseHTTPRequestHandler):
    server: MockServer

    def do_GET(self) -> None:
        if self.path == "/v1/models" and self.server.listing is not None:
            self._send(200, json.dumps(self.server.listing).encode())
            return
        self.server.unready -= 1
        status = 503 if self.server.unready >= 0 else 200 if self.path == "/api/version" else 404
        self._send(status, b"{}")

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/api/pull":
            self._send(200, b'{"digest": "a", "total": 2000000000, "completed": 1000000000}\n')
            self.server.downloaded.wait(60)
            self.server.models.add(request["model"])
        elif request["model"] not in self.server.models:
            self._send(404, b'{"error": "model not found"}')
        elif self.path == "/api/show":
            facts = {"general.architecture": "mock", "mock.context_length": 6000}
            about = {"capabilities": self.server.capabilities, "model_info": facts}
            self._send(200, json.dumps(about).encode())
        elif unknown := self.server.unknown & request.keys():
            self.server.refused += 1
            self._send(422, self.server.refusal.format(min(unknown)).encode())
        elif schema := _schema(request):
            turn = len(self.server.form_requests)
            self.server.form_requests.append(request)
            self._reply(request, _form(self.server.forms, turn, request["messages"], schema))
        else:
            self.server.requests.append(request)
            self.server.paths.append(self.path)
            self.server.authorization = self.headers["Authorization"]
            self._chat(request)

    def _chat(self, request: Json) -> None:
        if request.get("tools") and "tools" not in self.server.capabilities:
            return self._send(400, b'{"error": "this model does not support tools"}')
        match self.server.replies.pop(0):
            case None:
                self._hang(self.server.closing)
            case stalling(start, until, rest):
                self._send(200, _ollama(start).splitlines(keepends=True)[0])
                if self._hang(until or self.server.closing):
                    self.wfile.write(_ollama(rest))
            case (status, body, *headers):
                self._send(status, body.encode(), *headers)
            case bytes(body):
                self._send(200, body)
            case reply:
                self._reply(request, reply)
        return None

    def _hang(self, until: threading.Event) -> bool:
        """Whether the client is still there."""
        self.server.hanging.set()
        while not until.is_set():
            if select.select([self.connection], [], [], 0.05)[0]:
                self.server.hung_up.set()
                return False
        return True

    def _reply(self, request: Json, reply: str | ToolCall) -> None:
        if self.path == "/api/chat":
            return self._send(200, _ollama(reply, self.server.usage))
        is_asked = request.get("stream_options", {}).get("include_usage")
        return self._send(200, _openai(reply, self.server.usage if is_asked else None))

    def _send(self, status: int, body: bytes, *headers: tuple[str, str]) -> None:
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def _schema(request: Json) -> Json | None:
    return request.get("format") or request.get("response_format", {}).get("json_schema", {}).get(
        "schema"
    )


def _ollama(reply: str | ToolCall, usage: Usage | None = None) -> bytes:
    if isinstance(reply, str):
        message: Json = {"content": reply}
    else:
        message = {"tool_calls": [{"function": {"name": reply.name, "arguments": reply.arguments}}]}
    counts = usage and {"prompt_eval_count": usage.prompt_tokens, "eval_count": usage.reply_tokens}
    parts = (
        {"message": {"role": "assistant", **message}, "done": False},
        {"message": {"role": "assistant"}, "done": True, "done_reason": "stop", **(counts or {})},
    )
    return "".join(f"{json.dumps(part)}\n" for part in parts).encode()


def _openai(reply: str | ToolCall, usage: Usage | None = None) -> bytes:
    if isinstance(reply, str):
        deltas: list[Json] = [{"content": reply}]
    else:
        pieces = [{"name": reply.name}, *({"arguments": c} for c in json.dumps(reply.arguments))]
        deltas = [{"tool_calls": [{"index": 0, "function": piece}]} for piece in pieces]
    return events(*deltas, usage=usage)


def events(*deltas: Json, finish: str = "stop", usage: Usage | None = None) -> bytes:
    """A whole reply in OpenAI's protocol."""
    choices = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": finish}]
    lines = [*(json.dumps({"choices": [choice]}) for choice in choices), "[DONE]"]
    if usage:
        counts = {"prompt_tokens": usage.prompt_tokens, "completion_tokens": usage.reply_tokens}
        lines.insert(-1, json.dumps({"choices": [], "usage": counts}))
    return "".join(f"data: {line}\n\n" for line in lines).encode()


@pytest.fixture
def mock_server(monkeypatch: pytest.MonkeyPatch) -> Iterator[MockServer]:
    """A `MockServer`, at which OLLAMA_HOST points."""
    with MockServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("OLLAMA_HOST", server.address)
        for name in ("RAGSQL_MODEL", "RAGSQL_BASE_URL", "RAGSQL_API_KEY"):
            monkeypatch.delenv(name, raising=False)
        yield server
        server.closing.set()
        server.shutdown()


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


@pytest.fixture(scope="session")
def ollama_address(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """A real Ollama with no models, started in the way that a user's would be."""
    folder, address = tmp_path_factory.mktemp("ollama"), free_address()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OLLAMA_HOST", address)
        patch.setenv("OLLAMA_MODELS", str(folder / "models"))
        patch.setenv("RAGSQL_HOME", str(folder))
        ollama_server.client().close()
    yield address
    _stop_ollama(folder)


@pytest.fixture
def stopping_ollama(home: Path) -> Iterator[None]:
    """Ends an Ollama that ragsql has started during the test."""
    yield
    _stop_ollama(home)


def _stop_ollama(home: Path) -> None:
    with suppress(ProcessLookupError, FileNotFoundError):
        os.killpg(int((home / "ollama.pid").read_text()), signal.SIGTERM)


@pytest.fixture
def real_ollama(ollama_address: str, monkeypatch: pytest.MonkeyPatch) -> str:
    """Points OLLAMA_HOST at the real Ollama. Use it with `xdist_group("ollama")`."""
    monkeypatch.setenv("OLLAMA_HOST", ollama_address)
    return ollama_address


@pytest.fixture
def real_model(real_ollama: str) -> str:
    """The small model, on one thread: several crawl when other tests take a core."""
    with ollama_server.client() as client:
        imported = ollama_server.ensure_model(client, SMALL_MODEL, download=True)
        client.create("small", from_=imported, parameters={"num_thread": 1})
    return "small"
