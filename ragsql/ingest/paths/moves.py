"""Recognising a path by its files, wherever they are now, and moving it there."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ragsql.aliases import Json
from ragsql.errors import Error
from ragsql.ingest.finding import fingerprints, places
from ragsql.ingest.finding.walk import walk
from ragsql.ingest.paths import flags
from ragsql.ingest.paths.memory import Memory, Root
from ragsql.ingest.paths.rows import File, StoredPath

_SAMPLE = 100  # So many of a path's files are compared.
_GUESSES = 3  # So many places are tried for a path.


def is_at(place: str, path: StoredPath, files: Sequence[File], there: int = _SAMPLE) -> bool:
    """Whether most of a path's files are at a place, and at least half of them unchanged.

    If only few files are `there`, it will do that most of those are the path's.
    """
    stored = [file for file in files if file.location and file.documents]
    sample = stored[:: len(stored) // _SAMPLE + 1]
    wanted = {file: place + str(file.location)[len(path.location) :] for file in sample}
    present = {file: at for file, at in wanted.items() if os.path.isfile(at)}
    # An upgraded database lacks some hashes, and then the name has to do.
    same = sum(file.sha256 in (None, fingerprints.sha256(at)) for file, at in present.items())
    return 2 * same >= len(sample) > 0 and 2 * len(present) > min(len(sample), there)


def found(memory: Memory, lost: Sequence[StoredPath], roots: Sequence[Root]) -> dict[str, str]:
    """Where lost paths are now, among the files that are new in these roots."""
    new, owned = _new_files(memory, roots), memory.files_by_path()
    sizes = Counter(up for at in new for up in places.upwards(at))
    guesses, moved, taken = _guesses(lost, owned, new), dict[str, str](), set(memory.paths)
    for path in lost:
        if moved.keys().isdisjoint(places.upwards(path.location)):  # Else it moves with that one.
            free = (place for place in guesses[path] if place not in taken)
            for _, place in zip(range(_GUESSES), free, strict=False):
                if is_at(place, path, owned[path.location], sizes[place]):
                    moved[path.location] = place
                    taken.add(place)
                    break
    return moved


def lookalikes(memory: Memory, lost: Sequence[StoredPath], roots: Sequence[Root]) -> dict[str, str]:
    """Where lost paths may be, going by names alone: their files could all have been edited."""
    new, owned = _new_files(memory, roots), memory.files_by_path()
    guesses, kinds, alike = (
        _guesses(lost, owned, new),
        {_kind(at): at for at in new},
        dict[str, str](),
    )
    for path in lost:
        ways = [str(file.location)[len(path.location) :] for file in owned[path.location]]
        for place in [kinds.get(_kind(path.location))] if ways == [""] else guesses[path][:1]:
            if place and 2 * sum(os.path.isfile(place + way) for way in ways) > len(ways):
                alike.setdefault(place, path.location)
    return {old: place for place, old in alike.items() if place not in memory.paths}


def _kind(location: str) -> tuple[str, str]:
    return os.path.dirname(location), os.path.splitext(location)[1]


def relocate(memory: Memory, moved: dict[str, str]) -> None:
    """Moves paths, with those inside them. Each keeps the flags of any path that it leaves, and
    joins one that it lands on."""

    def now(location: str) -> str:
        old = next((up for up in places.upwards(location) if up in moved), None)
        return moved[old] + location[len(old) :] if old else location

    def renamed(problems: list[Json]) -> list[Json]:
        return [problem | {"uri": places.as_text(now(problem["uri"]))} for problem in problems]

    if not moved:
        return
    moving = [memory.paths.pop(at) for at in sorted(memory.paths) if now(at) != at]
    for path in moving:
        at = path.location
        if at in moved and path.inherits and not {*memory.above(at)} <= {*memory.above(moved[at])}:
            outer = memory.root(at)
            inherited = {key: value for key, value in outer.flags.items() if key != "uri_prefix"}
            path.flags = flags.combined(
                flags.seen_from_below(inherited, outer.name(at)), path.flags
            )
    for path in moving:
        path.location = now(path.location)
        path.failed, path.skipped = renamed(path.failed), renamed(path.skipped)
        if there := memory.paths.get(path.location):
            there.flags = flags.combined(path.flags, there.flags)
            there.unknown_before = there.unknown_before or path.unknown_before
        memory.keep(there or path)
    for file in memory.files.values():
        if file.location and now(file.path) != file.path:
            file.path, file.location = now(file.path), now(file.location)
            memory.keep_file(file)


def _new_files(memory: Memory, roots: Sequence[Root]) -> list[str]:
    known = {file.location for file in memory.files.values()}
    return [at for root in roots for at in _files_in(root) if at not in known]


def _files_in(root: Root) -> Iterator[str]:
    with suppress(Error):  # The run itself will report it.
        entries = walk(Path(root.location), root.recipe.choice, Path(root.top))
        yield from (str(entry) for entry in entries if isinstance(entry, Path))


def _guesses(
    lost: Sequence[StoredPath], owned: dict[str, list[File]], new: list[str]
) -> dict[StoredPath, list[str]]:
    """For each path, the likeliest places first. A new file votes for a folder by its way from
    there, and for a path that is one file by its name and by its content."""
    by_way = defaultdict[str, list[StoredPath]](list)
    singles = defaultdict[object, list[StoredPath]](list)
    sizes = set[int | None]()
    for path in lost:
        for file in owned[path.location]:
            if way := str(file.location)[len(path.location) :]:
                by_way[way].append(path)
            else:
                singles[file.sha256 or os.path.basename(path.location)].append(path)
                sizes.add(file.size)
    votes = {path: Counter[str]() for path in lost}
    for at in new:
        for up in places.upwards(at):
            for path in by_way.get(at[len(up) :], ()):
                votes[path][up] += 1
        with suppress(OSError):
            may_be_one = None in sizes or (sizes and os.path.getsize(at) in sizes)
            for key in (
                (fingerprints.sha256(at), name := os.path.basename(at)) if may_be_one else ()
            ):
                for path in singles.get(key, ()):
                    votes[path][at] += 1 + (name == os.path.basename(path.location))
    return {path: [place for place, _ in counts.most_common()] for path, counts in votes.items()}
