"""A bar on a terminal, and a plain line now and then in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import click

from ragsql.cli.output import say
from ragsql.text import printable

_SECONDS_BETWEEN_LINES = 10


class Lines:
    def __init__(self, title: str) -> None:
        self._title = title
        self._started = self._last = time.monotonic()

    def __call__(self, done: float, total: float) -> None:
        if done and time.monotonic() - self._last > _SECONDS_BETWEEN_LINES:
            self._last = time.monotonic()
            left = (self._last - self._started) * (total - done) / done
            is_telling = done >= total / 100  # Before that, the time is mostly the start's.
            say(f"{self._title}: {done / total:.0%}" + f", about {left:.0f} s left" * is_telling)

    def ask(self, question: str) -> bool:
        self.hide()
        return click.confirm(printable(question), err=True)

    def hide(self) -> None:
        pass


class _Bar(Lines):
    def __init__(self, title: str, in_bytes: bool) -> None:
        from rich import progress as bars
        from rich.console import Console

        amount = (
            (bars.DownloadColumn(), bars.TransferSpeedColumn())
            if in_bytes
            else (bars.MofNCompleteColumn(),)
        )
        columns = bars.BarColumn(), *amount, bars.TimeRemainingColumn()
        console = Console(stderr=True)
        self._bar = bars.Progress(
            bars.SpinnerColumn(), title, *columns, "left", console=console, transient=True
        )
        self._task = self._bar.add_task(title)

    def __call__(self, done: float, total: float) -> None:
        self._bar.update(self._task, completed=done, total=total)
        self._bar.start()  # Not sooner: a first run has downloads, with bars of their own.

    def hide(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()


@contextmanager
def progress(title: str, in_bytes: bool = False) -> Iterator[Lines]:
    shown = _Bar(title, in_bytes) if sys.stderr.isatty() else Lines(title)
    try:
        yield shown
    finally:
        shown.hide()
