"""The reader shows a document as it is stored, and opens on the words that matched."""

import csv
import html
import io
import json
import random
import re
from urllib.parse import urlencode

import files
import outlook
import pytest
import workbooks
from files import write
from playwright.sync_api import expect
from selectolax.lexbor import LexborHTMLParser

from ragsql.ingest.readers import formats
from ragsql.serve.web import documents

pytestmark = pytest.mark.xdist_group("browser")

PHONE = {"viewport": {"width": 360, "height": 640}}
WORDS = ["otter", "heron", "river", "café", "4*8", "2*3*4", "__init__", "a_b_c", "x**2", "<b>"]
WORDS += ["R&D", "[1]", "$5", "50%", "#7", "a|b"]
SIGNS = ["*x*", "`q`", "~~z~~", "[a](b)", "&amp;", "a\\_b"]  # These are markup in Markdown.
TO = "To: bob@example.org"
MAIL = "From: ann@example.org\nSubject: Notes\nContent-Type: text/plain; charset=utf-8\n\n"


def as_csv(rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


def as_html(lines):
    return "".join(f"<p>{html.escape(line)}</p>" for line in lines)


def as_rows(lines):
    return [["Name", "Said"], *([f"n{n}", line] for n, line in enumerate(lines))]


def halves(lines):
    return "\n".join(lines[:12]), "\n".join(lines[12:])


# A file of some lines, for each reader and more. OCR has a test of its own, as it can't read signs.
MAKERS = {
    "a.txt": "\n".join,
    "LICENSE": "\n".join,
    "a.rst": "\n\n".join,
    "a.py": lambda lines: "\n".join(f"# {line}" for line in lines),
    "a.eml": lambda lines: MAIL + "\n".join(lines),
    "a.mbox": lambda lines: f"From ann Mon Mar  2 09:00:00 2026\n{MAIL}" + "\n".join(lines),
    "a.msg": lambda lines: outlook.message("Notes", "\n".join(lines), TO, ("b.txt", b"Attached.")),
    "a.pdf": lambda lines: files.pdf(*halves(lines)),
    "a.docx": lambda lines: files.docx(*lines),
    "a.pptx": lambda lines: files.pptx({f"T{n}": line for n, line in enumerate(lines)}),
    "a.epub": lambda lines: files.epub("Book", as_html(lines)),
    "a.csv": lambda lines: as_csv(as_rows(lines)),
    "a.xlsx": lambda lines: files.xlsx({"One": as_rows(lines[:12]), "Two": as_rows(lines[12:])}),
    "a.ods": lambda lines: workbooks.ods(as_rows(lines)),
    "a.jsonl": lambda lines: "\n".join(json.dumps({"said": line}) for line in lines),
    "a.json": lambda lines: json.dumps({f"k{n}": line for n, line in enumerate(lines)}),
    "a.zip": lambda lines: files.archive({"b.pdf": files.pdf(*halves(lines))}),
    "a.md": "\n\n".join,
    "a.html": as_html,
    "a.ipynb": lambda lines: files.notebook(*halves(lines)),
}
IN_MARKDOWN = ("a.md", "a.html", "a.ipynb")
AS_STORED = ("a.txt", "LICENSE", "a.rst", "a.py", "a.eml", "a.mbox", "a.msg", "a.pdf", "a.json")


def drawn_lines(draw, words):
    return [f"Line {' '.join(draw.choices(words, k=5))} end" for _ in range(24)]


def squeezed(text):
    return "".join(text.split())


def opened(api, uri, **more):
    return LexborHTMLParser(api.get("/api/document", params={"uri": uri, **more}).json()["html"])


@pytest.mark.parametrize("seed", range(2))
def test_the_text_on_screen_is_the_text_stored_in_every_format(rag, folder, visit, seed):
    assert {*map(formats.kind, MAKERS)} >= formats.VERSIONS.keys() - {"ocr"}
    draw = random.Random(seed)
    given = {name: drawn_lines(draw, WORDS + SIGNS * (name not in IN_MARKDOWN)) for name in MAKERS}
    rag.ingest(write(folder, {n: MAKERS[n](lines) for n, lines in given.items()}), uri_prefix="")
    page, listed = visit(), rag.documents.list()
    assert len(listed) == len(MAKERS)
    expect(page.locator("#summary")).to_contain_text(f"{len(MAKERS)} documents")

    for uri in (document["uri"] for document in listed):
        page.goto(f"{page.url.partition('?')[0]}?{urlencode({'doc': uri, 'mark': 'otter'})}")
        text = page.locator("#reader .text")
        text.evaluate("text => text.querySelectorAll('.label').forEach((one) => one.remove())")
        shown = squeezed(text.inner_text())
        lines = map(squeezed, given[re.split("[/#]", uri)[0]])
        assert re.search(".*".join(map(re.escape, lines)), shown), uri
        if uri.startswith(AS_STORED) and uri != "a.jsonl":
            assert shown == squeezed(rag.documents.text(uri)), uri


def test_a_scan_and_a_programs_texts_are_shown_as_they_were_read(rag, sql, folder, serve):
    rag.ingest(
        write(folder, {"a.png": files.picture("Otters hold hands")}), uri_prefix="", images=True
    )
    rag.add("note", "---\nteam: a\n---\nFirst line\r\nsecond 2*3*4")
    rag.add("b.html", "<nav><a href=x>Menu</a></nav><p>Some <b>bold</b> words</p>")
    rag.add("c.csv", "name,size\nPlank,4*8\nBeam,2*4")
    rag.add("bare", "", title="Only a title")
    sql("select ragsql.put_document('waiting', E'# Soon\\n\\nNot cut yet.')")
    api = serve()

    def shown(uri):
        return " ".join(opened(api, uri).body.text(separator=" ").split())

    assert [*map(shown, ["a.png", "note", "b.html", "c.csv", "bare", "waiting"])] == [
        *("Otters hold hands", "First line second 2*3*4", "Some bold words"),
        *("name size Plank 4*8 Beam 2*4", "Only a title", "Soon Not cut yet."),
    ]


def test_code_keeps_its_empty_lines_and_a_nested_value_its_objects(rag, folder, serve):
    code = "import os\n\n\n\ndef a():\n    pass\ndef b():\n    pass\n\n\nX = 1"
    shifts = [{"h": 8, "day": "Mon"}, {"h": 6, "day": "Tue"}]
    rag.ingest(write(folder, {"a.py": code, "a.json": json.dumps([{"s": shifts}])}), uri_prefix="")
    api = serve()
    assert opened(api, "a.py").body.text() == code
    assert json.loads(opened(api, "a.json").css_first("td").text()) == shifts


def test_each_parent_marks_its_own_place_even_if_its_text_repeats(rag, folder, serve):
    table = "| Day | Dish |\n|---|---|\n" + "".join(f"| {n} | soup |\n" for n in range(200))
    twice = "## Fees\n\nThe fee is 5%.\n\n"
    rag.ingest(write(folder, {"a.md": f"{twice}## Menu\n\n{table}\n{twice}"}), uri_prefix="")
    api, parents = serve(), rag.documents.show("a.md")["parents"]

    def marked(parent):
        blocks = opened(api, "a.md", parent_id=parent["id"]).css("h2, p, tr")
        assert len(blocks) == 206
        return [n for n, block in enumerate(blocks) if "class" in block.attributes]

    assert len(parents) > 4 and [n for parent in parents for n in marked(parent)] == [*range(206)]


def test_a_sheet_a_mail_and_a_pdf_have_their_own_forms(rag, folder, serve):
    rows = [["Item", "Size"], *([f"plank {n}", "4*8"] for n in range(70))]
    mail = outlook.message("Plan", "Hi\nthere", TO, ("sizes.csv", as_csv(rows[:3]).encode()))
    pdf = files.pdf("# Steps\n1. Cut\n2. Glue", "Paint it.", outline={"Steps": 1})
    made = {"a.xlsx": files.xlsx({"S": rows}), "a.msg": mail, "a.pdf": pdf}
    rag.ingest(write(folder, made), uri_prefix="")
    api, hit = serve(), rag.search("plank 60", where="format = 'xlsx'")[0]
    sheet, mail, pdf = (opened(api, uri, parent_id=hit.parent_id) for uri in made)

    def texts(page, selector):
        return [node.text() for node in page.css(selector)]

    assert [texts(row, "th, td") for row in sheet.css("tr")] == rows
    assert texts(sheet, ".passage td:first-child") == re.findall(r"plank \d+", hit.content)
    assert texts(mail, ".lines p") == [TO, "Subject: Plan", "Hi", "there"]
    assert texts(mail, ".label") == ["sizes.csv"] and len(mail.css("tr")) == 3
    assert texts(pdf, ".label, h1, .item") == ["Page 1", "Steps", "1. Cut", "2. Glue", "Page 2"]


def test_a_huge_document_is_shown_in_parts_that_lead_to_each_other(rag, serve, monkeypatch):
    monkeypatch.setattr(documents, "REACH", 100)
    rag.add("a.md", "".join(f"## Part {n}\n\nText.\n\n" for n in range(40)))
    api, seen, way_on = serve(), [], None
    while way_on or not seen:
        page = opened(api, "a.md", **({"parent_id": way_on} if way_on else {}))
        assert len(page.css("h2")) < 15
        seen += [heading.text() for heading in page.css("h2")]
        way_on = next((a.attrs["data-parent"] for a in page.css("a") if "next" in a.text()), None)
    assert [*dict.fromkeys(seen)] == [f"Part {n}" for n in range(40)]


@pytest.mark.parametrize("device", [PHONE, {"viewport": {"width": 900, "height": 400}}, {}])
def test_a_hit_opens_with_its_words_in_sight(rag, folder, visit, device):
    filler = [f"Line {n} says nothing." for n in range(90)]
    wide = [
        [f"Column {c}" for c in "abcdefghij"],
        *([f"r{n} {c}" for c in "abcdefghij"] for n in range(70)),
    ]
    wide[55][9] = "zebra"
    made = {
        "a.md": f"# {'A very long title ' * 9}\n\n" + "\n\n".join([*filler, "A zebra.", *filler]),
        "a.py": "def f():\n" + "".join(f"    x{n} = 1\n" for n in range(100)) + "    zebra = 2\n",
        "a.csv": as_csv(wide),
        "a.docx": files.docx(*filler, "The zebra is 12*8."),
    }
    rag.ingest(write(folder, made), uri_prefix="")
    page = visit("q=zebras", **device)
    expect(page.locator("#hits")).to_contain_text("The zebra is 12*8.")
    for number in range(len(made)):
        page.locator("#hits .title").nth(number).click()
        mark = page.locator("#reader .passage mark")
        expect(mark).to_have_text("zebra")
        assert mark.evaluate("""(mark) => {
            const { x, y, width, height } = mark.getBoundingClientRect();
            return document.elementFromPoint(x + width / 2, y + height / 2) === mark;
        }"""), page.url
        page.get_by_label("Close the document").click()


def test_a_link_opens_if_its_target_is_in_the_collection(rag, folder, visit):
    links = "[note](notes/on%20shipping.md) [fees](#late-fees) [[Onboarding]] [up](../b/)"
    links += " [no](x.md) [second](p.pdf#page=2)"
    made = {
        "a/index.md": f"# Index\n\n{links}\n\n## Late fees!\n\nFive percent.",
        "a/notes/on shipping.md": "Parcels leave on Monday.",
        "on shipping.md": "The wrong one.",
        "a/p.pdf": files.pdf("The first page.", "The other page."),
        "b/README.md": "About b.",
        "c/onboarding.md": "Get a badge.",
    }
    rag.ingest(write(folder, made))
    page = visit(urlencode({"doc": folder / "a/index.md"}))
    text = page.locator("#reader .text")
    for name, shown in {"note": "Parcels", "[[Onboarding]]": "badge", "up": "About b"}.items():
        text.get_by_role("link", name=name).click()
        expect(text).to_contain_text(shown)
        page.go_back()
    text.get_by_role("link", name="second").click()
    expect(text.locator(".passage")).to_have_text("The other page.")
    page.go_back()
    text.get_by_role("link", name="no", exact=True).click()
    expect(text).to_contain_text('"x.md" is not in the collection')
    text.get_by_role("link", name="fees").click()
    expect(text.locator("p.passage")).to_have_text("Five percent.")
