"""The days that a question names."""

from datetime import date, timedelta

import pytest
from babel.dates import format_date
from hypothesis import given
from hypothesis import strategies as st

from ragsql.agent.routing.periods import period_in

TODAY = date(2026, 12, 30)  # A Wednesday.
HELD = (date(2024, 2, 1), date(2026, 12, 1))


def days(question, today=TODAY, held=HELD, languages=("de",)):
    period = period_in(question, today, held, languages)
    return period and f"{period.first or ''}..{period.last or ''}"


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("What did I decide in March?", "2026-03-01..2026-03-31"),
        ("last December", "2025-12-01..2025-12-31"),
        ("March last year", "2025-03-01..2025-03-31"),
        ("bills in may", "2026-05-01..2026-05-31"),
        ("Any mail since Monday?", "2026-12-28.."),
        ("last Wednesday's call", "2026-12-23..2026-12-23"),
        ("last week", "2026-12-21..2026-12-27"),
        ("last month", "2026-11-01..2026-11-30"),
        ("in the last month", "2026-11-30..2026-12-30"),
        ("over the past two weeks", "2026-12-16..2026-12-30"),
        ("the second quarter of 2025", "2025-04-01..2025-06-30"),
        ("from January to March 2025", "2025-01-01..2025-03-31"),
        ("the first half of the year", "2026-01-01..2026-06-30"),
        ("in the second half of last year", "2025-07-01..2025-12-31"),
        ("since the start of August", "2026-08-01.."),
        ("since the beginning of the year", "2026-01-01.."),
        ("since the end of July", "2026-08-01.."),
        ("bookings from July onwards?", "2026-07-01.."),
        ("mail from Ida from 3 May on", "2026-05-03.."),
        ("from October until now", "2026-10-01.."),
        ("starting in June", "2026-06-01.."),
        ("up to March", "..2026-03-31"),
        ("until the end of March", "..2026-03-31"),
        ("from January up to March 2025", "2025-01-01..2025-03-31"),
        ("sales year to date", "2026-01-01..2026-12-31"),
        ("last calendar year", "2025-01-01..2025-12-31"),
        ("in the last fortnight", "2026-12-16..2026-12-30"),
        ("the past couple of months", "2026-10-30..2026-12-30"),
        ("in the last few days", "2026-12-26..2026-12-30"),
        ("the month before last", "2026-10-01..2026-10-31"),
        ("over the weekend", "2026-12-26..2026-12-27"),
        ("the first three months of the year", "2026-01-01..2026-03-31"),
        ("the last six months of 2025", "2025-07-01..2025-12-31"),
        ("last year in March", "2025-03-01..2025-03-31"),
        ("March-May", "2026-03-01..2026-05-31"),
        ("no later than June", "..2026-06-30"),
        ("prior to June", "..2026-05-31"),
        ("at the end of May", "2026-05-01..2026-05-31"),
        ("mail from Ida on Monday", "2026-12-28..2026-12-28"),
        ("after 15 March", "2026-03-16.."),
        ("before June", "..2026-05-31"),
        ("trips in 2025", "2025-01-01..2025-12-31"),
        ("Was war letzte Woche?", "2026-12-21..2026-12-27"),
        ("seit Montag", "2026-12-28.."),
    ],
)
def test_periods_as_people_say_them(question, expected):
    assert days(question) == expected


@pytest.mark.parametrize(
    "question",
    [
        "May I return it within 30 days?",
        "What did Jan say when we sat down so late?",
        "Which invoices were over 2000, or $2025?",
        "Who sent invoice 2026-0042?",
        "What is the rent per month?",
        "What happens on the last day of the lease?",
        "the last mail of 31 June",
    ],
)
def test_words_that_only_look_like_times(question):
    assert days(question) is None


def test_a_month_with_no_year_is_the_last_that_the_data_has():
    assert days("in March", held=(date(2019, 1, 1), date(2020, 2, 1))) == "2019-03-01..2019-03-31"


@given(
    st.dates(date(1990, 1, 1), TODAY),
    st.sampled_from([("en_US", "long"), ("en_GB", "long"), ("en_US", "medium"), ("de", "medium")])
    | st.sampled_from([("de", "long"), ("fr", "long"), ("es", "long"), ("sv", "short")]),
)
def test_a_day_is_read_as_any_locale_writes_it(day, style):
    locale, length = style
    question = f"Notes: {format_date(day, length, locale)}?"
    assert days(question, languages=[locale[:2]]) == f"{day}..{day}"


@given(st.dates(date(2000, 1, 1), TODAY), st.sampled_from(["week", "month", "quarter", "year"]))
def test_the_last_period_ends_where_this_one_starts(today, unit):
    last, this = (period_in(f"{which} {unit}", today) for which in ("last", "this"))
    assert last.last + timedelta(1) == this.first <= today <= this.last
