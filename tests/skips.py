"""In CI, a skipped test is a failure unless its reason is listed here."""

import os

import pytest

EXPECTED = {
    "`none` promises no isolation",
    "this is the test that starts the others",
    "test_on_a_cluster runs it",
    "about this machine's mounts",
    "./check installs actionlint if there is micromamba",
}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_unexpected((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_unexpected((yield))


def _fail_if_unexpected(report):
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if reason not in EXPECTED:
            report.outcome = "failed"
            report.longrepr = f"Skipped in CI for a reason that tests/skips.py lacks: {reason}"
    return report
