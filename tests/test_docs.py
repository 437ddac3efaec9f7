"""The README, the manual and the examples run, and the manual names what there is."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from chat_support import search
from files import write
from psycopg.conninfo import conninfo_to_dict
from surface import commands

import ragsql

ROOT = Path(__file__).parents[1]
README, TUTORIAL, TEAM = ROOT / "README.md", ROOT / "docs/tutorial.md", ROOT / "docs/team.md"
# Their blocks are a project's files, which tests/frameworks/test_projects.py runs.
PROJECTS = ROOT / "docs/django.md", ROOT / "docs/sqlalchemy.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
FILES = {
    "handbook/refunds.md": "# Refunds\n\nRefunds take 30 days.",
    "handbook/parking.md": "# Parking\n\nParking is free for bicycles.",
    "documents/refunds.md": "# Refunds\n\nRefunds take 30 days.",
    "tickets.csv": "id,subject,status,text\n1,Printer,open,It jams.\n",
}
ANSWER = [search("refunds"), "Refunds take 30 days [1]."]


def blocks(page, languages="sh|sql|python"):
    """A `console` block is not run: it installs, or needs the reader's own server or roles."""
    return re.findall(rf"(?ms)^```({languages})\n(.*?)^```", page.read_text())


def without_scores(output):
    """Their last digits depend on the processor."""
    return re.sub(r"\d\.\d{3}\b", "SCORE", output)


@pytest.fixture
def follow(url, tmp_path, mock_server, monkeypatch, connection):
    """Runs a page's blocks in order, as its reader would, and gives the rows of its queries."""
    mock_server.replies, mock_server.forms = ANSWER * 10, {"days": 30}
    monkeypatch.chdir(write(tmp_path, FILES))
    monkeypatch.setenv("RAGSQL_DATABASE_URL", url)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")

    def run(page, typed):
        for language, code in blocks(page):
            if language == "sh":
                script = code.replace(" ~/", " ./")  # Never the developer's own home.
                subprocess.run(["sh", "-ec", script], check=True, input=typed, text=True)
            elif language == "python":
                exec(code, {})
            elif (cursor := connection.execute(code)).description:
                yield cursor.fetchall()

    return lambda page, typed="": list(run(page, typed))


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page) and page not in (README, TUTORIAL, TEAM, *PROJECTS)],
    ids=lambda page: page.name,
)
def test_a_page_runs_and_its_queries_find_something(follow, page):
    assert all(follow(page))


def test_the_readme_leads_to_a_hit_and_an_answer(follow, capfd):
    follow(README, typed="How long do refunds take?\n")
    output = capfd.readouterr().out
    assert "1. documents/refunds.md" in output
    assert "Refunds take 30 days [1]." in output


def test_the_readme_names_real_make_targets():
    targets = re.findall(r"(?m)^\$ make (\w+)", README.read_text())
    assert targets
    subprocess.run(["make", "--dry-run", *targets], cwd=ROOT, check=True)


def test_the_tutorial_prints_what_it_shows_and_cleans_up(follow, capfd, rag):
    hits, filtered = follow(TUTORIAL, typed="And gift cards?\nexit\n")
    output = without_scores(capfd.readouterr().out)
    for _, shown in blocks(TUTORIAL, "text"):
        assert without_scores(shown) in output
    assert [heading for _, heading, _ in hits] == ["Refunds", "Refunds > Gift cards"]
    assert filtered == [("Delivery", "warehouse")]
    assert rag.collections.list() == rag.sessions.list() == []


def test_the_team_page_releases_twice_and_goes_back(
    follow, capfd, postgres, new_database, monkeypatch
):
    monkeypatch.setenv("PRODUCTION_URL", production := new_database())
    monkeypatch.setenv("APP_ROLE", role := postgres.role())
    follow(TEAM)
    printed = capfd.readouterr()
    [(_, shown)] = blocks(TEAM, "text")
    assert shown in printed.err
    with ragsql.connect(postgres.as_role(production, role)) as app:
        uris = [
            each["uri"].removeprefix("https://docs.example.com/")
            for each in app.documents.list("docs")
        ]
    assert uris == ["parking.md", "refunds.md"]
    with ragsql.connect(production) as owner:
        assert [each["name"] for each in owner.collections.list()] == ["docs"]
        [asked] = owner.log.queries("docs", which="nothing_found")
    assert asked["query"] == "gym membership"


def test_the_team_pages_ingest_keeps_no_flag_of_the_last_release(cli, rag, tmp_path, monkeypatch):
    [ingest] = re.findall(r"(?m)^ragsql (ingest .*)", TEAM.read_text())
    monkeypatch.chdir(write(tmp_path / "first", FILES))
    cli(*ingest.split(), "--exclude", "parking.md")
    assert len(rag.documents.list("docs")) == 1
    monkeypatch.chdir(write(tmp_path / "second", FILES))
    report = json.loads(cli(*ingest.split(), "--json").stdout)
    assert (report["added"], report["unchanged"]) == (1, 1)


def test_troubleshooting_quotes_real_messages():
    files = [*(ROOT / "ragsql").rglob("*.py"), *(ROOT / "sql").rglob("*.sql")]
    files += (ROOT / "ragsql").rglob("*.sql")
    source = "".join(file.read_text() for file in files)
    messages = re.findall(r"(?m)^\| `([^`]+)` \|", (ROOT / "docs/troubleshooting.md").read_text())
    assert messages
    missing = [part for message in messages for part in message.split("…") if part not in source]
    assert not missing


def test_the_apps_page_finds_what_it_says(follow, capfd):
    *_, by_comment, in_html, by_meaning = follow(ROOT / "docs/apps.md")
    assert by_comment == [(1, "Printer jams")]
    assert in_html == [("Cleaning", "Wipe the roller with a café cloth.")]
    assert by_meaning[0] == (3, "Charged twice")
    assert "['Printer jams']\nRefunds take" in capfd.readouterr().out


def test_the_following_page_gives_a_tenant_only_its_own_rows(follow):
    *_, hits = follow(ROOT / "docs/following.md")
    assert hits == [(1, "Printer jams", "open")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_references_name_every_command_function_and_class(sql):
    reference, sql_page = (
        (ROOT / "docs" / name).read_text() for name in ("reference.md", "sql.md")
    )
    for name in [*commands(), *ragsql.__all__]:
        assert re.search(rf"`{name}\b", reference), name
    for (call,) in sql(
        """select format('`%s(%s)`', proname, array_to_string(proargnames, ', ')) from pg_proc
           where pronamespace = 'ragsql'::regnamespace and proname !~ '^_'"""
    ):
        assert call in sql_page


def test_the_psql_script(rag, url):
    rag.collections.create("shop")
    line = [sys.executable, "-m", "ragsql", "db", "shell", "--database", url, "--no-align"]
    output = subprocess.check_output([*line, "--file", ROOT / "examples/tour.sql"], text=True)
    assert "1|refunds|Refunds take 30 days.\n(1 row)" in output
    assert "[1] refunds\nRefunds take 30 days.\n(1 row)" in output


@pytest.mark.skipif(
    not (shutil.which("node") and (ROOT / "examples/node/node_modules").exists()),
    reason="needs: npm install --prefix examples/node",
)
def test_the_node_program(rag, url):
    rag.collections.create("shop")
    parts = {key.replace("dbname", "database"): v for key, v in conninfo_to_dict(url).items()}
    environment = {"PATH": os.environ["PATH"]} | {f"PG{k.upper()}": v for k, v in parts.items()}
    line = ["node", ROOT / "examples/node/search.js", "how long do refunds take"]
    [hit] = json.loads(subprocess.check_output(line, env=environment))
    assert (hit["uri"], hit["snippet"]) == ("refunds", "Refunds take 30 days.")


def test_the_langchain_tool_gives_content_and_artifact(rag):
    from examples.langchain_tool import search_tool

    rag.add("refunds", "Refunds take 30 days.")
    message = search_tool(rag).invoke({"type": "tool_call", "id": "1", "args": {"query": "refund"}})
    assert message.content == "[1] refunds:1\nRefunds take 30 days."
    assert message.artifact == rag.search("refund")
