"""What a model's tokens cost, from litellm's list or from the user's `prices`."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from regraft.records import Json
from regraft.settings.spec import Price

# Anthropic charges these multiples of the input price for writing to its prompt cache.
CACHE_WRITE, HOUR_LONG_CACHE_WRITE = 1.25, 2.0
LONG_PROMPT_KEY = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


class Tokens(NamedTuple):
    """What one call used. `prompt` includes the tokens read from and written to a cache."""

    prompt: int
    reply: int
    cached: int = 0
    written: int = 0


class Rates(NamedTuple):
    """US dollars for one token."""

    input: float
    output: float
    cached: float
    cache_write: float


@dataclass(frozen=True)
class Pricing:
    tiers: dict[int, Rates]  # Each holds for prompts of more than that many tokens.
    per_call: float = 0.0
    regional_uplift: float = 1.0  # Some providers charge more at their regional addresses.

    def cost(self, tokens: Tokens, *, hour_long_cache: bool = False) -> float:
        rates = self._rates(tokens.prompt, hour_long_cache)
        plain = max(0, tokens.prompt - tokens.cached - tokens.written)
        return (
            self.per_call
            + plain * rates.input
            + tokens.cached * rates.cached
            + tokens.written * rates.cache_write
            + tokens.reply * rates.output
        )

    def at_most(self, prompt_tokens: int, *, hour_long_cache: bool = False) -> tuple[float, float]:
        """Return the most that such a prompt can cost, and the most for each token of its reply."""
        rates = self._rates(prompt_tokens, hour_long_cache)
        prompt = self.per_call + prompt_tokens * max(rates.input, rates.cached, rates.cache_write)
        return prompt * self.regional_uplift, rates.output * self.regional_uplift

    def _rates(self, prompt_tokens: int, hour_long_cache: bool) -> Rates:
        rates = self.tiers[max((t for t in self.tiers if t < prompt_tokens), default=0)]
        if hour_long_cache:
            return rates._replace(cache_write=HOUR_LONG_CACHE_WRITE * rates.input)
        return rates


FREE = Pricing({0: Rates(0.0, 0.0, 0.0, 0.0)})


def given_pricing(price: Price, *, is_claude: bool) -> Pricing:
    usual_write = price.input * CACHE_WRITE if is_claude else price.input
    cached = price.input if price.cached is None else price.cached
    write = usual_write if price.cache_write is None else price.cache_write
    return Pricing({0: Rates(price.input / 1e6, price.output / 1e6, cached / 1e6, write / 1e6)})


def listed_pricing(entry: Json) -> Pricing | None:
    """Only the standard tier counts. The gateway never asks for priority, batches or the like."""
    tiers = {0: _listed_rates(entry, "")}
    for found in filter(None, map(LONG_PROMPT_KEY.fullmatch, entry)):
        tiers[1000 * int(found[2])] = _listed_rates(entry, found[1])
    for tier in entry.get("tiered_pricing", []):
        tiers[int(tier.get("range", [0])[0])] = _listed_rates(tier, "")
    known = {above: rates for above, rates in tiers.items() if rates}
    if 0 not in known:
        return None
    uplifts = [value for key, value in entry.items() if "uplift_multiplier" in key]
    return Pricing(known, entry.get("input_cost_per_request") or 0.0, max([1.0, *uplifts]))


def _listed_rates(entry: Json, suffix: str) -> Rates | None:
    def rate(key: str) -> float | None:
        value = entry.get(key + suffix, entry.get(key))
        return None if value is None else float(value)

    plain, output = rate("input_cost_per_token"), rate("output_cost_per_token")
    if output is None and entry.get("mode") == "embedding":
        output = 0.0
    if plain is None or output is None:
        return None
    return Rates(
        input=plain,
        output=max(output, rate("output_cost_per_reasoning_token") or 0.0),
        cached=rate("cache_read_input_token_cost") or plain,
        cache_write=rate("cache_creation_input_token_cost") or plain,
    )
