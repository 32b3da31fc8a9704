"""Turn two agents' test results into a member of a group."""

import hashlib
from collections.abc import Sequence

from regraft.objectives import Objective
from regraft.records import Result, Row
from regraft.stats.groups import Member


def member_of(
    objective: Objective,
    rows: Sequence[Row],
    before: Sequence[Result],
    after: Sequence[Result],
    first: Sequence[Result] = (),
) -> Member:
    """A task has the same name in every run with these rows, whatever their order there.

    `first` are generation 0's results, if `before` are not.
    """
    old, new = (objective.merits(side, first or before) for side in (before, after))
    domains = list(dict.fromkeys(sorted(row.domain for row in rows)))
    order = sorted(range(len(rows)), key=lambda place: content_of(rows[place]))
    names = {p: f"{domains.index(rows[p].domain)}/{rank}" for rank, p in enumerate(order)}
    shared = sorted(old.keys() & new.keys())
    return Member({names[p]: old[p] for p in shared}, {names[p]: new[p] for p in shared})


def without_gain(member: Member) -> Member:
    return Member(member.before, member.before)


def content_of(row: Row) -> tuple[str, str, str]:
    return row.input, row.target, repr(row.files)


def digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode(errors="replace")).hexdigest()[:16]
