"""The options that commands share, and the client that they lead to."""

import sys
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from ragsql.errors import Error
from ragsql.settings import DEFAULT_COLLECTION
from ragsql.text import printable

if TYPE_CHECKING:
    from ragsql.client import Client
    from ragsql.client.admin import Admin


def _remember(context: click.Context, flag: click.Parameter, value: str | None) -> None:
    # A flag in front of the subcommand counts, and beats the environment.
    if context.get_parameter_source(name := str(flag.name)) is ParameterSource.COMMANDLINE:
        context.meta[name] = value


database = click.option(
    "--database",
    metavar="URL",
    expose_value=False,
    callback=_remember,
    help="A PostgreSQL URL. Default: $RAGSQL_DATABASE_URL, else the embedded server.",
)
tenant = click.option(
    "--tenant",
    metavar="VALUE",
    expose_value=False,
    callback=_remember,
    help="Only this tenant's rows and sessions, in a collection that has tenants.",
)
collection = click.option(
    "-c",
    "--collection",
    metavar="NAME",
    default=DEFAULT_COLLECTION,
    show_default=True,
    help="The collection to use.",
)
collections = click.option(
    "-c",
    "--collection",
    "collections",
    metavar="NAME",
    multiple=True,
    help=f"The collection to use. May be repeated.  [default: {DEFAULT_COLLECTION}]",
)
where = click.option(
    "--where",
    metavar="CONDITION",
    multiple=True,
    callback=lambda _, __, given: (
        " AND ".join(f"({one})" for one in given) if given[1:] else next(iter(given), None)
    ),
    help="Only the documents that pass, such as: team = 'ops' AND year >= 2024",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
embedder = click.option(
    "--embedder",
    metavar="NAME",
    help="For a new collection: multilingual, a model on huggingface.co, a folder, ollama:MODEL"
    " or openai:MODEL.",
)
language = click.option(
    "--language",
    metavar="NAME",
    help="For a new collection: a text search configuration, such as german or simple.",
)
yes = click.option("-y", "--yes", is_flag=True, help="Go on without asking.")


def database_url() -> str | None:
    """The URL that `--database` gave."""
    return click.get_current_context().meta.get("database")


def named_tenant() -> str | None:
    """What `--tenant` gave."""
    return click.get_current_context().meta.get("tenant")


def client() -> "Client":
    """A client on the chosen database and for the chosen tenant, closed when the command ends.

    A command makes few searches, so it is quicker for SQL to embed them than to load a model.
    """
    from ragsql.client import connect

    rag = click.get_current_context().with_resource(connect(database_url(), embed_in_sql=True))
    return rag.scoped(tenant=named_tenant())


def admin() -> "Admin":
    from ragsql.client.admin import Admin

    return Admin(database_url())


def has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def confirm(question: str, yes: bool) -> None:
    """Before something is destroyed. Where no person can be asked, it takes --yes."""
    if yes:
        return
    if not has_terminal():
        raise Error(f"there is no terminal to ask: {question.rstrip('?')}", "To go on, add --yes.")
    click.confirm(printable(question), abort=True, err=True)
