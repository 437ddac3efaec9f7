"""Fitting a conversation into the model's context, since a server would cut it in silence."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain

from ragsql.agent.passages import outside_passages, render
from ragsql.agent.tools import ToolResult
from ragsql.errors import UsageError
from ragsql.models.chat import Message

Exchange = Sequence[Message]  # The messages of one turn, the question first.

_PIECE = re.compile(r"[A-Z]?[a-z]{1,5}|\s{2,8}|[!-~\n\t]")
_FRAME = 12  # Tokens that a template puts around a message or a call.
_TURNS_AT_ONCE = 4
_REMOVED = "(This result was removed to save room.)"
_CUT = " (cut to fit)"


@lru_cache(maxsize=1024)  # Fitting counts the same messages many times.
def tokens(text: str) -> int:
    """An estimate on the high side, as we don't have the model's tokenizer."""
    beyond_ascii = len(text.encode(errors="replace")) - len(text)
    return len(_PIECE.findall(text)) + beyond_ascii


def size(messages: Sequence[Message]) -> int:
    calls = [json.dumps([call.name, call.arguments]) for m in messages for call in m.calls]
    return sum(_FRAME + tokens(text) for text in chain(calls, (m.content for m in messages)))


@dataclass(frozen=True)
class Window:
    system: Message
    budget: int  # Tokens for all the messages.

    @property
    def room(self) -> int:
        """Tokens for one result that `clip` will leave whole, after a question of a few lines."""
        return (self.budget - size([self.system])) * 3 // 5

    def fit(self, history: Sequence[Exchange], turn: Exchange) -> tuple[list[Message], bool]:
        """The prompt, and whether any of the conversation had to be left out of it."""
        whole = [*chain(*history), *turn]
        for messages in self._ever_shorter(history, turn):
            if size([self.system, *messages]) <= self.budget:
                return [self.system, *messages], messages[-len(whole) :] != whole
        raise UsageError(
            "the question, instructions and tools don't fit in the model's context",
            "Shorten them, or raise --context.",
        )

    def clip(self, result: ToolResult, turn: Exchange, share: int) -> ToolResult:
        """A result cut to its share of the room, so that what is stored is what the model saw."""
        calls = next(message for message in reversed(turn) if message.calls)
        # Two thirds, to leave room for the round that uses it.
        room = (self.budget - size([self.system, turn[0], calls])) * 2 // 3 // share - _FRAME
        if tokens(result.content) <= room:
            return result
        if not result.sources:
            return replace(result, content=start_of(result.content, room - tokens(_CUT)) + _CUT)
        # Their sum stays, or the model would make one of those that are left.
        note = start_of(outside_passages(result.content).strip(), room // 2) * result.is_whole
        end = f"{_CUT}\n{note}".rstrip()
        sources, room = result.sources, room - tokens(end)
        while len(sources) > 1 and tokens(render(sources)) > room:
            sources = sources[:-1]
        frame = tokens(render([replace(sources[0], content="")]))
        first = replace(sources[0], content=start_of(sources[0].content, room - frame))
        sources = (first, *sources[1:])
        return replace(result, content=render(sources) + end, sources=sources)

    def _ever_shorter(self, history: Sequence[Exchange], turn: Exchange) -> Iterator[list[Message]]:
        yield [*chain(*history), *turn]
        # In large steps, so that the prompt's start stays the same and the server can reuse it.
        shrunk = [_shrunk(exchange) for exchange in history]
        yield [*chain(*shrunk[:-1], *history[-1:]), *turn]
        for oldest in range(0, len(shrunk), _TURNS_AT_ONCE):
            yield [*chain(*shrunk[oldest:]), *turn]
        yield [*chain(*shrunk[-1:]), *turn]
        yield list(turn)
        newest = max((i for i, message in enumerate(turn) if message.calls), default=1)
        for end in range(1, newest + 1):
            yield [*_shrunk(turn[:end]), *turn[end:]]
        yield [turn[0], *turn[newest:]]


def _shrunk(exchange: Exchange) -> list[Message]:
    return [
        replace(message, content=_REMOVED, sources=())
        if message.role == "tool" and len(message.content) > len(_REMOVED)
        else message
        for message in exchange
    ]


def start_of(text: str, room: int) -> str:
    while text and (needed := tokens(text)) > room:
        text = text[: max(0, len(text) * room // needed)]
    return text
