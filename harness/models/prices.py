"""What a model charges: the user's own prices, or else those that genai-prices lists. Nothing is downloaded."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from typing import Any

from harness.core.errors import InputError
from harness.core.money import FREE, MILLION, OWN, Price
from harness.core.options import Options
from harness.core.runs import Run
from harness.core.specs import GeneratedSpec
from harness.models.names import API, BASELINE, LOCAL
from harness.models.providers import PROVIDERS, provider_at, provider_of

HOW_TO_SET = "--set price.input=USD --set price.output=USD"
_LISTED_AS = {"gemini": "google"}
_TIERS = ("flex", "priority", "fast", "ultrafast")
_RATES = {
    "input": ["input_tokens"],
    "output": ["output_tokens"],
    "cached": ["input_tokens", "cache_read_tokens"],
    "cache_write": ["input_tokens", "cache_write_tokens"],
}
"""For each rate of a Price, the library's counts that such a token adds to."""
_FEW_TOKENS = 1000
"""Rates are read off a request of this size, which lies below any surcharge for long prompts."""


def today() -> str:
    return datetime.now(UTC).date().isoformat()


def own_price(options: Options) -> Price | None:
    """The price from --set, if the user gave one. It is no part of a request or of a run's id."""
    kinds = ("input", "output", "cached", "cache_write")
    prompt, completion, cached, write = (options.get(f"price.{kind}", float, within=(0, math.inf)) for kind in kinds)
    if (prompt, completion, cached, write) == (None,) * 4:
        return None
    if prompt is None or completion is None:
        raise InputError(f"a price needs both its parts, in dollars for a million tokens: {HOW_TO_SET}")
    return Price(prompt, completion, prompt if cached is None else cached, source=OWN, date=today(), cache_write=write)


def named_price(price: Price | None, model: str) -> Price | None:
    return replace(price, model=model) if price and price.source else price


def price_of_run(run: Run) -> Price | None:
    """A run from store format 1 has the price that was listed for the day on which it was made."""
    if run.provenance.price or not isinstance(run.spec, GeneratedSpec):
        return run.provenance.price
    return named_price(listed_price(run.spec.model, run.created[:10], run.model), run.model)


def listed_price(identity: Mapping[str, Any], day: str, name: str = "") -> Price | None:
    """The price that a model had on a day, or None if it is unknown. The prefix of `name` may say who sells it."""
    if provider := provider_of(identity, name):
        return _of_endpoint(identity["endpoint"], identity["model"], day, provider)
    return FREE if identity.get("provider") in (LOCAL, BASELINE) and "plugin" not in identity else None


@cache
def _of_endpoint(url: str, model: str, day: str, provider: str) -> Price | None:
    """A server that the list does not know is taken for a gateway to the provider that is named or has the model."""
    if provider_at(url):
        return _look_up(model, day, provider_id=_LISTED_AS.get(provider, provider))
    if url.startswith("https:") and (price := _look_up(model, day, provider_api_url=url)):
        return price
    sellers = (name for name, each in PROVIDERS.items() if each.sells and re.match(each.sells, model))
    if not (seller := provider if provider != API else next(sellers, None)):
        return None
    caveat = "; the provider's own prices, which this server may not keep to"
    return _look_up(model, day, caveat, provider_id=_LISTED_AS.get(seller, seller))


def _look_up(model: str, day: str, caveat: str = "", **provider: Any) -> Price | None:
    import genai_prices

    def charge(hour: int, tier: str, **tokens: int) -> float:
        when, usage = datetime.fromisoformat(day).replace(hour=hour, tzinfo=UTC), genai_prices.Usage(**tokens)
        found = genai_prices.calc_price(
            usage, model, genai_request_timestamp=when, price_context={"service_tier": tier}, **provider
        )
        return float(found.total_price)

    try:  # Where a price changes with the time of day, the highest is taken.
        hour = max(range(24), key=lambda hour: charge(hour, "", input_tokens=_FEW_TOKENS, output_tokens=_FEW_TOKENS))
    except LookupError:
        return None
    fee = charge(hour, "")

    def rates(tier: str) -> dict[str, Any]:
        dollars = {name: charge(hour, tier, **dict.fromkeys(kinds, _FEW_TOKENS)) for name, kinds in _RATES.items()}
        return {name: round((amount - fee) * MILLION / _FEW_TOKENS, 9) for name, amount in dollars.items()}

    usual = rates("")
    # The list also has entries without any rates, which the library prices at 0.
    if not (usual["input"] and usual["output"]) and not model.endswith(":free"):
        return None
    tiers = {tier: own for tier in _TIERS if (own := rates(tier)) != usual}  # An unlisted tier gets the usual rates.
    return Price(**usual, request=fee, source=f"genai-prices {genai_prices.__version__}{caveat}", date=day, tiers=tiers)
