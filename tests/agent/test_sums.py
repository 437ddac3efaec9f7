"""A sum is of all that belongs together, and of nothing else."""

import random
import re
from decimal import Decimal

import pytest
from babel.numbers import format_currency
from chat_support import Scripted
from files import write
from routing_support import YEAR, asked

from ragsql.agent.routing import amounts, kinds
from ragsql.agent.routing.written import written_in
from ragsql.storage.queries import series

GERMAN = "Vielen Dank für Ihren Auftrag. Wir berechnen Ihnen für die Arbeiten an der Heizung"
ENGLISH = "Thank you for your order. This is what we charge you for the work on the heating"


def last_figure(text, language=None):
    return written_in([{"content": text, "dated": None}], language)[-1]


def summed(rag, question="What do the bills come to in total?", of=("bills",), reply="Done."):
    """The answer of a model that picks each document's last figure."""

    def filling(_, schema):
        if "wants" in schema["properties"]:
            return {"wants": "figures", "of": list(of)}
        choices = schema["properties"]["figure"]["anyOf"][0]
        return {"figure": choices.get("const") or choices["enum"][-1]}

    return rag.agent(model=Scripted(reply, forms=filling)).ask(question)


def told(answer):
    return answer.steps[-1][1].content


def ingest(rag, folder, files):
    write(folder, files)
    rag.ingest(folder, uri_prefix="")


@pytest.mark.parametrize(
    "locale", ["en_US", "en_IN", "de_DE", "de_CH", "fr_FR", "es_MX", "it_IT", "nl_NL", "pt_BR"]
)
def test_a_sum_of_money_is_read_as_its_country_writes_it(locale):
    draw = random.Random(1)
    for code, sign in {"EUR": "€", "GBP": "£", "CHF": "CHF"}.items():
        for cents in (draw.randrange(10**digits, 10 ** (digits + 1)) for digits in range(4, 9)):
            amount, whole = Decimal(cents) / 100, cents // 100
            exact = format_currency(amount, code, locale=locale)
            short = re.sub(r"[.,]00(?!\d)", "", format_currency(whole, code, locale=locale))
            assert last_figure(exact).value == amount, exact
            for text, language in ((short, locale[:2]), (short, None), (f"{exact}\n{short}", "en")):
                figure = last_figure(text, language)
                assert (figure.value, figure.currency) == (whole, sign), text


@pytest.mark.parametrize(
    ("text", "language", "value", "currency"),
    [
        ("Petrol: £1.459", "en", "1.459", "£"),
        ("Summe 72,95 €\nJe Liter 1,459 €", "de", "1.459", "€"),
        ("Um 10.30 bezahlt: 19,90 €\nRest 1.200,- EUR", "de", "1200", "€"),
        ("Preis 80 €\nVerbrauch 3.400 kWh", "de", "3400", ""),
        ("All amounts in CHF\nTotal 500", "en", "500", "CHF"),
        ("Total $500 CAD", "en", "500", "CAD"),
        ("Total US$500", "en", "500", "$"),
        ("It was $9 and is now 8 euros", "en", "8", "€"),
    ],
)
def test_a_figure_has_one_value_and_its_currency(text, language, value, currency):
    figure = last_figure(text, language)
    assert (figure.value, figure.currency) == (Decimal(value), currency)


@pytest.mark.parametrize(
    ("text", "language", "value"),
    [
        ("Total: -$50.00", "en", -50),
        ("Gutschrift: −50,00 €", "de", -50),
        ("Total $-50", "en", -50),
        ("Total - $50", "en", 50),
        ("From $40-$50", "en", 50),
        ("Items 1,2\nTotal: $1,200", "en", 1200),
        ("Version 2.10\nSumme 1.200 EUR", "de", 1200),
    ],
)
def test_a_sum_keeps_its_minus_and_no_other_number_changes_its_size(text, language, value):
    assert last_figure(text, language).value == value


def test_a_word_that_also_abbreviates_a_month_is_a_name():
    assert series.name_of("cash-out.csv", None) != series.name_of("cash.csv", None)


def test_each_bill_is_read_in_its_own_language(rag, folder):
    rag.collections.create("default")  # Or German would have a larger embedder loaded.
    bills = {"a": f"{GERMAN}\nMenge: 1.200", "b": f"{ENGLISH}\nAmount: 1.250"}
    ingest(rag, folder, {f"bills/{name}.txt": text for name, text in bills.items()})
    assert "sum is 1201.250." in told(summed(rag))


def test_each_currency_has_its_own_sum_and_its_own_highest(rag, folder):
    bills = {"gas/a": "$100", "gas/b": "20 USD", "gas/c": "1.200 €", "water/d": "EUR 7"}
    ingest(rag, folder, {f"bills/{name}.txt": f"To pay: {due}" for name, due in bills.items()})
    whole = told(summed(rag))
    over = summed(rag, "Which bills were over $50?")
    compared = told(summed(rag, "Did I pay more for gas or for water?", ["gas", "water"]))

    assert dict(re.findall(r"2 in (.) is (\d+)\.", whole)) == {"$": "120", "€": "1207"}
    assert dict(re.findall(r"Highest in (.): (\w)", whole)) == {"$": "a", "€": "c"}
    assert [source.uri for source in over.steps[-1][1].sources] == ["bills/gas/a.txt"]
    assert re.findall(r"highest sum(.*)\.", compared) == [" in €, by 1193"]


def test_a_sum_is_of_every_document_or_there_is_none(rag, folder, monkeypatch):
    dues = random.Random(2).sample(range(2100, 9999), 130)
    layouts = ["To pay", "Total due", "Balance"]
    ingest(rag, folder, {f"bills/{n}.txt": f"{layouts[n % 3]}: ${n}" for n in dues})
    whole = summed(rag, reply=f"${sum(dues)}")

    assert "There are 130 documents" in told(whole) and f"Lowest: {min(dues)}.txt" in told(whole)
    assert (whole.text, whole.usage.requests) == (f"${sum(dues)}", 2 + len(layouts))
    for module, limit, most in ((kinds, "MOST_READ", 20), (amounts, "MOST_PICKS", 2)):
        with monkeypatch.context() as patch:
            patch.setattr(module, limit, most)
            cut = summed(rag)
        read = 20 if module is kinds else int(re.search(r"Only (\d+)", told(cut))[1])
        assert re.findall(r"\d+", told(cut)) == ["130", str(read), "130"] and read < 130
        assert any(f"Only {read} of 130" in warning for warning in cut.warnings)


def test_a_period_has_no_sum_if_some_copied_files_were_not_dated(rag, folder, monkeypatch):
    texts = (f"Date: {n} {'May' if n % 3 else 'June'} {YEAR}\nTo pay: $10" for n in range(1, 10))
    ingest(rag, folder, {f"bills/{n}.txt": text for n, text in enumerate(texts)})
    question = f"What do the bills of May {YEAR} come to in total?"

    assert "sum is 60." in told(summed(rag, question))
    monkeypatch.setattr(kinds, "MOST_READ", 5)
    assert "are not known" in (cut := told(summed(rag, question))) and "sum is" not in cut


@pytest.mark.parametrize(
    ("names", "count"),
    [
        ("card 2025-01.csv|card_Feb.csv|2024/Card März.xlsx:Sheet1|card (1).csv|card-Q3.csv", 1),
        ("a.xlsx:January|a.xlsx:Feb 25|a.xlsx:1st May|a.xlsx:FY24", 1),
        ("export_9f3ac2d1.csv|export_20250101T120000Z.csv|export.csv.gz", 1),
        ("plan.xlsx:Budget|plan.xlsx:Actual", 2),
        ("budget/2025.csv|actual/2025.csv|actual/2024.csv", 2),
        ("plan_v1.csv|plan_v2.csv|plan final.csv", 3),
    ],
)
def test_a_series_is_the_names_that_differ_only_in_numbers_and_dates(names, count):
    parts = (name.partition(":")[::2] for name in names.split("|"))
    assert len({series.name_of(*part) for part in parts}) == count


def rows(rag, question, query):
    answer = asked(rag, question, {"wants": "figures", "of": []}, query)
    return {tuple(row.values()) for row in answer.steps[-1][1].artifact}


def test_files_of_different_names_are_only_added_up_if_that_is_asked(rag, folder):
    files = {"budget.csv": "Rent,900\nFood,300", "actual.csv": "Rent,950\nFood,990"}
    ingest(rag, folder, {name: f"Item,Amount\n{lines}" for name, lines in files.items()})
    rent = "select sum(amount) from t where item = 'Rent'"
    top = "select item, sum(amount) from t group by 1 order by 2 desc limit 1"
    each = {(900, "budget.csv"), (950, "actual.csv")}

    assert rows(rag, "The total amount for rent?", rent) == each
    assert rows(rag, "The budget and the actual amount for rent?", rent) == each
    assert rows(rag, "The actual amount for rent?", rent) == {(950,)}
    assert rows(rag, "The actual amount for rent?", f"{rent} and FILE = 'budget.csv'") == {(950,)}
    assert rows(rag, "The amount for rent in both files?", rent) == {(1850,)}
    assert rows(rag, "The budget and actual amount for rent combined?", rent) == {(1850,)}
    assert rows(rag, "Which item has the most amount?", top) >= {
        ("Rent", 900, "budget.csv"),
        ("Food", 990, "actual.csv"),
    }
    assert rows(rag, "The amount of each item?", "select amount from t") == {
        (2, 1200, "budget.csv"),
        (2, 1940, "actual.csv"),
    }
    nested = f"with u as ({rent}) select * from u"
    answer = asked(rag, "The total amount for rent?", {"wants": "figures", "of": []}, nested, rent)
    assert {tuple(row.values()) for row in answer.steps[-1][1].artifact} == each


def test_the_months_of_each_series_are_added_up(rag, folder):
    paid = {"visa-jan": 1, "visa-feb": 20, "amex-jan": 300, "amex-feb": 4000}
    ingest(rag, folder, {f"{name}.csv": f"Shop,Paid\nEly,{n}" for name, n in paid.items()})
    query = "select sum(paid) from t"

    assert rows(rag, "The total paid to Ely?", query) == {(21, "visa"), (4300, "amex")}
    assert rows(rag, "The total paid to Ely by Visa?", query) == {(21,)}
