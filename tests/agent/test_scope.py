"""The model can narrow an agent's scope, and never widen it."""

import pytest
from chat_support import Scripted, call, quoting, search

import ragsql

SCOPES = [
    {"where": "team = 'ops' or team = 'it'"},
    {"metadata": {"team": "ops"}},
    {"filter": 'strict $.team == "ops" || $.team == "it"'},
    {"filter": "$.team == $team", "variables": {"team": "ops"}},
    {"uris": ["ops/a", "ops/b"]},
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
        ({"where": "team = 'hr' or year > 2024"}, {"ops/b"}),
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
