"""Tables, JSON, and records as documents."""

import json
from dataclasses import replace

import files
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ragsql.ingest.readers import Unreadable, limits, read_bytes
from ragsql.ingest.readers.document import RecordFields

ROWS = "name: Ada | city: Paris, TX | age: 36\nname: Bob | age: 7"


def texts(name, text):
    [document] = read_bytes(name, text.encode())
    return [section.text for section in document.sections]


@pytest.mark.parametrize(
    ("table", "line"),
    [
        ('name,city,age\nAda,"Paris, TX",36\nBob,,7\n', 2),
        ('name, city, age\nAda, "Paris, TX", 36\nBob, , 7', 2),
        ("name\tcity\tage\nAda\tParis, TX\t36\nBob\t\t7\n", 2),
        ("sep=;\nname;city;age\nAda;Paris, TX;36\nBob;;7\n", 3),
        ("\n|name|city|age|\n|Ada|Paris, TX|36|\n|Bob||7|\n", 3),
        ("name;city;age\nAda;Paris, TX;36\n;;\n\nBob;;7\n", None),
        ('name,city,age\nAda,"Paris,\nTX",36\nBob,,7\n', None),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved_and_its_lines_are_true(table, line):
    [document] = read_bytes("a.csv", table.encode())
    assert [(section.text, section.line) for section in document.sections] == [(ROWS, line)]


def test_a_title_above_the_header_is_kept_apart():
    table = "Staff, 2024;;\nExported:;Monday;\n\nname;city;age\nAda;Paris, TX;36\nBob;;7\n"
    assert texts("a.csv", table) == ["Staff, 2024\nExported: | Monday", ROWS]


def test_a_workbook_reads_as_tables_under_the_names_of_its_sheets():
    staff = [["Staff"], [], ["name", "city", "age"], ["Ada", "Paris, TX", "36"], ["Bob", "", "7"]]
    [document] = read_bytes("a.xlsx", files.xlsx({"People": staff, "Pets": [["kind"], ["c_a_t"]]}))
    assert [(section.headings, section.text) for section in document.sections] == [
        (("People",), "Staff"),
        (("People",), ROWS),
        (("Pets",), "kind: c_a_t"),
    ]


@pytest.mark.parametrize(
    ("table", "text"),
    [
        (",a,a\n1,2,3\n4,5,6,7", "column 1: 1 | a: 2 | a (column 3): 3\ncolumn 1: 4"),
        ("only,header", "only | header"),
        ("note\nred, green\nblue\nblack", "note: red, green\nnote: blue"),
        ("a,b\n1," + "x" * 200_000, "a: 1 | b: " + "x" * 200_000),
    ],
    ids=["odd names", "no rows", "one column", "long cell"],
)
def test_an_odd_table_loses_nothing(table, text):
    [found] = texts("a.csv", table)
    assert found.startswith(text)


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_json_and_json_lines_read_as_the_same_rows(name):
    ada, bob = '{"name": "Ada", "city": "Paris, TX", "age": 36}', '{"name": "Bob", "age": 7}'
    assert texts(name, f"[{ada}, {bob}]") == texts(name, f"{ada}\n\n{bob}\n") == [ROWS]


def test_nested_json_names_each_value_by_its_path():
    text = '{"shop": {"open": true, "tags": ["a", "b"]}, "items": [{"id": 1, "note": "x\\u0000y"}]}'
    assert texts("a.json", text) == [
        "shop.open: true\nshop.tags: a, b",
        "items.id: 1 | items.note: x y",
    ]


@pytest.mark.parametrize("text", ['{\n// Why.\n"strict": true}', '{"strict": true,\n}'])
def test_settings_with_comments_or_trailing_commas_are_read_as_they_are(text):
    assert texts("tsconfig.json", text) == [text]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", 'a,b\n1,2\n3,"open\n4,5\n', "quote in the row at line 3 is never closed"),
        ("a.jsonl", '{"a": 1}\n{"a" 2}\n{"a": 3}\n{"a": ', "invalid JSON at line 2"),
        ("a.json", '[\n{"a": 1},\n{"a": ', "invalid JSON at line 3"),
        ("a.json", "[" * 101 + "]" * 101, "deeper than the limit of 100"),
        ("a.json", "[" * 100_000, "deeper than the limit of 100"),
        ("a.ipynb", '{"worksheets": []}', "not a notebook"),
    ],
    ids=["quote", "broken", "truncated", "deep", "bottomless", "notebook"],
)
def test_damaged_data_is_refused_with_its_cause(name, text, cause):
    with pytest.raises(Unreadable, match=cause):
        texts(name, text)


@given(
    st.integers(1, 3),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
    st.sampled_from([None, RecordFields("id")]),
)
def test_json_lines_that_are_cut_off_anywhere_keep_their_whole_lines(count, ending, fields):
    row = {"by": {"name": 'Zoë "Z" 李'}, "tags": [True, None, -1.5e-9]}
    *whole, last = (json.dumps({"id": n} | row, ensure_ascii=False) for n in range(count + 1))
    data = "".join(line + ending for line in whole).encode()
    expected = read_bytes("a.jsonl", data, fields)
    for size in range(1, len(last.encode())):
        first, *rest = read_bytes("a.jsonl", data + last.encode()[:size], fields)
        assert "cut off" in first.warning and [replace(first, warning=None), *rest] == expected


def test_long_names_on_many_rows_cannot_fill_the_memory(monkeypatch):
    monkeypatch.setattr(limits, "TEXT_CHARACTERS", 10_000)
    with pytest.raises(Unreadable, match="text passes the limit"):
        texts("a.csv", "n" * 1000 + "\n1" * 1000)


FAQ = [{"id": 7, "q": "Why?", "a": "One.\n\nTwo.", "year": 2024}, {"id": 8}]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", 'ID,Q,A,Year\n7,Why?,"One.\n\nTwo.",2024\n8,,,\n'),
        ("a.json", json.dumps(FAQ)),
        ("a.json", json.dumps({"count": 2, "items": FAQ})),
        ("a.jsonl", "\n".join(map(json.dumps, FAQ))),
    ],
)
def test_each_record_becomes_a_document(name, text):
    first, second = read_bytes(name, text.encode(), RecordFields("id", "q", ("a",), ("year",)))
    assert (first.key, first.title, first.metadata) == ("7", "Why?", {"year": 2024})
    assert [section.text for section in first.sections] == ["One.\n\nTwo."]
    assert (second.key, second.sections, second.metadata) == ("8", [], {})


def test_by_default_a_record_is_known_by_position_and_its_other_fields_are_its_text():
    text = b'[{"by": {"name": "Ada"}, "year": 1843, "topic": "engines"}]'
    [document] = read_bytes("a.json", text, RecordFields(title="by.name", metadata=("year",)))
    assert (document.key, document.title) == ("1", "Ada")
    assert document.sections[0].text == "topic: engines"


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["12.50", "n/a", "TRUE"], [12.5, None, "TRUE"]),
        (["12,5", "7", "1.200"], [12.5, 7, 1200]),
        (["12.50", "1,200.75", "$700", "(3.25)"], [12.5, 1200.75, 700, -3.25]),
        (["1 200,75 €", "-0,5"], [1200.75, -0.5]),
        (["1,200,000", "1,200"], [1200000, 1200]),
        (["+49 170 123", "7"], ["+49 170 123", 7]),
        (["31/01/2024", "01/02/2024"], ["2024-01-31", "2024-02-01"]),
        (["1/31/2024", "1/2/2024 9:30"], ["2024-01-31", "2024-01-02T09:30:00"]),
        (["3 March 2024", "Mar 4, 2024", "2024-03-05"], ["2024-03-03", "2024-03-04", "2024-03-05"]),
        (["10.0.0.1", "192.168.100.200"], ["10.0.0.1", "192.168.100.200"]),
        (["1.2.3", "1.10.12"], ["1.2.3", "1.10.12"]),
        (["1,200", "7"], ["1,200", "7"]),
        (["Sold 3 May 2024", "x"], ["Sold 3 May 2024", "x"]),
        (["Friday, May 3rd, 2024 9:05 PM"], ["2024-05-03T21:05:00"]),
        (["3. März 2024", "03.04.2024"], ["2024-03-03", "2024-04-03"]),
        (["1,20,000", "１２", "5-", "EUR 7", "8%"], [120000, 12, "5-", 7, 8]),
        (["7" * 30 + ",5"], ["7" * 30 + ",5"]),
        (["1.234,50-", "−8 000,00 kr.", "Rs.500"], ["1.234,50-", "−8 000,00 kr.", "Rs.500"]),
        (["1.234,50-", "−8 000,00 kr.", "kr.500"], [-1234.5, -8000, 500]),
        (["AMD64", "R12", "5K", "500 g"], ["AMD64", "R12", "5K", "500 g"]),
        (["01234", "75001"], ["01234", "75001"]),
    ],
)
def test_a_cell_is_a_number_only_where_it_can_mean_nothing_else(cells, values):
    table = "text;value\n" + "".join(f"words;{cell}\n" for cell in cells)
    documents = read_bytes("a.csv", table.encode(), RecordFields(metadata=("value",)))
    assert [document.metadata.get("value") for document in documents] == values


@pytest.mark.parametrize("cells", [["1,200", "7"], ["01/02/2024", "03/04/2024"], ["1,5", "2.5"]])
def test_an_ambiguous_column_is_named(cells):
    table = "text;value\n" + "".join(f"words;{cell}\n" for cell in cells)
    first, _ = read_bytes("a.csv", table.encode(), RecordFields(metadata=("value",)))
    assert first.metadata["value"] == cells[0]
    assert f'in the column "value", "{cells[0]}"' in first.warning


@pytest.mark.parametrize("cell", ["1.250", "-12.000 €"])
def test_records_are_refused_if_a_filter_would_misread_a_column(cell):
    table = f"text;value\nwords;{cell}\nwords;7\n".encode()
    with pytest.raises(Unreadable, match="--decimal-mark"):
        read_bytes("a.csv", table, RecordFields(metadata=("value",)))
    first, _ = read_bytes("a.csv", table, RecordFields(metadata=("value",), decimal_mark="comma"))
    assert abs(first.metadata["value"]) > 1000


@pytest.mark.parametrize("last", ["Total,,30", ",Gesamt,30", ",,30"])
def test_a_total_is_no_record(last):
    table = f"id,text,amount\n1,Total,10\n2,Two,20\n{last}\n".encode()
    documents = read_bytes("a.csv", table, RecordFields(id="id", metadata=("amount",)))
    assert [document.key for document in documents] == ["1", "2"]
    assert documents[0].warning.endswith('30" is a total, so it is no record')


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[{"id": 1}, {"id": "1"}]', 'records 1 and 2 have the same id, "1"'),
        ('[{"id": 1}, {"x": 2}]', 'record 2 has no "id"'),
        ('[{"key": 1, "x": 2}]', 'no record has the field "id". Choose among: key, x'),
        ('[{"id": 1}, 2]', "record 2 is not an object"),
    ],
)
def test_records_that_do_not_fit_the_fields_are_refused(text, cause):
    with pytest.raises(Unreadable, match=cause):
        read_bytes("a.json", text.encode(), RecordFields(id="id"))


def test_fields_leave_other_formats_alone():
    assert read_bytes("a.md", b"Text", RecordFields(id="id")) == read_bytes("a.md", b"Text")
