"""Reading the documents of a kind: how many there are, which ones, or the newest."""

from dataclasses import replace

from ragsql.agent import results
from ragsql.agent.routing import amounts
from ragsql.agent.routing.kinds import MOST_READ, Kind
from ragsql.agent.routing.parts import condensed
from ragsql.agent.routing.question import Question, Steps
from ragsql.agent.routing.wishes import Wish
from ragsql.aliases import Json
from ragsql.models.chat import ToolCall

_SHORT = 500  # Tokens. A longer document is known by its best passage.


def read(question: Question, wish: Wish, kind: Kind) -> Steps:
    library = question.library
    library.quote(kind.documents)
    call = ToolCall("list_documents", {"words": " ".join(kind.keywords)} | question.days)
    if (
        kind.documents
        and wish.wants in ("newest", "oldest")
        and not (wish.last and wish.last == kind.total > 1)
    ):
        first = kind.documents[: library.k]
        chosen = [hit for hit in first if kind.unknown or hit["dated"] == first[0]["dated"]]
        note = f"That is the {wish.wants} document {kind}."
        if chosen[1:]:
            note = f"These are the {wish.wants} documents {kind}, the {wish.wants} first."
        yield call, library.showing(_texts(question, chosen), chosen, note)
        return

    note, warnings = f"There are {kind.total} documents {kind}.", []
    if kind.unknown:
        note = f'These are the documents {kind}. They may lack "{" ".join(kind.unknown)}".'
    if kind.total > MOST_READ and (kind.unknown or wish.wants != "count"):
        warnings.append(f"Only the newest {MOST_READ} of {kind.total} documents were read.")
    if wish.wants == "figures" or wish.above is not None or wish.below is not None:
        result = yield from amounts.gathered(
            question, wish, _documents(question, kind.documents), str(kind)
        )
    elif wish.wants == "count" and not kind.unknown:
        listed = library.fitting([results.listed(hit) for hit in kind.documents])
        result = library.showing(listed[: len(listed) * 9 // 10 + 1], kind.documents, note)
    else:
        note += " Their text is above."
        result = library.showing(_texts(question, kind.documents), kind.documents, note)
        result = yield from condensed(question, result, library.room, f"{kind.total} documents")
    if wish.wants == "count" and (kind.keywords or kind.unknown):
        warnings.append(f"What was counted is documents {kind or 'that seem to fit'}.")
    yield call, replace(result, warnings=(*result.warnings, *warnings))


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
        texts.append(text)
    return texts
