"""What the embedded server is given after initdb."""

from collections.abc import Collection
from pathlib import Path

import psycopg

_SETTINGS = {
    "jit": "off",
    "shared_buffers": "1GB",
    "max_wal_size": "4GB",
    "random_page_cost": "1.1",
    "default_toast_compression": "lz4",
    "max_locks_per_transaction": "2048",  # For eight readers of the views of 1,000 collections.
}

# A role finds a schema of its own name first, and so would make its tables in ragsql's.
_SEARCH_PATH = """
do $$ begin
    if not exists (
        select from pg_roles where rolname = 'ragsql' and rolconfig::text ~ 'search_path'
    ) then
        alter role ragsql set search_path = public, ragsql;
    end if;
end $$"""


def add_settings(data: Path, but: Collection[str] = ()) -> None:
    with (data / "postgresql.conf").open("a") as end:
        end.writelines(f"\n{key} = {value}" for key, value in _SETTINGS.items() if key not in but)


def prepare_databases(superuser_url: str) -> None:
    """It may be repeated, and by several commands at once."""
    with psycopg.connect(superuser_url, autocommit=True) as first:
        first.execute("select pg_advisory_lock(hashtext('ragsql preparation'))")
        first.execute(_SEARCH_PATH)
        for name in ("template1", "ragsql"):
            with psycopg.connect(superuser_url, dbname=name) as connection:
                connection.execute("create extension if not exists vector")
