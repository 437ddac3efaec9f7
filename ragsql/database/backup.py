"""Backups, as pg_dump archives."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from ragsql.database.connection import Database
from ragsql.database.programs import Programs
from ragsql.errors import Error
from ragsql.local.postgres import SUPERUSER

_UNFINISHED = ".ragsql-unfinished-"


def backup(database: Database, file: Path) -> None:
    """An older backup of that name is replaced, and only by a whole one."""
    programs = Programs(database)
    if database.server:  # Nobody else backs this one up. A superuser can read all its tables.
        source = [f"--dbname={database.server.url(SUPERUSER)}"]
    else:
        source = [programs.target, "--schema=ragsql"]
    try:
        if _holds_something_else(file):
            raise Error(f"{file} exists, and is no backup", "Choose another name.")
        with _partial_file(file.parent) as partial:
            # Vectors barely shrink at the slower levels of compression.
            options = "--format=custom", "--compress=1", f"--file={partial}"
            programs.run("pg_dump", *source, *options, hint="No backup was written.")
            partial.replace(file)
    except OSError as error:
        raise Error(f"can't write {file}: {error.strerror}", "Choose another place.") from error


@contextmanager
def _partial_file(parent: Path) -> Iterator[Path]:
    """A private file, locked while it is in use. Those that killed runs have left are deleted."""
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


def _holds_something_else(file: Path) -> bool:
    if not file.is_file():
        return file.exists()
    with file.open("rb") as old:
        return old.read(5) not in (b"", b"PGDMP")
