"""What a search asks of an embedder's server. Someone is waiting, so it has a time limit."""

import logging
import math
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ragsql.errors import OutageError, UsageError
from ragsql.models import embedders

if TYPE_CHECKING:
    from ragsql.models.embedders.vectors import Vectors

log = logging.getLogger(__name__)

T = TypeVar("T")

PATIENCE = 5.0  # Seconds for which a search waits for a server that was well.
BRIEFLY = 1.0  # And for one that was not.
REST = 5.0  # Seconds between two tries of that one.
_SETTING = "RAGSQL_EMBEDDER_TIMEOUT"


def embed_query(name: str, text: str) -> "Vectors":
    """The vector from an embedder on a server, or else `OutageError` within seconds."""
    import_module("ollama" if name.startswith("ollama:") else "openai")  # No fault of the server's.
    return _breaker(name).call(
        lambda: embedders.load(name).embed_query(text),
        OutageError(
            f"the embedder {name} did not answer in time",
            f"Check its server. If that is only slow, raise {_SETTING}.",
        ),
    )


def folder(name: str, revision: str | None) -> Path:
    """That of a local embedder, which is downloaded, or else `OutageError` within seconds."""
    import_module("huggingface_hub.file_download")
    return _breaker(name).call(
        lambda: embedders.folder(name, revision),
        OutageError(f"the embedder {name} is not downloaded yet", "To get it, run: ragsql fetch"),
    )


class Breaker:
    """A circuit breaker. During an outage, calls fail at once, but for a brief try now and then.

    Work that is given up goes on, so a server finishes loading its model, and a download ends.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._lock = threading.Lock()
        self._outage: OutageError | None = None
        self._next_try = 0.0

    def call(self, work: Callable[[], T], if_late: OutageError) -> T:
        wait = patience = _patience()
        with self._lock:
            if self._outage:
                if time.monotonic() < self._next_try:
                    raise OutageError(self._outage.message, self._outage.hint)
                wait = min(BRIEFLY, patience)
                self._next_try = time.monotonic() + wait + REST
        result: Future[T] = Future()
        threading.Thread(target=self._run, args=[work, result, patience], daemon=True).start()
        try:
            return result.result(wait)
        except (OutageError, TimeoutError) as error:
            outage = error if isinstance(error, OutageError) else if_late
        with self._lock:
            if not self._outage:
                log.warning("Warning: %s", outage)
            self._outage, self._next_try = outage, time.monotonic() + REST
        raise outage

    def _run(self, work: Callable[[], T], result: Future[T], patience: float) -> None:
        """Any other answer in good time ends an outage, even one such as "wrong key"."""
        deadline = time.monotonic() + patience
        try:
            value = work()
        except OutageError as outage:
            result.set_exception(outage)
        except BaseException as error:
            self._end_outage(deadline)
            result.set_exception(error)
        else:
            self._end_outage(deadline)
            result.set_result(value)

    def _end_outage(self, deadline: float) -> None:
        with self._lock:
            if self._outage and time.monotonic() < deadline:
                log.info("The embedder %s answers again.", self._name)
                self._outage = None


_breaker = cache(Breaker)


def _patience() -> float:
    with suppress(ValueError):
        if 0 < (seconds := float(os.environ.get(_SETTING) or PATIENCE)) < math.inf:
            return min(seconds, threading.TIMEOUT_MAX)
    raise UsageError(f"{_SETTING} is not a number of seconds", "Set it to one such as 20.")
