"""What each setting does to the scores: the mean difference between systems that differ in that setting alone."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from harness.analysis.comparison import Difference, Side, cut_off
from harness.analysis.groups import ScoredRun, grouped
from harness.analysis.scores import can_lead
from harness.analysis.twins import by_twin, twins_of
from harness.core.records import CONTEXT, JUDGE, Score, digest
from harness.core.run_settings import OF_EXAMPLES, is_baseline_model, settings_of, values_of, varying
from harness.core.runs import Run
from harness.core.stats import corrected, on_same_items
from harness.core.text import joined

DATA, MODEL, ORDER = "data", "model", "order"
_IN_JSON = ("pairs", "smallest", "largest", "items", "truncated_from", "truncated_to", "one_seed", "digits")
_CONTEXT_MARK, _CONTEXT_LINE = (
    re.compile(r"[+-]context(?=$| \(version)"),
    re.compile(r".*\{context}.*\n|\n.*\{context}.*$"),
)
"""What a prompt's name gains, and its text gains or loses, when the harness shows or hides the context."""


@dataclass(frozen=True)
class System:
    scored: ScoredRun
    """Any of its runs."""
    scores: Mapping[str, Score]
    """Over all its seeds, in the task's order."""
    truncated: int
    """The replies of all its seeds that were cut off at the token limit."""

    @property
    def run(self) -> Run:
        return self.scored.run


@dataclass(frozen=True)
class Effect:
    factor: str
    """A setting, or several that always change together."""
    before: str
    after: str
    data: str
    """The items on which it was measured. It is empty for the effect of the data itself, which is unpaired."""
    scores: Mapping[str, Difference] = field(default_factory=dict)
    """After minus before. Each is Holm-corrected among the effects on this score and this data."""
    also_differ: Sequence[str] = ()
    """Between two models: the other settings in which they differ, and which may cause the change just as well."""

    @property
    def cut_off(self) -> str:
        """A sentence on the replies that were cut off at the token limit. It is empty if there are none."""
        counts = [(change.truncated_from, change.truncated_to) for change in self.scores.values()]
        sides = zip((self.before, self.after), max(counts, key=sum, default=(0, 0)), strict=True)
        return " ".join(cut_off(f"The side “{name}”", count) for name, count in sides if count)

    def to_json(self) -> dict[str, Any]:
        place = {"factor": self.factor, "from": self.before, "to": self.after, "data": self.data}
        scores = {name: change.to_json(_IN_JSON) for name, change in self.scores.items()}
        return {**place, "paired": bool(self.data), "also_differ": list(self.also_differ), "scores": scores}


_Labels = Mapping[str, str]
"""A system's settings apart from its seed, by their stored names."""
_Cells = dict[Hashable, dict[str, list[System]]]
"""The systems that agree in all other settings, by their level of one factor."""
_Contrast = tuple[Effect, Mapping[str, Sequence[tuple[Side, Side]]]]
"""An effect that is still to be measured, with the pairs of after and before for each of its scores."""


def effects(systems: Sequence[System]) -> list[Effect]:
    """The effects on each set of items, and then the differences between the sets. The systems must be complete."""
    found, by_data = [], systems_by_data(systems)
    for data, own in by_data.items():
        found += _setting_effects(own, data, _order_contrasts(own, systems, data))
    data_of = {system.run.id: data for data, own in by_data.items() for system in own}
    systems = [system for system in systems if system.run.id in data_of]
    cells: _Cells = defaultdict(lambda: defaultdict(list))
    for system, labels in zip(systems, _labels(systems), strict=True):
        cells[frozenset(labels.items())][data_of[system.run.id]].append(system)
    return found + _measured(_contrasts(DATA, list(by_data), cells, ""), paired=False)


def systems_by_data(systems: Sequence[System]) -> dict[str, list[System]]:
    """By a name for their set of items. Baselines and files of predictions have no settings to vary, and take no part.

    Nor does a co-author's conflicting copy of a run.
    """
    sets, names = defaultdict(list), dict[Hashable, str]()
    for system in systems:
        run = system.run
        if (run.spec.identity or run.spec.is_published) and not is_baseline_model(run) and run.take >= 0:
            key = run.task, run.item_set.task_version, run.item_set.data_hash, run.item_set.items_hash
            data = "" if run.provenance.data.name == run.task else f" on {run.provenance.data.name}"
            names.setdefault(key, f"{run.task}{data} ({joined(', ', run.item_set.split, run.limit_label)})")
            sets[key].append(system)
    uses = Counter(names.values())
    versions = {key: f" (version {digest(key, length=4)})" if uses[names[key]] > 1 else "" for key in sets}
    return {names[key] + versions[key]: own for key, own in sets.items()}


def _labels(systems: Sequence[System]) -> list[_Labels]:
    """Where one prompt was used with and without its line for the context, the context is a setting of its own."""
    settings = settings_of([system.run for system in systems])
    labels = [{each.name: str(each.label) for each in own.values() if each.name != "seed"} for own in settings]
    specs = [(system.run.spec.generated, own) for system, own in zip(systems, labels, strict=True)]
    prompts = [(spec.prompt, own) for spec, own in specs if spec and "prompt" in own]
    namesakes = grouped(prompts, lambda pair: _CONTEXT_MARK.sub("", pair[1]["prompt"]))
    alike = {name: own for name, own in namesakes.items() if len({_CONTEXT_LINE.sub("", text) for text, _ in own}) == 1}
    if any(len({text for text, _ in own}) > 1 for own in alike.values()):
        for text, own in prompts:
            own["prompt"] = name if (name := _CONTEXT_MARK.sub("", own["prompt"])) in alike else own["prompt"]
            own.setdefault(CONTEXT, str("{context}" in text))
    return [*labels]


def _setting_effects(systems: Sequence[System], data: str, of_order: list[_Contrast]) -> list[Effect]:
    settings = _labels(systems)
    by_model = grouped(settings, lambda own: own[MODEL])
    factors = _factors(settings, list(by_model.values()))
    # Models alone are what a leaderboard compares, unless the way in which they were trained is the question.
    if factors or any(each.run.provenance.training for each in systems):
        factors.append([MODEL])
    varied, contrasts = [name for factor in factors for name in factor], of_order
    for factor in factors:
        others = [name for name in varied if name not in factor and (name not in OF_EXAMPLES or "shots" not in factor)]
        cells: _Cells = defaultdict(lambda: defaultdict(list))
        levels = []
        for system, own in zip(systems, settings, strict=True):
            if any(name in own or name not in OF_EXAMPLES for name in factor):
                levels.append(", ".join(own.get(name, "not set") for name in factor))
                cells[tuple(own.get(name) for name in others)][levels[-1]].append(system)
        contrasts += _contrasts(", ".join(factor), _in_order(levels), cells, data)
    # A model's revision, address and the like are a part of the model, and so are no other difference.
    known = {*varied, *(key for system in systems for key in system.run.spec.identity)}
    return [
        replace(each, also_differ=_unlike(by_model[each.before], by_model[each.after], known))
        if each.factor == MODEL
        else each
        for each in _measured(contrasts, paired=True)
    ]


def _order_contrasts(own: Sequence[System], systems: Sequence[System], data: str) -> list[_Contrast]:
    """These systems against those that differ only in having their items reversed."""
    turned = [each for each in systems if each.run.item_set.task_settings.get(ORDER) == "reversed"]
    labels, cells = _labels([*turned, *own]), dict[Hashable, dict[str, list[System]]]()
    for (a, after), (b, before) in product(
        zip(turned, labels, strict=False), zip(own, labels[len(turned) :], strict=True)
    ):
        if after == {**before, ORDER: "reversed"} and (twins := twins_of(a.scored, b.scored)):
            a, b = (
                replace(each, scores={name: by_twin(score, twins, side) for name, score in each.scores.items()})
                for side, each in enumerate((a, b))
            )
            cells[len(cells)] = {"reversed": [a], "original": [b]}
    return _contrasts(ORDER, ["original", "reversed"], cells, data)


def _factors(settings: Sequence[_Labels], models: Sequence[Sequence[_Labels]]) -> list[list[str]]:
    """The settings that vary within a model. Those that differ only between models belong to the factor `model`."""
    within, together = {name for alike in models for name in varying(alike)}, defaultdict(list)
    for name in varying(settings):
        if name in within:
            columns = [values_of(name, alike) for alike in models]
            together[tuple(tuple(map(column.index, column)) for column in columns)].append(name)
    return list(together.values())


def _unlike(before: Sequence[_Labels], after: Sequence[_Labels], known: set[str]) -> list[str]:
    names = dict.fromkeys(name for own in (*before, *after) for name in own if name not in known)
    unlike = [name for name in names if {own.get(name) for own in before} != {own.get(name) for own in after}]
    return [name for name in unlike if name not in OF_EXAMPLES or "shots" not in (*unlike, *known)]


def _in_order(levels: Sequence[str]) -> list[str]:
    """Numbers rise. Other levels stand in the order in which their runs were made."""
    distinct = list(dict.fromkeys(levels))
    with suppress(ValueError):
        return sorted(distinct, key=lambda level: float("-inf" if level == "not set" else level))
    return distinct


def _contrasts(factor: str, levels: Sequence[str], cells: _Cells, data: str) -> list[_Contrast]:
    """Each level is set against the first one with which it can be paired."""
    found: list[_Contrast] = []
    for at, after in enumerate(levels):
        for before in levels[:at]:
            pairs = [(a, b) for cell in cells.values() for b in cell.get(before, ()) for a in cell.get(after, ())]
            if not data:
                pairs = [(a, b) for a, b in pairs if a.scored.inputs.isdisjoint(b.scored.inputs)]
            names = dict.fromkeys(name for _, b in pairs for name in b.scores)
            if by_score := {name: alike for name in names if (alike := _alike(name, pairs, paired=bool(data)))}:
                found.append((Effect(factor, before, after, data), by_score))
                break
    return found


def _alike(name: str, pairs: Sequence[tuple[System, System]], *, paired: bool) -> list[tuple[Side, Side]]:
    """The pairs that have the score under the commonest signature and on the commonest items."""
    kinds = defaultdict(list)
    for pair in pairs:
        a, b = (system.scores.get(name) for system in pair)
        if a and b and a.signature == b.signature and can_lead(b):
            kinds[a.signature, () if name == JUDGE else (frozenset(a.per_item), frozenset(b.per_item))].append(pair)
    return max((_on_same_items(name, own, paired=paired) for own in kinds.values()), key=len, default=[])


def _on_same_items(name: str, pairs: Sequence[tuple[System, System]], *, paired: bool) -> list[tuple[Side, Side]]:
    """The pairs' scores on items that allow a test. There are none if no items do."""
    after, before = zip(*pairs, strict=True)
    sides = []
    for systems in [after + before] if paired else [after, before]:
        if not (scores := on_same_items([each.scores[name] for each in systems])) or len(scores[0].per_item) < 2:
            return []
        sides += [Side(score, each.run, each.truncated) for each, score in zip(systems, scores, strict=True)]
    return list(zip(sides[: len(pairs)], sides[len(pairs) :], strict=True))


def _measured(contrasts: Sequence[_Contrast], *, paired: bool) -> list[Effect]:
    """The effects on one score are a family of tests."""
    changes: list[dict[str, Difference]] = [{} for _ in contrasts]
    for name in dict.fromkeys(name for _, pairs in contrasts for name in pairs):
        family = {at: pairs[name] for at, (_, pairs) in enumerate(contrasts) if name in pairs}
        gaps = corrected([[(a.score, b.score) for a, b in own] for own in family.values()], paired=paired)
        for at, gap in zip(family, gaps, strict=True):
            changes[at][name] = Difference.of(gap, family[at])
    return [replace(effect, scores=own) for (effect, _), own in zip(contrasts, changes, strict=True)]
