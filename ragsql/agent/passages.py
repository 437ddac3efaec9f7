"""Passages as the model sees them: numbered, and fenced off as data."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from ragsql.models.chat import Source
from ragsql.settings import WORTH_SHOWING
from ragsql.storage.queries.series import shared_folder
from ragsql.text import printable

# Our delimiter, and the tags with which chat templates mark turns and calls. A server reads
# the latter as control tokens wherever they stand.
_TAG = re.compile(
    r"<(?=[\s/]*(?:passage|tool|think|(?:start|end)_of_turn)|/?s>|[|｜])"
    r"|\[(?=/?(?:INST|SYSTEM_PROMPT|TOOL_\w+|AVAILABLE_TOOLS)\])",
    re.IGNORECASE,
)
COMPUTED = "result of a query"
_HEADING = re.compile(r"#+ (.+)\n\s*(?=\S)")


def defused(text: str) -> str:
    """Text that can neither close a passage nor start a turn of its own."""
    return _TAG.sub("‹", printable(text))


def fenced(number: int, label: str, content: str) -> str:
    return f"<passage>[{number}] {defused(label)}\n{defused(content.strip())}</passage>"


def render(sources: Sequence[Source]) -> str:
    """Of the files that a query read, only the one that has its result."""
    shown = [source for source in sources if source.content or not source.query]
    names = short_names({source.uri for source in shown})
    return "\n".join(fenced(s.number, _label(s, names[s.uri]), _body(s)) for s in shown)


def outside_passages(result: str) -> str:
    """What a tool's result says in its own words."""
    said, *rest = result.split("<passage>")
    return "".join([said, *(part.partition("</passage>")[2] for part in rest)])


def _body(source: Source) -> str:
    """Its text, less the Markdown headings that its label already gives, or after its query."""
    body, start = source.content.lstrip(), 0
    while (line := _HEADING.match(body, start)) and line[1] in (source.heading or ""):
        start = line.end()
    return f"{source.query}\n{body}" if source.query else body[start:]


def _label(source: Source, name: str) -> str:
    if source.query:  # It may have read other files too.
        return COMPUTED
    name += f" p. {source.page}" if source.page else ""
    name += f", {source.dated[:10]}" if source.dated else ""
    label = f"{name}: {about}" if (about := source.heading or source.title) else name
    return f"{label} (doubtful match)" if is_doubtful(source) else label


def file_name(uri: str) -> str:
    return uri.rstrip("/").rpartition("/")[2]


def short_names(uris: Collection[str]) -> dict[str, str]:
    """Each one's file name, after as many folders as tell it from the others of that name."""
    namesakes = defaultdict[str, list[str]](list)
    for uri in uris:
        namesakes[file_name(uri)].append(uri)
    return {
        uri: uri.removeprefix(shared_folder(group)) if group[1:] else name
        for name, group in namesakes.items()
        for uri in group
    }


def is_doubtful(source: Source) -> bool:
    return source.confidence is not None and source.confidence < WORTH_SHOWING


class Numbering:
    """Gives each passage one number for a whole conversation, so that old citations hold."""

    def __init__(self, earlier: Iterable[Source] = (), last: int = 0) -> None:
        self._sources = {source.number: source for source in earlier}
        self._last = max([last, *self._sources])

    def add(self, source: Source) -> Source:
        known = (n for n, other in self._sources.items() if same(source, other))
        number = next(known, self._last + 1)
        self._last = max(self._last, number)
        self._sources[number] = replace(source, number=number)
        return self._sources[number]

    def get(self, number: int) -> Source | None:
        return self._sources.get(number)


def same(one: Source, other: Source) -> bool:
    return (one.place, one.content, one.query) == (other.place, other.content, other.query)
