"""From a judge's verdicts to a run's score `judge`. The task's baseline is judged beside the run."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.core.arguments import ModelChoice, as_name, public
from harness.core.errors import HarnessError, InputError
from harness.core.money import OWN, Forecast
from harness.core.progress import log
from harness.core.records import JUDGE, Dataset, Item, Outputs, Score, clusters_of
from harness.core.signatures import Signature
from harness.judges.choosing import is_local_judge, load_judge, member_names
from harness.judges.interface import CREDIT, Cases, Judge, JudgeEstimate, Verdicts, panel_agreement
from harness.models.budget import Budget, MaxCost
from harness.models.names import API, BASELINE, LOCAL, ModelName
from harness.models.registry import resolve
from harness.people.studies import unit_of
from harness.people.tally import share_score
from harness.reading.verdicts import NO, UNCLEAR, YES
from harness.runs.result import Judged, Result, refreshed, require_texts, unclear_verdicts, warned, with_extras
from harness.runs.scoring import changed_signatures
from harness.runs.session import Session
from harness.runs.settings import Settings
from harness.runs.stored import NamedRuns, RunName, first_baseline, outputs_with_baseline
from harness.store.workspace import Workspace

SPLIT = "split"
"""Among a panel's counts: the outputs on which its judges disagree."""
_PREFIX = "judge."


class MostlyUnclearError(HarnessError):
    """A judge gave too few verdicts for a score."""


@public
def judge(
    runs: RunName | Iterable[RunName],
    model: ModelChoice,
    *,
    prompt: str | Path | None = None,
    base_url: str | None = None,
    concurrency: int | None = None,
    options: Mapping[str, Any] | None = None,
    max_cost: MaxCost = None,
    workspace: str | Path | None = None,
) -> list[Judged]:
    """Have a model judge stored runs, as `harness annotate judge` does. Each run gains the score `judge`.

    `model` may be "local", or several judges between commas.
    """
    budget = Budget(max_cost)
    chosen = load_judge(as_name(model), options or {}, base_url, str(prompt) if prompt else None, budget)
    named = NamedRuns.of(runs, workspace)
    with Workspace(named.folder) as store:
        results = [require_texts(Result.load(store, run), "judge") for run in named.find(store)]
        budget.forecast = lambda: estimate(chosen, store, results).cost
        judged = [_with_floor(chosen, store, result, concurrency) for result in results]
        for before in results:
            now = refreshed(store, before)
            for warning in (*changed_signatures(before, now), *unclear_verdicts(now)):
                log.warning("%s: %s", before.run.name, warning)
        return judged


@dataclass(frozen=True)
class Judging:
    """The judge of --judge, as a run uses it."""

    judge: Judge

    def check(self, store: Workspace | None, dataset: Dataset) -> None:
        with naming_the_judges_settings():
            self.judge.check(store, dataset)

    def add_verdicts(self, store: Workspace, result: Result, concurrency: int | None) -> Result:
        with naming_the_judges_settings():
            judged = _with_floor(self.judge, store, require_texts(result, "judge"), concurrency)
        now, baselines = refreshed(store, result), result.extras.baselines
        baselines = baselines and {name: refreshed(store, baseline) for name, baseline in baselines.items()}
        return with_extras(warned(now, *changed_signatures(result, now)), judged=judged, baselines=baselines)

    def estimate(self, store: Workspace, outputs: Outputs, language: str, growth: int) -> tuple[int, Forecast]:
        with naming_the_judges_settings():
            found = self.judge.estimate(store, Cases.of(outputs, language, growth))
        return found.to_buy, found.cost


def _with_floor(judge: Judge, store: Workspace, result: Result, concurrency: int | None) -> Judged:
    """The run's own score is stored before its baseline's verdicts are asked for."""
    own = _judge_run(judge, store, result, concurrency)
    if baseline := first_baseline(store, result):
        try:
            below = _judge_run(judge, store, baseline, concurrency)
            return replace(own, floor=below, bought=own.bought + below.bought)
        except MostlyUnclearError as error:
            log.warning("%s has no floor: %s", result.run.name, error)
        except HarnessError:
            log.warning("%s has its score, but the verdicts of its floor are still missing.", result.run.name)
            raise
    return own


def estimate(judge: Judge, store: Workspace, results: Sequence[Result]) -> JudgeEstimate:
    by_language: dict[str, list[tuple[Item, Sequence[str]]]] = defaultdict(list)
    for result in results:
        by_language[result.language] += outputs_with_baseline(store, require_texts(result, "judge"))
    cases = [Cases.of(outputs, language) for language, outputs in by_language.items()]
    return sum((judge.estimate(store, each) for each in cases), JudgeEstimate())


def _judge_run(judge: Judge, store: Workspace, result: Result, concurrency: int | None) -> Judged:
    verdicts = judge.verdicts(store, Cases.of(result.outputs, result.language), concurrency)
    require_clear(verdicts, f"{result.run.name}'s outputs")
    members = {name: judge_score(each, result.outputs) for name, each in verdicts.members.items()}
    score = judge_score(verdicts, result.outputs)
    with store.db.transaction():
        store.save_scores(result.id, {JUDGE: score})
        run = store.find_run(result.id)
        costs = dict(run.provenance.judge_costs)
        has_own_price = any(OWN in label for label in verdicts.cost.prices)
        if verdicts.bought.requests or has_own_price or score.signature not in costs:
            costs[score.signature] = verdicts.cost
        store.save_run(replace(run, provenance=replace(run.provenance, judge_costs=costs)))
    agreement = panel_agreement(verdicts) if members else None
    unclear, cost = score.counts[UNCLEAR], costs[score.signature]
    return Judged(result.id, result.run.name, score, unclear, verdicts.bought, members, agreement, cost=cost)


def require_clear(verdicts: Verdicts, what: str) -> None:
    for each in verdicts.members.values() or [verdicts]:
        if 2 * sum(answer == UNCLEAR for answer in each.answers.values()) > len(each.answers):
            raise MostlyUnclearError(
                f"{Signature.parse(each.signature).judge} said neither yes nor no for most of {what}, so there is "
                "no score. Its replies were unclear, refused or cut off. Try --set shots=4, another prompt or another "
                "model, and leave out any max_tokens"
            )


def credits_by_item(verdicts: Verdicts, outputs: Outputs) -> dict[str, list[float]]:
    """A blank is unacceptable. An output on which no verdict was given is left out."""
    by_item: dict[str, list[float]] = defaultdict(list)
    for item, texts in outputs:
        said = (verdicts.answers[unit_of(item, text).id] if text.strip() else NO for text in texts)
        by_item[item.id] += [CREDIT[answer] for answer in said if answer in CREDIT]
    return {item: each for item, each in by_item.items() if each}


def judge_score(verdicts: Verdicts, outputs: Outputs) -> Score:
    """The unclear verdicts are counted. In a panel, each judge's counts."""
    judges = verdicts.members.values() or [verdicts]
    said = [[each.answers.get(unit_of(item, text).id) for each in judges] for item, texts in outputs for text in texts]
    counts = {UNCLEAR: sum(each.count(UNCLEAR) for each in said)}
    counts |= {SPLIT: sum({YES, NO} <= set(each) for each in said)} if verdicts.members else {}
    clusters = clusters_of([item for item, _ in outputs], None)
    return replace(share_score(credits_by_item(verdicts, outputs), verdicts.signature, clusters), counts=counts)


# The judge of --judge: which of a command's settings are its own.


def optional_judge(
    name: str | None, options: Mapping[str, Any], base_url: str | None, session: Session
) -> tuple[dict[str, Any], Judging | None]:
    """The options that are not the judge's, and the judge that the `judge.KEY` options describe, if one is named."""
    own = {key.removeprefix(_PREFIX): value for key, value in options.items() if key.startswith(_PREFIX)}
    others = {key: value for key, value in options.items() if not key.startswith(_PREFIX)}
    if not name:
        if base_url:
            raise InputError("--base-url is the judge's address here, so it needs --judge")
        if own:
            raise InputError(f"--set {_PREFIX}{next(iter(own))} is a judge's setting, so it needs --judge")
        return others, None
    url, prompt = own.pop("base_url", base_url), own.pop("prompt", None)

    def make() -> Judging:
        return Judging(load_judge(name, own, url, str(prompt) if prompt else None, session.budget))

    with naming_the_judges_settings():
        return others, session.once(("judge", repr((name, own, url, prompt))), make)


@contextmanager
def naming_the_judges_settings() -> Iterator[None]:
    """A remedy must name `judge.KEY`: the bare key would change the model, and buy its answers again."""
    try:
        yield
    except HarnessError as error:
        message = str(error).replace("--shots", "--set shots=N").replace("--prompt ", "--set prompt=")
        message = re.sub(r"--set (?!language=)", f"--set {_PREFIX}", message)
        error.args = (message if message.startswith(("the judge", "the local judge")) else f"the judge: {message}",)
        raise


def beside_model(settings: Settings, name: str, session: Session) -> tuple[Settings, Judging | None]:
    """The judge of `run --judge`, and the settings that are left for the model.

    One --base-url serves whichever of the two is asked through an API, or both if they have the same provider.
    """
    model_url = judge_url = settings.base_url
    if settings.base_url:
        model = ModelName.parse(settings.model, has_server=True)
        judges = [ModelName.parse(each, has_server=True) for each in member_names(name) if not is_local_judge(each)]
        has_own_url = f"{_PREFIX}base_url" in settings.options
        prefixes = {each.prefix for each in judges if each.provider == API and not each.guessed}
        if model.prefix != API and API in prefixes and not any(key.endswith(".base_url") for key in settings.options):
            raise InputError(
                f"--base-url could be meant for {settings.model} or for the judge, and a key must not go to the wrong "
                "server. Give the judge its address with --set judge.base_url=URL"
            )
        judge_is_served = has_own_url or (API in prefixes if model.prefix == API else prefixes == {model.prefix})
        if model.provider in (LOCAL, BASELINE):
            model_url = None
            judge_url = judge_url if judges else None
        elif model.guessed and judge_is_served:
            model_url = None
            _warn_local(settings.model)
        elif not judge_is_served:
            judge_url = None
            for guessed in (each.name for each in judges if each.guessed):
                _warn_local(guessed)
    options = _for_both(settings, model_url, judge_url, name)
    if model_url and judge_url and len(prefixes) > 1 and not has_own_url:  # It is not for other providers' judges.
        for number, member in enumerate(member_names(name), 1):
            if not is_local_judge(member) and resolve(member, judge_url).needs_url:
                options.setdefault(f"{_PREFIX}{number}.base_url", judge_url)
        judge_url = None
    options, judging = optional_judge(name, options, judge_url, session)
    return replace(settings, base_url=model_url, options=options), judging


def _for_both(settings: Settings, model_url: str | None, judge_url: str | None, typed: str) -> dict[str, Any]:
    """The options, in which a judge on the model's own server has the model's key and provider by default."""
    options, names = dict(settings.options), member_names(typed)
    for number, name in enumerate(names, 1):
        own = f"{_PREFIX}{number}." if len(names) > 1 else _PREFIX
        has_own_url = not options.keys().isdisjoint([f"{_PREFIX}base_url", f"{own}base_url"])
        if model_url != judge_url or has_own_url or is_local_judge(name):
            continue
        judge = resolve(name, judge_url)
        if judge.provider != API or judge.prefix != resolve(settings.model, model_url).prefix:
            continue
        for key in settings.options.keys() & {"api_key_env", "provider"}:
            if f"{_PREFIX}{key}" not in options:
                options.setdefault(f"{own}{key}", options[key])
    return options


def _warn_local(name: str) -> None:
    log.warning(
        "%s is loaded as a local model. Write openai:%s to ask the server at --base-url for it, or hf:%s to confirm",
        *[name] * 3,
    )
