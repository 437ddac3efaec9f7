"""Printing: results to stdout, the rest to stderr, and users' text never as markup or codes."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path

import click

from ragsql.text import printable


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, default=datetime.isoformat))


def say(message: str) -> None:
    """Tell the person watching, outside the results."""
    click.echo(printable(message), err=True)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(name, overflow="fold") for name in columns), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(_cell, row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 10_000  # One row to a line, for grep.
    console.print(table)


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M}"
    if isinstance(value, dict | bool):
        value = json.dumps(value, ensure_ascii=False)
    return "" if value is None else printable(str(value))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def print_fields(fields: dict[str, object]) -> None:
    width = max(map(len, fields))
    for name, value in fields.items():
        if value not in (None, {}):
            click.echo(f"{name:{width}}  {_cell(value)}")


def short_place(place: str) -> str:
    """A file under the current folder goes by its relative path."""
    return place.removeprefix(f"{Path.cwd()}/")
