"""A file of questions, as rows: reading one however it was saved, and writing one."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ragsql.aliases import Json
from ragsql.errors import Error, UsageError
from ragsql.ingest import readers
from ragsql.ingest.readers.files import decode, normalise

FORMS = (
    "Give a CSV or JSONL file with the columns question and document, or a BEIR folder with "
    "corpus.jsonl, queries.jsonl and qrels/test.tsv."
)

# What each column may be called, the likeliest first. A file's likeliest holds for all its rows.
_QUESTION = ("question", "query", "text")
_DOCUMENT = ("document", "uri", "doc", "doc_id", "file", "path", "source", "expected")
_ORIGIN = "origin"
_SINGULAR = {"questions": "question", "documents": "document"}
_SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Row:
    question: str
    documents: list[str]  # Empty, if it should find nothing.
    origin: str | None = None


def read(file: Path) -> list[Row]:
    with _reading(file):
        is_csv = file.suffix.lower() in (".csv", ".tsv", ".txt")  # Excel saves TSV as .txt.
        found = [*(_of_csv(normalise(decode(readers.load(file)))) if is_csv else _of_json(file))]
        if not found:
            raise Error("it has no questions")
        keys = {key for _, record in found for key in record}
        question, document = (
            next((name for name in names if name in keys), names[0])
            for names in (_QUESTION, _DOCUMENT)
        )
        return [_row(place, record, question, document) for place, record in found]


def records(file: Path) -> list[Json]:
    """The rows of any table, with their keys in lower case."""
    with _reading(file):
        return _records(file)


def require_new(file: Path) -> None:
    """Before the slow work of making its rows."""
    if file.suffix.lower() not in (".csv", ".jsonl"):
        raise UsageError(f"questions can't be written to {file}", "Name a .csv or .jsonl file.")
    if file.exists():
        raise Error(f"{file} exists already", "Name a new file for the questions.")
    if not file.parent.is_dir():
        raise Error(f"there is no folder {file.parent}", "Make it, or choose another place.")


def write(file: Path, rows: Sequence[Row]) -> None:
    names = _QUESTION[0], _DOCUMENT[0], _ORIGIN
    cells = [(row.question, name, row.origin) for row in rows for name in row.documents]
    # Excel reads UTF-8 only behind a byte-order mark.
    is_csv, is_ascii = file.suffix.lower() == ".csv", str(cells).isascii()
    encoding = "utf-8-sig" if is_csv and not is_ascii else "utf-8"
    try:
        with file.open("x", encoding=encoding, newline="") as opened:
            if is_csv:
                csv.writer(opened, lineterminator="\n").writerows([names, *cells])
            for row in () if is_csv else cells:
                record = dict(zip(names, row, strict=True))
                print(json.dumps(record, ensure_ascii=False), file=opened)
    except OSError as error:
        raise Error(f"can't write {file}: {error.strerror}", "Choose another place.") from error


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise Error(f"can't read {file}: {error.message}", error.hint or FORMS) from error


def _records(file: Path) -> list[Json]:
    if not (rows := readers.read_records(file.name, readers.load(file))):
        raise Error("it has no rows")
    return [{_key(key): value for key, value in row.items()} for row in rows]


def _of_json(file: Path) -> Iterator[tuple[str, Json]]:
    """A document under another key must not pass for none."""
    rows = _records(file)
    keys = {key for row in rows for key in row}
    if keys.isdisjoint(_DOCUMENT) and (others := keys - {*_QUESTION, _ORIGIN}):
        raise Error(f'no row has a "{_DOCUMENT[0]}", though some have "{min(others)}"')
    return ((f"row {number}", row) for number, row in enumerate(rows, 1))


def _of_csv(text: str) -> Iterator[tuple[str, Json]]:
    """The head is known by its names. The documents' reader would have to guess it, and would take
    a question that has no document for a note."""
    for separator in _SEPARATORS:
        lines = _lines(text, separator)
        heads = ([*map(_key, cells)] for _, cells in lines)
        if head := next((h for h in heads if {*h} & {*_QUESTION} and {*h} & {*_DOCUMENT}), None):
            break
    else:
        raise Error(f'no line names the columns "{_QUESTION[0]}" and "{_DOCUMENT[0]}"')
    for line, cells in lines:
        if any(cells[len(head) :]):
            raise Error(
                f"line {line} has more values than there are columns",
                f'Put a value that has a "{separator}" in quotes.',
            )
        is_remark = len(cells) == 1 and cells[0].startswith(("# ", "```"))
        if any(cells) and [*map(_key, cells)] != head and not is_remark:
            filled = {key: cell for key, cell in zip(head, cells, strict=False) if cell}
            yield f"line {line}", dict.fromkeys(head) | filled


def _lines(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(f"{text}\n\n"), delimiter=separator, skipinitialspace=True)
    line, last = 1, text.count("\n") + 2
    try:
        for cells in reader:
            if cells and reader.line_num == last:  # It has swallowed the empty line that was added.
                raise csv.Error("a quote is never closed")
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        hint = 'Close each quote, and write a quote inside a value as "".'
        raise Error(f"at line {line}, {error}", hint) from error


def _key(name: str) -> str:
    key = "_".join(name.lower().split())
    return _SINGULAR.get(key, key)


def _row(place: str, record: Json, question_key: str, document_key: str) -> Row:
    question, wanted = record.get(question_key), record.get(document_key)
    if not (text := " ".join(str("" if question is None else question).split())):
        raise Error(f'{place} has no "{question_key}"')
    names = (
        str(n).strip() for n in (wanted if isinstance(wanted, list) else [wanted]) if n is not None
    )
    return Row(text, [*filter(None, names)], str(record.get(_ORIGIN) or "") or None)
