"""What calamine misses in a sheet: number formats, formulas, text boxes and some merges."""

import io
import posixpath
import re
import struct
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

import olefile

from ragsql.ingest.readers.limits import MB
from ragsql.ingest.readers.office.number_formats import BUILT_IN, Show, compiled

ZIP, OLE = b"PK", olefile.MAGIC

Merge = tuple[tuple[int, int], tuple[int, int]]  # Its first and last cell, by row and column.

# Such a formula, over its own column, is how a spreadsheet marks a total.
_SUBTOTAL = re.compile(
    r"(?i)(?:of:)?[=+]*(?:_xlfn\.|com\.microsoft\.)?(?:subtotal|aggregate)\((?:\d+[,;] ?)++"
    r"(?:\[\.)?\$?(?P<column>[a-z]{1,3})\$?\d[^()]*\)"
)


@dataclass
class Look:
    formats: dict[int, dict[int, Show | None]] = field(default_factory=lambda: defaultdict(dict))
    text_boxes: list[str] = field(default_factory=list)
    merges: list[Merge] = field(default_factory=list)
    summaries: set[tuple[int, int]] = field(default_factory=set)  # Cells that are declared totals.
    formulas: list[tuple[int, int]] = field(default_factory=list)  # Those that give a number.

    def note_formula(self, formula: str, row: int, column: int) -> None:
        if (found := _SUBTOTAL.fullmatch(formula)) and _column(found["column"]) == column:
            self.summaries.add((row, column))


def reader(data: bytes) -> Callable[[int], Look]:
    """What gives a sheet's look, from its place in the workbook."""
    if data.startswith(OLE):
        return _Xls(data).look
    archive = zipfile.ZipFile(io.BytesIO(data))
    return (_Ods if "content.xml" in archive.namelist() else _Xlsx)(archive).look


def _attribute(element: Element, name: str, default: str = "") -> str:
    """In whichever namespace."""
    return next((v for k, v in element.items() if k.rpartition("}")[2] == name), default)


class _Xlsx:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._names = {name.lower(): name for name in archive.namelist()}
        book = next(iter(self._related("", "officeDocument").values()), "xl/workbook.xml")
        parts = self._related(book, "sheet")
        sheets = self._xml(book).iterfind("{*}sheets/{*}sheet")
        self._sheets = [parts.get(_attribute(sheet, "id"), "") for sheet in sheets]
        styles = self._xml(next(iter(self._related(book, "styles").values()), "xl/styles.xml"))
        codes = {str(id): code for id, code in BUILT_IN.items()} | {
            element.get("numFmtId", ""): element.get("formatCode", "")
            for element in styles.iterfind("{*}numFmts/{*}numFmt")
        }
        self._styles = {
            str(number): show
            for number, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
            if (show := compiled(codes.get(style.get("numFmtId", ""), "")))
        }

    def look(self, number: int) -> Look:
        look, part = Look(), self._sheets[number]
        if self._styles or self._has_formulas(part):
            self._read_cells(part, look)
        for table in map(self._xml, self._related(part, "/table").values()):
            area = re.fullmatch(r"([A-Z]+)\d+:([A-Z]+)(\d+)", table.get("ref", ""))
            if area and table.get("totalsRowCount", "0") != "0":
                columns = range(_column(area[1]), _column(area[2]) + 1)
                look.summaries.update(product([int(area[3]) - 1], columns))
        for drawing in self._related(part, "/drawing").values():
            for box in self._xml(drawing).iterfind(".//{*}txBody"):
                look.text_boxes.append("\n".join(map(self._line, box.iterfind("{*}p"))))
        return look

    @staticmethod
    def _line(paragraph: Element) -> str:
        return "".join(
            "\n" if run.tag.endswith("}br") else run.findtext("{*}t", "") for run in paragraph
        )

    def _has_formulas(self, part: str) -> bool:
        with self._archive.open(self._names[part.lower()]) as file:
            return any(
                b"</f>" in piece or b":f>" in piece for piece in iter(partial(file.read, MB), b"")
            )

    def _read_cells(self, part: str, look: Look) -> None:
        """As a stream, since a sheet may have millions of cells."""
        row = column = -1
        is_number = False

        def start(tag: str, attributes: dict[str, str]) -> None:
            nonlocal row, column, is_number
            parser.CharacterDataHandler = None
            if (tag := tag.rpartition(":")[2]) == "row":
                row, column = int(attributes.get("r", row + 2)) - 1, -1
            elif tag == "c":
                letters = attributes.get("r", "").rstrip("0123456789")
                column = _column(letters) if letters else column + 1
                if show := self._styles.get(attributes.get("s", "0")):
                    look.formats[row][column] = show
                is_number = attributes.get("t", "n") == "n"
            elif tag == "f" and is_number:
                look.formulas.append((row, column))
                parser.CharacterDataHandler = lambda text: look.note_formula(text, row, column)

        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = start
        parser.ParseFile(self._archive.open(self._names[part.lower()]))

    def _related(self, part: str, kind: str) -> dict[str, str]:
        folder, name = posixpath.split(part)
        relations = self._xml(posixpath.join(folder, "_rels", f"{name}.rels"))
        return {
            relation.get("Id", ""): posixpath.normpath(
                posixpath.join("/", folder, relation.get("Target", ""))
            ).lstrip("/")
            for relation in relations
            if relation.get("Type", "").endswith(kind)
        }

    def _xml(self, part: str) -> Element:
        name = self._names.get(part.lower())
        return ElementTree.fromstring(self._archive.read(name)) if name else Element("none")


def _column(letters: str) -> int:
    number = 0
    for letter in letters[:3].upper():
        number = number * 26 + ord(letter) - ord("A") + 1
    return number - 1


class _Xls:
    """The records are those of Microsoft's specification [MS-XLS]."""

    BEGIN, END, SHEET, FORMAT, STYLE = 0x809, 0x0A, 0x85, 0x41E, 0xE0
    NUMBERS, ROW_OF_NUMBERS = (0x203, 0x27E, 0x06), 0xBD
    OBJECT, TEXT, CONTINUED, COMMENT = 0x5D, 0x1B6, 0x3C, b"\x19"
    # A formula's record, if its tokens are a number, an area with its first column, and SUBTOTAL.
    SUBTOTAL = re.compile(rb"(?s).{22}\x1e..[\x25\x45\x65].{4}(.).{3}[\x22\x42\x62]\x02\x58\x01")

    def __init__(self, data: bytes) -> None:
        with olefile.OleFileIO(io.BytesIO(data)) as file:  # Before Excel 97 it had another name.
            self._stream = file.openstream("Workbook").read() if file.exists("Workbook") else b""
        self._starts: list[int] = []
        codes, styles = dict(BUILT_IN), list[int]()
        for kind, body in self._records(0):
            if kind == self.SHEET:
                self._starts += struct.unpack_from("<I", body)
            elif kind == self.FORMAT:
                codes[struct.unpack_from("<H", body)[0]] = self._text(body[4:])
            elif kind == self.STYLE:
                styles += struct.unpack_from("<H", body, 2)
        self._styles = {number: compiled(codes.get(id, "")) for number, id in enumerate(styles)}

    def look(self, number: int) -> Look:
        look, is_comment, missing = Look(), False, 0
        for kind, body in self._records(self._starts[number] if self._stream else 0):
            if kind in self.NUMBERS or kind == self.ROW_OF_NUMBERS:
                row, first = struct.unpack_from("<HH", body)
                places = range(4, len(body) - 2, 6) if kind == self.ROW_OF_NUMBERS else [4]
                for column, place in enumerate(places, first):
                    [style] = struct.unpack_from("<H", body, place)
                    look.formats[row][column] = self._styles.get(style)
                if (found := self.SUBTOTAL.fullmatch(body)) and found[1][0] == first:
                    look.summaries.add((row, first))
            elif kind == self.OBJECT:
                is_comment = body[4:5] == self.COMMENT
            elif kind == self.TEXT and not is_comment:
                [missing] = struct.unpack_from("<H", body, 10)
                look.text_boxes.append("")
            elif kind == self.CONTINUED and missing > 0:
                look.text_boxes[-1] += (text := self._text(body))
                missing -= len(text.encode("utf-16-le")) // 2
        return look

    def _records(self, offset: int) -> Iterator[tuple[int, bytes]]:
        """Those of one sheet, with any charts in it."""
        depth = 0
        while offset + 4 <= len(self._stream):
            kind, size = struct.unpack_from("<HH", self._stream, offset)
            depth += (kind == self.BEGIN) - (kind == self.END)
            if not depth:
                return
            offset += 4 + size
            yield kind, self._stream[offset - size : offset]

    @staticmethod
    def _text(body: bytes) -> str:
        return body[1:].decode("utf-16-le" if body[0] & 1 else "latin-1", "replace")


class _Ods:
    """OpenDocument has each number as it is shown, beside its value."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._looks: list[Look] = []
        look, row = Look(), 0
        for _, element in ElementTree.iterparse(archive.open("content.xml")):
            tag = element.tag.rpartition("}")[2]
            if tag in ("text-box", "custom-shape"):
                look.text_boxes.append("\n".join(self._lines(element)))
            elif tag == "table-row":
                rows = range(row, row := row + self._count(element, "rows-repeated"))
                self._read_row(element, rows, look)
                element.clear()
            elif tag == "table":
                self._looks.append(look)
                look, row = Look(), 0

    def look(self, number: int) -> Look:
        return self._looks[number]

    def _read_row(self, cells: Element, rows: range, look: Look) -> None:
        column = 0
        for cell in cells:
            columns = range(column, column := column + self._count(cell, "columns-repeated"))
            height, width = (self._count(cell, f"{way}-spanned") for way in ("rows", "columns"))
            if height * width > 1:
                last = rows.start + height - 1, columns.start + width - 1
                look.merges.append(((rows.start, columns.start), last))
            look.note_formula(_attribute(cell, "formula"), rows.start, columns.start)
            if _attribute(cell, "value") and (shown := " ".join(self._lines(cell)).strip("# ")):
                for row, place in product(rows, columns):
                    look.formats[row][place] = partial(_always, shown)

    @staticmethod
    def _count(element: Element, what: str) -> int:
        return int(_attribute(element, f"number-{what}", "1"))

    @staticmethod
    def _lines(element: Element) -> list[str]:
        for gap in (
            e for name in ("s", "tab", "line-break") for e in element.iterfind(f".//{{*}}{name}")
        ):
            gap.text = " "
        return ["".join(paragraph.itertext()) for paragraph in element.iterfind("{*}p")]


def _always(shown: str, _: float) -> str:
    return shown
