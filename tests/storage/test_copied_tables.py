"""Rows that one table repeats from another are counted once."""

import random

import pytest
from chat_support import Scripted, call
from files import write

from ragsql.database.connection import Database
from ragsql.storage import queries
from ragsql.storage.queries import series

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


@pytest.mark.parametrize("place", ["", "/srv/team-1/", "2026/", "2026/01/", "2/jan/101/"])
@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("no-2.csv", "no-1.csv", False),
        ("no-102.csv", "no-101.csv", False),
        ("rent-feb.csv", "rent-jan.csv", False),
        ("north-1/no-2.csv", "south-1/no-1.csv", False),
        ("card (1).csv", "card.csv", True),
        ("rent-jan 2.csv", "rent-jan.csv", True),
        ("card 2026-02-01.csv", "card 2026-01-05.csv", True),
        ("2026/card.csv", "2025/card.csv", True),
    ],
)
def test_names_tell_the_same_wherever_the_files_lie(place, one, other, expected):
    assert series.may_repeat((place + one, None), (place + other, None), True) == expected


def ledger(draw, cents):
    """A month of a card, in which one day may have the same purchase twice."""
    return [
        (day, draw.choice(["Cafe", "Bus"]), draw.randint(1, 2) * 100 + cents)
        for day in range(1, 29)
        for _ in range(draw.randint(1, 3))
    ]


def statement(rows):
    return "Day,Shop,Paid\n" + "".join(f"2026-02-{day:02},{shop},{n}\n" for day, shop, n in rows)


@pytest.mark.parametrize("seed", range(4))
def test_downloads_of_any_periods_give_each_row_of_their_accounts_once(rag, url, folder, seed):
    draw, files, expected = random.Random(seed), {}, []
    for cents, card in enumerate(["4417", "9023"]):
        rows, seen = ledger(draw, cents), set()
        for number, last in enumerate(draw.choices(draw.sample(range(3, 29), 3), k=7)):
            first = draw.randint(1, last - 1)
            held = [n for n, row in enumerate(rows) if first <= row[0] < last]
            held += [n for n, row in enumerate(rows) if row[0] == last][: draw.randint(1, 3)]
            seen.update(held)
            text = statement(rows[n] for n in held[:: draw.choice([1, -1])])
            files[f"card-{card}-2026-02-{last:02} ({number}).csv"] = text
        expected += [rows[n] for n in seen]
    write(folder, files)
    rag.ingest(folder)

    with Database(url) as database:
        [table] = queries.tables(database, ALL)
        found = queries.run(database, ALL, f"select * from {table.name}", 1000).rows
    assert sorted((int(day[-2:]), shop, paid) for day, shop, paid, *_ in found) == sorted(expected)
    assert sorted(row[-1] for row in found) == [*range(1, len(expected) + 1)]


VARIED = [(day, "Cafe", day) for day in range(1, 7)]
EVEN = [(day, "Shift", 8) for day in range(1, 7)]


@pytest.mark.parametrize("fuller", [0, 1])
def test_of_two_downloads_on_one_day_the_fuller_tells_what_is_new(rag, url, folder, fuller):
    late = (4, "Bus", 100)
    downloads = [VARIED[:4], VARIED[1:4], [*VARIED[2:], late]]
    downloads[fuller].append(late)
    write(folder, {f"2026-02 ({n}).csv": statement(rows) for n, rows in enumerate(downloads)})
    rag.ingest(folder)

    with Database(url) as database:
        [table] = queries.tables(database, ALL)
        assert queries.run(database, ALL, f"select sum(paid) from {table.name}").rows == [[121]]


@pytest.mark.parametrize(
    ("files", "condition", "total", "fate"),
    [
        ({"1.csv": VARIED[:4], "2.csv": VARIED[2:]}, "true", 21, "once"),
        ({"card.csv": VARIED[:2], "card (1).csv": VARIED}, "true", 21, "once"),
        ({"1.csv": VARIED[:4], "2.csv": VARIED[2:]}, "file = '2.csv'", 18, "in both"),
        ({"no-1.csv": EVEN[:4], "no-2.csv": EVEN[2:]}, "true", 64, "in both"),
        ({"no-1.csv": VARIED[:2], "no-2.csv": VARIED}, "true", 24, "in both"),
        ({"2025.csv": VARIED + EVEN, "2026.csv": VARIED[2:5:2]}, "true", 77, "in both"),
    ],
)
def test_an_answer_says_what_became_of_shared_rows(rag, url, folder, files, condition, total, fate):
    write(folder, {name: statement(rows) for name, rows in files.items()})
    rag.ingest(folder)
    with Database(url) as database:
        [table] = queries.tables(database, ALL)
    model = Scripted(
        call("sql", query=f"select sum(paid) from {table.name} where {condition}"), "."
    )

    answer = rag.agent(model=model, tools=["sql"]).ask("Go on.")

    earlier, later = files
    assert answer.steps[-1][1].artifact == [{"sum": total}]
    assert f"{later} shares 2 of its rows with {earlier}, counted {fate}." in answer.warnings


def test_an_answer_names_three_files_that_repeat_rows_and_counts_the_rest(rag, folder):
    write(folder, {f"card ({number}).csv": DAYS for number in range(1, 7)})
    rag.ingest(folder)
    model = Scripted(call("sql", query="select sum(paid) from card_1"), ".")

    warnings = rag.agent(model=model, tools=["sql"]).ask("Go on.").warnings

    assert sum("repeats the rows of" in warning for warning in warnings) == 3
    assert "In all, 5 tables have rows that another has too." in warnings
