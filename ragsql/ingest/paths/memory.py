"""What a collection remembers of its paths. It is changed here first, and then saved as a whole."""

import os
import socket
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ragsql.aliases import Json
from ragsql.errors import BusyError
from ragsql.ingest.finding import places
from ragsql.ingest.paths import flags
from ragsql.ingest.paths.flags import Recipe
from ragsql.ingest.paths.rows import File, StoredDocument, StoredPath, as_json
from ragsql.ingest.readers import maildirs
from ragsql.ingest.writing import versions
from ragsql.storage import statements as sql
from ragsql.storage.collection import Collection

_FILES_AT_ONCE = 5000


class OutdatedError(BusyError):
    """What was loaded no longer holds, and nothing has been saved."""


def this_machine() -> str:
    return socket.gethostname()


@dataclass(frozen=True)
class Root:
    """A path, or a part of one, with the flags that hold there."""

    location: str
    path: StoredPath  # The owner of its files.
    flags: Json  # Its patterns count from `top`, and its prefix from `prefix_top`.
    recipe: Recipe
    top: str
    prefix_top: str

    @property
    def prefix(self) -> str | None:
        prefix = self.recipe.uri_prefix
        lacks_slash = prefix and places.is_address(prefix) and prefix[-1] not in "/=?#"
        return f"{prefix}/" if lacks_slash else prefix

    @property
    def own_prefix(self) -> str | None:
        """The prefix that would give its files the same uris if it stood alone."""
        inner = places.inner(self.prefix_top, folder_of(self.location))
        return None if self.prefix is None else self.prefix + (inner and f"{inner}/")

    def name(self, location: str) -> str:
        """What patterns are matched with."""
        return places.inner(self.top, location)

    def uri(self, location: str) -> str:
        location = maildirs.steady(location)
        if self.prefix is not None:
            location = self.prefix + places.inner(self.prefix_top, location)
        return places.as_text(location)


def folder_of(location: str) -> str:
    return os.path.dirname(location) if os.path.isfile(location) else location


class Memory:
    def __init__(self, collection: Collection, is_stored: bool = True) -> None:
        self.collection = collection.pinned() if is_stored else collection
        self._is_stored = is_stored
        self.paths: dict[str, StoredPath] = {}
        self.files: dict[str, File] = {}  # By uri.
        self._revision: str | None = ""  # Of the paths as they were loaded, until it is saved.
        if is_stored:
            self._load()
        self.waiting: set[str] = set()  # Places that this run leaves alone, for want of an answer.
        self._stored_paths = set(self.paths)
        self._dropped_files: list[File] = []
        self._changed_paths: set[StoredPath] = set()
        self._changed_files: dict[File, None] = {}

    def above(self, location: str) -> list[StoredPath]:
        """The path at a location, if there is one, and those that hold it. The nearest is first."""
        if location not in self.paths and (page := self.files.get(location)) and not page.location:
            location = page.path  # It is in a sitemap.
        return [self.paths[up] for up in places.upwards(location) if up in self.paths]

    def outer(self, location: str) -> StoredPath | None:
        """The nearest path that holds a location, and is not at it."""
        return next((path for path in self.above(location) if path.location != location), None)

    def is_apart(self, location: str) -> bool:
        """Whether the walk of a folder around it must leave it alone."""
        return location in self.paths or location in self.waiting

    def within(self, location: str) -> list[StoredPath]:
        return [path for at, path in sorted(self.paths.items()) if places.is_within(at, location)]

    def files_by_path(self) -> defaultdict[str, list[File]]:
        owned = defaultdict[str, list[File]](list)
        for file in self.files.values():
            owned[file.path].append(file)
        return owned

    def root(self, location: str, extra: StoredPath | None = None) -> Root:
        """A location within a path. `extra` is a path there that is not remembered yet."""
        chain = [extra, *self.above(location)] if extra else self.above(location)
        last = next((i for i, path in enumerate(chain) if not path.inherits), len(chain) - 1)
        top = prefix_top = folder_of(chain[last].location)
        in_force: Json = {}
        for path in chain[last::-1]:
            folder = folder_of(path.location)
            own = flags.seen_from_above(path.flags, places.inner(top, folder))
            in_force = flags.combined(in_force, own)
            prefix_top = folder if "uri_prefix" in own else prefix_top
        return Root(location, chain[0], in_force, Recipe(**in_force), top, prefix_top)

    def keep(self, path: StoredPath) -> None:
        """Remembers a path that is new, or has changed."""
        path.machine, path.other_role = this_machine(), None
        self.paths[path.location] = path
        self._changed_paths.add(path)

    def keep_file(self, file: File) -> None:
        self.files[file.uri] = file
        self._changed_files[file] = None

    def drop_file(self, file: File) -> None:
        self._dropped_files.append(self.files.pop(file.uri))
        self._changed_files.pop(file, None)

    def rename(self, file: File, uri: str, prefix: str | None) -> None:
        if uri.rpartition("/")[2] != file.uri.rpartition("/")[2]:  # SQL does the same.
            file.documents = {at: d._replace(is_current=False) for at, d in file.documents.items()}
        del self.files[file.uri]
        file.uri, file.uri_prefix = uri, prefix
        self.keep_file(file)

    def assign_owners(self) -> None:
        """After paths have come or gone, gives each file to the nearest one that holds it."""
        if self._changed_paths or self._stored_paths - self.paths.keys():
            for file in self.files.values():
                if file.location and (owner := self.above(file.location)[0].location) != file.path:
                    file.path = owner
                    self.keep_file(file)

    def taken_by_programs(self, uris: Iterable[str]) -> set[str]:
        if not (self._is_stored and (unknown := [uri for uri in uris if uri not in self.files])):
            return set()
        return {row["uri"] for row in self.collection.rows(sql.list_documents, uris=unknown)}

    def save(self) -> None:
        """In one transaction. A path that is no longer here takes its files with it.

        The first time, it raises `OutdatedError` if another has changed the paths meanwhile.
        """
        paths = [path for path in self._changed_paths if self.paths.get(path.location) is path]
        files, dropped = list(self._changed_files), self._stored_paths - self.paths.keys()
        if not (paths or files or dropped):
            return
        pruned = self.collection.value(
            sql.update_paths,
            revision=self._revision,
            paths=as_json(paths),
            pruned_documents=[f.uri + place for f in self._dropped_files for place in f.documents],
            pruned_files=[file.uri for file in self._dropped_files],
            files=[as_json(some) for some in _in_batches(files)],
            dropped_paths=[*map(os.fsencode, dropped)],
        )
        if pruned is None:
            raise OutdatedError("another run has changed the paths", "Run this again.")
        self._revision, self._dropped_files = None, []
        for file in files:
            file.stored_uri, file.restores = file.uri, False
        self._stored_paths, self._changed_paths, self._changed_files = set(self.paths), set(), {}

    def _load(self) -> None:
        """The paths come first, so if they change while the files are read, `save` finds out."""
        for row in self.collection.rows(sql.list_paths):
            self._revision, location = row.pop("revision"), os.fsdecode(row.pop("location"))
            del row["stored_by"]
            self.paths[location] = StoredPath(location, **row)
        for row in self.collection.rows(sql.list_files):
            row |= {key: row[key] and os.fsdecode(row[key]) for key in ("path", "location")}
            row["removed"] = frozenset(row["removed"])
            row["documents"] = dict(_placed(each, row["uri"]) for each in row["documents"])
            if row["path"] in self.paths:
                self.files[row["uri"]] = File(**row, stored_uri=row["uri"])


def _placed(document: Json, file_uri: str) -> tuple[str, StoredDocument]:
    is_current = versions.is_current(document | {"file_uri": file_uri})
    digest = bytes.fromhex(document["digest"] or "")
    return document["uri"][len(file_uri) :], StoredDocument(
        digest, is_current, document["stale_reason"]
    )


def _in_batches(files: list[File]) -> Iterator[list[File]]:
    return (files[i : i + _FILES_AT_ONCE] for i in range(0, len(files), _FILES_AT_ONCE))
