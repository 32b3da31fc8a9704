"""The proposer for the user's own coding tool, whose instructions are the improver."""

import math
from dataclasses import dataclass

from regraft.editors import transcripts
from regraft.editors.logins import with_a_new_login, without_logins
from regraft.editors.programs import TRY
from regraft.editors.tool import OUT_OF_TIME, CodingTool, Order, Session
from regraft.editors.workplace import Workplace, workplace
from regraft.errors import InputError, OutOfBudget
from regraft.evaluation.evaluator import Evaluator
from regraft.gateway.record import Record
from regraft.progress.figures import counted, duration, some_of
from regraft.proposers.base import Proposal, ProposalRequest
from regraft.proposers.folder import briefing_of, check_out
from regraft.proposers.history import LONGEST_HYPOTHESIS
from regraft.proposers.notebook import collect_page
from regraft.proposers.trial import RowChoice, Trial, TrialLog, trial_for
from regraft.records import Page
from regraft.settings.schema import validated
from regraft.settings.spec import RunSpec
from regraft.workspace.edits import Edit, collect_edit
from regraft.workspace.project import INSTRUCTIONS, first_instructions


@dataclass
class CodingToolProposer:
    spec: RunSpec
    tool: CodingTool
    record: Record
    evaluator: Evaluator  # for trials of the edit

    async def propose(self, request: ProposalRequest) -> Proposal:
        if request.seconds <= 0:
            raise OutOfBudget("time_budget")
        log, tokens = TrialLog(), 0

        def keep(session: Session) -> None:
            nonlocal tokens
            tokens += session.report.tokens
            transcripts.store(self.record, request.generation, "meta", session)

        self.record.set_aside(request.generation, "meta")  # A stop may have cut an edit short.
        with workplace(self.tool.owner) as place:
            trial = trial_for(self.evaluator, request, log)
            desk = _Desk(self.spec, request, place, trial, self.spec.trial_allowance)
            check_out(request, place.checkout)
            if desk.offers_tries:
                place.offer_tries()
            limits = self.spec.meta_timeout, request.seconds
            order = Order("edit", desk.prompt(), place, keep, *limits, desk.try_it)
            session = await self.tool.work(order)
            edit = await desk.edit()
            files, given = (place.list_files, place.read_files), request.evidence.notebook
            page = await collect_page(*files, given, self.tool.say)
        if session.was_ended == OUT_OF_TIME and edit.tree == request.tree:
            raise OutOfBudget("time_budget")
        scripts = {name: text and without_logins(text) for name, text in page.scripts.items()}
        return Proposal(
            edit,
            stopped_because=session.was_ended,
            output=session.output,
            hypothesis=_ending_of(session.report.answer),
            tried_rows=log.tried,
            tokens=tokens,
            page=Page(without_logins(page.notes), scripts),
            was_unconfined=not self.tool.confinement,
        )


@dataclass
class _Desk:
    """One edit under way."""

    spec: RunSpec
    request: ProposalRequest
    place: Workplace
    trial: Trial
    tries_left: int

    @property
    def offers_tries(self) -> bool:
        return bool(self.request.evidence.training_rows and self.spec.trial_allowance)

    def prompt(self) -> str:
        request, spec = self.request, self.spec
        instructions = (request.improver or request.tree).get(INSTRUCTIONS) or first_instructions()
        lines = [f"You have {duration(min(spec.meta_timeout, request.seconds))}."]
        if self.offers_tries:
            lines.append(
                f"`{TRY}` checks this folder and measures it as an evaluation would, in a sandbox "
                "that has the project's packages. Your own shell may lack them."
            )
            if request.evidence.least_seen_first:
                lines.append("It takes `--rows N`, and `--pick fresh`, `failing` or `again`.")
        if request.iterations_left is not None and math.isinf(request.seconds):
            lines.append(f"Iterations left after this one: {request.iterations_left}.")
        parts = [instructions.data.decode(errors="replace").strip(), " ".join(lines)]
        return "\n\n".join([*parts, briefing_of(request)])

    async def edit(self) -> Edit:
        request, files = self.request, (self.place.list_files, self.place.read_files)
        edit = await collect_edit(*files, request.tree, request.rules, self.spec.limits)
        if leaking := with_a_new_login(request.tree, edit.tree):
            return Edit(
                request.tree, f"it copies a login into {some_of(leaking)}, so none of it is kept"
            )
        return edit

    async def try_it(self, pick: str, rows: str) -> str:
        try:
            choice = validated(RowChoice, {"pick": pick, "rows": rows}, "the options")
            positions = self.trial.choose(choice)[: self.tries_left] if self.offers_tries else []
        except InputError as error:
            return f"Error: {error}"
        if not positions:
            return "Error: the allowance for tries is used up."
        self.tries_left -= len(positions)
        edit = await self.edit()
        if problem := edit.problem or await self.trial.why_invalid(edit.tree):
            return self.request.evidence.secrets.redact(f"This edit would be invalid: {problem}")
        report = await self.trial.run(edit.tree, positions)
        return f"{report}\nYou can try {counted(self.tries_left, self.trial.unit)}."


def _ending_of(answer: str) -> str | None:
    """A command may print much before its account, so whole lines are taken from the end."""
    if len(answer) > 2 * LONGEST_HYPOTHESIS:
        end = answer[-LONGEST_HYPOTHESIS:]
        answer = end.partition("\n")[2] or end
    return answer.encode(errors="replace").decode().strip() or None
