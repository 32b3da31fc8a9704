"""Small scripted runs of each kind. tests/stored/ holds what commit 9943885 made of them.

To store them, with that commit's `regraft` first on PYTHONPATH: python scenarios.py FOLDER
"""

import os
import re
import signal
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from tests.scripted import bash, is_meta, serving, set_level, sums, write_sums

NOISY = """\
import os, random
luck = random.Random(os.environ["REGRAFT_SEED"]).gauss(0, 0.01)
print(f"latency: {float(open('level.txt').read()) + luck:.4f} ms")
print("size:", len(open("level.txt").read()))
"""
SUITE = """\
from xml.sax.saxutils import quoteattr
level = int(open("level.txt").read())
failure = "<failure message='wrong'/>"
cases = [f"<testcase name='sum {n}'>{failure * (n % 10 >= level)}</testcase>" for n in range(60)]
open("out.xml", "w").write(f"<testsuite>{''.join(cases)}</testsuite>")
"""


def level(value):
    return [bash(f"echo {value} > level.txt")]


def prompt(text):
    return [bash(f"sed -i '1s/.*/system_prompt: {text}/' agent/config.yaml")]


class Scenario(NamedTuple):
    flags: list[str]
    edits: list[list]
    repository: dict[str, str] = {}

    def prepare(self):
        """Write its inputs here, and return the arguments of its run."""
        write_sums(Path("sums.jsonl"), test=80 if "--objective=cost" in self.flags else 30)
        for name, text in self.repository.items():
            Path("repo").mkdir(exist_ok=True)
            Path("repo", name).write_text(text)
        git = ["git", "-C", "repo", "-c", "user.name=t", "-c", "user.email=t@example.com"]
        for step in ("init -q", "add -A", "commit -qm base") if self.repository else ():
            subprocess.run([*git, *step.split()], check=True)
        length = [f"--generations={len(self.edits)}"] if self.edits else []
        return ["run", *self.flags, *length, "--seed=3", "--out=run"]


ON_ROWS = ["--domain=sums.jsonl", "--model=openai/x"]
BROKEN = [bash("echo 'def (' >> task_agent.py")]
FINISHED = {
    "rows": Scenario(ON_ROWS, [[set_level(6)], [set_level(0)], BROKEN, [set_level(9)]]),
    "cost": Scenario(
        [*ON_ROWS, "--objective=cost"], [prompt("Level 0, at level 0."), prompt("Go.")]
    ),
    "metric": Scenario(
        ["--repo=repo", "--meta-model=openai/x", "--eval=python work.py", "--metric=latency"]
        + ["--minimize", "--require=size<=4", "--test-size=4"],
        [level(5.5), level(3), level("x"), level(0.125), level(2)],
        {"work.py": NOISY, "level.txt": "5\n"},
    ),
    "suite": Scenario(
        ["--repo=repo", "--model=openai/x", "--eval=python suite.py"],
        [level(1), level(9)],
        {"suite.py": SUITE, "level.txt": "3\n"},
    ),
}
UNFINISHED = {
    "killed": Scenario(ON_ROWS, [[set_level(6)], [bash("echo first > note.txt"), set_level(9)]]),
    "waiting": Scenario([*ON_ROWS, "--manual"], []),
}


def forget_this_folder():
    """Make the run's paths relative, so that it works wherever it is unpacked."""
    here, header = f"{Path.cwd()}/", Path("run/run.yaml")
    header.write_text(header.read_text().replace(here, ""))
    with closing(sqlite3.connect("run/run.db", isolation_level=None)) as db:
        db.execute("UPDATE notes SET value = replace(value, ?, '')", [here])
        db.execute("VACUUM")


def store(name, scenario, folder):
    script = sums(*scenario.edits)

    def kill_in_the_last_edit(request):
        is_last = is_meta(request) and re.search("this one: 0", request["messages"][0]["content"])
        if name == "killed" and is_last and len(request["messages"]) > 1:
            process.send_signal(signal.SIGKILL)
        return script(request)

    with serving(kill_in_the_last_edit) as endpoint:
        env = os.environ | {"OPENAI_BASE_URL": f"{endpoint.url}/v1", "OPENAI_API_KEY": "made-up"}
        command = [sys.executable, "-m", "regraft"]
        process = subprocess.Popen([*command, *scenario.prepare()], env=env)
        process.wait()
        if name == "waiting":
            subprocess.run([*command, "checkout", "run", "child"], env=env, check=True)
    Path("run/report.html").unlink(missing_ok=True)
    forget_this_folder()
    status = subprocess.run([*command, "status", "run", "--json"], capture_output=True, check=True)
    Path("status.json").write_bytes(status.stdout)
    with tarfile.open(folder / f"format-2-{name}.tar.xz", "w:xz") as archive:
        for path in sorted(Path().iterdir()):
            archive.add(
                path, filter=lambda file: None if re.search("/(hooks|logs)", file.name) else file
            )


if __name__ == "__main__":
    destination = Path(sys.argv[1]).resolve()
    for name, scenario in (FINISHED | UNFINISHED).items():
        Path(name).mkdir()
        os.chdir(name)
        store(name, scenario, destination)
        os.chdir("..")
