"""Have the editor write a benchmark, in a copy of the repository and a context of its own."""

from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import NamedTuple

from regraft.editors.logins import with_a_new_login
from regraft.editors.tool import Order, Session
from regraft.editors.transcripts import as_exchange
from regraft.editors.workplace import workplace
from regraft.files.tree import File, Tree
from regraft.gateway.record import Exchange
from regraft.gateway.transcript import fenced
from regraft.proposers.base import ProposalRequest
from regraft.proposers.evidence import Evidence
from regraft.proposers.folder import write_git
from regraft.runtime.parts import Runtime
from regraft.settings.spec import RunSpec
from regraft.workspace.benchmark import HOME
from regraft.workspace.edits import Edit, collect_edit
from regraft.workspace.patterns import matches
from regraft.workspace.project import BORROWED, todays_meta_agent
from regraft.workspace.rules import Rules


class Draft(NamedTuple):
    files: Tree  # at their places in a tree
    problem: str | None
    exchanges: list[Exchange]


@dataclass
class Drafter:
    spec: RunSpec
    runtime: Runtime
    repository: Tree
    goal: str

    async def draft(self, earlier: Tree, problems: list[str], seconds: float) -> Draft:
        """`problems` are those of the `earlier` draft."""
        template = Template(Path(__file__).with_name("drafter.md").read_text("utf-8"))
        prompt = template.substitute(goal=fenced(self.goal))
        if problems:
            found = fenced("\n\n".join(problems))
            prompt += f"\n# Mend the draft that is there\n\nIt was tested, and failed:\n\n{found}\n"
        tree = self.repository | earlier
        # The project's own .gitignore may leave out all that begins with a dot.
        rules = Rules({p: f for p, f in tree.items() if p != ".gitignore"}, (), [HOME])
        work = self._with_a_tool if self.runtime.tool else self._with_a_model
        edit, exchanges = await work(prompt, tree, rules, seconds)
        if with_a_new_login(tree, edit.tree):
            return Draft({}, "It holds a login, so none of it is kept.", exchanges)
        files = {path: file for path, file in edit.tree.items() if matches(path, [HOME])}
        return Draft(files, edit.problem, exchanges)

    async def _with_a_tool(
        self, prompt: str, tree: Tree, rules: Rules, seconds: float
    ) -> tuple[Edit, list[Exchange]]:
        tool, sessions = self.runtime.tool, list[Session]()
        assert tool
        with workplace(tool.owner, tree) as place:
            write_git(tree, place.checkout)
            await tool.work(
                Order("draft", prompt, place, sessions.append, self.spec.meta_timeout, seconds)
            )
            edit = await collect_edit(
                place.list_files, place.read_files, tree, rules, self.spec.limits
            )
        edit = edit._replace(problem=edit.problem or sessions[-1].was_ended)
        return edit, list(map(as_exchange, sessions))

    async def _with_a_model(
        self, prompt: str, tree: Tree, rules: Rules, seconds: float
    ) -> tuple[Edit, list[Exchange]]:
        """That is the packaged meta agent, with this prompt in place of its own."""
        template = File(b"$facts\nYou have $max_tool_calls tool calls.")
        agent = todays_meta_agent({}) | {f"{BORROWED}/agent/prompts/meta.md": template}
        request = ProposalRequest(
            1, tree, rules, Evidence({"facts": prompt}), None, seconds, improver=agent
        )
        proposal = await self.runtime.meta_agent(self.spec).propose(request)
        edit = proposal.edit._replace(problem=proposal.edit.problem or proposal.stopped_because)
        return edit, self.runtime.gateway.record.exchanges(1, "meta")
