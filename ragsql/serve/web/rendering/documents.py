"""A stored document, drawn stretch by stretch: a page, an attachment, a table."""

import json
from collections.abc import Iterator
from contextlib import suppress
from html import escape
from itertools import groupby
from typing import NamedTuple

from ragsql.aliases import Json
from ragsql.ingest.readers import Unreadable, files, formats
from ragsql.ingest.readers.data import rows
from ragsql.ingest.readers.text import front_matter
from ragsql.serve.web.rendering import lines, renderers
from ragsql.serve.web.rendering.marks import Text, Words, element, row, table

_HEAD_LINES = 2  # A parent that starts within a table repeats up to so many in front of its text.


class _Stretch(NamedTuple):
    """What parents have in common if they are drawn together."""

    name: str
    part: str | None  # An attachment's name, or a sheet's.
    page: int | None
    table: int | None


def document(stored: Json, words: Words) -> str:
    """`stored` is what `Documents.reading` gives."""
    if not stored["parents"]:
        return lines.verbatim(Text(stored["content"], words))
    text, places = _placed(stored)
    shown = [parent for parent in stored["parents"] if parent["position"] >= stored["first_shown"]]
    earlier = stored["parents"][: -len(shown)]
    return "".join(
        [
            _way_on(earlier[-1]["id"], "Show the part before this") if earlier else "",
            *_stretches(stored, shown, text, places, words),
            _way_on(stored["next_id"], "Show the next part") if stored["next_id"] else "",
        ]
    )


def _stretches(
    stored: Json, shown: list[Json], text: str, places: dict[int, range], words: Words
) -> Iterator[str]:
    tables = {
        position: number
        for number, one in enumerate(stored["tables"])
        for position in range(one["rows"][0]["first_parent"], one["rows"][-1]["last_parent"] + 1)
    }
    headings = frozenset(
        name for parent in shown for name in (parent["heading"] or "").split(" > ")
    )
    passage, label = places.get(stored["passage"], range(0)), ""

    def stretch_of(parent: Json) -> _Stretch:
        name = renderers.name_of(stored, parent["heading"])
        is_sheet = formats.kind(name) == "sheets"
        part = parent["heading"] if is_sheet else renderers.attachment(stored, parent["heading"])
        return _Stretch(name, part, parent["page"], tables.get(parent["position"]))

    for stretch, group in groupby(shown, stretch_of):
        before, label = label, _label(stretch)
        if label not in ("", before):
            yield element("p", escape(label), "label")
        if stretch.table is not None:
            yield _table(stored["tables"][stretch.table], stored["passage"], words, stretch)
            continue
        own = [places[parent["position"]] for parent in group]
        start, stop = own[0].start, own[-1].stop
        marked = range(passage.start - start, passage.stop - start)
        draw = renderers.chosen(stretch.name, stored["is_file"])
        yield draw(Text(text[start:stop], words, marked, headings))


def _label(stretch: _Stretch) -> str:
    leaf = "Slide" if formats.kind(stretch.name) == "documents" else "Page"
    page = f"{leaf} {stretch.page}" if stretch.page else None
    return " · ".join(filter(None, [stretch.part, page]))


def _table(stored: Json, passage: int | None, words: Words, stretch: _Stretch) -> str:
    def drawn(one: Json) -> str:
        cells = [_cell(one["cells"].get(column["name"])) for column in stored["columns"]]
        is_passage = one["first_parent"] <= (passage or 0) <= one["last_parent"]
        return row(cells, words, is_passage and "passage", one["is_total"] and "total")

    head = [rows.with_unit(column["name"], column.get("unit")) for column in stored["columns"]]
    is_list = formats.kind(stretch.name) == "json_values"  # Its name is its path in the file.
    name = element("p", words.html(stored["name"]), "label") if is_list and stored["name"] else ""
    grid = table(head, map(drawn, stored["rows"]), words)
    return name + element("div", grid, "sheet")


def _cell(value: object) -> str:
    if isinstance(value, list) and rows.is_nested(value):
        return json.dumps(value, ensure_ascii=False)
    return rows.text([[("", value)]])


def _way_on(parent_id: int, words: str) -> str:
    return element("p", f'<a data-parent="{parent_id}">{words}</a>', "label")


def _placed(stored: Json) -> tuple[str, dict[int, range]]:
    """The text, and where each parent lies in it.

    A program's text is stored as it was given, and its parents as a reader made them. If those
    differ by more than line endings and front matter, as for HTML, the parents are the text.
    """
    parents, text = stored["parents"], stored["content"]
    if places := _places(text, parents):
        if stored["is_file"] and formats.is_code(renderers.name_of(stored, None)):
            text = _as_in_file(text, parents, places)
            places = _places(text, parents)
        return text, places
    text = files.normalise(text)
    with suppress(Unreadable):
        text = text[front_matter.read(text)[1] :]
    if places := _places(text, parents):
        return text, places
    text = "\n\n".join(parent["content"] for parent in parents)
    return text, _places(text, parents)


def _as_in_file(text: str, parents: list[Json], places: dict[int, range]) -> str:
    """One empty line is stored between two definitions, however many their file has."""
    parts, end, line = [], 0, None
    for parent in parents:
        place = places[parent["position"]]
        lines_on = parent["start_line"] - line if line and parent["start_line"] else 0
        parts += ["\n" * lines_on or text[end : place.start], text[place.start : place.stop]]
        end, line = place.stop, parent["end_line"]
    return "".join(parts)


def _places(text: str, parents: list[Json]) -> dict[int, range]:
    """Empty, unless the parents follow each other in the text with only spaces between."""
    places, end = {}, 0
    for parent in parents:
        at = end
        while text[at : at + 1].isspace():
            at += 1
        own = (parent["content"].split("\n", n)[-1].strip() for n in range(_HEAD_LINES + 1))
        if (found := next((one for one in own if text.startswith(one, at)), None)) is None:
            return {}
        start = text.rfind("\n", end, at) + 1 or end  # With its line's indentation.
        end = at + len(found)
        places[parent["position"]] = range(start, end)
    return places
