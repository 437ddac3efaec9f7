"""The queries that code runs for a question about a table, held against the table's rows."""

import json
import re
from datetime import date
from decimal import Decimal

import pytest
from chat_support import Scripted
from files import write
from routing_support import ROWS, SHOPS, YEAR, asked, with_household

from ragsql import UsageError
from ragsql.storage import queries


@pytest.fixture
def rag(rag, folder):
    return with_household(rag, folder)


def test_a_query_has_one_figure_for_each_period_and_the_most_is_a_sum(rag):
    def rows(question, query):
        return [
            list(row.values()) for row in asked(rag, question, None, query).steps[0][1].artifact
        ]

    def paid(test):
        return sum(row[2] for row in ROWS if test(*row[:2]))

    months = {f"{date(YEAR, m, 1):%B %Y}": paid(lambda day, _, m=m: day.month == m) for m in (3, 9)}
    by_day = "select day, sum(paid) from t where month = 'March' group by day order by 2 limit 1"
    assert dict(rows("Was more paid at the shops in March or in September?", by_day)) == months

    sums = [[name, paid(lambda _, shop, name=name: shop == name)] for name in SHOPS]
    highest = "select shop, max(paid) from card group by shop"
    assert rows("Which shop was paid most?", highest) == sorted(sums, key=lambda row: -row[1])
    assert rows("The largest sum paid to each shop?", highest)[0][1] == max(r[2] for r in ROWS)


def test_values_that_are_set_against_each_other_get_a_figure_each(rag):
    sums = {name: sum(paid for _, shop, paid in ROWS if shop == name) for name in SHOPS[1:]}
    for query in (
        " intersect ".join(f"select * from t where shop = '{name.lower()}'" for name in sums),
        "select sum(paid) from t where shop = 'Corner Fuel' or shop = 'Book Nook'",
        "select shop from t where shop in ('Corner Fuel', 'Book Nook') order by paid desc limit 1",
    ):
        answer = asked(rag, "Was more paid to Corner Fuel or to Book Nook?", None, query)
        assert dict([*row.values()][:2] for row in answer.steps[0][1].artifact) == sums, query


def test_rows_that_a_query_lists_come_with_their_count_and_sum(rag):
    query = "select paid from card where shop = 'Book Nook'"
    answer = asked(rag, "What was paid to Book Nook?", None, query)
    amounts = [paid for _, shop, paid in ROWS if shop == SHOPS[2]]
    assert answer.steps[1][1].artifact == [{"count": len(amounts), "sum_of_paid": sum(amounts)}]


def test_a_tie_is_shown_and_a_value_that_is_left_out_is_named(rag, folder):
    stops = ["York", "@ York", "New York", "Hull", "Hull", "Leeds"]
    write(folder, {"trips.csv": "\n".join(["Town,Km", *(f"{town},5" for town in stops)])})
    rag.ingest(folder, uri_prefix="")
    counted = asked(rag, "York in trips.csv?", None, "select count(*) from trips where town='york'")
    top = "select town, count(*) from trips where town <> 'Hull' group by 1 order by 2 desc limit 1"

    assert counted.steps[0][1].artifact == [{"count": 2}]
    assert "The query leaves out 'New York'." in counted.warnings
    assert len(asked(rag, "Top but Hull in trips.csv?", None, top).steps[0][1].artifact) == 4


@pytest.mark.parametrize(
    "test",
    [
        "shop = 'greenleaf market'",
        "shop = 'Greenleaf'",
        "shop like '%GREENLEAF%'",
        "shop = 'Greenleaf Markets'",
        "file = 'Greenleaf Market'",
    ],
)
def test_a_count_is_of_all_the_rows_of_all_like_tables_however_the_value_is_spelt(rag, test):
    total = sum(shop == SHOPS[0] for _, shop, _ in ROWS)
    query = f"select count(*) from card where {test}"
    answer = asked(rag, "How often did I shop at Greenleaf?", None, query, reply=f"{total} times.")

    assert answer.steps[0][1].artifact == [{"count": total}]
    assert [source.uri for source in answer.sources] == ["bank/card-0.csv", "bank/card-1.csv"]
    assert "COUNT(*)" in answer.sources[0].query
    assert (answer.text, answer.warnings) == (f"{total} times.", ())


def test_no_query_that_a_model_writes_ends_the_turn(rag):
    counting = "select count(*) from card where shop = 'book nook'"
    for query in (
        f"{counting} union all {counting}",
        f"with t as ({counting}) select * from t",
        f"{counting}; {counting}",
        f"({counting})",
        "select from card",
        "select shop from card group by shop order by 1",
        "select * from card where 'x' = shop or lower(shop) like 'b%' escape '!'",
        "delete from card",
        "selec (",
        "",
    ):
        answer = asked(rag, "How many times did I shop at Book Nook in May?", None, query)
        assert answer.text == "Done." and answer.steps, query


def test_a_period_holds_in_a_subquery_and_a_columns_name_is_mended(rag):
    test = "day_date = 'August'"
    query = f"select * from t where {test} and paid = (select max(paid) from t where {test})"
    [row] = (
        asked(rag, "The largest sum paid to a shop in August?", None, query).steps[0][1].artifact
    )
    assert row["paid"] == max(paid for day, _, paid in ROWS if day.month == 8)


def test_a_flag_is_only_set_if_the_question_names_it(rag, folder):
    write(folder, {"fish.csv": "Kind,Grams,Tagged\npike,900,no\npike,400,yes\nperch,70,yes"})
    rag.ingest(folder, uri_prefix="")
    query = "select sum(grams) from t where kind = 'pike' and tagged = 'yes'"
    for which, total in {"hefty": 1300, "tagged": 400}.items():
        answer = asked(rag, f"The weight of all {which} pike in fish.csv?", None, query)
        assert answer.steps[0][1].artifact == [{"sum": total}]


def test_groups_get_their_count_and_the_order_that_is_asked_for(rag):
    counts = sorted([sum(row[1] == shop for row in ROWS), shop] for shop in SHOPS)
    for rest in ("", "order by count(*) minus (count(*))", "order by count(*) desc limit 1"):
        query = f"select shop from t GROUP BY shop {rest}"
        [row, *_] = asked(rag, "Which shop has the fewest rows?", None, query).steps[0][1].artifact
        assert [row["count"], row["shop"]] == counts[0], query


def test_one_word_of_several_does_not_have_a_table_queried(rag):
    wish, query = {"wants": "newest", "of": ["wifi router warranty"]}, "select day from card"
    answer = asked(rag, "When does the wifi router's warranty at the shop expire?", wish, query)
    assert "sql" not in [call.name for call, _ in answer.steps]


def test_code_sets_a_querys_period(rag):
    query = "select sum(paid) from card where shop = 'Corner Fuel' and day like '2023-03%'"
    answer = asked(rag, "What was paid to Corner Fuel in March?", None, query)
    total = sum(paid for day, shop, paid in ROWS if (day.month, shop) == (3, SHOPS[1]))
    assert answer.steps[0][1].artifact == [{"sum": total}]


@pytest.mark.parametrize("test", ["paid > 50", "file = 'card-0.csv'"])
def test_a_test_that_no_word_asks_for_is_left_out_and_a_guessed_one_is_marked(rag, test):
    query = f"select count(*) from t where shop = 'Book Nook' and {test}"
    plain = asked(rag, "How many times did I shop at Book Nook?", None, query)
    guessed = asked(rag, "How many times did I splurge at Book Nook?", None, query)

    assert plain.steps[0][1].artifact == [{"count": sum(row[1] == SHOPS[2] for row in ROWS)}]
    assert not plain.steps[0][1].warnings
    assert guessed.steps[0][1].artifact[0]["count"] < plain.steps[0][1].artifact[0]["count"]
    assert any(test in warning for warning in guessed.warnings)


def test_what_was_spent_is_above_zero_though_a_statement_has_it_below(rag, folder):
    lines = [f"{shop},{-paid}" for _, shop, paid in ROWS] + ["Wages,2500"]
    write(folder, {"account.csv": "\n".join(["Payee,Amount", *lines])})
    rag.ingest(folder, uri_prefix="")

    def value(question, query):
        answer = asked(rag, f"{question} in account.csv?", None, f"select {query} from t")
        return list(answer.steps[-1][1].artifact[0].values())

    spent = [paid for *_, paid in ROWS]
    assert value("How much did I spend", "sum(amount)") == [sum(spent)]
    assert value("How much did I spend", "max(amount)") == [sum(spent)]
    assert value("How much did I spend", "amount") == [len(spent), sum(spent)]
    assert -max(spent) in value("What was the biggest expense", "max(amount)")
    assert value("What is the balance", "sum(amount)") == [2500 - sum(spent)]


def test_text_that_is_added_up_gives_its_numbers_and_miles_are_no_money(rag, folder):
    rows = ["Ann,about 12 km,0", 'Bo,"1,200.5 km (est.)",9', "Ann,7 km,1", "Ann,unknown,2"]
    write(folder, {"drives.csv": "\n".join(["Driver,Distance,Days late", *rows])})
    rag.ingest(folder, uri_prefix="")
    adding, worst = "select sum(distance) from t", "select driver, max(days_late) from t group by 1"
    total = asked(rag, "The distance of all the drives?", None, adding)
    late = asked(rag, "Who is late most often in drives.csv?", None, worst)
    cost = asked(rag, "What did the driver Ann cost?", {"wants": "figures", "of": ["Ann"]}, adding)

    assert total.steps[0][1].artifact == [{"sum": Decimal("1219.5")}]
    assert "The query takes the first number in each distance." in total.warnings
    assert late.steps[0][1].artifact[0] == {"driver": "Ann", "count": 2}
    assert "sql" not in [call.name for call, _ in cost.steps]


def test_a_named_table_is_queried_alone_and_an_extreme_comes_with_its_row(rag):
    answer = asked(rag, "The most paid in card-1.csv?", None, "select max(paid) from card_1")
    _, shop, paid = max((row for row in ROWS if row[0].month > 6), key=lambda row: row[2])
    [row] = answer.steps[0][1].artifact
    assert (row["shop"], row["paid"]) == (shop, paid)


def test_with_no_query_a_count_of_some_rows_is_marked(rag):
    answer = asked(rag, "How many times did I shop at Book Nook?", reply="5 times [2].")
    assert answer.text == "5 (unverified) times [2]."


def test_a_follow_up_is_filled_in_with_the_question_before_it(rag):
    model = Scripted("Done.", forms={"sql": "select count(*) from card where shop = 'Book Nook'"})
    agent = rag.agent(model=model)
    agent.ask("How many times did I shop at Book Nook?")
    answer = agent.ask("And in May?")

    assert re.search(r"Book Nook\?\nQuestion: And in May", model.form_prompts[-1][-1].content)
    total = sum((day.month, shop) == (5, SHOPS[2]) for day, shop, _ in ROWS)
    assert answer.steps[0][1].artifact == [{"count": total}]


def test_a_deleted_table_takes_its_answer_with_it(rag):
    answer = asked(rag, "How often did I shop at Book Nook?", None, "select count(*) from card")
    rag.documents.delete("house/wifi.md")
    assert rag.sessions.get(answer.session).turns[0].status == "done"
    rag.documents.delete("bank/card-1.csv")
    assert "card" not in json.dumps(rag.sessions.get(answer.session).to_dict())


def test_a_table_that_is_too_slow_to_query_is_searched(rag, monkeypatch):
    def run(*_):
        raise UsageError("the query took too long")

    monkeypatch.setattr(queries, "run", run)
    answer = asked(rag, "How many times did I shop at Book Nook?", reply="5 times [2].")
    assert (answer.steps[0][0].name, answer.text) == ("search", "5 (unverified) times [2].")
