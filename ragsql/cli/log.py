"""`ragsql log`, and `ragsql collections log`, which turns it on and off."""

import shlex
from typing import Final

import click

from ragsql.aliases import Json
from ragsql.cli import options
from ragsql.cli.collections import collections
from ragsql.cli.output import print_json, print_table, say, short_place
from ragsql.errors import UsageError
from ragsql.settings import WORTH_SHOWING
from ragsql.text import counted, one_line

# Each list shows two of the figures, by heading, which leaves a narrow terminal room for the texts.
_FIGURES = {
    "commonest": {"searches": "searches", "found nothing": "found_nothing"},
    "nothing_found": {"found nothing": "found_nothing", "last": "last_searched_at"},
    "slowest": {"slowest ms": "slowest_ms", "median ms": "median_ms"},
}


@collections.command("log")
@click.argument("state", type=click.Choice(["on", "off"], case_sensitive=False))
@click.argument("name", required=False)
@options.collection
@click.option(
    "--keep",
    metavar="DAYS",
    type=click.IntRange(0, 3650),
    help="How long a search is kept: at first, 30 days. With off, 0 deletes them all now.",
)
@options.as_json
@options.database
def set_log(state: str, name: str | None, collection: str, keep: int | None, as_json: bool) -> None:
    """Turn a collection's log of searches on or off. `ragsql log` reads it."""
    if state == "on" and keep == 0:
        raise UsageError("--keep 0 would keep nothing", "Give a day or more, or turn the log off.")
    logs, name = options.client().log, name or collection
    status = (logs.turn_on if state == "on" else logs.turn_off)(name, keep_days=keep)
    if as_json:
        return print_json(status)
    days, flag = counted(status["keep_days"], "day"), f"-c {shlex.quote(name)}"
    if status["is_on"]:
        return say(f'Searches of "{name}" are logged, and kept {days}. See: ragsql log {flag}')
    if keep == 0:
        return say(f'The log of "{name}" is off, and its searches are deleted.')
    return say(f'The log of "{name}" is off. Its searches go after {days}, or now with --keep 0.')


@click.command()
@options.collection
@click.option("--nothing-found", is_flag=True, help="Those with no hit, or only doubtful ones.")
@click.option("--slowest", is_flag=True, help="Those that took longest.")
@click.option(
    "--limit", type=click.IntRange(1, 10**9), default=20, show_default=True, help="How many."
)
@options.as_json
@options.tenant
@options.database
def log(collection: str, nothing_found: bool, slowest: bool, limit: int, as_json: bool) -> None:
    """Show what people search for, the commonest first.

    The log is off until the owner runs: ragsql collections log on
    """
    if nothing_found and slowest:
        raise UsageError("--nothing-found and --slowest are two lists", "Give one of them.")
    logs = options.client().log
    which: Final = "slowest" if slowest else "nothing_found" if nothing_found else "commonest"
    rows = logs.queries(collection, which, limit)
    if not logs.status(collection)["is_on"]:
        command = f"ragsql collections log on -c {shlex.quote(collection)}"
        say(f'The log of "{collection}" is off. Turn it on with: {command}')
    elif not rows:
        say("No logged search found nothing." if nothing_found else "No search is logged yet.")
    if as_json:
        print_json(rows)
    elif rows:
        figures = _FIGURES[which]
        print_table([*figures, "query", "last best hit"], (_cells(row, figures) for row in rows))


def _cells(row: Json, figures: dict[str, str]) -> list[object]:
    values = (row[key] for key in figures.values())
    best = short_place(row["uris"][0]) if row["uris"] else ""
    if best and row["confidence"] is not None and row["confidence"] < WORTH_SHOWING:
        best += " (doubtful)"
    return [
        *(round(v) if isinstance(v, float) else v for v in values),
        one_line(row["query"]),
        best,
    ]
