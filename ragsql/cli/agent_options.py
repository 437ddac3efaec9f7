"""The flags that set up an agent, for `ask`, `chat` and `serve`, and a model, for `eval` too."""

import json
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import click

from ragsql.aliases import Json
from ragsql.cli.options import has_terminal


def _parameters(context: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> Json:
    """A value is JSON if it can be, and else text."""
    chosen = {}
    for key, equals, value in (pair.partition("=") for pair in pairs):
        if not (key and equals):
            raise click.BadParameter("write it as KEY=VALUE, such as reasoning_effort=none")
        chosen[key] = value
        with suppress(ValueError):
            chosen[key] = json.loads(value, parse_constant=str)
    return chosen


def _importable(context: click.Context, option: click.Parameter, tools: list[str]) -> list[str]:
    if any(":" in tool for tool in tools):
        sys.path.append(str(Path.cwd()))  # Last, so that no file here can shadow a library.
    return tools


_POSITIVE = click.IntRange(min=1)
_MODEL = (
    click.option(
        "--model",
        metavar="NAME",
        envvar="RAGSQL_MODEL",
        help="An Ollama model, hf:ORG/NAME or a folder. Default: $RAGSQL_MODEL, else llama3.2.",
    ),
    click.option(
        "--base-url",
        metavar="URL",
        envvar="RAGSQL_BASE_URL",
        help="An OpenAI-compatible server. Its key is read from $RAGSQL_API_KEY.",
    ),
    click.option(
        "--option",
        "options",
        metavar="KEY=VALUE",
        multiple=True,
        callback=_parameters,
        help="Send the model's server a parameter, such as temperature=0. May be repeated.",
    ),
    click.option(
        "--timeout",
        type=_POSITIVE,
        metavar="SECONDS",
        help="How long the model may be silent. Default: 600.",
    ),
    click.option("-y", "--yes", is_flag=True, help="Download a missing model without asking."),
)
_AGENT = (
    click.option(
        "--tool",
        "tools",
        metavar="NAME",
        multiple=True,
        callback=_importable,
        help="Add a tool: module:function. May be repeated.",
    ),
    click.option("--instructions", metavar="TEXT", help="Add to the system prompt."),
    click.option(
        "--retrieval",
        type=click.Choice(["auto", "always", "never"]),
        help="Look each question up (auto, the default, or always), or leave that to the model.",
    ),
    click.option("-k", type=_POSITIVE, metavar="N", help="Passages for each search. Default: 3."),
    click.option(
        "--context",
        type=_POSITIVE,
        metavar="TOKENS",
        help="The model's context. Default: 8192, or 4096 if a server doesn't tell.",
    ),
    click.option(
        "--sql-url",
        metavar="URL",
        envvar="RAGSQL_SQL_URL",
        help="Another login for the sql tool's queries.",
    ),
)


def model_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_MODEL):
        command = option(command)
    return command


def agent_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_AGENT):
        command = option(command)
    return model_options(command)


def confirm_download(question: str) -> bool:
    return has_terminal() and click.confirm(question, err=True)
