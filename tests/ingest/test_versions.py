"""What an older reader or chunker made is made again, and nothing else is."""

import hashlib
import threading

import pytest
from embedding_support import names
from files import write

import ragsql
from ragsql.ingest import readers
from ragsql.ingest.readers import formats
from ragsql.ingest.readers.text import plain
from ragsql.ingest.writing import chunking
from ragsql.models import embedders
from ragsql.settings import DEFAULT_EMBEDDER

FILES = {"a.md": "# Otters\n\nThey hold hands.", "b.txt": "Beavers.", "c.txt": "A teh typo."}


@pytest.fixture
def stored(rag, folder):
    rag.ingest(write(folder, FILES))
    rag.add("note.txt", "No file has teh note.")
    rag.add("other", "Herons.")


@pytest.fixture
def better_reader(stored, monkeypatch):
    read = plain.read
    monkeypatch.setattr(plain, "read", lambda text: read(text.replace("teh", "mended")))
    monkeypatch.setitem(readers.VERSIONS, "plain", max(readers.VERSIONS.values()) + 1)


def due(url):
    return [f.detail for f in ragsql.Admin(url).doctor() if "read again" in f.detail]


def test_only_the_files_of_a_changed_reader_are_read_again(better_reader, rag, folder, url):
    assert f"2 of the files must be read again, such as {folder / 'b.txt'}" in due(url)[0]
    report = rag.ingest(folder)
    assert (report.updated, report.unchanged, report.embedded) == (2, 1, 1)
    assert names(rag.search("mended", mode="keyword")) == ["c.txt"]
    assert rag.ingest(folder).unchanged == 3
    assert due(url) == ["1 of the documents that have no file must be read again"]


def test_a_reindex_reads_again_what_has_no_file(better_reader, rag, url):
    other = rag.documents.show("other")
    rag.collections.reindex()
    assert names(rag.search("mended", mode="keyword")) == ["note.txt"]
    assert rag.documents.show("other") == other
    assert len(due(url)) == 1


def test_an_idle_worker_does_too(better_reader, rag):
    report = next(rag.work(stop=threading.Event()))
    assert (report.updated, report.embedded) == (1, 1)


def test_a_new_chunker_cuts_everything_again_and_embeds_only_what_differs(
    stored, rag, folder, monkeypatch
):
    write(folder, {"r.csv": "id,text\n1,One.\n2,Two.\n"})
    records = ragsql.RecordFields(id="id")
    rag.ingest(folder, records=records)
    monkeypatch.setattr(chunking, "VERSION", chunking.VERSION + 1)
    report = rag.ingest(folder, records=records)
    assert (report.updated, report.embedded) == (5, 0)
    assert rag.ingest(folder, records=records).unchanged == 5


def test_an_older_client_leaves_what_a_newer_one_made(better_reader, rag, folder, monkeypatch):
    rag.ingest(folder)
    monkeypatch.undo()
    assert rag.ingest(folder).unchanged == 3


@pytest.mark.parametrize("name", ["a.PDF", "a.pdf.gz", "a.rst.txt", "a", "a.csv", "a.xlsx"])
def test_a_file_has_the_version_of_the_reader_that_reads_it(name, monkeypatch):
    used = []
    monkeypatch.setattr(formats, "VERSIONS", {reader: reader for reader in readers.VERSIONS})
    monkeypatch.setattr(formats.files, "gunzip", bytes)
    for owner, function in ((formats, "_read"), (formats.isolation, "run")):
        monkeypatch.setattr(owner, function, lambda r, _: used.append(r) or plain.read("Text."))
    readers.read_bytes(name, b"Text.")
    assert f".{readers.file_version(name)}:" in used[0]


def test_a_change_to_the_cuts_or_the_terms_comes_with_a_new_version(rag, sql):
    """If this fails, raise the version that goes with the digest that differs."""
    table = "| a | b |\n|---|---|\n" + "".join(f"| row{n} | Straße_{n} |\n" for n in range(80))
    prose = " ".join(f"Sentence {n} has getUser, naïve and 東京都." for n in range(60))
    document = readers.read_text("a.md", f"# Top\n\n{prose}\n\n## Table\n\n{table}")
    cuts = [c.embedded for c in chunking.chunks(document, embedders.load(DEFAULT_EMBEDDER))]
    spelt = " Wi-Fi in the U.S. costs $12,500 for 16 GB: (202) 555-0143 🚀"
    [(version, terms)] = sql(
        "select ragsql._terms_version(), ragsql._lexemes(%s, 'english')::text",
        prose + table + spelt,
    )

    def digest(value):
        return hashlib.sha256(str(value).encode()).hexdigest()[:8]

    assert (chunking.VERSION, readers.VERSIONS["markdown"], digest(cuts)) == (1, 4, "2152a5f3")
    assert (version, digest(terms)) == (4, "ad575fbe")
