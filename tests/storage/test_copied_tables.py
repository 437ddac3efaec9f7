"""A table that repeats another is counted once."""

from files import write

from ragsql.database.connection import Database
from ragsql.storage import queries

ALL = {"collection": ["default"]}
DAYS = "Day,Paid\n" + "".join(f"2026-01-{day:02},1\n" for day in range(1, 21))


def test_a_copy_is_counted_once_and_a_table_that_only_looks_like_one_is_counted(rag, url, folder):
    cards = ["card.csv", "card (1).csv", "Copy of card.csv", "old/card.csv", "card 2026-02-01.csv"]
    files = dict.fromkeys(cards, DAYS) | {"card (2).csv": DAYS.replace("20,1", "20,101")}
    files |= dict.fromkeys(["rent-jan.csv", "rent-jan 2.csv", "rent-feb.csv"], "For,Paid\nFlat,900")
    files |= dict.fromkeys(
        ["staff/ann.csv", "staff/bo.csv", "staff/no-101.csv", "staff/no-102.csv"],
        "On,Hours\n2026-01-05,8",
    )
    write(folder, files)
    rag.ingest(folder, uri_prefix="")

    with Database(url) as database:
        found = {table.name: table for table in queries.tables(database, ALL)}
        sums = "select sum(paid) from card union all select sum(paid) from rent"
        sums += " union all select sum(hours) from staff"
        assert queries.run(database, ALL, sums).rows == [[140], [1800], [32]]
        alone = ALL | {"uris": ["card (1).csv"]}
        assert queries.run(database, alone, "select sum(paid) from card_1").rows == [[20]]
    assert {part.uri for part in found["card"].parts if part.original} == set(cards[1:])
