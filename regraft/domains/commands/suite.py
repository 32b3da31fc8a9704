"""A domain whose tasks are the tests of the user's own suite, as JUnit XML reports them."""

from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from regraft.domains.base import (
    TOO_LARGE,
    CommandsRun,
    Grade,
    Pipeline,
    Provenance,
    RunsCommands,
    ScoringContext,
    Solve,
)
from regraft.domains.commands.junit import Reported, tests_in
from regraft.domains.commands.metric import CommandDomain
from regraft.domains.commands.provenance import provenance_of_tests
from regraft.errors import InputError
from regraft.files.tree import Tree
from regraft.guest.pytest_plugin import LIST_FILE
from regraft.progress.text import one_line
from regraft.records import Row
from regraft.review.case import Case
from regraft.sandbox.session import Outcome
from regraft.settings.project import Project

PLUGIN = "regraft_guest.pytest_plugin"
ASK_FOR_XML = {"PYTEST_ADDOPTS": "--junitxml=regraft-junit.xml --tb=short"}


class TestCase(NamedTuple):
    name: str
    file: str | None  # within the repository, if the suite tells
    skipped: bool = False
    parameters: str = ""
    strings: list[str] = []  # among its parameters
    shares_state: bool = False  # with other tests, as far as its code shows


class SuiteDomain(CommandDomain):
    # All of a split's tasks share one report.
    _last_read: tuple[Tree, dict[str, Reported]] = ({}, {})

    def how_it_is_scored(self) -> str:
        return "Each task is a test of this repository's suite, and must pass."

    def provenance(self, case: Case, project: Project) -> Provenance:
        return provenance_of_tests(self.commands, case, project)

    async def attempt(
        self, row: Row, solve: Solve, context: ScoringContext
    ) -> tuple[Outcome, Grade]:
        """A test that is skipped or not reported scores 0, or a child could dodge hard ones."""
        assert context.commands
        pipeline, timeout = self.commands.search, context.settings.task_timeout
        if self.commands.selects_tests:
            chosen = ASK_FOR_XML | {"PYTEST_PLUGINS": PLUGIN, "REGRAFT_TEST": row.input}
            ran = await context.commands.run(pipeline, timeout, variables=chosen, reports=(".xml",))
        else:
            whole = ASK_FOR_XML | ({"PYTEST_PLUGINS": PLUGIN} if self.commands.names_tests else {})
            ran = await context.commands.run_for_all_tasks(pipeline, whole, (".xml",))
            ran = ran._replace(output="")  # It tells of held-out tests too.
        try:
            if self._last_read[0] is not ran.reports:
                self._last_read = ran.reports, {test.name: test for test in tests_in(ran.reports)}
        except ValueError as problem:
            return Outcome("", str(problem), "", ran.seconds), Grade(0.0)
        reported = self._last_read[1]
        names = reported.keys() if self.commands.selects_tests else reported.keys() & {row.input}
        cases = [reported[name] for name in names]
        if not cases:
            error = f"the test was not reported: {ran.error or 'its command ended without it'}"
            return Outcome("", error, ran.output, ran.seconds), Grade(0.0)
        if failure := next((case.failure for case in cases if case.failure), None):
            return Outcome("fails", None, "", ran.seconds), Grade(0.0, failure)
        return Outcome("passes", None, "", ran.seconds), Grade(1.0)


async def find_tests(
    runner: RunsCommands, pipeline: Pipeline, timeout: float
) -> tuple[list[TestCase], bool]:
    """Return the tests, and whether pytest has listed them by their ids. Raises InputError."""
    line = pipeline.lines[-1]
    if "pytest" in line and len(pipeline.lines) == 1:
        listing = {"PYTEST_PLUGINS": PLUGIN, "PYTEST_ADDOPTS": "--collect-only"}
        ran = await runner.run(pipeline, timeout, variables=listing, reports=(LIST_FILE,))
        if not ran.error and LIST_FILE in ran.reports:
            if any("[" in case.name for case in _listed_in(ran)):
                again = await runner.run(pipeline, timeout, variables=listing, reports=(LIST_FILE,))
                _require_the_same_ids(_listed_in(ran), _listed_in(again))
            return _listed_in(ran), True
        if PLUGIN not in ran.output:  # Otherwise it has a Python of its own, without our plugin.
            raise InputError(f"pytest could not list the tests: {ran.error}.\n{_end_of(ran)}")
    ran = await runner.run(pipeline, timeout, variables=ASK_FOR_XML, reports=(".xml",))
    if ran.error and TOO_LARGE in ran.error:
        raise InputError(f"`{line}`: {ran.error}. Run fewer tests, or keep their output out of it.")
    try:
        cases = [TestCase(test.name, test.file, test.skipped) for test in tests_in(ran.reports)]
    except ValueError as problem:
        raise InputError(f"`{line}`: {problem}.") from None
    if not cases:
        raise InputError(
            f"{ran.error or f'`{line}` ended'}, and wrote no JUnit XML inside the repository. Give "
            "--metric NAME for a number that it prints, or `seconds`, `memory` or `benchmarks`. Or "
            "have it write a report, even when its model calls are refused.\n" + _end_of(ran)
        )
    return cases, False


def _listed_in(ran: CommandsRun) -> list[TestCase]:
    try:
        return TypeAdapter(list[TestCase]).validate_json(ran.reports[LIST_FILE].data)
    except (ValidationError, KeyError):
        raise InputError("pytest's list of tests could not be read.") from None


def _require_the_same_ids(first: list[TestCase], second: list[TestCase]) -> None:
    if changed := sorted({case.name for case in first} - {case.name for case in second}):
        raise InputError(
            f"The tests' ids change from one collection to the next, as {one_line(changed[0])} "
            "does, so no test can be found again. Give them fixed ones, with `ids=`."
        )


def _end_of(ran: CommandsRun) -> str:
    return "\n".join(ran.output.splitlines()[-12:])
