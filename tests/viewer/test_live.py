"""The live page, with a reader's focus in it, in real browsers."""

import contextlib
import http.client
import os
import shutil
import threading
from pathlib import Path

import pytest
from playwright.sync_api import expect

from regraft.viewer.server import Viewer
from tests.conftest import regraft, run_on, spawn
from tests.scripted import bash, is_meta, set_level, sums, write_sums

SOON = 60_000  # milliseconds
LONG_LINE = "x" * 25_000 + "END"


@pytest.fixture
def gate(endpoint):
    """Make a finished run. Its next edit waits after its first tool call, until the gate is set."""
    regraft(*run_on(write_sums(Path("sums.jsonl"), 3, 6, 12), 0))
    opened, edit = threading.Event(), sums([bash(f": {LONG_LINE}"), set_level(10)])

    def script(request):
        if is_meta(request) and len(request["messages"]) > 1:
            opened.wait(120)
        return edit(request)

    endpoint.script = script
    yield opened
    opened.set()


@contextlib.contextmanager
def viewing(*paths, port=0):
    with Viewer([Path(path) for path in paths], port) as viewer:
        threading.Thread(target=viewer.serve_forever, daemon=True).start()
        try:
            yield viewer
        finally:
            viewer.shutdown()


def test_it_follows_a_kill_a_resume_and_the_finish_wherever_the_reader_is(gate, page):
    page.set_viewport_size({"width": 420, "height": 700})
    banner, box = page.get_by_role("status"), page.get_by_role("searchbox")
    with viewing("run") as viewer:
        page.goto(viewer.address)
        box.press_sequentially("gen")
        page.locator(".scroll").evaluate("table => table.scrollLeft = 80")
        runner = spawn("resume", "run", "--generations=1")
        expect(page.locator("[data-key=Now]")).to_contain_text("xxx", timeout=SOON)
        runner.kill()
        runner.communicate()
        expect(banner).to_contain_text("its process was killed", timeout=SOON)
        expect(box).to_be_focused()
        assert page.locator(".scroll").evaluate("table => table.scrollLeft") == 80

        page.locator("tbody a", has_text="gen 1").click()
        page.locator("summary", has_text="xxx").click()
        expect(page.locator("details[open]")).to_contain_text("END")
        runner = spawn("resume", "run")
        expect(banner).to_have_text("The run is going again.", timeout=SOON)
        expect(page.locator("dd").first).to_have_text("being edited")
        page.locator("details[open] pre").first.select_text()
        gate.set()
        expect(page.locator("h1")).to_have_text("Generation 1 ★", timeout=SOON)
        expect(page.locator("summary", has_text="level 10")).to_be_visible()
        assert page.evaluate("getSelection().toString()").strip().endswith("END")
        runner.communicate()
        page.get_by_role("link", name="run", exact=True).click()
        expect(page.locator("h1")).to_have_text("The agent got better", timeout=SOON)
    expect(banner).to_contain_text("connection to regraft view is lost", timeout=SOON)
    with viewing("run", port=viewer.server_port) as again:
        page.goto(again.address)
        expect(page.locator("h1")).to_have_text("The agent got better")
        expect(banner).to_be_empty()
        page.goto("about:blank")


def test_a_moved_run_leaves_the_others_and_only_loopback_names_are_answered(gate, page):
    shutil.copytree("run", "other")
    with viewing("run", "other") as viewer:
        Path("other").rename("moved")
        page.goto(viewer.address)
        expect(page.get_by_role("status")).to_contain_text("other cannot be read now")
        page.get_by_role("link", name="run", exact=True).click()
        expect(page.locator("h1")).to_have_text("No demonstrated gain")
        for host, path, status in (
            ("attacker.example", "/data", 403),
            ("localhost.example", "/", 403),
            ("localhost", "/../run.db", 404),
            ("localhost", "/details/0-9", 404),
        ):
            client = http.client.HTTPConnection("127.0.0.1", viewer.server_port)
            client.request("GET", f"/{viewer.token}{path}", headers={"Host": host})
            assert client.getresponse().status == status
        page.goto("about:blank")


def test_nothing_is_served_without_the_token_and_no_reply_passes_it_on(evolve, few_rows):
    evolve()
    with viewing("run") as viewer, viewing("run") as other:

        def get(path):
            client = http.client.HTTPConnection("127.0.0.1", viewer.server_port)
            client.request("GET", path)
            return (reply := client.getresponse()), reply.read().decode()

        for path in ("/", "/data", "/details/0-0"):
            for start in ("", "/", f"/{other.token}", f"/{viewer.token[:-1]}", "/%C3%A9"):
                reply, body = get(start + path)
                assert (reply.status, len(body) < 100) == (403, True)
            reply, body = get(f"/{viewer.token}{path}")
            assert (reply.status, reply.headers["Referrer-Policy"]) == (200, "no-referrer")
            assert viewer.token not in body + str(reply.headers)


@pytest.mark.slow
def test_in_firefox(gate):
    if not (driver := shutil.which("geckodriver")):
        pytest.skip("geckodriver is not installed")
    from selenium import webdriver
    from selenium.webdriver.support.ui import WebDriverWait

    options = webdriver.FirefoxOptions()
    options.add_argument("-headless")
    options.binary_location = os.environ.get("FIREFOX") or shutil.which("firefox")
    options.set_preference("network.proxy.type", 1)  # All that is not on loopback goes nowhere.
    for scheme in ("http", "ssl"):
        options.set_preference(f"network.proxy.{scheme}", "127.0.0.1")
        options.set_preference(f"network.proxy.{scheme}_port", 9)
    service = webdriver.FirefoxService(executable_path=driver)
    with viewing("run") as viewer, webdriver.Firefox(options, service) as browser:

        def shows(text):
            WebDriverWait(browser, 60).until(
                lambda b: text in b.find_element("tag name", "body").text
            )

        browser.get(viewer.address)
        shows("No demonstrated gain")
        browser.find_element("id", "filter").send_keys("gen")
        runner = spawn("resume", "run", "--generations=1")
        shows("Generation 1 is being edited")
        gate.set()
        shows("The agent got better")
        runner.communicate()
        focused = browser.switch_to.active_element
        assert (focused.get_attribute("id"), focused.get_attribute("value")) == ("filter", "gen")
