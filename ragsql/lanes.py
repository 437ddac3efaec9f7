"""Running blocking code for a coroutine, on a thread that can call back into the event loop.

This is how the async client is the sync one: embedding and chat models block in any case.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar, copy_context
from typing import Any, Self, TypeVar

T = TypeVar("T")

current: ContextVar["Lane | None"] = ContextVar("lane", default=None)
# It is told, in words, of each long wait of the work that runs in this context.
listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)

_NAME = "ragsql lane"


class Lane:
    """One thread, on which calls run in order, with the caller's context variables."""

    def __init__(self) -> None:
        self._loop, self._thread = asyncio.get_running_loop(), ThreadPoolExecutor(1, _NAME)
        self._context = copy_context()
        self._context.run(current.set, self)
        self.is_cancelled = self._is_borrowing = False
        self._stops: list[Callable[[], object]] = []
        self._stopping = threading.Lock()

    async def run(self, work: Callable[[], T]) -> T:
        """A thread can't be stopped. If this is cancelled, what the work waits for is stopped,
        and it borrows no more."""
        try:
            return await self._loop.run_in_executor(self._thread, self._context.run, work)
        except asyncio.CancelledError:
            self.is_cancelled = True
            threading.Thread(target=self._stop).start()
            while self._is_borrowing:
                with suppress(asyncio.CancelledError):
                    await asyncio.sleep(0.005)
            raise

    async def finish(self, work: Callable[[], object]) -> None:
        """Like `run`, but after a cancellation it does not wait for its turn."""
        if self.is_cancelled:
            self._thread.submit(self._context.run, work)
        else:
            await self.run(work)

    @contextmanager
    def borrowing(self) -> Iterator[None]:
        """Around each use of what the caller owns, such as a connection that it may lend to
        another request as soon as it is cancelled."""
        self._is_borrowing = True
        try:
            if self.is_cancelled:
                raise asyncio.CancelledError
            yield
        finally:
            self._is_borrowing = False

    @contextmanager
    def stoppable(self, stop: Callable[[], object]) -> Iterator[None]:
        """Around a wait that `stop` can end from another thread. It is never called afterwards."""
        with self._stopping:
            self._stops.append(stop)
        try:
            yield
        finally:
            with self._stopping:
                self._stops.remove(stop)

    def _stop(self) -> None:
        with self._stopping:
            for stop in self._stops:
                with suppress(Exception):  # It may have ended by itself.
                    stop()

    def wait(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """From the thread, runs a coroutine on the caller's loop."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown(wait=False)


async def in_thread(work: Callable[[], T]) -> T:
    with Lane() as lane:
        return await lane.run(work)


def stoppable(stop: Callable[[], object]) -> AbstractContextManager[None]:
    return lane.stoppable(stop) if (lane := current.get()) else nullcontext()


def waiting(text: str) -> None:
    """Says what the work is about to wait for, or ends it if its caller has left."""
    if is_cancelled():
        raise asyncio.CancelledError
    if tell := listener.get():
        tell(text)


async def ended(seconds: float) -> None:
    """Waits a while for all lanes, as cancelled work may still be tidying up."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and any(_NAME in t.name for t in threading.enumerate()):
        await asyncio.sleep(0.02)


def is_cancelled() -> bool:
    return bool((lane := current.get()) and lane.is_cancelled)
