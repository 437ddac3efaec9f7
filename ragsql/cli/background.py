"""What a command that keeps running does behind its own work: a worker, and watches.

The threads end with the process, which loses nothing: the next run does what is left.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from ragsql.cli import reports
from ragsql.cli.output import say
from ragsql.errors import Error
from ragsql.ingest.report import IngestReport

if TYPE_CHECKING:
    from ragsql.client import Client

_SECONDS_BETWEEN_LOOKS = 10


def start_worker(database: str | None, collection: str | None = None) -> None:
    """It does nothing where this role, or this connection, may not write."""
    _start(_work, _connect(database), collection)


def start_watches(database: str | None) -> None:
    _start(_find_collections, _connect(database))


def _connect(database: str | None) -> "Client":
    """A client of their own, since the command closes its one while they may be at work."""
    from ragsql.client import connect

    return connect(database)


def _start(job: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=job, args=arguments, daemon=True)
    thread.start()
    return thread


def _work(client: "Client", collection: str | None) -> None:
    with suppress(Error):  # It raises only at its start, if it may not write.
        for report in reports.news(IngestReport(), client.work(collection)):
            reports.show_failed(report)


def _find_collections(client: "Client") -> None:
    """One may get its first path at any time. A watch that has failed is begun again."""
    watches: dict[str, threading.Thread] = {}
    while True:
        with suppress(Error):
            for name in (row["collection"] for row in client.collections.status()):
                if not (name in watches and watches[name].is_alive()) and _has_paths(client, name):
                    watches[name] = _start(_watch, client, name)
        time.sleep(_SECONDS_BETWEEN_LOOKS)


def _has_paths(client: "Client", collection: str) -> bool:
    with suppress(Error):  # This role may only read it.
        return bool(client.paths.list(collection))
    return False


def _watch(client: "Client", collection: str) -> None:
    say(f'Watching the paths of "{collection}".')
    try:
        for report in reports.news(IngestReport(), client.watch(None, collection)):
            reports.show_failed(report)
            say(f"{collection}: {reports.summary(report)}")
    except Error as error:
        say(f'Error in "{collection}": {error}')
