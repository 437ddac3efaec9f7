"""Reading and editing the XML parts of a zipped format."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress

from lxml import etree

Element = etree._Element  # noqa: SLF001

_MOST_TAGS = 4_000_000  # The converter refuses a part with more, so it needs no tree.
# What follows an early end would be lost, and XML has no control characters.
_UNFIT = re.compile(rb"(?i)</(?:body|html)>|[\x00-\x08\x0b\x0c\x0e-\x1f]")


class Parts:
    """A part that does not parse is left as it is, for the converter to judge."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._trees: dict[str, Element | None] = {}
        self.names = dict.fromkeys(archive.namelist())

    def get(self, name: str) -> Element | None:
        if name in self.names and name not in self._trees:
            self._trees[name] = _parsed(self._archive.read(name), name.endswith(("html", "htm")))
        return self._trees.get(name)

    def find(self, name: str, *tags: str) -> list[Element]:
        """The elements of a part that have one of these names, in any namespace."""
        tree = self.get(name)
        return [] if tree is None else within(tree, *tags)

    def zipped(self) -> bytes:
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as copy:
            for name in self.names:
                if (tree := self._trees.get(name)) is None:
                    copy.writestr(name, self._archive.read(name))
                else:
                    copy.writestr(name, etree.tostring(tree.getroottree(), encoding="utf-8"))
        return buffer.getvalue()


def _parsed(data: bytes, is_page: bool) -> Element | None:
    if data.count(b"<") <= _MOST_TAGS:
        with suppress(etree.XMLSyntaxError):
            return etree.fromstring(data, etree.XMLParser(resolve_entities=False, huge_tree=True))
        if is_page:  # Many books have chapters that are HTML, and no XML.
            parser = etree.HTMLParser(encoding="utf-8", huge_tree=True)
            return etree.fromstring(_UNFIT.sub(b" ", data), parser)
    return None


def within(element: Element, *tags: str) -> list[Element]:
    return list(element.iter(*(f"{{*}}{tag}" for tag in tags)))


def tag_of(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def attribute(element: Element | None, name: str) -> str | None:
    """By its name in any namespace."""
    items = () if element is None else element.items()
    return next((value for key, value in items if key.rpartition("}")[2] == name), None)


def words(element: Element) -> str:
    return "".join(element.itertext())


def prepend(element: Element, text: str) -> None:
    element.text = text + (element.text or "")


def remove(element: Element) -> None:
    """The text that follows it stays."""
    if (parent := element.getparent()) is not None:
        if (before := element.getprevious()) is None:
            parent.text = (parent.text or "") + (element.tail or "")
        else:
            before.tail = (before.tail or "") + (element.tail or "")
        parent.remove(element)


def lines(element: Element, spaces: Iterable[str], unseen: Iterable[str] = ()) -> Iterator[str]:
    """The words of each paragraph in it, which is used up. The tags are named by what they show."""
    for node in within(element, *unseen) if unseen else ():
        remove(node)
    for node in within(element, *spaces):
        prepend(node, " ")
    for paragraph in within(element, "p", "h"):
        yield " ".join(words(paragraph).split())
        paragraph.clear()  # With any paragraphs inside it.
