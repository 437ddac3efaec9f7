"""English ways to name a period, put into the few that `periods` reads."""

import re

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_UNIT = "(?:day|week|month|quarter|year)"
_TO_NOW = "(?:to|until) (?:now|date|today)"

# In this order.
_REWORDINGS = (
    (r"\s+", " "),
    # Lengths
    (r"\bcalendar ", ""),
    (r"\b(?:year.to.date|ytd)\b", "this year"),
    (r"\b(?:a )?fortnight\b", "2 weeks"),
    (r"\bhalf (?:a )?year\b", "6 months"),
    (rf"\b(?:a )?couple of(?= {_UNIT})", "2"),
    (rf"\b(last|past) few(?= {_UNIT})", r"\1 4"),
    (rf"\bthe ({_UNIT}) before last\b", r"2 \1s ago"),
    (r"\b(?:over|at|on) the weekend\b", "last weekend"),
    (r"\bfirst (?:three|3) months of\b", "first quarter of"),
    (r"\blast (?:three|3) months of\b", "fourth quarter of"),
    (r"\bfirst (?:six|6) months of\b", "first half of"),
    (r"\blast (?:six|6) months of\b", "second half of"),
    (rf"\b((?:last|this) year),? in ({_MONTH})\b", r"in \2 \1"),
    (rf"\b({_MONTH})-({_MONTH})\b", r"between \1 until \2"),
    # Edges
    (rf"\b(start|beginning|end) of the(?= {_UNIT})", r"\1 of this"),
    (r"\b(?:up (?:to|until|till)|no later than|by the end of)\b", "until"),
    (r"\b(?:since (?:the )?end of|after|later than)\b", "afterward"),
    (r"\b(?:prior to|earlier than)\b", "before"),
    (r"\b(?:starting(?: in| on| from)?|as (?:of|from))\b", "since"),
    (rf"\bfrom(?=(?: \w+){{1,5}} (?:on\W?$|onwards?\b|{_TO_NOW}))", "since"),
    (rf"\b(?:(?:the )?(?:start|beginning|end) of|{_TO_NOW})\b", ""),
    # What dateparser would misread
    (r"[$€£#]\d+|\ban?\b(?! \w+ ago)|\blast(?= \w+ of\b)", "_"),
    (r"\bthe last\b", "the past"),  # "In the last month" is not "last month".
    (r"(?:[?!\s]|[,.](?!\d))+", " "),
)


def reworded(text: str) -> str:
    for pattern, replacement in _REWORDINGS:
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE)
    return text
