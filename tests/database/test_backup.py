"""A restored database gives the same hits and sessions."""

import subprocess

import psycopg
import pytest
from embedding_support import assert_statistics_equal_a_recount, eventually, run, start
from psycopg.conninfo import conninfo_to_dict

import ragsql
from ragsql.database.programs import Programs

# Two builds of pgvector may differ in a cosine's last digits.
CONTENT = """select (select array_agg((uri, content, metadata, chunk_id, keyword_score,
                                       round(dense_score::numeric, 2))::text)
                     from ragsql.search('animals and BUG-1') as s),
                    (select array_agg(uri) from ragsql.search('lutra', mode => 'keyword')),
                    (select jsonb_agg(question) from ragsql.sessions where owner = current_user)"""


@pytest.fixture
def reader(rag, sql, postgres):
    rag.add("a", "Otters hold hands in public. See BUG-1.", metadata={"year": 2024})
    sql("select ragsql.put_document('b', 'Beavers build dams for animals.')")
    sql("""insert into ragsql.sessions (session, turn, collection, question)
           values ('s', 1, 'default', 'Who builds?')""")
    sql("select ragsql.set_synonyms('default', %s)", '[["otter", "lutra"]]')
    rag.grant(role := postgres.role())
    return role


def assert_restored(url, original):
    with psycopg.connect(url, autocommit=True) as connection:
        assert connection.execute(CONTENT).fetchall() == original
        rag = ragsql.connect(connection)
        assert (rag.drain().updated, rag.add("c", "Herons.").added) == (1, 1)
        assert rag.collections.create("another")
        assert_statistics_equal_a_recount(connection)


def test_a_backup_moves_to_other_servers(reader, cli, sql, postgres, new_database, home, tmp_path):
    file = tmp_path / "backup.dump"
    assert cli("db", "backup", file).exit_code == 0

    hosted = new_database(pgvector="extensions")
    assert cli("db", "restore", file, "--database", hosted).stderr == f"Restored {file}\n"
    with ragsql.connect(postgres.as_role(hosted, reader)) as rag:
        assert rag.search("otters")[0].uri == "a"
    assert_restored(hosted, sql(CONTENT))

    embedded = run("db", "url").strip()  # It has the schema, another owner, and no such reader.
    run("db", "restore", file)
    assert_restored(embedded, sql(CONTENT))


def test_a_plain_dump_restores_without_a_superuser(reader, rag, sql, new_database):
    programs, target = Programs(rag._database), new_database()
    dump = [programs.path("pg_dump"), programs.target]
    script = subprocess.run(dump, env=programs.environment, capture_output=True, check=True).stdout
    script = script.replace(b"SET transaction_timeout = 0;", b"")  # pg_dump is newer than 16.
    restore = [programs.path("psql"), "-X", target]
    errors = subprocess.run(restore, input=script, capture_output=True).stderr.decode()
    assert errors.splitlines() == ["ERROR:  must be owner of extension vector"]  # For its comment.
    assert_restored(target, sql(CONTENT))


def test_a_restore_overwrites_nothing_and_a_bad_file_changes_nothing(
    reader, rag, cli, new_database, tmp_path
):
    rag.collections.drop_weights()
    cli("db", "backup", file := tmp_path / "backup.dump")
    assert "has collections or sessions already" in cli("db", "restore", file).stderr

    file.write_bytes(file.read_bytes()[:-2000])
    empty = new_database()
    assert cli("db", "restore", file, "--database", empty).exit_code == 1
    with psycopg.connect(empty) as connection:
        assert connection.execute("select to_regnamespace('ragsql')").fetchone() == (None,)


@pytest.mark.parametrize(
    ("statement", "name"),
    [
        ("create view mine as select uri from ragsql.search('x')", "mine"),
        ("create table kept (best ragsql.hit)", "column best of table kept"),
        ("create table ragsql.articles (id integer)", "table ragsql.articles"),
        ("create function f() returns text return ragsql.context('x')", "function f()"),
    ],
)
def test_a_restore_drops_nothing_of_the_users(statement, name, cli, sql, new_database, tmp_path):
    source = new_database()
    assert cli("migrate", "--database", source).exit_code == 0
    cli("db", "backup", file := tmp_path / "backup", "--database", source)
    sql(statement)
    result = cli("db", "restore", file)
    assert result.exit_code == 1
    assert f"depends on the schema ragsql: {name}." in result.stderr


def test_a_backup_of_the_embedded_server_has_the_users_tables(home, new_database, cli, tmp_path):
    with psycopg.connect(ragsql.Admin().start(), autocommit=True) as connection:
        connection.execute("""
            create role analyst;
            alter default privileges grant select on tables to analyst;
            create table documents (id serial primary key, body text, place vector(2));
            create index on documents using hnsw (place vector_l2_ops);
            create table ragsql.older (id integer);
            insert into documents (body, place) values ('public.vector', '[1,2]');
            alter table documents enable row level security, force row level security;
            create policy everyone on documents using (id > 0);
            select ragsql.create_collection('default'), ragsql.put_document('a', 'Otters.');
            create view near as
            select body, place <-> '[1,3]' as distance, uri
            from documents, ragsql.search('otters', mode => 'keyword'),
                 (select count(*) from ragsql.older) as o""")
    ragsql.Admin().backup(file := tmp_path / "backup")
    ragsql.Admin(target := new_database(pgvector="extensions")).restore(file)
    with psycopg.connect(target) as connection:
        assert connection.execute("table public.near").fetchall() == [("public.vector", 1, "a")]


def test_a_full_disk_is_named_as_the_cause(rag):
    programs = Programs(rag._database)
    with pytest.raises(ragsql.Error, match="Free some space"):
        programs.run("pg_dump", programs.target, "--file=/dev/full", hint="Something else.")


def sessions(sql, condition):
    return sql(f"select pid from pg_stat_activity where {condition}")


def test_a_killed_restore_leaves_no_copy_and_changes_nothing(
    reader, cli, sql, postgres, new_database, tmp_path, monkeypatch
):
    cli("db", "backup", file := tmp_path / "backup")
    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    target = new_database()
    there = f"datname = '{conninfo_to_dict(target)['dbname']}'"
    with postgres.superuser(target) as holder:
        holder.execute("""
            create function wait() returns event_trigger language plpgsql as $$ begin
                perform pg_advisory_xact_lock(1) where current_query() ~ 'TABLE ragsql.sessions';
            end $$;
            create event trigger wait on ddl_command_end execute function wait();
            select pg_advisory_lock(1)""")
        with start("db", "restore", file, url=target) as process:
            try:
                eventually(lambda: sessions(sql, f"{there} and wait_event = 'advisory'"))
            finally:
                process.kill()
    eventually(lambda: not sessions(sql, there))

    assert [path for path in temporary.rglob("*") if path.is_file()] == []
    with psycopg.connect(target) as connection:
        assert connection.execute("select to_regnamespace('ragsql')").fetchone() == (None,)
    assert cli("db", "restore", file, "--database", target).exit_code == 0


def test_the_next_backup_clears_what_a_killed_one_left_and_spares_one_that_runs(
    url, cli, sql, new_database, folder
):
    ragsql.Admin(other := new_database()).migrate()
    waiting = "datname = current_database() and wait_event = 'relation'"
    with psycopg.connect(url) as holder:
        holder.execute("lock table ragsql.sessions")
        with start("db", "backup", folder / "monday", url=url) as process:
            try:
                eventually(lambda: sessions(sql, waiting))
                [unfinished] = folder.glob("*/backup")
                cli("db", "backup", folder / "other", "--database", other)
                assert unfinished.exists()
            finally:
                process.kill()
    cli("db", "backup", folder / "tuesday")
    assert sorted(path.name for path in folder.iterdir()) == ["other", "tuesday"]
