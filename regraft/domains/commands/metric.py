"""A domain whose score is one number. Its rows are attempts, which differ only in their seeds."""

from regraft.domains.base import Domain, DomainSpec, Grade, Provenance, ScoringContext, Solve
from regraft.domains.commands import benchmarks
from regraft.domains.commands.provenance import provenance_of
from regraft.domains.commands.readings import NoNumber, is_usable, take_number
from regraft.progress.figures import figure
from regraft.records import Result, Row
from regraft.records.metric import MEMORY, SECONDS, Metric
from regraft.review.case import Case
from regraft.sampling.repeats import Repeats
from regraft.sandbox.session import Outcome
from regraft.settings.project import Project


class CommandDomain(Domain):
    """It cannot be scored without running its commands."""

    is_reviewed = True

    def __init__(self, spec: DomainSpec) -> None:
        super().__init__(spec)
        assert spec.commands
        self.commands = spec.commands


class MetricDomain(CommandDomain):
    """An attempt's prediction is the lines that were read, and its feedback is its output."""

    sampling = Repeats

    def how_it_is_scored(self) -> str:
        return "The commands are run several times, and the mean of their number counts."

    def provenance(self, case: Case, project: Project) -> Provenance:
        return provenance_of(self.commands, case, project)

    async def attempt(
        self, row: Row, solve: Solve, context: ScoringContext
    ) -> tuple[Outcome, Grade]:
        runner = context.commands
        needed, pipeline = self.commands.needed_numbers, self.commands.search
        assert runner
        if runner.split == "test":
            pipeline = self.commands.test or pipeline
        wanted = dict.fromkeys(needed) | {needed[0]: self.commands.pattern}
        ran = await runner.run(pipeline, context.settings.eval_timeout, numbers=wanted)
        numbers = {name: value for name, value in ran.numbers.items() if is_usable(value)}
        error, forms = ran.error, {}
        for name, reading in ran.readings.items():
            first = runner.forms.get(name)
            try:
                if name == needed[0] and benchmarks.is_meant(name, reading, first, ran.benchmarks):
                    metric = Metric(name, self.commands.minimize)
                    own, forms[name] = benchmarks.combined(metric, ran.benchmarks, first)
                    # The tool's other figures, such as its rounds, belong to no one benchmark.
                    numbers = {n: v for n, v in numbers.items() if n in (SECONDS, MEMORY)} | own
                else:
                    found = take_number(name, reading, first, wanted[name], list(numbers))
                    numbers[name], forms[name] = found
            except NoNumber as problem:
                error = error or f"`{pipeline.lines[-1]}` {problem}"
        lines = "\n".join(dict.fromkeys(form.line for form in forms.values()))
        outcome = Outcome(lines, error, "", ran.seconds)
        feedback = "\n\n".join(filter(None, [ran.output, ran.remark]))
        if error:
            return outcome, Grade(None, feedback, "failed_attempt")
        runner.keep_forms(forms)
        runner.keep_files(numbers[needed[0]], ran.kept)
        return outcome, Grade(numbers[needed[0]], feedback, metrics=numbers)

    def news_of(self, result: Result) -> str:
        name = self.commands.needed_numbers[0]
        found = "failed" if result.score is None else f"had {name} {figure(result.score)}"
        return f"attempt {result.position + 1} {found}"
