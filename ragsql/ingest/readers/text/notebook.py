"""Jupyter notebooks: their prose, their code and what it printed."""

import re
from collections.abc import Iterator
from typing import Any

from ragsql.aliases import Json
from ragsql.ingest.readers.data import json_values
from ragsql.ingest.readers.document import Document
from ragsql.ingest.readers.errors import Unreadable
from ragsql.ingest.readers.text import markdown

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


def read(text: str) -> Document:
    try:
        [notebook] = json_values.parse(text)
        parts = [part for cell in notebook["cells"] for part in _parts(cell)]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise Unreadable("not a notebook of format 4", "Save it again from Jupyter.") from error
    return markdown.read_converted("\n\n".join(parts))


def _parts(cell: Json) -> Iterator[str]:
    if cell["cell_type"] == "markdown":
        yield "".join(cell["source"])
        return
    yield from _fenced(cell["source"])
    for output in cell.get("outputs", ()):
        shown = output.get("data", {})
        if not any(kind.startswith("image/") for kind in shown):  # Its text is "<Figure …>".
            yield from _fenced(output.get("text") or shown.get("text/plain") or _error(output))


def _error(output: Json) -> str:
    return f"{output['ename']}: {output['evalue']}" if "ename" in output else ""


def _fenced(lines: Any) -> Iterator[str]:
    if code := _COLOUR.sub("", "".join(lines)).rstrip():
        fence = max(["``", *re.findall("`+", code)], key=len) + "`"
        yield f"{fence}\n{code}\n{fence}"
