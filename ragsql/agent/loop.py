"""The loop: ask the model, run what it calls, and ask again until it answers."""

import json
import re
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from ragsql.agent import prompts
from ragsql.agent.events import Event
from ragsql.agent.grounding import follows_from, invents_figures
from ragsql.agent.passages import defused
from ragsql.agent.printed_calls import with_calls
from ragsql.agent.tools import Tool, failure
from ragsql.agent.window import Exchange, Window, tokens, without_tools
from ragsql.errors import UnavailableError
from ragsql.models.chat import (
    ChatModel,
    Message,
    Notice,
    ToolCall,
    ToolsRefusedError,
    reply_tokens,
)

ROUNDS = 6
CALLS = 5  # In one round.
NO_TOOLS = Notice("This model can't call tools, so it gets a search's results with each question.")
TRIMMED = Notice("Some of the conversation was left out to fit the model's context.")
GAVE_UP = "I could not reach an answer."

_FOLLOW_UP = re.compile(
    r"^\W*(?:and|but|also|what about|how about)\b|\b(?:it|its|they|them|their|those|these)\b"
    r"|\b(?:that|this|there|one)\W*$|^\W*(?:why|when|where|who|how(?: \w+)?)\W*$",
    re.IGNORECASE,
)


class Loop:
    def __init__(
        self, model: ChatModel, tools: Sequence[Tool], instructions: str | None, search_first: bool
    ) -> None:
        self._model = model
        self._tools = {tool.name: tool for tool in tools}
        self._schemas = [tool.schema for tool in tools]
        self._search_first = search_first
        self._instructions = instructions

    def run(self, history: Sequence[Exchange], turn: list[Message]) -> Generator[Event]:
        """Answer the question that `turn` starts with, appending each message as it comes."""
        search = _search(history, turn)
        if self._search_first or not self._schemas:
            yield from self._use(search, turn)
        stuck = False
        correction: list[Message] = []  # Said to the model once, and not kept.
        for rounds_left in reversed(range(ROUNDS)):
            with_tools = bool(self._schemas and rounds_left and not stuck)
            # Text is held back while it may be a guess, or a sum that the model did in its head.
            informed = search in turn or any(map(_informs, turn)) or not rounds_left
            sum_due = with_tools and not correction and _may_need_sum(turn)
            show = informed and not sum_due
            reply = yield from self._ask(history, [*turn, *correction], with_tools, show)
            seen, correction = [*chain(*history), *turn], []
            if with_tools and (calls := _new_calls(reply, turn)):
                yield from self._use(replace(reply, calls=calls), turn)
            elif not informed and not follows_from(reply.content, seen):
                yield from self._use(search, turn)
            elif with_tools and (reply.calls or not reply.content):
                stuck = True  # It repeats itself or says nothing. Without tools it must answer.
            elif sum_due and invents_figures(reply.content, seen):
                correction = [reply, prompts.USE_CALCULATE]
            else:
                turn.append(Message("assistant", reply.content or GAVE_UP))
                if not (show and reply.content):
                    yield turn[-1].content
                return

    def _ask(
        self, history: Sequence[Exchange], turn: Exchange, with_tools: bool, show: bool
    ) -> Generator[Event, None, Message]:
        prompt, trimmed = self._window().fit(history, turn)
        if trimmed:
            yield TRIMMED
        if with_tools:
            pieces = self._model.stream(prompt, self._schemas)
        else:
            pieces = self._model.stream(without_tools(prompt), [])
        text, calls = "", []
        try:
            for piece in prompts.without_example_citations(with_calls(pieces, self._tools)):
                if isinstance(piece, ToolCall):
                    calls.append(piece)
                elif isinstance(piece, Notice):
                    yield piece
                elif piece := piece if text else piece.lstrip():
                    text += piece
                    if show:
                        yield piece
        except ToolsRefusedError:
            self._schemas = []
            yield NO_TOOLS
        return Message("assistant", text.rstrip(), tuple(calls))

    def _use(self, request: Message, turn: list[Message]) -> Iterator[Event]:
        turn.append(request)
        for call in request.calls:
            yield call
            if tool := self._tools.get(call.name):
                result = tool(call.arguments)
            else:
                result = failure(f"there is no tool {call.name}. Use: {', '.join(self._tools)}")
            if call.name == "search" and isinstance(result.artifact, UnavailableError):
                raise result.artifact  # No other call would do better.
            if not result.sources:
                result = replace(result, content=defused(result.content))
            fitted = self._window().clip(result, turn, share=len(request.calls))
            turn.append(
                Message("tool", fitted.content, (), call.name, fitted.sources, fitted.failed)
            )
            yield fitted
            if fitted != result:
                yield TRIMMED

    def _window(self) -> Window:
        context = self._model.context
        return Window(
            prompts.system(bool(self._schemas), self._instructions),
            prompts.examples(bool(self._schemas)),
            budget=context - reply_tokens(context) - tokens(json.dumps(self._schemas)),
        )


def _new_calls(reply: Message, turn: Exchange) -> tuple[ToolCall, ...]:
    made = [call for message in turn for call in message.calls]
    new = (call for i, call in enumerate(reply.calls) if call not in (*made, *reply.calls[:i]))
    is_first = not made  # Later calls may take their words from a result.
    own = (c for c in new if not (is_first and prompts.is_from_examples(c, turn[0].content)))
    return tuple(own)[:CALLS]


def _may_need_sum(turn: Exchange) -> bool:
    has_number = re.search(r"\b\d", turn[0].content)
    return bool(has_number) and all(message.tool != "calculate" for message in turn)


def _informs(message: Message) -> bool:
    """A sum doesn't count, as the model may have made its figures up."""
    return message.role == "tool" and message.tool != "calculate" and not message.failed


def _search(history: Sequence[Exchange], turn: Exchange) -> Message:
    """The search that the model did not make. A follow-up borrows the questions before it."""
    questions = [turn[0].content]
    for exchange in reversed(history[-2:]):
        if _FOLLOW_UP.search(questions[0]):
            questions.insert(0, exchange[0].content)
    query = " ".join(question[:300] for question in questions)
    return Message("assistant", calls=(ToolCall("search", {"query": query}),))
