"""Running native parsers in a child process, where a crash or a hang costs only one file.

multiprocessing, and so pebble, will not do: forking is unsafe beside threads, and spawning runs the
user's script a second time. loky has no time limit, and imports from the working folder.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import IO, cast

from ragsql.errors import Error
from ragsql.ingest.readers import limits
from ragsql.ingest.readers.document import Document, Member
from ragsql.ingest.readers.errors import Unfinished, Unreadable

_lock = threading.Lock()
_children: dict[tuple[int, int], "_Child"] = {}  # A forked process must not share the pipes.
_streams: dict[int, Iterator[object]] = {}  # In a child, by the thread that reads each.


def run(reader: str, content: bytes | str, *more: object, extra_seconds: float = 0) -> Document:
    """Call the function named `module:function` in the child, which is started if need be."""
    return cast(Document, call(reader, content, *more, extra_seconds=extra_seconds))


def call(function: str, content: bytes | str, *more: object, extra_seconds: float = 0) -> object:
    """The same for a function that gives something else."""
    return _call(0, _seconds(len(content)) + extra_seconds, function, content, *more)


def stream(reader: str, source: bytes | Path, *more: object, depth: int) -> Iterator[Member]:
    """The same for a generator. Each depth has its own child, which outlives a member's crash."""
    seconds = _seconds(len(source) if isinstance(source, bytes) else source.stat().st_size)
    step = partial(_call, depth + 1, seconds, f"{__name__}:_step", threading.get_ident())
    member = step(reader, source, *more)
    while member:
        yield cast(Member, member)
        member = step()


def _step(key: int, reader: str | None = None, *arguments: object) -> object:
    members = resolve_name(reader)(*arguments) if reader else _streams.pop(key)
    if member := next(members, None):
        _streams[key] = members
    return member


def _seconds(size: int) -> float:
    return limits.PARSE_SECONDS + limits.PARSE_SECONDS_PER_MB * size / limits.MB


def _call(lane: int, seconds: float, *request: object) -> object:
    with _lock:
        child = _children.get(key := (os.getpid(), lane))
        if child is None or child.process.poll() is not None:
            child = _children[key] = _Child()
        result = child.ask(request, seconds)
    if isinstance(result, Error):
        raise result
    return result


class _Child:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            # -P keeps the working folder, which may be anybody's documents, off the import path.
            [sys.executable, "-P", "-c", f"import {__name__} as m; m.serve({os.getpid()})"],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the parent alone.
        )
        self.requests = cast(IO[bytes], self.process.stdin)
        self.replies = cast(IO[bytes], self.process.stdout)
        atexit.register(self.stop)

    def ask(self, request: object, seconds: float) -> object:
        deadline = time.monotonic() + seconds
        timer = threading.Timer(seconds, self.process.kill)
        timer.daemon = True
        try:
            timer.start()
            _send(self.requests, request)
            return pickle.load(self.replies)
        except (EOFError, OSError, pickle.UnpicklingError):
            self.stop()
            if time.monotonic() >= deadline:
                return Unfinished(f"its parser did not finish in {seconds:.0f} seconds")
            return Unfinished(f"its parser crashed (exit status {self.process.returncode})")
        except BaseException:  # After Ctrl-C, the reply would be taken for the next file's.
            self.stop()
            raise
        finally:
            timer.cancel()

    def stop(self) -> None:
        atexit.unregister(self.stop)
        self.process.kill()
        self.process.wait()
        self.replies.close()
        with suppress(OSError):
            self.requests.close()


def serve(parent: int) -> None:
    """The child's life: answer requests until the parent goes."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a parser prints must not get among the replies.
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    with suppress(EOFError):
        while True:
            _send(replies, _answer(*pickle.load(sys.stdin.buffer)))


def _answer(reader: str, *arguments: object) -> object:
    try:
        return resolve_name(reader)(*arguments)
    except Error as error:
        return error
    except Exception as error:
        return Unreadable(" ".join(f"its parser failed ({type(error).__name__}: {error})".split()))


def _exit_with(parent: int) -> None:
    """A parent that is killed in mid-parse stops nobody. The parsers all let this thread run."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def _send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe)
    pipe.flush()
