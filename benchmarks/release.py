"""The last release, with a database of its own in the rig's server, to be timed beside today."""

import subprocess
import sys
from pathlib import Path

from psycopg.conninfo import make_conninfo

from benchmarks.rig import Rig

COMMIT = "f4b7537"


class Release:
    def __init__(self, rig: Rig) -> None:
        self.source = rig.folder / COMMIT
        if not self.source.exists():
            archive = subprocess.check_output(
                ["git", "archive", COMMIT], cwd=Path(__file__).parent.parent
            )
            rig.connection.execute(f"create database release_{COMMIT}")
            self.source.mkdir()
            subprocess.run(["tar", "-x", "-C", self.source], input=archive, check=True)
        self.url = make_conninfo(rig.url, dbname=f"release_{COMMIT}")

    def run(self, *arguments: str | Path) -> None:
        run(self.source, self.url, *arguments)


def run(source: Path, url: str, *arguments: str | Path) -> None:
    """The command, from the code in a folder."""
    line = [sys.executable, "-m", "ragsql", *map(str, arguments), "--database", url]
    subprocess.run(line, cwd=source, stdout=sys.stderr, check=True)
