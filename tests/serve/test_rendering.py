"""Whatever a text is, its HTML has its characters, and nothing that runs or loads."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from ragsql.serve.web import rendering
from ragsql.serve.web.rendering import lines, markdown
from ragsql.serve.web.rendering.marks import Text, Words

PIECES = [
    *'ab7é語 *_`~\\|<>&"[]()!:.-#',
    *("\n", "\n\n", "    ", "**", "```", "1. ", "3. ", "- ", "> ", "# ", "|---|", "]: "),
    *(
        "<script>",
        "<img src=x onerror=y>",
        "](javascript:x)",
        "](http://c/d)",
        "[[",
        "]]",
        "From: ",
    ),
]
TEXTS = st.builds(
    Text,
    st.lists(st.sampled_from(PIECES), max_size=40).map("".join),
    st.lists(st.sampled_from(["a", "b7", "語", "<", "amp", "mark"])).map(Words),
    st.builds(lambda at, size: range(at, at + size), st.integers(-9, 40), st.integers(0, 40)),
)
MARKDOWNS = [markdown.from_file, markdown.from_app, markdown.from_office, markdown.from_html]
TAGS = {
    "html",
    "head",
    "body",
    "div",
    "p",
    "pre",
    "code",
    "span",
    "mark",
    "a",
    "b",
    "br",
    "hr",
    "s",
}
TAGS |= {
    "em",
    "strong",
    "ol",
    "ul",
    "li",
    "blockquote",
    "table",
    "thead",
    "tbody",
    "tr",
    "th",
    "td",
}


def on_screen(html):
    return LexborHTMLParser(html).body.text()


@given(TEXTS)
def test_code_is_shown_to_the_character(text):
    assert on_screen(lines.verbatim(text)) == text.content


@given(TEXTS, st.sampled_from([lines.plain, lines.printed]))
def test_mail_and_pages_lose_no_sign_outside_their_headings_and_tables(text, form):
    html = form(text)
    ignored = r"[\s#|\\-]" if "<table" in html or "<h" in html else r"\s"
    assert re.sub(ignored, "", on_screen(html)) == re.sub(ignored, "", text.content)


@given(TEXTS, st.sampled_from(MARKDOWNS))
def test_markdown_loses_no_word_but_an_address_or_a_fences_language(text, form):
    page = LexborHTMLParser(form(text))
    shown = page.body.text() + "".join(li.attrs.get("value", "") for li in page.css("li"))
    kept = re.sub(r"(?s)\]\(.*\)", "", re.sub("(```|~~~).*", "", text.content, flags=0))
    kept = kept if "](" not in text.content else kept.partition("](")[0].partition("```")[0]
    assert all(shown.count(letter) >= kept.count(letter) for letter in "ab7é語13")


@given(TEXTS, st.sampled_from([*MARKDOWNS, lines.verbatim, lines.plain, lines.printed]))
def test_text_never_becomes_markup_that_runs_or_loads(text, form):
    for node in LexborHTMLParser(form(text)).css("*"):
        assert node.tag in TAGS or re.fullmatch(r"h\d", node.tag)
        allowed = {"class", "href", "target", "rel", "title", "data-link", "start", "value"}
        assert node.attributes.keys() <= allowed
        assert node.attributes.get("href", "http://").startswith("http://")


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("2*3*4 and x**2 + y**2, (a+b)*c*(d)", None),
        ("__init__ calls a_b_c", None),
        ("**Bold**, *slanted* and 这是**重点**内容", "Bold, slanted and 这是重点内容"),
        ("| a |\n|---|\n| 1 | extra |", None),
        ("| a |\n|---|\n| 1 | ✓ |", None),
        ('```py title="a.py"\nx\n```', 'py title="a.py"x'),
        ("[^1]: Smith", None),
        ("| a |\n|---|\n| 1<br>2 |", "a12"),
    ],
)
def test_markdown_keeps_what_may_as_well_be_text(source, shown):
    found = on_screen(markdown.from_file(Text(source, Words())))
    assert found.replace("\n", "") == (shown or source).replace("\n", "")


def test_a_list_keeps_its_numbers():
    page = LexborHTMLParser(markdown.from_file(Text("3. a\n7. b", Words())))
    assert [item.attrs["value"] for item in page.css("li")] == ["3", "7"]


def test_a_pages_lines_run_on_but_its_list_does_not():
    full = "This line of the page goes on until it meets the margin, and"
    page = LexborHTMLParser(lines.printed(Text(f"{full}\n{full}\n• one\n• two", Words())))
    assert [p.text() for p in page.css("p")] == [f"{full} {full}", "• one", "• two"]


def test_a_word_is_marked_whole_unless_its_script_has_no_spaces():
    assert Words(["art", "東京"]).html("Art, cart 東京都 <") == (
        "<mark>Art</mark>, cart <mark>東京</mark>都 &lt;"
    )


@pytest.mark.parametrize("uri", ["a.md", "a.py", "a.pdf", "a.docx", "a.eml", "a.html"])
@given(before=st.integers(0, 200), after=st.integers(0, 200), gap=st.sampled_from([" ", "\n"]))
def test_an_excerpt_is_short_and_has_the_words(uri, before, after, gap):
    content = f"otter {'filler' + gap}" + f"filler{gap}" * before + "otter heron" + " more" * after
    hit = {"uri": uri, "metadata": {}, "heading": None, "link": "file:///a", "content": content}
    excerpt = rendering.excerpt(hit, Words(["otter", "heron"]))
    assert "<mark>otter</mark> <mark>heron</mark>" in excerpt and len(on_screen(excerpt)) < 300


@pytest.mark.parametrize(
    ("result", "cells"),
    [
        ("shop | sum\nA | 1\nB | 2\n(2 rows)", ["shop", "sum", "A", "1", "B", "2"]),
        ("count: 3 | at: 9: 30", ["count", "at", "3", "9: 30"]),
        ("a | b\n1 | 2 | 3", []),
        ("No rows.", []),
    ],
)
def test_a_querys_result_is_a_table_if_it_splits_evenly(result, cells):
    page = LexborHTMLParser(rendering.result(result))
    assert [cell.text() for cell in page.css("th, td")] == cells
    assert cells or page.body.text() == result
