"""Finding the files to read under a folder, and saying why the others are left out."""

import os
import stat
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ragsql.errors import Error
from ragsql.ingest.finding import gitignore, places
from ragsql.ingest.readers import Unreadable, files, kinds, maildirs, secrets
from ragsql.ingest.readers.choice import Choice
from ragsql.ingest.readers.mail import trash


@dataclass(frozen=True, slots=True)
class Skip:
    """A file, or a whole folder, that is left out on purpose."""

    path: Path
    reason: str


@dataclass(frozen=True, slots=True)
class Failure:
    """A file or folder that can't be looked into. What it holds is unknown, not gone."""

    path: Path
    reason: str


Entry = Path | Skip | Failure


BROKEN_LINK, LINK, HIDDEN, IGNORED = "broken link", "link", "hidden", "ignored by .gitignore"


def walk(
    root: Path,
    choice: Choice,
    top: Path | None = None,
    follows_links: bool = False,
    but: Callable[[str], bool] = lambda location: False,
) -> list[Entry]:
    """Everything under `root` in sorted order, except the places that `but` is true of.

    The choice's patterns, and .gitignore files, count from the folder `top` down.
    """
    try:
        mode = root.stat().st_mode
        top = top or (root if stat.S_ISDIR(mode) else root.parent)
        entries = list(_Walker(top, choice, follows_links, but).entries(root, mode))
    except OSError as error:
        raise explanation(root, error) from error
    return sorted(entries, key=lambda entry: entry if isinstance(entry, Path) else entry.path)


def explanation(root: Path | str, error: OSError) -> Error:
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return Error(f"{root} does not exist", "Check the path, or mount its drive.")
    return Error(f"can't read {root}: {error.strerror}", "Check its permissions.")


def why_only_if_named(path: Path, top: Path, choice: Choice) -> str | None:
    """Why a walk from `top` passes over this, though it is read if it is named."""
    name, is_folder = path.relative_to(top).as_posix(), path.is_dir()
    folder, rules = top, gitignore.rules_above(top, top)
    for part in name.split("/"):
        folder, rules = folder / part, gitignore.rules_in(folder, rules)
        if _is_hidden(folder):
            return HIDDEN
        if gitignore.is_ignored(folder, is_folder or folder != path, rules):
            return IGNORED
        if _is_trash(folder, is_folder or folder != path):
            return trash.REASON
    if path.is_symlink():
        return LINK
    reason = None if is_folder else choice.objection(name)
    return None if reason == choice.objection(name, is_named=True) else reason


def _is_trash(path: Path, is_folder: bool) -> bool:
    with suppress(OSError, Unreadable):  # Reading it will say why.
        if is_folder:
            return trash.is_folder(
                path.name, lambda: [e.name + "/" * e.is_dir() for e in os.scandir(path)]
            )
        return trash.is_mailbox(path.name, lambda: files.head(path, kinds.HEAD))
    return False


def _is_hidden(path: Path) -> bool:
    return path.name.startswith(".") and maildirs.is_hidden(path.as_posix())


class _Walker:
    def __init__(
        self, top: Path, choice: Choice, follows_links: bool, but: Callable[[str], bool]
    ) -> None:
        self.top, self.choice, self.follows_links, self.but = top, choice, follows_links, but
        self.seen = {top, *top.parents}  # A link to any of these is a loop.
        self.waiting: deque[tuple[Path, Path, gitignore.Rules]] = deque()

    def entries(self, root: Path, mode: int) -> Iterator[Entry]:
        real = Path(os.path.realpath(root))
        if reason := root != self.top and self._objection(root, real, mode, is_named=True):
            yield Skip(root, reason)
        elif stat.S_ISDIR(mode):
            self._list(root, root, gitignore.rules_above(root, self.top))
        else:
            yield root
        while self.waiting:
            path, real, rules = self.waiting.popleft()
            try:
                yield from self._visit(path, real, rules)
            except OSError as error:
                if os.path.islink(path) and not isinstance(error, PermissionError):
                    yield Skip(path, BROKEN_LINK)
                elif not isinstance(error, FileNotFoundError):  # Else deleted since it was listed.
                    yield Failure(path, error.strerror or str(error))

    def _list(self, folder: Path, real: Path, rules: gitignore.Rules) -> None:
        """Links wait until last, so that a file is read under its own name if it can be."""
        with os.scandir(folder) as listing:
            found = sorted((e.name, e.is_symlink()) for e in listing if not self.but(e.path))
        rules = gitignore.rules_in(folder, rules)
        for name, is_link in found:
            path = folder / name
            if is_link:
                self.waiting.append((path, Path(os.path.realpath(path)), rules))
            else:
                self.waiting.appendleft((path, path if real is folder else real / name, rules))

    def _visit(self, path: Path, real: Path, rules: gitignore.Rules) -> Iterator[Entry]:
        if _is_hidden(path):
            yield Skip(path, HIDDEN)
            return
        is_linked = real is not path
        mode = (path.stat() if self.follows_links else path.lstat()).st_mode
        if gitignore.is_ignored(path, stat.S_ISDIR(mode), rules):
            yield Skip(path, IGNORED)
        elif is_linked and not self.follows_links:
            yield Skip(path, LINK)
        elif reason := self._objection(path, real, mode):
            yield Skip(path, reason)
        elif _is_trash(path, stat.S_ISDIR(mode)):
            yield Skip(path, trash.REASON)
        # What lies within the path is read under its own name, or is left out for a reason.
        elif is_linked and (real in self.seen or real.is_relative_to(self.top)):
            yield Skip(path, "linked twice")
        else:
            if is_linked:
                self.seen.add(real)
            if stat.S_ISDIR(mode):
                self._list(path, real, rules)
            else:
                yield path

    def _objection(self, path: Path, real: Path, mode: int, is_named: bool = False) -> str | None:
        name = places.inner(str(self.top), str(path))
        if stat.S_ISDIR(mode):
            return "excluded" if self.choice.excludes(f"{name}/") else None
        reason = self.choice.objection(name, stat.S_ISREG(mode), is_named)
        reason = reason or maildirs.objection(path.as_posix())
        if not reason and real != path and not self.choice.insists_on(name):
            return secrets.by_name(real.as_posix())
        return reason
