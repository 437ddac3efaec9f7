"""What a conversation is made of, and what ragsql needs of a chat model."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, Protocol

from ragsql.aliases import Json
from ragsql.errors import Error
from ragsql.text import place


@dataclass(frozen=True, slots=True)
class Source:
    """A passage that the model was shown, under the number by which it is cited."""

    number: int
    uri: str
    title: str | None
    heading: str | None
    page: int | None
    start_line: int | None
    end_line: int | None
    content: str
    parent_id: int
    score: float | None = None  # None for a passage that was read and not searched for.
    dense_score: float | None = None
    keyword_score: float | None = None
    cited: bool = False  # In an answer's sources, False means matched to it by its wording.
    link: str | None = None
    collection: str | None = None
    dated: str | None = None  # The document's date, in ISO form.
    confidence: float | None = None  # None for a passage that was not searched for.
    query: str | None = None  # The SQL that computed `content`, if any did.
    is_sample: bool = False  # It holds only some of a table's rows.
    stale: str | None = None  # Why its document may be out of date.

    @property
    def place(self) -> str:
        """Where to look: `manual.pdf p. 4` or `notes.md:10-18`."""
        return place(self.uri, self.page, self.start_line, self.end_line)

    def to_dict(self) -> Json:
        return asdict(self)


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A request to run a tool. The arguments are as the model gave them, right or wrong."""

    name: str
    arguments: Any


@dataclass(frozen=True, slots=True)
class Echo:
    """What a server needs to see again with a reply, such as its thinking or a call's signature."""

    model: str  # No other is sent it.
    message: Json
    calls: tuple[Json, ...] = ()


@dataclass(frozen=True, slots=True)
class Message:
    """One message. An assistant's `calls` are followed by one tool message each, in order."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str = ""
    calls: tuple[ToolCall, ...] = ()
    tool: str | None = None  # Whose result this is.
    sources: tuple[Source, ...] = ()  # The passages in that result.
    failed: bool = False
    echo: Echo | None = None


@dataclass(frozen=True, slots=True)
class Notice:
    """Something that the user should know and that is no part of the answer."""

    text: str


@dataclass(frozen=True, slots=True)
class Caveat(Notice):
    """A reason to doubt a reply. It becomes one of the answer's warnings."""


@dataclass(frozen=True, slots=True)
class Usage:
    """What was asked of a model. The tokens are as its server counts them, or 0 if it does not."""

    prompt_tokens: int = 0
    reply_tokens: int = 0
    requests: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.prompt_tokens + other.prompt_tokens,
            self.reply_tokens + other.reply_tokens,
            self.requests + other.requests,
        )


Piece = str | ToolCall | Notice | Echo | Usage

LARGEST_CONTEXT = 8192  # Tokens, by default. More would take a small machine's memory and time.

CUT_SHORT = Caveat("The answer was cut off at a length limit: that of --context, or the server's.")
FILTERED = Caveat("The answer was cut off by the server's content filter.")


class ToolsRefusedError(Error):
    """The server will not run this model with tools."""


class ChatModel(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def context(self) -> int:
        """How many tokens the prompt and the reply may have together."""

    def stream(
        self, messages: Sequence[Message], tools: Sequence[Json], schema: Json | None = None
    ) -> Iterator[Piece]:
        """One reply, piece by piece. `tools` are function schemas in OpenAI's form.

        With a JSON `schema`, the reply is held to it, as far as the server can do that.
        """


def reply_tokens(context: int) -> int:
    """The part of the context that is kept for the reply."""
    return context // 4


def asking_for(schema: Json, messages: Sequence[Message]) -> list[Message]:
    """The same prompt, with the schema put in words after its last question."""
    wish = f"Answer with nothing but JSON that fits this schema: {json.dumps(schema)}"
    at = max(i for i, message in enumerate(messages) if message.role == "user")
    asked = replace(messages[at], content=f"{messages[at].content}\n\n{wish}")
    return [*messages[:at], asked, *messages[at + 1 :]]


def without_calls(
    messages: Sequence[Message], but: Callable[[Message], bool] = lambda message: False
) -> list[Message]:
    """The same prompt with no tool calls: their results go in front of the question."""
    plain: list[Message] = []
    question, results, is_kept = "", list[str](), False
    for message in messages:
        if message.role == "tool" and not is_kept:
            results.append(message.content if message.sources else _labelled(message))
            told = Message("user", "\n".join([*results, f"Question: {question}"]))
            plain[len(plain) - (plain[-1].role == "user") :] = [told]
        elif not message.calls or (is_kept := but(message)):
            question, results = message.content if message.role == "user" else question, []
            plain.append(message)
    return plain


def _labelled(result: Message) -> str:
    return f"Result of {result.tool}: {result.content}"
