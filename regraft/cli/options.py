"""Options that several commands share. Their defaults live in regraft/settings/."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
PATH = click.Path(path_type=Path)


def all_of(*options: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _count(name: str, text: str) -> Decorator:
    return click.option(name, type=int, metavar="N", help=text)


run_argument = click.argument("path", metavar="RUN", type=PATH)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON to stdout.")
config = click.option(
    "--config", type=PATH, metavar="FILE", help="YAML with any of these options, and more."
)
model = click.option(
    "--model",
    metavar="M",
    help="A litellm name, or local/REPO or local/FILE.gguf. Default: by the first of "
    "ANTHROPIC_API_KEY, OPENAI_API_KEY and GEMINI_API_KEY that is set, else local models.",
)
role_models = all_of(
    click.option("--meta-model", metavar="M", help="For the meta agent only."),
    click.option("--task-model", metavar="M", help="For the task agent only."),
    click.option(
        "--embedding-model",
        metavar="M",
        help="For agents that embed text. Default: one of the task model's provider, else a "
        "local one.",
    ),
)
review_model = click.option(
    "--review-model",
    metavar="M",
    help="Reads the diff of each child that would lead, or none. Default: the meta agent's model.",
)
sandbox = click.option(
    "--sandbox",
    metavar="NAME",
    help="auto (default), bubblewrap, docker, or none, for a throw-away VM.",
)
ray = click.option(
    "--ray", metavar="ADDRESS", help="Put sandboxes on a Ray cluster: HOST:PORT, auto or local."
)
task_tool_calls = _count("--task-tool-calls", "The most tool calls for one task. Default: 40.")
agents_dir = click.option(
    "--agents-dir", metavar="DIR", help="Where specialists live. Default: agents."
)
parallel_tasks = _count(
    "--parallel-tasks", "Tasks at once. Default: 8, or for a metric one on each machine."
)
task_timeout = click.option("--task-timeout", metavar="S", help="Time for one task. Default: 300.")

tasks = all_of(
    click.option(
        "--domain",
        multiple=True,
        metavar="NAME|PATH",
        help="A built-in domain, a data file or a folder. Repeat it for several. A run's "
        "default: helpdesk.",
    ),
    click.option("--goal", metavar="TEXT", help="What the task is, in a sentence."),
    click.option(
        "--scorer",
        metavar="NAME",
        help="exact, final_answer, contains, numeric, math, choice, token_f1, set, json, "
        "promptfoo, judge, or FILE.py:FUNCTION. Default: by the file's shape, or else exact.",
    ),
    click.option(
        "--rubric",
        metavar="TEXT|FILE",
        help="What a good answer does. A model judges by it, so the rows need no targets.",
    ),
    click.option(
        "--judge-model", metavar="M", help="For --scorer judge. Default: the meta agent's model."
    ),
    click.option("--input-column", metavar="NAME", help="The column with the task's text."),
    click.option("--target-column", metavar="NAME", help="The column with the right answer."),
    click.option(
        "--extra-column",
        multiple=True,
        metavar="NAME",
        help="Another column that the agent may see.",
    ),
    click.option(
        "--file-column",
        multiple=True,
        metavar="NAME",
        help="A column with the path of each task's image, PDF or other file.",
    ),
    click.option(
        "--ignore-column", multiple=True, metavar="NAME", help="A column that is not to be used."
    ),
    click.option(
        "--lists",
        type=click.Choice(["any", "all", "whole"]),
        help="A target that is a list holds right answers of which any counts, labels that are "
        "all needed, or one whole answer.",
    ),
    click.option(
        "--no-header",
        is_flag=True,
        help="The file has no header row. Its columns are 1, 2 and so on: the input first, and "
        "the target last.",
    ),
    click.option(
        "--skip-incomplete", is_flag=True, help="Leave out rows that lack an input or a target."
    ),
    click.option(
        "--slice", multiple=True, metavar="COLUMN", help="Also report by this column's groups."
    ),
    click.option("--encoding", metavar="NAME", help="Of a data file that is not Unicode."),
    click.option(
        "--keep-near-copies",
        is_flag=True,
        help="Rows that differ in punctuation or accents are different tasks.",
    ),
    _count("--train-size", "Training rows. Default: up to 1,000."),
    _count(
        "--val-size", "Validation rows (up to 100), or a metric's most attempts at a child (5)."
    ),
    _count("--test-size", "Test rows (up to 200), or a metric's most pairs in a verdict (10)."),
    click.option(
        "--no-holdout", is_flag=True, help="Use every row for everything. The result is in-sample."
    ),
    _count("--split-seed", "Fixes the splits. Default: 0."),
)
mount = click.option(
    "--mount",
    multiple=True,
    metavar="PATH[:WHERE]",
    help="An outside folder for sandboxes to read: an environment, a toolchain, data.",
)
commands = all_of(
    click.option(
        "--eval",
        multiple=True,
        metavar="CMD",
        help="Judge by this command, in place of --domain: by a --metric, or else by the JUnit "
        "XML that it writes. Of several, the last runs apart, where no child can edit it.",
    ),
    click.option(
        "--metric",
        metavar="NAME",
        help="The number to improve: one that the last command prints, or seconds, memory or "
        "benchmarks.",
    ),
    click.option(
        "--metric-pattern",
        metavar="REGEX",
        help="Finds the number where its name does not: the one group of the last match.",
    ),
    click.option(
        "--minimize", is_flag=True, help="A lower number is better. Default: by the metric's name."
    ),
    click.option("--maximize", is_flag=True, help="A higher number is better."),
    click.option(
        "--require",
        multiple=True,
        metavar="RULE",
        help="A bound that a winner must meet, such as 'accuracy >= 0.9', or on rows "
        "'score[kind=refund] >= 0.95'.",
    ),
    click.option(
        "--test-eval", multiple=True, metavar="CMD", help="Like --eval, for the verdict alone."
    ),
    click.option(
        "--editable", multiple=True, metavar="PATH", help="What a child may change. Default: all."
    ),
    click.option("--check", metavar="CMD", help="A command that every child must pass."),
    click.option(
        "--allow-exit",
        multiple=True,
        type=click.IntRange(1, 255),
        metavar="CODE",
        help="The last command may exit with this, and its number still counts.",
    ),
    click.option(
        "--keep", multiple=True, metavar="PATH", help="Files to store of the best attempts."
    ),
    click.option(
        "--profile",
        metavar="CMD",
        help="Run on each parent, for its editors to read, or none. Default: py-spy, for a Python "
        "command whose metric is a time.",
    ),
    click.option(
        "--problem", metavar="NAME", help="One of `regraft problems`, in place of --eval."
    ),
    mount,
    click.option("--gpu", is_flag=True, help="Give the commands this machine's NVIDIA devices."),
    click.option(
        "--project", metavar="FILE", help="Read this in place of the repository's regraft.yaml."
    ),
    click.option(
        "--benchmark",
        metavar="DIR",
        help="Judge by a folder outside the repository, as `regraft improve` drafts it.",
    ),
    click.option(
        "--eval-timeout",
        metavar="T",
        help="Time for each command. Default: 1h, or for a metric's child five times its "
        "parent's, and 20 s more.",
    ),
    click.option("--eval-memory", type=int, metavar="MB", help="Its memory. Default: 8192."),
    click.option("--eval-disk", type=int, metavar="MB", help="What it may write. Default: 2048."),
)
meta_timeout = click.option("--meta-timeout", metavar="S", help="Time for one edit. Default: 3600.")
editing = all_of(
    _count("--max-tool-calls", "For one edit. Default: 40."),
    meta_timeout,
    click.option(
        "--bare-prompt",
        is_flag=True,
        help="Give the meta agent its first sentence and nothing more.",
    ),
)
editor = all_of(
    click.option(
        "--editor",
        type=click.Choice(["claude", "codex"]),
        help="Your own coding tool makes the edits and reviews them, with its own login.",
    ),
    click.option(
        "--editor-command",
        metavar="CMD",
        help="Or any other. Bash runs it in a checkout, with the briefing on stdin.",
    ),
)
prune_allowance = click.option(
    "--prune-allowance",
    metavar="SHARE",
    help="How much of the winner's gain pruning may give up in all. Default: 0.05.",
)
pruning = all_of(
    click.option(
        "--prune",
        is_flag=True,
        default=None,
        help="Before the test, drop the winner's changes that earn nothing.",
    ),
    prune_allowance,
)
spending = all_of(
    click.option("--budget", type=float, metavar="USD", help="The most to spend in all."),
    _count("--token-budget", "The most tokens to use in all."),
)
time_budget = click.option(
    "--time-budget", metavar="T", help="The most time to run in all, such as 45m or 8h."
)
totals = all_of(
    _count("--generations", "Children in all. Default: 10, or 3 with a local meta model."),
    spending,
    time_budget,
)
fail_unless_gain = click.option(
    "--fail-unless-gain",
    is_flag=True,
    default=None,
    help='Exit with 4 unless the verdict is "better", or "cheaper, and not worse".',
)
endings = all_of(
    _count("--patience", "End the search after N children in a row with no higher score."),
    click.option(
        "--target",
        metavar="SCORE",
        help="End it once the leader's validation score or metric reaches this, such as 0.9.",
    ),
    fail_unless_gain,
)
requirement = click.option(
    "--requirement", multiple=True, metavar="PACKAGE", help="A package that the agent may import."
)
search = all_of(
    click.option(
        "--objective",
        type=click.Choice(["score", "cost", "record"]),
        help="Seek the highest score (default), the cheapest agent that is not worse, or a "
        "metric's best single solution.",
    ),
    click.option(
        "--margin",
        metavar="SCORE",
        help="With --objective cost, how much lower a score is not worse. Default: 0.05.",
    ),
    click.option(
        "--select",
        metavar="POLICY",
        help="climb (default), best, latest, random, score_prop, score_child_prop, dgm, pareto, "
        "clade or agent. A metric's default is best, with fresh starts when that stalls.",
    ),
    click.option(
        "--select-improver",
        metavar="RULE",
        help="record (default): the version of the meta agent whose edits do best. parent: each "
        "parent's own, as in the papers, which is the default if --select is not climb.",
    ),
    click.option(
        "--improver",
        metavar="FOLDER",
        help="Start with this meta agent, from `regraft export --as improver`.",
    ),
    click.option("--no-race", is_flag=True, help="Evaluate every child on every validation task."),
    _count("--repeats", "Attempts at each task, averaged. Default: 1."),
    click.option(
        "--max-cost-ratio",
        type=float,
        metavar="X",
        help="A winner costs at most X times generation 0, for each task.",
    ),
    click.option("--freeze-meta", is_flag=True, help="Always use generation 0's meta agent."),
    click.option("--approve", is_flag=True, help="Show each patch, and ask before evaluating it."),
    click.option("--label", metavar="NAME", help="Names this run's arm in an experiment."),
    _count("--seed", "Fixes the search's random choices. Default: 0."),
    _count("--parallel-children", "Children at once. Default: 1."),
)
