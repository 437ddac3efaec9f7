"""Putting an agent together from its options."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from typing import Any, Literal, TypedDict, Unpack

from ragsql.agent.coaching import Coached
from ragsql.agent.conversation import Agent
from ragsql.agent.library import PASSAGES
from ragsql.agent.metering import Metered
from ragsql.agent.scope import Scope
from ragsql.agent.setup import BUILT_IN, Setup
from ragsql.agent.tools import Tool, imported
from ragsql.aliases import Json
from ragsql.errors import EmptyCollectionError, UsageError, require
from ragsql.filters import Filters, Uris
from ragsql.local.downloads import Consent
from ragsql.models.chat import ChatModel
from ragsql.storage.collection import Collection
from ragsql.storage.sessions import Journal, Sessions

DEFAULT_MODEL = "llama3.2"

_FILTERS = ("where", "metadata", "filter", "variables", "uris")


class AgentOptions(TypedDict, total=False):
    """Each is optional, and None means its default."""

    model: str | ChatModel | None  # An Ollama name, hf:ORG/NAME or a folder.
    base_url: str | None  # An OpenAI-compatible server, in place of Ollama.
    options: Json | None  # Sent to the server with each request, such as temperature.
    tools: Sequence[str | Callable[..., Any]] | None  # Functions, or module:function.
    builtin_tools: Sequence[str] | None  # Which of ragsql's own it has.
    prompt: str | None  # In place of the system prompt.
    instructions: str | None  # Added to the system prompt.
    history: list[Json] | None  # Earlier turns that your own program kept, as `find` takes them.
    where: str | Json | None  # These five are the scope: all that the model can reach.
    metadata: Json | None
    filter: str | None
    variables: Json | None
    uris: Uris | None
    retrieval: Literal["auto", "always", "never"] | None
    k: int | None  # Passages for each search.
    context: int | None  # Tokens.
    timeout: float | None  # Seconds for which the model may be silent.
    sql_url: str | None  # A login for the sql tool, in place of the client's.
    download: Consent | None  # Whether a missing model may be downloaded.


def build(
    collections: Sequence[Collection], session: str | None = None, **options: Unpack[AgentOptions]
) -> Agent:
    _check(session, options)
    scope, (built_in, own_tools) = _scope(collections, session, options), _tools(options)
    names = [collection.name for collection in collections]
    journal = Journal(
        collections[0].database, session or new_session(), names, scope.filters.request
    )
    served, parameters = chosen_model(options)  # Last, since it may be a long download.
    meter, prompt = Metered(served), options.get("prompt")
    setup = Setup(
        model=Coached(meter, parameters, is_prompted=prompt is None),
        scope=scope,
        k=options.get("k") or PASSAGES,
        retrieval=options.get("retrieval") or "auto",
        built_in=built_in,
        own_tools=own_tools,
        prompt=prompt,
        instructions=options.get("instructions") or "",
    )
    return Agent(setup, journal, meter, options.get("history") or [])


def new_session() -> str:
    return f"{date.today():%Y%m%d}-{secrets.token_hex(4)}"


def _check(session: str | None, options: AgentOptions) -> None:
    known = AgentOptions.__annotations__
    if unknown := options.keys() - known:
        raise UsageError(f'unknown option "{min(unknown)}"', f"Use: {', '.join(known)}.")
    if options.get("retrieval") not in (None, "auto", "always", "never"):
        raise UsageError("unknown retrieval mode", 'Use "auto", "always" or "never".')
    for name in ("k", "context", "timeout"):
        value = options.get(name)
        if value is not None and not (isinstance(value, int | float) and value > 0):
            raise UsageError(f"{name} must be a number above 0")
    require(str, prompt=options.get("prompt"), instructions=options.get("instructions"))
    require(list, history=options.get("history"))
    for message in options.get("history") or ():
        match message:
            case {"role": "user" | "assistant", "content": str()}:
                continue
        raise UsageError("bad history", 'Give each a "role", user or assistant, and a "content".')
    require(dict, options=options.get("options"))
    if taken := {"model", "messages", "stream", "tools"}.intersection(options.get("options") or ()):
        raise UsageError(f'ragsql sets "{min(taken)}" itself', "Leave that option out.")
    if session is not None and not (session.strip() and len(session) <= 200):
        raise UsageError("a session's name must have 1 to 200 characters")


def _scope(collections: Sequence[Collection], session: str | None, options: AgentOptions) -> Scope:
    given: Json = {key: options.get(key) for key in _FILTERS}
    filters = Filters.of(**given)
    if session and filters == Filters():
        filters = Filters(**Sessions(collections[0].database).scope(session))
    if (url := options.get("sql_url")) and any(each.setup().is_followed for each in collections):
        raise UsageError(
            "with a login of its own, the sql tool would not see a table's rows as the asker does",
            "Leave out --sql-url.",
        )
    scope = Scope.of(collections, filters)
    if not any(collection.has_documents() for collection in scope.collections):
        raise EmptyCollectionError(collections[0].name)
    return replace(scope, sql_url=url)


def _tools(options: AgentOptions) -> tuple[list[str], dict[str, Tool]]:
    """The names of ragsql's own tools, and the caller's tools, which may have the same names."""
    chosen = options.get("builtin_tools")
    if isinstance(chosen, str) or not set(chosen or ()) <= set(BUILT_IN):
        raise UsageError("unknown builtin_tools", f"Pass a list of: {', '.join(BUILT_IN)}.")
    built_in, own = list(BUILT_IN if chosen is None else chosen), {}
    for wanted in dict.fromkeys(options.get("tools") or ()):
        if isinstance(wanted, str) and wanted in BUILT_IN:
            built_in.append(wanted)
            continue
        tool = Tool(imported(wanted) if isinstance(wanted, str) else wanted)
        if tool.name in own:
            raise UsageError(f'two tools are named "{tool.name}"', "Rename one of the functions.")
        own[tool.name] = tool
    return built_in, own


def chosen_model(options: AgentOptions) -> tuple[ChatModel, int | None]:
    """The model, and how many parameters it has if its server tells."""
    from ragsql.local import ollama_server
    from ragsql.models.chat.ollama_chat import OllamaChat
    from ragsql.models.chat.openai_chat import OpenAIChat

    name = options.get("model") or DEFAULT_MODEL
    timeout = options.get("timeout") or ollama_server.TIMEOUT
    if not isinstance(name, str):
        return name, None
    context, chosen = options.get("context"), options.get("options")
    if base_url := options.get("base_url"):
        served_by_url = OpenAIChat(base_url, name, context, timeout, chosen)
        return served_by_url, served_by_url.parameters
    with ollama_server.client() as patient:  # An import is silent for longer than a reply.
        served = ollama_server.ensure_model(patient, name, options.get("download") or False)
    model = OllamaChat(ollama_server.client(timeout), served, context, chosen)
    return model, model.parameters
