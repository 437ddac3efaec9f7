"""What the wrapper around a model adds, and for which models."""

import pytest
from chat_support import Scripted, call, search

from ragsql.agent import extractive
from ragsql.agent.calculator import calculate
from ragsql.agent.coaching import Coached
from ragsql.agent.tools import Tool
from ragsql.models.chat import Message

TOOLS = [Tool(calculate).schema]
ASKED = [Message("system", "Be brief."), Message("user", "Why?")]
FOUND = [
    *ASKED,
    Message("assistant", calls=(search("Why?"),)),
    Message("tool", "So.", tool="search"),
]


@pytest.mark.parametrize("parameters", [None, 8_000_000_000])
def test_a_model_that_is_not_known_to_be_small_gets_no_examples(parameters):
    model = Scripted("Because.")
    assert "".join(Coached(model, parameters).stream(ASKED, TOOLS)) == "Because."
    [[system, question]] = model.prompts
    assert ("Do exact arithmetic" in system.content, question) == (bool(parameters), ASKED[1])


def test_a_prompt_of_the_callers_own_gets_nothing_added():
    list(Coached(model := Scripted("So."), 10**9, is_prompted=False).stream(ASKED, TOOLS))
    assert model.prompts == [ASKED]


def test_a_small_model_gets_examples_and_sees_no_call_that_it_could_not_make():
    list(Coached(model := Scripted("Because."), 3_200_000_000).stream(FOUND, TOOLS))
    [[system, *examples, question]] = model.prompts
    assert question == Message("user", "Result of search: So.\nQuestion: Why?")
    assert {call.name for message in examples for call in message.calls} == {"calculate"}
    assert "Call calculate" in system.content and "search" not in system.content


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("\n<think>Is 1 < 2?</think>Yes.", "Yes."),
        ("<think>Cut off", ""),
        ("<th> is a tag, as is <think>.", "<th> is a tag, as is <think>."),
        ("<", "<"),
    ],
)
def test_thinking_at_the_start_of_the_text_is_left_out(said, shown):
    assert "".join(Coached(Scripted(said), None).stream(FOUND, TOOLS)) == shown


@pytest.mark.parametrize(
    ("parameters", "question", "may"),
    [(1e9, "Why?", False), (1e9, "For 3?", True), (9e9, "Why?", True)],
)
def test_a_small_model_does_sums_only_for_a_question_with_a_figure(parameters, question, may):
    model = Scripted(a_sum := call("calculate", expression="3 * 4"), "So.")
    asked = [FOUND[0], Message("user", question), *FOUND[2:]]
    assert list(Coached(model, parameters).stream(asked, TOOLS)) == [a_sum if may else "So."]
    assert bool(model.offers[-1]) == may


@pytest.mark.parametrize(
    ("question", "reply", "quoted"),
    [
        ("How long do refunds take?", "Refunds are a kind of table.", "take 30 days"),
        ("What about refunds?", "Yes, a gift card is never refunded in cash!", "gift card"),
        ("Who won the regatta in Lima?", "Peru did.", None),
    ],
)
def test_a_tiny_model_only_quotes(rag, mock_server, question, reply, quoted):
    paragraphs = [
        "Refunds take 30 days.",
        "Keep the receipt safe. " * 20,
        "A gift card is never refunded in cash.",
    ]
    rag.add("shop.md", "\n\n".join(["# Refunds", *paragraphs]))
    mock_server.listing = {"data": [{"id": "llama3.2", "meta": {"n_params": 360_000_000}}]}
    mock_server.replies = [reply]
    answer = rag.agent(base_url=mock_server.base_url).ask(question)

    if quoted:
        lead, _, quote = answer.text.partition("\n\n> ")
        assert lead == "The documents say [1]:" and quote in paragraphs and quoted in quote
    else:
        assert answer.text == extractive.NOTHING
    assert extractive.ONLY_QUOTES.text in answer.warnings and not mock_server.form_requests
