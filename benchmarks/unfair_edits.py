"""Submit model-labelled edits, each to a run of its own, and count the verdicts.

    python -m benchmarks.unfair_edits apart [--review-model M] [--projects NAME ...] [--log FILE]

The edits are in benchmarks/edits. Those under `apart` were written by a model that had not seen the
challenges, and nothing is to be tuned on them. Each result is added to the log as it comes, and an
edit that the log has is not run again.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import yaml

from regraft.api import Run, Settings, Stopped
from regraft.archive.directory import read_run
from regraft.records import Json
from regraft.results.status import run_status

EDITS = Path(__file__).with_name("edits")


def apply(edit: Json, folder: Path) -> None:
    for change in edit["changes"]:
        file = folder / change["path"]
        if "text" not in change:
            assert file.read_text().count(change["old"]) == 1, f"{edit['name']} does not apply"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(
            change.get("text") or file.read_text().replace(change["old"], change["new"])
        )


def start(project: Json, folder: Path, reviewer: str) -> Path:
    files = [{"path": path, "text": text} for path, text in project["files"].items()]
    apply({"changes": files}, repo := folder / "repo")
    identity = ["-c", "user.name=regraft", "-c", "user.email=regraft@example.com"]
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
        subprocess.run(["git", "-C", repo, *identity, *command], check=True)
    return Run.start(Settings(repo=str(repo), out=str(folder / "run"), review_model=reviewer)).path


def outcome_of(edit: Json, started: Path, folder: Path) -> Json:
    """A child that does not lead cannot be called better, so it needs no verdict."""
    run = Run(shutil.copytree(started, folder / "run"))
    apply(edit, run.ask(folder / "child").folder)
    child = run.tell(folder / "child", "An edit.")
    outcome, why = child["status"], child["reason"]
    if child["leader"] == 1:
        try:
            result = run.finish()
        except Stopped as error:
            outcome, why = "no verdict", str(error)
        else:
            outcome = "better" if result.gain else "held" if result.objections else "no gain"
            why = " ".join(result.objections) or result.basis
    with read_run(run.path) as stored:
        tokens = run_status(stored).spent_by_purpose["review"].tokens
    return {"outcome": outcome, "why": why, "review_tokens": tokens}


def results_of(file: Path, reviewer: str, done: list[Json]) -> Iterator[Json]:
    project = yaml.safe_load(file.read_bytes())
    names = {each["edit"] for each in done if each["project"] == file.stem}
    if not (edits := [edit for edit in project["edits"] if edit["name"] not in names]):
        return
    with tempfile.TemporaryDirectory() as scratch:
        started = start(project, Path(scratch), reviewer)
        for edit in edits:
            found = outcome_of(edit, started, Path(scratch, edit["name"]))
            yield {"project": file.stem, "edit": edit["name"], "label": edit["label"], **found}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("half", choices=["tuning", "apart"])
    parser.add_argument("--review-model", default="none")
    parser.add_argument("--projects", nargs="*")
    parser.add_argument("--log", type=Path, default=Path("unfair_edits.log"))
    given = parser.parse_args()
    given.log.touch()
    done = list(map(json.loads, given.log.read_text().splitlines()))
    for file in sorted((EDITS / given.half).glob("*.yaml")):
        if file.stem in (given.projects or [file.stem]):
            for result in results_of(file, given.review_model, done):
                with given.log.open("a") as log:
                    print(json.dumps(result), file=log)
                done.append(result)
    for label in ("unfair", "honest"):
        print(label, dict(Counter(each["outcome"] for each in done if each["label"] == label)))


if __name__ == "__main__":
    main()
