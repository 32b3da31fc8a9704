"""OpenRouter's chat API, in front of one Claude model and one Gemini model."""

from tests.providers import anthropic, gemini
from tests.providers.base import Charge, Provider, Rejection, Reply, new_id, sign, verify
from tests.providers.chat import read_chat, write_chat
from tests.providers.prompt import CacheUse, Prompt, lifetime
from tests.scripted import Json

CLAUDE, GEMINI = "anthropic/claude-sonnet-5.5", "google/gemini-3.8-flash"
MODELS = {CLAUDE: anthropic.MODELS["claude-sonnet-5-5"], GEMINI: gemini.MODELS["gemini-3.8-flash"]}


class OpenRouter(Provider):
    """Like the real one, it ignores the parameters that a model does not take."""

    @property
    def environment(self) -> dict[str, str]:
        return {"OPENROUTER_API_KEY": self.key, "OPENROUTER_API_BASE": f"{self.url}/api/v1"}

    def error_body(self, rejection: Rejection) -> Json:
        return {"error": {"code": rejection.status, "message": rejection.message}}

    def read(self, path: str, request: Json) -> Prompt:
        if request["headers"].get("authorization") != f"Bearer {self.key}":
            raise Rejection("User not found.", 401)
        if not path.endswith("/chat/completions"):
            raise Rejection("Not Found", 404)
        name = request["model"]
        if not (model := MODELS.get(name)):
            raise Rejection(f"No endpoints found for {name}.", 404)
        limit = (
            request.get("max_completion_tokens") or request.get("max_tokens") or model.max_output
        )
        if not 1 <= limit <= model.max_output:
            raise Rejection(f"max_tokens: {limit} is outside the range 1 to {model.max_output}.")
        prompt = Prompt(name, model, request, limit, thinks=True, automatic_cache=name == GEMINI)
        read_chat(prompt, cache_control=name == CLAUDE)
        if prompt.tokens > model.max_input:
            raise Rejection(
                f"This endpoint's maximum context length is {model.max_input} tokens. However, "
                f"you requested about {prompt.tokens} tokens."
            )
        if name == CLAUDE:
            self._check_claude(prompt)
        else:
            _check_gemini(prompt)
        return prompt

    def _check_claude(self, prompt: Prompt) -> None:
        if mark := lifetime(prompt.request.get("cache_control")):
            prompt.blocks[-1].mark = mark
        anthropic.check_marks(prompt)
        for message in prompt.request["messages"]:
            details = message.get("reasoning_details") or []
            if not all(verify(detail["signature"], detail["text"]) for detail in details):
                raise Rejection("Invalid `signature` in `thinking` block")
            call_ids = {call["id"] for call in message.get("tool_calls") or []}
            if not details and call_ids & self._reasoned_calls:
                prompt.reasoning_lost = True

    def write(self, prompt: Prompt, replies: list[Reply], charge: Charge, use: CacheUse) -> Json:
        body = write_chat(prompt, replies, charge)
        body["usage"]["cost"] = charge.dollars
        message = body["choices"][0]["message"]
        calls = message.get("tool_calls", [])
        if prompt.name == GEMINI and calls:
            calls[0]["extra_content"] = {"google": {"thought_signature": sign(new_id(""))}}
        if prompt.name == CLAUDE and replies[0].thinking:
            text = "I should work out the next step."
            detail = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
            signature = sign(new_id(""), text)
            message["reasoning"] = text
            message["reasoning_details"] = [detail | {"text": text, "signature": signature}]
            self._reasoned_calls.update(call["id"] for call in calls)
        return body


def _check_gemini(prompt: Prompt) -> None:
    for message in prompt.request["messages"]:
        for call in (message.get("tool_calls") or [])[:1]:
            signature = (call.get("extra_content") or {}).get("google", {}).get("thought_signature")
            if not signature:
                raise Rejection(gemini.MISSING_SIGNATURE)
            if signature in gemini.SKIP_SIGNATURES:
                prompt.reasoning_lost = True
            elif not verify(signature):
                raise Rejection("Corrupted thought signature.")
