"""English words that ask for an order, a sum or a list, whatever the question is about.

A small model overlooks them, so they overrule it. In other languages its own reading stands.
"""

import re


def _any_of(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{words})\b", re.IGNORECASE)


_DEAR = "expensive|costly"
# Each takes -er and -est.
_GREAT = "high|larg|bigg|great|dear|prici|long|heavi|tall|f[au]rth|fast|hott"
_LITTLE = "low|small|cheap|short|light|slow|cold"

NEWEST = _any_of("newest|latest|most recent(?:ly)?")
LAST = _any_of("last|previous")  # It may belong to a period instead.
FIRST = _any_of("first")  # It may be no order at all, as in "first aid".
NOW = _any_of("now|nowadays|these days|current(?:ly)?|at (?:present|the moment)")
OLDEST = _any_of("oldest|earliest")
TOTAL = _any_of("total|altogether|in all|overall|combined|average|add(?:s|ed)? up")
LISTING = _any_of("^list|everything")
# Of single amounts, and of what amounts add up to.
EXTREME = _any_of(rf"(?:{_GREAT}|{_LITTLE})e(?:r|st)|(?:most|more|least|less) (?:{_DEAR})")
MOST = _any_of(rf"(?:most|more|(?<!at )least|less|fewest)(?! (?:{_DEAR}|recent|about|than \W?\d))")
LEAST = _any_of("(?:(?<!at )least|less|fewe(?:r|st))(?! than)")
ABOVE = _any_of(f"over|above|(?:more|(?:{_GREAT})er) than|exceed(?:s|ed|ing)?|at least")
BELOW = _any_of(f"under|below|(?:less|fewer|(?:{_LITTLE})er) than|at most")
INCLUSIVE = _any_of("at least|at most|or more|or less")
_OR = _any_of("or|vs|versus|than")
CHOICE = _any_of(f"and|{_OR.pattern}")
# Asking to add up files or sheets: all of them, or those that are named.
ALL_FILES = _any_of(r"(?:all|both|across) (?:\w+ ){0,2}(?:files|sheets|tabs|tables)")
JOINED = _any_of("together|combined|plus")
NEGATION = _any_of(r"not|no|never|except|without|other|\w+n['’]t")
PLACE = _any_of("first|last|next|previous|before|after|above|below|top|bottom|consecutive|rows?")
TIME = _any_of("dates?|days?|weeks?|months?|years?|time")  # As in "on what date".
OFTEN = _any_of(r"often|frequent(?:ly)?|(?:most|fewest) times")
SPENDING = _any_of(
    rf"spen[dt]\w*|expenses?|costs?|pa(?:y|id)|purchases?|b(?:uy|ought)|cheap\w*|{_DEAR}"
)
MONEY = _any_of(rf"{SPENDING.pattern}|prices?|charge[ds]?|earn(?:ed)?|owe[ds]?|money|fees?")
UNIT = _any_of("km|miles?|distance|hours?|minutes?|days?|kwh|kg|weight|volume|lit(?:re|er)s?")
_PEAK = _any_of(r"max\w*|min|minimum|peak|top|best|worst|record")
_PLAIN = _any_of(
    "many|much|times|number|count|go|went|get|got|make|made|use[ds]?|show|tell|give|list(?:ed)?"
    "|single|one|ever|far|together|whole|file|table|chart|sheet|rows?|entries|according|please"
)


def asks_what_was_spent(text: str) -> bool:
    """In all, and not on one occasion."""
    is_single = any(cue.search(text) for cue in (EXTREME, MOST, NEWEST, _PEAK))
    return bool(_any_of("^how much").search(text) and SPENDING.search(text) and not is_single)


def compares(text: str) -> bool:
    return bool(_OR.search(text) and (MOST.search(text) or EXTREME.search(text)))


def is_cue(word: str) -> bool:
    """Whether it tells what to work out, and so not from which rows."""
    cues = (
        NEWEST,
        LAST,
        OLDEST,
        FIRST,
        TOTAL,
        EXTREME,
        MOST,
        OFTEN,
        SPENDING,
        LISTING,
        TIME,
        _PLAIN,
    )
    return any(cue.search(word) for cue in cues)
