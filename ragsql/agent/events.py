"""What an agent reports while it works, and the answer that it ends with."""

from dataclasses import asdict, dataclass, field
from typing import Any

from ragsql.agent.tools import ToolResult
from ragsql.aliases import Json
from ragsql.models.chat import Notice, Source, ToolCall, Usage


@dataclass(frozen=True, slots=True)
class Answer:
    text: str
    sources: tuple[Source, ...]
    session: str
    warnings: tuple[str, ...] = ()  # Reasons to doubt it.
    steps: tuple[tuple[ToolCall, ToolResult], ...] = ()
    usage: Usage = field(default_factory=Usage)  # Of all the turn's requests.
    value: Any = None  # An instance of the `schema` that the question was asked with.

    def __str__(self) -> str:
        return self.text

    def to_dict(self) -> Json:
        return {
            "answer": self.text,
            "sources": [source.to_dict() for source in self.sources],
            "session": self.session,
            "warnings": list(self.warnings),
            "usage": asdict(self.usage),
        }


@dataclass(frozen=True, slots=True)
class Retraction(Notice):
    """The text of the reply so far is no part of the answer, which starts again."""


Step = tuple[ToolCall, ToolResult]

# A `str` is the next piece of the model's text.
Event = str | ToolCall | ToolResult | Notice
