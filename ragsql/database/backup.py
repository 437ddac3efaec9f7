"""Backups, as pg_dump archives."""

import tempfile
from pathlib import Path

from ragsql.database.connection import Database
from ragsql.database.programs import Programs
from ragsql.errors import Error
from ragsql.local.postgres import SUPERUSER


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
        with tempfile.TemporaryDirectory(dir=file.parent) as folder:
            (partial := Path(folder) / "backup").touch(0o600)
            # Vectors barely shrink at the slower levels of compression.
            options = "--format=custom", "--compress=1", f"--file={partial}"
            programs.run("pg_dump", *source, *options, hint="No backup was written.")
            partial.replace(file)
    except OSError as error:
        raise Error(f"can't write {file}: {error.strerror}", "Choose another place.") from error


def _holds_something_else(file: Path) -> bool:
    if not file.is_file():
        return file.exists()
    with file.open("rb") as old:
        return old.read(5) not in (b"", b"PGDMP")
