"""`ragsql collections`. A collection is named by an argument, or by -c as everywhere else."""

from pathlib import Path
from shlex import quote

import click
from click.core import ParameterSource

from ragsql.aliases import Json
from ragsql.cli import options
from ragsql.cli.output import print_fields, print_json, print_table, say
from ragsql.cli.progress import progress
from ragsql.text import counted, printable

_MOST_TABLES = 20  # A screenful.

_name = click.argument("name", required=False)
_leading_name = click.argument("names", nargs=-1, metavar="[NAME]")
_file = click.argument("file", type=click.Path(dir_okay=False, path_type=Path))


@click.group()
@options.database
def collections() -> None:
    """Create, list, re-embed, export, rename and delete collections."""


@collections.command("list")
@options.as_json
@options.tenant
@options.database
def list_collections(as_json: bool) -> None:
    """List the collections that this role may read."""
    rows = options.client().collections.list()
    if as_json:
        return print_json(rows)
    columns = ["name", "documents", "chunks", "language", "embedder", "embeds_in_sql"]
    return print_table(columns, ([row[column] for column in columns] for row in rows))


@collections.command()
@_name
@options.collection
@options.as_json
@options.tenant
@options.database
def show(name: str | None, collection: str, as_json: bool) -> None:
    """Show a collection's settings and size, and what it holds."""
    client, name = options.client(), name or collection
    summary = client.collections.show(name)
    # A followed collection that can't be searched counts none, and still has its settings shown.
    is_open = summary["documents"] > 0
    if (summary["follows"] or {}).get("tenant") and options.named_tenant() is None:
        is_open = False
        say("To see what one tenant has in it, add --tenant.")
    held = client.describe(name) if is_open else {}
    print_json(summary | held) if as_json else print_fields(summary | _in_words(held))


def _in_words(held: Json) -> Json:
    if not held:
        return {}
    fields: Json = {"root": held["root"] or None}
    for kind in ("folders", "formats", "languages"):
        counts = sorted(held[kind].items(), key=lambda pair: (-pair[1], pair[0]))
        fields[kind] = ", ".join(f"{value} ({count})" for value, count in counts) or None
    fields["dated"] = held["dated"]["first"] and "{first} to {last}".format(**held["dated"])
    for name, key in sorted(held["keys"].items()):
        span = f"{key['min']} to {key['max']}" if "min" in key else None
        values = span or ", ".join(map(str, key["values"]))
        fields[f"key {printable(name)}"] = f"{key['type']}: {values}"
    for number, table in enumerate(held["tables"][:_MOST_TABLES], 1):
        place = " > ".join(filter(None, [table["uri"].removeprefix(held["root"]), table["name"]]))
        columns = ", ".join(f"{column['name']} ({column['type']})" for column in table["columns"])
        fields[f"table {number}"] = f"{place}, {counted(table['rows'], 'row')}: {columns}"
    if more := held["tables"][_MOST_TABLES:]:
        fields["more tables"] = f"{len(more)}, which --json lists"
    return fields


@collections.command()
@_name
@options.collection
@options.embedder
@options.language
@click.option("--dense-weight", type=click.FloatRange(0, 1), help="The share of meaning in scores.")
@click.option("--no-weights", is_flag=True, help="Keep the embedder's weights out of the database.")
@options.as_json
@options.database
def create(
    name: str | None,
    collection: str,
    embedder: str | None,
    language: str | None,
    dense_weight: float | None,
    no_weights: bool,
    as_json: bool,
) -> None:
    """Make an empty collection."""
    catalog, name = options.client().collections, name or collection
    if not catalog.create(
        name,
        embedder=embedder,
        language=language,
        dense_weight=dense_weight,
        weights=not no_weights,
    ):
        say(f'Collection "{name}" exists already, and is left as it is.')
    (print_json if as_json else print_fields)(catalog.show(name))


@collections.command()
@_name
@options.collection
@click.option(
    "--set",
    "groups",
    metavar="WORDS",
    multiple=True,
    help='A group such as "nyc, new york". Repeat it for each. They replace all that there were.',
)
@options.as_json
@options.database
def synonyms(name: str | None, collection: str, groups: tuple[str, ...], as_json: bool) -> None:
    """Show or replace the words and phrases that stand for each other."""
    catalog, name = options.client().collections, name or collection
    if groups:
        lists = [[word.strip() for word in group.split(",") if word.strip()] for group in groups]
        catalog.set_synonyms(name, [words for words in lists if words])
    if as_json:
        return print_json(catalog.synonyms(name))
    for group in catalog.synonyms(name):
        click.echo(printable(", ".join(group)))
    return None


@collections.command()
@_name
@click.option("-c", "--collection", metavar="NAME", help="The collection to delete.")
@options.yes
@options.as_json
@options.database
def delete(name: str | None, collection: str | None, yes: bool, as_json: bool) -> None:
    """Delete a collection with all its documents."""
    if not (name := name or collection):
        raise click.UsageError("Name the collection to delete.")
    catalog = options.client().collections
    size = counted(catalog.show(name)["documents"], "document")
    options.confirm(f'Delete collection "{name}" with its {size}?', yes)
    catalog.delete(name)
    print_json({"deleted": name}) if as_json else say(f'Deleted collection "{name}".')


@collections.command()
@_name
@options.collection
@click.option("--embedder", required=True, metavar="NAME", help="The model to move to.")
@options.as_json
@options.database
def reembed(name: str | None, collection: str, embedder: str, as_json: bool) -> None:
    """Move a collection to another embedder. Searches go on meanwhile, and it can be resumed."""
    catalog = options.client().collections
    with progress("Embedding") as update:
        embedded = catalog.reembed(name or collection, embedder, progress=update)
    if as_json:
        return print_json({"embedded": embedded})
    return say(f"Embedded {counted(embedded, 'chunk')}. The collection uses {embedder}.")


@collections.command()
@_name
@options.collection
@options.as_json
@options.database
def reindex(name: str | None, collection: str, as_json: bool) -> None:
    """Rebuild the keyword index from the stored text.

    Searches and writes go on meanwhile, and an interrupted run resumes. Documents with no file
    are also cut again, if an older release cut them.
    """
    catalog = options.client().collections
    with progress("Reindexing") as update:
        parents = catalog.reindex(name or collection, progress=update)
    print_json({"reindexed": parents}) if as_json else say(
        f"Reindexed {counted(parents, 'parent')}."
    )


@collections.command()
@_leading_name
@_file
@options.collection
@click.option("--no-weights", is_flag=True, help="Leave out the embedder's weights.")
@options.as_json
@options.database
def export(
    names: tuple[str, ...], file: Path, collection: str, no_weights: bool, as_json: bool
) -> None:
    """Write a collection to FILE, with its vectors, for import into another database."""
    name = _only(names, collection)
    options.client().collections.export(name, file, weights=not no_weights)
    print_json({"exported": name, "file": str(file)}) if as_json else say(
        f'Wrote collection "{name}" to {file}'
    )


@collections.command("import")
@_file
@_name
@click.option("-c", "--collection", metavar="NAME", help="Its name here. Default: the one it had.")
@options.as_json
@options.database
def import_collection(file: Path, name: str | None, collection: str | None, as_json: bool) -> None:
    """Make a collection of an export. Nothing is embedded."""
    catalog = options.client().collections
    summary = catalog.show(catalog.import_(file, collection if name is None else name))
    size = counted(summary["documents"], "document")
    print_json(summary) if as_json else say(f'Imported collection "{summary["name"]}": {size}.')


@collections.command()
@_leading_name
@click.argument("new")
@options.collection
@click.option(
    "--replace", is_flag=True, help="Take the place of the collection that is called NEW."
)
@options.as_json
@options.database
def rename(names: tuple[str, ...], new: str, collection: str, replace: bool, as_json: bool) -> None:
    """Give a collection the name NEW.

    With --replace, searches go over to it without a pause. Grants, sessions and the log stay with
    the name, and the old collection is kept as NEW-old. An earlier NEW-old gets a number.
    """
    source = click.get_current_context().get_parameter_source("collection")
    if replace and not names and source is ParameterSource.DEFAULT:
        raise click.UsageError(
            "With --replace, name both collections: ragsql collections rename NAME NEW --replace"
        )
    name = _only(names, collection)
    kept_as = options.client().collections.rename(name, new, replace=replace)
    if as_json:
        return print_json({"renamed": name, "name": new, "kept_as": kept_as})
    say(f'Collection "{name}" is now "{new}".')
    if kept_as:
        back = f"ragsql collections rename {quote(kept_as)} {quote(new)} --replace"
        say(f'The old one is kept as "{kept_as}". To go back, run: {back}')
    return None


def _only(names: tuple[str, ...], collection: str) -> str:
    if len(names) > 1:
        raise click.UsageError("Name one collection.")
    return names[0] if names else collection


@collections.command("load-weights")
@_name
@options.collection
@options.database
def load_weights(name: str | None, collection: str) -> None:
    """Put the embedder in the database, so that SQL can search by meaning."""
    options.client().collections.load_weights(name or collection)
    say("SQL embeds this collection's queries.")


@collections.command("drop-weights")
@_name
@options.collection
@options.database
def drop_weights(name: str | None, collection: str) -> None:
    """Take the embedder out of the database."""
    options.client().collections.drop_weights(name or collection)
    say("SQL no longer embeds this collection's queries.")
