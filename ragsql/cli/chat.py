"""`ragsql chat` and `ragsql ask`: the agent, at a prompt or once."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from ragsql.cli import options
from ragsql.cli.agent_options import agent_options, confirm_download
from ragsql.cli.output import print_json, say
from ragsql.errors import Error, NoModelError, UnavailableError, UsageError
from ragsql.settings import DEFAULT_COLLECTION

if TYPE_CHECKING:
    from ragsql.agent import Agent, Source
    from ragsql.client import Client

Names = tuple[str, ...]


def _agent_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        agent_options,
        click.option("--continue", "resume", is_flag=True, help="Resume the latest session."),
        click.option("--session", metavar="NAME", help="The session to resume or start."),
        options.where,
        options.tenant,
        options.collections,
        options.database,
    ):
        command = option(command)
    return command


@click.command()
@click.argument("question")
@_agent_options
@options.as_json
def ask(question: str, as_json: bool, collections: Names, **given: Any) -> None:
    """Answer one question from your documents, with sources."""
    from ragsql.cli import answers

    rag = options.client()
    session, collections = _session(rag, collections, given.pop("session"), given.pop("resume"))
    try:
        agent = _agent(rag, collections, session, **given)
    except (NoModelError, UnavailableError):
        passages = _passages(rag, collections, session, question, given)
        if as_json:
            sources = [source.to_dict() for source in passages]
            print_json({"answer": None, "sources": sources, "session": None, "warnings": []})
        else:
            answers.print_passages(passages)
        raise
    if as_json:
        print_json(answers.collect(agent.stream(question)).to_dict())
    else:
        answers.show(agent.stream(question))


@click.command()
@_agent_options
def chat(collections: Names, **given: Any) -> None:
    """Talk with your documents. Piped input is read as one question a line."""
    from ragsql.cli.prompt import Chat

    rag = options.client()
    session, collections = _session(rag, collections, given.pop("session"), given.pop("resume"))
    prompt = Chat(
        start=lambda name: _agent(rag, collections, name, **given),
        search=lambda question: _passages(rag, collections, session, question, given),
    )
    try:
        prompt.open(session)
    except (NoModelError, UnavailableError) as error:
        say(f"{error}\nWithout a model, each question shows the best passages.")
    if failures := prompt.run():
        raise Error(f"{failures} of the questions got no answer")


def _session(
    rag: "Client", collections: Names, name: str | None, resume: bool
) -> tuple[str | None, Names]:
    """The session and its collections. A resumed one stays on its own, unless -c names others."""
    if resume and name:
        raise UsageError("--continue and --session both choose a session", "Give one of them.")
    for found in rag.sessions.list() if resume else ():
        if not collections or found["collection"] in collections:
            name = found["session"]
            break
    if resume and not name:
        raise Error("there is no session to continue", "Leave out --continue.")
    kept = rag.sessions.collections(name) if name else []
    return name, collections or tuple(kept) or (DEFAULT_COLLECTION,)


def _agent(
    rag: "Client", collections: Names, session: str | None, yes: bool, **given: Any
) -> "Agent":
    return rag.agent(session, collection=collections, download=yes or confirm_download, **given)


def _passages(
    rag: "Client", collections: Names, session: str | None, question: str, given: dict[str, Any]
) -> "list[Source]":
    from ragsql.agent.library import PASSAGES, as_source

    where = given["where"]
    filters = rag.sessions.scope(session) if session and where is None else {"where": where}
    k = given["k"] or PASSAGES
    found = rag.find(question, collection=collections, k=k, counts=False, **filters)
    return [*map(as_source, found["hits"])]
