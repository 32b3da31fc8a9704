"""Make the branch that a run was asked to end with."""

from regraft.archive.directory import RunDirectory
from regraft.files.atomic import write_atomically
from regraft.results.export import Export
from regraft.results.pull_request import summary

TEXT = "pull_request.md"


def make_branch(run: RunDirectory, name: str) -> str:
    """Return its name. No branch is ever moved: if the name holds other code, a number is added."""
    export = Export(run, "best")
    branch = export.commit_to(checkout := export.repository())
    files = checkout.entries(branch.head)
    free = checkout.free_branch(name, lambda old: checkout.entries(f"refs/heads/{old}") == files)
    if checkout.has(ref := f"refs/heads/{free}"):
        branch = branch._replace(head=checkout.resolve(ref))
    else:
        write_atomically(checkout.new_branch(free), f"{branch.head}\n".encode())
    write_atomically(run.path / TEXT, f"{summary(export, branch)}\n".encode())
    return free
