"""What one cell's text can mean, in each of the ways that numbers and dates are spelt."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import cache

from babel import Locale
from babel.core import get_global
from babel.dates import get_month_names
from babel.numbers import (
    NumberFormatError,
    get_currency_symbol,
    get_territory_currencies,
    parse_decimal,
)

from ragsql.ingest.readers.document import Figure, Value

_LONGEST = 60  # Characters of a number or a date.
_DIGITS = 15  # With more before its decimal mark, it is an account number or the like.

_DIGIT = re.compile(r"\d")
_BLANK = re.compile(r"[-–—?.]*|#?n[/.]?a\.?|nan|null|none|#[A-Z/0]{3,6}[!?]", re.IGNORECASE)
_SIGN = re.compile(r"(?P<symbol>%|[A-Z]{0,3}[$£¥฿\u20a0-\u20c0￥])|(?P<letters>[^\W\d]++)\.?")
# Countries that write their money with letters, such as zł, kr or Ft.
_COUNTRIES = ("CZ", "HU", "ID", "KE", "MY", "PK", "PL", "SE")
_AS_ASCII = {ord("−"): "-"} | {
    code + 0xFEE0: chr(code) for code in range(0x21, 0x7F)
}  # Full width.
_PLAIN = re.compile(
    rf"-?(?:0|[1-9][0-9]{{0,{_DIGITS - 1}}})(?:(?P<mark>[.,])(?P<fraction>[0-9]+))?"
)
_NUMBER = re.compile(
    r"(?P<before>[-+(]?) ?(?P<digits>[.,]?[0-9]++(?:[., '’][0-9]++)*+)"
    r"(?P<power>[eE][-+]?[0-9]{1,2})? ?(?P<after>[-)]?)"
)
_CODE = re.compile(
    rf"0[0-9]++(?:[.,][0-9]+)?|[0-9]{{{_DIGITS + 1},}}"
    r"|(?![0-9]+(?:\.[0-9]{3}){3})[0-9]{1,3}(?:\.[0-9]{1,3}){3}"  # An IP address.
)
# By decimal mark: the mark between groups, and the locales whose ways of grouping are tried.
_MARKS = {"point": (",", ("en", "en_IN")), "comma": (".", ("de",))}

_LANGUAGES = ("en", "de", "fr", "es", "it", "pt", "nl", "sv", "da", "nb", "pl", "ru", "tr")
_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:.*)?")
_DATE = re.compile(
    r"(?i:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\.?,? )?"
    r"(?P<day>\w{1,12}+(?:[-/., ]{1,3}+(?:de |of )?\w{1,12}+){2})"
    r"(?:,? (?P<clock>[0-9]{1,2}(?::[0-9]{2}){1,2}) ?(?P<half>[APap][Mm])?)?"
)
_ENGLISH_MONTH = re.compile(r"\b(?:January|February|March|May|June|July|October|December)\b")
_DAY_PART = re.compile(r"([0-9]+)(?:st|nd|rd|th|er)?|(?:de|of)\b|([^\W\d]+)")


def is_blank(cell: str) -> bool:
    """Whether it only says that there is no value."""
    return bool(_BLANK.fullmatch(cell))


def is_code(cell: str) -> bool:
    """Whether it has digits that no number would have, as 01234 has."""
    return bool(_CODE.fullmatch(cell))


def is_english_date(cell: str) -> bool:
    return bool(_ENGLISH_MONTH.search(cell))


def sign(cell: str) -> str | None:
    """A number's currency, or its percent sign."""
    found = _sign(cell)
    return (found["symbol"] or found["letters"]) if found else None


def _sign(cell: str) -> re.Match[str] | None:
    """Letters that run into a whole number, as in AMD64, make a code of it."""
    for found in _SIGN.finditer(cell):
        runs_on = found[0].isalpha() and cell[found.end() :].isdigit()
        if found["symbol"] or (not runs_on and found["letters"] in _currencies()):
            return found
    return None


def number(cell: str, mark: str) -> float | None:
    """What it is where the decimal mark is a "point" or a "comma"."""
    if isinstance(cell, Figure):
        return cell.value
    if not _may_be_typed(cell):
        return None
    # Most numbers need no locale. Only three digits after a mark could be a group.
    if (plain := _PLAIN.fullmatch(cell)) and len(plain["fraction"] or "") != 3:
        if not plain["fraction"]:
            return int(cell)
        return None if plain["mark"] == _MARKS[mark][0] else float(cell.replace(",", "."))
    bare = cell.translate(_AS_ASCII)
    if unit := _sign(bare):
        bare = bare[: unit.start()] + bare[unit.end() :]
    found = _NUMBER.fullmatch(" ".join(bare.split()))
    if not found or (signs := found["before"] + found["after"]) not in ("", "+", "-", "()"):
        return None
    if is_code(found["digits"]) or (found["after"] == "-" and found["digits"].isdigit()):
        return None  # "2020-" is a range with no end.
    group, locales = _MARKS[mark]
    for locale in locales:
        with suppress(NumberFormatError, ArithmeticError):
            size = parse_decimal(re.sub("[ '’]", group, found["digits"]), _locale(locale), True)
            if size >= 10 ** (6 if signs == "+" else _DIGITS) and not unit:
                return None  # A phone number.
            value = float(f"{'-' * (signs in ('-', '()'))}{size:f}{found['power'] or ''}")
            return int(value) if value.is_integer() and abs(value) < 10**_DIGITS else value
    return None


def date(cell: str, order: str) -> str | None:
    """Its ISO text, where the order of a date such as 03/04/2024 is "dmy" or "mdy"."""
    if not _may_be_typed(cell):
        return None
    with suppress(ValueError, KeyError):
        if _ISO.fullmatch(cell):
            return datetime.fromisoformat(cell).isoformat() if cell[10:] else _day(cell, order)
        if found := _DATE.fullmatch(" ".join(cell.translate(_AS_ASCII).split())):
            day, clock, half = _day(found["day"], order), found["clock"], found["half"]
            if not clock:
                return day
            form = ":".join(["%I" if half else "%H", "%M", "%S"][: clock.count(":") + 1])
            time = datetime.strptime(clock + (half or ""), form + ("%p" if half else ""))
            return f"{day}T{time.time()}"
    return None


def boolean(cell: str, _: str) -> bool | None:
    return {"true": True, "false": False}.get(cell.lower())


# For each type: its parser, and the spellings that the parser can be asked for.
TYPES: dict[str, tuple[Callable[[str, str], Value], tuple[str, ...]]] = {
    "number": (number, ("point", "comma")),
    "date": (date, ("dmy", "mdy")),
    "boolean": (boolean, ("",)),
}


def type_of(cell: str) -> str:
    """The first type that it has in any spelling."""
    for name, (parse, spellings) in TYPES.items():
        if any(parse(cell, spelling) is not None for spelling in spellings):
            return name
    return "text"


def _may_be_typed(cell: str) -> bool:
    return len(cell) <= _LONGEST and bool(_DIGIT.search(cell))


def _day(text: str, order: str) -> str:
    parts = [(digits, word) for digits, word in _DAY_PART.findall(text) if digits or word]
    (first, first_word), (_, second_word), (last, _) = parts
    if len(first) == 4:
        form = "%Y %m %d"
    else:
        is_month_first = first_word or (order == "mdy" and not second_word)
        is_version = text.count(".") == 2 and not re.fullmatch(r"..\...\...", text)  # As 1.10.12.
        form = ("%m %d" if is_month_first else "%d %m") + (
            " %y" if len(last) == 2 and not is_version else " %Y"
        )
    spelt = " ".join(digits or str(_months()[word.lower()]) for digits, word in parts)
    return datetime.strptime(spelt, form).date().isoformat()


@cache
def _locale(name: str) -> Locale:
    return Locale.parse(name)


@cache
def _currencies() -> set[str]:
    """The codes of those that were in use in this century, and some short names."""
    countries = get_global("territory_currencies")
    years = datetime(2000, 1, 1), datetime.max
    codes = {code for country in countries for code in get_territory_currencies(country, *years)}
    return codes | {
        get_currency_symbol(code, _locale(f"und_{country}")).rstrip(".")
        for country in _COUNTRIES
        for code in get_territory_currencies(country)
    }


@cache
def _months() -> dict[str, int]:
    return {
        spelt.lower().rstrip("."): month
        for language in _LANGUAGES
        for width in ("wide", "abbreviated")
        for month, name in get_month_names(width, locale=language).items()
        for spelt in (name, name[:3])
        if spelt == name or language == "de"  # German has both März and Mär.
    }
