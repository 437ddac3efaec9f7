"""The page's main journeys, in Chromium."""

import re
import shutil
import signal
import time

import pytest
from chat_support import Scripted, quoting
from embedding_support import eventually, start
from files import write
from playwright.sync_api import expect, sync_playwright

from ragsql.serve.web.replies import Events

pytestmark = pytest.mark.xdist_group("browser")
expect.set_options(timeout=30_000)

FILLER = "".join(f"## Rule {n}\n\nKeep the workshop tidy, as rule {n} says.\n\n" for n in range(25))
FILES = {
    "refunds.md": f"---\nteam: shop\n---\n# Shop\n\n{FILLER}## Refunds\n\n🦦 Refunds take 30 days."
    "\n\n| Card | Days |\n|:-|-:|\n| Visa | 5 |\n",
    "cards.md": "---\nteam: shop\n---\n# Gift cards\n\nThere are no refunds on gift cards.",
    "travel.md": "---\nteam: staff\n---\n# Travel\n\nRefunds of tickets go to payroll. "
    "<img src=x onerror=alert(1)> ![map](http://127.0.0.1:9/map.png)",
}


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser, serve):
    """Opens the page. No test may cause a script's error, or a request to another host."""
    faults, contexts = [], []

    def run(has_token=True, **device):
        api = serve()
        contexts.append(browser.new_context(**device))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda m: "Content Security" in m.text and faults.append(m.text))
        page.on("request", lambda r: r.url.startswith(str(api.base_url)) or faults.append(r.url))
        token = api.headers["Authorization"].split()[1] if has_token else "wrong"
        page.goto(f"{api.base_url}/#token={token}")
        return page

    yield run
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def filled(rag, folder):
    rag.ingest(write(folder, FILES), uri_prefix="")


def test_a_titles_words_are_marked_and_a_hit_leads_to_its_like(filled, visit):
    page = visit()
    page.get_by_role("searchbox").fill("gifts")
    expect(page.locator("#hits .title mark")).to_have_text("Gift")
    page.locator("#hits > li", has_text="Gift cards").get_by_text("More like this").click()
    expect(page.locator("#summary")).to_contain_text("Documents like cards.md")
    assert "of=default" in page.url


def test_searching_and_reading_by_keyboard_with_back_and_reload(filled, visit):
    page = visit()
    box, hits = page.get_by_role("searchbox"), page.locator("#hits > li")
    expect(box).to_be_focused()
    page.keyboard.type("payr")
    expect(hits.first.locator("p mark")).to_have_text("payroll")

    box.fill("refnuds take")
    box.press("Enter")
    expect(page.locator("#summary")).to_contain_text("Showing results for refunds take")
    expect(hits.first.locator("p mark").first).to_have_text("Refunds")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    for again in (lambda: None, page.reload):
        again()
        expect(page.locator("#reader p.passage")).to_be_in_viewport()
        expect(page.locator("#reader td").first).to_have_text("Visa")
        expect(box).to_have_value("refnuds take")
    assert "token" not in page.url

    page.go_back()
    expect(page.locator("#reader")).to_be_hidden()
    hits.first.get_by_text("Why this hit").click()
    expect(hits.first.locator(".why")).to_contain_text(re.compile(r"child \d"))
    page.get_by_text("Search instead for refnuds").click()
    expect(page.locator("#summary")).not_to_contain_text("Showing results")


def test_only_the_search_that_a_user_settles_on_is_logged(filled, rag, visit):
    def logged():
        return sorted((row["query"], row["searches"]) for row in rag.log.queries())

    rag.log.turn_on()
    page = visit()
    page.clock.install()  # So that no pause is long on a slow machine.
    page.clock.pause_at(time.time() + 60)
    box = page.get_by_role("searchbox")
    for typed in ("tidy wor", "tidy workshop"):
        box.fill(typed)
        expect(page.locator("#hits mark", has_text="workshop").first).to_be_visible()
        with page.expect_response(lambda r: '"facets"' in (r.request.post_data or "")):
            page.clock.run_for(1000)
    page.get_by_role("link", name="Next").click()
    page.get_by_role("link", name="Previous").click()
    box.fill("banana bread")
    page.clock.run_for(5000)
    eventually(lambda: len(logged()) > 1)
    assert logged() == [("banana bread", 1), ("tidy workshop", 1)]
    assert [row["query"] for row in rag.log.queries(which="nothing_found")] == ["banana bread"]


def test_facets_pages_similar_documents_and_nothing_fitting(filled, rag, visit):
    rag.add("other", "Refunds at the kiosk.", "kiosk")
    page = visit()
    box, titles = page.get_by_role("searchbox"), page.locator("#hits .title")
    box.fill("tidy workshop")
    page.get_by_role("link", name="Next").click()
    expect(page.locator("#pages")).to_contain_text("Page 2")

    box.fill("best recipe for banana bread")
    expect(page.locator("#summary")).to_contain_text("Nothing fits")
    box.fill("refunds")
    page.get_by_title("team=staff").click()
    expect(titles).to_have_text(["Travel"])
    titles.click()
    expect(page.locator("#reader")).to_contain_text("<img src=x onerror=alert(1)> map")
    page.keyboard.press("Escape")
    page.get_by_title("team=staff").click()

    page.locator("#collections summary").click()
    page.get_by_label("kiosk").check()
    expect(page.locator("#hits")).to_contain_text("at the kiosk")
    page.get_by_label("kiosk").uncheck()
    expect(page.locator("#hits")).not_to_contain_text("at the kiosk")
    page.locator("#hits > li", has_text="Gift cards").get_by_text("More like this").click()
    expect(page.locator("#summary")).to_contain_text("Documents like cards.md")
    expect(titles).to_have_count(2)


def test_the_browser_is_let_in_with_no_token_on_its_command_line(
    filled, browser, url, home, tmp_path, monkeypatch
):
    (program := tmp_path / "browser").write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/arguments')
    program.chmod(0o755)
    (arguments := tmp_path / "arguments").touch()
    monkeypatch.setenv("BROWSER", str(program))
    monkeypatch.setenv("RAGSQL_SERVE_TOKEN", "hunter2 \"&'<")
    with start("serve", "--port", 0, url=url) as process, browser.new_page() as page:
        try:
            link = eventually(arguments.read_text).strip()
            [file] = home.glob("*.html")
            assert (link, file.stat().st_mode & 0o777) == (file.as_uri(), 0o600)
            page.goto(link)
            expect(page.get_by_role("link", name="Status")).to_be_visible()
        finally:
            process.send_signal(signal.SIGINT)
    assert not file.exists()


def test_chatting_about_a_document_stopping_and_resuming_on_a_phone(
    filled, visit, mock_server, monkeypatch
):
    monkeypatch.setattr(Events, "DEFAULT_PING_INTERVAL", 0.01)  # Comments come between the events.
    mock_server.replies = ["To **payroll** [1], in 77 days. ![x](http://127.0.0.1:9/x.png)"] * 2
    mock_server.replies.append(None)
    page = visit(viewport={"width": 360, "height": 700}, color_scheme="dark")
    page.get_by_role("link", name="Travel").click()
    page.get_by_text("Chat about this").click()
    question = page.get_by_label("Question")
    question.fill("Where do refunds go?")
    question.press("Enter")
    expect(page.locator("#turns strong")).to_have_text("payroll")
    expect(page.locator(".warning")).to_contain_text("77")
    expect(page.locator("#turns .prose")).to_contain_text("77 (unverified) days")
    assert "gift" not in str(mock_server.requests)
    page.locator(".prose .citation").click()
    expect(page.locator("#reader p.passage")).to_contain_text("payroll")
    page.get_by_label("Close the document").click()

    question.fill("Why?")
    question.press("Enter")
    assert mock_server.hanging.wait(60)
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#turns")).to_contain_text("Stopped.")
    assert mock_server.hung_up.wait(60)

    page.get_by_text("New chat").click()
    page.get_by_role("link", name="Where do refunds go?").click()
    expect(page.locator("#turns strong")).to_have_text("payroll")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_an_earlier_chat_keeps_its_scope_and_says_what_is_withheld(filled, rag, visit, mock_server):
    agent = rag.agent("held", model=Scripted(quoting), where="team = 'staff'")
    rag.documents.delete(agent.ask("Where do refunds go?").sources[0].uri)
    mock_server.replies = ["Nothing fits."]
    page = visit()
    page.get_by_role("link", name="Chat").click()
    page.get_by_role("link", name="Where do refunds go?").click()
    expect(page.locator("#turns")).to_contain_text("This answer is withheld")
    expect(page.locator("#scope")).to_contain_text("Filtered")
    page.get_by_label("Question").fill("Refunds on gift cards?")
    page.get_by_label("Question").press("Enter")
    expect(page.locator("#turns")).to_contain_text("Nothing fits.")
    assert not any(text in str(mock_server.requests) for text in ("payroll", "no refunds"))


def test_each_dead_end_says_what_to_do(rag, sql, visit, mock_server):
    expect(visit(has_token=False).get_by_role("alert")).to_contain_text("ragsql serve")
    page = visit()
    expect(page.get_by_role("alert")).to_contain_text("ragsql ingest")

    rag.add("a", "Otters.")
    sql("select ragsql.put_document(uri, 'Herons.') from unnest('{late, bad}'::text[]) as uri")
    sql("""update ragsql._jobs set error = 'Refused'
           where revision = (select max(revision) from ragsql._jobs)""")
    mock_server.models = set()
    page.reload()
    page.get_by_role("link", name="Status").click()
    expect(page.locator("#status")).to_contain_text(re.compile("ragsql worker.*badRefused"))
    page.get_by_role("link", name="Chat").click()
    page.get_by_label("Question").fill("Otters?")
    page.keyboard.press("Enter")
    expect(page.locator("#turns")).to_contain_text("pull llama3.2")
