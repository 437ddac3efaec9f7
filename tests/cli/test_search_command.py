"""What `ragsql search` prints, and what `ragsql open` opens."""

import json
import sys

import pytest
from files import pdf, write

from ragsql.cli import hits

GUIDE = """# Guide

Otters sleep
by day.

```python
def otter():
    return 1
```

| animal | home |
|---|---|
| otter | holt |

# Other

An otter again."""


@pytest.fixture
def docs(cli, folder, monkeypatch):
    monkeypatch.chdir(folder)
    cli("ingest", write(folder, {"guide.md": GUIDE, "fox.pdf": pdf("Empty.", "Foxes hunt.")}))


def test_code_and_tables_keep_their_lines(docs, cli):
    shown = cli("search", "otters sleep", "--full", "-k", 1).stdout
    assert "   **Otters** **sleep** by day.\n" in shown
    assert "   def **otter**():\n       return 1\n" in shown
    assert "   |---|---|\n   | **otter** | holt |\n" in shown
    assert "final" not in shown


def test_files_pages_and_doubts(docs, cli):
    first, second = cli("search", "otter", "--files").stdout.splitlines()
    assert first.startswith("1. guide.md:") and "doubtful" not in first
    assert second.startswith("2. fox.pdf p.") and second.endswith("(doubtful)")
    assert cli("search", "otter", "--files", "--offset", 1).stdout == second + "\n"
    assert cli("search", "otter", "--files", "--min-confidence", 0.5).stdout == first + "\n"
    assert "Nothing matches well" in cli("search", "banana bread").stderr
    assert "no more hits" in cli("search", "otter", "--offset", 50).stderr
    assert cli("search", " ", "--json").stdout == "[]\n"


def test_several_collections_and_synonyms(docs, cli, rag):
    rag.add("zoo", "The lutra is fed at noon.", "zoo")
    assert cli("collections", "synonyms", "zoo", "--set", "otter,lutra").stdout == "otter, lutra\n"
    found = cli("search", "otter", "-c", "zoo", "-c", "default", "--mode", "keyword", "--json")
    assert {hit["collection"] for hit in json.loads(found.stdout)} == {"zoo", "default"}
    assert cli("collections", "synonyms", "zoo", "--set", "").stdout == ""


def test_a_terminal_gets_links_and_whole_words(rag, monkeypatch, folder):
    rag.ingest(
        write(folder, {"a.md": "A well-known otter called supercalifragilistic swims.\n" * 3})
    )
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "20")
    head, *lines = hits.block(rag.find("heron")["hits"][0], hits.Style()).splitlines()
    assert head.startswith(f"\x1b]8;;file://{folder}/a.md#L1\x1b\\")
    assert " ".join(lines).split() == (folder / "a.md").read_text().split()
    assert max(len(line) for line in lines if "super" not in line) < 20


def test_open_goes_to_a_hit_of_the_last_search(docs, cli, rag, folder, tmp_path, monkeypatch):
    (program := tmp_path / "program").write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/opened')
    program.chmod(0o755)
    monkeypatch.setenv("VISUAL", str(program))
    monkeypatch.setattr("webbrowser.open", lambda link: True)
    cli("search", '"otter again"')
    cli("open", 1)
    assert (tmp_path / "opened").read_text() == f"+15 {folder}/guide.md\n"
    cli("search", "foxes")
    assert cli("open", 1).stdout == f"file://{folder}/fox.pdf#page=2\n"
    assert "no hit 99" in cli("open", 99).stderr
    rag.add("loose", "Herons wade.")
    cli("search", "herons")
    assert "ragsql documents show --text -c default loose" in cli("open").stderr
    assert cli("documents", "show", "--text", "guide.md").stdout == GUIDE + "\n"


def test_a_correction_is_announced_and_can_be_turned_off(docs, cli):
    result = cli("search", "oters slep by day", "--files")
    assert "Showing results for: otters slep by day" in result.stderr
    assert "Showing" not in cli("search", "oters", "--no-typos").stderr
    assert "Showing" not in cli("search", "otters").stderr


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("uri LIKE 'notes/%'", "whole path"),
        ("Tenant = 1", "No document has the key Tenant. Did you mean tenant?"),
        ("tag = 'x'", "Did you mean tags?"),
        (
            "colour = 'x'",
            "such as: uri, title, format, modified, dated, language, code, tenant, tags",
        ),
        ("tenant = 'one'", "the key tenant holds numbers"),
        ("tenant = 2", "No document passes"),
    ],
)
def test_a_condition_that_nothing_passes_gets_its_cause(rag, cli, folder, where, cause):
    rag.add("older", "Otters.", metadata={"tags": ["y"]})
    rag.ingest(write(folder, {"notes/a.md": "Otters."}), metadata={"tenant": 1, "code": "7"})
    assert cause in cli("search", "otters", "--where", where).stderr
