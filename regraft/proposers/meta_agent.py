"""The proposer that makes regraft recursive: a meta agent edits a tree that holds its code."""

import contextlib
import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from regraft.errors import OutOfBudget
from regraft.evaluation.evaluator import CUT, Evaluator
from regraft.evaluation.setup import Setup
from regraft.execution.concurrency import gather_or_cancel
from regraft.execution.seeds import derive_seed
from regraft.files.tree import beneath, under
from regraft.gateway.gateway import Gateway
from regraft.gateway.probe import HELLO
from regraft.gateway.request import FILTERED, Refusal
from regraft.gateway.routes import handler_of
from regraft.gateway.step import Step
from regraft.progress.figures import counted
from regraft.proposers.base import Proposal, ProposalRequest
from regraft.proposers.failures import Case, example
from regraft.proposers.history import hypothesis_in
from regraft.proposers.notebook import GIT_EXCLUDE, collect_page
from regraft.proposers.trial import Trial, TrialLog, trial_for
from regraft.proposers.trial_route import TrialRoute
from regraft.sandbox.pool import FATAL, SandboxLauncher
from regraft.sandbox.session import EndJob, Handler, Job, Outcome
from regraft.settings.spec import RunSpec
from regraft.workspace.edits import Edit, collect_edit
from regraft.workspace.git import by_object_path, fresh_git_dir
from regraft.workspace.project import meta_folder

QUOTED_LINES, QUOTED_CHARACTERS = 3, 400  # of what a failed --meta-command printed last
TRACEBACK = "Traceback (most recent call last):"
COMMAND_FAILED = re.compile(r"CalledProcessError: .*?(exit status \d+|died with .*)?\.?")


@dataclass
class MetaAgentProposer:
    spec: RunSpec
    gateway: Gateway
    launcher: SandboxLauncher
    setup: Setup
    evaluator: Evaluator  # for trials of the edit
    say: Callable[[str], None]

    def __post_init__(self) -> None:
        self.launcher = replace(self.launcher, gpu=False)  # Its trials take turns there.

    async def propose(self, request: ProposalRequest) -> Proposal:
        if request.seconds <= 0:
            raise OutOfBudget("time_budget")
        proposal, was_filtered = await self._edit(request)
        failures = [case for case in request.evidence.cases if case.result.failed]
        if was_filtered and failures and proposal.edit.tree == request.tree:
            keys = await self._rows_that_trip_the_filter(request.generation, failures)
            self.say(
                f"Generation {request.generation}: the meta model's content filter stopped the "
                f"edit. It is made again without the text of {counted(len(keys), 'training row')}."
            )
            evidence = request.evidence.withholding(keys)
            proposal, _ = await self._edit(replace(request, evidence=evidence))
        return proposal

    async def _edit(self, request: ProposalRequest) -> tuple[Proposal, bool]:
        """Return the proposal, and whether a content filter stopped one of its calls."""
        made = await self.launcher.unless_fatal(lambda: self._attempt(request))
        if not made:
            return Proposal(Edit(request.tree), FATAL), False
        proposal, step = made
        exchanges = step.exchanges()
        tokens = sum(exchange.reply.tokens for exchange in exchanges)
        proposal = proposal._replace(hypothesis=hypothesis_in(exchanges), tokens=tokens)
        return proposal, _met_a_filter(step)

    async def _rows_that_trip_the_filter(self, generation: int, failures: list[Case]) -> list[str]:
        """Show the model each row alone. If none trips it so, all of them are to blame."""

        async def trips(case: Case) -> bool:
            step = Step(self.gateway, "meta", generation, f"meta/{case.row.key}", 0)
            messages = [{"role": "user", "content": f"{example(case)}\n\nSay OK."}]
            with contextlib.suppress(Refusal):
                asked = HELLO | {"model": step.model.name, "messages": messages}
                await step.complete(asked, may_be_cut=True)
            return _met_a_filter(step)

        found = await gather_or_cancel(map(trips, failures))
        keys = [case.row.key for case in failures]
        return list(itertools.compress(keys, found)) or keys

    async def _attempt(self, request: ProposalRequest) -> tuple[Proposal, Step]:
        spec, tree, budget, log = self.spec, request.tree, _BudgetWatch(), TrialLog()
        directed, visible = request.files_to_edit(), request.evidence.secrets.visible
        installed = await self.setup.files()
        notebook = request.evidence.notebook
        git = under(".git", fresh_git_dir(directed) | GIT_EXCLUDE)
        workspace = beneath(beneath(directed | git, notebook), visible(installed))
        given = under("eval", request.evidence.as_folder()) | under(
            "meta", visible(request.improver or {})
        )
        blobs = by_object_path(directed)
        trial = trial_for(self.evaluator, request, log) if self._offers_trials(request) else None
        async with self.launcher.session(workspace, given, writable=True, blobs=blobs) as session:
            step = Step(self.gateway, "meta", request.generation, "meta", spec.max_tool_calls)
            job = self._job(request, step, session.root, trial)
            job.handlers["OPENAI_API_KEY"] = budget.watching(handler_of(step))
            files = session.list_files, session.read_files
            collect = partial(collect_edit, *files, tree, request.rules, spec.limits, installed)
            if trial:
                trials = TrialRoute(trial, spec.trial_allowance, step.clock, collect)
                job.handlers["REGRAFT_TRIAL_KEY"] = budget.watching(trials.handle)
            outcome = await session.run(job)
            self.gateway.services.note_blocked(*outcome.blocked)
            edit = await collect()
            page = await collect_page(*files, notebook, self._saying_of(request))
            await session.close()  # This ends a trial that the meta agent did not wait for.
        if spec.meta_command and COMMAND_FAILED.fullmatch(outcome.error or ""):
            # The traceback at the end is meta_agent.py's. What the command said comes before it.
            outcome = outcome._replace(output=outcome.output.rpartition(TRACEBACK)[0])
        if outcome.error and request.seconds <= min(outcome.seconds, spec.meta_timeout):
            budget.ran_out = OutOfBudget("time_budget")
        if not budget.ran_out:
            reason = self._why_stopped(outcome, step)
        elif edit.tree == tree or spec.edits_are_samples:
            raise budget.ran_out  # With a higher cap, the edit goes on from its recorded replies.
        else:
            reason = f"the {budget.ran_out.cap.replace('_', ' ')} left no room for more"
        return Proposal(edit, reason, outcome.output, tried_rows=log.tried, page=page), step

    def _saying_of(self, request: ProposalRequest) -> Callable[[str], None]:
        return lambda text: self.say(f"Generation {request.generation}: {text}")

    def _offers_trials(self, request: ProposalRequest) -> bool:
        return bool(request.evidence.training_rows and self.spec.trial_allowance)

    def _job(self, request: ProposalRequest, step: Step, root: str, trial: Trial | None) -> Job:
        spec = self.spec
        home = "/given/meta" if request.improver else "/workspace"
        limits = f"{spec.meta_timeout:g} s"
        if trial:
            limits += f", and {spec.trial_allowance} {trial.allowance}"
        manner = {
            "REGRAFT_EDIT_LIMITS": limits,
            "REGRAFT_METRIC": spec.project.metric or "",
            "REGRAFT_BARE_PROMPT": "1" if spec.bare_prompt else "",
            "REGRAFT_PACKAGES": ", ".join(spec.project.requirements),
            "REGRAFT_META_COMMAND": spec.meta_command or "",
        }
        return Job(
            "meta",
            {"eval_path": f"{root}/given/eval", "iterations_left": request.iterations_left},
            timeout=min(spec.meta_timeout, request.seconds),
            seed=derive_seed(spec.seed, request.generation, "meta"),
            code=home + meta_folder(request.improver or request.tree),
            env=step.environment() | manner,
            clock=step.clock,
        )

    def _why_stopped(self, outcome: Outcome, step: Step) -> str | None:
        error = outcome.error
        if error and step.refused_more_tools:
            return f"it reached the limit of {step.max_tool_calls} tool calls (--max-tool-calls)"
        if self.spec.meta_command and (failed := COMMAND_FAILED.fullmatch(error or "")):
            lines = outcome.output.strip().splitlines()
            said = " ".join(" ".join(lines[-QUOTED_LINES:]).split())[-QUOTED_CHARACTERS:]
            status = failed[1] or "no status"
            error = f"--meta-command failed ({status}): {said or 'it printed nothing'}"
        if step.last_cut:
            cut = f"{CUT}. {step.last_cut}"
            return f"{error}. Also, {cut}" if error else cut
        return error


def _met_a_filter(step: Step) -> bool:
    return step.provider_refusal is not None and step.provider_refusal.code == FILTERED


class _BudgetWatch:
    """Ends the meta agent's job when a budget refuses one of its calls."""

    def __init__(self) -> None:
        self.ran_out: OutOfBudget | None = None

    def watching(self, handler: Handler) -> Handler:
        async def handle(path: str, body: bytes) -> tuple[int, str, bytes]:
            try:
                return await handler(path, body)
            except OutOfBudget as error:
                self.ran_out = error
                raise EndJob(error) from None

        return handle
