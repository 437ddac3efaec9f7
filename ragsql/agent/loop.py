"""The loop: ask the model, run what it calls, and ask again until it answers."""

import json
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from ragsql.agent.events import Event, Retraction, Step
from ragsql.agent.passages import defused
from ragsql.agent.tools import Tool, ToolResult, failure
from ragsql.agent.window import Exchange, Window
from ragsql.aliases import Json
from ragsql.errors import UnavailableError
from ragsql.models.chat import ChatModel, Echo, Message, Notice, ToolCall

ROUNDS = 6
CALLS = 5  # In one round.
TRIMMED = Notice("Some of the conversation was left out to fit the model's context.")
GAVE_UP = "I could not reach an answer."


@dataclass(frozen=True)
class Loop:
    model: ChatModel
    tools: dict[str, Tool]
    window: Window

    def run(
        self, history: Sequence[Exchange], turn: list[Message], first: Iterable[Step | Notice]
    ) -> Generator[Event]:
        """Answer the question that `turn` starts with, appending each message as it comes.

        The `first` steps are calls that were made for the model.
        """
        for step in first:
            if isinstance(step, Notice):
                yield step
            else:
                turn.append(Message("assistant", calls=step[:1]))
                yield step[0]
                yield from self._record(*step, turn, share=1)
        offered = [tool.schema for tool in self.tools.values()]
        for rounds_left in reversed(range(ROUNDS)):
            offered = offered if rounds_left else []
            reply = yield from self._ask(history, turn, offered)
            if offered and any(call not in _calls(turn) for call in reply.calls):
                yield from self._use(reply, turn)
            elif offered and (reply.calls or not reply.content):
                offered = []  # It repeats itself or says nothing. Without tools it must answer.
            else:
                turn.append(replace(reply, content=reply.content or GAVE_UP, calls=()))
                yield from [GAVE_UP] * (not reply.content)
                return

    def _ask(
        self, history: Sequence[Exchange], turn: Exchange, offered: Sequence[Json]
    ) -> Generator[Event, None, Message]:
        prompt, is_trimmed = self.window.fit(history, turn)
        yield from [TRIMMED] * is_trimmed
        text, calls, echo = "", [], None
        for piece in self.model.stream(prompt, offered):
            if isinstance(piece, ToolCall):  # NaN becomes text, as no jsonb column would take it.
                arguments = json.loads(json.dumps(piece.arguments), parse_constant=str)
                calls.append(ToolCall(piece.name, arguments))
            elif isinstance(piece, Echo):
                echo = piece
            elif isinstance(piece, Notice):
                text = "" if isinstance(piece, Retraction) else text
                yield piece
            elif isinstance(piece, str) and (piece := piece if text else piece.lstrip()):
                text += piece
                yield piece
        return Message("assistant", text.rstrip(), tuple(calls), echo=echo)

    def _use(self, request: Message, turn: list[Message]) -> Iterator[Event]:
        made = _calls(turn)
        turn.append(request)
        for number, call in enumerate(request.calls):
            if call in made or number >= CALLS:  # Servers want a result for every call.
                reason = "you have made this call" if call in made else "too many calls at once"
                turn.append(Message("tool", failure(reason).content, tool=call.name, failed=True))
                continue
            made.append(call)
            yield call
            yield from self._record(call, self._result(call), turn, min(len(request.calls), CALLS))

    def _record(
        self, call: ToolCall, whole: ToolResult, turn: list[Message], share: int
    ) -> Iterator[Event]:
        whole = whole if whole.sources else replace(whole, content=defused(whole.content))
        result = self.window.clip(whole, turn, share)
        turn.append(Message("tool", result.content, (), call.name, result.sources, result.failed))
        yield result
        yield from [TRIMMED] * (result != whole)

    def _result(self, call: ToolCall) -> ToolResult:
        if call.name not in self.tools:
            return failure(defused(f"there is no tool {call.name}. Use: {', '.join(self.tools)}"))
        result = self.tools[call.name](call.arguments)
        if call.name == "search" and isinstance(result.artifact, UnavailableError):
            raise result.artifact  # No other call would do better.
        return result


def _calls(turn: Exchange) -> list[ToolCall]:
    return [call for message in turn for call in message.calls]
