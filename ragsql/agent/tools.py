"""Making a tool of a typed function."""

import asyncio
import inspect
import json
import pkgutil
from collections.abc import Callable, Collection, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any, get_type_hints

from pydantic import ConfigDict, Field, PydanticUserError, ValidationError, create_model

from ragsql import lanes
from ragsql.aliases import Json
from ragsql.errors import UsageError
from ragsql.models.chat import Source

_PREFIX = "argument_"


@dataclass(frozen=True, slots=True)
class ToolResult:
    """What a tool gives: `content` for the model and, apart from it, `artifact` for the program."""

    content: str
    artifact: Any = None
    failed: bool = False
    sources: tuple[Source, ...] = ()
    warnings: tuple[str, ...] = ()  # They become the answer's.
    items: tuple[tuple[Decimal, str], ...] = ()  # Figures that it must give, each with its line.
    is_whole: bool = False  # The answer rests on all its sources, as a sum does.


class Tool:
    def __init__(self, function: Callable[..., Any], hidden: Collection[str] = ()) -> None:
        """The model is not told of the `hidden` parameters."""
        self.name: str = getattr(function, "__name__", "")
        description = inspect.getdoc(function)
        if not (inspect.isroutine(function) and self.name.isidentifier() and description):
            raise UsageError(
                f"{self.name or function!r} can't be a tool",
                "Give a named function with a docstring, which tells the model what it does.",
            )
        self._function = function
        try:
            self._arguments = create_model(
                self.name,
                __config__=ConfigDict(coerce_numbers_to_str=True),
                **_fields(function),
            )
            parameters = self._arguments.model_json_schema()
        except (PydanticUserError, NameError, TypeError) as error:
            raise UsageError(
                f"{self.name} can't be a tool: {str(error).splitlines()[0]}",
                "Give it named parameters of types that JSON can hold.",
            ) from error
        self._properties = {
            name: _flat(schema, parameters.get("$defs", {}))
            for name, schema in parameters["properties"].items()
        }
        self._required = parameters.get("required", [])
        self.schema: Json = {
            "type": "function",
            "function": {
                "name": self.name,
                "description": description,
                "parameters": {
                    "type": "object",
                    "properties": {k: v for k, v in self._properties.items() if k not in hidden},
                    "required": self._required,
                },
            },
        }

    def __call__(self, arguments: Any) -> ToolResult:
        """Run it. Whatever goes wrong is a result too, so that the model can mend its call."""
        try:
            checked = self._arguments.model_validate(self._mended(arguments))
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            return failure(f"bad arguments for {self.name}: {'; '.join(faults)}")
        except UsageError as error:
            return failure(str(error))
        try:
            value = self._function(**{name.removeprefix(_PREFIX): v for name, v in checked})
            if inspect.iscoroutine(value):
                value = _finish(value)
            if isinstance(value, ToolResult):
                return value
            if isinstance(value, str):
                return ToolResult(value)
            return ToolResult(json.dumps(value, default=str, ensure_ascii=False), value)
        except Exception as error:
            return ToolResult(f"Error: {str(error) or type(error).__name__}", error, failed=True)

    def _mended(self, arguments: Any) -> Json:
        """Undo what small models do: quoted JSON, and placeholders for what they leave out."""
        given = _unquoted(arguments)
        if not isinstance(given, dict):
            raise UsageError(f"the arguments of {self.name} must be a JSON object")
        mended = {}
        for name, value in given.items():
            if name not in self._required and value in (None, "", "null", "None"):
                continue
            if name not in self._properties:
                raise UsageError(
                    f'{self.name} has no argument "{name}"',
                    f"It takes: {', '.join(self._properties) or 'none'}.",
                )
            nested = self._properties[name].get("type") in ("array", "object")
            mended[name] = _unquoted(value) if nested else value
        return mended


def failure(reason: str) -> ToolResult:
    return ToolResult(f"Error: {reason}", failed=True)


def imported(reference: str) -> Any:
    """What `module:function` names."""
    try:
        return pkgutil.resolve_name(reference)
    except Exception as error:  # Importing runs the user's module, which may raise anything.
        raise UsageError(
            f'could not load the tool "{reference}": {error}',
            "Name module:function, with the module in this folder or on PYTHONPATH.",
        ) from error


def _fields(function: Callable[..., Any]) -> Json:
    hints = get_type_hints(function, include_extras=True)
    fields = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"{parameter} can't be passed by name")
        default = ... if parameter.default is parameter.empty else parameter.default
        # Under an alias, since pydantic keeps names such as `json` and `_id` for itself.
        fields[_PREFIX + name] = (Annotated[hints.get(name, str), Field(alias=name)], default)
    return fields


def _flat(schema: Json, definitions: Json) -> Json:
    """Only `type`, `items`, `enum` and `description`, since Ollama drops every other key."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        schema = definitions.get(name, {"type": "object"}) | schema
        # Each is expanded once on a path, since a type may hold itself.
        definitions = {key: value for key, value in definitions.items() if key != name}
    options = [_flat(o, definitions) for o in schema.get("anyOf", ()) if o.get("type") != "null"]
    flat = dict(options[0]) if len(options) == 1 else {}
    if len(options) > 1:
        flat["type"] = list(dict.fromkeys(option["type"] for option in options if "type" in option))
    flat |= {key: schema[key] for key in ("type", "enum", "description") if key in schema}
    if "const" in schema:
        flat["enum"] = [schema["const"]]
    if "items" in schema:
        flat["items"] = _flat(schema["items"], definitions)
    notes = [flat.get("description")]
    if "properties" in schema:
        fields = {name: _flat(field, definitions) for name, field in schema["properties"].items()}
        notes.append(f"(keys: {json.dumps(fields)})")
    notes += [
        f"({key}: {json.dumps(schema[key])})"
        for key in ("format", "minimum", "maximum", "default")
        if schema.get(key) is not None
    ]
    if any(notes):
        flat["description"] = " ".join(filter(None, notes))
    return flat


def _unquoted(value: Any) -> Any:
    with suppress(TypeError, ValueError):
        return json.loads(value)
    return value


def _finish(coroutine: Coroutine[Any, Any, Any]) -> Any:
    if lane := lanes.current.get():  # The tool may use what belongs to its caller's loop.
        try:
            with lane.borrowing():
                return lane.wait(coroutine)
        finally:
            coroutine.close()  # In case it never started.
    # On a thread of its own, since the caller may be inside an event loop.
    thread = ThreadPoolExecutor(1)
    try:
        return thread.submit(asyncio.run, coroutine).result()
    finally:
        thread.shutdown(wait=False)  # Ctrl-C must not wait for the tool.
