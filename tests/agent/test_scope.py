"""The model can narrow an agent's scope, and never widen it."""

import json

import pytest
from chat_support import Scripted, call, quoting, search
from hypothesis import given
from hypothesis import strategies as st

import ragsql
from ragsql.filters import Filters

SCOPES = [
    {"where": "team = 'ops' or team = 'it'"},
    {"metadata": {"team": "ops"}},
    {"filter": 'strict $.team == "ops" || $.team == "it"'},
]


@pytest.fixture
def teams(rag, embedding_server):
    rag.collections.create("default", embedder="openai:m-8")
    rag.add("ops/a", "Refunds take 30 days.", metadata={"team": "ops", "year": 2024})
    rag.add("ops/b", "Refunds need a receipt.", metadata={"team": "ops", "year": 2025})
    rag.add("hr/a", "Refunds of salary are secret.", metadata={"team": "hr", "year": 2024})


@pytest.mark.parametrize("scope", SCOPES, ids=lambda scope: min(scope))
def test_the_models_filters_only_narrow(teams, rag, scope):
    for arguments, found in (
        ({}, {"ops/a", "ops/b"}),
        ({"path": "/A"}, {"ops/a"}),
        ({"metadata": {"year": 2024}}, {"ops/a"}),
        ({"metadata": {"team": "hr"}}, set()),
        ({"path": "hr/"}, set()),
        ({"path": '" || $.team == "hr'}, set()),
    ):
        model = Scripted(search("refunds", **arguments), quoting)
        [_, (_, result)] = rag.agent(model=model, **scope).ask("Refunds?").steps
        assert {hit.uri for hit in result.artifact} == found
        assert "secret" not in str(model.prompts)


def test_a_resumed_session_loses_the_passages_outside_its_scope(teams, rag):
    wide = rag.agent("s", model=Scripted(search("refunds", path="hr/"), "It is in there [1]."))
    assert "hr/a" in [source.uri for source in wide.ask("Refunds of salary?").sources]
    model = Scripted(call("read", passage=1), search("refunds"), quoting)
    rag.agent("s", model=model, where="team = 'ops'").ask("And then?")
    assert "secret" not in str(model.prompts)


def test_whole_documents_and_lists_stay_within_the_scope(teams, rag):
    rag.add("hr/pay.md", "Pay is secret.", metadata={"team": "hr"})
    calls = [
        call("read", document="hr/"),
        call("list_documents"),
        call("list_documents", words="pay"),
    ]
    model = Scripted(calls, "Done.")
    answer = rag.agent(model=model, where="team = 'ops'").ask("Summarise pay.md")
    assert "secret" not in str(model.prompts)
    assert [sorted(h["uri"] for h in result.artifact) for _, result in answer.steps[2:]] == [
        ["ops/a", "ops/b"],
        [],
    ]


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"where": "team = 'ops'", "tools": ["sql"]}, "whole collection"),
        ({"where": ""}, "condition"),
        ({"filter": '$.team == "ops") || (1 == 1'}, "jsonpath"),
        ({"filter": "$.team"}, "not a predicate"),
        ({"metadata": "ops"}, "Pass a dict"),
    ],
)
def test_a_scope_that_would_not_hold_is_refused_at_once(teams, rag, options, problem):
    with pytest.raises(ragsql.UsageError, match=problem):
        rag.agent(model=Scripted("Never said."), **options)


@pytest.mark.parametrize("has_model", [True, False])
def test_the_commands_take_where(teams, cli, mock_server, has_model):
    mock_server.models = mock_server.models if has_model else set()
    for command in (["ask", "Refunds?"], ["chat"]):
        mock_server.replies = [search("refunds"), "Refunds take 30 days [1] [2] [3]."]
        output = cli(*command, "--where", "team = 'ops'", input="Refunds?\n").output
        assert "ops/a" in output
        assert "hr/a" not in output


def test_narrowed_metadata_passes_just_what_both_would(sql):
    values = st.recursive(
        st.sampled_from(["x", "y", 2, None]),
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
        max_leaves=4,
    )
    objects = st.dictionaries(st.sampled_from("ab"), values)

    @given(objects, objects, objects)
    def check(scope, asked, stray):
        both = Filters(scope).narrowed(None, asked)
        for document in (scope, asked, scope | asked, asked | scope, both.metadata or {}, stray):
            parts = map(json.dumps, (document, scope, asked, both.metadata or {}))
            [(expected, actual)] = sql(
                """select d @> scope and d @> asked, d @> merged and d @@ %s::jsonpath
                   from (values (%s::jsonb, %s::jsonb, %s::jsonb, %s::jsonb))
                       as t(d, scope, asked, merged)""",
                both.filter or "true",
                *parts,
            )
            assert actual == expected

    check()
