"""What was excluded stays out under a new name.

Its content is never read, so it is known by its inode and its time, which a rename keeps.
"""

import logging
import os
from contextlib import suppress
from pathlib import Path

from ragsql.ingest.finding import places, walk
from ragsql.ingest.paths import flags
from ragsql.ingest.paths.memory import Memory, Root

log = logging.getLogger(__name__)


def kept_out(entries: list[walk.Entry], root: Root, memory: Memory) -> list[walk.Entry]:
    """The entries of a whole path. A renamed exclusion among them gets a pattern of its own."""
    path, top = root.path, root.location
    skipped = (str(e.path) for e in entries if isinstance(e, walk.Skip) and e.reason == "excluded")
    before, path.excluded = path.excluded, {_identity(at): _way(top, at) for at in skipped}
    lost = {identity: way for identity, way in before.items() if identity not in path.excluded}
    files = [str(entry) for entry in entries if isinstance(entry, Path)] if lost else []
    renamed = set[str]()
    for at in sorted({up for file in files for up in places.upwards(file) if len(up) > len(top)}):
        was, way = lost.get(identity := _identity(at)), _way(top, at)
        # A file that gets another name may well be a draft that is finished.
        if was and was != way and (os.path.isdir(at) or Path(was).name == Path(way).name):
            log.warning("%s was excluded as %s, and is now excluded too.", places.as_text(at), was)
            path.flags = flags.combined(path.flags, {"exclude": [flags.exactly(way)]})
            path.excluded[identity] = way
            memory.keep(path)
            renamed.add(at)
    if not renamed:
        return entries
    return [walk.Skip(Path(at), "excluded") for at in sorted(renamed)] + [
        entry
        for entry in entries
        if renamed.isdisjoint(places.upwards(str(entry if isinstance(entry, Path) else entry.path)))
    ]


def _way(top: str, location: str) -> str:
    return places.as_text(places.inner(top, location))


def _identity(location: str) -> str:
    with suppress(OSError):
        return f"{(status := os.lstat(location)).st_ino} {status.st_mtime_ns}"
    return location
