"""A program that was written against commit 57a3a28 still runs."""

import inspect
import json
import pkgutil
import subprocess
import sys
from pathlib import Path

from tests.conftest import ROOT, make_repo
from tests.scripted import is_meta, set_level, sums

RELEASED = json.loads((ROOT / "tests/stored/released-names.json").read_text())


def test_every_released_name_takes_its_arguments_as_it_did():
    for name, released in RELEASED.items():
        value = pkgutil.resolve_name(name)
        if released is None:
            continue
        now = inspect.signature(value).parameters
        assert set(released) <= set(now), name
        by_position = [n for n in released if now[n].kind < inspect.Parameter.KEYWORD_ONLY]
        assert list(now)[: len(by_position)] == by_position, name
        for added in set(now) - set(released):
            assert now[added].default is not inspect.Parameter.empty, (name, added)


def test_a_program_written_for_the_release(endpoint, data):
    make_repo("checkout", {"kept.txt": "old\n", "domains/reset.txt": "old\n"})
    edits = sums([set_level(10)])
    endpoint.script = lambda request: "Done." if asks_directly(request) else edits(request)
    program = Path(__file__).with_name("program.py")
    done = subprocess.run([sys.executable, program, data], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.endswith("Every part worked.\n")


def asks_directly(request):
    if is_meta(request):
        return "checkout" in str(request["messages"][0]["content"])
    return request["messages"][-1]["content"] == "Say done."
