"""A PDF's layout may arrange its words, and never loses or changes one."""

import re
from collections import Counter

import files
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ragsql.ingest.readers import read_bytes
from ragsql.ingest.readers.pdf import lines

BODY = [(72, 600 - 14 * n, 11, "The parcel left the depot and came a week late.") for n in range(6)]


def sections(*pages, **options):
    return read_bytes("a.pdf", files.pdf(*pages, **options))[0].sections


def text(*pages):
    return " ".join(" ".join(section.text for section in sections(*pages)).split())


def rows(table, top=700):
    return [
        (72 + 110 * x, top - 18 * y, 11, cell)
        for y, row in enumerate(table)
        for x, cell in enumerate(row)
    ]


@settings(max_examples=25)
@given(st.sets(st.tuples(st.integers(0, 3), st.integers(0, 25)), min_size=1), st.randoms())
def test_each_word_is_stored_once_wherever_and_whenever_it_is_drawn(places, random):
    page = [
        (60 + 130 * x, 760 - 28 * y, random.choice([8, 11, 20]), f"w{x}x{y}") for x, y in places
    ]
    random.shuffle(page)
    assert Counter(re.findall(r"\w+", text(page))) == Counter(word for *_, word in page)


def test_only_what_really_repeats_goes_and_it_stays_once():
    pages = [
        [(72, 770, 9, "Acme Ltd"), (72, 740, 11, f"Invoice {70310 + n}"), *BODY, footer]
        for n in range(1, 5)
        for footer in [(300, 30, 9, f"Page {n} of 4")]
    ]
    stored = text(*pages)
    assert re.findall(r"Invoice (\d+)", stored) == ["70311", "70312", "70313", "70314"]
    assert (stored.count("Acme"), stored.count("Page"), stored.count("parcel")) == (1, 1, 24)


@pytest.mark.parametrize(
    ("head", "tail", "word"),
    [
        ("reim", "bursement", "reimbursement"),
        ("self", "employed", "self-employed"),
        ("KX", "4410", "KX-4410"),
        ("data", "base", "database"),
        ("Arbeits", "zeit", "Arbeitszeit"),
    ],
)
def test_a_word_broken_at_the_end_of_a_line_is_mended(head, tail, word):
    assert text(f"We wrote of the {head}-\n{tail} here.") == f"We wrote of the {word} here."


def test_a_table_keeps_its_column_names_on_the_next_page():
    parts = [[f"Washer W{n}", f"B{n % 7}", str(3 * n), str(n + 50)] for n in range(20)]
    _, second = sections(rows([["Part", "Bin", "Stock", "Order"], *parts[:10]]), rows(parts[10:]))
    assert second.text.startswith("| Part | Bin | Stock | Order |\n|---|---|---|---|\n| Washer W10")


def test_columns_stay_prose_under_a_title_that_is_drawn_last():
    left = ["Otters sleep by day", "and they hold hands", "so as not to drift."]
    right = ["Herons stand still", "for many an hour", "to catch one fish."]
    page = [
        (x, 600 - 14 * n, 11, s)
        for x, side in ((72, left), (330, right))
        for n, s in enumerate(side)
    ]
    assert text([*page, (72, 660, 11, "Rivers")]).endswith(" ".join(["Rivers", *left, *right]))


def test_the_outline_gives_the_headings():
    pages = "Intro text.\n1.1 Refunds\nThirty days.\n# Large print", "Two weeks."
    found = sections(*pages, outline={"Refunds": 1, "Shipping": 2})
    assert [section.headings for section in found] == [
        (),
        ("1.1 Refunds",),
        ("Shipping",),
    ]


def test_a_power_is_not_run_into_its_base():
    assert text([(72, 600, 11, "10"), (84.3, 605, 7, "6"), (92, 600, 11, "cells")]) == "10^6 cells"


def test_a_ligature_that_was_reversed_is_turned_back():
    reversed_word, glyph_of = "اإلن", [3, 2, 2, 1]
    [line] = lines._lines([*reversed_word], lambda i: lines.Box(glyph_of[i], 0, glyph_of[i] + 1, 9))
    assert line.text == "الإن"


def title_with(stated):
    data = files.pdf("Text.", outline={"Chapter 1": 1})
    title = f"/Title <feff{stated.encode('utf-16-be', 'surrogatepass').hex()}> /Type /Catalog"
    data = data.replace(b"/Type /Catalog", title.encode()).replace(b"/Root", b"/Info 1 0 R /Root")
    return read_bytes("a.pdf", data)[0].title


@pytest.mark.parametrize(
    "stated",
    ["Annual Report 2024", "Handbook", "Node.js in Practice", "Scanning the Sky", "年度报告2024"],
)
def test_the_title_is_that_of_the_properties(stated):
    assert title_with(f" {stated}\n") == stated


@pytest.mark.parametrize(
    "stated",
    [
        *("", "untitled", "Untitled-1", "(anonymous)", "Document1", "Sans titre", "Folie 1"),
        *("Microsoft Word - x.doc", "Microsoft Word - Offer", "PowerPoint Presentation"),
        *("my thesis.dvi", r"C:\Users\ada\offer", "https://example.org/a", "final_report"),
        *("SKM_C224e19031", "Scanned Document", "2024-03-01 10:15", "\ud800"),
    ],
)
def test_a_title_that_a_program_made_up_gives_way_to_the_heading(stated):
    assert title_with(stated) == "Chapter 1"
