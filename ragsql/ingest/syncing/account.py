"""What one run finds in one path."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from ragsql.aliases import Json
from ragsql.ingest.paths.flags import Recipe
from ragsql.ingest.paths.memory import Root
from ragsql.ingest.paths.rows import File, StoredPath
from ragsql.ingest.report import IngestReport, Problem
from ragsql.text import counted, storable

DELETED = "deleted by hand"
FEW = 10  # Deleting no more documents than these never counts as a mass deletion.
LONGEST_URI = 2000  # Bytes.


@dataclass(frozen=True)
class Loaded:
    """A file's or a page's content, at the moment of reading."""

    name: str  # Chooses the reader, and is what patterns are matched with.
    content: bytes | Path
    sha256: bytes | None
    size: int | None
    modified: datetime
    metadata: Json = field(default_factory=dict)
    start: int = 0  # A mailbox that has only grown is read from here.
    validators: dict[str, str] = field(default_factory=dict)
    led_to: str | None = None


@dataclass(frozen=True, eq=False)
class Task:
    """A file that may have to be read."""

    file: File
    account: "Account"
    recipe: Recipe
    digest: bytes  # The recipe's, for this file.
    load: Callable[[], Loaded | None]  # None if it has not changed.
    modified: float  # The newest go first.
    work: int  # About its bytes.
    is_due: bool = True  # Else only loading it can tell.


class Account:
    def __init__(self, path: StoredPath, files: list[File], report: IngestReport) -> None:
        self.path, self.files, self._report = path, files, report
        # What a held or cut-off run has added does not make a deletion look smaller.
        now = sum(len(file.documents) for file in files)
        self.documents = min(now, path.settled_size or now)
        self.roots: list[Root] = []
        self.failed: list[Problem] = []
        self.skipped: list[Problem] = []
        self.unchanged: set[str] = set()  # The uris of files that were not read again.
        self.stale: dict[str, str | None] = {}  # The reasons that have to be stored, by uri.
        # Deleting comes last, so that a renamed file finds its vectors under its old name.
        self.leaving: dict[File, set[str]] = {}  # The places whose documents are to go.
        self.dropped: set[File] = set()  # These go altogether.
        self.read_once_pruned: set[File] = set()
        self.secrets: set[str] = set()  # By uri.
        self.renamed: set[File] = set()  # Their content stays, in another file.
        self.empty: str | None = None  # A folder or a sitemap that has nothing in it.
        self.is_unsettled = False  # Some of it was held back, or could not be looked at.

    def fail(self, uri: str, reason: str) -> None:
        self.failed.append(problem := Problem(uri, storable(reason)))
        self._report.failed.append(problem)

    def skip(self, uri: str, reason: str) -> None:
        self.skipped.append(problem := Problem(uri, reason))
        self._report.skipped.append(problem)

    def drop(self, file: File) -> None:
        self.leaving[file] = set(file.documents)
        self.dropped.add(file)

    def keep_unread(self, file: File, reason: str) -> None:
        """Its last good version stays."""
        self.note_stale(file, dict.fromkeys(file.documents, reason))

    def pass_over(self, file: File) -> None:
        """It is as it was, and so are its failures."""
        self.unchanged.add(file.uri)
        for place, reason in file.failed.items():
            self.fail(file.uri + place, reason)
        self._report.unchanged += len(file.documents) - len(stale := stale_places(file))
        self.note_stale(file, stale)

    def note_stale(self, file: File, reasons: dict[str, str]) -> None:
        for place, document in file.documents.items():
            if reasons.get(place) != document.stale_reason:
                self.stale[file.uri + place] = storable(reasons.get(place))


def stale_places(file: File, renewed: Iterable[str] = ()) -> dict[str, str]:
    """Why, for each of its documents that lies at or within a place that failed."""
    kept = file.documents.keys() - renewed if file.failed else ()
    return {at: file.failed[up] for at in kept for up in enclosing(at) if up in file.failed}


def examples(uris: list[str], noun: str) -> str:
    some = ", ".join(sorted(uris)[:3])
    return f"{counted(len(uris), noun)} ({some}{' and more' * (len(uris) > 3)})"


def enclosing(uri: str) -> Iterator[str]:
    """The uris that may hold a document, from the outermost to its own."""
    yield from (uri[:end] for end, letter in enumerate(uri) if letter in "/#")
    yield uri
