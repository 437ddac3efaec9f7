"""Recognising a path by its files, wherever they are now."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ragsql.errors import Error
from ragsql.ingest.finding import fingerprints, places
from ragsql.ingest.finding.walk import walk
from ragsql.ingest.paths.memory import Memory, Root
from ragsql.ingest.paths.rows import File, StoredPath

_SAMPLE = 100  # So many of a path's files are compared.
_GUESSES = 3  # So many places are tried for a folder.


def is_at(
    location: str, path: StoredPath, files: Sequence[File], others: int | None = None
) -> bool:
    """Whether most of a path's files are at a location, and at least half of them unchanged.

    If the location has few files, `others` is their number, and most of those will do.
    """
    read = [file for file in files if file.location and file.documents]
    sample = read[:: len(read) // _SAMPLE + 1]
    there = {file: location + str(file.location)[len(path.location) :] for file in sample}
    present = {file: at for file, at in there.items() if os.path.isfile(at)}
    # An upgraded database lacks some hashes, and then the name has to do.
    same = sum(file.sha256 in (None, fingerprints.sha256(at)) for file, at in present.items())
    return 2 * same >= len(sample) > 0 and 2 * len(present) > min(
        len(sample), others or len(sample)
    )


def found(
    memory: Memory, lost: Sequence[StoredPath], roots: Sequence[Root]
) -> Iterator[tuple[StoredPath, str]]:
    """Each lost path that is among the files which are new in these roots, with its place."""
    known = {file.location for file in memory.files.values()}
    new = [at for root in roots if lost for at in _files_in(root) if at not in known]
    owned = memory.files_by_path()
    for path in lost if new else ():
        if places.is_vacant(path.location):  # Else it has moved with a folder around it.
            files = owned[path.location]
            for place in _guesses(path, files, new):
                count = sum(places.is_within(at, place) for at in new)
                if place not in memory.paths and is_at(place, path, files, count):
                    yield path, place
                    new = [at for at in new if not places.is_within(at, place)]
                    break


def _files_in(root: Root) -> Iterator[str]:
    with suppress(Error):  # The run itself will report it.
        entries = walk(Path(root.location), root.recipe.choice, Path(root.top))
        yield from (str(entry) for entry in entries if isinstance(entry, Path))


def _guesses(path: StoredPath, files: Sequence[File], new: list[str]) -> list[str]:
    if [file.location for file in files] == [path.location]:  # A file may have any new name.
        sizes = defaultdict[int | None, list[str]](list)
        for at in new:
            with suppress(OSError):
                sizes[os.path.getsize(at)].append(at)
        name = os.path.basename(path.location)
        return [at for at in new if os.path.basename(at) == name] + sizes[files[0].size]
    endings = {str(file.location)[len(path.location) :] for file in files}
    votes = Counter(up for at in new for up in places.upwards(at) if at[len(up) :] in endings)
    return [place for place, _ in votes.most_common(_GUESSES)]
