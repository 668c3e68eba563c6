"""A stored run, read back whole."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypedDict, cast

from harness.core.display import Shown
from harness.core.errors import HarnessError, InputError, listing
from harness.core.money import Cost, Price
from harness.core.records import JUDGE, LEFT_OUT, MEANING, OUTDATED, Item, Reply, Sample, Score, digest
from harness.core.runs import DEFAULT_READER, NUMBER_READER, Run
from harness.metrics.details import mean_details
from harness.metrics.scorer import Verification
from harness.models.budget import price_of_run
from harness.models.names import OPENAI, ignored_settings, provider_of
from harness.models.protocols import token_limit
from harness.store.answers import Answers
from harness.store.workspace import Workspace, readable

TOLERATED_SHARE = 0.03
"""The share of suspect outputs, or of unclear verdicts, above which a run warns."""
_GUESSED = "the reader had to guess at the answer"
_COUNTING = """
    SELECT ? AS items, total(outcome != 'failed') AS samples,
        total(outcome = 'empty' OR outcome = 'truncated' AND text = '') AS empty,
        total(outcome = 'truncated') AS truncated, total(outcome = 'refused') AS refused,
        total(suspect != '') AS suspect, total(outcome = 'failed') AS failed, ? - count(*) AS missing
    FROM samples WHERE run = ?"""
Depth = Literal["counts", "samples", "replies"]
"""How far a run is read. "samples" leaves out the texts of its replies. "counts" leaves out all the samples and replies
of a complete run, and so its tokens and its cost."""


class Counts(TypedDict):
    items: int
    samples: int
    """The replies, including those that are empty, truncated or refused."""
    empty: int
    truncated: int
    refused: int
    suspect: int
    """The replies in which the reader had to guess at the answer."""
    failed: int
    """The requests that got an error."""
    missing: int
    """The samples that were never asked for or supplied."""


@dataclass(frozen=True)
class Tokens:
    requests: int = 0
    prompt: int = 0
    completion: int = 0
    unreported: int = 0
    """The replies that came without counts, and add nothing to the sums."""
    cached: int = 0
    """The part of `prompt` that the server reported as cached."""
    reasoning: int = 0
    """The part of `completion` that the server reported as reasoning."""

    @classmethod
    def of(cls, replies: Sequence[Reply]) -> "Tokens":
        return cls(
            requests=len(replies),
            prompt=sum(reply.prompt_tokens or 0 for reply in replies),
            completion=sum(reply.completion_tokens or 0 for reply in replies),
            unreported=sum(None in (reply.prompt_tokens, reply.completion_tokens) for reply in replies),
            cached=sum(reply.cached_tokens or 0 for reply in replies),
            reasoning=sum(reply.reasoning_tokens or 0 for reply in replies),
        )

    def __add__(self, other: "Tokens") -> "Tokens":
        theirs = asdict(other)
        return Tokens(**{name: count + theirs[name] for name, count in asdict(self).items()})


@dataclass(frozen=True)
class PanelAgreement:
    """How far the judges of a panel agree. A figure is None where it is undefined, as when all say yes throughout."""

    paraphrases: int
    """The distinct paraphrases that have two clear verdicts or more."""
    unanimous: float | None
    """The share of those on which all the verdicts are the same."""
    krippendorff_alpha: float | None
    fleiss_kappa: float | None


@dataclass(frozen=True)
class Judged(Shown):
    """What a model judge, or a panel of them, made of one run."""

    run: str
    name: str
    score: Score
    unclear: int
    """The verdicts that were neither yes nor no. They have no part in the score."""
    bought: Tokens
    """With the requests for the baseline."""
    members: Mapping[str, Score] = field(default_factory=dict)
    """For a panel, the score that each judge alone gives."""
    agreement: PanelAgreement | None = None
    floor: "Judged | None" = None
    """What the same judge made of the task's baseline."""
    cost: Cost = field(default_factory=Cost)
    """Of the verdicts on this run, whichever command bought them."""

    def to_json(self) -> dict[str, Any]:
        return {"run": self.run, "name": self.name, "judge": score_json(self.score), **self.beside_the_score()}

    def beside_the_score(self) -> dict[str, Any]:
        found: dict[str, Any] = {"unclear": self.unclear, "bought": asdict(self.bought), "cost": self.cost.to_json()}
        if self.floor:
            found["floor"] = {"run": self.floor.run, "name": self.floor.name, **score_json(self.floor.score)}
        if self.agreement:
            found["panel"] = {"judges": scores_json(self.members), "agreement": asdict(self.agreement)}
        return found


@dataclass(frozen=True)
class Extras:
    """What concerns one command and is not stored. None means that the command had no such step."""

    bought: Tokens | None = None
    spent: Cost | None = None
    """What the command paid, its judge included."""
    verified: Mapping[str, Verification] | None = None
    baselines: Mapping[str, "Result"] | None = None
    judged: Judged | None = None
    warnings: Sequence[str] = ()

    def to_json(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        if self.bought:
            found["bought"] = asdict(self.bought)
        if self.spent:
            found["spent"] = self.spent.to_json()
        if self.verified is not None:
            found["verified"] = {name: check.to_json() for name, check in self.verified.items()}
        if self.baselines is not None:
            own = self.baselines.items()
            found["baselines"] = {name: {"run": each.id, "scores": scores_json(each.scores)} for name, each in own}
        return found | ({"judge": self.judged.beside_the_score()} if self.judged else {})


@dataclass(frozen=True)
class Result(Shown):
    """Public: `id`, `complete`, `counts`, `scores`, `outputs`, `details`, `warnings` and `to_json`."""

    _shown = ("run", "name", "task", "data", "complete", "scores", "details", "counts", "warnings", "hint")

    run: Run
    wanted: Sequence[tuple[Item, int]] = field(repr=False)
    """Each item with the number of samples that it should have."""
    samples: Sequence[Sample] = field(repr=False)
    scores: Mapping[str, Score]
    """Under each name, the score that was saved last."""
    replies: Mapping[str, Reply] = field(repr=False)
    """The stored answers, by the key of their request."""
    counts: Counts = field(repr=False)
    workspace: Path = field(repr=False, compare=False)
    """The folder that holds the run. Another workspace may have the same id with other answers."""
    extras: Extras = field(default_factory=Extras, repr=False)

    @classmethod
    def load(
        cls, store: Workspace, run: Run, scores: Sequence[tuple[str, Score]] | None = None, depth: Depth = "replies"
    ) -> "Result":
        """A caller that has read the run's stored `scores` already can pass them."""
        with readable(f"run {run.id}"):
            wanted = store.items(run.id)
            [row] = store.db.rows(_COUNTING, (len(wanted), sum([count for _, count in wanted]), run.id))
            counts = cast(Counts, {name: int(count) for name, count in row.items()})
            is_read = depth != "counts" or counts["failed"] or counts["missing"] or run.provenance.cut_replies
            samples = store.samples(run.id) if is_read else []
            keys = {sample.request for sample in samples if sample.request} | {*run.provenance.cut_replies}
            replies = Answers(store).replies(keys, run.take, texts=depth == "replies")
            newest = dict(store.scores(run.id) if scores is None else scores)
            extras = Extras(warnings=[store.damage[run.id]] if run.id in store.damage else [])
            if digest(sorted([item.id for item, _ in wanted])) != run.item_set.items_hash:
                raise ValueError("it has other items than it was made on")
            return cls(run, wanted, samples, newest, replies, counts, store.db.folder.resolve(), extras)

    @property
    def id(self) -> str:
        return self.run.id

    @property
    def answered(self) -> list[tuple[Item, list[Sample]]]:
        """The items that have replies, in the data's order."""
        by_item = defaultdict(list)
        for sample in self.samples:
            if sample.outcome != "failed":
                by_item[sample.item].append(sample)
        return [(item, by_item[item.id]) for item, _ in self.wanted if item.id in by_item]

    @cached_property
    def outputs(self) -> list[tuple[Item, list[str]]]:
        """Each item that has replies, with the texts that are scored."""
        return [(item, [sample.text for sample in samples]) for item, samples in self.answered]

    @cached_property
    def language(self) -> str:
        """Texts that were written elsewhere show it too, where the items have no references."""
        given = {} if self.run.spec.generated else {item.id: tuple(texts) for item, texts in self.outputs}
        items = (replace(item, references=item.references or given.get(item.id, ())) for item, _ in self.wanted)
        return self.run.dataset(items).language

    @property
    def counts_suspects(self) -> bool:
        """Whether a reader that reports its guesses has seen the replies, so that a count of 0 means something."""
        spec = self.run.spec
        was_read = spec.generated is not None and spec.generated.reader in (DEFAULT_READER, NUMBER_READER)
        return bool(self.counts["suspect"]) or was_read or spec.is_published

    @property
    def complete(self) -> bool:
        return not self.counts["failed"] and not self.counts["missing"]

    @property
    def how_to_get_a_score(self) -> str:
        """The advice for a complete run of paraphrases that has no references and no verdicts. Else it is empty."""
        is_paraphrasing = (self.run.provenance.task.columns or ())[1:] == ("paraphrase",)
        if self.scores or not (is_paraphrasing and self.complete) or any(item.references for item, _ in self.wanted):
            return ""
        return (
            "These compounds have no references, so the run has no score yet. A judge or people can give it one:\n"
            f"  harness rescore {self.id} --judge local    a free screen on this computer, with the extra `local`\n"
            f"  harness rescore {self.id} --judge MODEL    any model that `run` takes, or several between commas\n"
            f"  harness annotate create {self.id}          a study in which people vote"
        )

    @property
    def details(self) -> dict[str, Any]:
        return details_of([self])

    @property
    def peoples_line(self) -> dict[str, float]:
        """By score, what the task says that people get on the items of a complete run."""
        line = (self.run.details or {}).get("people") if self.complete else None
        figures = line.items() if isinstance(line, dict) else ()
        return {name: value for name, value in figures if isinstance(value, int | float)}

    @property
    def warnings(self) -> list[str]:
        """With those that follow from the stored replies and scores, and so stand wherever the run is shown."""
        found = [*_several_models(self), *_many_suspects(self), *_settings_ignored(self), *unclear_verdicts(self)]
        if MEANING in self.scores and self.scores[MEANING].is_outdated:
            found.append(f"the meaning score {OUTDATED.format('RUN')}")
        return [*self.run.warnings, *found, *self.extras.warnings]

    @property
    def tokens(self) -> Tokens:
        """Of all the run's answers, whichever command bought them."""
        return Tokens.of(list(self.replies.values()))

    @property
    def price(self) -> Price | None:
        return price_of_run(self.run)

    @cached_property
    def cost(self) -> Cost | None:
        """Of all the run's answers, whichever command bought them. None if the harness asked no model for the texts."""
        return Cost.of(self.replies.values(), self.price) if self.run.spec.generated else None

    @property
    def judge_cost(self) -> Cost | None:
        """Of the verdicts behind the score `judge`. Store format 1 did not record it."""
        if JUDGE not in self.scores:
            return None
        return self.run.provenance.judge_costs.get(self.scores[JUDGE].signature, Cost(unpriced=self.counts["samples"]))

    @property
    def errors(self) -> Counter[str]:
        """How often each error made a sample fail."""
        return Counter(sample.error for sample in self.samples if sample.error)

    def to_json(self) -> dict[str, Any]:
        run, provenance = self.run, self.run.provenance.to_stored()
        served = {(reply.served_model, reply.fingerprint) for reply in self.replies.values() if reply.served_model}
        return {
            "run": self.id,
            "name": run.name,
            "task": run.task,
            "model": run.model,
            "data": provenance.pop("data"),
            "split": run.item_set.split,
            "created": run.created,
            "complete": self.complete,
            "counts": self.counts,
            "cut_replies": len(provenance.pop("cut_replies", ())),
            "scores": scores_json(self.scores),
            "details": self.details,
            "tokens": asdict(self.tokens),
            "cost": self.cost and self.cost.to_json(),
            **({"judge_cost": self.judge_cost.to_json()} if self.judge_cost else {}),
            "served": [{"model": name, "fingerprint": fingerprint} for name, fingerprint in sorted(served, key=str)],
            "errors": dict(self.errors),
            "warnings": self.warnings,
            "settings": {**run.spec.to_stored(), "take": run.take},
            "provenance": provenance,
            **({"hint": self.how_to_get_a_score} if self.how_to_get_a_score else {}),
            **self.extras.to_json(),
        }


class RunStoppedError(HarnessError):
    """A run had to stop, as when the quota is spent. `result` holds what was stored until then."""

    def __init__(self, message: str, result: Result | None = None) -> None:
        super().__init__(message)
        self.result = result


def details_of(seeds: Sequence[Result]) -> dict[str, Any]:
    clusters = {cluster for score in seeds[0].scores.values() for cluster in score.clusters.values()}
    return dict(mean_details([dict(each.run.details or {}) for each in seeds], len(clusters)))


def require_texts(result: Result, purpose: str) -> Result:
    if not result.complete:
        raise InputError(f"run {result.id} ({result.run.name}) is incomplete; finish it first")
    if not result.outputs or (purpose == "judge" and result.run.provenance.task.reader == NUMBER_READER):
        raise InputError(f"run {result.id} ({result.run.name}) has no text to {purpose}")
    return result


def refreshed(store: Workspace, result: Result) -> Result:
    """The result with the run's record and scores as they are stored now."""
    return replace(result, run=store.find_run(result.id), scores=dict(store.scores(result.id)))


def with_extras(result: Result, **changes: Any) -> Result:
    return replace(result, extras=replace(result.extras, **changes))


def warned(result: Result, *warnings: str) -> Result:
    return with_extras(result, warnings=list(dict.fromkeys([*result.extras.warnings, *warnings])))


def score_json(score: Score) -> dict[str, Any]:
    figures = {"value": score.value, "low": score.low, "high": score.high}
    return {**figures, "signature": score.signature, "items": len(score.per_item), **score.counts}


def scores_json(scores: Mapping[str, Score]) -> dict[str, Any]:
    return {name: score_json(score) for name, score in scores.items()}


def answered_part(result: Result) -> str:
    """How much of an incomplete run is there, such as "40 of 110 items". Samples are counted if no item is lacking."""
    counts = result.counts
    if len(result.answered) < counts["items"]:
        return f"{len(result.answered):,} of {counts['items']:,} items"
    return f"{counts['samples']:,} of {counts['samples'] + counts['failed'] + counts['missing']:,} samples"


def _many_suspects(result: Result) -> list[str]:
    suspect, samples = result.counts["suspect"], result.counts["samples"]
    if suspect <= TOLERATED_SHARE * samples:
        return []
    is_published = result.run.spec.is_published
    cause = "they are not plain answers, and are scored as published" if is_published else _GUESSED
    return [
        f"{suspect:,} of {samples:,} outputs ({suspect / samples:.0%}) are suspect: {cause}. "
        f"Check them with `harness show {result.id} --suspect`"
    ]


def _settings_ignored(result: Result) -> list[str]:
    spec = result.run.spec.generated
    if not spec or not (provider := provider_of(spec.model, result.run.model)):
        return []
    found = [
        f"{name} had no effect on this run, because its provider does not apply it"
        for name in ignored_settings(provider, spec.model["model"], spec.decoding)
    ]
    if not (limit := token_limit(spec.decoding)) or result.run.provenance.cut_replies:
        return found
    lengths = [reply.completion_tokens or 0 for reply in result.replies.values()]
    if not (over := sum(length > limit for length in lengths)):
        return found
    remedy = " If the server is Ollama, add --set provider=ollama; else try --set limit_field=max_tokens"
    remedy = remedy if "max_tokens" not in spec.decoding and provider == OPENAI else ""
    return [
        *found,
        f"{over:,} replies exceed the limit of {limit:,} tokens, the longest with {max(lengths):,}, so the server did "
        f"not apply it. They are kept and scored.{remedy}",
    ]


def unclear_verdicts(result: Result) -> list[str]:
    score = result.scores.get(JUDGE)
    if not (score and (unclear := score.counts.get("unclear", score.counts.get(LEFT_OUT, 0)))):
        return []
    if score.signed.counts_unclear_as_no:
        return [
            f"the judge score counts {unclear:,} unclear verdicts as no, so it is too low. Repeat the command that "
            "judged the run: it reuses the stored replies, and asks again only for those that were cut off"
        ]
    if unclear > TOLERATED_SHARE * result.counts["samples"]:
        return [
            f"{unclear:,} of the judge's verdicts are unclear, and are left out of its score. "
            f"`harness export {result.id} --output FILE.jsonl` has its replies"
        ]
    return []


def _several_models(result: Result) -> list[str]:
    names = sorted({repr(reply.served_model) for reply in result.replies.values() if reply.served_model})
    remedy = "so its scores are those of no one model. Repeat its command with --fresh"
    return [f"the run's answers came from the models {listing(names)}, {remedy}"] if len(names) > 1 else []
