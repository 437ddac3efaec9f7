"""Following every collection's paths, behind a server."""

import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from ragsql.cli import reports
from ragsql.cli.output import say
from ragsql.errors import Error

if TYPE_CHECKING:
    from ragsql.client import Client

_SECONDS_BETWEEN_LOOKS = 10


def start(database: str | None) -> None:
    """The threads end with the process, which loses nothing: the next run does what is left."""
    from ragsql.client import connect

    threading.Thread(target=_find_collections, args=[connect(database)], daemon=True).start()


def _find_collections(client: "Client") -> None:
    """One may get its first path at any time. A watch that has failed is begun again."""
    watches: dict[str, threading.Thread] = {}
    while True:
        with suppress(Error):
            for name in (row["collection"] for row in client.collections.status()):
                if not (name in watches and watches[name].is_alive()) and _has_paths(client, name):
                    watches[name] = threading.Thread(
                        target=_watch, args=[client, name], daemon=True
                    )
                    watches[name].start()
        time.sleep(_SECONDS_BETWEEN_LOOKS)


def _has_paths(client: "Client", collection: str) -> bool:
    with suppress(Error):  # This role may only read it.
        return bool(client.paths.list(collection))
    return False


def _watch(client: "Client", collection: str) -> None:
    from ragsql.ingest.report import IngestReport

    say(f'Watching the paths of "{collection}".')
    try:
        for report in reports.news(IngestReport(), client.watch(None, collection)):
            reports.show_failed(report)
            say(f"{collection}: {reports.summary(report)}")
    except Error as error:
        say(f'Error in "{collection}": {error}')
