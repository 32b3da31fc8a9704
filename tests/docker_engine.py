"""A Docker engine of the tests' own, with a base image made from this machine's programs."""

import io
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
import time
from pathlib import Path

import docker
import pytest

BASE_IMAGE = "regraft-test-base:1"
PROGRAMS = "python3 git bash sh cat head tail tar env cp sed ls mkdir rm sleep grep chmod mv ln touch id wc sort cut tr yes dd find uname mkfifo setsid timeout uniq ldd"
WITHOUT_PYTHON = f"FROM {BASE_IMAGE}\nRUN rm -r /usr/bin/python3* /usr/lib/python3* /usr/bin/git\n"


@pytest.fixture(scope="session")
def engine_for_session():
    if os.geteuid() or not shutil.which("dockerd") or not Path("/usr/bin/python3").exists():
        pytest.skip("starting a Docker engine takes root, dockerd and a system Python")
    home = Path(tempfile.mkdtemp(prefix="engine-"))
    host = f"unix://{home}/docker.sock"
    (home / "daemon.json").write_text("{}")
    places = [f"--host={host}", f"--data-root={home}/data", f"--exec-root={home}/exec"]
    places += [f"--pidfile={home}/pid", f"--config-file={home}/daemon.json"]
    offline = ["--bridge=none", "--iptables=false", "--ip-forward=false", "--ip-masq=false"]
    with (home / "log").open("w") as log:
        daemon = subprocess.Popen(["dockerd", *places, *offline], stdout=log, stderr=log)
    try:
        client = _connect(host, daemon, home)
        client.api.import_image_from_data(
            _root_file_system(), *BASE_IMAGE.split(":"), changes=["ENV PATH=/usr/bin"]
        )
        yield host, client
    finally:
        daemon.terminate()
        daemon.wait()
        shutil.rmtree(home, ignore_errors=True)


@pytest.fixture
def docker_engine(engine_for_session, monkeypatch):
    host, client = engine_for_session
    monkeypatch.setenv("DOCKER_HOST", host)
    monkeypatch.setenv("REGRAFT_DOCKER_IMAGE", BASE_IMAGE)
    return client


def _connect(host, daemon, home):
    for _ in range(300):
        assert daemon.poll() is None, (home / "log").read_text()[-2000:]
        try:
            return docker.DockerClient(host)
        except docker.errors.DockerException:
            time.sleep(0.2)
    raise TimeoutError("dockerd did not start")


def _root_file_system():
    """No image can be pulled in CI, so this packs a few programs and the libraries that they load."""
    ask = "import sys, sysconfig; print(sysconfig.get_path('stdlib'), sys.version_info[1])"
    stdlib, minor = subprocess.check_output(
        ["/usr/bin/python3", "-I", "-c", ask], text=True
    ).split()
    files = [
        shutil.which(name, path="/usr/bin:/bin") for name in [*PROGRAMS.split(), f"python3.{minor}"]
    ]
    linked = subprocess.run(
        ["ldd", *files, *Path(stdlib).glob("lib-dynload/*.so")], capture_output=True, text=True
    )
    libraries = set(re.findall(r"(/\S+) \(0x", linked.stdout))
    for folder in {Path(library).parent for library in libraries}:  # What wheels expect to find.
        libraries |= {
            str(p)
            for name in ("gcc_s", "pthread", "dl", "rt")
            for p in folder.glob(f"lib{name}.so.?")
        }
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", dereference=True) as tar:
        for file in files:
            tar.add(file, f"usr/bin/{Path(file).name}")
        for file in libraries:
            tar.add(file)
        tar.add(
            stdlib,
            filter=lambda m: (
                None if re.search(r"/(test|config-3.*|idlelib|sitecustomize.py)$", m.name) else m
            ),
        )
        link, tmp = tarfile.TarInfo("bin"), tarfile.TarInfo("tmp")
        link.type, link.linkname, tmp.type, tmp.mode = (
            tarfile.SYMTYPE,
            "usr/bin",
            tarfile.DIRTYPE,
            0o1777,
        )
        tar.addfile(link)
        tar.addfile(tmp)
    return buffer.getvalue()
