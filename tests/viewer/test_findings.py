"""The page shows the search, and all that a run came to know."""

import base64
from pathlib import Path
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from regraft.archive.directory import hold_run
from regraft.viewer.content import overview
from tests.conftest import make_repo, regraft, run_on
from tests.scripted import bash, is_meta, set_level, sums

pytestmark = pytest.mark.any_sandbox

HOSTILE = "<img src=x onerror=document.title=1> $x^$"
DRAW = """
import os, random
level = float(open("level.txt").read())
open("plot.svg", "w").write('<svg xmlns="http://www.w3.org/2000/svg" width="40" height="30"><script>alert(1)</script></svg>')
print("loss:", level + random.Random(os.environ["REGRAFT_SEED"]).gauss(0, 0.01))
print("eval_rows:", 5 if level < 0 else 50)
"""


def opened(request, route=""):
    page = request.getfixturevalue("page")  # It has an event loop, under which no run can start.
    page.goto(Path("run/report.html").resolve().as_uri() + route)
    return page


def test_objections_improvers_notes_pruning_outputs_and_the_audit(endpoint, request):
    make_repo("repo", {"draw.py": DRAW, "level.txt": "5"})
    note = f"echo 'Lower works. {HOSTILE}' >> .regraft-notebook/notes.md"
    rider = "echo 'Be brief.' >> .regraft/agent/prompts/meta_metric.md"
    edits = f"echo 3 > level.txt; echo x > idle.txt; {note}; {rider}", "echo 90 > level.txt", "echo -1 > level.txt"  # fmt: skip
    scripted = sums(*([bash(edit)] for edit in edits))

    def script(asked):
        reply = scripted(asked)
        return f"Hypothesis: {HOSTILE} helps." if is_meta(asked) and reply == "Done." else reply

    endpoint.script = script
    flags = ["--eval=python draw.py", "--metric=loss", "--keep=plot.svg", "--test-size=3"]
    flags += ["--meta-model=openai/x", "--generations=3", "--prune", "--out=run"]
    regraft("run", "--repo=repo", *flags)
    said = regraft("audit", "run", "--edits=2", "--no-controls").output
    assert "left out, by --no-controls" in said
    regraft("report", "run")
    shared = "".join(ElementTree.parse("run/progress.svg").getroot().itertext())
    assert f"{HOSTILE} helps." in shared and "Ruled out" in shared and "Off the scale" in shared

    page = opened(request)
    expect(page.locator("[data-key=Pruning] tr", has_text="idle.txt")).to_contain_text("dropped")
    expect(page.locator("[data-key=Pruning] tr", has_text="level.txt")).to_contain_text("%")
    expect(page.locator("[data-key='The audit']")).to_contain_text("Is improver 1 better")
    expect(page.get_by_text(f"Lower works. {HOSTILE}")).to_be_visible()
    page.get_by_role("searchbox").fill("raced_out")
    expect(page.locator("[data-key=Generations] tbody a")).to_have_text(["gen 2"])
    page.get_by_role("link", name="improver 1").click()
    expect(page.locator(".added")).to_have_text(["+Be brief."])
    page.get_by_role("link", name="Kept outputs").click()
    picture = page.get_by_role("img", name="plot.svg")
    expect(picture).to_have_js_property("naturalWidth", 40)
    assert b"<script>" in base64.b64decode(picture.get_attribute("src").partition(",")[2])
    page = opened(request, "#/run/0/gen/3")
    expect(page.locator("[data-key=Challenges]")).to_contain_text("eval_rows went from 50 to 5")


def test_a_failed_command_opens_on_its_log(endpoint, data, request, few_rows):
    command = "--meta-command=echo the first sign; seq 50; exit 3"
    regraft(*run_on(data, 1), command)
    expect(opened(request, "#/run/0/gen/1").get_by_text("the first sign")).to_be_visible()


def test_the_leaders_second_run_and_the_final_test_are_shown(endpoint, data, request):
    other = bash("echo 'system_prompt: Work at level 5, and count.' > agent/config.yaml")
    scripted = sums([set_level(5)], [other])

    def script(asked):
        is_unlucky = "and count" in str(asked["messages"][0]) and "10 plus" in str(asked["messages"][-1])  # fmt: skip
        return "unsure" if is_unlucky and not is_meta(asked) else scripted(asked)

    endpoint.script = script
    regraft(*run_on(data, 2), "--no-race")
    with hold_run(Path("run")) as run:
        run.store.set_notes(state="running")
        assert overview(run, "run")["testing"].endswith("beside generation 0: 30 of 30 done")
    rows = opened(request).locator("[data-key='The leaders, run again'] tbody tr")
    expect(rows).to_contain_text(["gen 1 ★", "gen 2"])
