"""`regraft agent ask`: recall, classify, route, run the parts, merge, and store."""

import asyncio
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel, Field, create_model

from regraft.errors import InputError, RegraftError, Stopped
from regraft.execution.concurrency import gather_or_cancel
from regraft.files.tree import Tree
from regraft.studio import coded, tags
from regraft.studio.coded import BaseSpecialist, Context
from regraft.studio.handouts import recollection, room_in, with_files
from regraft.studio.library import GENERATOR, Library
from regraft.studio.prompter import PROMPTS
from regraft.studio.router import Bid, Thread, Turn, Weights, bids
from regraft.studio.session import StudioSession
from regraft.studio.specialist import Specialist, as_tags

MOST_PARTS = 8
DEFAULT_THREAD = "default"

Roster = dict[str, Specialist | BaseSpecialist]


@dataclass
class Part:
    request: str
    tags: list[str] = field(default_factory=list)
    after: list[int] = field(default_factory=list)  # earlier parts, from 0
    bids: list[Bid] = field(default_factory=list)
    specialist: str | None = None
    tool_calls: list[str] = field(default_factory=list)
    answer: str | None = None
    failure: str | None = None


def roster(library: Library, say: Callable[[str], None]) -> Roster:
    """Who can be asked. Among equals the first wins: the user's own, then code, then ours."""
    configs = [each for each in library.all(say) if each.name != GENERATOR]
    own: list[Specialist | BaseSpecialist] = [each for each in configs if library.is_own(each.name)]
    everyone: Roster = {}
    for each in [*own, *coded.installed(say), *configs]:
        everyone.setdefault(each.name, each)
    return everyone


class Conductor:
    def __init__(self, studio: StudioSession, files: Tree, thread: str | None) -> None:
        self.studio, self.library, self.files = studio, studio.library, files
        self.roster = roster(self.library, studio.progress.say)
        self.weights = Weights.of(self.library.folder)
        self.thread = Thread(self.library.folder, thread or DEFAULT_THREAD)
        self.continuing = bool(thread)

    async def ask(self, request: str, chosen: str | None) -> tuple[str, list[Part]]:
        digest = _digest(self.files)
        turns = self.thread.recall(request, digest, self.continuing)
        new = len(request) + sum(len(file.data) for file in self.files.values())
        room = (room_in(self.studio.task_model) - new) // 2  # The rest is for instructions.
        recalled = recollection(turns, room, self.studio.progress.say)
        parts = (
            [Part(request, specialist=chosen)] if chosen else await self.route(request, recalled)
        )
        # A model has reworded the parts, and may have left some of the user's text out of them.
        whole = f"The whole request, of which you do only the part below: {request}"
        around = (recalled, whole if len(parts) > 1 else "")
        done = [asyncio.Event() for _ in parts]

        async def work(number: int) -> None:
            for earlier in parts[number].after:
                await done[earlier].wait()
            await self._run(parts[number], [parts[n] for n in parts[number].after], around)
            done[number].set()

        await gather_or_cancel(map(work, range(len(parts))))
        if not (answered := [part for part in parts if part.answer is not None]):
            return "", parts
        answer = str(parts[0].answer) if len(parts) == 1 else await self._merge(request, answered)
        names = [str(part.specialist) for part in answered]
        with self.library.repository.locked():
            self.thread.add(Turn(request=request, answer=answer, specialists=names, files=digest))
        return answer, parts

    async def route(self, request: str, recalled: str = "") -> list[Part]:
        able: dict[str, Sequence[str]] = {
            name: as_tags(list(each.capabilities)) for name, each in self.roster.items()
        }
        known = self.studio.model.guidance.tags_to_offer(list(able.values()))
        handed = f"\nFiles: {', '.join(self.files)}" if self.files else ""
        text = f"{recalled}\nRequest: {request}{handed}".strip()
        plan: Any = await self.studio.model.fill_in(
            _plan_form(known), "classify", text, tags=tags.explained(known)
        )
        if len(plan.parts) > MOST_PARTS:
            raise RegraftError(
                f"The request holds {len(plan.parts)} jobs, and {MOST_PARTS} is the most. "
                "Split it, or give all of it to one specialist with --agent."
            )
        parts = []
        for number, planned in enumerate(plan.parts):
            after = sorted({n - 1 for n in planned.after if 1 <= n <= number})
            part = Part(planned.request if len(plan.parts) > 1 else request, planned.tags, after)
            part.bids = bids(part.tags, able, self.thread.turns, self.library.rating, self.weights)
            part.specialist = part.bids[0].name if part.bids else None
            parts.append(part)
        return parts

    async def _merge(self, request: str, parts: list[Part]) -> str:
        listed = "\n\n".join(f"{part.request}\n{part.answer}" for part in parts)
        if len(parts) == 1:
            return listed
        text = f"Request: {request}\n\n{listed}"
        return await self.studio.model.chat(PROMPTS["merge"], text, temperature=0) or listed

    async def _run(self, part: Part, needed: list[Part], around: tuple[str, str]) -> None:
        """`around` are the texts that go before and after the results that it needs."""
        if not part.specialist:
            part.failure = "no specialist fits it"
        elif any(other.answer is None for other in needed):
            part.failure = "it needs the result of a part that failed"
        else:
            results = [f"Result of {other.request!r}: {other.answer}" for other in needed]
            try:
                earlier = "\n".join([around[0], *results, around[1]]).strip()
                part.answer = await self._execute(part, earlier)
            except (Stopped, InputError):
                raise
            except Exception as error:  # A specialist in code may raise anything.
                part.failure = (
                    str(error) if isinstance(error, RegraftError | ValueError) else repr(error)
                )

    async def _execute(self, part: Part, earlier: str) -> str:
        specialist = self.roster[str(part.specialist)]
        if isinstance(specialist, BaseSpecialist):

            async def use_tool(tool: str, argument: str) -> str:
                part.tool_calls.append(f"{tool} {argument}")
                return await self.studio.use_tool(tool, argument, self.files)

            contents = {path: file.data for path, file in self.files.items()}
            context = Context(
                contents, earlier, partial(self.studio.model.chat, temperature=0), use_tool
            )
            return str(await specialist.execute(part.request, context))
        model, say = self.studio.task_model, self.studio.progress.say
        text = with_files(specialist, model, (earlier, part.request), self.files, say)
        answer, part.tool_calls = await self.studio.answer(specialist, text, self.files)
        return answer


def _digest(files: Tree) -> str:
    return " ".join(hashlib.sha256(files[path].data).hexdigest()[:16] for path in sorted(files))


def _plan_form(known: list[str]) -> type[BaseModel]:
    tag: Any = Literal[(*known, "other")]
    part: Any = create_model(
        "Part", tags=(list[tag], Field(min_length=1)), request=(str, ...), after=(list[int], ...)
    )
    return create_model("Plan", parts=(list[part], Field(min_length=1)))
