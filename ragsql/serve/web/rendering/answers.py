"""A model's answer, and the results of the queries that it rests on."""

import re
from collections.abc import Sequence

from ragsql.agent.citations import citations
from ragsql.aliases import Json
from ragsql.serve.web.rendering import markdown
from ragsql.serve.web.rendering.marks import Text, Words, element, row, table

_OPEN, _CLOSE = "\ufdd0", "\ufdd1"  # Stand around a cited number while the Markdown is rendered.
_CITED = re.compile(rf"{_OPEN}(\d{{1,6}}){_CLOSE}")
_ROW_COUNT = re.compile(r"\n\(\d+ rows\)\Z")


def answer(text: str, sources: Sequence[Json]) -> str:
    """Each number of a source that it cites is a `cite` element."""
    known = {source["number"] for source in sources if source.get("cited")}
    text = text.replace(_OPEN, "")
    parts, done = [], 0
    for citation in citations(text, (source["content"] for source in sources)):
        if known.intersection(citation.numbers):
            marks = (f"{_OPEN}{n}{_CLOSE}" if n in known else f"[{n}]" for n in citation.numbers)
            parts += [text[done : citation.start], *marks]
            done = citation.end
    html = markdown.from_app(Text("".join([*parts, text[done:]]), Words()))
    return _CITED.sub(r"<cite>\1</cite>", html)


def result(content: str) -> str:
    """A query's result, as the model saw it. It is a table if its lines split evenly."""
    head, *body = (line.split(" | ") for line in _ROW_COUNT.sub("", content).split("\n"))
    if not body and all(": " in pair for pair in head):
        head, *body = map(list, zip(*(pair.split(": ", 1) for pair in head), strict=True))
    if body and all(len(cells) == len(head) for cells in body):
        return table(head, (row(cells, Words()) for cells in body), Words())
    return content and element("pre", Words().html(content), "verbatim")
