"""Each collection as a model, in OpenAI's protocol, for chat programs such as Open WebUI."""

import re
import secrets
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial
from textwrap import indent

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from ragsql.agent import Answer, Retraction, Source, Usage, chores
from ragsql.agent.citations import without_citations
from ragsql.agent.events import Event
from ragsql.aliases import Json
from ragsql.errors import Error, NotFoundError, UnavailableError, UsageError
from ragsql.lanes import in_thread
from ragsql.models.chat import CUT_SHORT, FILTERED
from ragsql.serve.web.callers import client
from ragsql.serve.web.chats import require_short
from ragsql.serve.web.streams import Emit, Emitted

router = APIRouter()

Events = AsyncGenerator[Event | Answer]

_ENDINGS = {CUT_SHORT.text: "length", FILTERED.text: "content_filter"}
_FIRST_NOTE = re.compile(r"\n\n(?:\[\d+\] `|Warning: )")


class Message(BaseModel):
    role: str
    content: str | list[Json] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(str(part["text"]) for part in self.content if "text" in part)
        return self.content or ""

    @property
    def recalled(self) -> Json:
        """An answer's numbers were its own request's, and stand for other passages now."""
        if self.role == "user":
            return {"role": self.role, "content": self.text}
        said = without_citations(_FIRST_NOTE.split(self.text, maxsplit=1)[0])
        return {"role": self.role, "content": said}


class Completion(BaseModel):
    """Any other key is ignored."""

    model: str
    messages: list[Message]
    stream: bool | None = False
    stream_options: Json | None = None


@router.get("/models")
async def models(request: Request) -> Json:
    """The collections that the database role may read."""
    rows = await client(request).collections.status()
    model = {"object": "model", "created": 0, "owned_by": "ragsql"}
    return {"object": "list", "data": [{"id": row["collection"], **model} for row in rows]}


@router.get("/models/{name}")
async def model(request: Request, name: str) -> Json:
    for listed in (await models(request))["data"]:
        if listed["id"] == name:
            return dict(listed)
    raise NotFoundError(f'there is no collection "{name}"', "See /v1/models.")


@router.post("/chat/completions")
async def complete(request: Request, body: Completion) -> Response:
    """Answers the last message from the collection that `model` names. Sources follow the text."""
    if not body.messages or body.messages[-1].role != "user":
        raise UsageError("the last message is not the user's", "End the messages with a question.")
    require_short(*(message.text for message in body.messages))
    await model(request, body.model)
    is_chore = _is_chore(body.messages[-1].text)
    events = _blaming_server(_chore(request, body) if is_chore else _answering(request, body))
    head = {
        "id": f"chatcmpl-{secrets.token_hex(12)}",
        "created": int(time.time()),
        "model": body.model,
    }
    if body.stream:
        has_usage = bool((body.stream_options or {}).get("include_usage"))
        return Emitted(partial(_in_chunks, events, head, has_usage))
    return Emitted(partial(_whole, events, head), is_stream=False)


def _is_chore(text: str) -> bool:
    """Open WebUI words its chores as tasks. So it does a question about an attached file, but that
    one comes with a context."""
    return "<chat_history>" in text or (text.startswith("### Task:") and "<context>" not in text)


def _answering(request: Request, body: Completion) -> Events:
    *earlier, question = body.messages
    chat = dict(request.state.chat)
    told = [m.text for m in earlier if m.role in ("system", "developer")]
    chat["instructions"] = "\n".join(filter(None, [chat.get("instructions"), *told]))
    chat["history"] = [m.recalled for m in earlier if m.role in ("user", "assistant")]
    return client(request).agent(collection=body.model, **chat).stream(question.text)


async def _chore(request: Request, body: Completion) -> Events:
    answer = await in_thread(partial(chores.do, body.messages[-1].text, request.state.chat))
    yield answer.text
    yield answer


async def _blaming_server(events: Events) -> Events:
    """After a good request, any failure is one that a client may try again."""
    try:
        async with aclosing(events):
            async for event in events:
                yield event
    except UsageError:
        raise
    except Error as error:
        raise UnavailableError(error.message, error.hint) from error


async def _whole(events: Events, head: Json, emit: Emit) -> None:
    [answer] = [event async for event in events if isinstance(event, Answer)]
    message = {"role": "assistant", "content": answer.text + _notes(answer)}
    choice = {"index": 0, "message": message, "finish_reason": _ending(answer)}
    emit(head | {"object": "chat.completion", "choices": [choice], "usage": _used(answer.usage)})


async def _in_chunks(events: Events, head: Json, has_usage: bool, emit: Emit) -> None:
    head = head | {"object": "chat.completion.chunk"} | ({"usage": None} if has_usage else {})
    role = {"role": "assistant"}

    def chunk(finish: str | None = None, **delta: str) -> None:
        emit(head | {"choices": [{"index": 0, "delta": role | delta, "finish_reason": finish}]})
        role.clear()

    async with aclosing(events):
        async for event in events:
            if isinstance(event, str):
                chunk(content=event)
            elif isinstance(event, Retraction):  # The protocol can't take text back.
                chunk(content=f"…\n\n*{event.text}*\n\n")
            elif isinstance(event, Answer):
                chunk(content=_notes(event))
                chunk(_ending(event))
                if has_usage:
                    emit(head | {"choices": [], "usage": _used(event.usage)})
            elif role:
                chunk(content="")
    emit("[DONE]")


def _ending(answer: Answer) -> str:
    return next((_ENDINGS[warning] for warning in answer.warnings if warning in _ENDINGS), "stop")


def _used(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": usage.reply_tokens,
        "total_tokens": usage.prompt_tokens + usage.reply_tokens,
    }


def _notes(answer: Answer) -> str:
    lines = [*map(_note, answer.sources), *map("Warning: {}".format, answer.warnings)]
    return "".join(f"\n\n{line}" for line in lines)


def _note(source: Source) -> str:
    """As Markdown, in which a place and a query are code, so that no file's name is markup."""
    place = " ".join(source.place.replace("`", "'").split())
    query = f"\n\n{indent(source.query, '    ')}" if source.query else ""
    return f"[{source.number}] `{place}`{query}"
