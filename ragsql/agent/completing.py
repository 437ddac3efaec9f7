"""A small model drops items from a list that code has worked out, so code adds the whole list."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from decimal import Decimal

from ragsql.agent.events import Event
from ragsql.agent.figures.reading import values_in
from ragsql.agent.tools import ToolResult
from ragsql.models.chat import Message


def completed(events: Generator[Event], turn: list[Message]) -> Generator[Event]:
    """The events of a `turn`, whose answer then has the figure of each of its results' items."""
    items: list[tuple[Decimal, str]] = []
    with closing(events):
        for event in events:
            items += event.items if isinstance(event, ToolResult) else ()
            yield event
    said = values_in(turn[-1].content)
    if any(value not in said for value, _ in items):
        listed = "\n\n" + "\n".join(f"- {line}" for _, line in items)
        turn[-1] = replace(turn[-1], content=turn[-1].content + listed)
        yield listed
