"""A wrapper around a model, whose answer is JSON in the caller's schema."""

import json
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from pydantic import BaseModel, ValidationError

from ragsql.agent.figures.claims import MARK
from ragsql.agent.forms import json_in
from ragsql.aliases import Json
from ragsql.errors import Error
from ragsql.models.chat import ChatModel, Message, Piece, ToolCall

_DRAFT = 2000  # Characters of a reply that go back with its faults.
# A line of a reply: its key if it has one, its value, and its comma.
_LINE = re.compile(r'( *+(?:"(?:[^"\\]|\\.)*+": )?)(.*?)(,?)')


def value_of(form: type[BaseModel], reply: str) -> BaseModel:
    """A number that is marked as unverified becomes None. A text keeps its mark if it can."""
    for keeps_texts in (True, False):
        with suppress(ValidationError):
            lines = (_vouched(line, keeps_texts) for line in reply.split("\n"))
            return form.model_validate_json("\n".join(lines))
    raise Error(
        f"the model gave {form.__name__} a figure that is in no passage",
        "Allow None where the documents may not say, or use a larger model.",
    )


def _vouched(line: str, keeps_texts: bool) -> str:
    parts = _LINE.fullmatch(line)
    if not parts or MARK not in parts[2] or (keeps_texts and parts[2].startswith('"')):
        return line
    return f"{parts[1]}null{parts[3]}"


class Shaped:
    """A server that holds a model to a schema lets it call no tool. So while it has tools, the
    model is only asked in words.
    """

    def __init__(self, model: ChatModel, form: type[BaseModel]) -> None:
        self._model, self._form, self._schema = model, form, form.model_json_schema()
        self.name, self.context = model.name, model.context
        self.wish = (
            "Answer with nothing but JSON that fits this schema, and put no citations in it: "
            + json.dumps(self._schema, ensure_ascii=False)
        )

    def stream(
        self, messages: Sequence[Message], tools: Sequence[Json], schema: Json | None = None
    ) -> Iterator[Piece]:
        system, *said = messages
        prompt = [replace(system, content=f"{system.content}\n{self.wish}"), *said]
        if faults := (yield from self._attempt(prompt, tools)):
            draft, reason = faults
            told = Message("user", f"That does not fit: {reason}. Answer again, in JSON.")
            if faults := (yield from self._attempt([*prompt, draft, told], [])):
                raise Error(
                    f"the model's answer does not fit {self._form.__name__}: {faults[1]}",
                    "Allow None where the documents may not say, or use a larger model.",
                )

    def _attempt(
        self, prompt: Sequence[Message], tools: Sequence[Json]
    ) -> Generator[Piece, None, tuple[Message, str] | None]:
        """Yields a reply that fits or makes calls. Returns any other, with its faults."""
        pieces = list(self._model.stream(prompt, tools, None if tools else self._schema))
        text = "".join(piece for piece in pieces if isinstance(piece, str))
        others = [piece for piece in pieces if not isinstance(piece, str)]
        if not (tools and any(isinstance(piece, ToolCall) for piece in others)):
            try:
                self._form.model_validate_json(found := json_in(text))
            except ValidationError as error:
                faults = (" ".join([*map(str, e["loc"]), e["msg"]]) for e in error.errors()[:5])
                return Message("assistant", text[:_DRAFT] or "{}"), "; ".join(faults)
            # With a value to a line, no list of numbers looks like a citation.
            yield json.dumps(json.loads(found), indent=2, ensure_ascii=False)
        yield from others
        return None
