"""Each collection as a model, as OpenAI's own client sees it."""

import openai
import pytest
from chat_support import events

from ragsql import Usage

QUESTION = {"role": "user", "content": "How long do refunds take?"}
ANSWER = "Refunds take 30 days [1]."


@pytest.fixture
def client(rag, serve, mock_server):
    rag.add("refunds.md", "Refunds take 30 days.")
    api = serve(base_url=mock_server.base_url)
    token = api.headers["Authorization"].split()[1]
    return openai.OpenAI(base_url=f"{api.base_url}/v1", api_key=token, max_retries=0)


def reply(client, *messages, stream):
    """Its text, why it ended, and its usage."""
    if not stream:
        whole = client.chat.completions.create(model="default", messages=messages, temperature=1)
        return whole.choices[0].message.content, whole.choices[0].finish_reason, whole.usage
    *chunks, last = client.chat.completions.create(
        model="default", messages=messages, stream=True, stream_options={"include_usage": True}
    )
    choices = [chunk.choices[0] for chunk in chunks]
    assert last.choices == [] and choices[0].delta.role == "assistant"
    return "".join(c.delta.content or "" for c in choices), choices[-1].finish_reason, last.usage


@pytest.mark.parametrize("stream", [False, True])
def test_a_chat_has_its_sources_usage_and_no_false_warning(client, mock_server, stream):
    mock_server.replies, mock_server.usage = [ANSWER, "As I said, 30 days [1]."], Usage(70, 7)
    asked = [{"role": "system", "content": "Be kind."}, QUESTION]
    text, ending, usage = reply(client, *asked, stream=stream)
    requests = len(mock_server.requests) + len(mock_server.form_requests)
    assert (text, ending) == (f"{ANSWER}\n\n[1] `refunds.md:1`", "stop")
    assert (usage.completion_tokens, usage.total_tokens) == (7 * requests, 77 * requests)

    again = {"role": "user", "content": [{"type": "text", "text": "Are you sure?"}]}
    text, *_ = reply(client, *asked, {"role": "assistant", "content": text}, again, stream=stream)
    system, question, answer, _ = (m["content"] for m in mock_server.requests[1]["messages"])
    assert text == "As I said, 30 days [1].\n\n[1] `refunds.md:1`"
    assert system.endswith("Be kind.") and question == QUESTION["content"]
    assert "30 days" in answer and "[1]" not in answer and "refunds.md" not in answer


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("ending", ["length", "content_filter"])
def test_a_cut_answer_says_why(client, mock_server, stream, ending):
    mock_server.replies = [events({"content": "Refunds take"}, finish=ending)]
    assert reply(client, QUESTION, stream=stream)[1] == ending


@pytest.mark.parametrize("stream", [False, True])
def test_a_chat_programs_chore_gets_no_search_and_no_session(client, rag, mock_server, stream):
    mock_server.replies = [title := '{"title": "3 refunds"}']
    task = "### Task:\nName this chat.\n<chat_history>\nUSER: Refunds?\n</chat_history>"
    assert reply(client, {"role": "user", "content": task}, stream=stream)[0] == title
    assert "30 days" not in str(mock_server.requests) and rag.sessions.list() == []


def test_errors_are_the_protocols_own(client, mock_server):
    mock_server.replies = [(500, "Broken")] * 2
    assert [model.id for model in client.models.list()] == [client.models.retrieve("default").id]
    with pytest.raises(openai.NotFoundError):
        client.chat.completions.create(model="nope", messages=[QUESTION])
    with pytest.raises(openai.InternalServerError, match="Broken"):
        reply(client, QUESTION, stream=False)
    with pytest.raises(openai.APIError, match="Broken"):
        reply(client, QUESTION, stream=True)
