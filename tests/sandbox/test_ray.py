"""A real two-node Ray cluster, in a network namespace that has only loopback."""

import os
import subprocess
import sys

import pytest

from tests.conftest import ROOT, fingerprint, regraft
from tests.scripted import set_level, sums

INSIDE = bool(os.environ.get("REGRAFT_TEST_RAY"))


@pytest.mark.skipif(INSIDE, reason="this is the test that starts the others")
@pytest.mark.slow
def test_on_a_cluster():
    only_loopback = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]
    tests = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-x",
        "-p",
        "tests.ray_cluster",
        "tests/sandbox/test_sandbox_contract.py",
        __file__,
    ]
    env = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST")}
    done = subprocess.run(
        [*only_loopback, *tests],
        cwd=ROOT,
        env=env | {"REGRAFT_TEST_RAY": "auto"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-2000:]


@pytest.mark.skipif(not INSIDE, reason="test_on_a_cluster runs it")
def test_a_run_survives_losing_a_node_and_equals_a_local_one(evolve, endpoint, cluster):
    edits = [set_level(5)], [set_level(8)], [set_level(3)], [set_level(9)]
    flags = ["--parallel-children", 2]
    evolve(*edits, flags=flags, out="local")
    endpoint.answered, workers = 0, list(cluster.worker_nodes)

    def kill_a_node_midway(request):
        with endpoint.lock:
            if endpoint.answered >= 45 and workers:
                cluster.remove_node(workers.pop(), allow_graceful=False)
        return sums(*edits)(request)

    evolve(*edits, flags=[*flags, "--ray", cluster.address], script=kill_a_node_midway)
    assert "Going on without Ray node" in evolve.output
    assert fingerprint() == fingerprint("local")
    assert (
        "Cannot join"
        in regraft("run", "--ray", "127.0.0.1:9", "--model", "openai/x", code=2).stderr
    )
