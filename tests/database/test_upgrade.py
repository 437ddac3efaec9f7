"""A database stored by a release opens, whole, with today's code."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import privileges
import psycopg
import pytest
from chat_support import Scripted, quoting, search
from files import write
from psycopg.conninfo import conninfo_to_dict

import ragsql
from ragsql.database.connection import Database
from ragsql.database.programs import Programs
from ragsql.local.postgres import SUPERUSER, Server, program

ROOT = Path(__file__).parents[2]
# One commit for each released format.
RELEASES = ["480dcfb", "f4b7537"]

# Run by the release, so it uses only what is public.
FILL = """
import json, subprocess, sys, psycopg, ragsql
url, folder, reader, writer, backup = sys.argv[1:]
with ragsql.connect(url) as rag, psycopg.connect(url, autocommit=True) as connection:
    rag.ingest(folder, metadata={"year": 2025})
    rag.agent("kept").ask("How long do refunds take?")
    rag.grant(reader)
    rag.grant(writer, access="write")
    connection.execute("select ragsql.put_document('waiting', 'Otters hold hands.')")
    connection.execute("create view public.mine as select uri, score from ragsql.search('refunds')")
    connection.execute("create view public.texts as select uri, content from ragsql.chunks")
    connection.execute("create table public.kept of ragsql.hit")
    rag.add("names", "We write C++.", "names")
    rag.add("bare", "", "names", title="Printer jams")
    hits = [hit.to_dict() for hit in rag.search("refunds")]
    print(json.dumps([ragsql.__file__, hits, rag.sessions.get("kept").to_dict()]))
line = [sys.executable, "-m", "ragsql", "db", "backup", backup, "--database", url]
subprocess.run(line, check=True)
"""


def checkout(commit, place):
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the whole git history: git fetch --unshallow")
    subprocess.run(["tar", "-x", "-C", place], input=archive.stdout, check=True)
    return place


def schema(url):
    with Database(url) as database:
        programs = Programs(database)
    line = [programs.path("pg_dump"), programs.target, "--schema=ragsql", "--schema-only"]
    dump = subprocess.check_output(line, env=programs.environment, text=True)
    dump = re.sub(r"(?m)^\\.*", "", dump)  # Less the random key of \restrict.
    return set(dump.split("\n--\n-- Name: "))  # A user's view can change the order.


def run_script(cli, url):
    with Database(url) as database:
        programs = Programs(database)
    line = [programs.path("psql"), programs.target, "-X", "--set=ON_ERROR_STOP=1"]
    subprocess.run(
        line, input=cli("migrate", "--sql").stdout_bytes, env=programs.environment, check=True
    )


def test_the_script_installs_what_migrate_does(cli, new_database):
    migrated, scripted = new_database(), new_database()
    cli("migrate", "--database", migrated)
    run_script(cli, scripted)
    assert schema(scripted) == schema(migrated)
    assert cli("migrate", "--database", scripted).stderr == "The schema is up to date.\n"


@pytest.mark.parametrize("commit", RELEASES)
def test_a_released_database_and_its_backup_open_whole(
    commit, new_database, postgres, cli, folder, tmp_path_factory, mock_server
):
    old, restored, fresh = new_database(), new_database(), new_database()
    reader, writer = postgres.role(), postgres.role()
    release = checkout(commit, tmp_path_factory.mktemp("release"))
    write(folder, {"refunds.md": "# Refunds\n\nRefunds take 30 days."})
    mock_server.replies = [search("refunds"), "Refunds take 30 days [1]."]
    line = [sys.executable, "-c", FILL, old, folder, reader, writer, backup := release / "backup"]
    source, hits, session = json.loads(subprocess.check_output(line, cwd=release))
    assert Path(source).is_relative_to(release)

    with psycopg.connect(restored) as connection:
        connection.execute(privileges.generous(writer, "public"))
    scripted = new_database(f"template {conninfo_to_dict(old)['dbname']}")
    run_script(cli, scripted)
    assert cli("migrate", "--database", old).exit_code == 0
    assert cli("db", "restore", backup, "--database", restored).exit_code == 0
    assert privileges.held(restored, "ragsql") == privileges.held(old, "ragsql")
    with psycopg.connect(old) as connection:
        assert connection.execute("table mine").fetchone()[0] == hits[0]["uri"]
        assert ("waiting", "Otters hold hands.") in connection.execute("table texts")
    with ragsql.connect(fresh) as rag:
        rag.collections.create("default", weights=False)
        rag.collections.create("names", weights=False)
        rag.grant(reader)
        rag.grant(writer, access="write")

    for url in (old, restored, scripted):
        with ragsql.connect(url) as rag:
            assert [h.content for h in rag.search("refunds")] == [h["content"] for h in hits]
            assert rag.documents.list(where="modified <= 'today'") == rag.documents.list() != []
            assert rag.sessions.get("kept").to_dict() == session
            agent = rag.agent("kept", model=Scripted(search("refunds"), quoting))
            assert "30 days" in agent.ask("So?").text
            assert rag.ingest(folder, metadata={"year": 2025}).embedded == 0
            rag.collections.reindex("names")
            rag.drain("names")
            for query, uri in {"C++": "names", "printer": "bare"}.items():
                assert rag.find(query, collection="names", mode="keyword")["matches"] == 1, uri
        with ragsql.connect(postgres.as_role(url, writer)) as rag:
            assert rag.drain().updated == 1
            assert rag.collections.reindex() == 2
        with ragsql.connect(postgres.as_role(url, reader)) as rag:
            assert rag.search("otters")[0].uri == "waiting"
        findings = ragsql.Admin(url).doctor()
        assert {finding.status for finding in findings if finding.subject != "chat"} == {"ok"}
        with psycopg.connect(url) as connection:
            facts = "select background, has_dictionary from ragsql._collection('default')"
            assert connection.execute(facts).fetchone() == (0, True)
        assert schema(url) == schema(fresh)


@pytest.mark.parametrize("commit", RELEASES)
def test_a_released_data_folder_is_upgraded_once(commit, home, tmp_path_factory):
    release = checkout(commit, tmp_path_factory.mktemp("release"))
    for command in ("url", "stop"):
        subprocess.run([sys.executable, "-m", "ragsql", "db", command], cwd=release, check=True)

    with ragsql.connect() as rag:
        assert rag.collections.list() == []
        assert rag._database.value("show max_locks_per_transaction") == "2048"
    server = Server()
    dump = subprocess.check_output([server.program("pg_dump"), server.url()], text=True)
    assert "CREATE EXTENSION IF NOT EXISTS vector" in dump

    server.stop()
    settings = server.data / "postgresql.conf"
    settings.write_text(settings.read_text().replace("jit = off", ""))
    with psycopg.connect(server.start()) as connection:
        assert connection.execute("show jit").fetchone() == ("on",)


# The embedded server as a release made it, one major version back, with a table of the user's.
EMBEDDED = """
import psycopg, ragsql
from ragsql.database.embedded import Server
with psycopg.connect(Server(major_version=17).start(), autocommit=True) as connection:
    ragsql.connect(connection).add("a", "Otters hold hands.")
    connection.execute("create table articles as select 'mine' as body")
"""


def test_a_released_data_folder_survives_pg_dump_and_pg_upgrade(
    home, postgres, new_database, tmp_path_factory
):
    release = checkout(RELEASES[0], tmp_path_factory.mktemp("release"))
    subprocess.run([sys.executable, "-c", EMBEDDED], cwd=release, check=True)
    assert "upgrades it" in str(ragsql.Admin().doctor())
    everything = "select body, uri from ragsql.articles, ragsql.search('animals'), public.documents"

    with psycopg.connect(ragsql.Admin().start(), autocommit=True) as connection:
        assert connection.execute("table articles").fetchall() == [("mine",)]
        connection.execute("create table documents as select")
    server, target = Server(), postgres.as_superuser(new_database(pgvector=None))
    dump = subprocess.check_output([server.program("pg_dump"), "--no-owner", server.url()])
    psql = [program("psql", 18), "-X", "--set=ON_ERROR_STOP=1", target]
    subprocess.run(psql, input=dump.replace(b"SET transaction_timeout = 0;", b""), check=True)
    with psycopg.connect(target) as connection:
        assert connection.execute(everything).fetchall() == [("mine", "a")]

    server.stop()
    with psycopg.connect(server.start()) as connection:
        assert connection.execute("show max_locks_per_transaction").fetchone() == ("2048",)
    pg_upgrade(server, 18)
    with psycopg.connect(ragsql.Admin().start()) as connection:
        assert connection.info.server_version // 10000 == 18
        assert connection.execute(everything).fetchall() == [("mine", "a")]


def test_a_new_data_folder_survives_pg_upgrade(home):
    with ragsql.connect((server := Server(major_version=17)).start()) as rag:
        rag.add("a", "Otters hold hands.")
    pg_upgrade(server, 18)
    with ragsql.connect(embed_in_sql=True) as rag:
        assert rag.search("animals")[0].dense_score > 0.2
        assert rag._database.value("show max_locks_per_transaction") == "2048"


def pg_upgrade(server, version):
    """In a folder that the server's own user can reach."""
    server.stop()
    owner = server.data.stat()
    with tempfile.TemporaryDirectory() as place:
        shutil.move(server.data, f"{place}/old")
        subprocess.run(["chown", "-R", str(owner.st_uid), place], check=True)
        for name, options in {
            "initdb": f"-D new -U {SUPERUSER} -E UTF8 --locale C.UTF-8 --no-data-checksums -N",
            "pg_upgrade": f"-d old -D new -U {SUPERUSER} -N -b {server.program('psql').parent}",
        }.items():
            line = [program(name, version), *options.split()]
            subprocess.run(line, cwd=place, user=owner.st_uid, check=True)
        shutil.move(f"{place}/new", server.data)
    subprocess.run(["chown", "-R", str(owner.st_uid), server.data], check=True)
