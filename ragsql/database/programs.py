"""PostgreSQL's client programs, new enough for the server, and given the password safely."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import IO

from psycopg.conninfo import conninfo_to_dict, make_conninfo

from ragsql.database.connection import Database
from ragsql.database.explanations import locks_hint
from ragsql.errors import Error
from ragsql.local.postgres import MAJOR_VERSION, program


def without_password(url: str) -> str:
    parts = conninfo_to_dict(url)
    return make_conninfo(
        "", **{key: value for key, value in parts.items() if "password" not in key}
    )


class Programs:
    def __init__(self, database: Database) -> None:
        self.target = f"--dbname={without_password(database.url)}"
        password = conninfo_to_dict(database.url).get("password")
        self.environment = {**os.environ, **({"PGPASSWORD": str(password)} if password else {})}
        self._is_embedded = bool(database.server)
        server = database.value("select current_setting('server_version_num')::integer / 10000")
        self._version: int = max(server, MAJOR_VERSION)

    def path(self, name: str) -> str:
        """The installed program if it will do, else conda-forge's."""
        if found := shutil.which(name):
            banner = subprocess.run([found, "--version"], capture_output=True, text=True).stdout
            if (version := re.search(r"\d+", banner)) and int(version[0]) >= self._version:
                return found
        return str(program(name, self._version))

    def run(self, name: str, *arguments: str | Path, hint: str) -> str:
        """Its output. `hint` is for a failure of unknown cause."""
        with self.reading(name, *arguments, hint=hint) as output:
            return output.read().decode(errors="replace").replace(os.linesep, "\n")

    @contextmanager
    def reading(self, name: str, *arguments: str | Path, hint: str) -> Iterator[IO[bytes]]:
        """Its output, as it comes."""
        with self._running([name, *arguments], hint, stdin=DEVNULL, stdout=PIPE) as output:
            yield output

    @contextmanager
    def writing(self, name: str, *arguments: str | Path, hint: str) -> Iterator[IO[bytes]]:
        """Its input. If it stops reading, its own error is raised."""
        with (
            self._running([name, *arguments], hint, stdin=PIPE, stdout=DEVNULL) as pipe,
            suppress(BrokenPipeError),
            pipe,
        ):
            yield pipe

    @contextmanager
    def _running(
        self, line: list[str | Path], hint: str, stdin: int, stdout: int
    ) -> Iterator[IO[bytes]]:
        name, *arguments = line
        with (
            subprocess.Popen(
                [self.path(str(name)), *arguments],
                env=self.environment,
                stdin=stdin,
                stdout=stdout,
                stderr=PIPE,
            ) as process,
            ThreadPoolExecutor(1) as thread,
        ):
            pipe = process.stdin or process.stdout
            assert pipe and process.stderr
            said = thread.submit(process.stderr.read)
            with pipe:
                yield pipe
        if process.returncode:
            errors = said.result().decode(errors="replace")
            reasons = re.findall(r"(?i)error: +([^\r\n]*)", errors) or [errors]
            raise Error(f"{name} failed: {reasons[0]}", self._remedy(errors) or hint)

    def _remedy(self, errors: str) -> str | None:
        remedies = {
            r"No space left|quota exceeded|File too large": "Free some space.",
            r"max_locks_per_transaction": locks_hint(self._is_embedded),
            r"permission denied|must be owner": "Connect as the owner of the database.",
            r"role .* does not exist": "A policy may name it. Create it, and try again.",
            r"already exists": "Rename that, or restore into a new database.",
        }
        return next((fix for cause, fix in remedies.items() if re.search(cause, errors)), None)
