"""The routes that ask a question, and those of stored sessions."""

import asyncio
from contextlib import aclosing

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict, Field, StrictInt

from ragsql import lanes
from ragsql.agent import Answer, Notice, Retraction, ToolCall, ToolResult
from ragsql.agent.events import Event
from ragsql.aliases import Json
from ragsql.errors import UsageError
from ragsql.filters import Uris
from ragsql.serve.web import rendering
from ragsql.serve.web.callers import client
from ragsql.serve.web.streams import Emit, Emitted

router = APIRouter()

# Some 250,000 tokens. A body may hold far more, which takes seconds to find too long for the model.
CHAT_CHARACTERS = 1_000_000


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid")

    question: str = Field(pattern=r"\S")
    session: str | None = None
    collection: str | list[str] | None = None
    where: str | Json | None = None
    metadata: Json | None = None
    filter: str | None = None
    variables: Json | None = None
    uris: Uris | None = None
    tenant: str | StrictInt | None = None
    download: bool = False  # The server's model, if it is missing.


def require_short(*texts: str) -> None:
    if sum(map(len, texts)) > CHAT_CHARACTERS:
        raise UsageError(
            f"the question or chat is longer than the limit of {CHAT_CHARACTERS:,} characters",
            "Add a long text as a document and ask about it, or start a new chat.",
        )


@router.post("/ask")
async def ask(request: Request, body: Question) -> Response:
    """Events whose `type` is waiting, text, call, result, notice, retraction, answer or error."""
    require_short(body.question)
    given = {key: value for key, value in body if key not in ("question", "download")}
    options = request.state.chat | given | ({"download": True} if body.download else {})
    agent = client(request).agent(**options)

    async def work(emit: Emit) -> None:
        def waiting(text: str) -> None:
            emit({"type": "waiting", "text": text})

        lanes.listener.set(waiting)
        await agent
        waiting("Looking through the documents")
        async with aclosing(agent.stream(body.question)) as events:
            async for event in events:
                emit(_described(event))

    return Emitted(work)


def _described(event: Event | Answer) -> Json:
    match event:
        case ToolCall(name, arguments):
            return {"type": "call", "name": name, "arguments": arguments}
        case ToolResult(content, failed=failed):
            return {"type": "result", "content": content, "failed": failed}
        case Retraction(text):
            return {"type": "retraction", "text": text}
        case Notice(text):
            return {"type": "notice", "text": text}
        case Answer():
            return {"type": "answer", **_with_html(event.to_dict())}
    return {"type": "text", "text": event}


def _with_html(turn: Json) -> Json:
    results = {
        s["number"]: rendering.result(s["content"]) for s in turn["sources"] if s.get("query")
    }
    return turn | {
        "html": rendering.answer(turn["answer"] or "", turn["sources"]),
        "results": results,
    }


@router.get("/sessions")
async def sessions(request: Request, words: str = "") -> list[Json]:
    """A summary of each session that has all the `words`, the most recent first."""
    return await client(request).sessions.search(words)


@router.get("/sessions/{name:path}")
async def session(request: Request, name: str) -> Json:
    """A session's turns, each with its answer as HTML too. It and each turn have `markdown`."""
    found = await client(request).sessions.get(name)
    drawn = (_with_html(turn.to_dict()) | {"markdown": turn.to_markdown()} for turn in found.turns)
    turns = await asyncio.to_thread(lambda: [*drawn])
    return {"session": found.name, "turns": turns, "markdown": found.to_markdown()}


@router.delete("/sessions/{name:path}", status_code=204)
async def delete_session(request: Request, name: str) -> None:
    await client(request).sessions.delete(name)
