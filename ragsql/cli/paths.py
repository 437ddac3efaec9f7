"""`ragsql paths`."""

import json
import shlex
from collections.abc import Iterator

import click

from ragsql.aliases import Json
from ragsql.cli import options
from ragsql.cli.output import print_json, print_table, say, short_place
from ragsql.text import counted

_FAILURES = 20  # So many are named.
_PATH = click.Path(readable=False)


@click.group()
@options.database
def paths() -> None:
    """List, move and forget the paths that a collection remembers."""


@paths.command("list")
@options.collection
@options.as_json
@options.database
def list_paths(collection: str, as_json: bool) -> None:
    """List the paths, with their flags and how their last runs went."""
    rows = options.client().paths.list(collection)
    if as_json:
        return print_json(rows)
    if not rows:
        return say(f"No paths yet. Add one with: ragsql ingest PATH -c {shlex.quote(collection)}")
    columns = ["path", "documents", "failed", "skipped", "last_run", "machine", "flags"]
    print_table(columns, ([_cell(row, column) for column in columns] for row in rows))
    failed = [problem for row in rows for problem in row["failed"]]
    for problem in failed[:_FAILURES]:
        say(f"Failed: {short_place(problem['uri'])}: {problem['reason']}")
    if failed[_FAILURES:] or any(row["skipped"] for row in rows):
        say("--json lists all that failed or was skipped.")
    return None


@paths.command()
@click.argument("old", type=_PATH)
@click.argument("new", type=_PATH)
@options.collection
@options.as_json
@options.database
def move(old: str, new: str, collection: str, as_json: bool) -> None:
    """Say that the path OLD is now at NEW. It keeps its flags and documents."""
    moved = options.client().paths.move(old, new, collection)
    print_json({"moved": moved}) if as_json else say(f"Moved {counted(moved, 'document')}.")


@paths.command()
@click.argument("path", type=_PATH)
@options.collection
@options.yes
@options.as_json
@options.database
def forget(path: str, collection: str, yes: bool, as_json: bool) -> None:
    """Forget a path, and any inside it, and delete their documents. The files stay."""
    stored = options.client().paths
    size = counted(stored.forget(path, collection, dry_run=True), "document")
    options.confirm(f"Forget {path}, and delete its {size}?", yes)
    deleted = stored.forget(path, collection)
    if as_json:
        return print_json({"deleted": deleted})
    return say(f"Forgot {path}, and deleted {counted(deleted, 'document')}.")


def _cell(row: Json, column: str) -> object:
    if column == "flags":
        return shlex.join(_as_typed(row["flags"]))
    return len(row[column]) if isinstance(row[column], list) else row[column]


def _as_typed(flags: Json, suffix: str = "") -> Iterator[str]:
    for name, value in flags.items():
        flag = name.replace("metadata", "meta").replace("_", "-") + suffix
        if name == "records" and not suffix:
            yield from _as_typed(value, "-field")
        elif isinstance(value, bool):
            yield f"--{flag}" if value else f"--no-{flag}"
        elif isinstance(value, dict):
            for key, given in value.items():
                yield from (
                    f"--{flag}",
                    f"{key}={given if isinstance(given, str) else json.dumps(given)}",
                )
        else:
            for each in value if isinstance(value, list) else [value]:
                yield from (f"--{flag}", each)
