"""English words that ask for an order, a sum or a list, whatever the question is about.

A small model overlooks them, so they overrule it. In other languages its own reading stands.
"""

import re


def _any_of(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{words})\b", re.IGNORECASE)


_DEAR = "expensive|costly"

NEWEST = _any_of("newest|latest|most recent(?:ly)?")
LAST = _any_of("last")  # It may belong to a period instead.
NOW = _any_of("now|nowadays|these days|current(?:ly)?|at (?:present|the moment)")
OLDEST = _any_of("oldest|earliest")
TOTAL = _any_of("total|altogether|in all|overall|combined|average|add(?:s|ed)? up")
LISTING = _any_of("^list|everything")
# Of single amounts, and of what amounts add up to.
EXTREME = _any_of(
    rf"(?:high|low|larg|small|bigg|cheap|dear|prici)e(?:r|st)|(?:most|more|least|less) (?:{_DEAR})"
)
MOST = _any_of(rf"(?:most|more|(?<!at )least|less|fewest)(?! (?:{_DEAR}|recent|about|than \W?\d))")
ABOVE = _any_of("over|above|(?:more|greater|higher) than|exceed(?:s|ed|ing)?|at least")
BELOW = _any_of("under|below|(?:less|lower|cheaper) than|at most")
INCLUSIVE = _any_of("at least|at most|or more|or less")
CHOICE = _any_of("or|and|vs|versus|than")
NEGATION = _any_of(r"not|no|never|except|without|other|\w+n['’]t")
