"""A table gives the same typed rows and records, in whatever form it was saved."""

import csv
import datetime
import io
import json
import re

import files
import pytest
from babel.dates import format_date
from babel.numbers import format_currency, format_decimal
from hypothesis import given, settings
from hypothesis import strategies as st
from workbooks import BUILDERS, Formatted, Subtotal, xlsx

from ragsql.ingest.readers import Unreadable, read_bytes
from ragsql.ingest.readers.document import RecordFields

# A locale, and how it writes a date.
SPELLINGS = [
    *[("en_US", "M/d/yyyy"), ("en_US", "MMM d, yyyy"), ("en_GB", "dd/MM/yyyy")],
    *[("en_IN", "d-MMM-yyyy"), ("de_DE", "dd.MM.yyyy"), ("de_DE", "long"), ("de_CH", "yyyy-MM-dd")],
    *[("fr_FR", "long"), ("es_ES", "long"), ("pt_BR", "dd/MM/yyyy"), ("nl_NL", "d MMM yyyy")],
]
HEAD = ["id", "name", "day", "amount"]
ROWS = st.lists(
    st.tuples(
        st.sampled_from(["Ada", "Bob Ray", "Total", "Zoë, Jr", 'The "Cat"', "name"]),
        st.dates(datetime.date(1950, 1, 1), datetime.date(2049, 1, 1)),
        st.integers(-(10**9), 10**9).map(lambda cents: cents / 100),
    ),
    max_size=8,
).map(  # The last row leaves no doubt about the spelling.
    lambda rows: [
        [n, *row] for n, row in enumerate([*rows, ("Cy", datetime.date(2024, 1, 31), 1234.56)], 1)
    ]
)


def as_csv(rows, separator=","):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    return text.getvalue().encode()


def grid(text):
    return [row.split(",") for row in text.split("/")]


def document(name, data, **fields):
    [found] = read_bytes(name, data, RecordFields(**fields))
    return found


def values(name, data, **fields):
    [table] = document(name, data, **fields).tables
    return [row for n, row in enumerate(table.values()) if n not in table.totals]


def text(name, data):
    return "\n".join(section.text for section in document(name, data).sections)


def records(name, data, *fields, **more):
    found = read_bytes(name, data, RecordFields(*fields, **more))
    return [(d.key, d.title, [s.text for s in d.sections], d.metadata) for d in found]


@settings(max_examples=60)
@given(ROWS, st.sampled_from(SPELLINGS), st.sampled_from(",;\t"), st.booleans())
def test_every_form_gives_the_rows_that_were_written(rows, spelling, separator, has_title):
    locale, form = spelling
    spelt = [
        [f"{id}.0", name, format_date(day, form, locale), format_decimal(x, "#,##0.00", locale)]
        for id, name, day, x in rows
    ]
    spelt = [
        [row[0].removesuffix(".0") if locale[:2] != "en" else row[0], *row[1:]] for row in spelt
    ]
    top = [["Payments"], [], HEAD] if has_title else [HEAD]
    objects = [dict(zip(HEAD, row, strict=True)) for row in spelt]
    saved = {
        "a.csv": as_csv(top + spelt, separator),
        "a.json": json.dumps({"items": objects}).encode(),
        "a.jsonl": "\n".join(map(json.dumps, objects)).encode(),
        "text.xlsx": xlsx(top + spelt),
    } | {name: build(top + rows) for name, build in BUILDERS.items()}
    expected = [dict(zip(HEAD, [n, who, str(day), x], strict=True)) for n, who, day, x in rows]
    for name, data in saved.items():
        assert values(name, data) == expected, name
        assert records(name, data, "id", None, ("name",), ("day", "amount")) == [
            (str(r["id"]), None, [r["name"]], {"day": r["day"], "amount": r["amount"]})
            for r in expected
        ], name


@given(ROWS)
def test_a_first_row_like_the_others_is_data(rows):
    assert [row["column 1"] for row in values("a.csv", as_csv(rows))] == [row[0] for row in rows]


CELLS = st.sampled_from(
    ["", "", "a", "b", "kg", "Total", "Note: c", "# d", "e:", "1", "2", "3", "2020", "-", "f g h i"]
)


@settings(max_examples=400)
@given(st.lists(st.lists(CELLS, max_size=5), min_size=1, max_size=8))
def test_any_grid_keeps_its_words_and_has_a_line_for_each_row(rows):
    rows = [["x"], *rows]
    found = document("a.csv", b"sep=,\n" + as_csv(rows))
    stored = " ".join(section.text for section in found.sections)
    assert {*re.findall(r"\w+", str(rows))} <= {*re.findall(r"\w+", stored)}
    for section in found.sections:
        assert not section.table or section.text.count("\n") + 1 == len(section.table.rows)


@pytest.mark.parametrize(
    ("table", "first"),
    [
        ("Land,2019,2020/Peru,5,6/Chad,1999,8", "Land: Peru | 2019: 5 | 2020: 6"),
        (
            "Land,2021,2022,2023/Peru,1990,2010,2050/Chad,1500,1600,1700/Mali,1900,1950,2000",
            "Land: Peru",
        ),
        ("Shift,2024-01-01/Ann,late/Bob,early", "Shift: Ann | 2024-01-01: late"),
        ("Who,1,2,3/Ann,70,68,71/Bob,69,72,70", "Who: Ann | 1: 70 | 2: 68 | 3: 71"),
        ("Land,0-14,15-64/Peru,5,6/Chad,7,8", "Land: Peru | 0-14: 5 | 15-64: 6"),
        ("who,kg/Ann,unknown/Bob,70/Cy,80", "who: Ann | kg: unknown"),
        ("who,size/Ann,m/Bob,40/Cy,42", "who: Ann | size: m"),
        ("who,mass/,kg/Ann,60/Bob,70", "who: Ann | mass (kg): 60"),
        ("t,v/[s],[V]/0,1.5/1,2.5", "t (s): 0 | v (V): 1.5"),
        ("Team,Home,,Away,/,W,L,W,L/Ely,1,2,3,4/Rye,5,6,7,9", "Team: Ely | Home W: 1 | Home L: 2"),
        (",Home,,Away,/Team,W,L,W,L/Ely,1,2,3,4/Rye,5,6,7,9", "Team: Ely | Home W: 1 | Home L: 2"),
        ("Who,In,,Out,/,2019,2020,2019,2020/Ann,7,2,3,4/Bob,5,6,7,9", "Who: Ann | In 2019: 7"),
        ("# Made in May, by Cy/who,age/Ann,30/Bob,40", "who: Ann | age: 30"),
        ("Account:,123/who,age/Ann,30/Bob,40", "who: Ann | age: 30"),
        ("Ann,1990,Ely/Bob,1985,Rye", "Ann | 1990 | Ely"),
        ("1,Ann,2/2,Bob,7/3,Cy,5", "1 | Ann | 2"),
        ("0,1/Ann,7/Bob,5", "0: Ann | 1: 7"),
        ("Account,DE12/Period,May//day,text,sum/2024-05-02,Shop,5", "day: 2024-05-02"),
        ("Sales report,Q1//area,sum/North,5/South,6", "area: North | sum: 5"),
        ("who,age,/Ann,unknown,x/Bob,4,/Cy,5,", "who: Ann | age: unknown"),
        ("a,b,c" + "/d,e,f/g,h,i/j,k,l/m,n,o/a,b,cc" * 2, "a: d | b: e"),
        ("Ann,red/Bob,red/Cy,red", "Ann | red"),
        ("Ann,ann@a.org/Bob,bob@b.org", "Ann | ann@a.org"),
        ("1,2/3,4,5,6/7,8,9,11/2,4,5,9", "1 | 2"),
    ],
)
@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_no_head_passes_for_data_and_no_data_for_a_head(table, first, name):
    data = (as_csv if name == "a.csv" else xlsx)(grid(table))
    [section] = [section for section in document(name, data).sections if section.table]
    assert section.text.startswith(first)


def test_a_repeated_head_and_a_note_are_no_rows():
    data = as_csv(grid("who,age/Ann,30/who,age/Bob,40/# Checked/Cy,//Source: the census"))
    assert [row["who"] for row in values("a.csv", data)] == ["Ann", "Bob", "Cy"]
    assert text("a.csv", data).endswith("\n# Checked\nSource: the census")


@pytest.mark.parametrize(
    ("table", "kept"),
    [
        ("Shell,Dutch oil firm/Total,French oil firm", 2),
        ("Shell,10/BP,20/Total,25", 3),
        ("Shell,10/Total,10", 2),
        ("a,x,1/b,y,2/c,,3", 3),
        ("Shell,10/BP,20/Total,30", 2),
        ("Total,30/Shell,10/BP,20", 2),
        ("a,1/b,2/Subtotal,3/c,4/d,5/Subtotal,9/Grand total,12", 4),
        ("a,0.33/b,0.33/c,0.33/Summe,1", 3),
    ],
)
def test_a_row_is_a_total_only_if_it_adds_up(table, kept):
    data = as_csv(grid(f"firm,about/{table}"))
    assert len(values("a.csv", data)) == len(records("a.csv", data, title="firm")) == kept
    assert text("a.csv", data).count("firm: ") == len(grid(table))


AMOUNTS = st.lists(st.integers(1, 10**6), min_size=1, max_size=3)


@given(
    st.lists(st.lists(AMOUNTS, min_size=1, max_size=3), min_size=1, max_size=3),
    st.sampled_from(["{} Total", "Total {}", "{} Ergebnis", "{} subtotal:", "{} 集計"]),
    st.booleans(),
    st.booleans(),
)
def test_subtotals_at_any_level_are_no_data(regions, label, has_items, are_above):
    rows, data = [], []
    for region, towns in zip(["East", "West", "North"], regions, strict=False):
        for town, amounts in zip(["Ely", "Rye", "Hull"], towns, strict=False):
            rows += [[region, town, "pen", amount] for amount in amounts]
            rows.append(["", label.format(town), "", sum(amounts)])
            data += amounts
        rows.append([label.format(region), "", "", sum(map(sum, towns))])
    rows.append(["Grand Total", "", "", sum(data)])
    rows = [["region", "town", "item", "paid"], *(rows[::-1] if are_above else rows)]
    written = as_csv([row if has_items else [*row[:2], row[3]] for row in rows])
    assert sorted(row["paid"] for row in values("a.csv", written)) == sorted(data)


@pytest.mark.parametrize(
    ("table", "kept"),
    [
        ("area,paid/East,5/East Total,5/West,1/West,2/West Total,3/Grand Total,8", 3),
        ("area,item,paid/East,a,1/East,b,2/East,Total,3/West,a,4/West,b,5/West,Total,9", 4),
        ("year,item,paid/2020,a,1/2020,b,2/2020,Total,3/2021,a,4/2021,b,5/2021,Total,9", 4),
        ("item,paid/Total,37/Tea,10/Dim sum,7/Rice,20", 3),
        ("item,paid/Ohio,10/Texas,7/Total,37/Utah,20", 3),
        ("area,paid/East,1/East,2/East Total,4", 3),
        ("no,item,paid/1,Tea,4/2,Rice,5/3,Dim sum,17", 3),
        ("item,count,paid/Tea,1,4/Rice,1,5/Dim sum,2,17", 3),
        ("day,shop,note,paid/2024-03-01,Shell,van,20/2024-03-02,Total Energies,,20", 2),
        ("area,measure,paid/East,Total sales,1/West,Total sales,2/North,Total sales,3", 3),
    ],
)
def test_a_totals_label_may_be_in_any_cell_but_a_name_like_one_is_data(table, kept):
    assert len(values("a.csv", as_csv(grid(table)))) == kept


def test_a_number_with_two_readings_is_settled_by_its_neighbours_or_by_a_flag():
    unclear = b"who;sum\nAnn;1.250\nBob;7\n"
    assert values("a.csv", unclear)[0]["sum"] == "1.250"
    assert "--decimal-mark" in document("a.csv", unclear).warning
    assert values("a.csv", unclear, decimal_mark="comma")[0]["sum"] == 1250
    assert values("a.csv", b"rate;sum\n0,5;1.250\n2;7\n")[0]["sum"] == 1250
    assert values("a.csv", b"who,sum\nAnn,1.250\nBob,7\n")[0]["sum"] == 1.25
    assert values("a.csv", b'who,sum\nAnn,"$1,250"\nBob,7\n')[0]["sum"] == 1250
    assert values("a.csv", b'day,sum\n3 May 2024,"1,250"\n')[0]["sum"] == 1250


def test_ids_that_differ_stay_different():
    found = records("a.csv", b"id,text\n1.0,a\n1.1,b\n1.10,c\n", "id")
    assert [key for key, *_ in found] == ["1.0", "1.1", "1.10"]


def test_an_inner_object_is_columns_and_still_a_field():
    data = (
        b'{"by": {"name": "Ada", "born": "10/12/1815"}, "n": NaN}\n{"by": {"born": "26/12/1791"}}'
    )
    assert values("a.jsonl", data)[0] == {"by.name": "Ada", "by.born": "1815-12-10", "n": "NaN"}
    assert records("a.jsonl", data, metadata=("by",))[1][3] == {"by": {"born": "1791-12-26"}}


@pytest.mark.parametrize(("name", "build"), BUILDERS.items())
class TestAWorkbook:
    def test_shows_a_number_as_its_sheet_does_and_keeps_its_value(self, name, build):
        cells = {
            Formatted(0.125, "0.0%", "12.5%"): 12.5,
            Formatted(1200.5, '"$"#,##0.00_);[Red]\\("$"#,##0.00\\)', "$1,200.50"): 1200.5,
            Formatted(-1250, "#,##0\\ [$€-407]", "-1,250 €"): -1250,
            Formatted(2.3456, '0.0# "kg"', "2.35 kg"): 2.3456,
            Formatted(2.5, "0", "3"): 2.5,
            Formatted(1234, "00000", "01234"): "01234",
            Formatted(2025550143, "\\(000\\)\\ 000\\-0000", "(202) 555-0143"): "(202) 555-0143",
        }
        data = build([[*"abcdefg"], [*cells]])
        assert [*values(name, data)[0].values()] == [*cells.values()]
        assert [pair[3:] for pair in text(name, data).split(" | ")] == [c.shown for c in cells]

    def test_has_the_rows_that_a_filter_hides(self, name, build):
        data = build([["who", "age"], ["Ann", 30], ["Bob", 40], ["Cy", 50]], hidden=[1, 3])
        assert [row["age"] for row in values(name, data)] == [30, 40, 50]

    def test_knows_a_subtotal_by_its_formula(self, name, build):
        rows = [["no", "who", "paid"], [Subtotal(1, 1), "Ann", 10], [Subtotal(1, 1), "Bob", 20]]
        data = build([*rows, ["", "Shown", Subtotal(10, 2)]], hidden=[2])
        assert [row["paid"] for row in values(name, data)] == [10, 20]
        assert text(name, data).endswith("who: Shown | paid: 10")
        assert document(name, data).warning is None

    def test_joins_a_merged_head(self, name, build):
        rows = [["", "Team", "Coach", ""], ["", "", "First", "Last"], ["", "Ely", "Ann", "Lee"]]
        data = build([[""], *rows], merges=[(1, 1, 2, 1), (1, 2, 1, 3)])
        assert text(name, data) == "Team: Ely | Coach First: Ann | Coach Last: Lee"

    def test_has_its_text_boxes(self, name, build):
        data = build([["who"], ["Ann"]], box="Prices rise in Łódź")
        assert text(name, data) == "who: Ann\nPrices rise in Łódź"

    def test_says_that_it_is_damaged(self, name, build):
        with pytest.raises(Unreadable, match="truncated or damaged"):
            read_bytes(name, build([["who"], ["Ann"]])[:400])


def test_a_hidden_sheet_is_left_out_and_named():
    data = files.xlsx({"Open": [["a"], ["b"]], "Pay": [["c"], ["d"]]})
    data = files.rezipped(data, {'name="Pay"': 'name="Pay" state="hidden"'})
    assert text("a.xlsx", data) == "a: b"
    assert '"Pay"' in document("a.xlsx", data).warning


def test_a_workbook_gives_records_only_from_the_tables_that_have_the_fields():
    data = files.xlsx({"Staff": grid("id,name,ssn/1,Ann,078-05-1120"), "Pets": grid("kind/cat")})
    assert records("a.xlsx", data, "id", None, ("name",)) == [("1", None, ["Ann"], {})]
    with pytest.raises(Unreadable, match='no record has the field "nmae"'):
        records("a.xlsx", data, "id", None, ("nmae",))
    assert "read whole" in document("a.xlsx", data, id="question").warning


@pytest.mark.parametrize("count", [0, 1])
def test_a_row_that_a_sheet_declares_as_its_total_is_one(count):
    parts = {
        "xl/worksheets/_rels/sheet1.xml.rels": files._relations("table", ["../t.xml"]),
        "xl/t.xml": f'<table ref="A1:B4" totalsRowCount="{count}"/>',
    }
    data = xlsx([["who", "mark"], ["Ann", 80], ["Bob", 60], ["Mean", 70]])
    assert len(values("a.xlsx", files.rezipped(data, more=parts))) == 3 - count


def test_a_formula_with_no_saved_value_is_named():
    def warning(cell):
        data = files.rezipped(xlsx([["a", "b"], [1, 7]]), {'s="0"><v>7</v>': cell})
        return document("a.xlsx", data).warning

    assert 'formulas in "S" have no saved value' in warning("><f>A2*2</f><v></v>")
    assert warning("><f>A2*2</f><v>2</v>") is warning('t="str"><f>""</f><v></v>') is None


@pytest.mark.parametrize(
    "preamble",
    [
        "Account:,Flex/Balance:,£12.50/Available:,£12.50",
        "Konto:,DE12 / Giro//Von:,01.03.2024/Bis:,31.03.2024/Stand:,2345 EUR",
        "Export,Made: 31.03.2024//IBAN,DE12/Bank,ING/Saldo,23,EUR//Order,By date",
        "Owner,Ann/Bank,Ely/From,2024-03-01/Balance,23",
        "Bank:,Ely/Owner:,Ann//From:,May/Opening:,5/Closing:,7",
    ],
)
def test_names_with_their_values_above_a_table_are_text(preamble):
    rows = grid(preamble.replace(" / ", " "))
    data = as_csv([*rows, [], *grid("day,text,sum/2024-05-02,Shop,5/2024-05-03,Rent,7")], ";")
    assert [row["sum"] for row in values("a.csv", data)] == [5, 7]
    assert all(cell in text("a.csv", data) for row in rows for cell in row)


@pytest.mark.parametrize("first", ["Q1,2024/fig,2/nut,3", "who,town/Ann,Ely/Bob,1 Rye St"])
def test_a_small_table_above_another_is_still_one(first):
    data = as_csv(grid(f"{first}//day,text,sum/2024-05-02,Shop,5"))
    assert len(document("a.csv", data).tables) == 2


@pytest.mark.parametrize("end", ["/(2 rows affected)", "(2 rows)", "2 rows selected.", "/End"])
def test_what_a_program_prints_below_its_result_is_no_row(end):
    data = as_csv(grid(f"id,who/1,Ann/2,Bob/{end}"))
    assert len(values("a.csv", data)) == 2 and text("a.csv", data).endswith(end.strip("/"))


def test_a_last_row_with_a_name_of_its_own_is_data_even_if_it_adds_up():
    above = b"day,item,paid\n2024-03-01,pen,5\n2024-03-02,ink,5\n"
    for last, kept in ((b",paper,10", 3), (b",paper,11", 3), (b",Total,10", 2), (b",,10", 2)):
        assert len(values("a.csv", above + last)) == kept
        assert bool(document("a.csv", above + last).warning) == (last == b",paper,10")


@given(
    st.sampled_from(["en_US", "de_DE", "pl_PL", "sv_SE", "da_DK", "cs_CZ", "hu_HU", "pt_BR"]),
    st.sampled_from(["PLN", "SEK", "DKK", "CZK", "HUF", "CAD", "MXN", "BRL", "ILS", "ZAR", "EUR"]),
    st.lists(st.integers(-(10**9), 10**9).map(lambda cents: cents / 100), min_size=1, max_size=4),
)
def test_money_is_a_number_in_any_currency(locale, currency, amounts):
    rows = [["x", format_currency(x, currency, None, locale, False)] for x in amounts]
    assert [r["paid"] for r in values("a.csv", as_csv([["who", "paid"], *rows], ";"))] == amounts


def test_amounts_in_several_currencies_stay_text_and_each_warning_is_one_clause():
    data = "day,paid\n03/04/2024,$10.00\n05/06/2024,€20.00\n".encode()
    assert [row["paid"] for row in values("a.csv", data)] == ["$10.00", "€20.00"]
    days, money = document("a.csv", data).warning.split("; ")
    assert days.endswith("(pass --date-order dmy or mdy)") and "amounts in $, €" in money


@pytest.mark.parametrize(
    ("head", "cell", "value"),
    [
        *((head, "1.10", "1.10") for head in ("version", "appVersion", "api_ver", "Clause")),
        *((head, "1.10", 1.1) for head in ("price", "conversion", "cross section")),
        *((head, "20240315", "2024-03-15") for head in ("Buchungsdatum", "due_date", "StartDate")),
        *(("order", "20240315", 20240315), ("date", "20241315", 20241315), ("version", "2", 2)),
    ],
)
def test_a_columns_name_settles_what_its_digits_cannot(head, cell, value):
    assert values("a.csv", f"who,n,{head}\nAnn,1,{cell}".encode())[0][head] == value
