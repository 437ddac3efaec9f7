"""Text of a page that nobody can see. What a click may unfold is not of that kind."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

_MOST_BESIDE = 10  # Elements among which the button for some words is sought.

_COMMENT = re.compile(r"(?s)/\*.*?(?:\*/|\Z)|<!--|-->")
_PIECE = re.compile(r"([^{}]*+)([{}]|\Z)")
_SIZE = re.compile(r"(?i)(?<![\w-])font(?:-size)?\s*+:\s*+([^;!/]*+)")
_TINY = re.compile(r"(?i)(?:0++(?:\.0*+)?|\.0++)[a-z%]*+(?!\S)|(?:0?\.\d++|1)p[xt]\b")
_RELATIVE = re.compile(r"(?i)[\d.]++(?:em|ex|%)|inherit|smaller|larger")
_UNDISPLAYED = re.compile(r"(?i)(?<![\w-])(?:display\s*+:\s*+none|visibility\s*+:\s*+hidden)")


def remove(page: LexborHTMLParser, is_mail: bool) -> None:
    for node in page.css("body [hidden], body [style]"):
        is_hidden = "hidden" in node.attributes or _UNDISPLAYED.search(_style(node))
        if is_hidden and (is_mail or not _may_unfold(node)):  # A mail runs no script.
            node.decompose(recursive=False)
    for text in _too_small(page):
        text.replace_with(" " if (text.text_content or "").isspace() else "")


def is_tiny(style: str) -> bool | None:
    """Whether CSS declarations make letters too small to see. None if that is inherited."""
    sizes = _SIZE.findall(style)
    if sizes and _TINY.match(sizes[-1]):
        return True
    return False if sizes and not _RELATIVE.match(sizes[-1]) else None


def _may_unfold(node: LexborNode) -> bool:
    """Any box may be a tab. Words in a line need a name, or a button beside them, to be shown."""
    if node.tag != "span" or node.attributes.keys() - {"hidden", "style"}:
        return True
    beside = [*islice(node.parent.iter(), _MOST_BESIDE)] if node.parent else []
    return node.attributes.get("hidden") == "until-found" or any(
        other.tag == "button" or "onclick" in other.attributes for other in beside
    )


def _too_small(page: LexborHTMLParser) -> list[LexborNode]:
    """A size of zero is also a trick of layout, on a box whose children set their own sizes."""
    rules = [rule for sheet in page.css("style") for rule in _rules(sheet.text())]
    inline = [(node, is_tiny(_style(node))) for node in page.css("[style*=font i]")]
    ruled = [(node, True) for selector, tiny in rules if tiny for node in _matching(page, selector)]
    if not (waiting := [node for node, tiny in ruled + inline if tiny]):
        return []
    # Of two rules, the one that shows the text wins: which is the more specific is not worked out.
    ruled += [(n, False) for selector, tiny in rules if not tiny for n in _matching(page, selector)]
    sizes = {node.mem_id: tiny for node, tiny in ruled + inline if tiny is not None}
    has_unseen_rules = page.css_first("link[rel~=stylesheet i]") is not None

    def inherits(node: LexborNode) -> bool:
        return node.mem_id not in sizes and not (has_unseen_rules and "class" in node.attributes)

    # A whole page is never meant to be hidden, so some rule or script will size its parts.
    boxes = {node.mem_id: node for node in waiting if node.tag not in ("html", "body")}
    waiting = [node for id, node in boxes.items() if sizes[id]]
    texts = []
    while waiting:
        children = list(waiting.pop().iter(include_text=True))
        texts += [child for child in children if child.is_text_node]
        waiting += [child for child in children if child.is_element_node and inherits(child)]
    return texts


def _rules(sheet: str) -> Iterator[tuple[str, bool]]:
    """Each selector that sets a size. One that hides text only on some screens does not count."""
    selectors = []
    for text, brace in _PIECE.findall(_COMMENT.sub("", sheet)):
        if brace == "{":
            selectors.append(text.rpartition(";")[2].strip())
        elif selectors:
            selector, tiny = selectors.pop(), is_tiny(text)
            if tiny is False or (tiny and not selectors and "::" not in selector):
                yield selector, tiny


def _matching(page: LexborHTMLParser, selector: str) -> list[LexborNode]:
    with suppress(SelectolaxError):  # A browser, too, passes over one that it doesn't know.
        return page.css(selector)
    return []


def _style(node: LexborNode) -> str:
    return _COMMENT.sub("", node.attributes.get("style") or "")
