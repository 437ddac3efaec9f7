"""What the names of like tables tell: which continue each other, and which is a copy.

A series is the parts whose names differ only in numbers, days or months, as monthly statements do.
"""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache

from ragsql.aliases import Json
from ragsql.text import folded

_Name = tuple[str, str | None]  # A part's uri and sheet.

_LANGUAGES = ("en", "de", "fr", "es", "it", "pt", "nl", "sv", "da", "nb", "pl", "ru", "tr")
_SUFFIX = re.compile(r"\.\w{1,10}(\.gz)?$")
_COUNTER = re.compile(r"\(\d{1,3}\)")  # As a browser adds to a second download.
_YEAR = re.compile(r"(?:19|20)\d\d")
_ALSO_WORDS = {"ago", "gen", "mag", "out", "set"}  # These abbreviate months too.
_UNNAMED = re.compile(
    r"(?:sheet|table|tabelle|feuil|hoja|foglio|planilha|blad|ark|arkusz|лист) ?\d*"
)
_WORD = re.compile(
    r"""(?<![^\W_])(?:(?P<version>v\d+)  # One replaces the other, so it is a name.
        | (?P<id>(?=[a-f]{0,40}\d)[\da-f]{8,}(?:-[\da-f]{4,12}){0,4}))(?![^\W_])
    | (?P<number>(?:(?<![^\W\d_])(?:[qhwt]|kw|wk|fy))?\d+  # As in Q1, 1st and 01T12Z.
        (?:(?:st|nd|rd|th|z)(?![^\W\d_])|[年月日])?)
    | [^\W\d_]+""",
    re.VERBOSE,
)


def stem(uri: str) -> str:
    return _SUFFIX.sub("", uri)


def shared_folder(uris: Sequence[str]) -> str:
    shared = posixpath.commonprefix(uris)
    return shared[: shared.rfind("/") + 1]


def name_of(path: str, sheet: str | None) -> str:
    """That of the series which a part is in."""
    return " ".join(_words(path, sheet)[0])


def accounts(path: str) -> set[str]:
    """The numbers in a name that are no part of a day, as the 4417 of card-4417-2026-01."""
    places = _words(path, None)[1]
    return {one for one in places if one.isdigit() and len(one) > 2 and not _YEAR.match(one)}


def originals(stored: Sequence[Json]) -> dict[int, Json]:
    """For the id of each copy among tables with the same columns, the one that it repeats."""
    twins = defaultdict[str, list[Json]](list)
    for one in stored:
        if digest := one["digest"]:
            twins[digest].append(one)
    found = {}
    for group in twins.values():
        kept: list[Json] = []
        for one in sorted(group, key=lambda one: len(stem(one["uri"])) + len(one["name"] or "")):
            if original := next((other for other in kept if _repeats(one, other)), None):
                found[one["id"]] = original
            else:
                kept.append(one)
    return found


def may_repeat(one: _Name, other: _Name, has_days: bool) -> bool:
    """By their names. Two people may work the same hours, and two months cost the same."""
    names = [{*_words(posixpath.basename(uri), sheet)[0]} for uri, sheet in (one, other)]
    start = len(shared_folder([one[0], other[0]]))
    times = [Counter(_words(uri[start:], sheet)[1]) for uri, sheet in (one, other)]
    # With days in the rows, a year in the name is when it was saved. Another number is a name.
    are_downloads = has_days and all(any(map(_YEAR.match, own)) for own in times)
    return names[1] <= names[0] and (are_downloads or times[1] <= times[0])


def _repeats(one: Json, other: Json) -> bool:
    has_days = any(column["type"] in ("date", "timestamp") for column in one["columns"])
    return may_repeat((one["uri"], one["name"]), (other["uri"], other["name"]), has_days)


@lru_cache(10_000)
def _words(path: str, sheet: str | None) -> tuple[list[str], list[str]]:
    """Those that name a series, and those that name a place in it."""
    file, tab = (_COUNTER.sub("", folded(text)).strip() for text in (stem(path), sheet or ""))
    names, places = list[str](), list[str]()
    for word in _WORD.finditer(file if _UNNAMED.fullmatch(tab) else f"{file} {tab}"):
        is_place = word["id"] or word["number"] or word[0] in _times()
        (places if is_place else names).append(word[0])
    places += re.findall(r"\d+", tab)
    return list(dict.fromkeys(names)), places


@cache
def _times() -> set[str]:
    from babel.dates import get_day_names, get_month_names

    named = [get_day_names("wide", locale=language) for language in _LANGUAGES] + [
        get_month_names(width, context, language)
        for language in _LANGUAGES
        for width in ("wide", "abbreviated")
        for context in ("format", "stand-alone")
    ]
    spelt = {folded(name).rstrip(".") for names in named for name in names.values()}
    return (spelt | {"sept"}) - _ALSO_WORDS
