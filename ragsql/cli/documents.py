"""`ragsql documents`."""

import textwrap

import click

from ragsql.cli import no_hits, options
from ragsql.cli.output import print_fields, print_json, print_table, say, short_place
from ragsql.text import counted, printable


@click.group()
@options.database
def documents() -> None:
    """List, show and delete documents."""


@documents.command("list")
@options.collection
@options.where
@click.option("--limit", type=click.IntRange(0, 10**18), metavar="N", help="Only the first N.")
@options.as_json
@options.tenant
@options.database
def list_documents(collection: str, where: str | None, limit: int | None, as_json: bool) -> None:
    """List the documents of a collection."""
    rows = options.client().documents.list(collection, where=where, limit=limit)
    if where and not rows and (cause := no_hits.fault(options.client(), [collection], where)):
        say(cause)
    if as_json:
        return print_json(rows)
    columns = ["uri", "title", "status", "updated_at"]
    columns += ["error"] * any(row["error"] for row in rows)
    rows = [row | {"uri": short_place(row["uri"])} for row in rows]
    return print_table(columns, ([row[column] for column in columns] for row in rows))


@documents.command()
@click.argument("uri")
@options.collection
@click.option("--text", is_flag=True, help="Print the document itself.")
@options.as_json
@options.tenant
@options.database
def show(uri: str, collection: str, text: bool, as_json: bool) -> None:
    """Show how a document was cut into parents and chunks, or its text."""
    if text:
        content = options.client().documents.text(uri, collection)
        return print_json({"content": content}) if as_json else click.echo(printable(content))
    document = options.client().documents.show(uri, collection)
    if as_json:
        return print_json(document)
    parents = document.pop("parents")
    print_fields(document)
    for parent in parents:
        page = parent["page"] and f"page {parent['page']}"
        label = filter(
            None, (f"Parent {parent['position']}", page, _lines(parent), parent["heading"])
        )
        click.secho(printable(f"\n{', '.join(label)}"), fg="cyan", bold=True)
        for chunk in parent["chunks"]:
            click.secho(f"  chunk {chunk['position']} {_lines(chunk)}".rstrip(), dim=True)
            click.echo(textwrap.indent(printable(chunk["content"]), "    "))
    return None


@documents.command()
@click.argument("uri", required=False)
@options.collection
@options.where
@options.yes
@options.as_json
@options.tenant
@options.database
def delete(uri: str | None, collection: str, where: str | None, yes: bool, as_json: bool) -> None:
    """Delete a document, or those that pass --where.

    A document's file stays, and is left out until you name that file to ingest.
    """
    if (uri is None) == (where is None):
        raise click.UsageError("Give a URI or --where, and not both.")
    stored = options.client().documents
    rows = (
        [stored.show(uri, collection)] if uri is not None else stored.list(collection, where=where)
    )
    if uris := [row["uri"] for row in rows]:
        which = f"{counted(len(uris), 'document')}, such as " if uris[1:] else ""
        options.confirm(f"Delete {which}{short_place(uris[0])}?", yes)
    deleted = stored.delete(uris, collection)
    if as_json:
        return print_json({"deleted": uris if uri is None else uri})
    return say(f"Deleted {uri or counted(deleted, 'document')}")


def _lines(span: dict[str, int | None]) -> str:
    return f"lines {span['start_line']}-{span['end_line']}" if span["start_line"] else ""
