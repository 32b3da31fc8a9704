"""The back ends that the tests in this folder run against."""

import functools
import os

import pytest

from regraft.progress import Progress
from regraft.runtime.sandboxes import find_sandbox
from regraft.sandbox import choose_sandbox
from regraft.settings.spec import RunSpec

RAY = os.environ.get("REGRAFT_TEST_RAY")


@pytest.fixture(params=["ray"] if RAY else ["bubblewrap", "docker", "none"])
def sandbox(request):
    if request.param == "docker":
        request.getfixturevalue("docker_engine")
    return on_ray() if RAY else choose_sandbox(request.param, print)


@functools.cache
def on_ray():
    return find_sandbox(RunSpec(sandbox="bubblewrap", ray=RAY), Progress())
