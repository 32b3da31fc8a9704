"""The wheel, outside the checkout, and the smallest real model."""

import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

from tests.conftest import ROOT, column, config, git, make_repo, regraft, run_on, status
from tests.scripted import set_level, sums, write_sums

UV = Path(sys.executable).with_name("uv")


def test_the_wheel_runs_outside_the_checkout_as_an_ordinary_user(endpoint):
    endpoint.script = sums([set_level(9)])
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        subprocess.run([UV, "build", "--quiet", "--wheel", "--out-dir", home, ROOT], check=True)
        (wheel,) = home.glob("*.whl")
        names = zipfile.ZipFile(wheel).namelist()
        assert {name.split("/")[0].split("-")[0] for name in names} == {"regraft"}
        assert any(name.endswith("count-errors/environment/files/server.log") for name in names)
        # Root's own Python may be in a home folder that nobody else can enter.
        user = {"user": 54321, "group": 54321, "extra_groups": []} if os.geteuid() == 0 else {}
        python = "/usr/bin/python3" if user else sys.executable
        subprocess.run([UV, "venv", "--quiet", "--python", python, home / "env"], check=True)
        install = [
            "--quiet",
            "--python",
            home / "env",
            "--constraint",
            ROOT / "constraints.txt",
            wheel,
        ]
        subprocess.run([UV, "pip", "install", *install], check=True)
        write_sums(home / "sums.jsonl")
        home.chmod(0o777)
        env = {k: v for k, v in os.environ.items() if k.startswith("OPENAI")} | {
            "HOME": folder,
            "PATH": os.defpath,
            "PYTHONPYCACHEPREFIX": f"{folder}/bytecode",  # Only what is imported gets compiled.
        }

        def installed(*args):
            return subprocess.run(
                [home / "env/bin/regraft", *args],
                cwd=home,
                env=env,
                capture_output=True,
                text=True,
                **user,
            )

        done = installed(
            "run", "--domain", "sums.jsonl", "--model", "openai/x", "--generations", "1", "--json"
        )
        assert done.returncode == 0, done.stderr
        assert json.loads(done.stdout)["test"]["gain"]
        assert (
            installed("init", "mine").returncode == 0
            and (home / "mine/agent/prompts/meta.md").exists()
        )
        assert "a /tmp for each task" in installed("doctor").stdout
        assert "`local` extra" in installed("run", "--model", "local/x.gguf").stderr
        assert "`ray` extra" in installed("run", "--model", "openai/x", "--ray", "local").stderr


@pytest.mark.local_model
def test_the_smallest_real_model_goes_through_the_whole_loop():
    sizes = ["--val-size", 4, "--test-size", 4, *config(trace_rows=3, task={"max_tokens": 16})]
    regraft(
        "run",
        "--model",
        "local/HuggingFaceTB/SmolLM2-135M-Instruct",
        "--generations",
        2,
        "--out",
        "run",
        *sizes,
    )
    state = status()
    made = [g for g in state["generations"][1:] if g["status"] == "evaluated"]
    assert made and made[0]["changed_files"] == ["agent/config.yaml"]
    assert (
        state["test"]["n"] == 4
        and state["tokens"] > 1000
        and state["generations"][0]["errors"] == 0
    )
    regraft("replay", "run", "--rerun")


def test_it_installs_from_a_git_url_and_from_requirements_txt(endpoint, data):
    endpoint.script = sums([set_level(9)])
    files = git(ROOT, "ls-files", "--cached", "--others", "--exclude-standard").splitlines()
    make_repo(
        "clone", {name: (ROOT / name).read_bytes() for name in files if (ROOT / name).is_file()}
    )
    subprocess.run([UV, "venv", "--quiet", "--python", sys.executable, "env"], check=True)
    install = [UV, "pip", "install", "--quiet", "--python", "env"]
    subprocess.run([*install, "--only-binary", ":all:", "-r", "clone/requirements.txt"], check=True)
    edit = ["run_meta_agent.py", "--git_dir", ".", "--base_commit", "HEAD", "--model", "openai/x"]
    subprocess.run([Path("env/bin/python").absolute(), *edit], cwd="clone", check=True)
    assert git("clone", "apply", "--numstat", "model_patch.diff").split() == [
        "1",
        "1",
        "agent/config.yaml",
    ]

    subprocess.run([*install, f"git+{Path('clone').absolute().as_uri()}"], check=True)
    subprocess.run(["env/bin/regraft", *run_on(data, 1)], check=True)
    assert column(status(), "val") == [0.2, 0.9]
