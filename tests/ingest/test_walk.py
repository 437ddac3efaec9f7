"""Which files of a folder are read, and why the others are not."""

import os
from pathlib import Path

import files
import pytest

from ragsql.errors import Error, UsageError
from ragsql.ingest.finding.walk import Failure, Skip, walk
from ragsql.ingest.readers.choice import Choice


def fill(folder, names):
    return files.write(folder, dict.fromkeys(names.split(), "text"))


def read(root, follows_links=False, **patterns):
    entries = walk(root, Choice(**patterns), follows_links=follows_links)
    return [str(entry.relative_to(root)) for entry in entries if isinstance(entry, Path)]


def skipped(root, follows_links=False, **patterns):
    entries = walk(root, Choice(**patterns), follows_links=follows_links)
    return {str(e.path.relative_to(root)): e.reason for e in entries if isinstance(e, Skip)}


def test_files_come_in_order_and_the_rest_have_a_reason(tmp_path):
    fill(tmp_path, "z.md a/b.md a/c.rst.gz .cache/x .cache/y ~$a.docx id_rsa a/A.PNG x.7z")
    os.mkfifo(tmp_path / "pipe.md")
    assert read(tmp_path) == ["a/b.md", "a/c.rst.gz", "z.md"]
    assert skipped(tmp_path) == {
        ".cache": "hidden",
        "a/A.PNG": "binary",
        "id_rsa": "key file",
        "pipe.md": "not a regular file",
        "x.7z": "binary",
        "~$a.docx": "Office lock file",
    }


def test_gitignore_files_work_as_in_git(tmp_path):
    fill(tmp_path, "top.md a.log build/keep.md sub/top.md sub/build sub/keep.log sub/in/b.log")
    rules = {
        ".gitignore": "\ufeff*.log\r\n/top.md\r\nbuild/\r\n!build/keep.md\r\n!\r\nbad\\\r\n",
        "sub/.gitignore": "!keep.log\n!in/\n",
    }
    files.write(tmp_path, rules)
    assert read(tmp_path) == ["sub/build", "sub/keep.log", "sub/top.md"]
    assert skipped(tmp_path)["build"] == "ignored by .gitignore"


def test_rules_above_the_root_count_only_within_its_repository(tmp_path):
    fill(tmp_path, "repo/docs/a.md repo/docs/b.log repo/docs/mine.txt repo/docs/draft.md")
    rules = {
        ".gitignore": "*.md",
        "repo/.gitignore": "*.log\n/docs/draft.md",
        "repo/.git/info/exclude": "mine.txt",
    }
    files.write(tmp_path, rules)
    assert read(tmp_path / "repo/docs") == ["a.md"]


def test_what_is_named_is_read_even_if_hidden_or_ignored(tmp_path):
    fill(tmp_path, ".git/HEAD .notes.md site/a.md")
    files.write(tmp_path, {".gitignore": "*"})
    assert list(walk(tmp_path / ".notes.md", Choice())) == [tmp_path / ".notes.md"]
    assert read(tmp_path / "site") == ["a.md"]


def test_a_pipe_is_not_read_even_if_named(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert list(walk(tmp_path / "pipe", Choice())) == [
        Skip(tmp_path / "pipe", "not a regular file")
    ]


def test_include_narrows_and_exclude_wins(tmp_path):
    fill(tmp_path, "a.md a.txt docs/b.txt docs/old/c.md")
    patterns = {"include": ["*.md", "./docs"], "exclude": ["old"]}
    assert read(tmp_path, **patterns) == ["a.md", "docs/b.txt"]
    assert skipped(tmp_path, **patterns) == {"a.txt": "not included", "docs/old": "excluded"}
    with pytest.raises(UsageError, match="--exclude"):
        Choice(exclude=["!"])


def test_links_are_followed_only_on_request_and_bring_in_nothing_twice(tmp_path):
    root = fill(tmp_path, "root/z/real.md outside/far.md") / "root"
    links = {
        "a.md": "z/real.md",
        "b": "z",
        "out": "../outside",
        "out2": "../outside",
        "z/up": "../..",
        "self": "self",
        "gone": "nowhere",
    }
    for name, target in links.items():
        (root / name).symlink_to(target)
    assert (read(root), skipped(root)) == (["z/real.md"], dict.fromkeys(links, "link"))
    assert read(root, follows_links=True) == ["out/far.md", "z/real.md"]
    assert skipped(root, follows_links=True) == {
        **dict.fromkeys(["a.md", "b", "out2", "z/up"], "linked twice"),
        **dict.fromkeys(["self", "gone"], "broken link"),
    }


def test_odd_names_are_read(tmp_path):
    names = ["-rf [*].md", os.fsdecode(b"caf\xe9.md"), "line\nbreak.md"]
    files.write(tmp_path, dict.fromkeys(names, "text") | {".gitignore": "*.log"})
    assert read(tmp_path) == names


def test_an_unreadable_folder_is_a_failure_below_the_root_and_an_error_at_it(tmp_path, monkeypatch):
    locked = fill(tmp_path, "locked/a.md open.md") / "locked"
    scandir = os.scandir

    def refuse(path):  # File modes would not stop root, as whom containers run.
        if path == locked:
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse)
    assert list(walk(tmp_path, Choice())) == [
        Failure(locked, "Permission denied"),
        tmp_path / "open.md",
    ]
    with pytest.raises(Error, match="Check its permissions"):
        walk(locked, Choice())


def test_a_missing_root_is_an_error_at_once(tmp_path):
    with pytest.raises(Error, match=r"gone does not exist\. Check the path"):
        walk(tmp_path / "gone", Choice())
