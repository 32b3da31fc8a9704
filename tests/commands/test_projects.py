"""People's projects run with their own command, and no file of ours in them."""

import csv
import functools
import json
import os
import subprocess
import sys
import sysconfig
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from regraft.files.tree import File
from regraft.sandbox import gpu
from regraft.sandbox.interpreters import find_interpreter
from regraft.workspace.distribution import node_setup
from regraft.workspace.project import read_project
from tests.commands.conftest import prompts_of
from tests.conftest import ROOT, column, git, make_repo, regraft, write

METRIC = ["--eval=python bench.py", "--metric=score"]


@pytest.fixture
def index(tmp_path):
    """A package index on loopback, with two versions of `regraft-test-kit`."""
    (folder := tmp_path / "index/regraft-test-kit").mkdir(parents=True)
    for version in ("1.0", "1.5"):
        name = f"regraft_test_kit-{version}"
        with zipfile.ZipFile(folder / f"{name}-py3-none-any.whl", "w") as wheel:
            wheel.writestr("kit.py", f"VERSION = {version}")
            wheel.writestr(f"{name}.data/data/share/kit/n.txt", "10")
            about = f"Metadata-Version: 2.1\nName: regraft-test-kit\nVersion: {version}\n"
            wheel.writestr(f"{name}.dist-info/METADATA", about)
            wheel.writestr(f"{name}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{name}.dist-info/RECORD", "")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "index")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


USES_THE_KIT = "import kit, sys\nprint('score:', kit.VERSION + int(open(sys.prefix + '/share/kit/n.txt').read()))"
WITH_UV = """
[project]
name = "shop"
version = "1"
[project.optional-dependencies]
kit = ["regraft-test-kit"]
[tool.uv.sources]
regraft-test-kit = [{ index = "own" }]
[[tool.uv.index]]
name = "own"
url = "URL"
explicit = true
"""
WITH_POETRY = """
[tool.poetry.dependencies]
python = "^3.11"
regraft-test-kit = { version = "^1.0", source = "own" }
[[tool.poetry.source]]
name = "own"
url = "URL"
priority = "explicit"
"""
POETRY_LOCK = '[[package]]\nname = "regraft-test-kit"\nversion = "1.0"\n'


@pytest.mark.parametrize(
    ("command", "files", "score"),
    [
        ("uv run --extra kit bench.py", {"pyproject.toml": WITH_UV}, 11.5),
        (
            "poetry run python bench.py",
            {"pyproject.toml": WITH_POETRY, "poetry.lock": POETRY_LOCK},
            11,
        ),
        (
            "python bench.py",
            {"requirements.txt": "--index-url URL\n-e .\nregraft-test-kit<1.2"},
            11,
        ),
    ],
)
def test_packages_come_from_the_projects_own_index_with_their_data(
    improve, index, command, files, score
):
    files = {path: text.replace("URL", index) for path, text in files.items()}
    make_repo("repo", files | {"bench.py": USES_THE_KIT})
    assert improve(flags=[f"--eval={command}", "--metric=score"])["test"]["best"] == score


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ('"^1.16"', "a<2,>=1.16"),
        ('"^0.2.3"', "a<0.3,>=0.2.3"),
        ('"~1.2.3"', "a<1.3,>=1.2.3"),
        ('"1.2.*"', "a==1.2.*"),
        ('"*"', "a"),
        ('">= 1, < 3"', "a<3,>=1"),
        (
            '{ version = "2", extras = ["x"], python = "<3.9" }',
            'a[x]==2; python_full_version < "3.9"',
        ),
    ],
)
def test_poetrys_bounds_are_read(written, meant):
    listed = f"[tool.poetry.group.dev.dependencies]\na = {written}\nb = {{ optional = true }}"
    tree = {"pyproject.toml": File(listed.encode())}
    tree["regraft.yaml"] = File(b"requirements: pyproject.toml")
    assert list(map(Requirement, read_project(tree, []).requirements)) == [Requirement(meant)]


def test_the_project_is_installed_from_the_childs_files(improve):
    project = '[project]\nname = "my-shop"\ndependencies = ["uv"]\ndynamic = ["version"]\n[project.scripts]\nshop = "shop:main"'
    code = (
        "__version__ = '2.5'\nfrom importlib.metadata import version\n"
        "def main():\n    print('score:', 1 + float(version('my-shop')))\n"
    )
    make_repo("repo", {"pyproject.toml": project, "src/shop/__init__.py": code})
    state = improve(
        "sed -i 's/1 +/2 +/' src/shop/__init__.py", flags=["--eval=uv run shop", "--metric=score"]
    )
    assert column(state, "val") == [3.5, 4.5]


def test_python_version_is_honoured(improve):
    others = [v for v in ("3.10", "3.12", "3.13") if int(v[2:]) != sys.version_info.minor]
    installed = [v for v in others if any(Path("~/.pyenv/versions").expanduser().glob(f"{v}.*"))]
    version = (installed or others)[0]
    if not find_interpreter(version, print):
        pytest.skip("This machine has no second Python.")
    bench = "import sys\nprint('score:', sys.version_info.minor)"
    make_repo("repo", {".python-version": f"{version}\r\n", "bench.py": bench})
    assert improve(flags=METRIC)["test"]["best"] == int(version[2:])


HEAVY = """
import getpass, mmap, os, pwd, sysconfig, time
assert getpass.getuser() == pwd.getpwuid(os.getuid()).pw_name
assert os.path.exists(sysconfig.get_path("include") + "/Python.h") == HEADERS
files = [open(os.devnull) for _ in range(3000)]
reserved = mmap.mmap(-1, 3 << 30, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
shared = b"x" * (100 << 20)
for _ in range(4):
    if not os.fork():
        time.sleep(0.6)
        os._exit(0)
while True:
    try:
        os.wait()
    except ChildProcessError:
        break
print("score: 1")
"""


def test_what_training_code_takes_for_granted_is_there(endpoint):
    headers = os.path.exists(sysconfig.get_path("include") + "/Python.h")
    make_repo("repo", {"bench.py": HEAVY.replace("HEADERS", str(headers))})
    regraft("check", "repo", *METRIC, "--eval-memory=300", "--meta-model=openai/x")


def test_only_generation_0_fills_the_compilers_cache(improve, tmp_path):
    bench = (
        f"import os  # {tmp_path}\nNAME = 'first'\nfolder = os.environ['TRITON_CACHE_DIR']\n"
        "os.makedirs(folder, exist_ok=True)\nprint('score:', len(os.listdir(folder)))\n"
        "open(f'{folder}/{NAME}', 'w').write('compiled')\n"
    )
    make_repo("repo", {"bench.py": bench})
    state = improve(
        "sed -i s/first/second/ bench.py", "sed -i s/first/third/ bench.py", flags=METRIC
    )
    assert column(state, "val") == [1, 1, 1] and "no attempt keeps" not in improve.output


def test_an_exit_code_is_tolerated_when_the_user_says_so(improve):
    make_repo("repo", {"bench.py": "print('score: 5')\nraise SystemExit(1)\n"})
    improve(flags=METRIC, code=2)
    assert "add: --allow-exit 1" in improve.output
    state = improve("sed -i 's/(1)/(3)/' bench.py", flags=[*METRIC, "--allow-exit=1"])
    assert column(state, "status") == ["evaluated", "invalid"]


def test_flags_and_an_outside_file_take_the_place_of_regraft_yaml(improve, endpoint):
    loop = "LOOP FOREVER: git commit, run it, add a row to results.tsv, or git reset."
    make_repo("repo", {"n.txt": "1", "program.md": loop})
    write(
        "repo", {"new.sh": "bash more.sh", "more.sh": "echo score: $(cat n.txt)", "private.txt": ""}
    )
    write(".", {"outside.yaml": "eval: bash new.sh\nmetric: score\neditable: [n.txt]"})
    flags = ["--project=outside.yaml", "--check=grep -qv 9 n.txt"]
    state = improve("echo 9 > n.txt", "echo 2 > n.txt", flags=flags)
    assert column(state, "val") == [1, None, 2] and "another tool's loop" in improve.output
    assert all(
        "FOREVER" not in prompt and "private" not in prompt for prompt in prompts_of(endpoint)
    )
    regraft("export", "run", "best", "better", "--as=branch")
    changed = git("repo", "diff", "--name-only", "HEAD", "better").split()
    assert changed == ["more.sh", "n.txt", "new.sh"]


def test_the_best_attempts_files_are_kept_with_its_seed(improve):
    files = {
        "search.py": "import os, random\nseed = os.environ['REGRAFT_SEED']\nbase = int(open('base').read())\n"
        "open('found.txt', 'w').write(f'{base + random.Random(seed).random()} {seed}')",
        "grade.py": "print('score:', open('found.txt').read().split()[0])",
        "base": "10",
    }
    make_repo("repo", files)
    flags = [
        "--eval=python search.py",
        "--eval=python grade.py",
        "--metric=score",
        "--editable=base",
    ]
    flags += ["--val-size=3", "--test-size=2"]
    improve(flags=flags, out="lost")
    assert "add: --keep found.txt" in improve.output
    assert "--keep" in regraft("export", "lost", "0", "x", "--as=artifacts", code=2).stderr
    improve("echo 20 > base", "echo 1 > base", flags=[*flags, "--keep=found.txt"])
    said = regraft("export", "run", "best", "kept", "--as=artifacts").stdout
    value, seed = Path("kept/found.txt").read_text().split()
    attempts = [
        float(row["score"])
        for path in Path("run/gen_1/eval").glob("*/predictions.csv")
        for row in csv.DictReader(path.read_text().splitlines())
    ]
    assert float(value) == pytest.approx(max(attempts)) and f"REGRAFT_SEED={seed}." in said
    assert "only of 0, 1" in regraft("export", "run", "2", "x", "--as=artifacts", code=2).stderr


@pytest.mark.parametrize(
    ("setting", "name"),
    [("refStorage = reftable", "reftable"), ("objectformat = sha256", "SHA-256")],
)
def test_a_repository_of_an_unreadable_kind_is_refused_by_name(setting, name):
    make_repo("repo", {"bench.py": "print('score: 1')"})
    with open("repo/.git/config", "a") as config:
        config.write(f"[extensions]\n\t{setting}\n")
    assert name in regraft("run", "--manual", "--repo=repo", *METRIC, code=2).stderr


def test_a_lock_of_pnpms_is_installed_as_it_is():
    package = File(json.dumps({"packageManager": "pnpm@9.15.9"}).encode())
    setup = node_setup({"package.json": package, "pnpm-lock.yaml": File(b"")})
    assert setup == "npx --yes pnpm@9.15.9 install --frozen-lockfile"


def test_init_guesses_no_prompt_and_no_files_name_and_protects_what_measures():
    asking = (
        'RESULTS = "gpt-4.1_trials.json"\ndef confirm(prompt):\n    return input(prompt) == "y"'
    )
    make_repo("a", {"helpers.py": asking})
    said = regraft("init", "a").output
    assert "guess how the agent is called" in said and "guess which models" in said
    train = "from prepare import evaluate\nimport model\nprint('val_loss:', evaluate())"
    make_repo("b", {"train.py": train, "prepare.py": "def evaluate(): ...", "model.py": ""})
    make_repo("c", {"bench.py": "import lib", "lib.py": ""})
    for name, measuring in (("b", "prepare.py"), ("c", "bench.py")):
        regraft("init", name)
        assert f"protected: [{measuring}]" in Path(name, "regraft.yaml").read_text()


def test_a_gpu_is_found_on_wsl_and_its_driver_on_colab(monkeypatch, tmp_path):
    write(".", {"dev/dxg": "", "lib64-nvidia/libcuda.so": ""})
    monkeypatch.setattr(gpu, "DEVICES", tmp_path / "dev")
    monkeypatch.setattr(gpu, "LIBRARIES", [tmp_path / "absent", tmp_path / "lib64-nvidia"])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2, 3")
    assert gpu.devices() == [tmp_path / "dev/dxg"] and gpu.chosen() == ["2", "3"]
    assert gpu.with_variables({"PATH": ""})["LD_LIBRARY_PATH"] == str(tmp_path / "lib64-nvidia")


@pytest.mark.parametrize("answer", ["y\n", "\n", ""])
def test_apparmor_is_changed_only_with_consent(answer):
    standing_in = 'sudo() { "$@"; }; tee() { cat > written; }; apparmor_parser() { touch loaded; }'
    script = f"source {ROOT}/scripts/system.sh; {standing_in}; allow_in_apparmor /usr/bin/bwrap"
    done = subprocess.run(["bash", "-c", script], input=answer, text=True, capture_output=True)
    assert (done.returncode == 0) == Path("loaded").exists() == (answer == "y\n")
    assert (
        answer != "y\n"
        or "/usr/bin/bwrap flags=(unconfined) { userns, }" in Path("written").read_text()
    )
