"""A restore gives the backup's rights and no others, whatever the target's default privileges."""

import privileges
import psycopg
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from psycopg.conninfo import make_conninfo

import ragsql

# An object of each kind, with rights that differ from PostgreSQL's defaults in each way.
OBJECTS = """
    select ragsql.create_collection('default'), ragsql.grant_access('{0}');
    create sequence ragsql.numbers;
    create function ragsql.guarded() returns integer security definer return 1;
    revoke execute on function ragsql.guarded from public;
    create type ragsql.mood as enum ('glad');
    revoke usage on type ragsql.mood from public;
    create table ragsql.notes (id serial, body text);
    create materialized view ragsql.copied as table ragsql.notes;
    grant select (id) on ragsql.notes to {1};
    grant update on ragsql.notes to {0} with grant option"""


@st.composite
def default_privilege(draw):
    kind = draw(st.sampled_from(list(privileges.KINDS)))
    right = draw(st.sampled_from(["all", *privileges.KINDS[kind]]))
    scope = "" if kind == "schemas" else draw(st.sampled_from(["", "", "in schema public"]))
    role = draw(st.sampled_from(["{0}", "{1}", "public", "current_user"]))
    changes = [f"grant {right} on {kind} to {role}", f"revoke {right} on {kind} from {role}"]
    changes += [f"{changes[0]} with grant option"] * (role != "public")
    return f"alter default privileges {scope} {draw(st.sampled_from(changes))};"


def run(url, script):
    with psycopg.connect(url) as connection:
        connection.execute(script)


@pytest.fixture
def roles(postgres):
    postgres.roles.append(odd := f"\"{postgres.role()}: An 'Odd' One\"")
    postgres.run(f"create role {odd}")
    return postgres.role(), odd


def test_restores_and_installs_ignore_default_privileges_and_keep_them(
    roles, postgres, new_database, tmp_path
):
    ragsql.Admin(source := new_database()).migrate()
    installed = privileges.held(source, "ragsql")
    run(source, OBJECTS.format(*roles))
    run(postgres.as_role(source, roles[0]), f"grant update on ragsql.notes to {roles[1]}")
    ragsql.Admin(source).backup(file := tmp_path / "backup")
    backed_up = privileges.held(source, "ragsql")
    assert {kind for _, kind, *_ in backed_up} == set("rscfTn")

    @settings(max_examples=8)
    @given(st.lists(default_privilege(), min_size=4, max_size=20).map("".join))
    @example(privileges.generous("{0}", "public"))
    def check(script):
        run(target := new_database(), script.format(*roles))
        defaults = privileges.defaults(target)
        ragsql.Admin(target).migrate()
        assert privileges.held(target, "ragsql") == installed
        ragsql.Admin(target).restore(file)
        assert privileges.held(target, "ragsql") == backed_up
        assert privileges.defaults(target) == defaults

    check()


def test_the_users_own_tables_in_an_embedded_backup_gain_nothing_either(home, tmp_path, caplog):
    source = ragsql.Admin().start()
    target = make_conninfo(source, dbname="target")
    with psycopg.connect(source, autocommit=True) as connection:
        connection.execute("create database target")
        connection.execute("""
            create role anon;
            create role analyst;
            create table salaries (id serial, amount integer);
            alter default privileges grant select on tables to analyst;
            create schema app;
            create view app.total as select sum(amount) from salaries""")
    run(target, "alter default privileges in schema public grant all on tables to anon")
    run(target, privileges.generous("anon"))
    defaults, schemas = privileges.defaults(target), ("ragsql", "public", "app")

    ragsql.Admin().backup(file := tmp_path / "backup")
    ragsql.Admin(target).restore(file)
    assert privileges.held(target, *schemas) == privileges.held(source, *schemas)
    assert privileges.defaults(target) == defaults
    assert "default privileges are left out" in caplog.text
