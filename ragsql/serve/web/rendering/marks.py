"""What stands out in a text: one passage, and the words that a query matched."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from html import escape

# A letter or digit of a script that puts spaces between its words.
_SPACED = r"[^\W_\u0e00-\u0eff\u2e80-\ud7ff]"
_MOST_WORDS = 50


class Words:
    """They are found whole, in any letter case."""

    def __init__(self, words: Iterable[str] = ()) -> None:
        self.chosen = [*filter(str.strip, dict.fromkeys(words))][:_MOST_WORDS]
        longest_first = map(_whole, sorted(self.chosen, key=len, reverse=True))
        self._pattern = re.compile("|".join(longest_first) or "(?!)", re.IGNORECASE)

    def found(self, text: str) -> Iterator[re.Match[str]]:
        return self._pattern.finditer(text)

    def html(self, text: str) -> str:
        """The one way from a text's characters into the page."""
        parts, done = [], 0
        for word in self.found(text):
            parts += [escape(text[done : word.start()]), f"<mark>{escape(word[0])}</mark>"]
            done = word.end()
        return "".join([*parts, escape(text[done:])])


@dataclass(frozen=True)
class Text:
    """A stretch of a document that has one form."""

    content: str
    words: Words
    passage: range = range(0)  # As offsets. It may lie outside.
    headings: frozenset[str] = frozenset()  # Those that its reader found.

    def is_passage(self, start: int, stop: int) -> bool:
        return max(start, self.passage.start) < min(stop, self.passage.stop)


def element(tag: str, html: str, *classes: str | bool) -> str:
    names = " ".join(name for name in classes if isinstance(name, str) and name)
    return f'<{tag} class="{names}">{html}</{tag}>' if names else f"<{tag}>{html}</{tag}>"


def row(cells: Sequence[str], words: Words, *classes: str | bool, tag: str = "td") -> str:
    return element("tr", "".join(element(tag, words.html(cell)) for cell in cells), *classes)


def table(head: Sequence[str], rows: Iterable[str], words: Words) -> str:
    body = "\n".join(rows)
    return f"<table><thead>{row(head, words, tag='th')}</thead>\n<tbody>{body}</tbody></table>\n"


def _whole(word: str) -> str:
    before = f"(?<!{_SPACED})" * bool(re.match(_SPACED, word[0]))
    after = f"(?!{_SPACED})" * bool(re.match(_SPACED, word[-1]))
    return before + re.escape(word) + after
