"""`ragsql mcp`: lend a collection to another agent."""

import click

from ragsql.cli import options


@click.command()
@options.database
@options.collection
def mcp(collection: str) -> None:
    """Serve search and read to an MCP client, over stdio."""
    from ragsql.mcp import server

    server(options.client()._collection(collection)).run("stdio")
