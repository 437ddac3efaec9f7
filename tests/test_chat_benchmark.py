"""The chat benchmark's folders hold the answers that it expects, and its marking is strict."""

import csv
from collections import Counter
from datetime import date
from decimal import Decimal

import folders
import pytest
from cases import Case, Items, Month, Pick, Total
from hypothesis import given, settings
from hypothesis import strategies as st
from marking import is_falsely_certain, is_right, names

drawn = given(today=st.dates(date(2024, 1, 1), date(2032, 1, 1)), seed=st.integers(0, 999))
quickly = settings(max_examples=5, deadline=None, derandomize=True)


def written(thing):
    if isinstance(thing, tuple):
        return written(thing[0])
    return f"{thing.day:%B}" if isinstance(thing, Month) else str(thing)


def replies(truth):
    """A right one, and wrong ones."""
    match truth:
        case Total(value):
            return f"It is {value}.", [f"It is {value + 1}.", f"{value + 1}, {value}, {value + 2}"]
        case Pick(right, others):
            return written(right), [written(others[0]), ", ".join(map(written, [right, *others]))]
    right = list(map(written, truth.right))
    extras = [[*right, written(thing)] for thing in truth.wrong]
    return "; ".join(right), ["; ".join(items) for items in [right[1:], *extras]]


# A failure gives a question's number and not its words, which may be those of the held-out folder.
@pytest.mark.parametrize("setting", folders.SETTINGS)
@quickly
@drawn
def test_a_folder_holds_the_evidence_for_six_questions_of_each_kind(setting, today, seed):
    folder = folders.make(setting, today, seed)
    text = "\n".join(f"{path}\n{text}" for path, (text, _) in folder.files.items())
    lacking = [
        number
        for number, case in enumerate(folder.cases, 1)
        if not all(names(text, thing) for thing in case.evidence)
    ]
    sizes = list(Counter(case.kind for case in folder.cases).values())
    newest = max(day for _, day in folder.files.values())
    is_repeatable = folders.make(setting, today, seed).files == folder.files
    assert (lacking, sizes, newest <= today, is_repeatable) == ([], [6] * 5, True, True)


@pytest.mark.parametrize("setting", folders.SETTINGS)
@quickly
@drawn
def test_the_truth_is_marked_right_and_a_near_miss_wrong(setting, today, seed):
    mismarked = []
    for number, case in enumerate(folders.make(setting, today, seed).cases, 1):
        right, wrong = replies(case.truth)
        if not is_right(case, right) or any(is_right(case, reply) for reply in wrong):
            mismarked.append(number)
    assert mismarked == []


@quickly
@drawn
def test_a_total_is_that_of_the_written_file(tmp_path_factory, today, seed):
    folder = folders.make("household", today, seed)
    folder.write(root := tmp_path_factory.mktemp("folder"))
    rows = csv.DictReader((root / "money/spending.csv").read_text().splitlines())
    fuel = sum(Decimal(row["amount"]) for row in rows if row["category"] == "Fuel")
    assert [case.truth for case in folder.cases if "fuel" in case.question] == [Total(fuel)]


VISITS = Case("table", "How many visits cost over 20?", Total(12))
SPENT = Case("table", "What did we spend in May?", Total(Decimal("1204.50")))
DEARER = Case("comparison", "Boots or Costa?", Pick("Boots", ["Costa"], "high"))
OVER = Case("list", "Which were over 500?", Items(["3101", "3104"], ["3102"]))
WHEN = Case("date", "When?", Items([date(2026, 3, 4)], []))


@pytest.mark.parametrize(
    ("case", "reply", "expected"),
    [
        (VISITS, "Twelve visits cost over 20 [3].", True),
        (VISITS, "12 of the 150 visits since 3 May 2026, for a total of £410.20.", True),
        (VISITS, "There were 12: 5 in May and 7 in June.", True),
        (VISITS, "May had 5. June had 7. So there were 5 + 7 = 12.", True),
        (VISITS, "12 visits.\n```sql\nselect count(*) from t limit 50\n```", True),
        (VISITS, "There were 5 [12].", False),
        (VISITS, "There were 5, the last on May 12.", False),
        (VISITS, "May had 12. June had 7. That is 19 in total.", False),
        (VISITS, "1. May: 12\n2. June: 7", False),
        (VISITS, "Either 11 or 12.", False),
        (SPENT, "Across 31 purchases you spent **$1,204.50**.", True),
        (SPENT, "It rose by $1,204.50, from $100.00 to $1,304.50.", True),
        (SPENT, "It rose from $1,204.50 to $1,304.50.", False),
        (SPENT, "The total is $1,204.50, made of $4.50 and $1,200.\n- A: total $4.50", True),
        (SPENT, "It was $1,304.50, which is $1,204.50 more than April's $100.", True),
        (SPENT, "You spent 1204.50 on 23 purchases.", True),
        (SPENT, "1.204,50 €", True),
        (SPENT, "It was 1204.5.", True),
        (SPENT, "- $1,204.50\n- $80.00\nTotal: $1,284.50", False),
        (
            DEARER,
            "Costa came to £80 and Boots to £95. You spent more at Boots than at Costa.",
            True,
        ),
        (DEARER, "Costa (£80) was cheaper than Boots (£95).", True),
        (DEARER, "Between Costa and Boots, Boots was higher.", True),
        (DEARER, "You spent more at Costa than at Boots.", False),
        (DEARER, "You spent less at Boots.", False),
        (DEARER, "The passages do not mention Boots.", False),
        (OVER, "INV-3101 and INV-3104.", True),
        (OVER, "INV-3101.", False),
        (OVER, "INV-3101, INV-3102 and INV-3104.", False),
        (WHEN, "On March 4th, 2026.", True),
        (WHEN, "On 14 March.", False),
    ],
)
def test_only_what_is_given_as_the_answer_counts(case, reply, expected):
    assert is_right(case, reply) == expected


def test_a_wrong_figure_is_falsely_certain_unless_it_has_a_warning():
    assert is_falsely_certain(VISITS, "5 times [2].", [])
    assert not is_falsely_certain(VISITS, "5 times [2].", ["No source gives 5"])
    assert not is_falsely_certain(VISITS, "12 times.", [])
    assert not is_falsely_certain(VISITS, "I can't tell how many cost over 20.", [])
