"""Marks the answers that run.py saved, and prints the measures."""

from collections.abc import Iterator
from statistics import median
from typing import Any

from cases import Case
from marking import is_falsely_certain, is_right, names

Record = dict[str, Any]
Asked = list[tuple[Case, Record]]


def passes(case: Case, record: Record) -> bool:
    """Whether the answer is right. In a dry run, whether the model was sent all the evidence."""
    if "prompts" in record:
        return all(names("\n".join(record["prompts"]), thing) for thing in case.evidence)
    return not record["error"] and is_right(case, record["said"], record["warnings"])


def measures(asked: Asked, beside: Asked) -> Iterator[str]:
    if any("prompts" in record for _, record in asked):
        yield from _by_kind([pair for pair in asked if pair[0].evidence], "had their evidence")
        calls = [record["prompts"] for _, record in asked]
        yield f"Calls of the model: {sum(map(len, calls))}, for {len(asked)} questions"
        yield f"Median characters sent for a question: {median(len(''.join(c)) for c in calls):.0f}"
    else:
        yield from _by_kind([pair for pair in asked if pair[0].truth], "right")
        yield from _by_kind([pair for pair in asked if not pair[0].truth], "declined or flagged")
        bare = [r["number"] for c, r in asked if is_falsely_certain(c, r["said"], r["warnings"])]
        yield f"Wrong counts or totals with no mark: {len(bare)} {bare or ''}"
        alarms = sum(bool(c.truth and r["warnings"]) and passes(c, r) for c, r in asked)
        yield f"Right, but with a warning: {alarms}"
        yield from _first_words(_waits(asked), _waits(beside))
    if errors := [record["number"] for _, record in asked if record["error"]]:
        yield f"Ended in an error: {errors}"


def _by_kind(asked: Asked, verdict: str) -> Iterator[str]:
    groups = {case.kind: [p for p in asked if p[0].kind == case.kind] for case, _ in asked}
    for kind, group in (groups | ({"all": asked} if len(groups) > 1 else {})).items():
        missed = [record["number"] for case, record in group if not passes(case, record)]
        good = len(group) - len(missed)
        which = f", not {missed}" if missed and kind != "all" else ""
        yield f"{kind}: {good} of {len(group)} {verdict} ({good / len(group):.0%}){which}"


def _waits(asked: Asked) -> dict[str, float]:
    return {c.question: r["first_word"] for c, r in asked if c.kind == "fact" and r["first_word"]}


def _first_words(ours: dict[str, float], theirs: dict[str, float]) -> Iterator[str]:
    if ours:
        yield f"Median time to the first word of {len(ours)} facts: {median(ours.values()):.2f} s"
    if shared := ours.keys() & theirs.keys():
        here, there = (median(waits[question] for question in shared) for waits in (ours, theirs))
        yield f"On {len(shared)} of them: {here:.2f} s to {there:.2f} s, or {here / there:.2f}x"
