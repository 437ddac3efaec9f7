"""Loading a backup into a server that may have other roles, and pgvector in another schema."""

import logging
import re
import shutil
from pathlib import Path

from psycopg import sql

from ragsql.database import schema
from ragsql.database.connection import Database
from ragsql.database.programs import Programs
from ragsql.errors import Error

log = logging.getLogger(__name__)

_WHICH_FILE = "Name a file that `ragsql db backup` wrote."
_LEFT_OUT = "--no-owner", "--no-tablespaces", "--no-publications", "--no-subscriptions"
# One process builds the indexes, since parallel ones outgrow a container's shared memory.
_INDEX_MEMORY = (
    "set local maintenance_work_mem = '1GB'; set local max_parallel_maintenance_workers = 0;\n"
)
# PostgreSQL 18 writes this in a collection's tables for their primary keys, which imply it.
# Older versions can't read it.
_NOT_NULL = re.compile(r"(?m)^(CREATE TABLE ragsql\._\w+ \(\n)    NOT NULL \w+,?\n")
_NEW_SETTING = "SET transaction_timeout = 0;"  # PostgreSQL 16 lacks it.
# A dump has only how an object's rights differ from PostgreSQL's defaults, so no others may apply.
_BEGIN = """
    begin;
    set local client_encoding = 'UTF8';
    drop schema if exists ragsql cascade;
    {default_privileges} \\gset
    :suspend
"""
_COMMIT = "\n:resume\ncommit;\n"  # A script that is cut short never gets here.
_RIGHT = re.compile(r"(?m)^(?:GRANT .* TO|REVOKE .* FROM) (.+?)(?: WITH GRANT OPTION)?;$")
_GRANTOR = "SET SESSION AUTHORIZATION ", "RESET SESSION AUTHORIZATION;"  # Only for superusers.
_DEFAULTS = "ALTER DEFAULT PRIVILEGES "
# A turn's role may be missing here, so it is loaded as text. It then goes by its name alone. One
# that had been dropped is a number, and stays nobody's.
_ROLES_AS_TEXT = (
    "alter table ragsql._turns rename role to found; alter table ragsql._turns add role text;"
)
_FIND_ROLES = r"""
    update ragsql._turns set found = to_regrole(regexp_replace(role, '^\d+$', '-'))
    where role is not null;
    alter table ragsql._turns drop role;
    alter table ragsql._turns rename found to role;
"""
_TABLES = "select format('ragsql.%I', tablename) from pg_tables where schemaname = 'ragsql'"
# What is in the schema or depends on it, and is not ragsql's own.
_USERS_OBJECTS = """
    select distinct case when object.type in ('rule', 'default value') then object.object_names[2]
                         else pg_describe_object(classid, objid, objsubid) end
    from pg_depend as d,
         pg_identify_object_as_address(classid, objid, objsubid) as object,
         pg_identify_object_as_address(refclassid, refobjid, refobjsubid) as needed
    where d.deptype = 'n' and needed.object_names[1] ~ '^ragsql([.]|$)'
        and coalesce(substring(array_to_string(object.object_names, '.') from '^ragsql[.]([^.]+)'),
                     '') <> all(%s)
        and not exists (select from pg_depend as part  -- The sequence of an identity column.
                        where (part.classid, part.objid) = ('pg_class'::regclass, d.objid)
                            and part.deptype = 'i')
    order by 1
"""
_PGVECTORS_NAMES = """
    select distinct substring(object.identity from '[.]([^ (]+)')
    from pg_extension as e
    join pg_depend on (refclassid, refobjid, deptype) = ('pg_extension'::regclass, e.oid, 'e'),
         pg_identify_object(classid, objid, 0) as object
    where e.extname = 'vector' and object.schema is not null
"""


def restore(database: Database, file: Path) -> None:
    """All or nothing. The rows pass through a pipe, so no copy of them is left on the disk."""
    programs = Programs(database)

    def unpacking(section: str) -> list[str]:
        return ["pg_restore", *_LEFT_OUT, f"--section={section}", "--file=-", str(file)]

    listing = programs.run("pg_restore", "--list", file, hint=_WHICH_FILE)
    if not (owner := re.search(r" SCHEMA - ragsql (.+)", listing)):
        raise Error(f"{file} holds no ragsql data", _WHICH_FILE)
    _require_nothing_to_lose(database)
    schema.check_server(database)
    schema.enable_pgvector(database)
    version = database.value("select current_setting('server_version_num')::integer / 10000")
    scripts = (
        programs.run(*unpacking(name), hint=_WHICH_FILE) for name in ("pre-data", "post-data")
    )
    before, after = _adapted(database, version, *scripts)
    if " SCHEMA - ragsql_sources " not in listing:  # Format 2 had it. Its policies then go.
        after = re.sub(r"(?m)^CREATE POLICY [^;]*ragsql_sources\.[^;]*;$", "", after)
    if has_roles := " TABLE ragsql _turns " in listing:
        before, after = before + _ROLES_AS_TEXT, _FIND_ROLES + after
    adopt = sql.SQL(
        f"update ragsql.{'_turns' if has_roles else 'sessions'} "
        "set owner = current_user || substr(owner, length({0}) + 1) "
        "where owner = {0} or starts_with(owner, {0} || '/');"
    )

    begin = _BEGIN.format(default_privileges=schema.default_privileges())
    options = "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file=-"
    with programs.writing("psql", programs.target, *options, hint="Nothing was changed.") as psql:
        psql.write(f"{begin}{before}".encode())
        with programs.reading(*unpacking("data"), hint=_WHICH_FILE) as rows:
            if version < 17:  # The settings come first.
                psql.write(rows.read(4096).replace(_NEW_SETTING.encode(), b"", 1))
            shutil.copyfileobj(rows, psql)
        psql.write(f"{_INDEX_MEMORY}{after}{adopt.format(owner[1]).as_string()}{_COMMIT}".encode())
    schema.migrate(database)
    if not has_roles:  # The migration takes a missing role for a dropped one.
        database.rows("update ragsql._turns set role = null where role = 0")
    database.vacuum(database.column(_TABLES))


def _require_nothing_to_lose(database: Database) -> None:
    """A restore replaces the schema, and with it all that depends on it."""
    elsewhere = "restore into a new database, or set RAGSQL_HOME to a new folder"
    tables = database.column(_TABLES)
    turns = "ragsql._turns" if "ragsql._turns" in tables else "ragsql.sessions"
    if "ragsql._collections" in tables and database.value(
        f"select exists (select from ragsql._collections) or exists (select from {turns})"
    ):
        raise Error("this database has collections or sessions already", f"Instead, {elsewhere}.")
    if objects := database.column(_USERS_OBJECTS, [schema.own_names()]):
        raise Error(
            f"a restore would drop what depends on the schema ragsql: {', '.join(objects)}",
            f"Drop that first and make it again afterwards, or {elsewhere}.",
        )


def _adapted(database: Database, version: int, *scripts: str) -> list[str]:
    known = {"PUBLIC", *database.column("select quote_ident(rolname) from pg_roles")}
    missing = set(_RIGHT.findall("".join(scripts))) - known
    for role in sorted(missing):
        log.warning("Role %s is not on this server, so its grants are left out.", role)
    if any(f"\n{_DEFAULTS}" in script for script in scripts):
        log.warning("The backup's default privileges are left out. This database keeps its own.")

    old = re.findall(r"(?s)TABLE ragsql._vectors \(.*? embedding (.+?)\.halfvec", scripts[0])[0]
    new = database.value(schema.VECTOR_SCHEMA)
    names = "|".join(map(re.escape, database.column(_PGVECTORS_NAMES)))
    pgvector = re.compile(rf"(?<!\w){re.escape(old)}\.(?=(?:{names})(?!\w))")

    def adapted(line: str) -> str:
        if line.startswith("COMMENT ON EXTENSION"):  # Only a superuser may.
            return ""
        if line == _NEW_SETTING and version < 17:
            return ""
        if line.startswith((_DEFAULTS, *_GRANTOR)):
            return ""
        if (found := _RIGHT.match(line)) and found[1] in missing:
            return ""
        if line.startswith("    SET search_path TO 'ragsql'"):
            return f"    SET search_path TO ragsql, {new}, pg_temp"
        return pgvector.sub(lambda _: f"{new}.", line)

    if version < 18:
        scripts = tuple(_NOT_NULL.sub(r"\1", script) for script in scripts)
    return ["\n".join(map(adapted, script.split("\n"))) for script in scripts]
