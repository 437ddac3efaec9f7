"""Printing: results to stdout, the rest to stderr, and users' text never as markup or codes."""

import json
import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime

import click

from ragsql.text import printable

_MOST_FOLDED = 1000  # Rows. Folding their cells takes half a millisecond for each.


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, default=datetime.isoformat))


def say(message: str) -> None:
    """Tell the person watching, outside the results."""
    click.echo(printable(message), err=True)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """One row to a line, for grep, unless a terminal is too narrow for that."""
    from rich.cells import cell_len

    cells = [[*columns], *([" ".join(_cell(value).splitlines()) for value in row] for row in rows)]
    sizes = [[len(cell) if cell.isascii() else cell_len(cell) for cell in row] for row in cells]
    widths = [max(column) for column in zip(*sizes, strict=True)]
    is_too_wide = sum(widths) + 2 * len(widths) - 2 > shutil.get_terminal_size().columns
    if sys.stdout.isatty() and is_too_wide and len(cells) <= _MOST_FOLDED:
        return _print_folded(cells)
    head, *lines = (
        "  ".join(c + " " * (w - n) for c, n, w in zip(row, size, widths, strict=True)).rstrip()
        for row, size in zip(cells, sizes, strict=True)
    )
    return click.echo("\n".join([click.style(head, bold=True), *lines]))


def _print_folded(cells: list[list[str]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(name, overflow="fold") for name in cells[0]), box=None, pad_edge=False)
    for row in cells[1:]:
        table.add_row(*row)
    Console(markup=False, emoji=False, highlight=False).print(table)


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M}"
    if isinstance(value, dict | bool):
        value = json.dumps(value, ensure_ascii=False)
    return "" if value is None else printable(str(value))


def print_fields(fields: dict[str, object]) -> None:
    width = max(map(len, fields))
    for name, value in fields.items():
        if value not in (None, {}):
            click.echo(f"{name:{width}}  {_cell(value)}")


def short_place(place: str) -> str:
    """A file under the current folder goes by its relative path."""
    return place.removeprefix(f"{os.getcwd()}/")
