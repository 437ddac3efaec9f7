"""`ragsql ingest`."""

import json
from typing import Any

import click

from ragsql.cli import background, options, reports
from ragsql.cli.output import say
from ragsql.cli.progress import progress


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
@click.argument("paths", nargs=-1, type=click.Path(readable=False))
@options.collection
@click.option(
    "--meta",
    "metadata",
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
    help="auto, the default, recognises the text of scans, and of images that are named.",
)
@click.option("--images/--no-images", default=None, help="Also read the images in folders, by OCR.")
@click.option(
    "--follow-links/--no-follow-links", default=None, help="Follow links that leave the path."
)
@click.option(
    "--prune/--no-prune", default=None, help="--no-prune keeps the documents whose files are gone."
)
@click.option("--id-field", metavar="FIELD", help="Make a document of each record, with this id.")
@click.option("--title-field", metavar="FIELD", help="A record's title.")
@click.option(
    "--text-field", multiple=True, metavar="FIELD", help="A record's text. Default: all the rest."
)
@click.option("--meta-field", multiple=True, metavar="FIELD", help="A record's metadata.")
@click.option(
    "--date-order",
    type=click.Choice(["dmy", "mdy"]),
    help="Whether 03/04/2024 in a table starts with the day or the month.",
)
@click.option(
    "--decimal-mark",
    type=click.Choice(["point", "comma"]),
    help="Which of the two starts a fraction in a table.",
)
@click.option("--reset", is_flag=True, help="First drop all the flags that the path had.")
@click.option("--mirror", is_flag=True, help="Make this folder all that its --uri-prefix holds.")
@click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
@options.yes
@click.option("--prune-all", is_flag=True, help="Allow deleting most of a path's documents.")
@click.option("--watch", is_flag=True, help="Keep running, and follow changes.")
@options.embedder
@options.language
@options.as_json
@options.database
def ingest(
    paths: tuple[str, ...], collection: str, watch: bool, as_json: bool, **given: Any
) -> None:
    """Bring a collection in step with files, folders and web addresses.

    A path remembers its flags. With no PATHS, all that the collection remembers are renewed.
    """
    from ragsql.ingest.readers.document import RecordFields

    fields = ("id_field", "title_field", "text_field", "meta_field", "date_order", "decimal_mark")
    client, given["records"] = options.client(), RecordFields(*map(given.pop, fields))
    with progress("Ingesting", in_bytes=True) as bar:
        given |= {"progress": bar, "ask": bar.ask if options.has_terminal() else None}
        later = client.watch(paths or None, collection, **given) if watch else None
        report = next(later) if later else client.ingest(paths or None, collection, **given)
    if not later:
        return reports.finish(report, as_json, paths, given["dry_run"])
    if not as_json:
        reports.show_skipped(report.skipped, [])
    reports.show(report, as_json, one_line=True)
    background.start_worker(options.database_url(), collection)
    say("Watching for changes. Ctrl-C stops.")
    return reports.follow(reports.news(report, later), as_json)
