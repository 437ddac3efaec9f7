"""What code looks up for a model that makes no call, held against how the folder was made."""

import json
import random
import re
from datetime import date, timedelta
from decimal import Decimal

import pytest
from chat_support import Scripted
from files import write

from ragsql import UsageError
from ragsql.storage import queries

DRAW = random.Random(7)
YEAR = date.today().year - 1
SHOPS = ["Greenleaf Market", "Corner Fuel", "Book Nook"]
ROWS = [
    (date(YEAR, 1, 1) + timedelta(DRAW.randrange(365)), DRAW.choice(SHOPS), Decimal(cents) / 100)
    for cents in DRAW.sample(range(101, 9999, 2), 150)
]
INVOICES = {
    f"invoices/inv-{n}.txt": total for n, total in enumerate(DRAW.sample(range(90, 990), 14))
}
MAILS = [(DRAW.choice(["Anna Berg", "Harbour Bank"]), month) for month in [*range(1, 13), 5, 5, 5]]


def mail(number, sender, month):
    to = "Anna Berg" if sender != "Anna Berg" else "Jo Lund"
    sent = f"{date(YEAR, month, number + 1):%d %b %Y} 09:00 +0000"
    head = f"From: {sender} <{sender[0]}@example.org>\nTo: {to} <b@example.org>\nDate: {sent}"
    return f"{head}\nSubject: Topic {number}\n\nA few lines about matter number {number}."


@pytest.fixture
def rag(rag, folder):
    files = {
        "house/wifi.md": "The wifi password is otter.",
        f"diary/{YEAR}-02-11.md": "I decided to sell the boat.",
        f"diary/{YEAR}-03-05.md": "We will go with the green tiles after all.",
        f"diary/{YEAR}-04-20.md": "I decided to learn Dutch.",
    }
    files |= {uri: f"Invoice\n3 hours at 30\nTotal due: ${n}" for uri, n in INVOICES.items()}
    files |= {f"inbox/{n}.eml": mail(n, *sent) for n, sent in enumerate(MAILS)}
    for half in (0, 1):
        rows = [",".join(map(str, row)) for row in ROWS if (row[0].month > 6) == half]
        files[f"bank/card-{half}.csv"] = "\n".join(["Day,Shop,Paid", *rows])
    write(folder, files)
    rag.ingest(folder, uri_prefix="")
    return rag


def asked(rag, question, wish=None, *written, reply="Done."):
    """The answer, with the forms filled in as given, and each document's last figure picked."""
    left = list(written)

    def filling(prompt, schema):
        if "sql" in schema["properties"]:
            return {"sql": left.pop(0) if left[1:] else left[0]} if left else "None."
        if "wants" in schema["properties"]:
            return wish or {"wants": "fact", "of": []}
        return {"figure": re.findall(r"due: \$(\d+)", prompt[-1].content)[-1]}

    return rag.agent(model=Scripted(reply, forms=filling)).ask(question)


def shown(answer):
    return [source.uri for _, result in answer.steps for source in result.sources]


def test_a_plain_question_takes_one_request_and_the_model_knows_the_day_and_the_folders(rag):
    answer = rag.agent(model=(model := Scripted("Otter [1]."))).ask("What is the wifi password?")
    system = model.prompts[0][0].content

    assert (answer.usage.requests, shown(answer)) == (1, ["house/wifi.md"])
    assert all(part in system for part in (str(date.today()), "invoices", "card(day date"))


def test_a_period_becomes_a_filter_and_the_model_sees_each_date(rag):
    answer = asked(rag, f"What did I decide in March {YEAR}?")
    assert f"{YEAR}-03-05.md, {YEAR}-03-05" in answer.steps[0][1].content


def test_a_period_gives_as_many_passages_as_are_asked_for(rag):
    model = Scripted("Done.", forms={"wants": "fact", "of": []}, context=100_000)
    answer = rag.agent(model=model, k=14).ask(f"What matter came up in {YEAR}?")
    assert sum(s.dated.startswith(str(YEAR)) for s in answer.steps[0][1].sources) >= 14


@pytest.mark.parametrize(("wants", "choose"), [("newest", max), ("oldest", min)])
def test_the_newest_of_a_kind_is_chosen_by_its_date(rag, wants, choose):
    _, number = choose((m, n) for n, (sender, m) in enumerate(MAILS) if "Bank" in sender)
    answer = asked(rag, f"The {wants} letter from the bank?", {"wants": wants, "of": ["from bank"]})
    assert shown(answer) == [f"inbox/{number}.eml"]


def test_mail_is_counted_by_its_sender_and_not_by_the_names_in_it(rag):
    total = MAILS.count(("Anna Berg", 5))
    wish = {"wants": "count", "of": ["emails from Anna"]}
    answer = asked(rag, f"How many emails from Anna in May {YEAR}?", wish, reply=f"It is {total}.")

    assert f"There are {total} documents" in answer.steps[0][1].content
    assert len(shown(answer)) == total > 1
    assert "unverified" not in answer.text


def test_a_figure_is_taken_from_every_document_and_code_compares_and_adds(rag):
    wish = {"wants": "figures", "of": ["invoices"], "above": 500, "below": 777}
    answer = asked(rag, "Which invoices were over 500?", wish)
    over = {uri: total for uri, total in INVOICES.items() if total > 500}

    assert shown(answer) == sorted(over, key=over.get, reverse=True)
    assert f"sum is {sum(over.values())}." in answer.steps[0][1].content
    assert {source.uri for source in answer.sources} == set(over)
    assert answer.usage.requests == 3  # What is wanted, the first invoice, and the answer.
    assert "The model picked the figures out of 14 documents in invoices/." in answer.warnings


def test_a_list_that_the_answer_cuts_is_added_whole_and_stored(rag):
    limit = sorted(INVOICES.values())[-3]
    over = {uri.partition("/")[2]: n for uri, n in INVOICES.items() if n >= limit}
    question, wish = f"Invoices of at least ${limit}?", {"wants": "fact", "of": ["invoices"]}
    whole = ", ".join(map(str, over.values()))
    cut = asked(rag, question, wish, reply=f"Only {limit}.")

    assert dict(re.findall(r"- (\S+),.*: (\d+)", cut.text)) == {k: str(n) for k, n in over.items()}
    assert rag.sessions.get(cut.session).turns[0].answer == cut.text
    assert asked(rag, question, wish, reply=whole).text == whole


def test_a_sum_outlasts_the_passages_that_do_not_fit(rag):
    def filling(prompt, schema):
        if "wants" in schema["properties"]:
            return {"wants": "figures", "of": ["invoices"]}
        return {"figure": re.findall(r"\$(\d+)", prompt[-1].content)[-1]}

    model = Scripted("Done.", forms=filling, context=1200)
    answer = rag.agent(model=model, builtin_tools=["search", "list_documents"], prompt="Be brief.")
    [*_, (_, result)] = answer.ask("What do the invoices come to?").steps
    assert len(result.sources) < len(INVOICES)
    assert f"sum is {sum(INVOICES.values())}." in result.content


def test_code_compares_the_sums_of_two_kinds_and_goes_by_their_metadata(rag):
    fees = {"gas": [120, 95, 210], "water": [300, 101]}
    for kind, amounts in fees.items():
        for n, amount in enumerate(amounts):
            text = f"Statement\nTo pay: ${amount}\nLate fee: $15"
            rag.add(f"{kind}/{n}.txt", text, metadata={"state": "overdue" if n else "settled"})
    wish = {"wants": "comparison", "of": ["gas", "water"]}

    def forms(prompt, schema):
        if "wants" in schema["properties"]:
            return wish
        return {"figure": schema["properties"]["figure"]["anyOf"][0].get("const")}

    def told(question):
        return rag.agent(model=Scripted("Done.", forms=forms)).ask(question).steps[-1][1].content

    assert "in gas/ have the highest sum, by 24." in told("Did I pay more for gas or for water?")
    assert "by 204." in told("Is more overdue for gas or for water?")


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


def test_words_that_name_no_kind_do_not_have_every_document_read(rag):
    answer = asked(rag, "Who owes me zlotys?", {"wants": "figures", "of": ["zlotys"]})
    assert [call.name for call, _ in answer.steps] == ["search"]


@pytest.mark.parametrize("spelling", ["%d %B %Y", "%b %d, %Y", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y"])
def test_files_with_no_date_of_their_own_go_by_the_day_at_their_head(rag, folder, spelling):
    days = {"a": (2, 10), "b": (5, 3), "c": (5, 28), "d": (11, 5)}
    texts = {n: f"Receipt\nDate: {date(YEAR, *day):{spelling}}" for n, day in days.items()}
    texts[f"{YEAR}-01-02"] = texts["d"]  # Its name has a date, and that holds.
    write(folder, {f"receipts/{n}.txt": text for n, text in texts.items()})
    rag.ingest(folder, uri_prefix="")

    def names(question, wants):
        return [
            uri[9:-4] for uri in shown(asked(rag, question, {"wants": wants, "of": ["receipts"]}))
        ]

    assert names(f"Which receipts are of May {YEAR}?", "all") == ["c", "b"]
    assert names("The latest receipt?", "newest") == ["d"]
    assert names(f"Is there a receipt of February {YEAR}?", "fact")[0] == "a"


def test_a_day_that_can_be_read_in_two_ways_is_not_guessed(rag, folder):
    write(folder, {"receipts/a.txt": f"Receipt\nDate: 03/05/{YEAR}"})
    rag.ingest(folder, uri_prefix="")
    answer = asked(rag, "The latest receipt?", {"wants": "newest", "of": ["receipts"]})
    assert answer.steps[0][1].sources[0].dated > f"{YEAR}-12-31"


def test_a_folders_name_means_every_folder_of_that_name_and_namesakes_are_told_apart(rag):
    totals = {"north": 310, "south": 455}
    for site, total in totals.items():
        rag.add(f"{site}/quotes/roof.txt", f"Total due: ${total}")
    answer = asked(rag, "What do the quotes add up to?", {"wants": "figures", "of": ["quotes"]})
    assert "sum is 765." in (told := answer.steps[0][1].content)
    assert "Highest: south/quotes/roof.txt" in told and "] north/quotes/roof.txt" in told


def test_a_word_may_be_a_value_of_only_some_documents_of_a_kind(rag):
    for n, boat in enumerate(["Otter", "Heron", "Otter", "Heron"]):
        text = f"{'Repairs. ' * (boat == 'Otter')}Total due: ${10 ** (n + 1)}"
        rag.add(f"repairs/{n}.md", text, metadata={"boat": boat})
    answer = asked(rag, "Repairs to Heron in all?", {"wants": "figures", "of": ["Heron repairs"]})
    assert "sum is 10100." in answer.steps[-1][1].content


def test_an_extreme_among_short_documents_reads_them_all(rag):
    for n in range(6):
        rag.add(f"{n}.txt", f"Thank you for your donation.\nTotal due: ${100 + n % 5 * 11}")
    answer = asked(rag, "Who gave the biggest donation?", {"wants": "fact", "of": ["donation"]})
    assert "Highest: 4.txt" in answer.steps[-1][1].content


def test_a_kind_that_the_model_calls_a_date_is_read_from_the_question(rag):
    answer = asked(
        rag, "On what date is the first diary note?", {"wants": "newest", "of": ["date"]}
    )
    assert shown(answer)[0] == f"diary/{YEAR}-02-11.md"


def test_a_flag_is_only_set_if_the_question_names_it(rag, folder):
    write(folder, {"fish.csv": "Kind,Grams,Tagged\npike,900,no\npike,400,yes\nperch,70,yes"})
    rag.ingest(folder, uri_prefix="")
    query = "select sum(grams) from t where kind = 'pike' and tagged = 'yes'"
    for which, total in {"hefty": 1300, "tagged": 400}.items():
        answer = asked(rag, f"The weight of all {which} pike in fish.csv?", None, query)
        assert answer.steps[0][1].artifact == [{"sum": total}]


def test_a_name_that_the_model_leaves_out_narrows_the_kind(rag):
    answer = asked(rag, "Which diary notes are on Dutch?", {"wants": "all", "of": ["diary notes"]})
    assert shown(answer) == [f"diary/{YEAR}-04-20.md"]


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


def test_a_summary_of_a_day_is_of_that_days_documents(rag):
    answer = asked(rag, f"What did I decide on 5 March {YEAR}?", {"wants": "summary", "of": ["x"]})
    assert shown(answer)[0] == f"diary/{YEAR}-03-05.md"


def test_a_question_about_now_gets_the_newest_passage_first(rag):
    rag.add(f"{YEAR}-07-04.md", "The gate code is now 4471.")
    rag.add(f"{YEAR}-10-09.md", "New padlock on the gate, with the code 9026.")
    names = shown(asked(rag, "What is the gate code now?"))
    assert names.index(f"{YEAR}-10-09.md") < names.index(f"{YEAR}-07-04.md")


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


def test_a_document_that_was_read_and_not_shown_takes_the_answer_with_it(rag):
    wish = {"wants": "figures", "of": ["invoices"], "above": 500}
    answer = asked(rag, "Which invoices were over 500?", wish)
    rag.documents.delete(min(INVOICES, key=INVOICES.get))
    assert rag.sessions.get(answer.session).turns[0].status == "withheld"


def test_a_table_that_is_too_slow_to_query_is_searched(rag, monkeypatch):
    def run(*_):
        raise UsageError("the query took too long")

    monkeypatch.setattr(queries, "run", run)
    answer = asked(rag, "How many times did I shop at Book Nook?", reply="5 times [2].")
    assert (answer.steps[0][0].name, answer.text) == ("search", "5 (unverified) times [2].")
