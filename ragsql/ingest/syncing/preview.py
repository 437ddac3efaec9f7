"""Reading ahead, to learn the languages of a collection that is yet to be made.

What has been read waits in a temporary file until the run comes to it, so it is read only once.
"""

import pickle
import random
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ragsql.errors import Error
from ragsql.ingest import readers
from ragsql.ingest.syncing.account import Loaded, Task
from ragsql.ingest.syncing.intake import Drafted, Reader
from ragsql.ingest.writing.drafts import Draft
from ragsql.storage.languages import TOLERATED_SHARE, Counts, foreign_share

# For each of the two kinds of file. Nothing is stored meanwhile, so a kill would lose this much.
SECONDS = 60.0
# Files are drawn until their share of other languages is this many standard errors from the
# tolerated one. If all are English, that takes 441 documents.
_ERRORS = 3.0
_FEWEST = 100  # With fewer, the standard error says too little.
_BYTES_IN_MEMORY = 4_000_000
_LARGE_BYTES = 100_000


class Preview(Reader):
    def __init__(self, language: str) -> None:
        super().__init__(language)
        self._spool = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._offsets: dict[Task, int] = {}

    def close(self) -> None:
        self._spool.close()

    def languages(self, tasks: list[Task]) -> Counts:
        """An estimate. One mailbox may outnumber all other files, so those are all read."""
        tasks = sorted(
            (t for t in tasks if not readers.is_code(t.file.uri)), key=lambda t: t.file.uri
        )
        random.Random(0).shuffle(tasks)
        counts = self._sample([t for t in tasks if _may_hold_many(t)], Counter(), is_whole=True)
        return self._sample([t for t in tasks if not _may_hold_many(t)], counts, is_whole=False)

    def load(self, task: Task) -> Loaded | None:
        if task not in self._offsets:
            return super().load(task)
        self._spool.seek(self._offsets[task])
        loaded: Loaded | Exception = pickle.load(self._spool)
        if isinstance(loaded, Exception):
            raise loaded
        return loaded

    def drafts(self, task: Task, loaded: Loaded) -> Iterator[Drafted]:
        if task not in self._offsets:
            yield from super().drafts(task, loaded)
            return
        while isinstance(item := pickle.load(self._spool), tuple):  # They follow what `load` read.
            yield item
        self.holds_files = item

    def _sample(self, tasks: list[Task], others: Counts, is_whole: bool) -> Counts:
        """The estimate for these files, added to that for the others."""
        seen, deadline = Counter[str](), time.monotonic() + SECONDS
        estimate = others
        for done, task in enumerate(tasks, 1):
            try:
                seen.update(self._read_ahead(task, deadline))
            except OSError as error:
                hint = "Set TMPDIR to a folder with room, or name an embedder with --embedder."
                raise Error(f"can't write a temporary file: {error}", hint) from error
            estimate = {
                code: others.get(code, 0) + seen[code] * len(tasks) / done
                for code in {*others, *seen}
            }
            is_known = not is_whole and _is_beyond_doubt(foreign_share(estimate), seen.total())
            if is_known or time.monotonic() > deadline:
                break
        return estimate

    def _read_ahead(self, task: Task, deadline: float) -> Iterator[str]:
        """The languages of a file's documents. A file that outlasts the time will be read anew."""
        start = self._spool.tell()
        try:
            loaded = super().load(task)
        except (readers.Skipped, readers.Unreadable) as error:
            pickle.dump(error, self._spool)
        else:
            assert loaded, "A file of a new collection can't be unchanged."
            on_disk = isinstance(loaded.content, Path)
            pickle.dump(loaded if on_disk else replace(loaded, content=b""), self._spool)
            for number, (place, one) in enumerate(super().drafts(task, loaded)):
                if isinstance(one, Draft) and one.language:
                    yield one.language
                if number and time.monotonic() > deadline:
                    return
                pickle.dump((place, one), self._spool)
            pickle.dump(self.holds_files, self._spool)
        self._offsets[task] = start


def _may_hold_many(task: Task) -> bool:
    name = task.file.uri
    has_records = task.recipe.fields and readers.may_have_records(name)
    # A mailbox need not have a suffix.
    is_unknown = task.file.location is not None and not Path(name).suffix
    return (
        bool(has_records) or readers.is_container(name) or (is_unknown and task.work > _LARGE_BYTES)
    )


def _is_beyond_doubt(share: float, documents: int) -> bool:
    variance = TOLERATED_SHARE * (1 - TOLERATED_SHARE) / max(documents, 1)
    return documents >= _FEWEST and (share - TOLERATED_SHARE) ** 2 >= _ERRORS**2 * variance
