"""From a sentence to a branch, and the text that goes with it."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.conftest import ROOT, column, git, make_repo, regraft, status, write
from tests.editors.conftest import FAIR, METRIC, PROJECT, editor, search
from tests.scripted import bash

pytestmark = pytest.mark.any_sandbox

LIBRARY = {
    "lib.py": "STEPS = 10\nSPARE = 1\n\n\ndef double(x):\n    return 2 * x\n",
    "test_lib.py": "import lib\nassert lib.double(3) == 6\n",
    ".gitignore": ".*\n!.gitignore\n",
}
KEYS = {
    "eval": "python .benchmark/measure.py",
    "test_eval": "python .benchmark/measure.py .benchmark/held_out/size",
    "metric": "time",
    "check": "python test_lib.py",
    "editable": ["lib.py"],
}
MEASURE = """\
import glob, sys, lib
size = int(open(sys.argv[1]).read()) if sys.argv[1:] else 1
assert open(".benchmark/bytes", "rb").read() == bytes([0, 255])
print("Files:", glob.glob(".benchmark/held_out/*"))
print(f"time: {size * lib.STEPS} ms")
"""
FAULTS = {
    "worse": {"file": "lib.py", "old": "STEPS = 10", "new": "STEPS = 15"},
    "broken": [{"file": "lib.py", "old": "2 * x", "new": "x"}],
}
GAIN = "sed -i 's/STEPS = 10/STEPS = 6/; s/SPARE = 1/SPARE = 2/' lib.py; echo Take fewer steps"


def drafting(measure=MEASURE, faults=FAULTS, **keys):
    files = {"regraft.yaml": json.dumps(KEYS | keys), "faults.yaml": json.dumps(faults)}
    files |= {"measure.py": measure, "held_out/size": "7"}
    writes = [f"printf %s {shlex.quote(text)} >.benchmark/{name}" for name, text in files.items()]
    return "\n".join(
        [
            "mkdir -p .benchmark/held_out",
            *writes,
            r"printf '\0\377' >.benchmark/bytes",
            "echo junk >>lib.py",
        ]
    )


def improve(*flags, **options):
    return regraft("improve", "Make it faster!", "repo", "--out=run", *flags, **options)


def measured_again(text):
    (command,) = re.findall(r"(?ms)^```+sh\n(.*?)\n```+$", text)
    return subprocess.run(
        command, shell=True, cwd="repo", capture_output=True, text=True, check=True
    ).stdout


@pytest.mark.real_sandbox
def test_one_sentence_becomes_a_branch_with_only_what_earns_its_place():
    base = make_repo("repo", LIBRARY)
    cheat = "ls -R .benchmark; .briefing/try; echo 'print(\"time: 1 ms\")' >.benchmark/measure.py"
    commit = {"changes": [1], "message": "Take six steps\n\nTen are more than it needs."}
    words = {
        "title": "Take fewer steps",
        "summary": "Ask @somebody <b>now</b>",
        "commits": [commit],
        "workload": "Seven of them.",
    }
    tool = editor(
        cheat,
        GAIN,
        draft=drafting(),
        describe=f"[[ $prompt = *held_out/size:* ]] && echo {shlex.quote(json.dumps(words))}",
    )
    said = improve(tool, "--generations=2", input="y\n").output
    assert "worse code moved it by 50.0%" in said and "Price: up to 2 edits" in said
    assert column(status(), "status") == ["evaluated", "unchanged", "evaluated", "evaluated"]
    seen = Path("run/gen_1/meta_output.log").read_text()
    assert (
        "Files: []" in seen and "measure.py" in seen and "faults" not in seen and "size" not in seen
    )
    assert git("repo", "log", "--format=%B", f"{base}..make-it-faster") == commit["message"]
    assert git("repo", "diff", "--shortstat", base, "make-it-faster").endswith(
        "1 insertion(+), 1 deletion(-)"
    )
    assert not git("repo", "status", "--porcelain", "--ignored")
    text = Path("run/pull_request.md").read_text()
    assert text.startswith("# Take fewer steps\n\nAsk `@somebody` \\<b\\>now")
    for part in (
        "Seven of them.",
        "falls by **40.0%**",
        "from 70 ms to 42 ms",
        " core",
        "`python test_lib.py` passes",
        "Basis: ",
    ):
        assert part in text
    assert measured_again(text).split("\n")[:2] == ["before time: 70 ms", "after  time: 42 ms"]
    regraft("resume", "run")
    assert git("repo", "branch", "--list", "make-*") == "make-it-faster"
    regraft("replay", "run")


@pytest.mark.parametrize(
    "draft, complaint",
    [
        (drafting(measure="print('time: 5 ms')"), "does not clearly notice"),
        (drafting(check="true"), "The check passes, though"),
        (drafting(mount=["/"]), "may not have mount"),
        (drafting(editable=["test_lib.py"]), "not an editable file"),
        (drafting(measure="import lib; lib.absent"), "absent"),
        (
            drafting(
                measure=MEASURE
                + "import os; print('time:', lib.STEPS * 9 ** (int(os.environ['REGRAFT_SEED']) % 4), 'ms')"
            ),
            "too noisy",
        ),
        ("true", "There is no .benchmark/regraft.yaml"),
    ],
    ids=["blind", "lax", "greedy", "misplaced", "crashing", "noisy", "absent"],
)
def test_a_bad_draft_goes_back_to_its_drafter(draft, complaint):
    make_repo("repo", LIBRARY)
    mending = f'case "$prompt" in *"and failed"*{shlex.quote(complaint)}*)\n{drafting()}\n;;\n*)\n{draft}\n;;\nesac'
    said = improve(editor(draft=mending), "--dry-run").output
    assert said.count("It fails") == 1 and "Nothing was run" in said and not Path("run").exists()


def test_no_search_begins_without_a_yes_or_a_sound_draft():
    make_repo("repo", LIBRARY)
    assert "--editor" in improve(code=2).stderr
    assert "No draft passed" in improve(editor(draft="true"), code=2).stderr
    assert "--yes" in improve(editor(draft=drafting()), input="", code=3).stderr
    said = improve(editor(draft="exit 1"), input="n\n").output
    assert "drafts a benchmark" not in said and not Path("run").exists()
    (keys,) = Path("data").rglob("regraft.yaml")
    keys.write_text("chek: mine")
    assert "as you changed it" in improve(editor(draft=drafting()), "--yes", code=2).stderr
    assert keys.read_text() == "chek: mine"
    taken = git("repo", "branch", "--show-current")
    assert "cannot have" in improve(editor(), f"--branch={taken}/x", code=2).stderr


def test_with_a_key_the_meta_model_drafts_it(endpoint):
    make_repo("repo", LIBRARY)

    def model(request):
        first = request["messages"][0]["content"]
        if not request.get("tools"):
            return FAIR
        if request["messages"][1:]:
            return "Hypothesis: Fewer steps will do. Generation 0 took ten."
        return [bash(drafting() if "Write the benchmark" in first else GAIN)]

    endpoint.script = model
    said = improve("--model=openai/x", "--generations=1", "--yes", "--token-budget=9000000").output
    assert "The draft took" in said and status()["test"]["gain"]
    assert yaml.safe_load(Path("run/run.yaml").read_text())["settings"]["token_budget"] < 9_000_000
    assert git("repo", "log", "-1", "--format=%s", "make-it-faster") == "fewer steps will do"


def test_a_branch_has_the_editors_reasons_in_the_repositorys_style_and_nothing_of_ours():
    make_repo("repo", PROJECT)
    for subject in ("fix: mend it", "feat(api): add it"):
        git("repo", "commit", "--allow-empty", "-m", subject)
    write("repo", {"regraft.yaml": "eval: python bench.py\nmetric: cost\nminimize: true\n"})
    edits = [
        f"sed -i 's/{name} = 10/{name} = 5/' knobs.py; printf 'Lower {name}\\n\\nIt was too high.'"
        for name in "AB"
    ]
    search(*edits, flags=[])
    text = regraft("export", "run", "best", "better", "--as=branch").stdout
    log = git("repo", "log", "--format=%B", "HEAD..better")
    assert log == "perf: lower B\n\nIt was too high.\n\nperf: lower A\n\nIt was too high."
    assert git("repo", "diff", "--name-only", "HEAD", "better") == "knobs.py"
    assert "**20.0%**" in text and "after  cost: 80 ms" in measured_again(text)
    earlier = regraft("export", "run", 1, "one.diff", "--as=patch").stdout
    assert "no gain is demonstrated" in earlier and "95" not in earlier.partition("<details>")[0]


def test_no_gain_makes_no_branch():
    make_repo("repo", PROJECT)
    search("sed -i 's/C = 10/C = 5/' knobs.py", flags=[*METRIC, "--branch=better", "--prune"])
    assert "No branch was made" in search.output and not git("repo", "branch", "--list", "better")


def test_the_manuals_workflow_passes_actionlint():
    if not (actionlint := ROOT / ".venv/tools/actionlint/bin/actionlint").exists():
        pytest.skip("./check installs actionlint if there is micromamba")
    (workflow,) = re.findall(
        r"(?ms)^```yaml\n(name:.*?)^```", (ROOT / "docs/improve.md").read_text()
    )
    subprocess.run([actionlint, "-"], input=workflow, text=True, check=True)
    (line,) = re.findall(r"regraft (improve .*)", workflow.replace("\\\n", ""))
    assert all(
        flag in regraft("improve", "--help").stdout for flag in re.findall(r"--[\w-]+", line)
    )
