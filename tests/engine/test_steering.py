"""Ending a search early, steering it, and watching it."""

import json
import threading

import pytest

from tests.conftest import column, python_file, regraft, run_on, spawn, status, task_agent
from tests.released.test_stored import unpack
from tests.scripted import bash, is_meta, set_level, sums

pytestmark = pytest.mark.any_sandbox


def prompts(endpoint):
    return [
        r["messages"][0]["content"]
        for r in endpoint.requests
        if is_meta(r) and len(r["messages"]) == 1
    ]


def levels(*each):
    return [[set_level(level)] for level in each]


def test_a_run_says_which_of_patience_and_target_ended_it(evolve, few_rows):
    evolve(*levels(1, 5, 9), flags=["--patience", 1, "--target", "50%"])
    assert "--patience 1 is reached" in evolve.output
    assert "Raise that" in regraft("resume", "run").output
    assert "--target 0.5 is reached" in regraft("resume", "run", "--patience", 3).output
    assert (status()["stop_reason"], status()["best"]) == ("target", 2)
    regraft("replay", "run")


def test_a_target_off_the_scale_is_refused(evolve):
    assert evolve(flags=["--target", 90], code=2) is None and "0.9 or 90%" in evolve.output


def test_fail_unless_gain_exits_with_4_and_keeps_the_result(evolve, endpoint):
    assert evolve(*levels(1), flags=["--fail-unless-gain"], code=4)["state"] == "finished"
    assert "Test score" in evolve.output
    assert json.loads(regraft("resume", "run", "--json", code=4).stdout)["best"] == 0
    endpoint.script = sums(*levels(9))
    regraft("resume", "run", "--generations", 2)


def test_a_live_run_is_steered_from_its_next_generation_and_can_be_followed(
    endpoint, data, few_rows
):
    editing, go_on = threading.Event(), threading.Event()

    def script(request):
        if is_meta(request) and len(request["messages"]) > 1 and not editing.is_set():
            editing.set()
            go_on.wait(60)
        return sums(*levels(5, 7))(request)

    endpoint.script = script
    runner = spawn(*run_on(data, 2))
    assert editing.wait(60)
    assert "from generation 2" in regraft("steer", "run", "Keep it $short.").stdout
    follower = spawn("show", "run", 1, "--follow")
    assert any("level 5" in line for line in follower.stdout)  # The edit is still under way.
    go_on.set()
    rest = follower.stdout.read()
    assert follower.wait() == 0 and "Done." in rest and "+system_prompt: Work at level 5." in rest
    assert runner.wait(60) == 0
    assert ["Keep it $short." in prompt for prompt in prompts(endpoint)] == [False, True]
    assert "Complexity has a cost" in prompts(endpoint)[1]
    assert column(status(), "changed_files")[2] == ["agent/config.yaml"]
    assert status()["directions"] == [{"first_generation": 2, "text": "Keep it $short."}]
    assert "is steered: Keep it $short." in regraft("status", "run").stdout

    regraft("steer", "run", "")
    regraft("resume", "run", "--generations", 3)
    assert "Keep it" not in prompts(endpoint)[2]
    regraft("replay", "run")
    assert "no generation '9'" in regraft("show", "run", 9, "--follow", code=2).stderr


@pytest.mark.slow
def test_an_old_run_on_a_users_repository_can_be_steered(endpoint):
    unpack("format-1-repository")
    regraft("steer", "own", "Try fewer words.")
    endpoint.script = sums([bash("sed -i 's/level 9/level 0/' assistant.py")])
    regraft("resume", "own", "--generations", 2)
    assert "Try fewer words." in prompts(endpoint)[0]
    assert column(status("own"), "changed_files")[2] == ["assistant.py"]
    regraft("replay", "own")


def test_any_two_generations_can_be_compared(evolve):
    evolve(*levels(5, 3), [bash("echo 'def (' >> task_agent.py")], flags=["--no-race"])
    said = regraft("diff", "run", 2, "best").stdout
    assert "generation 1 fixed 4" in said and "generation 1 broke 0" in said
    assert "-system_prompt: Work at level 3.\n+system_prompt: Work at level 5." in said
    compared = json.loads(regraft("diff", "run", 1, 0, "--json").stdout)
    assert (compared["shared"], sorted(compared["broken"])) == (
        20,
        ["13", "14", "15", "23", "24", "25"],
    )
    assert "invalid" in regraft("diff", "run", 0, 3).stdout
    assert "files are the same" in regraft("diff", "run", 1, 1).stdout


def test_the_seed_agent_can_be_given_a_package(evolve, endpoint, few_rows):
    body = "import idna\nreturn str(int(text.split()[2]) + 1000), []"
    state = evolve(
        [python_file("task_agent.py", task_agent(body))], flags=["--requirement", "idna"]
    )
    assert column(state, "val") == [0.2, 1] and "you have: PyYAML, idna." in prompts(endpoint)[0]
    assert "none of its files list: idna" in regraft("export", "run", "best", "out").stdout
