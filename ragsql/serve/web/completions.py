"""Each collection as a model, in OpenAI's protocol, for chat programs such as Open WebUI."""

import secrets
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from textwrap import indent

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from ragsql.agent import Answer, Retraction, Source
from ragsql.aliases import Json
from ragsql.client.asynchronous import AsyncAgent
from ragsql.errors import Error, UsageError
from ragsql.serve.web.api import client, require_short
from ragsql.serve.web.replies import Events, failure, while_wanted

router = APIRouter()


class Message(BaseModel):
    role: str
    content: str | list[Json] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(str(part["text"]) for part in self.content if "text" in part)
        return self.content or ""


class Completion(BaseModel):
    """Any other key is ignored."""

    model: str
    messages: list[Message]
    stream: bool | None = False


@router.get("/models")
async def models(request: Request) -> Json:
    """The collections that the database role may read."""
    rows = await client(request).collections.status()
    model = {"object": "model", "created": 0, "owned_by": "ragsql"}
    return {"object": "list", "data": [{"id": row["collection"], **model} for row in rows]}


@router.post("/chat/completions")
async def complete(request: Request, body: Completion) -> Response:
    """Answers the last message from the collection that `model` names. Sources follow the text."""
    if not body.messages or body.messages[-1].role != "user":
        raise UsageError("the last message is not the user's", "End the messages with a question.")
    require_short(*(message.text for message in body.messages))
    if body.model not in [model["id"] for model in (await models(request))["data"]]:
        raise HTTPException(404, f'there is no collection "{body.model}". See /v1/models.')
    *earlier, question = body.messages
    chat = dict(request.state.chat)
    told = [
        chat.get("instructions"),
        *(m.text for m in earlier if m.role in ("system", "developer")),
    ]
    chat["instructions"] = "\n".join(filter(None, told))
    chat["history"] = [
        {"role": m.role, "content": m.text} for m in earlier if m.role in ("user", "assistant")
    ]
    agent = await client(request).agent(collection=body.model, **chat)
    head = {
        "id": f"chatcmpl-{secrets.token_hex(12)}",
        "created": int(time.time()),
        "model": body.model,
    }
    if body.stream:
        return Events(_chunks(agent, question.text, head | {"object": "chat.completion.chunk"}))
    try:
        answer = await while_wanted(request.receive, agent.ask(question.text))
    except Error as error:
        return failure(400 if isinstance(error, UsageError) else 503, str(error))
    message = {"role": "assistant", "content": answer and answer.text + _notes(answer)}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return JSONResponse(head | {"object": "chat.completion", "choices": [choice]})


async def _chunks(agent: AsyncAgent, question: str, head: Json) -> AsyncGenerator[Json | str]:
    def chunk(finish: str | None = None, **delta: str) -> Json:
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    yield chunk(role="assistant", content="")
    async with aclosing(agent.stream(question)) as events:
        async for event in events:
            if isinstance(event, str | Answer):
                yield chunk(content=event if isinstance(event, str) else _notes(event))
            elif isinstance(event, Retraction):  # The protocol can't take text back.
                yield chunk(content=f"…\n\n*{event.text}*\n\n")
    yield chunk("stop")
    yield "[DONE]"


def _notes(answer: Answer) -> str:
    lines = [*map(_note, answer.sources), *map("Warning: {}".format, answer.warnings)]
    return "".join(f"\n\n{line}" for line in lines)


def _note(source: Source) -> str:
    """As Markdown, in which a place and a query are code, so that no file's name is markup."""
    place = " ".join(source.place.replace("`", "'").split())
    query = f"\n\n{indent(source.query, '    ')}" if source.query else ""
    return f"[{source.number}] `{place}`{query}"
