"""The page, in real Chromium."""

import contextlib
import csv
import http.client
import os
import shutil
import threading
from pathlib import Path
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect, sync_playwright

from regraft.viewer.server import Viewer
from tests.conftest import as_openai, make_repo, regraft, run_on
from tests.scripted import bash, set_level, sums, write_sums

HOSTILE = "</script><img src=x onerror=document.title=1>"
EDITS = (
    [set_level(7), bash(f"echo '{HOSTILE}' | tee '<b>.md'")],
    [bash(f"""echo 'raise OSError("{HOSTILE}")' >> task_agent.py""")],
    [set_level(6)],
)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    data = write_sums(folder / "sums.jsonl", 3, 10, 20)
    with as_openai(sums(*EDITS)), contextlib.chdir(folder):
        for name, generations in (("full", 3), ("none", 0)):
            regraft(*run_on(data, generations, name), "--label", "=<i>$a$")
    return folder


@pytest.fixture
def page():
    if not (chromium := os.environ.get("CHROMIUM") or shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-quic"]
        ).new_page()
        problems = []
        page.on("pageerror", lambda error: problems.append(error))
        page.on(
            "console", lambda message: message.type == "error" and problems.append(message.text)
        )
        page.on(
            "request",
            lambda r: (
                r.url.startswith(("file:", "data:", "http://127.0.0.1")) or problems.append(r.url)
            ),
        )
        yield page
        assert problems == [] and page.locator("main img, main b, main i").count() == 0


def test_a_report_opens_on_the_answer_and_every_view_has_a_link(runs, page):
    address = (runs / "full" / "report.html").as_uri()
    page.goto(address)
    expect(page.locator("h1")).to_have_text("The agent got better")
    expect(page.locator("dd").first).to_have_text("20.0% → 70.0%")

    page.get_by_role("button", name="Validation").press("Enter")
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr td:first-child")).to_have_text(
        ["gen 1 ★", "gen 3", "gen 0", "gen 2"]
    )
    page.get_by_role("searchbox").fill("invalid")
    page.reload()
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("link", name="gen 2").press("Enter")
    expect(page.locator("pre.bad")).to_contain_text(HOSTILE)

    page.goto(address)
    page.locator("svg a[*|href$='gen/1'] > *").click()
    expect(page.locator(".added")).to_contain_text([HOSTILE, "level 7"])
    page.get_by_role("link", name="Conversation").click()
    expect(page.locator("details[open]")).to_have_count(0)
    page.locator("summary", has_text="tee").press("Enter")
    expect(page.locator("details[open] pre").last).to_have_text(HOSTILE)
    page.get_by_role("link", name="Tasks").click()
    expect(page.get_by_text("fixed 5 of its parent's tasks and broke 0")).to_be_visible()
    page.locator("tbody a").first.click()
    expect(page.locator(".turn.system")).to_contain_text("level 7")
    page.goto(f"{address}#/run/0/gen/3/total")
    expect(page.locator(".removed")).to_contain_text("Solve the task")


def test_a_report_that_is_out_of_room_keeps_the_winner_whole_and_the_rest_in_brief(
    runs, page, monkeypatch
):
    monkeypatch.setattr("regraft.viewer.page.ROOM", 1)
    regraft("report", runs / "full", "--out", "short.html")
    address = Path("short.html").resolve().as_uri() + "#/run/0/gen"
    page.goto(f"{address}/1/tasks")
    expect(page.locator("tbody tr", has_text="val")).to_have_count(10)
    page.goto(f"{address}/3/tasks")
    expect(page.get_by_text("In brief")).to_be_visible()
    expect(page.locator("tbody td:nth-child(3)")).to_have_text(["broke"])
    page.get_by_role("link", name="Diff from generation 0").click()
    expect(page.get_by_text("no room for it")).to_be_visible()


def test_a_metric_is_shown_in_its_own_units(endpoint, request):
    make_repo("repo", {"work.py": "print('loss: 4.9')"})
    endpoint.script = sums([bash("sed -i s/4.9/0.27/ work.py")])
    metric = ["--repo=repo", "--eval=python work.py", "--metric=loss", "--minimize"]
    regraft("run", *metric, "--meta-model=openai/x", "--generations=1", "--out=run")
    page = request.getfixturevalue("page")  # It has an event loop, under which no run can start.
    page.goto(Path("run/report.html").resolve().as_uri())
    expect(page.locator("h1")).to_have_text("loss got better")
    expect(page.locator("dd").first).to_have_text("4.9 → 0.27")
    expect(page.get_by_text("A child can forge loss")).to_be_visible()


def test_it_fits_a_narrow_screen_and_follows_dark_mode(runs, page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    for route in ("#/run/0/gen/1/tasks", "#/run/0/gen/1/chat", "#/"):
        page.goto((runs / "full" / "report.html").as_uri() + route)
        expect(page.locator("h1")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    expect(page.locator("svg text").first).to_have_css("fill", "rgb(228, 232, 239)")


def test_runs_are_grouped_by_label_with_a_plot_and_a_table_beside_them(runs, page):
    regraft("report", runs / "full", runs / "none")
    page.goto(Path("report.html").resolve().as_uri())
    # Gains of 50 and 0 points: 25 ± 12.706 × 25.
    expect(page.locator("tbody tr").first.locator("td")).to_have_text(
        ["=<i>$a$", "2 of 2", "45.0%", "+25.0 points", "−292.7 to +342.7"]
    )
    assert "Spend on the search (tokens)" in "".join(
        ElementTree.parse("progress.svg").getroot().itertext()
    )
    rows = list(csv.DictReader(Path("generations.csv").read_text().splitlines()))
    assert [(row["label"], row["val"]) for row in rows[:2]] == [
        ("'=<i>$a$", "0.2"),
        ("'=<i>$a$", "0.7"),
    ]


def test_the_live_page_follows_a_run_and_answers_loopback_names_only(runs, page, endpoint):
    shutil.copytree(runs / "none", "run")
    with Viewer([Path("run")], 0) as viewer:
        threading.Thread(target=viewer.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{viewer.server_port}/")
        expect(page.locator("h1")).to_have_text("No demonstrated gain")
        endpoint.script = sums([set_level(9)])
        resuming = threading.Thread(target=regraft, args=["resume", "run", "--generations", 1])
        resuming.start()
        resuming.join()
        expect(page.locator("h1")).to_have_text("The agent got better", timeout=30_000)
        page.get_by_role("link", name="generation 1").click()
        expect(page.locator(".added")).to_contain_text("level 9")
        for host, path, status in (
            ("attacker.example", "/data", 403),
            ("localhost.example", "/", 403),
            ("localhost", "/../run.db", 404),
            ("localhost", "/details/0-9", 404),
        ):
            client = http.client.HTTPConnection("127.0.0.1", viewer.server_port)
            client.request("GET", path, headers={"Host": host})
            assert client.getresponse().status == status
        page.goto("about:blank")
        viewer.shutdown()
