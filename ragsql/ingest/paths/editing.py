"""Listing, moving and forgetting a collection's paths."""

import logging
import os
import shlex
from pathlib import Path

from ragsql.aliases import Json
from ragsql.errors import Error, UsageError
from ragsql.ingest.finding import places, walk
from ragsql.ingest.paths import flags, moves
from ragsql.ingest.paths.memory import Memory
from ragsql.ingest.paths.request import located
from ragsql.ingest.paths.rows import StoredPath
from ragsql.storage.collection import Collection

log = logging.getLogger(__name__)


def listed(collection: Collection) -> list[Json]:
    memory = Memory(collection)
    owned = memory.files_by_path()
    return [
        {
            "path": places.as_text(at),
            "flags": _shown_flags(path),
            "machine": path.machine,
            "last_run": path.ran_at,
            "documents": sum(len(file.documents) for file in owned[at]),
            "failed": path.failed,
            "skipped": path.skipped,
        }
        for at, path in memory.paths.items()
    ]


def move(collection: Collection, old: str | os.PathLike[str], new: str | os.PathLike[str]) -> int:
    """Returns how many documents the path has, with those inside it."""
    memory = Memory(collection)
    origin, target = _remembered(memory, old, or_around=True), located(new)
    if places.is_address(origin) or places.is_address(target):
        raise UsageError("a web address can't be moved", "Ingest the new one, then forget the old.")
    if not os.path.exists(target):
        raise walk.explanation(target, FileNotFoundError())
    files = [file for file in memory.files.values() if places.is_within(file.path, origin)]
    moving = set(files)
    if files and os.path.isfile(target) != (files[0].location == origin):
        raise UsageError("one is a file, and the other a folder", "Name two of a kind.")
    for path in memory.within(origin):
        if (at := target + path.location[len(origin) :]) in memory.paths and at != path.location:
            hint = f"Forget one of them with: ragsql paths forget PATH {memory.collection.flag}"
            raise Error(f"the collection has the path {at} already", hint)
    twins = {file.location: file for file in memory.files.values() if file not in moving}
    moves.relocate(memory, {origin: target})
    roots = {at: memory.root(at) for at in {file.path for file in files}}
    uris = {file: roots[file.path].uri(str(file.location)) for file in files}
    taken = memory.taken_by_programs(uris.values())
    for file, uri in uris.items():
        if twin := twins.get(file.location):  # A path around the new place has taken it in.
            memory.drop_file(twin)
        if uri in taken or memory.files.get(uri, file) is not file:
            raise Error(f"another document has the uri {uri}", "Delete it, and run this again.")
        memory.rename(file, uri, roots[file.path].prefix)
    memory.assign_owners()
    memory.save()
    return sum(len(file.documents) for file in files)


def forget(collection: Collection, location: str | os.PathLike[str], dry_run: bool) -> int:
    """Returns how many documents go. A path around it gets an exclusion, so that they stay out."""
    memory = Memory(collection)
    at = _remembered(memory, location)
    for path in memory.within(at):
        del memory.paths[path.location]
    if outer := memory.outer(at):
        choice = memory.root(at).recipe.choice
        if not walk.why_only_if_named(Path(at), Path(outer.location), choice):
            pattern = flags.exactly(places.inner(outer.location, at))
            outer.flags = flags.combined(outer.flags, {"exclude": [pattern]})
            memory.keep(outer)
            if not dry_run:
                log.info(
                    "%s now has --exclude %s", places.as_text(outer.location), shlex.quote(pattern)
                )
    if not dry_run:
        memory.save()
    return sum(len(f.documents) for f in memory.files.values() if f.path not in memory.paths)


def _shown_flags(path: StoredPath) -> Json:
    switches = {"mirror": path.is_mirror, "reset": not path.inherits}
    return path.flags | {name: True for name, is_on in switches.items() if is_on}


def _remembered(memory: Memory, given: str | os.PathLike[str], or_around: bool = False) -> str:
    """By the spelling of the machine that stored it, or by this one's."""
    for spelling in (os.path.abspath(given), located(given)):
        if spelling in memory.paths or (or_around and memory.within(spelling)):
            return spelling
    raise Error(
        f'collection "{memory.collection.name}" has no path {os.fspath(given)}',
        f"List them with: ragsql paths list {memory.collection.flag}",
    )
