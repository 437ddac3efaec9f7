"""What particular servers send, and what they insist on. Mocks play them."""

import json
import time

import pytest
from chat_support import call, events, free_address, search

import ragsql
from ragsql.models.chat import Message, ToolCall
from ragsql.models.chat.openai_chat import OpenAIChat

QUESTION = "How long do refunds take?"
SIGNED = {"extra_content": {"google": {"thought_signature": "c2ln"}}}


@pytest.fixture
def ask(rag, mock_server):
    rag.add("refunds.md", "Refunds take 30 days.")

    def run(*replies, base_url=mock_server.base_url, **options):
        mock_server.replies = list(replies)
        return rag.agent("s", base_url=base_url, **options).ask(QUESTION)

    return run


def piece(name, index=0, **more):
    return {"index": index, "function": {"name": name, "arguments": '{"query": "a"}'}} | more


def pieces(mock_server, reply):
    mock_server.replies = [reply]
    model = OpenAIChat(mock_server.base_url, "llama3.2", None, 60)
    return list(model.stream([Message("user", "Hi")], []))


def test_a_models_own_calls_go_back_as_they_came_and_no_other_call_is_sent(ask, mock_server):
    calls = [piece("search", id="first", **SIGNED), piece("search", 1)]
    thought = [{"reasoning_content": "Let me "}, {"reasoning_content": "look."}]
    answer = ask(events(*thought, {"tool_calls": calls}), "30 days [1].")
    ask("Still 30 days [1].")  # From the stored session.

    assert answer.text == "30 days [1]."
    for request in mock_server.requests[1:]:
        _, question, own, *results = request["messages"][:5]
        assert "30 days" in question["content"] and QUESTION in question["content"]
        assert own["reasoning_content"] == "Let me look."
        assert own["tool_calls"][0].items() >= {"id": "first", **SIGNED}.items()
        ids = [result["tool_call_id"] for result in results]
        assert ids == [made["id"] for made in own["tool_calls"]] and ids[0] != ids[1]

    mock_server.models.add("other")
    ask("30 days [1].", model="other")
    assert all(m.keys() == {"role", "content"} for m in mock_server.requests[-1]["messages"])


def test_only_the_parameters_that_the_user_chose_are_sent(ask, cli, mock_server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-for-this-server")
    ask("Hi")
    assert mock_server.requests[0].keys() == {
        "model",
        "messages",
        "stream",
        "stream_options",
        "tools",
    }
    assert mock_server.authorization is None

    mock_server.replies = ["Hi", "Hi"]
    chosen = ["--option", "reasoning_effort=none", "--option", "temperature=0.5"]
    cli("ask", QUESTION, "--base-url", mock_server.base_url, *chosen)
    cli("ask", QUESTION, *chosen)
    *_, openai, ollama = mock_server.requests
    assert (openai["reasoning_effort"], openai["temperature"]) == ("none", 0.5)
    assert (ollama["think"], ollama["options"]["temperature"]) == (False, 0.5)
    assert "KEY=VALUE" in cli("ask", QUESTION, "--option", "none").stderr


def test_a_refusal_that_an_option_would_mend_names_it(ask):
    refusal = "Function tools with reasoning_effort are not supported. Set it to 'none'."
    with pytest.raises(ragsql.Error, match="--option reasoning_effort=none"):
        ask((400, refusal))
    with pytest.raises(ragsql.Error, match="Check --option temperature"):
        ask((400, "`temperature` is deprecated for this model."), options={"temperature": 0})


@pytest.mark.parametrize("ids", [({}, {}), ({"id": "a"}, {"id": "b"})])
def test_parallel_calls_may_share_an_index(mock_server, ids):
    reply = events(*({"tool_calls": [piece("search", **id)]} for id in ids))
    assert [p for p in pieces(mock_server, reply) if isinstance(p, ToolCall)] == [search("a")] * 2


def test_content_may_be_a_list_with_thinking_in_it(mock_server):
    parts = [{"type": "thinking", "thinking": [{"text": "Hm."}]}, {"type": "text", "text": "Hi"}]
    assert pieces(mock_server, events({"content": parts})) == ["Hi"]


def test_a_model_that_never_stops_is_cut_short(mock_server):
    *texts, notice = pieces(mock_server, events(*[{"content": "again " * 100}] * 100))
    assert len(texts) < 100 and "length limit" in notice.text


def test_ollama_is_asked_to_set_thinking_apart_and_gets_it_back(ask, mock_server):
    mock_server.capabilities.append("thinking")
    made = {"function": {"name": "calculate", "arguments": {"expression": "1 + 1"}}}
    message = {"role": "assistant", "thinking": "Hm.", "tool_calls": [made]}
    answer = ask(json.dumps({"message": message, "done": True}).encode(), "2", base_url=None)

    assert (answer.text, answer.steps[-1][0]) == ("2", call("calculate", expression="1 + 1"))
    assert mock_server.requests[1]["think"] is True
    assert mock_server.requests[1]["messages"][-2]["thinking"] == "Hm."


def test_a_busy_server_is_given_the_time_that_it_asks_for(ask, monkeypatch):
    monkeypatch.setattr(time, "sleep", (waits := []).append)
    assert ask((429, "Slow down", ("Retry-After", "40")), "Hi").text == "Hi"
    assert sum(waits) == pytest.approx(40)
    with pytest.raises(ragsql.UnavailableError, match="later"):
        ask((429, "Tomorrow", ("Retry-After", "86400")))


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "ALL_PROXY"])
@pytest.mark.parametrize("scheme", ["http", "socks5", "socks"])
def test_no_proxy_stands_before_a_server_on_this_machine(ask, monkeypatch, variable, scheme):
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.delenv("no_proxy", raising=False)
    monkeypatch.setenv(variable, f"{scheme}://{free_address()}")
    assert ask("Hi").text == ask("Hi", base_url=None).text == "Hi"


def test_an_address_keeps_its_query(ask, mock_server):
    ask("Hi", base_url=f"{mock_server.base_url}/?api-version=2026")
    assert mock_server.paths == ["/v1/chat/completions?api-version=2026"]
