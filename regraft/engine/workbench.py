"""Lay out what a child's editor works on, and tell its task edit from its self-edit afterwards."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from regraft.files.tree import Tree
from regraft.records import Generation
from regraft.workspace.improver import OwnTurn, with_improver
from regraft.workspace.rules import Rules


class Workbench(NamedTuple):
    child: Generation  # with the improver whose files are in the tree
    tree: Tree
    rules: Rules
    improver: Tree | None  # the code to run, if that is not the tree's own meta agent


def workbench_for(
    child: Generation,
    parent: Generation,
    tree_of: Callable[[int], Tree],
    rules: Rules,
    fixed: Tree | None,
) -> Workbench:
    """The editor gets the parent's task code with the chosen improver's own files.

    So a self-edit that came with the parent stays behind. If the two differ in a file that both
    agents use, the parent stays whole, and the improver runs apart, as a `fixed` one does.
    """
    tree, held = tree_of(parent.id), parent.held_improver
    as_it_is = Workbench(replace(child, given_improver=held), tree, rules, fixed)
    if fixed or child.improver is None:
        return as_it_is
    holder = tree_of(child.improver)
    if child.is_own_turn:  # Its parent is the holder, or has the holder's task code.
        return Workbench(child, holder, OwnTurn.on(holder, rules), None)
    if child.improver == held:
        return as_it_is
    if swapped := with_improver(tree, holder):
        return Workbench(replace(child, given_improver=child.improver), swapped, rules, None)
    return as_it_is._replace(improver=holder)
