"""Patterns as in a .gitignore, matched in linear time.

pathspec turns a line into a regular expression, and `re` would take years over one with a dozen
stars. pathspec's own backend for RE2 can't be pickled, and fails on a name that is not UTF-8.
"""

import re
from collections.abc import Iterable
from typing import Any

import re2
from pathspec import GitIgnoreSpec
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

_SURROGATE = re.compile("[\ud800-\udfff]")
_TO_PRIVATE_USE = 0xF0000


class Glob(GitIgnoreSpecPattern):
    """Raises ValueError for a line that makes no sense."""

    def __init__(self, line: str) -> None:
        options = re2.Options()
        options.log_errors = False
        try:
            super().__init__(_encodable(line))
            self.regex = self.regex and re2.compile(self.regex.pattern, options)
        except (re.error, re2.error) as error:
            raise ValueError(f"Invalid git pattern: {line!r}") from error
        # A call to RE2 is dear, and most names lack some plain word of the line.
        self._word = max(re.findall(r"[\w.-]+", line.partition("[")[0]), key=len, default="")

    def match_file(self, file: Any) -> Any:
        return super().match_file(_encodable(file)) if self._word in file else None


def spec(lines: Iterable[str]) -> GitIgnoreSpec:
    return GitIgnoreSpec([Glob(line) for line in lines if line], backend="simple")


def _encodable(name: str) -> str:
    """Python spells a byte that is not UTF-8 as a surrogate, which RE2 can't be given."""
    return _SURROGATE.sub(lambda found: chr(_TO_PRIVATE_USE + ord(found[0])), name)
