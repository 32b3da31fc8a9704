"""The gateway's HTTP routes, as a sandbox sees them."""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from urllib.parse import unquote

from regraft.gateway.dialects import DIALECTS, gemini
from regraft.gateway.dialects.base import Dialect, event_stream
from regraft.gateway.embeddings import embedding_reply
from regraft.gateway.request import Refusal, allowed_request, json_response, parse_json
from regraft.gateway.sizes import guess_tokens
from regraft.gateway.step import Step
from regraft.records import Json

Response = tuple[int, str, bytes]

EMBEDDINGS, MODELS = "/v1/embeddings", "/v1/models"
GEMINI = re.compile(
    r"/v1(?:beta|alpha)?/models/(.+):"
    r"(generateContent|streamGenerateContent|countTokens|embedContent|batchEmbedContents)"
)
# Each of these takes the same body as the route that it counts for.
COUNTERS = {
    "/v1/messages/count_tokens": "/v1/messages",
    "/v1/responses/input_tokens": "/v1/responses",
}


def handler_of(step: Step) -> Callable[[str, bytes], Awaitable[Response]]:
    """Return what serves the HTTP requests that a sandbox makes as this step."""
    return partial(serve, step)


async def serve(step: Step, path: str, body: bytes) -> Response:
    try:
        return await _route(step, path.partition("?")[0], body)
    except Refusal as refusal:
        if refusal.code != "host_blocked":  # Those have a list of their own.
            step.gateway.notices.add("refused", str(refusal))
        return refusal.response()


async def _route(step: Step, route: str, body: bytes) -> Response:
    if route == "proxy":
        return json_response(await step.fetch(parse_json(body)))
    if route in DIALECTS:
        return await _complete(step, parse_json(body), DIALECTS[route])
    if named := GEMINI.fullmatch(unquote(route)):
        return await _for_gemini(step, parse_json(body) | {"model": named[1]}, named[2])
    if route in COUNTERS:
        request = _translated(DIALECTS[COUNTERS[route]].to_chat, parse_json(body))
        step.model_called(request.get("model"))
        tokens = guess_tokens(allowed_request(request))
        return json_response({"object": "response.input_tokens", "input_tokens": tokens})
    if route == EMBEDDINGS:
        asked = parse_json(body)
        return json_response(embedding_reply(await step.embed(asked), asked))
    if route == MODELS or route.startswith(f"{MODELS}/"):
        return json_response(_models(step, unquote(route.removeprefix(MODELS).strip("/"))))
    served = ", ".join([*DIALECTS, *COUNTERS, EMBEDDINGS, MODELS, "Gemini's models/NAME:METHOD"])
    raise Refusal(
        "unknown_route", f"regraft's gateway does not serve {route[:80]}, only {served}.", 404
    )


async def _complete(step: Step, asked: Json, dialect: Dialect) -> Response:
    reply = dialect.reply(await step.complete(_translated(dialect.to_chat, asked)), asked)
    if asked.get("stream"):
        return 200, "text/event-stream", event_stream(dialect.events(reply))
    return json_response(reply)


async def _for_gemini(step: Step, asked: Json, method: str) -> Response:
    if method.endswith("enerateContent"):
        return await _complete(
            step, asked | {"stream": method.startswith("stream")}, gemini.DIALECT
        )
    if method == "countTokens":
        step.model_called(asked["model"])
        request = allowed_request(_translated(gemini.to_chat, asked))
        return json_response({"totalTokens": guess_tokens(request)})
    request = _translated(gemini.to_embedding_request, asked)
    vectors = embedding_reply(await step.embed(request), request)["data"]
    found = [{"values": each["embedding"]} for each in vectors]
    return json_response({"embeddings": found} if "requests" in asked else {"embedding": found[0]})


def _translated(translate: Callable[[Json], Json], asked: Json) -> Json:
    try:
        return translate(asked)
    except (LookupError, TypeError, AttributeError) as error:
        raise Refusal("invalid_request", f"Not a request that is served: {error!r:.100}") from None


def _models(step: Step, wanted: str) -> Json:
    """Return all models, or the `wanted` one, with both OpenAI's and Anthropic's fields."""
    entries = [
        {"id": name, "object": "model", "created": 0, "owned_by": model.provider}
        | {"type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z"}
        for name, model in step.allowed_models().items()
    ]
    names = list(step.allowed_models())
    if not wanted:
        ends = {"first_id": names[0], "last_id": names[-1], "has_more": False}
        return {"object": "list", "data": entries, **ends}
    for name, entry in zip(names, entries, strict=True):
        if wanted in (name, name.partition("/")[2]):
            return entry
    raise Refusal("model_not_found", f"The models are {', '.join(names)}, not {wanted:.80}.", 404)
