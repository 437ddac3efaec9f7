"""Finding a model server and talking to it, when it behaves and when it does not."""

import pytest
from chat_support import free_address, search

from ragsql.errors import Error, NoModelError, UnavailableError, UsageError
from ragsql.local import importing, ollama_server
from ragsql.models.chat import CUT_SHORT, Message, ToolsRefusedError
from ragsql.models.chat.ollama_chat import OllamaChat
from ragsql.models.chat.openai_chat import OpenAIChat

HELLO = [Message("user", "Hello")]
KEY = "key-for-the-test"


@pytest.fixture(params=["ollama", "openai"])
def connect(request, mock_server):
    def model(timeout=60):
        if request.param == "openai":
            return OpenAIChat(mock_server.base_url, "llama3.2", None, timeout)
        return OllamaChat(ollama_server.client(timeout), "llama3.2")

    return model


def test_text_and_calls_come_through_either_protocol(connect, mock_server):
    mock_server.replies = ["Hi", search("a b")]

    assert [next(connect().stream(HELLO, [])) for _ in range(2)] == ["Hi", search("a b")]


def test_a_stream_that_just_stops_is_an_error(connect, mock_server):
    model = connect()
    mock_server.replies = [
        b'data: {"choices": [{"delta": {"content": "Hi"}}]}\n\n'
        if isinstance(model, OpenAIChat)
        else b'{"message": {"role": "assistant", "content": "Hi"}, "done": false}\n'
    ]
    with pytest.raises(UnavailableError, match="broke off"):
        list(model.stream(HELLO, []))


def test_a_silent_server_times_out(connect, mock_server):
    mock_server.replies = [None]

    with pytest.raises(UnavailableError, match="--timeout"):
        list(connect(timeout=0.5).stream(HELLO, []))


@pytest.mark.parametrize(
    "reply",
    [
        *(b"<html>Welcome</html>", b"null\n", b"[1,2]\n", (502, "Down")),
        *(b"data: {\n\n", b"data: null\n\n", b"data: [1,2]\n\n", b'data: {"error": "x"}\n\n'),
    ],
)
def test_nonsense_from_the_server_is_a_plain_error(connect, mock_server, reply):
    mock_server.replies = [reply]

    with pytest.raises(Error, match="Check"):
        list(connect().stream(HELLO, []))


def test_ollama_is_given_the_context_within_the_models_limit_and_a_cut_is_told(mock_server):
    mock_server.replies = [b'{"message": {"role": "a"}, "done": true, "done_reason": "length"}\n']
    model = OllamaChat(ollama_server.client(), "llama3.2", context=100_000)

    assert list(model.stream(HELLO, [])) == [CUT_SHORT]
    assert mock_server.requests[0]["options"] == {
        "num_ctx": 6000,
        "num_predict": 1500,
        "temperature": 0,
    }


def test_an_embedding_model_is_refused_for_chat(mock_server):
    mock_server.capabilities = ["embedding"]

    with pytest.raises(UsageError, match="not a chat model"):
        OllamaChat(ollama_server.client(), "llama3.2")


def test_the_key_is_sent_but_never_stored_or_printed(cli, rag, sql, mock_server, monkeypatch):
    rag.add("refunds.md", "Refunds take 30 days.")
    monkeypatch.setenv("RAGSQL_API_KEY", KEY)
    mock_server.replies = [(401, f"bad key {KEY[:-2]}"), (500, f"no luck with {KEY}")]
    printed = "".join(cli("ask", "Hi", "--base-url", mock_server.base_url).output for _ in range(2))

    assert mock_server.authorization == f"Bearer {KEY}"
    assert "Set RAGSQL_API_KEY" in printed and "no luck" in printed
    assert KEY[:-2] not in printed + str(sql("select * from ragsql.sessions"))


def test_a_base_url_that_is_wrong_or_dead_names_the_flag():
    for url in ("localhost/v1", f"http://{free_address()}/v1"):
        with pytest.raises(Error, match="--base-url"):
            list(OpenAIChat(url, "any", None, 60).stream(HELLO, []))


def test_a_server_that_is_still_starting_is_waited_for(mock_server, tmp_path, monkeypatch):
    monkeypatch.setenv("RAGSQL_HOME", str(tmp_path))
    mock_server.unready = 4

    assert ollama_server.has_model(ollama_server.client(), "llama3.2")
    assert mock_server.unready < 0 and not (tmp_path / "ollama.pid").exists()


def test_the_installed_ollama_is_preferred_and_its_failure_points_to_the_log(tmp_path, monkeypatch):
    (tmp_path / "ollama").write_text('#!/bin/sh\necho "mine: $1"\nexit 1\n')
    (tmp_path / "ollama").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("RAGSQL_HOME", str(tmp_path))
    monkeypatch.setenv("OLLAMA_HOST", free_address())

    with pytest.raises(UnavailableError, match=r"ollama\.log"):
        ollama_server.client()
    assert (tmp_path / "ollama.log").read_text() == "mine: serve\n"


def test_a_bad_ollama_host_says_how_to_write_it(mock_server, monkeypatch):
    for host in ("127.0.0.1:port", mock_server.base_url):
        monkeypatch.setenv("OLLAMA_HOST", host)
        with pytest.raises(Error, match="HOST:PORT"):
            ollama_server.client()


def test_a_missing_model_is_downloaded_only_with_consent(mock_server):
    client, asked = ollama_server.client(), []
    with pytest.raises(NoModelError, match="ollama pull qwen3"):
        ollama_server.ensure_model(client, "qwen3", asked.append)

    assert "Download qwen3" in asked[0] and "qwen3" not in mock_server.models
    assert ollama_server.ensure_model(client, "qwen3", download=True) in mock_server.models


def test_a_repository_without_safetensors_is_refused(mock_server, monkeypatch):
    monkeypatch.setattr("huggingface_hub.list_repo_files", lambda _: ["README.md", "model.gguf"])
    with pytest.raises(NoModelError, match="hf:org/packed holds no model"):
        ollama_server.ensure_model(ollama_server.client(), "hf:org/packed")


def test_a_folder_without_whole_weights_is_refused_and_new_weights_get_a_new_name(
    mock_server, tmp_path
):
    client, before = ollama_server.client(), importing.alias(str(tmp_path))
    with pytest.raises(NoModelError, match="holds no model"):
        ollama_server.ensure_model(client, str(tmp_path))

    (tmp_path / "model.safetensors").write_text("cut off")
    (tmp_path / "tokenizer_config.json").write_text('{"eos_token": "<|im_start|>"}')
    with pytest.raises(NoModelError, match="files are whole"):
        ollama_server.ensure_model(client, str(tmp_path))
    assert importing.alias(str(tmp_path)) != before


def test_a_call_that_the_server_could_not_parse_does_not_turn_tools_off(connect, mock_server):
    mock_server.replies = [(500, '{"error": "error parsing tool call"}')]
    with pytest.raises(Error) as caught:
        list(connect().stream(HELLO, [{"type": "function", "function": {"name": "search"}}]))
    assert not isinstance(caught.value, ToolsRefusedError)


@pytest.mark.parametrize(
    ("listing", "parameters", "context"),
    [
        ({"data": [{"id": "a.gguf", "meta": {"n_params": 2000, "n_ctx": 2048}}]}, 2000, 2048),
        ({"data": [{"id": "a"}, {"id": "llama3.2", "meta": {"n_ctx": 10**6}}]}, None, 8192),
        ({"data": [{"id": "a", "meta": {"n_params": 7}}, {"id": "b"}]}, None, 4096),
        ({"data": [{"id": "llama3.2", "meta": {"n_params": "2B"}}]}, None, 4096),
        (["llama3.2"], None, 4096),
        (None, None, 4096),
    ],
)
def test_a_server_may_tell_a_models_size_and_context(mock_server, listing, parameters, context):
    mock_server.listing, mock_server.replies = listing, ["Hi"]
    model = OpenAIChat(mock_server.base_url, "llama3.2", None, 60)
    list(model.stream(HELLO, []))

    assert (model.parameters, model.context) == (parameters, context)
    assert mock_server.requests[0].get("temperature") == (None if context == 4096 else 0)
