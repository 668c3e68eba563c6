"""A run as `run`, `score` and `show` print it."""

from typing import TYPE_CHECKING, Any

from harness.cli.common import Output
from harness.cli.terminal import interval, plain_table, table

if TYPE_CHECKING:
    from harness.runner.result import Result

_FIGURES = {
    "both_nouns": "names both nouns {:.1f}%",
    "echo": "echoes the compound {:.1f}%",
    "distinct": "distinct {:.1f}%",
    "words": "length {:.1f} words",
}


def summarise(result: "Result", examples: int | None = None) -> Output:
    """`examples` items are shown with their outputs: by default, five if there are no scores."""
    data = result.to_json()
    if shown := result.run.info.get("shown"):
        from harness.report.probes import probe_tables

        tables = [plain_table(each) for each in probe_tables(result.run)]
        return Output(data, "\n\n".join(filter(None, [_head(data), _scores(data), "\n".join(shown["text"]), *tables])))
    examples = (0 if data["scores"] else 5) if examples is None else examples
    tables = []
    if any(key.startswith("by_") for key in data["details"]):
        from harness.report.details import breakdowns

        tables = [plain_table(each) for each in breakdowns("", [("%", result.run)])]
    parts = [_head(data), _examples(result, examples), _scores(data), _figures(data), *tables, _tail(data)]
    return Output(data, "\n\n".join(filter(None, parts)), 0 if result.complete else 1)


def _head(data: dict[str, Any]) -> str:
    counts, generated = data["counts"], not data["provenance"].get("probe")
    name = "" if data["name"] == data["model"] else f" ({data['name']})"
    limit = f", {counts['items']} items only" if data["settings"]["limit"] else ""
    lines = [
        f"Run {data['run']}{name}: {data['model']} on {data['task']} ({data['data']}, {data['split']}{limit})",
        ", ".join(f"{count:,} {key}" for key, count in counts.items() if count or (generated and key != "missing")),
        data["provenance"]["data_note"],
    ]
    return "\n".join(filter(None, lines))


def _examples(result: "Result", count: int) -> str:
    rows = [
        ("" if at else item.input, (text if len(text) <= 100 else text[:97] + "...") or "(empty)")
        for item, texts in result.outputs[:count]
        for at, text in enumerate(list(dict.fromkeys(texts))[:3])
    ]
    return table(rows)


def _scores(data: dict[str, Any]) -> str:
    scores, baselines = data["scores"], data.get("baselines", {})
    probe = bool(data["provenance"].get("probe"))
    if not scores:
        return ""
    names = [name for name in scores if f"{name}_coverage" in scores]
    alone = [name for name in scores if name.removesuffix("_coverage") not in names]
    others = [
        ["judge (model-labelled)" if name == "judge" else name, interval(scores[name], 2 + probe)] for name in alone
    ]
    rows = [["metric", "best match [95%]", "coverage [95%]", *baselines]]
    for name in names:
        pair = (name, f"{name}_coverage")
        beside = [[run["scores"][key]["value"] for key in pair if key in run["scores"]] for run in baselines.values()]
        ours = [interval(scores.get(key)) for key in pair]
        rows.append([name, *ours, *(" / ".join(f"{value:.2f}" for value in values) for values in beside)])
    lines = [f"{table(part)}\n" for part in (rows if names else [], others) if part]
    lines += [scores[name]["signature"] for name in names + (alone[:1] if probe else alone)]
    for name, check in data.get("verified", {}).items():
        lines.append(f"Verified {name}: {check['pairs']} pairs, largest difference {check['max_difference']:.1e}")
    return "\n".join(lines)


def _figures(data: dict[str, Any]) -> str:
    figures = [
        _FIGURES[name].format(value) if name in _FIGURES else f"{name.replace('_', ' ')} {value:.4g}"
        for name, value in data["details"].items()
        if isinstance(value, int | float)
    ]
    return f"Figures: {', '.join(figures)}" if figures else ""


def _tail(data: dict[str, Any]) -> str:
    lines = []
    if (tokens := data["tokens"])["requests"]:
        line = f"Tokens: {tokens['prompt']:,} prompt, {tokens['completion']:,} completion"
        if tokens["unreported"]:
            line += f" ({tokens['unreported']:,} replies reported none)"
        if "bought" in data:
            line += f". {data['bought']['requests']:,} of {tokens['requests']:,} answers are new"
        lines.append(line + ".")
    lines += [f"Failed {count:,} times: {error}" for error, count in list(data["errors"].items())[:3]]
    if not data["complete"]:
        from_file = "predictions" in data["settings"]
        remedy = "Add the missing predictions." if from_file else "Repeat the command to buy only what is missing."
        lines.append(f"INCOMPLETE: any scores cover only the answers above, and are not ranked. {remedy}")
    return "\n".join(lines)
