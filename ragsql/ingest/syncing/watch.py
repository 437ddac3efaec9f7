"""Following files as they change."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import watchfiles

from ragsql.errors import Error
from ragsql.ingest.report import IngestReport

log = logging.getLogger(__name__)


def watch(
    roots: Sequence[Path],
    sync: Callable[[set[Path] | None], IngestReport],
    stop: threading.Event | None = None,
) -> Iterator[IngestReport]:
    """A report of the first run, then one for each that a change sets off."""
    # A file is watched through its folder, since editors save by replacing it.
    folders = {root if root.is_dir() else root.parent for root in roots}
    events = watchfiles.watch(
        *folders,
        watch_filter=lambda _, path: any(_concerns(Path(path), root) for root in roots),
        stop_event=stop,
        yield_on_timeout=True,
        rust_timeout=1000,
        recursive=any(root.is_dir() for root in roots),
        ignore_permission_denied=True,
    )
    # The watch starts with the first event, so an edit made during the first run is not lost.
    next(events, None)
    yield sync(None)

    waiting: set[Path] = set()
    last_error = None
    for changes in events:
        waiting |= {Path(path) for _, path in changes}
        if not waiting:
            continue
        try:
            report = sync(waiting)
        except Error as error:  # The folder or the database may come back.
            if str(error) != last_error:
                log.warning("%s Trying again.", last_error := str(error))
        else:
            waiting, last_error = set(), None
            yield report


def _concerns(path: Path, root: Path) -> bool:
    return path.is_relative_to(root) and ".git" not in path.relative_to(root).parts
