"""Finding the files to read under a folder, and saying why the others are left out."""

import os
import stat
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ragsql.errors import Error
from ragsql.ingest.finding import gitignore
from ragsql.ingest.readers.choice import Choice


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


def walk(root: Path, choice: Choice) -> Iterator[Entry]:
    """Everything under `root` in sorted order."""
    try:
        mode = root.stat().st_mode
        if not stat.S_ISDIR(mode):
            reason = choice.objection(root.name, stat.S_ISREG(mode), is_named=True)
            return iter([Skip(root, reason) if reason else root])
        entries = list(_Walker(root, choice).entries())
    except (FileNotFoundError, NotADirectoryError) as error:
        raise Error(f"{root} does not exist", "Check the path, or mount its drive.") from error
    except OSError as error:
        raise Error(f"can't read {root}: {error.strerror}", "Check its permissions.") from error
    return iter(sorted(entries, key=lambda entry: entry if isinstance(entry, Path) else entry.path))


class _Walker:
    def __init__(self, root: Path, choice: Choice) -> None:
        self.root, self.choice = root, choice
        self.real_root = Path(os.path.realpath(root))
        self.seen = {self.real_root, *self.real_root.parents}  # A link to any of these is a loop.
        self.waiting: deque[tuple[Path, Path, gitignore.Rules]] = deque()

    def entries(self) -> Iterator[Entry]:
        self._list(Path(), self.real_root, gitignore.rules_above(self.real_root, self.real_root))
        while self.waiting:
            inner, real, rules = self.waiting.popleft()
            path = self.root / inner
            try:
                yield from self._visit(inner, real, rules)
            except OSError as error:
                if os.path.islink(path) and not isinstance(error, PermissionError):
                    yield Skip(path, "broken link")
                elif not isinstance(error, FileNotFoundError):  # Else deleted since it was listed.
                    yield Failure(path, error.strerror or str(error))

    def _list(self, inner: Path, real: Path, rules: gitignore.Rules) -> None:
        """Links wait until last, so that a file is read under its own name if it can be."""
        with os.scandir(self.root / inner) as listing:
            found = sorted((entry.name, entry.is_symlink()) for entry in listing)
        rules = gitignore.rules_in(self.real_root / inner, rules)
        for name, is_link in found:
            if is_link:
                self.waiting.append((inner / name, Path(os.path.realpath(real / name)), rules))
            else:
                self.waiting.appendleft((inner / name, real / name, rules))

    def _visit(self, inner: Path, real: Path, rules: gitignore.Rules) -> Iterator[Entry]:
        path = self.root / inner
        if inner.name.startswith("."):
            yield Skip(path, "hidden")
            return
        mode = path.stat().st_mode
        is_folder = stat.S_ISDIR(mode)
        if gitignore.is_ignored(self.real_root / inner, is_folder, rules):
            yield Skip(path, "ignored by .gitignore")
        elif is_folder and self.choice.excludes_folder(inner.as_posix()):
            yield Skip(path, "excluded")
        elif not is_folder and (
            reason := self.choice.objection(inner.as_posix(), stat.S_ISREG(mode))
        ):
            yield Skip(path, reason)
        elif real in self.seen:
            yield Skip(path, "linked twice")
        else:
            self.seen.add(real)
            if is_folder:
                self._list(inner, real, rules)
            else:
                yield path
