"""Showing an agent at work: the answer and its sources on stdout, the rest on stderr."""

import textwrap
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext

import click
from markdown_it import MarkdownIt
from rich.console import Console
from rich.constrain import Constrain
from rich.live import Live
from rich.markdown import Markdown
from rich.spinner import Spinner

from ragsql.agent import Answer, Notice, Retraction, Source, ToolCall, ToolResult
from ragsql.agent.events import Event
from ragsql.agent.library import NOTHING_FITS
from ragsql.cli.output import short_place
from ragsql.text import printable

Write = Callable[[str | Retraction], None]
Page = AbstractContextManager[Write]  # Takes the text between two lines of progress.


def show(events: Generator[Event | Answer]) -> Answer:
    """Print a turn as it happens, with its sources under it."""
    answer = _follow(events, _rendered if Console().is_terminal else _plain)
    if answer.sources:
        click.echo()
    for source in answer.sources:
        is_matched = not (source.cited or source.query)
        click.echo(_title(source) + " (matched by wording)" * is_matched)
        _print_query(source)
    for warning in answer.warnings:
        _aside(f"Warning: {warning}", fg="yellow")
    return answer


def collect(events: Generator[Event | Answer]) -> Answer:
    """Print only a turn's progress."""
    return _follow(events, lambda: nullcontext(lambda _: None))


def print_passages(sources: Sequence[Source]) -> None:
    for source in sources:
        scores = {
            "score": source.score,
            "dense": source.dense_score,
            "keyword": source.keyword_score,
        }
        figures = "  ".join(f"{name} {n:.2f}" for name, n in scores.items() if n is not None)
        click.echo(f"{click.style(_title(source), bold=True)}  {click.style(figures, dim=True)}")
        _print_query(source)
        click.echo(textwrap.indent(printable(source.content).strip(), "    ") + "\n")


def _print_query(source: Source) -> None:
    if source.query:
        click.secho(textwrap.indent(printable(source.query).strip(), "    "), dim=True)


def _follow(events: Generator[Event | Answer], page: Callable[[], Page]) -> Answer:
    with closing(events):
        while True:
            with page() as write:
                while not (isinstance(event := next(events), Answer) or (line := _progress(event))):
                    if isinstance(event, str):
                        write(printable(event))
                if isinstance(event, Retraction):
                    write(event)
            if isinstance(event, Answer):
                return event
            _aside(line, dim=True)


@contextmanager
def _plain() -> Iterator[Write]:
    """Text as it is, for a pipe. That can't take a draft back, so it shows it as broken off."""
    last = "\n"

    def write(text: str | Retraction) -> None:
        nonlocal last
        text = text if isinstance(text, str) else "[withdrawn]\n\n"
        click.echo(text, nl=False)
        last = text or last

    try:
        yield write
    finally:
        click.echo(nl=not last.endswith("\n"))


@contextmanager
def _rendered() -> Iterator[Write]:
    """Markdown on a terminal. Only the last block is redrawn, since the rest may scroll away."""
    console = Console()
    live = Live(Spinner("dots", style="dim"), console=console, transient=True)
    block, printed = "", 0

    def write(text: str | Retraction) -> None:
        nonlocal block, printed
        if isinstance(text, Retraction):
            block = ""
            live.stop()
            if 0 < printed < console.height:
                click.echo(
                    f"\x1b[{printed}A\x1b[J", nl=False, color=True
                )  # Up, and erase from there.
            return
        block += text
        done, _, rest = block.rpartition("\n\n")
        if done and rest[:1].strip() and done.count("```") % 2 == 0:
            block = rest
            live.update("", refresh=True)
            console.print(_markdown(done), "")
            printed += len(console.render_lines(_markdown(done))) + 1
        # Short of the edge, or the ^C that a terminal echoes would wrap and leave a line behind.
        live.update(Constrain(_markdown(block), console.width - 3))

    try:
        with live:
            yield write
    finally:
        if block:
            console.print(_markdown(block))


def _markdown(text: str) -> Markdown:
    markdown = Markdown("", hyperlinks=False)
    # Without HTML, in which `vector<int>` would vanish, or entities, which can spell any code.
    markdown.parsed = MarkdownIt("js-default").disable("entity").parse(text)
    return markdown


def _progress(event: Event) -> str:
    match event:
        case ToolCall(name, arguments):
            given = (f"{key}: {value}" for key, value in arguments.items() if value != "")
            return f"→ {name}  {', '.join(given)}".strip()[:200]
        case ToolResult(content) if event.failed or content == NOTHING_FITS:
            return f"  {content}"[:200]
        case Notice(text):
            return text
    return ""


def _aside(line: str, fg: str | None = None, dim: bool = False) -> None:
    click.secho(printable(line).replace("\n", " "), err=True, fg=fg, dim=dim or None)


def _title(source: Source) -> str:
    place = short_place(source.place)
    parts = (f"[{source.number}]", place, source.heading and f"· {source.heading}")
    return " ".join(printable(" ".join(filter(None, parts))).split())
