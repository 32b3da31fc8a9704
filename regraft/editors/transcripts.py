"""Store a tool's sessions beside the gateway's calls, and put a question to it once."""

from functools import partial

from regraft.editors.programs import Job
from regraft.editors.tool import CodingTool, Order, Session
from regraft.editors.workplace import workplace
from regraft.files.tree import Tree
from regraft.gateway.record import Call, Exchange, Record, Reply
from regraft.records import Json, Usage

OPTIONS = {"model": "a coding tool"}
TIME_TO_ANSWER = 1200  # seconds


def as_exchange(session: Session) -> Exchange:
    report = session.report
    body: Json = {"message": {"role": "assistant", "content": report.answer}}
    turns = [{"role": "user", "content": session.prompt}, *report.turns]
    if report.failure:
        turns += [body["message"]] if report.answer not in ("", report.failure) else []
        body = {"error": {"code": "editor", "message": report.failure}}
    return Exchange(turns, Reply(report.tokens, report.cost, session.seconds, 200, body), OPTIONS)


def store(record: Record, generation: int, step: str, session: Session) -> None:
    """The user's plan has paid for it, so it counts against no budget of regraft's."""
    messages, reply, options = as_exchange(session)
    call = Call(generation, step, options | {"messages": messages})
    record.settle(record.open(call, reply.tokens, reply.cost, paid=False), reply)


def reported_usage(record: Record) -> Usage:
    """Each session counts as a call."""
    return record.used_with(OPTIONS)


async def ask(
    tool: CodingTool, record: Record, generation: int, step: str, job: Job, prompt: str, files: Tree
) -> list[Exchange]:
    """Return the step's exchanges, with the answer last. Whatever it writes is dropped."""
    earlier = record.exchanges(generation, step)
    if not earlier or "error" in earlier[-1].reply.body:
        with workplace(tool.owner, files) as place:
            keep = partial(store, record, generation, step)
            await tool.work(Order(job, prompt, place, keep, TIME_TO_ANSWER))
    return record.exchanges(generation, step)
