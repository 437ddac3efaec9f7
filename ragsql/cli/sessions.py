"""`ragsql sessions`: look at, export and delete conversations."""

import click

from ragsql.cli import options
from ragsql.cli.output import print_json, print_table, say
from ragsql.text import counted, printable


@click.group()
@options.database
def sessions() -> None:
    """List, show, export and delete your conversations."""


@sessions.command("list")
@options.database
@options.as_json
def list_(as_json: bool) -> None:
    """List your sessions, the most recent first."""
    found = options.client().sessions.list()
    if as_json:
        print_json(found)
    elif found:
        rows = ({**s, "first_question": " ".join(s["first_question"].split())[:60]} for s in found)
        columns = ("session", "collection", "turns", "last asked", "first question")
        print_table(columns, (list(row.values()) for row in rows))
    else:
        say("No sessions yet. Start one with: ragsql chat")


@sessions.command()
@click.argument("name")
@options.database
@options.as_json
def show(name: str, as_json: bool) -> None:
    """Show a session's questions, answers and sources."""
    _print(name, as_json)


@sessions.command()
@click.argument("name")
@click.option(
    "--format",
    "form",
    type=click.Choice(["json", "markdown"]),
    default="json",
    show_default=True,
    help="JSON also holds every tool call and result.",
)
@options.database
@options.as_json
def export(name: str, form: str, as_json: bool) -> None:
    """Print a whole session as JSON or Markdown."""
    _print(name, as_json or form == "json")


@sessions.command()
@click.argument("name")
@options.yes
@options.database
def delete(name: str, yes: bool) -> None:
    """Delete a session with all its turns."""
    stored = options.client().sessions
    size = counted(len(stored.get(name).turns), "turn")
    options.confirm(f'Delete the session "{name}" with its {size}?', yes)
    stored.delete(name)
    say(f'Deleted the session "{name}".')


def _print(name: str, as_json: bool) -> None:
    session = options.client().sessions.get(name)
    if as_json:
        print_json(session.to_dict())
    else:
        click.echo(printable(session.to_markdown()))
