"""`ragsql open`, and the note of the last search that it reads."""

import json
import os
import shlex
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import click

from ragsql import settings
from ragsql.aliases import Json
from ragsql.cli.output import say
from ragsql.cli.pipes import file_of
from ragsql.errors import Error, UsageError


def remember(hits: list[Json]) -> None:
    """Keeps where the hits are, and none of their text. A home that is read-only keeps nothing."""
    places = {hit["rank"]: [hit["link"], hit["uri"], hit["collection"]] for hit in hits}
    with suppress(OSError):
        _note().parent.mkdir(parents=True, exist_ok=True)
        _note().touch(mode=0o600)
        _note().write_text(json.dumps(places))


@click.command("open")
@click.argument("number", type=int, default=1)
def open_hit(number: int) -> None:
    """Open hit NUMBER of the last search, at its page, heading or line.

    A text file opens in $VISUAL or $EDITOR, and anything else in the browser.
    """
    try:
        link, uri, collection = json.loads(_note().read_text())[str(number)]
    except (OSError, ValueError, KeyError):
        raise UsageError(
            f"the last search had no hit {number}", "Run `ragsql search`, and pass a hit's number."
        ) from None
    open_link(link, uri, collection)


def open_link(link: str | None, uri: str, collection: str) -> None:
    showing = f"Read it with: ragsql documents show --text -c {shlex.join([collection, uri])}"
    if link is None:
        raise Error(f"{uri} has no file or web address", showing)
    parts = urlsplit(link)
    if path := file_of(link):
        if not os.path.isfile(path):
            raise Error(f"{path} is not on this machine", showing)
        editor = os.environ.get("VISUAL") or os.environ.get("EDITOR")
        if editor and parts.fragment[:1] == "L" and parts.fragment[1:].isdigit():
            return _edit(editor, path, parts.fragment[1:])
    return _browse(link)


def _edit(editor: str, path: str, line: str) -> None:
    try:
        command = shlex.split(editor)
        is_vs_code = Path(command[0]).stem in ("code", "codium", "cursor")
        place = ["--goto", f"{path}:{line}"] if is_vs_code else [f"+{line}", path]
        subprocess.run([*command, *place], check=False)
    except (OSError, ValueError, IndexError) as error:
        raise Error(f"can't run {editor}: {error}", "Set $VISUAL to your editor.") from error


def _browse(link: str) -> None:
    import webbrowser

    click.echo(link)
    if not webbrowser.open(link):
        say("There is no browser to open it with. Set $BROWSER, or for a text file $EDITOR.")


def _note() -> Path:
    return settings.home() / "last-search.json"
