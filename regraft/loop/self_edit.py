"""One self-edit: a meta agent works on a copy of a tree, in a sandbox."""

from dataclasses import dataclass

from regraft.evaluation.lab import FATAL, Lab, Rooms, ScoringBench
from regraft.gateway.request import Refusal, json_response, parse_json
from regraft.gateway.step import Step
from regraft.sandbox.session import Handler, Job
from regraft.seeds import derive_seed
from regraft.tree import Tree, under
from regraft.workspace.edits import Edit, collect_edit
from regraft.workspace.git import fresh_git_dir
from regraft.workspace.project import meta_folder
from regraft.workspace.rules import Rules

TRIAL_ALLOWANCE = 5  # times what one task may use


@dataclass
class Assignment:
    generation: int
    tree: Tree
    rules: Rules
    results: Tree
    iterations_left: int | None
    meta_agent: Tree | None = None  # its code, if that is not to be the tree's own


async def self_edit(lab: Lab, assignment: Assignment) -> tuple[Edit, str | None]:
    """The edit so far, however the meta agent ended, and its error if it had one."""
    ended = await lab.unless_fatal(lambda: _attempt(lab, assignment))
    return ended or (Edit(assignment.tree), FATAL)


async def _attempt(lab: Lab, assignment: Assignment) -> tuple[Edit, str | None]:
    settings, tree = lab.settings, assignment.tree
    workspace = tree | under(".git", fresh_git_dir(tree))
    given = under("eval", assignment.results) | under("meta", assignment.meta_agent or {})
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
            settings.meta_timeout,
            seed=derive_seed(settings.seed, assignment.generation, "meta"),
            code=("/given/meta" if assignment.meta_agent else "/workspace")
            + meta_folder(assignment.meta_agent or tree),
            env=step.environment() | manner,
            handlers={"OPENAI_API_KEY": step.handle},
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
            job.handlers["REGRAFT_TRIAL_KEY"] = _with_scoring(trial, rooms)
        outcome = await session.run(job)
        lab.note_blocked(outcome)
        files = (session.list_files, session.read_files)
        return await collect_edit(*files, tree, assignment.rules, settings.limits), outcome.error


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
