"""Word's XML: hidden text, placeholders, merged cells, powers, clauses, margins, comments."""

import re
from collections.abc import Iterator
from itertools import islice

from ragsql.ingest.readers import powers
from ragsql.ingest.readers.office import trees
from ragsql.ingest.readers.office.trees import Element, Parts, attribute
from ragsql.ingest.readers.office.word_tables import text_of, unmerge

COMMENTS = "Comments"

_TEXT = re.compile(r"word/(document|footnotes|endnotes|comments|header|footer)\d*\.xml")
_OFF = ("0", "false", "off")
_PAD = "\ufdd2"  # Unicode keeps this for a program's own use. The number after it has two digits.
_PADDED = re.compile(rf"{_PAD}(\d*)")
_PLACE = re.compile(r"%([1-9])")


def mend(parts: Parts) -> dict[str, list[str]]:
    """Returns the lines that stand apart from the body."""
    styles, apart = _hiding_styles(parts), dict[str, list[str]]()
    prompts = {text_of(part) for part in parts.find("word/glossary/document.xml", "docPart")}
    for found in filter(None, map(_TEXT.fullmatch, parts.names)):
        for run in parts.find(found[0], "r"):
            _mend_run(run, styles)
        _clear_placeholders(parts.find(found[0], "showingPlcHdr"), prompts)
        for table in parts.find(found[0], "tbl"):
            unmerge(table)
        for margin in parts.find(found[0], "hdr", "ftr"):
            apart.setdefault("", []).extend(_lines(margin))
        for comment in parts.find(found[0], "comment"):
            line = commented(attribute(comment, "author"), " ".join(_lines(comment)))
            apart.setdefault(COMMENTS, []).extend(line)
    for numbering in parts.find("word/numbering.xml", "abstractNum", "num"):
        _mark_padding(trees.within(numbering, "lvl"))
    return apart


def commented(author: str | None, words: str) -> list[str]:
    """A comment's line, unless it is empty."""
    return [f"{author}: {words.strip()}" if author else words.strip()] if words.strip() else []


def padded(converted: str) -> str:
    return _PADDED.sub(lambda number: number[1] and number[1].zfill(2), converted)


def _mend_run(run: Element, styles: dict[str | None, bool | None]) -> None:
    if _is_hidden(run, styles):
        for shown in run.xpath("*[local-name() != 'rPr' and local-name() != 'fldChar']"):
            run.remove(shown)
    elif _value(run, "rPr/{*}vertAlign") == "superscript":
        for text in run.findall("{*}t")[:1]:
            trees.prepend(text, powers.of_raised(trees.words(text)))


def _clear_placeholders(marks: list[Element], prompts: set[str]) -> None:
    """A program that fills in a form may leave the mark, so the text must be one of its prompts."""
    for field in (field for mark in marks for field in islice(mark.iterancestors("{*}sdt"), 1)):
        if not prompts or text_of(field) in prompts:
            for text in trees.within(field, "t"):
                text.text = ""


def _is_hidden(run: Element, styles: dict[str | None, bool | None]) -> bool:
    """By its own format, or else by its style, or else by its paragraph's."""
    if (own := _hides(run)) is not None or not styles:
        return bool(own)
    if (own := styles.get(_value(run, "rPr/{*}rStyle"))) is not None:
        return own
    paragraph = next(run.iterancestors("{*}p"), run)
    return bool(styles.get(_value(paragraph, "pPr/{*}pStyle")))


def _hiding_styles(parts: Parts) -> dict[str | None, bool | None]:
    """What each style says of hiding, if any hides."""
    styles = {
        attribute(style, "styleId"): style for style in parts.find("word/styles.xml", "style")
    }

    def hides(id: str | None, depth: int = 20) -> bool | None:
        if not (id and depth and id in styles):
            return None
        own = _hides(styles[id])
        return hides(_value(styles[id], "basedOn"), depth - 1) if own is None else own

    found = {id: hides(id) for id in styles}
    return found if any(found.values()) else {}


def _hides(formatted: Element) -> bool | None:
    vanish = formatted.find("{*}rPr/{*}vanish")
    return None if vanish is None else attribute(vanish, "val") not in _OFF


def _mark_padding(levels: list[Element]) -> None:
    """The converter would write "Section 4.01" as 4.1."""
    zeroed = {attribute(n, "ilvl") for n in levels if _value(n, "numFmt") == "decimalZero"}

    def marked(place: re.Match[str]) -> str:
        return _PAD * (str(int(place[1]) - 1) in zeroed) + place[0]

    for pattern in (text for level in levels for text in trees.within(level, "lvlText")):
        for key, value in pattern.items():
            pattern.set(key, _PLACE.sub(marked, value))


def _lines(element: Element) -> Iterator[str]:
    unseen = ("instrText", "delText", "Fallback", "posOffset", "align", "pctWidth", "pctHeight")
    return trees.lines(element, ("tab", "ptab", "br"), unseen)


def _value(element: Element, path: str) -> str | None:
    return attribute(element.find(f"{{*}}{path}"), "val")
