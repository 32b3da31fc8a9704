import os
import subprocess
import sys
from pathlib import Path

from tests.conftest import ROOT

TESTS = """
import pytest
def test_listed(): pytest.skip("`none` promises no isolation")
def test_unlisted(): pytest.importorskip("nothing_of_this_name")
"""


def test_an_unlisted_skip_fails_in_ci_and_nowhere_else():
    Path("test_some.py").write_text(TESTS)
    for ci, expected in (("1", "1 failed, 1 skipped"), ("", "2 skipped")):
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "-p", "tests.skips", "test_some.py"],
            env=os.environ | {"CI": ci, "PYTHONPATH": str(ROOT)},
            capture_output=True,
            text=True,
        )
        assert expected in done.stdout
