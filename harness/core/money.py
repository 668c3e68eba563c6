"""Prices and costs, in US dollars. What is unknown stays unknown, and never becomes 0."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

from harness.core.records import Reply
from harness.core.text import counted

MILLION = 1_000_000
OWN = "your own prices"
"""The source of a price that the user gave."""
RECEIPTS: ContextVar[list[Callable[[], "Cost"]]] = ContextVar("receipts")
"""The command line sets a list here. A command that begins to pay puts in it what gives its total so far."""
STATED = "the server stated what it charged"


@dataclass(frozen=True)
class Price:
    """Dollars for a million tokens."""

    input: float
    output: float
    cached: float
    """For the prompt tokens that the server had in its cache."""
    request: float = 0.0
    """Dollars for each request, on top of its tokens."""
    source: str = ""
    date: str = ""
    """The day for which the price was looked up, or on which the user gave it."""
    model: str = ""
    cache_write: float | None = None
    """For the prompt tokens that the server wrote into its cache. None if it is unknown."""
    tiers: Mapping[str, Mapping[str, float]] = field(default_factory=dict, compare=False)
    """The rates that differ in each listed service tier."""

    @property
    def is_free(self) -> bool:
        return not (self.input or self.output or self.request)

    @property
    def label(self) -> str:
        prompt, completion = (
            f"${rate:.2f}" if round(rate, 2) == rate else f"${rate:g}" for rate in (self.input, self.output)
        )
        rates = f"{prompt} for a million prompt tokens and {completion} for a million completion tokens"
        origin, _, caveat = self.source.partition("; ")
        return f"{self.model} costs {rates} ({origin}, {self.date}{caveat and f'; {caveat}'})"

    def in_tier(self, tier: str | None) -> "Price | None":
        """None if that tier's rates are unknown. The user's own prices are those of whichever tier they use."""
        if not tier or self.source == OWN or self.is_free:
            return self
        return replace(self, **self.tiers[tier]) if tier in self.tiers else None  # type: ignore[arg-type]

    def of_tokens(self, prompt: float, completion: float, cached: float = 0, cache_write: float = 0) -> float:
        """The dollars for one request."""
        tokens = (prompt - cached - cache_write) * self.input + cached * self.cached + completion * self.output
        return self.request + (tokens + cache_write * (self.cache_write or 0)) / MILLION


def cost_of(reply: Reply, price: Price | None) -> float | None:
    """What the server says it charged, or else the price of the tokens. None if it is unknown."""
    if reply.charge or not price:
        return reply.charge
    if price.is_free:
        return 0.0
    rates = price.in_tier(reply.tier)
    prompt, written = reply.prompt_tokens, reply.completion_tokens
    if not rates or prompt is None or written is None or (reply.text.strip() and not (prompt and written)):
        return None
    if reply.cache_write_tokens and rates.cache_write is None:
        return None
    return rates.of_tokens(prompt, written, min(reply.cached_tokens or 0, prompt), reply.cache_write_tokens or 0)


FREE = Price(0.0, 0.0, 0.0)
"""The price of a model that runs on the user's computer."""


@dataclass(frozen=True)
class Cost:
    known: float = 0.0
    """The dollars for the answers that could be priced."""
    unpriced: int = 0
    """The answers that have no price, or no token counts."""
    prices: tuple[str, ...] = ()
    """The prices that were applied, each with its source and date."""
    in_doubt: float = 0.0
    """Of a command: the most that it may have been billed on top, as for requests that timed out."""

    @classmethod
    def of(cls, replies: Collection[Reply], price: Price | None) -> "Cost":
        each = [cost_of(reply, price) for reply in replies]
        tiers = sorted({reply.tier or "" for reply in replies if not reply.charge})
        labels = [label for tier in tiers for label in _labels(price and price.in_tier(tier), tier)]
        stated = [STATED] if any(reply.charge for reply in replies) else []
        return cls(math.fsum(filter(None, each)), each.count(None), (*labels, *stated))

    @property
    def usd(self) -> float | None:
        return None if self.unpriced else round(self.known, 12)

    def __add__(self, other: "Cost") -> "Cost":
        prices = tuple(dict.fromkeys([*self.prices, *other.prices]))
        return Cost(self.known + other.known, self.unpriced + other.unpriced, prices, self.in_doubt + other.in_doubt)

    def since(self, earlier: "Cost") -> "Cost":
        """What a running total has gained."""
        return Cost(
            self.known - earlier.known, self.unpriced - earlier.unpriced, self.prices, self.in_doubt - earlier.in_doubt
        )

    def __str__(self) -> str:
        known = dollars(round(self.known, 12))
        if self.unpriced:
            known = f"unknown, at least {known}" if self.known or self.in_doubt else "unknown"
        doubt = f", and up to {dollars(self.in_doubt)} for requests whose charge is unknown" if self.in_doubt else ""
        return known + doubt

    def to_json(self) -> dict[str, Any]:
        part = {"at_least_usd": self.known} if self.unpriced and self.known else {}
        part |= {"in_doubt_usd": self.in_doubt} if self.in_doubt else {}
        return {"usd": self.usd, **part, "unpriced_answers": self.unpriced, "prices": list(self.prices)}

    @classmethod
    def from_json(cls, found: Mapping[str, Any]) -> "Cost":
        return cls(found["usd"] or found.get("at_least_usd", 0.0), found["unpriced_answers"], tuple(found["prices"]))


@dataclass(frozen=True)
class Quote:
    """What one request will cost. A figure is None where the price or the token limit is unknown."""

    likely: float | None
    ceiling: float | None
    price: Price | None
    assumption: str
    """The length of reply on which `likely` rests, in words."""
    without_reasoning: float | None = None
    """The likely cost if the model answers at once, where `likely` allows for reasoning."""


@dataclass(frozen=True)
class Forecast:
    """What is still to be bought. Sums count a request once, however many runs share it."""

    quotes: Mapping[str, Quote] = field(default_factory=dict, repr=False)
    """By the request's key."""

    @classmethod
    def total(cls, parts: Iterable["Forecast"]) -> "Forecast":
        return cls({key: quote for part in parts for key, quote in part.quotes.items()})

    @property
    def likely(self) -> Cost:
        return self._sum([quote.likely for quote in self.quotes.values()])

    @property
    def ceiling(self) -> Cost:
        return self._sum([quote.ceiling for quote in self.quotes.values()])

    @property
    def assumptions(self) -> list[str]:
        return list(dict.fromkeys(quote.assumption for quote in self.quotes.values() if quote.likely))

    def warnings(self, cap: float) -> list[str]:
        if self.likely.known <= cap:
            return []
        return [f"the cap of {dollars(cap)} is below the likely cost, so the command may stop early. See --max-cost"]

    def _sum(self, figures: list[float | None]) -> Cost:
        prices = dict.fromkeys(quote.price for quote in self.quotes.values())
        labels = tuple(label for price in prices for label in _labels(price))
        return Cost(math.fsum(filter(None, figures)), figures.count(None), labels)

    def __str__(self) -> str:
        likely, ceiling = self.likely, self.ceiling
        if likely.unpriced:
            rest = f". The others will likely cost {dollars(likely.known)}" if likely.known else ""
            return f"unknown, since {counted(likely.unpriced, 'request has', 'requests have')} no price{rest}"
        if not likely.known:
            return dollars(0)
        plain = self._sum([quote.without_reasoning or quote.likely for quote in self.quotes.values()])
        either = f" with reasoning and {plain} without" if plain.known < likely.known else ""
        return f"likely {likely}{either}, " + ("with no known ceiling" if ceiling.unpriced else f"at most {ceiling}")

    def to_json(self) -> dict[str, Any]:
        likely = self.likely
        return {
            "likely_usd": likely.usd,
            "ceiling_usd": self.ceiling.usd,
            "requests": len(self.quotes),
            "unpriced_requests": likely.unpriced,
            "prices": list(likely.prices),
            "assumptions": self.assumptions,
        }


def dollars(amount: float) -> str:
    """Cents for a dollar or more. A smaller amount keeps three digits, so that it never reads as 0."""
    if not amount:
        return "$0"
    places = max(2, 2 - math.floor(math.log10(amount)))
    whole, _, fraction = f"{amount:,.{places}f}".partition(".")
    return f"${whole}.{fraction.rstrip('0').ljust(2, '0')}"


def _labels(price: Price | None, tier: str = "") -> tuple[str, ...]:
    return (price.label + (tier and f" in the tier {tier}"),) if price and price.source else ()
