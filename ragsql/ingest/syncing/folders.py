"""Comparing a folder, or a single file, with what is stored of it."""

import hashlib
import os
import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from ragsql.errors import Error
from ragsql.ingest import readers
from ragsql.ingest.finding import fingerprints, places, walk
from ragsql.ingest.paths.memory import Memory, Root
from ragsql.ingest.paths.mirrors import Mirrors
from ragsql.ingest.paths.request import Request
from ragsql.ingest.paths.rows import File, StoredPath
from ragsql.ingest.readers import files, kinds, limits, maildirs, secrets
from ragsql.ingest.readers.choice import MAILBOX
from ragsql.ingest.report import IngestReport
from ragsql.ingest.syncing import exclusions
from ragsql.ingest.syncing.account import DELETED, FEW, LONGEST_URI, Account, Loaded, Task


class Folder:
    def __init__(
        self,
        root: Root,
        account: Account,
        memory: Memory,
        mirrors: Mirrors,
        request: Request,
        report: IngestReport,
    ) -> None:
        self._root, self._account, self._memory = root, account, memory
        self._request, self._report = request, report
        self._is_named = root.location in request.named
        self._mirrors = mirrors

    def tasks(self, stored: list[File]) -> Iterator[Task]:
        """`stored` are the path's files that lie in this root."""
        root = self._root
        try:
            entries = self._entries(stored)
        except Error as error:
            self._account.fail(root.uri(root.location) or places.as_text(root.location), str(error))
            self._account.is_unsettled = True
            for file in stored:
                self._account.keep_unread(file, error.message)
            return

        present = {str(e): root.uri(str(e)) for e in entries if isinstance(e, Path)}
        # An old release could store a file twice. The one with the right uri is then kept.
        now = _now_at(stored, present)
        in_order = sorted(now, key=lambda file: file.uri == present[now[file]])
        known = {now[file]: file for file in in_order}
        absent = [file for file in stored if known.get(now.get(file, "")) is not file]
        gone = self._sort_out(absent, [e for e in entries if not isinstance(e, Path)])
        known |= self._moved(gone, [at for at in present if at not in known])
        self._drop(gone.keys() - known.values())

        taken = self._memory.taken_by_programs(present.values())
        for location, uri in present.items():
            file = known.get(location) or File(uri, root.path.location, location, root.prefix)
            if clash := self._clash(file, uri, taken):
                self._account.fail(uri, clash)
            elif task := self._task(file, location, uri):
                yield task

    def _entries(self, stored: list[File]) -> list[walk.Entry]:
        root, memory = self._root, self._memory
        outer = memory.outer(root.location)
        if places.is_diverted(root.location) and os.path.exists(root.location):
            if not outer:
                hint = "If it has moved there, ingest that."
                raise Error(f"{root.location} now leads to {places.absolute(root.location)}", hint)
            if not root.recipe.follow_links:
                return [walk.Skip(Path(root.location), walk.LINK)]
        if places.is_vacant(root.location):
            if outer and self._has_left(outer, stored):
                return []
            if not os.path.isdir(root.location):
                where = shlex.join([root.path.location, "-c", memory.collection.name])
                raise Error(
                    f"{root.location} does not exist",
                    "Mount its drive. If it has moved, ingest it at its new place. If it is gone, "
                    f"run: ragsql paths forget {where}",
                )
            if root.recipe.prune and any(file.documents for file in stored):
                self._account.empty = root.location
        recipe, location, top = root.recipe, Path(root.location), Path(root.top)
        entries = walk.walk(location, recipe.choice, top, recipe.follow_links, memory.is_apart)
        return exclusions.kept_out(entries, stored, root, memory)

    def _has_left(self, outer: StoredPath, stored: list[File]) -> bool:
        """A missing part of a path is gone, but for a folder with flags of its own."""
        at = self._root.location
        if os.path.lexists(at) or places.is_vacant(outer.location):
            return False
        is_plain = self._root.path.location != at or not self._root.path.flags
        return is_plain or all(f.location == at for f in stored) or outer.is_mirror

    def _sort_out(
        self, absent: list[File], left_out: list[walk.Skip | walk.Failure]
    ) -> dict[File, None]:
        """Reports what the walk left out, drops what it skipped, and returns what is gone."""
        account, gone = self._account, dict[File, None]()
        for entry in left_out:
            note = account.skip if isinstance(entry, walk.Skip) else account.fail
            note(self._root.uri(str(entry.path)), entry.reason)
        causes = {str(entry.path): entry for entry in left_out} if absent else {}
        for file in absent:
            above = places.upwards(str(file.location))
            match next((causes[up] for up in above if up in causes), None):
                case walk.Failure(reason=reason) | walk.Skip(reason=walk.BROKEN_LINK as reason):
                    account.keep_unread(file, reason)
                case walk.Skip(reason=reason):
                    account.drop(file)
                    account.secrets |= {file.uri} if reason in secrets.REASONS else set()
                case _ if self._root.recipe.prune or not file.documents:
                    gone[file] = None
                case _:
                    account.note_stale(file, {})
        return gone

    def _drop(self, gone: set[File]) -> None:
        """A folder that had many documents and is now empty may be a mount point."""
        sizes = Counter[str]()
        for file in gone:
            self._account.drop(file)
            if file not in self._account.renamed:
                sizes.update(dict.fromkeys(places.upwards(str(file.location)), len(file.documents)))
        for at, size in sizes.items():
            is_inside = places.is_within(at, self._root.location)
            if size > FEW and is_inside and os.path.isdir(at) and places.is_vacant(at):
                self._account.empty = self._account.empty or at

    def _moved(self, gone: dict[File, None], new: list[str]) -> dict[str, File]:
        """The new files that are stored ones in another place."""
        sizes, by_hash = {file.size for file in gone}, defaultdict[bytes | None, list[File]](list)
        for file in gone:
            by_hash[file.sha256].append(file)
        moved = {}
        for at in new if gone else ():
            if _status(at)[0] in sizes and (twins := by_hash[fingerprints.sha256(at) or b""]):
                name = _base_name(at)
                same = (f for f in twins if f.removed or _base_name(f.location) == name)
                twins.remove(file := next(same, None) or twins[0])
                if file.removed or _base_name(file.location) == name:
                    moved[at] = file
                else:  # A file's name is part of its document, so this one is stored anew.
                    self._account.renamed.add(file)
        return moved

    def _clash(self, file: File, uri: str, taken: set[str]) -> str | None:
        if len(uri.encode()) > LONGEST_URI:
            return f"its uri is over {LONGEST_URI:,} bytes. Shorten the names of its folders."
        if uri in taken:
            return "a program has put a document with this uri. Delete that, or use a --uri-prefix."
        mirror = self._root.prefix is not None and self._mirrors.owner(uri)
        if mirror and not places.is_within(self._root.location, mirror.location):
            return (
                f"its uri belongs to the mirror {mirror.location}. Give this path another prefix."
            )
        if (other := self._memory.files.get(uri, file)) is not file:
            return (
                f"{file.location} would have the uri of {other.location or other.uri}. Give each "
                "its own prefix, or add --mirror if this folder replaces the other."
            )
        return None

    def _task(self, file: File, location: str, uri: str) -> Task | None:
        root, memory, account = self._root, self._memory, self._account
        # A fresh clone has the time of cloning, which says nothing.
        keeps_time = root.prefix is not None and self._mirrors.owner(uri) is not None
        if uri != file.uri:
            self._note_move(file, uri)
        if (file.location, file.uri_prefix) != (location, root.prefix):
            file.location, file.uri_prefix = location, root.prefix
            memory.keep_file(file)
        if self._is_named and location == root.location:
            file.restore()
        if "" in file.removed:
            account.skip(uri, DELETED)
            account.leaving[file] = set(file.documents)
            if file.status == "new":
                file.status = "due"
                memory.keep_file(file)
            return None

        name = root.name(location)
        digest = root.recipe.digest(name)
        if file.recipe not in (None, digest) and file.recipe == root.recipe.digest(None):
            digest = file.recipe  # It holds other files, though its name doesn't say so.
        is_current = file.is_current(digest)
        if is_current and self._is_untouched(file, location):
            account.pass_over(file)
            return None
        size, modified = _status(location)
        if is_current and file.size == size and file.sha256 == fingerprints.sha256(location):
            if file.modified != modified and not keeps_time:
                file.modified = modified
                memory.keep_file(file)
            account.pass_over(file)
            return None
        memory.files[uri] = file  # So that no other takes the uri.
        load = partial(_load, file, name, is_current, keeps_time)
        return Task(file, account, root.recipe, digest, load, modified.timestamp(), size)

    def _note_move(self, file: File, uri: str) -> None:
        self._memory.rename(file, uri, self._root.prefix)
        self._report.moved += len(file.documents)
        if self._request.options.get("dry_run"):
            self._report.changes |= {uri + place: "moved" for place in file.documents}

    def _is_untouched(self, file: File, location: str) -> bool:
        changed = self._request.changed
        is_stale = any(document.stale_reason for document in file.documents.values())
        return changed is not None and not is_stale and changed.isdisjoint(places.upwards(location))


def _now_at(stored: list[File], present: Collection[str]) -> dict[File, str]:
    """Where each file is that is still there. In a Maildir, a message is renamed as it is read."""
    mail = {maildirs.steady(at): at for at in present}
    was_at = ((file, str(file.location)) for file in stored)
    now = ((file, at if at in present else mail.get(maildirs.steady(at))) for file, at in was_at)
    return {file: at for file, at in now if at}


def _base_name(location: str | None) -> str:
    return os.path.basename(maildirs.steady(str(location)))


def _load(file: File, name: str, was_current: bool, keeps_time: bool) -> Loaded:
    location = str(file.location)
    content: bytes | Path = Path(location)
    kind = kinds.named(name, files.head(Path(location), kinds.HEAD))
    if readers.is_container(kind):
        sha256, size = fingerprints.of(location)
    else:
        content = readers.load(Path(location))
        sha256, size = hashlib.sha256(content).digest(), len(content)
    modified = _status(location)[1]
    if keeps_time and sha256 == file.sha256:
        modified = file.modified or modified
    has_grown = was_current and MAILBOX.fullmatch(kind) and _has_more_messages(file, location)
    return Loaded(name, content, sha256, size, modified, start=(has_grown and file.size) or 0)


def _has_more_messages(file: File, location: str) -> bool:
    """Whether a mailbox is as it was, with whole messages added at its end."""
    with files.opened(Path(location), limits.CONTAINER_BYTES) as opened:
        opened.seek(file.size or 0)
        if not kinds.SEPARATOR.match(opened.read(kinds.HEAD).lstrip(b"\r\n")):
            return False
    return fingerprints.of(location, file.size) == (file.sha256, file.size)


def _status(location: str) -> tuple[int, datetime]:
    """A file's size and time. If it can't be read, reading it will say why."""
    size = 0
    with suppress(OSError, ValueError, OverflowError):
        size = (status := os.stat(location)).st_size
        return size, datetime.fromtimestamp(status.st_mtime, UTC)
    return size, datetime.now(UTC)
