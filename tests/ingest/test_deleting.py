"""What is skipped is not stored, and nothing else goes by accident."""

import json
import shutil

import pytest
from embedding_support import names
from files import archive, pdf, write

import ragsql
from ragsql.ingest.readers import files

KEY = f"-----BEGIN PRIVATE KEY-----\n{'QUJD' * 30}\n-----END PRIVATE KEY-----\n"
PASSWORDS = "name,url,username,password\nShop,https://shop.example,ada,made-up-1\n"


def notes(count):
    return {f"{n:02}.md": f"Note {n}." for n in range(count)}


def everything(sql):
    tables = "paths", "files", "documents", "chunks"
    return [sql(f"select t::text from ragsql._{table} as t order by 1") for table in tables]


@pytest.mark.parametrize(
    ("change", "flags"),
    [
        ({".gitignore": "b.md"}, {}),
        ({}, {"exclude": "b.md"}),
        ({}, {"include": "a.*"}),
        ({"b.md": KEY}, {}),
    ],
)
def test_a_stored_file_that_is_now_skipped_goes(rag, folder, stored, sql, change, flags):
    rag.ingest(write(folder, {"a.md": "A.", "b.md": "B."}), prune=False)
    assert rag.ingest(write(folder, change), **flags).deleted == 1
    assert list(stored()) == ["a.md"] and "b.md" not in str(sql("table ragsql._files"))


def test_so_does_one_in_an_archive(rag, folder, stored):
    parts = {"a.md": "A.", "b.md": "B.", "c.md": "C."}
    rag.ingest(write(folder, {"x.zip": archive(parts)}))
    rag.ingest(write(folder, {"x.zip": archive(parts | {"b.md": KEY})}), exclude="c.md")
    assert list(stored()) == ["x.zip/a.md"]


def test_links_bring_in_nothing_and_each_is_named(cli, rag, folder, stored):
    write(folder, {".env": "A=1", "a.log": "Log.", ".gitignore": "*.log", "a.md": "A."})
    write(folder, {f"{n}.mp4": "x" for n in range(20)})
    write(folder.parent, {".aws/credentials": "Text.", "outside/b.md": "B."})
    links = {
        "keys.txt": "../.aws/credentials",
        "env.txt": ".env",
        "log.txt": "a.log",
        "out": "../outside",
    }
    for name, target in links.items():
        (folder / name).symlink_to(target)
    errors = cli("ingest", folder).stderr
    assert list(stored()) == ["a.md"] and all(f"{name}: link" in errors for name in links)
    rag.ingest([folder, folder / "keys.txt"], follow_links=True)
    assert list(stored()) == ["a.md", "out/b.md"]


def test_only_its_exact_name_lets_in_a_store_of_secrets(cli, rag, folder, stored):
    write(folder, {"a.md": "A.", "export.csv": PASSWORDS, "token.json": '{"a": 1}'})
    assert "export.csv: password list" in cli("ingest", *folder.iterdir()).stderr
    cli("ingest", folder, "--include", "*")
    assert list(stored()) == ["a.md"]
    cli("ingest", folder / "export.csv", "--include", "export.csv")
    cli("ingest", folder)
    assert list(stored()) == ["a.md", "export.csv"]
    cli("ingest", folder / "export.csv", "--include", "*.csv")
    assert list(stored()) == ["a.md"]


@pytest.mark.parametrize("left", [None, {}, {".DS_Store": "x"}])
def test_a_folder_that_is_missing_or_empty_deletes_nothing(rag, folder, left):
    rag.ingest([write(folder / "disk", notes(2)), write(folder / "other", {"a.md": "A."})])
    (folder / "disk").rename(folder / "unmounted")
    if left is not None:
        (folder / "disk").mkdir()
        write(folder / "disk", left)
    write(folder / "other", {"b.md": "B."})
    report = rag.ingest(yes=True)
    assert (report.added, report.deleted, names(report.failed)) == (1, 0, ["disk"])
    assert [d["status"] for d in rag.documents.list()] == ["stale", "stale", "ready", "ready"]
    shutil.rmtree(folder / "disk", ignore_errors=True)
    (folder / "unmounted").rename(folder / "disk")
    assert rag.ingest().unchanged == 4
    assert {d["status"] for d in rag.documents.list()} == {"ready"}


@pytest.mark.parametrize(
    ("count", "gone", "is_held"), [(11, 10, False), (22, 11, False), (21, 11, True)]
)
def test_deleting_over_ten_and_over_half_is_held_back(rag, folder, count, gone, is_held):
    rag.ingest(write(folder, notes(count)))
    for name in notes(gone):
        (folder / name).unlink()
    report = rag.ingest(write(folder, {"new.md": "New."}), yes=True)
    assert (report.added, report.deleted, len(report.failed)) == (1, gone * (not is_held), is_held)
    assert rag.ingest(prune_all=True).deleted == gone * is_held


@pytest.mark.parametrize("answer", [True, False])
def test_a_person_is_asked_about_a_file_of_records_that_was_cut_short(rag, folder, answer):
    rows = ["id,text", *(f"{n},row {n}" for n in range(30))]
    rag.ingest(write(folder, {"a.csv": "\n".join(rows)}), records=ragsql.RecordFields(id="id"))
    write(folder, {"a.csv": "\n".join(rows[:3])})
    questions = []
    report = rag.ingest(ask=lambda question: questions.append(question) or answer)
    assert "delete 28 documents" in questions[0] and report.deleted == 28 * answer
    assert rag.ingest(prune_all=True).deleted == 28 * (not answer)


def test_renaming_every_file_is_no_mass_deletion(rag, folder, stored):
    rag.ingest(write(folder, notes(12)))
    for name in notes(12):
        (folder / name).rename(folder / f"x{name}")
    report = rag.ingest()
    assert (report.failed, report.embedded, len(stored())) == ([], 0, 12)


def test_a_secret_goes_even_while_other_deletions_wait(rag, folder, stored):
    rag.ingest(write(folder, notes(14)))
    report = rag.ingest(write(folder, {"00.md": KEY}), include="00.*")
    assert report.deleted == 1 and report.failed and "00.md" not in stored()


def test_a_dry_run_changes_nothing_and_says_what_a_run_does(cli, rag, folder, sql):
    write(folder, {"same.md": "A.", "edited.md": "B.", "gone.md": "C.", "in/moved.md": "D."})
    assert "added" in cli("ingest", folder, "--dry-run").stdout and rag.collections.list() == []
    rag.ingest(folder, uri_prefix="")
    (folder / "gone.md").unlink()
    (folder / "in").rename(folder / "out")
    write(folder, {"edited.md": "Other.", "new.md": "E.", "export.csv": PASSWORDS, "x.md": "F."})
    before = everything(sql)
    dry = json.loads(cli("ingest", folder, "--exclude=x.md", "--dry-run", "--json").stdout)
    assert everything(sql) == before
    changes = {
        "edited.md": "updated",
        "new.md": "added",
        "gone.md": "deleted",
        "out/moved.md": "moved",
    }
    real = rag.ingest(folder, exclude="x.md").to_dict()
    assert dry == real | {"changes": changes, "embedded": 0}


def test_a_deleted_document_stays_out_until_its_file_is_named(rag, folder, stored, sql):
    write(folder, {"a.md": "A.", "b.md": "B.", "c.csv": "id,text\n1,one\n2,two\n"})
    rag.ingest(folder, records=ragsql.RecordFields(id="id"))
    rag.documents.delete(folder.as_posix() + "/a.md")
    sql("select ragsql.delete_document(%s)", f"{folder}/c.csv#2")
    (folder / "a.md").rename(folder / "renamed.md")
    rag.ingest(write(folder, {"c.csv": "id,text\n1,one\n2,second\n"}))
    (folder / "renamed.md").unlink()
    rag.ingest()
    report = rag.ingest(write(folder, {"renamed.md": "Edited."}))
    assert list(stored()) == ["b.md", "c.csv#1"]
    assert [problem.reason for problem in report.skipped] == ["deleted by hand"] * 2
    assert rag.ingest([folder / "renamed.md", folder / "c.csv"]).added == 2
    assert rag.ingest().unchanged == 4


def test_every_client_sees_that_a_document_is_stale_and_why(cli, rag, folder, sql, monkeypatch):
    def reasons():
        rows = sql("select error from ragsql.documents where status = 'stale' order by uri")
        hits = rag.find(sort={"key": "uri"})["hits"]
        assert [hit["stale"] for hit in hits if hit["stale"]] == [error for (error,) in rows]
        return [error for (error,) in rows]

    good = {"a.pdf": pdf("Otters."), "b.zip": archive({"c.pdf": pdf("Herons."), "d.md": "D."})}
    rag.ingest(write(folder, good))
    locked = pdf("Secret.", encrypted=True)
    write(folder, {"a.pdf": locked, "b.zip": archive({"c.pdf": locked, "d.md": "D."})})
    for _ in range(2):
        rag.ingest()
        assert [reason[:9] for reason in reasons()] == ["encrypted"] * 2
    assert "(stale: encrypted" in cli("search", "otters").stdout
    assert rag.ingest(write(folder, good)).embedded == 0 and reasons() == []

    def refuse(*_):  # File modes would not stop root, as whom containers run.
        raise files.Unreadable("Permission denied")

    with monkeypatch.context() as patch:
        patch.setattr(files, "opened", refuse)
        rag.ingest()
    assert reasons() == ["Permission denied"] * 3
    assert rag.ingest().failed == [] == reasons()


def test_what_a_held_run_adds_does_not_let_the_next_one_delete(rag, folder):
    rag.ingest(write(folder, notes(12)))
    shutil.rmtree(folder)
    write(folder, {f"other/{name}": f"Other {text}" for name, text in notes(30).items()})
    assert [(r.deleted, len(r.failed)) for r in (rag.ingest(), rag.ingest())] == [(0, 1)] * 2
    assert rag.ingest(prune_all=True).deleted == 12
    for name in notes(12):
        (folder / "other" / name).unlink()
    assert rag.ingest().deleted == 12


def test_a_drive_stays_guarded_when_a_folder_around_it_is_named(rag, folder):
    rag.ingest(write(folder / "usb", notes(2)))
    rag.ingest(write(folder, {"a.md": "A."}))
    shutil.rmtree(folder / "usb")
    (folder / "usb").mkdir()
    assert names((report := rag.ingest()).failed) == ["usb"] and not report.deleted
    (folder / "usb").rmdir()
    assert rag.ingest().deleted == 2


def test_a_path_that_becomes_a_link_is_not_followed(rag, folder, stored):
    write(folder, {"docs/a.md": "A.", "docs/in/b.md": "B.", "outside/diary.md": "Dear diary."})
    rag.ingest(folder / "docs/in", metadata={"n": 1})
    rag.ingest(folder / "docs")
    for replaced in ("docs/in", "docs"):
        shutil.rmtree(folder / replaced)
        (folder / replaced).symlink_to(folder / "outside")
        rag.ingest()
        assert list(stored()) == ["docs/a.md"]


def test_the_paths_inside_one_count_together(rag, folder):
    rag.ingest(write(folder, notes(14)))
    rag.ingest([*folder.iterdir()], metadata={"n": 1})
    for name in notes(12):
        (folder / name).unlink()
    assert [(r.deleted, len(r.failed)) for r in (rag.ingest(), rag.ingest())] == [(0, 1)] * 2
    assert rag.ingest(prune_all=True).deleted == 12


def test_a_large_folder_inside_a_path_may_be_a_mount_point_too(rag, folder):
    write(folder / "usb", {name: f"Other {text}" for name, text in notes(11).items()})
    rag.ingest(write(folder, notes(12)))
    shutil.rmtree(folder / "usb")
    (folder / "usb").mkdir()
    assert f"{folder}/usb is empty" in rag.ingest().failed[0].reason
    (folder / "usb").rmdir()
    assert rag.ingest().deleted == 11


def test_an_exclusion_may_be_typed_as_the_shell_completes_it(rag, folder, stored, monkeypatch):
    write(folder, {name: name for name in ("a.md", "hr/b.md", "c.md", "docs/d.md", "in/hr/e.md")})
    monkeypatch.chdir(folder.parent)
    rag.ingest("docs", exclude=["docs/hr/", folder / "c.md", "docs/d.md"])
    assert list(stored()) == ["a.md", "in/hr/e.md"]
