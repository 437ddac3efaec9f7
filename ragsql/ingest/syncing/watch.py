"""Following paths as they change."""

import logging
import os
import stat
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace

import watchfiles

from ragsql.errors import Error, ReplacedError, UsageError
from ragsql.ingest.finding import places
from ragsql.ingest.paths.request import Request
from ragsql.ingest.report import IngestReport
from ragsql.ingest.syncing import runs
from ragsql.storage import statements as sql
from ragsql.storage.collection import Collection

log = logging.getLogger(__name__)

TICK_SECONDS = 1.0
# Then everything is looked at: web pages, and files on drives that send no events.
FULL_RUN_SECONDS = 3600.0
_REPLACED = 'Collection "%s" has been replaced. The watch keeps to the paths that it now remembers.'


def watch(
    collection: Collection, request: Request, stop: threading.Event
) -> Iterator[IngestReport]:
    """A report of the first run, then one for each that a change sets off."""
    if any(map(places.is_address, request.places or ())):
        hint = "Ingest it once. Then `ragsql ingest --watch`, with no path, renews it every hour."
        raise UsageError("a web address can't be watched", hint)
    if request.options.get("dry_run") or request.options.get("prune_all"):
        hint = "Run that once, and then start the watch."
        raise UsageError("a watch can't be a dry run, or allow every mass deletion", hint)
    return _reports(collection, replace(request, options=request.options | {"ask": None}), stop)


def _reports(
    collection: Collection, request: Request, stop: threading.Event
) -> Iterator[IngestReport]:
    repeat = Request(request.places, {}, {"mirror": request.options.get("mirror", False)}, True)
    waiting: set[str] | None = set()  # None stands for everything.
    is_first, last_error = True, None
    last_id: int | None = None
    with closing(_changes(collection, request, stop)) as changes:
        for changed in changes:
            with suppress(Error):  # A run reports it.
                before, last_id = last_id, collection.setup().id
                if before not in (None, last_id):
                    log.warning(_REPLACED, collection.name)
                    changed = None
            waiting = None if waiting is None or changed is None else waiting | changed
            if waiting == set():
                continue
            try:
                report = runs.run(
                    collection, request if is_first else replace(repeat, changed=waiting)
                )
            except Error as error:  # The database or the embedder may come back.
                if is_first and not (isinstance(error, ReplacedError) and collection.exists()):
                    raise
                if str(error) != last_error:
                    log.warning("%s Trying again.", last_error := str(error))
            else:
                waiting, is_first, last_error = set(), False, None
                yield report


def _changes(
    collection: Collection, request: Request, stop: threading.Event
) -> Generator[set[str] | None]:
    """At least once a tick, the places that have changed. None says that any may have.

    The system watches a folder and not its name, so when one is replaced, the watch begins anew.
    A path that is a single file is just looked at, since editors save by replacing it.
    """
    roots: list[str] = []
    while not stop.is_set():
        folders, files = _states(roots := _roots(collection, request, roots))
        end = time.monotonic() + FULL_RUN_SECONDS
        with closing(_events([*folders], stop)) as events:
            next(events, None)  # This starts the watch, so an edit during the run is not lost.
            yield None
            for batch in events:
                before = files
                now, files = _states(roots := _roots(collection, request, roots))
                removed = {at for change, at in batch if change == watchfiles.Change.deleted}
                if now != folders or removed & folders.keys() or time.monotonic() > end:
                    break
                yield {at for _, at in batch} | {at for at, _ in before.items() ^ files.items()}


def _events(
    folders: list[str], stop: threading.Event
) -> Generator[set[tuple[watchfiles.Change, str]]]:
    try:
        if folders:
            yield from watchfiles.watch(
                *folders,
                watch_filter=lambda _, at: ".git" not in at.split(os.sep),
                stop_event=stop,
                yield_on_timeout=True,
                rust_timeout=int(TICK_SECONDS * 1000),
                ignore_permission_denied=True,
            )
    except FileNotFoundError:  # One has gone just now.
        yield from [set(), {(watchfiles.Change.deleted, at) for at in folders}]
    except OSError as error:
        hint = "Raise fs.inotify.max_user_watches, or set WATCHFILES_FORCE_POLLING=true."
        raise Error(f"can't watch the folders: {error}", hint) from error
    while not stop.wait(TICK_SECONDS):
        yield set()


def _roots(collection: Collection, request: Request, before: list[str]) -> list[str]:
    """With none named, those that are remembered now: another run may add one at any time."""
    if request.places is not None:
        return request.places
    with suppress(Error):  # The run reports it.
        return [os.fsdecode(row["location"]) for row in collection.rows(sql.path_locations)]
    return before


def _states(roots: list[str]) -> tuple[dict[str, object], dict[str, object]]:
    """Which folder each root is, or which version of a file, for those that are here."""
    folders, files = dict[str, object](), dict[str, object]()
    for root in roots:
        with suppress(OSError):
            if stat.S_ISDIR((status := os.stat(root)).st_mode):
                folders[root] = status.st_dev, status.st_ino
            else:
                files[root] = status.st_ino, status.st_size, status.st_ctime_ns
    return folders, files
