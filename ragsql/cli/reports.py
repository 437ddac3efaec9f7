"""Printing what an ingest or a worker did."""

import json
import os
import shlex
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ragsql.cli.output import print_json, say, short_place
from ragsql.text import counted, printable

if TYPE_CHECKING:
    from ragsql.ingest.report import IngestReport, Problem

_FEW = 10  # Skipped files, which are then all named.
_MOST_NAMED = 100  # Of those that a user may miss.
_AS_ASKED = ("empty", "excluded", "not included")


def finish(
    report: "IngestReport", as_json: bool, paths: tuple[str, ...] = (), is_dry: bool = False
) -> None:
    names = {Path(path).name for path in paths}
    named = [problem for problem in report.skipped if Path(problem.uri).name in names]
    if not as_json:
        show_skipped(report.skipped, named)
        for uri, change in report.changes.items():
            click.echo(f"{change:8} {printable(short_place(uri))}")
    show(report, as_json)
    if is_dry:
        say("That was a dry run, and nothing has changed.")
    has_read = report.added or report.updated or report.unchanged or report.deleted
    is_in_vain = not has_read and any(problem.reason not in _AS_ASKED for problem in named)
    click.get_current_context().exit(1 if report.failed or is_in_vain else 0)


def show_skipped(skipped: list["Problem"], named: list["Problem"]) -> None:
    from ragsql.ingest.finding import walk
    from ragsql.ingest.readers import secrets
    from ragsql.ingest.readers.choice import IMAGE
    from ragsql.ingest.readers.mail import trash

    notable = (*secrets.REASONS, "link", "on another machine", "needs --mirror")
    shown = list(dict.fromkeys(named + [p for p in skipped if p.reason in notable]))
    for problem in (shown := skipped if len(skipped) <= _FEW else shown[:_MOST_NAMED]):
        say(f"Skipped: {short_place(problem.uri)}: {problem.reason}")
    if len(skipped) > len(shown):
        say("To list all that was skipped, run this again with --json.")
    reasons = {problem.reason for problem in skipped}
    if any(problem.reason == "binary" and IMAGE.fullmatch(problem.uri) for problem in skipped):
        say("To read the text in images, add --images.")
    if "link" in reasons:
        say("To follow the links that leave the path, add --follow-links.")
    if "on another machine" in reasons:
        say("If such a path is here now, run: ragsql paths move OLD NEW")
    if any(problem.reason in (walk.HIDDEN, walk.IGNORED, trash.REASON) for problem in named):
        say("To read what is hidden, ignored or thrown away, name it alone.")
    if any(problem.reason == "excluded" for problem in named):
        say("To take an exclusion back, give its path --exclude '!PATTERN'. See: ragsql paths list")
    secret = (p.uri for p in skipped if p.reason in secrets.REASONS and os.path.isfile(p.uri))
    for file in islice(secret, 1):
        collection = click.get_current_context().params["collection"]
        words = short_place(file), "--include", Path(file).name, "-c", collection
        say(f"To store a file of secrets all the same, run: ragsql ingest {shlex.join(words)}")


def follow(reports: Iterator["IngestReport"], as_json: bool) -> None:
    with suppress(KeyboardInterrupt):
        for report in reports:
            show(report, as_json, one_line=True)


def news(first: "IngestReport", reports: Iterator["IngestReport"]) -> Iterator["IngestReport"]:
    """Each report that has something new, less the failures that the one before had too."""
    known = first.failed
    for report in reports:
        known, report.failed = report.failed, [p for p in report.failed if p not in known]
        if report.added or report.updated or report.deleted or report.moved or report.failed:
            yield report


def show_failed(report: "IngestReport") -> None:
    for problem in report.failed:
        say(f"Failed: {problem.uri}: {problem.reason}")


def show(report: "IngestReport", as_json: bool, one_line: bool = False) -> None:
    show_failed(report)
    if not as_json:
        click.echo(summary(report))
    elif one_line:
        click.echo(json.dumps(report.to_dict()))
    else:
        print_json(report.to_dict())


def summary(report: "IngestReport") -> str:
    reasons = Counter(problem.reason for problem in report.skipped).most_common()
    why = ", ".join(f"{count} {reason}" for reason, count in reasons)
    moved = f" Moved {counted(report.moved, 'document')}." if report.moved else ""
    return (
        f"{report.added} added, {report.updated} updated, {report.unchanged} unchanged, "
        f"{report.deleted} deleted, {len(report.failed)} failed, {len(report.skipped)} skipped"
        f"{why and f' ({why})'}.{moved} Embedded {counted(report.embedded, 'chunk')}."
    )
