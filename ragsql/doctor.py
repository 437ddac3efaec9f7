"""Checks on an installation. They only read, and each finding names its fix."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from ragsql import embedders
from ragsql.collections import Collection
from ragsql.database import schema
from ragsql.database.connection import Database
from ragsql.errors import Error
from ragsql.records import Layout


class Finding(NamedTuple):
    status: Literal["ok", "warning", "error"]
    subject: str
    detail: str
    fix: str | None = None


def examine(open_database: Callable[[], Database]) -> Iterator[Finding]:
    subject = "server"
    try:
        database = open_database()
        yield _server(database)
        subject = "schema"
        yield _schema(database)
        for row in database.rows("select name from ragsql.collections order by name"):
            subject = f'collection "{row["name"]}"'
            layout = Collection(database, row["name"]).layout()
            for check in (_indexes, _waiting, _embedder):
                yield from (
                    f._replace(subject=f"{subject}, {f.subject}") for f in check(database, layout)
                )
    except Error as error:
        yield Finding("error", subject, error.message, error.hint)
    yield _chat_model()


def _server(database: Database) -> Finding:
    with database.transaction() as cursor:
        schema.check_server(cursor)
    return Finding(
        "ok",
        "server",
        database.value(
            """select format('PostgreSQL %s with pgvector %s, as role %s%s',
                             current_setting('server_version'),
                             (select extversion from pg_extension where extname = 'vector'),
                             current_user,
                             case when pg_is_in_recovery() then ', on a replica' end)"""
        ),
    )


def _schema(database: Database) -> Finding:
    with database.transaction() as cursor:
        version = schema.installed_version(cursor)
    if version < schema.migrations()[-1].version:
        problem = f"version {version} is out of date" if version else "it is not installed"
        raise Error(problem, "As the database's owner, run: ragsql migrate")
    place = database.vector_schema
    if not database.value("select has_schema_privilege(%s::regnamespace, 'usage')", [place]):
        raise Error("this role can't use pgvector", f"Run: GRANT USAGE ON SCHEMA {place} TO ROLE")
    return Finding("ok", "schema", f"version {version}")


def _indexes(database: Database, layout: Layout) -> Iterator[Finding]:
    indexes = database.rows(
        """select indexrelid::regclass::text as name, indisvalid, amname
           from pg_index join pg_class as i on i.oid = indexrelid join pg_am on pg_am.oid = i.relam
           where indrelid in (%s::regclass, %s::regclass)""",
        [layout.vectors, layout.parents],
    )
    fixes = [f"REINDEX INDEX {index['name']}" for index in indexes if not index["indisvalid"]]
    kinds = {index["amname"] for index in indexes}
    if "hnsw" not in kinds:
        fixes.append(f"SELECT ragsql._index_vectors('{layout.vectors}', {layout.dimensions})")
    if "gin" not in kinds:
        fixes.append(f"CREATE INDEX ON {layout.parents} USING gin (lexemes)")
    for fix in fixes:
        yield Finding("error", "indexes", "one is missing or invalid", f"As the owner, run: {fix}")
    if not fixes:
        yield Finding("ok", "indexes", "HNSW and GIN are in place")


def _waiting(database: Database, layout: Layout) -> Iterator[Finding]:
    for row in database.rows(
        """select status, count(*), min(uri || ': ' || error) as example from ragsql.documents
           where collection = %s and status <> 'ready' group by status""",
        [layout.name],
    ):
        run = f"ragsql worker --once -c {layout.name}"
        if row["status"] == "waiting":
            yield Finding(
                "warning", "documents", f"{row['count']} waiting for a worker", f"Run: {run}"
            )
        else:
            detail = f"{row['count']} failed, such as {row['example']}"
            yield Finding("error", "documents", detail, f"Mend the cause, then run: {run}")
    if target := layout.next_embedder:
        fix = f"Finish it with: ragsql collections reembed -c {layout.name} --embedder {target}"
        yield Finding("warning", "documents", "a change of embedder is under way", fix)


def _embedder(_: Database, layout: Layout) -> Iterator[Finding]:
    try:
        embedders.load(layout.embedder).embed_query("test")
    except Error as error:
        yield Finding("error", "embedder", error.message, error.hint)
        return
    if layout.model_id:
        yield Finding("ok", "embedder", f"{layout.embedder} runs here and in SQL")
    else:
        fix = "SQL clients must pass the query's vector to search by meaning."
        if embedders.is_local(layout.embedder):
            fix = f"For a BERT, run: ragsql collections load-weights {layout.name}"
        yield Finding("warning", "embedder", f"{layout.embedder} runs here but not in SQL", fix)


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
