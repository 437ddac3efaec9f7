"""`ragsql eval`."""

from pathlib import Path

import click

from ragsql.cli import options
from ragsql.cli.output import print_json, print_table
from ragsql.cli.progress import progress


@click.command("eval")
@click.argument("path", type=click.Path(path_type=Path))
@click.option(
    "-c",
    "--collection",
    metavar="NAME",
    help="Default: `default` for a file, and a collection of its own for a folder.",
)
@options.embedder
@options.language
@options.as_json
@options.tenant
@options.database
def evaluate(
    path: Path, collection: str | None, embedder: str | None, language: str | None, as_json: bool
) -> None:
    """Measure search on questions whose answers are known.

    PATH is a BEIR folder, which is ingested first, or a CSV or JSONL file with the columns
    `question` and `document`.
    """
    with progress("Evaluating") as update:
        results = options.client().evaluate(
            path, collection, embedder=embedder, language=language, progress=update
        )
    if as_json:
        return print_json(results)
    return print_table(
        ["search", "nDCG@10", "recall@10", "MRR@10", "median ms", "p95 ms"],
        (
            [
                mode,
                *(f"{value:.1f}" if "ms" in key else f"{value:.3f}" for key, value in row.items()),
            ]
            for mode, row in results.items()
        ),
    )
