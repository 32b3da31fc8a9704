"""Tell a generation's story as commits: one for each idea, with its editor's reasons."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from regraft.archive.directory import RunDirectory
from regraft.files.changes import changed_paths
from regraft.files.tree import Tree
from regraft.progress.figures import some_of
from regraft.progress.text import one_line
from regraft.records import Generation
from regraft.workspace.git import Objects
from regraft.workspace.ideas import Idea, Ideas
from regraft.workspace.messages import WIDTH, in_the_style_of, message_from, recent_messages

Step = tuple[str, Tree]  # a message, and the files after it


class Story:
    def __init__(
        self, run: RunDirectory, line: Sequence[Generation], shipped: Callable[[Tree], Tree]
    ) -> None:
        """`shipped` leaves out of a tree what is the run's, and not its owner's."""
        self._line, self._shipped, self._objects = line, shipped, Objects(run.objects)
        self._earlier = recent_messages(run.header.get("origin"))
        self.description = run.store.description(line[-1].id)

    def steps(self) -> list[Step]:
        if self.description:
            return [(c.message, self._read(c.tree_id)) for c in self.description.commits]
        pruned = max((place for place, each in enumerate(self._line) if each.is_pruned), default=0)
        told = list(self._what_remains(self._line[: pruned + 1])) if pruned else []
        told += [
            (each.hypothesis or "", self._read(each.tree_id)) for each in self._line[pruned + 1 :]
        ]
        steps, before = [], self._read(self._line[0].tree_id)
        for account, after in told:
            if after != before:
                steps.append((self.message(account, before, after), after))
            before = after
        return steps

    def message(self, account: str, before: Tree, after: Tree) -> str:
        ideas, paths = Ideas(before, after), changed_paths(before, after)
        verb = "Update" if any(path in before for path in paths) else "Add"
        names = [some_of(list(map(ideas.name, ideas.all)), 2), some_of(paths, 2)]
        fitting = next(
            (name for name in names if 0 < len(name) < WIDTH - 15 and "line " not in name),
            names[-1],
        )
        message = message_from(account, one_line(f"{verb} {fitting}", WIDTH))
        return in_the_style_of(self._earlier, message, paths or ["."])

    def _what_remains(self, line: Sequence[Generation]) -> Iterator[Step]:
        """Each idea of a pruned generation goes to the ancestor that wrote most of it."""
        trees = [self._read(each.tree_id) for each in line]
        ideas = Ideas(trees[0], trees[-1])
        edits = [Ideas(*pair) for pair in pairwise(trees[:-1])]
        written = [edit.lines(edit.all) for edit in edits]

        def author(idea: Idea) -> int:
            own = ideas.lines([idea])
            shares = [
                not each.is_pruned and len(own & lines)
                for each, lines in zip(line[1:], written, strict=False)
            ]
            return 1 + shares.index(max(shares))

        whole = Ideas(trees[0], trees[-2])
        dropped = whole.lines(whole.all) - ideas.lines(ideas.all)
        authors = {idea: author(idea) for idea in ideas.all}
        for place in sorted(set(authors.values())):
            so_far = [idea for idea, its_own in authors.items() if its_own <= place]
            edit, account = edits[place - 1], line[place].hypothesis or ""
            gone = [
                edit.name(each)
                for each in edit.all
                if 2 * len(edit.lines([each]) & dropped) > len(edit.lines([each]))
            ]
            if gone and account:  # Its words may tell of them.
                account += f"\n\nEdits to {some_of(gone)} gained nothing, and are left out."
            yield account, ideas.tree(so_far)

    def _read(self, tree_id: str | None) -> Tree:
        return self._shipped(self._objects.read(str(tree_id)))
