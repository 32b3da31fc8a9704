"""A domain whose tasks are the tests of the user's own suite, as JUnit XML reports them."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from regraft.errors import InputError
from regraft.evaluation.commands.metric import CommandDomain
from regraft.evaluation.domain import (
    CommandsRun,
    Grade,
    Pipeline,
    RunsCommands,
    ScoringContext,
    Solve,
)
from regraft.guest.pytest_plugin import LIST_FILE
from regraft.records import Row
from regraft.sandbox.session import Outcome

PLUGIN = "regraft_guest.pytest_plugin"
ASK_FOR_XML = {"PYTEST_ADDOPTS": "--junitxml=regraft-junit.xml"}
LONGEST_FAILURE = 4000  # characters


class TestCase(NamedTuple):
    name: str
    file: str | None  # within the repository, if the suite tells
    skipped: bool = False
    failure: str | None = None


class SuiteDomain(CommandDomain):
    async def attempt(
        self, row: Row, solve: Solve, context: ScoringContext
    ) -> tuple[Outcome, Grade]:
        """A test that is skipped or not reported scores 0, or a child could dodge hard ones."""
        assert context.commands
        pipeline, timeout = self.commands.search, context.settings.task_timeout
        if self.commands.selects_tests:
            chosen = ASK_FOR_XML | {"PYTEST_PLUGINS": PLUGIN, "REGRAFT_TEST": row.input}
            ran = await context.commands.run(pipeline, timeout, variables=chosen, reports=(".xml",))
            cases = list(_cases_in(ran))
        else:
            ran = await context.commands.run_for_all_tasks(pipeline, ASK_FOR_XML, (".xml",))
            cases = [case for case in _cases_in(ran) if case.name == row.input]
            ran = ran._replace(output="" if ran.reports else ran.output)  # It has other tests too.
        if not cases:
            error = f"the test was not reported: {ran.error or 'its command ended without it'}"
            return Outcome("", error, ran.output, ran.seconds), Grade(0.0)
        if failure := next((case.failure for case in cases if case.failure), None):
            return Outcome("fails", None, "", ran.seconds), Grade(0.0, failure)
        return Outcome("passes", None, "", ran.seconds), Grade(1.0)


async def find_tests(
    runner: RunsCommands, pipeline: Pipeline, timeout: float
) -> tuple[list[TestCase], bool]:
    """Return the tests, and whether they can be run one by one. Raises InputError."""
    line = pipeline.lines[-1]
    if "pytest" in line and len(pipeline.lines) == 1:
        listing = {"PYTEST_PLUGINS": PLUGIN, "PYTEST_ADDOPTS": "--collect-only"}
        ran = await runner.run(pipeline, timeout, variables=listing, reports=(LIST_FILE,))
        if not ran.error and LIST_FILE in ran.reports:
            return [TestCase(*fields) for fields in json.loads(ran.reports[LIST_FILE].data)], True
        if PLUGIN not in ran.output:  # Otherwise it has a Python of its own, without our plugin.
            raise InputError(f"pytest could not list the tests: {ran.error}.\n{_end_of(ran)}")
    ran = await runner.run(pipeline, timeout, variables=ASK_FOR_XML, reports=(".xml",))
    if not (cases := list(_cases_in(ran))):
        raise InputError(
            f"{ran.error or f'`{line}` ended'}, and wrote no JUnit XML inside the repository. Give "
            "--metric NAME for a number that it prints, or `seconds` or `memory`. Or have it "
            "write a report, even when its model calls are refused, as they are now.\n"
            + _end_of(ran)
        )
    return cases, False


def _end_of(ran: CommandsRun) -> str:
    return "\n".join(ran.output.splitlines()[-12:])


def _cases_in(ran: CommandsRun) -> Iterator[TestCase]:
    """Tests of one name are numbered in the order of the reports."""
    seen: Counter[str] = Counter()
    for _, file in sorted(ran.reports.items()):
        try:
            root = ElementTree.fromstring(file.data)
        except (ElementTree.ParseError, ValueError, LookupError):
            continue
        groups = {case: suite.get("name") for suite in root.iter("testsuite") for case in suite}
        for case in root.iter("testcase"):
            # Node gives every test the class "test", and names its group in the suite.
            group = case.get("classname")
            group = groups.get(case) if group in (None, "test") else group
            name = "::".join(filter(None, [group, case.get("name")]))
            seen[name] += 1
            skip = case.find("skipped")
            yield TestCase(
                name=name if seen[name] == 1 else f"{name} #{seen[name]}",
                file=case.get("file"),
                skipped=skip is not None and "xfail" not in skip.get("type", ""),
                failure=_failure_of(case),
            )


def _failure_of(case: ElementTree.Element) -> str | None:
    for part in case:
        if part.tag in ("failure", "error", "skipped"):
            heading = f"{part.tag}: {part.get('message') or part.get('type', '')}"
            body = (part.text or "").strip()
            return f"{heading[: LONGEST_FAILURE // 4]}\n{body[-LONGEST_FAILURE:]}".strip()
    return None
