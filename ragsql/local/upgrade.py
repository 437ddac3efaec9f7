"""What a data folder needs, once, if an earlier version or pg_upgrade made it."""

import re
from pathlib import Path

import psycopg

from ragsql.local import preparation

# Version 0.1 made the extension in single-user mode. That gave it the kind of number by which
# pg_dump knows what is built in, and leaves it out. No command renumbers one.
_RENUMBER = """
do $$
declare
    catalog constant regclass := 'pg_extension';
    old constant oid := (select oid from pg_extension where extname = 'vector' and oid < 16384);
    new constant oid := pg_nextoid(catalog, 'oid', 'pg_extension_oid_index');
begin
    update pg_extension set oid = new where oid = old;
    update pg_depend set refobjid = new where refclassid = catalog and refobjid = old;
    update pg_depend set objid = new where classid = catalog and objid = old;
    update pg_description set objoid = new where classoid = catalog and objoid = old;
end $$"""


def add_missing_settings(data: Path) -> None:
    text = (data / "postgresql.conf").read_text(errors="replace")
    preparation.add_settings(data, but=re.findall(r"(?m)^[ \t]*(\w+)", text))


def renumber_pgvector(superuser_url: str) -> None:
    with psycopg.connect(superuser_url, autocommit=True) as first:
        for (name,) in first.execute("select datname from pg_database where datallowconn"):
            with psycopg.connect(superuser_url, dbname=name) as connection:
                connection.execute(_RENUMBER)
