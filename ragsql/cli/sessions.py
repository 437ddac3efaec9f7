"""`ragsql sessions`: look at, export and delete conversations."""

import re
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import click

from ragsql.cli import options
from ragsql.cli.output import print_json, print_table, say
from ragsql.errors import UsageError
from ragsql.text import counted, printable

_HOURS = {"hour": 1, "day": 24, "week": 7 * 24, "month": 30 * 24, "year": 365 * 24}


def _age(context: click.Context, option: click.Parameter, text: str | None) -> timedelta | None:
    if text is None:
        return None
    if given := re.fullmatch(r"([0-9]{1,4}) ?([a-z]*)", text.strip().lower()):
        unit = given[2] or "day"
        for name, hours in _HOURS.items():
            if f"{name}s".startswith(unit) and unit != "m":  # That may as well mean minutes.
                return timedelta(hours=int(given[1]) * hours)
    raise click.BadParameter("write a number of days, or an age such as 12h, 30d, 2w, 6mo or 1y")


def _choice(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--all-users", is_flag=True, help="Everyone's, for the schema's owner."),
        click.option(
            "--older-than",
            metavar="AGE",
            callback=_age,
            help="Only those with no question for so long, such as 30d or 12h.",
        ),
        click.option(
            "--user",
            metavar="NAME",
            help="Those of this ragsql.app_user. The schema's owner may also name a role.",
        ),
    ):
        command = option(command)
    return command


@click.group()
@options.database
def sessions() -> None:
    """List, show, export and delete your conversations."""


@sessions.command("list")
@_choice
@options.tenant
@options.database
@options.as_json
def list_(as_json: bool, **choice: Any) -> None:
    """List your sessions, the most recent first."""
    found = options.client().sessions.list(**choice)
    if as_json:
        print_json(found)
    elif found:
        keys = ["session", "collection", "turns", "last_asked_at", "first_question"]
        keys = ["role", "user", *keys] if choice["all_users"] or choice["user"] else keys
        keys = ["tenant", *keys] if len({s["tenant"] for s in found}) > 1 else keys
        rows = ({**s, "first_question": " ".join(s["first_question"].split())[:60]} for s in found)
        columns = [key.removesuffix("_at").replace("_", " ") for key in keys]
        print_table(columns, ([row[key] for key in keys] for row in rows))
    elif any(choice.values()):
        say("There are no such sessions.")
    else:
        say("No sessions yet. Start one with: ragsql chat")


@sessions.command()
@click.argument("name")
@options.tenant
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
@options.tenant
@options.database
@options.as_json
def export(name: str, form: str, as_json: bool) -> None:
    """Print a whole session as JSON or Markdown."""
    _print(name, as_json or form == "json")


@sessions.command()
@click.argument("name", required=False)
@_choice
@options.yes
@options.tenant
@options.database
def delete(name: str | None, yes: bool, **choice: Any) -> None:
    """Delete a session with all its turns, or old ones, or a user's with their logged searches."""
    if name is None and choice["user"] is None and choice["older_than"] is None:
        raise UsageError("no sessions are chosen", "Give a NAME, --user or --older-than.")
    stored = options.client().sessions
    found = [each for each in stored.list(**choice) if name in (None, each["session"])]
    has_searches = name is None and choice["older_than"] is None  # A user goes whole.
    searches = f'any logged searches of "{choice["user"]}"'
    if found:
        one = f'the session "{found[0]["session"]}"'
        size = counted(sum(each["turns"] for each in found), "turn")
        many, also = f"{len(found)} sessions with their", f", and {searches}" * has_searches
        options.confirm(f"Delete {many if found[1:] else f'{one} with its'} {size}{also}?", yes)
        deleted = stored.delete(name, **choice)
        say(f"Deleted {counted(deleted, 'session') if found[1:] else one}{also}.")
    elif name is not None and choice["older_than"] is None:
        stored.delete(name, **choice)  # For its error.
    else:
        say("There are no such sessions.")
        if has_searches:
            options.confirm(f"Delete {searches}?", yes)
            stored.delete(**choice)
            say(f"Deleted {searches}.")
    if name is None and not (choice["user"] or choice["all_users"]):
        say("Other users' sessions were left alone. To delete those too, add --all-users.")


def _print(name: str, as_json: bool) -> None:
    session = options.client().sessions.get(name)
    if as_json:
        print_json(session.to_dict())
    else:
        click.echo(printable(session.to_markdown()))
