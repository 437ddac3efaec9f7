"""A Word file's tables, with a cell for each place that a merged one covers."""

from copy import deepcopy

from lxml import etree

from ragsql.ingest.readers import merges
from ragsql.ingest.readers.merges import Cell
from ragsql.ingest.readers.office import trees
from ragsql.ingest.readers.office.trees import Element, attribute

_WITH_SPACES = {"{http://www.w3.org/XML/1998/namespace}space": "preserve"}


def unmerge(table: Element) -> None:
    """Only a table that is a plain grid, with no other inside it."""
    rows, nodes = table.findall("{*}tr"), table.findall("{*}tr/{*}tc")
    marks = trees.within(table, "gridSpan", "vMerge")
    if not (marks and nodes) or len(nodes) != len(trees.within(table, "tc", "gridBefore")):
        return
    grid, space = _grid(rows), str(table.tag).removesuffix("tbl")
    used, is_joined = set[Cell[Element]](), False
    for row, places in zip(rows, merges.resolved(grid), strict=True):
        for node in row.findall("{*}tc"):
            row.remove(node)
        for cells in places:
            is_own = len(cells) == 1 and cells[0] not in used
            row.append(cells[0].node if is_own else _joined(space, cells))
            used.update(cells)
        if not places:
            table.remove(row)
        elif is_joined:
            row.insert(0, properties := etree.Element(f"{space}trPr"))
            etree.SubElement(properties, f"{space}tblHeader")
        is_joined = not places
    for mark in marks:
        trees.remove(mark)


def text_of(element: Element) -> str:
    return "".join(text.text or "" for text in trees.within(element, "t")).strip()


def _grid(rows: list[Element]) -> list[list[Cell[Element]]]:
    grid: list[list[Cell[Element]]] = [[]]
    for row in rows:
        above, is_head = grid[-1], row.find("{*}trPr/{*}tblHeader") is not None
        grid.append(cells := list[Cell[Element]]())
        for node in row.findall("{*}tc"):
            cell, merge = Cell(node, text_of(node), is_head), node.find("{*}tcPr/{*}vMerge")
            if merge is not None and attribute(merge, "val") != "restart" and not cell.text:
                cell = above[len(cells)] if len(cells) < len(above) else cell
            cells += [cell] * merges.span(attribute(node.find("{*}tcPr/{*}gridSpan"), "val"))
    return grid[1:]


def _joined(space: str, cells: list[Cell[Element]]) -> Element:
    """A cell with their runs in one plain paragraph: a copy of a numbered one would count on."""
    paragraph = etree.SubElement(new := etree.Element(f"{space}tc"), f"{space}p")
    for old in (old for cell in cells for old in cell.node.iterfind(".//{*}p") if text_of(old)):
        if len(paragraph):
            run = etree.SubElement(paragraph, f"{space}r")
            etree.SubElement(run, f"{space}t", _WITH_SPACES).text = " "
        paragraph.extend(deepcopy(part) for part in old if trees.tag_of(part) != "pPr")
    return new
