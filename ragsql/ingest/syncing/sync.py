"""Bringing a collection in step with files and folders."""

import hashlib
import logging
import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from ragsql.ingest import readers
from ragsql.ingest.finding.walk import Entry, Skip, walk
from ragsql.ingest.readers import limits
from ragsql.ingest.readers.choice import Choice
from ragsql.ingest.readers.files import opened
from ragsql.ingest.report import Problem
from ragsql.ingest.syncing.intake import Intake, Source
from ragsql.storage import statements as sql

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FileSet:
    """Some files and folders, and how they are named."""

    roots: Sequence[Path]
    uri_prefix: str | None = None
    prune: bool = True

    def entries(self, choice: Choice) -> list[tuple[str, Entry]]:
        """All that the roots hold, each with its uri. A root that can't be read is an error."""
        return [
            (self._uri(root, entry if isinstance(entry, Path) else entry.path), entry)
            for root in self.roots
            for entry in walk(root, choice)
        ]

    def root_of(self, uri: str, path: Path) -> Path | None:
        """The folder from which a run with this prefix gave `path` this uri."""
        if self.uri_prefix is None or not uri.startswith(self.uri_prefix):
            return None
        inner = Path(uri.removeprefix(self.uri_prefix)).parts
        return path.parents[len(inner) - 1] if path.parts[-len(inner) :] == inner else None

    def inner(self, path: Path) -> str:
        return _inner(next(root for root in self.roots if path.is_relative_to(root)), path)

    def _uri(self, root: Path, path: Path) -> str:
        uri = str(path) if self.uri_prefix is None else self.uri_prefix + _inner(root, path)
        return os.fsencode(uri).decode(errors="backslashreplace")


def _inner(root: Path, path: Path) -> str:
    return path.name if path == root else path.relative_to(root).as_posix()


def absolute(path: str | os.PathLike[str]) -> Path:
    """One spelling for a path, so that a file has one uri however it is reached."""
    given = Path(path).expanduser()
    real = Path(os.path.realpath(given))
    return given.parent.resolve() / given.name if os.path.isfile(real) else real


class Sync:
    """One run."""

    def __init__(self, intake: Intake, source: FileSet) -> None:
        self._intake, self._source = intake, source
        self._stored, self._report = intake.stored, intake.report
        self._paths = {
            uri: Path(os.fsdecode(row["file_path"]))
            for uri, rows in self._stored.items()
            for row in rows.values()
            if row["file_path"]
        }

    def run(self, entries: list[tuple[str, Entry]], only: set[Path] | None = None) -> None:
        """With `only`, a stored file outside those paths is taken to be unchanged."""
        files = self._files(entries)
        sizes = {
            uri: _size(path)
            for uri, path in files.items()
            if only is None or uri not in self._stored or only.intersection((path, *path.parents))
        }
        self._intake.expect(total := sum(sizes.values()))
        with self._intake.taking(total):
            for uri, size in sizes.items():
                self._take(uri, files[uri], size)
        # Last, so that a file that moved has found its vectors under its old name.
        if self._source.prune:
            self._prune(files)
        self._note_paths(files)

    def _files(self, entries: list[tuple[str, Entry]]) -> dict[str, Path]:
        files: dict[str, Path] = {}
        for uri, entry in dict.fromkeys(entries):  # Paths may overlap.
            if isinstance(entry, Skip):
                self._report.skipped.append(Problem(uri, entry.reason))
            elif not isinstance(entry, Path):
                self._report.failed.append(Problem(uri, entry.reason))
            elif files.setdefault(uri, entry) != entry:
                reason = f"{entry} would have the uri of {files[uri]}. Give each its own prefix."
                self._report.failed.append(Problem(uri, reason))
        return files

    def _take(self, uri: str, path: Path, size: int) -> None:
        content: bytes | Path = path
        try:
            if readers.is_container(path.name):
                with opened(path, limits.CONTAINER_BYTES) as file:
                    digest = hashlib.file_digest(file, "sha256").digest()
            else:
                digest = hashlib.sha256(content := readers.load(path)).digest()
        except readers.Unreadable as error:
            self._report.failed.append(Problem(uri, str(error)))
            return self._intake.advance(size)
        digest = self._intake.recipe.digest(path.name) + digest  # `original` reads the second half.
        name = self._source.inner(path)
        source = Source(uri, name, content, digest, _modified(path), os.fsencode(path))
        return self._intake.take(source, size)

    def _prune(self, present: dict[str, Path]) -> None:
        """A folder that held some of this run's uris is this one, moved or on another machine."""
        source, gone = self._source, list[str]()
        former = {source.root_of(uri, self._paths[uri]) for uri in self._paths.keys() & present}
        for uri in self._paths.keys() - present.keys():
            places = [self._paths[uri]]
            if not any(map(places[0].is_relative_to, source.roots)):
                if not (old := source.root_of(uri, places[0])) or old not in former:
                    continue
                places += [root / places[0].relative_to(old) for root in source.roots]
            if all(map(_is_gone, places)):
                gone += self._stored[uri]
        self._intake.delete(gone)

    def _note_paths(self, present: dict[str, Path]) -> None:
        here = set(present.values())
        if twins := [uri for uri, at in self._paths.items() if at in here and uri not in present]:
            log.warning(
                "Warning: %d of these files are also stored under another --uri-prefix, such as "
                "%s. Use the same prefix each time.",
                *(len(twins), twins[0]),
            )
        moved = {uri: at for uri, at in present.items() if self._has_moved(uri, at)}
        if moved:
            self._intake.collection.rows(
                sql.move_files,
                file_uris=list(moved),
                file_paths=[*map(os.fsencode, moved.values())],
                times=[*map(_modified, moved.values())],
            )

    def _has_moved(self, uri: str, path: Path) -> bool:
        """Whether a stored file has another path or another time."""
        times = {row["modified"] for row in self._stored.get(uri, {}).values()} - {None}
        return self._paths.get(uri, path) != path or bool(times and times != {_modified(path)})


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0


def _modified(path: Path) -> datetime:
    with suppress(OSError, ValueError, OverflowError):
        return datetime.fromtimestamp(path.stat().st_mtime, UTC)
    return datetime.now(UTC)


def _is_gone(path: Path) -> bool:
    """Only certain absence counts: a file that we may not look at may well be there."""
    try:
        return stat.S_ISDIR(path.stat().st_mode)
    except OSError as error:
        # Nor is one under a link to a drive that is not mounted.
        is_cut_off = any(os.path.islink(up) and not os.path.exists(up) for up in path.parents)
        return isinstance(error, FileNotFoundError | NotADirectoryError) and not is_cut_off
