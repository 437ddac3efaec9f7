"""Office files and HTML keep their words and figures, and no format stores encoded data."""

import base64
import json
import random
import re
from collections import Counter

import files
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ragsql.ingest.readers import read_bytes

WORDS = st.lists(
    st.from_regex(r"[A-Za-zé]{1,9}|[1-9][0-9]{0,3}([.,][0-9]{2})?", fullmatch=True), min_size=1
).map(" ".join)
HTML = [
    *(f"<{tag}>{{}}</{tag}>" for tag in ("p", "h2", "pre", "blockquote", "figcaption", "button")),
    *("<ul><li>{}</li></ul>", "<table><tr><td>{}</td></tr></table>", "<dl><dt>{}</dt></dl>"),
    *("<div hidden>{}</div>", '<div style="display:none">{}</div>', "<details>{}</details>"),
]
BUILDERS = {
    "a.docx": lambda texts: files.docx(*texts),
    "a.pptx": lambda texts: files.pptx({f"Slide{n}": text for n, text in enumerate(texts)}),
    "a.xlsx": lambda texts: files.xlsx({"S": [text.split()[:20] or [""] for text in texts]}),
    "a.epub": lambda texts: files.epub("T", "".join(f"<p>{text}</p>" for text in texts)),
    "a.html": lambda texts: "<br>".join(
        random.Random(t).choice(HTML).format(t) for t in texts
    ).encode(),
}
BLOB = base64.b64encode(random.Random(0).randbytes(3000)).decode()


def text(name, data):
    return "\n".join(section.text for section in read_bytes(name, data)[0].sections)


@pytest.mark.parametrize("name", BUILDERS)
@settings(max_examples=25)
@given(st.lists(WORDS.filter(lambda text: text.count(" ") < 20), min_size=1, max_size=8))
def test_every_word_and_figure_is_stored(name, texts):
    stored = re.findall(r"\w+(?:[.,]\d+)?", text(name, BUILDERS[name](texts)))
    assert not Counter(" ".join(texts).split()) - Counter(stored)


RAISED_IN_WORD = '</w:t></w:r><w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:t>'
RAISED_IN_SLIDE = '</a:t></a:r><a:r><a:rPr baseline="30000"/><a:t>'
POWERS = {
    "a.html": b"<p>The 1<sup>st</sup> 10<sup>6</sup></p>",
    "a.epub": files.epub("T", "<p>The 1<sup>st</sup> 10<sup>6</sup></p>"),
    "a.docx": files.rezipped(files.docx("The 1st 10~6"), {"~": RAISED_IN_WORD}),
    "a.pptx": files.rezipped(files.pptx({"T": "The 1st 10~6"}), {"~": RAISED_IN_SLIDE}),
    "a.rtf": rb"{\rtf1 The 1{\super st} 10{\super 6}}",
}


@pytest.mark.parametrize("name", POWERS)
def test_a_power_is_not_run_into_its_base(name):
    assert text(name, POWERS[name]).endswith("The 1st 10^6")


def test_a_page_header_is_stored_once():
    runs = "<w:r><w:t>LF-</w:t></w:r><w:r><w:t>2291</w:t></w:r>"
    header = f'<w:hdr xmlns:w="urn:word"><w:p>{runs}</w:p></w:hdr>'
    data = files.rezipped(files.docx("Body."), more={f"word/header{n}.xml": header for n in (1, 2)})
    assert text("a.docx", data) == "Body.\nLF-2291"


def test_slides_have_their_numbers():
    [deck] = read_bytes("a.pptx", files.pptx({"Plan": "Grow.", "": "", "Risks": "Rain."}))
    assert [(part.page, part.headings) for part in deck.sections] == [
        (1, ("Plan",)),
        (3, ("Risks",)),
    ]


def test_a_merged_cell_has_its_value_in_every_row():
    sheet = files.xlsx({"S": [["Team", "Task"], ["Garden", "Mow"], ["", "Rake"]]})
    merge = '</sheetData><mergeCells><mergeCell ref="A2:A3"/></mergeCells>'
    stored = text("a.xlsx", files.rezipped(sheet, {"</sheetData>": merge}))
    assert stored == "Team: Garden | Task: Mow\nTeam: Garden | Task: Rake"


@pytest.mark.parametrize(
    ("sheet", "last"),
    [
        ("Fruit,Price/Apple,2/,/Driver,Van/Ann,V1", "Driver: Ann | Van: V1"),
        ("Fruit,Kind/Apple,red/,/Driver,Age/Ann,30", "Driver: Ann | Age: 30"),
        ("Fruit,Price,,,/Apple,2,,Driver,Van/Pear,3,,Ann,V1", "Driver: Ann | Van: V1"),
        ("Fruit,Price/Apple,2/,/Pear,3/Plum,4", "Fruit: Plum | Price: 4"),
        ("Fruit,Kind/Apple,red/,/Pear,green/Plum,blue", "Fruit: Plum | Kind: blue"),
        (
            "Fruit,Price,,Shop,Town/Apple,2,,Ann,Ely",
            "Fruit: Apple | Price: 2 | Shop: Ann | Town: Ely",
        ),
    ],
)
def test_each_table_of_a_sheet_has_its_own_names_and_a_gap_alone_makes_no_table(sheet, last):
    data = files.xlsx({"S": [row.split(",") for row in sheet.split("/")]})
    assert text("a.xlsx", data).split("\n")[-1] == last


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.md", f"Hut ![map](data:image/png;base64,{BLOB}) well".encode()),
        ("a.txt", b"Hut\n" + base64.encodebytes(base64.b64decode(BLOB) + b"x") + b"well"),
        ("a.json", json.dumps({"Hut": BLOB, "well": 1}).encode()),
        ("a.csv", f"Hut,well\n1,{BLOB}\n".encode()),
        ("a.docx", files.docx("Hut", BLOB, "well")),
    ],
    ids=range(5),
)
def test_encoded_data_is_not_text(name, data):
    stored = text(name, data)
    assert "Hut" in stored and "well" in stored and len(stored) < 120


@pytest.mark.parametrize(
    "line", ["ACGT" * 100, "0123456789abcdef" * 4, "src/main/" * 40, "Ring\a!"]
)
def test_what_only_looks_encoded_or_binary_stays(line):
    assert text("a.txt", f"{line}\n".encode() * 10).count(line) == 10
