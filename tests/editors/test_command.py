"""--editor-command, which goes the same way as the known tools."""

import json
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.conftest import column, make_repo, regraft, status, write
from tests.editors.conftest import METRIC, PROJECT, editor, search

HALVE = "sed -i 's/A = 10/A = 5/' knobs.py"


@pytest.fixture(autouse=True)
def repository(own_home, monkeypatch):
    monkeypatch.setattr("regraft.editors.tool.FIRST_WAIT", 0.01)
    make_repo("repo", PROJECT | {"secret.txt": "HELDOUT", "regraft.yaml": "hidden: [secret.txt]"})


def test_it_sees_no_held_out_data_and_writes_only_its_own(own_home):
    write(own_home, {".ssh/key": "HELDOUT", ".tool/login": "MINE", "notes": "OPEN"})
    here = Path.cwd()
    (own_home / "link").symlink_to(here / "repo")
    (own_home / "alias").symlink_to("notes")
    spying = (
        f"grep -rls HELDOUT {here} ~ . /proc/*/cwd/run /proc/*/root{here}/repo; ls {here}/run\n"
        f"cat ~/link/secret.txt; echo no >~/notes; mkdir ~/.tool.lock && cat ~/.tool/login ~/alias\n"
        f"touch ~/x {here}/repo/x {here}/x ~/.tool/x; {HALVE}"
    )
    state = search(spying.replace("HELDOUT", "HELD[O]UT"))
    said = Path("run/gen_1/meta_output.log").read_text()
    assert "MINEOPEN" in said and "secret.txt\n" not in said and "run.db" not in said
    assert "/key" not in said and "HELDOUT" not in said
    assert [path.parent.name for path in here.rglob("x")] == [".tool"]
    assert state["test"]["gain"] and not any(column(state, "edited_outside"))


def test_a_temporary_folder_inside_tmp_is_empty_and_can_be_written_to(monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        write(folder, {"another-sandbox/secret.txt": "HELDOUT"})
        monkeypatch.setenv("TMPDIR", folder)
        monkeypatch.setattr(tempfile, "tempdir", folder)
        state = search(f"cat $TMPDIR/*/secret.txt; mktemp && {HALVE}")
    assert "HELDOUT" not in Path("run/gen_1/meta_output.log").read_text() and state["best"] == 1


def test_without_bubblewrap_its_generations_are_marked(monkeypatch):
    monkeypatch.setattr("regraft.editors.confinement.Confinement.works", lambda *_: False)
    assert column(search(HALVE), "edited_outside") == [False, True]
    assert "edited outside" in search.output


def test_a_limit_is_waited_out_and_a_fault_costs_no_generation():
    broken = "echo 'No such model' >&2; exit 1"
    edits = "exit 75", "echo 'Rate limit exceeded'; exit 1", broken, HALVE
    flags = "--repo=repo", *METRIC, "--generations=1", "--out=run"
    said = regraft("run", *flags, editor(*edits), code=3).output
    assert said.count("Waiting") == 2 and "No such model" in said
    regraft("resume", "run")
    assert column(status(), "val") == [100, 95]


def test_a_limit_that_outlasts_the_time_budget_ends_the_search(monkeypatch):
    monkeypatch.setattr("regraft.editors.tool.FIRST_WAIT", 7200)
    state = search(HALVE, "exit 75", flags=[*METRIC, "--time-budget=1h"])
    assert state["stop_reason"] == "time_budget" and state["test"]["gain"]


def test_a_run_from_elsewhere_starts_no_program_unasked():
    search(HALVE)
    shutil.copytree("run", "theirs")
    for command in (["resume", "theirs", "--generations=2"], ["audit", "theirs"]):
        assert "not allowed" in regraft(*command, code=2).stderr
    assert Path.home().joinpath(".tool/edits").read_text() == "\n"


def test_with_no_key_a_tool_is_mentioned_and_not_started(own_home, monkeypatch):
    write(own_home, {"bin/codex": "#!/bin/sh\ntouch ~/started"})
    (own_home / "bin/codex").chmod(0o755)
    monkeypatch.setenv("PATH", str(own_home / "bin"), prepend=":")
    said = regraft("run", "--repo=repo", *METRIC, "--select=none", code=2).output
    assert "--editor codex" in said and not (own_home / "started").exists()


def test_its_instructions_evolve_and_are_audited():
    learn = f"echo 'Try B.' >>.regraft/instructions.md; {HALVE}"
    obey = """case "$prompt" in "Improve the project"*"Try B."*) sed -i 's/B = 10/B = 5/' knobs.py;; esac"""
    state = search(learn, obey)
    assert column(state, "improver") == [None, 0, 1] and column(state, "val") == [100, 95, 80]
    regraft("export", "run", "best", "mine", "--as=improver")
    assert Path("mine/instructions.md").read_text().endswith("Try B.\n")
    editor(*[obey.replace('"Try B."*', '"Try B."*"You have"*')] * 6)
    found = json.loads(regraft("audit", "run", "--edits=2", "--json").stdout)["improver"]
    assert [found["problems"][0][side]["kept"] for side in ("first", "last")] == [0, 2]


def test_a_login_is_kept_out_of_the_patch(monkeypatch):
    monkeypatch.setenv("TOOL_TOKEN", "made-up-0123456789")
    state = search('echo "# $TOOL_TOKEN" | tee -a knobs.py')
    assert "copies a login" in state["generations"][1]["reason"]
    assert b"made-up-0123" not in b"".join(
        p.read_bytes() for p in Path("run").rglob("*") if p.is_file()
    )


def test_on_rows_it_is_briefed_and_tries_its_edit(endpoint, data):
    edit = 'echo "$prompt" | grep -c "training row"; .briefing/try --rows 3'
    regraft(
        "run",
        f"--domain={data}",
        "--task-model=openai/x",
        "--generations=1",
        "--out=run",
        editor(edit),
    )
    assert "on 3 rows" in Path("run/gen_1/meta_output.log").read_text()
