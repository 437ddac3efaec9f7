"""Folders whose answers follow from how they are made. All their text is model-written.

Tune on `household`, `business` and `lab`. `held_out` is for the reported figure: whoever tunes
ragsql should read neither its module nor its answers.
"""

from contextlib import suppress
from datetime import date
from importlib import import_module
from random import Random

from folders.making import Folder, TieError

SETTINGS = ("household", "business", "lab", "held_out")


def make(setting: str, today: date, seed: int = 0) -> Folder:
    random = Random(f"{setting} {seed}")
    while True:
        with suppress(TieError):
            import_module(f"folders.{setting}").fill(folder := Folder(today, random))
            return folder
