"""The first run of a path whose flags nobody wrote down. What it would newly let in may be what
they kept out, so it asks."""

import os
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress

from ragsql.errors import Error
from ragsql.ingest.finding import places
from ragsql.ingest.paths.memory import Memory
from ragsql.ingest.paths.request import Request
from ragsql.ingest.paths.rows import File
from ragsql.ingest.syncing.account import Account, Task, examples
from ragsql.ingest.syncing.intake import Reader
from ragsql.ingest.writing.drafts import Draft

_TRIALS = 10  # Once so many files would give a document, the others need not be read to tell.


def allowed(
    found: dict[Account, list[Task]], memory: Memory, request: Request, language: str
) -> Iterator[Task]:
    """The tasks that may go on."""
    around_flags = {
        up
        for at, path in memory.paths.items()
        if path.flags
        for up in places.upwards(at)
        if up != at
    }
    for account, tasks in found.items():
        if account.path.unknown_before:
            may_lack_flags = account.path.location in around_flags
            doubted = _doubted(account, tasks, may_lack_flags, language)
            held = _held(account, doubted, memory, request)
            yield from (task for task in tasks if task.file not in held)
        else:
            yield from tasks


def _doubted(
    account: Account, tasks: list[Task], may_lack_flags: bool, language: str
) -> list[Task]:
    stored = [task for task in tasks if task.file.documents]
    other_flags = [task for task in stored if task.file.recipe != task.digest]
    new = [task for task in tasks if not task.file.stored_uri]
    last_run = account.path.unknown_before.timestamp() if account.path.unknown_before else 0
    # In a fresh clone every file is new, so their times say nothing.
    is_clone = bool(stored) and all(task.modified > last_run for task in stored)
    if other_flags or may_lack_flags or is_clone:
        return other_flags + _giving_documents(new, language)
    return _maybe_kept_out(new, account, last_run, language)


def _held(account: Account, doubted: list[Task], memory: Memory, request: Request) -> set[File]:
    new = [task.file.uri for task in doubted if not task.file.documents]
    other_flags = [task.file.uri for task in doubted if task.file.documents]
    if not doubted:
        return set()

    at = places.as_text(account.path.location)
    kinds = {"add": new, "read with other flags": other_flags}
    effects = [f"{verb} {examples(uris, 'file')}" for verb, uris in kinds.items() if uris]
    doubt = (
        f"The flags that {at} had before the upgrade are not known, and this run would "
        f"{', and '.join(effects)}."
    )
    if request.allows(doubt, "Go on?"):
        return set()
    command = shlex.join(["ragsql", "ingest", at, "-c", memory.collection.name])
    account.fail(at, f"held back. {doubt} Add the old flags, or else --yes, to: {command}")
    account.is_unsettled = True
    return {task.file for task in doubted}


def _maybe_kept_out(
    new: list[Task], account: Account, last_run: float, language: str
) -> list[Task]:
    """The files that were there at the last run, and newer ones of the same folders or kinds."""
    local = [task for task in new if task.file.location]
    old = _giving_documents((t for t in local if _arrival(t) <= last_run), language)
    stored = [file.location for file in account.files if file.location]
    absent = [str(task.file.location) for task in old]
    kinds = {*map(_suffix, absent)} - {*map(_suffix, stored)}
    balance = Counter(map(os.path.dirname, absent))
    balance.subtract(map(os.path.dirname, stored))

    def is_like_them(at: str) -> bool:
        nearest = next((balance[up] for up in places.upwards(at) if up in balance), 0)
        return nearest > 0 or _suffix(at) in kinds

    return old + [t for t in local if _arrival(t) > last_run and is_like_them(str(t.file.location))]


def _arrival(task: Task) -> float:
    """By when it was there. A folder's time changes when a file is added to it."""
    with suppress(OSError):
        return min(task.modified, os.path.getmtime(os.path.dirname(str(task.file.location))))
    return task.modified


def _giving_documents(tasks: Iterable[Task], language: str) -> list[Task]:
    """An empty or broken file was not stored either, and no flag is needed to explain that."""
    giving: list[Task] = []
    for task in tasks:
        with suppress(Error):
            if len(giving) >= _TRIALS or (
                (loaded := task.load())
                and any(isinstance(one, Draft) for _, one in Reader(language).drafts(task, loaded))
            ):
                giving.append(task)
    return giving


def _suffix(location: str) -> str:
    return os.path.splitext(location)[1].lower()
