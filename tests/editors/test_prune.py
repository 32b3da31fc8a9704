import json
from pathlib import Path

import pytest

from regraft.errors import Stopped
from tests.conftest import column, git, make_repo, python_file, regraft, status, task_agent
from tests.editors.conftest import FAIR, METRIC, PROJECT, search
from tests.scripted import bash

pytestmark = pytest.mark.any_sandbox

A, B, C = (f"sed -i 's/{name} = 10/{name} = 5/' knobs.py" for name in "ABC")


def knobs_of(generation):
    regraft("export", "run", generation, folder := f"out-{generation}")
    return Path(folder, "knobs.py").read_text()


def worth_of(state):
    return {c["name"]: (c["fate"], c["worth"]) for c in state["pruning"]["changes"]}


def test_what_earns_nothing_is_dropped_before_the_one_test():
    make_repo("repo", PROJECT)
    state = search(f"{A}; {C}; echo Lower A", f"{B}; echo Lower B", flags=[*METRIC, "--prune"])
    assert column(state, "pruned") == [False, False, False, True] and state["best"] == 3
    assert knobs_of("best") == "A = 5\nB = 5\nC = 10\n"
    assert worth_of(state) == {
        "A in knobs.py": ("kept", 0.25),
        "B in knobs.py": ("kept", 0.75),
        "C in knobs.py": ("dropped", None),
    }
    assert state["test"]["gain"] and state["test"]["looks"] == 1
    assert state["generations"][3]["review"]["is_fair"] and "75% of the gain" in search.output
    regraft("export", "run", "best", "better", "--as=branch")
    assert git("repo", "log", "--format=%s", "better").split("\n") == ["lower B", "lower A", "base"]
    log = git("repo", "log", "-p", "better")
    assert "C = 5" not in log and "Edits to C in knobs.py gained nothing" in log
    regraft("replay", "run")
    regraft("resume", "run")
    assert status() | {"seconds": 0} == state | {"seconds": 0}


def test_the_allowance_is_for_all_the_changes_together():
    bench = "from knobs import *\nprint('cost:', 92 * A + 4 * B + 4 * C)\n"
    make_repo("repo", PROJECT | {"bench.py": bench})
    search(f"{A}; {B}; {C}")
    regraft("prune", "run")
    assert knobs_of(2) == "A = 5\nB = 10\nC = 5\n" and status()["test"]["looks"] == 2
    regraft("prune", "run", "--prune-allowance=0.1")
    assert knobs_of(3) == "A = 5\nB = 10\nC = 10\n" and status()["best"] == 3
    regraft("prune", "run", "--prune-allowance=0")
    assert status()["best"] == 1
    regraft("replay", "run")


@pytest.mark.parametrize(
    "guard", ["--require=c <= 5", "--check=python -c 'import knobs as k; assert k.A == k.C'"]
)
def test_a_change_that_the_rest_needs_stays(guard):
    make_repo("repo", PROJECT | {"bench.py": PROJECT["bench.py"] + "print('c:', knobs.C)\n"})
    state = search(f"{A}; {B}; {C}", flags=[*METRIC, "--prune", guard])
    assert state["best"] == 1 and worth_of(state)["C in knobs.py"] == ("needed", None)


def test_a_winner_stays_whole_if_the_reviewer_objects_to_what_remains():
    make_repo("repo", PROJECT)
    unfair = json.dumps({"verdict": "unfair", "reason": "A needs C."})
    review = f"grep -q 'C = 5' knobs.py && echo '{FAIR}' || echo '{unfair}'"
    state = search(f"{A}; {C}", flags=[*METRIC, "--prune"], review=review)
    assert column(state, "status")[2] == "suspect" and state["best"] == 1
    assert state["test"]["gain"] and "stays whole" in search.output
    regraft("replay", "run")


def test_noise_is_measured_away_and_a_stop_repeats_nothing(monkeypatch):
    from regraft.engine.balance import Balance

    noisy = "import random, knobs\nrandom.seed(__import__('os').environ['REGRAFT_SEED'] + str(knobs.A + 2 * knobs.B + 4 * knobs.C))\n"
    noisy += "print('cost:', knobs.A + 3 * knobs.B + random.gauss(0, 0.4))\n"
    make_repo("repo", PROJECT | {"bench.py": noisy})
    weigh, weighed = Balance._weigh, []

    async def stopping(self, trees, names, is_enough):
        weighed.append(tuple(names))
        if len(weighed) == 3:
            raise Stopped("The sandbox is gone.")
        return await weigh(self, trees, names, is_enough)

    monkeypatch.setattr(Balance, "_weigh", stopping)
    search(f"{A}; {B}; {C}", flags=[*METRIC, "--prune"], code=3)
    regraft("resume", "run")
    assert weighed[3] == weighed[2] and knobs_of("best") == "A = 5\nB = 5\nC = 10\n"
    low, high = status()["pruning"]["changes"][0]["ci95"]
    assert 0.15 < low < 0.25 < high < 0.35


def test_a_waiting_run_is_pruned_without_a_look_at_the_test():
    make_repo("repo", PROJECT)
    regraft("run", "--manual", "--repo=repo", *METRIC, "--out=run")
    assert "nothing to prune" in regraft("prune", "run").output
    regraft("checkout", "run", "work")
    Path("work/knobs.py").write_text("A = 5\nB = 10\nC = 5\n")
    regraft("submit", "run", "work", "-m", "Lower both.")
    assert "Dropped: C in knobs.py" in regraft("prune", "run").stdout
    assert status()["test"] is None and status()["best"] == 2
    regraft("finish", "run")
    assert status()["test"]["looks"] == 1 and len(status()["generations"]) == 3


def test_on_rows_it_goes_by_validation(evolve):
    solver = "import re\nreturn str(sum(map(int, re.findall(r'\\d+', text)))), []"
    state = evolve(
        [python_file("task_agent.py", task_agent(solver)), bash("echo idle >notes.txt")],
        flags=["--prune"],
    )
    assert state["best"] == 2 and state["test"]["gain"]
    assert worth_of(state) == {"notes.txt": ("dropped", None)} | {
        name: found for name, found in worth_of(state).items() if "task_agent.py" in name
    }
    regraft("replay", "run", "--rerun")
