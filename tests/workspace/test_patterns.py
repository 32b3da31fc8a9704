"""The patterns of `hidden`, `protected` and `editable`."""

from pathlib import Path

import pytest

from regraft.workspace.patterns import find, matches, may_match_inside
from tests.conftest import make_repo, regraft, status, write

DEPTHS = ["key.csv", "data/key.csv", "data/.old/key.csv", "data/val/a/key.csv"]
OTHERS = ["data/rows.txt", "app/[id]/page.js", "app/i/other.js"]


@pytest.mark.parametrize(
    ("pattern", "named"),
    [
        ("**/key.csv", DEPTHS),
        ("**.csv", DEPTHS),
        ("data/**/*.csv", DEPTHS[1:]),
        ("data/**", [*DEPTHS[1:], "data/rows.txt"]),
        ("./data/", [*DEPTHS[1:], "data/rows.txt"]),
        ("**/val", DEPTHS[3:]),
        ("*.csv", ["key.csv"]),
        ("key.csv", ["key.csv"]),
        ("*/key.csv", ["data/key.csv"]),
        ("app/[id]/page.js", ["app/[id]/page.js"]),
        ("val", []),
    ],
)
def test_a_pattern_names_the_same_files_in_a_tree_and_on_disk(pattern, named):
    write(".", dict.fromkeys(DEPTHS + OTHERS, "x"))
    assert [path for path in DEPTHS + OTHERS if matches(path, [pattern])] == named
    places = [place.as_posix() for place in find(Path(), pattern)]
    assert [path for path in DEPTHS + OTHERS if matches(path, places)] == named
    assert all(may_match_inside(str(f), [pattern]) for p in named for f in Path(p).parents[:-1])


def test_no_depth_of_folder_escapes_hidden_or_protected():
    tests = ["tests/a.py", "tests/unit/b.py", "tests/unit/deep/c.py"]
    project = "eval: [python work.py, python grade.py]\nmetric: keys\nmaximize: true\nhidden: ['**/key.csv']\nprotected: ['tests/**/*.py']\n"
    grade = "import os; print('keys:', sum('key.csv' in names for *_, names in os.walk('.')))"
    files = {"regraft.yaml": project, "work.py": "", "grade.py": grade}
    make_repo("repo", files | dict.fromkeys(DEPTHS, "SECRET") | dict.fromkeys(tests, ""))
    regraft("run", "--manual", "--repo=repo", "--out=run")
    regraft("checkout", "run", "child")
    assert not list(Path("child").rglob("key.csv"))
    write("child", dict.fromkeys([*tests, "work.py"], "X = 2"))
    regraft("submit", "run", "child", "-m", "An edit.")
    child = status()["generations"][1]
    assert (child["changed_files"], child["val"]) == (["work.py"], 4)


@pytest.mark.parametrize("judge", ["--domain=helpdesk", "--eval=true"])
@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("hidden: [glod]", "It has gold."),
        ("protected: [goldn]", "It has gold."),
        ("hidden: ['*.md']", "**/*.md looks in every folder"),
    ],
)
def test_a_pattern_that_matches_nothing_is_refused(endpoint, judge, line, hint):
    make_repo("repo", {"regraft.yaml": f"entry: bot:f\n{line}\n", "bot.py": "", "gold/key.md": ""})
    refused = regraft("run", "--repo=repo", judge, "--model=openai/x", "--out=run", code=2)
    assert hint in refused.stderr and not Path("run").exists()
