"""The page, in real Chromium."""

import contextlib
import csv
import json
import os
import random
import shutil
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from regraft.archive.directory import read_run
from regraft.viewer.content import overview
from regraft.viewer.details import IN_A_FILE, Details
from regraft.viewer.page import pictures_of, render, site
from tests.conftest import as_openai, make_repo, regraft, run_on
from tests.scripted import bash, set_level, sums, write_sums

pytestmark = pytest.mark.any_sandbox

HOSTILE = "</script><img src=x onerror=document.title=1>"
EDITS = (
    [set_level(7), bash(f"echo '{HOSTILE}' | tee '<b>é.md'")],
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


def test_a_report_opens_on_the_answer_and_every_view_has_a_link(runs, page):
    address = (runs / "full" / "report.html").as_uri()
    page.goto(address)
    expect(page.locator("h1")).to_have_text("The agent got better")
    expect(page.locator("dd").first).to_have_text("20% → 70%")
    expect(page.get_by_text("it did best on validation: 0.70, against 0.20")).to_be_visible()

    page.get_by_role("button", name="Validation").press("Enter")
    page.keyboard.press("Enter")
    expect(page.locator("[data-key=Generations] tbody tr td:first-child")).to_have_text(
        ["gen 1 ★", "gen 3", "gen 0", "gen 2"]
    )
    page.get_by_role("searchbox").fill("invalid")
    page.reload()
    expect(page.locator("[data-key=Generations] tbody tr")).to_have_count(1)
    page.get_by_role("link", name="gen 2").press("Enter")
    expect(page.locator("pre.bad")).to_contain_text(HOSTILE)

    page.goto(address)
    page.locator("#dot-1").click()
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
    expect(page.get_by_text("Basis: a file that the child changed")).to_be_visible()
    expect(page.locator("figure.wide")).to_contain_text("lower is better")


def test_it_fits_a_narrow_screen_and_follows_dark_mode(runs, page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    for route in ("#/run/0/gen/1/tasks", "#/run/0/gen/1/chat", "#/"):
        page.goto((runs / "full" / "report.html").as_uri() + route)
        expect(page.locator("h1")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    expect(page.locator("figure.narrow text").first).to_have_css("fill", "rgb(228, 232, 239)")


def test_runs_are_grouped_by_label_with_a_plot_and_a_table_beside_them(runs, page):
    regraft("report", runs / "full", runs / "none")
    page.goto(Path("report.html").resolve().as_uri())
    cells = page.locator("tbody tr").last.locator("td")
    assert cells.all_text_contents()[3:5] == ["no child won", ""]
    page.get_by_role("searchbox").fill("full")
    page.get_by_role("link", name="full").click()
    page.go_back()
    # Gains of 50 and 0 points: 25 ± 12.706 × 25, of which no more than 100 points can be.
    expect(page.locator("tbody tr").first.locator("td")).to_have_text(
        ["=<i>$a$", "2 of 2", "45%", "+25 points", "−100 to +100"]
    )
    assert "Spend on the search (tokens)" in "".join(
        ElementTree.parse("progress.svg").getroot().itertext()
    )
    rows = list(csv.DictReader(Path("generations.csv").read_text().splitlines()))
    assert [(row["label"], row["val"]) for row in rows[:2]] == [
        ("'=<i>$a$", "0.2"),
        ("'=<i>$a$", "0.7"),
    ]


def test_a_report_leaves_a_users_own_table_alone(runs):
    Path("generations.csv").write_text("mine\n")
    for _ in range(2):
        regraft("report", runs / "none", "--out", "my.html")
    assert Path("generations.csv").read_text() == "mine\n"
    assert sorted(os.listdir()) == [
        "generations.csv",
        "my-generations.csv",
        "my.html",
        "progress.svg",
    ]


def test_a_report_replaces_an_earlier_report_and_never_a_users_page(runs):
    Path("report.html").write_text(mine := "<!doctype html><title>regraft, my notes</title>")
    for _ in range(2):
        assert "report-2.html" in regraft("report", runs / "none", "--out", ".").stdout
    refused = regraft("report", runs / "none", "--out", "report.html", code=2).stderr
    assert "regraft did not write it" in refused and Path("report.html").read_text() == mine
    assert len(os.listdir()) == 4


def test_any_two_generations_can_be_compared(runs, page):
    page.goto((runs / "full" / "report.html").as_uri() + "#/run/0/gen/3")
    page.get_by_label("Compare with").select_option(label="gen 2")
    expect(page.locator("h1")).to_have_text("From generation 2 to generation 3")
    expect(page.locator(".removed")).to_contain_text(["level 7", "raise OSError"])
    expect(page.locator(".added")).to_have_text(["+system_prompt: Work at level 6."])
    page.get_by_label("From").select_option(label="gen 0")
    expect(page.get_by_text("generation 3 fixed 4 and broke 0")).to_be_visible()
    expect(page.locator(".file")).to_contain_text(["<b>é.md"])
    page.locator("tbody tr", has_text="fixed").first.get_by_role("link").click()
    expect(page.locator("h3")).to_have_text(["Generation 3 scored 1", "Generation 0 scored 0"])


def test_runs_in_folders_of_one_name_are_told_apart(runs, page):
    for arm, run in (("left", "full"), ("right", "none")):
        shutil.copytree(runs / run, f"{arm}/run")
    regraft("report", "left/run", "right/run")
    page.goto(Path("report.html").resolve().as_uri())
    expect(page.locator("[data-key=Runs] a")).to_have_text(["left/run", "right/run"])


@pytest.mark.parametrize(
    ("delta", "ci95", "shown"),
    [
        (-0.30351, [-0.31207, -0.29495], ["−0.304", "−0.312 to −0.295"]),
        (12345.6, [9000.4, 15690.8], ["+12,000", "+9,000 to +16,000"]),
        (5.2, [0.04, 10.36], ["+5.20", "+0.04 to +10.36"]),
        (0.123456789, [0.123456789] * 2, ["+0.123456789", "the same each time"]),
    ],
)
def test_a_verdict_has_the_digits_that_its_interval_supports(runs, page, delta, ci95, shown):
    with read_run(runs / "full") as run:
        facts = overview(run, "run")
    facts |= pictures_of(facts) | {"metric": {"name": "m", "minimize": False}}
    facts["test"] |= {"delta": delta, "ci95": ci95}
    Path("page.html").write_bytes(render(site([facts], False), {}))
    page.goto(Path("page.html").resolve().as_uri())
    assert page.locator("dd").all_text_contents()[1:3] == shown


@pytest.mark.parametrize("count", [10, 100, 1000])
def test_each_dot_of_the_lineage_has_its_own_number_and_link_and_back_keeps_the_place(
    runs, page, count
):
    with read_run(runs / "full") as run:
        facts, details = overview(run, "run"), Details(run).of(3, IN_A_FILE)
    rng, last = random.Random(0), facts["generations"][-1]
    facts["generations"] += [
        last | {"id": n, "parent": rng.randrange(n), "val": rng.random()} for n in range(4, count)
    ]
    facts |= pictures_of(facts)
    Path("long.html").write_bytes(render(site([facts], False), {f"0-{count - 1}": details}))
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(Path("long.html").resolve().as_uri())
    reachable = page.evaluate("""() => {
        return [...document.querySelectorAll(".dot")].filter((dot) => {
            dot.scrollIntoView({ block: "center", inline: "center" });
            const box = dot.getBoundingClientRect();
            return box.width >= 24 && document.elementFromPoint(box.x + box.width / 2, box.y + 15).closest(".dot") === dot;
        }).map((dot) => [parseInt(dot.querySelector("text").textContent), dot.getAttribute("href")]);
    }""")
    assert dict(reachable) == {n: f"#/run/0/gen/{n}" for n in range(count)}
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.locator("#dot-1").focus()
    for key, reached in (("ArrowUp", 0), ("ArrowDown", 1), ("Home", 0), ("End", 1)):
        page.keyboard.press(key)
        expect(page.locator('.dot[tabindex="0"]:focus text')).to_have_text(str(reached))
    page.reload()
    link = page.locator("tbody a").last
    link.click()
    expect(page.locator("h1")).to_have_text(f"Generation {count - 1}")
    page.go_back()
    expect(link).to_be_in_viewport()
    expect(link).to_be_focused()


def test_crashes_repeats_and_filters(endpoint, request):
    """Generation 1 raises on every task. Generation 2 is right only the first time of three."""
    rows = [
        {"input": f"{'Long. ' * 30}A broken ITEM{n}: what is {n}0 plus 1?", "target": f"{n}1"}
        for n in range(1, 8)
    ]
    Path("tasks.json").write_text(json.dumps(rows))
    raising = bash("sed -i 's/^        settings = self.config/        1 \\/ 0/' task_agent.py")
    usual, asked = sums([raising], [set_level(9)]), Counter()

    def script(request):
        system, task = (str(request["messages"][n]["content"]) for n in (0, -1))
        with endpoint.lock:
            asked[system, task] += 1
            return (
                "unsure" if "level 9" in system[:40] and asked[system, task] > 1 else usual(request)
            )

    endpoint.script = script
    regraft(*run_on("tasks.json", 2), "--repeats=3", "--select=best", "--label=mine", "--seed=7")
    page = request.getfixturevalue("page")
    page.goto(Path("run/report.html").resolve().as_uri())
    expect(page.get_by_text("Label mine · Seed 7")).to_be_visible()
    page.get_by_role("searchbox").fill("zerodivision")
    expect(page.locator("tbody tr")).to_contain_text(["6 of 6 crashed: ZeroDivisionError"])
    page.locator("[data-key=Generations] tbody a").click()
    expect(page.locator("pre.bad")).to_contain_text("6 of 6 crashed: ZeroDivisionError")

    page.goto(Path("run/report.html").resolve().as_uri() + "#/run/0/gen/2/tasks")
    box = page.get_by_role("searchbox")
    box.fill("fixed")
    expect(page.get_by_text('No matches for "fixed"')).to_be_visible()
    box.fill("a broken item")  # This is past the end of what a row shows.
    expect(page.locator("tbody tr", has_text="unsure")).to_have_count(2)
    box.fill("broke")
    expect(page.locator("tbody td:nth-child(3)")).to_have_text(["broke"] * 2)
    page.locator("tbody a").first.click()
    expect(page.locator("h3")).to_have_count(6)
    expect(page.locator(".pair pre", has_text="unsure")).to_have_count(2)
