"""Backups of the schema `ragsql`, as pg_dump archives."""

import logging
import re
import subprocess
import tempfile
from pathlib import Path
from typing import IO

from psycopg import sql

from ragsql.database import schema
from ragsql.database.connection import Database
from ragsql.database.programs import Programs
from ragsql.errors import Error

log = logging.getLogger(__name__)


def backup(database: Database, file: Path) -> None:
    """An older file of that name is replaced only by a whole backup."""
    programs = Programs(database)
    try:
        with tempfile.TemporaryDirectory(dir=file.parent) as folder:
            (partial := Path(folder) / "backup").touch(0o600)
            dump = [programs.target, "--schema=ragsql", "--format=custom", f"--file={partial}"]
            dump.append("--compress=1")  # Vectors barely shrink at the slower levels.
            _run(programs, "pg_dump", *dump, hint="Back up as the owner of the schema ragsql.")
            partial.replace(file)
    except OSError as error:
        raise Error(f"can't write {file}: {error.strerror}", "Choose another place.") from error


def restore(database: Database, file: Path) -> None:
    """All or nothing. The server may have other roles, and pgvector in another schema."""
    programs = Programs(database)

    def section(name: str, into: IO[bytes] | None = None) -> str:
        options = "--no-owner", "--no-tablespaces", f"--section={name}", "--file=-"
        return _run(programs, "pg_restore", *options, file, into=into, hint=_WHICH_FILE)

    listing = _run(programs, "pg_restore", "--list", file, hint=_WHICH_FILE)
    if not (owner := re.search(r" SCHEMA - ragsql (.+)", listing)):
        raise Error(f"{file} holds no ragsql data", _WHICH_FILE)
    _require_no_data(database)
    before, after = _adapted(database, section("pre-data"), section("post-data"))
    adopt = sql.SQL("update ragsql.sessions set owner = current_user where owner = {};")

    with tempfile.NamedTemporaryFile(buffering=0) as script:
        script.write(f"drop schema if exists ragsql cascade;\n{before}".encode())
        section("data", into=script)
        script.write(f"{_INDEX_MEMORY}{after}{adopt.format(owner[1]).as_string()}".encode())
        options = "--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1"
        hint = "Nothing was changed. Restore as the owner of the database."
        _run(programs, "psql", programs.target, *options, "--file", script.name, hint=hint)
    schema.migrate(database)
    database.vacuum([row["name"] for row in database.rows(_TABLES)])


_WHICH_FILE = "Name a file that `ragsql db backup` wrote."
# One process builds the indexes, since parallel ones outgrow a container's shared memory.
_INDEX_MEMORY = (
    "set local maintenance_work_mem = '1GB'; set local max_parallel_maintenance_workers = 0;\n"
)
_TABLES = "select 'ragsql.' || tablename as name from pg_tables where schemaname = 'ragsql'"


def _require_no_data(database: Database) -> None:
    if database.rows(_TABLES) and database.value(
        "select exists (select from ragsql._collections) or exists (select from ragsql.sessions)"
    ):
        raise Error(
            "this database has collections or sessions already",
            "Restore into a new database, or set RAGSQL_HOME to a new folder.",
        )


def _adapted(database: Database, *scripts: str) -> list[str]:
    with database.transaction() as cursor:
        new = schema.require_pgvector(cursor)
        roles = cursor.execute("select quote_ident(rolname) as name from pg_roles").fetchall()
    known = {"PUBLIC", *(role["name"] for role in roles)}
    old = re.findall(r"embedding (.+)\.halfvec", scripts[0])[0]
    missing = set(re.findall(r"(?m)^GRANT .* TO (.+);$", "".join(scripts))) - known
    for role in sorted(missing):
        log.warning("Role %s is not on this server, so its grants are left out.", role)

    def adapted(line: str) -> str:
        # An older server than the programs lacks this setting.
        if line.startswith("SET transaction_timeout") or (
            line.startswith("GRANT") and any(line.endswith(f" TO {role};") for role in missing)
        ):
            return ""
        if line.startswith("    SET search_path TO 'ragsql'"):
            return f"    SET search_path TO ragsql, {new}, pg_temp"
        return re.sub(rf"(?<!\w){re.escape(old)}\.", lambda _: f"{new}.", line)

    return ["\n".join(map(adapted, script.split("\n"))) for script in scripts]


def _run(
    programs: Programs, name: str, *arguments: str | Path, hint: str, into: IO[bytes] | None = None
) -> str:
    result = subprocess.run(
        [programs.path(name), *arguments],
        env=programs.environment,
        stdin=subprocess.DEVNULL,
        stdout=into or subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    )
    if result.returncode:
        reasons = re.findall(r"(?i)error: +(.*)", result.stderr) or [result.stderr]
        raise Error(f"{name} failed: {reasons[0]}", hint)
    return result.stdout or ""
