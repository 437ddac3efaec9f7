"""The options that commands share, and the client that they lead to."""

from typing import TYPE_CHECKING

import click

from ragsql.settings import DEFAULT_COLLECTION

if TYPE_CHECKING:
    from ragsql.client import Client


def _remember(context: click.Context, _: click.Parameter, url: str | None) -> None:
    # A flag in front of the subcommand counts, and beats the environment.
    if context.get_parameter_source("database") is click.core.ParameterSource.COMMANDLINE:
        context.meta["database"] = url


database = click.option(
    "--database",
    metavar="URL",
    expose_value=False,
    callback=_remember,
    help="A PostgreSQL URL. Default: $RAGSQL_DATABASE_URL, else the embedded server.",
)
collection = click.option(
    "-c",
    "--collection",
    metavar="NAME",
    default=DEFAULT_COLLECTION,
    show_default=True,
    help="The collection to use.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def database_url() -> str | None:
    """The URL that `--database` gave."""
    return click.get_current_context().meta.get("database")


def client() -> "Client":
    """A client on the chosen database, closed when the command ends."""
    from ragsql.client import connect

    return click.get_current_context().with_resource(connect(database_url()))
