"""The record of every model call, in run.db.

A message is stored once, as a link in a chain of hashes, however many requests repeat it.
A call is noted at its worst case before it is sent, and settled when its reply is stored.
"""

import hashlib
import json
import sqlite3
from typing import Any, NamedTuple

from regraft.gateway.budget import Amount
from regraft.gateway.prompt_cache import without_marks
from regraft.records import Json, Usage

SCHEMA = """
CREATE TABLE IF NOT EXISTS messages (hash BLOB PRIMARY KEY, previous BLOB, body TEXT);
CREATE TABLE IF NOT EXISTS calls (
    id INTEGER PRIMARY KEY, generation INTEGER, step TEXT, digest BLOB, last_message BLOB,
    options BLOB, paid INTEGER, tokens INTEGER, cost REAL, seconds REAL, status INTEGER, reply TEXT
);
CREATE INDEX IF NOT EXISTS calls_by_request ON calls (digest, generation);
CREATE INDEX IF NOT EXISTS calls_by_step ON calls (generation, step);
"""
SET_ASIDE = "UPDATE calls SET digest = NULL, step = step || '/set-aside'"

# What calls are for, by the first word of their step's name. See `Record.spent_by_purpose`.
PURPOSES = {
    "hello": "editing",
    "meta": "editing",
    "train": "training",
    "trial": "training",
    "build": "training",
    "check": "validation",
    "val": "validation",
    "test": "test",
    "judge": "judge",
    "review": "review",
    "embedding": "embedding",
}


class Reply(NamedTuple):
    tokens: int
    cost: float | None
    seconds: float
    status: int
    body: Json


class Link(NamedTuple):
    """A message, or a request's options, as it is stored."""

    hash: bytes
    previous: bytes
    body: str


class Call:
    """A request, and where it belongs. Equal requests in one step differ by their `digest`."""

    def __init__(self, generation: int, step: str, request: Json) -> None:
        self.generation, self.step, self.request = generation, step, request
        request = without_marks(request)
        options = json.dumps({k: v for k, v in request.items() if k != "messages"})
        self.links: list[Link] = []
        previous = b""
        for body in map(json.dumps, request.get("messages", [])):
            self.links.append(Link(_hash(previous, body), previous, body))
            previous = self.links[-1].hash
        self.last_message, self.options = previous, _hash(b"", options)
        self.links.append(Link(self.options, b"", options))
        # A trial on a training row shares the replies that any generation got on that row.
        task = step.replace("trial/train/", "train/")
        self.digest = _hash(self.last_message + self.options, task)

    @property
    def serves_an_edit(self) -> bool:
        """Say whether it prepares or makes a child, as opposed to scoring one."""
        work = self.step.removeprefix("judge/").removeprefix("embedding/")
        return work.partition("/")[0] in ("meta", "train", "trial")

    def count_as_repeat(self, earlier: int) -> None:
        self.digest = _hash(self.digest, str(earlier))


class Exchange(NamedTuple):
    messages: list[Json]  # those that the step had not sent or received before
    reply: Reply
    options: Json


class Record:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db

    def create_tables(self) -> None:
        self.db.executescript(SCHEMA)

    def find(self, call: Call, *, in_any_generation: bool = False) -> Reply | None:
        where = "" if in_any_generation else "AND generation = :generation AND step = :step"
        found = self.db.execute(
            "SELECT tokens, cost, seconds, status, reply FROM calls "
            f"WHERE digest = :digest AND reply IS NOT NULL {where} ORDER BY generation LIMIT 1",
            {"digest": call.digest, "generation": call.generation, "step": call.step},
        ).fetchone()
        return found and _reply(found)

    def open(self, call: Call, tokens: int, cost: float | None, *, paid: bool = True) -> int:
        place = (call.generation, call.step, call.digest, call.last_message, call.options)
        with self.db:
            self.db.executemany("INSERT OR IGNORE INTO messages VALUES (?, ?, ?)", call.links)
            inserted = self.db.execute(
                "INSERT INTO calls VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL, NULL)",
                (*place, paid, tokens, cost),
            )
        return inserted.lastrowid or 0

    def settle(self, number: int, reply: Reply) -> None:
        with self.db:
            self.db.execute(
                "UPDATE calls SET tokens = ?, cost = ?, seconds = ?, status = ?, reply = ? "
                "WHERE id = ?",
                (*reply[:-1], json.dumps(reply.body), number),
            )

    def add_earlier(self, spent: Usage) -> None:
        """Count what was spent before there was a record. It stands as one call."""
        if spent.calls:
            number = self.open(Call(0, "check/listing", {}), spent.tokens, spent.cost)
            self.discard(
                number, Reply(spent.tokens, spent.cost, 0, 200, {}), "It was not recorded."
            )

    def discard(self, number: int, reply: Reply, reason: str) -> None:
        """Settle a call that was billed, but whose reply must never answer a request."""
        body = json.dumps({"error": {"code": "discarded", "message": reason}})
        with self.db:
            self.db.execute(
                "UPDATE calls SET digest = NULL, tokens = ?, cost = ?, seconds = ?, status = 200, "
                "reply = ? WHERE id = ?",
                (reply.tokens, reply.cost, reply.seconds, body, number),
            )

    def set_aside(self, generation: int, step: str) -> None:
        """Keep a step's calls for the bill alone, so that doing it again gets fresh replies."""
        with self.db:
            self.db.execute(f"{SET_ASIDE} WHERE generation = ? AND step = ?", [generation, step])

    def last_call(self) -> int:
        return int(self.db.execute("SELECT coalesce(max(id), 0) FROM calls").fetchone()[0])

    def set_aside_after(self, number: int) -> None:
        with self.db:
            self.db.execute(f"{SET_ASIDE} WHERE id > ?", [number])

    def cancel(self, number: int) -> None:
        with self.db:
            self.db.execute("DELETE FROM calls WHERE id = ?", [number])

    def spent(self, generation: int | None = None, *, with_test: bool = True) -> Usage:
        """Return what was paid for, by the whole run or by one generation."""
        where = "" if generation is None else "AND generation = :generation"
        where += "" if with_test else " AND step NOT GLOB '*test/*'"
        calls, tokens, cost, priced = self.db.execute(
            "SELECT count(*), total(tokens), total(cost), count(cost) FROM calls "
            f"WHERE paid AND status = 200 {where}",
            {"generation": generation},
        ).fetchone()
        return Usage(calls, int(tokens), round(cost, 10) if priced == calls else None)

    def spent_by_purpose(self) -> dict[str, Usage]:
        """Return the whole run's spend. The meta agent's trials count as training rows."""
        spent = dict.fromkeys(PURPOSES.values(), Usage())
        for word, calls, tokens, cost, priced in self.db.execute(
            "SELECT substr(step, 1, instr(step || '/', '/') - 1) AS word, count(*), total(tokens), "
            "total(cost), count(cost) FROM calls WHERE paid AND status = 200 GROUP BY word"
        ):
            purpose = PURPOSES.get(word, "editing")
            usage = Usage(calls, int(tokens), round(cost, 10) if priced == calls else None)
            spent[purpose] = spent[purpose].plus(usage)
        return spent

    def spent_on(self, generation: int, step: str) -> Amount:
        query = "SELECT total(cost), total(tokens) FROM calls WHERE generation = ? AND step = ?"
        return Amount(*self.db.execute(query, [generation, step]).fetchone())

    def used_with(self, options: Json) -> Usage:
        """Return what the calls with just these options used, whoever paid."""
        calls, tokens, cost = self.db.execute(
            "SELECT count(*), total(tokens), sum(cost) FROM calls WHERE options = ?",
            [Call(0, "", options).options],
        ).fetchone()
        return Usage(calls, int(tokens), cost)

    def unconfirmed(self) -> Amount:
        """Return the worst case of the calls that were sent and never answered."""
        query = "SELECT total(cost), total(tokens) FROM calls WHERE reply IS NULL AND paid"
        return Amount(*self.db.execute(query).fetchone())

    def mean_cost(self, step_prefix: str) -> Amount:
        """Return the mean cost of a call by generation 0 in the steps whose names begin so."""
        found = self.db.execute(
            "SELECT avg(cost), avg(tokens) FROM calls "
            "WHERE generation = 0 AND step GLOB ? AND status = 200",
            [f"{step_prefix}*"],
        )
        return Amount(*(mean or 0 for mean in found.fetchone()))

    def exchanges(self, generation: int, step: str) -> list[Exchange]:
        found = self.db.execute(
            "SELECT last_message, options, tokens, cost, seconds, status, reply FROM calls "
            "WHERE generation = ? AND step = ? AND reply IS NOT NULL ORDER BY id",
            [generation, step],
        ).fetchall()
        exchanges, seen, last_reply = [], {b""}, None
        for link, options, *fields in found:
            messages = []
            while link not in seen:
                seen.add(link)
                link, message = self._message(link)
                messages.append(message)
            if messages and _same_turn(messages[-1], last_reply):
                messages.pop()
            exchanges.append(Exchange(messages[::-1], _reply(fields), self._message(options)[1]))
            last_reply = exchanges[-1].reply.body.get("message")
        return exchanges

    def _message(self, link: bytes) -> tuple[bytes, Json]:
        found = self.db.execute("SELECT previous, body FROM messages WHERE hash = ?", [link])
        if not (row := found.fetchone()):
            raise sqlite3.DatabaseError("a recorded message is missing")
        return row[0], json.loads(row[1])


def _same_turn(message: Json, reply: Json | None) -> bool:
    def essentials(turn: Json) -> object:
        return turn["role"], turn["content"] or "", [c["id"] for c in turn.get("tool_calls", [])]

    return reply is not None and essentials(message) == essentials(reply)


def _reply(fields: Any) -> Reply:
    return Reply._make((*fields[:-1], json.loads(fields[-1])))


def _hash(previous: bytes, body: str) -> bytes:
    return hashlib.sha256(previous + body.encode()).digest()[:16]
