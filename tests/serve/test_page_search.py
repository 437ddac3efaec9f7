"""Searching on the page, and its status, in Chromium."""

import re
import signal
import time

import pytest
from embedding_support import eventually, start
from files import write
from playwright.sync_api import expect

pytestmark = pytest.mark.xdist_group("browser")


def menu(page, key):
    page.locator("#filters summary", has_text=re.compile(f"^{key}")).click()
    return page.get_by_role("group", name=key, exact=True)


def test_a_titles_words_are_marked_and_a_hit_leads_to_its_like(filled, visit):
    page = visit()
    page.get_by_role("searchbox").fill("gifts")
    expect(page.locator("#hits .title mark")).to_have_text("Gift")
    page.locator("#hits > li", has_text="Gift cards").get_by_text("More like this").click()
    expect(page.locator("#summary")).to_contain_text("Documents like cards.md")
    expect(page.locator("#hits .title")).to_have_count(2)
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
    expect(hits.first.locator(".why")).to_contain_text("It has the words: Refunds, take")
    expect(hits.first.locator(".why")).not_to_contain_text(re.compile("child|feedback|undefined"))
    page.get_by_text("Search instead for refnuds").click()
    expect(page.locator("#summary")).not_to_contain_text("Showing results")


def test_the_focus_stays_on_a_hit_when_the_full_search_arrives(filled, visit):
    page = visit()
    expect(page.locator("#hits > li")).to_have_count(3)
    page.clock.install()
    page.clock.pause_at(time.time() + 60)
    page.get_by_role("searchbox").fill("payroll")
    expect(page.locator("#summary")).to_have_text("Searching…")
    page.keyboard.press("ArrowDown")
    page.clock.run_for(1000)
    expect(page.locator("#summary")).to_contain_text("1 document")
    expect(page.get_by_role("link", name="Travel")).to_be_focused()


def test_enter_searches_again_after_an_edit_or_a_lost_network(filled, rag, folder, visit):
    page = visit("q=payroll")
    box, hits = page.get_by_role("searchbox"), page.locator("#hits")
    expect(hits).to_contain_text("tickets")
    rag.ingest(write(folder, {"travel.md": "Taxis go to payroll."}))
    page.context.set_offline(True)
    box.press("Enter")
    expect(page.locator("#trouble")).to_contain_text("does not answer")
    expect(hits).to_be_empty()
    page.context.set_offline(False)
    box.press("Enter")
    expect(hits).to_contain_text("Taxis")
    expect(page.locator("#trouble")).to_be_empty()


def test_only_the_search_that_a_user_settles_on_is_logged(filled, rag, visit):
    def logged():
        return sorted((row["query"], row["searches"]) for row in rag.log.queries())

    rag.log.turn_on()
    page = visit("all=1")
    expect(page.locator("#hits > li")).to_have_count(3)
    page.clock.install()  # So that no pause is long on a slow machine.
    page.clock.pause_at(time.time() + 60)
    box = page.get_by_role("searchbox")
    for typed in ("tidy wor", "tidy workshop"):
        box.fill(typed)
        expect(page.locator("#summary")).to_have_text("Searching…")
        page.clock.run_for(1000)
        expect(page.locator("#summary")).to_contain_text("All passages")
    page.get_by_role("link", name="Next").click()
    page.get_by_role("link", name="Previous").click()
    box.fill("banana bread")
    page.clock.run_for(5000)
    eventually(lambda: len(logged()) > 1)
    page.reload()
    expect(page.locator("#summary")).to_contain_text("Nothing fits")
    assert logged() == [("banana bread", 1), ("tidy workshop", 1)]
    assert [row["query"] for row in rag.log.queries(which="nothing_found")] == ["banana bread"]


def test_the_count_is_the_length_of_the_list_and_no_page_lies_past_its_end(rag, folder, visit):
    texts = ["# A\n\nThe budget.\n\n# B\n\nA budget again.", "Otters swim."]
    rag.ingest(write(folder, {f"{n}.md": f"{texts[n % 2]} {n}" for n in range(46)}), uri_prefix="")
    page = visit("q=budget&page=9")
    seen, places = [], page.locator("#hits .place")
    for number in (3, 2, 1):
        expect(page.locator("#pages")).to_contain_text(f"Page {number} of 3")
        expect(page.locator("#summary")).to_contain_text("23 documents")
        seen += [place.partition(".")[0] for place in places.all_inner_texts()]
        if number > 1:
            page.get_by_role("link", name="Previous").click()
    assert sorted(map(int, seen)) == [*range(0, 46, 2)]

    page.get_by_text("More in this document").first.click()
    expect(places).to_have_count(2)
    page.get_by_role("searchbox").fill("best recipe for banana bread")
    expect(page.locator("#summary")).to_contain_text("Nothing fits")


def test_every_value_can_be_chosen_changed_and_cleared_and_ranges_filter(rag, folder, visit):
    suffixes = ["md", "txt", "rst", "py", "js", "go", "sql", "tex", "yaml"]
    rag.ingest(write(folder, {f"2026-01-0{n + 1}.{s}": "otters" for n, s in enumerate(suffixes)}))
    rag.add("many", "Herons", metadata={"tag": [f"t{n:04}" for n in range(1100)], "a.b=c": "odd"})
    for price in (5, 50, 500):
        rag.add(f"p{price}", "Herons", metadata={"price": price})
    page = visit()
    titles = page.locator("#hits .title")

    formats = menu(page, "format")
    formats.get_by_label("yaml").check()
    expect(titles).to_have_text(["2026-01-09"])
    expect(formats.get_by_role("checkbox")).to_have_count(9)
    formats.get_by_label("go").check()
    formats.get_by_label("yaml").uncheck()
    expect(titles).to_have_text(["2026-01-06"])
    formats.get_by_text("Clear").click()

    dates = menu(page, "dated")
    dates.get_by_label("From").press_sequentially("01022026", delay=100)
    dates.get_by_label("To").fill("2026-01-04")
    expect(page.locator("#summary")).to_contain_text("3 documents")
    dates.get_by_text("Clear").click()

    prices = menu(page, "price")
    for end, value in {"From": "9", "To": "60"}.items():
        prices.get_by_label(end).fill(value)
        page.keyboard.press("Enter")
    expect(titles).to_have_text(["p50"])
    page.reload()
    expect(page.locator("#filters")).to_contain_text("price from 9 to 60")
    page.get_by_role("link", name="Clear").click()

    page.get_by_text("More filters").click()
    menu(page, "tag").get_by_role("textbox").fill("t1099")
    page.get_by_role("checkbox", name="t1099").check()
    page.keyboard.press("Escape")
    menu(page, "a.b=c").get_by_label("odd").check()
    expect(titles).to_have_text(["many"])


def test_a_collection_that_was_made_meanwhile_is_in_the_picker(filled, rag, visit):
    page = visit("q=refunds")
    expect(page.locator("#hits > li")).to_have_count(3)
    rag.add("other", "Refunds at the kiosk.", "kiosk")
    page.locator("#collections summary").click()
    page.get_by_label("kiosk").check()
    expect(page.locator("#hits")).to_contain_text("at the kiosk")
    page.get_by_label("kiosk").uncheck()
    expect(page.locator("#hits")).not_to_contain_text("at the kiosk")


def test_status_tells_what_the_commands_know_and_the_role_may_see(
    filled, rag, sql, folder, visit, serve, postgres, url
):
    report = rag.ingest(write(folder, {"a.docx": "junk", "b.pdf": "junk", ".hidden": "x"}))
    rag.log.turn_on()
    rag.search("banana bread")
    sql("select ragsql.put_document(uri, 'Herons.') from unnest('{late, bad}'::text[]) as uri")
    sql("""update ragsql._jobs set error = 'Refused'
           where revision = (select max(revision) from ragsql._jobs)""")
    status = visit("view=status").locator("#status")
    reasons = [problem.reason for problem in report.failed]
    for shown in ("Documents5Waiting1Failed3Skipped1", "badRefused", "md (3)", "shop, staff"):
        expect(status).to_contain_text(shown)
    for shown in (*reasons, str(folder), "ragsql worker", "Found nothingTimesbanana bread"):
        expect(status).to_contain_text(shown)

    rag.grant(role := postgres.role())
    address = f"{serve(postgres.as_role(url, role)).base_url}/"
    status = visit("view=status", address=address).locator("#status")
    expect(status).to_contain_text("may not see the collection's paths")
    expect(status).not_to_contain_text(re.compile("a.docx|banana"))


def test_an_old_address_does_not_lock_out_a_working_tab(filled, visit):
    page = visit()
    expect(page.locator("#hits > li")).to_have_count(3)
    other = page.context.new_page()
    other.goto(f"{page.url}#token=yesterdays")
    expect(other.locator("#hits > li")).to_have_count(3)
    page.get_by_role("searchbox").fill("payroll")
    expect(page.locator("#summary")).to_contain_text("1 document")


def test_each_dead_end_says_what_to_do(rag, visit):
    expect(visit(token="wrong").locator("#trouble")).to_contain_text("ragsql serve")
    page = visit()
    expect(page.locator("#trouble")).to_contain_text("ragsql ingest")
    rag.add("a", "Otters.")
    page.get_by_text("look again").click()
    expect(page.locator("#hits")).to_contain_text("Otters.")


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
