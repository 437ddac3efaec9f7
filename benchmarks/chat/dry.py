"""A stand-in for a chat model, which keeps what it is sent and knows nothing."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


class Listener(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.prompts: list[str] = []

    def take(self) -> list[str]:
        prompts, self.prompts = self.prompts, []
        return prompts


class _Handler(BaseHTTPRequestHandler):
    server: Listener

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.prompts.append("\n".join(m.get("content") or "" for m in request["messages"]))
        schema = request.get("response_format", {}).get("json_schema", {}).get("schema")
        text = json.dumps(_blank(schema)) if schema else "Noted."
        choice = {"index": 0, "delta": {"content": text}, "finish_reason": "stop"}
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, *_: object) -> None:
        pass


def _blank(schema: dict[str, Any]) -> object:
    """A form that is filled in with the first of each choice, and otherwise left empty."""
    if "const" in schema or "enum" in schema:
        return schema.get("enum", [schema.get("const")])[0]
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return _blank(choices[0])
    if "properties" in schema:
        return {key: _blank(part) for key, part in schema["properties"].items()}
    empty = {"string": "", "array": [], "object": {}, "boolean": False, "integer": 0, "number": 0}
    return empty.get(str(schema.get("type")))


@contextmanager
def listening() -> Iterator[Listener]:
    with Listener() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
