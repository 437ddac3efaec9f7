"""A collection remembers its paths and their flags, and every document has one owner."""

import json
import os
import socket

import psycopg
import pytest
from embedding_support import names
from files import archive, write
from hypothesis import given
from hypothesis import strategies as st

import ragsql
from ragsql.ingest.paths import flags
from ragsql.ingest.paths.memory import Memory
from ragsql.ingest.readers.choice import Choice

PEOPLE = "id,name,ssn\n1,Ada,078-05-1120\n2,Bob,219-09-9999\n"
TREE = {
    "a.md": "Otters.",
    "hr/b.md": "Beavers.",
    "hr/old/c.md": "Herons.",
    "private/d.md": "Voles.",
}


def test_flags_hold_until_they_are_changed(rag, folder, stored):
    rag.ingest(write(folder, TREE), exclude="private/", metadata={"secret": True, "year": 1})
    rag.ingest(write(folder, {"private/e.md": "More."}))
    rag.ingest(folder, exclude="old/", metadata={"year": 2})
    rag.ingest()
    assert stored() == {name: {"secret": True, "year": 2} for name in ("a.md", "hr/b.md")}
    rag.ingest(folder, reset=True, include="/hr")
    assert stored() == {"hr/b.md": {}, "hr/old/c.md": {}}
    rag.ingest(folder, include="a.md")
    assert list(stored()) == ["a.md"]


def test_a_column_that_was_left_out_stays_out(cli, rag, folder):
    write(folder, {"people.csv": PEOPLE})
    cli("ingest", folder / "people.csv", "--id-field=id", "--text-field=name")
    write(folder, {"people.csv": PEOPLE + "3,Cy,123-45-6789\n"})
    for arguments in (
        [],
        [folder],
        [folder / "people.csv"],
        [folder / "people.csv", "--title-field=name"],
    ):
        assert cli("ingest", *arguments).exit_code == 0
        assert [hit["content"] for hit in rag.find(sort={"key": "uri"})["hits"]] == [
            "Ada",
            "Bob",
            "Cy",
        ]


def test_a_part_of_a_path_has_its_flags_and_needs_no_row(rag, folder, stored):
    write(folder, TREE | {".gitignore": "*.log"})
    rag.ingest(folder, exclude=["private/", "/hr/old"], metadata={"n": 1}, uri_prefix="x/")
    write(folder, {"hr/new.md": "New.", "hr/e.log": "Log.", "later.md": "Later."})
    report = rag.ingest([folder / "hr", folder / "private", folder / "private/d.md"])
    assert stored() == {f"x/{name}": {"n": 1} for name in ("a.md", "hr/b.md", "hr/new.md")}
    assert (report.added, report.unchanged) == (1, 1)
    [path] = rag.paths.list()
    assert {"x/.gitignore", "x/hr/e.log"} <= {problem["uri"] for problem in path["skipped"]}


@pytest.mark.parametrize("order", [1, -1])
def test_a_path_within_another_adds_its_flags_to_that_ones(rag, folder, stored, order):
    write(folder, TREE)
    runs = [
        (folder, {"metadata": {"team": "all"}, "exclude": "private/"}),
        (folder / "hr", {"metadata": {"secret": True}, "exclude": "/old"}),
    ]
    for path, given_flags in runs[::order]:
        rag.ingest(path, **given_flags)
    rag.ingest(write(folder, {"hr/e.md": "New.", "old/f.md": "Not hr's."}))
    both = {"team": "all", "secret": True}
    assert stored() == {
        "a.md": {"team": "all"},
        "old/f.md": {"team": "all"},
        "hr/b.md": both,
        "hr/e.md": both,
    }
    rag.ingest(folder, exclude="hr/")
    assert list(stored()) == ["a.md", "old/f.md"]
    rag.ingest(folder / "private", reset=True)
    rag.ingest()
    assert stored()["private/d.md"] == {}


PARTS = st.sampled_from(["a", "b", "x.md", "*", "*.md", "**"])
NAMES = st.lists(st.sampled_from(["a", "b", "x.md"]), min_size=1, max_size=3).map("/".join)


@given(st.lists(PARTS, min_size=1, max_size=2), st.sampled_from(["{}", "/{}", "{}/"]), NAMES)
def test_a_pattern_means_the_same_from_a_folder_above(parts, shape, name):
    own = {"exclude": [shape.format("/".join(parts))]}
    above = Choice(**flags.seen_from_above(own, "in [1]/a"))
    assert above.objection(f"in [1]/a/{name}") == Choice(**own).objection(name)
    assert above.objection(f"other/{name}") is None


def test_what_was_named_stays_though_its_folder_would_pass_over_it(rag, folder, stored):
    write(folder, {"a.md": "A.", ".plan.md": "B.", "build/c.md": "C.", ".gitignore": "build/"})
    for name in ("a.md", ".plan.md", "build"):
        rag.ingest(folder / name)
    assert rag.ingest(folder).unchanged == 3 and len(rag.paths.list()) == 3
    (folder / ".plan.md").unlink()
    assert rag.ingest().deleted == 1 and list(stored()) == ["a.md", "build/c.md"]


def test_a_run_with_no_path_renews_those_of_this_machine(rag, folder, stored, on_machine):
    rag.ingest(write(folder / "one", {"a.md": "A.", "b.md": "B."}))
    rag.ingest(write(folder / "two", {"a.md": "Theirs."}))
    on_machine("a new container")
    write(folder, {"one/c.md": "C.", "two/a.md": "Another machine's file of that name."})
    report = rag.ingest()
    assert (report.added, report.updated) == (1, 0)
    assert report.skipped == [ragsql.Problem(f"{folder}/two", "on another machine")]
    assert rag.ingest(folder / "two").updated == 1
    assert {path["machine"] for path in rag.paths.list()} == {"a new container"}


def test_with_no_path_there_must_be_one_to_renew_and_no_flag(cli, rag):
    assert "remembers no path" in cli("ingest").stderr and rag.collections.list() == []
    assert cli("ingest", "--exclude", "a").exit_code == cli("ingest", "").exit_code == 2


def test_the_list_has_flags_and_what_the_last_run_left_out(cli, rag, folder):
    write(
        folder,
        {"a.md": "A.", "cut.pdf": b"%PDF-1.4", "b.zip": archive({"id_rsa": "x", "c.md": "C."})},
    )
    cli("ingest", folder, "--exclude", "my drafts/", "--meta", "n=1", "--no-prune")
    cli("ingest")
    [path] = json.loads(cli("paths", "list", "--json").stdout)
    assert path["flags"] == {"exclude": ["my drafts/"], "metadata": {"n": 1}, "prune": False}
    assert (path["documents"], path["machine"]) == (2, socket.gethostname()) and path["last_run"]
    assert [problem["uri"] for problem in path["failed"]] == [f"{folder}/cut.pdf"]
    assert path["skipped"] == [{"uri": f"{folder}/b.zip/id_rsa", "reason": "key file"}]
    listing = cli("paths", "list")
    assert all(
        flag in listing.stdout for flag in ("--exclude 'my drafts/'", "--meta n=1", "--no-prune")
    )
    assert "cut.pdf" in listing.stderr


def test_a_forgotten_path_takes_its_documents_and_they_stay_out(cli, rag, folder, stored):
    rag.ingest(write(folder, TREE))
    rag.ingest(folder / "hr", metadata={"secret": True})
    rag.add("note", "Put by a program.")
    refused = cli("paths", "forget", folder / "hr")
    assert refused.exit_code == 1 and "2 documents" in refused.stderr and len(stored()) == 5
    assert cli("paths", "forget", folder / "hr", "--yes").exit_code == 0
    rag.ingest()
    assert list(stored()) == ["a.md", "private/d.md", "note"]
    assert rag.paths.forget(folder) == 2 and (list(stored()), rag.paths.list()) == (["note"], [])
    assert "paths list" in cli("paths", "forget", folder, "--yes").stderr


def test_a_file_and_a_program_never_overwrite_each_other(rag, folder, sql):
    rag.add("a.md", "The program's.")
    rag.add("b.zip/c.md", "The program's.")
    write(folder, {"a.md": "Mine.", "b.zip": archive({"c.md": "Mine."}), "d.md": "Mine."})
    for _ in range(2):
        assert names(rag.ingest(folder, uri_prefix="").failed) == ["a.md", "c.md"]
    with pytest.raises(ragsql.Error, match="taken by the file"):
        rag.add("d.md", "The program's.")
    with pytest.raises(psycopg.errors.UniqueViolation):
        sql("select ragsql.put_document('d.md', 'Not mine.')")
    assert [rag.documents.text(uri)[:4] for uri in ("a.md", "b.zip/c.md", "d.md")] == [
        "The ",
        "The ",
        "Mine",
    ]
    rag.documents.delete("a.md")
    assert rag.ingest().added == 1


def test_two_folders_with_one_prefix_keep_their_own_documents(rag, folder, stored):
    rag.ingest(write(folder / "one", {"README.md": "One.", "a.md": "A."}), uri_prefix="w/")
    (folder / "one").rename(folder / "away")
    report = rag.ingest(write(folder / "two", {"README.md": "Two.", "b.md": "B."}), uri_prefix="w/")
    assert (report.added, report.deleted, names(report.failed)) == (1, 0, ["README.md"])
    assert list(stored()) == ["w/README.md", "w/a.md", "w/b.md"]
    assert rag.documents.text("w/README.md") == "One."


@pytest.mark.parametrize(
    ("prefix", "start"),
    [
        ("https://example.com/docs", "https://example.com/docs/"),
        ("https://example.com/my%20docs/", "https://example.com/my%20docs/"),
        ("https://example.com/view?file=", "https://example.com/view?file="),
    ],
)
def test_a_prefix_that_is_an_address_gives_links_that_open(rag, folder, prefix, start):
    rag.ingest(write(folder, {"50% #1?.md": "Otters."}), uri_prefix=prefix)
    assert rag.find("otters")["hits"][0]["link"] == f"{start}50%25%20%231%3F.md#L1"


def test_a_folder_whose_name_is_no_text_is_remembered(rag, folder):
    rag.ingest(odd := write(folder / os.fsdecode(b"caf\xe9"), {"a.md": "A.", "b.md": "B."}))
    odd.rename(moved := folder / os.fsdecode(b"th\xe9"))
    assert rag.ingest().failed and rag.ingest(moved).moved == 2 and rag.ingest().unchanged == 2


def test_readers_see_no_path_and_no_writer_makes_another_role_read_one(rag, url, postgres, folder):
    rag.ingest(write(folder / "docs", TREE), exclude="private/")
    rag.grant(reader := postgres.role())
    rag.grant(writer := postgres.role(), access="write")
    with psycopg.connect(postgres.as_role(url, reader), autocommit=True) as connection:
        assert "private" not in str(connection.execute("table ragsql._files_2").fetchall())
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            connection.execute("table ragsql._paths_2")
    with psycopg.connect(postgres.as_role(url, writer), autocommit=True) as connection:
        assert ragsql.connect(connection).ingest().unchanged == 3
        assert rag.ingest().failed == []
        connection.execute(
            "insert into ragsql._paths_2 (location, flags, machine) values (%s, '{}', %s)",
            [bytes(write(folder / "diary", {"a.md": "Dear diary."})), socket.gethostname()],
        )
        connection.execute("update ragsql._paths_2 set flags = '{}', stored_by = null")
    report = rag.ingest()
    assert (
        report.added == 0 and [writer in problem.reason for problem in report.failed] == [True] * 2
    )


@pytest.fixture
def overtaken(monkeypatch):
    """Has another run do all its work between the next one's plan and its first write."""

    def by(other_run):
        def save_later(memory):
            monkeypatch.setattr(Memory, "save", save)
            other_run()
            save(memory)

        save = Memory.save
        monkeypatch.setattr(Memory, "save", save_later)

    return by


@pytest.mark.parametrize("flags", [{}, {"metadata": {"n": 1}}])
def test_two_runs_at_once_lose_no_flag(rag, folder, stored, overtaken, flags):
    rag.ingest(write(folder, {"a.md": "A."}))
    overtaken(lambda: rag.ingest(folder, exclude="private/"))
    rag.ingest(write(folder, {"private/b.md": "B."}), **flags)
    assert list(stored()) == ["a.md"]
    assert rag.paths.list()[0]["flags"] == flags | {"exclude": ["private/"]}


def test_two_runs_at_once_do_not_share_a_uri(rag, folder, overtaken):
    for name in ("one", "two"):
        rag.ingest(write(folder / name, {f"{name}.md": "Text."}), uri_prefix="")
        write(folder / name, {"README.md": name})
    overtaken(lambda: rag.ingest(folder / "one"))
    assert names(rag.ingest(folder / "two").failed) == ["README.md"]
    assert rag.documents.text("README.md") == "one"
