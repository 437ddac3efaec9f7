"""A real model on a real Ollama."""

import json
import re
import subprocess
from contextlib import suppress
from importlib.resources import files

import httpx
import ollama
import pytest
from chat_support import SMALL_MODEL, free_address
from embedding_support import eventually
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from ragsql.agent.calculator import calculate
from ragsql.agent.tools import Tool
from ragsql.agent.window import tokens
from ragsql.local import conda, ollama_server
from ragsql.models.chat import Echo, Message, ToolCall
from ragsql.models.chat.ollama_chat import OllamaChat
from ragsql.models.chat.openai_chat import OpenAIChat

pytestmark = [pytest.mark.ollama, pytest.mark.xdist_group("ollama")]

QUESTION = "How long do refunds take?"


@pytest.fixture
def tokenizer():
    return Tokenizer.from_file(hf_hub_download(SMALL_MODEL.removeprefix("hf:"), "tokenizer.json"))


@pytest.fixture
def llama_cpp(real_model):
    """conda-forge's server, on the file that Ollama made of the small model."""
    program = conda.install("llama.cpp", "llama.cpp[build=cpu*]") / "llama-server"
    weights = re.search(r"(?m)^FROM (/.*)", ollama_server.client().show(real_model).modelfile)[1]
    host, port = free_address().split(":")
    line = [program, "-m", weights, "--host", host, "--port", port, "--threads", "1"]

    def is_ready():
        assert server.poll() is None
        with suppress(httpx.TransportError):
            return httpx.get(f"http://{host}:{port}/health", trust_env=False).is_success

    with subprocess.Popen([*line, "--chat-template", "chatml", "--ctx-size", "4096"]) as server:
        try:
            eventually(is_ready)
            yield f"http://{host}:{port}/v1"
        finally:
            server.kill()


@pytest.mark.parametrize("protocol", ["ollama", "openai", "llama.cpp"])
def test_editing_a_file_changes_a_real_models_answer(
    cli, folder, real_model, real_ollama, protocol, request
):
    via = ["--option", "temperature=0"]
    if protocol == "openai":
        via += ["--base-url", f"http://{real_ollama}/v1"]
    elif protocol == "llama.cpp":
        via += ["--base-url", request.getfixturevalue("llama_cpp")]
    for days, not_days in (("30", "45"), ("45", "30")):
        (folder / "policy.md").write_text(f"# Policy\n\nRefunds take {days} days.\n")
        cli("ingest", folder)
        answer = json.loads(cli("ask", QUESTION, "--model", real_model, "--json", *via).stdout)

        assert days in answer["answer"] and not_days not in answer["answer"]
        assert [source["uri"] for source in answer["sources"]] == [str(folder / "policy.md")]


def test_a_real_model_writes_questions_that_find_their_documents(cli, rag, tmp_path, real_model):
    rag.add("refunds", "A refund goes back to the card that paid, within 30 days of the return.")
    rag.add("parking", "Visitors park their cars behind the warehouse. Bicycle stands are free.")
    rag.add("backups", "The order database is backed up every night, and kept for a month.")
    model = "--model", real_model, "--option", "temperature=0"
    result = cli("eval", tmp_path / "new.csv", "--generate", 3, *model, "--json")
    questions = json.loads(result.stdout)["reranked"]["questions"]

    assert {each["origin"] for each in questions} == {"model-labelled (small)"}
    assert 2 * sum(each["rank"] == 1 for each in questions) >= len(questions)


def test_an_imported_model_cuts_text_as_its_own_tokenizer_does(real_model, tokenizer):
    text = '{"name": "search", "query": "it\'s"} costs $4 [1]'
    reply = ollama_server.client().generate(real_model, text, raw=True, options={"num_predict": 1})

    assert reply.prompt_eval_count == len(tokenizer.encode(text))


def test_the_estimate_of_tokens_is_on_the_high_side(tokenizer):
    code = files("ragsql.agent").joinpath("loop.py").read_text()
    texts = (
        code,
        QUESTION * 9,
        "1,20.5;" * 9,
        "我们使用数据库保存文档",
        "Возврат занимает месяц",
    )

    assert [text for text in texts if tokens(text) < len(tokenizer.encode(text))] == []


@pytest.mark.parametrize("protocol", ["ollama", "openai"])
def test_the_template_for_tools_yields_a_call_that_ollama_parses(real_model, real_ollama, protocol):
    client = ollama_server.client()
    template = files("ragsql.local").joinpath("chatml_tools.gotmpl").read_text()
    client.create("caller", from_=real_model, template=template)
    if protocol == "openai":
        model = OpenAIChat(f"http://{real_ollama}/v1", "caller", None, 300, {"temperature": 0})
    else:
        model = OllamaChat(client, "caller", 4096)
    # The small model copies a pattern where it would not follow a rule.
    prompt = []
    for sum_ in ("2 + 3", "4 * 5", "9 - 1"):
        request = ToolCall("calculate", {"expression": sum_})
        prompt += [
            Message("user", f"Calculate {sum_}"),
            Message(
                "assistant", calls=(request,), echo=Echo(f"caller at {real_ollama}", {}, ({},))
            ),
            Message("tool", calculate(sum_), tool="calculate"),
            Message("assistant", "Done."),
        ]
    reply = model.stream([*prompt, Message("user", "Calculate 6 * 7")], [Tool(calculate).schema])

    assert next(reply) == ToolCall("calculate", {"expression": "6 * 7"})


# Like llama3.2's, it shows the tools only if the last message is the user's, and as Go prints them.
FORGETFUL = """{{ .System }}
{{- range $i, $m := .Messages }}
{{- if and $.Tools (eq .Role "user") (eq (len (slice $.Messages $i)) 1) }}
{{ range $.Tools }}{{ . }}{{ end }}
{{- end }}
{{- if ne .Role "system" }}
{{ .Role }}: {{ .Content }}{{ range .ToolCalls }}{"name": "{{ .Function.Name }}"}{{ end }}
{{- end }}{{ end }}"""


def test_a_template_that_forgets_the_tools_still_shows_them(rag, real_model, monkeypatch):
    def order_status(order: int) -> str:
        """Look up where an order is."""

    def render_only(client, model, messages, tools, **request):
        body = {"model": model, "messages": messages, "tools": tools, **request, "stream": False}
        reply = client._client.post("/api/chat", json=body | {"_debug_render_only": True}).json()
        rendered.append(reply["_debug_info"]["rendered_template"])
        yield ollama.ChatResponse(message={"role": "assistant", "content": "Done."}, done=True)

    rendered = []
    monkeypatch.setattr("ragsql.agent.coaching.SMALL", 0)  # llama3.2 is not small.
    ollama_server.client().create("forgetful", from_=real_model, template=FORGETFUL)
    monkeypatch.setattr(ollama.Client, "chat", render_only)
    rag.add("refunds", "Refunds take 30 days.")
    rag.agent(model="forgetful", tools=[order_status]).ask(QUESTION)

    assert rendered[0].endswith("Refunds take 30 days.</passage>")
    assert "order_status: Look up where an order is.\n- order (integer)\n" in rendered[0]
