"""The server that ragsql runs by itself."""

import json
import os
import signal
import stat
from pathlib import Path

import psycopg
import pytest
from chat_support import free_address
from embedding_support import eventually, run, start

import ragsql
from ragsql.local.postgres import Server


def test_commands_that_start_together_share_one_private_server(home):
    commands = [start("db", "url") for _ in range(4)]
    [url] = {command.communicate(timeout=300)[0].strip() for command in commands}
    with psycopg.connect(url) as connection:
        facts = """select current_setting('listen_addresses'), current_setting('is_superuser'),
                          current_setting('fsync'), (select count(*) from ragsql.collections)"""
        assert connection.execute(facts).fetchone() == ("", "off", "on", 0)
    assert stat.S_IMODE((home / "postgres").stat().st_mode) == 0o700
    assert (home / "postgres/data/postmaster.pid").stat().st_uid != 0

    run("db", "stop")
    assert json.loads(run("db", "status", "--json"))["running"] is False


def has_no_process():
    """A backend outlives its killed server for a moment."""
    with Server()._lock() as handle:
        return handle is not None


def test_it_comes_back_after_a_kill_and_after_a_reboot(home):
    with ragsql.connect() as rag:
        rag.collections.create("kept", weights=False)
        os.kill(Server().pid, signal.SIGKILL)
        eventually(has_no_process)
        rag.collections.create("later", weights=False)

        # After a reboot, the pid file is still there, and its number is another process's.
        pid_file = home / "postgres/data/postmaster.pid"
        stale = pid_file.read_text().partition("\n")[2]
        Server().stop()
        pid_file.write_text(f"1\n{stale}")
        assert [row["name"] for row in rag.collections.list()] == ["kept", "later"]


def test_a_long_and_odd_home_works_and_stays_as_private_as_it_was(tmp_path):
    (outer := tmp_path / "private").mkdir(mode=0o700)
    server = Server(outer / f'it\'s, "é" {"long " * 20}$HOME')
    try:
        with ragsql.connect(server.start()) as rag:
            assert rag.collections.list() == []
        assert stat.S_IMODE(outer.stat().st_mode) == 0o700
    finally:
        server.stop()
        Path(server.sockets).rmdir()


def test_tcp_is_opened_on_request_and_wants_the_password(home):
    port = free_address().split(":")[1]
    run("db", "start")
    url = run("db", "start", "--port", port).strip()
    psycopg.connect(url).close()
    psycopg.connect(run("db", "url").strip()).close()
    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(f"postgresql://ragsql:wrong@127.0.0.1:{port}/ragsql")


def test_doctor_finds_nothing_wrong_with_a_new_home(home):
    findings = json.loads(run("doctor", "--json"))
    assert {finding["status"] for finding in findings if finding["subject"] != "chat"} == {"ok"}


def test_a_users_table_lands_in_public(home):
    run("db", "shell", "--command", "create table documents (id integer)")
    query = "select schemaname from pg_tables where tablename = 'documents'"
    assert run("db", "shell", "-XAt", "--command", query) == "public\n"


def test_if_it_dies_under_a_command_the_advice_is_to_run_that_again(home):
    with ragsql.connect() as rag:
        with pytest.raises(ragsql.UnavailableError, match=r"has stopped.*Run this again"):
            rag._database.rows("select pg_terminate_backend(pg_backend_pid())")
        assert rag.collections.list() == []
