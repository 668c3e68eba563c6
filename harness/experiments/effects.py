"""What each setting does to the scores: the mean difference between systems that differ in that setting alone."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

from harness.core.hashing import digest
from harness.core.records import Score
from harness.core.runs import Run, shown_settings
from harness.core.specs import GeneratedSpec, ProbeSpec, PublishedSpec
from harness.core.stats import exact_mean, holm, paired_interval, paired_p_value, unpaired_interval, unpaired_p_value
from harness.models.names import BASELINE

DATA, MODEL = "data", "model"
_OF_EXAMPLES = ("examples", "select")
"""Only a run with shots has these settings, which must not keep it from being paired with one that has none."""


@dataclass(frozen=True)
class System:
    run: Run
    """Any of its runs."""
    scores: Mapping[str, Score]
    """Over all its seeds."""
    inputs: frozenset[str]
    """The match keys of its items."""


@dataclass(frozen=True)
class Change:
    """What an effect does to one score."""

    difference: float
    low: float
    high: float
    p_value: float
    """Holm-adjusted among the effects on this score and this data."""
    pairs: int
    """The number of pairs of systems that the difference is the mean of."""
    smallest: float
    largest: float
    """The range of the difference over those pairs. A wide one means that the effect depends on other settings."""
    items: int


@dataclass(frozen=True)
class Effect:
    factor: str
    """A setting, or several that always change together."""
    before: str
    after: str
    data: str
    """The items on which it was measured. It is empty for the effect of the data itself, which is unpaired."""
    scores: Mapping[str, Change]
    also_differ: Sequence[str] = ()
    """Between two models: the other settings in which they differ, and which may cause the change just as well."""

    def to_json(self) -> dict[str, Any]:
        scores = {name: asdict(change) for name, change in self.scores.items()}
        place = {"data": self.data, "paired": bool(self.data)}
        return {
            "factor": self.factor,
            "from": self.before,
            "to": self.after,
            **place,
            "also_differ": list(self.also_differ),
            "scores": scores,
        }


_Cell = dict[str, list[System]]
"""Systems that agree in all other settings, by their level of one factor."""


def effects(systems: Sequence[System]) -> list[Effect]:
    """The systems are complete. Baselines and files of predictions have no settings to vary, and take no part.

    Nor does a co-author's conflicting copy of a run.
    """
    systems = _taking_part(systems)
    names = _data_names(systems)
    found = []
    for key, name in names.items():
        found += _adjusted(_setting_effects([each for each in systems if _data(each.run) == key], name))
    settings = shown_settings([each.run for each in systems])
    cells: dict[Hashable, _Cell] = defaultdict(lambda: defaultdict(list))
    for system, own in zip(systems, settings, strict=True):
        others = frozenset((name, value) for name, value in own.items() if name != "seed")
        cells[others][names[_data(system.run)]].append(system)
    return found + _adjusted(_contrasts(DATA, list(names.values()), list(cells.values()), ""))


def runs_by_data(systems: Sequence[System]) -> dict[str, Run]:
    """A run for each name that `effects` gives to a set of items."""
    systems = _taking_part(systems)
    names = _data_names(systems)
    return {names[_data(each.run)]: each.run for each in systems}


def _taking_part(systems: Sequence[System]) -> list[System]:
    return [each for each in systems if _has_settings(each.run) and each.run.take >= 0]


def _has_settings(run: Run) -> bool:
    is_model = isinstance(run.spec, GeneratedSpec | ProbeSpec) and run.spec.model.get("provider") != BASELINE
    return is_model or isinstance(run.spec, PublishedSpec)


def _data(run: Run) -> Hashable:
    return run.task, run.exam.task_version, run.exam.data_hash, run.exam.items_hash


def _data_names(systems: Sequence[System]) -> dict[Hashable, str]:
    names: dict[Hashable, str] = {}
    for run in (each.run for each in systems):
        data = "" if run.provenance.data.name == run.task else f" on {run.provenance.data.name}"
        scope = ", ".join(filter(None, [run.exam.split, run.limit_label]))
        names.setdefault(_data(run), f"{run.task}{data} ({scope})")
    taken = Counter(names.values())
    return {
        key: name if taken[name] == 1 else f"{name} (version {digest(key, length=4)})" for key, name in names.items()
    }


def _setting_effects(systems: Sequence[System], data: str) -> list[Effect]:
    settings = shown_settings([each.run for each in systems])
    # Models alone are what a leaderboard compares, unless the way in which they were trained is the question.
    factors = _factors(settings)
    if factors or any(each.run.provenance.training for each in systems):
        factors.append((MODEL,))
    found = []
    for factor in factors:
        others = [name for each in factors if each != factor for name in each]
        others = [name for name in others if name not in _OF_EXAMPLES or "shots" not in factor]
        cells: dict[Hashable, _Cell] = defaultdict(lambda: defaultdict(list))
        levels = []
        for system, own in zip(systems, settings, strict=True):
            if any(name in own or name not in _OF_EXAMPLES for name in factor):
                levels.append(", ".join(own.get(name, "not set") for name in factor))
                cells[tuple(own.get(name) for name in others)][levels[-1]].append(system)
        found += _contrasts(", ".join(factor), _in_order(levels), list(cells.values()), data)
    varied = {name for factor in factors for name in factor}
    return [
        _with_other_differences(each, systems, settings, varied) if each.factor == MODEL else each for each in found
    ]


def _with_other_differences(
    effect: Effect, systems: Sequence[System], settings: Sequence[Mapping[str, str]], varied: set[str]
) -> Effect:
    """A model's revision, address and the like are a part of the model, and so are no other difference."""
    sides = [[own for own in settings if own[MODEL] == model] for model in (effect.before, effect.after)]
    of_models = {
        key for each in systems if isinstance(each.run.spec, GeneratedSpec | ProbeSpec) for key in each.run.spec.model
    }
    names = dict.fromkeys(name for side in sides for own in side for name in own)
    unlike = [
        name
        for name in names
        if name not in {*varied, *of_models, "seed"}
        and {own.get(name) for own in sides[0]} != {own.get(name) for own in sides[1]}
    ]
    has_other_shots = "shots" in unlike or "shots" in varied
    return replace(effect, also_differ=[name for name in unlike if name not in _OF_EXAMPLES or not has_other_shots])


def _factors(settings: Sequence[Mapping[str, str]]) -> list[tuple[str, ...]]:
    """The settings that vary within a model. Those that differ only between models belong to the factor `model`."""
    models = [[own for own in settings if own[MODEL] == model] for model in dict.fromkeys(s[MODEL] for s in settings)]
    together = defaultdict(list)
    for name in dict.fromkeys(name for own in settings for name in own if name != "seed"):
        columns = [[own.get(name) for own in each if name in own or name not in _OF_EXAMPLES] for each in models]
        if any(len(set(column)) > 1 for column in columns):
            together[tuple(tuple(map(column.index, column)) for column in columns)].append(name)
    return [tuple(names) for names in together.values()]


def _in_order(levels: Sequence[str]) -> list[str]:
    """Numbers rise. Other levels stand in the order in which their runs were made."""
    distinct = list(dict.fromkeys(levels))
    with suppress(ValueError):
        return sorted(distinct, key=lambda level: float("-inf" if level == "not set" else level))
    return distinct


def _contrasts(factor: str, levels: Sequence[str], cells: Sequence[_Cell], data: str) -> list[Effect]:
    """Each level is set against the first one with which it can be paired."""
    found = []
    for at, after in enumerate(levels):
        for before in levels[:at]:
            pairs = [(a, b) for cell in cells for a in cell.get(before, ()) for b in cell.get(after, ())]
            if not data:
                pairs = [(a, b) for a, b in pairs if a.inputs.isdisjoint(b.inputs)]
            names = dict.fromkeys(name for a, _ in pairs for name in a.scores)
            changes = {name: change for name in names if (change := _change(name, pairs, paired=bool(data)))}
            if changes:
                found.append(Effect(factor, before, after, data, changes))
                break
    return found


def _change(name: str, pairs: Sequence[tuple[System, System]], *, paired: bool) -> Change | None:
    """From the pairs that have the score under the commonest signature and on the commonest items."""
    kinds = defaultdict(list)
    for a, b in ((a.scores[name], b.scores[name]) for a, b in pairs if name in a.scores and name in b.scores):
        is_plain = a.aggregator == "mean" and not (a.coverage_of or a.part_of)
        has_items = min(len(a.per_item), len(b.per_item)) > 1 and (not paired or a.per_item.keys() == b.per_item.keys())
        if is_plain and has_items and a.signature == b.signature:
            kinds[a.signature, frozenset(a.per_item), frozenset(b.per_item)].append((a, b))
    if not kinds:
        return None
    alike = max(kinds.values(), key=len)
    before, after = _mean([a for a, _ in alike]), _mean([b for _, b in alike])
    low, high = (paired_interval if paired else unpaired_interval)(after, before)
    p_value = (paired_p_value if paired else unpaired_p_value)(after, before)
    gaps = [b.value - a.value for a, b in alike]
    return Change(exact_mean(gaps), low, high, p_value, len(alike), min(gaps), max(gaps), len(after.per_item))


def _mean(scores: Sequence[Score]) -> Score:
    """Only the values for the items are averaged, since the tests read nothing else."""
    per_item = {item: exact_mean([score.per_item[item] for score in scores]) for item in scores[0].per_item}
    return replace(scores[0], per_item=per_item)


def _adjusted(found: Sequence[Effect]) -> list[Effect]:
    scores = [dict(effect.scores) for effect in found]
    for name in {name for each in scores for name in each}:
        having = [each for each in scores if name in each]
        for each, p_value in zip(having, holm([each[name].p_value for each in having]), strict=True):
            each[name] = replace(each[name], p_value=p_value)
    return [replace(effect, scores=each) for effect, each in zip(found, scores, strict=True)]
