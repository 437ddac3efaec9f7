"""Workbooks."""

import io
import math
import zipfile
from dataclasses import replace
from datetime import timedelta

import python_calamine as calamine

from ragsql.ingest.readers import files
from ragsql.ingest.readers.data import grids
from ragsql.ingest.readers.data.heads import Covered, Row
from ragsql.ingest.readers.document import Document, Figure, Section, Summary
from ragsql.ingest.readers.errors import Unreadable
from ragsql.ingest.readers.office import looks, number_formats
from ragsql.ingest.readers.office.looks import Look, Merge
from ragsql.ingest.readers.outline import label

_DIGITS = 15  # That a spreadsheet keeps of a number.


def read(data: bytes) -> Document:
    try:
        return _read(data)
    except calamine.PasswordError as error:
        raise Unreadable("encrypted", "Save a copy without the password.") from error
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        if not data.startswith((looks.ZIP, looks.OLE)):
            raise Unreadable("not in the format that its name says", "Save it again.") from error
        if "limit exceeded" in str(error):
            hint = "Delete any stray cells far from the table, or save it as CSV."
            raise Unreadable(f"too large for its parser ({error})", hint) from error
        raise Unreadable(f"truncated or damaged ({error})") from error


def _read(data: bytes) -> Document:
    if data.startswith(looks.ZIP):
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
        files.check_unpacked(sum(member.file_size for member in members), "Split it.")
    workbook = calamine.load_workbook(io.BytesIO(data))
    look_of = looks.reader(data)
    found: dict[str, list[Section]] = {}
    hidden, unsaved = [], []
    for number, about in enumerate(workbook.sheets_metadata):
        if about.visible != calamine.SheetVisibleEnum.Visible:
            hidden.append(f'"{label(about.name)}"')
        elif about.typ == calamine.SheetTypeEnum.WorkSheet:
            sheet, name = workbook.get_sheet_by_index(number), label(about.name)
            look = look_of(number)
            found[name] = grids.of_sheet(grid := _grid(sheet, look), name)
            if any(row >= len(grid) or not grid[row].at(column) for row, column in look.formulas):
                unsaved.append(f'"{name}"')
            if boxes := _text("\n\n".join(dict.fromkeys(look.text_boxes))):
                found[name].append(Section(boxes))
    sections = [
        replace(section, headings=(name,) if len(found) > 1 else ())
        for name, own in found.items()
        for section in own
    ]
    title = label(workbook.workbook_properties.title or "") or None
    warnings = [f"hidden sheets are left out: {', '.join(hidden)}"] if hidden else []
    if unsaved:
        warnings.append(
            f"formulas in {', '.join(unsaved)} have no saved value, so their cells are empty"
            " (open the file in a spreadsheet program, and save it)"
        )
    return Document(sections, title, warning="; ".join(warnings) or None)


def _grid(sheet: calamine.CalamineSheet, look: Look) -> list[Row]:
    margin = sheet.start[1] if sheet.start else 0
    grid = []
    for number, values in enumerate(sheet.iter_rows()):
        row, formats = [""] * margin, look.formats.get(number, {})
        if values.count("") < len(values):
            row += [
                _cell(value, formats.get(n), Summary if (number, n) in look.summaries else Figure)
                for n, value in enumerate(values, margin)
            ]
        while row and not row[-1]:
            row.pop()
        grid.append(row)
    _merge(grid, sheet.merged_cell_ranges or look.merges, margin + sheet.width)
    return [*map(Row, grid)]


def _merge(grid: list[list[str]], merges: list[Merge], width: int) -> None:
    """A cell that is merged over several rows has its value in each that has others."""
    for (top, left), (bottom, right) in merges:
        value = "".join(grid[top][left : left + 1]) if top < len(grid) else ""
        cells = [value, *[Covered()] * (min(right + 1, width) - left - 1)]
        for row in filter(any, grid[top : bottom + 1]) if value else ():
            row += [""] * (left + len(cells) - len(row))
            row[left : left + len(cells)] = [
                old or new for old, new in zip(row[left:], cells, strict=False)
            ]


def _cell(value: object, show: number_formats.Show | None, kind: type[Figure]) -> str:
    """As the sheet shows it, except that a date is ISO text."""
    if isinstance(value, str):
        return _text(value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and math.isfinite(value):
        return _figure(value, (show or number_formats.general)(value), kind)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)


def _figure(value: float, shown: str, kind: type[Figure]) -> str:
    """12.5% is 12.5, as it is once the sheet is saved as CSV."""
    value = float(f"{value * 100 if '%' in shown else value:.{_DIGITS}g}")
    is_plain = (shown.isdecimal() and float(shown) == value) or number_formats.is_code(shown)
    if is_plain and kind is Figure:
        return shown
    figure = kind(shown)
    figure.value = int(value) if value.is_integer() else value
    return figure


def _text(cell: str) -> str:
    return files.normalise(cell).strip()
