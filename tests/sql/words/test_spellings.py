"""A figure or a name is found, quoted and marked however it is written."""

from contextlib import contextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from psycopg.types.json import Jsonb

pytestmark = pytest.mark.xdist_group("spellings")


@contextmanager
def holding(database, **notes):
    def find(query, **request):
        request = Jsonb({"query": query, "mode": "keyword", **request})
        return database.execute("select ragsql.find(%s)", [request]).fetchone()[0]

    with database.transaction(force_rollback=True):
        for uri, text in notes.items():
            database.execute("select ragsql.put_document(%s, %s)", [uri, text])
        yield find


def uris(found):
    return [hit["uri"] for hit in found["hits"]]


def assert_same(database, written, typed, other, *, in_quotes=True):
    """`typed` finds `written` before `other`, and marks all of its letters and digits."""
    notes = {"other": f"Otters got {other} yesterday.", "right": f"Otters got {written} yesterday."}
    with holding(database, **notes) as find:
        found = find(typed)
        assert uris(found)[:1] == ["right"]
        assert found["matches"] >= 1
        first = found["hits"][0]
        marked = "".join(first["content"][a:b] for a, b in first["highlights"])
        assert [*filter(str.isalnum, marked)] == [*filter(str.isalnum, written)]
        if in_quotes:
            assert uris(find(f'"got {typed} yesterday"')) == ["right"]


def grouped(number, style):
    if style == "lakh":
        head, tail = divmod(number, 1000)
        pairs = [str(head)[max(i - 2, 0) : i] for i in range(len(str(head)), 0, -2)]
        return ",".join([*reversed(pairs), f"{tail:03}"])
    return f"{number:,}".replace(",", style)


def test_an_amount_is_found_however_it_is_grouped(database):
    style = st.sampled_from(["", ",", ".", " ", "\u00a0", "\u202f", "'", "’", "lakh"])

    @given(st.integers(1000, 10**9 - 2), style, style, st.sampled_from(["", "$", "€"]))
    @settings(max_examples=40)
    def check(number, one, other, sign):
        written, near = (sign + grouped(n, one) for n in (number, number + 1))
        assert_same(database, written, grouped(number, other), near)

    check()


def test_an_amount_with_cents_is_found_in_any_notation(database):
    notation = st.sampled_from([",.", ".,", " ,", "'.", "_.", "_,"])

    def spelt(whole, cents, marks):
        return f"{grouped(whole, marks[0].strip('_'))}{marks[1]}{cents}"

    @given(st.integers(1000, 10**7), st.sampled_from(["00", "50", "75"]), notation, notation)
    @settings(max_examples=30)
    def check(whole, cents, one, other):
        near, right = spelt(whole + 1, cents, one), spelt(whole, cents, one)
        with holding(database, near=f"It costs {near}", right=f"It costs {right}") as find:
            found = find(spelt(whole, cents, other))
            assert (uris(found)[0], found["matches"]) == ("right", 1)

    check()


def test_a_joined_word_comes_before_a_text_with_just_one_of_its_parts(database):
    with holding(database, part="A desk.", joined="Ring the helpdesk if it jams.") as find:
        assert [uris(find(query))[0] for query in ("help desk", "help-desk")] == ["joined"] * 2


def test_a_phone_number_is_found_however_it_is_punctuated(database):
    style = st.sampled_from(["{}{}{}", "({}) {}-{}", "{}-{}-{}", "{}.{}.{}", "{} {} {}", "{}/{}{}"])
    parts = st.tuples(st.integers(200, 999), st.integers(200, 999), st.integers(1000, 9998))

    @given(parts, style, style, st.sampled_from(["", "+1 "]))
    @settings(max_examples=30)
    def check(parts, one, other, code):
        area, exchange, line = parts
        written, near = (one.format(area, exchange, n) for n in (line, line + 1))
        assert_same(database, written, other.format(*parts), near)
        with holding(database, near=near, right=written) as find:
            assert uris(find(code + other.format(*parts)))[0] == "right"

    check()


def test_a_number_and_its_unit_may_be_joined_or_apart(database):
    joint = st.sampled_from(["", " ", "-", "\u00a0"])
    amount = st.integers(2, 999).map(str) | st.sampled_from(["2.5", "0.75"])

    @given(amount, st.sampled_from(["GB", "kg", "mAh", "ml", "inch"]), joint, joint)
    @settings(max_examples=30)
    def check(amount, unit, one, other):
        apart = f"1 {unit} and {amount} pieces"
        assert_same(database, amount + one + unit, amount + other + unit, apart)

    check()


def test_two_words_may_be_joined_hyphenated_or_apart(database):
    pairs = ["time sheet", "help desks", "Wi Fi", "data base", "café bar", "non linear"]
    joint = st.sampled_from(["", " ", "-"])

    @given(st.sampled_from(pairs), joint, joint)
    @settings(max_examples=40)
    def check(pair, one, other):
        assert_same(database, pair.replace(" ", one), pair.lower().replace(" ", other), "fish")

    check()


@pytest.mark.parametrize(
    ("written", "typed", "other"),
    [
        ("O’Dwyer", "ODwyer", "Dwyer"),
        ("O'Dwyer", "odwyer", "Dwyer"),
        ("ODwyer", "O’Dwyer", "Dwyer"),
        ("e-mail", "email", "mail"),
        ("login", "log in", "fish"),
        ("2.5 GHz", "2.5ghz", "5 GHz"),
        ("v5.2.7", "5.2.7", "52.7"),
        ("5.2.7", "v5.2.7", "5.27"),
        ("U.S.A.", "USA", "fish"),
        ("USA", "U.S.A.", "fish"),
        ("Ph.D.", "PhD", "fish"),
        ("192.168.1.10", "192.168.1.10", "192.168.11.0"),
    ],
)
def test_a_name_is_found_in_another_spelling(database, written, typed, other):
    assert_same(database, written, typed, other)


@pytest.mark.parametrize(
    ("written", "typed"), [("US", "US"), ("U.S.", "US"), ("US", "U.S."), ("I.T.", "IT")]
)
def test_an_acronym_comes_before_the_word_with_its_letters(database, written, typed):
    assert_same(database, written, typed, typed.replace(".", "").lower(), in_quotes=False)


@pytest.mark.parametrize("signs", ["🚀", "👍🏽", "🇩🇪", "❤️", "- [ ]", "=>"])
def test_signs_alone_find_just_the_notes_that_hold_them(database, signs):
    with holding(database, other="- [x] Done = 🎉 🇩🇰", right=f"{signs} Renew passport") as find:
        for query in (signs, f'"{signs}"'):
            found = find(query, mode="hybrid")
            assert (uris(found), found["matches"]) == (["right"], 1)


def test_an_emoji_is_a_word(database):
    with holding(database, other="Launch party 🎉", right="Launch day 🚀") as find:
        first = find("launch 🚀")["hits"][0]
        assert (first["uri"], first["highlights"]) == ("right", [[0, 6], [11, 12]])
        assert find("launch 🙂")["matches"] == 2
        assert uris(find("launch", without=["🚀"])) == ["other"]


def test_words_that_only_share_letters_stay_apart(database):
    with holding(database, a="We'll see the pet in the car.", b="It is 12.5 or 1 25.") as find:
        assert [uris(find(query)) for query in ("well", "carpet", "125", '"125"')] == [[]] * 4


def test_a_collection_that_awaits_its_reindex_meets_a_query_as_before(database):
    with holding(database, a="The U.S. Wi-Fi costs $12,500 for 16 GB. 🚀") as find:
        database.execute(
            """update ragsql._parents set lexemes = ts_delete(lexemes, %(new)s::text[]);
            """, {"new": (new := ["US", "us-", "wifi-", "12500", "16gb", "🚀"])}
        )  # fmt: skip
        database.execute(
            "update ragsql._chunks set lexemes = ts_delete(lexemes, %s::text[])", [new]
        )
        database.execute("select ragsql._rebuild_keyword_index(ragsql._collection('default'))")
        for query in ("U.S.", "Wi-Fi", "wifi", "12,500", '"12,500"', "16 GB", "costs 🚀"):
            assert find(query)["matches"] == 1, query
