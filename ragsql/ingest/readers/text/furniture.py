"""Telling a page's own text from what stands around it: menus, footers and tables for layout."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

_SHARE_IN_LINKS = 0.8  # Of a menu's letters.
_FEWEST_LINKS = 3  # In a menu within the text. Fewer may be a source, or an author.

_NAVIGATION = (
    "nav, [role=navigation], [role=search], .navbar, .breadcrumb, .breadcrumbs"
    ", .headerlink, .hash-link, .mw-editsection"  # Sphinx, Docusaurus, MediaWiki
    ", .navheader, .navfooter"  # DocBook
)
# A dialog may hold real text, such as terms of sale, so only one about cookies goes.
_POP_UPS = (
    "dialog, [role$=dialog], [aria-modal=true]"
    ", :is([id*=cookie i], [class*=cookie i]):is([id*=banner i], [class*=banner i]"
    ", [id*=consent i], [class*=consent i], [id*=notice i], [class*=notice i])"
)
_SKIP = re.compile(r"(?i)\s*(?:skip|jump) (?:to|nav)")
_TEXT = "article, main, [role=main], blockquote, figure, table, details"
# Documentation tools put footnotes and warnings in asides.
_NOTES = (
    "aside:is([class*=note i], [role*=note], [class*=admonition], [class*=topic], [class*=-aside]"
    ", [class*=warning i], [class*=caution i], [class*=callout i], [class*=alert i], .tip)"
)
# These belong to the site, unless they stand within the text.
_MARGINS = "footer, .footer, #footer, [role=banner], [role=contentinfo], aside"
# Only their links tell these from text: a restaurant has a menu too.
_MENUS = (
    f"{_MARGINS}, header, .menu, #menu, .nav, #nav, .navigation, #navigation, .sidebar, #sidebar"
    ", [data-frames-page]"
)
_HEADINGS = "h1, h2, h3, h4, h5, h6"
_CALLOUTS = ("Note", "Tip", "Important", "Caution", "Warning")


def remove(page: LexborHTMLParser, is_mail: bool) -> None:
    """A mail belongs to no site, so all of it is text."""
    if tables := [table for table in page.css("table") if _is_for_layout(table)]:
        half = _letters(page.body or tables[0]) / 2
        for table in tables:
            _take_apart(page, table, frames_page=_letters(table) > half)
    # DocBook heads a boxed note like a section, which would claim all the text after the box.
    for heading in page.css(f":is({_HEADINGS}).title"):
        if heading.text() in _CALLOUTS:
            _renamed(page, heading, "p").insert_child(":")
    if not is_mail:
        _remove_surroundings(page)


def _remove_surroundings(page: LexborHTMLParser) -> None:
    in_text = _within([child for node in page.css(_TEXT) for child in node.iter()])
    kept = _within(page.css(_NOTES))
    kept |= {node.mem_id for node in page.css("html, body")}
    for main in page.css("main, [role=main]"):
        while main.parent and main.mem_id not in kept:
            kept.add(main.mem_id)
            main = main.parent
    spared = in_text | kept
    _remove(page.css(_NAVIGATION) + [n for n in page.css(_MARGINS) if n.mem_id not in spared])
    _remove([a for a in page.css("a[href^='#']") if a.mem_id not in in_text and _only_skips(a)])
    _remove([n for n in page.css(_POP_UPS) if n.mem_id not in spared and _asks_consent(n)])
    if page.body and not _is_menu(page.body):  # A page of nothing but links is a list of them.
        nodes = (node for node in page.css(_MENUS) if node.mem_id not in kept)
        _remove([n for n in nodes if _is_menu(n, _FEWEST_LINKS if n.mem_id in in_text else 1)])


def _within(nodes: list[LexborNode]) -> set[int]:
    """The ids of the nodes and of all inside them. Lexbor gets `:is(a, b) *` wrong."""
    ids = set[int]()
    for node in nodes:
        if node.mem_id not in ids:
            ids.update(inner.mem_id for inner in node.traverse())
    return ids


def _remove(nodes: list[LexborNode]) -> None:
    for node in nodes:
        node.decompose(recursive=False)


def _only_skips(link: LexborNode) -> bool:
    """As "Skip to content" does, for those who use a keyboard."""
    return "skip" in (link.attributes.get("class") or "") or bool(_SKIP.match(link.text()))


def _asks_consent(box: LexborNode) -> bool:
    return (
        "cookie" in box.text().lower()
        and bool(box.css_first("button, a, input"))
        and not box.css_first("h1, main, article")
    )


def _is_menu(node: LexborNode, fewest: int = 1) -> bool:
    titles = _within(node.css(_HEADINGS))
    links = [a for a in node.css("a[href]") if a.mem_id not in titles and not a.css(_HEADINGS)]
    return len(links) >= fewest and sum(map(_letters, links)) >= _SHARE_IN_LINKS * _letters(node)


def _letters(node: LexborNode) -> int:
    return sum(map(str.isalnum, node.text()))


def _is_for_layout(table: LexborNode) -> bool:
    """Whether it has no head, and its cells hold what no cell of data does."""
    if table.attributes.get("role") in ("presentation", "none"):
        return True
    rows = rows_of(table)
    cells = [cell for row in rows for cell in children(row, "td", "th")]
    if children(table, "thead", "caption") or any(cell.tag == "th" for cell in cells):
        return False
    blocks = "table, p + p, ul, ol, pre" if len(rows) in (1, len(cells)) else "table"
    return len(cells) == 1 or any(cell.css_first(blocks) or _has_section(cell) for cell in cells)


def _has_section(cell: LexborNode) -> bool:
    heading = cell.css_first(_HEADINGS)
    return heading is not None and _letters(heading) < _letters(cell)


def _take_apart(page: LexborHTMLParser, table: LexborNode, frames_page: bool) -> None:
    """A row of plain cells, such as a label and its figure, stays one line."""
    mark = "data-frames-page" if frames_page else ""
    for row in rows_of(table):
        is_line = not row.css_first(f"{_HEADINGS}, p, div, table, ul, ol, pre, br")
        for cell in children(row, "td", "th"):
            cell.insert_after(" ")
            _renamed(page, cell, "span" if is_line else "div", "" if is_line else mark)
        _renamed(page, row, "div", mark)
    for part in (*children(table, "thead", "tbody", "tfoot", "caption", "colgroup"), table):
        _renamed(page, part, "div")


def rows_of(table: LexborNode) -> list[LexborNode]:
    groups = children(table, "thead", "tbody", "tfoot")
    return [row for group in groups for row in children(group, "tr")]


def children(node: LexborNode, *tags: str) -> list[LexborNode]:
    return [child for child in node.iter() if child.tag in tags]


def _renamed(page: LexborHTMLParser, node: LexborNode, tag: str, mark: str = "") -> LexborNode:
    new = page.create_node(tag)
    for name in node.attributes.keys() & {"id", "class", "role"}:
        new.attrs[name] = node.attributes[name] or ""
    if mark:
        new.attrs[mark] = ""
    node.insert_before(new, move=True)
    while child := node.first_child:
        new.insert_child(child, move=True)
    node.decompose(recursive=False)
    return new
