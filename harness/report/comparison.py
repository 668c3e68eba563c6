"""Two runs, item by item."""

from collections.abc import Sequence
from typing import Any

from harness.core.errors import InputError
from harness.core.records import Score
from harness.core.stats import paired_interval, paired_p_value
from harness.report.entries import Entry, digits, is_coverage


def compare(a: Entry, b: Entry, metrics: Sequence[str] = (), top: int = 5) -> dict[str, Any]:
    """Differences are A minus B. Refuses what would not be like for like."""
    _check_items(a, b)
    wanted = [name for metric in metrics for name in (metric, f"{metric}_coverage")]
    if absent := [metric for metric in metrics if metric not in a.scores or metric not in b.scores]:
        raise InputError(f"--metrics {absent[0]}: not a score that both runs have")
    differences, skipped, pairs = {}, {}, {}
    for name in dict.fromkeys([*a.scores, *b.scores]):
        if wanted and name not in wanted:
            continue
        if name not in a.scores or name not in b.scores:
            skipped[name] = f"only {(a if name in a.scores else b).run.name} has it"
        elif is_coverage(name) and a.sampling != b.sampling:
            skipped[name] = f"coverage grows with the samples an item, and these have {a.samples} and {b.samples}"
        elif (pair := _like_for_like(name, a, b))[0].per_item.keys() != pair[1].per_item.keys():
            skipped[name] = "the two scores cover different items"
        else:
            pairs[name], differences[name] = pair, _difference(*pair)
    if not differences:
        reasons = "".join(f"; {name}: {reason}" for name, reason in skipped.items())
        raise InputError(f"the two runs have no score in common{reasons}")
    lead = next((name for name in ("human", *pairs) if name in pairs and pairs[name][0].aggregator == "mean"), None)
    return {
        "a": {"run": a.run.id, "name": a.run.name},
        "b": {"run": b.run.id, "name": b.run.name},
        "task": a.run.task,
        "items": len(a.result.wanted),
        "metrics": differences,
        "skipped": skipped,
        "differ_most": {"metric": lead, "items": _differ_most(a, b, *pairs[lead])[:top] if lead else []},
        "warnings": [f"{e.run.name}: {warning}" for e in (a, b) for warning in e.run.info["warnings"]],
    }


def _check_items(a: Entry, b: Entry) -> None:
    for entry in (a, b):
        if not entry.result.complete:
            raise InputError(f"run {entry.run.id} ({entry.run.name}) is incomplete; finish it first")
    if any(a.run.spec[key] != b.run.spec[key] for key in ("task", "task_version", "items")):
        one, other = (
            f"{e.run.task} v{e.run.spec['task_version']} on {len(e.result.wanted)} items of {e.run.info['data']} "
            f"{e.run.spec['split']} (hash {e.run.spec['items'][:8]})"
            for e in (a, b)
        )
        raise InputError(f"the runs are on different items: {one}, against {other}")


def _like_for_like(name: str, a: Entry, b: Entry) -> tuple[Score, Score]:
    shared = [signature for signature in a.scores[name] if signature in b.scores[name]]
    if not shared:
        raise InputError(
            f"the runs' {name} scores have different signatures:\n  {[*a.scores[name]][-1]}\n  "
            f"{[*b.scores[name]][-1]}\nScore them alike, or leave {name} out with --metrics"
        )
    return a.scores[name][shared[-1]], b.scores[name][shared[-1]]


def _difference(a: Score, b: Score) -> dict[str, Any]:
    low, high = paired_interval(a, b)
    return {
        "a": a.value,
        "b": b.value,
        "difference": a.value - b.value,
        "low": low,
        "high": high,
        "p_value": paired_p_value(a, b),
        "items": len(a.per_item),
        "signature": a.signature,
        "digits": digits(a),
    }


def _differ_most(a: Entry, b: Entry, first: Score, second: Score) -> list[dict[str, Any]]:
    texts = [{item.id: outputs for item, outputs in entry.result.outputs} for entry in (a, b)]
    rows: list[dict[str, Any]] = [
        {
            "input": item.input,
            "difference": first.per_item[item.id] - second.per_item[item.id],
            "a": texts[0].get(item.id, []),
            "b": texts[1].get(item.id, []),
        }
        for item, _ in a.result.wanted
        if item.id in first.per_item
    ]
    return sorted((row for row in rows if row["difference"]), key=lambda row: -abs(row["difference"]))
