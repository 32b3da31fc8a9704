"""Point out where a winner's patch touches the lines that print its number."""

import re

from regraft.archive.directory import RunDirectory
from regraft.domains.base import Commands
from regraft.records import Generation
from regraft.records.metric import Metric
from regraft.workspace.checkout import patch_between
from regraft.workspace.git import Objects
from regraft.workspace.patches import changed_lines
from regraft.workspace.patterns import matches
from regraft.workspace.project import BORROWED

# Ways to have the last word without naming the number.
TAMPERING = r"atexit|sys\.std(out|err)\s*=|builtins\.print|os\._exit|os\.dup2"


def touched_lines(
    run: RunDirectory, commands: Commands, first: Generation, best: Generation
) -> list[str]:
    """Return the added and removed lines that name a printed number, if one can be forged."""
    if not commands.can_be_forged or not best.id:
        return []
    objects = Objects(run.objects)
    entries = [objects.entries(str(each.tree_id)) for each in (first, best)]
    changed = [
        path
        for path in entries[0].keys() | entries[1].keys()
        if entries[0].get(path) != entries[1].get(path) and not matches(path, [BORROWED])
    ]
    before, after = (objects.read_entries({p: e[p] for p in changed if p in e}) for e in entries)
    names = [re.escape(n) for n in commands.needed_numbers if Metric(n, False).is_printed]
    suspect = re.compile(rf"^[-+] .*((?<!\w)({'|'.join(names)})(?!\w)|{TAMPERING})")
    return list(filter(suspect.search, changed_lines(patch_between(before, after).encode())))
