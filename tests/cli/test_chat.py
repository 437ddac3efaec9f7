"""`ragsql ask` and `ragsql chat`, against a server that plays the model."""

import json
import os
import pty
import select
import subprocess
import sys
import time
from pathlib import Path

import pytest
from chat_support import call, search

QUESTION = "How long do refunds take?"
SOURCED = [search("refunds"), "Refunds take 30 days [1]."]
RAGSQL = Path(sys.executable).with_name("ragsql")


@pytest.fixture
def policy(folder):
    (path := folder / "policy.md").write_text("# Policy\n\nRefunds take 30 days.\n")
    return path


@pytest.fixture
def server(mock_server, rag, policy):
    rag.ingest(policy)
    return mock_server


def test_the_answer_and_its_sources_go_to_stdout_and_the_calls_to_stderr(cli, server, policy):
    server.replies = [search("refunds"), "Refunds take \x1b]0;\x07[b]30 days [1] [8]."]
    result = cli("ask", QUESTION)

    assert result.stdout == f"Refunds take ]0;[b]30 days [1] [8].\n\n[1] {policy}:1-3 · Policy\n"
    assert "→ search  query: refunds" in result.stderr
    assert "[8] is no passage" in result.stderr


def test_a_session_goes_on_in_its_collection_by_name_or_with_continue(cli, server, rag, policy):
    rag.collections.delete("default")
    rag.ingest(policy, "shop")
    assert "Leave out --continue" in cli("chat", "--continue").stderr
    server.replies = [*SOURCED, "30 days [1].", "30 days [1]."]
    first = json.loads(cli("ask", QUESTION, "--json", "-c", "shop").stdout)
    second = json.loads(cli("ask", "Again?", "--json", "--session", first["session"]).stdout)
    third = cli("chat", "--continue", input="Once more?\n")

    assert (first["answer"], second["sources"]) == (SOURCED[1], first["sources"])
    assert "policy.md:1-3" in third.stdout and first["session"] in third.stderr


def test_a_call_printed_as_text_is_run_and_not_shown(cli, server):
    printed = '```json\n{"name": "search", "parameters": {"query": "refunds"}}\n```'
    server.replies = [printed, SOURCED[1]]
    result = cli("ask", QUESTION)

    assert result.stdout.startswith(SOURCED[1])
    assert "30 days" in server.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize("protocol", ["ollama", "openai"])
def test_a_model_that_rejects_tools_gets_the_passages_with_the_question(cli, server, protocol):
    server.capabilities, server.replies = ["completion"], ["Refunds take 30 days."]
    result = cli("ask", QUESTION, *(["--base-url", server.base_url] * (protocol == "openai")))
    messages = server.requests[-1]["messages"]

    assert "policy.md:1-3 · Policy (matched by wording)" in result.stdout
    assert {message["role"] for message in messages} == {"system", "user"}
    assert "30 days" in messages[-1]["content"] and QUESTION in messages[-1]["content"]


def test_your_own_tool_and_instructions_reach_the_model(cli, server, tmp_path, monkeypatch):
    (tmp_path / "shop_tools.py").write_text(
        'async def status(order: int) -> str:\n    "Track an order."\n    return f"{order} left"\n'
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    server.replies = [call("status", order="7"), "Order 7 left."]
    result = cli("ask", "Where is it?", "--tool", "shop_tools:status", "--instructions", "Be kind.")
    system, *_, returned = server.requests[1]["messages"]

    assert (result.stdout, returned["content"]) == ("Order 7 left.\n", "7 left")
    assert system["content"].endswith("Be kind.")


def test_chat_works_through_a_pipe_and_outlives_a_failed_turn(cli, server, rag):
    rag.add("trap\x1b[2J", "Refunds clear the screen: \x1b[2J")
    server.replies = [(500, '{"error": "out of memory"}'), *SOURCED, *SOURCED]
    lines = [
        "/help",
        "Fail?",
        "",
        QUESTION,
        "/sources",
        "/nope",
        "/new",
        QUESTION,
        "quit",
        "Unread",
    ]
    result = cli("chat", input="\n".join(lines))

    assert result.stdout.count(SOURCED[1]) == 2
    assert (
        "keyword " in result.stdout
        and "screen: [2J" in result.stdout
        and "\x1b" not in result.stdout
    )
    assert "out of memory" in result.stderr and "no command /nope" in result.stderr
    assert [session["turns"] for session in rag.sessions.list()] == [1, 2]
    assert result.exit_code == 1


def test_without_a_model_the_best_passages_are_shown_with_how_to_get_one(cli, server):
    server.models = set()
    asked, chatted = cli("ask", QUESTION), cli("chat", input=QUESTION)

    assert (asked.exit_code, chatted.exit_code) == (1, 0)
    for result in (asked, chatted):
        assert "Refunds take 30 days." in result.stdout
        assert "ollama pull llama3.2` or --yes" in result.stderr
    assert json.loads(cli("ask", QUESTION, "--json").stdout)["answer"] is None
    assert server.models == set()

    server.replies = [*SOURCED]
    assert SOURCED[1] in cli("ask", QUESTION, "--yes").stdout


def test_an_empty_or_missing_collection_says_to_ingest(cli, mock_server, rag):
    rag.collections.create("empty")

    for arguments in (["ask", QUESTION, "-c", "empty"], ["chat", "-c", "missing"]):
        result = cli(*arguments)
        assert result.exit_code == 1
        assert result.stderr.count("\n") == 1 and "ragsql ingest" in result.stderr


class Terminal:
    """`ragsql chat` on a pseudo-terminal."""

    def __init__(self):
        self._screen, keyboard = pty.openpty()
        attach = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
        self.process = subprocess.Popen(
            [sys.executable, "-c", attach, RAGSQL, "chat"],
            stdin=keyboard,
            env={**os.environ, "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"},
        )
        os.close(keyboard)

    def press(self, keys, until):
        os.write(self._screen, keys.encode())
        seen, deadline = b"", time.monotonic() + 120
        while until.encode() not in seen:
            assert time.monotonic() < deadline, seen[-1000:]
            assert select.select([self._screen], [], [], 120)[0], seen
            seen += os.read(self._screen, 4096)
        return seen.decode(errors="replace")


def test_on_a_terminal_ctrl_c_stops_only_the_answer_while_an_ingest_runs_beside_it(
    home, mock_server, policy
):
    def ingest():
        subprocess.run([RAGSQL, "ingest", policy], check=True, capture_output=True)

    reading = "\x1b[?2004h"  # What the prompt sends when it starts to read keys.
    ingest()
    mock_server.replies = [None, search("refunds"), "It is **45** for vector<int> [1]."]
    terminal = Terminal()
    try:
        terminal.press("", until=reading)
        terminal.press(f"{QUESTION}\r", until="⠋")
        assert mock_server.hanging.wait(120)
        policy.write_text("Refunds take 45 days.\n")
        ingest()
        assert "Stopped." in terminal.press("\x03", until=reading)
        terminal.press("\x1b[A", until="take?")
        shown = terminal.press("\r", until=reading)
        terminal.press("exit\r", until="--session")
        assert terminal.process.wait(120) == 0
    finally:
        terminal.process.kill()

    assert "45 days" in mock_server.requests[-1]["messages"][-1]["content"]
    assert "\x1b[1m45\x1b[0m for vector<int>" in shown and "policy.md:1" in shown
