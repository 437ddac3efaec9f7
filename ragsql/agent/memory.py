"""Turning stored turns into the history that the model sees, and messages into JSON."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from pydantic import TypeAdapter

from ragsql.agent.passages import Numbering, defused, render, same
from ragsql.aliases import Json
from ragsql.models.chat import Message, Source
from ragsql.storage.sessions import Turn

TURNS = 50  # Older ones stay in the table and are never loaded.
_OUTDATED = "(These passages have changed since. Search again.)"


def to_json(messages: list[Message]) -> list[Json]:
    adapter = TypeAdapter(list[Message])
    return list(adapter.dump_python(messages, exclude_defaults=True))


def spoken(turns: Sequence[Turn]) -> list[Json]:
    """The last questions and answers, as a search takes them."""
    return [
        {"role": role, "content": content or ""}
        for turn in [turn for turn in turns if turn.status == "done"][-3:]
        for role, content in (("user", turn.question), ("assistant", turn.answer))
    ]


def exchanges(told: list[Json]) -> list[list[Message]]:
    """Messages that another program kept, from the first question on."""
    found: list[list[Message]] = []
    for message in told[-2 * TURNS :]:
        if message["role"] == "user":
            found.append([])
        if found:
            found[-1].append(Message(message["role"], defused(message["content"])))
    return found


def recall(
    turns: Sequence[Turn], current: Callable[[Sequence[Source]], set[Source]]
) -> tuple[list[list[Message]], Numbering]:
    """The history, less the passages that no longer hold, and the numbers that it has taken."""
    adapter = TypeAdapter(list[Message])
    said = [(turn.status, adapter.validate_python(turn.messages)) for turn in turns]
    history = [messages for status, messages in said if status == "done" and messages]
    sources = [source for exchange in history for m in exchange for source in m.sources]
    # Two processes on one session may have given one number to two passages. The later keeps it.
    latest = {source.number: source for source in sources}
    valid = {s for s in (current(sources) if sources else ()) if same(s, latest[s.number])}
    taken = (s.number for _, messages in said for message in messages for s in message.sources)
    numbering = Numbering(valid, last=max(taken, default=0))  # Also by turns that were cut off.
    return [[_only(valid, message) for message in exchange] for exchange in history], numbering


def _only(valid: set[Source], message: Message) -> Message:
    kept = tuple(source for source in message.sources if source in valid)
    if kept == message.sources:
        return message
    return replace(message, content=render(kept) or _OUTDATED, sources=kept)
