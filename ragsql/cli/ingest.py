"""`ragsql ingest`, `follow`, `unfollow` and `worker`."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ragsql.cli import options
from ragsql.cli.output import counted, print_json, say, short_place
from ragsql.cli.progress import progress

if TYPE_CHECKING:
    from ragsql.ingest.report import IngestReport, Problem
    from ragsql.ingest.syncing.runs import IngestOptions

_FEW = 10  # Skipped files, which are then all named.
_AS_ASKED = ("empty", "excluded", "not included")


def _metadata(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    from ragsql.ingest.readers.metadata import LITERAL

    metadata = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not (key and equals):
            raise click.BadParameter(f"write {pair!r} as KEY=VALUE, such as team=ops")
        metadata[key] = json.loads(value.lower()) if LITERAL.fullmatch(value) else value
    return metadata


@click.command()
@click.argument("paths", nargs=-1, required=True)
@options.collection
@click.option(
    "--meta",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_metadata,
    help="Metadata for every document.",
)
@click.option(
    "--include", multiple=True, metavar="PATTERN", help="Take only these, such as '*.md'."
)
@click.option(
    "--exclude", multiple=True, metavar="PATTERN", help="Leave these out, such as 'drafts/'."
)
@click.option(
    "--uri-prefix", metavar="TEXT", help="Name a file by this and its path in the folder."
)
@click.option(
    "--ocr",
    type=click.Choice(["auto", "off"]),
    default="auto",
    help="auto recognises the text of scanned pages, and of images that are named.",
)
@click.option("--images", is_flag=True, help="Also read the images in folders, by OCR.")
@click.option("--no-prune", is_flag=True, help="Keep the documents whose files are gone.")
@click.option("--watch", is_flag=True, help="Keep running, and follow changes.")
@options.embedder
@options.language
@click.option("--id-field", metavar="FIELD", help="Make a document of each record, with this id.")
@click.option("--title-field", metavar="FIELD", help="A record's title.")
@click.option(
    "--text-field", multiple=True, metavar="FIELD", help="A record's text. Default: all the rest."
)
@click.option("--meta-field", multiple=True, metavar="FIELD", help="A record's metadata.")
@options.as_json
@options.database
def ingest(
    paths: tuple[str, ...], collection: str, watch: bool, as_json: bool, **given: Any
) -> None:
    """Bring a collection in step with files, folders and web addresses."""
    from ragsql.ingest.readers.document import RecordFields

    fields = RecordFields(*(given[f"{name}_field"] for name in ("id", "title", "text", "meta")))
    chosen: IngestOptions = {
        "metadata": given["meta"],
        "include": given["include"],
        "exclude": given["exclude"],
        "images": given["images"],
        "ocr": given["ocr"],
        "uri_prefix": given["uri_prefix"],
        "prune": not given["no_prune"],
        "records": None if fields == RecordFields() else fields,
        "embedder": given["embedder"],
        "language": given["language"],
    }
    client = options.client()
    with progress("Ingesting", in_bytes=True) as chosen["progress"]:
        reports = client.watch(paths, collection, **chosen) if watch else None
        report = next(reports) if reports else client.ingest(paths, collection, **chosen)
    if not reports:
        return _finish(report, as_json, paths)
    _show(report, as_json, one_line=True)
    say("Watching for changes. Ctrl-C stops.")
    return _follow(_news(report, reports), as_json)


def _news(first: "IngestReport", reports: Iterator["IngestReport"]) -> Iterator["IngestReport"]:
    """Each report that has something new, less the failures that the one before had too."""
    known = first.failed
    for report in reports:
        known, report.failed = report.failed, [p for p in report.failed if p not in known]
        if report.added or report.updated or report.deleted or report.failed:
            yield report


def _columns(_: click.Context, __: click.Parameter, lists: tuple[str, ...]) -> list[str]:
    return [name.strip() for names in lists for name in names.split(",")]


@click.command()
@click.argument("table")
@options.collection
@click.option(
    "--content",
    required=True,
    multiple=True,
    metavar="COLUMNS",
    callback=_columns,
    help="The columns that hold the text, such as subject,body.",
)
@click.option("--title", metavar="COLUMN", help="The column that holds a row's title.")
@click.option(
    "--meta",
    "metadata",
    multiple=True,
    metavar="COLUMNS",
    callback=_columns,
    help="The columns that searches can filter by.",
)
@options.as_json
@options.database
def follow(table: str, collection: str, as_json: bool, **columns: Any) -> None:
    """Keep a collection in step with a table, and take in the rows that it has."""
    client = options.client()
    with progress("Taking in rows") as update:
        report = client.follow(table, collection, **columns, progress=update)
    _finish(report, as_json)


@click.command()
@options.collection
@options.database
def unfollow(collection: str) -> None:
    """Free a collection's table. Its documents are hidden until it is followed again."""
    options.client().unfollow(collection)
    say(f'Collection "{collection}" is closed, and its table is free.')


@click.command()
@click.option("-c", "--collection", metavar="NAME", help="Default: all that this role may write.")
@click.option("--once", is_flag=True, help="Finish the documents that wait, and exit.")
@options.as_json
@options.database
def worker(collection: str | None, once: bool, as_json: bool) -> None:
    """Cut and embed the documents that were put from SQL."""
    client = options.client()
    if once:
        return _finish(client.drain(collection), as_json)
    say("Waiting for documents. Ctrl-C stops.")
    return _follow(client.work(collection), as_json)


def _finish(report: "IngestReport", as_json: bool, paths: tuple[str, ...] = ()) -> None:
    names = {Path(path).name for path in paths if not Path(path).is_dir()}
    named = [problem for problem in report.skipped if Path(problem.uri).name in names]
    if not as_json:
        _show_skipped(report.skipped, named)
    _show(report, as_json)
    has_read = report.added or report.updated or report.unchanged or report.deleted
    is_in_vain = not has_read and any(problem.reason not in _AS_ASKED for problem in named)
    click.get_current_context().exit(1 if report.failed or is_in_vain else 0)


def _show_skipped(skipped: list["Problem"], named: list["Problem"]) -> None:
    from ragsql.ingest.readers.choice import IMAGE

    for problem in skipped if len(skipped) <= _FEW else named:
        say(f"Skipped: {short_place(problem.uri)}: {problem.reason}")
    if len(skipped) > max(_FEW, len(named)):
        say("To list all that was skipped, run this again with --json.")
    if any(problem.reason == "binary" and IMAGE.fullmatch(problem.uri) for problem in skipped):
        say("To read the text in images, add --images.")


def _follow(reports: Iterator["IngestReport"], as_json: bool) -> None:
    with suppress(KeyboardInterrupt):
        for report in reports:
            _show(report, as_json, one_line=True)


def _show(report: "IngestReport", as_json: bool, one_line: bool = False) -> None:
    for problem in report.failed:
        say(f"Failed: {problem.uri}: {problem.reason}")
    if as_json:
        return (
            click.echo(json.dumps(report.to_dict())) if one_line else print_json(report.to_dict())
        )
    reasons = Counter(problem.reason for problem in report.skipped).most_common()
    why = ", ".join(f"{count} {reason}" for reason, count in reasons)
    return click.echo(
        f"{report.added} added, {report.updated} updated, {report.unchanged} unchanged, "
        f"{report.deleted} deleted, {len(report.failed)} failed, {len(report.skipped)} skipped"
        f"{why and f' ({why})'}. Embedded {counted(report.embedded, 'chunk')}."
    )
