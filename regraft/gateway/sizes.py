"""How large a call may turn out, before it is made: a rough guess, and a bound for the budget."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from regraft.gateway.budget import Amount, ReplyRoom, WorstCase
from regraft.gateway.models import Model
from regraft.gateway.pdf import measure_pdf
from regraft.gateway.prompt_cache import asks_for_an_hour
from regraft.gateway.record import Call
from regraft.gateway.roles import META
from regraft.records import Json

BYTES_PER_TOKEN = 3  # on the low side, for where a count has to be guessed
USUAL_IMAGE, PDF_BYTES_PER_TOKEN = 1600, 25  # Both are for guesses too.
PROMPT_OVERHEAD = 600  # tokens that a provider may add, to introduce tools for instance
# Providers scale pictures down, so one has at most this many tokens, however large its file.
IMAGE_TOKENS = {"claude": 5000, "gpt-4o-mini": 50_000, "": 20_000}
PAGE_TOKENS = {"gpt-4o-mini": 50_000, "": 5000}  # for the picture of a PDF's page
DEFLATE_RATIO = 1032  # the most that a PDF's compression can shrink its text by
SHORTEST_ROOM, FIRST_ROOM = 256, 1024  # reply tokens
AMPLE = 4  # times the longest reply so far
REMEMBERED_PROMPTS = 4096


def guess_tokens(request: Json) -> int:
    """Return a rough count of a prompt's tokens, which is the same for every model."""
    messages = request.get("messages", [])
    tokens = _text_bytes(messages, request) // BYTES_PER_TOKEN
    for part in _attachments(messages):
        if part["type"] == "file":
            tokens += max(USUAL_IMAGE, len(part["file"]["file_data"]) // PDF_BYTES_PER_TOKEN)
        else:
            tokens += USUAL_IMAGE
    return tokens


class PromptBound(NamedTuple):
    tokens: int
    continues: bool  # whether the provider has already counted the start of this conversation


class CallSizes:
    """Bounds the calls of one role's model, and learns from what its provider reports."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._counted: dict[tuple[bytes, bytes], int] = {}  # by options and last message
        self._underestimate = {False: 0, True: 0}  # by PromptBound.continues
        self._largest_prompt = self._longest_reply = self._reply_tokens = self._replies = 0

    async def bound_prompt(self, call: Call) -> PromptBound:
        """No tokenizer makes more than one token of a byte, and most make far fewer.

        So in a conversation that goes on, only the new messages are counted in bytes.
        """
        tokens, messages, options = 0, call.request.get("messages", []), call.request
        for length in range(len(messages), 0, -1):
            if counted := self._counted.get((call.options, call.links[length - 1].hash)):
                tokens, messages, options = counted, messages[length:], {}
                break
        continues = tokens > 0
        tokens += _text_bytes(messages, options) + PROMPT_OVERHEAD + self._underestimate[continues]
        for part in _attachments(messages):
            tokens += await self._bound_attachment(part)
        self._largest_prompt = max(self._largest_prompt, tokens)
        return PromptBound(tokens, continues)

    def worst_case(self, prompt_tokens: int, request: Json) -> WorstCase:
        prompt, each = 0.0, 0.0
        if price := self.model.price:
            prompt, each = price.at_most(prompt_tokens, hour_long_cache=asks_for_an_hour(request))
        return WorstCase(Amount(prompt, prompt_tokens), Amount(each, 1).times(request.get("n", 1)))

    def reply_room(self, asked: int) -> ReplyRoom:
        if not self._replies:
            return ReplyRoom(asked, ample=asked, least=min(asked, FIRST_ROOM))
        least = min(asked, max(SHORTEST_ROOM, self._reply_tokens // self._replies))
        if self.model.role == META:  # An edit's calls come one by one, and vary widely.
            return ReplyRoom(asked, ample=asked, least=least)
        return ReplyRoom(asked, self._ample(asked), least)

    def room_for_one_call(self, prompt_bytes: int) -> Amount:
        """Return what must be free for one more call like those so far, or with this much text."""
        prompt = max(self._largest_prompt, prompt_bytes + PROMPT_OVERHEAD)
        return self.worst_case(prompt, {}).with_reply(self._ample(self.model.max_tokens))

    def learn(self, call: Call, prompt_tokens: int, reply_tokens: int) -> None:
        # The reply's hidden reasoning may come back as part of the next prompt.
        self._counted[call.options, call.last_message] = prompt_tokens + reply_tokens
        if len(self._counted) > REMEMBERED_PROMPTS:
            del self._counted[next(iter(self._counted))]
        self._longest_reply = max(self._longest_reply, reply_tokens)
        self._reply_tokens += reply_tokens
        self._replies += 1

    def correct(self, bound: PromptBound, prompt_tokens: int) -> None:
        """A server may put a long prompt of its own before ours. Allow for that from now on."""
        self._underestimate[bound.continues] += max(0, prompt_tokens - bound.tokens)

    def _ample(self, asked: int) -> int:
        return min(asked, max(FIRST_ROOM, AMPLE * self._longest_reply))

    async def _bound_attachment(self, part: Json) -> int:
        if part["type"] != "file":
            return self._for_this_model(IMAGE_TOKENS)
        data, each_page = part["file"]["file_data"], self._for_this_model(PAGE_TOKENS)
        if size := await measure_pdf(data):
            return min(size.pages * each_page + size.text_bytes, self.model.context)
        return min(each_page + len(data) * DEFLATE_RATIO, self.model.context)

    def _for_this_model(self, table: dict[str, int]) -> int:
        name = self.model.base_model or self.model.name
        return next(tokens for family, tokens in table.items() if family in name)


def _attachments(messages: list[Json]) -> Iterator[Json]:
    for message in messages:
        if isinstance(message["content"], list):
            yield from (part for part in message["content"] if part["type"] != "text")


def _text_bytes(messages: list[Json], request: Json) -> int:
    """Count the bytes of the whole request, less the data of images and PDFs."""
    options = {name: value for name, value in request.items() if name != "messages"}
    size = len(json.dumps([messages, options], ensure_ascii=False).encode())
    for part in _attachments(messages):
        size -= len(part["file"]["file_data"] if "file" in part else part["image_url"]["url"])
    return size
