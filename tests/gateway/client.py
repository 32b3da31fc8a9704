"""A gateway with one task model and no sandbox, for tests that call it directly."""

import asyncio
import json
import sqlite3
from itertools import chain, repeat

from regraft.gateway.gateway import Gateway
from regraft.gateway.models import describe_model
from regraft.gateway.notices import Notices
from regraft.gateway.record import Record
from regraft.gateway.roles import EMBEDDING, TASK
from regraft.gateway.routes import serve
from regraft.gateway.services import Services
from regraft.gateway.step import Step
from regraft.settings.spec import RunSpec

TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "bash",
            "parameters": {"type": "object", "properties": {"command": {"type": "string"}}},
        },
    }
]
HELLO = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]


class Client:
    def __init__(self, model="openai/x", **settings):
        self.model, self.settings = model, RunSpec(**settings)
        self.record = Record(sqlite3.connect(":memory:"))
        self.record.create_tables()

    def run(self, work):
        names = {TASK: self.model, EMBEDDING: self.settings.embedding_model}
        models = {r: describe_model(name, r, self.settings) for r, name in names.items() if name}
        self.said = []
        services = Services(self.settings.project, print)
        notices = Notices(self.said.append, lambda _: None, [])
        self.gateway = Gateway(self.record, self.settings, models, services, notices)
        self.gateway.connect(print)
        self.step = Step(self.gateway, "task", 0, "step", 5)

        async def main():
            try:
                return await work()
            finally:
                await self.gateway.close()

        return asyncio.run(main())

    def complete(self, messages=HELLO, step=None, **options):
        return (step or self.step).complete({"model": self.model, "messages": messages, **options})

    def ask(self, **options):
        return self.run(lambda: self.complete(**options))

    def post(self, path, **body):
        """The status and the JSON of one HTTP request."""
        content = json.dumps({"model": self.model, **body}).encode()
        status, _, reply = self.run(lambda: serve(self.step, path, content))
        return status, json.loads(reply)

    def tool_round_trip(self):
        async def work():
            reply = (await self.complete(tools=TOOLS, temperature=0))["message"]
            results = [
                {"role": "tool", "tool_call_id": call["id"], "content": "files"}
                for call in reply["tool_calls"]
            ]
            await self.complete([*HELLO, reply, *results], tools=TOOLS, temperature=0)
            return reply

        return self.run(work)


def in_turn(endpoint, *replies):
    remaining = chain(replies, repeat(replies[-1]))
    endpoint.script = lambda _: next(remaining)
