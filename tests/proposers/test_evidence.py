"""What a meta agent is shown, and how it tries its edit."""

import json
import re
from pathlib import Path

import pytest

from regraft.cli.scripts import run_eval, run_meta_agent
from tests.conftest import (
    column,
    config,
    python_file,
    regraft,
    task_agent,
    tool_results,
)
from tests.scripted import Raw, bash, completion, error, is_meta, set_level, sums, write_sums

pytestmark = pytest.mark.any_sandbox


def prompts(endpoint):
    firsts = [r for r in endpoint.requests if is_meta(r) and len(r["messages"]) == 1]
    return [request["messages"][0]["content"] for request in firsts]


def failures_in(prompt):
    return {int(number) for number in re.findall(r"input: What is (\d+) plus", prompt)}


def try_agent(**arguments):
    return "try_agent", arguments


def test_a_parent_runs_on_new_rows_until_enough_fail(evolve, endpoint, data):
    write_sums(data, train=200, val=10, test=10)
    evolve([set_level(9)], [bash("touch a")], [bash("touch b")], flags=config(trace_rows=10))
    first, second, third = map(failures_in, prompts(endpoint))
    assert len(second - first) >= 4 and len(third - second - first) >= 4
    assert {number % 10 for number in second | third} == {9}


def test_rows_still_rotate_when_each_editor_tries_them_all(evolve, endpoint, data):
    write_sums(data, train=30, val=10, test=10)
    edits = [[bash(f"touch {name}"), try_agent(rows=30)] for name in "ab"]
    evolve(*edits, flags=config(trace_rows=10))
    first, second = map(failures_in, prompts(endpoint))
    assert len(second - first) >= 4


def test_the_search_for_failures_ends_at_its_allowance(evolve, endpoint, data):
    write_sums(data, train=200, val=10, test=10)
    evolve([set_level(10)], [], flags=config(trace_rows=2, trace_failures=1, trace_allowance=30))
    failed, of = re.search(r"It failed (\d+) of (\d+) training", prompts(endpoint)[1]).groups()
    assert failed == "0" and 30 <= int(of) <= 30 + 12  # Some that its parent saw are run too.


def test_the_prompt_opens_with_facts_and_names_nothing_that_is_not_there(evolve, endpoint):
    look = bash("cd $REGRAFT_EVAL_PATH; ls -d *")
    evolve([look], flags=["--task-timeout", 45, "--task-model", "openai/small"])
    prompt = prompts(endpoint)[0]
    facts = prompt[: prompt.index("# Directions")]
    for fact in ("openai/small", "Scorer: exact", "10 training rows", "20 validation", "45 s"):
        assert fact in facts
    assert "`TaskAgent.forward(inputs)` in `task_agent.py`" in facts
    assert "PyYAML" in facts and "There is no network" in facts and "response_format" in facts
    assert "validation score 0.2 ± 0.10 (standard error) on 20 tasks" in prompt
    assert "class TaskAgent" in prompt and "Earlier attempts" not in prompt
    named = re.findall(r"^- `([^/`]+)[^`]*`: ", prompt.partition("There is more in")[2], re.M)
    assert named and set(named) <= set(tool_results(endpoint)[0].split())
    assert (
        not re.search(r"\$[a-z]", prompt.partition("# The workspace")[0])
        and "\n\n\n#" not in prompt
    )


def test_failures_are_counted_by_kind(evolve, endpoint, data):
    texts = ["cat"] * 3 + ["crash"] * 2 + ["cut", "chat", "dog", "dog"]
    rows = [
        {
            "input": f"{text} {n * 7919}",
            "target": "Pet" if text == "dog" else "wild",
            "split": split,
        }
        for s, split in enumerate(["train", "val", "test"])
        for n, text in enumerate(texts, 1 + 100 * s)
    ]
    data.write_text("".join(json.dumps(row) + "\n" for row in rows))
    regraft("init", "mine")
    body = "if 'crash' in text: raise KeyError(text)\nreturn get_response_from_llm(text, self.model)[0], []"
    Path("mine/task_agent.py").write_text(task_agent(body))

    def script(request):
        text = request["messages"][-1]["content"]
        if is_meta(request) or not text.startswith("cut"):
            return "It is wild, I think." if text.startswith("chat") else "pet"
        reply = completion(request, "")
        reply["choices"][0]["finish_reason"] = "length"
        return Raw(200, reply)

    evolve([], script=script, flags=["--repo", "mine", "--scorer", "exact"])
    prompt = prompts(endpoint)[0]
    assert "Labels: 2. With their training rows: wild (7), Pet (2)." in prompt
    assert re.findall(r"^- (\d) × (.*)", prompt, re.M)[:2] == [
        ("3", "confused: wild was taken for Pet"),
        ("2", "crashed: KeyError: …"),
    ]
    assert "- 1 × the reply was cut" in prompt and "- 1 × the right answer was among" in prompt


def test_the_next_editor_reads_hypotheses_outcomes_and_the_archive(evolve, endpoint):
    breaks_ten = "n = int(text.split()[2])\nreturn str(n + 1000 * (n % 10 > 0)), []"
    read = bash("cd $REGRAFT_EVAL_PATH; ls archive/*; cat archive/gen_1/{summary.json,conv*}")
    leak = bash("grep -rhoE 'What is [0-9]+' $REGRAFT_EVAL_PATH . | sort -u")
    plain = sums([python_file("task_agent.py", task_agent(breaks_ten))], [read, leak])

    def script(request):
        reply = plain(request)
        return "Hypothesis: code adds better than a model." if reply == "Done." else reply

    state = evolve([], [], script=script)
    prompt, (files, rows) = prompts(endpoint)[1], tool_results(endpoint)
    assert "- Generation 1 (this agent): Hypothesis: code adds better than a model." in prompt
    assert "Outcome: validation score 0.9 on 20 tasks, +70.0 points (95% interval" in prompt
    assert "its last change fixed 8 and broke 1" in prompt
    assert re.search(r"which the last change broke\n  input: What is 0 plus", prompt)
    for expected in ("patch.diff", "train_results.jsonl", '"edit_tokens"', "code adds better"):
        assert expected in files
    assert sorted(map(int, re.findall(r"\d+", rows))) == list(range(10))
    assert column(state, "hypothesis")[1] == "Hypothesis: code adds better than a model."
    assert "  gen 1: Hypothesis: code adds better than a model." in evolve.output


def test_a_row_that_trips_the_editors_filter_is_left_out_and_the_edit_is_made(evolve, endpoint):
    plain = sums([bash("cat domains/*/train.jsonl"), set_level(8)])

    def script(request):
        if request["model"] == "x" and "What is 7 plus" in json.dumps(request["messages"]):
            return error(400, "Blocked by the content filter.", "content_filter")
        return plain(request)

    state = evolve([], script=script, flags=["--task-model", "openai/small"])
    assert column(state, "val") == [0.2, 0.8]
    assert failures_in(prompts(endpoint)[-1]) == {2, 3, 4, 5, 6, 8, 9}
    assert "content filter stopped this result" in tool_results(endpoint)[0]
    assert "without the text of 1 training row" in evolve.output
    regraft("replay", "run")


def test_a_trial_compares_the_edit_with_its_parent_on_fresh_or_failing_rows(evolve, endpoint, data):
    write_sums(data, train=40, val=10, test=10)
    calls = [
        try_agent(pick="again"),
        set_level(1),
        try_agent(rows=30),
        set_level(10),
        try_agent(pick="failing", rows=5),
        try_agent(ids=["nothing"]),
        try_agent(rows=99),
        try_agent(),
    ]
    evolve(calls, flags=config(trace_rows=10, trial_allowance=40))
    early, _, worse, _, better, unknown, rest, over = tool_results(endpoint)
    unseen = set(range(40)) - failures_in(prompts(endpoint)[0])
    assert "Nothing has been tried yet" in early and "no training row" in unknown
    assert "on 30 rows" in worse and "You had seen" not in worse and "95% interval" in worse
    assert re.search(r"It fixed 0 and broke [1-4]: -", worse) and failures_in(worse) <= unseen
    assert "1.00 on 5 rows, against 0.00" in better and "You had seen 5" in better
    assert "on 5 rows" in rest and "allowance for trials is used up" in over
    regraft("replay", "run", "--rerun")


def test_an_edit_outside_a_run_can_be_tried_on_the_rows_of_the_last_evaluation(
    endpoint, data, monkeypatch
):
    regraft("init", "mine")
    monkeypatch.chdir("mine")
    model = "--model=openai/x"
    regraft("--domain", data, "--split", "train", model, command=run_eval)
    endpoint.script = sums([set_level(7), try_agent()])
    regraft(model, "--git_dir=.", "--base_commit=HEAD", command=run_meta_agent)
    assert "0.70 on 10 rows, against 0.20 for the parent" in tool_results(endpoint)[1]
    assert len(failures_in(prompts(endpoint)[0])) == 8
    assert "train.jsonl" not in Path("model_patch.diff").read_text()
