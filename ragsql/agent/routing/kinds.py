"""Questions about all the documents of a kind: how many, which ones, the newest."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ragsql.agent import results
from ragsql.agent.figures.reading import values_in
from ragsql.agent.passages import defused, file_name
from ragsql.agent.routing import amounts
from ragsql.agent.routing.parts import condensed
from ragsql.agent.routing.periods import is_about_time
from ragsql.agent.routing.question import Question, Steps, are_alike, words_of
from ragsql.agent.routing.wishes import Wish
from ragsql.agent.scope import Scope
from ragsql.aliases import Json
from ragsql.filters import comparison, containing
from ragsql.models.chat import ToolCall
from ragsql.settings import WORTH_SHOWING
from ragsql.storage.queries.catalog import plain

MOST_READ = 100  # Documents.

_MOST_KINDS = 4
_CANDIDATES = 30
_SHORT = 500  # Tokens. A longer document is known by its best passage.
_ANY = ("document", "file")
_MAIL = ("mail", "email", "message")
_FREE_TEXT = ("title", "subject", "description")  # A word there is also in the keyword index.
_ADDRESS = re.compile(r"<[^<>]*>")


@dataclass
class Kind:
    """The documents that a question means. Each of its words is a test, if one can be found."""

    scope: Scope
    tests: list[str] = field(default_factory=list)  # In words.
    keywords: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    documents: list[Json] = field(default_factory=list)
    total: int = 0

    def add(self, said: str, tree: Json) -> None:
        self.scope = self.scope.having(tree)
        self.tests += [said] * (said not in self.tests)

    def __str__(self) -> str:
        having = [f'with "{" ".join(self.keywords)}"'] * bool(self.keywords)
        return defused(", ".join([*self.tests, *having]))


def kinds_of(question: Question, wish: Wish) -> list[Kind]:
    """One, or each of those that are to be set against each other."""
    named = wish.of.split(" or ")[:_MOST_KINDS]
    return [_kind(question, wish.model_copy(update={"of": of})) for of in named]


def _kind(question: Question, wish: Wish) -> Kind:
    words = _telling_words(question, wish)
    query = " ".join(words)
    # No index has the names of folders, so a word that names one is tried as that first.
    folders = [
        folder
        for folder in sorted(question.folders, key=len, reverse=True)
        if any(are_alike(word, name) for word in words for name in words_of(file_name(folder)))
    ]
    readings = (_reading(question, wish, words, folder) for folder in [*folders[:2], None])
    kind = min(readings, key=lambda kind: len(kind.unknown))
    if question.period:
        kind.tests.append(f"dated {question.period}")
    scope = question.in_period(kind.scope)
    sort = {"key": "dated", "descending": wish.wants != "oldest"}
    by_words = {"query": " ".join(kind.keywords), "mode": "keyword"}
    is_unbounded = kind.unknown and not (kind.tests or kind.keywords)
    found = scope.find(**{"query": query} if is_unbounded else by_words, sort=sort, k=MOST_READ)
    # A table has the words of many kinds.
    texts = [hit for hit in found["hits"] if not question.library.tables_of(hit)]
    kind.documents = texts if texts and (kind.keywords or is_unbounded) else found["hits"]
    kind.total = found["matches"] - (len(found["hits"]) - len(kind.documents))
    if wish.last and wish.last in values_in(question.text):
        kind.documents = kind.documents[: wish.last]
        kind.total = len(kind.documents)
        kind.tests.insert(0, "that are the newest")
    return kind


def read(question: Question, wish: Wish, kind: Kind) -> Steps:
    library = question.library
    call = ToolCall("list_documents", {"words": " ".join(kind.keywords)} | question.days)
    if (
        kind.documents
        and wish.wants in ("newest", "oldest")
        and not (wish.last and wish.last == kind.total > 1)
    ):
        first = kind.documents[: library.k]
        chosen = [hit for hit in first if kind.unknown or hit["dated"] == first[0]["dated"]]
        note = f"That is the {wish.wants} document {kind}." * (len(chosen) == 1)
        yield call, library.showing(_texts(question, chosen), chosen, note)
        return

    note, warnings = f"There are {kind.total} documents {kind}.", []
    if kind.unknown:
        note = f'These are the documents {kind}. None has the words "{" ".join(kind.unknown)}".'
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
        result = library.showing(_texts(question, kind.documents), kind.documents, note)
        result = yield from condensed(question, result, library.room, f"{kind.total} documents")
    if wish.wants == "count" and (kind.keywords or kind.unknown):
        warnings.append(f"What was counted is documents {kind or 'that seem to fit'}.")
    yield call, replace(result, warnings=(*result.warnings, *warnings))


def _telling_words(question: Question, wish: Wish) -> list[str]:
    """Those that the user said too, less stop words, times and bounds."""
    said = words_of(question.in_context)
    of = wish.of or question.text
    telling = words_of(" ".join(question.library.scope.collections[0].matching_words(of, of)))
    bounds = [f"{bound:g}" for bound in (wish.above, wish.below) if bound is not None]
    years = (
        [str(day.year) for days in question.period.parts for day in days] if question.period else []
    )
    return [
        word
        for word in telling
        if any(are_alike(word, other) for other in said)
        and not any(are_alike(word, other) for other in (*_ANY, *bounds, *years))
        and not (question.period and is_about_time(word, question.languages))
    ]


def _reading(question: Question, wish: Wish, words: list[str], folder: str | None) -> Kind:
    """The best document of the kind shows what each word means: a folder, a value or a keyword."""
    library, left = question.library, list(words)
    kind, query = Kind(library.scope), {"query": " ".join(words), "distinct": "document"}
    if folder:
        kind.add(*_in_folder(folder))
    candidates = kind.scope.hits(**query, k=_CANDIDATES) if words else []
    for key, word in _keyed(f"{question.text} {wish.of}", words, candidates):
        kind.add(f'with {key} "{word}"', containing(key, word))
        left = [other for other in left if other != word and not are_alike(other, plain(key))]
        candidates = kind.scope.hits(**query, k=library.k)
    texts = [hit for hit in candidates[: library.k] if not library.tables_of(hit)]
    best = (texts or candidates)[:1]
    for word in left:
        if best and (test := next(_tests(word, best[0], question), None)):
            kind.add(*test)
        elif best and kind.scope.only(best).hits(query=word, mode="keyword", k=1):
            kind.keywords.append(word)
        else:
            kind.unknown.append(word)
    return kind


def _in_folder(folder: str) -> tuple[str, Json]:
    return f"in {file_name(folder)}/", containing("uri", folder, "{}/%")


def _keyed(said: str, words: list[str], hits: list[Json]) -> Iterator[tuple[str, str]]:
    """The words that follow a key's name, as in "from the bank", and that it has as values."""
    held = {(key, word) for hit in hits for key, value in _values(hit) for word in words_of(value)}
    for key in sorted({key for key, _ in held}):
        pattern = rf"(?i)\b{re.escape(key)}\b((?:\W+\w+){{1,3}})"
        following = words_of(" ".join(re.findall(pattern, said)))
        yield from ((key, word) for word in following if word in words and (key, word) in held)


def _tests(word: str, hit: Json, question: Question) -> Iterator[tuple[str, Json]]:
    """The tests that a word may stand for, and that this document passes."""
    if "from" in hit["metadata"] and any(are_alike(word, other) for other in _MAIL):
        yield "that are mail", {"not": comparison("from", "is null")}
    *folders, name = hit["uri"].split("/")
    for depth, folder in reversed(list(enumerate(folders, 1))):
        if any(are_alike(word, other) for other in words_of(folder)):
            yield _in_folder("/".join(folders[:depth]))
    if are_alike(word, suffix := name.rpartition(".")[2].lower()) and "." in name:
        yield f"of the format {suffix}", comparison("format", "in", suffix)
    asked = words_of(question.in_context)
    for key, value in sorted(_values(hit), key=lambda pair: pair[0] != "from"):
        name = _ADDRESS.sub("", value).strip(' "')
        if word in words_of(name) and (key == "from" or set(words_of(name)) <= set(asked)):
            is_whole = name == value and key != "from"
            yield f'with {key} "{name}"', containing(key, name, "{}" if is_whole else "%{}%")


def _values(hit: Json) -> Iterator[tuple[str, str]]:
    for key, value in hit["metadata"].items():
        items = value if isinstance(value, list) else [value]
        if key.lower() not in _FREE_TEXT:
            yield from ((key, item) for item in items if isinstance(item, str))


def _texts(question: Question, hits: list[Json]) -> list[Json]:
    return [passage for text in _documents(question, hits) for passage in text]


def _documents(question: Question, hits: list[Json]) -> list[list[Json]]:
    """The passages that stand for each: all of a short one, or the one that fits best."""
    library, texts = question.library, []
    for hit in (hit for hit in hits if hit["parent_id"]):
        text = library.scope.around(hit["parent_id"])
        if library.size(text) > _SHORT:
            best = question.hits(library.scope.only([hit]), k=1)
            text = [passage | {"confidence": WORTH_SHOWING} for passage in best]
        texts.append(text)
    return texts
