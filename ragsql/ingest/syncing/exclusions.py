"""What was excluded stays out under a new name.

Its content is never read, so it is known by its inode, which a rename keeps. A new file may get
the inode of a deleted one, so a time has to agree too. What only may be the same is held back.
"""

import logging
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ragsql.ingest.finding import places, walk
from ragsql.ingest.finding.births import birth
from ragsql.ingest.paths import flags
from ragsql.ingest.paths.memory import Memory, Root
from ragsql.ingest.paths.rows import File

log = logging.getLogger(__name__)


class _Identity(NamedTuple):
    inode: str
    modified: str = ""
    born: str = ""

    def __str__(self) -> str:
        return " ".join(self).strip()

    def has_a_time_of(self, other: "_Identity") -> bool:
        """All the files of an archive may have one `modified`."""
        if self.born and other.born:
            return self.born == other.born
        return self.modified == other.modified


def kept_out(
    entries: list[walk.Entry], stored: list[File], root: Root, memory: Memory
) -> list[walk.Entry]:
    """The entries of a root. A renamed exclusion among them gets a pattern of its own."""
    path = root.path
    skipped = (str(e.path) for e in entries if isinstance(e, walk.Skip) and e.reason == "excluded")
    seen = {identity: _way(root, at) for at in skipped if (identity := _identity(at))}
    inodes = {identity.inode for identity in seen}
    before = {_Identity(*key.split()): way for key, way in path.excluded.items()}
    lost = {identity: way for identity, way in before.items() if identity.inode not in inodes}
    if root.location != path.location:  # Those may be in the rest of the path.
        seen |= lost

    out = dict[str, walk.Entry]()
    for at, old, is_certain in _successors(lost, entries, stored, root) if lost else ():
        was, pattern = lost[old], flags.exactly(way := _way(root, at))
        if not (out.keys().isdisjoint(places.upwards(at)) and _follows(was, at, root)):
            continue
        if is_certain:
            log.warning("%s was excluded as %s, and is now excluded too.", places.as_text(at), was)
            path.flags = flags.combined(path.flags, {"exclude": [pattern]})
            memory.keep(path)
            out[at], seen[old] = walk.Skip(Path(at), "excluded"), way
        else:
            command = f"ragsql ingest {shlex.quote(path.location)} {memory.collection.flag}"
            reason = (
                f"held back. It may be what was excluded as {was}. To keep it out, add --exclude "
                f"{shlex.quote(pattern)}, or to store it, --exclude {shlex.quote('!' + pattern)}, "
                f"to: {places.as_text(command)}"
            )
            out[at], seen[old] = walk.Failure(Path(at), reason), was
    path.excluded = {str(identity): way for identity, way in seen.items()}
    if not out:
        return entries
    return [*out.values()] + [
        entry
        for entry in entries
        if out.keys().isdisjoint(
            places.upwards(str(entry if isinstance(entry, Path) else entry.path))
        )
    ]


def _successors(
    lost: dict[_Identity, str], entries: list[walk.Entry], stored: list[File], root: Root
) -> Iterator[tuple[str, _Identity, bool]]:
    """Each place that is, or may be, one of the lost ones, and whether that is certain."""
    top = root.path.location
    found = {up for e in entries if isinstance(e, Path) for up in places.upwards(str(e))}
    by_inode = {old.inode: old for old in lost}
    gone = {old for old, was in lost.items() if not os.path.lexists(os.path.join(top, was))}
    known = {up for file in stored for up in places.upwards(str(file.location))}
    new = []
    for at in sorted(at for at in found if len(at) > len(top)):
        now = _identity(at)
        old = by_inode.get(now.inode) if now else None
        if now and old and now.has_a_time_of(old):
            gone.discard(old)
            yield at, old, True
        elif now and old in gone and not (now.born and old.born) and at not in known:
            gone.discard(old)
            yield at, old, False
        elif at not in known:
            new.append(at)

    # Git, a copy and many editors make a new inode, which leaves only the name to go by.
    near = defaultdict[Path | str, list[_Identity]](list)
    for old in sorted(gone):
        for key in (Path(lost[old]).parent, Path(lost[old]).name):
            near[key].append(old)
    for at in new if gone else ():
        way = Path(_way(root, at))
        for old in near[way.name] + near[way.parent]:
            was = Path(lost[old])
            if was.suffix == way.suffix and _words(was.stem) <= _words(way.stem):
                yield at, old, False


def _follows(was: str, at: str, root: Root) -> bool:
    """Whether the flags still exclude the old name, and do so for the thing and not for its kind.

    A file that no longer fits a wildcard may well be a draft that is finished.
    """
    choice, is_folder = root.recipe.choice, os.path.isdir(at)
    old, slash = root.name(os.path.join(root.path.location, was)), "/" * is_folder
    if not choice.excludes(old + slash) or choice.takes_back(root.name(at) + slash):
        return False
    return is_folder or Path(was).name == Path(at).name or choice.excludes_by_name(old)


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+|\d+", name.lower()))


def _way(root: Root, location: str) -> str:
    return places.as_text(places.inner(root.path.location, location))


def _identity(location: str) -> _Identity | None:
    with suppress(OSError):
        status = os.lstat(location)
        return _Identity(str(status.st_ino), str(status.st_mtime_ns), str(birth(location) or ""))
    return None
