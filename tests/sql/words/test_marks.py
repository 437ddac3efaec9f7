"""Which words of a text are highlighted."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

WORDS = """
    run runs Running RUNS prune try tries trying use using because die dying sky skies ability able
    possible possibility happy happiness the The IT it getUserName user HTTPServer server x86 86 1
    cafe café Cafés CAFÉ cafe\u0301 École ecole Straße strasse ﬁle files soft\u00adware software
    ｒｕｎ Возврат возврата 北京 京都 タワー
""".split()  # noqa: SIM905
BREAKS = [" ", "\n", ", ", "_", "-", "/", "'", "\\", "—", "\u00a0", "。", "😀", " “"]
UNSPACED = "\u3041-\u30fa\u30fc\u3400-\u9fff"
WORD = re.compile(f"[{UNSPACED}]|[^{UNSPACED}{re.escape(''.join(BREAKS))}]+")

pytestmark = pytest.mark.xdist_group("marks")


def terms_of(database, text):
    statement = "select tsvector_to_array(ragsql._written_lexemes(%s, 'english'))"
    return database.execute(statement, [text]).fetchone()[0]


def highlights(database, terms, texts):
    statement = "select * from ragsql._highlights(ragsql._collection('default'), %s, %s)"
    found = dict(database.execute(statement, [terms, texts]).fetchall())
    return [found.get(number, []) for number, _ in enumerate(texts, 1)]


def test_a_word_is_marked_just_when_it_gives_a_term(database):
    word = st.sampled_from(WORDS)
    text = st.lists(st.tuples(word, st.sampled_from([*BREAKS, ""])).map("".join), max_size=12)

    @given(st.lists(word, max_size=8), st.lists(text.map("".join), max_size=3))
    @settings(max_examples=300)
    def check(query, texts):
        terms = terms_of(database, " ".join(query))
        for text, spans in zip(texts, highlights(database, terms, texts), strict=True):
            assert [place for span in spans for place in range(*span)] == [
                place
                for word in WORD.finditer(text)
                if {*terms_of(database, word[0])} & {*terms}
                for place in range(*word.span())
            ]

    check()


@pytest.mark.parametrize(
    ("query", "text", "marked"),
    [
        ("is_not_null", "Call IS_NOT_NULL, not this_not_null.", ["IS_NOT_NULL", "null"]),
        ("wal size", "Set max_wal_size.", ["wal", "size"]),
        ("c++", "C, C# and C++, but not ObjC++.", ["C++"]),
        (".net", "“.NET”, a net, and ASP.NET", [".NET"]),
        ("1.2", "v1.2 or 11.20", ["v1.2"]),
    ],
)
def test_a_term_with_signs_is_marked_whole(database, query, text, marked):
    [spans] = highlights(database, terms_of(database, query), [text])
    assert [text[start:stop] for start, stop in spans] == marked


def test_offsets_hold_after_a_missing_text_and_a_very_long_word(database):
    long = "otter" * 100_000
    found = highlights(database, ["otter"], ["Otters", None, f"é {long} otter"])
    assert found == [[[0, 6]], [], [[len(long) + 3, len(long) + 8]]]
