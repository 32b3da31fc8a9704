"""Read the improvers' records from a stored run, and find the one to carry to other work."""

from regraft.archive.directory import RunDirectory
from regraft.files.tree import Tree
from regraft.objectives import objective_of
from regraft.records import Generation
from regraft.search.improvers import Improvers
from regraft.search.lookup import find_generation
from regraft.settings.spec import RunSpec
from regraft.workspace.git import Objects
from regraft.workspace.improver import with_improver


def improvers_of(run: RunDirectory) -> Improvers:
    generations = run.store.generations()
    return Improvers(objective_of(run.spec).nodes(generations), generations)


def best_improver(run_spec: RunSpec, improvers: Improvers, winner: Generation) -> int:
    """Where improvers are not chosen by their record, it is the one that the winner holds."""
    return improvers.best() if run_spec.goes_by_record else winner.held_improver


def find_improver(run: RunDirectory, name: str) -> Generation:
    """Return the first generation that holds it. `name` is a generation's, or "best"."""
    named = find_generation(run, name)
    is_best = name == "best"
    number = best_improver(run.spec, improvers_of(run), named) if is_best else named.held_improver
    return find_generation(run, str(number))


def tree_to_carry(run: RunDirectory, name: str) -> tuple[Tree, int]:
    """Return a generation's files, and the number of the improver among them.

    The winner leaves behind an improver that was tried and did worse than another, unless its task
    agent would then differ from the one that was tested.
    """
    generation, objects = find_generation(run, name), Objects(run.objects)
    tree, held = objects.read(str(generation.commit_id)), generation.held_improver
    if name == "best" and run.spec.goes_by_record and held and improvers_of(run).edits_of(held):
        best = find_improver(run, name)
        if best.id != held and (swapped := with_improver(tree, objects.read(str(best.commit_id)))):
            return swapped, best.id
    return tree, held
