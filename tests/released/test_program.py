"""A program that was written from the released docs still runs."""

import subprocess
import sys
from pathlib import Path

from tests.conftest import make_repo
from tests.scripted import is_meta, set_level, sums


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
