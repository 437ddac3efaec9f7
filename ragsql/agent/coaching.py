"""All the help that a model or its template may need, in one wrapper around the model."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from ragsql.agent.library import NAMES
from ragsql.agent.passages import COMPUTED, fenced
from ragsql.agent.printed_calls import with_calls
from ragsql.agent.window import size, tokens
from ragsql.aliases import Json
from ragsql.models.chat import (
    ChatModel,
    Message,
    Notice,
    Piece,
    ToolCall,
    ToolsRefusedError,
    without_calls,
)

T = TypeVar("T")

SMALL = 5e9  # Parameters. Below this, a model makes no calls or the wrong ones.
TINY = 1e9  # And below this, it garbles what it reads.
NO_TOOLS = Notice("This model can't call tools, so it gets only what ragsql looks up for it.")
_ADVICE = {"search": "Call search to find passages.", "calculate": "Call calculate for arithmetic."}


class Coached:
    """A model's printed calls and its thinking are sorted out.

    It sees only the results of the tools that it lacks, as it would repeat a call that it saw. If
    ragsql wrote the prompt, a model on Ollama is told its tools in words, and a small one gets
    examples.
    """

    def __init__(self, model: ChatModel, parameters: int | None, is_prompted: bool = True) -> None:
        self._model, self._has_tools = model, True
        self.name, self.context = model.name, model.context
        self.is_small = parameters is not None and parameters < SMALL
        self.is_tiny = is_prompted and parameters is not None and parameters < TINY
        self._describes = is_prompted and parameters is not None
        self._examples = _EXAMPLES if is_prompted and self.is_small else []

    def overhead(self, tools: Sequence[Json]) -> int:
        """The tokens that it and the server's template add to a prompt."""
        return tokens(_described(tools) * self._describes + json.dumps(tools)) + size(
            self._examples
        )

    def stream(
        self, messages: Sequence[Message], tools: Sequence[Json], schema: Json | None = None
    ) -> Iterator[Piece]:
        offered = tools if self._has_tools and schema is None else []
        names = [tool["function"]["name"] for tool in offered]
        system, *said = messages
        if offered:
            told = replace(system, content=_described(offered) * self._describes + system.content)
            messages = [told, *self._examples, *said]
        lacked = set(NAMES).difference(names)
        prompt = without_calls(
            messages, but=lambda one: bool(offered) and not lacked.issuperset(_called([one]))
        )
        try:
            reply = _without_thinking(self._model.stream(prompt, offered, schema))
            for piece in reply if schema else with_calls(reply, [*names, *_called(said)]):
                if offered and self.is_small and _is_idle_sum(piece, said):
                    yield from self.stream([system, *said], [])
                    return
                yield piece
        except ToolsRefusedError:
            self._has_tools = False
            yield NO_TOOLS
            yield from self.stream([system, *said], tools)


def _described(tools: Sequence[Json]) -> str:
    """Some templates show a model its tools only at times, or garble them. llama3.2's does both."""
    functions = [tool["function"] for tool in tools]
    lines = ["You can call these tools:"]
    for function in functions:
        lines.append(f"{function['name']}: {function['description']}")
        for name, schema in function["parameters"]["properties"].items():
            mark = "" if name in function["parameters"]["required"] else "?"
            shape = {key: value for key, value in schema.items() if key != "description"}
            kind = shape["type"] if shape.keys() == {"type"} else json.dumps(shape)
            lines.append(f"- {name}{mark} ({kind}) {schema.get('description', '')}".rstrip())
    lines += [_ADVICE[function["name"]] for function in functions if function["name"] in _ADVICE]
    return "\n".join([*lines, ""])


def _is_idle_sum(piece: Piece, said: Sequence[Message]) -> bool:
    """A small model does sums on any figures that it sees, one after another."""
    question = next(message for message in reversed(said) if message.role == "user")
    is_sum = isinstance(piece, ToolCall) and piece.name == "calculate"
    return is_sum and not any(map(str.isdigit, question.content))


def _called(said: Sequence[Message]) -> list[str]:
    return [call.name for message in said for call in message.calls]


def _without_thinking(pieces: Iterable[str | T]) -> Iterator[str | T]:
    """For a server that leaves <think>…</think> at the start of the text."""
    held, is_past = "", False
    for piece in pieces:
        if is_past or not isinstance(piece, str) or not (held or piece.strip()):
            yield piece
        elif not "<think>".startswith((held := (held + piece).lstrip())[: len("<think>")]):
            is_past = True
            yield held
        elif is_past := "</think>" in held[-len(piece) - len("</think>") :]:
            yield held.partition("</think>")[2]
    if not (is_past or held.startswith("<think>")):
        yield held


def _turn(question: str, *steps: tuple[ToolCall, str], found: str, answer: str) -> list[Message]:
    messages = [Message("user", question)]
    for call, result in ((ToolCall("search", {"query": question}), found), *steps):
        messages += [Message("assistant", calls=(call,)), Message("tool", result, tool=call.name)]
    return [*messages, Message("assistant", answer)]


_POOL = (
    "In summer the pool is open all night.",
    "From October to March it closes at 21:00, or an hour earlier on Sundays.",
    "The water is warmed by solar panels, which were a gift of the town council.",
    "Children can learn to swim in winter.",
)
# A small model follows an example far better than a rule. These cite nothing, as it would copy
# their numbers, and the wording of its answer shows the source.
_EXAMPLES = [
    *_turn(
        "Who built the pool?",
        found=fenced(0, "pool.md", _POOL[2]),
        answer="The documents do not say.",
    ),
    *_turn(
        "What does it cost for 6 lockers?",
        (ToolCall("calculate", {"expression": "6 * 3.25"}), "6 * 3.25 = 19.5"),
        found=fenced(0, "pool.md", "A towel costs $2. A locker costs $3.25."),
        answer="6 lockers cost $19.50.",
    ),
    *_turn(
        "How often did I swim in May?",
        found=fenced(0, COMPUTED, "SELECT COUNT(*) FROM visits WHERE month = 'May'\ncount: 11"),
        answer="You swam 11 times in May.",
    ),
    *_turn(
        "Who paid for the heating?",
        found=fenced(0, "pool.md", " ".join(_POOL)),
        answer=f'The documents say: "{_POOL[2]}"',
    ),
    *_turn(
        "Until when can I swim in winter?",
        found=fenced(0, "pool.md", " ".join(_POOL[:2] + _POOL[3:])),
        answer=f'The documents say: "{_POOL[1]}"',
    ),
]
