"""Text formats, encodings and metadata."""

import datetime
import gzip
import subprocess
import sys
from decimal import Decimal

import files
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ragsql.ingest.readers import (
    Skipped,
    Unreadable,
    check_metadata,
    limits,
    load,
    read_bytes,
    read_text,
)

GUIDE = """\
---
title: Returns
tags: [policy, money]
---
# Refunds

## How *long* it [takes](https://example.com) {#time}

Thirty days at the café, naïve as that may seem.

```sh
# not a heading
```

Fees
----

| Item | Fee |
|---|---|
| Hat | 2 |
"""

MANUAL = """\
.. _top:

==================
:mod:`json` basics
==================

Start here::

    Not a heading
    -------------

.. _options:

The ``indent`` option
=====================

=====  =====
Name   Value
=====  =====
tab    8
=====  =====

----

.. code-block:: python

   print(1)
"""


def read(name, content):
    [document] = read_bytes(name, content.encode() if isinstance(content, str) else content)
    return document


def blocks(section):
    return [(section.text[block.start : block.end], block.header) for block in section.blocks]


def test_markdown_is_cut_at_headings_with_true_lines():
    document = read("GUIDE.MD", GUIDE)
    assert (document.title, document.metadata["tags"]) == ("Returns", ["policy", "money"])
    assert [(section.line, section.headings) for section in document.sections] == [
        (5, ("Refunds", "How long it takes")),
        (15, ("Refunds", "Fees")),
    ]
    assert [blocks(section) for section in document.sections] == [
        [("```sh\n# not a heading\n```", "")],
        [("| Item | Fee |\n|---|---|\n| Hat | 2 |", "| Item | Fee |\n|---|---|")],
    ]


def test_a_last_heading_with_no_body_stays_with_the_text_before_it():
    [section] = read("a.md", "# One\ntext\n# Two\n").sections
    assert (section.text, section.headings) == ("# One\ntext\n# Two", ("One",))


def test_mdx_has_headings_inside_its_tags():
    document = read("a.mdx", "<Tabs>\n## Linux\nUse apt.\n</Tabs>\n")
    assert document.sections[-1].headings == ("Linux",)


@pytest.mark.parametrize("name", ["a.rst", "a.rst.txt", "a.rst.gz"])
def test_rest_is_cut_at_headings_and_keeps_labels_with_them(name):
    document = read(name, gzip.compress(MANUAL.encode()) if name.endswith("gz") else MANUAL)
    first, second = document.sections
    assert (document.title, first.line, second.line) == ("json basics", 1, 12)
    assert second.headings == ("json basics", "The indent option")
    assert blocks(first) == [("    Not a heading\n    -------------", "")]
    assert [header for _, header in blocks(second)] == [
        "=====  =====\nName   Value\n=====  =====",
        "",
    ]


LINES = ["", " ", "word", "# A", "## B", "====", "----", "```", "a::", "    b", "|a|", "|-|", "> q"]


@given(st.sampled_from(["a.md", "a.mdx", "a.rst", "a.py"]), st.lists(st.sampled_from(LINES)))
def test_sections_are_slices_that_leave_nothing_out(name, lines):
    text = "\n".join(lines)
    sections = read_text(name, text).sections
    assert " ".join(section.text for section in sections).split() == text.split()
    for section in sections:
        assert "\n".join(lines[section.line - 1 :]).startswith(section.text)
        assert all(0 <= block.start < block.end <= len(section.text) for block in section.blocks)


@pytest.mark.parametrize(
    ("name", "text", "title"),
    [
        ("a.md", "![badge](b.svg)\n\n# Tool\ntext", "Tool"),
        ("a.md", "Preface\n\n# One\ntext\n# Two\ntext", None),
        ("a.md", "## Detail\ntext", None),
        ("a.md", "---\ntitle: 1984\n---\n# Other\ntext", "1984"),
        ("a.md", "# " + "x" * 999, "x" * limits.HEADING_CHARACTERS),
        ("notes/42", "# Markdown by default\ntext", "Markdown by default"),
        ("a.py", "# A comment\nx = 1", None),
    ],
)
def test_a_title_is_one_that_the_text_gives_itself(name, text, title):
    assert read_text(name, text).title == title


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_encodings_and_line_endings_make_no_difference(encoding, newline):
    assert read("a.md", GUIDE.replace("\n", newline).encode(encoding)) == read("a.md", GUIDE)


@pytest.mark.parametrize("text", ["BM25 ranks documents.", "MZ took the minutes.", "ID3 tags"])
def test_text_that_starts_like_a_binary_file_is_read(text):
    assert read("notes", text).sections[0].text == text


def test_nul_never_reaches_the_database():
    document = read_text("a.md", '---\ntitle: "x\\0"\n---\na\0b')
    assert (document.title, document.metadata) == ("x", {"title": "x "})
    assert document.sections[0].text == "a b"


@pytest.mark.parametrize(
    ("front", "metadata"),
    [
        ("---\nyear: 2024\nprice: 1.5\nok: true\n---", {"year": 2024, "price": 1.5, "ok": True}),
        ("---\non: 2024-01-31\nlang: no\n---", {"on": "2024-01-31", "lang": "no"}),
        ("---\nzip: 01234\nat: 12:30\nx: .nan\n---", {"zip": "01234", "at": "12:30", "x": ".nan"}),
        ("+++\nday = 2024-01-31\nx = nan\n+++", {"day": "2024-01-31", "x": None}),
        ("---\nversion: 1.10\nx: 2.0\n---", {"version": "1.10", "x": 2.0}),
        ("+++\nversion = 1.10\nx = 2.5\n+++", {"version": "1.10", "x": 2.5}),
        ("---\ntags: a, b c\nby: Lee, Ann\n---", {"tags": ["a", "b c"], "by": "Lee, Ann"}),
        ("---\n---", {}),
    ],
)
def test_front_matter_means_what_its_writer_meant(front, metadata):
    document = read("a.md", f"{front}\nBody")
    assert (document.metadata, [s.text for s in document.sections]) == (metadata, ["Body"])


def test_broken_front_matter_is_kept_as_text():
    document = read("a.md", "---\ntitle: Soup: a history\n---\n# Soup\nWarm.")
    assert (document.title, document.metadata) == ("Soup", {})
    assert [(section.line, section.text) for section in document.sections] == [
        (1, "---\ntitle: Soup: a history\n---"),
        (4, "# Soup\nWarm."),
    ]


def test_aliases_that_multiply_are_refused():
    lines = ["a0: &a0 {x: 1}", *(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]" for n in range(50))]
    with pytest.raises(Unreadable, match="metadata is larger than the limit"):
        read("a.md", "\n".join(["---", *lines, "---", "Body"]))


@pytest.mark.parametrize("value", ["&self [*self]", "[" * 600 + "]" * 600])
def test_front_matter_without_a_bottom_is_refused(value):
    with pytest.raises(Unreadable, match="nested deeper than the limit"):
        read("a.md", f"---\na: {value}\n---\nBody")


def test_metadata_from_python_is_made_fit_for_jsonb():
    given = {1: {"b", "a"}, "day": datetime.date(2024, 1, 31), "n": (Decimal("1.5"), float("inf"))}
    assert check_metadata(given) == {"1": ["a", "b"], "day": "2024-01-31", "n": [1.5, None]}
    with pytest.raises(Unreadable, match="Give a dict"):
        check_metadata(["a"])


def test_a_notebook_gives_its_prose_code_and_output():
    document = read("a.ipynb", files.notebook("# Study\nCounting.", "# sum\nprint(1 + 1)", "2\n"))
    [section] = document.sections
    assert document.title == "Study"
    assert section.text == "# Study\nCounting.\n\n```\n# sum\nprint(1 + 1)\n```\n\n```\n2\n```"


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.md", " \n", "empty"),
        ("a.pdf", "", "empty"),
        ("a.dat", bytes(range(256)), "binary"),
        ("deploy", files.PRIVATE_KEY, "private key"),
        ("a.json", '{"key": "' + files.PRIVATE_KEY.replace("\n", "\\n") + '"}', "private key"),
    ],
)
def test_what_is_no_document_is_skipped(name, content, reason):
    with pytest.raises(Skipped, match=f"^{reason}$"):
        read(name, content)


def test_a_manual_may_show_what_a_key_looks_like():
    assert read("a.md", "# Keys\n" + files.PRIVATE_KEY.replace("QUJD\n", "...\n")).title == "Keys"


def test_a_file_past_the_limit_is_refused_packed_or_not(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", limits.MB)
    files.write(tmp_path, {"large": b"a" * (limits.MB + 1), "small": "a"})
    assert load(tmp_path / "small") == b"a"
    with pytest.raises(Unreadable, match="larger than the limit of 1 MB"):
        load(tmp_path / "large")
    with pytest.raises(Unreadable, match="larger than the limit of 1 MB"):
        read("a.txt.gz", gzip.compress(b"a" * 2 * limits.MB))


def test_a_file_that_is_gone_is_unreadable(tmp_path):
    with pytest.raises(Unreadable, match="No such file"):
        load(tmp_path / "gone.md")


def test_importing_the_readers_loads_no_parser():
    parsers = {"anydoc", "chardet", "html_to_markdown", "liteparse", "markdown_it", "yaml"}
    script = "import sys, ragsql.ingest.readers; print(*sys.modules)"
    assert parsers.isdisjoint(
        subprocess.check_output([sys.executable, "-c", script], text=True).split()
    )
