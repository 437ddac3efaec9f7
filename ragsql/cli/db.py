"""`ragsql db`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ragsql.cli import options
from ragsql.cli.output import print_fields, print_json, say

if TYPE_CHECKING:
    from ragsql.database.embedded import Server


@click.group()
@options.database
def db() -> None:
    """Run the embedded server, and back up or restore any."""


@db.command()
@options.as_json
@options.database
def url(as_json: bool) -> None:
    """Print a URL for psql or a driver, and start the embedded server if need be."""
    _print_url(options.client()._database.url, as_json)


@db.command()
@click.option(
    "--port", type=click.IntRange(1024, 65535), help="Listen on loopback too, with a password."
)
@options.as_json
@options.database
def start(port: int | None, as_json: bool) -> None:
    """Start the embedded server, and print its URL."""
    server = _embedded()
    address = server.open_port(port) if port else server.start()
    options.client()
    _print_url(address, as_json)


@db.command()
@options.database
def stop() -> None:
    """Stop the embedded server. Any other command starts it again."""
    say("Stopped." if _embedded().stop() else "It was not running.")


@db.command()
@options.as_json
@options.database
def status(as_json: bool) -> None:
    """Say whether the server runs, without starting it."""
    from ragsql.database.programs import without_password

    fields: dict[str, object]
    if _is_external():
        fields = {"running": True, "url": without_password(options.bare_database().url)}
    else:
        server = _embedded()
        pid = server.pid
        fields = {
            "running": bool(pid),
            "url": pid and server.url(),
            "pid": pid,
            "data": str(server.data),
        }
    (print_json if as_json else print_fields)(fields)


@db.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@options.database
def shell(arguments: tuple[str, ...]) -> None:
    """Open psql, with any ARGUMENTS of its own."""
    from ragsql.database.programs import Programs

    programs = Programs(options.client()._database)
    psql = programs.path("psql")
    os.execve(
        psql, [psql, programs.target, "--pset=expanded=auto", *arguments], programs.environment
    )


@db.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@options.database
def backup(file: Path) -> None:
    """Write all of ragsql's data to FILE, with pg_dump."""
    from ragsql.database.backup import backup

    backup(options.bare_database(), file)
    say(f"Wrote {file}")


@db.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@options.database
def restore(file: Path) -> None:
    """Load a backup into a database that has no ragsql data yet."""
    from ragsql.database.backup import restore

    restore(options.bare_database(), file)
    say(f"Restored {file}")


def _print_url(address: str, as_json: bool) -> None:
    print_json({"url": address}) if as_json else click.echo(address)


def _is_external() -> bool:
    return bool(options.database_url() or os.environ.get("RAGSQL_DATABASE_URL"))


def _embedded() -> "Server":
    from ragsql.database.embedded import Server

    if _is_external():
        raise click.UsageError("This is for the embedded server. Leave out the database URL.")
    return Server()
