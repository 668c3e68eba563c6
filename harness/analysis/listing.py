"""Choosing among a workspace's runs, and the settings that tell them apart."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TypeVar

from harness.core.errors import InputError, listing
from harness.core.run_settings import OF_EXAMPLES, shown_settings
from harness.core.runs import Run
from harness.models.names import BASELINE

Value = TypeVar("Value")
_TYPED = {"max_completion_tokens": "max_tokens", "endpoint": "base_url"}
_SHOWN_ELSEWHERE = ("model", "fresh", "imported", "reader", "reading")


def filtered(runs: Sequence[Run], task: str | None, model: str | None, where: Mapping[str, str]) -> list[Run]:
    """The runs that fit every filter. `model` may be part of a name, and a value in `where` may list several."""
    facts = [_facts(run) | as_typed(own) | own for run, own in zip(runs, shown_settings(runs), strict=True)]
    where = {name.removeprefix("extra."): wanted for name, wanted in where.items()}
    known = list(dict.fromkeys(name for each in facts for name in each))
    if unknown := [name for name in where if runs and name not in known]:
        raise InputError(f"--where {unknown[0]}: no run has this setting. They have {listing(known, 40)}")
    return [
        run
        for run, own in zip(runs, facts, strict=True)
        if task in (None, run.task)
        and (model or "").casefold() in run.model.casefold()
        and all(name in own and _is_among(own[name], wanted) for name, wanted in where.items())
    ]


def as_typed(settings: Mapping[str, Value]) -> dict[str, Value]:
    """The settings under the names that a user types, since a run stores some of them under other names."""
    return {_TYPED.get(name, name): value for name, value in settings.items()}


def _facts(run: Run) -> dict[str, str]:
    facts = {"task": run.task, "name": run.name, "group": run.group, "data": run.provenance.data.name}
    return facts | {"split": run.item_set.split} | ({"limit": str(run.item_set.limit)} if run.item_set.limit else {})


def _is_among(value: str, wanted: str) -> bool:
    return any(_plain(value) == _plain(each) for each in (wanted, *wanted.split(",")))


def _plain(value: str) -> float | str:
    with suppress(ValueError):
        return float(value)
    return value.strip().casefold()


def differing_settings(runs: Sequence[Run]) -> list[dict[str, str]]:
    """For each run, the settings that tell it from the others.

    A setting counts if it varies among the runs of one model. The prompt, the number of examples, the seed and the
    sampling also count if they vary between models.
    """
    settings = shown_settings(runs)
    by_model = defaultdict(list)
    for run, own in zip(runs, settings, strict=True):
        if not run.model.startswith(f"{BASELINE}:"):
            by_model[run.model].append(own)
    models = [own for each in by_model.values() for own in each]
    varying = {
        name
        for name in ("prompt", "shots", "seed", "temperature", "top_p")
        if len({own.get(name) for own in models if name in own}) > 1
    }
    for alike in by_model.values():
        keys = {key for own in alike for key in own}
        varying |= {k for k in keys if len({own.get(k) for own in alike if k in own or k not in OF_EXAMPLES}) > 1}
    varying -= {*_SHOWN_ELSEWHERE}
    return [
        {name: value for name, value in own.items() if name in varying and run.model in by_model}
        for run, own in zip(runs, settings, strict=True)
    ]
