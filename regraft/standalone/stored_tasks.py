"""The training tasks that run_eval.py leaves beside its results, for run_meta_agent.py's trials.

The file holds the rows themselves and names no path, so a stranger's copy can reach no data.
"""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from regraft.domains.base import DomainSpec
from regraft.domains.loader import TaskSet, has_a_scorer
from regraft.errors import InputError
from regraft.files.atomic import write_atomically
from regraft.records import Row

FILE = "training_tasks.json"


class _Stored(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
    specs: list[DomainSpec]
    rows: list[Row]

    def of_text_only(self) -> "_Stored":
        """A terminal task builds an image, which nobody should get without asking for it.

        A task's files are not kept here.
        """
        with_files = {row.domain for row in self.rows if row.files}
        specs = [s for s in self.specs if has_a_scorer(s) and s.name not in with_files]
        names = {spec.name for spec in specs}
        return _Stored(specs=specs, rows=[row for row in self.rows if row.domain in names])


def leave_training_tasks(tasks: TaskSet, folder: Path) -> None:
    stored = _Stored(specs=tasks.specs, rows=tasks.rows["train"]).of_text_only()
    write_atomically(folder / FILE, stored.model_dump_json().encode())


def find_training_tasks(folder: Path) -> TaskSet:
    """Return those of the latest evaluation below the folder, or no tasks."""
    tasks = TaskSet()
    if found := sorted(folder.rglob(FILE), key=lambda file: file.stat().st_mtime):
        try:
            stored = _Stored.model_validate_json(found[-1].read_bytes()).of_text_only()
        except ValidationError:
            raise InputError(f"{found[-1]} is damaged. Delete it, or give --domain.") from None
        tasks.specs, tasks.rows["train"] = stored.specs, stored.rows
    return tasks
