"""`ragsql fetch`."""

import os

import click

from ragsql.cli import options
from ragsql.text import printable


@click.command()
@click.option(
    "--embedder",
    "embedders",
    metavar="NAME",
    multiple=True,
    help="Fetch this one in place of the two default embedders. May be repeated.",
)
@click.option("--ocr/--no-ocr", default=True, help="Whether to fetch the data for OCR.")
@click.option(
    "--postgres/--no-postgres",
    default=None,
    help="Whether to fetch the embedded server. By default it is, unless a database is named.",
)
@click.option("--chat", is_flag=True, help="Also fetch Ollama, and the model that chat would use.")
@click.option("--model", metavar="NAME", help="The same, for this chat model.")
@options.database
def fetch(
    embedders: tuple[str, ...], ocr: bool, postgres: bool | None, chat: bool, model: str | None
) -> None:
    """Download ahead what a later offline run needs, such as in a Dockerfile.

    It needs no database. What root fetches, every user can use.
    """
    from ragsql.agent.assembly import DEFAULT_MODEL
    from ragsql.client import fetching

    if chat and not model:
        model = os.environ.get("RAGSQL_MODEL") or DEFAULT_MODEL
    for name, place in fetching.fetch(
        database=options.database_url(),
        embedder_names=embedders,
        ocr=ocr,
        with_postgres=postgres,
        chat_model=model,
    ):
        click.echo(printable(f"{name}: {place}"))
