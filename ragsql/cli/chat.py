"""`ragsql chat` and `ragsql ask`: the agent, at a prompt or once."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from ragsql.cli import options
from ragsql.cli.agent_options import agent_options
from ragsql.cli.output import print_json, say
from ragsql.errors import Error, NoModelError, UnavailableError, UsageError

if TYPE_CHECKING:
    from ragsql.agent import Agent, Source
    from ragsql.client import Client


def _agent_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        agent_options,
        click.option("--continue", "resume", is_flag=True, help="Resume the latest session."),
        click.option("--session", metavar="NAME", help="The session to resume or start."),
        options.where,
        options.collection,
        options.database,
    ):
        command = option(command)
    return command


@click.command()
@click.argument("question")
@_agent_options
@options.as_json
def ask(question: str, as_json: bool, collection: str, **given: Any) -> None:
    """Answer one question from your documents, with sources."""
    from ragsql.cli import answers

    rag = options.client()
    session, collection = _session(rag, collection, given.pop("session"), given.pop("resume"))
    try:
        agent = _agent(rag, collection, session, **given)
    except (NoModelError, UnavailableError):
        passages = _passages(rag, collection, session, question, given)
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
def chat(collection: str, **given: Any) -> None:
    """Talk with your documents. Piped input is read as one question a line."""
    from ragsql.cli.prompt import Chat

    rag = options.client()
    session, collection = _session(rag, collection, given.pop("session"), given.pop("resume"))
    prompt = Chat(
        start=lambda name: _agent(rag, collection, name, **given),
        search=lambda question: _passages(rag, collection, session, question, given),
    )
    try:
        prompt.open(session)
    except (NoModelError, UnavailableError) as error:
        say(f"{error}\nWithout a model, each question shows the best passages.")
    if failures := prompt.run():
        raise Error(f"{failures} of the questions got no answer")


def _session(
    rag: "Client", collection: str, name: str | None, resume: bool
) -> tuple[str | None, str]:
    """The session and its collection. A resumed one stays on its own, unless -c names another."""
    if resume and name:
        raise UsageError("--continue and --session both choose a session", "Give one of them.")
    source = click.get_current_context().get_parameter_source("collection")
    chosen = None if source is click.core.ParameterSource.DEFAULT else collection
    for found in rag.sessions.list() if resume or name else ():
        if (resume or found["session"] == name) and chosen in (None, found["collection"]):
            return found["session"], found["collection"]
    if resume:
        raise Error("there is no session to continue", "Leave out --continue.")
    return name, collection


def _agent(rag: "Client", collection: str, session: str | None, yes: bool, **given: Any) -> "Agent":
    return rag.agent(session, collection=collection, download=yes or _confirm, **given)


def _confirm(question: str) -> bool:
    return options.has_terminal() and click.confirm(question, err=True)


def _passages(
    rag: "Client", collection: str, session: str | None, question: str, given: dict[str, Any]
) -> "list[Source]":
    from ragsql.agent.library import PASSAGES, as_source

    k, where = given["k"] or PASSAGES, given["where"]
    kept = rag.sessions.scope(session) if session and where is None else None
    return [
        as_source(hit) for hit in rag.search(question, collection, k, where=where, options=kept)
    ]
