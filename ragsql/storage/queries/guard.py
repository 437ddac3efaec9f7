"""Confining a query. This trusts no parser: it writes the text anew, from tokens that it knows.

Each quoted name gets a prefix that no real table, column, type or function has, so it can only mean
what the query or its caller defined. A bare word must be one of those below. None of them writes,
locks, recurses, reads a setting, or makes more rows than its argument has characters.
"""

import re
from collections.abc import Iterator

from ragsql.errors import UsageError

PREFIX = "ragsql:"


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Each is called in pg_catalog, so an app's own function of the same name is never meant.
_FUNCTIONS = _words("""
    count sum avg min max array_agg string_agg bool_and bool_or stddev stddev_pop stddev_samp
    variance var_pop var_samp corr mode percentile_cont percentile_disc jsonb_agg
    row_number rank dense_rank percent_rank cume_dist ntile lag lead first_value last_value
    nth_value abs round floor ceil trunc sign mod div power sqrt exp ln log
    lower upper initcap length char_length left right concat concat_ws replace translate reverse
    substring split_part strpos starts_with btrim ltrim rtrim regexp_replace regexp_match
    regexp_matches regexp_count regexp_like regexp_substr regexp_split_to_array
    regexp_split_to_table string_to_array array_to_string array_length cardinality unnest
    age date date_part date_trunc make_date to_char to_date to_number to_timestamp
    jsonb_array_elements jsonb_array_elements_text jsonb_array_length jsonb_each jsonb_each_text
    jsonb_extract_path jsonb_extract_path_text jsonb_object_keys jsonb_typeof
""")
_SPECIAL_FORMS = _words("cast coalesce nullif greatest least extract position trim")
# No function can have one of these names, so a bracket may follow.
_RESERVED = _words("""
    select distinct from where group having order limit offset with as on using lateral union
    intersect except all any some and or not in between case when then else exists array values row
    both leading trailing numeric decimal varchar char timestamp
""")
# A function could have one of these names, but it could not be called in such a place.
_AFTER_A_VALUE = _words("like ilike over filter join")
_OTHER_WORDS = _words("""
    by asc desc nulls first last end is null true false inner left right full outer cross natural
    within partition rows range unbounded preceding following current fetch next only ties escape
    window ordinality interval at time zone current_date current_timestamp similar to
    text int integer bigint smallint boolean date timestamptz jsonb double precision
    century decade year isoyear quarter month week day dow isodow doy hour minute second epoch
""")
_KEYWORDS = _SPECIAL_FORMS | _RESERVED | _AFTER_A_VALUE | _OTHER_WORDS
_BEFORE_BY = _words("group order partition")
_ENDS_OF_VALUES = _words(") ] end not inner left right full outer cross natural")
_TOKEN = re.compile(
    r"""\s*+(
        '(?:[^']|'')*+' | "(?:[^"]|"")++"
        | [0-9]++(?:\.[0-9]*+)?(?:[eE][-+]?[0-9]++)? | [A-Za-z_][A-Za-z_0-9]*+
        | ->> | -> | \#>> | \#> | @> | <@ | \?[|&]? | \|\| | && | !?~\*? | <> | <= | >=
        | [-+*/%^<>=(),.\[\]]
    )""",
    re.VERBOSE | re.ASCII,
)
_HINT = f"Write one SELECT. Its functions can be: {', '.join(sorted(_FUNCTIONS | _SPECIAL_FORMS))}."


def confined(query: str) -> str:
    """A query in which every name is quoted, as one that is safe to run between brackets."""
    tokens = list(_tokens(query.strip()))
    depth = 0
    for token in tokens:
        if (depth := depth + (token == "(") - (token == ")")) < 0:
            break
    if depth:
        raise UsageError("the brackets don't match", _HINT)
    text = " ".join(map(_written, ["", *tokens], tokens, [*tokens[1:], ""]))
    # A bare word might stand where a table does, so each is the name of an empty one.
    words = sorted(_KEYWORDS.intersection(tokens) | {"select"})
    empty = ", ".join(f'"{word}" as (select)' for word in words)
    return f"with {empty} select * from ({text}) as result"


def _tokens(query: str) -> Iterator[str]:
    place = 0
    while place < len(query):
        if not (found := _TOKEN.match(query, place)):
            raise _refusal(query[place:].lstrip()[:20])
        yield found[1] if found[1][0] in "'\"" else found[1].lower()
        place = found.end()


def _written(before: str, token: str, after: str) -> str:
    if token[0] == '"':
        return f'"{PREFIX}{token[1:]}'
    if token[0] == "'":  # In this form it means the same under any setting.
        return "E" + token.replace("\\", "\\\\")
    if token == "." and not (before[:1] == '"' and after[:1] in ('"', "*")):
        raise _refusal(f"{before}.{after}")
    if not (token[0].isalpha() or token[0] == "_"):
        return token
    if after == "(" and token in _FUNCTIONS:
        return f'pg_catalog."{token}"'
    if token not in _KEYWORDS or (after == "(" and not _may_open_bracket(before, token)):
        raise _refusal(token)
    return token


def _may_open_bracket(before: str, word: str) -> bool:
    if word in _AFTER_A_VALUE:
        return before[:1] in ('"', "'") or before[:1].isdigit() or before in _ENDS_OF_VALUES
    return word in _SPECIAL_FORMS | _RESERVED or (word == "by" and before in _BEFORE_BY)


def _refusal(what: str) -> UsageError:
    return UsageError(f"{what[:60]} is not allowed", _HINT)
