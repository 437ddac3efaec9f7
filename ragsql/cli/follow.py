"""`ragsql follow`, `unfollow` and `worker`."""

from typing import Any

import click

from ragsql.cli import options, reports
from ragsql.cli.output import say
from ragsql.cli.progress import progress


def _columns(_: click.Context, __: click.Parameter, lists: tuple[str, ...]) -> list[str]:
    return [name.strip() for names in lists for name in names.split(",")]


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
@click.option("--tenant", metavar="COLUMN", help="The column whose value each search must name.")
@options.embedder
@options.as_json
@options.database
def follow(table: str, collection: str, as_json: bool, **given: Any) -> None:
    """Keep a collection in step with a table, and take in the rows that it has."""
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
