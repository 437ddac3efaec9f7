"""With the sort "relevance", the list is just the documents that are counted."""

import random

import pytest

WORDS = ["budget", "otter", "printer", "river", "invoice", "paint"]


@pytest.fixture
def held(rag, embedding_server):
    draw = random.Random(0)
    texts = {}
    for name in ("a", "b"):
        rag.collections.create(name, embedder="openai:m-8")
        for number in range(40):
            parts = (f"# {n}\n\n{' '.join(draw.sample(WORDS, 2))}" for n in range(number % 3 + 1))
            texts[name, str(number)] = "\n\n".join(parts)
            rag.add(str(number), texts[name, str(number)], name)
    return texts


@pytest.mark.parametrize("mode", ["hybrid", "keyword"])
def test_its_pages_have_each_matching_document_once_and_the_best_first(rag, held, mode):
    for query in ("budget", "otter paint", "zebra"):
        request = {"collection": ["a", "b"], "mode": mode, "sort": "relevance", "k": 25}
        pages = [rag.find(query, offset=offset, **request) for offset in range(0, 100, 25)]
        hits = [hit for page in pages for hit in page["hits"]]
        listed = {(hit["collection"], hit["uri"]) for hit in hits}
        scores = [hit["score"] for hit in hits]

        assert len(hits) == len(listed) == pages[0]["matches"]
        assert listed >= {
            key for key, text in held.items() if all(w in text for w in query.split())
        }
        assert scores == sorted(scores, reverse=True)
        assert [page["has_more"] for page in pages] == [len(hits) > n for n in (25, 50, 75, 100)]


def test_with_no_query_it_changes_nothing(rag, held):
    assert rag.find(collection="a", sort="relevance") == rag.find(collection="a")
