"""A database stored by a release opens, whole, with today's code."""

import json
import re
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest
from chat_support import Scripted, quoting, search
from files import write

import ragsql
from ragsql.database.connection import Database
from ragsql.database.programs import Programs

ROOT = Path(__file__).parents[1]
# One commit for each released format.
RELEASES = ["31d3fb0a4e3339672181f7b7a0b795e27e589584"]

# Run by the release, so it uses only what is public.
FILL = """
import json, sys, psycopg, ragsql
url, folder, reader = sys.argv[1:]
with ragsql.connect(url) as rag, psycopg.connect(url, autocommit=True) as connection:
    rag.ingest(folder, metadata={"year": 2025})
    rag.agent("kept").ask("How long do refunds take?")
    rag.grant(reader)
    connection.execute("select ragsql.put_document('waiting', 'Otters hold hands.')")
    hits = [hit.to_dict() for hit in rag.search("refunds")]
    print(json.dumps([ragsql.__file__, hits, rag.sessions.get("kept").to_dict()]))
"""


def checkout(commit, place):
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the whole git history")
    subprocess.run(["tar", "-x", "-C", place], input=archive.stdout, check=True)
    return place


def schema(url):
    with Database(url) as database:
        programs = Programs(database)
    line = [programs.path("pg_dump"), programs.target, "--schema=ragsql", "--schema-only"]
    dump = subprocess.check_output(line, env=programs.environment, text=True)
    return re.sub(r"(?m)^\\.*", "", dump)  # Less the random key of \restrict.


@pytest.mark.parametrize("commit", RELEASES)
def test_a_released_database_opens_whole(
    commit, new_database, postgres, cli, folder, tmp_path_factory, mock_server
):
    old, fresh, reader = new_database(), new_database(), postgres.role()
    release = checkout(commit, tmp_path_factory.mktemp("release"))
    write(folder, {"refunds.md": "# Refunds\n\nRefunds take 30 days."})
    mock_server.replies = [search("refunds"), "Refunds take 30 days [1]."]
    filled = subprocess.check_output([sys.executable, "-c", FILL, old, folder, reader], cwd=release)
    source, hits, session = json.loads(filled)
    assert Path(source).is_relative_to(release)

    assert cli("migrate", "--database", old).exit_code == 0
    with ragsql.connect(old) as rag:
        assert [hit.content for hit in rag.search("refunds")] == [hit["content"] for hit in hits]
        assert rag.sessions.get("kept").to_dict() == session
        assert "30 days" in rag.agent("kept", model=Scripted(search("x"), quoting)).ask("So?").text
        assert rag.ingest(folder, metadata={"year": 2025}).embedded == 0
        assert rag.drain().updated == 1
    with psycopg.connect(postgres.as_role(old, reader)) as connection:
        assert connection.execute("select uri from ragsql.search('otters')").fetchone() == (
            "waiting",
        )

    with ragsql.connect(fresh) as rag:
        rag.collections.create("default", weights=False)
        rag.grant(reader)
    assert schema(old) == schema(fresh)
