"""Adding up what a model is asked, whoever asks it."""

from collections.abc import Iterator, Sequence

from ragsql import lanes
from ragsql.aliases import Json
from ragsql.models.chat import ChatModel, Message, Piece, Usage


class Metered:
    """The innermost wrapper, so that it sees every request. It keeps the `Usage` pieces."""

    def __init__(self, model: ChatModel) -> None:
        self._model = model
        self.name, self.context = model.name, model.context
        self.usage = Usage()

    def stream(
        self, messages: Sequence[Message], tools: Sequence[Json], schema: Json | None = None
    ) -> Iterator[Piece]:
        lanes.waiting(f"Waiting for the model {self.name}")
        self.usage += Usage(requests=1)  # Also one that is broken off, and so tells no tokens.
        for piece in self._model.stream(messages, tools, schema):
            if isinstance(piece, Usage):
                self.usage += piece
            else:
                yield piece
