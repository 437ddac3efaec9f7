"""A mirror is the one folder for a uri prefix, on whatever machine it lies this time."""

import os
import shlex

from ragsql.errors import Error, UsageError
from ragsql.ingest.finding import places
from ragsql.ingest.paths import moves
from ragsql.ingest.paths.memory import Memory, Root
from ragsql.ingest.paths.rows import StoredPath

_MOST_FORMER = 100  # The first are people's checkouts. CI may bring a new one at each run.


def take_over(memory: Memory, root: Root) -> None:
    """Makes a folder the owner of all the files of its prefix, with the flags that they had."""
    here, prefix = root.location, root.own_prefix
    if prefix is None or not os.path.isdir(here):
        raise UsageError("--mirror needs a folder and a --uri-prefix", "Name both.")
    if any(path.is_mirror for path in memory.above(here) if path.location != here):
        return

    def place_of(uri: str) -> str:
        return os.path.normpath(os.path.join(here, uri.removeprefix(prefix).lstrip("/")))

    alone = {
        file.location: file.uri for file in memory.files.values() if file.uri_prefix is not None
    }
    moved: dict[str, str] = {}
    for at, path in sorted(memory.paths.items()):
        is_related = places.is_within(at, here) or places.is_within(here, at)
        if not is_related and moved.keys().isdisjoint(places.upwards(at)):
            theirs = alone.get(at) or memory.root(at).own_prefix
            if theirs is not None and theirs.startswith(prefix):
                moved[at], path.is_mirror = place_of(theirs), False
    former = [old for at in moved for old in (*memory.paths[at].former, places.as_text(at))]
    for at in moved:
        memory.paths[at].flags.pop("uri_prefix", None)
    moves.relocate(memory, moved)

    mirror = memory.paths.get(here) or StoredPath(here)
    mirror.is_mirror, mirror.former = True, [*dict.fromkeys(mirror.former + former)][:_MOST_FORMER]
    memory.keep(mirror)
    for file in memory.files.values():  # Those of a path with a shorter prefix.
        is_ours = file.uri_prefix is not None and file.uri.startswith(prefix)
        if is_ours and not places.is_within(str(file.location), here):
            file.path, file.location = here, place_of(file.uri)
            memory.keep_file(file)


class Mirrors:
    def __init__(self, memory: Memory) -> None:
        roots = (memory.root(at) for at, path in memory.paths.items() if path.is_mirror)
        self._prefixes = {root.path: root.own_prefix for root in roots}

    def owner(self, uri: str | None) -> StoredPath | None:
        """The mirror that has this uri, or this prefix, to itself."""
        for path, prefix in self._prefixes.items():
            if uri is not None and prefix is not None and uri.startswith(prefix):
                return path
        return None


def refuse_former_place(memory: Memory, location: str) -> None:
    """A folder that a mirror took over would now come in a second time, and without its flags."""
    ups = set(map(places.as_text, places.upwards(location)))
    for path in memory.paths.values():
        if path.is_mirror and not ups.isdisjoint(path.former):
            raise refusal(path)


def refusal(mirror: StoredPath) -> Error:
    return Error(
        f"these documents are a mirror of {mirror.location} on {mirror.machine}",
        "To make this folder their source, add --mirror and --uri-prefix "
        f"{shlex.quote(mirror.flags.get('uri_prefix', 'PREFIX'))}",
    )
