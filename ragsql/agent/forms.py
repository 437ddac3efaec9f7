"""Having a model fill in a form: a reply in the shape of a pydantic model."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from ragsql.models.chat import ChatModel, Message

Form = TypeVar("Form", bound=BaseModel)

LONGEST = 2000  # Characters. A model that is held to a schema may write a list or spaces forever.


def filled(
    model: ChatModel, messages: Sequence[Message], form: type[Form], longest: int = LONGEST
) -> Form | None:
    """None if the reply does not fit the form, or is longer than `longest`."""
    text = ""
    for piece in model.stream(messages, [], form.model_json_schema()):
        if isinstance(piece, str) and len(text := text + piece) > longest:
            return None
    with suppress(ValidationError):
        return form.model_validate_json(json_in(text))
    return None


def json_in(text: str) -> str:
    """A model that is only asked for JSON may put a fence or a remark around it."""
    text = text.strip()
    before, fence, after = text.partition("```")
    if fence and not before.startswith(("{", "[")):
        return after.removeprefix("json").rpartition("```")[0]
    start, end = text.find("{"), text.rfind("}")
    return text[start : end + 1] if 0 <= start < end and text[0] not in '["' else text
