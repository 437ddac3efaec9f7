"""The `ragsql` command. Each subcommand parses, calls the client and prints.

Modules here import only click at the top, so that `--help` is instant.
"""

import logging
import os
from typing import Any

import click

from ragsql.cli import (
    admin,
    chat,
    collections,
    db,
    documents,
    evaluate,
    fetch,
    follow,
    ingest,
    log,
    mcp,
    opening,
    options,
    paths,
    search,
    serve,
    sessions,
)
from ragsql.cli.output import say
from ragsql.errors import Error, UsageError


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


class _Main(click.Group):
    def invoke(self, context: click.Context) -> Any:
        logger = logging.getLogger("ragsql")
        logger.handlers, logger.propagate = [_Stderr()], False
        logger.setLevel(logging.INFO)
        logging.getLogger("psycopg").setLevel(logging.ERROR)  # The pool narrates its retries.
        os.environ.setdefault("HF_HUB_VERBOSITY", "error")  # So does the hub.
        try:
            return super().invoke(context)
        except Error as error:
            say(f"Error: {error}")
            context.exit(2 if isinstance(error, UsageError) else 1)


@click.group(cls=_Main, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ragsql")
@options.database
def main() -> None:
    """Search and chat over your own documents, in PostgreSQL.

    \b
    ragsql ingest ./docs
    ragsql search "how long do refunds take"
    ragsql chat
    ragsql serve
    """


for command in (
    ingest.ingest,
    paths.paths,
    follow.follow,
    follow.unfollow,
    follow.worker,
    search.search,
    opening.open_hit,
    evaluate.evaluate,
    log.log,
    chat.chat,
    chat.ask,
    serve.serve,
    mcp.mcp,
    sessions.sessions,
    documents.documents,
    collections.collections,
    db.db,
    fetch.fetch,
    admin.migrate,
    admin.doctor,
    admin.grant,
    admin.revoke,
):
    main.add_command(command)
