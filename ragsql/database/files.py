"""Writing a backup or an export, so that its name never stands for half a file."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from ragsql.errors import Error

_UNFINISHED = ".ragsql-unfinished-"


@contextmanager
def replacing(file: Path, kind: str, is_of_kind: Callable[[bytes], bool]) -> Iterator[Path]:
    """A private file to write, which takes the name once it is whole.

    It replaces only an empty file, or one whose first bytes show it to be of its own kind.
    """
    try:
        if file.exists() and not (file.is_file() and _is_replaceable(file, is_of_kind)):
            raise Error(f"{file} exists, and is no {kind}", "Choose another name.")
        with _partial_file(file.parent) as partial:
            yield partial
            with partial.open("r+b") as written:
                os.fsync(written)
            partial.replace(file)
    except OSError as error:
        raise Error(f"can't write {file}: {error.strerror}", "Choose another place.") from error


def _is_replaceable(file: Path, is_of_kind: Callable[[bytes], bool]) -> bool:
    with file.open("rb") as old:
        return not (start := old.read(100)) or is_of_kind(start)


@contextmanager
def _partial_file(parent: Path) -> Iterator[Path]:
    """It is locked while it is in use. Those that killed runs have left are deleted."""
    for left in list(parent.glob(f"{_UNFINISHED}*/backup")):
        with suppress(OSError):  # Its run goes on, or it is another user's.
            with FileLock(left.with_name("lock"), timeout=0):
                left.unlink()
            shutil.rmtree(left.parent)
    with (
        tempfile.TemporaryDirectory(prefix=_UNFINISHED, dir=parent) as folder,
        FileLock(Path(folder) / "lock"),
    ):
        (partial := Path(folder) / "backup").touch(0o600)
        yield partial
