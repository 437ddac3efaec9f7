"""Finding the passages that an answer rests on. It compares words, not meaning."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ragsql.agent.citations import citations, without_citations
from ragsql.agent.passages import file_name, is_doubtful
from ragsql.models.chat import Message, Source

NO_SOURCE = "This answer has no source in the documents."
DOUBTFUL = "This answer rests only on passages that may not be about the question."

_FIGURE = re.compile(r"\d+(?:[.,]\d+)*")
_TELLING = 3  # Digits. A shorter figure is in many passages by chance.
_LIST_NUMBER = re.compile(r"^[^\S\n]*\d+[.)]\s", re.MULTILINE)
# Short words say little in any language, unless they are acronyms or ideographs.
_WORD = re.compile(r"[^\W\d\u2e80-\uffff]{4,}|[A-Z]{2,3}|(?=\w)[\u2e80-\uffff]")
_SENTENCE_END = re.compile(r"(?<=[.!?。])\s+|\n+")


def check(
    answer: str, seen: Sequence[Message], added_up: Sequence[Source] = ()
) -> tuple[tuple[Source, ...], tuple[str, ...]]:
    """The answer's sources, and the reasons to doubt it."""
    asked = max(i for i, message in enumerate(seen) if message.role == "user")
    shown = {s.number: s for message in seen for s in reversed(message.sources)}
    latest_first = list(dict.fromkeys(s for m in reversed(seen) for s in m.sources))
    quotable = [seen[asked].content, *(source.content for source in latest_first)]
    numbers = dict.fromkeys(n for citation in citations(answer, quotable) for n in citation.numbers)
    claims = _LIST_NUMBER.sub("", without_citations(answer, quotable))
    cited = [shown[number] for number in numbers if number in shown]
    sources = {source.number: replace(source, cited=True) for source in cited}
    computed = [*added_up, *(s for message in seen[asked:] for s in message.sources if s.query)]
    for source in [*_matched(claims, seen[asked].content, cited, latest_first), *computed]:
        sources.setdefault(source.number, source)

    warnings = [f"[{n}] is no passage that the model was shown." for n in numbers if n not in shown]
    if not (sources or any(map(_is_other_evidence, seen[asked:]))):
        warnings.append(NO_SOURCE)
    if sources and all(map(is_doubtful, sources.values())):
        warnings.append(DOUBTFUL)
    stale = {file_name(source.uri): source.stale for source in sources.values() if source.stale}
    warnings += [f"{name} may be out of date: {reason}" for name, reason in stale.items()]
    return tuple(sources.values()), tuple(warnings)


def _matched(
    claims: str, question: str, cited: Sequence[Source], shown: Sequence[Source]
) -> list[Source]:
    """For each sentence that no cited passage bears out, the passage that does.

    What counts is what it adds to the question: "I can't find X" shares X with a passage on X.
    """
    held_by = {source: terms(_text(source)) for source in [*cited, *shown]}
    matched = {}
    known, asked = set[str]().union(*held_by.values()), terms(question)
    for sentence in map(terms, _SENTENCE_END.split(claims)):
        # A figure that no passage has may be a sum, and gets a warning of its own.
        sentence -= {term for term in sentence - known if term[0].isdigit()}
        added = sentence - asked or sentence
        fitting = [
            source
            for source, held in held_by.items()
            if sentence and (len(added & held) >= len(added) / 2 or _is_echoed(added, held))
        ]
        if fitting and not any(source in cited for source in fitting):
            best = max(fitting, key=lambda s: (len(added & held_by[s]), len(sentence & held_by[s])))
            matched[best.number] = best
        elif not fitting:  # It may set the figures of several passages against each other.
            for figure in (term for term in added if term.isdigit() and len(term) >= _TELLING):
                holder = next(source for source, held in held_by.items() if figure in held)
                matched.setdefault(holder.number, holder)
    return list(matched.values())


def _is_echoed(added: set[str], held: set[str]) -> bool:
    """A figure bears out a sentence, however many words of its own surround it."""
    figures = {term for term in added if term[0].isdigit()}
    return bool(figures) and figures <= held


def _is_other_evidence(message: Message) -> bool:
    """Such as a count, a sum or a list of files."""
    is_plain = message.tool not in (None, "search") and not message.sources
    return (is_plain or message.tool == "list_documents") and not message.failed


def _digits(figure: str) -> str:
    """In one spelling, so that 1,200.50 equals 1200.5 and 1.200,5, and 0.15 equals 15%."""
    short = re.sub(r"[.,]00?$|(?<=[.,]\d)0$", "", figure)
    return re.sub("[.,]", "", short).lstrip("0") or "0"


def _text(source: Source) -> str:
    parts = (source.uri.rpartition("/")[2], source.page, source.title, source.heading)
    return " ".join([*(str(part) for part in parts if part), source.content])


def terms(text: str) -> set[str]:
    # Four letters stand in for a stem, in any language.
    return {word[:4].lower() for word in _WORD.findall(text)} | {
        *map(_digits, _FIGURE.findall(text))
    }
