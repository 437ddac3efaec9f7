"""Routing: code makes the first calls of a turn, since a small model makes none or the wrong ones.

The model only fills in forms. A question that one document plainly answers needs none.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import date

from ragsql.agent import results
from ragsql.agent.library import Library
from ragsql.agent.routing import cues, documents, kinds, listing, tables
from ragsql.agent.routing.kinds import Kind
from ragsql.agent.routing.periods import period_in
from ragsql.agent.routing.question import Question, Steps, is_confident
from ragsql.agent.routing.wishes import Wish, wish_of
from ragsql.aliases import Json
from ragsql.errors import UsageError
from ragsql.models.chat import ChatModel, Notice, ToolCall

_LOOKED_AT = 10  # Hits, to tell whether the best one stands alone.
# Another document may be meant too if it has this share of the best score, or of its confidence.
_RIVAL_SCORE, _RIVAL_CONFIDENCE = 0.6, 0.9
_FEW = 2  # Documents that mention a thing. A table that has it is a better base for a total.
_BRIEF = 600  # Tokens. A period's passages are all shown for as long as they take no more.
_LANGUAGES = 3  # The commonest among the documents. A question is taken to be in one of them.


def question_of(
    text: str,
    history: list[Json],
    descriptions: Mapping[str, Json],
    library: Library,
    model: ChatModel,
    tools: Collection[str],
) -> Question:
    counts = sum((Counter(each["languages"]) for each in descriptions.values()), Counter[str]())
    languages = [code for code, _ in counts.most_common(_LANGUAGES)]
    ends = [day for each in descriptions.values() for day in each["dated"].values() if day]
    held = (date.fromisoformat(min(ends)), date.fromisoformat(max(ends))) if ends else None
    period = period_in(text, date.today(), held, languages)
    folders = [each["root"] + name for each in descriptions.values() for name in each["folders"]]
    return Question(text, history, period, languages, folders, library, model, tools)


def steps(question: Question, shown: Collection[int]) -> Steps:
    """A plain search is left out if it finds only parents that have just been `shown`."""
    try:
        yield from _routed(question, shown)
    except UsageError as error:  # Such as a table too large to query in time.
        yield Notice(f"Only searching, as {error}")
        plain = replace(question, period=None)
        yield from _searched(plain, plain.hits(plain.library.scope, k=plain.library.k))


def _routed(question: Question, shown: Collection[int]) -> Steps:
    library = question.library
    if "read" in question.tools and (named := documents.named_in(question)):
        yield from documents.read(question, named)
    elif "search" in question.tools:
        hits = question.hits(library.scope, k=max(_LOOKED_AT, library.k))
        is_sure = hits and is_confident(hits[0])
        if is_sure and (computed := tables.computed(question, hits[0], library.scope)):
            yield from computed
            return
        is_plain = not hits or _stands_alone(question, hits)
        if is_plain:  # The model would take longer to read the also-rans than the answer.
            hits = [
                hit for hit in hits[: library.k] if is_confident(hit) or _is_close(hit, hits[0])
            ]
        wanted = {hit["parent_id"] for hit in hits}
        if question.period or not (wanted and wanted.issubset(shown)):
            yield from (_searched if is_plain else _as_wished)(question, hits)


def _stands_alone(question: Question, hits: list[Json]) -> bool:
    """Whether one document fits, and a few of its passages are all that is asked for."""
    best = hits[0]
    has_rival = any(
        _is_close(hit, best) for hit in hits if hit["document_id"] != best["document_id"]
    )
    is_plain = is_confident(best) and not (has_rival or question.period)
    return is_plain and not documents.is_only_mentioned(question, best)


def _is_close(hit: Json, best: Json) -> bool:
    return bool(
        hit["score"] >= _RIVAL_SCORE * best["score"]
        or hit["confidence"] >= _RIVAL_CONFIDENCE * best["confidence"]
    )


def _as_wished(question: Question, hits: list[Json]) -> Steps:
    library = question.library
    may_read, may_list = (tool in question.tools for tool in ("read", "list_documents"))
    if may_read and not is_confident(hits[0]) and len(library.scope.hits(k=2)) == 1:
        yield from documents.read(question, hits[:1])  # As for "Summarise this".
        return
    wish = wish_of(question)
    meant = kinds.kinds_of(question, wish) if may_list and wish.wants != "fact" else []
    found = list({hit["document_id"]: hit for kind in meant for hit in kind.documents}.values())
    is_sure = bool(found) and all(kind.is_sure for kind in meant)
    is_mentioned = len(found) > is_confident(hits[0])  # By more than the best hit.
    is_comparing = may_read and (wish.is_comparing or len(meant) > 1) and wish.wants != "count"
    table = _table_meant(question, wish, meant, hits)
    if table and (computed := tables.computed(question, table, library.scope)):
        yield from computed
    elif is_comparing and len(found) == 2:
        yield from documents.side_by_side(question, found)
    elif may_read and wish.wants == "summary" and not (is_sure and found[1:]):
        yield from documents.summarised(question, found if is_sure else hits)
    elif is_sure and (wish.wants != "comparison" or meant[1:]):
        yield from listing.read(question, wish, meant)
    elif may_read and wish.wants == "comparison":
        yield from documents.compared(question)
    elif is_mentioned and (wish.said != "fact" or wish.wants in ("newest", "oldest")):
        # The answer to "how many" or "the last" may well be stated in one of them.
        if is_confident(hits[0]) and (wish.wants in ("count", "figures") or wish.said == "fact"):
            yield from _searched(question, hits[:1])
        yield from listing.read(question, wish, meant)
    else:
        yield from _searched(question, hits)


def _table_meant(
    question: Question, wish: Wish, meant: list[Kind], hits: list[Json]
) -> Json | None:
    """A hit in the table to query, unless documents of a kind are what the question is about."""
    library, is_sum = question.library, wish.wants in ("count", "figures")
    for kind in (kind for kind in meant if not kind.unknown):
        texts = [hit for hit in kind.documents if not library.tables_of(hit)]
        is_all_texts = kind.is_sure and not kind.keywords and len(texts) == len(kind.documents)
        if len(texts) > _FEW * is_sum or is_all_texts:
            return None
    if wish.wants in ("comparison", "summary") and any(
        documents.is_mentioned(question, hit) and not library.tables_of(hit) for hit in hits
    ):
        return None
    if library.tables_of(best := hits[0]):
        return None if is_confident(best) else best  # A confident one has been tried.
    if not (is_sum and library.tables):
        return None
    of_tables = library.scope.only([results.of_part(p) for t in library.tables for p in t.parts])
    having = of_tables.hits(query=" or ".join(wish.of), mode="keyword", k=1) if wish.of else []
    is_all_there_is = all(kind.unknown for kind in meant)
    return next(iter(having or (question.hits(of_tables, k=1) if is_all_there_is else [])), None)


def _searched(question: Question, hits: list[Json]) -> Steps:
    """A period may be that of a document or of what it tells, so the best of any date stays."""
    library, note = question.library, ""
    if question.period:
        dated = question.hits(question.in_period(library.scope), k=max(_LOOKED_AT, library.k))
        dated = dated[: max(library.k, len(library.fitting(dated, _BRIEF)))]
        note = "" if dated else f"No document is dated {question.period}."
        shown = {hit["parent_id"] for hit in dated}
        others = [hit for hit in hits[: 1 if dated else library.k] if hit["parent_id"] not in shown]
        hits = dated + others
    elif cues.NOW.search(question.text) and len({hit["dated"] for hit in hits[: library.k]}) > 1:
        hits = sorted(hits[: library.k], key=lambda hit: hit["dated"] or "", reverse=True)
        note = "The newest is first. Where they differ, it replaces the older ones."
    else:
        hits = hits[: library.k]
    yield ToolCall("search", {"query": question.text} | question.days), library.found(hits, note)
