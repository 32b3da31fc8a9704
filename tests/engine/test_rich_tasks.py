"""Whole runs on chats and files, and with slices, named metrics and floors."""

import base64
import json
from pathlib import Path

import pytest

from regraft.objectives.paired_tasks import verdict_of
from regraft.objectives.task_details import about_the_tasks
from regraft.records import Result, Row
from tests.conftest import column, git, make_repo, regraft, run_on, status, tool_results, write
from tests.scripted import bash, is_meta, sums

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
SMALL = ["--train-size=3", "--val-size=2", "--test-size=2"]


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr("regraft.viewer.page.write_report", lambda *_, **__: None)


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def chats():
    opening = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    opening.append({"role": "assistant", "content": "Hello"})
    return [[*opening, {"role": "user", "content": f"Where is parcel {n}?"}] for n in range(7)]


def test_chats_with_no_targets_reach_an_entry_as_messages_and_a_rubric_judges(endpoint):
    bot = "def reply(messages):\n    return 'It is late. ' + messages[2]['content']\n"
    logs = lines({"messages": messages} for messages in chats())
    files = {"bot.py": bot, "logs.jsonl": logs, "rubric.md": "It apologises.\n"}
    make_repo("repo", files | {"regraft.yaml": "entry: bot:reply"})
    cases, edit = [], sums([bash("sed -i 's/It is/Sorry, it is/' bot.py")])

    def script(request):
        if "It apologises." not in request["messages"][0]["content"] or is_meta(request):
            return edit(request)
        cases.append(json.loads(request["messages"][1]["content"]))
        return json.dumps({"feedback": "", "score": int("Sorry" in cases[-1]["answer"])})

    endpoint.script = script
    regraft(*run_on("repo/logs.jsonl", 1), "--repo=repo", "--rubric=repo/rubric.md", *SMALL)
    assert column(status(), "val") == [0, 1] and status()["test"]["no_model"] == []
    assert cases[0].keys() == {"task", "answer"} and cases[0]["answer"] == "It is late. Hello"
    regraft("export", "run", "best", "better", "--as=branch")
    assert git("repo", "diff", "--name-only", "HEAD", "better") == "bot.py"


def test_the_seed_agent_sends_a_chat_as_its_turns_and_a_file_as_an_image(endpoint):
    write(".", {f"cat-{n}.png": PNG + bytes([n]) for n in range(7)})
    rows = [{"messages": m, "photo": f"cat-{n}.png", "label": "cat"} for n, m in enumerate(chats())]
    write(".", {"photos.jsonl": lines(rows)})
    regraft(*run_on("photos.jsonl", 0), "--file-column=photo", *SMALL)
    system, hi, hello, image, question = endpoint.requests[-1]["messages"]
    assert "Be brief." in system["content"] and (hi["content"], hello["content"]) == ("Hi", "Hello")
    sent = base64.b64decode(image["content"][0]["image_url"]["url"].partition(",")[2])
    assert question["content"] == f"Where is parcel {sent[-1]}?" and sent[:-1] == PNG
    assert "cat-" not in json.dumps([request["messages"] for request in endpoint.requests])


READER = """
import glob, json

def read(path):
    assert glob.glob("/tmp/**/*.txt", recursive=True) + glob.glob("**/*.txt", recursive=True) == [path]
    kind, total = open(path).read().split()[1:]
    return json.dumps({"kind": kind, "total": total if kind in READS_TOTALS_OF else 0})

READS_TOTALS_OF = ["refund"]
"""


@pytest.fixture
def receipts():
    """Generation 0 is right on the refunds, which are a third of the receipts."""
    kinds = ["refund", "sale", "sale"] * 8
    splits = ["train"] * 3 + ["val"] * 3 + ["test"] * 18
    files, rows = {}, []
    for n, (kind, split) in enumerate(zip(kinds, splits, strict=True), 1):
        files[f"evals/scans/{n}.txt"] = f"{split.upper()}MARKER {kind} {n}"
        expected = {"kind": kind, "total": n} | ({"valsecret": None} if split == "val" else {})
        rows.append({"scan": f"scans/{n}.txt", "expected": expected, "Kind": kind, "split": split})
    files |= {"reader.py": READER, "regraft.yaml": "entry: reader:read"}
    make_repo("repo", files | {"evals/labels.jsonl": lines(rows)})
    return ["--repo=repo", "--file-column=scan", "--scorer=json", "--select=best"]


def reads(*kinds):
    return bash(f"echo 'READS_TOTALS_OF = {json.dumps(kinds)}' >> reader.py")


def test_a_task_gets_only_its_own_file_and_a_slice_that_fell_is_shown(endpoint, receipts):
    endpoint.script = sums([reads("sale"), bash("grep -rahoE '[A-Z]+MARKE[R]' /given . | sort -u")])
    output = regraft(*run_on("repo/evals/labels.jsonl", 1), *receipts, "--slice=kind").output
    assert tool_results(endpoint)[1].split() == ["TRAINMARKER"]
    state = status()
    assert column(state, "errors") == [0, 0] and state["best"] == 1
    refunds = state["test"]["metrics"]["score[kind=refund]"]
    assert (refunds["baseline"], refunds["best"], refunds["n"]) == (1, 0.5, 6)
    assert "score[kind=refund]: 1 → 0.5, on 6 tasks." in output
    assert "total: 0.3333 → 0.6667, on 18 tasks" in output
    prompt = next(filter(is_meta, endpoint.requests))["messages"][0]["content"]
    assert "- score[kind=refund]: 1 on 1 task" in prompt and "- total: 0.333" in prompt
    assert "valsecret" in state["generations"][0]["metrics"] and "valsecret" not in prompt
    Path("repo").rename("moved")
    regraft("replay", "run", "--rerun")


def test_a_slice_that_went_from_all_right_to_all_wrong_is_called_worse():
    rows = [Row("d", str(n), "", str(n), {}, slices=(f"refund={n < 6}",)) for n in range(40)]
    before, after = (
        [Result(n, 0, "", float((n < 6) == side), None, None, 0, 0, 0, 0) for n in range(40)]
        for side in (True, False)
    )
    lines = about_the_tasks(verdict_of({"train": [], "test": rows}, before, after), 1, False)
    assert "score[refund=True]: 1 → 0, on 6 tasks. It is worse there." in lines


def test_a_winner_must_meet_a_floor(endpoint, receipts):
    run = [*run_on("repo/evals/labels.jsonl", 1), *receipts]
    endpoint.script = sums([reads("sale")])
    output = regraft(*run, "--require=total[kind=Refund] >= 50%").output
    assert status()["best"] == 0 and "but it breaks total[kind=Refund] >= 0.5, with 0" in output

    endpoint.script = sums([reads("sale", "refund")])
    output = regraft("resume", "run", "--generations=2").output
    assert "It cannot win, since it breaks" in endpoint.requests[-1]["messages"][0]["content"]
    assert (status()["best"], status()["test"]["gain"]) == (2, True)
    assert "It meets total[kind=Refund] >= 0.5, with 1 (95% interval 0.5407 to 1), where" in output
    regraft("replay", "run")


def test_a_gain_that_breaks_a_floor_on_the_test_is_no_plain_gain(endpoint, receipts):
    only_early_refunds = "sed -i 's/kind in READS_TOTALS_OF/kind == \"sale\" or int(total) < 7/'"
    endpoint.script = sums([bash(f"{only_early_refunds} reader.py")])
    floor = "--require=score[kind=refund] >= 0.9"
    regraft(*run_on("repo/evals/labels.jsonl", 1), *receipts, floor, "--fail-unless-gain", code=4)
    test = status()["test"]
    assert test["delta"] > 0 and not test["requirements"][0]["met"]


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--require=totl >= 1", "There are: kind, score, total"),
        ("--require=score[kind=refnud] >= 1", "There are: kind=refund, kind=sale"),
        ("--require=score >= 95", "a score is from 0 to 1"),
        ("--slice=knid", "no column 'knid'"),
    ],
)
def test_a_floor_that_cannot_be_measured_is_refused(endpoint, receipts, flag, words):
    assert words in regraft(*run_on("repo/evals/labels.jsonl", 1), *receipts, flag, code=2).output
    assert not endpoint.requests


def test_your_scorer_gets_the_whole_row_and_its_other_numbers_are_kept(endpoint):
    scorer = "def score(prediction, target, row):\n"
    scorer += "    return {'score': prediction == target, 'cases': len(row['cases']), 'note': 'x'}"
    rows = [{"text": f"Write f{n}", "target": f"f{n}", "cases": ["a", "UNSEEN"]} for n in range(7)]
    write(".", {"s.py": scorer, "code.jsonl": lines(rows)})
    regraft(*run_on("code.jsonl", 0), "--scorer=s.py", *SMALL)
    assert status()["generations"][0]["metrics"] == {"cases": {"score": 2, "n": 2}}
    assert "UNSEEN" not in json.dumps(endpoint.requests)
