"""Questions about whole documents: summaries, and lists of files."""

import os
import re
from datetime import date, timedelta

import pytest
from chat_support import Scripted, call
from files import write

from ragsql.agent.window import size


def chapters(count):
    return "".join(
        f"# Chapter {n}\n\n" + f"Line {n} of the plan. " * 20 + "\n\n" for n in range(count)
    )


@pytest.fixture
def rag(rag, folder):
    write(
        folder,
        {
            "Annual Report.md": chapters(3),
            "report.md": "The report on otters.",
            "long.md": chapters(40) + "# Last\n\nHerons wade in the marsh.",
            "a/notes.md": "Otters swim.",
            "b/notes.md": "Beavers build.",
        },
    )
    for file in folder.rglob("*.md"):
        os.utime(file, None if file.name == "report.md" else (1e9, 1e9))
    rag.ingest(folder, uri_prefix="")
    return rag


def test_a_named_document_is_read_whole_and_alone_with_no_call_by_the_model(rag):
    answer = rag.agent(model=Scripted("A plan [1].")).ask("Fasse annual report.md zusammen")
    [(_, result)] = answer.steps

    assert [(s.uri, s.heading) for s in result.sources] == [
        ("Annual Report.md", f"Chapter {n}") for n in range(3)
    ]
    assert answer.warnings == ()


@pytest.mark.parametrize("context", [3000, 4096, 8192])
def test_a_long_document_is_read_in_parts_and_all_of_it_reaches_the_model(rag, context):
    def noting(prompt):
        return " ".join(dict.fromkeys(re.findall(r"Herons|Chapter \d*0\b", prompt[-1].content)))

    model = Scripted(noting, context=context, forms={"wants": "summary", "of": []})
    *events, answer = rag.agent(model=model).stream("Summarise long.md")
    sent = "".join(prompt[-1].content for prompt in model.prompts)

    assert all(f"Line {n} of the plan" in sent for n in range(40))
    assert answer.text == "Chapter 0 Chapter 10 Chapter 20 Chapter 30 Herons"
    assert all(size(prompt) <= context * 3 / 4 for prompt in model.prompts)
    assert events[0].text.startswith("Reading long.md: part 1 of")
    assert not any("saw" in warning for warning in answer.warnings)


def test_a_model_that_reads_only_a_part_is_said_to(rag):
    model = Scripted(call("read", document="long.md"), "A plan [1].")
    answer = rag.agent(model=model, retrieval="never").ask("Summarise the long one")
    seen = len(answer.steps[0][1].sources)
    assert answer.warnings == (f"The model saw {seen} of the 41 passages of long.md.",)


@pytest.mark.parametrize(
    ("question", "uris"),
    [
        ("Compare report.md and b/notes.md", ["report.md", "b/notes.md"]),
        ("Annual Report.md, or REPORT.MD?", ["Annual Report.md", "report.md"]),
        ("What is in notes.md?", ["a/notes.md", "b/notes.md"]),
    ],
)
def test_every_file_that_a_question_names_is_read(rag, question, uris):
    answer = rag.agent(model=Scripted("Done.")).ask(question)
    assert sorted(made.arguments["document"] for made, _ in answer.steps) == sorted(uris)


def test_code_lists_what_differs_between_two_versions(rag):
    for name, rent, more in (("v1.md", 900, ""), ("v2.md", 950, " No pets.")):
        rag.add(name, f"This is a lease. The rent is {rent}. Pay monthly. Be quiet.{more}")
    rag.agent(model=(model := Scripted("Done."))).ask("What changed from v1.md to v2.md?")
    assert model.prompts[0][-1].content.endswith(
        '- v1.md has "The rent is 900." v2.md has "The rent is 950."\n'
        '- v2.md has "No pets." v1.md lacks that.</passage>\nFrom 900 to 950 is 50 more.'
    )


def test_a_question_on_a_long_document_finds_its_place_in_it(rag):
    answer = rag.agent(model=Scripted("Marsh [1].")).ask("Where do herons wade, in long.md?")

    assert [source.heading for source in answer.sources] == ["Last"]


def test_files_are_listed_by_their_words_and_by_their_age(rag):
    last_week = str(date.today() - timedelta(7))
    calls = [call("list_documents", words="otter"), call("list_documents", since=last_week)]
    answer = rag.agent(model=Scripted(calls, "See report.md.")).ask("Which files?")

    assert [{hit["uri"] for hit in result.artifact} for _, result in answer.steps[1:]] == [
        {"report.md", "a/notes.md"},
        {"report.md"},
    ]
    assert answer.warnings == ()


def test_a_name_that_fits_several_documents_or_none_is_an_error(rag):
    calls = [call("read", document=name) for name in ("notes.md", "nope", "b/notes", "report.md")]
    several, none, *found = rag.agent(model=Scripted(calls, "Done.")).ask("Hello").steps[1:]

    assert "a/notes.md, b/notes.md" in several[1].content and "no document" in none[1].content
    assert [result.sources[0].uri for _, result in found] == ["b/notes.md", "report.md"]


def test_your_own_tool_may_have_a_default_tools_name(rag):
    def read() -> str:
        """Read the meter."""
        return "42"

    answer = rag.agent(model=Scripted(call("read"), "42"), tools=[read]).ask("The meter?")
    assert answer.steps[-1][1].content == "42"


def test_a_scope_of_one_document_stands_for_its_name(rag):
    agent = rag.agent(model=Scripted("Beavers [1]."), where="uri = 'b/notes.md'")
    assert [source.uri for source in agent.ask("Summarise this").sources] == ["b/notes.md"]


def test_a_reading_that_had_to_share_the_room_says_that_it_was_cut(rag):
    calls = [call("read", document="long.md", start=start) for start in (1, 20)]
    answer = rag.agent(model=Scripted(calls, "Done.")).ask("Hello")
    assert all(result.content.endswith("(cut to fit)") for _, result in answer.steps[1:])
