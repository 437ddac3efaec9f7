"""A mirror is the one folder for a uri prefix, on whatever machine it lies this time."""

import os

from ragsql.errors import Error, UsageError
from ragsql.ingest.finding import places
from ragsql.ingest.paths import flags
from ragsql.ingest.paths.memory import Memory, Root
from ragsql.ingest.paths.rows import StoredPath


def take_over(memory: Memory, root: Root) -> None:
    """Makes a folder the owner of all the files of its prefix, with the flags that they had."""
    here, prefix = root.location, root.own_prefix
    if prefix is None or not os.path.isdir(here):
        raise UsageError("--mirror needs a folder and a --uri-prefix", "Name both.")
    if any(path.is_mirror for path in memory.above(here)[1:]):
        return
    rivals = {
        path: theirs
        for at, path in memory.paths.items()
        if not (places.is_within(at, here) or places.is_within(here, at))
        and (theirs := memory.root(at).own_prefix) is not None
        and theirs.startswith(prefix)
    }
    mirror = memory.paths.get(here) or StoredPath(here)
    for path, theirs in sorted(rivals.items(), key=lambda pair: pair[0].location):
        del memory.paths[path.location]
        inner = theirs.removeprefix(prefix).strip("/")
        kept = {key: value for key, value in path.flags.items() if key != "uri_prefix"}
        if not inner:
            mirror.flags = flags.combined(kept, mirror.flags)
        elif kept and (at := os.path.join(here, inner)) not in memory.paths:
            memory.keep(StoredPath(at, kept, path.inherits, unknown_before=path.unknown_before))
        mirror.unknown_before = mirror.unknown_before or path.unknown_before
    owners = {path.location for path in rivals}
    for file in memory.files.values():
        if file.path in owners:
            inner = file.uri.removeprefix(prefix).lstrip("/")
            file.path, file.location = here, os.path.join(here, *inner.split("/"))
            memory.keep_file(file)
    mirror.is_mirror = True
    memory.keep(mirror)


def mirror_of(memory: Memory, root: Root, mirrors: list[StoredPath]) -> StoredPath | None:
    """The mirror that has this root's prefix to itself, if there is one."""
    for path in mirrors:
        ours, its = root.own_prefix, memory.root(path.location).own_prefix
        if ours is not None and its is not None and ours.startswith(its):
            return path
    return None


def refusal(mirror: StoredPath) -> Error:
    return Error(
        f"this --uri-prefix is a mirror of {mirror.location} on {mirror.machine}",
        "To make this folder the source of all its documents, add --mirror.",
    )
