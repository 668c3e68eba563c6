"""What a model charges, what a command spends, and the cap on it.

Before a request is sent, the most that it can cost is set aside. When its reply comes, the true cost takes that place.
A price is the user's own, or else the one that genai-prices lists. Nothing is downloaded.
"""

import json
import logging
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache
from typing import Any

from harness.core.errors import HarnessError, InputError, RequestError
from harness.core.interfaces import Model
from harness.core.money import FREE, MILLION, OWN, RECEIPTS, Cost, Forecast, Price, Quote, cost_of, dollars
from harness.core.options import Options
from harness.core.progress import log
from harness.core.records import Reply, Request
from harness.core.runs import GeneratedSpec, Run
from harness.models.names import API, BASELINE, LOCAL, PROVIDERS, is_thinking_off, provider_at, provider_of, seller_of
from harness.models.protocols import MOST_TOKENS, as_recorded, limits, token_limit
from harness.store.answers import Answers
from harness.store.workspace import Workspace

MaxCost = float | str | None
"""Dollars, or "none" for no cap. None takes the default."""
DEFAULT_CAP = 20.0
_USUAL_REPLY_TOKENS, _USUAL_VERDICT_TOKENS, _USUAL_REASONING_TOKENS = 30, 3, 1000
"""The lengths that a forecast assumes, until the workspace has some of the model's own replies."""
_TEMPLATE_TOKENS = 64
"""Room for what a server's chat template adds to a prompt."""
_DEAREST_TIER, _DEAREST_CACHE_WRITE = 6.0, 2.5
"""The highest multiples of the standard rates that OpenAI asks. They bound a rate that is not listed."""
_ROUNDING = 1e-12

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


@dataclass
class _Server:
    """What one server's replies have shown of its bills, in the course of a command."""

    tiers: set[str | None] = field(default_factory=set)
    """It is empty until the first reply."""
    writes_to_cache: bool = False
    unlimited: int = 0
    """Once a reply has passed its limit, the tokens that any reply may have."""
    dearest: float = 0.0
    """The highest cost that any ceiling has failed to foresee."""
    implied: dict[str, Price] = field(default_factory=dict)
    """For a model without a price, the highest rates that agree with every charge that was stated."""


class Budget:
    """The cap and the spending of one command, over all its models and judges."""

    def __init__(self, max_cost: MaxCost = None) -> None:
        self.limit, self.is_the_users = _cap(max_cost), max_cost is not None
        self.spent = Cost()
        """With the attempts that failed and were billed all the same."""
        self.set_aside = 0.0
        """The ceilings of the requests in flight."""
        self.reached: HarnessError | None = None
        """Why the command stopped, once the cap has stopped it."""
        self.forecast: Callable[[], Forecast] | None = None
        """Gives what the command has still to buy. It is called once, before the first request that costs money."""
        self.servers: dict[str, _Server] = defaultdict(_Server)
        self._uncapped: set[str] = set()
        self._used: dict[Price | None, dict[tuple[int, str], Reply]] = defaultdict(dict)

    def note_used(self, answers: Mapping[str, Reply], take: int, price: Price | None) -> None:
        self._used[price].update(((take, key), reply) for key, reply in answers.items())

    @property
    def used(self) -> Cost:
        """Of all the answers that the command used, bought or stored. One that several runs share counts once."""
        return sum((Cost.of(each.values(), price) for price, each in self._used.items()), Cost())

    def announce(self, meter: "Meter") -> None:
        """Say what is about to be spent on this model and on the rest of the command."""
        if meter.is_free:
            return
        RECEIPTS.get([])[:] = [lambda: self.spent + Cost(in_doubt=round(self.set_aside, 12))]
        if not meter.can_be_capped:
            if self.limit < math.inf and meter.model.name not in self._uncapped:
                self._uncapped.add(meter.model.name)
                log.warning("no price is known for %s, so no cap applies to it", meter.model.name)
        elif self.forecast:
            cost, self.forecast = self.forecast(), None
            cap = f"The cap is {dollars(self.limit)} (--max-cost)" if self.limit < math.inf else "There is no cap"
            tell = log.info if log.isEnabledFor(logging.INFO) else log.warning  # Python shows only warnings by default.
            tell("Estimated cost: %s. %s.", cost, cap)
            for warning in cost.warnings(self.limit):
                log.warning("%s", warning)

    def has_room_for(self, amount: float) -> bool:
        used = self.spent.known + self.spent.in_doubt + self.set_aside
        return not amount or used + amount <= self.limit + _ROUNDING


def _cap(given: MaxCost) -> float:
    if given is None:
        return DEFAULT_CAP
    try:
        limit = math.inf if str(given).lower() == "none" else float(str(given))
    except ValueError:
        limit = math.nan
    if not limit >= 0:
        raise InputError(f"--max-cost {given}: expected a number of dollars, at least 0, or none")
    return limit


class Meter:
    """Charges one model's requests to a budget."""

    def __init__(self, model: Model, own: Price | None, budget: Budget, *, judges: bool = False) -> None:
        """The price is the user's `own`, or else the listed one."""
        price = replace(own, model=model.name) if own else listed_price(model.identity, today(), model.name)
        self.model, self.price, self.budget, self._judges = model, price, budget, judges
        self._server = budget.servers[str(model.identity.get("endpoint", model.name))]
        provider = provider_of(model.identity, model.name)
        self.can_be_capped = not self.is_free and bool(price or (provider and PROVIDERS[provider].states_charge))
        self._check_cap()

    def _check_cap(self) -> None:
        """Refuses a cap that the user gave and that could not be kept."""
        if not self.budget.is_the_users or self.budget.limit == math.inf or self.is_free:
            return
        if not self.can_be_capped:
            raise InputError(
                f"--max-cost needs a price for {self.model.name}, and none is known. Give the dollars for a million "
                f"tokens with {HOW_TO_SET}. Both are 0 for a server that costs nothing"
            )
        if self.price and self.price.output and not token_limit(self.model.params):
            raise InputError(f"--max-cost needs a token limit, and {self.model.name} has no parameter max_tokens")

    @property
    def is_free(self) -> bool:
        return bool(self.price and self.price.is_free)

    @property
    def sends_one_at_a_time(self) -> bool:
        """Under a cap, the first reply must show what the server bills before more requests go out."""
        is_unknown = not self._server.tiers or not self._bounding_price
        return self.can_be_capped and self.budget.limit < math.inf and is_unknown

    def needed_for(self, requests: Sequence[Request]) -> float:
        """The dollars to set aside."""
        ceilings = (self._ceiling(request, max(self._limit(request), self._server.unlimited)) for request in requests)
        return sum(max(ceiling, self._server.dearest) for ceiling in ceilings)

    def stop_before(self, amount: float, failure: RequestError | None) -> HarnessError:
        """The cap leaves no room for `amount`. `failure` is the last one since the server last answered."""
        budget = self.budget
        cap = f"--max-cost {budget.limit:g}" if budget.is_the_users else f"the default cap of {dollars(budget.limit)}"
        why = ", as the server ignores the token limit" if self._server.unlimited else ""
        advice = "To go on, repeat the command with a --max-cost that covers the rest, or with --max-cost none"
        if failure:
            advice = (
                f"Repeat the command once the server works, and raise --max-cost only then. It fails with {failure}"
            )
        budget.reached = HarnessError(
            f"{cap} is reached: the command has spent {Cost(budget.spent.known, in_doubt=budget.spent.in_doubt)}. The "
            f"next request could cost {dollars(amount)}{why}. Every answer is kept. {advice}"
        )
        return budget.reached

    def charge(self, request: Request, reply: Reply, foreseen: float, *, is_answer: bool = True) -> None:
        """`foreseen` was set aside. A reply whose cost is unknown is in doubt, at the most that it can have cost."""
        server, limit = self._server, self._limit(request)
        least, most = _tokens_written(reply, limit)
        server.tiers.add(reply.tier)
        server.writes_to_cache |= bool(reply.cache_write_tokens)
        if reply.charge is not None and not self.price:
            server.implied[self.model.name] = _implied_price(reply, self._bounding_price)
        if 0 < limit < least:
            server.unlimited = max(server.unlimited, most, MOST_TOKENS)
        cost = cost_of(reply, self.price)
        if is_answer or cost is not None:
            self.budget.spent += Cost.of([reply], self.price)
        if cost is None:
            cost = max(self._ceiling(request, most, reply.prompt_tokens), 0.0 if is_answer else foreseen)
            self.budget.spent += Cost(in_doubt=cost)
        if cost > foreseen and cost > self.needed_for([request]):
            server.dearest = cost
        if self.can_be_capped and not self._bounding_price and is_answer and reply.charge is None:
            self.can_be_capped = False
            self._check_cap()
            self.budget.announce(self)

    def charge_in_doubt(self, requests: Sequence[Request]) -> None:
        self.budget.spent += Cost(unpriced=0 if self._bounding_price else 1, in_doubt=self.needed_for(requests))

    @property
    def _bounding_price(self) -> Price | None:
        return self.price or self._server.implied.get(self.model.name)

    def _limit(self, request: Request) -> int:
        return token_limit(request.params) or token_limit(self.model.params) or 0

    def _ceiling(self, request: Request, written: float, prompt: int | None = None) -> float:
        """The most that so many tokens can cost, in any tier that was asked for or has answered."""
        if not (price := self._bounding_price):
            return 0.0
        ceilings, prompt = [], prompt or most_prompt_tokens(request)
        for tier in self._server.tiers | {asked_tier(request)}:
            rates = price.in_tier(tier) or price
            unlisted_write = rates.input * _DEAREST_CACHE_WRITE if self._server.writes_to_cache else 0.0
            surcharge = max(0.0, (rates.cache_write or unlisted_write) - rates.input) * prompt / MILLION
            markup = 1 if price.in_tier(tier) else _DEAREST_TIER
            ceilings.append((rates.of_tokens(prompt, written) + surcharge) * markup)
        return max(ceilings)

    def forecast(self, store: Workspace, requests: Sequence[Request], growth: int = 0) -> Forecast:
        """It rests on the model's stored replies, in runs or as a judge. A prompt may be `growth` tokens longer."""
        if self.is_free or not (self.price and requests):
            figure = 0.0 if self.price else None
            return Forecast(dict.fromkeys((each.key for each in requests), Quote(figure, figure, self.price, "")))
        price = self.price.in_tier(asked_tier(requests[0])) or self.price
        sent = as_recorded(self.model, requests[0])
        lengths = Answers(store).reply_lengths(sent.model, sent.params, in_runs=not self._judges)
        if lengths:
            plain = length = sum(lengths) / len(lengths)
        else:
            plain = _USUAL_VERDICT_TOKENS if self._judges else _USUAL_REPLY_TOKENS
            length = _USUAL_REASONING_TOKENS if _may_reason(self.model) else plain
        steps = limits(self.model, requests[0])
        plain, length = (min(each, max(steps, default=math.inf)) for each in (plain, length))
        basis = "as its stored replies have" if lengths else "which is a guess"
        assumption = f"{self.model.name} writes {length:,.0f} tokens a reply, {basis}"

        def likely(prompt: int, tokens: float) -> float:
            cut_off = [limit for limit in steps if limit < tokens]
            return sum(price.of_tokens(prompt, each) for each in (*cut_off, tokens))

        quotes = {}
        for request in requests:
            prompt, longest = self.model.count_tokens(request.prompt), most_prompt_tokens(request) + growth
            ceiling = sum(self._ceiling(request, limit, longest) for limit in steps or [0])
            known = ceiling if steps or not price.output else None
            quotes[request.key] = Quote(likely(prompt, length), known, price, assumption, likely(prompt, plain))
        return Forecast(quotes)


def asked_tier(request: Request) -> str | None:
    tier = request.params.get("service_tier")
    return None if tier in (None, "auto", "default") else str(tier)


def most_prompt_tokens(request: Request) -> int:
    """No tokenizer makes more than one token of a byte, so the prompt's bytes bound its tokens."""
    return len(json.dumps(request.prompt, ensure_ascii=False).encode()) + _TEMPLATE_TOKENS


def _may_reason(model: Model) -> bool:
    is_older = str(model.identity.get("model")).startswith(("gpt-3", "gpt-4"))
    return model.style == "chat" and not is_older and not is_thinking_off(model.params)


def _implied_price(reply: Reply, known: Price | None) -> Price:
    """Neither the prompt nor the completion can have cost more than the whole charge. A free reply bounds nothing."""
    prompt, written = ((reply.charge or 0) * MILLION / (n or 1) for n in (reply.prompt_tokens, reply.completion_tokens))
    if not known or known.is_free:
        return Price(prompt, written, 0)
    return Price(min(prompt, known.input), min(written, known.output), 0) if reply.charge else known


def _tokens_written(reply: Reply, limit: int) -> tuple[int, int]:
    """The least and the most that a reply can have. Without a count, its length shows if it passed the limit."""
    if reply.completion_tokens:
        return reply.completion_tokens, reply.completion_tokens
    size, words = len(reply.text.encode()) + (reply.reasoning_bytes or 0), len(reply.text.split())
    return max(words, size // 8), max(size, limit) if max(words, size / 3) > limit else limit


def own_price(options: Options) -> Price | None:
    """The price from --set, if the user gave one. It is no part of a request or of a run's id."""
    prompt, completion, cached, write = (options.get(f"price.{kind}", float, within=(0, math.inf)) for kind in _RATES)
    if (prompt, completion, cached, write) == (None,) * 4:
        return None
    if prompt is None or completion is None:
        raise InputError(f"a price needs both its parts, in dollars for a million tokens: {HOW_TO_SET}")
    return Price(prompt, completion, prompt if cached is None else cached, source=OWN, date=today(), cache_write=write)


def listed_price(identity: Mapping[str, Any], day: str, name: str = "") -> Price | None:
    """The price that a model had on a day, or None if it is unknown. The prefix of `name` may say who sells it."""
    if provider := provider_of(identity, name):
        price = _of_endpoint(identity["endpoint"], identity["model"], day, provider)
        return price and replace(price, model=name)
    return FREE if identity.get("provider") in (LOCAL, BASELINE) and "plugin" not in identity else None


def price_of_run(run: Run) -> Price | None:
    """A run from store format 1 has the price that was listed for the day on which it was made."""
    if run.provenance.price or not isinstance(run.spec, GeneratedSpec):
        return run.provenance.price
    return listed_price(run.spec.model, run.created[:10], run.model)


def today() -> str:
    return datetime.now(UTC).date().isoformat()


@cache
def _of_endpoint(url: str, model: str, day: str, provider: str) -> Price | None:
    """A server that the list does not know is taken for a gateway to the provider that is named or has the model."""
    if provider_at(url):
        return _look_up(model, day, provider_id=_LISTED_AS.get(provider, provider))
    if url.startswith("https:") and (price := _look_up(model, day, provider_api_url=url)):
        return price
    if not (seller := provider if provider != API else seller_of(model)):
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
