"""The manual's commands work."""

import os
import re
import subprocess
import sys
from pathlib import Path

from regraft.cli.reference import reference
from regraft.settings import Settings
from regraft.settings.schema import parse_yaml, validated
from tests.conftest import ROOT
from tests.scripted import is_meta, set_level, sums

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
