"""The commands: what they print, where, and how they exit."""

import json
import subprocess
import sys

import ir_measures
import pytest
from files import write
from hypothesis import given
from hypothesis import strategies as st

import ragsql
from ragsql.evaluation.metrics import measure

DOCS = {
    "refunds.md": "# Refunds\n\nA refund takes 30 days. [red]Really[/red]\x1b[2J",
    "parking.md": "# Parking\n\nParking is free for bicycles.",
    "logo.png": b"\x89PNG",
}


@pytest.fixture
def docs(cli, folder):
    return cli("ingest", write(folder, DOCS), "--meta", "year=2024", "--meta", "zip=01234")


def test_help_loads_no_model_library_or_driver():
    script = """import sys, ragsql.cli
ragsql.cli.main(["--help"], standalone_mode=False)
print(*sys.modules)"""
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "Commands:" in loaded
    assert not {"psycopg", "numpy", "onnxruntime", "ollama", "tokenizers", "rich"} & set(
        loaded.split()
    )


def test_ingest_sums_up_and_fails_if_a_file_did(docs, cli, folder):
    assert docs.stdout == (
        "2 added, 0 updated, 0 unchanged, 0 deleted, 0 failed, 1 skipped (1 binary). "
        "Embedded 2 chunks.\n"
    )
    result = cli("ingest", write(folder, {"bad.pdf": b"%PDF-1.4"}), "--json")
    assert result.exit_code == 1
    assert json.loads(result.stdout)["failed"][0]["uri"] in result.stderr


def test_search_shows_place_marks_and_scores(docs, cli, folder, monkeypatch):
    monkeypatch.chdir(folder)
    place, snippet, scores, signals, *_ = cli("search", "refunded day", "--explain").stdout.split(
        "\n"
    )
    assert place == "1. refunds.md:1-3  **Refunds**"
    assert snippet == "   A **refund** takes 30 **days**. [red]Really[/red][2J"
    assert scores.split()[::2] == ["final", "hybrid", "dense", "keyword", "confidence"]
    assert "coverage 0.200" in signals


def test_search_as_json_is_keyed_as_in_sql(docs, cli, sql):
    hits = json.loads(cli("search", "refund", "--json", "--where", "year = 2024").stdout)
    assert hits == sql("""select ragsql.find('{"query": "refund"}')""")[0][0]["hits"]
    assert json.loads(cli("search", "refund", "--json", "--explain").stdout) == hits
    assert hits[0]["metadata"] == {"year": 2024, "zip": "01234"}


def test_documents_and_collections_are_listed_shown_and_deleted(docs, cli, folder):
    assert "refunds.md  Refunds  ready" in cli("documents", "list").stdout
    shown = cli("documents", "show", folder / "parking.md").stdout
    assert "Parent 1, lines 1-3, Parking\n  chunk 1 lines 1-3\n    # Parking" in shown
    cli("documents", "delete", folder / "parking.md", "--yes")
    assert json.loads(cli("collections", "show", "--json").stdout)["documents"] == 1
    cli("collections", "delete", "default", "--yes")
    assert cli("collections", "list", "--json").stdout == "[]\n"


def test_grant_and_revoke(docs, cli, postgres, url):
    search = "search", "refund", "--database", postgres.as_role(url, role := postgres.role())
    assert cli(*search).exit_code == 1
    cli("grant", role, "--read")
    assert cli(*search).exit_code == 0
    cli("revoke", role)
    assert cli(*search).exit_code == 1


@pytest.mark.parametrize(
    ("arguments", "status", "fix"),
    [
        (["ingest", "/no/such/path"], 1, "Check the path"),
        (["ingest", "https://"], 2, "no web address"),
        (["search", "x", "-c", "emtpy"], 1, "or use one of: empty"),
        (["search", "x", "-c", "empty", "--where", "a > 2024-06-01"], 2, "'2024-06-01'"),
        (["search", "x"], 1, "ragsql ingest PATH --collection default"),
        (["search", "x", "-c", "empty"], 1, "is empty. Fill it with: ragsql ingest"),
        (["search", "x", "-c", "empty", "--where", "a ~ 'b'"], 2, "Compare fields"),
        (["documents", "show", "x", "-c", "empty"], 1, "ragsql documents list"),
        (["collections", "create", "x", "--language", "elvish"], 2, "german"),
        (["grant", "nobody_at_all", "-c", "empty", "--read"], 2, "CREATE ROLE"),
        (["eval", "/no/such.csv", "-c", "empty"], 1, "Fill it"),
        (["db", "restore", "/no/such.dump"], 1, "ragsql db backup"),
    ],
)
def test_a_mistake_gives_one_line_that_names_the_fix(cli, arguments, status, fix):
    cli("collections", "create", "empty")
    result = cli(*arguments)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (status, "", 1)
    assert fix in result.stderr


def test_doctor_names_a_fix_that_works(docs, cli, sql, mock_server):
    doubts = [f for f in json.loads(cli("doctor", "--json").stdout) if f["status"] != "ok"]
    assert [(f["status"], f["subject"]) for f in doubts] == [("warning", "chat")]
    sql("drop index " + sql("select vectors from ragsql._collections")[0][0] + "_hnsw")
    result = cli("doctor", "--json")
    [fix] = [
        finding["fix"] for finding in json.loads(result.stdout) if finding["status"] == "error"
    ]
    assert result.exit_code == 1
    assert "first ingest" in fix
    sql(fix.partition("run: ")[2])
    assert cli("doctor").exit_code == 0


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.csv", "question,document\nrefund,refunds.md\nrefund or not,parking.md\n"),
        ("q.CSV", "Our test\n\nQuery;File\nrefund;refunds.md\n\nrefund or not;docs/parking.md\n"),
        (
            "q.jsonl",
            '{"question": "refund", "document": ["refunds.md"]}\n'
            '{"question": "refund or not", "document": "parking.md"}',
        ),
    ],
)
def test_eval_measures_ones_own_questions(docs, cli, tmp_path, name, content):
    results = json.loads(cli("eval", write(tmp_path, {name: content}) / name, "--json").stdout)
    assert {mode: row["mrr@10"] for mode, row in results.items()} == {
        "keyword": 0.5,
        "dense": 0.75,
        "hybrid": 0.75,
        "reranked": 0.75,
    }


def test_eval_refuses_a_document_that_is_not_there(docs, cli, tmp_path):
    result = cli("eval", write(tmp_path, {"q.csv": "question,document\nq,typo.md"}) / "q.csv")
    assert '"typo.md", which fits no uri in the collection' in result.stderr


def test_eval_ingests_a_beir_folder(cli, tmp_path):
    corpus = [{"_id": "1", "title": "Otters", "text": "They swim."}, {"_id": "2", "text": "Dams."}]
    files = {
        "corpus.jsonl": "\n".join(map(json.dumps, corpus)),
        "queries.jsonl": '{"_id": "7", "text": "otter"}\n{"_id": "8", "text": "unjudged"}',
        "qrels/test.tsv": "query-id\tcorpus-id\tscore\n7\t1\t1\n7\t2\t0\n",
    }
    table = cli("eval", write(tmp_path / "set", files)).stdout.splitlines()
    assert [line.split()[:4] for line in table[1:]] == [
        [mode, "1.000", "1.000", "1.000"] for mode in ("keyword", "dense", "hybrid", "reranked")
    ]


DOCUMENTS = st.sampled_from("abcdefghijklmnop")


@given(
    st.lists(DOCUMENTS, min_size=1, unique=True),
    st.dictionaries(DOCUMENTS, st.integers(1, 4), min_size=1),
)
def test_the_measures_agree_with_ir_measures(ranking, gains):
    theirs = [ir_measures.nDCG @ 10, ir_measures.R @ 10, ir_measures.RR @ 10]
    run = {"q": {document: -float(rank) for rank, document in enumerate(ranking)}}
    expected = ir_measures.calc_aggregate(theirs, {"q": gains}, run)
    assert list(measure(ranking, gains).values()) == pytest.approx([expected[m] for m in theirs])


@pytest.mark.parametrize(
    "call",
    [
        lambda rag: rag.documents.around(1, reach=-1),
        lambda rag: rag.documents.around(1, reach=1.5),
        lambda rag: rag.documents.around(10**30),
        lambda rag: rag.documents.around(None),
        lambda rag: rag.matching_words("otters", b"otters"),
        lambda rag: rag.collections.create("new", embedder="some/model@"),
        lambda rag: ragsql.Admin(5),
        lambda rag: ragsql.Admin().start(99999),
    ],
)
def test_a_bad_argument_in_python_is_a_usage_error(rag, call):
    with pytest.raises(ragsql.UsageError, match=r"can't be|is missing"):
        call(rag)
