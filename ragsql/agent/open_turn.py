"""What has come of a question so far. It is stored as it stands, however the turn ends."""

from dataclasses import dataclass, field
from itertools import chain

from ragsql.agent import grounding
from ragsql.agent.events import Event, Retraction, Step
from ragsql.agent.figures.claims import MARK
from ragsql.agent.tools import ToolResult
from ragsql.models.chat import Caveat, Message, Notice, Source, ToolCall
from ragsql.storage.sessions import Status


@dataclass
class OpenTurn:
    messages: list[Message]  # From its question on.
    history: list[list[Message]] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    status: Status = "interrupted"
    error: str | None = None

    def add(self, event: Event) -> bool:
        """Whether to pass it on. A caveat waits for the answer, and a notice is given once."""
        if isinstance(event, Caveat):
            self.warnings.append(event.text)
            return False
        if type(event) is Notice and event in self.events:
            return False
        self.warnings += event.warnings if isinstance(event, ToolResult) else ()
        self.events.append(event)
        return True

    @property
    def seen(self) -> list[Message]:
        return [*chain(*self.history, self.messages)]

    @property
    def text(self) -> str:
        """The answer, or as much of one as was said."""
        if self.status == "done":
            return self.messages[-1].content
        text = ""
        for event in self.events:
            if isinstance(event, str | Retraction):
                text = text + event if isinstance(event, str) else ""
        return text

    @property
    def steps(self) -> tuple[Step, ...]:
        calls = (event for event in self.events if isinstance(event, ToolCall))
        return tuple(zip(calls, self._results, strict=True))

    def grounds(self) -> tuple[tuple[Source, ...], tuple[str, ...]]:
        """The sources of its text, and the reasons to doubt that."""
        added = [source for result in self._results if result.is_whole for source in result.sources]
        text = self.text.replace(MARK, "")
        sources, doubts = grounding.check(text, self.seen, added) if text else ((), ())
        return sources, tuple(dict.fromkeys([*doubts, *self.warnings]))

    @property
    def _results(self) -> list[ToolResult]:
        return [event for event in self.events if isinstance(event, ToolResult)]
