"""`ragsql mcp`: lend a collection to another agent."""

import click

from ragsql.cli import options
from ragsql.settings import DEFAULT_COLLECTION


@click.command()
@options.tenant
@options.database
@options.collections
@options.where
def mcp(collections: tuple[str, ...], where: str | None) -> None:
    """Serve the chat's tools to an MCP client, over stdio."""
    from ragsql.serve.mcp import Server

    Server(options.client().scope(collections or DEFAULT_COLLECTION, where=where)).run("stdio")
