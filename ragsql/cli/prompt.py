"""The chat prompt: line editing and history on a terminal, plain lines from a pipe."""

import shlex
import sys
from collections.abc import Callable, Iterator, Sequence

import click
from prompt_toolkit import PromptSession
from prompt_toolkit.history import FileHistory

from ragsql import settings
from ragsql.agent import Agent, Source
from ragsql.cli import answers
from ragsql.cli.output import say
from ragsql.errors import Error

HELP = """\
/sources    the passages behind the last answer, with their scores
/new        start a new session
/help       this list
exit, quit  leave (or Ctrl-D)
Ctrl-C stops an answer. Up and Ctrl-R recall earlier questions."""


class Chat:
    def __init__(
        self, start: Callable[[str | None], Agent], search: Callable[[str], Sequence[Source]]
    ) -> None:
        self._start = start
        self._search = search
        self._agent: Agent | None = None
        self._sources: Sequence[Source] = ()
        self._asked = False

    def open(self, session: str | None) -> None:
        self._agent = self._start(session)
        self._sources, self._asked = (), False
        say(f"Session {self._agent.session} with {self._agent.model}. /help lists the commands.")

    def run(self) -> int:
        """Talk until the input ends. Returns how many piped questions failed."""
        failures = 0
        interactive = sys.stdin.isatty() and sys.stdout.isatty()
        for line in map(str.strip, _typed() if interactive else sys.stdin):
            if line.lower().removeprefix("/") in ("exit", "quit"):
                break
            try:
                self._handle(line)
            except KeyboardInterrupt:
                if not sys.stdin.isatty():
                    raise
                say("Stopped.")
            except Error as error:
                say(f"Error: {error}")
                failures += not interactive
        if self._agent and self._asked:
            say(f"Resume with --session {shlex.quote(self._agent.session)}")
        return failures

    def _handle(self, line: str) -> None:
        if line == "/help":
            click.echo(HELP)
        elif line == "/new":
            self.open(None)
        elif line == "/sources":
            answers.print_passages(self._sources)
            if not self._sources:
                say("No sources to show.")
        elif line.startswith("/") and line[1:].isalpha():
            say(f"There is no command {line}. /help lists them.")
        elif line and self._agent:
            self._sources, self._asked = (), True
            answer = answers.show(self._agent.stream(line))
            found = [source for _, result in answer.steps for source in result.sources]
            self._sources = list({s.number: s for s in (*answer.sources, *found)}.values())
            click.echo()
        elif line:
            self._sources = self._search(line)
            answers.print_passages(self._sources)


def _typed() -> Iterator[str]:
    history = settings.home() / "history"
    history.parent.mkdir(parents=True, exist_ok=True)
    history.touch(mode=0o600)
    session = PromptSession[str]([("bold", "> ")], history=FileHistory(history))
    while True:
        try:
            yield session.prompt()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
