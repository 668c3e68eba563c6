"""What each setting does to the scores: the mean difference between systems that differ in that setting alone."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

from harness.analysis.groups import cut_off, has_one_seed
from harness.core.records import JUDGE, Score, digest
from harness.core.run_settings import OF_EXAMPLES, shown_settings
from harness.core.runs import GeneratedSpec, ProbeSpec, PublishedSpec, Run
from harness.core.stats import Gap, corrected, on_same_items
from harness.models.names import BASELINE

DATA, MODEL = "data", "model"


@dataclass(frozen=True)
class System:
    run: Run
    """Any of its runs."""
    scores: Mapping[str, Score]
    """Over all its seeds."""
    inputs: frozenset[str]
    """The match keys of its items."""
    truncated: int
    """The replies of all its seeds that were cut off at the token limit."""


@dataclass(frozen=True)
class Change(Gap):
    """What an effect does to one score. It is Holm-corrected among the effects on this score and this data."""

    pairs: int
    """The number of pairs of systems that the difference is the mean of."""
    smallest: float
    largest: float
    """The range of the difference over those pairs. A wide one means that the effect depends on other settings."""
    items: int
    truncated_from: int
    truncated_to: int
    """The replies on each side of those pairs that were cut off at the token limit."""
    one_seed: bool
    """Whether a system in those pairs has only one seed, so that the change holds for that seed."""
    digits: int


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

    @property
    def cut_off(self) -> str:
        """A sentence on the replies that were cut off at the token limit. It is empty if there are none."""
        counts = [(change.truncated_from, change.truncated_to) for change in self.scores.values()]
        before, after = max(counts, key=sum, default=(0, 0))
        sides = ((self.before, before), (self.after, after))
        return " ".join(cut_off(f"The side “{name}”", count) for name, count in sides if count)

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
_Pairs = Sequence[tuple[System, System]]


@dataclass(frozen=True)
class _Contrast:
    """An effect that is still to be measured, with the pairs of systems for each of its scores."""

    effect: Effect
    pairs: Mapping[str, _Pairs]


def effects(systems: Sequence[System]) -> list[Effect]:
    """The systems are complete. Baselines and files of predictions have no settings to vary, and take no part.

    Nor does a co-author's conflicting copy of a run.
    """
    systems = _taking_part(systems)
    names = _data_names(systems)
    found = []
    for key, name in names.items():
        found += _setting_effects([each for each in systems if _data(each.run) == key], name)
    settings = shown_settings([each.run for each in systems])
    cells: dict[Hashable, _Cell] = defaultdict(lambda: defaultdict(list))
    for system, own in zip(systems, settings, strict=True):
        others = frozenset((name, value) for name, value in own.items() if name != "seed")
        cells[others][names[_data(system.run)]].append(system)
    return found + _measured(_contrasts(DATA, list(names.values()), list(cells.values()), ""), paired=False)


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
    return run.task, run.item_set.task_version, run.item_set.data_hash, run.item_set.items_hash


def _data_names(systems: Sequence[System]) -> dict[Hashable, str]:
    names: dict[Hashable, str] = {}
    for run in (each.run for each in systems):
        data = "" if run.provenance.data.name == run.task else f" on {run.provenance.data.name}"
        scope = ", ".join(filter(None, [run.item_set.split, run.limit_label]))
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
        others = [name for name in others if name not in OF_EXAMPLES or "shots" not in factor]
        cells: dict[Hashable, _Cell] = defaultdict(lambda: defaultdict(list))
        levels = []
        for system, own in zip(systems, settings, strict=True):
            if any(name in own or name not in OF_EXAMPLES for name in factor):
                levels.append(", ".join(own.get(name, "not set") for name in factor))
                cells[tuple(own.get(name) for name in others)][levels[-1]].append(system)
        found += _contrasts(", ".join(factor), _in_order(levels), list(cells.values()), data)
    varied = {name for factor in factors for name in factor}
    return [
        _with_other_differences(each, systems, settings, varied) if each.factor == MODEL else each
        for each in _measured(found, paired=True)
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
    return replace(effect, also_differ=[name for name in unlike if name not in OF_EXAMPLES or not has_other_shots])


def _factors(settings: Sequence[Mapping[str, str]]) -> list[tuple[str, ...]]:
    """The settings that vary within a model. Those that differ only between models belong to the factor `model`."""
    models = [[own for own in settings if own[MODEL] == model] for model in dict.fromkeys(s[MODEL] for s in settings)]
    together = defaultdict(list)
    for name in dict.fromkeys(name for own in settings for name in own if name != "seed"):
        columns = [[own.get(name) for own in each if name in own or name not in OF_EXAMPLES] for each in models]
        if any(len(set(column)) > 1 for column in columns):
            together[tuple(tuple(map(column.index, column)) for column in columns)].append(name)
    return [tuple(names) for names in together.values()]


def _in_order(levels: Sequence[str]) -> list[str]:
    """Numbers rise. Other levels stand in the order in which their runs were made."""
    distinct = list(dict.fromkeys(levels))
    with suppress(ValueError):
        return sorted(distinct, key=lambda level: float("-inf" if level == "not set" else level))
    return distinct


def _contrasts(factor: str, levels: Sequence[str], cells: Sequence[_Cell], data: str) -> list[_Contrast]:
    """Each level is set against the first one with which it can be paired."""
    found = []
    for at, after in enumerate(levels):
        for before in levels[:at]:
            pairs = [(a, b) for cell in cells for a in cell.get(before, ()) for b in cell.get(after, ())]
            if not data:
                pairs = [(a, b) for a, b in pairs if a.inputs.isdisjoint(b.inputs)]
            names = dict.fromkeys(name for a, _ in pairs for name in a.scores)
            if by_score := {name: alike for name in names if (alike := _alike(name, pairs, paired=bool(data)))}:
                found.append(_Contrast(Effect(factor, before, after, data, {}), by_score))
                break
    return found


def _alike(name: str, pairs: _Pairs, *, paired: bool) -> _Pairs:
    """The pairs that have the score under the commonest signature and on the commonest items."""
    kinds = defaultdict(list)
    for pair in pairs:
        if (a := pair[0].scores.get(name)) and (b := pair[1].scores.get(name)) and a.signature == b.signature:
            items = () if name == JUDGE else (frozenset(a.per_item), frozenset(b.per_item))
            if not (a.coverage_of or a.part_of or a.is_outdated):
                kinds[a.signature, items].append(pair)
    usable = (_on_same_items(name, own, paired=paired) for own in kinds.values())
    return max(usable, key=len, default=[])


def _on_same_items(name: str, pairs: _Pairs, *, paired: bool) -> _Pairs:
    """The pairs with only this score, on items that allow a test. There are none if no items do."""
    before, after = zip(*pairs, strict=True)
    systems = []
    for side in [before + after] if paired else [before, after]:
        if not (scores := on_same_items([each.scores[name] for each in side])) or len(scores[0].per_item) < 2:
            return []
        systems += [replace(each, scores={name: score}) for each, score in zip(side, scores, strict=True)]
    return list(zip(systems[: len(pairs)], systems[len(pairs) :], strict=True))


def _measured(contrasts: Sequence[_Contrast], *, paired: bool) -> list[Effect]:
    """The effects on one score are a family of tests."""
    changes: list[dict[str, Change]] = [{} for _ in contrasts]
    for name in dict.fromkeys(name for each in contrasts for name in each.pairs):
        family = {at: each.pairs[name] for at, each in enumerate(contrasts) if name in each.pairs}
        gaps = corrected([[(b.scores[name], a.scores[name]) for a, b in own] for own in family.values()], paired=paired)
        for at, gap in zip(family, gaps, strict=True):
            changes[at][name] = _change(name, family[at], gap)
    return [replace(each.effect, scores=own) for each, own in zip(contrasts, changes, strict=True)]


def _change(name: str, pairs: _Pairs, gap: Gap) -> Change:
    each = [b.scores[name].value - a.scores[name].value for a, b in pairs]
    score = pairs[0][1].scores[name]
    return Change(
        **vars(gap),
        pairs=len(pairs),
        smallest=min(each),
        largest=max(each),
        items=len(score.per_item),
        truncated_from=sum(a.truncated for a, _ in pairs),
        truncated_to=sum(b.truncated for _, b in pairs),
        one_seed=any(has_one_seed(side.run, [side.scores[name]]) for pair in pairs for side in pair),
        digits=score.digits,
    )
