"""A chat model on Ollama's own API."""

from collections.abc import Iterator, Sequence

import ollama

from ragsql import lanes
from ragsql.aliases import Json
from ragsql.errors import UnavailableError, UsageError
from ragsql.local.ollama_server import explained, http_of
from ragsql.models.chat import (
    CUT_SHORT,
    LARGEST_CONTEXT,
    Echo,
    Message,
    Piece,
    ToolCall,
    ToolsRefusedError,
    Usage,
    reply_tokens,
)
from ragsql.models.servers import Line


class OllamaChat:
    def __init__(
        self,
        client: ollama.Client,
        name: str,
        context: int | None = None,
        options: Json | None = None,
    ) -> None:
        self._client, self._line = client, Line(http_of(client))
        with explained():
            about = client.show(name)
        if about.capabilities and "completion" not in about.capabilities:
            raise UsageError(f'"{name}" is not a chat model', "Give --model one such as llama3.2.")
        facts = about.modelinfo or {}
        chosen = dict(options or {})
        wanted = chosen.pop("num_ctx", context or LARGEST_CONTEXT)
        if not (isinstance(wanted, int) and wanted > 0):
            raise UsageError("num_ctx must be a number above 0", "Use --context.")
        limit = facts.get(f"{facts.get('general.architecture')}.context_length", wanted)
        self.name = name
        self.context: int = min(wanted, limit)
        self.parameters: int | None = facts.get("general.parameter_count")
        self._request = _request(chosen, self.context, "thinking" in (about.capabilities or ()))

    def stream(
        self, messages: Sequence[Message], tools: Sequence[Json], schema: Json | None = None
    ) -> Iterator[Piece]:
        finished, thinking = False, ""
        with explained(), lanes.stoppable(self._line.hang_up):
            for part in self._parts(messages, tools, schema):
                thinking += part.message.thinking or ""
                if part.message.content:
                    yield part.message.content
                for call in part.message.tool_calls or ():
                    yield ToolCall(call.function.name, dict(call.function.arguments))
                if part.done_reason == "length":
                    yield CUT_SHORT
                if part.prompt_eval_count or part.eval_count:
                    yield Usage(part.prompt_eval_count or 0, part.eval_count or 0)
                finished = bool(part.done)
        if not finished:
            raise UnavailableError("Ollama's reply broke off", "Check Ollama's log and try again.")
        if thinking:
            yield Echo(self.name, {"thinking": thinking})

    def _parts(
        self, messages: Sequence[Message], tools: Sequence[Json], schema: Json | None
    ) -> Iterator[ollama.ChatResponse]:
        request = self._request
        if schema is not None:
            options = {"temperature": 0} | request["options"]
            request = request | {"format": schema, "think": False, "options": options}
        try:
            wire = [_wire(message, self.name) for message in messages]
            yield from self._client.chat(self.name, wire, tools=tools, stream=True, **request)
        except ollama.ResponseError as error:
            if tools and "does not support tools" in error.error:
                raise ToolsRefusedError(error.error) from error
            raise


def _request(chosen: Json, context: int, can_think: bool) -> Json:
    """Ollama sets a model's thinking apart only if it is asked to think."""
    effort = chosen.pop("reasoning_effort", can_think)
    request = {"think": effort != "none" and effort}
    request |= {key: chosen.pop(key) for key in ("think", "keep_alive", "format") if key in chosen}
    if request["think"] not in (True, False, "low", "medium", "high", "max"):
        raise UsageError(
            "Ollama has no such level of thinking", "Use none, low, medium, high or max."
        )
    steady = {} if request["think"] else {"temperature": 0}  # At 0, thinking runs in circles.
    limits = {"num_ctx": context, "num_predict": reply_tokens(context)}
    return request | {"options": steady | limits | chosen}


def _wire(message: Message, model: str) -> Json:
    calls = [
        # Ollama takes only an object here, and a model may have written anything.
        {"name": call.name, "arguments": call.arguments if isinstance(call.arguments, dict) else {}}
        for call in message.calls
    ]
    return {
        "role": message.role,
        "content": message.content,
        "tool_name": message.tool,
        "tool_calls": [{"function": call} for call in calls],
    } | (message.echo.message if message.echo and message.echo.model == model else {})
