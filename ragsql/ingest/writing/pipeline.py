"""Drafts go in one by one, and are embedded and stored in batches, behind the caller's back."""

import os
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Self

from ragsql.errors import Error, UnavailableError
from ragsql.ingest.report import IngestReport, Problem
from ragsql.ingest.writing.chunking import Span
from ragsql.ingest.writing.drafts import Draft
from ragsql.ingest.writing.writer import Embedded, Writer, tally

_BATCH_CHUNKS = 256  # One transaction, and so the most work that a crash undoes.

Batch = list[tuple[Draft, list[Span]]]
Callback = Callable[[], None]


class Pipeline:
    """While one batch has the model, others are written and the caller reads the next."""

    def __init__(
        self, writer: Writer, report: IngestReport, advance: Callable[[float], None]
    ) -> None:
        self._writer, self._report, self._advance = writer, report, advance
        self._width = min(max((os.cpu_count() or 1) // 2 + 1, 2), 8)
        self._threads = ThreadPoolExecutor(self._width)
        self._running: deque[tuple[Future[list[str | Problem]], list[Callback]]] = deque()
        self._stopping = threading.Event()
        self._batch: Batch = []
        self._callbacks: list[Callback] = []
        self._chunks, self._work = 0, 0.0

    def add(self, draft: Draft, work: float) -> None:
        """`work` is the draft's share of what `advance` is told, in any unit."""
        self._batch.append((draft, cut := self._writer.cut(draft)))
        self._chunks += len(cut)
        self._work += work
        if self._chunks >= _BATCH_CHUNKS:
            self._submit()
            self._collect(leaving=self._width)

    def then(self, callback: Callback) -> None:
        """Calls it, on the caller's thread, once the report has every draft added so far."""
        if self._batch:
            self._callbacks.append(callback)
        elif self._running:
            self._running[-1][1].append(callback)
        else:
            callback()

    def flush(self) -> None:
        self._submit()
        self._collect(leaving=0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._threads.shutdown(cancel_futures=True)

    def _submit(self) -> None:
        if self._batch:
            per_chunk = self._work / max(self._chunks, 1)
            future = self._threads.submit(self._process, self._batch, per_chunk)
            self._running.append((future, self._callbacks))
        self._batch, self._callbacks, self._chunks, self._work = [], [], 0, 0.0

    def _collect(self, leaving: int) -> None:
        while len(self._running) > leaving or (self._running and self._running[0][0].done()):
            future, callbacks = self._running.popleft()
            tally(self._report, future.result())
            self._report.embedded = self._writer.embedded
            for callback in callbacks:
                callback()

    def _process(self, batch: Batch, work_per_chunk: float) -> list[str | Problem]:
        def advance(chunks: int) -> None:
            if self._stopping.is_set():
                raise CancelledError
            self._advance(chunks * work_per_chunk)

        embedded, problems = list[Embedded](), list[Problem]()
        try:
            for (draft, _), result in zip(
                batch, self._writer.embed_each(batch, advance), strict=True
            ):
                if isinstance(result, Error):
                    problems.append(Problem(draft.uri, str(result)))
                else:
                    embedded.append(result)
        finally:  # Vectors may cost money, so they are kept after an outage or Ctrl-C too.
            outcomes = self._store(embedded) if embedded else []
        return [*outcomes, *problems]

    def _store(self, embedded: list[Embedded]) -> list[str | Problem]:
        try:
            outcomes = self._writer.store(embedded)
        except UnavailableError:
            raise
        except Error as error:
            if len(embedded) == 1:
                return [Problem(embedded[0].draft.uri, str(error))]
            return [outcome for item in embedded for outcome in self._store([item])]
        self._writer.upkeep.after_batch()
        return [*outcomes]
