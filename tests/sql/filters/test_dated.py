"""Every document has the day that it is about: from its `date`, its name or its time."""

import os
from datetime import UTC, date, datetime, timedelta, timezone
from email.utils import format_datetime

import files
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from psycopg.types.json import Jsonb

DAYS = st.dates(date(1950, 1, 1), date(2099, 12, 31))
WRITTEN = "1999-09-09"


@pytest.fixture(autouse=True)
def collection(rag, embedding_server):
    rag.collections.create("default", embedder="openai:m-8")


@pytest.fixture
def dated(sql):
    def of(uri, **metadata):
        query = "select ragsql._dated(%s, null, %s, %s::timestamptz + '12 hours')"
        return sql(query, uri, Jsonb(metadata), WRITTEN)[0][0]

    return of


def days(rag, **request):
    hits = rag.find(k=100, **request)["hits"]
    return {os.path.basename(hit["uri"]): hit["dated"] for hit in hits}


def test_a_date_in_a_name_is_read_however_it_is_spelt(dated):
    whole = ["%Y-%m-%d", "%Y%m%d", "%Y_%m_%d", "%d.%m.%Y", "%Y.%m.%d", "%d %B %Y", "%b %d, %Y"]
    before = st.sampled_from(["", "notes/", "IMG_", "2001/Minutes ", "bill-4711-", "v2 plan ("])
    after = st.sampled_from([".md", " draft.pdf", "_093000.jpg", ").txt", "T10.tar.gz"])

    @settings(max_examples=200)
    @given(DAYS, before, st.sampled_from(whole), after)
    def check(day, before, spelling, after):
        assert dated(f"{before}{day:{spelling}}{after}") == str(day)
        for path in (f"a/{day:%Y/%m/%d}/b.md", f"{day:%Y/%m/%d}.md"):
            assert dated(path) == str(day)
        for path in (f"bill {day:%Y-%m}.pdf", f"{day:%Y/%m}/a.md", f"{day:%B %Y}.md"):
            assert dated(path) == str(day.replace(day=1))

    check()


def test_other_numbers_are_no_dates(dated):
    names = ["INV-2026-0314.pdf", "invoice-2026-003.pdf", "120260314.pdf", "2026-03-117.pdf"]
    names += ["v2026.03.14.md", "app-1.2.2026.md", "lib-3.10.11.2024.md", "order no. 20260314.md"]
    names += [
        "2026-02-30.md",
        "20261340.md",
        "03-04-2026.md",
        "2026.md",
        "20260314",
        "market 2026.md",
    ]
    names += ["backup-2026-03-14/a.md"]
    assert {name: dated(name) for name in names} == dict.fromkeys(names, WRITTEN)


def test_a_date_in_the_metadata_comes_first_and_is_its_writers_day(dated, sql):
    sql("set timezone = 'Pacific/Auckland'; set datestyle = 'German'")

    @settings(max_examples=100)
    @given(DAYS, st.times(), st.integers(-11, 12), st.sampled_from(["date", "Date", "DATE"]))
    def check(day, time, hours, key):
        moment = datetime.combine(day, time, timezone(timedelta(hours=hours)))
        for spelt in (moment.isoformat(), format_datetime(moment), f"{day:%B %d, %Y}"):
            assert dated("2001-01-01.md", **{key: spelt}) == str(day)

    check()


def test_no_name_or_metadata_fails_a_write(dated):
    texts = st.text("0123456789-./:# TZ+mayinf", max_size=30) | st.just("infinity")
    values = texts | st.none() | st.integers() | st.lists(texts, max_size=2)

    @settings(max_examples=300)
    @given(texts, values, values)
    def check(uri, day, modified):
        assert date.fromisoformat(dated(f"20{uri}", date=day, modified=modified))

    check()


def test_it_follows_a_files_time_and_name(rag, folder):
    files.write(folder, {"a.md": "Otters."})
    for day in (datetime(2020, 1, 2, 12, tzinfo=UTC), datetime(2021, 3, 4, 12, tzinfo=UTC)):
        os.utime(folder / "a.md", (day.timestamp(),) * 2)
        rag.ingest(folder)
        assert days(rag) == {"a.md": str(day.date())}
    (folder / "a.md").rename(folder / "2019-05-06.md")
    rag.ingest(folder)
    assert days(rag, query="otters") == {"2019-05-06.md": "2019-05-06"}


def test_filters_facets_sorts_and_boosts_see_it(rag):
    rag.add("2024-03-14.md", "Otters.")
    rag.add("b.md", "Otters swim.", metadata={"Date": "5 April 2024"})
    rag.add("2020-01-01.md", "Otters dive.", metadata={"dated": "2024-02-01"})
    march = "dated between '2024-03-01' and '2024-03-31'"
    assert days(rag, where=march) == {"2024-03-14.md": "2024-03-14"}
    assert list(days(rag, filter='$.dated > "2024-04"')) == ["b.md"]
    in_order = ["2020-01-01.md", "2024-03-14.md", "b.md"]
    assert list(days(rag, sort={"key": "dated"})) == in_order
    recent = {"recent": "dated", "half_life_days": 3000, "weight": 1}
    assert list(days(rag, boost=[recent])) == in_order[::-1]
    assert rag.find(facets=["dated"])["facets"]["dated"] == dict.fromkeys(days(rag).values(), 1)


def test_the_passages_around_a_hit_have_its_day_and_link(rag, folder):
    files.write(folder, {"2024-03-14.md": "# Otters\n\nThey swim."})
    rag.ingest(folder)
    [hit] = rag.find("otters")["hits"]
    [row] = rag.documents.around(hit["parent_id"])
    assert (row["dated"], row["collection"], row["link"]) == ("2024-03-14", "default", hit["link"])


def test_an_upgrade_dates_what_is_stored(rag, sql):
    rag.add("2024-03-14.md", "Otters.")
    rag.add("b.md", "Herons.", metadata={"modified": "lately"})
    rag.add("c.md", "Eels.")
    stored = "select facets, typed from ragsql._documents order by uri"
    fresh = sql(stored)
    for typed in ("typed - 'dated'", "null"):
        sql(f"update ragsql._documents set facets = facets - 'dated', typed = {typed} where true")
        sql("select ragsql._complete_stored_facets()")
        assert sql(stored) == fresh
