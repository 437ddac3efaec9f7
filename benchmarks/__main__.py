"""Runs parts of the benchmark, prints their figures and keeps them as JSON."""

import json
from importlib import import_module
from pathlib import Path

import click

from benchmarks.rig import Rig

PARTS = (
    *("relevance", "ingest", "guard", "speed", "find", "wording", "scale", "recall"),
    *("embed", "load", "crowd", "follow", "reading", "scans", "code", "serve", "languages"),
    *("totals", "desk", "querysets", "tenants", "log", "promote", "large"),
)


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--data", type=click.Path(exists=True, path_type=Path), help="The relevance sets.")
@click.option("--folder", type=Path, default="build/bench", show_default=True)
@click.option("--peers", type=Path, default=".venv-bench/bin/python", show_default=True)
def main(parts: tuple[str, ...], data: Path | None, folder: Path, peers: Path) -> None:
    parts = parts or PARTS
    if {"relevance", "find", "wording", "languages"}.intersection(parts) and not data:
        raise click.UsageError("Name the folder of relevance sets: make bench DATA=FOLDER")
    rig = Rig(folder, data, peers)
    for part in parts:
        figures = json.dumps(import_module(f"benchmarks.{part}").measure(rig), indent=2)
        (folder / f"{part}-figures.json").write_text(figures)
        print(f"{part}: {figures}", flush=True)


main()
