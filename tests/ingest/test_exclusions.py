"""What was left out stays out: under a new name, and when a shell's wildcard names it."""

import os
import threading

import files
import pytest
from files import write
from hypothesis import given, settings
from hypothesis import strategies as st

from ragsql.ingest.syncing import exclusions

TREE = {"a.md": "A.", "hr/b.md": "B.", "hr/pay.md": "Secret.", "private/c.md": "Secret."}
IGNORING = {".gitignore": "*.log\nbuild/\n", "a.md": "A.", "bin/b.md": "B."}
IGNORING |= {"c.log": "C.", "build/d.md": "D.", ".plan.md": "E."}


@pytest.fixture(params=["births known", "births unknown"])
def knows_births(request, monkeypatch, folder):
    """Not every file system says when a file was made."""
    if request.param == "births unknown":
        monkeypatch.setattr(exclusions, "birth", lambda location: None)
    return exclusions.birth(str(folder)) is not None


def touch(path):
    os.utime(path, ns=(0, path.stat().st_mtime_ns + 10**9))


def test_no_run_of_renames_and_edits_lets_in_what_was_excluded(rag, folder, knows_births):
    steps = st.tuples(
        st.sampled_from(["hr/pay.md", "private"]),
        st.sampled_from(["", "hr"]),
        st.booleans(),
        st.sampled_from(["path", "all", "each", None]),
    )

    @settings(max_examples=12)
    @given(st.lists(steps, min_size=1, max_size=4))
    def check(drawn):
        top = write(folder / str(len(os.listdir(folder))), TREE)
        rag.ingest(top, exclude=["pay.md", "private/"])
        now = {name: top / name for name in ("hr/pay.md", "private")}
        for number, (name, to, is_changed, run) in enumerate([*drawn, (*drawn[0][:3], "path")]):
            at = now[name] = now[name].rename(top / to / f"new{number}{now[name].suffix}")
            if is_changed:
                write(at.parent, {f"{at.name}/{number}.md" if at.is_dir() else at.name: "Secret!"})
                touch(at)
            if run:
                report = rag.ingest({"path": top, "all": None, "each": [*top.iterdir()]}[run])
                assert (report.added, report.deleted) == (0, 0)
                assert not (knows_births and report.failed)
        rag.paths.forget(top)

    check()


@pytest.mark.parametrize(("sign", "kept"), [("", []), ("!", ["hr/pay-2025.md"])])
def test_what_may_be_a_new_version_of_an_exclusion_waits_for_a_pattern(
    rag, folder, stored, knows_births, sign, kept
):
    rag.ingest(write(folder, TREE), exclude=["pay.md", "private/"])
    write(folder, {"hr/pay-2025.md": "An editor saves by making a new file.", "hr/d.md": "D."})
    (folder / "hr/pay.md").unlink()
    for _ in range(2):
        [problem] = rag.ingest(yes=True).failed
        assert "--exclude '!/hr/pay-2025.md'" in problem.reason
        assert list(stored()) == ["a.md", "hr/b.md", "hr/d.md"]
    assert rag.ingest(folder, exclude=f"{sign}/hr/pay-2025.md").failed == rag.ingest().failed == []
    assert list(stored()) == ["a.md", "hr/b.md", "hr/d.md", *kept]


def test_a_new_file_that_gets_the_inode_of_an_excluded_one_is_never_excluded(
    rag, folder, stored, knows_births
):
    rag.ingest(write(folder, TREE), exclude=["pay.md", "private/"])
    (folder / "hr/pay.md").unlink()
    report = rag.ingest(write(folder, {"hr/d.md": "D."}))
    assert "hr/d.md" in stored() or (not knows_births and "held back" in report.failed[0].reason)
    assert rag.paths.list()[0]["flags"] == {"exclude": ["pay.md", "private/"]}


@pytest.mark.parametrize("flags", [{"reset": True}, {"exclude": "!pay.md"}, {"exclude": "!d.md"}])
def test_an_exclusion_that_is_taken_back_does_not_follow_its_file(rag, folder, stored, flags):
    rag.ingest(write(folder, TREE), exclude="pay.md")
    (folder / "hr/pay.md").rename(folder / "d.md")
    assert rag.ingest(folder, **flags).failed == [] and "d.md" in stored()


@pytest.mark.parametrize("is_remembered", [False, True])
def test_a_wildcard_lets_in_no_more_than_its_folder(rag, folder, stored, is_remembered):
    write(folder, IGNORING)
    (folder / "link.md").symlink_to("c.log")
    if is_remembered:
        rag.ingest(folder)
    report = rag.ingest(everything := sorted(folder.iterdir()))
    assert len(report.skipped) == 5 and list(stored()) == ["a.md", "bin/b.md"]
    watch = rag.watch(everything, stop=(stop := threading.Event()))
    next(watch)
    write(folder, {"a.md": "Edited."})
    assert next(watch).added == 0
    stop.set()
    watch.close()
    assert rag.ingest().added == 0


def test_what_is_named_apart_from_its_siblings_is_read_from_then_on(cli, folder, stored):
    write(folder, IGNORING | {"build/e.md": "E."})
    assert "name it alone" in cli("ingest", folder / "a.md", folder / "c.log").stderr
    cli("ingest", folder / "c.log", *(folder / "build").iterdir())
    write(folder, {"c.log": "Edited."})
    assert "1 updated" in cli("ingest", folder / "a.md", folder / "c.log").stdout
    assert list(stored()) == ["a.md", "build/d.md", "build/e.md", "c.log"]


def test_images_that_are_named_together_are_read_unless_they_are_ignored(rag, folder):
    write(folder, {".gitignore": "b.png"} | dict.fromkeys(["a.png", "b.png"], files.picture("A")))
    report = rag.ingest([folder / "a.png", folder / "b.png"], ocr="off")
    assert {p.reason for p in report.skipped} == {"OCR is off", "ignored by .gitignore"}
