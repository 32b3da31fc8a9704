"""The keys of regraft.yaml that make an agent's environment, and the size of a repository."""

import base64
import csv
import io
import json
import os
import tarfile
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from regraft.domains.scorers.structured import same_data
from regraft.errors import InputError
from regraft.files.tree import File
from regraft.gateway.indexes import find_indexes
from regraft.sandbox.engine import build_image
from regraft.sandbox.images import ImageBuilder
from regraft.workspace.project import read_project
from tests.conftest import column, config, git, make_repo, regraft, run_on, tool_results, write
from tests.docker_engine import BASE_IMAGE, WITHOUT_PYTHON
from tests.domains.test_harbor import attempt, make_task
from tests.engine.test_own_agent import predictions
from tests.scripted import bash

ADDS = "def answer(text):\n    return str(int(text.split()[2]) + int(open('index/n').read()))\n"


def answer_of(endpoint, source, *flags, **project):
    table = predictions(endpoint, source, *flags, **project)[1]
    [row] = csv.DictReader(io.StringIO(table))
    return row["prediction"] or row["error"]


def test_variables_localhost_and_data_for_an_answer(endpoint):
    source = """
import dataclasses, datetime, os, socket
FLAGS = os.environ["DEBUG"], os.environ["PORT"]
@dataclasses.dataclass
class Found:
    flags: tuple
    where: dict
def answer(text):
    return Found(FLAGS, {"é": socket.gethostbyname("localhost"), "on": datetime.date(2020, 1, 2)})
"""
    said = answer_of(endpoint, source, env={"DEBUG": True, "PORT": 80})
    assert said == '{"flags": ["true", "80"], "where": {"é": "127.0.0.1", "on": "2020-01-02"}}'


@pytest.mark.parametrize(
    ("prediction", "score"),
    [
        ('{"b":[1.0, true],"a":" Yes"}', 1),
        ('{"a": "yes", "b": [1, 1]}', 0),
        ('{"a": "yes", "b": [true, 1]}', 0),
        ('{"a": "yes"}', 0),
        ("{" * 100_000, 0),
    ],
    ids=range(5),
)
def test_json_is_compared_as_data(prediction, score):
    assert same_data(prediction, '{"a": "yes", "b": [1, true]}') == score


@pytest.mark.parametrize(
    ("project", "words"),
    [
        ({"env": {"OPENAI_BASE_URL": "x"}}, "does not set itself"),
        ({"env": {"TOKEN": "$REGRAFT_SECRET_X"}}, "A secret goes in a header"),
        ({"include": ["../data"]}, "below the repository's root"),
        ({"include": ["index"]}, "has no such file"),
        ({"include": [".env"]}, "meta model could then read"),
        ({"image": "./docker"}, "have no docker/Dockerfile"),
        ({"image": "../Dockerfile"}, "within the repository"),
    ],
)
def test_a_bad_environment_is_named(endpoint, project, words):
    write("repo", {".env": "KEY=1"})
    assert words in predictions(endpoint, "", code=2, **project)[0]


def test_included_files_are_read_only_and_in_no_patch_and_hold_no_answers(evolve, data, few_rows):
    project = "entry: a:answer\ninclude: [index/]\n"
    make_repo("repo", {"a.py": ADDS, "regraft.yaml": project, ".gitignore": "index/\n"})
    write("repo", {"index/n": "1", "index/copy.jsonl": data.read_text()})
    edit = bash("echo 5 > index/n; sed -i 's/str(int/str(999 + int/' a.py")
    state = evolve([edit], flags=["--repo=repo"])
    assert (column(state, "val"), column(state, "changed_files")[1]) == ([0, 1], ["a.py"])
    assert "held-out answers: index/copy.jsonl" in evolve.output
    regraft("export", "run", 1, "better", "--as=branch")
    assert git("repo", "diff", "--name-only", "HEAD", "better") == "a.py"


def test_each_task_finds_its_writable_paths_empty(evolve):
    source = """
import os, sqlite3
db = sqlite3.connect("state/seen.db")
def answer(text):
    db.execute("create table seen (text)")
    found = os.listdir("checkpoints")
    open("checkpoints/last", "w").close()
    return found or str(int(text.split()[2]) + 1000)
"""
    project = "entry: a:answer\nwritable: [checkpoints, state/seen.db]\n"
    make_repo("repo", {"a.py": source, "regraft.yaml": project, "checkpoints/old": ""})
    flags = ["--repo=repo", "--train-size=2", "--val-size=3", "--test-size=1"]
    state = evolve([bash("touch checkpoints/new")], flags=flags)
    assert (column(state, "val")[0], column(state, "status")[1]) == (1, "unchanged")


class Index(BaseHTTPRequestHandler):
    """A private Python index with one package, which has no wheel and a public namesake."""

    def do_GET(self):
        self.server.asked.append((self.command, self.path))
        login = base64.b64encode(b"me:PASSWORD").decode()
        body = self.server.pages.get(self.path)
        code = 401 if self.headers["Authorization"] != f"Basic {login}" else 200 if body else 404
        self.send_response(code)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(body if code == 200 else b"")

    do_PUT = do_GET

    def log_message(self, *_):
        pass


BACKEND = """
import socket, zipfile
def build_wheel(folder, *_, **__):
    with zipfile.ZipFile(f"{folder}/six-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("six.py", f"BUILT_ON = {socket.gethostname()!r}")
        wheel.writestr("six-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: six\\nVersion: 1\\n")
        wheel.writestr("six-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr("six-1.dist-info/RECORD", "")
    return "six-1-py3-none-any.whl"
"""


@pytest.fixture
def index(monkeypatch, tmp_path):
    system = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n"
    write("six-1", {"pyproject.toml": system, "backend.py": BACKEND})
    with tarfile.open("six-1.tar.gz", "w:gz") as source:
        source.add("six-1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Index) as server:
        server.asked = []
        server.pages = {
            "/simple/six/": b'<a href="/six-1.tar.gz">six-1.tar.gz</a>',
            "/six-1.tar.gz": Path("six-1.tar.gz").read_bytes(),
        }
        threading.Thread(target=server.serve_forever, daemon=True).start()
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv(
            "UV_EXTRA_INDEX_URL", server.url.replace("//", "//me:PASSWORD@") + "/simple"
        )
        monkeypatch.setenv("REGRAFT_CACHE", str(tmp_path / "cache"))
        find_indexes.cache_clear()
        yield server
        server.shutdown()
    find_indexes.cache_clear()


def test_a_package_with_no_wheel_is_built_in_a_sandbox(endpoint, index):
    source = "import six\ndef answer(text): return six.BUILT_ON\n"
    assert answer_of(endpoint, source, requirements=["six"]) == "sandbox"


FETCH = """
import os, sys, urllib.request as web
def status(url, method="GET"):
    try: return web.urlopen(web.Request(url, method=method)).status
    except web.HTTPError as error: return error.code
page = sys.argv[1] + "/simple/six/"
found = [status(page), status(page, "PUT"), status(sys.argv[2]), "PASSWORD" in str(os.environ)]
os.mkdir("index")
print(1000, file=open("index/n", "w"))
print(found, file=open("index/found", "w"))
"""


def test_setup_reads_the_indexes_alone_is_cached_and_is_in_no_patch(
    evolve, endpoint, index, few_rows
):
    project = {"entry": "a:answer", "setup": f"python fetch.py {index.url} {endpoint.url}"}
    make_repo("repo", {"a.py": ADDS, "fetch.py": FETCH, "regraft.yaml": json.dumps(project)})
    edit = bash("cat index/found; echo 1 > index/n; echo >> a.py")
    state = evolve([bash("echo >> fetch.py")], [edit], flags=["--repo=repo"])
    assert "[200, 403, 403, False]" in tool_results(endpoint)[0]
    assert (column(state, "val"), column(state, "changed_files")[2]) == ([1, None, 1], ["a.py"])
    assert "with no network" in column(state, "reason")[1]
    regraft("replay", "run", "--rerun")
    assert [asked for asked in index.asked if "six" in asked[1]] == [("GET", "/simple/six/")]
    write("repo", {"fetch.py": f"import urllib.request as web\nweb.urlopen('{endpoint.url}')"})
    evolve(flags=["--repo=repo"], out="again", code=2)
    assert "403" in evolve.output and "`allow_hosts: setup:`" in evolve.output


def test_an_image_selects_docker_keeps_its_env_and_is_noticed_when_rebuilt(endpoint, docker_engine):
    name = f"mine-{uuid.uuid4().hex}"
    source = "import os\ndef answer(text): return os.environ['COLOUR']\n"
    for colour in ("red", "blue"):
        write("context", {"Dockerfile": f"FROM {BASE_IMAGE}\nENV COLOUR={colour}\n"})
        with tarfile.open(fileobj=(context := io.BytesIO()), mode="w") as tar:
            tar.add("context", ".")
        build_image(docker_engine.api, context.getvalue(), name)
        assert answer_of(endpoint, source, image=name) == colour
        make_task("a", f"FROM {name}\nWORKDIR /app")
        assert attempt(endpoint, {"a": ["echo $COLOUR"]})["a"]["prediction"] == colour
        if colour == "red":
            regraft(*run_on("one.jsonl", 0), "--repo=repo")
    assert "image changed after generation 0" in regraft("resume", "run").stderr
    assert "$REGRAFT_DOCKER_IMAGE" in replay_without_an_image("run")


def replay_without_an_image(run):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("REGRAFT_DOCKER_IMAGE")
        return regraft("replay", run, "--rerun", code=1).stderr


ON_ANY_IMAGE = """
import os, sqlite3, ssl, subprocess, sys
import markupsafe._speedups
def answer(text):
    child = subprocess.check_output([sys.executable, "-c", "print(1)"], text=True)
    return [child, open("/colour").read(), os.environ["SHADE"], os.path.exists("/usr/bin/python3")]
"""


@pytest.mark.parametrize("lender", ["machine", pytest.param("image", marks=pytest.mark.slow)])
def test_a_dockerfile_needs_no_python(endpoint, docker_engine, monkeypatch, lender):
    requirements = ["markupsafe"]
    if lender == "image":  # This is how it goes on a Mac.
        monkeypatch.setattr("regraft.sandbox.images.DEFAULT_BASE", BASE_IMAGE)
        monkeypatch.setattr(ImageBuilder, "_runs_this_machines_programs", lambda _: False)
        requirements.append("six")
    project = {"image": "docker/Dockerfile", "requirements": requirements}
    dockerfile = f"{WITHOUT_PYTHON}COPY colour /\nENV SHADE=dark\n"
    write("repo", {"docker/Dockerfile": dockerfile, "colour": "red"})
    assert answer_of(endpoint, ON_ANY_IMAGE, **project) == '["1\\n", "red", "dark", false]'
    write("repo", {"docker/Dockerfile": f"FROM {BASE_IMAGE}\nRUN echo no such package; false"})
    said = predictions(endpoint, ON_ANY_IMAGE, code=2, **project)[0]
    assert "docker/Dockerfile: no such package" in said


def test_groups_and_extras_are_read_as_uv_reads_them():
    pyproject = b"""
[project]
name = "My_App"
dependencies = ["a", "my-app[web]"]
optional-dependencies = {web = ["b"], gpu = ["c"], unused = ["x"]}
[dependency-groups]
dev = ["d", {include-group = "lint"}]
lint = ["e"]
docs = ["y"]
"""

    def packages(item):
        project = File(json.dumps({"requirements": [item]}).encode())
        return read_project({"pyproject.toml": File(pyproject), "regraft.yaml": project}, [])

    assert packages("pyproject.toml").requirements == list("abde")
    assert packages("pyproject.toml[gpu]").requirements == list("abcde")
    with pytest.raises(InputError, match="no extra or group 'tpu'"):
        packages("pyproject.toml[tpu]")


def test_a_misspelt_editable_path_is_pointed_out_before_and_after_the_edit(evolve):
    project = "entry: a:answer\neditable: [promt.md]\n"
    make_repo("repo", {"a.py": "answer = str\n", "prompt.md": "a", "regraft.yaml": project})
    state = evolve([bash("printf b > prompt.md")], flags=["--repo=repo", "--test-size=1"])
    assert "`editable` has promt.md, and there is no such file" in evolve.output
    assert column(state, "reason")[1].endswith("protected or not editable: prompt.md")


def test_the_limits_are_on_what_an_edit_adds(evolve):
    files = {f"assets/{n}": os.urandom(100_000) for n in range(30)}
    make_repo("repo", files | {"a.py": "answer = str\n", "regraft.yaml": "entry: a:answer\n"})
    limits = config(limits={"tree_mb": 1, "tree_files": 20, "disk_mb": 3})
    edits = [bash("echo '# small' >> a.py")], [bash("head -c 2M /dev/zero > big")]
    state = evolve(*edits, flags=["--repo=repo", *limits])
    assert column(state, "status") == ["evaluated", "evaluated", "invalid"]
    assert "2 MB added" in state["generations"][2]["reason"]


def test_a_repository_past_the_stated_size_is_refused_before_it_is_read(evolve, endpoint):
    write("repo", {"a.py": "answer = str\n", "regraft.yaml": "entry: a:answer\n", "big/x": ""})
    os.truncate("repo/big/x", 50 << 30)
    evolve(flags=["--repo=repo"], code=2)
    assert "most of that in big" in evolve.output and not endpoint.requests


def test_a_tracked_node_modules_is_pointed_out_and_can_be_included(endpoint):
    make_repo("repo", {"node_modules/left/index.js": "7"})
    source = "def answer(text): return open('node_modules/left/index.js').read()\n"
    assert "include: [node_modules]" in predictions(endpoint, source)[0]
    assert answer_of(endpoint, source, include=["node_modules"], build="true") == "7"
