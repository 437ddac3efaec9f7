"""Following paths as they change."""

import logging
import os
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace

import watchfiles

from ragsql.errors import Error, UsageError
from ragsql.ingest.finding import places
from ragsql.ingest.paths.memory import stored_paths
from ragsql.ingest.paths.request import Request
from ragsql.ingest.report import IngestReport
from ragsql.ingest.syncing import runs
from ragsql.storage.collection import Collection

log = logging.getLogger(__name__)

TICK_SECONDS = 1.0
# Then everything is looked at: web pages, and files on drives that send no events.
FULL_RUN_SECONDS = 3600.0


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
    with closing(_changes(collection, request, stop)) as changes:
        for changed in changes:
            waiting = None if waiting is None or changed is None else waiting | changed
            if waiting == set():
                continue
            try:
                report = runs.run(
                    collection, request if is_first else replace(repeat, changed=waiting)
                )
            except Error as error:  # The database or the embedder may come back.
                if is_first:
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
    """
    roots: list[str] = []
    while not stop.is_set():
        identities = _identities(roots := _roots(collection, request, roots))
        end = time.monotonic() + FULL_RUN_SECONDS
        with closing(_events(roots, identities, stop)) as events:
            next(events, None)  # This starts the watch, so an edit during the run is not lost.
            yield None
            for batch in events:
                is_removed = any(
                    c == watchfiles.Change.deleted and at in identities for c, at in batch
                )
                now = _identities(_roots(collection, request, roots))
                if is_removed or now != identities or time.monotonic() > end:
                    break
                yield {at for _, at in batch}


def _events(
    roots: list[str], identities: dict[str, object], stop: threading.Event
) -> Generator[set[tuple[watchfiles.Change, str]]]:
    wanted, folders = set(roots), [at for at, identity in identities.items() if identity]

    def concerns(_: watchfiles.Change, at: str) -> bool:
        is_gits = ".git" in at.split(os.sep)
        return at in identities or not (is_gits or wanted.isdisjoint(places.upwards(at)))

    with suppress(FileNotFoundError):  # One has gone just now, which the next tick finds.
        if folders:
            yield from watchfiles.watch(
                *folders,
                watch_filter=concerns,
                stop_event=stop,
                yield_on_timeout=True,
                rust_timeout=int(TICK_SECONDS * 1000),
                recursive=any(map(os.path.isdir, roots)),
                ignore_permission_denied=True,
            )
    while not stop.wait(TICK_SECONDS):
        yield set()


def _roots(collection: Collection, request: Request, before: list[str]) -> list[str]:
    """With none named, those that are remembered now: another run may add one at any time."""
    if request.places is not None:
        return request.places
    with suppress(Error):  # The run reports it.
        return [p.location for p in stored_paths(collection) if not places.is_address(p.location)]
    return before


def _identities(roots: list[str]) -> dict[str, object]:
    """Of each folder to watch. A file is watched through its own, since editors replace it."""
    found: dict[str, object] = {}
    for root in roots:
        folder = root if os.path.isdir(root) else os.path.dirname(root)
        found[folder] = None
        with suppress(OSError):
            found[folder] = (status := os.stat(folder)).st_dev, status.st_ino
    return found
