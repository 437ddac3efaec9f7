"""A column of HTML or of files is read as such a file is, and its markup never shows."""

import html
import re

import files
import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from psycopg.types.json import Jsonb

import ragsql
from ragsql.ingest import readers
from ragsql.ingest.upkeep import health
from ragsql.storage.collection import Collection

PAGE = """<!doctype html><html><head><title>Tab</title>
<style>

  p { color: teal }</style></head>

<body><h1 id="top">Desserts</h1>

    <p title="a > b">Cr&egrave;me br&#251;l&#xE9;e,&nbsp;<b>un</b>burnt &amp; cold.</p>
<script>if (a < b) {

  tracker("<p>") }</script><!-- remark --></body></html>"""
MARKUP = "teal tracker remark nbsp egrave amp script doctype title tab"
CONTENT = "select content from ragsql.documents order by uri"


@pytest.fixture
def follow(rag, sql, embedding_server):
    sql("""select ragsql.create_collection('tickets', 'openai:m-8', 8);
           create table tickets (id integer primary key, subject text, body text, name text,
                                 data bytea, status text)""")

    def follow(*content, **options):
        call = "select ragsql.follow_table('tickets', 'tickets', %s, 'subject', '{status}', %s)"
        sql(call, [*content], Jsonb(options))

    return follow


@pytest.mark.parametrize("formats", [{"body": "html"}, {}])
def test_markup_shows_neither_before_nor_after_the_worker(formats, follow, sql, rag, found):
    follow("body", formats=formats)
    sql("insert into tickets (id, body) values (1, %s)", PAGE)
    for _ in range(2):
        assert (found("crème"), found("unburnt"), found(MARKUP)) == (["1"], ["1"], [])
        [hit] = rag.search("brûlée", "tickets", mode="keyword")
        assert "<" not in hit.content + sql(CONTENT)[0][0]
        assert rag.drain().failed == []
    [section] = readers.read_text("page.html", PAGE).sections
    assert (hit.content, hit.heading, hit.title) == (section.text, "Desserts", None)


HIDDEN = """<p>One <span hidden>zq <span>zq</span> zq</span>two <img style="display:none">three
<SPAN style='color:red;DISPLAY: none'>zq</SPAN> <b style=font-size:0>zq <i>zq</i></b> four</p>
<div style="font-size:0px">zq <p style="font-size:14px">five</p></div> <div hidden>six</div>
<p style="font-size:0.9em">seven, hidden or display:none</p>
<p style="font:1px serif">zq<br>zq</p>"""


def test_text_that_its_own_style_hides_shows_neither_before_nor_after_the_worker(follow, sql, rag):
    follow("body", formats={"body": "html"})
    sql("insert into tickets (id, body) values (1, %s)", HIDDEN)
    for _ in range(2):
        shown = " ".join(sql(CONTENT)[0][0].split())
        assert shown == "One two three four five six seven, hidden or display:none"
        assert rag.drain().failed == []


@pytest.mark.parametrize("formats", [{"body": "html"}, {}])
def test_a_better_reader_reads_a_column_again(formats, follow, sql, rag, found, monkeypatch, login):
    follow("body", formats=formats)
    sql("insert into tickets (id, body) values (1, '<h1>Top</h1><p>Teh otter.</p>')")
    rag.drain()
    read = readers.formats.read_text
    monkeypatch.setattr(
        readers.formats, "read_text", lambda name, text: read(name, text.replace("Teh", "Mended"))
    )
    monkeypatch.setitem(readers.VERSIONS, "html", max(readers.VERSIONS.values()) + 1)
    sql("alter table tickets enable row level security; grant select on tickets to public")
    blind = ragsql.connect(login("select ragsql.grant_access('{role}', 'tickets', 'write')"))
    assert health.requeue_outdated(Collection(blind._database, "tickets")) == 1
    assert sql("table ragsql._jobs") == []
    rag.collections.reindex("tickets")
    assert (found("mended"), sql("select heading from ragsql.parents")) == (["1"], [("Top",)])
    assert health.requeue_outdated(Collection(rag._database, "tickets")) == 0


def test_markdown_keeps_what_only_looks_like_a_tag(follow, sql, rag):
    follow("body")
    kept = ["Return a List<T> or <b>.", "```\n<div>code</div>\n\n<p>\n```", "    <i>indented</i>"]
    blocks = ["<!-- remark -->\nUse Map<K>.", "<div>\n<p>Inner &eacute;</p>\n</div>"]
    sql("insert into tickets (id, body) values (1, %s)", "\n\n".join(["# Top", *kept, *blocks]))
    for _ in range(2):
        assert sql(CONTENT) == [("\n\n".join(["# Top", *kept, "Use Map<K>.", "Inner é"]),)]
        rag.drain()
    assert {heading for (heading,) in sql("select heading from ragsql.parents")} == {"Top"}


def test_a_block_of_html_is_told_after_any_line_end_and_a_byte_order_mark(follow, sql, rag):
    follow("body")
    for id, end in enumerate(["\n", "\r\n", "\r"]):
        text = end.join(["\ufeff<p>One</p>", "", "Two", "", "<div>Three</div>"])
        sql("insert into tickets (id, body) values (%s, %s)", id, text)
    for _ in range(2):
        assert sql(CONTENT) == [("One\n\nTwo\n\nThree",)] * 3
        rag.drain()


def test_a_file_is_read_by_its_name_or_its_content(follow, sql, rag, found, cli):
    archive = files.archive({"inner.html": "<p>Cranes.</p>", "broken.pdf": "%PDF-1.4"})
    rows = [
        ("offer.docx", files.docx("Herons.")),
        (None, files.pdf("Storks.")),
        ("notes.TXT", "Gänse fliegen über die Wälder.".encode("cp1252")),
        ("all.zip", archive),
        ("clip.mp4", b"\0\1Swans"),
        ("none.pdf", None),
        ("broken.pdf", b"%PDF-1.4"),
    ]
    for id, row in enumerate(rows):
        sql("insert into tickets values (%s, null, 'Otters.', %s, %s)", id, *row)
    assert cli(
        "follow", "tickets", "-c", "tickets", "--content=body,data", "--file=data=name"
    ).output
    assert [found(word) for word in ("herons", "storks", "gänse", "cranes", "swans")] == [
        ["0"], ["1"], ["2"], ["3"], [],
    ]  # fmt: skip
    *read, damaged = sql("select status, error from ragsql.documents order by uri")
    assert read == [("ready", None)] * 6
    assert damaged[0] == "stale" and damaged[1].startswith("broken.pdf: ")
    assert "6" in [hit.uri for hit in rag.search("Otters.", "tickets", mode="dense")]

    sql("update tickets set status = 'closed' where id = 0")
    sql("update tickets set data = %s where id = 1", files.docx("Eels."))
    sql("update tickets set name = 'notes.mp4' where id = 2")
    assert (found("herons"), found("storks gänse eels")) == (["0"], [])
    assert {"0", "1", "2"} <= set(found("otters"))
    assert rag.drain().failed == []
    assert (found("herons"), found("storks gänse eels")) == (["0"], ["1"])
    assert sql("table ragsql._jobs") == []
    assert sql("select ragsql._differences(ragsql._collection('tickets'))") == [(0,)]


def test_a_title_and_a_computed_column_can_have_a_format(follow, sql, rag):
    columns = {"page": "convert_to(t.body, 'utf8')"}
    follow("page", columns=columns, formats={"page": ".HTML", "subject": "html"})
    sql("insert into tickets values (1, '<b>A</b> &amp; B', '<p>Otters.</p>')")
    rag.drain()
    assert sql("select title, content from ragsql.documents") == [("A & B", "Otters.")]


def test_bytes_need_a_format_that_a_reader_knows(follow, sql, rag):
    for options in ({}, {"columns": {"data": "'x'::bytea"}}):
        with pytest.raises(psycopg.Error, match='"data" holds bytes'):
            follow("data", **options)
    follow("data", formats={"data": "pfd"})
    sql("insert into tickets (id, data) values (1, 'x')")
    [problem] = rag.drain().failed
    assert 'no reader knows the format "pfd"' in problem.reason


WORDS = st.sampled_from(["otter", "crème", "a<b", "R&D", "it's", '"so"', "日本", "x>y", "€5"])
ATTRIBUTES = st.sampled_from(["", ' title="q > q"', " lang='q\"q'", " id=q", '\nalt = "<q>"'])
UNSEEN = st.sampled_from(
    ["<!-- q > q -->", "<script>q<q;'</p>'</script>", "<STYLE media=q>q{}</STYLE >", "<br/>"]
)
TEXT = st.builds(
    lambda word, is_numeric: (
        "".join(f"&#{ord(c)};" for c in word) if is_numeric else html.escape(word)
    ),
    WORDS,
    st.booleans(),
)
FRAGMENTS = st.recursive(
    TEXT | UNSEEN,
    lambda inner: st.builds(
        lambda tag, attributes, parts: f"<{tag}{attributes}>{' '.join(parts)}</{tag}>",
        st.sampled_from(["div", "span", "A", "section", "x-y"]),
        ATTRIBUTES,
        st.lists(inner, max_size=3),
    ),
)
LINES = st.sampled_from(
    ["", "", "text", "a List<T>", "<T> is", "```", "~~~", "<div>", "</div>", "<p>a</p>", "<img a>",
     "<!-- a -->", "<pre>a</pre>", "# head"]
)  # fmt: skip


def test_the_rough_text_has_the_words_of_a_parser_and_its_blocks(sql, embedding_server):
    from selectolax.lexbor import LexborHTMLParser

    @settings(max_examples=150)
    @given(FRAGMENTS)
    def has_the_words(fragment):
        page = LexborHTMLParser(fragment)
        page.strip_tags(["script", "style"])
        [(rough,)] = sql("select ragsql._html_text(%s)", fragment)
        assert rough.split() == page.body.text().split()

    @settings(max_examples=200)
    @given(st.lists(LINES, min_size=1, max_size=9).map("\n".join))
    def has_the_blocks(text):
        blocks = [t.content for t in MarkdownIt("commonmark").parse(text) if t.type == "html_block"]
        parts = sql("select format, text from ragsql._markdown_parts(%s)", text)
        assert "\n".join(part for _, part in parts) == text
        cut = " ".join(part for format, part in parts if format)
        assert re.findall(r"\S+", cut) == " ".join(blocks).split()

    has_the_words()
    has_the_blocks()


def test_a_file_in_a_column_gives_its_table(follow, sql, rag):
    follow("body", "data", formats={"data": "csv"})
    sql("insert into tickets (id, body, data) values (1, 'Bills.', %s)", b"shop,paid\nEly,7\nRye,8")
    rag.drain()
    assert sql("select sum((r ->> 'paid')::int) from ragsql.table_rows('1', 'tickets') r") == [
        (15,)
    ]
