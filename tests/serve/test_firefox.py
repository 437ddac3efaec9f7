"""One journey through every view, in Debian's Firefox, which Playwright can't drive."""

import shutil

import pytest
from chat_support import stalling
from selenium import webdriver
from selenium.common import NoSuchElementException, StaleElementReferenceException
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from ragsql.local import conda

IS_IN_SIGHT = """const { x, y, width, height } = arguments[0].getBoundingClientRect();
    return document.elementFromPoint(x + width / 2, y + height / 2) === arguments[0];"""


@pytest.fixture
def firefox(tmp_path):
    if not (program := shutil.which("firefox-esr")):
        pytest.skip("needs firefox-esr")
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = program, True
    options.add_argument("--headless")
    options.set_preference("browser.download.folderList", 2)  # The folder that is named next.
    options.set_preference("browser.download.dir", str(tmp_path))
    options.set_capability("unhandledPromptBehavior", "accept")
    driver = conda.install("geckodriver", "geckodriver", alone="geckodriver") / "geckodriver"
    with webdriver.Firefox(options, webdriver.FirefoxService(str(driver))) as browser:
        faults = []
        browser.script.add_javascript_error_handler(faults.append)
        yield browser
    assert faults == []


def test_searching_reading_chatting_and_status(filled, rag, serve, firefox, mock_server, tmp_path):
    waiting = WebDriverWait(
        firefox, 60, 0.1, [NoSuchElementException, StaleElementReferenceException]
    )

    def find(selector, text=""):
        def shown(_):
            found = firefox.find_elements(By.CSS_SELECTOR, selector)
            return next((one for one in found if one.is_displayed() and text in one.text), None)

        return waiting.until(shown, f"no {selector} with {text!r}")

    api = serve()
    firefox.get(f"{api.base_url}/#token={api.headers['Authorization'].split()[1]}")
    find("#search input").send_keys("refnuds", Keys.ENTER)
    find("#summary", "Showing results for refunds")
    find("#filters summary", "team").click()
    find("#filters label", "shop").click()
    find("#summary", "2 documents")
    find("#filters summary", "team").send_keys(Keys.ESCAPE)
    find("#hits .title", "Shop").click()
    assert firefox.execute_script(IS_IN_SIGHT, find("#reader p.passage mark", "Refunds"))
    find("#reader a", "Chat about this").click()

    mock_server.models = set()
    mock_server.replies = [
        "In **77** days [1].",
        "In **77** days [1].",
        stalling("Refunds take time, and"),
    ]
    find("#scope", "refunds.md")
    find("textarea").send_keys("How long do refunds take?", Keys.ENTER)
    find("#unasked button", "Download the model").click()
    find("#turns .warning", "77")
    find("textarea").send_keys("Why?", Keys.ENTER)
    find(".pending", "take time")
    find("#stop").click()
    before = find("#turns", "Stopped.").text
    firefox.refresh()
    assert find("#turns", "Stopped.").text == before

    find("#turns button", "Copy").click()
    find("textarea").send_keys(Keys.CONTROL, "v")
    assert "[1] refunds.md" in find("textarea").get_property("value")
    find("#scope button", "Export").click()
    waiting.until(lambda _: any("77" in file.read_text() for file in tmp_path.glob("*.md")))
    find("#scope button", "Delete").click()
    waiting.until(lambda _: not rag.sessions.list())

    find("#views a", "Status").click()
    find("#status", "md (3)")
