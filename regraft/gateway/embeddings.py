"""OpenAI's embeddings API: what a request may hold, the call itself, and the reply."""

import asyncio
import base64
import re
import struct
from typing import Any, Literal

from pydantic import Field

from regraft.errors import InputError, Outage
from regraft.gateway.failures import Failure
from regraft.gateway.local.server import LocalServer, require_llama_cpp
from regraft.gateway.models import Model
from regraft.gateway.prices import Tokens
from regraft.gateway.provider import cost_of, failure_of, local_arguments
from regraft.gateway.replies import Answer, reported_tokens
from regraft.gateway.request import Allowed, Refusal, checked
from regraft.gateway.sizes import guess_tokens
from regraft.gateway.trace import TracedCall
from regraft.records import Json

MOST_TEXTS = 2048  # in one request, as at OpenAI
# For some providers, litellm takes such a text for a file, and has it fetched with the user's key.
FILE_REFERENCE = re.compile(r"files/|gs://|s3://|data:.*;base64,|https://\S*googleapis\.com/", re.S)
ADVICE = "Name one that works with --embedding-model."


class _Request(Allowed):
    input: list[str] | list[list[int]] = Field(min_length=1, max_length=MOST_TEXTS)
    dimensions: int | None = Field(default=None, gt=0)
    encoding_format: Literal["float", "base64"] | None = None


def allowed_embedding_request(asked: Json, model: Model) -> Json:
    texts = asked.get("input")
    if isinstance(texts, str) or (isinstance(texts, list) and texts and type(texts[0]) is int):
        texts = [texts]
    request = checked(_Request, asked | {"input": texts})
    request.pop("encoding_format", None)  # It concerns the reply only.
    if model.provider not in ("openai", "azure"):
        if not isinstance(request["input"][0], str):
            raise Refusal("invalid_request", f"{model.name} takes text, not OpenAI's tokens.")
        if not model.is_local and any(map(FILE_REFERENCE.match, request["input"])):
            advice = "Put a word before a text that begins as a file's address does."
            raise Refusal("invalid_request", f"{model.name} embeds no files here. {advice}")
    if "dimensions" in request and model.is_local:
        raise Refusal("invalid_request", f"{model.name} does not support dimensions.")
    return {"model": model.name, **request}


def embedding_reply(recorded: Json, asked: Json) -> Json:
    vectors = recorded["vectors"]
    if asked.get("encoding_format") != "base64":
        vectors = map(_unpacked, vectors)
    tokens = recorded["prompt_tokens"]
    return {
        "object": "list",
        "model": asked["model"],
        "data": [
            {"object": "embedding", "index": n, "embedding": v} for n, v in enumerate(vectors)
        ],
        "usage": {"prompt_tokens": tokens, "total_tokens": tokens},
    }


class EmbeddingProvider:
    """Most runs never embed, so a model that is not there is a refusal, and stops no run."""

    def __init__(self, model: Model, timeout: float, server: LocalServer | None) -> None:
        self.model, self.timeout, self.server = model, timeout, server

    async def complete(self, request: Json, seed: int) -> Answer | Failure:
        arguments = request | {"max_retries": 0, "timeout": self.timeout + 5}
        if self.server:
            try:
                require_llama_cpp()
            except InputError:
                problem = "The local embedding model needs regraft's `local` extra. Install it."
                advice = "Or name another with --embedding-model."
                return Failure("request", f"{problem} {advice}", is_certain=True)
            try:
                arguments |= await local_arguments(self.server)
            except InputError as error:
                raise Outage(str(error)) from None
        trace, is_priced = TracedCall(), self.model.is_priced_by_litellm
        try:
            async with asyncio.timeout(self.timeout):
                response = await trace.make("aembedding", arguments, is_priced=is_priced)
            return self._answer(request, response)
        except TimeoutError:
            return Failure("lost", f"No reply within {self.timeout:g} s.")
        except Exception as error:
            failure = failure_of(error, trace, self.model, request)
        if failure.kind == "model":
            problem = f"The provider has no model {self.model.name}."
            return Failure("request", f"{problem} {ADVICE}", is_certain=True)
        return failure

    def _answer(self, request: Json, response: Any) -> Answer:
        items = sorted(response.data, key=lambda item: item["index"])
        if len(items) != len(request["input"]):
            raise ValueError(f"The reply has {len(items)} vectors for {len(request['input'])}.")
        usage = response.usage.model_dump(warnings=False) if response.usage else {}
        tokens = reported_tokens(usage) or Tokens(guess_tokens(request), 0)
        vectors = [_packed(item["embedding"]) for item in items]
        body = {"vectors": vectors, "prompt_tokens": tokens.prompt, "reply_tokens": 0}
        return Answer(body, tokens, cost_of(self.model, request, tokens))


def _packed(vector: list[float] | str) -> str:
    """Pack the vector as OpenAI's base64, which is a quarter of the size of JSON's numbers."""
    if isinstance(vector, str):
        return vector
    return base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()


def _unpacked(packed: str) -> list[float]:
    return [value for (value,) in struct.iter_unpack("<f", base64.b64decode(packed))]
