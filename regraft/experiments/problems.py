"""The problems that an audit's edits are made on: the run's own, or others that the user names."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from regraft.archive.directory import RunDirectory
from regraft.archive.store import Store
from regraft.domains.base import DomainSpec
from regraft.domains.loader import sampling_of
from regraft.engine.start import fill, store_first_generation
from regraft.errors import InputError
from regraft.experiments.members import content_of, digest
from regraft.files.tree import Tree
from regraft.gateway.models import NO_MODEL
from regraft.gateway.record import Record
from regraft.planning.commands import has_commands
from regraft.planning.plan import ready_to_run
from regraft.progress import Progress
from regraft.records import SPLITS, Json, Rows
from regraft.runtime.parts import stored_domains, stored_sampling
from regraft.runtime.sandboxes import first_tree_of, sandbox_of_run
from regraft.sampling.base import Sampling
from regraft.sandbox.base import Sandbox
from regraft.settings import Settings
from regraft.settings.schema import validated
from regraft.settings.spec import RunSpec
from regraft.workspace.project import FILE, users_own_files

# These say how an edit is made and paid for, and so hold for any problem.
SAME_FOR_EVERY_PROBLEM = {
    *("meta_model", "task_model", "judge_model", "review_model", "embedding_model"),
    *("base_models", "meta", "task", "judge", "review", "prices", "retries", "call_timeout"),
    *("max_tool_calls", "meta_timeout", "trial_allowance", "meta_command", "bare_prompt"),
    *("trace_rows", "sandbox", "ray", "seed", "editor", "editor_command"),
}
NOTES_OF_A_PROBLEM = ("domains", "mounts", "hidden_mounts", "models", "kept_seeds", "printed_forms")


@dataclass(frozen=True)
class Problem:
    name: str
    spec: RunSpec
    tree: Tree  # generation 0
    domains: list[DomainSpec]
    sampling: Sampling
    sandbox: Sandbox
    fill: Callable[[RunDirectory], str]  # stores it in a new run directory
    is_held_out: bool  # whether it played no part in the run

    @property
    def fingerprint(self) -> str:
        files = sorted((path, file.id) for path, file in self.tree.items())
        rows = [list(map(content_of, self.sampling.rows[split])) for split in SPLITS]
        return digest(files, rows, self.domains, self.spec.judge_model)


def own_problem(run: RunDirectory, spec: RunSpec, progress: Progress) -> Problem:
    tree, source = first_tree_of(run), run.store

    def copy_into(new: RunDirectory) -> str:
        _copy_tasks(source, new.store, run.rows)
        new.store.set_notes(sources=[*source.note("sources", []), str(run.path.resolve())])
        new.header["origin"] = run.header.get("origin")
        return store_first_generation(new, tree)

    sandbox, domains = sandbox_of_run(run, spec, progress), stored_domains(source)
    sampling = stored_sampling(run)
    return Problem(
        "the run's own problem", spec, tree, domains, sampling, sandbox, copy_into, False
    )


def _copy_tasks(source: Store, new: Store, rows: Rows) -> None:
    Record(new.db).create_tables()
    for split in SPLITS:
        new.add_rows(split, list(rows[split]))
    for each in {file.digest for split in SPLITS for row in rows[split] for file in row.files}:
        new.add_attachment(each, source.attachment(each))
    new.add_hidden_files(source.hidden_files())
    notes = {name: source.note(name) for name in NOTES_OF_A_PROBLEM}
    new.set_notes(**{name: value for name, value in notes.items() if value is not None})


def named_problem(
    flag: str, name: str, run: RunDirectory, own: Problem, progress: Progress
) -> Problem:
    """Plan it as `regraft run --FLAG NAME` would, with the run's models and limits."""
    values: Json = own.spec.model_dump(include=SAME_FOR_EVERY_PROBLEM, exclude_defaults=True)
    if values.get("task_model") == NO_MODEL:
        del values["task_model"]
    options = run.header.get("options", {})
    values["meta_requirement"] = options.get("meta_requirement", [])
    if flag == "problem" and own.spec.problem:
        values["requirement"] = options.get("requirement", [])
    values |= {"domain": [name]} if flag == "domain" else {flag: name}
    if flag == "domain":
        values.setdefault("task_model", own.spec.meta_model)
    else:
        values.pop("judge_model", None)
    settings = validated(Settings, values, "the options")
    if flag == "repo" and not has_commands(settings):
        raise InputError(
            f"--repo {name} needs a regraft.yaml with `eval`, to say how it is measured."
            if Path(name).expanduser().is_dir()
            else f"There is no folder {name}. Give --repo a repository with a regraft.yaml."
        )
    plan, sandbox = ready_to_run(settings, progress)
    sampling = sampling_of(plan.spec, plan.tasks.specs, plan.tasks.rows)
    is_held_out = _shares_nothing(plan.tree, sampling, own)
    parts = plan.spec, plan.tree, plan.tasks.specs, sampling, sandbox
    return Problem(name, *parts, lambda new: fill(new, plan), is_held_out)


def _shares_nothing(tree: Tree, sampling: Sampling, own: Problem) -> bool:
    """Two problems with commands are one if they run the same on most of the same files."""
    if sampling.spec.problem and own.spec.problem:
        return sampling.spec.problem != own.spec.problem
    if sampling.shares_rows:
        seen = {row.input for split in SPLITS for row in own.sampling.tasks(split)}
        return seen.isdisjoint(row.input for row in sampling.tasks("test"))
    files, others = (
        {f.id for p, f in users_own_files(t).items() if p != FILE} for t in (tree, own.tree)
    )
    is_alike = 2 * len(files & others) > len(files)
    return not (is_alike and sampling.spec.project.eval == own.spec.project.eval)
