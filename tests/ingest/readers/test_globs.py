"""Patterns of names mean what they do to pathspec, and never backtrack."""

import os
import pickle

from hypothesis import given
from hypothesis import strategies as st
from pathspec import GitIgnoreSpec

from ragsql.ingest.finding import gitignore
from ragsql.ingest.readers import globs
from ragsql.ingest.readers.choice import Choice

LETTERS = ["a", "b", ".", " ", "-", "é", "(", "/", os.fsdecode(b"\xe9"), os.fsdecode(b"\xff")]
WILDCARDS = ["*", "**", "?", "[ab]", "[!a]", "[a-é]", r"\*", "!"]


def texts(parts, longest):
    return st.lists(st.sampled_from(parts), min_size=1, max_size=longest).map("".join)


@given(st.lists(texts(LETTERS + WILDCARDS, 4), max_size=3), st.lists(texts(LETTERS, 5), min_size=9))
def test_a_name_matches_as_it_does_in_pathspec(lines, names):
    lines = [f"{line}*" for line in lines]
    expected = GitIgnoreSpec.from_lines(lines, backend="simple")
    spec = pickle.loads(pickle.dumps(globs.spec(lines)))
    assert [*map(spec.match_file, names)] == [*map(expected.match_file, names)]


def test_many_stars_are_matched_against_a_long_name(tmp_path):
    """With backtracking, this would not end."""
    for line, name in [("*a" * 30 + "*b", "a" * 200), ("**/a/" * 30 + "b", "a/" * 200)]:
        (tmp_path / ".gitignore").write_text(line)
        rules = gitignore.rules_in(tmp_path, ())
        for last, matches in [("b", True), ("c", False)]:
            assert gitignore.is_ignored(tmp_path / (name + last), False, rules) == matches
            assert (Choice(exclude=[line]).objection(name + last) == "excluded") == matches
            assert (Choice(include=[line]).objection(name + last) is None) == matches
