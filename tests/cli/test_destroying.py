"""Every command that destroys something asks first, and lists can be narrowed."""

import json
import shlex

import pytest
from chat_support import Scripted
from files import write

from ragsql.cli import options


@pytest.fixture
def filled(rag, folder):
    write(folder, {f"{n}.md": f"---\nyear: {2020 + n}\n---\nOtters {n}." for n in range(4)})
    rag.ingest(folder, uri_prefix="")
    rag.agent("s", model=Scripted("Yes.")).ask("Otters?")
    return lambda: (rag.collections.list(), rag.sessions.list())


@pytest.mark.parametrize(
    "command",
    [
        "collections delete default",
        "documents delete 1.md",
        "documents delete --where 'year > 2021'",
        "sessions delete s",
        "paths forget {}",
    ],
)
def test_it_takes_a_person_or_yes(cli, filled, folder, command, monkeypatch):
    before, arguments = filled(), shlex.split(command.format(folder))
    for typed in ("n\n", "y\n"):
        refused = cli(*arguments, input=typed)
        assert refused.exit_code == 1 and "--yes" in refused.stderr and filled() == before
    with monkeypatch.context() as patch:
        patch.setattr(options, "has_terminal", lambda: True)
        assert cli(*arguments, input="n\n").exit_code == 1 and filled() == before
    assert cli(*arguments, "--yes").exit_code == 0 and filled() != before


def test_ingest_asks_a_person_before_a_mass_deletion(cli, rag, filled, folder, monkeypatch):
    monkeypatch.setattr(options, "has_terminal", lambda: True)
    for file in folder.iterdir():
        file.unlink()
    assert cli("ingest", input="n\n").exit_code == 1 and len(rag.documents.list()) == 4
    result = cli("ingest", input="y\n")
    assert "is empty" in result.stderr and "4 deleted" in result.stdout


def test_documents_are_listed_and_deleted_by_a_condition(cli, filled):
    def listed(*arguments):
        return [
            line.split()[0] for line in cli("documents", "list", *arguments).stdout.splitlines()[1:]
        ]

    assert listed("--where", "year >= 2021", "--limit", 2) == ["1.md", "2.md"]
    deleted = cli("documents", "delete", "--where", "year >= 2022", "--yes", "--json")
    assert json.loads(deleted.stdout) == {"deleted": ["2.md", "3.md"]}
    cli("ingest")
    assert listed() == ["0.md", "1.md"]
    assert cli("documents", "delete", "--yes").exit_code == 2


def test_a_backup_overwrites_only_a_backup(cli, folder, embedding_server):
    write(folder, {"thesis.docx": "Years of work."})
    assert "is no backup" in cli("db", "backup", folder / "thesis.docx").stderr
    assert (folder / "thesis.docx").read_text() == "Years of work."
    assert [cli("db", "backup", folder / "b").exit_code for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("name", ["Café notes", "a;b", "it's", "$HOME"])
def test_a_hints_command_has_the_name_as_one_word(cli, rag, name):
    def check(*command):
        errors = cli(*command, "-c", name).stderr
        assert f" {shlex.quote(name)}" in errors.partition("ragsql ")[2], errors

    check("search", "otters")
    check("ingest")
    rag.collections.create(name, weights=False)
    check("search", "otters")
    check("documents", "show", "a")
    check("paths", "forget", "a")


def test_search_prints_paths_and_lines_for_other_programs(cli, rag, folder, monkeypatch):
    files = {"a b.md": "# Rivers\n\nThey flow.\nOtters swim in them.\n\n# More\n\nOtters again."}
    rag.ingest(write(folder, files | {"in/c.py": "import os\n\n\notters = 1\n"}), uri_prefix="x/")
    monkeypatch.chdir(folder)

    def printed(form):
        return sorted(cli("search", "otters", "--format", form).stdout.splitlines())

    assert printed("paths") == ["a b.md", "in/c.py"]
    assert printed("lines") == [
        "a b.md:4:Otters swim in them.",
        "a b.md:8:Otters again.",
        "in/c.py:4:otters = 1",
    ]
