"""How a document is cut."""

import re

from hypothesis import example, given, settings
from hypothesis import strategies as st

from ragsql.ingest import readers
from ragsql.ingest.writing import chunking
from ragsql.models import embedders
from ragsql.settings import DEFAULT_EMBEDDER

PIECES = st.sampled_from(
    [
        "A plain sentence. ",
        "word ",
        "\n",
        "\n\n",
        "\n# Heading\n",
        f"\n## {'long heading, ' * 14}\n",
        "数据库保存文档",
        "aGVsbG8/d29y+bGQ=",
        "    ",
        "\n```\ncode(1)\n```\n",
        "\n\n| a | b |\n|---|---|\n",
        "| 1 | 2 |\n",
        "\u200b",
    ]
)
TEXTS = st.lists(st.builds(str.__mul__, PIECES, st.integers(1, 90)), max_size=8).map("".join)


def cut(text, name="a.md"):
    embedder = embedders.load(DEFAULT_EMBEDDER)
    return list(chunking.chunks(readers.read_text(name, text), embedder))


def parents(text):
    children = cut(text)
    vectors = embedders.load(DEFAULT_EMBEDDER).embed_documents([c.embedded for c in children])
    return [parent for parent, _ in chunking.parents(children, vectors)]


@settings(max_examples=150)
@given(TEXTS)
@example("x" * 5000)
@example("!?" * 1000)
def test_children_hold_all_the_text_fit_the_model_and_know_their_lines(text):
    embedder, lines = embedders.load(DEFAULT_EMBEDDER), text.split("\n")
    children = cut(text)
    own = [child.content.removeprefix(child.header) for child in children]
    assert "".join("".join(own).split()) == "".join(text.split())
    for child, content in zip(children, own, strict=True):
        assert (
            len(embedder.token_starts(f"{child.prefix}\n{child.content}")) <= embedder.token_limit
        )
        assert content.strip()
        assert content in "\n".join(lines[child.start_line - 1 : child.end_line])
        assert content.count("\n") == child.end_line - child.start_line


def test_a_child_ends_with_a_sentence():
    children = cut("Every refund is paid back to the card that\nwas used for the order. " * 40)
    assert len(children) > 3
    assert all(child.content.endswith("order.") for child in children)


def test_a_code_block_stays_whole_where_it_fits():
    code = "```python\n" + "".join(f"x{n} = compute({n})\n\n" for n in range(22)) + "```"
    for lead in (1, 15, 24):
        children = cut(f"{'Some words go first. ' * lead}\n\n{code}\n\nAnd more after it.")
        assert any(code in child.content for child in children)


def test_a_tables_rows_keep_their_column_names():
    rows = "".join(f"| city{n} | {n} |\n" for n in range(200))
    table = f"| Town | People |\n|------|--------|\n{rows}"
    for passages in (cut(table), parents(table)):
        assert len(passages) > 3
        assert all(passage.content.startswith("| Town | People |\n") for passage in passages)
        assert [n for p in passages for n in re.findall(r"city(\d+) ", p.content)] == [
            str(n) for n in range(200)
        ]


def test_parents_follow_headings():
    found = parents("# Guide\n\nHello.\n\n## Install\n\nRun it.\n\n## Remove\n\nDelete it.")
    assert [p.prefix for p in found] == ["Guide", "Guide > Install", "Guide > Remove"]


def test_inside_a_section_parents_end_where_the_subject_changes():
    subjects = {
        "dough": "Knead the bread dough with flour and yeast, then bake loaf {} in a hot oven. ",
        "telescope": "The telescope shows galaxy {} and the orbits of planets around far stars. ",
        "invoice": "Send invoice {} to accounting, so that tax is paid before the quarter ends. ",
    }
    for lengths in ((2, 3, 2), (3, 2, 4), (5, 3, 3), (1, 5, 2)):
        text = "\n\n".join(
            "".join(sentence.format(paragraph * 5 + n) for n in range(5))
            for sentence, length in zip(subjects.values(), lengths, strict=True)
            for paragraph in range(length)
        )
        for parent in parents(text):
            assert sum(word in parent.content for word in subjects) == 1
