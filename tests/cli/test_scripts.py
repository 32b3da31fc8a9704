"""run_meta_agent.py and run_eval.py."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from regraft.cli.scripts import run_eval, run_meta_agent
from tests.conftest import git, make_repo, regraft, tool_results, write
from tests.scripted import bash, set_level, sums


@pytest.fixture
def mine(endpoint, data, monkeypatch):
    regraft("init", "mine")
    monkeypatch.chdir("mine")


EDIT = ["--git_dir", ".", "--base_commit", "HEAD", "--model", "openai/x"]


def edit(*flags, code=0):
    return regraft(*EDIT, *flags, command=run_meta_agent, code=code)


def evaluate(data, *flags, code=0):
    return regraft("--domain", data, "--model", "openai/x", *flags, command=run_eval, code=code)


def test_one_edit_is_written_as_a_patch_and_applied(mine, endpoint):
    planted = "echo 'raise SystemExit(9)' > click.py"
    endpoint.script = sums([set_level(7), bash(f"echo x > domains/README.md; {planted}")])
    subprocess.run([sys.executable, "run_meta_agent.py", *EDIT], check=True)
    assert git(".", "status", "--porcelain").split("\n") == [
        "M agent/config.yaml",
        "?? click.py",
        "?? model_patch.diff",
    ]
    assert (
        subprocess.run([sys.executable, "run_eval.py", "--help"], capture_output=True).returncode
        == 0
    )

    endpoint.script = sums([bash("touch second.py")])
    edit("--chat_history_file", "talk.md")
    patch = Path("model_patch.diff").read_text()
    assert "level 7" in patch and "second.py" in patch
    assert not any(name in patch for name in ("domains/", "model_patch", "talk.md", "chat_history"))
    git(".", "apply", "--reverse", "--check", "model_patch.diff")


def test_an_evaluation_takes_patches_and_changes_nothing(mine, endpoint, data):
    endpoint.script = sums([set_level(7)])
    edit("--outdir", "../out")
    git(".", "checkout", "-q", ".")
    write("..", {"empty.diff": "", "bad.diff": "nonsense"})
    evaluate(
        data,
        "--patch",
        "../out/model_patch.diff",
        "--patch",
        "../empty.diff",
        "--outdir",
        "../scored",
    )
    report = json.loads(Path("../scored/report.json").read_text())
    assert (report["score"], report["n"]) == (0.7, 20)
    assert len(Path("../scored/predictions.csv").read_text().splitlines()) == 21
    assert git(".", "status", "--porcelain") == ""
    assert "does not apply" in evaluate(data, "--patch", "../bad.diff", code=2).stderr


@pytest.mark.parametrize("name", ["predictions.csv", "report.json"])
def test_an_evaluation_replaces_its_own_files_and_never_a_users(endpoint, data, name):
    for _ in range(2):
        evaluate(data, "--outdir", "out")
    write("out", {name: "mine"})
    assert "did not write it" in evaluate(data, "--outdir", "out", code=2).stderr
    assert Path("out", name).read_text() == "mine"


def test_held_out_rows_in_the_results_stay_out(mine, endpoint, data):
    for split in ("train", "val", "test"):
        evaluate(data, "--split", split)
    endpoint.script = sums([bash("grep -rahoE 'is [0-9]+ plus' /given /workspace")])
    edit()
    assert {int(line.split()[1]) for line in tool_results(endpoint)[0].splitlines()} == set(
        range(10)
    )
    assert "val score 0.2" in endpoint.requests[-1]["messages"][0]["content"]


def test_a_repository_with_no_meta_agent_borrows_ours(endpoint, monkeypatch):
    make_repo("plain", {"app.py": "a\n"})
    monkeypatch.chdir("plain")
    endpoint.script = sums([bash("echo b > app.py")])
    edit()
    assert Path("app.py").read_text() == "b\n"
    assert Path("model_patch.diff").read_text().count("diff --git") == 1


def test_an_edit_never_overwrites_a_file_that_the_agent_could_not_see(mine, endpoint):
    write(".", {"private.txt": "mine"})
    endpoint.script = sums([bash("echo theirs > private.txt")])
    assert "would overwrite" in edit(code=1).stderr
    assert Path("private.txt").read_text() == "mine"


def test_a_bad_commit_is_refused(mine):
    assert "not a commit" in edit("--base_commit", "nonsense", code=2).stderr
