"""Slides: a mark with its number at the start of each, and powers."""

import posixpath

from lxml import etree

from ragsql.ingest.readers import powers
from ragsql.ingest.readers.office import trees
from ragsql.ingest.readers.office.trees import Element, Parts

MARK = "\ufdd1"  # Unicode keeps this for a program's own use. It starts a heading with a number.

_DRAWING = "http://schemas.openxmlformats.org/drawingml/2006/main"
_PPTX_TITLE = (
    f'<sp xmlns="{{namespace}}" xmlns:a="{_DRAWING}">'
    '<nvSpPr><nvPr><ph type="title"/></nvPr></nvSpPr>'
    "<txBody><a:p><a:r><a:t>{text}</a:t></a:r></a:p></txBody></sp>"
)
_ODF = "urn:oasis:names:tc:opendocument:xmlns"
_ODP_TITLE = (
    f'<frame xmlns="{{namespace}}" xmlns:p="{_ODF}:presentation:1.0" xmlns:t="{_ODF}:text:1.0"'
    ' p:class="title"><text-box><t:p>{text}</t:p></text-box></frame>'
)


def mend(parts: Parts) -> None:
    for deck in parts.find("content.xml", "presentation"):
        for number, page in enumerate(deck.findall("{*}page"), 1):
            _mark(page, _ODP_TITLE, number)
    relations = parts.find("ppt/_rels/presentation.xml.rels", "Relationship")
    targets = {relation.get("Id"): relation.get("Target", "") for relation in relations}
    for listed in parts.find("ppt/presentation.xml", "sldIdLst")[
        :1
    ]:  # Sections have such lists too.
        for number, slide in enumerate(trees.within(listed, "sldId"), 1):
            id = next((value for key, value in slide.items() if key.endswith("}id")), None)
            name = posixpath.normpath(posixpath.join("/ppt", targets.get(id, ""))).lstrip("/")
            for shapes in parts.find(name, "spTree")[:1]:
                _mark(shapes, _PPTX_TITLE, number)
    for name in parts.names:
        if name.startswith(("ppt/slides/", "ppt/notesSlides/")) and name.endswith(".xml"):
            for run in parts.find(name, "r"):
                _mark_power(run)


def _mark(slide: Element, title: str, number: int) -> None:
    namespace = etree.QName(slide).namespace
    slide.insert(0, etree.fromstring(title.format(namespace=namespace, text=f"{MARK}{number}")))


def _mark_power(run: Element) -> None:
    if (trees.attribute(run.find("{*}rPr"), "baseline") or "0")[0] in "123456789":
        for text in trees.within(run, "t"):
            trees.prepend(text, powers.of_raised(trees.words(text)))
