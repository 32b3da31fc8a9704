"""The problems that `--problem` names, each as a small repository."""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path

import yaml

from regraft.errors import InputError
from regraft.files.tree import File, Tree
from regraft.problems import taillard
from regraft.records import Json
from regraft.settings.project import Project
from regraft.settings.schema import Strict

HOME = Path(__file__).parent
SECONDS_FOR_A_RECORD, SECONDS_FOR_AN_INSTANCE = 60, 5
SHOPS: dict[str, Callable[..., Json]] = {
    "flow_shop": taillard.flow_shop,
    "job_shop": taillard.job_shop,
}


class Problem(Strict):
    family: str
    task: str
    solution: str  # what solution.json must hold
    grader: str  # its module
    program: str | None = None  # the first, if that is not named as the grader is
    metric: str
    minimize: bool = False
    drawn: bool = False  # whether each attempt has another instance
    sizes: Json
    best_known: str  # with the digits that its source supports
    source: str

    @property
    def objective(self) -> str:
        return "score" if self.drawn else "record"

    @property
    def yardstick(self) -> str:
        return f"Best known: {self.best_known} ({self.source})."

    def project(self) -> Project:
        grade = f"python -m grader.{self.grader}"
        seconds = SECONDS_FOR_AN_INSTANCE if self.drawn else SECONDS_FOR_A_RECORD
        return Project(
            eval=[*([f"{grade} draw"] if self.drawn else []), "python solve.py", grade],
            metric=self.metric,
            minimize=self.minimize,
            require=[f"seconds <= {seconds}"],
            keep=["solution.json"],
            protected=["grader", "problem.json"],
        )

    def files(self) -> Tree:
        sizes = SHOPS[self.grader](**self.sizes) if self.grader in SHOPS else self.sizes
        directions = (
            f"{self.task} {self.yardstick}\n\n`solve.py` writes `solution.json`: {self.solution}.\n"
        )
        texts = {
            ".gitignore": "instance.json\nsolution.json\n__pycache__/\n",
            "problem.json": json.dumps({"metric": self.metric, "minimize": self.minimize, **sizes}),
            "program.md": directions,
            "regraft.yaml": yaml.safe_dump(self.project().model_dump(exclude_unset=True)),
        }
        copied = {"solve.py": f"programs/{self.program or self.grader}.py"}
        copied |= {(p := f"grader/{name}.py"): p for name in ("__init__", "reading", self.grader)}
        files = {path: File(text.encode()) for path, text in texts.items()}
        return files | {path: File((HOME / own).read_bytes()) for path, own in copied.items()}

    def as_json(self) -> Json:
        fields = self.model_dump(include={"family", "task", "metric", "minimize", "source"})
        return fields | {"objective": self.objective, "best_known": float(self.best_known)}


@cache
def all_problems() -> dict[str, Problem]:
    listed = yaml.safe_load((HOME / "catalogue.yaml").read_bytes())
    return {name: Problem(**fields) for name, fields in listed.items()}


def find_problem(name: str) -> Problem:
    if name not in all_problems():
        raise InputError(f"There is no problem {name!r}. `regraft problems` lists them.")
    return all_problems()[name]
