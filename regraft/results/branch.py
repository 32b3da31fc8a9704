"""Make the branch that a run was asked to end with."""

import itertools

from regraft.archive.directory import RunDirectory
from regraft.files.atomic import write_atomically
from regraft.results.export import Export
from regraft.results.pull_request import summary

TEXT = "pull_request.md"


def make_branch(run: RunDirectory, name: str) -> str:
    """Return its name. No branch is ever moved: if the name holds other code, a number is added."""
    export = Export(run, "best")
    last = export.commit_to(checkout := export.repository())
    assert export.ends
    for free in itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2))):
        if not checkout.has(ref := f"refs/heads/{free}"):
            write_atomically(checkout.new_branch(free), f"{last}\n".encode())
            break
        if checkout.entries(ref) == checkout.entries(last):
            export.ends = export.ends[0], checkout.resolve(ref)
            break
    write_atomically(run.path / TEXT, f"{summary(export)}\n".encode())
    return free
