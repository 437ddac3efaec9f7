"""OpenDocument: hidden text, powers, margins and comments."""

import re
from collections.abc import Iterator

from ragsql.ingest.readers import powers
from ragsql.ingest.readers.office import trees, word
from ragsql.ingest.readers.office.trees import Element, Parts, attribute

_CONTENT, _STYLES = "content.xml", "styles.xml"
_MARGINS = [part + page for part in ("header", "footer") for page in ("", "-left", "-first")]
_RAISED = re.compile(r"super|[1-9]")


def mend(parts: Parts) -> dict[str, list[str]]:
    """Returns the lines that stand apart from the body."""
    if (content := parts.get(_CONTENT)) is None:
        return {}
    comments = []
    for comment in trees.within(content, "annotation"):
        author = comment.findtext("{*}creator")
        comments += word.commented(author, " ".join(_lines(comment)))
        trees.remove(comment)
    shared = parts.find(_STYLES, "style")
    _mend_text(content, shared + trees.within(content, "style"))
    is_text = content.find("{*}body/{*}text") is not None
    margins = parts.find(_STYLES, *_MARGINS) if is_text else []
    for margin in margins:
        _mend_text(margin, shared)
    return {"": [line for margin in margins for line in _lines(margin)], word.COMMENTS: comments}


def _mend_text(text: Element, styles: list[Element]) -> None:
    shown, positions = _property(styles, "display"), _property(styles, "text-position")
    for element in trees.within(text, "section", "p", "h", "span"):
        style = attribute(element, "style-name")
        if "none" in (attribute(element, "display"), shown.get(style)):
            trees.remove(element)
        elif _RAISED.match(positions.get(style) or ""):
            trees.prepend(element, powers.of_raised(trees.words(element)))


def _property(styles: list[Element], name: str) -> dict[str | None, str | None]:
    """Its value in each style, which may come from the style's parent."""
    by_name = {attribute(style, "name"): style for style in styles}

    def value(style: str | None, depth: int = 20) -> str | None:
        if not (style and depth and style in by_name):
            return None
        own = attribute(by_name[style].find("{*}text-properties"), name)
        return own or value(attribute(by_name[style], "parent-style-name"), depth - 1)

    return {style: value(style) for style in by_name}


def _lines(element: Element) -> Iterator[str]:
    return trees.lines(element, ("tab", "s", "line-break"))
