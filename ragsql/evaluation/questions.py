"""Questions, with the documents that each should find."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ragsql.aliases import Json
from ragsql.errors import Error
from ragsql.evaluation import files
from ragsql.text import folded


@dataclass(frozen=True)
class Question:
    text: str
    gains: dict[str, float]  # By uri.
    should_find_nothing: bool = False
    missing: tuple[str, ...] = ()  # The names among its gains that fit no document.
    origin: str | None = None


class Names:
    """People name a document by the end of its uri, and not always in its own letter case."""

    def __init__(self, uris: Iterable[str]) -> None:
        self._by_ending: defaultdict[str, list[str]] = defaultdict(list)
        for uri in uris:
            for ending in _endings(folded(uri)):
                self._by_ending[ending].append(uri)

    def fitting(self, name: str) -> list[str]:
        for spelling in (name, name.replace("\\", "/").removeprefix("./"), os.path.realpath(name)):
            if found := self._by_ending.get(folded(spelling)):
                same_case = [uri for uri in found if spelling in _endings(uri)]
                return [spelling] if spelling in found else same_case or found
        return []

    def shortest(self, uri: str) -> str:
        """A name for that document alone, which so holds on other machines too."""
        names = (name for name in _endings(uri) if not uri.endswith(f"#{name}"))  # With its file.
        return next((name for name in names if self.fitting(name) == [uri]), uri)


def from_beir(folder: Path, corpus_uri: str) -> list[Question]:
    texts = {
        str(_field(row, "_id")): _field(row, "text")
        for row in files.records(folder / "queries.jsonl")
    }
    splits = [folder / "qrels" / f"{split}.tsv" for split in ("test", "dev", "train")]
    gains: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for row in files.records(next((file for file in splits if file.exists()), splits[0])):
        judged = gains[_field(row, "query-id")]
        try:
            if (score := float(_field(row, "score"))) > 0:
                judged[f"{corpus_uri}#{_field(row, 'corpus-id')}"] = score
        except ValueError as error:
            raise Error(f"a score in {folder / 'qrels'} is no number: {row}", "Mend it.") from error
    if unknown := gains.keys() - texts.keys():
        raise Error(f'queries.jsonl lacks the judged query "{unknown.pop()}"', "Add it.")
    return [Question(texts[key], judged) for key, judged in gains.items()]


def from_file(file: Path, uris: Iterable[str]) -> list[Question]:
    """A question on several rows, or with a list, should find all of those documents."""
    names, rows = Names(uris), defaultdict[str, list[files.Row]](list)
    for row in files.read(file):
        rows[folded(row.question)].append(row)
    return [_question(file, own, names) for own in rows.values()]


def _question(file: Path, rows: list[files.Row], names: Names) -> Question:
    text = rows[0].question
    found = {name: names.fitting(name) for row in rows for name in row.documents}
    if found and not all(row.documents for row in rows):
        raise Error(
            f'{file} has "{text}" both with a document and with none',
            "A question with no document should find nothing. Delete the row that is wrong.",
        )
    for name, uris in found.items():
        if uris[1:]:
            raise Error(
                f'{file} names "{name}", which fits {len(uris)} documents of the collection',
                f"Give more of the end of its uri, such as {names.shortest(uris[0])}",
            )
    return Question(
        text,
        gains={uris[0] if uris else name: 1 for name, uris in found.items()},
        should_find_nothing=not found,
        missing=tuple(name for name, uris in found.items() if not uris),
        origin=next((row.origin for row in rows if row.origin), None),
    )


def _endings(uri: str) -> list[str]:
    """The shortest first."""
    return [uri[i + 1 :] for i in reversed(range(len(uri) - 1)) if uri[i] in "/#"] + [uri]


def _field(row: Json, name: str) -> Any:
    if row.get(name) in (None, ""):
        raise Error(f'a row has no "{name}": {str(row)[:200]}', files.FORMS)
    return row[name]
