"""Improvers are chosen by their record, in whole runs."""

import json
from pathlib import Path

import pytest

from tests.conftest import column, git, regraft, status
from tests.scripted import bash, set_level
from tests.skilled import set_skill, skilled, work

pytestmark = pytest.mark.any_sandbox

METRIC_PROMPT = ".regraft/agent/prompts/meta_metric.md"


def file_of(generation, path, run="run"):
    return git(f"{run}/archive.git", "show", f"gen_{generation}:{path}")


def harmful_rider(turn):
    """The first edit gains, and spoils its improver. The first improver always gains."""
    if turn.skill is not None:
        return work(-1, turn.left)
    return work(1, turn.left) + (
        f"; {set_skill(0)}" if "Earlier attempts" not in turn.prompt else ""
    )


def test_a_good_task_edit_is_kept_without_its_harmful_rider(search):
    state = search(harmful_rider, 5)
    assert column(state, "improver") == [None, 0, 1, 0, 0, 0]
    assert column(state, "changed_improver") == [False, True, False, False, False, False]
    assert column(state, "parent") == [None, 0, 1, 1, 3, 4]
    assert (state["best"], state["test"]["best"], state["best_improver"]) == (5, 104, 0)
    assert "Skill" in file_of(1, METRIC_PROMPT) and "Skill" not in file_of(5, METRIC_PROMPT)
    third = state["generations"][3]
    assert (third["task_edit"], third["self_edit"]) == (["work.txt"], [])
    assert third["changed_files"] == [METRIC_PROMPT, "work.txt"]
    assert [(each["edits"], each["gains"]) for each in state["improvers"]] == [(4, 4), (1, 0)]
    assert "All agree" in regraft("replay", "run").stdout  # It applies each patch, too.

    shown = regraft("status", "run").stdout
    assert "with a self-edit" in shown and "by improver 1" in shown
    assert f"Improver 1 (improver 0 with {METRIC_PROMPT} changed): 0 gains in 1 edit" in shown
    tasks, selves = regraft("diff", "run", "0", "1").stdout.split("Self-edits:")
    assert "+1 4" in tasks and "Skill" not in tasks and "+Skill: 0" in selves
    assert "Improver 0 (the first): 4 gains in 4 edits" in selves
    assert "puts improver 0 in its parent's place" in regraft("show", "run", "3").stdout
    request = regraft("export", "run", "best", "best").stdout
    assert "None of that is in these changes" in request and "0 gains in 1 edit" in request


@pytest.mark.parametrize("flag", ["--select=best", "--select-improver=parent"])
def test_by_the_papers_rule_a_parents_own_meta_agent_edits_it(search, flag):
    state = search(harmful_rider, 3, flag)
    assert column(state, "improver") == [None, 0, 1, 1]
    assert (state["best"], state["best_improver"]) == (1, 0)
    assert "It makes this child's children." in search.turns[0].prompt


def test_a_frozen_meta_agent_makes_every_edit_and_is_told_so(search):
    state = search(harmful_rider, 2, "--freeze-meta")
    assert column(state, "improver") == [None, 0, 0] and state["best"] == 2
    assert "is frozen" in search.turns[0].prompt and "fix that too" not in search.turns[0].prompt


def test_an_improver_whose_edits_fail_gets_a_turn_of_its_own_and_is_carried_on(search):
    def edit(turn):
        if turn.is_own:
            return f"{set_skill(1)}; {work(50)}"
        return work(1 if turn.skill else -1, turn.left)

    state = search(edit, 8)
    assert column(state, "own_turn") == [False] * 5 + [True] + [False] * 3
    assert column(state, "improver") == [None, 0, 0, 0, 0, 0, 5, 5, 5]
    turn = state["generations"][5]
    assert (turn["status"], turn["val"], turn["changed_files"]) == (
        "self_edit",
        None,
        [METRIC_PROMPT],
    )
    assert (state["test"]["best"], state["best_improver"]) == (103, 5)
    usual, own = search.turns[0].prompt, search.turns[4].prompt
    assert "You may edit only: work.txt, and the meta agent in `.regraft/`." in usual
    assert "you may edit only your own code: `.regraft/`" in own and "only: work.txt" not in own
    assert "Improver 0 (the first): 0 gains in 4 edits" in own
    assert "holds the number back" in usual and "holds the number back" not in own
    assert own.count("Hypothesis: it is scripted.") == own.count("1 tool call (bash 1)") == 4
    assert "All agree" in regraft("replay", "run").stdout

    regraft("export", "run", "best", "mine", "--as=improver")
    assert "Skill: 1" in Path("mine/agent/prompts/meta_metric.md").read_text()
    assert not Path("mine/work.txt").exists()
    carried = search(edit, 1, "--improver=mine", out="next")
    assert search.turns[0].skill == 1 and carried["test"]["best"] == 101
    assert "Raise the task agent's score" not in search.turns[0].prompt
    search(edit, 1, "--improver=repo", out="none", code=2)
    assert "has no meta_agent.py" in search.output


def test_the_seed_keeps_its_task_edit_and_leaves_its_rider(evolve, endpoint, data, few_rows):
    def edit(turn):
        level = {2: 5, 1: 1, 0: 1}[turn.left]
        return set_level(level)[1]["command"] + (f"; {set_skill(0)}" if level == 5 else "")

    state = evolve(*[[]] * 3, script=skilled(edit))
    assert (column(state, "improver"), state["best"]) == ([None, 0, 1, 0], 1)
    request = regraft("export", "run", "best", "best").stdout
    assert "level 5" in Path("best/agent/config.yaml").read_text() and "Skill: 0" not in request
    assert "Skill" not in Path("best/agent/prompts/meta.md").read_text()
    request = regraft("export", "run", "1", "exact").stdout
    assert request.index("level 5") < request.index("Self-edits") < request.index("Skill: 0")

    regraft("export", "run", "1", "mine", "--as=improver")
    evolve(
        [],
        script=skilled(lambda turn: f"echo {turn.skill} > seen"),
        flags=["--improver=mine"],
        out="next",
    )
    assert file_of(1, "seen", "next") == "0.0" and "Skill" in file_of(
        0, "agent/prompts/meta.md", "next"
    )


def test_an_improver_runs_apart_from_a_parent_that_changed_what_both_agents_use(evolve, few_rows):
    turns = []
    spoil = "echo 'DEFAULT_SKILL = 0' >> agent/llm.py; " + set_skill(0)

    def edit(turn):
        turns.append(turn)
        level = {2: 5, 1: 1, 0: 8}[turn.left]
        return set_level(level)[1]["command"] + (f"; {spoil}" if level == 5 else "")

    state = evolve(*[[]] * 3, script=skilled(edit))
    assert column(state, "improver") == [None, 0, 1, 0] and state["best"] == 3
    assert [turn.skill for turn in turns] == [None, 0, None]
    assert "not the one that is running" in turns[2].prompt
    assert state["generations"][3]["changed_files"] == ["agent/config.yaml"]


def test_a_self_edit_that_does_not_start_is_never_given_a_turn(evolve, few_rows):
    state = evolve([bash("echo 'raise OSError' >> meta_agent.py")], [set_level(5)])
    assert column(state, "status") == ["evaluated", "invalid", "evaluated"]
    assert column(state, "improver") == [None, 0, 0]


def test_notes_and_scripts_outlive_a_losing_child(search):
    notebook = ".regraft-notebook"
    edits = [
        f"{work(-1)}; echo 'Lower is no use.' >> {notebook}/notes.md; "
        f"echo 'echo 7 harness' > {notebook}/scripts/harness.sh; "
        f"head -c 40000 /dev/zero | tr '\\0' x > {notebook}/scripts/huge.txt",
        f"{notebook}/scripts/harness.sh >> work.txt; seq 1000 1999 > {notebook}/notes.md",
        f"ls {notebook}/scripts | wc -l >> work.txt; git status --short | wc -l >> work.txt",
    ]
    state = search(lambda turn: edits[-1 - turn.left], 3)
    assert column(state, "val") == [100, 99, 107, 109]
    assert column(state, "changed_files")[1:] == [["work.txt"]] * 3
    assert "## Generation 1 (evaluated)\n\nLower is no use." in search.turns[1].prompt
    assert "Lower is no use." in search.turns[2].prompt and "`harness.sh`" in search.turns[2].prompt
    assert "1399…" in search.turns[2].prompt
    assert "huge.txt" in search.output and "past 2,000 characters" in search.output


def test_an_outside_editors_notes_are_kept_unless_they_quote_a_held_out_row(endpoint):
    rows = [
        {
            "input": f"What does the {word} of the harbour office say?",
            "target": word,
            "split": split,
        }
        for split, words in [("train", "abcd"), ("val", "efgh"), ("test", "ijkl")]
        for word in (f"{letter * 5} notice" for letter in words)
    ]
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    regraft("run", "--manual", "--domain=rows.jsonl", "--model=openai/x", "--out=run")
    for name in ("a", "b"):
        regraft("checkout", "run", name)
        Path(name, f"{name}.txt").write_text(name)
    Path("a/.regraft-notebook/notes.md").write_text("Notices are short.")
    Path("a/.regraft-notebook/scripts/look.py").write_text("print(1)")
    Path("b/.regraft-notebook/notes.md").write_text(f"It asks: {rows[-1]['input']}")
    regraft("submit", "run", "a", "-m", "First.")
    assert "quoting held-out rows" in regraft("submit", "run", "b", "-m", "Second.").stderr
    regraft("checkout", "run", "c")
    notes = Path("c/.regraft-notebook/notes.md").read_text()
    assert "Notices are short." in notes and "harbour" not in notes
    assert Path("c/.regraft-notebook/scripts/look.py").read_text() == "print(1)"
    assert column(status(), "improver") == [None] * 3
