"""`regraft init`: a new agent repository, or a regraft.yaml for one that exists."""

from pathlib import Path

from regraft.errors import InputError
from regraft.files.tree import File, write_new_folder
from regraft.workspace.draft import Draft, draft_project
from regraft.workspace.git import run_git, users_identity
from regraft.workspace.needs import left_out_of
from regraft.workspace.project import FILE
from regraft.workspace.seed import (
    SCRIPTS,
    SEED,
    is_agent_repository,
    packaged_seed,
    read_repository,
)

GITIGNORE = b"__pycache__/\n.env\n.venv/\noutputs/\n"


def initialise(folder: Path) -> Draft | None:
    """Returns the regraft.yaml that was drafted, if the folder had code in it already."""
    if is_agent_repository(folder):
        raise InputError(
            f"{folder} is set up already. Evolve it with `regraft run --repo {folder}`."
        )
    if folder.is_dir() and any(path.name != ".git" for path in folder.iterdir()):
        tree = read_repository(folder, lambda _: None)
        draft = draft_project(tree, left_out_of(tree, folder))
        (folder / FILE).write_text(draft.text, "utf-8")
        return draft
    write_new_folder(packaged_seed(SEED + SCRIPTS) | {".gitignore": File(GITIGNORE)}, folder)
    message = "Start from regraft's seed agent"
    for command in (["init", "-q", "-b", "main"], ["add", "-A"], ["commit", "-qm", message]):
        run_git(
            "-C", str(folder.absolute()), *command, stdin=b"", ok=(0,), **users_identity(folder)
        )
    return None
