"""Backups, as pg_dump archives."""

from pathlib import Path

from ragsql.database.connection import Database
from ragsql.database.files import replacing
from ragsql.database.programs import Programs
from ragsql.local.postgres import SUPERUSER


def backup(database: Database, file: Path) -> None:
    """An older backup of that name is replaced, and only by a whole one."""
    programs = Programs(database)
    if database.server:  # Nobody else backs this one up. A superuser can read all its tables.
        source = [f"--dbname={database.server.url(SUPERUSER)}"]
    else:
        source = [programs.target, "--schema=ragsql"]
    with replacing(file, "backup", lambda start: start.startswith(b"PGDMP")) as partial:
        # Vectors barely shrink at the slower levels of compression.
        options = "--format=custom", "--compress=1", f"--file={partial}"
        programs.run("pg_dump", *source, *options, hint="No backup was written.")
