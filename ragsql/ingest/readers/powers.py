"""Marking raised text before a converter flattens it, which would make 106 of ten to the sixth."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser

# A number or one letter is a power or a footnote's mark. The "st" of 1st is neither.
_POWER = re.compile(r"\s*+(?:[-+−–(]?[0-9]|[-−–]\Z|[A-Za-z]\Z)")


def of_raised(text: str) -> str:
    """The mark that goes before this text, if any."""
    return "^" if _POWER.match(text) else ""


def of_lowered(text: str, before: str) -> str:
    """The same for the base of a number, as in 101_2."""
    return "_" if before[-1:].isdigit() and text[:1].isdigit() else ""


def in_page(page: "LexborHTMLParser") -> None:
    for node in page.css("sup, sub"):
        before = node.prev.text() if node.prev else ""
        mark = of_raised(node.text()) if node.tag == "sup" else of_lowered(node.text(), before)
        if mark and node.first_child:
            node.first_child.insert_before(mark)
