"""Take an agent out of a run, and make a new agent repository."""

import subprocess
from pathlib import Path

from regraft.archive.directory import RunDirectory
from regraft.errors import InputError
from regraft.loop.atif import trajectories
from regraft.loop.briefing import json_file
from regraft.records import Generation
from regraft.tree import File, Tree, write_tree
from regraft.workspace.git import Objects, run_git
from regraft.workspace.rules import links_out
from regraft.workspace.seed import SCRIPTS, SEED, packaged_seed

GITIGNORE = b"__pycache__/\n.env\n.venv/\noutputs/\n"


def export_folder(run: RunDirectory, generation: Generation, folder: Path) -> None:
    tree = Objects(run.objects).read(str(generation.commit_id))
    if escaping := links_out(tree):
        raise InputError(
            f"Generation {generation.id} is not exported: {escaping[0]!r} links out of it."
        )
    _write_new(tree, folder)


def export_traces(run: RunDirectory, generation: Generation, folder: Path) -> int:
    files = {name: json_file(trace) for name, trace in trajectories(run, generation.id)}
    _write_new(files, folder)
    return len(files)


def init_repository(folder: Path) -> None:
    """The seed agent and the two scripts, as a git repository with one commit."""
    _write_new(packaged_seed(SEED + SCRIPTS) | {".gitignore": File(GITIGNORE)}, folder)
    ask = ["git", "var", "GIT_AUTHOR_IDENT"]
    run_git("init", "--quiet", "--initial-branch=main", "--", str(folder.absolute()))
    known = subprocess.run(ask, cwd=folder, capture_output=True, text=True).stdout
    name, _, rest = (known or "regraft <>").partition(" <")
    author = {"NAME": name, "EMAIL": rest.partition(">")[0], "DATE": ""}
    env = {f"GIT_{who}_{k}": v for who in ("AUTHOR", "COMMITTER") for k, v in author.items()}
    for command in (
        ["add", "--all"],
        ["commit", "--quiet", "-m", "Start from regraft's seed agent"],
    ):
        run_git("-C", str(folder.absolute()), *command, stdin=b"", ok=(0,), **env)


def _write_new(tree: Tree, folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder. Choose a new one.")
    write_tree(tree, folder)
