"""Which of a tree's files are the improver's, when it shares agent/ with the task agent."""

import pytest

from regraft.files.tree import File
from regraft.workspace.improver import (
    OwnTurn,
    self_edit_between,
    task_edit_between,
    with_improver,
)
from regraft.workspace.rules import Rules
from regraft.workspace.seed import packaged_seed

SEED = packaged_seed()
TOOL = "def tool_info():\n    return {'name': 'look_up'}\n"


def edited(added, tree=SEED):
    return tree | {
        path: File(tree.get(path, File(b"")).data + f"\n{text}\n".encode())
        for path, text in added.items()
    }


def with_tools(names, tree):
    config = tree["agent/config.yaml"].data.replace(b"tools: []", f"tools: {names}".encode())
    return tree | {"agent/config.yaml": File(config)}


@pytest.mark.parametrize(
    ("added", "own"),
    [
        ({"meta_agent.py": "#"}, True),
        ({"agent/prompts/meta.md": "Think."}, True),
        ({"agent/prompts/new.md": "Think."}, True),
        ({"agent/tools/finder.py": TOOL}, True),
        ({"agent/plan.py": "", "meta_agent.py": "from agent import plan"}, True),
        ({"agent/hints.txt": "", "agent/results.py": "open('agent/hints.txt')"}, True),
        ({"agent/config.yaml": "#"}, False),
        ({"agent/config_schema.yaml": "#"}, False),
        ({"agent/memory.py": "#"}, False),
        ({"notes.md": "#"}, False),
        ({"agent/examples.json": "[]"}, False),
        ({"agent/prompts/task.md": "", "task_agent.py": "open('agent/prompts/task.md')"}, False),
        ({"agent/prompts/x.md": "", "task_agent.py": "Path('agent', 'prompts').glob('*')"}, False),
        ({"agent/tools/finder.py": TOOL, "task_agent.py": "load_tools(['look_up'])"}, False),
        ({"agent/tools/finder.py": TOOL, "task_agent.py": "load_tools('all')"}, False),
    ],
)
def test_an_edit_is_the_improvers_or_the_tasks(added, own):
    after, expected = edited(added), [sorted(added), []]
    found = [self_edit_between(SEED, after), task_edit_between(SEED, after)]
    assert found == (expected if own else expected[::-1])
    assert with_improver(after, SEED) == (SEED if own else after)


@pytest.mark.parametrize("names", ["[look_up]", "all", "\n- calc\n- look_up"])
def test_a_tool_that_the_config_names_is_the_tasks(names):
    after = with_tools(names, edited({"agent/tools/finder.py": TOOL}))
    assert self_edit_between(SEED, after) == [] and with_improver(after, SEED) == after


def test_a_tool_that_the_task_took_up_is_not_swapped_back():
    after = with_tools("[calc]", edited({"agent/tools/calc.py": "#"}))
    assert with_improver(edited({"meta_agent.py": "#"}, after), SEED) == after


def test_a_file_that_both_use_is_in_both_edits_and_is_never_swapped():
    after = edited({"agent/llm.py": "#"})
    assert self_edit_between(SEED, after) == task_edit_between(SEED, after) == ["agent/llm.py"]
    assert with_improver(after, SEED) is None and with_improver(SEED, after) is None


def test_an_own_turn_opens_only_the_improver_and_nothing_that_the_run_protects():
    rules = OwnTurn.on(SEED, Rules(SEED, ["agent/trial.py"]))
    free = ["meta_agent.py", "agent/llm.py", "agent/tools/new.py", "agent/prompts/meta.md"]
    closed = ["task_agent.py", "agent/config.yaml", "agent/memory.py", "new.py", "agent/trial.py"]
    assert [path for path in free + closed if rules.protects(path)] == closed
