"""Making a file of questions for a collection that has none, from passages drawn at random."""

import logging
import random
from collections.abc import Callable, Iterator
from itertools import count as counting
from pathlib import Path
from typing import Protocol

from ragsql.aliases import Json, Progress
from ragsql.errors import EmptyCollectionError, Error, require_within
from ragsql.evaluation import files
from ragsql.evaluation.questions import Names
from ragsql.storage import statements as sql
from ragsql.storage.collection import Collection
from ragsql.text import counted, folded

log = logging.getLogger(__name__)

MOST = 10_000
_PATIENCE = 10  # Passages in a row that give no new question. Then the model is not up to it.
_TELLING = 200  # Characters. A shorter passage may be a bare heading, and is drawn last.


class Writer(Protocol):
    name: str

    def question(self, title: str, text: str) -> str | None: ...


def generate(
    collection: Collection,
    file: Path,
    count: int,
    make_writer: Callable[[], Writer],
    progress: Progress | None,
) -> int:
    """The questions that were written before a failure or an interruption are saved too."""
    require_within(range(1, MOST + 1), count=count)
    files.require_new(file)
    if not (uris := [row["uri"] for row in collection.rows(sql.list_documents)]):
        raise EmptyCollectionError(collection.name)
    names, writer = Names(uris), make_writer()  # Last, since it may be a long download.
    label, rows, failures = f"model-labelled ({writer.name})", dict[str, files.Row](), 0
    try:
        for document, parent in _passages(collection, uris):
            title = " > ".join(dict.fromkeys(filter(None, [document["title"], parent["heading"]])))
            text = writer.question(title, parent["content"])
            if text and folded(text) not in rows:
                rows[folded(text)] = files.Row(text, [names.shortest(document["uri"])], label)
                failures = 0
            else:
                failures += 1
            if progress:
                progress(len(rows), count)
            if len(rows) == count or failures == _PATIENCE:
                break
    finally:
        if rows:
            files.write(file, list(rows.values()))
    if not rows:
        raise Error(f"{writer.name} wrote no question that can be used", "Try another --model.")
    if len(rows) < count:
        cause = "the model wrote no more" if failures == _PATIENCE else "the passages ran out"
        log.warning("It came to only %s, as %s.", counted(len(rows), "question"), cause)
    return len(rows)


def _passages(collection: Collection, uris: list[str]) -> Iterator[tuple[Json, Json]]:
    """One of each document, before a second of any. The same collection gives the same ones."""
    left = random.Random(0).sample(uris, len(uris))
    for turn in counting():
        visited, left = left, []
        for uri in visited:
            for document in collection.rows(sql.document, uris=[uri], part="parents"):
                parents = document["parents"]
                random.Random(len(parents)).shuffle(parents)
                parents.sort(key=lambda parent: len(parent["content"]) < _TELLING)
                yield from ((document, parent) for parent in parents[turn : turn + 1])
                left += [uri] * (len(parents) > turn + 1)
        if not left:
            return
