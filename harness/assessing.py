"""`harness assess`: the shipped sweep for one model, followed by the model's profile and the report."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.analysis.groups import load_scored_runs
from harness.analysis.novelty import FAMILIAR, NOVEL
from harness.analysis.profile import Profile, profiles
from harness.analysis.ranking import make_boards
from harness.core.arguments import ModelChoice, as_name, public
from harness.core.errors import HarnessError, InputError
from harness.core.extras import is_installed
from harness.core.paths import content, workspace_dir
from harness.core.records import MEANING
from harness.core.text import joined, with_full_stop
from harness.models.budget import MaxCost
from harness.models.names import BASELINE
from harness.report.build import check_folder, reported_runs, write_report
from harness.store.workspace import Workspace
from harness.sweeps.file import Configuration, SweepFile
from harness.sweeps.plan import SweepEstimate
from harness.sweeps.running import Sweep, run_grid

QUICK_ITEMS = 100
"""The size of a quick sample. The two sets of paraphrases are hardly larger, and stay whole."""


@dataclass(frozen=True)
class Assessment(Sweep):
    _shown = ("tasks", "complete", "error", "report", "warnings")

    profile: Profile
    report: Path
    """The page to open."""

    def to_json(self) -> dict[str, Any]:
        costs = {"cost": self.cost.to_json(), "spent": self.spent.to_json()}
        found = {**self.profile.to_json(), "complete": self.complete, "report": str(self.report), **costs}
        return {**found, "warnings": list(self.warnings), **({"error": self.error} if self.error else {})}


class _ShippedGrid(SweepFile):
    def error(self, cause: str, key: str, value: Any = None) -> InputError:
        """The mistake is in the user's flags, and not in a line of this file."""
        return InputError(cause)


@public
def assess(
    model: ModelChoice,
    *,
    judge: ModelChoice | None = None,
    quick: bool = False,
    dry_run: bool = False,
    max_cost: MaxCost = None,
    output: str | Path | None = None,
    overwrite: bool = False,
    base_url: str | None = None,
    concurrency: int | None = None,
    options: Mapping[str, Any] | None = None,
    workspace: str | Path | None = None,
) -> Assessment | SweepEstimate:
    """Put five tests to a model and write the report, as `harness assess` does. Repeating the call resumes it.

    If the model fails or the cap is reached, the result is not `complete`.
    """
    model, judge = as_name(model), as_name(judge or "")
    if model.startswith(f"{BASELINE}:"):
        raise InputError(f"--model {model}: each test has its own baseline, which is shown beside any model")
    folder = Path(output) if output else workspace_dir(workspace) / "assessment"
    check_folder(folder, overwrite)
    grid = _ShippedGrid(content("sweeps") / "assess.toml")
    flags = {"model": model, "base_url": base_url, "concurrency": concurrency}
    grid.configurations = [_filled_in(each, flags, judge, options or {}, quick) for each in grid.configurations]
    swept = run_grid(grid, dry_run, max_cost, workspace)
    if isinstance(swept, SweepEstimate):
        return swept
    causes = [group.error for group in swept.groups if group.error and group.error not in (swept.error or "")]
    error = swept.error and joined(
        " ", with_full_stop(causes[0]) if causes else "the assessment is incomplete.", swept.error.partition(". ")[2]
    )
    if not (results := [each for group in swept.groups for each in (*group.results, *group.unfinished)]):
        raise HarnessError(error)
    with Workspace(workspace) as store:
        runs = reported_runs(store, [result.run for result in results])
        [profile] = profiles(make_boards(load_scored_runs(store, runs)), least=1)
    report = write_report(folder, results, overwrite=overwrite)
    warnings = [*swept.warnings, *report.warnings]
    return Assessment(swept.groups, swept.effects, swept.cost, swept.spent, warnings, error, profile, report.index)


def _filled_in(
    test: Configuration, given: Mapping[str, Any], judge: str | None, options: Mapping[str, Any], quick: bool
) -> Configuration:
    flags = {**test.flags, **{key: value for key, value in given.items() if value is not None}}
    if flags["task"] in (FAMILIAR, NOVEL):
        flags |= {"judge": judge} if judge else {}
        flags["metrics"] = flags["metrics"] if is_installed("local") else flags["metrics"].replace(f"{MEANING},", "")
    else:
        flags |= {"limit": QUICK_ITEMS} if quick else {}
        options = {key: value for key, value in options.items() if not (judge and key.startswith("judge."))}
    return replace(test, flags=flags, options=options, inherited=frozenset([*options, "base_url"]))
