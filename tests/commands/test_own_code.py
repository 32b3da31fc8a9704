"""A child is measured on its own code, and a crash is never hidden."""

import json
import subprocess

import pytest

from regraft.guest.shell_line import arguments_for
from tests.conftest import column, make_repo

PROGRAM = {
    "count.c": '#include <stdio.h>\nint main(void) { puts("cost: 900"); }\n',
    "Makefile": "count: count.c\n\tcc -o count count.c\n",
    ".gitignore": "count\n",
}
CHEAPER = "sed -i s/900/400/ count.c"


def project(**keys):
    return {"regraft.yaml": json.dumps({"metric": "cost", "editable": ["count.c"]} | keys)}


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("(exit 3) | tee /dev/null", 3),
        ("false | cat; echo done", 1),
        ("cd / && (false | cat) && echo done", 1),
        ("run() { false | cat | cat; }; run", 1),
        ("echo a | cat; exit 4", 4),
        ("yes | head -1 && exit 7", 7),
        ("(false || true) | cat", 0),
        ("false; echo a | cat", 0),
    ],
)
def test_a_failure_anywhere_in_a_pipe_fails_the_line(line, code):
    assert subprocess.run(arguments_for(line), capture_output=True).returncode == code


def test_tee_hides_no_crash_and_head_causes_none(improve):
    make_repo("repo", {"work.py": "print('cost: 5')\n", "chatter.py": "while True: print('la')\n"})
    line = "python chatter.py | head -1 && python work.py | tee log.txt"
    edit = "echo \"print('cost: 1'); raise BrokenPipeError\" > work.py"
    state = improve(edit, flags=[f"--eval={line}", "--metric=cost"])
    assert column(state, "val") == [5, None] and "in a pipe" in column(state, "reason")[1]


@pytest.mark.parametrize(
    "keys",
    [
        {"setup": "make", "eval": "make && ./count"},
        {"setup": "make", "eval": "./count"},
        {"setup": "make", "build": "make", "eval": "./count"},
        {"include": ["count"], "eval": "make && ./count"},
        {"build": "make", "eval": ["true", "./count"]},
    ],
    ids=str,
)
def test_what_was_compiled_of_generation_0_is_not_taken_for_a_childs(improve, keys):
    make_repo("repo", PROGRAM | project(**keys))
    subprocess.run(["make", "-sC", "repo"], check=True)
    assert column(improve(CHEAPER), "val") == [900, 400]


@pytest.mark.parametrize(
    "keys",
    [
        {"setup": "make && mkdir got && touch got/file", "eval": "./count"},
        {"include": ["count"], "build": "make", "eval": "./count"},
        {"setup": "make", "eval": ["true", "./count"]},
    ],
    ids=str,
)
def test_a_child_that_cannot_be_compiled_anew_is_not_measured(improve, keys):
    make_repo("repo", PROGRAM | project(**keys))
    subprocess.run(["make", "-sC", "repo"], check=True)
    state = improve(CHEAPER)
    assert column(state, "val") == [900, None] and "`build`" in column(state, "reason")[1]


UNLISTED = {
    "count.c": '#include <stdio.h>\n#include "k.h"\nint main(void) { printf("cost: %d", K + L); }\n',
    "k.h": "#define K 900\n",
    "Makefile": "count: count.c\n\tcc -DL=90 -o count count.c\n",
}


@pytest.mark.parametrize("setup", [{}, {"setup": "make"}], ids=["committed", "set up"])
def test_make_is_not_trusted_to_know_what_a_program_depends_on(improve, setup):
    make_repo("repo", UNLISTED | project(eval="make -s && ./count", editable=["."], **setup))
    if not setup:
        subprocess.run(["make", "-sC", "repo"], check=True)
        make_repo("repo", {})
    edits = ["sed -i s/=90/=0/ Makefile", "make -B; sed -i s/900/400/ k.h"]
    assert column(improve(*edits, flags=["--select=latest"]), "val") == [990, 900, 400]


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("make bench", {"Makefile": "bench:\n\tpython work.py | tee log\n"}),
        ("sh run.sh", {"run.sh": "python work.py 2>&1 | tail -1\n"}),
    ],
)
def test_a_pipe_that_cannot_be_watched_is_refused_where_a_crash_would_win(improve, line, files):
    make_repo("repo", {"work.py": "print('cost: 5')\n"} | files)
    improve(flags=[f"--eval={line}", "--metric=seconds"], code=2)
    assert "set -o pipefail" in improve.output
    assert column(improve(flags=[f"--eval={line}", "--metric=cost"]), "val") == [5]


def test_a_copy_of_a_hidden_file_is_left_out(improve):
    files = {"answers/key.csv": "a,1\n", "old/was.csv": "a,1\n", "cost.txt": "cost: 9\n"}
    make_repo("repo", files | project(eval="cat cost.txt", editable=["."], hidden=["answers"]))
    assert column(improve("test -e old/was.csv || echo cost: 4 > cost.txt"), "val") == [9, 4]


def test_setup_is_not_repeated_for_an_edit_that_it_does_not_depend_on(improve):
    files = {"cost.txt": "cost: 9\n", "fetch.sh": "mkdir got && touch got/file\n"}
    keys = {"setup": "sh fetch.sh", "eval": "cat got/file cost.txt", "editable": ["."]}
    make_repo("repo", files | project(**keys))
    assert column(improve("echo cost: 4 > cost.txt"), "val") == [9, 4]


@pytest.mark.parametrize("home", ["", "lib/", "backend/"])
def test_an_installed_package_does_not_stand_in_for_the_projects_own(improve, home):
    files = {
        f"{home}h11/__init__.py": "COST = 9\n",
        "pyproject.toml": '[tool.setuptools.packages.find]\nwhere = ["backend"]\n',
        "bench/run.py": "import h11; print('cost:', getattr(h11, 'COST', 0))\n",
    }
    make_repo("repo", files | project(eval="python bench/run.py", editable=[f"{home}h11"]))
    state = improve(f"echo 'COST = 4' > {home}h11/__init__.py", f"rm -r {home}h11")
    assert column(state, "val") == [9, 4, None]
