"""Other people's servers and connections."""

import os
import shutil
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest
from chat_support import Scripted, free_address, quoting, search
from embedding_support import eventually, names, start
from fastapi.testclient import TestClient
from files import write
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.rows import namedtuple_row

import ragsql
from ragsql.local.postgres import SUPERUSER, Server

SETTINGS = "select name, setting from pg_settings order by name"


def test_pgvector_may_be_off_an_empty_search_path(new_database, folder):
    url = make_conninfo(new_database(pgvector="extensions"), options="-c search_path=")
    with ragsql.connect(url) as rag:
        rag.ingest(write(folder, {"a.txt": "Otters hold hands."}))
        assert names(rag.search("animals", where="title = 'a'")) == ["a.txt"]
        assert rag._database.value("select dense_score from ragsql.search('\"hold hands\"')") > 0


def test_a_server_without_pgvector_names_the_fix(new_database):
    with pytest.raises(ragsql.Error, match="As a superuser, run: CREATE EXTENSION vector"):
        ragsql.connect(new_database(pgvector=None))


def test_a_role_that_may_enable_pgvector_need_be_no_superuser(home, scratch):
    """On a server that trusts the extension. Only version 18 can be told so from outside."""
    server, (place, _) = Server(), scratch
    installed = server.program("postgres").parents[1] / "share/extension"
    (place / "extension").mkdir()
    (place / "extension/vector.control").write_text(
        f"{(installed / 'vector.control').read_text()}trusted = true\ndirectory = '{installed}'\n"
    )
    for path in (place, *place.rglob("*")):
        path.chmod(0o755)
    url = make_conninfo(server.start(), dbname="hosted")
    with psycopg.connect(server.url(SUPERUSER), autocommit=True) as connection:
        connection.execute("create database hosted owner ragsql template template0")
        connection.execute(f"alter database hosted set extension_control_path = '{place}'")
    with ragsql.connect(url) as rag:
        assert rag.collections.create("default", weights=False)


def test_a_grant_reaches_pgvector_in_a_closed_schema_or_names_the_fix(new_database, postgres):
    url, role = new_database(pgvector="extensions"), postgres.role()
    postgres.run("revoke usage on schema extensions from public", url)
    with pytest.raises(ragsql.Error, match=f"USAGE ON SCHEMA extensions TO {postgres.owner}"):
        ragsql.connect(url)

    postgres.run(f"grant usage on schema extensions to {postgres.owner}", url)
    with ragsql.connect(url) as rag:
        rag.collections.create("default", weights=False)
        rag.add("a", "Otters hold hands.")
        with pytest.raises(ragsql.Error, match=f"GRANT USAGE ON SCHEMA extensions TO {role}"):
            rag.grant(role)
        postgres.run(f"alter schema extensions owner to {postgres.owner}", url)
        rag.grant(role)
    with ragsql.connect(postgres.as_role(url, role)) as reader:
        assert names(reader.search("animals")) == ["a"]

    postgres.run(f"revoke usage on schema extensions from {role}", url)
    with (
        ragsql.connect(postgres.as_role(url, role)) as reader,
        pytest.raises(ragsql.Error, match="USAGE on pgvector's schema"),
    ):
        reader.search("animals")


@pytest.mark.parametrize(
    ("query", "named"),
    [
        ("pgbouncer=true", "pgbouncer"),
        ("schema=public&sslmode=require&connection_limit=1", "schema, connection_limit"),
        ("sslmode=require&supa=base-pooler.x", "supa"),
        ("sslMode=require&password=x&hunter2=y", "sslMode"),
    ],
)
def test_a_parameter_that_libpq_lacks_is_named(cli, query, named):
    result = cli("db", "status", "--database", f"postgres://me:hunter2@{free_address()}/db?{query}")
    assert f"can't read: {named}. " in result.stderr
    assert "hunter2" not in result.output


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter2@{}/db",
        "postgresql://me:x@hunter2@{}/db",
        "postgresql://me:hunter2/x@{}/db",
        "postgresql://me:hunter2%zz@{}/db",
        "postgres:/me:hunter2@{}/db",
        "postgresql://me:1/x?hunter2=y@{}/db",
        "postgresql://me@{}/db?password=x&hunter2=y",
        "mysql://me:hunter2@{}/db",
    ],
)
def test_an_unreachable_database_gives_one_line_and_no_password(cli, url):
    for command in (["search", "x"], ["doctor"], ["db", "status"]):
        result = cli(*command, "--database", url.format(free_address()))
        assert result.exit_code != 0
        assert "hunter2" not in result.output
        assert "--database" in result.output or "postgresql://USER" in result.output
        assert command == ["doctor"] or result.output.count("\n") == 1


def test_a_borrowed_connection_keeps_its_settings_and_transaction(url, folder, sql):
    with psycopg.connect(url, row_factory=namedtuple_row, prepare_threshold=0) as connection:
        connection.execute("select '[1]'::vector; set hnsw.ef_search = 7", prepare=False)
        connection.execute("do $$ begin end $$", prepare=False)  # PL/pgSQL brings settings too.
        before = connection.execute(SETTINGS, prepare=False).fetchall()
        with ragsql.connect(connection) as rag:
            rag.ingest(write(folder, {"a.txt": "Otters hold hands."}))
            assert names(rag.search("otters")) == ["a.txt"]
            with pytest.raises(ragsql.Error):
                rag.search("otters", "missing")
        assert connection.execute(SETTINGS, prepare=False).fetchall() == before
        assert connection.execute("table pg_prepared_statements", prepare=False).fetchall() == []
        assert sql("table ragsql.collections") == []  # Nothing was committed for the caller.

        connection.rollback()
        ragsql.connect(connection).collections.list()
        assert connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
        assert not connection.autocommit


def test_on_an_idle_borrowed_connection_it_is_the_caller_who_commits(url, sql):
    with psycopg.connect(url) as connection, ragsql.connect(connection) as rag:
        rag.add("kept", "Otters hold hands.")
        connection.commit()
        rag.add("undone", "Beavers build dams.")
        connection.rollback()
    assert sql("select uri from ragsql.documents") == [("kept",)]


def test_search_needs_no_write(rag, url):
    rag.add("a", "Otters hold hands.")
    read_only = make_conninfo(url, options="-c default_transaction_read_only=on")
    with ragsql.connect(read_only, embed_in_sql=True) as reader:
        assert names(reader.search("animals")) == ["a"]
        with pytest.raises(ragsql.Error, match="read-only"):
            reader.add("b", "Text.")


def test_one_client_serves_many_threads(rag):
    def use(number):
        rag.add(str(number), f"Document x{number}")
        return names(rag.search(f"x{number}", k=1))

    with ThreadPoolExecutor(24) as threads:
        assert list(threads.map(use, range(48))) == [[str(number)] for number in range(48)]


def test_an_index_that_outgrows_shared_memory_is_built_by_one_process(rag, postgres, url, sql):
    """The trigger fails as a parallel build does in a container with 64 MB of shared memory."""
    postgres.run(
        """create function small_container() returns event_trigger language plpgsql as $$ begin
               if current_setting('max_parallel_maintenance_workers') <> '0' and exists (
                   select from pg_event_trigger_ddl_commands() where object_identity like '%hnsw')
               then raise 'could not resize shared memory segment' using errcode = 'disk_full';
               end if;
           end $$;
           create event trigger small on ddl_command_end execute function small_container()""",
        url,
    )
    rag.collections.create("default")
    assert sql("select count(*) from pg_indexes where indexdef like '%hnsw%'") == [(1,)]


@pytest.fixture
def scratch():
    """A folder for a program that won't run as root, and a way to start that program."""
    with tempfile.TemporaryDirectory() as folder:
        processes = []

        def launch(*line):
            user = "nobody" if os.geteuid() == 0 else None
            if user:
                subprocess.run(["chown", "-R", user, folder], check=True)
            processes.append(
                subprocess.Popen(line, user=user, cwd=folder, stderr=subprocess.DEVNULL)
            )

        yield Path(folder), launch
        for process in processes:
            process.send_signal(3)
            process.wait()


def answers(url):
    return psycopg.pq.PGconn.ping(url.encode()) == psycopg.pq.Ping.OK


PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")


@pytest.fixture
def pgbouncer(home, scratch):
    """The URL of one in transaction mode, in front of an embedded server."""
    if not PGBOUNCER:
        pytest.skip("needs pgbouncer")
    place, launch = scratch
    host, port = free_address().split(":")
    server = conninfo_to_dict(Server().open_port(int(free_address().split(":")[1])))
    (place / "pgbouncer.ini").write_text(
        f"[databases]\nragsql = {make_conninfo('', **server)}\n"
        f"[pgbouncer]\nlisten_addr = {host}\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
        "server_reset_query_always = 1\n"
    )
    launch(PGBOUNCER, "pgbouncer.ini")
    url = f"postgresql://ragsql@{host}:{port}/ragsql"
    eventually(lambda: answers(url))
    return url


def test_two_tenants_of_the_example_app_never_cross(pgbouncer, monkeypatch):
    from examples.fastapi_app import app

    # A model that quotes what it is shown, and waits until the other tenant's has been shown too.
    together = threading.Barrier(2)

    def answer(prompt):
        together.wait(60)
        return quoting(prompt)

    monkeypatch.setattr(
        "ragsql.agent.assembly.chosen_model", lambda _: (Scripted(search("key"), answer), None)
    )
    monkeypatch.setenv("DATABASE_URL", pgbouncer)
    with ragsql.connect(pgbouncer) as rag, TestClient(app) as web:
        rag._database.rows((Path(__file__).parents[2] / "examples/tickets.sql").read_bytes())

        def use(tenant):
            headers, text = {"X-Tenant": tenant, "X-User": "1"}, f"The key is {tenant}."
            web.post("/tickets", json={"subject": "Key", "body": text}, headers=headers)
            for _ in range(5):
                hits = web.get("/search", params={"q": "key"}, headers=headers).json()
                assert [hit["content"] for hit in hits] == [text]
                reply = web.post("/ask", json={"question": "What is the key?"}, headers=headers)
                assert reply.text == f"{text} [1]"

        with ThreadPoolExecutor(2) as threads:
            list(threads.map(use, ["alpha", "omega"]))
        rag.collections.drop_weights("tickets")  # Or the worker would load them.
        assert rag.drain().updated == 2
        assert rag.search("key", "tickets") == []
        turns = (
            "select count(*), bool_or(messages::text ~ 'alpha'), bool_or(messages::text ~ 'omega')"
        )
        rows = rag._database.rows(
            f"select t::text from ({turns} from ragsql._turns group by owner) t"
        )
        assert sorted(row["t"] for row in rows) == ["(5,f,t)", "(5,t,f)"]


def test_everything_works_through_pgbouncer_in_transaction_mode(pgbouncer, folder):
    url = pgbouncer

    def search_often(embed_in_sql):
        with ragsql.connect(url, embed_in_sql=embed_in_sql) as client:
            return {client.search("otters")[0].uri for _ in range(20)}

    with ragsql.connect(url) as rag:
        rag.ingest(write(folder, {"a.txt": "Otters hold hands."}), uri_prefix="")
        with ThreadPoolExecutor(2) as threads:
            assert list(threads.map(search_often, [True, False])) == [{"a.txt"}] * 2
        worker = start("worker", url=url)
        try:
            for uri in "bc":  # The second can only be found by polling.
                rag._database.rows("select ragsql.put_document(%s, 'Beavers.')", [uri])
                eventually(lambda: {d["status"] for d in rag.documents.list()} == {"ready"})
        finally:
            worker.kill()
            worker.communicate()


def test_long_upkeep_outlasts_the_servers_time_limits(
    rag, url, sql, connection, folder, embedding_server
):
    rag.ingest(write(folder, {"a.txt": "Otters."}), embedder="openai:m-8")
    [(tables,)] = sql("select to_jsonb(ragsql._collection('default'))")
    sql(f"""create function slow() returns trigger language plpgsql as $$
            begin perform pg_sleep(0.6); return null; end $$;
            create trigger slow after insert on {tables["totals"]} execute function slow();
            create trigger slow after update on ragsql._collections execute function slow();
            select ragsql.put_document('b', 'Beavers.')""")
    embedding_server.refuse = lambda texts: time.sleep(0.6)
    limits = "-c statement_timeout=500 -c idle_in_transaction_session_timeout=500"
    with ragsql.connect(make_conninfo(url, options=limits)) as limited:
        assert limited.ingest(write(folder, {"a.txt": "Herons."})).updated == 1
        assert limited.drain().updated == 1
        assert limited.collections.reindex() == 2
        assert limited.collections.reembed("default", "openai:m-4") == 2
        with pytest.raises(ragsql.Error, match="statement_timeout"):
            limited.add("c", "An app's own request keeps the limit.")


def test_chat_gives_up_on_a_locked_table_and_names_who_holds_it(rag, url, postgres, cli):
    rag.add("a", "Otters.")
    with (
        psycopg.connect(postgres.as_role(url, role := postgres.role())) as other,
        ThreadPoolExecutor(3) as threads,
    ):
        agent = rag.agent(model=Scripted("Never said."))
        other.execute("lock table ragsql.sessions")
        uses = rag.sessions.list, lambda: agent.ask("Why?"), lambda: rag.sessions.get("s")
        for attempt in [threads.submit(use) for use in uses]:
            message = str(attempt.exception(timeout=60))
            assert f'locked by role "{role}" in process {other.info.backend_pid}' in message
