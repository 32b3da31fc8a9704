"""The manual's commands work, and what users stored keeps opening."""

import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

from regraft.cli.reference import reference
from regraft.settings import Settings
from regraft.settings.schema import parse_yaml, validated
from tests.conftest import ROOT, column, regraft, status
from tests.scripted import bash, is_meta, set_level, sums

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


def shell(script, **env):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-ec", script],
        env=os.environ | {"PATH": path} | env,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_command_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text() == reference()


def test_links_lead_somewhere_and_the_settings_shown_are_valid():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                assert anchor in [
                    re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles
                ], (page, anchor)
    shown = validated(
        Settings, parse_yaml(blocks("docs/settings.md", "yaml")[0].encode(), "page"), "page"
    )
    assert (shown.limits, shown.retries) == (Settings().limits, Settings().retries)


def test_the_tutorial(endpoint):
    endpoint.script = lambda r: sums([set_level(1)], [])(r) if is_meta(r) else "2024-05-03"
    output = shell("\n".join(blocks("docs/tutorial.md", "sh")))
    assert "90 of 90 right answers pass" in output and "All agree: 4 generations" in output
    assert output.endswith("2024-05-03\n")


def test_the_readmes_start_command(endpoint):
    """./check, its other command, is what runs this test."""
    start, check = (
        line.split("#")[0].strip() for line in blocks("README.md", "sh")[0].splitlines()
    )
    assert check == "./check" and "./check" in (ROOT / ".ci/run").read_text()
    assert "Test score" in shell(f"{ROOT}/{start} --generations 1 --val-size 3 --test-size 3")


def test_what_was_stored_in_format_1_still_opens(endpoint):
    with tarfile.open(ROOT / "tests/stored/format-1.tar.xz") as stored:
        stored.extractall(filter="data")
    regraft("replay", "run", "--rerun")
    assert status()["format"] == 1
    endpoint.script = sums([set_level(10)])
    regraft("resume", "run", "--generations", 2)
    assert (column(status(), "val"), status()["format"]) == ([0.2, 0.7, 1], 2)
    regraft("replay", "run", "--rerun")
    regraft("agent", "rate", "loans", 5)
    assert "create from keywords" in regraft("agent", "history", "loans").stdout


def test_a_run_of_format_1_keeps_the_rules_that_its_requests_were_made_under(endpoint):
    """Its agent sends n, thinking, cache marks and more, which were left out then."""
    with tarfile.open(ROOT / "tests/stored/format-1-other-fields.tar.xz") as stored:
        stored.extractall(filter="data")
    regraft("replay", "run", "--rerun")
    endpoint.script = sums([bash("sed -i 's/Solve the task/Use level 9/' a.py")])
    regraft("resume", "run", "--generations", 1)
    assert (column(status(), "val"), column(status(), "errors")) == ([0, 1], [0, 0])
    assert not any(request.keys() & {"n", "reasoning_effort"} for request in endpoint.requests)
    regraft("replay", "run", "--rerun")
