"""A real two-node Ray cluster, in a network namespace that has only loopback."""

import os
import subprocess
import sys
from collections import Counter, defaultdict

import pytest

from regraft.sandbox.transfer import Sender
from tests.conftest import ROOT, fingerprint, make_repo, regraft, status
from tests.scripted import set_level, sums

INSIDE = bool(os.environ.get("REGRAFT_TEST_RAY"))


@pytest.mark.skipif(INSIDE, reason="this is the test that starts the others")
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
def test_one_evaluation_uses_every_node_and_sends_each_file_once(evolve, cluster, monkeypatch):
    sent, nodes = Counter(), defaultdict(set)

    class Watched(Sender):
        def __init__(self, deliver):
            super().__init__(lambda part: sent.update((self, id) for id in part) or deliver(part))

        async def send(self, spec):
            if not spec.writable:
                nodes[spec.workspace["agent/config.yaml"]].add(self)
            return await super().send(spec)

    monkeypatch.setattr("regraft.sandbox.cluster.Sender", Watched)
    evolve([set_level(0)], flags=["--ray", cluster.address, "--no-race"])
    assert [len(used) for used in nodes.values()] == [2, 2]  # The child is evaluated only once.
    assert set(sent.values()) == {1}


@pytest.mark.skipif(not INSIDE, reason="test_on_a_cluster runs it")
def test_a_metrics_attempts_are_spread_over_the_nodes(cluster, monkeypatch):
    nodes, send = set(), Sender.send

    async def watched(self, spec):
        if spec.writable:
            nodes.add(self)
        return await send(self, spec)

    monkeypatch.setattr(Sender, "send", watched)
    make_repo("repo", {"work.py": "import os; print('n:', int(os.environ['REGRAFT_SEED']) % 100)"})
    run = ["run", "--manual", "--repo=repo", "--eval=python work.py", "--metric=n"]
    regraft(*run, "--out=local")
    regraft(*run, "--out=run", "--ray", cluster.address)
    assert len(nodes) == 2
    assert status()["generations"][0]["val"] == status("local")["generations"][0]["val"]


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
