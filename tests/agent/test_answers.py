"""What comes with an answer, wherever it goes: its marks, warnings, queries, usage and value."""

import asyncio
import json
from datetime import date

import pytest
from chat_support import Scripted, call, events, quoting, search
from files import docx, write
from pydantic import BaseModel

import ragsql
from ragsql import Answer, Retraction, Source, ToolResult, Usage
from ragsql.agent.passages import render
from ragsql.cli import answers
from ragsql.models.chat import FILTERED
from ragsql.serve.web import completions, rendering

QUESTION = "How long do refunds take?"
INVENTED = "Not in any passage or tool result: 7."
QUERY = "select count(*) from refunds"


class Terms(BaseModel):
    days: int | None
    steps: list[int] = []


@pytest.fixture
def rag(rag):
    rag.add("refunds.md", "Refunds take 30 days.")
    rag.add("travel.md", "The hotel limit is $140 per night.")
    return rag


def count() -> ToolResult:
    """Count the refunds."""
    sources = (Source(9, "refunds.md", None, None, None, None, None, "count: 40", 0, query=QUERY),)
    return ToolResult(render(sources), sources=sources, warnings=("Two rows had no date.",))


def test_a_mark_and_its_warning_are_stored_exported_withheld_and_erased(rag, cli, sql):
    answer = rag.agent("s", model=Scripted("Refunds take 7 days [1].")).ask(QUESTION)
    shown = cli("sessions", "show", "s").stdout

    assert (answer.text, answer.warnings) == ("Refunds take 7 (unverified) days [1].", (INVENTED,))
    assert answer.text in shown and INVENTED in shown
    assert rag.sessions.get("s").to_dict()["turns"][0]["warnings"] == [INVENTED]
    rag.documents.delete("refunds.md")
    assert rag.sessions.get("s").turns[0].warnings == []
    rag.drain()
    assert not sql("select 1 from ragsql._turns where warnings <> '[]'")


def test_a_retracted_draft_is_no_part_of_the_answer(rag):
    model = Scripted("It is 7 days.", "Refunds take 30 days [1].")
    answer = rag.agent(model=model).ask(QUESTION)

    assert (answer.text, answer.warnings) == ("Refunds take 30 days [1].", ())
    assert answer.usage.requests == len(model.prompts) + len(model.form_prompts)


def test_a_terminal_erases_a_retracted_draft(capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    said = ["Draft\n\nIt is", Retraction("Again."), "Final", Answer("Final", (), "s")]
    answers.show(event for event in said)
    draft, erased, final = capsys.readouterr().out.partition("\x1b[2A\x1b[J")

    assert erased and "Draft" in draft and "Final" in final and "It is" not in final


def test_a_query_is_shown_with_its_source_though_the_model_does_not_cite_it(rag):
    answer = rag.agent("s", model=Scripted(call("count"), "Many."), tools=[count]).ask(QUESTION)

    assert [source.query for source in answer.sources] == [QUERY]
    assert answer.warnings == ("Two rows had no date.",)
    assert QUERY in rag.sessions.get("s").to_markdown() and QUERY in completions._notes(answer)


def test_a_cut_is_a_warning_and_usage_is_of_one_turn(rag, cli, mock_server):
    cut = events(
        {"content": "Refunds take 30 days [1]"}, finish="content_filter", usage=Usage(9, 4)
    )
    mock_server.replies = [cut, cut]
    agent = rag.agent("s", base_url=mock_server.base_url)
    _, answer = agent.ask(QUESTION), agent.ask(QUESTION)

    assert (answer.usage.prompt_tokens, answer.usage.reply_tokens) == (9, 4)
    assert answer.warnings == (FILTERED.text,)
    assert FILTERED.text in cli("sessions", "show", "s").stdout


def test_a_number_that_a_failed_turn_took_is_not_used_again(rag):
    agent = rag.agent(model=Scripted(OSError(), quoting), retrieval="always")
    with pytest.raises(OSError):
        agent.ask(QUESTION)

    assert agent.ask("What is the hotel limit?").sources[0].number > 1


def test_a_value_comes_in_the_schema_with_its_sources(rag):
    model = Scripted(search("refunds"), '```json\n{"days": 30, "steps": [30]}\n```')
    answer = rag.agent(model=model).ask(QUESTION, schema=Terms)

    assert (answer.value, answer.warnings) == (Terms(days=30, steps=[30]), ())
    assert [source.uri for source in answer.sources] == ["refunds.md"]
    assert Terms(**json.loads(answer.text)) == answer.value


def test_an_invented_figure_is_marked_in_the_text_and_left_out_of_the_value(rag, url):
    async def ask():
        async with await ragsql.connect_async(url) as client:
            model = Scripted("A week.", forms={"days": 7})
            return await client.agent(model=model).ask(QUESTION, schema=Terms)

    answer = asyncio.run(ask())

    assert answer.value == Terms(days=None)
    assert "7 (unverified)" in answer.text and INVENTED in answer.warnings


def test_no_invented_figure_reaches_a_value_unmarked(rag):
    class Found(BaseModel):
        days: list[int | None]
        said: str
        since: date | None = None

    def ask(**given):
        return rag.agent(model=Scripted("A week.", forms=given)).ask(QUESTION, schema=Found).value

    assert ask(days=[30, 7], said='"a": 7') == Found(days=[30, None], said='"a": 7 (unverified)')
    assert ask(days=[], said="", since="1987-06-05") == Found(days=[], said="")
    with pytest.raises(ragsql.Error, match="Allow None"):
        ask(days=[], said="In 7 days", since="1987-06-05")


def test_an_answer_from_a_file_that_can_no_longer_be_read_says_so(rag, folder):
    rag.ingest(write(folder, {"a.docx": docx("Otters hold hands.")}))
    rag.ingest(write(folder, {"a.docx": "junk"}))
    [warning] = rag.agent(model=Scripted(quoting)).ask("What do otters hold?").warnings
    assert warning.startswith("a.docx may be out of date: ")


def test_a_reply_that_twice_does_not_fit_is_an_error(rag):
    agent = rag.agent("s", model=Scripted("A month.", forms={"days": "many"}))

    with pytest.raises(ragsql.Error, match="does not fit Terms: days"):
        agent.ask(QUESTION, schema=Terms)
    with pytest.raises(ragsql.UsageError, match="pydantic"):
        agent.ask(QUESTION, schema=dict)
    assert [turn.status for turn in rag.sessions.get("s").turns] == ["failed"]


def test_the_page_is_told_what_is_a_citation():
    sources = [{"number": n, "cited": True, "content": "argv[1]"} for n in (1, 2)]

    assert rendering.answer("argv[1], `[2]` <cite>1</cite> [Source 1-2]", sources) == (
        "<p>argv[1], <code>[2]</code> &lt;cite&gt;1&lt;/cite&gt; <cite>1</cite><cite>2</cite></p>\n"
    )


def test_a_command_at_the_prompt_never_goes_to_the_model(rag, cli, mock_server):
    mock_server.replies = ["Refunds take 30 days [1]."]
    result = cli("chat", input=f"{QUESTION}\n/open 1\n/open 9\n/shut 1\n")

    assert "refunds.md has no file or web address" in result.stderr
    assert "no such source" in result.stderr and "no command /shut" in result.stderr
    assert len(mock_server.requests) == 1
