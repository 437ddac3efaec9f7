"""A chat model on any server that speaks OpenAI's chat completions."""

import json
import logging
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count

from ragsql import lanes
from ragsql.aliases import Json
from ragsql.errors import Error, UnavailableError
from ragsql.models import servers
from ragsql.models.chat import (
    CUT_SHORT,
    FILTERED,
    LARGEST_CONTEXT,
    Echo,
    Message,
    Piece,
    ToolCall,
    ToolsRefusedError,
    Usage,
    asking_for,
    without_calls,
)

log = logging.getLogger(__name__)

CONTEXT = 4096  # Unless the server tells its own. This is Ollama's default.
_LISTING_SECONDS = 2
# As Ollama, vLLM, llama.cpp and OpenAI put it.
_NO_TOOLS = re.compile(r"support.{0,20}tool|tool.{0,40}(?:support|requires)", re.IGNORECASE)
_BUSY = (429, 503, 529)
_INVALID = (400, 422)
_CHARACTERS_PER_TOKEN = 4
# What is asked for, but can be done without, and the words with which a server refuses each.
_EXTRAS = {
    "stream_options": ("stream_options", "include_usage"),
    "response_format": ("response_format", "json_schema"),
}
_ENDINGS = {"length": CUT_SHORT, "content_filter": FILTERED}


class OpenAIChat:
    def __init__(
        self, url: str, name: str, context: int | None, timeout: float, options: Json | None = None
    ) -> None:
        # Not OPENAI_API_KEY, which would then go to whichever server the user tries.
        self._server = servers.OpenAIServer(url, "--base-url", "RAGSQL_API_KEY", timeout)
        told = self._told(name) if url.startswith("http://") else {}
        # llama.cpp would draw at random, and a small model then fills in its forms wrongly.
        self.name, self._options = name, ({"temperature": 0} if told else {}) | (options or {})
        self.context = context or min(told.get("n_ctx", CONTEXT), LARGEST_CONTEXT)
        self.parameters = told.get("n_params")
        self._identity = f"{name} at {self._server.host}"
        self._refused: set[str] = set()  # Of the extras.

    def stream(
        self, messages: Sequence[Message], tools: Sequence[Json], schema: Json | None = None
    ) -> Iterator[Piece]:
        with lanes.stoppable(self._server.line.hang_up):
            yield from self._stream(messages, tools, schema)

    def _told(self, name: str) -> dict[str, int]:
        """The model's size and context, which llama.cpp lists. A hosted service lists neither."""
        with suppress(servers.RefusedError, AttributeError, LookupError, TypeError, ValueError):
            listed = self._server.get("/models", _LISTING_SECONDS)["data"]
            [model] = [one for one in listed if one["id"] == name] or listed
            return {key: n for key, n in model["meta"].items() if isinstance(n, int) and n > 0}
        return {}

    def _stream(
        self, messages: Sequence[Message], tools: Sequence[Json], schema: Json | None
    ) -> Iterator[Piece]:
        reply, length = _Reply(), 0
        try:
            for event in self._events(messages, tools, schema):
                if text := reply.add(event):
                    yield text
                # No limit is sent, as servers disagree on its name. This ends a model that loops.
                if (length := length + len(text)) > self.context * _CHARACTERS_PER_TOKEN:
                    reply.finish = "length"
                    break
        except servers.RefusedError as error:
            raise self._explained(error, bool(tools)) from None
        except (AttributeError, TypeError, ValueError) as error:
            raise Error(
                f"the reply from {self._server.host} is not in OpenAI's format", "Check --base-url."
            ) from error
        if reply.finish is None:
            raise UnavailableError(
                f"the reply from {self._server.host} broke off", "Check that server and try again."
            )
        yield from (call.whole() for call in reply.calls)
        if reply.calls or reply.echo:
            yield Echo(self._identity, reply.echo, tuple(call.echo for call in reply.calls))
        yield from filter(None, [_ENDINGS.get(reply.finish), reply.usage])

    def _events(
        self, messages: Sequence[Message], tools: Sequence[Json], schema: Json | None
    ) -> Iterator[Json]:
        """Makes the request, and makes it again without any extra that the server refuses."""
        extras: Json = {"stream_options": {"include_usage": True}}
        if schema is not None:
            shape = {"name": "reply", "schema": schema}
            extras["response_format"] = {"type": "json_schema", "json_schema": shape}
        left_out = set(self._refused)
        while True:
            sent = {key: value for key, value in extras.items() if key not in left_out}
            is_in_words = "response_format" not in sent
            said = asking_for(schema, messages) if schema and is_in_words else messages
            request = self._options | sent | ({"tools": tools} if tools else {})
            request |= {"model": self.name, "messages": list(self._wire(said))}
            start = partial(self._server.stream, "/chat/completions", request)
            try:
                events = servers.retried(start, lambda error: error.status in _BUSY, self._wait)
            except servers.RefusedError as error:
                if not (suspect := self._suspect(error, list(sent))):
                    raise
                left_out.add(suspect)
            else:
                self._refused = left_out
                return events

    def _wait(self, seconds: float) -> None:
        said = f"{self._server.host} is busy. Trying again in {seconds:.0f} s"
        log.info("%s", said)
        lanes.waiting(said)
        servers.pause(seconds)
        lanes.waiting(f"Waiting for the model {self.name}")

    def _suspect(self, error: servers.RefusedError, sent: list[str]) -> str | None:
        """The extra that a refusal names. If it names no parameter, any may be to blame."""
        named = [key for key in sent if any(word in error.reason for word in _EXTRAS[key])]
        others = ["reasoning_effort", *self._options]
        is_explained = _NO_TOOLS.search(str(error)) or any(key in str(error) for key in others)
        unnamed = sent if error.status in _INVALID and not is_explained else []
        return next(iter(named or unnamed), None)

    def _wire(self, messages: Sequence[Message]) -> Iterator[Json]:
        """Some servers refuse a call that they did not sign, so only the model's own are sent."""

        def is_own(message: Message) -> bool:
            echo = message.echo or Echo("", {})
            return echo.model == self._identity and len(echo.calls) == len(message.calls)

        # For a server that gives no ids. Mistral takes nine letters and digits, and no other.
        ids = (f"call{number:05}" for number in count())
        waiting: deque[str] = deque()
        for message in without_calls(messages, but=is_own):
            wire: Json = {"role": message.role, "content": message.content}
            if message.role == "tool":
                wire["tool_call_id"] = waiting.popleft()
            if message.echo and is_own(message):
                wire |= message.echo.message
                for call, echo in zip(message.calls, message.echo.calls, strict=True):
                    arguments = call.arguments if isinstance(call.arguments, dict) else {}
                    function = {"name": call.name, "arguments": json.dumps(arguments)}
                    sent = {"id": next(ids), **echo, "type": "function", "function": function}
                    wire.setdefault("tool_calls", []).append(sent)
                    waiting.append(sent["id"])
            yield wire

    def _explained(self, error: servers.RefusedError, with_tools: bool) -> Error:
        host = self._server.host
        if error.status == servers.NO_ANSWER:
            return UnavailableError(f"could not talk to {host}", "Check --base-url and the server.")
        if error.status == servers.TIMED_OUT:
            return UnavailableError(
                f"{host} did not answer in time", "Check it, or give a longer --timeout."
            )
        if error.status in (401, 403):  # Without the body, which may hold a part of the key.
            return Error(
                f"{host} answered {error.status}", "Set RAGSQL_API_KEY to a key that it accepts."
            )
        message = f"{host} answered {error.status}: {error.words}"
        if error.status in _BUSY:
            return UnavailableError(message, "Try again later.")
        if named := [key for key in self._options if key in str(error)]:
            return Error(message, f"Check --option {named[0]}.")
        if "reasoning_effort" in str(error):
            return Error(message, "Try --option reasoning_effort=none.")
        if with_tools and _NO_TOOLS.search(str(error)):
            return ToolsRefusedError(message)
        if error.status >= 500:
            return Error(message, "Check that server's log.")
        return Error(message, "Check --model, and --base-url, which usually ends in /v1.")


@dataclass
class _Call:
    index: object
    name: str = ""
    arguments: str = ""
    echo: Json = field(default_factory=dict)  # Its id, and any signature.

    def whole(self) -> ToolCall:
        with suppress(ValueError):
            return ToolCall(self.name, json.loads(self.arguments or "{}"))
        return ToolCall(self.name, self.arguments)  # The tool refuses it in its own words.


@dataclass
class _Reply:
    """What the events of one stream add up to."""

    calls: list[_Call] = field(default_factory=list)
    echo: Json = field(default_factory=dict)
    finish: str | None = None
    usage: Usage | None = None

    def add(self, event: Json) -> str:
        """Returns the event's part of the answer, which its thinking is not."""
        choice: Json = next(iter(event.get("choices") or ()), {})
        delta = choice.get("delta") or {}
        self.finish = choice.get("finish_reason") or self.finish
        if used := event.get("usage"):  # Some servers send the total so far with every event.
            self.usage = Usage(used.get("prompt_tokens") or 0, used.get("completion_tokens") or 0)
        for key in ("reasoning_content", "reasoning"):
            if (more := delta.get(key)) is not None:
                self.echo[key] = self.echo[key] + more if key in self.echo else more
        for part in delta.get("reasoning_details") or ():
            self._add_to_reasoning(part)
        for piece in delta.get("tool_calls") or ():
            self._add_to_call(piece)
        if isinstance(content := delta.get("content") or "", str):
            return content
        return "".join(part.get("text", "") for part in content if part.get("type") == "text")

    def _add_to_reasoning(self, part: Json) -> None:
        """OpenRouter streams a block's text in parts, and last the signature of the whole."""
        blocks: list[Json] = self.echo.setdefault("reasoning_details", [])
        last = blocks[-1] if blocks else {}
        key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(part.get("type", ""))
        is_same = all(last.get(name) == part.get(name) for name in ("type", "index"))
        if key and is_same and not (last.get("signature") and part.get(key)):
            text = (last.get(key) or "") + (part.get(key) or "")
            last |= {name: value for name, value in part.items() if value} | {key: text}
        else:
            blocks.append(dict(part))

    def _add_to_call(self, piece: Json) -> None:
        function, index = piece.get("function") or {}, piece.get("index")
        name, arguments = function.get("name") or "", function.get("arguments") or ""
        call = next((call for call in reversed(self.calls) if call.index == index), None)
        # Calls may share an index. The next then has another id, or a name after whole arguments.
        is_next = call and (
            (piece.get("id") and call.echo.get("id", piece["id"]) != piece["id"])
            or (name and call.arguments and isinstance(call.whole().arguments, dict))
        )
        if is_next or not call:
            self.calls.append(call := _Call(index))
        call.name += name * (name != call.name)
        call.arguments += arguments if isinstance(arguments, str) else json.dumps(arguments)
        call.echo |= {
            k: v for k, v in piece.items() if v and k not in ("index", "type", "function")
        }
