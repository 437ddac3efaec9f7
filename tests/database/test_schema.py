"""sql/schema.sql shows the tables and types that the migrations make."""

import difflib

import psycopg
import pytest

import ragsql
from ragsql.database import schema

# A line for each table and composite type, each of its columns in order, and each key or check.
CATALOG = """
    with relation as (
        select * from pg_class
        where relnamespace = 'ragsql'::regnamespace and relkind in ('r', 'c')
    )
    select relname, 0, concat_ws(
        ', ', case relkind when 'r' then 'table' else 'type' end, reloptions,
        case relreplident when 'f' then 'replica identity full' end,
        case when relrowsecurity then 'row level security' end,
        obj_description(oid, 'pg_class'), obj_description(reltype, 'pg_type'))
    from relation
    union all
    select relname, attnum, concat_ws(
        ' ', attname, format_type(atttypid, atttypmod),
        'collate ' || nullif(attcollation, typcollation)::regcollation,
        case when attnotnull then 'not null' end,
        case when attidentity <> '' then 'identity' end,
        case attgenerated when '' then 'default ' else 'generated as ' end
            || pg_get_expr(adbin, adrelid),
        'storage ' || nullif(attstorage, typstorage)::text,
        'statistics ' || nullif(attstattarget, -1))
    from relation as r
    join pg_attribute on attrelid = r.oid and attnum > 0 and not attisdropped
    join pg_type as t on t.oid = atttypid
    left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
    union all
    select relname, null, pg_get_constraintdef(k.oid)
    from relation as r join pg_constraint as k on conrelid = r.oid and contype <> 'n'
    union all
    select relname, null, pg_get_indexdef(indexrelid)
    from relation as r join pg_index on indrelid = r.oid
    order by 1, 2, 3"""


def catalog(url):
    with psycopg.connect(url) as connection:
        return [f"{name}: {fact}" for name, _, fact in connection.execute(CATALOG)]


def test_it_makes_the_catalog_that_the_migrations_make(new_database):
    migrated, described = new_database(), new_database()
    ragsql.Admin(migrated).migrate()
    with psycopg.connect(described) as connection:
        connection.execute("create schema ragsql; set search_path = ragsql, public")
        connection.execute((schema.folder("sql") / "schema.sql").read_bytes())

    shown, made = catalog(described), catalog(migrated)
    assert "_documents: content text not null" in made
    if shown != made:
        lines = difflib.unified_diff(shown, made, "sql/schema.sql", "migrations/", n=1, lineterm="")
        advice = "Edit sql/schema.sql: add what has a +, and take out what has a -."
        pytest.fail("\n".join([advice, *lines]), pytrace=False)
