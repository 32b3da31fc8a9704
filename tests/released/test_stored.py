"""What the releases stored, against a scripted model, still opens, exports, replays and resumes."""

import json
import tarfile
from pathlib import Path

import pytest

from regraft.workspace.patches import changed_lines
from tests.conftest import ROOT, column, git, regraft, status, write
from tests.released.scenarios import FINISHED, UNFINISHED, level
from tests.scripted import bash, is_meta, set_level, sums

pytestmark = pytest.mark.any_sandbox


def unpack(name, folder="."):
    with tarfile.open(ROOT / f"tests/stored/{name}.tar.xz") as stored:
        stored.extractall(folder, filter="data")


def files_of(run):
    return {
        p: p.read_bytes() for p in Path(run).rglob("*") if p.is_file() and "run.db-" not in p.name
    }


def with_the_fields_of(old, new):
    """Today's JSON may have more."""
    if isinstance(old, dict):
        return {name: with_the_fields_of(value, new[name]) for name, value in old.items()}
    if isinstance(old, list) and len(old) == len(new):
        return list(map(with_the_fields_of, old, new))
    return new


@pytest.mark.parametrize("name", FINISHED | UNFINISHED)
def test_a_run_of_format_2_shows_what_it_did_and_reading_changes_nothing(name):
    unpack(f"format-2-{name}")
    before = files_of("run")
    shown = json.loads(Path("status.json").read_text())
    assert with_the_fields_of(shown, status()) == shown
    regraft("show", "run", "best")
    regraft("export", "run", "best", "exported")
    regraft("report", "run", "--out=page.html")
    if name != "killed":
        regraft("replay", "run", "--rerun")
    assert files_of("run") == before


@pytest.mark.parametrize("name", FINISHED)
def test_the_same_script_gives_the_run_that_the_release_made(endpoint, name):
    def outcome(run):
        state = status(run)
        kept = ("parent", "status", "val", "val_n", "changed_files", "training_gain")
        patches = [changed_lines(p.read_bytes()) for p in sorted(Path(run).glob("gen_*/*.diff"))]
        test = {k: v for k, v in state["test"].items() if k not in ("basis", "no_model")}
        if name == "metric":  # A time is measured beside the leader's now, and in fewer pairs.
            kept, test = ("parent", "status"), (test["verdict"], round(test["delta"], 1))
        return [column(state, field) for field in kept], patches, state["best"], test

    unpack(f"format-2-{name}", "released")
    endpoint.script = sums(*FINISHED[name].edits)
    regraft(*FINISHED[name].prepare())
    assert outcome("run") == outcome("released/run")


@pytest.mark.parametrize(
    ("name", "edit", "value"),
    [
        ("rows", [set_level(10)], 1),
        ("suite", level(10), 1),
        ("metric", [bash("echo 1 > level.txt; sed -i 's/:.4f} ms/:.4f}e3 us/' work.py")], 1),
    ],
)
def test_a_run_of_format_2_can_be_extended(endpoint, name, edit, value):
    unpack(f"format-2-{name}")
    endpoint.script, best = sums(edit), len(FINISHED[name].edits) + 1
    regraft("resume", "run", "--generations", best)
    state = status()
    assert (state["format"], state["best"], state["test"]["looks"]) == (3, best, 2)
    assert state["test"]["best"] == pytest.approx(value, abs=0.05)
    regraft("replay", "run")


def test_a_run_that_was_killed_in_an_edit_resumes_and_makes_only_that_edit_again(endpoint):
    unpack("format-2-killed")
    endpoint.script = sums(
        *UNFINISHED["killed"].edits[:1], [bash("echo other > note.txt"), set_level(9)]
    )
    regraft("resume", "run")
    assert column(status(), "val") == [0.2, 0.6, 0.9]
    assert "+other" in Path("run/gen_2/model_patch.diff").read_text()
    assert [len(request["messages"]) for request in filter(is_meta, endpoint.requests)] == [1, 3, 5]
    regraft("replay", "run", "--rerun")


def test_a_checkout_that_the_release_made_can_be_submitted(endpoint):
    unpack("format-2-waiting")
    write("child", {"agent/config.yaml": "system_prompt: Work at level 9.\n"})
    regraft("submit", "run", "child", "-m", "A higher level.")
    regraft("finish", "run")
    assert column(status(), "val") == [0.2, 0.9] and status()["test"]["gain"]
    regraft("replay", "run", "--rerun")


def test_a_run_of_format_1_is_read_as_it_was_recorded():
    unpack("format-1")
    before = files_of("run")
    state = status()
    assert (state["format"], column(state, "val")) == (1, [0.2, 0.7])
    assert (state["test"]["verdict"], state["test"]["broken"]) == ("no demonstrated gain", 0)
    regraft("show", "run", 1, "--chat")
    regraft("export", "run", "best", "exported")
    assert "followed older rules" in regraft("replay", "run", "--rerun").stdout
    assert files_of("run") == before
    regraft("agent", "rate", "loans", 5)
    assert "create from keywords" in regraft("agent", "history", "loans").stdout


def test_a_run_of_format_1_is_scored_again_once_and_goes_on_with_todays_meta_agent(endpoint):
    unpack("format-1")
    endpoint.script = sums([set_level(10)])
    said = regraft("resume", "run", "--generations", 2).stderr
    assert "the scorer exact was corrected" in said and "Today's edits instead" in said
    assert (column(status(), "val"), status()["format"]) == ([0.2, 0.7, 1], 3)
    assert "Earlier attempts" in next(filter(is_meta, endpoint.requests))["messages"][0]["content"]
    regraft("replay", "run", "--rerun")
    assert "scored again" not in regraft("resume", "run").stderr
    assert len(status()["rescorings"]) == 1


def test_the_requests_of_a_run_of_format_1_follow_todays_rules(endpoint):
    """Its agent sends `functions`, which were left out then, and are refused now."""
    unpack("format-1-other-fields")
    endpoint.script = sums([bash("sed -i 's/Solve the task/Use level 9/' a.py")])
    regraft("resume", "run", "--generations", 1)
    assert column(status(), "status") == ["evaluated", "evaluated"]
    assert any("functions is not served" in notice["message"] for notice in status()["notices"])
    regraft("replay", "run", "--rerun")


def test_a_run_of_format_1_that_was_killed_resumes(endpoint):
    """Its last reply is in the write-ahead log."""
    unpack("format-1-killed")
    assert status("killed")["state"] == "stopped"
    endpoint.script = sums([set_level(10)])
    regraft("resume", "killed")
    assert column(status("killed"), "val") == [0, 1]
    regraft("replay", "killed", "--rerun")


def test_a_run_on_a_users_repository_replays_resumes_and_becomes_a_branch(endpoint):
    unpack("format-1-repository")
    regraft("replay", "own", "--rerun")
    endpoint.script = sums([bash("sed -i 's/level 9/level 0/' assistant.py")])
    regraft("resume", "own", "--generations", 2)
    assert column(status("own"), "val") == [0, 1, 0]
    regraft("export", "own", "best", "improved", "--as", "branch")
    assert "Use level 9" in git("repo", "show", "improved:assistant.py")


def test_a_judged_run_of_format_1_keeps_its_verdict_until_it_is_judged_again(endpoint):
    """Its judge saw only the start of a long answer, and gave graded scores. It was extended once."""
    unpack("format-1-judged")
    recorded = status("judged")["test"]
    assert (recorded["looks"], recorded["fixed"], recorded["comparison"]) == (2, 5, 1)
    assert "full win and full loss" in recorded["method"]
    regraft("replay", "judged", "--rerun")

    endpoint.script = lambda r: '{"score": 1}' if r["model"] == "judge" else sums([set_level(9)])(r)
    assert (
        "the scorer judge was corrected" in regraft("resume", "judged", "--generations", 2).stderr
    )
    assert status("judged")["test"]["looks"] == 3
    regraft("replay", "judged", "--rerun")
