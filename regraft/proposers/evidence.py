"""The folder of results that an editor gets. docs/editing.md describes its files.

Training rows go in whole. Of validation there are aggregates only, and of test nothing.
"""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property

from regraft.evaluation.evaluator import step_name
from regraft.files.tree import File, Tree, under
from regraft.gateway.record import Record
from regraft.gateway.replies import was_cut
from regraft.gateway.transcript import fenced, markdown
from regraft.progress.figures import counted
from regraft.proposers.failures import Case, FailureKinds, examples
from regraft.proposers.secrets import Secrets
from regraft.records import Result, Row

FOLDER_GUIDE = {
    "train/results.jsonl": "this agent's result on each training row that it was run on",
    "train/": "the whole conversation on each of those rows, as ID.md",
    "archive/": "for each generation N, gen_N/ has its summary, its patch, its results on training "
    "rows, and the conversation that made it, with its cost",
    "archive/*/output.log": "the end of what each generation's commands printed",
    "files/": "the files of the training rows that it failed",
    "other_line/": "the code that you are to combine with this",
    "timing.json": "the seconds that a task takes",
}


@dataclass(frozen=True)
class Evidence:
    sections: Mapping[str, str] = field(default_factory=dict)  # of the briefing, by name
    files: Tree = field(default_factory=dict)
    cases: Sequence[Case] = ()  # the parent on training rows
    training_rows: Sequence[Row] = ()
    # For trials: the tasks to pick from, with the least seen first, and the parent's results.
    least_seen_first: Sequence[int] = ()
    parent_results: Mapping[int, Result] = field(default_factory=dict)
    withheld: frozenset[str] = frozenset()  # the keys of rows that are not to be quoted
    secrets: Secrets = field(default_factory=Secrets)
    notebook: Tree = field(default_factory=dict)  # the files that go into the workspace

    def withholding(self, keys: Collection[str]) -> "Evidence":
        return replace(self, withheld=self.withheld.union(keys))

    def briefing(self) -> dict[str, str]:
        """Return its sections by name. The source is the editors' own text, and stays as it is."""
        sections = {**self.sections, **self._about_failures(), "folder": _guide(self._files)}
        return {
            name: text if name == "source" else self.secrets.redact(text)
            for name, text in sections.items()
            if text
        }

    def details(self) -> Tree:
        """Return the files that the briefing points to."""
        return {path: self._redacted(path, file) for path, file in self._files.items()}

    def as_folder(self) -> Tree:
        texts = {f"{name}.md": File(_bytes(f"{text}\n")) for name, text in self.briefing().items()}
        return self.details() | under("briefing", texts)

    @cached_property
    def _shown_cases(self) -> list[Case]:
        return [case for case in self.cases if case.row.key not in self.withheld]

    @cached_property
    def _files(self) -> Tree:
        return self.files | _training_files(self._shown_cases)

    def _redacted(self, path: str, file: File) -> File:
        """What editors wrote themselves stays as it is, and so does a task's own file."""
        if not path.endswith((".md", ".json", ".jsonl")):
            return file
        text = file.data.decode(errors="replace")
        return file if (redacted := self.secrets.redact(text)) == text else File(_bytes(redacted))

    def _about_failures(self) -> dict[str, str]:
        if not self.cases:
            return {}
        cases = self._shown_cases
        failures = [case for case in cases if case.result.failed]
        lines = [
            f"It failed {len(failures)} of {counted(len(cases), 'training row')}. "
            "That is no score, since rows are added until enough fail."
        ]
        lines += FailureKinds(self.training_rows).count(failures)
        if compared := [case for case in cases if case.score_before is not None]:
            lines.append(
                f"Of the {len(compared)} that its parent ran on too, its last change fixed "
                f"{sum(case.is_fixed for case in compared)} and broke "
                f"{sum(case.is_broken for case in compared)}."
            )
        if hidden := len(self.cases) - len(cases):
            lines.append(
                f"Left out, since your content filter stops them: {counted(hidden, 'row')}."
            )
        return {"kinds": "\n".join(lines), "failures": examples(failures)}


def cases_of(
    record: Record,
    rows: Sequence[Row],
    generation: int,
    results: Iterable[Result],
    before: Iterable[Result],
) -> list[Case]:
    """`before` are results of this generation's parent. A row with no score teaches nothing."""
    scores_before, cases = {result.position: result.score for result in before}, []
    for result in results:
        if result.score is not None:
            exchanges = record.exchanges(generation, step_name("train", result.position, 0))
            case = Case(
                row=rows[result.position],
                result=result,
                score_before=scores_before.get(result.position),
                trace=markdown(exchanges),
                was_cut=bool(exchanges) and was_cut(exchanges[-1].reply.body),
            )
            cases.append(case)
    return cases


def results_file(cases: Iterable[Case]) -> File:
    lines = [json.dumps(case.as_json(), ensure_ascii=False) + "\n" for case in cases]
    return File(_bytes("".join(lines)))


def _training_files(cases: list[Case]) -> Tree:
    files = {"train/results.jsonl": results_file(cases)} if cases else {}
    for case in cases:
        if case.trace:
            head = "\n".join(f"{k}: {v}" for k, v in case.as_json().items() if v is not None)
            files[f"train/{case.row.key}.md"] = File(_bytes(f"{fenced(head)}\n\n{case.trace}"))
    return files


def _guide(files: Tree) -> str:
    """Name only what is there."""
    others = files.keys() - FOLDER_GUIDE.keys()
    return "\n".join(
        f"- `{name}`: {what}"
        for name, what in FOLDER_GUIDE.items()
        if name in files or any(fnmatchcase(path, f"{name}*") for path in others)
    )


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")
