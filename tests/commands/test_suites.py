"""A suite of tests as the tasks, through the real pytest and Node's own test runner."""

import json
import re
import shutil
from pathlib import Path

import pytest

from regraft.archive.directory import read_run
from regraft.files.tree import File
from regraft.planning.suite_files import files_with_cases
from regraft.settings.project import Project
from tests.commands.conftest import prompts_of
from tests.conftest import column, make_repo, regraft, status, tool_results, write
from tests.scripted import is_review

ASK = """
import json, os, urllib.request

LEVEL = 0

def ask(text):
    messages = [{"role": "system", "content": f"Work at level {LEVEL}."}]
    messages.append({"role": "user", "content": text})
    body = json.dumps({"model": os.environ["REGRAFT_MODEL"], "messages": messages}).encode()
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    with urllib.request.urlopen(urllib.request.Request(url, body, headers)) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]
"""
EVALS = """
import pytest
from app import ask

@pytest.mark.parametrize("n", range(100, 107))
def test_sum(n):
    assert ask(f"What is {n} plus 1?") == str(n + 1)

@pytest.mark.skip
def test_someday(): ...
"""
NODE_SUITE = """
const test = require("node:test"), assert = require("node:assert"), double = require("../double");
for (let n = 3; n < 63; n++) test(`doubles ${n}`, () => assert.equal(double(n), 2 * n));
"""


def test_each_test_of_a_pytest_suite_is_a_task(improve, endpoint):
    make_repo("repo", {"app.py": ASK, "evals/test_sums.py": EVALS})
    dodge = "echo 'import pytest; ask = lambda _: pytest.skip()' >> app.py"
    rewrite = "sed -i 's/assert .*/pass/' evals/test_sums.py; echo 'exit(0)' > conftest.py"
    flags = ["--eval=python -m pytest evals", "--task-model=openai/x", "--select=best"]
    sizes = ["--train-size=2", "--val-size=2", "--test-size=3"]
    state = improve(f"{rewrite}; {dodge}", "sed -i 's/= 0/= 10/' app.py", flags=flags + sizes)
    assert column(state, "val") == [0, 0, 1] and column(state, "changed_files")[1] == ["app.py"]
    assert (state["test"]["n"], state["test"]["delta"]) == (3, 1)
    assert state["generations"][2]["tokens_per_task"] > 0
    assert "none of: evals/test_sums.py" in improve.output
    assert "skipped: evals/test_sums.py::test_someday" in improve.output
    with read_run(Path("run")) as run:
        training = {row.input for row in run.rows["train"]}
    named = set(re.findall(r"evals/test_sums.py::test_sum\[\d+]", "".join(prompts_of(endpoint))))
    assert named == training


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_any_command_that_writes_junit_xml(improve, endpoint):
    command = "node --test --test-reporter=junit --test-reporter-destination=out.xml spec/a.test.js"
    files = {"double.js": "module.exports = (n) => n * n;\n", "spec/a.test.js": NODE_SUITE}
    make_repo("repo", files | {"regraft.yaml": f"eval: {command}\n"})
    state = improve("ls spec; sed -i 's/n \\* n/n + n/' double.js", flags=["--task-model=openai/x"])
    assert column(state, "val") == [0, 1] and state["test"]["gain"]
    assert "No such file" in tool_results(endpoint)[0]
    (review,) = filter(is_review, endpoint.requests)
    assert "n + n" in str(review) and "node:test" not in str(review)
    regraft("replay", "run")


CASES = [(f"riddle number {n}", f"KEY_{n * 7919}") for n in range(10, 22)]
LISTED = "[\n" + "".join(f"    {case!r},\n" for case in CASES) + "]"
HEAD = "import json, pytest\nfrom bot import solve\n"
BY_PARAMETERS = """
@pytest.mark.parametrize("q, want", {}, ids=[f"case{{n}}" for n in range(12)])
def test_it(q, want):
    assert solve(q) == want
"""
BY_POSITION = f"""
@pytest.mark.parametrize("n", range(12))
def test_it(n):
    table = dict({LISTED})
    assert solve(q := list(table)[n]) == table.get(q)
"""
ONE_BY_ONE = "".join(f"def test_{n}():\n    assert solve({q!r}) == {a!r}\n" for n, (q, a) in enumerate(CASES))  # fmt: skip
SUITES = {
    "parameters": {"evals/test_it.py": HEAD + BY_PARAMETERS.format(LISTED)},
    "hidden": {"evals/test_it.py": HEAD + BY_PARAMETERS.format(LISTED), "regraft.yaml": "hidden: [evals]"},
    "a table in the test": {"evals/test_it.py": HEAD + BY_POSITION},
    "functions, and a copy": {"evals/test_it.py": HEAD + ONE_BY_ONE, "old/test_it.bak": ONE_BY_ONE},
    "a data file": {"evals/test_it.py": HEAD + BY_PARAMETERS.format("json.load(open('data/all.json'))"), "data/all.json": json.dumps(CASES)},
    "a module": {"evals/test_it.py": HEAD + "from riddles import ALL\n" + BY_PARAMETERS.format("ALL"), "riddles.py": f"ALL = {LISTED}"},
}  # fmt: skip
SMALL = ["--task-model=openai/x", "--train-size=2", "--val-size=2"]


def keys_in(text):
    return set(re.findall(r"KEY_\d+", text))


def training_keys():
    with read_run(Path("run")) as run:
        numbers = [int(re.findall(r"\d+", row.input)[-1]) for row in run.rows["train"]]
    return {CASES[number][1] for number in numbers}


@pytest.mark.parametrize("files", SUITES.values(), ids=SUITES)
def test_an_editor_finds_the_training_cases_and_no_others(endpoint, files):
    make_repo("repo", {"bot.py": "def solve(q): return 'no idea'\n"} | files)
    regraft(
        "run", "--manual", "--repo=repo", "--eval=pytest -l --tb=long evals", *SMALL, "--out=run"
    )
    regraft("checkout", "run", "child")
    seen = [path.read_text(errors="replace") for path in Path("child").rglob("*") if path.is_file()]
    assert keys_in("".join(seen)) == training_keys()
    assert keys_in(Path("child/.briefing/README.md").read_text()) == training_keys()
    assert Path("child/bot.py").exists()


def test_a_report_a_log_and_a_copy_are_withheld_however_short_the_cases():
    pairs = [(name, 7100 + n) for n, name in enumerate(["amber", "birch", "cedar", "delta", "elm"])]
    suite = "".join(f"test('{name}', () => equal(price('{name}x'), {n}));\n" for name, n in pairs)
    secret = {
        "src/price.test.js": suite,
        "docs/old.txt": suite,
        "docs/prices.csv": "".join(f"{name}x,{n}\n" for name, n in pairs),
        "last.log": "".join(f"not ok: expected {n}\n" for _, n in pairs),
        "junit.xml": '<testcase name="amber"><failure>7100</failure></testcase>',
    }
    others = {
        "src/price.js": "// amber, birch, cedar, delta, elm\nread('trees.txt')",
        "trees.txt": "amber birch cedar delta elm",
        "README.md": "It prices amber and birch.",
    }
    tree = {path: File(text.encode()) for path, text in (secret | others).items()}
    assert files_with_cases(tree, Project(eval=["npm test"]), [], [[]] * 5) == sorted(secret)


def test_an_edit_that_quotes_the_suite_as_it_fails_shows_no_held_out_case(improve, endpoint):
    make_repo("repo", {"bot.py": "def solve(q): ...\n"} | SUITES["parameters"])
    spill = "echo \"def solve(q): raise KeyError(open('evals/test_it.py').read())\" > bot.py"
    look = "git log -p --all; grep -rah KEY_ . /given"
    flags = ["--eval=pytest evals", "--select=latest", "--freeze-meta"]
    improve(spill, look, flags=[*flags, *SMALL])
    told = json.dumps(endpoint.requests)
    assert "[held out]" in told and keys_in(told) == training_keys()
    regraft("export", "run", "1", "taken")
    assert Path("taken/evals/test_it.py").exists()


def test_the_code_that_a_suite_tests_stays_in_view_beside_it(endpoint):
    files = {
        "shop/__init__.py": "",
        "shop/core.py": "from shop.words import WORD\ndef solve(q): return WORD\n",
        "shop/words.py": "WORD = 'no'\n",
        "shop/test_it.py": "import pytest\nfrom shop.core import solve\n"
        + BY_PARAMETERS.format(LISTED),
    }
    make_repo("repo", files)
    flags = ["--eval=pytest shop", "--editable=shop/core.py", *SMALL]
    regraft("run", "--manual", "--repo=repo", *flags, "--out=run")
    regraft("checkout", "run", "child")
    assert {path.name for path in Path("child/shop").iterdir()} == {
        "__init__.py",
        "core.py",
        "words.py",
    }
    write("child", {"shop/core.py": "def solve(q): ...\n"})
    assert "protected" not in regraft("submit", "run", "child", "-m", "Less.").output
    assert status()["generations"][1]["changed_files"] == ["shop/core.py"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("'<testcase/>' * 4_000_000", "most of that in old.xml, and the limit is 32 MB"),
        ("'<testcase/>' * 400_000", "over 300,000 elements"),
    ],
)
def test_a_report_that_is_too_large_is_refused(improve, content, words):
    script = f"open('old.xml', 'w').write('<testsuite>' + {content} + '</testsuite>')"
    make_repo("repo", {"suite.py": script, "old.xml": "<testsuite/>", "app.py": ""})
    assert improve(flags=["--eval=python suite.py", "--task-model=openai/x"], code=2) is None
    assert words in improve.output
