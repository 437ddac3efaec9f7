"""A watch follows its paths, whatever happens to them."""

import shutil
import signal
import threading

import pytest
from embedding_support import eventually, start
from files import write

from ragsql.ingest.syncing import watch


@pytest.fixture
def watching(rag, monkeypatch):
    """Starts a watch, and gives a function that follows it until the texts are as expected."""
    monkeypatch.setattr(watch, "TICK_SECONDS", 0.05)
    timer = threading.Timer(120, (stop := threading.Event()).set)
    timer.start()

    def begin(*arguments, **flags):
        def until(expected):
            report = next(reports)
            while {h.uri.rpartition("/")[2]: h.content for h in rag.search("x", k=50)} != expected:
                report = next(reports)
            return report

        reports = rag.watch(*arguments, stop=stop, **flags)
        return until

    yield begin
    timer.cancel()


def test_a_watch_follows_edits_renames_and_deletions(watching, folder):
    until = watching(write(folder, {"a.txt": "One.", "b.txt": "Stays."}), exclude="*.log")
    assert until({"a.txt": "One.", "b.txt": "Stays."}).added == 2
    write(folder, {"a.txt": "Two.", "c.log": "Left out."})
    until({"a.txt": "Two.", "b.txt": "Stays."})
    (folder / "new").mkdir()
    (folder / "a.txt").rename(folder / "new/c.txt")
    until({"c.txt": "Two.", "b.txt": "Stays."})
    shutil.rmtree(folder / "new")
    until({"b.txt": "Stays."})


@pytest.mark.parametrize("remove", [shutil.rmtree, lambda at: at.rename(at.with_name("old"))])
@pytest.mark.parametrize("is_back_at_once", [True, False])
def test_it_outlives_its_folder(watching, folder, remove, is_back_at_once):
    until = watching(write(folder, {"a.txt": "One."}))
    until({"a.txt": "One."})
    remove(folder)
    if not is_back_at_once:
        assert until({"a.txt": "One."}).failed
    folder.mkdir()
    assert until({"a.txt": "One."}).failed
    write(folder, {"b.txt": "Two."})
    until({"b.txt": "Two."})
    write(folder, {"b.txt": "Three."})
    until({"b.txt": "Three."})


def test_with_no_path_it_follows_all_and_those_that_come_later(rag, watching, folder):
    rag.ingest([write(folder / "one", {"a.txt": "A."}), write(folder, {"b.txt": "B."}) / "b.txt"])
    until = watching()
    until({"a.txt": "A.", "b.txt": "B."})
    rag.ingest(write(folder / "two", {"c.txt": "C."}))
    write(folder, {"one/a.txt": "A2.", "b.txt": "B2.", "two/c.txt": "C2.", "d.txt": "No path."})
    until({"a.txt": "A2.", "b.txt": "B2.", "c.txt": "C2."})


def test_it_never_brings_back_what_a_user_has_deleted(rag, watching, folder):
    write(folder, {"a.txt": "A.", "b.txt": "B.", "c.txt": "C."})
    until = watching([folder / "a.txt", folder / "b.txt", folder / "c.txt"])
    until({"a.txt": "A.", "b.txt": "B.", "c.txt": "C."})
    rag.documents.delete(f"{folder}/a.txt")
    rag.paths.forget(folder / "b.txt")
    write(folder, {"a.txt": "A2.", "b.txt": "B2.", "c.txt": "C2."})
    until({"c.txt": "C2."})


def test_serve_follows_the_paths_of_every_collection(rag, url, folder, embedding_server):
    for name in ("one", "two"):
        rag.ingest(write(folder / name, {"a.txt": "Old."}), name, embedder="openai:m-8")
    process = start("serve", "--watch", "--no-open", "--port=0", url=url)
    try:
        for text in ("Otters.", "Herons."):
            write(folder, {"one/a.txt": text, "two/a.txt": text})
            eventually(
                lambda t=text: (
                    rag.find(t, collection=["one", "two"], mode="keyword")["matches"] == 2
                )
            )
    finally:
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=120)[1]
    assert "Traceback" not in errors and process.returncode == 0
