"""The proposer that makes regraft recursive: a tree's own meta agent edits a copy of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from regraft.errors import OutOfBudget
from regraft.evaluation.evaluator import Evaluator
from regraft.execution.seeds import derive_seed
from regraft.files.tree import Tree, under
from regraft.gateway.step import Step
from regraft.proposers.base import Proposal, ProposalRequest
from regraft.proposers.trials import Trials
from regraft.records import Row
from regraft.sandbox.pool import FATAL
from regraft.sandbox.session import EndJob, Handler, Job, Outcome
from regraft.settings import Settings
from regraft.workspace.edits import Edit, collect_edit
from regraft.workspace.git import fresh_git_dir
from regraft.workspace.project import meta_folder, with_directions

QUOTED_LINES, QUOTED_CHARACTERS = 3, 400  # of what a failed --meta-command printed last
TRACEBACK = "Traceback (most recent call last):"
COMMAND_FAILED = re.compile(r"CalledProcessError: .*?(exit status \d+|died with .*)?\.?")


@dataclass
class MetaAgentProposer:
    evaluator: Evaluator  # The edit shares its gateway and sandboxes, and is tried out with it.
    settings: Settings
    training_rows: Sequence[Row] = ()
    meta_agent: Tree | None = None  # the code to run, if it is not to be each parent's own

    def __post_init__(self) -> None:
        self.gateway, self.launcher = self.evaluator.gateway, self.evaluator.launcher

    async def propose(self, request: ProposalRequest) -> Proposal:
        if request.seconds <= 0:
            raise OutOfBudget("time_budget")
        proposal = await self.launcher.unless_fatal(lambda: self._attempt(request))
        return proposal or Proposal(Edit(request.tree), FATAL)

    async def _attempt(self, request: ProposalRequest) -> Proposal:
        settings, tree, budget = self.settings, request.tree, _BudgetWatch()
        directed = with_directions(tree, request.directions)
        workspace = directed | under(".git", fresh_git_dir(directed))
        given = under("eval", request.evidence) | under("meta", self.meta_agent or {})
        async with (
            self.launcher.session(workspace, given, writable=True) as session,
            self.launcher.pool() as pool,
        ):
            step = Step(self.gateway, "meta", request.generation, "meta", settings.max_tool_calls)
            job = self._job(request, step, session.root)
            job.handlers["OPENAI_API_KEY"] = budget.watching(step.handle)
            if any(domain.spec.kind == "text" for domain in self.evaluator.domains.values()):
                trials = Trials(self.evaluator, pool, self.training_rows, step)
                job.env |= trials.step.environment("REGRAFT_TRIAL_")
                job.handlers["REGRAFT_TRIAL_KEY"] = budget.watching(trials.handle)
            outcome = await session.run(job)
            self.gateway.services.note_blocked(*outcome.blocked)
            edit = await collect_edit(
                session.list_files, session.read_files, tree, request.rules, settings.limits
            )
        if settings.meta_command and COMMAND_FAILED.fullmatch(outcome.error or ""):
            # The traceback at the end is meta_agent.py's. What the command said comes before it.
            outcome = outcome._replace(output=outcome.output.rpartition(TRACEBACK)[0])
        if outcome.error and request.seconds <= min(outcome.seconds, settings.meta_timeout):
            budget.ran_out = OutOfBudget("time_budget")
        if not budget.ran_out:
            return Proposal(edit, self._why_stopped(outcome, step), outcome.output)
        if edit.tree == tree:
            raise budget.ran_out  # With a higher cap, the edit goes on from its recorded replies.
        reason = f"the {budget.ran_out.cap.replace('_', ' ')} left no room for more"
        return Proposal(edit, reason, outcome.output)

    def _job(self, request: ProposalRequest, step: Step, root: str) -> Job:
        settings = self.settings
        home = "/given/meta" if self.meta_agent else "/workspace"
        manner = {
            "REGRAFT_BARE_PROMPT": "1" if settings.bare_prompt else "",
            "REGRAFT_PACKAGES": ", ".join(settings.project.requirements),
            "REGRAFT_META_COMMAND": settings.meta_command or "",
        }
        return Job(
            "meta",
            {"eval_path": f"{root}/given/eval", "iterations_left": request.iterations_left},
            timeout=min(settings.meta_timeout, request.seconds),
            seed=derive_seed(settings.seed, request.generation, "meta"),
            code=home + meta_folder(self.meta_agent or request.tree),
            env=step.environment() | manner,
            clock=step.clock,
        )

    def _why_stopped(self, outcome: Outcome, step: Step) -> str | None:
        error = outcome.error
        if error and step.refused_more_tools:
            return f"it reached the limit of {step.max_tool_calls} tool calls (--max-tool-calls)"
        if self.settings.meta_command and (failed := COMMAND_FAILED.fullmatch(error or "")):
            lines = outcome.output.strip().splitlines()
            said = " ".join(" ".join(lines[-QUOTED_LINES:]).split())[-QUOTED_CHARACTERS:]
            status = failed[1] or "no status"
            error = f"--meta-command failed ({status}): {said or 'it printed nothing'}"
        if step.last_cut:
            cut = f"its last reply was cut. {step.last_cut}"
            return f"{error}. Also, {cut}" if error else cut
        return error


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
