"""Embedding on a server: Ollama, or anything that speaks OpenAI's protocol."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Literal

import httpx
import numpy as np

from ragsql.errors import Error, OutageError, UnavailableError
from ragsql.models import servers
from ragsql.models.embedders import or_raise
from ragsql.models.embedders.pacing import Pace, patience
from ragsql.models.embedders.prompts import known_prompts
from ragsql.models.embedders.vectors import Vectors, in_halves, unit
from ragsql.models.servers import NO_ANSWER, RATE_LIMITED, TIMED_OUT, OpenAIServer, RefusedError

Role = Literal["query", "document"]

_BATCH = 32
_QUERY_WAIT = 5.0  # Seconds. If the server asks for more, a query fails at once.
_QUERY_ATTEMPTS = 3  # They take two seconds, unless the server asks for longer waits.
_SHORTEST = 16  # Characters. A text that is no longer is not split.
_PROBE = "size"  # A server that can't embed this is at fault itself.
_BAD_REPLY = 200  # The status of a reply that is of no use.
_OVER_THE_LIMIT = (402, RATE_LIMITED)
_NEVER_A_TEXTS_FAULT = (401, 404, *_OVER_THE_LIMIT)
_NO_VECTOR = "its reply has no valid vector"
_TOO_LONG = re.compile(
    r"context.(length|window|size)|too (long|large|many tokens)"
    r"|token.{0,200}(limit|max)|max.{0,200}token",
    re.I,
)
# We lack the server's tokenizer. This one errs towards too many tokens, for digits and symbols.
_TOKEN = re.compile(r"[A-Za-z]{1,6}|[0-9]{1,2}|[\u00c0-\u052f]{1,2}|\S")


def _is_too_long(error: RefusedError) -> bool:
    says_so = error.status == 413 or bool(_TOO_LONG.search(str(error)))
    return says_so and error.status not in _NEVER_A_TEXTS_FAULT


def _is_temporary(error: RefusedError) -> bool:
    is_busy = error.status in (NO_ANSWER, TIMED_OUT, _BAD_REPLY) or error.status >= 500
    return is_busy and not _is_too_long(error)


def _may_pass_soon(error: RefusedError) -> bool:
    may_pass = _is_temporary(error) or patience(error) > 0
    return may_pass and error.status != TIMED_OUT and error.wait <= _QUERY_WAIT


class RemoteEmbedder:
    token_limit = 256

    def __init__(self, name: str, request: Callable[[list[str], Role], list[object]]) -> None:
        self._name, self._request = name, request
        self._prompts, self._batch, self._pace = known_prompts(name), _BATCH, Pace(name, _BATCH)

    @cached_property
    def dimensions(self) -> int:
        return self._probe(lambda: None)

    def token_starts(self, text: str) -> list[int]:
        return [token.start() for token in _TOKEN.finditer(text)]

    def embed_query(self, text: str) -> Vectors:
        text = text[:2000]
        try:
            asking = partial(self._ask_query, [text])
            return servers.retried(asking, _may_pass_soon, servers.pause, _QUERY_ATTEMPTS)
        except RefusedError as error:
            if _is_too_long(error) and len(text) > _SHORTEST:
                return in_halves(text, lambda parts: np.array([*map(self.embed_query, parts)]))
            if _is_temporary(error) or error.status in _OVER_THE_LIMIT:
                raise self._failure(error, OutageError) from error
            is_the_querys = _is_too_long(error) or error.status in (400, 422)
            raise self._failure(error, Error if is_the_querys else UnavailableError) from error

    def embed_each(
        self,
        texts: Sequence[str],
        dimensions: int,
        check: Callable[[], None],
        attempts: int = servers.ATTEMPTS,
    ) -> Iterator[Vectors | Error]:
        recover = partial(self._recover, dimensions=dimensions, check=check, attempts=attempts)
        while batch := texts[: self._batch]:
            try:
                vectors = self._pace.send(partial(self._ask, role="document"), batch, check)
            except RefusedError as error:
                yield from recover(batch, error)
            else:
                batch = batch[: len(vectors)]
                for text, vector in zip(batch, vectors, strict=True):
                    size = len(vector)
                    if size and (size == dimensions or size == self._probe(check)):
                        yield vector
                    else:
                        yield from recover([text], RefusedError(_BAD_REPLY, _NO_VECTOR))
            texts = texts[len(batch) :]

    def _recover(
        self,
        texts: Sequence[str],
        error: RefusedError,
        dimensions: int,
        check: Callable[[], None],
        attempts: int,
    ) -> Iterator[Vectors | Error]:
        """A batch that is refused is split, and then so is a text that is too long. A text is
        blamed only if it fails alone, while the server embeds another."""
        if error.status in _NEVER_A_TEXTS_FAULT or error.wait >= servers.LONGEST_WAIT:
            raise self._failure(error, UnavailableError) from error
        can_split = len(texts) > 1 or (_is_too_long(error) and len(texts[0]) > _SHORTEST)
        if _is_temporary(error) or not can_split:
            servers.pause(error.wait, check)
            self._probe(check)

        embed = partial(self.embed_each, dimensions=dimensions, check=check)
        if len(texts) > 1:
            are_too_many = error.status in (400, 422) and not _is_too_long(error)
            for half in texts[: len(texts) // 2], texts[len(texts) // 2 :]:
                for result in embed(half):
                    are_too_many &= not isinstance(result, Error)
                    yield result
            if are_too_many:  # No text was at fault, so their number was.
                self._batch = min(self._batch, len(half))
        elif can_split:
            try:
                yield in_halves(texts[0], lambda parts: np.array([*map(or_raise, embed(parts))]))
            except UnavailableError:
                raise
            except Error as fault:
                yield fault
        elif _is_temporary(error) and attempts > 1:
            yield from embed(texts, attempts=attempts - 1)
        else:
            yield Error(
                f"the embedder {self._name} takes other texts, but fails on one here: "
                f"{_described(error)}",
                "Change that text or leave it out, or use another embedder.",
            )

    def _probe(self, check: Callable[[], None]) -> int:
        """The size of the server's vectors. It raises if the server is out of order."""
        try:
            vector = servers.retried(
                partial(self._pace.send, self._ask_query, [_PROBE], check),
                lambda error: _is_temporary(error) and error.status != TIMED_OUT,
                partial(servers.pause, check=check),
            )
        except RefusedError as error:
            raise self._failure(error, UnavailableError) from error
        return len(vector)

    def _ask_query(self, texts: Sequence[str]) -> Vectors:
        return self._ask(texts, "query")[0]

    def _ask(self, texts: Sequence[str], role: Role) -> list[Vectors]:
        """One request. A vector that is not valid is given as an empty one."""
        prompt = self._prompts.query if role == "query" else self._prompts.document
        vectors = [*map(_vector, self._request([prompt + text for text in texts], role))]
        if len(vectors) != len(texts):
            raise RefusedError(_BAD_REPLY, "it did not return one vector for each text")
        if not any(map(len, vectors)):
            raise RefusedError(_BAD_REPLY, _NO_VECTOR)
        return vectors

    def _failure(self, error: RefusedError, kind: type[Error]) -> Error:
        return kind(
            f"the embedder {self._name} failed: {_described(error)}",
            "Its quota or its rate limit is used up. Check your plan, or try again later."
            if error.status in _OVER_THE_LIMIT
            else "Check the server, the model's name and the key, then run again.",
        )


def _described(error: RefusedError) -> str:
    return f"HTTP {error.status}: " * (error.status > _BAD_REPLY) + str(error)


def _vector(numbers: object) -> Vectors:
    with suppress(OverflowError, TypeError, ValueError), np.errstate(over="ignore"):
        vector = np.asarray(numbers, np.float32)
        if vector.ndim == 1 and np.isfinite(vector).all():
            return unit(vector)
    return np.empty(0)


def ollama(name: str) -> RemoteEmbedder:
    from ragsql.local import ollama_server

    client = ollama_server.client()
    model = ollama_server.ensure_model(client, name.removeprefix("ollama:"))
    with ollama_server.explained():
        if "embedding" not in (client.show(model).capabilities or ["embedding"]):
            raise Error(f"{name} is a chat model", "Use one such as ollama:nomic-embed-text.")

    def request(texts: list[str], _: Role) -> list[object]:
        """Not by `client.embed`, which hides Retry-After and drops a reply with one bad vector."""
        body = {"model": model, "input": texts, "truncate": False}
        try:
            reply = ollama_server.http_of(client).post("/api/embed", json=body)
            if reply.is_success:
                return list(reply.json()["embeddings"])
        except httpx.ReadTimeout as error:
            raise RefusedError(TIMED_OUT, "it did not answer in time") from error
        except httpx.RequestError as error:
            raise RefusedError(NO_ANSWER, "its server does not answer") from error
        except (KeyError, TypeError, ValueError) as error:
            raise RefusedError(_BAD_REPLY, "its reply is not in Ollama's format") from error
        raise RefusedError(reply.status_code, reply.text, reply.headers.get("retry-after", ""))

    return RemoteEmbedder(name, request)


def openai(name: str) -> RemoteEmbedder:
    """The address comes from the environment, with its key, and never from the database."""
    if not (url := os.environ.get("OPENAI_BASE_URL")):
        raise Error(
            f"the embedder {name} needs the address of its server",
            "Set OPENAI_BASE_URL, such as http://localhost:8000/v1, and OPENAI_API_KEY if needed.",
        )
    server = OpenAIServer(url, "OPENAI_BASE_URL", "OPENAI_API_KEY", timeout=300)
    model = name.removeprefix("openai:")
    is_voyage = model.rpartition("/")[2].lower().startswith("voyage")

    def request(texts: list[str], role: Role) -> list[object]:
        body = {"model": model, "input": texts} | ({"input_type": role} if is_voyage else {})
        try:
            reply = server.post("/embeddings", body)
            items = sorted(reply["data"], key=lambda item: item.get("index", 0))
            return [item.get("embedding") for item in items]
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise RefusedError(_BAD_REPLY, "its reply is not in OpenAI's format") from error

    return RemoteEmbedder(name, request)
