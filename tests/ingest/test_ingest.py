"""A collection stays in step with its files."""

import json
import os
import shutil

import pytest
from embedding_support import assert_statistics_equal_a_recount, names
from files import docx, pdf, write
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import ragsql
from ragsql.ingest import readers
from ragsql.ingest.writing.writer import Writer

GUIDE = "# Guide\n\nWelcome.\n\n## Refunds\n\nThey take 30 days.\n\n## Parking\n\nIt is free.\n"


def counts(report):
    return report.added, report.updated, report.unchanged, report.deleted


def uris(rag):
    return [document["uri"] for document in rag.documents.list()]


def test_a_second_run_parses_and_embeds_nothing(rag, folder, monkeypatch):
    first = rag.ingest(write(folder, {"guide.md": GUIDE, "notes.txt": "Water the plants."}))
    assert (counts(first), first.embedded) == ((2, 0, 0, 0), 4)
    monkeypatch.setattr(readers.formats, "read_bytes", None)
    (folder / "guide.md").touch()
    second = rag.ingest(folder)
    assert (counts(second), second.embedded) == ((0, 0, 2, 0), 0)


def test_an_edit_replaces_the_document_and_embeds_only_what_changed(rag, folder, sql):
    rag.ingest(write(folder, {"guide.md": GUIDE}))
    before = sql("select id from ragsql.documents")
    report = rag.ingest(write(folder, {"guide.md": "\n" + GUIDE.replace("30", "45")}))
    assert (counts(report), report.embedded) == ((0, 1, 0, 0), 1)
    assert sql("select id from ragsql.documents") == before
    assert rag.search("30", mode="keyword") == []
    assert rag.search("45", mode="keyword")[0].start_line == 6


def test_an_edit_that_keeps_size_and_time_is_seen(rag, folder):
    rag.ingest(write(folder, {"a.txt": "30 days"}))
    times = (folder / "a.txt").stat()
    os.utime(
        write(folder, {"a.txt": "45 days"}) / "a.txt", ns=(times.st_atime_ns, times.st_mtime_ns)
    )
    assert rag.ingest(folder).updated == 1


def test_a_move_embeds_nothing(rag, folder):
    rag.ingest(write(folder, {"old.txt": "Water the plants."}))
    (folder / "old.txt").rename(folder / "renamed.txt")
    report = rag.ingest(folder)
    assert (counts(report), report.embedded) == ((1, 0, 0, 1), 0)
    assert names(rag.search("renamed", mode="keyword")) == ["renamed.txt"]


def test_a_change_of_metadata_embeds_nothing(rag, folder):
    rag.ingest(write(folder, {"a.md": f"---\ntags: [old]\nday: 2024-05-01\n---\n{GUIDE}"}))
    write(folder, {"a.md": f"---\ntags: [fresh]\nday: 2024-05-01\n---\n{GUIDE}"})
    report = rag.ingest(folder, metadata={"year": 2024})
    assert (report.updated, report.embedded) == (1, 0)
    hit = rag.search("fresh", mode="keyword")[0]
    assert hit.metadata == {"tags": ["fresh"], "day": "2024-05-01", "year": 2024}


def test_pruning_touches_only_gone_files_under_the_paths_given(rag, folder):
    files = {name: f"Text of {name}" for name in ("a/gone", "a/kept", "a/excluded", "ab/gone")}
    rag.ingest(write(folder, files))
    rag.add(f"{folder}/a/virtual", "No file behind it.")
    (folder / "a/gone").unlink()
    (folder / "ab/gone").unlink()
    assert rag.ingest(folder / "a", prune=False).deleted == 0
    assert rag.ingest(folder / "a", exclude=["excluded"], prune=True).deleted == 2
    assert uris(rag) == [f"{folder}/{n}" for n in ("a/kept", "a/virtual", "ab/gone")]


def test_a_missing_folder_deletes_nothing_and_makes_nothing(rag, folder):
    rag.ingest(write(folder, {"a.txt": "Text."}))
    shutil.rmtree(folder)
    for collection in ("default", "new"):
        with pytest.raises(ragsql.Error, match="does not exist"):
            rag.ingest(folder, collection)
    assert [(c["name"], c["documents"]) for c in rag.collections.list()] == [("default", 1)]


def test_a_link_to_an_unmounted_drive_deletes_nothing(rag, folder):
    (folder / "share").symlink_to(drive := write(folder.parent / "drive", {"a.txt": "Text."}))
    assert rag.ingest(folder, follow_links=True).added == 1
    shutil.rmtree(drive)
    assert rag.ingest(folder).deleted == 0


def test_what_a_reader_leaves_out_is_told(cli, folder):
    write(folder, {"a.pdf": pdf("Text.", "", "More."), "b.md": "---\ntitle: [\n---\nText."})
    errors = cli("ingest", folder, "--ocr", "off").stderr
    assert "a.pdf: OCR is off, and page 2 may be scanned" in errors
    assert "b.md: its front matter does not parse" in errors


def test_a_prefix_follows_a_folder_that_moved_and_spares_another(rag, folder):
    write(folder, {"one/a.txt": "A.", "one/sub/b.txt": "B.", "other/c.txt": "C."})
    rag.ingest([folder / "one"], uri_prefix="wiki/")
    rag.ingest([folder / "other"], uri_prefix="wiki/")
    (folder / "one").rename(folder / "two")
    (folder / "two/a.txt").unlink()
    assert counts(rag.ingest(folder / "two", uri_prefix="wiki/")) == (0, 0, 1, 1)
    assert uris(rag) == ["wiki/c.txt", "wiki/sub/b.txt"]


def test_a_prefix_spares_what_another_machine_ingested(rag, folder):
    rag.ingest(write(folder / "theirs", {"a.txt": "A."}), uri_prefix="wiki/")
    (folder / "theirs").rename(folder / "out of sight")
    assert counts(rag.ingest(write(folder / "ours", {"b.txt": "B."}), uri_prefix="wiki/"))[3] == 0
    assert uris(rag) == ["wiki/a.txt", "wiki/b.txt"]


def test_a_folder_in_a_new_place_is_not_parsed_again(rag, folder, monkeypatch):
    rag.ingest(write(folder / "one", {"a.txt": "A.", "b.txt": "B."}), uri_prefix="")
    (folder / "one").rename(folder / "two")
    monkeypatch.delattr("ragsql.ingest.readers.formats.read_bytes")
    assert counts(rag.ingest(folder / "two", uri_prefix="")) == (0, 0, 2, 0)
    (folder / "two/a.txt").unlink()
    assert counts(rag.ingest(folder / "two")) == (0, 0, 1, 1)


def test_a_new_prefix_renames_the_documents(rag, folder):
    rag.ingest(write(folder, {"a.txt": "A."}))
    report = rag.ingest(folder, uri_prefix="x/")
    assert (counts(report), report.moved, uris(rag)) == ((0, 0, 1, 0), 1, ["x/a.txt"])
    assert rag.find(where="uri = 'x/a.txt'")["matches"] == 1


def test_a_bug_in_a_reader_fails_only_its_file(rag, folder, monkeypatch):
    monkeypatch.setattr("ragsql.ingest.readers.text.plain.read", lambda text: 1 / 0)
    report = rag.ingest(write(folder, {"a.txt": "A.", "b.md": "B."}))
    assert report.added == 1 and "ZeroDivisionError" in report.failed[0].reason


def test_two_files_with_one_uri_are_reported(rag, folder):
    write(folder, {"one/a.txt": "First.", "two/a.txt": "Second."})
    report = rag.ingest([folder / "one", folder / "two"], uri_prefix="")
    assert report.added == 1
    assert "own prefix" in report.failed[0].reason


def test_a_file_has_one_uri_however_it_is_reached(rag, folder, monkeypatch):
    rag.ingest(write(folder, {"a.txt": "Text."}))
    (folder.parent / "link").symlink_to(folder)
    monkeypatch.chdir(folder)
    for path in (".", "a.txt", "../link", "../link/a.txt", [".", "a.txt"]):
        assert counts(rag.ingest(path)) == (0, 0, 1, 0)


def test_bad_files_are_named_and_the_rest_go_in(rag, folder):
    files = {
        "good.pdf": pdf("First page.", "Otters hold hands."),
        "good.docx": docx("Beavers build dams."),
        "scan.pdf": pdf(""),
        "locked.pdf": pdf("Secret.", encrypted=True),
        "cut.docx": docx("Text.")[:200],
        ".hidden.md": "Hidden.",
        os.fsdecode(b"caf\xe9\n.txt"): "An odd name.",
    }
    report = rag.ingest(write(folder, files))
    assert report.added == 3
    assert names(report.failed) == ["cut.docx", "locked.pdf", "scan.pdf"]
    assert "no text" in report.failed[2].reason
    assert report.skipped == [ragsql.Problem(f"{folder}/.hidden.md", "hidden")]
    assert rag.search("otters")[0].place == f"{folder}/good.pdf p. 2"
    assert counts(rag.ingest(folder)) == (0, 0, 3, 0)


def test_a_file_that_turns_bad_keeps_its_last_good_version(rag, folder):
    rag.ingest(write(folder, {"a.pdf": pdf("Otters hold hands.")}))
    assert names(rag.ingest(write(folder, {"a.pdf": b"%PDF-1.4 cut"})).failed) == ["a.pdf"]
    assert names(rag.search("otters")) == ["a.pdf"]


def test_an_emptied_file_leaves_the_results(rag, folder):
    rag.ingest(write(folder, {"a.txt": "Otters."}))
    assert rag.ingest(write(folder, {"a.txt": ""})).deleted == 1


def test_nul_is_cleaned_everywhere(rag):
    rag.add("u\x00ri", "otter\x00beaver", title="x\x00", metadata={"k\x00": "v\x00"})
    hit = rag.search("beaver\x00", metadata={"k\x00": "v\x00"})[0]
    assert (hit.content, hit.title, hit.metadata) == ("otter beaver", "x ", {"k ": "v "})


def test_two_megabytes_of_distinct_words_on_one_line(rag, folder, embedding_server):
    line = " ".join(f"word{n:011}" for n in range(125_000))
    report = rag.ingest(
        write(folder, {"big.txt": line, "small.txt": "Tiny."}), embedder="openai:m-4"
    )
    assert report.added == 2
    assert rag.search("word00000124999", mode="keyword")[0].content.endswith("word00000124999")


def test_records_become_documents_and_stay_in_step(rag, folder):
    def ingest(*records):
        write(folder, {"faq.jsonl": "\n".join(map(json.dumps, records))})
        return rag.ingest(folder, records=ragsql.RecordFields("id", "q", ("a",), ("year",)))

    one, two, three = (
        {"id": n, "q": f"Q{n}", "a": f"Answer {n}", "year": 2020 + n} for n in (1, 2, 3)
    )
    assert counts(ingest(one, two)) == (2, 0, 0, 0)
    assert counts(ingest(one, two)) == (0, 0, 2, 0)
    report = ingest(three, two | {"a": "Changed"})
    assert (counts(report), report.embedded) == ((1, 1, 0, 1), 2)
    assert [(h.uri, h.title) for h in rag.search("answer", where="year > 2022")] == [
        (f"{folder}/faq.jsonl#3", "Q3")
    ]
    assert counts(rag.ingest(folder, reset=True)) == (1, 0, 0, 2)
    (folder / "faq.jsonl").unlink()
    assert rag.ingest(folder, prune_all=True).deleted == 1


def test_python_adds_text_with_no_file(rag):
    assert counts(rag.add("guide", GUIDE)) == (1, 0, 0, 0)
    assert counts(rag.add("guide", GUIDE)) == (0, 0, 1, 0)
    assert rag.add("guide", GUIDE, metadata={"v": 2}).embedded == 0
    assert rag.search("parking")[0].heading == "Guide > Parking"
    rag.documents.delete("guide")
    assert rag.search("parking") == []


def test_keyword_statistics_always_equal_a_recount(rag, connection, folder, embedding_server):
    rag.collections.create("default", embedder="openai:m-8")
    name = st.sampled_from(["a.md", "b.md", "c.txt", "d.txt"]).map(folder.joinpath)
    word = st.sampled_from(
        ["otter", "otters", "BUG-1", "the", "数据", "\n# Dams\n", "river " * 150]
    )
    text = st.lists(word, max_size=6).map(" ".join)

    class Folder(RuleBasedStateMachine):
        @rule(path=name, content=text)
        def add_or_edit(self, path, content):
            path.write_text(f"Start {content}")

        @rule(path=name, to=name)
        def move(self, path, to):
            if path.exists():
                path.replace(to)

        @rule(path=name)
        def delete(self, path):
            path.unlink(missing_ok=True)

        @rule(content=text)
        def put_from_sql(self, content):
            connection.execute("select ragsql.put_document('put', %s)", [content])

        @rule()
        def tidy(self):
            Writer(rag._collection("default")).upkeep.tidy(after_writes=1)

        @invariant()
        def is_in_step(self):
            rag.ingest(folder, prune_all=True)
            assert set(uris(rag)) - {"put"} == {str(path) for path in folder.iterdir()}
            assert_statistics_equal_a_recount(connection)

    run_state_machine_as_test(Folder, settings=settings(max_examples=8, stateful_step_count=20))


def test_the_newest_files_go_first_and_a_search_says_how_much_is_in(
    rag, cli, folder, embedding_server, monkeypatch
):
    monkeypatch.setattr("ragsql.ingest.writing.pipeline._BATCH_CHUNKS", 1)
    monkeypatch.setattr("ragsql.ingest.syncing.stores._SECONDS_BETWEEN_SAVES", 0)
    for year, name in enumerate("qwertyuiopasdfghjklz"):
        os.utime(write(folder, {name: f"Otters {year}"}) / name, (year * 3e7, year * 3e7))
    rag.collections.create("default", embedder="openai:m-8")
    embedding_server.refuse = lambda texts: "Otters 2" in texts and (401, "expired")
    with pytest.raises(ragsql.UnavailableError):
        rag.ingest(folder)
    assert {f"{folder}/{name}" for name in "rtyuiopasdfghjklz"} <= set(uris(rag))
    progress = rag.find("otters")["ingesting"]["default"]
    assert 0 < progress["done"] <= len(uris(rag)) < progress["files"] == 20
    assert f"Only {progress['done']} of the 20 files" in cli("search", "otters").stderr
    embedding_server.refuse = lambda texts: None
    rag.ingest()
    assert rag.find("otters")["ingesting"] is None and "Only" not in cli("search", "otters").stderr
