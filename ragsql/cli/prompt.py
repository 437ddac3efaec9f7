"""The chat prompt: line editing and history on a terminal, plain lines from a pipe."""

import re
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence

import click
from prompt_toolkit import PromptSession
from prompt_toolkit.history import FileHistory

from ragsql import settings
from ragsql.agent import Agent, Source
from ragsql.cli import answers
from ragsql.cli.opening import open_link
from ragsql.cli.output import say
from ragsql.errors import Error

HELP = """\
/sources    the passages behind the last answer, with their scores
/open N     open source N at its page, heading or line
/new        start a new session
/help       this list
exit, quit  leave (or Ctrl-D)
Ctrl-C stops an answer. Up and Ctrl-R recall earlier questions."""

_COMMAND = re.compile(r"(/[^\W\d_]+)(?:\s+(\S.*))?")  # A question may start with /etc/hosts.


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
        if command := _COMMAND.fullmatch(line):
            self._obey(command[1].lower(), command[2])
        elif line and self._agent:
            self._sources, self._asked = (), True
            answer = answers.show(self._agent.stream(line))
            found = [source for _, result in answer.steps for source in result.sources]
            self._sources = list({s.number: s for s in (*answer.sources, *found)}.values())
            click.echo()
        elif line:
            self._sources = self._search(line)
            answers.print_passages(self._sources)

    def _obey(self, command: str, argument: str | None) -> None:
        if command == "/open":
            self._open_source(argument)
        elif command not in ("/help", "/new", "/sources", "/exit", "/quit"):
            say(f"There is no command {command}. /help lists them.")
        elif argument:
            say(f"{command} takes nothing after it.")
        elif command == "/help":
            click.echo(HELP)
        elif command == "/new":
            self.open(None)
        else:
            answers.print_passages(self._sources)
            if not self._sources:
                say("No sources to show.")

    def _open_source(self, number: str | None) -> None:
        for source in self._sources:
            if number is None or number.strip("[]") == str(source.number):
                collection = source.collection or settings.DEFAULT_COLLECTION
                return open_link(source.link, source.uri, collection)
        return say("The last answer has no such source. /sources lists those that it has.")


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
