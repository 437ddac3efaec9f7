"""A shop's search on followed tables, by every way in."""

import json
from functools import partial

import pytest

import ragsql

PRODUCTS = [
    (1, "Laser printer", "Twenty pages a minute.", 199.5),
    (2, "Photo printer", "Glossy pictures at home.", 89),
    (3, "Paper", "Five hundred sheets, for any printer.", 9.99),
    (4, "Desk lamp", "Brass, with a chain.", 5),
    (5, "Office printer", "For a whole floor.", 1200),
    (6, "Label printer", "Ask for a quote.", None),
]
CHEAPEST = {"query": "printer", "collection": "products", "sort": {"key": "price"}}


@pytest.fixture
def shop(rag, sql):
    sql("""create table products (id integer primary key, name text, about text, price numeric);
           create table articles (id integer primary key, body text);
           insert into articles values
               (1, 'How to polish brass.'), (2, 'Printing glossy photos.'),
               (7, 'Fitting a bulb.')""")
    for product in PRODUCTS:
        sql("insert into products values (%s, %s, %s, %s)", *product)
    rag.follow("products", "products", content=["about"], title="name", metadata=["price"])
    rag.follow("articles", "articles", content=["body"])


def ids(hits):
    return "".join(hit["uri"] for hit in hits)


def test_printer_cheapest_first(shop, rag, sql, cli, serve):
    web = serve()

    def by_every_way():
        [(found,)] = sql("select ragsql.find(%s)", json.dumps(CHEAPEST))
        printed = cli("search", "printer", "-c", "products", "--sort", "price", "--json").stdout
        others = rag.find(**CHEAPEST), web.post("/api/find", json=CHEAPEST).json()
        assert {ids(each["hits"]) for each in (*others, {"hits": json.loads(printed)})} == {
            ids(found["hits"])
        }
        marks = {hit["uri"]: hit["title_highlights"] for hit in others[1]["hits"]}
        assert (marks["1"], marks["3"]) == ([[6, 13]], [])
        return ids(found["hits"]), found["matches"], found["waiting"]

    assert by_every_way() == ("32156", 5, 0)
    sql("""update products set price = 50 where id = 5;
           insert into products values (7, 'Pocket printer', 'It needs no ink.', 60)""")
    assert by_every_way()[:2] == ("357216", 6) and rag.find(**CHEAPEST)["waiting"] > 0
    rag.drain()
    assert by_every_way() == ("357216", 6, 0)

    pages = [rag.find(**CHEAPEST, k=4, offset=offset, counts=False) for offset in (0, 4)]
    assert [(ids(p["hits"]), p["has_more"], p["matches"]) for p in pages] == [
        ("3572", True, None),
        ("16", False, None),
    ]
    dearest = cli("search", "printer", "-c", "products", "--sort", "price", "--descending", "-k", 1)
    assert dearest.stdout.startswith("1. 1:1  Laser **printer**  (price: 199.5)\n")


def test_like_names_a_row_by_its_collection(shop, rag, postgres, url):
    def like(example, collection=("products", "articles"), client=rag):
        hits = client.find(like=example, collection=collection)["hits"]
        return [(hit["collection"], hit["uri"]) for hit in hits]

    photo_printer, photos = ("products", "2"), ("articles", "2")
    for example, nearest in (photo_printer, photos), (photos, photo_printer):
        found = like({"collection": example[0], "uri": example[1]})
        assert nearest in found[:2] and example not in found and len(found) == 8
    assert like({"collection": "products", "uri": 4}, "articles")[-1] == photos
    assert like(7) == like("7") == like({"collection": "articles", "uri": "7"})

    with pytest.raises(ragsql.UsageError, match='both "articles" and "products"'):
        like("2")
    for wrong in ({"uri": "2"}, {"collection": "articles", "uri": "2", "k": 1}, ["2"], True):
        with pytest.raises(ragsql.UsageError, match="like can't be"):
            like(wrong)

    rag.grant(reader := postgres.role(), "articles")
    rag._database.rows(f"grant select on articles to {reader}")
    with ragsql.connect(postgres.as_role(url, reader)) as other:
        assert len(like("2", "articles", other)) == 2
        with pytest.raises(ragsql.Error, match="products"):
            like({"collection": "products", "uri": "2"}, "articles", other)


def test_uris_name_rows_by_their_collections(shop, rag):
    found = rag.find(collection=["products", "articles"], uris={"products": [1], "articles": [2]})
    assert {(hit["collection"], hit["uri"]) for hit in found["hits"]} == {
        ("products", "1"),
        ("articles", "2"),
    }


def test_an_example_must_be_the_tenants_own(rag, sql, embedding_server):
    for name in ("tickets", "notes"):
        rag.collections.create(name, embedder="openai:m-8")
        sql(f"""create table {name} (id integer primary key, org integer, body text);
                insert into {name} values (1, 7, 'Paper jam'), (2, 8, 'Paper tray')""")
        rag.follow(name, name, content=["body"], tenant="org")
    like = partial(rag.find, collection="notes", like={"collection": "tickets", "uri": 1})
    assert ids(like(tenant=7)["hits"]) == "1"
    with pytest.raises(ragsql.UsageError, match="like names no document"):
        like(tenant=8)
