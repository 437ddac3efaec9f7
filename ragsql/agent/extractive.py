"""A wrapper around a tiny model, whose own words are often nonsense. So it only gets to quote."""

import re
from collections.abc import Iterator, Sequence
from textwrap import indent

from ragsql.agent.grounding import terms
from ragsql.agent.passages import is_doubtful
from ragsql.aliases import Json
from ragsql.models.chat import Caveat, ChatModel, Message, Piece, Source, ToolCall

ONLY_QUOTES = Caveat(
    "This model is too small to answer in its own words, so it only quotes. "
    "For real answers, use one such as llama3.2."
)
NOTHING = "The documents do not seem to say."

_HEADINGS = re.compile(r"\A(?:#++ .*+\n\s*+)++")
_LONG = 500  # Characters. Of a longer passage or paragraph, only a part is quoted.
_COPIED = 6  # So many words in a row show that the model took them from a paragraph.


class Extractive:
    """The answer is the paragraph that its reply copies from, or else that fits the question."""

    def __init__(self, model: ChatModel) -> None:
        self._model = model
        self.name, self.context = model.name, model.context

    def stream(
        self, messages: Sequence[Message], tools: Sequence[Json], schema: Json | None = None
    ) -> Iterator[Piece]:
        if schema is not None:  # It would fill in a form at random.
            return
        pieces = list(self._model.stream(messages, tools))
        is_of_tool = messages[-1].tool not in (None, "search")
        if is_of_tool or any(isinstance(piece, ToolCall) for piece in pieces):
            yield from pieces
            return
        question = next(said.content for said in reversed(messages) if said.role == "user")
        shown = next((said.sources for said in reversed(messages) if said.tool == "search"), ())
        reply = "".join(piece for piece in pieces if isinstance(piece, str))
        yield _quote(question, reply, [source for source in shown if not is_doubtful(source)])
        yield ONLY_QUOTES


def _quote(question: str, reply: str, sources: list[Source]) -> str:
    asked, said = terms(question), _runs(reply)

    def fit(found: tuple[Source, str]) -> tuple[bool, int, int]:
        source, part = found
        return bool(said & _runs(part)), -sources.index(source), len(asked & terms(part))

    parts = [(source, part) for source in sources for part in _parts(source)]
    if not parts:
        return NOTHING
    source, part = max(parts, key=fit)
    return f"The documents say [{source.number}]:\n\n{indent(part, '> ', lambda _: True)}"


def _parts(source: Source) -> Iterator[str]:
    """All of a short one. Else its paragraphs with any code that follows, or their sentences."""
    text = _HEADINGS.sub("", source.content.strip()) if source.heading else source.content.strip()
    for paragraph in [text] if len(text) <= _LONG else re.split(r"\n\s*\n(?!```)", text):
        is_short = len(paragraph) <= _LONG or "```" in paragraph
        gap = r"\n" if " | " in paragraph else r"(?<=[.!?。])\s+"
        yield from [paragraph] if is_short else re.split(gap, paragraph)


def _runs(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"\w+", text.lower())
    return {tuple(words[at : at + _COPIED]) for at in range(len(words) - _COPIED + 1)}
