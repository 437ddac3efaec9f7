"""An embedder that takes no time: a text's vector is the sum of its words' random ones."""

import base64
import json
import os
import re
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from numpy.typing import NDArray

NAME, DIMENSIONS = "openai:stand-in", 384


class StandIn(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self._words = np.random.default_rng(0).normal(size=(1 << 14, DIMENSIONS)).astype("f4")

    def embed(self, text: str) -> NDArray[np.float32]:
        rows = [zlib.crc32(word.encode()) >> 18 for word in re.findall(r"\w{4,}", text.lower())]
        vector: NDArray[np.float32] = self._words[rows or [0]].sum(axis=0)
        return vector / np.linalg.norm(vector)


class _Handler(BaseHTTPRequestHandler):
    server: StandIn

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        is_packed = request.get("encoding_format") == "base64"
        data = [
            {"index": i, "embedding": base64.b64encode(v).decode() if is_packed else v.tolist()}
            for i, v in enumerate(map(self.server.embed, request["input"]))
        ]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"data": data}).encode())

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serving() -> Iterator[StandIn]:
    with StandIn() as server:
        threading.Thread(target=server.serve_forever).start()
        os.environ["OPENAI_BASE_URL"] = f"http://127.0.0.1:{server.server_port}/v1"
        try:
            yield server
        finally:
            del os.environ["OPENAI_BASE_URL"]
            server.shutdown()
