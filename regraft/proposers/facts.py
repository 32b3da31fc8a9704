"""The facts that open an editor's briefing, and the agent's source if it is small."""

from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.util import find_spec

from regraft.domains.base import Commands, DomainSpec
from regraft.domains.loader import build_domain
from regraft.evaluation import builder
from regraft.files.tree import Tree
from regraft.gateway.gateway import Gateway
from regraft.gateway.models import NO_MODEL, Model
from regraft.gateway.roles import EMBEDDING, TASK
from regraft.gateway.step import Step
from regraft.gateway.transcript import fenced
from regraft.guest.file_list import LINK
from regraft.objectives import objective_of
from regraft.progress.figures import counted
from regraft.progress.text import shortened
from regraft.records import Rows
from regraft.settings.project import Project
from regraft.settings.spec import RunSpec
from regraft.stats.baselines import has_labels
from regraft.workspace.commands import files_run_by
from regraft.workspace.improver import OwnTurn, improver_in, may_edit_itself, places_of
from regraft.workspace.patterns import matches
from regraft.workspace.project import BUILD_SCRIPT, has_a_lent_editor
from regraft.workspace.rules import Rules

MOST_LABELS = 100
LARGEST_SOURCE, LARGEST_GRADER = 16_000, 8000  # bytes
GIVING_UP = (
    'If nothing is left that is worth trying, change nothing and finish with "Out of ideas", and '
    "why. The search then goes another way, or ends."
)
# Of the seed, these are the task agent's, and yet seldom worth a place in a prompt.
NOT_QUOTED = ("agent/tools", "agent/config.py", "agent/config_schema.yaml", "agent/select_*.py")


def facts(
    gateway: Gateway,
    domains: Sequence[DomainSpec],
    run_spec: RunSpec,
    rows: Rows,
    rules: Rules,
    scope: Sequence[str],
) -> str:
    """`rules` are the run's. The `scope` is this one edit's."""
    objective = objective_of(run_spec)
    lines = objective.aim(domains[0].goal if domains else None)
    for spec in domains:
        if f"domains/{spec.name}/train.jsonl" in rules.base:
            own = {s: [row for row in rows[s] if row.domain == spec.name] for s in rows}
            lines += _about_the_tasks(spec, own)
    model = gateway.models.get(TASK)
    step = (
        Step(gateway, "task", 0, "", run_spec.task_tool_calls)
        if model and model.name != NO_MODEL
        else None
    )
    if commands := next((spec.commands for spec in domains if spec.commands), None):
        lines += _about_commands(commands, step, run_spec, rules)
    else:
        lines.append(_the_way_in(run_spec.project))
        lines += _about_the_models(step, rules.base) if step else []
        lines += _about_the_sandbox(run_spec.project)
        lines += _about_building(run_spec)
    lines += [*objective.conditions(), *_about_the_rules(run_spec, rules), *scope]
    return "\n".join(f"- {line}" for line in lines)


def scope(tree: Tree, rules: Rules, run_spec: RunSpec, *, runs_apart: bool) -> list[str]:
    """Say what may be edited, and what comes of an edit of the meta agent.

    The meta agent that `runs_apart` is not the one in the tree.
    """
    places = ", ".join(f"`{place}`" for place in places_of(tree))
    if isinstance(rules, OwnTurn):
        shared = ", ".join(f"`{path}`" for path in improver_in(tree).shared)
        more = f", and what that shares with the task agent: {shared}" if shared else ""
        more += ". You may add files under `agent/` for it to use" if shared else ""
        return [f"In this turn you may edit only your own code: {places}{more}. The rest is reset."]
    may_edit, editable = may_edit_itself(tree, rules), run_spec.project.editable
    lines = []
    if editable != ["."]:
        lent = f", and the meta agent in {places}" if may_edit and has_a_lent_editor(tree) else ""
        lines.append(f"You may edit only: {', '.join(editable)}{lent}.")
    if not may_edit:
        return [*lines, "The meta agent cannot be edited here."]
    if run_spec.freeze_meta or (runs_apart and not run_spec.goes_by_record):
        return [
            *lines,
            f"The meta agent is frozen, so an edit of its code ({places}) does nothing.",
        ]
    whose = "A version of the meta agent, not the one that is running," if runs_apart else None
    fate = (
        "That makes a new version, which is judged by the edits that it goes on to make."
        if run_spec.goes_by_record
        else "It makes this child's children."
    )
    if run_spec.has_a_coding_tool:
        whose = "The text that opens this briefing"
    return [
        *lines,
        f"{whose or 'The meta agent, with its prompts and tools,'} is in {places}. If something "
        f"made this job harder, such as a missing tool or a poor prompt, fix that too. {fate}",
    ]


def source(tree: Tree, rules: Rules) -> str:
    """Quote all of the task agent's editable text files, or none."""
    metas, quoted, room = improver_in(tree).all, {}, LARGEST_SOURCE
    for path, file in tree.items():
        is_metas = path in metas or (path in rules.base and matches(path, NOT_QUOTED))
        is_text = file.mode != LINK and b"\0" not in file.data and file.data.strip()
        if is_text and not is_metas and not rules.protects(path):
            quoted[path] = file.data
            if (room := room - len(file.data)) < 0:
                return ""
    return _quoted(quoted)


def grader(tree: Tree, rules: Rules, project: Project) -> str:
    """Quote all of the protected code that measures a metric, or none. No tree has hidden files."""
    run = files_run_by(project.eval, tree) if project.metric else []
    quoted = {path: tree[path].data for path in run if rules.protects(path)}
    if not quoted or sum(map(len, quoted.values())) > LARGEST_GRADER:
        return ""
    return f"This code measures your edit, and you cannot change it.\n\n{_quoted(quoted)}"


def _quoted(files: dict[str, bytes]) -> str:
    return "\n\n".join(
        f"`{path}`:\n{fenced(data.decode(errors='replace').rstrip(), '')}"
        for path, data in files.items()
    )


def _about_commands(
    commands: Commands, step: Step | None, run_spec: RunSpec, rules: Rules
) -> Iterator[str]:
    project, lines = run_spec.project, [f"`{line}`" for line in run_spec.project.eval]
    limit = f"{run_spec.eval_timeout:g} s for each command"
    if run_spec.limits_time_by_parent and project.metric:
        limit = "20 s more than five times its parent's time, or than twice a bound on seconds"
    if commands.selects_tests:
        limit = f"{run_spec.task_timeout:g} s for each test"
    yield (
        f"It is judged by {', then '.join(lines)}, in a writable copy of this folder, with "
        f"{run_spec.eval_memory:,} MB and {limit}."
    )
    if lines[1:]:
        yield "The last command runs apart. It gets the data files that the others made."
    if project.hidden:
        yield f"Only the last command has {', '.join(project.hidden)}."
    if mounted := [f"`{each.place}`" for each in run_spec.surroundings.outside]:
        yield f"These are mounted, read-only: {shortened(', '.join(mounted), 600)}."
    if project.allow_exit:
        yield f"The last command may also exit with {', '.join(map(str, project.allow_exit))}."
    if project.gpu:
        yield "The commands have a GPU, also when you try your edit. Your own shell has none."
    if step:
        yield from _about_the_gateway(step, rules.base)
    yield from _about_the_sandbox(project)
    if project.build:
        yield f"`{project.build}` runs first, once for each child."


def _about_the_tasks(spec: DomainSpec, rows: Rows) -> Iterator[str]:
    train = rows["train"]
    counts = [f"{counted(len(train), 'training row')} in `domains/{spec.name}/train.jsonl`"]
    if rows["val"]:
        counts.append(f"{len(rows['val']):,} validation and {len(rows['test']):,} test tasks")
    yield f"Tasks: {spec.name}, with {', and '.join(counts)}."
    if spec.goal:
        yield f"Goal: {spec.goal}"
    how = build_domain(spec).how_it_is_scored()
    yield f"Scorer: {spec.scorer}: {how[:1].lower()}{how[1:]}"
    if any(row.messages for row in train):
        yield (
            "A task is a chat. TaskAgent has it as `inputs['messages']`, an entry as its argument, "
            "and a command as JSON."
        )
    if any(row.files for row in train):
        yield (
            "A task has files, whose paths are in `inputs['files']`, or else at the end of its "
            "text. The gateway takes images and PDFs as data URLs."
        )
    if spec.commands and spec.commands.suite_files:
        yield "The suite's files hold held-out tests, so you have only the training rows."
    if spec.rubric:
        yield f"Rubric: {spec.rubric}"
    if has_labels(train) and not train[0].hidden:
        labels = Counter(row.target for row in train).most_common()
        listed = [f"{shortened(label, 60)} ({count})" for label, count in labels[:MOST_LABELS]]
        if labels[MOST_LABELS:]:
            listed.append(f"and {len(labels) - MOST_LABELS:,} more")
        yield f"Labels: {len(labels):,}. With their training rows: {', '.join(listed)}."


def _the_way_in(project: Project) -> str:
    if project.command:
        return f"`{project.command}` gets a task on stdin, and prints the answer."
    if project.entry:
        return f"`{project.entry}` is called with a task's text, and returns the answer."
    return (
        "`TaskAgent.forward(inputs)` in `task_agent.py` returns (answer, history). "
        "`inputs` is a task's row without its target, so it has `id`, `domain` and `input`."
    )


def _about_the_models(step: Step, base: Tree) -> Iterator[str]:
    run_spec = step.gateway.spec
    yield from _about_the_gateway(step, base)
    yield (
        f"One task may take {run_spec.task_timeout:g} s, {step.calls_left} model calls, "
        f"{step.max_tool_calls} tool calls, {step.tokens_left:,} tokens and "
        f"{run_spec.limits.memory_mb:,} MB. It runs in a process of its own, with this folder "
        "read-only and $TMPDIR to write in."
    )


def _about_the_gateway(step: Step, base: Tree) -> Iterator[str]:
    models = step.gateway.models
    yield f"Task model: {_model(step.model)}. Its name is in $REGRAFT_MODEL."
    for name, model in step.allowed_models().items():
        if model.role.alias and not model.embeds:
            yield f"The agent may also ask for {name}, which is {_model(model)}."
    yield (
        "The gateway at $OPENAI_BASE_URL serves OpenAI's chat/completions and responses, "
        "Anthropic's messages and Gemini's generateContent, with tools and `response_format` (a "
        "JSON schema)."
    )
    embedding = models.get(EMBEDDING)
    if embedding and (not embedding.is_local or find_spec("xllamacpp")):
        yield f"It serves embeddings too, by {embedding.name} ($REGRAFT_EMBEDDING_MODEL)."
        if "agent/llm.py" in base and b"def embed(" in base["agent/llm.py"].data:
            yield "`agent.llm.embed(texts)` returns their vectors."


def _model(model: Model) -> str:
    limits = f"a context of {model.context:,} tokens and replies of up to {model.max_tokens:,}"
    return f"{model.name}, with {limits}" + (", which thinks first" if model.thinks else "")


def _about_the_sandbox(project: Project) -> Iterator[str]:
    packages = shortened(", ".join(["PyYAML", *project.requirements]), 2000)
    packages += ", and what is mounted" if project.mount else ""
    yield f"Nothing can be installed. Besides Python's standard library, you have: {packages}."
    if project.setup:
        yield f"`{project.setup}` has run, for generation 0. No edit runs it again."
    if project.writable:
        yield f"A task may also write to {', '.join(project.writable)}, which start empty for each."
    hosts = ", ".join(host.host for host in project.allow_hosts.get("task", []))
    yield f"The task agent can reach only: {hosts}." if hosts else "There is no network."


def _about_building(run_spec: RunSpec) -> Iterator[str]:
    project = run_spec.project
    step = f"`{project.build}`" if project.build else f"If you write a `{BUILD_SCRIPT}`, it"
    yield (
        f"{step} runs once before an agent's tasks, for up to {run_spec.build_timeout:g} s. It may "
        "call the gateway, and write files for the tasks to read, such as an index or a "
        "classifier. Put them in `.cache/`, which is in no patch."
    )
    yield (
        "A training row is in train.jsonl while the agent is run on it, so code that looks rows up "
        f"must skip the task's own id. A build need not: it is then made without that row's "
        f"1/{builder.FOLDS} of the file."
    )


def _about_the_rules(run_spec: RunSpec, rules: Rules) -> Iterator[str]:
    project = run_spec.project
    if project.check:
        yield f"A child must pass `{project.check}`."
    protected = sorted({path.partition("/")[0] for path in rules.base if rules.protects(path)})
    whole = [top for top in protected if rules.protects(top)]
    named = [each for each in project.protected if any(matches(p, [each]) for p in rules.base)]
    if reset := list(dict.fromkeys(whole + named)):
        yield f"These are reset after your edit: {shortened(', '.join(reset), 400)}."
    if run_spec.max_cost_ratio:
        yield f"A winner costs at most {run_spec.max_cost_ratio:g} times generation 0 for a task."
