"""What git would ignore."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ragsql.ingest.readers.globs import Glob


@dataclass(frozen=True, slots=True)
class _Rule:
    """One line of a .gitignore."""

    base: str  # Its folder, with a slash at the end.
    glob: Glob
    folders_only: bool

    def matches(self, path: str, is_folder: bool) -> bool:
        found = self.glob.match_file(path.removeprefix(self.base))
        # pathspec also matches what lies under a match, and marks that with a group. Git judges
        # each entry by itself: `!docs/` does not bring back `docs/build.log`.
        return bool(found and not found.match.lastgroup) and (is_folder or not self.folders_only)


Rules = tuple[_Rule, ...]


def is_ignored(path: Path, is_folder: bool, rules: Rules) -> bool:
    """The last rule that matches decides, and deeper files come later."""
    name = path.as_posix()
    last = next((rule for rule in reversed(rules) if rule.matches(name, is_folder)), None)
    return bool(last and last.glob.include)


def rules_above(root: Path, top: Path) -> Rules:
    """The rules from the repository, or else `top`, down to `root`, unless they ignore that."""
    folders = [root, *root.parents]
    repository = next((folder for folder in folders if _is_repository(folder)), top)
    rules: Rules = ()
    for number in range(folders.index(repository), 0, -1):
        rules = rules_in(folders[number], rules)
        if is_ignored(folders[number - 1], True, rules):
            rules = ()
    return rules


def rules_in(folder: Path, outer: Rules) -> Rules:
    if _is_repository(folder):
        outer = tuple(_read_rules(folder / ".git/info/exclude", folder))
    return (*outer, *_read_rules(folder / ".gitignore", folder))


def _is_repository(folder: Path) -> bool:
    return os.path.lexists(folder / ".git")


def _read_rules(file: Path, folder: Path) -> Iterator[_Rule]:
    text = ""
    with suppress(OSError):  # Git, too, carries on without a file that it can't read.
        if file.is_file():
            text = file.read_text(encoding="utf-8-sig", errors="surrogateescape")
    base = folder.as_posix().rstrip("/") + "/"
    for line in text.split("\n"):
        folders_only = line.rstrip().endswith("/")
        with suppress(ValueError):  # And without a line that makes no sense.
            glob = Glob(line.rstrip()[:-1] if folders_only else line)
            if glob.include is not None:
                yield _Rule(base, glob, folders_only)
