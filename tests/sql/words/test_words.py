"""How text and queries become terms."""

import psycopg
import pytest
from embedding_support import names
from hypothesis import example, given, settings
from hypothesis import strategies as st

import ragsql

TEXTS = {
    "whole": "Before a release, see setup.cfg, BUG-4711 and getUserName in the long checklist.",
    "parts": "A bug, a bug: 4711 users get a name. The setup of cfg is setup, user name.",
    "longer": "BUG-47110 is closed.",
    "tag": "Use std::vector<int> for input/output.",
    "accents": "Le café de Zürich, Straße 5, Łódź.",
    "chinese": "我们使用数据库保存文档，但是还有很多别的方法可以选择",
    "chinese parts": "根据库存数据",
    "japanese": "東京タワーはＰｏｓｔｇｒｅｓを使います",
    "russian": "Возврат занимает тридцать дней",
}


@pytest.fixture(scope="module", params=["", "locale 'C'"], ids=["default locale", "C locale"])
def words(request, postgres):
    url = postgres.database(f"template template0 {request.param}")
    with ragsql.connect(url) as rag:
        rag.collections.create("default", weights=False)
        for uri, text in TEXTS.items():
            rag.add(uri, text)
        yield rag


pytestmark = pytest.mark.xdist_group("words")


@pytest.mark.parametrize(
    ("query", "uri"),
    [
        ("setup", "whole"),
        ("4711", "whole"),
        ("user", "whole"),
        ("getusername", "whole"),
        ("int", "tag"),
        ("output", "tag"),
        ("cafe", "accents"),
        ("ZURICH", "accents"),
        ("Zu\u0308rich", "accents"),
        ("strasse", "accents"),
        ("lodz", "accents"),
        ("文档", "chinese"),
        ("档", "chinese"),
        ("タワー", "japanese"),
        ("postgres", "japanese"),
        ("ВОЗВРАТ", "russian"),
    ],
)
def test_a_part_or_another_spelling_is_found(words, query, uri):
    assert uri in names(words.search(query, mode="keyword"))


@pytest.mark.parametrize(
    ("query", "whole", "parts"),
    [
        ("BUG-4711", "whole", "parts"),
        ("bug-4711?", "whole", "parts"),
        ("setup.cfg", "whole", "parts"),
        ("getUserName", "whole", "parts"),
        ("数据库", "chinese", "chinese parts"),
    ],
)
def test_the_whole_ranks_above_its_parts(words, query, whole, parts):
    found = names(words.search(query))
    assert found[0] == whole
    assert parts in found


def test_a_comma_ranks_like_a_space(words):
    def ranking(query):
        return [(hit.uri, hit.score) for hit in words.search(query, mode="keyword")]

    assert ranking("release,bug") == ranking("release bug") != []


@settings(max_examples=60)
@given(st.text(st.characters(), max_size=40) | st.text("\"'&|!():*<->\\% aé数\n", max_size=20))
@example("who's on call?")
@example("a & (b")
@example("x.org/a:b")
@example('"')
@example('"" "the"')
@example("the of and")
@example("")
@example("nul\x00 and \ud800")
@example("x" * 5000)
@example("A pasted page, with BUG-4711 in it. " * 3000)
def test_no_query_is_an_error(words, query):
    for mode in ("hybrid", "keyword", "dense"):
        hits = words.search(query, mode=mode)
        assert [hit.rank for hit in hits] == list(range(1, len(hits) + 1))


def test_sql_takes_nothing_and_stop_words_too(rag, sql):
    rag.add("hamlet", "To be, or not to be.")
    assert (
        sql("select uri from ragsql.search(null)")
        == sql("select uri from ragsql.search(' ')")
        == []
    )
    assert sql("select uri from ragsql.search('to be')") == [("hamlet",)]


def test_a_quoted_phrase_must_appear(rag):
    rag.add("phrase", "Our Refund\npolicy is short.")
    rag.add("words", "The policy on a refund: refunds, refund policies.")
    rag.add("hamlet", "To be, or not to be.")
    rag.add("chinese", "我们使用数据库")
    for mode in ("hybrid", "dense", "keyword"):
        assert names(rag.search('what is the "refund policy"', mode=mode)) == ["phrase"]
    assert names(rag.search("“not to be”")) == ["hamlet"]
    assert names(rag.search('"数据库"')) == ["chinese"]
    assert rag.search('"refund policy" "policy refund"') == []
    assert len(rag.search('a 27" or 32" refund')) == 4


def test_a_language_stems_its_own_words(rag):
    rag.collections.create("de", language="German")
    rag.add("haus", "Die Häuser stehen am Fluss.", "de")
    assert names(rag.search("Haus", "de", mode="keyword")) == ["haus"]
    assert rag.collections.show("de")["dense_weight"] < 0.5


def test_a_language_may_be_ones_own_configuration(rag, sql):
    sql("create schema app; create text search configuration app.mine (copy = english)")
    rag.collections.create("own", language="app.mine")
    rag.add("run", "running", "own")
    assert names(rag.search("runs", "own", mode="keyword")) == ["run"]


def test_an_unknown_language_lists_the_known(sql):
    with pytest.raises(psycopg.Error, match=r"(?s)klingon.*german"):
        sql("select ragsql.create_collection('x', language => 'klingon')")
