"""The PostgreSQL server that ragsql runs for a user who brings none.

One open handle on the server's folder does two jobs. It carries a lock that every server process
inherits, so the lock is free exactly when nothing runs or is starting, whatever a stale pid file
says. And it lets the server reach its data through /proc, even under a folder that only root may
enter, or one whose name pg_ctl's shell would mangle.
"""

import hashlib
import logging
import os
import secrets
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import psycopg
from psycopg import sql

from ragsql import settings
from ragsql.errors import UnavailableError
from ragsql.local import conda, preparation, upgrade

log = logging.getLogger(__name__)

MAJOR_VERSION = 18
OWNER = "ragsql"
SUPERUSER = "postgres"
PATIENCE = 300.0  # Seconds. Recovery after a crash in a large load takes a while.

_SETUP = f"""\
create role {OWNER} login createrole createdb
create database ragsql owner {OWNER}
"""


def program(name: str, major_version: int) -> Path:
    specs = f"postgresql={major_version}", "pgvector>=0.8"
    return conda.install(f"postgresql-{major_version}", *specs) / name


class Server:
    def __init__(self, home: Path | None = None, major_version: int = MAJOR_VERSION) -> None:
        if sys.platform == "win32":
            raise UnavailableError(
                "the embedded server does not run on Windows", "Pass --database URL, or use WSL."
            )
        self.folder = (home or settings.home()) / "postgres"
        self.data = self.folder / "data"
        self.log_file = self.folder / "server.log"
        self._prepared = self.data / "ragsql_prepared"
        with suppress(OSError):  # A data folder stays on the version that made it.
            major_version = int((self.data / "PG_VERSION").read_text())
        self.major_version = major_version

    def program(self, name: str) -> Path:
        return program(name, self.major_version)

    @property
    def sockets(self) -> Path:
        """The private folder of the socket, whose path must fit in about 100 bytes."""
        path = os.fsencode(self.folder)
        if len(path) < 80 and b"," not in path:
            return self.folder
        return Path(f"/tmp/ragsql-{hashlib.sha256(path).hexdigest()[:16]}")

    @property
    def port(self) -> int:
        """The port that the server last ran on. It names the socket too."""
        with suppress(OSError, IndexError, ValueError):
            return int(self._pid_file()[3])
        return 5432

    @property
    def pid(self) -> int | None:
        """The server's process, if it accepts connections."""
        with suppress(OSError, ValueError):
            if _accepts(self.url()):
                return int(self._pid_file()[0])
        return None

    def url(self, user: str = OWNER) -> str:
        host = quote(os.fsencode(self.sockets))
        return f"postgresql://{quote(user)}@/ragsql?host={host}&port={self.port}"

    def start(self, port: int | None = None) -> str:
        """The URL of the running server. If this call starts it, `port` opens it to loopback."""
        is_new = not os.path.exists(self.data)
        deadline = time.monotonic() + PATIENCE
        while not self.pid:
            self.program("postgres")
            with self._lock() as handle:
                if handle is not None:
                    self._launch(handle, port)
                elif time.monotonic() > deadline:
                    raise self._failure("does not answer")
                else:
                    time.sleep(0.05)
        if not self._prepared.exists():
            self._prepare(is_new)
        return self.url()

    def stop(self) -> bool:
        """Whether there was a server to stop."""
        if not (pid := self.pid):
            return False
        os.kill(pid, signal.SIGINT)
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            with self._lock() as handle:
                if handle is not None or self.pid not in (None, pid):
                    return True
            time.sleep(0.05)
        raise self._failure("does not stop")

    def open_port(self, port: int) -> str:
        """Listen on loopback too, until the server stops. Returns a URL with the password."""
        if self.pid and (self.port, self._pid_file()[5]) != (port, "127.0.0.1"):
            self.stop()
        with psycopg.connect(self.start(port), autocommit=True) as connection:
            file = self.folder / "password"
            if not file.exists():
                file.write_text(secrets.token_urlsafe(24))
            password = file.read_text()
            connection.execute(sql.SQL("alter role current_user password {}").format(password))
        return f"postgresql://{OWNER}:{password}@127.0.0.1:{port}/ragsql"

    def _pid_file(self) -> list[str]:
        return (self.data / "postmaster.pid").read_text(errors="replace").split("\n")

    @contextmanager
    def _lock(self) -> Iterator[int | None]:
        """A handle on the folder if no server has it, else None."""
        import fcntl

        try:
            self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            _make_private(self.folder)
            handle = os.open(self.folder, os.O_RDONLY)
        except OSError as error:
            raise UnavailableError(
                f"can't use {self.folder}: {error.strerror}",
                "Set RAGSQL_HOME to a folder of your own.",
            ) from error
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            yield None
        else:
            yield handle
        finally:
            os.close(handle)

    def _launch(self, handle: int, port: int | None) -> None:
        folder = Path(f"/proc/self/fd/{handle}") if sys.platform == "linux" else self.folder
        if not self.data.exists():
            self._initialize(handle, folder)
        elif not self._prepared.exists():
            upgrade.add_missing_settings(self.data)
        _make_private(self.sockets)
        for stale in (self.data / "postmaster.pid", *self.sockets.glob(".s.PGSQL.*")):
            stale.unlink(missing_ok=True)

        sockets = folder if self.sockets == self.folder else self.sockets
        options = shlex.join(
            ["-k", f'"{sockets}"', "-h", "127.0.0.1" if port else "", "-p", str(port or 5432)]
        )
        self._run(
            handle,
            *("pg_ctl", "start", "-D", folder / "data", "-l", folder / self.log_file.name),
            *("-t", str(int(PATIENCE)), "-o", options),
        )

    def _initialize(self, handle: int, folder: Path) -> None:
        """Builds the data folder under another name, so that half of one is never started."""
        log.info("Creating the database in %s", self.folder)
        shutil.rmtree(self.folder / "new", ignore_errors=True)
        locale = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
        self._run(
            handle,
            *("initdb", "-D", folder / "new", "-U", SUPERUSER, "-E", "UTF8", "--locale", locale),
            *("--auth-local=trust", "--auth-host=scram-sha-256"),
        )
        preparation.add_settings(self.folder / "new")
        single: list[str | Path] = ["--single", "-D", folder / "new", "-c", "exit_on_error=on"]
        self._run(handle, "postgres", *single, "postgres", script=_SETUP)
        (self.folder / "new").rename(self.data)

    def _prepare(self, is_new: bool) -> None:
        """The part of a data folder's set-up, or of its upgrade, that takes a running server."""
        try:
            preparation.prepare_databases(self.url(SUPERUSER))
            if not is_new:
                upgrade.add_missing_settings(self.data)  # If it was running, for its next start.
                upgrade.renumber_pgvector(self.url(SUPERUSER))
        except psycopg.Error as error:
            raise self._failure(f"could not be set up: {error}") from error
        self._prepared.touch()

    def _run(self, handle: int, name: str, *arguments: str | Path, script: str = "") -> None:
        user, group = _account() if settings.is_root() else (None, None)
        try:
            result = subprocess.run(
                [self.program(name), *arguments],
                input=script.encode(),
                capture_output=True,
                cwd="/",
                env={"PATH": os.defpath},
                pass_fds=[handle],
                user=user,
                group=group,
                extra_groups=[] if user else None,
                start_new_session=True,
            )
        except OSError as error:
            raise UnavailableError(
                f"can't run {self.program(name)}: {error.strerror}",
                "It runs unprivileged: set RAGSQL_CACHE to a folder that all users can read.",
            ) from error
        if result.returncode:
            is_logged = name == "pg_ctl" and self.log_file.exists()
            output = self.log_file.read_bytes() if is_logged else result.stderr
            ending = " ".join(output.decode(errors="replace").splitlines()[-3:])
            raise self._failure(f"did not start: {ending}")

    def _failure(self, what: str) -> UnavailableError:
        return UnavailableError(
            f"the embedded database {what}", f"See {self.log_file}, or pass --database URL."
        )


def _accepts(url: str) -> bool:
    """A ping holds the GIL, so it would stop every thread while a server hangs."""
    try:
        psycopg.connect(url).close()
    except psycopg.errors.ConnectionTimeout:
        return False
    except psycopg.OperationalError:  # It may refuse only this role, or be full.
        return psycopg.pq.PGconn.ping(url.encode()) == psycopg.pq.Ping.OK
    return True


def _account() -> tuple[int, int]:
    """The user and group that the server runs as. PostgreSQL refuses root."""
    import pwd

    if not settings.is_root():
        return os.geteuid(), os.getegid()
    nobody = pwd.getpwnam("nobody")
    return nobody.pw_uid, nobody.pw_gid


def _make_private(folder: Path) -> None:
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.stat()
    if status.st_uid == 0 and settings.is_root():
        os.chown(folder, *_account())
    elif status.st_uid != _account()[0]:
        raise UnavailableError(
            f"{folder} belongs to another user", "Set RAGSQL_HOME to a folder of your own."
        )
