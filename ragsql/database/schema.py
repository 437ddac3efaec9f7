"""Installing and upgrading the schema.

`migrations/` holds tables and types: numbered, forward-only, and frozen once released. `sql/`
holds functions and views: edited in place, and loaded whole after any migration.
"""

import hashlib
import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

from ragsql.database.connection import Database
from ragsql.database.cursors import Cursor
from ragsql.errors import Error

VECTOR_SCHEMA = "select extnamespace::regnamespace::text from pg_extension where extname = 'vector'"

_LOCK = 0x72616773716C  # "ragsql"


@dataclass(frozen=True)
class Migration:
    version: int
    script: str

    @property
    def is_breaking(self) -> bool:
        """Whether a client from before this migration must refuse the database."""
        return self.script.startswith("-- breaking: yes")

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.script.encode()).hexdigest()


def folder(name: str) -> Path:
    """A wheel carries the folder inside this package. A checkout has it at the top."""
    here = Path(__file__).parent
    return here / name if (here / name).is_dir() else here.parents[1] / name


def migrations() -> list[Migration]:
    return [
        Migration(int(file.name.partition("_")[0]), file.read_text("utf-8"))
        for file in sorted(folder("migrations").glob("*.sql"))
    ]


def function_files() -> list[Path]:
    lines = (folder("sql") / "load_order.txt").read_text("utf-8").splitlines()
    return [folder("sql") / line for line in lines if line and not line.startswith("#")]


def ensure(database: Database) -> None:
    """Installs into an empty database and upgrades the embedded one. Otherwise it only reads."""
    with database.transaction() as cursor:
        version = installed_version(cursor)
    if version < migrations()[-1].version:
        if version and not database.server:
            raise Error(
                f"the database has version {version} of the schema, older than this ragsql's",
                "As its owner, run: ragsql migrate",
            )
        migrate(database)


def migrate(database: Database) -> list[int]:
    """Applies what is missing, in one transaction. Returns the versions that it applied."""
    with database.for_upkeep().transaction() as cursor:
        cursor.execute("select pg_advisory_xact_lock(%s)", [_LOCK])
        version = installed_version(cursor)
        pending = [migration.version for migration in migrations() if migration.version > version]
        if pending:
            cursor.execute(script().encode())
    return pending


def script() -> str:
    """All that `migrate` does, as SQL that any tool can run."""
    known = migrations()
    steps = [
        f"    if installed < {m.version} then\n{_executed(m.script)}"
        f"        insert into ragsql._migrations\n"
        f"        values ({m.version}, {m.is_breaking}, digests[{m.version}]);\n    end if;\n"
        for m in known
    ]
    steps += [_executed(file.read_text("utf-8")) for file in function_files()]
    parts = {
        "latest": str(known[-1].version),
        "lock": str(_LOCK),
        "digests": f"{{{','.join(migration.digest for migration in known)}}}",
        "requirements": textwrap.indent(_beside("requirements.sql"), "    "),
        "pgvector": textwrap.indent(_beside("pgvector.sql"), "    "),
        "defaults": textwrap.indent(default_privileges(), "        "),
        "steps": "\n".join(steps),
    }
    return re.sub(r"{([a-z]+)}", lambda found: parts[found[1]], _beside("migrate.sql"))


def own_names() -> list[str]:
    """What any version of the schema calls its tables, views, types and functions."""
    return sorted(set(re.findall(r"ragsql\.(\w+)", script())))


def check_server(database: Database) -> None:
    """Refuses a server that can't hold ragsql."""
    database.rows(f"do $$ {_beside('requirements.sql')} $$".encode())


def enable_pgvector(database: Database) -> None:
    database.rows(f"do $$ {_beside('pgvector.sql')} $$".encode())


def default_privileges() -> str:
    """A query for the scripts that `suspend` and `resume` the role's default privileges."""
    return _beside("default_privileges.sql")


def installed_version(cursor: Cursor) -> int:
    """The database's version of the schema, once it is known to suit this client."""
    # Asked of the table, not of the catalog cache, which can miss what a rival just committed.
    query = "select 1 from pg_tables where schemaname = 'ragsql' and tablename = '_migrations'"
    if not cursor.rows(query):
        return 0
    known = {migration.version: migration.digest for migration in migrations()}
    applied = cursor.rows("select * from ragsql._migrations order by version")
    if not applied:
        raise Error(
            "the schema ragsql was copied without its rows, as by pg_dump --schema-only",
            "As its owner, run DROP SCHEMA ragsql CASCADE and then ragsql migrate. "
            "Your tables stay.",
        )
    for row in applied:
        if row["version"] not in known and row["is_breaking"]:
            raise Error("a newer ragsql has changed this database", "Upgrade ragsql to use it.")
        if known.get(row["version"], row["digest"]) != row["digest"]:
            raise Error(
                f"migration {row['version']} differs from the one that made this database",
                "Use a released ragsql, whose migrations never change.",
            )
    return int(applied[-1]["version"])


def _executed(sql: str) -> str:
    return f"        execute $ragsql_file$\n{sql}$ragsql_file$;\n"


def _beside(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")
