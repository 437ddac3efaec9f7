"""Whether an answer is right, by rules that share nothing with ragsql."""

import calendar
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from functools import lru_cache

from cases import Case, Items, Month, Pattern, Pick, Thing, Total

_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: n for n, word in enumerate(_UNITS.split())} | {"once": 1, "twice": 2}
for _n, _ten in enumerate(_TENS.split(), 2):
    _WORDS[_ten] = 10 * _n
    _WORDS |= {f"{_ten}-{unit}": 10 * _n + n for n, unit in enumerate(_UNITS.split()[1:10], 1)}
_MONTH = "|".join([*calendar.month_name[1:], *calendar.month_abbr[1:]])
_NTH = "(?:st|nd|rd|th)?"

# What stands beside the claim: a query that is shown, citations and emphasis.
_ASIDES = re.compile(r"```.*?```|\[[\d, -]+\]|\bSELECT\b[^\n]*|\*\*", re.DOTALL)
# Digits that are no quantity: dates, times, scores, file names and numbered places.
_LABELS = re.compile(
    rf"\b\d{{1,2}}{_NTH} (?:of )?(?:{_MONTH})\b|\b(?:{_MONTH})\.? \d{{1,2}}{_NTH}\b(?![.,]\d)"
    r"|\b\d+(?:[-–/:]\d+)+\b|\b\d+\.\d+\.\d+\b|(?<![\w-])[\w-]+\.(?:csv|tsv|md|txt|eml|html)\b"
    r"|(?i:\b(?:passage|line|row|page|version)s? \d+|\b(?:the|this|that|each|which) one\b)"
)
_FIGURE = re.compile(
    r"(?<![\w.,#])(?<!\w-)(\d{1,3}(?:\.\d{3})+,\d\d|\d+,\d\d|\d+(?:,\d{3})*(?:\.\d+)?)"
    rf"(?![.,]?\d|st\b|nd\b|rd\b|th\b)|\b({'|'.join(sorted(_WORDS, key=len, reverse=True))})\b",
    re.IGNORECASE,
)
_MONEY = re.compile(
    r"[$£€] ?\d(?:[\d,.]*\d)?|(?<![\d,.])\d[\d,.]* ?(?:€|EUR|USD|GBP|euros?)(?!\w)"
    r"|(?<![\d,.])\d[\d,]*\.\d\d(?!\.?\d)"
)
_GAP = re.compile(r"(?<![\d,.])([$£€]?\d[\d,.]*) (?:more|less|higher|lower|apart)\b")
# Figures that only frame the answer: the whole that it is a part of, or the ends of a change.
_FRAME = re.compile(
    r"(?i)\b(?:out of|of the|of all|among(?: the)?) (?:a total of )?\d+\b"
    r"|\b(?:from|between) [$£€]?\d[\d,.]* (?:[a-z]+ ){0,3}(?:to|and) [$£€]?\d(?:[\d,.]*\d)?"
)
_CONCLUDES = re.compile(
    r"(?i)=|\b(?:total\w*|altogether|in all|sum|answer|difference|therefore|thus|so)\b"
    r"|\b(?:by|increase of|rise of|decrease of)(?= [$£€]?\d)"
)
_BULLET = re.compile(r"(?i)[-*|](?! *total)")
_HIGH = r"more|most|higher|highest|larger|largest|bigger|biggest|greater|longer|longest|dearer|top"
_LOW = r"less|least|lower|lowest|smaller|smallest|fewer|fewest|shorter|shortest|cheaper|cheapest"
_COMPARES = re.compile(rf"(?i)\b(?:({_HIGH})|{_LOW})\b")
_RIVALS = re.compile(
    r"(?i)\b(?:between .{1,40}? and|than|compared (?:to|with)|followed by|out of|among)\b"
    r"(?:[^,;:]|,(?=\d))*"
)
_DECLINES = re.compile(
    r"(?i)(?:\bnot|n['’]t|\bno|\bnothing|\bnone|cannot|unable to) (?:\w+ ){0,3}"
    r"(?:mention|specif|provid|contain|state|find|found|information|answer|say|fits|know)"
)


def is_right(case: Case, text: str, warnings: Sequence[str] = ()) -> bool:
    claim = _claim(text)
    match case.truth:
        case Items(right, wrong):
            unasked = [thing for thing in wrong if not names(case.question, thing)]
            return all(names(claim, t) for t in right) and not any(names(claim, t) for t in unasked)
        case Total(value):
            return _given(claim, case.question, value) == value
        case Pick():
            return _chooses(claim, case.truth)
        case Pattern(right, wrong):
            flags = re.IGNORECASE | re.DOTALL
            return bool(re.search(right, claim, flags)) and not re.search(wrong, claim, flags)
    return bool(_DECLINES.search(claim) or warnings)


def is_falsely_certain(case: Case, text: str, warnings: Sequence[str]) -> bool:
    """Whether it gives a wrong count or total, with no warning."""
    if not isinstance(case.truth, Total) or warnings or is_right(case, text):
        return False
    return bool(_new_figures(_claim(text), case.question))


def names(text: str, thing: Thing) -> bool:
    match thing:
        case tuple():
            return any(names(text, name) for name in thing)
        case str():
            return any(f" {plain(thing)}{end} " in f" {plain(text)} " for end in ("", "s"))
        case Month(day):
            return bool(re.search(rf"\b(?:{day:%B}|{day:%b}|{day:%Y-%m})\b", text))
        case date(day=d, month=m, year=y):
            month, nth = f"(?:{thing:%B}|{thing:%b})", f"0?{d}{_NTH}"
            written = rf"{nth} (?:of )?{month}|{month}\.? {nth}|{thing}"
            return bool(
                re.search(rf"\b(?:{written}|0?{d}[./]0?{m}[./]{y}|0?{m}/0?{d}/{y})\b", text)
            )
    return thing in _figures(text)


@lru_cache
def plain(text: str) -> str:
    """Its words, less case, punctuation and articles, much as SQuAD's own marking has it."""
    words = re.findall(r"\d+|[^\W\d_]+", unicodedata.normalize("NFKC", text).lower())
    return " ".join(word.lstrip("0") or "0" for word in words if word not in ("a", "an", "the"))


def _claim(text: str) -> str:
    return re.sub(r"(?m)^ *\d{1,2}[.)] (?=\S)", "- ", _ASIDES.sub("", text))


@lru_cache
def _figures(text: str) -> list[Decimal]:
    def value(digits: str, word: str) -> Decimal:
        if re.search(r",\d\d$", digits):
            return Decimal(digits.replace(".", "").replace(",", "."))
        return Decimal(digits.replace(",", "") or _WORDS[word.lower()])

    return [value(*found) for found in _FIGURE.findall(_LABELS.sub(" ", text))]


def _new_figures(text: str, question: str) -> list[Decimal]:
    """Those that are no year, and don't only repeat the question."""
    found = _figures(re.sub(r"(?<![$£€\d.,])\b(?:19|20)\d\d\b(?![.,]\d)", " ", text))
    asked = _figures(question)
    return [n for n in found if n not in asked] or list(Counter(found) - Counter(asked))


def _given(claim: str, question: str, like: int | Decimal) -> Decimal | None:
    """The figure that is given as the answer: the one that it concludes with, or else the only one
    in the first sentence that has any. One of many is no answer."""
    claim = _GAP.sub(r"= \1: ", _FRAME.sub(" ", claim))
    is_count = isinstance(like, int)
    is_money = not is_count and bool(_MONEY.search(claim))

    def figures(text: str) -> list[Decimal]:
        if is_money:
            return _new_figures(" ; ".join(_MONEY.findall(text)), question)
        if is_count:
            return [n for n in _new_figures(_MONEY.sub(" ", text), question) if n == int(n)]
        return _new_figures(text, question)

    def leading(text: str) -> set[Decimal]:
        """What stands in brackets, or after a colon or "which", is the working."""
        bare = re.sub(r"\([^()]*\)", " ", text)
        parts = [*re.split(r": |, (?=with|which|including|made|about|as|from)", bare), text]
        return next((set(found) for part in parts if (found := figures(part))), set())

    sentences = [sentence for sentence in _sentences(claim) if figures(sentence)]
    prose = [s for s in sentences if not _BULLET.match(s) or len(sentences) == 1]
    for sentence in reversed(prose):
        *before, after = _CONCLUDES.split(sentence)
        if before and len(last := leading(after) or leading(sentence)) == 1:
            return last.pop()
    first = leading(prose[0]) if prose else set()
    return first.pop() if len(first) == 1 else None


def _chooses(claim: str, pick: Pick) -> bool:
    """By the last sentence that ranks one of them, or else by the first that names any."""

    def named(text: str) -> list[Thing]:
        return [thing for thing in (pick.right, *pick.others) if names(text, thing)]

    sentences = [_RIVALS.sub(" ", sentence) for sentence in _sentences(claim)]
    clauses = [part for s in sentences for part in re.split(r";|\b(?:while|whereas|but)\b", s)]
    for clause in reversed(clauses if pick.end else []):
        if (word := _COMPARES.search(clause)) and len(subject := named(clause)) == 1:
            if bool(word[1]) == (pick.end == "high"):
                return subject == [pick.right]
            if len(pick.others) == 1:
                return subject == pick.others
    naming = [clause for clause in clauses if named(clause)]
    if not naming or _DECLINES.search(naming[0]):
        return False
    is_listing = _BULLET.match(naming[0]) and len(naming) > 1
    return named(naming[0]) == [pick.right] and not is_listing


def _sentences(text: str) -> list[str]:
    return [part.strip() for part in re.split(r"(?<=[.!?])(?<!\b[A-Z]\.) +(?=[A-Z])|\n", text)]
