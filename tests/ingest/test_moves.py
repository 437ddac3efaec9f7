"""A folder is known by its files: when it moves, is copied, or is cloned afresh."""

import os
import shutil

import pytest
from embedding_support import names
from files import write

import ragsql

NOTES = {"a.md": "Otters.", "b.md": "Beavers.", "in/c.md": "Herons."}
NOTES |= {"private/e.md": "Voles."}
INNER = ["a.md", "b.md", "in/c.md"]


@pytest.fixture
def notes(rag, folder):
    rag.ingest(write(folder / "notes", NOTES), exclude="private/", metadata={"n": 1})
    return folder / "notes"


@pytest.mark.parametrize(
    ("place", "named"), [("Notes2", "Notes2"), ("all/old", "all"), ("new", "new/in")]
)
def test_a_moved_folder_keeps_its_flags_and_is_not_read_again(
    rag, folder, notes, stored, monkeypatch, place, named
):
    (folder / "all").mkdir()
    notes.rename(folder / place)
    monkeypatch.delattr("ragsql.ingest.readers.formats.read_bytes")
    reports = rag.ingest(folder / named), rag.ingest()
    assert [(r.added, r.updated, r.deleted, r.failed) for r in reports] == [(0, 0, 0, [])] * 2
    assert stored() == {f"{place}/{name}": {"n": 1} for name in INNER}
    [hit] = rag.find("otters", where=f"uri = '{folder}/{place}/a.md'")["hits"]
    assert hit["link"] == (folder / place / "a.md").as_uri() + "#L1"
    assert rag.documents.original(hit["uri"]) == folder / place / "a.md"


def test_it_may_have_been_edited_too(rag, folder, notes):
    write(notes.rename(folder / "new"), {"a.md": "Edited."})
    report = rag.ingest(folder / "new")
    assert (report.added, report.updated, report.moved, report.embedded) == (0, 1, 3, 1)


def test_a_folder_or_file_with_flags_of_its_own_keeps_them_when_it_is_renamed(rag, folder, stored):
    write(folder, {"a.md": "A.", "hr/b.md": "B.", "people.csv": "id,name,ssn\n1,Ada,078-05-1120\n"})
    rag.ingest(folder / "hr", metadata={"secret": True})
    rag.ingest(folder / "people.csv", records=ragsql.RecordFields("id", text=("name",)))
    rag.ingest(folder)
    (folder / "hr").rename(folder / "staff")
    (folder / "people.csv").rename(folder / "all.csv")
    assert rag.ingest().failed == []
    assert stored() == {"a.md": {}, "all.csv#1": {}, "staff/b.md": {"secret": True}}


def test_one_that_leaves_another_path_takes_that_ones_flags_along(rag, folder, stored):
    write(folder, {"docs/a.md": "A.", "docs/hr/b.md": "B.", "docs/hr/pay/c.md": "C."})
    rag.ingest(folder / "docs", exclude="hr/pay/", metadata={"n": 1})
    rag.ingest(folder / "docs/hr", metadata={"secret": True})
    rag.ingest((folder / "docs/hr").rename(folder / "hr"))
    assert stored() == {"docs/a.md": {"n": 1}, "hr/b.md": {"n": 1, "secret": True}}


def test_a_copy_is_no_move(rag, folder, notes, stored):
    report = rag.ingest(shutil.copytree(notes, folder / "copy"), exclude="private/")
    assert (report.added, report.moved, report.embedded, len(stored())) == (3, 0, 0, 6)


def test_a_folder_that_shares_a_file_or_its_names_is_no_move(rag, folder, notes, stored):
    notes.rename(folder / "unmounted")
    rag.ingest(write(folder / "one", {"a.md": NOTES["a.md"], "x.md": "X."}))
    rag.ingest(
        write(
            folder / "two",
            {"a.md": NOTES["a.md"], "b.md": "B.", "in/c.md": "C."},
        )
    )
    assert [uri for uri in stored() if uri.startswith("notes/")] == [f"notes/{n}" for n in INNER]


def test_another_machines_folder_is_neither_taken_nor_doubled_unasked(
    cli, rag, folder, notes, stored, on_machine
):
    here, before = notes.rename(folder / "here"), stored()
    on_machine("laptop")
    result = cli("ingest", here, write(folder / "other", {"x.md": "X."}))
    assert result.exit_code == 1 and f"ragsql paths move {notes} {here}" in result.stderr
    assert stored() == before | {"other/x.md": {}}
    assert cli("paths", "move", notes, here).exit_code == 0
    assert stored() == {f"here/{name}": {"n": 1} for name in INNER} | {"other/x.md": {}}
    assert (report := rag.ingest()).unchanged == 4 and report.added == 0

    on_machine("third")
    assert rag.ingest(here.rename(folder / "there"), yes=True).added == 4


def test_a_move_by_hand_refuses_what_would_lose_something(rag, folder, notes, stored):
    rag.ingest(write(folder / "other", {"x.md": "X."}))
    rag.add(f"{write(folder / 'taken', {'y.md': 'Y.'})}/a.md", "A program's.")
    before = stored()
    for target, cause in {
        "nowhere": "does not exist",
        "other": "already",
        "taken": "has the uri",
        "other/x.md": "a file",
    }.items():
        with pytest.raises(ragsql.Error, match=cause):
            rag.paths.move(notes, folder / target)
    assert stored() == before


def test_a_mirror_makes_a_prefix_equal_to_one_folder(rag, folder, stored):
    pages = {"index.md": "Index.", "drafts/x.md": "Draft."}
    rag.ingest(write(folder / "a", pages | {"old.md": "Old."}), uri_prefix="w/", exclude="drafts/")
    rag.ingest(write(folder / "b", {"b.md": "B."}), uri_prefix="w/api/", metadata={"api": 1})
    rag.ingest(write(folder / "other", {"index.md": "Other."}), uri_prefix="x/")
    rag.add("w/put", "A program's.")
    shutil.rmtree(folder / "a")
    write(folder / "c", pages | {"api/c.md": "C."})
    report = rag.ingest(folder / "c", uri_prefix="w/", mirror=True)
    assert (report.unchanged, report.deleted, report.failed) == (1, 2, [])
    assert stored() == {"w/index.md": {}, "w/api/c.md": {"api": 1}, "w/put": {}, "x/index.md": {}}


def test_only_a_run_with_mirror_may_change_one_and_a_clone_keeps_the_times(rag, folder, on_machine):
    def times():
        return sorted(rag.find(facets=["modified"])["facets"]["modified"])

    write(folder / "ci", {"a.md": "This week's.", "b.md": "B."})
    for name in ("a.md", "b.md"):
        os.utime(folder / "ci" / name, (1e9, 1e9))
    rag.ingest(folder / "ci", uri_prefix="w/", mirror=True)
    before = times()
    for clone in ("ci", "ci2"):
        on_machine(f"runner of {clone}")
        write(folder / clone, {"a.md": "This week's.", "b.md": "B."})
        assert rag.ingest(folder / clone, uri_prefix="w/", mirror=True).unchanged == 2
        assert times() == before and len(rag.paths.list()) == 1

    old = {"a.md": "Last week's.", "c.md": "C."}
    for path, flags in (
        ("laptop", {"uri_prefix": "w/"}),
        ("laptop", {"uri_prefix": "w/in/"}),
        ("ci2", {}),
    ):
        with pytest.raises(ragsql.Error, match="add --mirror"):
            rag.ingest(write(folder / path, old), **flags)
    assert names(rag.ingest().skipped) == ["ci2"]
    assert rag.documents.text("w/a.md") == "This week's." and len(rag.documents.list()) == 2
    with pytest.raises(ragsql.UsageError, match="--uri-prefix"):
        rag.ingest(folder / "laptop", mirror=True)


def test_a_link_may_be_left_in_its_place(rag, folder, notes, stored):
    notes.symlink_to(notes.rename(folder / "big disk"))
    assert rag.ingest(notes).moved == 3 and list(stored()) == [f"big disk/{n}" for n in INNER]


def test_it_may_move_into_another_path(rag, folder, notes, stored):
    rag.ingest(write(folder / "all", {"x.md": "X."}))
    notes.rename(folder / "all/notes")
    assert rag.ingest().failed == []
    assert stored() == {f"all/notes/{name}": {"n": 1} for name in INNER} | {"all/x.md": {}}


def test_a_mirror_takes_over_each_flag_for_the_files_that_had_it(rag, folder, stored):
    write(folder / "a/docs", {"one.md": "One.", "two.md": "Two.", "private/p.md": "Private."})
    rag.ingest(write(folder / "a", {"x.md": "X."}), exclude="private/", metadata={"n": 1})
    rag.ingest(folder / "a/docs", uri_prefix="kb/")
    rag.ingest(folder / "a/docs/one.md", metadata={"public": True})
    for clone in ("b", "c"):
        rag.ingest(
            shutil.copytree(folder / "a/docs", folder / clone), uri_prefix="kb/", mirror=True
        )
        assert stored() == {
            "a/x.md": {"n": 1},
            "kb/one.md": {"n": 1, "public": True},
            "kb/two.md": {"n": 1},
        }


def test_a_path_with_a_shorter_prefix_has_no_file_in_a_mirror(rag, folder, stored):
    rag.ingest(write(folder / "laptop", {"a.md": "A.", "api/old.md": "Old."}), uri_prefix="kb/")
    rag.ingest(write(folder / "ci", {"new.md": "New."}), uri_prefix="kb/api/", mirror=True)
    assert names(rag.ingest(folder / "laptop").failed) == ["old.md"]
    assert list(stored()) == ["kb/a.md", "kb/api/new.md"]


def test_what_was_excluded_stays_out_under_a_new_name(rag, folder, stored):
    write(folder, {name: name for name in ("hr/a.md", "hr/pay.md", "private/b.md", "c.draft.md")})
    rag.ingest(folder, exclude=["hr/pay.md", "private/", "*.draft.md"])
    for old, new in (("hr", "people"), ("private", "mine"), ("mine", "x"), ("c.draft.md", "c.md")):
        (folder / old).rename(folder / new)
        rag.ingest()
    assert list(stored()) == ["c.md", "people/a.md"]
    assert rag.ingest(folder, reset=True).added == 2


@pytest.mark.parametrize("answer", ["yes", "move"])
def test_a_part_with_flags_that_is_renamed_and_edited_waits_for_an_answer(
    rag, folder, stored, answer
):
    people = "id,name,ssn\n1,Ada,078-05-1120\n"
    rag.ingest(write(folder, {"a.md": "A.", "hr/b.md": "B.", "hr/pay.md": "Pay.", "t.csv": people}))
    rag.ingest(folder / "hr", exclude="pay.md")
    rag.ingest(folder / "t.csv", records=ragsql.RecordFields("id", text=("name",)))
    renames, before = {"hr": "staff", "t.csv": "u.csv"}, stored()
    for old, new in renames.items():
        (folder / old).rename(folder / new)
    write(folder, {"staff/b.md": "Edited.", "u.csv": people + "2,Bob,219-09-9999\n"})
    for path in (None, folder, folder / "staff"):
        assert "paths move" in rag.ingest(path).failed[0].reason and stored() == before
    for old, new in renames.items() if answer == "move" else ():
        rag.paths.move(folder / old, folder / new)
    assert rag.ingest(yes=answer == "yes").failed == []
    assert list(stored()) == ["a.md", "staff/b.md", "u.csv#1", "u.csv#2"]


def test_a_move_by_hand_replaces_what_was_stored_at_the_new_place(rag, folder, notes, stored):
    write(notes, dict.fromkeys(INNER, "Edited."))
    rag.ingest(write(folder / "all", {"x.md": "X."}))
    notes.rename(folder / "all/notes")
    assert rag.ingest(folder / "all").added == 4
    rag.paths.move(notes, folder / "all/notes")
    rag.paths.move(folder / "all", (folder / "all").rename(folder / "z"))
    assert rag.ingest().failed == []
    assert stored() == {f"z/notes/{name}": {"n": 1} for name in INNER} | {"z/x.md": {}}


def test_a_folder_that_a_mirror_took_over_does_not_come_in_again(rag, folder, notes):
    rag.ingest(notes, uri_prefix="w/")
    for clone in ("a", "b"):
        rag.ingest(shutil.copytree(notes, folder / clone), uri_prefix="w/", mirror=True)
    for path in (notes, notes / "private", folder / "a"):
        with pytest.raises(ragsql.Error, match="add --mirror and --uri-prefix w/"):
            rag.ingest(path)
