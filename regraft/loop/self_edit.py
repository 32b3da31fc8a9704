"""One self-edit: a meta agent works on a copy of a tree, in a sandbox."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

from regraft.errors import OutOfBudget
from regraft.evaluation.lab import FATAL, Lab, Rooms, ScoringBench
from regraft.gateway.request import Refusal, json_response, parse_json
from regraft.gateway.step import Step
from regraft.sandbox.session import EndJob, Handler, Job, Outcome
from regraft.seeds import derive_seed
from regraft.tree import Tree, under
from regraft.workspace.edits import Edit, collect_edit
from regraft.workspace.git import fresh_git_dir
from regraft.workspace.project import meta_folder
from regraft.workspace.rules import Rules

TRIAL_ALLOWANCE = 5  # times what one task may use
QUOTED_LINES, QUOTED_CHARACTERS = 3, 400  # of what a failed --meta-command printed last
TRACEBACK = "Traceback (most recent call last):"


@dataclass
class Assignment:
    generation: int
    tree: Tree
    rules: Rules
    results: Tree
    iterations_left: int | None
    meta_agent: Tree | None = None  # its code, if that is not to be the tree's own
    seconds: float = math.inf  # that the time budget leaves for it


class EditResult(NamedTuple):
    edit: Edit  # so far, however the meta agent ended
    stopped_because: str | None = None  # if it did not finish by itself
    output: str = ""  # the end of what it printed


async def self_edit(lab: Lab, assignment: Assignment) -> EditResult:
    """Raises OutOfBudget if a budget ended the edit before it had changed anything."""
    if assignment.seconds <= 0:
        raise OutOfBudget("time_budget")
    ended = await lab.unless_fatal(lambda: _attempt(lab, assignment))
    return ended or EditResult(Edit(assignment.tree), FATAL)


async def _attempt(lab: Lab, assignment: Assignment) -> EditResult:
    settings, tree = lab.settings, assignment.tree
    workspace = tree | under(".git", fresh_git_dir(tree))
    given = under("eval", assignment.results) | under("meta", assignment.meta_agent or {})
    timeout, budget = min(settings.meta_timeout, assignment.seconds), _BudgetWatch()
    async with lab.session(workspace, given, writable=True) as session, lab.rooms() as rooms:
        step = Step(lab.gateway, "meta", assignment.generation, "meta", settings.max_tool_calls)
        manner = {
            "REGRAFT_BARE_PROMPT": "1" * settings.bare_prompt,
            "REGRAFT_META_COMMAND": settings.meta_command or "",
        }
        job = Job(
            "meta",
            {
                "eval_path": f"{session.root}/given/eval",
                "iterations_left": assignment.iterations_left,
            },
            timeout,
            seed=derive_seed(settings.seed, assignment.generation, "meta"),
            code=("/given/meta" if assignment.meta_agent else "/workspace")
            + meta_folder(assignment.meta_agent or tree),
            env=step.environment() | manner,
            handlers={"OPENAI_API_KEY": budget.watching(step.handle)},
            clock=step.clock,
        )
        if any(domain.spec.kind == "text" for domain in lab.domains.values()):
            calls, clock = settings.task_tool_calls, step.clock
            trial = Step(
                lab.gateway,
                "task",
                step.generation,
                "trial",
                calls,
                clock,
                allowance=TRIAL_ALLOWANCE,
            )
            job.env |= trial.environment("REGRAFT_TRIAL_")
            job.handlers["REGRAFT_TRIAL_KEY"] = budget.watching(_with_scoring(trial, rooms))
        outcome = await session.run(job)
        lab.note_blocked(outcome)
        files = (session.list_files, session.read_files)
        edit = await collect_edit(*files, tree, assignment.rules, settings.limits)
    if outcome.error and assignment.seconds <= min(outcome.seconds, settings.meta_timeout):
        budget.ran_out = OutOfBudget("time_budget")
    if not budget.ran_out:
        return EditResult(edit, _why_stopped(outcome, step), outcome.output)
    if edit.tree == tree:
        raise budget.ran_out  # With a higher cap, the edit goes on from its recorded replies.
    reason = f"the {budget.ran_out.cap.replace('_', ' ')} left no room for more"
    return EditResult(edit, reason, outcome.output)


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


def _why_stopped(outcome: Outcome, step: Step) -> str | None:
    error = outcome.error
    failed = re.fullmatch(r"CalledProcessError: .*?(exit status \d+|died with .*)?\.?", error or "")
    if failed and step.gateway.settings.meta_command:
        # The traceback at the end is meta_agent.py's. What the command said comes before it.
        lines = outcome.output.rpartition(TRACEBACK)[0].strip().splitlines()
        said = " ".join(" ".join(lines[-QUOTED_LINES:]).split())[-QUOTED_CHARACTERS:]
        error = (
            f"--meta-command failed ({failed[1] or 'no status'}): {said or 'it printed nothing'}"
        )
    if step.last_cut:
        cut = f"its last reply was cut. {step.last_cut}"
        return f"{error}. Also, {cut}" if error else cut
    return error


def _with_scoring(trial: Step, rooms: Rooms) -> Handler:
    """Adds POST /v1/score, which knows the training rows and no others."""
    rows = {row.key: row for row in rooms.lab.rows["train"]}
    left = trial.calls_left
    bench = ScoringBench(rooms, trial.generation, "trial", allowance=left)

    async def score(body: bytes) -> dict[str, object]:
        nonlocal left
        asked = parse_json(body)
        if not (row := rows.get(str(asked.get("id")))):
            raise Refusal("unknown_row", "There is no training row with that id.", 404)
        if (left := left - 1) < 0:
            raise Refusal("step_limit", "The allowance for trials is used up.", 403)
        with trial.clock.paused():
            grade = await rooms.lab.domains[row.domain].grade(
                row, str(asked.get("prediction")), bench
            )
        if not grade:
            raise Refusal("not_scorable", "These tasks are scored in their own environment only.")
        return grade._asdict()

    async def handle(path: str, body: bytes) -> tuple[int, str, bytes]:
        if path != "/v1/score":
            return await trial.handle(path, body)
        try:
            return json_response(await score(body))
        except Refusal as refusal:
            return refusal.response()

    return handle
