"""A run's life. The loop, the manual commands and Python all drive it by `ask` and `tell`.

Each step stores its outcome before the next begins, and is skipped if that is there already.
That is all there is to resuming.
"""

import contextlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

from regraft.archive.directory import RunDirectory
from regraft.engine.briefer import Briefer
from regraft.engine.challenger import Challenger
from regraft.engine.describer import describe_the_winner
from regraft.engine.holdout import Holdout
from regraft.engine.lifecycle import Lifecycle
from regraft.engine.measurer import Measurer
from regraft.engine.preflight import Preflight
from regraft.engine.profiler import profile_of
from regraft.engine.pruner import Pruner
from regraft.engine.rescorer import rescorings
from regraft.engine.reserve import Reserve
from regraft.engine.timekeeper import Timekeeper
from regraft.engine.turns import Turns
from regraft.engine.validation import Validator
from regraft.engine.workbench import workbench_for
from regraft.errors import InputError, OutOfBudget, Stopped
from regraft.execution.clock import Elapsed
from regraft.execution.concurrency import gather_or_cancel
from regraft.files.changes import changed_paths
from regraft.files.tree import Tree
from regraft.gateway.roles import META
from regraft.objectives.winner import FINALISTS
from regraft.progress.figures import some_of
from regraft.proposers.base import Proposal, ProposalRequest, Proposer
from regraft.proposers.history import says_it_is_out_of_ideas
from regraft.proposers.trial import Trial, TrialLog, trial_for
from regraft.records import OUT_OF_IDEAS, Generation, Status
from regraft.records.pruning import Pruning
from regraft.runtime.parts import Runtime, stored_sampling
from regraft.search.lookup import latest_pruned, unpruned
from regraft.search.selection import policy_for
from regraft.search.state import SearchState
from regraft.workspace.edits import Edit, store_edit
from regraft.workspace.git import Objects
from regraft.workspace.improver import may_edit_itself, self_edit_between, task_edit_between
from regraft.workspace.project import rules_for

T = TypeVar("T")
FAILED_EDITS = 5  # in a row from the start, which show that the editor is broken


class Assignment(NamedTuple):
    """A child that is still to be made, and all that its editor is given."""

    child: Generation
    request: ProposalRequest


class Run:
    def __init__(
        self,
        directory: RunDirectory,
        runtime: Runtime,
        this_command: Elapsed,
        fixed_improver: Callable[[int], Tree | None] = lambda _: None,
    ) -> None:
        """The caller holds the directory. The run's time goes on from where it stopped.

        `fixed_improver` gives the code that is to make a child, whichever improver its tree holds.
        """
        self._fixed_improver = fixed_improver
        self.directory, self.store, self.progress = directory, directory.store, runtime.progress
        self.lifecycle, self._runtime = Lifecycle(directory), runtime
        spec, gateway = directory.spec, runtime.gateway
        sampling = stored_sampling(directory)
        self.search = search = SearchState(spec, sampling, self.store.note("reopenings", []))
        search.generations = self.store.generations()
        for generation in search.generations:
            if generation.status != "pending":
                search.finish(generation, self.store.results(generation.id, "val"))
        earlier: float = self.store.note("seconds", 0.0)

        def elapsed() -> float:
            return earlier + this_command()

        self._reserve = reserve = Reserve(directory, gateway, search, elapsed)
        self._time = Timekeeper(directory, gateway, search, reserve, self.progress, elapsed)
        self._measurer = measurer = Measurer(directory, search, runtime)
        rules = rules_for(measurer.tree_of(0), spec.project)
        self._rules = replace(rules, protected=[*rules.protected, *spec.solution_files])
        self._briefer = Briefer(directory, gateway, sampling, self._rules)
        policy = policy_for(spec.select, runtime.launcher, self.progress, measurer.tree_of)
        editor = gateway.models.get(META)
        is_capable = editor and not editor.is_small and not spec.bare_prompt
        can_read_its_record = bool(is_capable) or spec.has_a_coding_tool
        own_turns = can_read_its_record and may_edit_itself(self._rules.base, self._rules)
        self._turns = Turns(self.store, search, reserve, policy, own_turns)
        self.challenger = challenger = Challenger(
            directory, search, measurer, gateway, runtime.tool
        )
        self._validator = Validator(self.store, search, reserve, measurer, challenger, self._turns)
        self._holdout = Holdout(self.store, search, reserve, measurer, challenger)
        self._objects = Objects(directory.objects)

    def do(self, work: Callable[[], Awaitable[T]]) -> T:
        """Do a command's work, and close the run. However that ends, gen_N/ is up to date."""
        self.store.set_notes(views_current=False)
        try:
            return self._runtime.run(work)
        finally:
            self._measurer.write_stale_files()
            self.store.set_notes(views_current=True)

    async def in_time(self, work: Callable[[], Awaitable[T]]) -> T:
        return await self._time.watch(work)

    # One generation.

    async def make_generation(self, number: int, proposer: Proposer) -> None:
        if not (child := await self._turns.begin(number)):
            return
        # Generation 0 is archived already, and so is one that a stop cut short.
        if child.commit_id:
            await self._judge(child)
            return
        assignment = await self.ask(child)
        edited = f"improver {child.improver}" if child.is_own_turn else f"generation {child.parent}"
        self.progress.stage(number, f"edit of {edited}")
        await self.tell(assignment, await proposer.propose(assignment.request))

    async def ask(self, child: Generation) -> Assignment:
        """Gather the evidence about the child's parent, which is run on training rows for that."""
        search, spec, parent = self.search, self.directory.spec, child.parent or 0
        known = search.generations[: None if child.is_submitted else search.known_to(child.id)]
        fixed = None if child.is_submitted else self._fixed_improver(child.id)
        bench = workbench_for(child, known[parent], self._measurer.tree_of, self._rules, fixed)
        if child.is_own_turn:
            evidence = self._briefer.for_an_own_turn(bench, known, search.improvers(child.id))
        else:
            async with self._measurer.training() as training:
                shown_rows = child.shown_rows or await training.draw(parent, known)
                bench = bench._replace(child=replace(bench.child, shown_rows=shown_rows))
                profile = await profile_of(parent, self._measurer)
                evidence = await self._briefer.evidence(bench, known, training, profile)
        request = ProposalRequest(
            generation=child.id,
            tree=bench.tree,
            rules=bench.rules,
            evidence=evidence,
            iterations_left=0 if spec.edits_are_samples else spec.generations - child.id,
            seconds=self._reserve.seconds_for_an_edit(parent),
            directions=self._briefer.directions(child, known),
            improver=bench.improver,
            heritage=self._measurer.heritage_of([parent]),
        )
        return Assignment(bench.child, request)

    async def tell(self, assignment: Assignment, proposal: Proposal) -> Generation:
        """Archive the edit as the child, and return the child once it has been judged."""
        child, given = assignment.child, assignment.request.tree
        if not child.is_submitted:
            return await self._judge(await self._archive(child, given, proposal))
        with self.lifecycle.working_for_an_editor():
            return await self._take_up(await self._add(child, given, proposal))

    async def _add(self, child: Generation, given: Tree, proposal: Proposal) -> Generation:
        """Archive a child that the search did not ask for."""
        self.search.generations.append(child)
        child = await self._archive(child, given, proposal)
        self._set_total(max(child.id, self.directory.spec.generations))
        return child

    async def _take_up(self, child: Generation) -> Generation:
        self._reserve.begin_child(child.id, child.parent or 0)
        return await self._judge(child)

    async def _archive(self, child: Generation, given: Tree, proposal: Proposal) -> Generation:
        edit, measurer = proposal.edit, self._measurer
        parent = self.search.generations[child.parent or 0]
        before = measurer.tree_of(parent.id)
        if edit.tree in (given, before):  # Another improver's files alone are no edit.
            edit, child = (
                edit._replace(tree=before),
                replace(child, given_improver=parent.held_improver),
            )
        tree_id, problem = store_edit(self._objects, str(parent.tree_id), edit)
        commit_id = self._objects.commit(tree_id, parent.commit_id, f"Generation {child.id}\n")
        if changed := changed_paths(before, after := measurer.read_tree(tree_id)):
            child = replace(child, self_edit=self_edit_between(given, after))
            task_edit = [] if child.is_own_turn else task_edit_between(given, after)
            child = replace(child, task_edit=task_edit)
        child = replace(child, commit_id=commit_id, tree_id=tree_id, changed=changed)
        child = replace(child, hypothesis=proposal.hypothesis, tried_rows=list(proposal.tried_rows))
        child = replace(child, edit_tokens=proposal.tokens, was_unconfined=proposal.was_unconfined)
        page = self._briefer.without_held_out_text(proposal.page, child, self.progress.say)
        self.store.save_page(child.id, page)
        self.store.save_edit_output(child.id, proposal.output)
        if problem:
            child = replace(child, status="invalid", reason=problem)
        elif why := proposal.stopped_because:
            status: Status = "pending" if changed else "failed"
            child = replace(child, status=status, reason=f"the meta agent stopped early: {why}")
        elif not changed:
            reason = "the patch is empty"
            if says_it_is_out_of_ideas(proposal.hypothesis):
                reason = OUT_OF_IDEAS
            elif reverted := some_of(list(proposal.edit.reverted)):
                reason += f", since it changed only what is protected or not editable: {reverted}"
            child = replace(child, status="unchanged", reason=reason)
        return await self._turns.save(child)

    async def _judge(self, child: Generation) -> Generation:
        child = await self._validator.judge(child)
        self.store.save_generation(child)
        self.search.finish(child, self.store.results(child.id, "val"))
        self._measurer.write_files(child)
        self._drop_the_outputs_of_losers()
        self.progress.finished(child)
        if not child.id and (noise := self.search.sampling.noise(child)):
            self.progress.say(noise.line())
        await self._turns.end(child.id)
        return child

    def _drop_the_outputs_of_losers(self) -> None:
        """The best single attempt stays, whoever made it. A suspect may yet be accepted.

        Where a record is sought, any generation's solution may be the start of a child's.
        """
        if self.directory.spec.objective == "record" or not (kept := self.store.kept_attempts()):
            return
        search, ranked = self.search, sorted(kept, key=lambda number: -kept[number].merit)
        leaders = search.objective.contenders(list(search.nodes.values()))[:FINALISTS]
        statuses = {number: search.generations[number].status for number in ranked}
        fair = [number for number in ranked if statuses[number] in ("evaluated", "raced_out")]
        suspects = [number for number in ranked if statuses[number] == "suspect"]
        staying = {0, *(node.id for node in leaders), *fair[:1], *suspects[:1]}
        self.store.drop_kept_files(n for n in ranked if n not in staying and n in search.nodes)

    # The whole run.

    async def try_things_out(self) -> None:
        """Raises Blocked, with all that would stop the search."""
        await Preflight(self.directory, self._runtime, self.search.sampling, self._measurer).check()

    async def go_on(self, proposer: Proposer) -> None:
        """Search, and test the winner. A manual run stops to wait for its editor instead."""
        await self._begin()
        if not self.lifecycle.search_ended_by and self.directory.spec.manual:
            await self.in_time(lambda: self._search(proposer))
            return self.lifecycle.wait_for_an_editor()
        if not self.lifecycle.search_ended_by:
            self.lifecycle.end_search(await self._search_to_its_end(proposer))
        await self.finish()

    async def make_samples(self, proposer: Proposer) -> None:
        """Make every generation, or raise OutOfBudget. What is left of the budget is then free."""
        await self._begin()
        await self.in_time(lambda: self._search(proposer))
        self._time.begin_the_test()

    async def _begin(self) -> None:
        self.lifecycle.begin()
        if not self.search.nodes and len(self.search.generations) == 1:
            await self.in_time(self.try_things_out)

    async def finish(self) -> None:
        """End the search as it stands, name the winner, and test it against generation 0."""
        self.lifecycle.begin()
        if not self.lifecycle.search_ended_by:
            self._set_total(len(self.search.generations) - 1)
            self.lifecycle.end_search("finish")
        if self.directory.spec.prune:
            await self.prune()
        await self._holdout.name_the_winner(self.in_time)
        self._time.begin_the_test()
        why_no_verdict = await self.in_time(self._holdout.test_the_winner)
        best = self.search.generations[self.store.holdout_tests()[-1].best]
        if self.directory.spec.branch or best.is_pruned:  # No editor's own words are about that.
            with contextlib.suppress(OutOfBudget):
                await self.in_time(partial(describe_the_winner, self._measurer, self._runtime))
        self.lifecycle.finish(why_no_verdict)

    async def prune(self) -> Pruning | None:
        """Take the winner's diff apart, unless that is done, or generation 0 wins."""
        self._reserve.begin_pruning()
        best, _ = await self._holdout.winner(self.in_time)
        if not (winner := unpruned(self.search.generations, best)):
            return None
        done, allowance = self.store.pruning(winner), self.directory.spec.prune_allowance
        if done and done.allowance == allowance and not done.stopped_because:
            return done
        pruner = Pruner(self._measurer, self._reserve, winner, self.in_time)
        self.store.save_pruning(pruning := await pruner.prune(partial(self._add_pruned, winner)))
        return pruning

    async def _add_pruned(self, winner: int, tree: Tree, hypothesis: str) -> Generation:
        """Return the child once it has been judged. An earlier try may have archived it."""
        child = latest_pruned(self.search.generations, winner)
        if not child or child.tree_id != self._objects.write(tree):
            held = self.search.generations[winner].held_improver
            child = replace(await self.child_for_an_editor(winner), given_improver=held)
            child, given = replace(child, is_pruned=True), self._measurer.tree_of(winner)
            child = await self._add(child, given, Proposal(Edit(tree), hypothesis=hypothesis))
        if child.id in self.search.nodes:
            return child
        return await self.in_time(partial(self._take_up, child))

    async def _search_to_its_end(self, proposer: Proposer) -> str:
        """Return what ended it."""
        try:
            await self.in_time(lambda: self._search(proposer))
        except OutOfBudget as spent:
            if 0 not in self.search.nodes:
                raise
            self.progress.say(f"{spent} The search ends here.")
            for generation in self.search.generations:
                if generation.status == "pending":
                    self.progress.say(
                        f"Generation {generation.id} is unfinished. To go on with it, resume the "
                        f"run with a higher {spent.flag}."
                    )
            return spent.cap
        if (setting := self._turns.ended_by) == "ideas":
            self.progress.say("The editor is out of ideas. The search ends here.")
        elif setting:
            value = getattr(self.directory.spec, setting)
            self.progress.say(f"--{setting} {value:g} is reached. The search ends here.")
        return setting or "generations"

    async def _search(self, proposer: Proposer) -> None:
        spec = self.directory.spec
        queue = (n for n in range(spec.generations + 1) if n not in self.search.nodes)

        async def work() -> None:
            for number in queue:
                try:
                    await self.make_generation(number, proposer)
                except OutOfBudget as error:
                    self.progress.leave(number)
                    return await self._turns.abandon(number, error)
                self._stop_if_the_editor_is_broken(number)
                if number not in self.search.nodes:  # The search has ended before it.
                    return

        await gather_or_cancel(work() for _ in range(spec.parallel_children))
        self._turns.raise_if_abandoned()

    def _stop_if_the_editor_is_broken(self, number: int) -> None:
        """A long run would otherwise spend all its generations or its time on the same error."""
        if not 0 < number < self.directory.spec.generations or number % FAILED_EDITS:
            return
        children = self.search.generations[1 : number + 1]
        if len(children) == number and all(child.status == "failed" for child in children):
            raise Stopped(
                f"All {number} edits so far have failed. In the last, {children[-1].reason}\n"
                "Check the editor, or give it more time."
            )

    def _set_total(self, generations: int) -> None:
        self.directory.save_spec(self.directory.spec.changed(generations=generations))

    # For an editor outside the sandbox.

    async def child_for_an_editor(
        self, parent: int | None, shown_rows: Sequence[int] = ()
    ) -> Generation:
        """With no `parent`, the policy picks one. The child has no place until it is told of."""
        generations, finished = self.search.generations, self.search.nodes
        if parent is None:
            parent = await self._turns.pick_among_all()
        if parent not in finished or not generations[parent].summary:
            raise InputError(
                f"Generation {parent} is {generations[parent].status.replace('_', ' ')}, so it "
                "cannot be a parent. Choose one with a score."
            )
        known = next(n for n in range(len(generations) + 1) if n not in finished)
        return Generation(
            len(generations), parent, shown_rows=list(shown_rows), submitted_after=known
        )

    def trial(self, request: ProposalRequest, log: TrialLog) -> Trial:
        return trial_for(self._runtime.evaluator, request, log)

    async def catch_up(self, *, with_submitted: bool) -> list[int]:
        """Judge the children that were scored again, and those whose submission was cut short.

        Return their numbers.
        """
        rescored = max((each.generations for each in rescorings(self.store)), default=0)
        judged = []
        for child in self.search.generations:
            is_wanted = child.id < rescored or (with_submitted and child.is_submitted)
            is_waiting = child.commit_id and child.status == "pending"
            if is_wanted and is_waiting and self._turns.may_begin(child.id):
                with self.lifecycle.working_for_an_editor():
                    judged.append((await self._take_up(child)).id)
        return judged
