"""Checks on an installation. They change no data, and each finding names its fix."""

import shlex
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Literal

from ragsql.aliases import Json
from ragsql.database import schema
from ragsql.database.connection import Database, open_database
from ragsql.database.explanations import LOCKS_PER_COLLECTION, locks_hint
from ragsql.errors import Error
from ragsql.ingest.upkeep import health
from ragsql.models import embedders
from ragsql.storage import languages
from ragsql.storage import statements as sql
from ragsql.storage.collection import Collection


@dataclass(frozen=True, slots=True)
class Finding:
    status: Literal["ok", "warning", "error"]
    subject: str
    detail: str
    fix: str | None = None

    def to_dict(self) -> Json:
        return asdict(self)


def examine(url: str | None, deep: bool) -> Iterator[Finding]:
    subject = "server"
    try:
        with open_database(url) as database:
            yield _server(database)
            subject = "schema"
            yield (finding := _schema(database))
            names = database.column(*sql.collection_names) if finding.status == "ok" else []
            yield from _locks(database, len(names))
            for name in names:
                collection = Collection(database.for_upkeep(lock_timeout="2s"), name)
                for finding in _collection(collection, deep):
                    yield replace(finding, subject=f'collection "{name}", {finding.subject}')
    except Error as error:
        yield Finding("error", subject, error.message, error.hint)
    yield _chat_model()


def _collection(collection: Collection, deep: bool) -> Iterator[Finding]:
    try:
        state = health.examine(collection, deep)
        yield from _indexes(state)
        yield from _consistency(collection, state, deep)
        yield from _followed_table(collection, state)
        yield from _waiting(collection, state)
        yield from _outdated(collection, state)
        yield from _embedder(collection)
        if advice := languages.advice(collection):
            yield Finding("warning", "embedder", advice.problem, f"Run: {advice.command}")
    except Error as error:  # Such as a lock. The other collections are still checked.
        yield Finding("error", "tables", error.message, error.hint)


def _server(database: Database) -> Finding:
    schema.check_server(database)
    return Finding(
        "ok",
        "server",
        database.value(
            """select format('PostgreSQL %s with pgvector %s, as role %s%s',
                             current_setting('server_version'),
                             (select coalesce(installed_version, 'not enabled')
                              from pg_available_extensions where name = 'vector'),
                             current_user,
                             case when pg_is_in_recovery() then ', on a replica' end)"""
        ),
    )


def _schema(database: Database) -> Finding:
    with database.transaction() as cursor:
        version = schema.installed_version(cursor)
    if database.server and not version:  # A new home.
        schema.migrate(database)
        version = schema.migrations()[-1].version
    if version < schema.migrations()[-1].version:
        if database.server:
            fix = "The next search or ingest upgrades it. `ragsql db backup FILE` does not."
            return Finding("warning", "schema", f"version {version} is out of date", fix)
        problem = f"version {version} is out of date" if version else "it is not installed"
        raise Error(problem, "As the database's owner, run: ragsql migrate")
    place = database.value(schema.VECTOR_SCHEMA)
    if not database.value("select has_schema_privilege(%s::regnamespace, 'usage')", [place]):
        raise Error("this role can't use pgvector", f"Run: GRANT USAGE ON SCHEMA {place} TO ROLE")
    return Finding("ok", "schema", f"version {version}")


def _locks(database: Database, collections: int) -> Iterator[Finding]:
    slots = database.value(
        """select current_setting('max_locks_per_transaction')::bigint
                  * current_setting('max_connections')::bigint"""
    )
    if collections * LOCKS_PER_COLLECTION > slots:
        detail = (
            f"{slots:,} locks are few for a restore or the views of {collections:,} collections"
        )
        yield Finding("warning", "server", detail, locks_hint(bool(database.server)))


def _indexes(state: health.Health) -> Iterator[Finding]:
    for fix in state.index_repairs:
        advice = f"As the owner, run: {fix}"
        if "_index_vectors" in fix:
            advice = f"Wait for a first ingest, which builds it last. Or as the owner, run: {fix}"
        yield Finding("error", "indexes", "one is missing or invalid", advice)
    if not state.index_repairs:
        yield Finding("ok", "indexes", "HNSW and GIN are in place")


def _consistency(collection: Collection, state: health.Health, deep: bool) -> Iterator[Finding]:
    for problem, instances in state.inconsistencies.items():
        fix = f"Run: ragsql collections reindex {collection.flag}"
        if "lack their vector" in problem:
            fix += "; then ingest its files again, if it has any"
        yield Finding("error", "indexes", f"{problem}: {instances:,}", fix)
    if deep and not state.inconsistencies:
        yield Finding("ok", "indexes", "statistics, postings and vectors agree with the chunks")


def _followed_table(collection: Collection, state: health.Health) -> Iterator[Finding]:
    if not collection.setup().is_followed:
        return
    table = state.followed_table
    if found := state.table_problem:
        detail, fix = found["problem"], found["fix"]
        yield Finding("error" if found["is_error"] else "warning", "table", detail, fix)
    else:
        yield Finding("ok", "table", f"it follows {table}")
    if table and state.differences:
        detail = f"rows of {table} that differ from their documents: {state.differences:,}"
        yield Finding("error", "table", detail, found["fix"] if found else state.follow_again)
    elif state.differences == 0 and state.sees_every_row:
        yield Finding("ok", "table", f"its documents equal the rows of {table}")
    elif state.differences == 0:
        detail = f"only the rows of {table} that this role sees were compared"
        yield Finding("warning", "table", detail, "Run this as a role that sees every row.")


def _waiting(collection: Collection, state: health.Health) -> Iterator[Finding]:
    run = f"ragsql worker --once {collection.flag}"
    if state.waiting:
        yield Finding(
            "warning", "documents", f"{state.waiting} waiting for a worker", f"Run: {run}"
        )
    if state.failed:
        detail = f"{state.failed} failed, such as {state.first_failure}"
        yield Finding("error", "documents", detail, f"Mend the cause, then run: {run}")
    if target := collection.setup().next_embedder:
        run = f"ragsql collections reembed {collection.flag} --embedder {shlex.quote(target)}"
        detail = "a change of embedder is under way"
        yield Finding("warning", "documents", detail, f"Finish it with: {run}")


def _outdated(collection: Collection, state: health.Health) -> Iterator[Finding]:
    reindex = f"Leave a worker running, or run: ragsql collections reindex {collection.flag}"
    if state.needs_reindex:
        yield Finding("warning", "indexes", "the keyword index is due to be rebuilt", reindex)
    if files := {document["file_uri"] for document in state.outdated} - {None}:
        detail = f"{len(files)} of the files must be read again, such as {min(files)}"
        yield Finding("warning", "documents", detail, f"Run: ragsql ingest {collection.flag}")
    if others := sum(not document["file_uri"] for document in state.outdated):
        detail = f"{others} of the documents that have no file must be read again"
        yield Finding("warning", "documents", detail, reindex)


def _embedder(collection: Collection) -> Iterator[Finding]:
    setup = collection.setup()
    try:
        setup.load_embedder().embed_query("test")
    except Error as error:
        yield Finding("error", "embedder", error.message, error.hint)
        return
    name = setup.embedder + (f" at {setup.embedder_revision}" if setup.embedder_revision else "")
    if setup.embeds_in_sql:
        yield Finding("ok", "embedder", f"{name} runs here and in SQL")
    else:
        fix = "SQL clients must pass the query's vector to search by meaning."
        if embedders.is_local(setup.embedder):
            fix = f"For a BERT, run: ragsql collections load-weights {collection.flag}"
        yield Finding("warning", "embedder", f"{name} runs here but not in SQL", fix)
    if embedders.is_on_hub(setup.embedder) and not setup.embedder_revision:
        fix = f"As the owner, ingest, or run: ragsql worker --once {collection.flag}"
        yield Finding("warning", "embedder", "its revision is not pinned yet", fix)


def _chat_model() -> Finding:
    """Only a warning, since search needs none."""
    import httpx
    import ollama

    from ragsql.agent.assembly import DEFAULT_MODEL

    try:
        with ollama.Client(timeout=3) as client:
            names = [str(model.model).removesuffix(":latest") for model in client.list().models]
    except (ConnectionError, ValueError, httpx.HTTPError, ollama.ResponseError):
        return Finding(
            "warning", "chat", "no Ollama answers", "`ragsql chat` starts one if it can."
        )
    if DEFAULT_MODEL in names:
        return Finding("ok", "chat", f"Ollama has {DEFAULT_MODEL}")
    return Finding(
        "warning",
        "chat",
        f"Ollama lacks {DEFAULT_MODEL}",
        "Get it with `ragsql chat --yes`, or pass --model.",
    )
