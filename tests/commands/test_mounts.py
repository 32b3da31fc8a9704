"""What is outside a repository reaches a sandbox by a mount, and no more than that does."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from regraft.files.atomic import cache_dir
from tests.conftest import column, make_repo, regraft, write

METRIC = ["--eval=python bench.py", "--metric=score"]


@pytest.fixture
def home(monkeypatch, tmp_path):
    monkeypatch.setenv("REGRAFT_CACHE", str(cache_dir("")))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    Path("home").mkdir()
    return tmp_path / "home"


def output_of(generation=0, run="run"):
    return Path(run, f"gen_{generation}/eval/val/predictions.csv").read_text()


def test_the_error_names_the_mount_that_brings_a_cache_in_the_home(improve, home):
    write(home, {".cache/demo/data/n.txt": "7"})
    reading = (
        "import os\nprint('score:', open(os.path.expanduser('~/.cache/demo/data/n.txt')).read())"
    )
    make_repo("repo", {"bench.py": reading})
    improve(flags=METRIC, code=2)
    assert "Add: --mount ~/.cache/demo\n" in improve.output
    writing = "echo 9 > ~/.cache/demo/data/n.txt; touch x"
    state = improve(writing, flags=[*METRIC, "--mount=~/.cache/demo"])
    assert column(state, "val") == [7, 7] and (home / ".cache/demo/data/n.txt").read_text() == "7"
    write("elsewhere", {"data/n.txt": "8"})
    assert improve(flags=[*METRIC, "--mount=elsewhere:~/.cache/demo"], out="b")["test"]["best"] == 8


def test_a_mount_hides_logins_runs_the_repository_and_the_held_out_files(improve, home):
    secrets = ["credentials.toml", "hub/token", ".env", ".ssh/id", "old/run.db", "old/run.yaml"]
    write(home / "all", dict.fromkeys(secrets, "MARK") | {"open.txt": "free"})
    write(home / "all", {"config.toml": "token = 'MARK'", "tool/config.toml": "jobs = 'plain'"})
    look = f"grep -rhs -e MARK -e free -e plain {home}/all/ ~/all/; echo score: 1"
    make_repo(home / "all/repo", {"look.sh": look, "answers.txt": "MARK"})
    write(".", {"project.yaml": "hidden: [answers.txt]\neval: [bash look.sh, echo score=1]"})
    flags = [f"--repo={home}/all/repo", "--project=project.yaml", "--metric=score"]
    regraft("run", "--manual", *flags, "--mount=~/all", f"--out={home}/all/run")
    seen = output_of(run=home / "all/run")
    assert "free" in seen and "plain" in seen and "MARK" not in seen
    for mount, why in [
        ("~", "far more"),
        ("~/all/.ssh", "saved logins"),
        ("~/all/old", "a run"),
        ("~/all/repo", "is the repository"),
        ("~/all/repo/answers.txt", "held-out data"),
        ("~/all/tool:/usr", "needs /usr itself"),
        ("~/absent", "there is no"),
        ("~/all/tool:/workspace", "needs /workspace itself"),
    ]:
        assert why in regraft("run", "--manual", *flags, f"--mount={mount}", code=2).stderr


def test_a_mounted_environment_runs_the_childs_code_and_not_the_checkouts(improve):
    files = {
        "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\ndependencies = ["no-such-thing"]',
        "src/shop/__init__.py": "LEVEL = 1\n",
        "bench.py": "import helper, shop\nprint('score:', helper.BASE + shop.LEVEL)",
        ".gitignore": ".venv\n",
    }
    make_repo("repo", files)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "repo/.venv"], check=True)
    (site,) = Path("repo/.venv").glob("lib/python3*/site-packages")
    write(site, {"helper.py": "BASE = 10", "shop.pth": str(Path("repo/src").absolute())})
    edit = "sed -i s/1/2/ src/shop/__init__.py"
    state = improve(edit, flags=["--eval=.venv/bin/python bench.py", "--metric=score"])
    assert column(state, "val") == [11, 12] and "since a command names" in improve.output
    assert state["generations"][1]["changed_files"] == ["src/shop/__init__.py"]
    improve(flags=[*METRIC, "--requirement=PyYAML"], out="b", code=2)
    assert f"--mount {Path('repo/.venv').absolute()}" in improve.output
    uv = ["--eval=uv run bench.py", "--metric=score"]
    assert column(improve(edit, flags=uv, out="c"), "val") == [11, 12]


def test_a_toolchain_that_a_command_names_is_mounted_unasked(improve, home, monkeypatch):
    write(home, {"kit/bin/measure": '#!/bin/sh\ncat "$(dirname "$0")/../n"', "kit/n": "score: 3"})
    (home / "kit/bin/measure").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}/kit/bin:{os.environ['PATH']}")
    make_repo(
        "repo", {"Makefile": "bench:\n\t@measure\n", "a.py": "import os; os.system('measure')"}
    )
    assert improve(flags=["--eval=make bench", "--metric=score"])["test"]["best"] == 3
    assert f"names `measure`: {home}/kit" in improve.output
    improve(flags=["--eval=python a.py", "--metric=score"], out="b", code=2)
    assert "Add: --mount ~/kit" in improve.output


def test_ignored_data_beside_tracked_code_is_mounted_without_the_code(improve):
    bench = "from data import prepare\nprint('score:', prepare.N + len(open('data/a.bin').read()))"
    make_repo("repo", {"bench.py": bench, "data/prepare.py": "N = 1\n", ".gitignore": "*.bin"})
    write("repo", {"data/a.bin": "abc"})
    improve(flags=METRIC, code=2)
    assert "--mount " in improve.output and "/repo/data\n" in improve.output
    state = improve("sed -i s/1/2/ data/prepare.py", flags=[*METRIC, "--mount=data"])
    assert column(state, "val") == [4, 5]


def test_somebody_elses_run_opens_no_folder_until_that_is_asked_for(improve, monkeypatch):
    write("data", {"n": "score: 4"})
    make_repo("repo", {"bench.py": f"print(open('{Path('data/n').absolute()}').read())"})
    improve(flags=[*METRIC, "--mount=data"])
    write("private", {"n": "score: 5"})
    header = Path("run/run.yaml").read_text()
    Path("run/run.yaml").write_text(header.replace("/data\n", "/private\n", 1))
    for command in (["resume", "run"], ["checkout", "run", "x"], ["audit", "run"]):
        assert "you have not allowed that" in regraft(*command, code=2).stderr
    refused = regraft("run", "--manual", "--from=run:0", "--out=b", code=2).stderr
    assert "you have not allowed that" in refused
    regraft("replay", "run")
    regraft("resume", "run", "--mount=data")
    regraft("checkout", "run", "x")


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_childs_extension_is_compiled_in_an_environment_that_lacks_the_tools(improve):
    code = """
    #include <Python.h>
    static PyModuleDef about = {PyModuleDef_HEAD_INIT, "fast", "1"};
    PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&about); }
    """
    setup = (
        "from setuptools import *\nsetup(name='fast', ext_modules=[Extension('fast', ['fast.c'])])"
    )
    bench = "import fast\nprint('score:', fast.__doc__)"
    make_repo("repo", {"fast.c": code, "setup.py": setup, "bench.py": bench, ".gitignore": ".venv"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "repo/.venv"], check=True)
    state = improve("sed -i s/1/2/ fast.c", flags=["--eval=uv run bench.py", "--metric=score"])
    assert column(state, "val") == [1, 2]
