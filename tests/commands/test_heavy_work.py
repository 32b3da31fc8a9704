"""Large data, limits and devices."""

import os
import tempfile
from itertools import pairwise
from pathlib import Path

import pytest

from regraft.archive.directory import read_run
from tests.conftest import column, config, make_repo, regraft, write

PROJECT = (
    "eval: [python solve.py, python grade.py]\nmetric: right\ninclude: [data]\nhidden: [data/key]\n"
)
SOLVER = """
import os
assert not os.path.exists("data/key/all.txt")
open("guess.txt", "w").write(open("data/points.txt").read()[:1])
open("inode.txt", "w").write(str(os.stat("data/points.txt").st_ino))
"""
GRADER = """
print("right:", len(os.path.commonprefix([open(p).read() for p in ("guess.txt", "data/key/all.txt")])))
print("inode:", open("inode.txt").read())
"""


@pytest.fixture
def with_large_data(monkeypatch):
    monkeypatch.setattr("regraft.workspace.data.LARGE", 1000)
    files = {"regraft.yaml": PROJECT, "solve.py": SOLVER, "grade.py": f"import os{GRADER}"}
    make_repo("repo", files | {".gitignore": "data\n"})
    write("repo", {"data/points.txt": "abc" * 1000, "data/key/all.txt": "abc" * 1000})


@pytest.mark.parametrize("sandbox", ["bubblewrap", pytest.param("docker", marks=pytest.mark.slow)])
def test_large_data_is_used_where_it_lies_and_cannot_be_changed(
    improve, with_large_data, sandbox, request
):
    if sandbox == "docker":
        request.getfixturevalue("docker_engine")
    spoil = 'echo \'open("data/points.txt", "w")\' >> solve.py'
    state = improve(spoil, "sed -i 's/:1]/:2]/' solve.py", flags=[f"--sandbox={sandbox}"])
    assert column(state, "val") == [1, None, 2] and "Read-only" in column(state, "reason")[1]
    assert state["generations"][0]["numbers"]["inode"] == os.stat("repo/data/points.txt").st_ino
    assert not list(Path("run").rglob("points.txt"))

    write("repo", {"data/points.txt": "changed"})
    assert "data/points.txt" in regraft("resume", "run", "--generations=3", code=2).output


def test_the_commands_have_limits_of_their_own(improve):
    work = "kept = b'x' * (300 << 20)\nopen('out.bin', 'wb').write(kept[: 40 << 20])\nprint('n: 1')"
    make_repo("repo", {"work.py": work})
    flags = ["--eval=python work.py", "--metric=n"]
    assert improve(flags=[*flags, "--eval-memory=200"], code=2) is None
    assert "raise --eval-memory" in improve.output
    assert improve(flags=[*flags, "--eval-disk=20"], code=2) is None
    assert "raise --eval-disk" in improve.output
    low_for_tasks = config(limits={"memory_mb": 200, "disk_mb": 20})
    assert column(improve(flags=[*flags, *low_for_tasks]), "val") == [1]


DEVICE_COUNTER = """
import glob, sys, time
print("began:", time.time())
time.sleep(0.2)
print("ended:", time.time())
print("devices:", len(glob.glob(f"{sys.argv[1]}/*")))
"""


@pytest.fixture
def devices(monkeypatch):
    """Plain files stand in for devices, so nothing here shows that CUDA works."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:  # A sandbox has its own /tmp.
        monkeypatch.setattr("regraft.sandbox.gpu.DEVICES", Path(folder))
        yield folder


def test_devices_reach_the_commands_which_take_turns(improve, devices):
    project = f"eval: python work.py {devices}\nmetric: devices\ngpu: true\n"
    make_repo("repo", {"work.py": DEVICE_COUNTER, "regraft.yaml": project})
    assert improve(code=2) is None and "has no NVIDIA device" in improve.output

    write(devices, {"nvidiactl": "", "nvidia0": "", "sda": ""})
    assert column(improve(flags=["--parallel-tasks=4"]), "val") == [2]
    with read_run(Path("run")) as run:
        printed = [result.metrics for result in run.store.results(0, "val")]
    spans = sorted((numbers["began"], numbers["ended"]) for numbers in printed)
    assert all(earlier[1] < later[0] for earlier, later in pairwise(spans))
