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
from ragsql.agent.routing.redating import in_period, redated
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
        is_table = hits and _is_plainly_a_table(question, hits[0])
        if is_table and (computed := tables.computed(question, hits[0], library.scope)):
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


def _is_plainly_a_table(question: Question, best: Json) -> bool:
    """A value that fills its rows may put a table ahead of a text that has as many of the words."""
    library = question.library
    if not (is_confident(best) and library.tables_of(best)):
        return False
    others = question.hits(library.scope, k=_LOOKED_AT, distinct="document")
    texts = (hit for hit in others if not library.tables_of(hit))
    return all(question.words_in(hit) < question.words_in(best) for hit in texts)


def _stands_alone(question: Question, hits: list[Json]) -> bool:
    """Whether one document fits, and a few of its passages are all that is asked for."""
    best = hits[0]
    has_rival = any(
        _is_close(hit, best) for hit in hits if hit["document_id"] != best["document_id"]
    )
    if has_rival or question.period or question.library.tables_of(best):
        return False
    return is_confident(best) and not documents.is_only_mentioned(question, best)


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
    is_comparing = may_read and (wish.is_comparing or len(meant) > 1) and wish.wants != "count"
    named = found if is_sure or question.period else hits
    table = None if _are_texts_meant(question, wish, meant) else _table(question, wish, meant, hits)
    if table and (computed := tables.computed(question, table, library.scope)):
        yield from computed
    elif is_comparing and len(found) == 2:
        yield from documents.side_by_side(question, found)
    elif may_read and wish.wants == "summary" and named and not (is_sure and found[1:]):
        yield from documents.summarised(question, named)
    elif is_sure and (wish.wants != "comparison" or meant[1:]):
        yield from listing.read(question, wish, meant)
    elif may_read and wish.wants == "comparison":
        yield from documents.compared(question)
    elif _are_mentions_meant(question, wish, found, hits[0]):
        # The answer to "how many" or "the last" may well be stated in one of them.
        if is_confident(hits[0]) and (wish.is_sum or wish.said == "fact") and not meant[0].tests:
            yield from _searched(question, hits[:1])
        yield from listing.read(question, wish, meant)
    else:
        yield from _searched(question, hits)


def _are_mentions_meant(question: Question, wish: Wish, found: list[Json], best: Json) -> bool:
    """Whether to read all that only mention a thing. "The largest" in an article is one fact."""
    is_several = wish.said != "fact" or wish.wants in ("newest", "oldest")
    if len(found) <= is_confident(best):
        return False
    return (is_several and len(found) > 1) or listing.are_short(question, found)


def _are_texts_meant(question: Question, wish: Wish, meant: list[Kind]) -> bool:
    for kind in (k for k in meant if not k.unknown and (k.is_named or wish.wants != "figures")):
        texts = [hit for hit in kind.documents if not question.library.tables_of(hit)]
        is_all_texts = kind.is_sure and not kind.keywords and len(texts) == len(kind.documents)
        if len(texts) > _FEW * wish.is_sum or is_all_texts:
            return True
    return False


def _table(question: Question, wish: Wish, meant: list[Kind], hits: list[Json]) -> Json | None:
    """A hit in the table that has most of the question's words, if one is to be queried."""
    library = question.library
    if not library.tables or _is_plainly_a_table(question, hits[0]):  # That has been tried.
        return None
    if wish.wants in ("comparison", "summary") and any(
        documents.is_mentioned(question, hit) and not library.tables_of(hit) for hit in hits
    ):
        return None
    of_tables = library.scope.only([results.of_part(p) for t in library.tables for p in t.parts])
    found = question.hits(of_tables, k=_LOOKED_AT, distinct="document")
    if not (table := max(found, key=question.words_in, default=None)):
        return None
    texts = [hit for kind in meant for hit in kind.documents if not library.tables_of(hit)]
    if wish.is_sum and question.words_in(table):
        return table
    if wish.said in ("count", "figures") and all(k.unknown or not k.is_named for k in meant):
        return table  # No document has what is asked for, so a table may under other words.
    is_ahead = all(question.words_in(hit) < question.words_in(table) for hit in texts)
    has_most_words = 2 * question.words_in(table) > len(question.words)
    is_asked = library.tables_of(hits[0]) or (meant and has_most_words)
    return table if is_ahead and is_asked else None


def _searched(question: Question, hits: list[Json]) -> Steps:
    """A period may be that of a document or of what it tells, so the best of any date stays."""
    library, note, count = question.library, "", len(hits)
    if question.period:
        hits = hits + question.hits(question.in_period(library.scope), k=max(_LOOKED_AT, library.k))
    found = redated(question, hits)
    hits = found[:count]
    if question.period:
        dated = in_period(question, found)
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
