"""Checking an answer against what the model was shown. It compares words, not meaning."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ragsql.models.chat import Message, Source

_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
_CITATION = re.compile(r"(?P<name>[A-Za-z_]\w*)?\[(?P<numbers>\d{1,6}(?:, ?\d{1,6})*)\](?!\()")
_FIGURE = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")
_LIST_NUMBER = re.compile(r"^\s*\d+[.)]\s", re.MULTILINE)
_WORD = re.compile(r"[^\W\d\u2e80-\uffff]{4,}|(?=\w)[\u2e80-\uffff]")
_FILLER = re.compile(
    r"\b(?:according|answer|based|documents?|passages?|from|have|that|there|they|this|with|your)\b"
)
_SUBJECT = re.compile(r"\b(?:an?|the|how many) ([a-z]{4,})\b", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[.!?。])\s+|\n+")
_DECLINES = re.compile(
    r"\b(?:documents?|passages?) (?:do|does)(?: not|n't)|\bno information\b"
    r"|\bno (?:[\w-]+ ){0,4}mention(?:ed)?\b"
    r"|\bnot (?:mentioned|specified|stated)\b|\b(?:could not|couldn't|cannot|can't) find\b",
    re.IGNORECASE,
)


def declines(answer: str) -> bool:
    """Whether it says that the documents hold no answer."""
    return bool(_DECLINES.search(answer))


def check(answer: str, seen: Sequence[Message]) -> tuple[tuple[Source, ...], tuple[str, ...]]:
    """The answer's sources, and the reasons to doubt it."""
    shown = _shown(seen)
    claims, numbers = _without_citations(answer, shown.values())
    sources = [replace(shown[number], cited=True) for number in numbers if number in shown]
    warnings = [f"[{n}] is no passage that the model was shown." for n in numbers if n not in shown]
    matched = _matched(claims, list(shown.values()))
    uncited = [source.number for source in matched if source.number not in numbers]
    doubtful = [s.number for s in sources if shown[s.number] not in matched]
    if uncited and doubtful:
        warnings.append(f"It cites [{doubtful[0]}], but its wording is that of [{uncited[0]}].")
    sources = sources or matched
    # A small whole number may have been a word in the question.
    operands = [f for f in _unknown_operands(seen) if "." in f or float(f) > 20]
    if figures := list(dict.fromkeys(_unknown_figures(claims, seen) + operands)):
        warnings.append(f"Not in any passage or tool result: {', '.join(figures)}.")
    if sources and not declines(answer) and (missing := _unmentioned(seen)):
        warnings.append(f"The passages do not mention: {', '.join(missing)}.")
    if not (sources or declines(answer) or _from_tools(claims, seen)):
        warnings.append("This answer has no source in the documents.")
    return tuple(sources), tuple(warnings)


def follows_from(answer: str, seen: Sequence[Message]) -> bool:
    """Whether an answer given without a search only repeats or works out what is known."""
    shown = _shown(seen)
    claims, numbers = _without_citations(answer, shown.values())
    if declines(answer) or not shown.keys() >= set(numbers) or _unknown_figures(claims, seen):
        return False
    if seen[-1].tool == "calculate":
        return " = " in seen[-1].content and not _unknown_operands(seen)
    return _share(claims, [m.content for m in seen if m.role == "tool"]) >= 0.75


def invents_figures(answer: str, seen: Sequence[Message]) -> bool:
    claims, _ = _without_citations(answer, _shown(seen).values())
    return bool(_unknown_figures(claims, seen))


def _shown(seen: Sequence[Message]) -> dict[int, Source]:
    """The passages by number, from the latest result back and each result's best first."""
    shown: dict[int, Source] = {}
    for message in reversed(seen):
        for source in message.sources:
            shown.setdefault(source.number, source)
    return shown


def _without_citations(answer: str, shown: Iterable[Source]) -> tuple[str, list[int]]:
    quotable = "\n".join([*_CODE.findall(answer), *(source.content for source in shown)])
    numbers: list[int] = []

    def take(citation: re.Match[str]) -> str:
        if citation["name"] and citation[0] in quotable:  # An index, such as argv[1].
            return citation[0]
        numbers.extend(map(int, citation["numbers"].split(",")))
        return citation["name"] or ""

    prose = _CITATION.sub(take, _CODE.sub(lambda code: code[0].replace("[", " "), answer))
    return _LIST_NUMBER.sub("", prose), list(dict.fromkeys(numbers))


def _matched(claims: str, shown: Sequence[Source]) -> list[Source]:
    """For a model that cites nothing: the passage that each sentence has most in common with."""
    matched = {}
    for sentence in _SENTENCE_END.split(claims) if shown else ():
        shares = [_share(sentence, [source.heading or "", source.content]) for source in shown]
        if max(shares) >= 0.5 and not declines(sentence):
            best = shown[shares.index(max(shares))]
            matched[best.number] = best
    return list(matched.values())


def _from_tools(claims: str, seen: Sequence[Message]) -> bool:
    """Whether it draws on a result that is no passage, such as a count or a sum."""
    results = [m.content for m in seen[_asked(seen) :] if m.tool not in (None, "search", "read")]
    return _share(claims, results) > 0


def _unmentioned(seen: Sequence[Message]) -> list[str]:
    """Asked about a kayak, a small model answers from the passage on tents."""
    question = seen[_asked(seen)]
    known = _terms("\n".join(message.content for message in seen if message.role == "tool"))
    return [word for word in _SUBJECT.findall(question.content) if not _terms(word) <= known]


def _unknown_figures(claims: str, seen: Sequence[Message]) -> list[str]:
    known = {
        figure
        for message in seen
        if message.role != "assistant"
        for text in [f"{s.heading} {s.title} {s.content}" for s in message.sources]
        or [message.content]
        for figure in _figures(text)
    }
    return [figure for figure in dict.fromkeys(_figures(claims)) if figure not in known]


def _unknown_operands(seen: Sequence[Message]) -> list[str]:
    """Figures that the model made up for this turn's sums. A percentage needs its 100."""
    return [
        figure
        for i in range(_asked(seen), len(seen))
        if seen[i].tool == "calculate" and not seen[i].failed
        for figure in _unknown_figures(seen[i].content.partition(" = ")[0], seen[:i])
        if figure != "100"
    ]


def _asked(seen: Sequence[Message]) -> int:
    return max(i for i, message in enumerate(seen) if message.role == "user")


def _figures(text: str) -> list[str]:
    """In one spelling, so that 1,200.50 equals 1200.5."""
    figures = (re.sub(r"^0+(?=\d)|,", "", figure) for figure in _FIGURE.findall(text))
    return [figure.rstrip("0").rstrip(".") if "." in figure else figure for figure in figures]


def _share(claims: str, evidence: Sequence[str]) -> float:
    terms = _terms(claims)
    return len(terms & _terms("\n".join(evidence))) / max(len(terms), 1)


def _terms(text: str) -> set[str]:
    # Four letters stand in for a stem, in any language.
    return {word[:4] for word in _WORD.findall(_FILLER.sub("", text.lower()))} | {*_figures(text)}
