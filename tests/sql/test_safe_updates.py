"""Every UPDATE and DELETE has a WHERE. pg-safeupdate, which Supabase loads, refuses any other."""

import re

import pytest

from ragsql.database import schema

TOKEN = re.compile(r"--.*|'(?:[^']|'')*'|\$(?:[a-z_]+)?\$|[();]|(?:%\d+\$|[\w%.])+")
# After these, UPDATE is a lock, a right, an event, or a part of INSERT or MERGE.
NO_STATEMENT = {"for", "key", "do", "grant", "revoke", "on", "after", "before", "or"}


def statements(text):
    """Each UPDATE and DELETE, those in strings too, as its words outside any parentheses."""
    tokens = [token for token in TOKEN.findall(text.lower()) if not token.startswith("--")]
    for place, token in enumerate(tokens):
        if token.startswith("'"):
            yield from statements(token[1:-1].replace("''", "'"))
        elif token in ("update", "delete") and not NO_STATEMENT & set(tokens[place - 1 : place]):
            words = list(own_words(tokens[place:]))
            if words[:2] == ["delete", "from"] or (token == "update" and "set" in words[2:6]):
                yield words


def own_words(tokens):
    depth = 0
    for token in tokens:
        depth += (token == "(") - (token == ")")
        if depth < 0 or token == ";" or (depth == 0 and re.fullmatch(r"\$\w*\$", token)):
            return
        if depth == 0:
            yield token


def unguarded(text):
    return [" ".join(words) for words in statements(text) if "where" not in words]


@pytest.mark.parametrize(
    "statement",
    [
        "delete from t{}",
        "UPDATE ONLY s.t AS x SET a = (select 1 where true){}",
        "with gone as (delete from %1$s{} returning *) select from gone where true",
        "execute format('update %s set a = '' where ''{}', t) using (select 1 where true)",
        "execute format('delete from %s{}; delete from %s where true', a, b)",
        "perform format($sql$\nupdate %1$s\nset a = $1 -- where\n{}$sql$) where true",
        "execute format($sql$delete from %s{}$sql$, t) from t where true",
        "if true then update t set a = 1{}; end if",
        "with a as (select from t for update) update t set a = 1{}",
    ],
)
def test_the_check_tells_a_statements_own_where_from_any_other(statement):
    assert len(unguarded(statement.format(""))) == 1
    assert unguarded(statement.format(" where true")) == []


def test_every_update_and_delete_has_a_where():
    texts = {str(file): file.read_text("utf-8") for file in schema.function_files()}
    assert any(list(statements(text)) for text in texts.values())
    assert {name: found for name, text in texts.items() if (found := unguarded(text))} == {}
