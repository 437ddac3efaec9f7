"""Checking an answer against what the model was shown. It compares words, not meaning."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ragsql.models.chat import Message, Source

NO_SOURCE = "This answer has no source in the documents."

_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
_CITATION = re.compile(
    r"(?P<code>\b[A-Za-z_]\w*|= ?)?\[(?P<numbers>\d{1,6}(?:, ?\d{1,6})*)\](?!\()"
)
_FIGURE = re.compile(r"\d+(?:[.,]\d+)*")
_LIST_NUMBER = re.compile(r"^[^\S\n]*\d+[.)]\s", re.MULTILINE)
# Short words say little in any language, unless they are acronyms or ideographs.
_WORD = re.compile(r"[^\W\d\u2e80-\uffff]{4,}|[A-Z]{2,3}|(?=\w)[\u2e80-\uffff]")
_SENTENCE_END = re.compile(r"(?<=[.!?。])\s+|\n+")


def check(answer: str, seen: Sequence[Message]) -> tuple[tuple[Source, ...], tuple[str, ...]]:
    """The answer's sources, and the reasons to doubt it."""
    asked = max(i for i, message in enumerate(seen) if message.role == "user")
    shown = {s.number: s for message in seen for s in reversed(message.sources)}
    latest_first = list(dict.fromkeys(s for m in reversed(seen) for s in m.sources))
    claims, numbers = _without_citations(answer, latest_first)
    cited = [shown[number] for number in numbers if number in shown]
    matched = _matched(claims, seen[asked].content, cited, latest_first)
    sources = [replace(source, cited=True) for source in cited] + matched

    warnings = [f"[{n}] is no passage that the model was shown." for n in numbers if n not in shown]
    figures = _unknown_figures(claims, seen)
    if _new_figures(claims, [message for message in seen if message.tool != "calculate"]):
        figures += _unknown_operands(seen, asked)  # Only now does the answer rest on a sum.
    if figures:
        warnings.append(f"Not in any passage or tool result: {', '.join(dict.fromkeys(figures))}.")
    if not (sources or any(map(_is_other_evidence, seen[asked:]))):
        warnings.append(NO_SOURCE)
    return tuple(sources), tuple(warnings)


def _without_citations(answer: str, shown: Iterable[Source]) -> tuple[str, list[int]]:
    quotable = "\n".join([*_CODE.findall(answer), *(source.content for source in shown)])
    numbers: list[int] = []

    def take(citation: re.Match[str]) -> str:
        code = citation["code"] or ""
        if code.startswith("=") or (code and citation[0] in quotable):  # a = [1], or argv[1].
            return citation[0]
        numbers.extend(map(int, citation["numbers"].split(",")))
        return code

    prose = _CITATION.sub(take, _CODE.sub(lambda code: code[0].replace("[", " "), answer))
    return _LIST_NUMBER.sub("", prose), list(dict.fromkeys(numbers))


def _matched(
    claims: str, question: str, cited: Sequence[Source], shown: Sequence[Source]
) -> list[Source]:
    """For each sentence that no cited passage bears out, the passage that does.

    What counts is what it adds to the question: "I can't find X" shares X with a passage on X.
    """
    terms = {source: _terms(_text(source)) for source in [*cited, *shown]}
    matched = {}
    known, asked = set[str]().union(*terms.values()), _terms(question)
    for sentence in map(_terms, _SENTENCE_END.split(claims)):
        # A figure that no passage has may be a sum, and gets a warning of its own.
        sentence -= {term for term in sentence - known if term[0].isdigit()}
        added = sentence - asked or sentence
        fitting = [
            source
            for source, held in terms.items()
            if sentence and (len(added & held) >= len(added) / 2 or _is_echoed(added, held))
        ]
        if fitting and not any(source in cited for source in fitting):
            best = max(fitting, key=lambda s: (len(added & terms[s]), len(sentence & terms[s])))
            matched[best.number] = best
    return list(matched.values())


def _is_echoed(added: set[str], held: set[str]) -> bool:
    """A figure bears out a sentence, however many words of its own surround it."""
    figures = {term for term in added if term[0].isdigit()}
    return bool(figures) and figures <= held


def _is_other_evidence(message: Message) -> bool:
    """Such as a count, a sum or a list of files."""
    return message.tool not in (None, "search") and not message.failed and not message.sources


def _new_figures(claims: str, seen: Sequence[Message]) -> list[str]:
    known = {
        spelling
        for message in seen
        if message.role != "assistant"
        for text in [_text(source) for source in message.sources] or [message.content]
        for figure in _FIGURE.findall(text)
        for spelling in (_digits(figure), *map(_digits, re.split("[.,]", figure)))
    }
    return [figure for figure in _FIGURE.findall(claims) if _digits(figure) not in known]


def _unknown_figures(claims: str, seen: Sequence[Message]) -> list[str]:
    """A small whole number may be a count, or have been a word."""
    return [figure for figure in _new_figures(claims, seen) if len(figure) > 1]


def _unknown_operands(seen: Sequence[Message], asked: int) -> list[str]:
    """Figures that the model made up for this turn's sums. A percentage needs its 100."""
    return [
        figure
        for i in range(asked, len(seen))
        if seen[i].tool == "calculate" and not seen[i].failed
        for figure in _unknown_figures(seen[i].content.partition(" = ")[0], seen[:i])
        if figure != "100"
    ]


def _digits(figure: str) -> str:
    """In one spelling, so that 1,200.50 equals 1200.5 and 1.200,5, and 0.15 equals 15%."""
    short = re.sub(r"[.,]00?$|(?<=[.,]\d)0$", "", figure)
    return re.sub("[.,]", "", short).lstrip("0") or "0"


def _text(source: Source) -> str:
    parts = (source.uri.rpartition("/")[2], source.page, source.title, source.heading)
    return " ".join([*(str(part) for part in parts if part), source.content])


def _terms(text: str) -> set[str]:
    # Four letters stand in for a stem, in any language.
    return {word[:4].lower() for word in _WORD.findall(text)} | {
        *map(_digits, _FIGURE.findall(text))
    }
