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
RELEASES = ["480dcfb", "f4b7537", "57d3b81"]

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
            [turn], [stored] = rag.sessions.get("kept").to_dict()["turns"], session["turns"]
            assert turn == stored | {"warnings": []}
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


FOLLOWING = """
import sys, psycopg, ragsql
url, reader = sys.argv[1:]
with ragsql.connect(url) as rag, psycopg.connect(url, autocommit=True) as connection:
    for name in ("notes", "parts", "closed", "broken"):
        rag.collections.create(name, embedder="openai:m-8")
        connection.execute(f'''
            create table {name} (tenant text, id integer, subject text, body text, code char(3),
                                 at timestamptz default now(), primary key (id, tenant))
                {"partition by list (id); create table rest partition of parts default"
                 if name == "parts" else ""};
            select ragsql.follow_table(
                '{name}', '{name}', '{{body,code}}', 'subject', '{{at,code}}');
            select ragsql.grant_access('{reader}', '{name}'); grant select on {name} to {reader};
            insert into {name} select 'a', n, null, 'Otter ' || n from generate_series(1, 5) as n;
            insert into {name} values ('a', 6, 'Otter', null, null), ('a', 7, null, '# Otter', 'x'),
                ('a', 8, 'Long', repeat('Otter é. ', 500), null), ('b', 9, null, 'Otter.', null),
                ('a', 11, null, concat_ws(chr(10), '---', 'p: Ibex', 'title: T', '---', 'A.'), ''),
                ('a', 12, 'S', concat_ws(chr(10), '---', 'code: Ibex', '---', 'A.'), '');
            alter table {name} enable row level security, force row level security;
            create policy own on {name} using (tenant = current_setting('app.tenant', true))''')
    rag.drain()
    rag.unfollow("closed")
    connection.execute('''
        set app.tenant = 'a'; alter table broken drop code cascade;
        alter table notes rename body to text; alter table notes rename subject to body;
        update notes set text = 'Otter anew.' where id = 1; delete from notes where id = 2;
        insert into notes select 'a', n, null, 'Heron.' from generate_series(101, 300) as n''')
"""


def test_a_followed_table_is_upgraded_in_place(
    new_database, postgres, cli, tmp_path_factory, embedding_server
):
    url, reader = new_database(), postgres.role()
    release = checkout(RELEASES[1], tmp_path_factory.mktemp("release"))
    subprocess.run([sys.executable, "-c", FOLLOWING, url, reader], cwd=release, check=True)
    ragsql.Admin(url).migrate()

    owner, role = (
        psycopg.connect(u, autocommit=True) for u in (url, postgres.as_role(url, reader))
    )
    with owner, role:

        def found(query, name):
            hits = """select distinct (uri::jsonb -> 0)::integer
                      from ragsql.search(%s, %s, 300, mode => 'keyword') order by 1"""
            ids = [[id for (id,) in one.execute(hits, [query, name])] for one in (owner, role)]
            assert ids[0] == ids[1]
            return ids[0]

        for connection in (owner, role):
            connection.execute("set app.tenant = 'a'")
        assert found("otter", "notes") == [1, 3, 4, 5, 6, 7, 8]
        assert found("otter", "parts") == [1, 2, 3, 4, 5, 6, 7, 8]
        assert found("otter", "closed") == []
        owner.execute("""
            insert into broken values ('a', 10); alter table notes alter text type varchar(9000);
            update notes set text = 'Stork.' where id = 3;
            update rest set body = 'Stork.' where id = 3""")
        assert found("stork", "notes") == found("stork", "parts") == [3]
        with ragsql.connect(url) as rag:
            assert rag.drain().failed == []
            problems = {row["collection"]: row["problem"] for row in rag.collections.status()}
        assert len(found("heron", "notes")) == 200
        assert found("ibex", "notes") == found("ibex", "parts") == [11, 12]
        own = """select distinct title, jsonb_object_keys(metadata) from ragsql.documents
                 where collection = 'notes' and content ~ '^[-#]'"""
        assert set(owner.execute(own)) == {(t, key) for t in (None, "S") for key in ("at", "code")}
        assert 'lost its column "code"' in problems["broken"]
        assert not role.execute("table ragsql._postings_1").rowcount
        assert owner.execute("select to_regnamespace('ragsql_sources')").fetchone() == (None,)
    with ragsql.connect(postgres.as_superuser(url)) as rag:
        assert rag.drain("parts").updated == 0
        assert (
            rag.follow("closed", "closed", content=["body", "code"], title="subject").embedded == 0
        )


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
