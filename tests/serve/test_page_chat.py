"""Chatting on the page, in Chromium. Whatever happened, a reload shows the same."""

import re
import signal
import threading

import httpx
import pytest
from chat_support import SMALL_MODEL, Scripted, call, free_address, quoting, stalling
from embedding_support import start
from files import write
from playwright.sync_api import expect

from ragsql import settings
from ragsql.local import conda, ollama_server
from ragsql.serve.web import streams

pytestmark = pytest.mark.xdist_group("browser")

PHONE = {"viewport": {"width": 360, "height": 640}, "color_scheme": "dark"}
QUESTION = "Where do refunds of tickets go?"


def send(page, question=QUESTION):
    expect(page.locator("#scope")).to_contain_text("Asking")
    page.get_by_label("Question").fill(question)
    page.get_by_label("Question").press("Enter")


def ask(page, question=QUESTION):
    before = page.locator("article .actions").count()
    send(page, question)
    expect(page.locator("article .actions")).to_have_count(before + 1, timeout=600_000)


def assert_a_reload_changes_nothing(page):
    before = {part: page.locator(part).inner_text() for part in ("#scope", "#turns")}
    page.reload()
    for part, text in before.items():
        expect(page.locator(part)).to_have_text(text, use_inner_text=True)


def test_warnings_tables_failures_and_a_stopped_answer_outlast_a_reload(
    filled, rag, visit, mock_server, monkeypatch
):
    monkeypatch.setattr(streams, "KEEP_ALIVE", 0.01)  # Comments come between the events.
    rag.add("sales.csv", "shop,amount\nNorth,10\nSouth,20\nNorth,5")
    mock_server.replies = [
        *["To **payroll** [1], in 77 days. ![x](http://127.0.0.1:9/x.png)"] * 2,
        call("sql", query="select shop, sum(amount) from sales group by 1 order by 1"),
        "North has 15.",
        (500, '{"error": "out of memory"}'),
        stalling("They go to **payroll** [1], and then, after a good long while, also"),
    ]
    page = visit("view=chat", **PHONE)
    turns = page.locator("#turns")
    ask(page)
    expect(turns.locator(".prose")).to_contain_text("[1], in 77 (unverified) days")
    expect(turns.locator(".warning")).to_contain_text("77")
    ask(page, "And the shops?")
    expect(turns.locator(".result td")).to_have_text(["North", "15", "South", "20"])
    ask(page, "Why?")
    expect(turns.locator(".failure")).to_contain_text("out of memory")

    send(page)
    expect(turns.locator(".pending")).to_contain_text("while")
    page.get_by_role("button", name="Stop").click()
    stopped = turns.locator("article").last
    expect(stopped).to_contain_text("Stopped.")
    expect(stopped.locator("strong")).to_have_text("payroll")
    expect(stopped.locator(".sources")).to_contain_text("travel.md")
    assert mock_server.hung_up.wait(60)

    assert_a_reload_changes_nothing(page)
    expect(page.get_by_text("New chat")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_chat_keeps_its_scope_and_shows_the_one_in_force(filled, visit, mock_server):
    mock_server.replies = ["To payroll [1].", "Nothing fits.", "There are none [1]."]
    page = visit("doc=travel.md")
    page.get_by_text("Chat about this").click()
    ask(page)
    assert_a_reload_changes_nothing(page)
    page.get_by_text("New chat").click()
    page.get_by_role("link", name=QUESTION).click()
    expect(page.locator("#scope .chip")).to_have_text("travel.md")

    page.goto(f"{page.url}&f=team%3Dshop")
    expect(page.locator("#scope")).to_contain_text("A new one would have: team: shop")
    ask(page, "Refunds on gift cards?")
    expect(page.locator("#scope .chip")).to_have_text("travel.md")
    assert "no refunds" not in str(mock_server.requests)

    page.get_by_text("New chat").click()
    expect(page.locator("#scope .chip")).to_have_text("team: shop")
    ask(page, "Refunds on gift cards?")
    last = str(mock_server.requests[-1])
    assert "no refunds" in last and "payroll" not in last


def test_a_programs_chat_keeps_its_scope_and_says_what_is_withheld(filled, rag, visit, mock_server):
    agent = rag.agent("held", model=Scripted(quoting), where="team = 'staff' OR NOT year < 2020")
    rag.documents.delete(agent.ask(QUESTION).sources[0].uri)
    mock_server.replies = ["Nothing fits."]
    page = visit("view=chat&session=held")
    expect(page.locator("#turns")).to_contain_text("This answer is withheld")
    expect(page.locator("#scope")).to_contain_text("team: staff or not year under 2020")
    ask(page, "Refunds on gift cards?")
    assert not any(text in str(mock_server.requests) for text in ("payroll", "no refunds"))


def test_a_citation_opens_as_it_was_quoted_even_after_an_edit(filled, rag, folder, visit):
    rag.agent("s", model=Scripted("To payroll [1].")).ask(QUESTION)
    page = visit("view=chat&session=s")
    reader = page.locator("#reader")
    page.locator(".prose .citation").click()
    expect(reader.locator("p.passage mark").first).to_have_text("Refunds")
    expect(reader).not_to_contain_text("changed")

    text = (folder / "travel.md").read_text()
    rag.ingest(write(folder, {"travel.md": f"{text}\n\n## More\n\nTaxis too."}))
    page.reload()
    expect(reader).to_contain_text("has changed since the answer")
    expect(reader.locator("p.passage")).to_contain_text("payroll")

    rag.ingest(write(folder, {"travel.md": "Refunds of tickets go to the bank."}))
    page.reload()
    expect(reader.locator(".warning blockquote")).to_contain_text("go to payroll")
    expect(reader.locator(".text")).to_have_text("Refunds of tickets go to the bank.")


def test_chats_can_be_searched_copied_exported_and_deleted(rag, sql, visit):
    rag.add("a.md", "The server runs 5 workers.")
    rag.agent("first", model=Scripted("It runs 5[1] at the café.")).ask("How many workers?")
    sql("""insert into ragsql.sessions (session, turn, collection, question)
           select 's' || n, 1, 'default', 'Question ' || n from generate_series(1, 54) as n""")
    page = visit("view=chat", permissions=["clipboard-read"])
    listed = page.locator(".sessions a")
    page.get_by_text("Show 25 more").click()
    expect(listed).to_have_count(55)
    page.locator(".sessions li", has_text="Question 54").get_by_text("Delete").click()
    expect(listed).to_have_count(54)
    page.get_by_label("Search the chats").fill("CAFE worker")
    expect(listed).to_have_text(["How many workers?"])

    listed.click()
    expect(page.locator(".prose")).to_have_text("It runs 5[1] at the café.")
    page.get_by_text("Copy").click()
    assert re.search(
        r"(?s)runs 5\[1\].*\[1\] a.md", page.evaluate("navigator.clipboard.readText()")
    )
    with page.expect_download() as saved:
        page.get_by_text("Export").click()
    assert saved.value.path().read_text() == rag.sessions.get("first").to_markdown()
    page.get_by_text("Delete").click()
    expect(page.locator(".earlier")).to_contain_text("53 chats")
    assert len(rag.sessions.list()) == 53


def test_a_chat_that_changes_elsewhere_is_shown_as_it_is_stored(filled, rag, visit, mock_server):
    mock_server.replies = ["To payroll [1]."] * 2
    page = visit("view=chat&session=s")
    ask(page)
    rag.sessions.delete("s")
    rag.agent("s", model=Scripted("None [1].")).ask("Gift cards?")
    ask(page)
    expect(page.locator("article h2")).to_have_text(["Gift cards?", QUESTION])
    assert_a_reload_changes_nothing(page)


def test_an_answer_stays_on_show_when_the_server_goes(filled, url, visit, mock_server):
    mock_server.replies = [stalling("They go to payroll, and")]
    with start("serve", "--port", 0, "--no-open", url=url) as process:
        try:
            address, _, token = process.stdout.readline().strip().partition("#token=")
            send(page := visit("view=chat", token, address))
            expect(page.locator(".pending")).to_contain_text("payroll")
        finally:
            process.send_signal(signal.SIGINT)
    expect(page.locator("article")).to_contain_text(re.compile("payroll.*broke off"))


def test_a_reader_who_scrolls_up_is_left_there(filled, visit, mock_server):
    more = threading.Event()
    mock_server.replies = [stalling("Refunds go.\n" * 80, more, "To payroll.\n" * 20)]
    page = visit("view=chat", **PHONE)
    turns = page.locator("#turns")
    send(page)
    expect(turns.locator(".pending")).to_contain_text("Refunds go.")
    expect(turns.locator(".waiting")).to_be_in_viewport()
    turns.evaluate("(turns) => turns.scrollTo(0, 0)")
    more.set()
    expect(turns.locator(".prose")).to_contain_text("To payroll.")
    assert turns.evaluate("(turns) => turns.scrollTop") == 0


def test_each_wait_is_put_in_words_and_stop_ends_it(filled, rag, serve, visit, mock_server):
    busy = (429, '{"error": {"message": "Slow down"}}', ("Retry-After", "100"))
    mock_server.replies = [None, busy, (500, '{"error": {"message": "The disk is full"}}')]
    page = visit("view=chat", address=f"{serve(base_url=mock_server.base_url).base_url}/")
    for waits, words in enumerate(["Waiting for the model llama3.2", "Trying again in 100 s"], 1):
        send(page)
        expect(page.locator(".waiting")).to_contain_text(words)
        assert mock_server.hanging.wait(60)
        page.get_by_role("button", name="Stop").click()
        expect(page.get_by_text("Stopped.")).to_have_count(waits)
        assert len(mock_server.requests) == waits
    ask(page)
    expect(page.locator(".failure")).to_contain_text("answered 500: The disk is full. Check")


def test_a_missing_model_is_downloaded_only_when_the_user_says_so(filled, visit, mock_server):
    mock_server.models, mock_server.replies = set(), ["To payroll [1]."]
    mock_server.downloaded.clear()
    page = visit("view=chat")
    send(page)
    expect(page.locator("#unasked")).to_contain_text("pull llama3.2")
    expect(page.get_by_label("Question")).to_have_value(QUESTION)
    assert not mock_server.models

    page.get_by_text("Download the model").click()
    expect(page.locator(".waiting")).to_contain_text("Downloading llama3.2: 50% of 2,000 MB")
    mock_server.downloaded.set()
    expect(page.locator(".prose")).to_have_text("To payroll [1].")


def test_with_no_ollama_and_no_way_to_get_it_search_still_works(
    filled, visit, mock_server, tmp_path, monkeypatch
):
    async def offline(*_):
        raise OSError("no route to host")

    monkeypatch.setenv("OLLAMA_HOST", free_address())
    monkeypatch.setattr(ollama_server, "_installed", lambda: None)
    monkeypatch.setattr(settings, "caches", lambda: [tmp_path])
    monkeypatch.setattr(settings, "cache", lambda: tmp_path)
    monkeypatch.setattr(conda, "_fetch", offline)
    page = visit("view=chat")
    send(page)
    expect(page.locator("#unasked")).to_contain_text(re.compile("not fetch ollama.*the network"))
    expect(page.get_by_text("Download the model")).to_have_count(0)
    page.get_by_text("Search for it instead").click()
    expect(page.locator("#hits")).to_contain_text("payroll")


@pytest.mark.ollama
def test_a_real_ollama_is_started_and_given_its_model_while_the_page_waits(
    filled, serve, visit, home, stopping_ollama, monkeypatch
):
    monkeypatch.setenv("OLLAMA_HOST", address := free_address())
    monkeypatch.setenv("OLLAMA_MODELS", str(home / "models"))
    options = {"num_thread": 1, "num_predict": 20}
    api = serve(model=SMALL_MODEL, download=True, options=options)
    page = visit("view=chat", address=f"{api.base_url}/")
    send(page)
    expect(page.locator(".waiting")).to_contain_text("Importing", timeout=600_000)
    expect(page.locator("#turns .prose")).not_to_be_empty(timeout=600_000)
    assert len(httpx.get(f"http://{address}/api/tags", trust_env=False).json()["models"]) == 1
    assert_a_reload_changes_nothing(page)
