"""Reading the documents of a kind: how many there are, which ones, or the newest."""

from dataclasses import replace

from ragsql.agent import results
from ragsql.agent.routing import amounts
from ragsql.agent.routing.kinds import MOST_SHOWN, Kind
from ragsql.agent.routing.parts import condensed
from ragsql.agent.routing.question import Question, Steps
from ragsql.agent.routing.wishes import Wish
from ragsql.agent.tools import ToolResult
from ragsql.aliases import Json
from ragsql.models.chat import Notice, ToolCall

_SHORT = 500  # Tokens. A longer document is known by its best passage.


def read(question: Question, wish: Wish, kinds: list[Kind]) -> Steps:
    for kind in kinds:
        question.library.quote(kind.documents)
    if wish.wants == "figures" and (wish.bounds or sum(kind.total for kind in kinds) > 1):
        texts = [_documents(question, kind.documents) for kind in kinds]
        if gathered := (yield from amounts.gathered(question, wish, kinds, texts)):
            yield _call(question, kinds[0]), gathered
            return
    for kind in kinds:
        if wish.wants in ("newest", "oldest") and kind.documents:
            result = _first(question, wish, kind)
        elif wish.wants == "count" and not kind.unknown:
            yield Notice(f"Counting the documents {kind}".strip())
            result = _counted(question, kind)
        else:
            shown = kind.documents[:MOST_SHOWN]
            result = question.library.showing(_texts(question, shown), shown)
            result = replace(result, content=f"{result.content}\n{_told(kind)}".strip())
            room = question.library.room // len(kinds)
            result = yield from condensed(question, result, room, f"{kind.total} documents")
            result = replace(result, warnings=(*result.warnings, *_cut(kind)))
        if wish.wants == "count" and (kind.keywords or kind.unknown):
            counted = f"What was counted is documents {str(kind) or 'that seem to fit'}."
            result = replace(result, warnings=(*result.warnings, counted))
        yield _call(question, kind), result


def are_short(question: Question, hits: list[Json]) -> bool:
    """As bills and notes are, by the first few."""
    library = question.library
    texts = (library.text(hit) for hit in hits[: library.k] if hit["parent_id"])
    return all(library.size(text) <= _SHORT for text in texts)


def _call(question: Question, kind: Kind) -> ToolCall:
    return ToolCall("list_documents", {"words": " ".join(kind.keywords)} | question.days)


def _first(question: Question, wish: Wish, kind: Kind) -> ToolResult:
    """A document that only mentions the kind may hide an older one that fits the question."""
    first = kind.documents[: question.library.k]
    chosen = [hit for hit in first if kind.unknown or hit["dated"] == first[0]["dated"]]
    if kind.keywords and (fitting := max(kind.documents, key=question.words_in)) not in chosen:
        chosen.append(fitting)
    note = f"That is the {wish.wants} document {kind}."
    if chosen[1:]:
        note = f"These are the {wish.wants} documents {kind}, the {wish.wants} first."
    return question.library.showing(_texts(question, chosen), chosen, note)


def _counted(question: Question, kind: Kind) -> ToolResult:
    listed = question.library.fitting([results.listed(hit) for hit in kind.documents])
    note = kind.count
    return question.library.showing(listed[: len(listed) * 9 // 10 + 1], kind.documents, note)


def _told(kind: Kind) -> str:
    if kind.unknown:
        return f'Above are the documents {kind}. They may lack "{" ".join(kind.unknown)}".'
    return " ".join([kind.count, *(_cut(kind) or ["The text is above."])])


def _cut(kind: Kind) -> list[str]:
    cut = f"Only the newest {MOST_SHOWN} of {kind.size} documents were read."
    return [cut] * (kind.total > MOST_SHOWN)


def _texts(question: Question, hits: list[Json]) -> list[Json]:
    return [passage for text in _documents(question, hits) for passage in text]


def _documents(question: Question, hits: list[Json]) -> list[list[Json]]:
    """The passages that stand for each: all of a short one, or the one that fits best."""
    library, texts = question.library, []
    for hit in (hit for hit in hits if hit["parent_id"]):
        text = library.text(hit)
        if library.size(text) > _SHORT:
            best = question.hits(library.scope.only([hit]), k=1)
            text = [passage | {"confidence": None} for passage in best] or text[:1]
        texts.append([passage | {"dated": hit["dated"]} for passage in text])
    return texts
