"""Judging the figures of an answer by the evidence."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import accumulate, combinations, product

from ragsql.agent.citations import CODE, without_citations
from ragsql.agent.figures.evidence import Evidence, is_rounded
from ragsql.agent.figures.reading import REACH, Figure, figures

MARK = " (unverified)"

_INLINE_ITEM = re.compile(r"()\((\d)\)(?= )")
_ITEM = re.compile(r"^([^\S\n]{0,12})(?:[-*•+] |[#*]{0,6} ?(\d{1,3})[.)](?=[\s*]))", re.MULTILINE)
# An address, a terminal's control code, or a heading of the answer's own.
_NO_CLAIM = re.compile(r"https?://\S+|\x1b.[\d;]+|\b(?:step|option) \d\d?\b", re.IGNORECASE)
_TAIL = re.compile(r"(?:\.?[A-Za-z]){0,12}")  # The mark goes after "7km" and "7.pdf".
_HEDGE = re.compile(
    r"(?:about|around|roughly|approx\w{0,7}\.?|nearly|almost|over|under|than|ca\.|[~≈]) ?\W?\Z",
    re.I,
)
_DEFINITE = re.compile(r"\b(?:the|these|those|your) \Z", re.IGNORECASE)
_CURRENCY = re.compile(r"[$€£¥₹]|\b(?:usd|eur|gbp|chf|euros?|dollars?|pounds?)\b", re.IGNORECASE)
_COUNTED = re.compile(
    r"\W{0,3}(?:\w{1,12} )?(?:times?|rows?|entr(?:y|ies)|records?|occurrences?|occasions?"
    r"|transactions?|visits?|purchases?|mal|fois|veces|volte)\b",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"[.!?。](?=\s)|\n")
_AND = re.compile(r"[,;] (?:and |or )?| and | or ")
_TERM = re.compile(r"[^\W\d_]{3,}|\d+")
_FEW = 20  # A model can count so many items of its own.
_OPERANDS = 40  # Among more, some sum would fit any figure.
_SENTENCE = 400  # Characters of a sentence that are looked at, on either side of a figure.


class Claims:
    """The figures of an answer, or of as much of it as has come, from `start` on."""

    def __init__(self, answer: str, evidence: Evidence, start: int = 0) -> None:
        self._answer, self._evidence = answer, evidence
        prose = without_citations(answer, [*evidence.texts, *evidence.samples])
        for pattern in (CODE, _NO_CLAIM):
            prose = pattern.sub(lambda found: " " * len(found[0]), prose)
        self._prose = prose = _without_list_numbers(prose)
        self.figures = [figure for figure in figures(prose, start) if self._is_claim(figure)]

    def is_given(self, figure: Figure) -> bool:
        """Whether the evidence gives it, whatever else the answer goes on to say."""
        evidence = self._evidence
        if evidence.has_fresh_sample and _is_count(self._prose, figure):
            # Beside a sample, it is not enough that some passage has the number for another thing.
            return evidence.is_among(figure, evidence.computed) or any(
                other.values == figure.values and _is_count(text, other)
                for text in evidence.texts
                for other in figures(text)
            )
        return (
            evidence.gives(figure, bool(_HEDGE.search(self._before(figure))))
            or (evidence.is_among(figure, evidence.sampled) and not self._is_bare(figure))
            or evidence.spells(figure)
        )

    def unverified(self) -> list[Figure]:
        """Of a whole answer."""
        sound = [f for f in self.figures if self.is_given(f) or self._is_looked_up(f)]
        doubted = []
        for figure in sorted(set(self.figures) - set(sound), key=lambda f: f.start):
            if self._counts_items(figure) or self._is_derived(figure, sound):
                sound.append(figure)
            else:
                doubted.append(figure)
        return doubted

    def written(self, figure: Figure) -> str:
        tail = _TAIL.match(self._answer, figure.end)
        return self._answer[figure.start : tail.end() if tail else figure.end]

    def marked(self, doubted: Sequence[Figure]) -> str:
        ends = sorted({figure.start + len(self.written(figure)) for figure in doubted})
        parts = [self._answer[a:b] for a, b in zip([0, *ends], [*ends, None], strict=True)]
        return MARK.join([parts[0], *(part.removeprefix(MARK) for part in parts[1:])])

    def _before(self, figure: Figure) -> str:
        return self._prose[max(0, figure.start - REACH) : figure.start]

    def _is_claim(self, figure: Figure) -> bool:
        """Not "3rd", "Q3", "one of them" or "the two files"."""
        before = self._before(figure)
        if figure.is_in_words:
            return max(figure.values) > 1 and not _DEFINITE.search(before)
        is_in_name = before[-1:].isascii() and (before[-1:].isalpha() or before[-1:] == "_")
        return not (figure.is_ordinal or (is_in_name and figure.is_label))

    def _is_bare(self, figure: Figure) -> bool:
        """A whole number with no currency, as any count is."""
        around = self._prose[max(0, figure.start - 4) : figure.end + 9]
        is_whole = bool(figure.values) and all(v.as_tuple().exponent == 0 for v in figure.values)
        return is_whole and not _CURRENCY.search(around)

    def _sentence(self, figure: Figure) -> tuple[str, str]:
        """Its parts before and after the figure. All of a JSON object is about one thing."""
        before = self._prose[max(0, figure.start - _SENTENCE) : figure.start]
        after = self._prose[figure.end : figure.end + _SENTENCE]
        if self._prose.startswith(("{", "[\n")):
            return before.rpartition("{")[2], after.partition("}")[0]
        return _SENTENCE_END.split(before)[-1], _SENTENCE_END.split(after)[0]

    def _is_looked_up(self, figure: Figure) -> bool:
        """Whether it is a cell of the row of a sample that its sentence is about."""
        before, after = self._sentence(figure)
        if _COUNTED.match(after) or not self._evidence.is_among(figure, self._evidence.sampled):
            return False
        said = _terms(f"{before} {after}")
        for sample in self._evidence.samples:
            rows = {row: _terms(row) & said for row in sample.splitlines() if row.strip()}
            common = set.intersection(*rows.values()) if len(rows) > 1 else set()
            most = max(map(len, rows.values()), default=0)
            best = [row for row, shared in rows.items() if len(shared) == most]
            if best and all(rows[row] - common and _holds(row, figure) for row in best):
                return True
        return False

    def _counts_items(self, figure: Figure) -> bool:
        """Whether the answer lists that many things. A sample's rows are not all there are."""
        if self._evidence.has_fresh_sample or not self._is_bare(figure) or figure.values[0] > _FEW:
            return False
        before, after = self._sentence(figure)
        following = _SENTENCE_END.split(self._prose[figure.end + len(after) + 1 :][:_SENTENCE])[0]
        listed = [after.partition(":")[2], after.partition("(")[2].partition(")")[0]]
        listed += [text for text in (before, after, following) if " and " in text and "," in text]
        counts = {len(_AND.split(text.strip(" ,"))) for text in listed if text.strip()}
        rest = self._answer[figure.end :]
        for text in (self._answer, rest, "\n\n".join(rest.split("\n\n")[:2])):
            counts.update(
                Counter(depth for depth, _ in _ITEM.findall(text)).values()
            )  # At each depth.
        counts.add(sum(line.startswith("|") for line in self._answer.splitlines()) - 2)
        return figure.values[0] in counts - {0}

    def _is_derived(self, figure: Figure, sound: list[Figure]) -> bool:
        nearest = sorted(sound, key=lambda f: abs(f.start - figure.start))[:_OPERANDS]
        stated = [f for f in sorted(nearest, key=lambda f: f.start) if f.values]
        repeated = {(), *(f.values for f in stated)}
        asked = [f for f in figures(self._evidence.question) if f.values not in repeated]
        return any(
            is_rounded(value, result)
            for result in self._results(stated, asked[:_OPERANDS])
            for value in figure.values
        )

    def _results(self, stated: list[Figure], asked: list[Figure]) -> Iterator[Decimal]:
        """Sums, differences and products. Cells of a sample are not added up."""
        evidence = self._evidence
        cells = {
            f for f in stated if evidence.is_among(f, evidence.sampled) and not evidence.gives(f)
        }
        for one, other in combinations([*stated, *asked], 2):
            for a, b in product(one.values, other.values):
                yield from (abs(a - b), a * b)
                yield from [a + b] * (not {one, other} <= cells)
        terms = [f for f in stated if f not in cells]
        for run in (terms, [f for f in terms if not self._is_bare(f)], asked):
            for first in range(len(run)):
                yield from list(accumulate(f.values[0] for f in run[first:]))[2:]


def _without_list_numbers(prose: str) -> str:
    """A list counts up from 1. In "40. That is all", the 40 is the answer."""
    highest = 0

    def blanked(item: re.Match[str]) -> str:
        nonlocal highest
        if (number := int(item[2] or 0)) > highest + 1:
            return item[0]
        highest = max(highest, number)
        return " " * len(item[0])

    return _INLINE_ITEM.sub(blanked, _ITEM.sub(blanked, prose))


def _is_count(text: str, figure: Figure) -> bool:
    return not figure.is_label and bool(_COUNTED.match(text, figure.end))


def _terms(text: str) -> set[str]:
    return {term.lower().lstrip("0").removesuffix("s") for term in _TERM.findall(text)}


def _holds(row: str, figure: Figure) -> bool:
    return any(value in figure.values for cell in figures(row) for value in cell.values)
