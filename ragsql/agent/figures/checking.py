"""A wrapper around a model, out of which no invented figure comes unmarked."""

import re
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ragsql import lanes
from ragsql.agent.events import Retraction
from ragsql.agent.figures.claims import Claims
from ragsql.agent.figures.currencies import with_given_signs
from ragsql.agent.figures.evidence import Evidence
from ragsql.agent.figures.reading import FIGURE, REACH
from ragsql.agent.figures.words import ENGLISH
from ragsql.aliases import Json
from ragsql.errors import Error
from ragsql.models.chat import Caveat, ChatModel, Message, Notice, Piece, ToolCall

RETRACTED = Retraction("That draft had a figure with no source. This answer replaces it.")

_AGAIN = """Not in any passage or tool result: {}.
Answer my question again, with only the figures that they give. If they don't give it, say so."""
_LAST_WORD = re.compile(r"(?<![A-Za-z])[A-Za-z]{1,9}\Z")
_DRAFT = 2000  # Characters of it that go back. The prompt has no room kept for more.


class Checked:
    """Text streams until a figure that can't be vouched for. If that figure stands at the end of
    the reply, the model is asked again, once. What stands then is marked in the text.
    """

    def __init__(self, model: ChatModel) -> None:
        self._model = model
        self.name, self.context = model.name, model.context

    def stream(
        self, messages: Sequence[Message], tools: Sequence[Json], schema: Json | None = None
    ) -> Iterator[Piece]:
        gate = _Gate(Evidence(messages))

        def asked(prompt: Sequence[Message], tools: Sequence[Json]) -> Iterator[Piece]:
            return with_given_signs(self._model.stream(prompt, tools, schema), messages)

        reply = yield from gate.read(asked(messages, tools))
        if reply.doubted and not reply.has_calls:
            told = [
                Message("assistant", reply.marked[:_DRAFT]),
                Message("user", _AGAIN.format(reply.doubted)),
            ]
            try:
                second = yield from gate.read(asked([*messages, *told], []))
                reply = second if second.marked.strip() and not second.has_calls else reply
            except Error:  # The first reply, with its marks, is better than none.
                if lanes.is_cancelled():
                    raise
        yield from gate.show(reply.marked, is_whole=True)
        yield from reply.others
        if reply.doubted and not reply.has_calls:
            yield Caveat(f"Not in any passage or tool result: {reply.doubted}.")


@dataclass
class _Reply:
    marked: str = ""
    doubted: str = ""  # Its unverified figures, as a list in words.
    others: list[Piece] = field(default_factory=list)  # They go only with the reply that is kept.

    @property
    def has_calls(self) -> bool:
        return any(isinstance(piece, ToolCall) for piece in self.others)


@dataclass
class _Gate:
    evidence: Evidence
    shown: str = ""

    def read(self, pieces: Iterable[Piece]) -> Generator[Piece, None, _Reply]:
        """Passes on the start of a reply, for as long as its figures are given."""
        reply, text, safe, is_held = _Reply(), "", 0, False
        for piece in pieces:
            if type(piece) is Notice:
                yield piece
            elif not isinstance(piece, str):
                reply.others.append(piece)
            else:
                text += piece if text else piece.lstrip()
                if not is_held:
                    safe, is_held = self._advance(text, safe)
                    yield from self.show(text[:safe])
        claims = Claims(text, self.evidence)
        doubted = claims.unverified()
        reply.marked = claims.marked(doubted)
        reply.doubted = ", ".join(dict.fromkeys(map(claims.written, doubted)))
        return reply

    def show(self, text: str, is_whole: bool = False) -> Iterator[Piece]:
        """What makes the shown text into `text`. A second reply may yet catch up with the first."""
        if not is_whole and self.shown.startswith(text):
            return
        if not text.startswith(self.shown):
            self.shown = ""
            yield RETRACTED
        rest, self.shown = text[len(self.shown) :], text
        yield from filter(None, [rest])

    def _advance(self, text: str, safe: int) -> tuple[int, bool]:
        """How much of the text may be shown, and whether the rest must wait for the reply's end."""
        end = len(text)
        word = _LAST_WORD.search(text, max(safe, end - REACH))
        if word and any(number.startswith(word[0].lower()) for number in ENGLISH):
            end = word.start()
        if not FIGURE.search(text, safe):
            return end, False
        claims = Claims(text, self.evidence, safe)
        # What follows a figure may change it: "1" may become "1,200" or "1st".
        for found in FIGURE.finditer(text, safe):
            if len(text) - found.end() < REACH and "\n" not in text[found.end() :]:
                end = min(end, found.start())
                break
        if all(claims.is_given(figure) for figure in claims.figures if figure.start < end):
            return end, False
        return safe, True
