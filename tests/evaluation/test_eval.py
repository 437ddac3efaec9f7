"""`ragsql eval` as a guard: ranks, saved runs, a threshold, and the model's questions."""

import csv
import io
import json
import re
from pathlib import Path

import pytest
from chat_support import Scripted
from files import write
from hypothesis import given
from hypothesis import strategies as st

import ragsql
from ragsql.evaluation import files
from ragsql.evaluation.questions import Names

DOCUMENTS = {
    "shop/Refunds.md": "Refunds take 30 days.",
    "shop/parking.md": "Parking is free for bicycles.",
    "staff/parking.md": "Managers leave their cars underground.",
}
QUESTIONS = """question,document
refunds,refunds.md
parking bicycles,shop/parking.md
zebra quasar,
"""


@pytest.fixture
def shop(rag, embedding_server, tmp_path, monkeypatch):
    rag.collections.create("default", embedder="openai:m-256")
    for uri, text in DOCUMENTS.items():
        rag.add(uri, text)
    monkeypatch.chdir(write(tmp_path, {"q.csv": QUESTIONS}))


def test_each_question_has_its_rank_and_one_with_no_document_should_find_nothing(shop, rag, cli):
    rag.log.turn_on()
    run = rag.evaluate("q.csv")
    assert [(each["rank"], each["found_nothing"]) for each in run.questions] == [
        (1, False),
        (1, False),
        (None, True),
    ]
    assert run["reranked"]["ndcg@10"] == 1
    shown = cli("eval", "q.csv").stdout
    assert [line.split()[0] for line in shown.splitlines()[:4]] == ["rank", "1", "1", "ok"]
    assert "Of 1 question that should find nothing, 1 did." in shown
    assert rag.log.queries() == []


def test_a_change_for_the_worse_is_named_and_fails_the_threshold(shop, rag, cli):
    assert cli("eval", "q.csv", "--save", "run.json", "--fail-under", 1).exit_code == 0
    assert "0 worse, 0 better." in cli("eval", "q.csv", "--against", "run.json").stdout
    rag.add("shop/Refunds.md", "Money comes back within a month.")
    rag.add("news.md", "No refunds.")
    rag.add("zoo.md", "Zebra quasar.")
    result = cli("eval", "q.csv", "--against", "run.json", "--fail-under", 0.9)
    worse = result.stdout.partition("got worse")[2]
    assert re.search(r"zebra quasar +ok +wrong +zoo.md", worse)
    assert re.search(r"refunds +1 +\d .* news.md", worse) and "parking" not in worse
    assert result.exit_code == 1 and "below 0.9" in result.stderr

    result = cli("eval", "q.csv", "--against", "run.json", "--save", "run.json", "--json")
    assert len(json.loads(result.stdout)["reranked"]["against"]["worse"]) == 2
    assert result.exit_code == 0
    rag.documents.delete("zoo.md")
    write(Path(), {"q.csv": QUESTIONS.replace("refunds,", "money,").replace("zebra", "Zebra")})
    changes = rag.evaluate("q.csv").against(ragsql.Evaluation.load("run.json"))
    assert [each["question"] for each in changes["better"]] == ["Zebra quasar"]
    assert (changes["worse"], changes["new"], changes["gone"]) == ([], ["money"], ["refunds"])


def test_a_hit_that_turns_doubtful_is_worse_and_can_fail_a_run(shop, rag, cli):
    write(Path(), {"q.csv": "question,document\nrefunds take days,refunds.md"})
    cli("eval", "q.csv", "--save", "run.json")
    guard = "eval", "q.csv", "--against", "run.json", "--fail-if-worse", "--save", "run.json"
    assert cli(*guard).exit_code == 0
    rag.add("shop/Refunds.md", "This page has moved to the wiki, as will others in some days.")
    for _ in range(2):  # The run that failed has not become the one to compare with.
        result = cli(*guard)
        assert re.search(r"refunds take days +1 +1 \(now doubtful\)", result.stdout)
        assert result.exit_code == 1 and "1 question got worse" in result.stderr
    better = ragsql.Evaluation.load("run.json").against(rag.evaluate("q.csv"))["better"]
    assert len(better) == 1


def test_finding_what_should_not_be_found_can_fail_a_run(shop, rag, cli):
    assert cli("eval", "q.csv", "--fail-if-found").exit_code == 0
    rag.add("zoo.md", "Zebra quasar.")
    assert cli("eval", "q.csv", "--fail-under", 1).exit_code == 0
    result = cli("eval", "q.csv", "--fail-if-found")
    assert result.exit_code == 1 and "should find nothing found something" in result.stderr


def test_a_document_that_is_gone_is_named_and_the_rest_is_still_measured(shop, rag, cli):
    cli("eval", "q.csv", "--save", "run.json")
    rag.documents.delete("shop/Refunds.md")
    result = cli("eval", "q.csv", "--against", "run.json")
    assert "refunds.md (not in the collection)" in result.stdout
    assert "from 1.000 to 0.500.\nQuestions: 1 worse" in result.stdout
    assert result.exit_code == 1 and '"refunds.md", which fits no' in result.stderr


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        (QUESTIONS, ["--against", "q.csv"], "is no saved run"),
        (QUESTIONS, ["--against", "none.json"], "can't read none.json"),
        (QUESTIONS, ["--save", "q.csv"], "exists, and is no saved run"),
        (QUESTIONS, ["--fail-if-worse"], "Add --against"),
        (QUESTIONS, ["--generate", 1], "exists already"),
        (QUESTIONS, ["--fail-under", "nan"], "not a number"),
        ("question,document\nzebra,", ["--fail-under", 0], "no question names a document"),
        ("question,document\ncars,parking.md", [], "fits 2 documents"),
        (f"{QUESTIONS}Refunds,", [], "both with a document and with none"),
    ],
)
def test_a_mistake_is_named_and_destroys_nothing(shop, cli, content, flags, message):
    write(Path(), {"q.csv": content})
    result = cli("eval", "q.csv", *flags)
    assert result.exit_code and message in result.stderr
    assert Path("q.csv").read_text() == content


WORDS = st.text("ab é,;\"'\n?", min_size=1).map(lambda text: f"q{text}?")


@given(
    st.lists(st.tuples(WORDS, st.sampled_from(["", "a.md", "b, c.md"])), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([("question", "document"), ("Query ", "FILE")]),
    st.sampled_from([[], [["Our questions"], []]]),
    st.booleans(),
)
def test_a_csv_file_reads_the_same_however_it_is_saved(
    tmp_path, rows, separator, encoding, ending, head, above, is_ragged
):
    text = io.StringIO()
    saved = [row[:1] if is_ragged and not row[1] else row for row in rows]
    lines = [*above, head, *saved[:1], ["", ""], [], *saved[1:], ["```"]]
    csv.writer(text, delimiter=separator, lineterminator=ending).writerows(lines)
    (file := tmp_path / "q.csv").write_bytes(text.getvalue().encode(encoding))
    assert files.read(file) == [
        files.Row(" ".join(question.split()), [name] if name else []) for question, name in rows
    ]


@pytest.mark.parametrize(
    ("name", "content", "documents"),
    [
        ("q.csv", "source,question,document\nmail,a,a.md\nmail,b,", [["a.md"], []]),
        ("q.txt", "question\tdocument\tsource\na\t\tmail", [[]]),
        (
            "q.json",
            '[{"question": "a", "document": "a.md"}, {"question": "b", "source": "mail"},'
            ' {"question": "c", "documents": ["a.md", "c.md"]}]',
            [["a.md"], [], ["a.md", "c.md"]],
        ),
    ],
)
def test_one_column_names_the_documents_of_a_whole_file(tmp_path, name, content, documents):
    rows = files.read(write(tmp_path, {name: content}) / name)
    assert [row.documents for row in rows] == documents


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("q.csv", "question,answer\na,b", "no line names the columns"),
        ("q.csv", "question,document\n", "has no questions"),
        ("q.csv", "question,document\na,b\nwell, why,a.md", "line 3 has more values"),
        ("q.csv", 'question,document\n"a,b\nc,d\n', "line 2, a quote is never closed"),
        ("q.csv", "question,document\n,a.md", 'line 2 has no "question"'),
        ("q.jsonl", '{"question": "a", "page": "a.md"}', 'some have "page"'),
    ],
)
def test_a_file_that_could_be_misread_is_refused(tmp_path, name, content, message):
    with pytest.raises(ragsql.Error, match=message):
        files.read(write(tmp_path, {name: content}) / name)


@given(st.sets(st.from_regex(r"\A/?[aAb]{1,2}([/#][aAb]{1,2}){0,2}\Z"), min_size=1))
def test_the_shortest_name_of_a_document_fits_only_that(uris):
    names = Names(uris)
    assert [names.fitting(names.shortest(uri)) for uri in uris] == [[uri] for uri in uris]


def about(prompt, schema):
    """A question with two of the passage's words."""
    task = prompt[-1]["content"] if isinstance(prompt[-1], dict) else prompt[-1].content
    first, *_, last = re.findall(r"\w+", task.splitlines()[-1].removesuffix("</passage>"))
    return {"question": f"- {last}, or {first} – é?"}


@pytest.mark.parametrize("name", ["new.csv", "new.jsonl"])
def test_the_model_writes_questions_that_are_marked_as_its_own(shop, cli, mock_server, name):
    mock_server.forms = about
    first = cli("eval", name, "--generate", 5)
    assert "only 3 questions, as the passages ran out" in first.stderr
    assert {(row.question, *row.documents, row.origin) for row in files.read(Path(name))} == {
        ("days, or Refunds – é?", "Refunds.md", "model-labelled (llama3.2)"),
        ("bicycles, or Parking – é?", "shop/parking.md", "model-labelled (llama3.2)"),
        ("underground, or Managers – é?", "staff/parking.md", "model-labelled (llama3.2)"),
    }
    for result in (first, cli("eval", name, "--fail-under", 1)):
        assert "3 of 3 questions: model-labelled (llama3.2)" in result.stdout
        assert result.exit_code == 0


def test_every_document_gets_a_question_before_any_gets_two(shop, rag):
    rag.add("long.md", "\n\n".join(f"# Part {n}\n\n" + f"Word{n} here. " * 90 for n in range(9)))
    numbered = Scripted(forms=[{"question": f"Question {n}?"} for n in range(9)])
    assert rag.generate_questions("new.csv", 6, model=numbered) == 6
    named = [row.documents[0] for row in files.read(Path("new.csv"))]
    assert len(set(named[:4])) == 4 and named[4:] == ["long.md"] * 2
    assert len({prompt[-1].content for prompt in numbered.form_prompts}) == 6


def test_a_question_takes_one_short_request_and_a_reply_that_runs_on_is_cut(shop, rag):
    class Rambling:
        name, context = "rambling", 4096

        def stream(self, messages, tools, schema=None):
            prompts.append(sum(len(message.content) for message in messages))
            yield f'{{"question": "Question {len(prompts)}?"'
            while len(prompts) == 1 and len(spaces) < 5000:
                spaces.append(" ")
                yield " "
            yield "}"

    prompts, spaces = [], []
    assert rag.generate_questions("new.csv", 2, model=Rambling()) == 2
    assert len(prompts) == 3 and max(prompts) < 600 and len(spaces) < 1000


def test_what_is_no_question_is_left_out_and_a_failure_loses_none(shop, rag):
    def copying(prompt, schema):
        return {"question": prompt[-1].content.splitlines()[-1].removesuffix("</passage>")}

    def failing(prompt, schema):
        raise ragsql.UnavailableError("the server has gone")

    with pytest.raises(ragsql.Error, match="wrote no question"):
        rag.generate_questions("new.csv", 3, model=Scripted(forms=["?", {"question": ""}, copying]))
    assert not Path("new.csv").exists()
    with pytest.raises(ragsql.UnavailableError):
        rag.generate_questions("new.csv", 3, model=Scripted(forms=[about, failing]))
    assert len(files.read(Path("new.csv"))) == 1
