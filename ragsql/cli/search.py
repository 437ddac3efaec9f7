"""`ragsql search`."""

from typing import Any

import click

from ragsql.cli import hits, no_hits, opening, options, pipes
from ragsql.cli.output import print_json, say
from ragsql.settings import DEFAULT_COLLECTION
from ragsql.text import counted


@click.command()
@click.argument("query", nargs=-1, required=True)
@click.option(
    "-c",
    "--collection",
    metavar="NAME",
    multiple=True,
    default=[DEFAULT_COLLECTION],
    show_default=True,
    help="The collection to use. Repeat it to search several as one.",
)
@click.option(
    "-k", type=click.IntRange(1, 1000), default=10, show_default=True, help="How many hits."
)
@click.option("--offset", type=click.IntRange(0, 1000), default=0, help="Skip so many hits.")
@click.option("--files", is_flag=True, help="One line for each document.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["paths", "lines"]),
    help="For pipes and editors: each document's bare path, or path:line:text for each hit.",
)
@click.option("--full", is_flag=True, help="Show each hit's whole passage.")
@click.option(
    "--min-confidence",
    type=click.FloatRange(0, 1),
    help="Leave out hits below it. Those under 0.5 are doubtful.",
)
@click.option(
    "--mode",
    type=click.Choice(["hybrid", "dense", "keyword"]),
    default="hybrid",
    help="dense or keyword: that side alone, not reranked.",
)
@click.option(
    "--dense-weight", type=click.FloatRange(0, 1), help="The share of meaning in the score."
)
@click.option(
    "--typos/--no-typos",
    default=None,
    help="Whether to correct typing errors. By default only hybrid search does.",
)
@click.option(
    "--sort",
    metavar="KEY",
    help="List the matching documents by this metadata key, the least first.",
)
@click.option("--descending", is_flag=True, help="With --sort: the greatest first.")
@options.where
@click.option("--explain", is_flag=True, help="Show the scores, and what each signal gave.")
@options.as_json
@options.tenant
@options.database
def search(
    query: tuple[str, ...],
    files: bool,
    form: str | None,
    full: bool,
    sort: str | None,
    descending: bool,
    explain: bool,
    as_json: bool,
    **request: Any,
) -> None:
    """Find the parts of documents that best answer QUERY. A "quoted phrase" must appear."""
    if descending and not sort:
        raise click.UsageError("--descending needs --sort KEY.")
    request["sort"] = {"key": sort, "descending": descending} if sort else None
    client, text = options.client(), " ".join(query)
    if not text.strip():  # That would list the documents.
        request["k"] = 0
    distinct = "document" if files or form == "paths" else None
    found = client.find(text, distinct=distinct, counts=False, **request)
    for name, progress in (found["ingesting"] or {}).items():
        share = f"{progress['done']:,} of the {progress['files']:,} files"
        say(f'Only {share} of "{name}" are in. An ingest is at work, or was cut off.')
    for warning in found["warnings"]:
        say(warning)
    if found["waiting"]:
        say(
            f"Not yet found by meaning: {counted(found['waiting'], 'document')} that no worker "
            "has finished. Run: ragsql worker --once"
        )
    if found["corrected"]:
        say(f"Showing results for: {found['corrected']}  (--no-typos searches as typed)")
    if not found["hits"]:
        is_unfinished = found["ingesting"] or (found["waiting"] and not request["where"])
        say("Nothing matches yet." if is_unfinished else no_hits.reason(client, request))
    elif all(map(hits.is_doubtful, found["hits"])):
        say("Nothing matches well. These come nearest.")
    if text.strip() and all(map(hits.is_doubtful, found["hits"])) and not request["offset"]:
        for advice in filter(None, map(client.collections.advice, request["collection"])):
            say(advice)
    if as_json:
        return print_json(found["hits"])
    opening.remember(found["hits"])
    if form:
        for line in pipes.paths(found["hits"]) if form == "paths" else pipes.lines(found["hits"]):
            click.echo(line)
        return None
    style = hits.Style(full, explain, len(set(request["collection"])) > 1, sorted_by=sort)
    for hit in found["hits"]:
        click.echo(hits.line(hit, style) if files else hits.block(hit, style))
    return None
