"""Workbooks with typed and formatted cells, in each of the three formats."""

import datetime
import struct
from dataclasses import dataclass
from xml.sax.saxutils import escape, quoteattr

import files

_MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
_EPOCH = datetime.date(1899, 12, 30)


@dataclass(frozen=True)
class Formatted:
    value: float
    code: str
    shown: str


@dataclass(frozen=True)
class Subtotal:
    """A formula over the rows above it in some column, with the value that was saved."""

    value: float
    column: int

    def of_rows(self, last, form="{0}2:{0}{1}"):
        return form.format(chr(65 + self.column), last)


def _plain(cell):
    """Its value and its format's code."""
    if isinstance(cell, datetime.date):
        return (cell - _EPOCH).days, "dd/mm/yyyy"
    if isinstance(cell, Subtotal):
        return cell.value, "General"
    return (cell.value, cell.code) if isinstance(cell, Formatted) else (cell, "General")


def _codes(rows):
    return [*dict.fromkeys(["General", *(_plain(cell)[1] for row in rows for cell in row)])]


def _cells(rows):
    return [(r, c, cell) for r, row in enumerate(rows) for c, cell in enumerate(row) if cell != ""]


def xlsx(rows, merges=(), hidden=(), box=None):
    """One sheet, named S. A merge is (top, left, bottom, right), from 0."""
    codes, lines = _codes(rows), [""] * len(rows)
    for r, c, cell in _cells(rows):
        value, code = _plain(cell)
        formula = f"<f>SUBTOTAL(109,{cell.of_rows(r)})</f>" if isinstance(cell, Subtotal) else ""
        inside = (
            f't="inlineStr"><is><t>{escape(value)}</t></is>'
            if isinstance(value, str)
            else f's="{codes.index(code)}">{formula}<v>{value}</v>'
        )
        lines[r] += f'<c r="{chr(65 + c)}{r + 1}" {inside}</c>'
    data = "".join(
        f'<row r="{r + 1}" hidden="{int(r in hidden)}">{line}</row>' for r, line in enumerate(lines)
    )
    merged = "".join(
        f'<mergeCell ref="{chr(65 + left)}{top + 1}:{chr(65 + right)}{bottom + 1}"/>'
        for top, left, bottom, right in merges
    )
    formats = "".join(
        f'<numFmt numFmtId="{164 + n}" formatCode={quoteattr(code)}/>'
        for n, code in enumerate(codes)
    )
    styles = "".join(f'<xf numFmtId="{164 + n}"/>' for n in range(len(codes)))
    parts = {
        "xl/worksheets/sheet1.xml": (
            f'<worksheet xmlns="{_MAIN}"><sheetData>{data}</sheetData>'
            f'<autoFilter ref="A1:Z{len(rows)}"/><mergeCells>{merged}</mergeCells></worksheet>'
        ),
        "xl/styles.xml": (
            f'<styleSheet xmlns="{_MAIN}"><numFmts>{formats}</numFmts>'
            f"<cellXfs>{styles}</cellXfs></styleSheet>"
        ),
    }
    if box:
        parts["xl/worksheets/_rels/sheet1.xml.rels"] = files._relations("drawing", ["../d.xml"])
        parts["xl/d.xml"] = f"<wsDr><sp><txBody><p><r><t>{box}</t></r></p></txBody></sp></wsDr>"
    return files.rezipped(files.xlsx({"S": []}), more=parts)


def ods(rows, merges=(), hidden=(), box=None):
    spans = {(top, left): (b - top + 1, r - left + 1) for top, left, b, r in merges}
    data = ""
    for r, row in enumerate(rows):
        data += f'<table:table-row table:visibility="{"filter" if r in hidden else "visible"}">'
        for c, cell in enumerate(row):
            if isinstance(cell, str):
                kind = 'office:value-type="string"'
            elif isinstance(cell, datetime.date):
                kind = f'office:value-type="date" office:date-value="{cell}"'
            else:
                kind = f'office:value-type="float" office:value="{_plain(cell)[0]}"'
            if isinstance(cell, Subtotal):
                kind += f' table:formula="of:=SUBTOTAL(9;{cell.of_rows(r, "[.{0}2:.{0}{1}]")})"'
                cell = cell.value
            height, width = spans.get((r, c), (1, 1))
            data += (
                f'<table:table-cell {kind} table:number-rows-spanned="{height}"'
                f' table:number-columns-spanned="{width}">'
                f"<text:p>{escape(str(getattr(cell, 'shown', cell)))}</text:p></table:table-cell>"
            )
        data += "</table:table-row>"
    if box:
        frame = f"<draw:frame><draw:text-box><text:p>{box}</text:p></draw:text-box></draw:frame>"
        data = f"<table:shapes>{frame}</table:shapes>{data}"
    spaces = " ".join(f'xmlns:{name}="urn:{name}"' for name in ("office", "table", "text", "draw"))
    return files.archive(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest/>",
            "content.xml": (
                f"<office:document-content {spaces}><office:body><office:spreadsheet>"
                f'<table:table table:name="S">{data}</table:table>'
                "</office:spreadsheet></office:body></office:document-content>"
            ),
        }
    )


def xls(rows, merges=(), hidden=(), box=None):
    def record(kind, form="", *values, text=None):
        body = struct.pack(f"<{form}", *values)
        body += b"" if text is None else b"\1" + text.encode("utf-16-le")
        return struct.pack("<HH", kind, len(body)) + body

    codes = _codes(rows)
    book = record(0x809, "HH12x", 0x600, 5)
    for n, code in enumerate(codes):
        book += record(0x41E, "HH", 164 + n, len(code), text=code)
    book += b"".join(record(0xE0, "2xH16x", 164 + n) for n in range(len(codes)))
    book += record(0x85, "I2xB", len(book) + 18, 1, text="S") + record(0x0A)
    book += record(0x809, "HH12x", 0x600, 0x10)
    book += b"".join(record(0x208, "H10xI", r, 0x20) for r in hidden)
    for r, c, cell in _cells(rows):
        value, code = _plain(cell)
        if isinstance(value, str):
            book += record(0x204, "4H", r, c, 0, len(value), text=value)
        elif isinstance(cell, Subtotal):
            tokens = (0x1E, 109, 0x25, 1, r - 1, *[0xC000 + cell.column] * 2, 0x42, 2, 344)
            book += record(0x06, "3Hd6xHBHB4HBBH", r, c, 0, value, 16, *tokens)
        else:
            book += record(0x203, "3Hd", r, c, codes.index(code), value)
    for top, left, bottom, right in merges:
        book += record(0xE5, "5H", 1, top, bottom, left, right)
    for kind, text in ((6, box), (0x19, "A comment")) if box else ():
        book += record(0x5D, "3H16x", 0x15, 0x12, kind) + record(0x1B6, "10xH6x", len(text))
        book += record(0x3C, text=text[:3]) + record(0x3C, text=text[3:]) + record(0x3C, "16x")
    return _compound("Workbook", book + record(0x0A))


def _compound(name, stream):
    """An OLE file with one stream: a sector for its table, one for its folder, and the stream."""
    end, free = 0xFFFFFFFE, 0xFFFFFFFF
    sectors = max(8, -(-len(stream) // 512))
    chain = [0xFFFFFFFD, end, *range(3, sectors + 2), end]

    def entry(name, kind, child, start, size):
        spelt = f"{name}\0".encode("utf-16-le")
        return struct.pack(
            "<64sHBB3I36xIQ", spelt, len(spelt), kind, 1, free, free, child, start, size
        )

    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H10x8I109I", 0x3E, 3, 0xFFFE, 9, 6, 1, 1, 0, 4096, end, 0, end, 0, 0, *[free] * 108
    )
    folder = entry("Root Entry", 5, 1, end, 0) + entry(name, 2, free, 2, sectors * 512)
    table = struct.pack("<128I", *chain, *[free] * (128 - len(chain)))
    return header + table + folder.ljust(512, b"\0") + stream.ljust(sectors * 512, b"\0")


BUILDERS = {"a.xlsx": xlsx, "a.xls": xls, "a.ods": ods}
