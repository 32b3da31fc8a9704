"""Read the improvers' records from a stored run, and find the one to carry to other work."""

from regraft.archive.directory import RunDirectory
from regraft.files.tree import Tree
from regraft.objectives import objective_of
from regraft.records import Generation
from regraft.search.improvers import Improvers
from regraft.search.lookup import find_generation
from regraft.workspace.git import Objects
from regraft.workspace.improver import with_improver


def improvers_of(run: RunDirectory) -> Improvers:
    generations = run.store.generations()
    return Improvers(objective_of(run.spec).nodes(generations), generations)


def find_improver(run: RunDirectory, name: str) -> Generation:
    """Return the first generation that holds it. `name` is a generation's, or "best"."""
    held = find_generation(run, name).held_improver
    return find_generation(run, str(improvers_of(run).best() if name == "best" else held))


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
