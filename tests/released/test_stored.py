"""What commit 57a3a28 stored, against a scripted model, still opens, replays and resumes."""

import tarfile
from pathlib import Path

from tests.conftest import ROOT, column, git, regraft, status
from tests.scripted import bash, is_meta, set_level, sums


def unpack(name):
    with tarfile.open(ROOT / f"tests/stored/{name}.tar.xz") as stored:
        stored.extractall(filter="data")


def test_what_was_stored_in_format_1_still_opens(endpoint):
    unpack("format-1")
    regraft("replay", "run", "--rerun")
    assert status()["format"] == 1
    endpoint.script = sums([set_level(10)])
    regraft("resume", "run", "--generations", 2)
    assert (column(status(), "val"), status()["format"]) == ([0.2, 0.7, 1], 3)
    regraft("replay", "run", "--rerun")
    regraft("agent", "rate", "loans", 5)
    assert "create from keywords" in regraft("agent", "history", "loans").stdout


def test_a_run_of_format_1_keeps_the_rules_that_its_requests_were_made_under(endpoint):
    """Its agent sends n, thinking, cache marks and more, which were left out then."""
    unpack("format-1-other-fields")
    regraft("replay", "run", "--rerun")
    endpoint.script = sums([bash("sed -i 's/Solve the task/Use level 9/' a.py")])
    regraft("resume", "run", "--generations", 1)
    assert (column(status(), "val"), column(status(), "errors")) == ([0, 1], [0, 0])
    assert not any(request.keys() & {"n", "reasoning_effort"} for request in endpoint.requests)
    regraft("replay", "run", "--rerun")


def test_reading_an_old_run_does_not_migrate_it():
    unpack("format-1")
    files = [Path("run/run.db"), Path("run/run.yaml")]
    before = [file.read_bytes() for file in files]
    assert column(status(), "val") == [0.2, 0.7]
    regraft("show", "run", 1, "--chat")
    regraft("export", "run", "best", "exported")
    assert [file.read_bytes() for file in files] == before


def test_a_run_killed_in_its_edit_resumes_without_paying_again(endpoint):
    """It was killed after the first of two tool calls, with that reply in the write-ahead log."""
    unpack("format-1-killed")
    assert status("killed")["state"] == "stopped"
    endpoint.script = sums([bash("echo other > note.txt"), set_level(10)])
    regraft("resume", "killed")
    assert column(status("killed"), "val") == [0, 1]
    assert "+first" in Path("killed/gen_1/model_patch.diff").read_text()
    for request in filter(is_meta, endpoint.requests):
        assert any(message["role"] == "tool" for message in request["messages"])
    regraft("replay", "killed", "--rerun")


def test_a_run_on_a_users_repository_replays_resumes_and_becomes_a_branch(endpoint):
    unpack("format-1-repository")
    regraft("replay", "own", "--rerun")
    endpoint.script = sums([bash("sed -i 's/level 9/level 0/' assistant.py")])
    regraft("resume", "own", "--generations", 2)
    assert column(status("own"), "val") == [0, 1, 0]
    regraft("export", "own", "best", "improved", "--as", "branch")
    assert "Use level 9" in git("repo", "show", "improved:assistant.py")


def test_a_judged_run_of_format_1_replays_with_its_corrections_named_and_takes_a_new_look(endpoint):
    """Its judge saw only the start of a long answer, and gave graded scores. It was extended once."""
    unpack("format-1-judged")
    recorded = status("judged")["test"]
    assert (recorded["looks"], recorded["fixed"], recorded["comparison"]) == (2, 5, 1)
    assert "full win and full loss" in recorded["method"]
    said = regraft("replay", "judged", "--rerun").stdout
    assert "sees a long answer whole" in said and "interval for graded scores" in said

    endpoint.script = lambda r: '{"score": 1}' if r["model"] == "judge" else sums([set_level(9)])(r)
    assert (
        "1 of this run's rows are copies" in regraft("resume", "judged", "--generations", 2).stderr
    )
    test = status("judged")["test"]
    assert (test["looks"], test["comparison"], test["baseline"], test["best"]) == (3, 2, 1, 1)
    regraft("replay", "judged", "--rerun")
