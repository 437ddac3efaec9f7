"""Numbers and months as words."""

import re
from contextlib import suppress
from functools import cache, lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spellchecker import SpellChecker
    from unicode_rbnf import RbnfEngine

_ONES = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
fifteen sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
ENGLISH = {word: n for n, word in enumerate(_ONES.split())} | {"twice": 2, "thrice": 3}
ENGLISH |= {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
ENGLISH |= {"dozen": 12, "hundred": 100, "thousand": 1000, "million": 10**6, "billion": 10**9}

_LANGUAGES = "en de fr es it pt nl sv da nb fi pl cs ro hu tr ru uk el id"  # For months.
_WORD = re.compile(r"[^\W\d_]+")
_UNSPACED = "\u0e00"  # Most scripts from here on put no spaces around a number.
_SHORTEST = 3  # Letters. A shorter number is a common word of some other language.
_MOSTLY = 2 / 3  # With this share of English words, a text is English.


def english_value(words: list[str]) -> int:
    total = group = 0
    for n in (ENGLISH[word] for word in words if word in ENGLISH):
        if n >= 1000:
            total, group = total + (group or 1) * n, 0
        else:
            group = (group or 1) * n if n == 100 or (n == 12 and group) else group + n
    return total + group


@cache
def months() -> dict[str, int]:
    from babel.dates import get_month_names

    named = [get_month_names("wide", locale=language) for language in _LANGUAGES.split()]
    named.append(get_month_names("abbreviated", locale="en"))
    return {name.lower(): n for names in named for n, name in names.items()} | {"sept": 9}


def spells_abroad(text: str, number: int) -> bool:
    """Whether a text that is not English has the number in words. In English, "due" is not 2."""
    text = text.lower()
    return not _is_english(text) and any(_has(text, words) for words in _spellings(number))


def _has(text: str, words: str) -> bool:
    is_part = str.isnumeric if words[0] >= _UNSPACED else str.isalpha
    at = text.find(words)
    while at >= 0:
        if not (is_part(text[at - 1 : at]) or is_part(text[at + len(words) :][:1])):
            return True
        at = text.find(words, at + 1)
    return False


@lru_cache(maxsize=256)
def _is_english(text: str) -> bool:
    words = _WORD.findall(text)
    return sum(word in _dictionary() for word in words) >= _MOSTLY * len(words)


@lru_cache(maxsize=256)
def _spellings(number: int) -> set[str]:
    found = set[str]()
    for engine in _engines():
        with suppress(Exception):  # The rules of some languages stop short of some numbers.
            found.update(engine.format_number(number).text_by_ruleset.values())
    plain = (words.lower().replace("\xad", "") for words in found)
    return {w for w in plain if _WORD.match(w) and (len(w) >= _SHORTEST or not w.isascii())}


@cache
def _engines() -> "list[RbnfEngine]":
    from unicode_rbnf import RbnfEngine

    languages = RbnfEngine.get_supported_languages()
    return [RbnfEngine.for_language(name) for name in languages if not name.startswith("en")]


@cache
def _dictionary() -> "SpellChecker":
    from spellchecker import SpellChecker

    return SpellChecker()
