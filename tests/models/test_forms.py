"""Replies in a schema, and what they cost, over either protocol."""

import pytest
from chat_support import Scripted, events
from pydantic import BaseModel

from ragsql.agent.forms import filled
from ragsql.agent.metering import Metered
from ragsql.local import ollama_server
from ragsql.models.chat import CUT_SHORT, FILTERED, Message, Usage
from ragsql.models.chat.ollama_chat import OllamaChat
from ragsql.models.chat.openai_chat import OpenAIChat

HELLO = [Message("user", "Hello")]


class Period(BaseModel):
    days: int


@pytest.fixture
def openai(mock_server):
    return OpenAIChat(mock_server.base_url, "llama3.2", None, 60)


@pytest.fixture
def ollama(mock_server):
    mock_server.capabilities.append("thinking")
    return OllamaChat(ollama_server.client(60), "llama3.2", options={"think": "max"})


@pytest.mark.parametrize("protocol", ["ollama", "openai"])
def test_a_form_is_filled_and_counted_with_other_requests(protocol, request, mock_server):
    model = Metered(request.getfixturevalue(protocol))
    mock_server.forms, mock_server.replies, mock_server.usage = {"days": 3}, ["Hi"], Usage(10, 2)

    assert filled(model, HELLO, Period) == Period(days=3)
    assert list(model.stream(HELLO, [])) == ["Hi"]
    assert model.usage == Usage(20, 4, 2)


def test_ollama_thinks_as_hard_as_it_is_told_but_not_for_a_form(ollama, mock_server):
    mock_server.replies = ["Hi"]
    filled(ollama, HELLO, Period)
    list(ollama.stream(HELLO, []))

    assert [r["think"] for r in mock_server.form_requests + mock_server.requests] == [False, "max"]


@pytest.mark.parametrize("reply", ["No.", "", '{"days": "many"}', '{"days": 3' + " " * 3000 + "}"])
def test_a_reply_that_does_not_fit_or_runs_on_fills_nothing(reply):
    assert filled(Scripted(forms=reply), HELLO, Period) is None


@pytest.mark.parametrize("wrapping", ["```json\n{}\n```", "Here it is: {} Anything else?"])
def test_a_form_is_found_in_a_fence_or_a_remark(wrapping):
    assert filled(Scripted(forms=wrapping.format('{"days": 3}')), HELLO, Period) == Period(days=3)


@pytest.mark.parametrize("refusal", ["unknown parameter {}", "invalid request"])
def test_what_a_strict_server_refuses_is_asked_for_only_once(openai, mock_server, refusal):
    mock_server.unknown, mock_server.refusal = {"response_format", "stream_options"}, refusal
    mock_server.replies = ['{"days": 3}'] * 2

    assert [filled(openai, HELLO, Period) for _ in range(2)] == [Period(days=3)] * 2
    assert mock_server.refused == 2
    assert '"days"' in mock_server.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize(("finish", "end"), [("length", CUT_SHORT), ("content_filter", FILTERED)])
def test_a_reply_that_the_server_ends_says_so(openai, mock_server, finish, end):
    mock_server.replies = [events({"content": "Hi"}, finish=finish)]

    assert list(openai.stream(HELLO, [])) == ["Hi", end]


def test_a_signed_block_of_reasoning_that_comes_in_parts_goes_back_whole(openai, mock_server):
    block = {"type": "reasoning.text", "index": 0}
    sealed = {"type": "reasoning.encrypted", "index": 1, "data": "x"}
    parts = [block | {"text": "Let me "}, block | {"text": "see."}, block | {"signature": "s"}]
    deltas = [{"reasoning_details": [part]} for part in [*parts, sealed]]
    mock_server.replies = [events(*deltas, {"content": "Hi"}), "Bye"]

    text, echo = openai.stream(HELLO, [])
    list(openai.stream([*HELLO, Message("assistant", text, echo=echo), *HELLO], []))

    assert mock_server.requests[1]["messages"][1]["reasoning_details"] == [
        block | {"text": "Let me see.", "signature": "s"},
        sealed,
    ]
