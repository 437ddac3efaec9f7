"""A page's tables, with a cell for each place that a merged one covers."""

from selectolax.lexbor import LexborHTMLParser, LexborNode

from ragsql.ingest.readers import merges
from ragsql.ingest.readers.merges import Cell
from ragsql.ingest.readers.text.furniture import children, rows_of

_MOST_GROWTH = 20  # Places for each cell. A table with more is a drawing, and is left as it is.


def unmerge(page: LexborHTMLParser) -> None:
    for table in page.css("table"):
        if table.css_first("[colspan], [rowspan]") and len(table.css("table")) < 2:
            rows = rows_of(table)
            if grid := _grid(page, rows):
                for row, places in zip(rows, merges.resolved(grid), strict=True):
                    _replace(page, row, places)


def _grid(page: LexborHTMLParser, rows: list[LexborNode]) -> list[list[Cell[LexborNode]]]:
    found: list[dict[int, Cell[LexborNode]]] = [{} for _ in rows]
    nodes = [children(row, "td", "th") for row in rows]
    room = _MOST_GROWTH * sum(map(len, nodes))
    for number, row in enumerate(nodes):
        left = 0
        for node in row:
            while left in found[number]:
                left += 1
            cell = Cell(node, node.text().strip(), node.tag == "th")
            width, height = (merges.span(node.attributes.get(n)) for n in ("colspan", "rowspan"))
            covered = found[number : number + height]
            if (room := room - width * len(covered)) < 0:
                return []
            for places in covered:
                places.update(dict.fromkeys(range(left, left + width), cell))
    gap = page.create_node("td")
    return [
        [places.get(n) or Cell(gap, "", False) for n in range(max(places, default=-1) + 1)]
        for places in found
    ]


def _replace(page: LexborHTMLParser, row: LexborNode, places: list[list[Cell[LexborNode]]]) -> None:
    if places:
        row.insert_before(new := page.create_node("tr"), move=True)
    for cells in places:
        box = page.create_node("th" if cells and cells[-1].is_head else "td")
        new.insert_child(box, move=True)
        for cell in cells:
            for part in cell.node.iter(include_text=True):
                box.insert_child(part)
            box.insert_child(" ")
    row.decompose(recursive=False)
