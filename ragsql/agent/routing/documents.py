"""Questions about whole documents: those that name files, summaries and comparisons."""

import re
from collections.abc import Generator
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import PurePosixPath

from ragsql.agent.passages import defused, file_name, short_names
from ragsql.agent.routing import amounts, tables
from ragsql.agent.routing.parts import condensed
from ragsql.agent.routing.question import LONGEST, Question, Steps, is_confident, words_of
from ragsql.agent.routing.wishes import wish_of
from ragsql.agent.tools import ToolResult
from ragsql.agent.window import tokens
from ragsql.aliases import Json
from ragsql.filters import containing
from ragsql.models.chat import Notice, ToolCall
from ragsql.text import folded

_MOST_NAMED = 20
_FILE_NAME = re.compile(r"(?<![\w.-])[\w.-]{1,200}\.[a-z][a-z0-9]{0,7}(?![a-z0-9])", re.I)
_SENTENCE_END = re.compile(r"(?<=[.!?。])\s+|\n\s*")
_MOST_COMPARED = 5000  # Sentences. The time to compare two texts grows faster than their length.
_ALIKE = 0.4  # The share of their sentences that two versions of a text have in common.


def named_in(question: Question) -> list[Json]:
    """The documents whose file names the question holds, in its order."""
    text = folded(question.text[: 10 * LONGEST])
    if not (endings := list(dict.fromkeys(_FILE_NAME.findall(text)))[:_MOST_NAMED]):
        return []
    ending_so = {"or": [containing("uri", ending, "%{}") for ending in endings]}
    places: dict[int, list[tuple[int, Json]]] = {}
    for hit in question.library.scope.having(ending_so).hits(k=1000):
        steps = folded(hit["uri"]).split("/")
        for ending in ("/".join(steps[start:]) for start in range(len(steps))):
            for match in re.finditer(rf"(?<![a-z0-9_.-]){re.escape(ending)}(?![a-z0-9])", text):
                places.setdefault(match.end(), []).append((len(ending), hit))
    # "Annual report.pdf" does not also name report.pdf, nor "a/notes.md" b/notes.md.
    named = {
        hit["document_id"]: hit
        for _, fitting in sorted(places.items())
        for length, hit in fitting
        if length == max(longest for longest, _ in fitting) and hit["parent_id"]
    }
    return list(named.values())[:_MOST_NAMED]


def is_mentioned(question: Question, hit: Json) -> bool:
    """Whether a question has a word of the name of a hit's document."""
    return not _long_words(question.text).isdisjoint(_name(hit))


def is_only_mentioned(question: Question, hit: Json) -> bool:
    """Whether a question names a long document and nothing in it, as "Sum up the lease" does."""
    others = _long_words(question.text) - _name(hit)
    if not (is_mentioned(question, hit) and others.isdisjoint(words_of(hit["content"]))):
        return False
    library = question.library
    return len(library.scope.around(hit["parent_id"], library.k)) > library.k


def read(question: Question, named: list[Json]) -> Steps:
    """A table is queried. Of a long document, a question for one fact gets only its best hits."""
    library = question.library
    unnamed, rest = replace(question, text=_FILE_NAME.sub("the file", question.text)), []
    for hit in named:
        if len(named) < 3 and (
            computed := tables.computed(unnamed, hit, library.scope.only([hit]), True)
        ):
            yield from computed
        else:
            rest.append(hit)
    texts = [*map(library.text, rest)]
    if sum(map(library.size, texts)) > library.room and wish_of(question).wants == "fact":
        found = [unnamed.hits(library.scope.only([hit]), k=library.k) for hit in rest]
        if any(is_confident(hit) for hits in found for hit in hits):
            each = max(library.k // len(texts), 1)
            result = library.found([hit for hits in found for hit in hits[:each]])
            yield ToolCall("search", {"query": question.text}), result
            return
    yield from _whole(question, texts)


def summarised(question: Question, hits: list[Json]) -> Steps:
    """The best document that the question mentions, or else the best of all."""
    hit = max(hits, key=lambda hit: is_mentioned(question, hit))
    yield from _whole(question, [question.library.text(hit)])


def compared(question: Question) -> Steps:
    """The two best documents if one is a version of the other, and else the best passages."""
    library = question.library
    for scope in (question.in_period(library.scope), library.scope):
        found = question.hits(scope, k=_MOST_NAMED, distinct="document")
        texts = [hit for hit in found if not library.tables_of(hit)]
        if len(hits := (texts or found)[: library.k + 1]) > 1:
            break
    if _differences([*map(library.text, hits[:2])]):
        yield from side_by_side(question, hits[:2])
    else:
        best = {hit["parent_id"]: hit for hit in [*hits, *question.hits(scope, k=library.k)]}
        yield ToolCall("search", {"query": question.text}), library.found(list(best.values()))


def side_by_side(question: Question, hits: list[Json]) -> Steps:
    older_first = sorted(hits, key=lambda hit: (hit["dated"] or "", hit["uri"]))
    yield from _whole(question, [*map(question.library.text, older_first)])


def _whole(question: Question, texts: list[list[Json]]) -> Steps:
    """All of each document, in parts if need be, and after the last what differs between two."""
    library = question.library
    differences = f"{_differences(texts)}\n{amounts.changes(*texts)}" if len(texts) == 2 else ""
    for text in texts:
        library.open(text)
    if tokens(differences) > library.room // 2:
        differences = ""
    room, sizes = library.room - tokens(differences), [library.size(text) for text in texts]
    for place, text in enumerate(texts):
        share = max(room * sizes[place] // sum(sizes), room // (2 * len(texts)))
        note = differences if place == len(texts) - 1 else ""
        result = yield from _within(question, text, sizes[place] if sum(sizes) <= room else share)
        content = f"{result.content}\n{note}".strip()
        yield ToolCall("read", {"document": text[0]["uri"]}), replace(result, content=content)


def _long_words(text: str) -> set[str]:
    return {word for word in words_of(text) if len(word) > 3}


def _name(hit: Json) -> set[str]:
    return _long_words(f"{PurePosixPath(hit['uri']).stem} {hit['title'] or ''}")


def _within(question: Question, text: list[Json], room: int) -> Generator[Notice, None, ToolResult]:
    result = question.library.showing(text, text)
    return (yield from condensed(question, result, room, file_name(text[0]["uri"])))


def _differences(texts: list[list[Json]]) -> str:
    """The sentences in which two versions of a text differ. Empty for any other texts."""
    if len(texts) != 2:
        return ""
    old, new = (_SENTENCE_END.split("\n".join(p["content"] for p in text)) for text in texts)
    if max(len(old), len(new)) > _MOST_COMPARED:
        return ""
    if (matcher := SequenceMatcher(None, old, new)).ratio() < _ALIKE:
        return ""
    uris = [text[0]["uri"] for text in texts]
    names = [*map(short_names(uris).get, uris)]
    lines = [
        " ".join(
            f'{name} has "{" ".join(said)}"' if said else f"{name} lacks that."
            for name, said in sorted(zip(names, pair, strict=True), key=lambda one: not one[1])
        )
        for change, i, j, k, m in matcher.get_opcodes()
        if change != "equal"
        for pair in _paired(old[i:j], new[k:m])
    ]
    listed = "\n".join(f"- {line}" for line in lines) or "None."
    return f"<passage>All the differences:\n{defused(listed)}</passage>"


def _paired(old: list[str], new: list[str]) -> list[tuple[list[str], list[str]]]:
    if len(old) != len(new):
        return [(old, new)]
    return [([one], [other]) for one, other in zip(old, new, strict=True)]
