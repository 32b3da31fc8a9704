"""What an editor is told of the generations so far, when a metric is sought."""

from collections.abc import Sequence

from regraft.files.tree import File, Tree
from regraft.gateway.transcript import fenced
from regraft.progress.formatting import figure, measurement, outcome
from regraft.proposers.failures import shortened
from regraft.proposers.history import History
from regraft.records import Generation, Result
from regraft.records.metric import SECONDS

QUOTED_LINES = 30


class MetricHistory(History):
    def scores(self, parent: Generation, trained: Sequence[Result] = ()) -> str:
        assert parent.summary
        text = f"The parent is generation {parent.id}: {measurement(parent.summary)}."
        others = [
            f"{name} {figure(value)}"
            for name, value in parent.summary.numbers.items()
            if name not in (parent.summary.metric, SECONDS)
        ]
        return f"{text}\nIts other numbers: {', '.join(others)}." if others else text

    def outputs(self, parent: Generation, known: Sequence[Generation]) -> str:
        """Quote the parent's output, and that of its latest child whose attempt failed."""
        failed = [g for g in known if g.parent == parent.id and g.status == "invalid"]
        quoted = []
        for each in [*failed[-1:], parent]:
            if lines := self._output(each).splitlines()[-QUOTED_LINES:]:
                quote = fenced("\n".join(lines), "text")
                quoted.append(f"The output of generation {each.id} ends:\n{quote}")
        return "\n\n".join(quoted)

    def _outcome(self, other: Generation, before: Generation) -> str:
        return f"{shortened(outcome(other), 600)}; its parent had {figure(before.val or 0)}."

    def _bulky_files(self, other: Generation, known: Sequence[Generation]) -> Tree:
        output = self._output(other)
        own = {"output.log": File(output.encode(errors="replace"))} if output else {}
        return super()._bulky_files(other, known) | own

    def _output(self, generation: Generation) -> str:
        results = self.run.store.results(generation.id, "val")
        return (results[-1].feedback or "") if results else ""
