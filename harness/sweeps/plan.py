"""Check every configuration of a sweep file, and work out its runs and their cost. Nothing is bought or stored."""

import re
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness.core.errors import HarnessError, InputError
from harness.core.money import Forecast
from harness.core.options import refusal, untaken
from harness.core.secrets import masked, public_url
from harness.judges.choosing import is_local_judge, member_names
from harness.models.budget import Budget
from harness.models.names import API, BASELINE, LOCAL, SERVER_SETTINGS, static_file
from harness.models.registry import resolve
from harness.runs.estimate import estimate
from harness.runs.pipeline import plan_run
from harness.runs.probing import ProbePlan
from harness.runs.requests import Plan
from harness.runs.session import Session
from harness.runs.settings import MOST_REQUESTS, Settings
from harness.sweeps.file import Configuration, SweepFile

_NOT_SETTINGS = ("task", "model", "seed", "name", "concurrency", "verify", "api_key_env")
"""What a group has under a name of its own, or what cannot change a result."""


@dataclass
class PlannedGroup:
    """The runs of a sweep that differ only in their seed."""

    task: str
    model: str
    settings: dict[str, Any]
    runs: list[Plan | ProbePlan] = field(default_factory=list)


class SweepPlan:
    def __init__(self, file: SweepFile, session: Session, workspace: str | Path | None, *, check_model: bool) -> None:
        self._file, self._session, self._workspace, self._check_model = file, session, workspace, check_model
        self._passed_over: dict[str, dict[str, str]] = {}
        """For each key from the top of the file, the models that do not take it, each with the refusal."""
        self._applied: set[str] = set()
        self._is_url_taken = any(map(_needs_url, file.configurations))
        groups: dict[Hashable, PlannedGroup] = {}
        seen: set[Hashable] = set()
        requests = 0
        for configuration in file.configurations:
            planned, settings = self._plan(configuration)
            group_key, task, model, seed = _identity(planned, configuration, settings)
            group = groups.setdefault(group_key, PlannedGroup(task, model, settings))
            # Configurations that come to the same runs, as a baseline's do, keep only the settings that they share.
            group.settings = {key: value for key, value in group.settings.items() if settings.get(key) == value}
            if (group_key, seed) not in seen:
                seen.add((group_key, seed))
                group.runs.append(planned)
                requests += len(planned.requests) if isinstance(planned, Plan) else 0
            if requests > MOST_REQUESTS:
                raise InputError(
                    f"{file.path}: the grid has over {MOST_REQUESTS:,} requests, the limit. Split the file"
                )
        self.groups = list(groups.values())
        self.warnings = self._notes_on_unused()
        if len({each.flags["judge"] for each in file.configurations if "judge" in each.flags}) > 1:
            self.warnings.append(
                "each judge has its own row here, but `show` and the report give one judge for a run. For a panel, "
                'write judge = "A,B"'
            )
        self._keep_given_names()
        session.forget("model")

    def _keep_given_names(self) -> None:
        """A stored run keeps the name that it was given, and a new seed takes the name that its group shares."""
        with self._session.store(self._workspace) as store:
            given = defaultdict[str, dict[int | None, str]](dict)
            for run in store.runs():
                given[run.group] |= {run.seed: run.name} if run.name != run.model else {}
        for group in self.groups:
            runs = [each for each in group.runs if isinstance(each, Plan)]
            asks_for_one_name = len({each.settings.name for each in runs}) == 1
            for planned in runs:
                names = given[planned.run.group]
                if planned.run.seed in names:
                    planned.settings = replace(planned.settings, name=None)
                elif asks_for_one_name and len(set(names.values())) == 1:
                    planned.settings = replace(planned.settings, name=next(iter(names.values())))

    def _plan(self, configuration: Configuration) -> tuple[Plan | ProbePlan, dict[str, Any]]:
        """The run, and the settings that apply to it."""
        flags, options, model = dict(configuration.flags), dict(configuration.options), configuration.flags["model"]
        unused: dict[str, str] = {}
        if "," in model and not Path(model).exists():
            raise self._file.error('several models go in a list, as in model = ["A", "B"]', "model", model)
        try:
            for key in _meant_for_others(configuration, self._is_url_taken):
                unused[key] = f"`{key}` applies to none of the models"
                (flags if key in flags else options).pop(key)
            judge = flags.pop("judge", None)
            chosen = Settings(**flags, options=options, read=configuration.read, workspace=self._workspace)
            planned = plan_run(
                chosen, judge, self._session, check_model=self._check_model, optional=configuration.inherited
            )
        except HarnessError as error:
            raise self._located(error, configuration) from error
        unused |= {key: refusal(planned.setup.options, key) for key in untaken(planned.setup.options)}
        for key, cause in unused.items():
            self._passed_over.setdefault(key, {})[model] = cause
        given = {**configuration.flags, **configuration.options}
        self._applied |= given.keys() - unused.keys()
        settings = {key: value for key, value in given.items() if key not in unused and key not in _NOT_SETTINGS}
        settings |= {f"read.{key}": value for key, value in configuration.read.items()}
        settings |= {key: public_url(str(value)) for key, value in settings.items() if key.endswith("base_url")}
        return planned, masked(settings)

    def _located(self, error: HarnessError, configuration: Configuration) -> HarnessError:
        """The message names a flag or a value, from which the line is found."""
        message, given = str(error), {**configuration.options, **configuration.flags}
        cause = message.partition(". ")[0]
        named = [key for key in given if re.search(rf"--(set )?{re.escape(key).replace('_', '[-_]')}\b", cause)]
        named += [key for key, value in given.items() if isinstance(value, str) and len(value) > 2 and value in cause]
        key = named[0] if named else "metrics" if "metric" in cause else "judge" if "judge" in cause else "model"
        flags = configuration.flags
        located = self._file.error(f"for {flags['model']} on {flags['task']}: {message}", key, given.get(key))
        return located if isinstance(error, InputError) else HarnessError(str(located))

    def _notes_on_unused(self) -> list[str]:
        """A setting that no run takes is a mistake."""
        notes = []
        for key, refusals in self._passed_over.items():
            if key not in self._applied:
                raise self._file.error(next(iter(refusals.values())), key)
            notes.append(f"`{key}` is left out for the runs that have no such setting, of {', '.join(refusals)}")
        return notes


def _meant_for_others(configuration: Configuration, is_url_taken: bool) -> Sequence[str]:
    """The server and the prices at the top of a file are not for a local model, nor for another provider's."""
    flags = configuration.flags
    url, judges = flags.get("base_url"), member_names(flags["judge"]) if "judge" in flags else []
    served = [resolve(judge, url) for judge in judges if not is_local_judge(judge)]
    keys = [key for key in configuration.options if key.startswith("judge.") and not judges]
    if static_file(flags["model"]) or (model := resolve(flags["model"], url)).provider in (LOCAL, BASELINE):
        keys += [key for key in configuration.options if key.startswith("price.")]
        keys += ["base_url"] if url and not any(each.provider == API for each in served) else []
    elif is_url_taken and model.prefix != API and not any(each.needs_url for each in served):
        keys += [key for key in SERVER_SETTINGS if key in flags or key in configuration.options]
    return [key for key in keys if key in configuration.inherited]


def _needs_url(configuration: Configuration) -> bool:
    with suppress(InputError):  # A bad name is reported later, with its line.
        return resolve(configuration.flags["model"], configuration.flags.get("base_url")).needs_url
    return False


def _identity(
    planned: Plan | ProbePlan, configuration: Configuration, settings: dict[str, Any]
) -> tuple[Hashable, str, str, int | None]:
    """What the run's group is known by, then its task, its model and its seed."""
    flags = configuration.flags
    if isinstance(planned, ProbePlan):
        return repr((flags["task"], flags["model"], settings)), planned.probe.name, flags["model"], flags["seed"]
    run = planned.run
    return (run.group, repr(planned.judge), *map(id, planned.setup.scorers)), run.task, run.model, run.seed


@dataclass(frozen=True)
class GroupEstimate:
    task: str
    model: str
    settings: Mapping[str, Any]
    runs: Sequence[str]
    """The ids that its runs have or will have. A probe's is not known beforehand."""
    to_buy: int
    stored: int
    cost: Forecast

    def to_json(self) -> dict[str, Any]:
        place = {"task": self.task, "model": self.model, "settings": dict(self.settings), "runs": list(self.runs)}
        requests = {"to_buy": self.to_buy, "stored": self.stored}
        return {**place, "scores": {}, "requests": requests, "cost": self.cost.to_json()}


@dataclass(frozen=True)
class SweepEstimate:
    groups: Sequence[GroupEstimate]
    cost: Forecast
    """A request that several groups share counts once. The judge's requests are included."""
    warnings: Sequence[str]

    def to_json(self) -> dict[str, Any]:
        groups = [group.to_json() for group in self.groups]
        return {"dry_run": True, "groups": groups, "cost": self.cost.to_json(), "warnings": list(self.warnings)}


def estimate_sweep(plan: SweepPlan, budget: Budget) -> SweepEstimate:
    groups, notes = [], []
    for group in plan.groups:
        runs = [estimate(run) for run in group.runs if isinstance(run, Plan)]
        counts = sum(run.to_buy for run in runs), sum(run.stored for run in runs)
        cost = Forecast.total(run.cost for run in runs)
        groups.append(GroupEstimate(group.task, group.model, group.settings, [run.id for run in runs], *counts, cost))
        notes += [f"{group.model} on {group.task}: {warning}" for run in runs for warning in run.warnings]
    cost = Forecast.total(group.cost for group in groups)
    return SweepEstimate(groups, cost, list(dict.fromkeys([*plan.warnings, *notes, *cost.warnings(budget.limit)])))
