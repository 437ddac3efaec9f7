"""`ragsql follow`, `unfollow` and `worker`."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from ragsql.cli import options, reports
from ragsql.cli.output import say
from ragsql.cli.progress import progress

F = TypeVar("F", bound=Callable[..., Any])


def _columns(_: click.Context, __: click.Parameter, lists: tuple[str, ...]) -> list[str]:
    return [name.strip() for names in lists for name in names.split(",")]


def _pairs(_: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in pair for pair in given):
        raise click.BadParameter(f"Write it as {option.metavar}.")
    return {name.strip(): value.strip() for name, value in (pair.split("=", 1) for pair in given)}


def _pair_option(flag: str, name: str, metavar: str, help: str) -> Callable[[F], F]:
    return click.option(flag, name, multiple=True, metavar=metavar, callback=_pairs, help=help)


@click.command()
@click.argument("table")
@options.collection
@click.option(
    "--content",
    required=True,
    multiple=True,
    metavar="COLUMNS",
    callback=_columns,
    help="The columns that hold the text, such as subject,body.",
)
@click.option("--title", metavar="COLUMN", help="The column that holds a row's title.")
@click.option(
    "--meta",
    "metadata",
    multiple=True,
    metavar="COLUMNS",
    callback=_columns,
    help="The columns that searches can filter by.",
)
@_pair_option("--column", "columns", "NAME=SQL", "A column that SQL computes from the row t.")
@_pair_option(
    "--watch",
    "watch",
    "TABLE=KEYS",
    "A table that such SQL reads, with its column that holds the key, or a select over its row r.",
)
@click.option("--where", metavar="SQL", help="Follow only the rows t that pass this condition.")
@_pair_option("--format", "formats", "COLUMN=SUFFIX", "Read a column as a file, such as body=html.")
@_pair_option("--file", "files", "COLUMN=NAME", "Read a column as the file that another names.")
@click.option(
    "--expose",
    multiple=True,
    metavar="TABLE",
    help="A watched table whose text shows to all who see a row, whatever its own rights.",
)
@click.option("--tenant", metavar="COLUMN", help="The column whose value each search must name.")
@options.embedder
@options.as_json
@options.database
def follow(table: str, collection: str, as_json: bool, **given: Any) -> None:
    """Keep a collection in step with a table, and take in the rows that it has."""
    given["formats"] |= {column: {"name": name} for column, name in given.pop("files").items()}
    client = options.client()
    with progress("Taking in rows") as update:
        report = client.follow(table, collection, **given, progress=update)
    reports.finish(report, as_json)


@click.command()
@options.collection
@options.database
def unfollow(collection: str) -> None:
    """Free a collection's table. Its documents are hidden until it is followed again."""
    options.client().unfollow(collection)
    say(f'Collection "{collection}" is closed, and its table is free.')


@click.command()
@click.option("-c", "--collection", metavar="NAME", help="Default: all that this role may write.")
@click.option("--once", is_flag=True, help="Finish the documents that wait, and exit.")
@options.as_json
@options.database
def worker(collection: str | None, once: bool, as_json: bool) -> None:
    """Cut and embed the documents that were put from SQL."""
    client = options.client()
    if once:
        return reports.finish(client.drain(collection), as_json)
    say("Waiting for documents. Ctrl-C stops.")
    return reports.follow(client.work(collection), as_json)
