"""A scan's words keep their order, and what can't be read is reported and not stored."""

import io
from contextlib import closing
from itertools import product
from random import Random

import files
import numpy as np
import pypdfium2
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from benchmarks.scans import ALIGNMENTS, Layout, page, saved, whole
from ragsql.ingest.readers import Skipped, Unreadable, read_bytes
from ragsql.ingest.readers.choice import Choice
from ragsql.ingest.readers.reading import Reading

SAID = "The orchard is sold to the cooperative."
TYPED = [(72, 700 - 14 * n, 11, f"Notice {n}: this copy is valid with its seal.") for n in range(3)]


def read(name, data):
    *_, (_, found) = Reading(Choice(), ocr_language="english").found(name, data)
    return found


def flowing(document):
    return " ".join(" ".join(section.text for section in document.sections).split())


def written(*placed, size=(700, 120)):
    image = Image.new("L", size, "white")
    for x, y, points, text in placed or [(30, 40, 30, SAID)]:
        ImageDraw.Draw(image).text((x, y), text, font=ImageFont.load_default(points))
    return image


def with_picture(typed, image, box=(50, 300, 500, 300), pages=1, is_hidden=False, **options):
    """A PDF whose pages have typed text and a picture: its left, bottom, width and height."""
    with closing(pypdfium2.PdfDocument(files.pdf(*[typed] * pages, **options))) as pdf:
        for sheet in pdf:
            for text in sheet.get_objects() if is_hidden else ():
                pypdfium2.raw.FPDFTextObj_SetTextRenderMode(text, 3)
            picture = pypdfium2.PdfImage.new(pdf)
            picture.set_bitmap(pypdfium2.PdfBitmap.from_pil(image))
            picture.set_matrix(pypdfium2.PdfMatrix().scale(*box[2:]).translate(*box[:2]))
            sheet.insert_obj(picture)
            sheet.gen_content()
        pdf.save(buffer := io.BytesIO())
    return buffer.getvalue()


def test_drawn_sentences_are_stored_whole_and_in_order():
    random = Random(1)
    drawn = found = 0
    for n in range(8):
        tilt = random.uniform(-1, 1) * (1, 8)[n % 2]
        layout = Layout(ALIGNMENTS[n // 2], 1 + n % 3, tilt, 90 * (n % 4), inches=(8.3, 2.8))
        image, sentences = page(random, layout)
        text = flowing(read("a.pdf", saved(image, "PDF")))
        places = [text.find(sentence) for sentence in dict.fromkeys(sentences) if sentence in text]
        assert places == sorted(places) and "#" not in text, layout
        drawn, found = drawn + len(sentences), found + whole(sentences, text)
    assert found >= 0.95 * drawn > 40


def test_each_half_of_an_open_book_is_levelled_by_itself():
    halves = [page(Random(n), Layout(tilt=n, inches=(4, 2.5))) for n in (3, -2)]
    book = Image.new("L", (1700, 600), 245)
    for n, (image, _) in enumerate(halves):
        book.paste(image, (850 * n, 0))
    said = " ".join(sentence for _, sentences in halves for sentence in sentences)
    assert flowing(read("a.pdf", saved(book, "PDF"))) == said


def levels(image, kind, top):
    """With ink that is not quite black, as a scanner gives it."""
    return Image.fromarray(((np.asarray(image) / 255 * 0.8 + 0.1) * top).astype(kind))


def on_nothing(image, ink):
    return Image.merge("LA", [Image.new("L", image.size, ink), ImageOps.invert(image)])


def in_shadow(image):
    return Image.fromarray((np.asarray(image) * np.linspace(0.3, 1, image.width)).astype("u1"))


def mirrored(image):
    (exif := Image.Exif())[0x0112] = 5
    return saved(image.transpose(Image.Transpose.TRANSPOSE), "JPEG", exif=exif)


SAVED = {
    "16-bit.png": lambda image: saved(levels(image, "<u2", 65535), "PNG"),
    "12-bit.tif": lambda image: saved(levels(image, ">u2", 4095), "TIFF"),
    "float.tif": lambda image: saved(levels(image, "f4", 1), "TIFF"),
    "cmyk.jpg": lambda image: saved(image.convert("CMYK"), "JPEG"),
    "lab.tif": lambda image: saved(image.convert("RGB").convert("LAB"), "TIFF"),
    "palette.gif": lambda image: saved(image.convert("P"), "GIF", transparency=255),
    "black-on-nothing.png": lambda image: saved(on_nothing(image, 0), "PNG"),
    "white-on-nothing.webp": lambda image: saved(on_nothing(image, 255).convert("RGBA"), "WEBP"),
    "white-on-black.bmp": lambda image: saved(ImageOps.invert(image), "BMP"),
    "in-shadow.jpg": lambda image: saved(in_shadow(image), "JPEG"),
    "exif.jpg": mirrored,
    "upside-down.png": lambda image: saved(image.rotate(180), "PNG"),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_picture_is_read_however_it_is_saved(name):
    assert flowing(read(name, SAVED[name](written()))) == SAID


@pytest.mark.parametrize("turn", [0, 180])
def test_a_scanned_body_stands_between_the_typed_text_around_it(turn):
    typed = [*TYPED, (72, 200, 11, "Signed by the clerk.")]
    document = read("a.pdf", with_picture(typed, written(size=(700, 420)).rotate(turn)))
    assert flowing(document) == " ".join([*(text for *_, text in TYPED), SAID, typed[-1][-1]])
    assert (document.metadata, document.warning) == ({"ocr_pages": [1]}, None)


def test_a_scan_is_found_inside_a_form_on_a_turned_page():
    source = pypdfium2.PdfDocument(with_picture(TYPED, written(size=(700, 420))))
    with closing(source), closing(pypdfium2.PdfDocument.new()) as pdf:
        form = source.page_as_xobject(0, pdf).as_pageobject()
        form.transform(pypdfium2.PdfMatrix().rotate(90, ccw=True).translate(792, 0))
        (sheet := pdf.new_page(792, 612)).insert_obj(form)
        sheet.set_rotation(90)
        sheet.gen_content()
        pdf.save(buffer := io.BytesIO())
    text = flowing(read("a.pdf", buffer.getvalue()))
    assert (text.count(SAID), text.count("Notice")) == (1, 3)


def test_a_scan_takes_its_bookmarks_as_headings_unless_the_scanner_made_them():
    def headings(bookmark):
        data = with_picture(TYPED, written(size=(700, 420)), outline={bookmark: 1})
        return [section.headings for section in read("a.pdf", data).sections]

    assert (headings("Sale"), headings("Page 1")) == ([("Sale",)], [()])


def test_a_logo_a_repeated_background_and_a_recognised_scan_are_spared_ocr():
    def scans(*arguments, **options):
        return read_bytes("a.pdf", with_picture(TYPED, written(), *arguments, **options))[0].scans

    assert scans((400, 600, 150, 80)) == ()
    assert scans((0, 0, 612, 792), pages=3) == (1,)
    assert scans((0, 0, 612, 792), is_hidden=True) == ()


def test_text_that_lies_behind_its_own_picture_is_stored_once():
    data = with_picture([(72, 560, 20, SAID)], written(size=(700, 420)))
    assert flowing(read("a.pdf", data)) == SAID


def test_a_table_is_read_by_rows_under_its_heading():
    rows = [
        ("Item", "Count", "Price"),
        *((f"Brass hinge {n}", f"{n}5", f"{n}4.50") for n in "2468"),
    ]
    cells = [
        (60 + 450 * x, 200 + 50 * y, 28, cell)
        for y, row in enumerate(rows)
        for x, cell in enumerate(row)
    ]
    document = read(
        "a.pdf", saved(written((60, 60, 56, "Invoice"), *cells, size=(1300, 900)), "PDF")
    )
    assert document.title == "Invoice"
    assert all(f"| {' | '.join(row)} |" in flowing(document) for row in rows)


@pytest.mark.parametrize(("height", "grey"), [(50, 30), (100, 110), (200, 30)])
def test_light_letters_on_a_dark_band_are_read_too(height, grey):
    image = written((40, 300, 26, SAID), (40, 340, 26, SAID), size=(800, 500))
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 30, 800, 30 + height), grey)
    draw.text(
        (40, 30 + height / 2), "Figures for the harbour", 255, ImageFont.load_default(28), "lm"
    )
    assert flowing(read("a.png", saved(image, "PNG"))) == f"Figures for the harbour {SAID} {SAID}"


def test_a_receipt_keeps_its_prices():
    items = {"Milk": "1.20", "Rye bread": "2.45", "Eggs": "1.99", "Tea": "3.10", "Total": "8.74"}
    cells = [
        (x, 60 + 45 * y, 30, cell)
        for y, row in enumerate(items.items())
        for x, cell in zip((40, 430), row, strict=True)
    ]
    document = read("a.png", saved(written(*cells, size=(600, 600)), "PNG"))
    assert flowing(document) == " ".join(map(" ".join, items.items()))


def test_a_word_that_a_scanned_line_breaks_is_mended():
    image = written((30, 20, 30, "We wrote to you of the reim-"), (30, 60, 30, "bursement in May."))
    assert (
        flowing(read("a.png", saved(image, "PNG")))
        == "We wrote to you of the reimbursement in May."
    )


def illegible(kind):
    image, _ = page(Random(2), Layout(inches=(3.5, 1.5)))
    grain = Image.fromarray(np.random.default_rng(2).integers(0, 256, (60, 140), "u1"))
    return {
        "blurred": image.filter(ImageFilter.GaussianBlur(5)),
        "mirrored": ImageOps.mirror(image),
        "askew": image.rotate(35, Image.Resampling.BICUBIC, expand=True, fillcolor=245),
        "grain": grain.resize(image.size),
    }[kind]


@pytest.mark.parametrize("kind", ["blurred", "mirrored", "askew", "grain"])
def test_a_picture_that_cannot_be_read_is_reported(kind):
    found = read("a.png", saved(illegible(kind), "PNG"))
    assert isinstance(found, Skipped) and found.message == "no legible text"


def test_a_page_that_cannot_be_read_is_named_and_a_blank_one_is_not():
    others = [illegible("blurred"), Image.new("L", (300, 300), "white")]
    document = read("a.tif", saved(written(), "TIFF", save_all=True, append_images=others))
    assert flowing(document) == SAID and document.metadata == {"ocr_pages": [1]}
    assert document.warning.endswith("could not read on page 2")


def test_a_picture_that_is_cut_short_is_refused():
    found = read("a.png", saved(written(), "PNG")[:2000])
    assert isinstance(found, Unreadable) and "truncated" in found.message


def test_damaged_data_for_ocr_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("TESSDATA_PREFIX", str(files.write(tmp_path, {"eng.traineddata": "x"})))
    assert str(tmp_path) in read("a.png", saved(written(), "PNG")).message


@pytest.mark.parametrize(("rule", "tilt"), [(0, 0), (2, -2), (3, 1.5)])
def test_a_table_keeps_its_lone_digits_with_or_without_rules(rule, tilt):
    rows = [
        ("Item", "Count", "Price"),
        *zip(
            ("Pipe", "Valve", "Labour", "Travel"),
            "3869",
            ("4.50", "19.00", "45.00", "8.20"),
            strict=True,
        ),
    ]
    cells = [
        (80 + 400 * x, 120 + 70 * y, 32, cell)
        for y, row in enumerate(rows)
        for x, cell in enumerate(row)
    ]
    image = written((60, 20, 32, SAID), *cells, size=(1400, 600))
    for x, y in product(range(60, 1260, 400), range(105, 455, 70)) if rule else ():
        ImageDraw.Draw(image).rectangle((x, y, x + 399 + rule, y + 69 + rule), width=rule)
    image = image.rotate(tilt, Image.Resampling.BICUBIC, expand=True, fillcolor=255)
    text = flowing(read("a.pdf", saved(image, "PDF")))
    assert [row for row in rows if f"| {' | '.join(row)} |" not in text] == []
