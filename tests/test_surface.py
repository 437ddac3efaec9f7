"""A program that keeps to the manual keeps working. `surface.txt` lists what it may rely on."""

import json
import re
from difflib import get_close_matches
from pathlib import Path

import surface
from chat_support import search
from files import write

ROOT = Path(__file__).parents[1]
MANUAL = {ROOT / "README.md", *ROOT.glob("docs/*.md")} - {ROOT / "docs/architecture.md"}
FROZEN = (ROOT / "tests/surface.txt").read_text().splitlines()
FILES = {"a.md": "# Refunds\n\nThey take 30 days.", "b.png": b"\x89PNG", "c.pdf": b"%PDF-1.4"}
# The commands whose JSON is read, with their arguments. They run in this order.
RUNS = {
    "collections create": [],
    "ingest": ["docs"],
    "paths list": [],
    "worker": ["--once"],
    "follow": ["notes", "-c", "notes", "--content", "body"],
    "search": ["refunds"],
    "eval": ["q.csv"],
    "ask": ["Refunds?", "--session", "s"],
    "sessions list": [],
    "sessions show": ["s"],
    "sessions export": ["s"],
    "documents list": [],
    "documents show": ["docs/a.md"],
    "documents delete": ["docs/a.md", "--yes"],
    "collections list": [],
    "collections show": [],
    "collections reembed": ["--embedder", "all-MiniLM-L6-v2"],
    "collections reindex": [],
    "collections export": ["default.ragsql", "--no-weights"],
    "collections import": ["default.ragsql", "next"],
    "collections rename": ["next", "default", "--replace"],
    "collections delete": ["default", "--yes"],
    "migrate": [],
    "doctor": [],
    "db url": [],
    "db status": [],
}


def test_nothing_that_is_frozen_is_gone(cli, rag, connection, folder, mock_server, monkeypatch):
    mock_server.replies = [search("refunds"), "They take 30 days [1]."]
    write(folder, FILES)
    connection.execute("create table notes (id integer primary key, body text)")
    monkeypatch.chdir(write(folder.parent, {"q.csv": "question,document\nrefunds,a.md"}))
    today = {*surface.flags(), *surface.python(rag), *surface.sql(connection)}
    for command, arguments in RUNS.items():
        result = cli(*command.split(), *arguments, "--json")
        today.update(surface.keys(command, json.loads(result.stdout)))

    gone = [line for line in FROZEN if line not in today]
    assert not gone, "\n".join(f"{line} (like {get_close_matches(line, today)})" for line in gone)


def test_the_manual_shows_each_frozen_name():
    code = [re.findall(r"(?s)```.*?```|`[^`]+`", page.read_text()) for page in MANUAL]
    shown = {word for page in code for word in re.findall(r"[\w@-]+", " ".join(page))}
    assert [line for line in FROZEN if not shown.issuperset(surface.names(line))] == []
