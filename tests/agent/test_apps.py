"""An app chooses its agent's tools, prompt and collections."""

import pytest
from chat_support import Scripted, call, quoting

QUESTION = "How long do refunds take?"


@pytest.fixture
def rag(rag):
    rag.add("refunds", "Refunds take 30 days.")
    rag.add("returns", "Refunds need a receipt.", "policies")
    return rag


def search(query: str) -> str:
    """Search the web."""
    return f"The web knows nothing of {query}."


def test_an_agent_has_exactly_the_tools_and_the_prompt_that_it_is_given(rag):
    model = Scripted(call("search", query="tea"), "Nothing.")
    answer = rag.agent(model=model, tools=[search], builtin_tools=[], prompt="Be rude.").ask("Tea?")

    assert [message.content for message in model.prompts[0]] == ["Be rude.", "Tea?"]
    assert list(model.offers[0]) == ["search"]
    assert [result.content for _, result in answer.steps] == ["The web knows nothing of tea."]


def test_with_retrieval_never_only_the_model_starts_a_search(rag):
    model = Scripted("Hello.", call("search", query="refunds"), quoting)
    agent = rag.agent(model=model, retrieval="never", builtin_tools=["search"])
    assert agent.ask("Hi").steps == ()
    assert agent.ask(QUESTION).text == "Refunds take 30 days. [1]"
    assert list(model.offers[0]) == ["search"]


def test_several_collections_are_searched_and_a_resumed_session_keeps_them(rag):
    rag.agent("both", collection=["default", "policies"], model=Scripted("Done.")).ask("Hello")
    model = Scripted(call("sql", query="select count(*) from documents"), "Done.")
    answer = rag.agent("both", model=model, retrieval="always").ask(QUESTION)

    assert {source.collection for source in answer.steps[0][1].sources} == {"default", "policies"}
    assert answer.steps[1][1].artifact == [{"count": 2}]
    assert [turn.status for turn in rag.sessions.get("both").turns] == ["done", "done"]


def test_the_commands_take_several_collections(rag, cli, mock_server):
    mock_server.replies = ["In 30 days, with a receipt [1] [2]."]
    output = cli("ask", QUESTION, "-c", "default", "-c", "policies").output
    assert "] refunds" in output and "] returns" in output
