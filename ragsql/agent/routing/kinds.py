"""Which documents a question is about, as in "the invoices" or "mail from the bank in May"."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice, product

from ragsql.agent.figures.words import ENGLISH
from ragsql.agent.passages import defused, file_name
from ragsql.agent.results import there_are
from ragsql.agent.routing import cues
from ragsql.agent.routing.periods import is_about_time
from ragsql.agent.routing.question import Question, are_alike, has_alike, words_of
from ragsql.agent.routing.redating import in_period, redated
from ragsql.agent.routing.wishes import Wish
from ragsql.agent.scope import Scope
from ragsql.aliases import Json
from ragsql.filters import comparison, containing
from ragsql.settings import WORTH_SHOWING

MOST_READ = 1000  # Documents that code counts or adds up: as many as one search gives.
MOST_SHOWN = 100  # Those that the model reads.

_MOST_KINDS = 4
_CANDIDATES = 30
_ANY = ("document", "file")
_MAIL = ("mail", "email", "message", "letter")
_SAID_AS = {"sender": "sender|from|by", "recipients": "recipients?|to", "author": "author|by"}
_FREE_TEXT = ("title", "subject", "description")  # A word there is also in the keyword index.
_LONGEST_NAME = 80


@dataclass
class Kind:
    """The documents that a question means. Each of its words is a test, if one can be found."""

    scope: Scope
    tests: list[str] = field(default_factory=list)  # In words.
    keywords: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    is_named: bool = False  # By more than a period.
    keyed: int = 0  # Words that the question itself puts under a key.
    documents: list[Json] = field(default_factory=list)
    total: int = 0
    is_exact: bool = True  # Or else there may be more than `total`.

    @property
    def size(self) -> str:
        return str(self.total) if self.is_exact else f"at least {self.total}"

    @property
    def count(self) -> str:
        """As a sentence."""
        if self.is_exact:
            return there_are(self.total, self)
        return f"There are {self.size} documents {self}."

    @property
    def is_sure(self) -> bool:
        """Whether more than a mention of its words makes a document one of this kind."""
        return bool(self.tests) and not self.unknown

    def add(self, said: str, tree: Json) -> None:
        self.scope = self.scope.having(tree)
        self.tests += [said] * (said not in self.tests)

    def __str__(self) -> str:
        having = [f'with "{" ".join(self.keywords)}"'] * bool(self.keywords)
        return defused(", ".join([*self.tests, *having]))


def kinds_of(question: Question, wish: Wish) -> list[Kind]:
    """One, or each of those that are to be set against each other."""
    periods = question.period.each if question.period and wish.wants != "all" else [question.period]
    named = [(of, words) for of in wish.of if (words := _telling_words(question, wish, of))]
    named = named or [(question.text, _own_words(question, wish))]
    kinds = [
        _kind(replace(question, period=period), wish, of, words)
        for (of, words), period in islice(product(named, periods), _MOST_KINDS)
    ]
    return list({str(kind): kind for kind in kinds}.values())


def _own_words(question: Question, wish: Wish) -> list[str]:
    """The question's, for when the model names no kind. "Documents" are of any kind."""
    if any(has_alike(word, _ANY) for of in wish.of for word in words_of(of)):
        return []
    return [word for word in _telling_words(question, wish, question.text) if not cues.is_cue(word)]


def _kind(question: Question, wish: Wish, of: str, words: list[str]) -> Kind:
    query = " ".join(words)
    # No index has the names of folders, so a word that names one is tried as that first.
    folders = [
        name
        for name in dict.fromkeys(map(file_name, sorted(question.folders, key=len, reverse=True)))
        if any(has_alike(word, words_of(name)) for word in words)
    ]
    readings = (_reading(question, of, words, folder) for folder in [*folders[:2], None])
    kind = min(readings, key=lambda kind: (len(kind.unknown), -kind.keyed))
    if wish.of and not cues.NEGATION.search(question.text):
        _add_values_said(question, wish, kind)
        _add_names_said(question, wish, kind)
    request: Json = {"query": " ".join(kind.keywords), "mode": "keyword"}
    kind.is_named = bool(kind.tests or kind.keywords)
    if is_unbounded := kind.unknown and not (kind.is_named or question.period):
        request = {"query": query, "min_confidence": WORTH_SHOWING}
    most = MOST_READ if wish.is_sum and not is_unbounded else MOST_SHOWN
    request |= {"sort": {"key": "dated", "descending": wish.wants != "oldest"}, "k": most}
    found = question.in_period(kind.scope).find(**request)
    of_any_date = kind.scope.hits(**request) if question.period else []
    as_stored = found["hits"] + of_any_date
    hits = in_period(question, as_written := redated(question, as_stored))
    hits.sort(key=lambda hit: hit["dated"] or "", reverse=wish.wants != "oldest")
    kind.tests += [f"dated {question.period}"] * bool(question.period)
    # A table has the words of many kinds.
    texts = [hit for hit in hits if not question.library.tables_of(hit)]
    hits = texts if texts and (kind.keywords or is_unbounded) else hits
    kind.documents, kind.total = hits[:most], found["matches"] - len(found["hits"]) + len(hits)
    # If files go by the day at their head, any that was not looked at may be of the period.
    kind.is_exact = found["counts_exact"] and (len(of_any_date) < most or as_written == as_stored)
    if wish.last:
        kind.documents = kind.documents[: wish.last]
        kind.is_exact |= kind.total >= wish.last
        kind.total = min(kind.total, wish.last)
        kind.tests.insert(0, "that are the newest")
    return kind


def _telling_words(question: Question, wish: Wish, of: str) -> list[str]:
    """Those that the user said too, less stop words, times, bounds and orders."""
    said = words_of(question.in_context)
    orders = (cues.NEWEST, cues.LAST, cues.OLDEST, *[cues.FIRST] * (wish.wants == "oldest"))
    for cue in (*orders, cues.TOTAL, cues.EXTREME, cues.LISTING, cues.TIME):
        of = cue.sub(" ", of)
    bounds = [str(bound) for bound in (wish.above, wish.below, wish.last) if bound is not None]
    years = question.period.years if question.period else ()
    return [
        word
        for word in question.telling(of)
        if has_alike(word, said)
        and not has_alike(word, (*_ANY, *bounds, *years))
        and not (wish.last and word in ENGLISH)
        and not (question.period and is_about_time(word, question.languages))
    ]


def _reading(question: Question, of: str, words: list[str], folder: str | None) -> Kind:
    """The best document of the kind shows what each word means: a folder, a value or a keyword."""
    library, left = question.library, list(words)
    kind, query = Kind(library.scope), {"query": " ".join(words), "distinct": "document"}
    if folder:
        kind.add(*_in_folder(folder))
    candidates = kind.scope.hits(**query, k=_CANDIDATES) if words else []
    for key, word, values in _keyed(f"{question.text} {of}", words, candidates):
        tests = [containing(key, word), comparison(key, "in", *values)]
        kind.add(f'with {key} "{word}"', {"or": tests})
        kind.keyed += 1
        names = (n for hit in candidates for k, n, v in _values(hit) if k == key and v in values)
        if any(word not in words_of(name) for name in names):  # Many people write from noreply@.
            kind.keywords.append(word)
        left = [other for other in left if other != word and not are_alike(other, key.lower())]
        candidates = kind.scope.hits(**query, k=library.k)
    texts = [hit for hit in candidates[: library.k] if not library.tables_of(hit)]
    best = (texts or candidates)[:1]
    for word in left:
        if best and (test := next(_tests(word, best[0], question), None)):
            kind.add(*test)
        elif best and kind.scope.only(best).hits(query=word, mode="keyword", k=1):
            kind.keywords.append(word)
        elif test := next((t for hit in candidates for t in _tests(word, hit, question)), None):
            kind.add(*test)
        elif len(word) > 2 or not word.isalpha() or max(map(len, words)) <= 2:
            kind.unknown.append(word)
    return kind


def _add_values_said(question: Question, wish: Wish, kind: Kind) -> None:
    """The model may leave out a value that the question has in full, such as a status."""
    left = set(words_of(question.text)).difference(words_of(" ".join(wish.of)))
    if kind.unknown:
        return
    said: dict[str, dict[str, str]] = {}
    for hit in kind.scope.hits(query=" ".join(kind.keywords), mode="keyword", k=MOST_SHOWN):
        for key, name, value in _values(hit):
            if len(name) > 2 and name[0].isalpha() and left.issuperset(words_of(name)):
                said.setdefault(key, {})[value] = name
    for key, names in sorted(said.items(), key=lambda item: item[0] != "sender")[:1]:
        kind.add(f'with {key} "{" or ".join(names.values())}"', comparison(key, "in", *names))


def _add_names_said(question: Question, wish: Wish, kind: Kind) -> None:
    """It may also leave out a person or a place, which some documents of the kind have."""
    names = " ".join(word for word in re.findall(r"(?<=\w )\w+", question.text) if word.istitle())
    taken = words_of(" ".join([*wish.of, *kind.tests, *kind.keywords]))
    for name in _telling_words(question, wish, names):
        query = " ".join([*kind.keywords, name])
        if not has_alike(name, taken) and kind.scope.hits(query=query, mode="keyword", k=1):
            kind.keywords.append(name)


def _in_folder(name: str) -> tuple[str, Json]:
    """In any folder of this name, as each year or client may have its own `invoices`."""
    return f"in {name}/", {"or": [containing("uri", name, at) for at in ("{}/%", "%/{}/%")]}


def _keyed(said: str, words: list[str], hits: list[Json]) -> Iterator[tuple[str, str, list[str]]]:
    """The words that follow a key's name, as in "from the bank", with the values that they name."""
    held: dict[str, dict[str, list[str]]] = {}
    for key, name, value in {named for hit in hits for named in _values(hit)}:
        for word in words_of(name):
            held.setdefault(key, {}).setdefault(word, []).append(value)
    for key, values in sorted(held.items()):
        pattern = rf"(?i)\b(?:{_SAID_AS.get(key, re.escape(key))})\b((?:\W+\w+){{1,3}})"
        following = words_of(" ".join(re.findall(pattern, said)))
        yield from ((key, w, sorted(values[w])) for w in following if w in words and w in values)


def _tests(word: str, hit: Json, question: Question) -> Iterator[tuple[str, Json]]:
    """The tests that a word may stand for, and that this document passes."""
    if "sender" in hit["metadata"] and has_alike(word, _MAIL):
        yield "that are mail", {"not": comparison("sender", "is null")}
    *folders, name = hit["uri"].split("/")
    yield from (_in_folder(one) for one in reversed(folders) if has_alike(word, words_of(one)))
    if are_alike(word, suffix := name.rpartition(".")[2].lower()) and "." in name:
        yield f"of the format {suffix}", comparison("format", "in", suffix)
    asked = set(words_of(question.in_context))
    for key, name, value in sorted(_values(hit), key=lambda named: named[0] != "sender"):
        if word in words_of(name) and (key == "sender" or set(words_of(name)) <= asked):
            yield f'with {key} "{name}"', comparison(key, "in", value)


def _values(hit: Json) -> Iterator[tuple[str, str, str]]:
    """Each key with a value, and what people call that value: an address, by its owner's name."""
    for key, given in hit["metadata"].items():
        for value in given if isinstance(given, list) else [given]:
            if isinstance(value, str) and key.lower() not in _FREE_TEXT:
                before, address, _ = hit["content"].lower().partition(f"<{value.lower()}>")
                name = re.split(r"[:>\n]", before[-_LONGEST_NAME:])[-1].strip(' ,"')
                yield key, name if address and name else value, value
