"""A run as `run`, `score`, `rescore` and `show` print it."""

from typing import TYPE_CHECKING

from harness.cli.common import Output
from harness.cli.terminal import interval, plain_table, table

if TYPE_CHECKING:
    from harness.core.records import Score
    from harness.runner.result import Result

_USUAL_EXAMPLES = 5


def summarise(result: "Result", examples: int | None = None) -> Output:
    return Output(result.to_json(), describe(result, examples), 0 if result.complete else 1)


def describe(result: "Result", examples: int | None = None) -> str:
    """`examples` items are shown with their outputs. By default, a few are shown if there are no scores."""
    from harness.report.details import breakdowns
    from harness.report.probes import probe_tables

    if display := result.run.display:
        tables = map(plain_table, probe_tables(result.run))
        parts = [_head(result), _scores(result), "\n".join(display.text), *tables]
    else:
        if examples is None:
            examples = 0 if result.scores else _USUAL_EXAMPLES
        tables = map(plain_table, breakdowns("", [("%", result.run)]))
        parts = [_head(result), _examples(result, examples), _scores(result), _figures(result), *tables, _tail(result)]
    return "\n\n".join(filter(None, parts))


def _head(result: "Result") -> str:
    from harness.core.specs import ProbeSpec

    run, spec = result.run, result.run.spec
    name = "" if run.name == run.model else f" ({run.name})"
    scope = [run.provenance.data.name, run.exam.split]
    if run.exam.limit:
        scope.append(run.limit_label)
    scope += run.reading_labels
    only_if_any = {"missing"} if result.counts_suspects else {"missing", "suspect"}
    even_if_zero = () if isinstance(spec, ProbeSpec) else result.counts.keys() - only_if_any
    lines = [
        f"Run {run.id}{name}: {run.model} on {run.task} ({', '.join(scope)})",
        ", ".join(f"{count:,} {key}" for key, count in result.counts.items() if count or key in even_if_zero),
        run.provenance.data.note,
    ]
    return "\n".join(filter(None, lines))


def _examples(result: "Result", count: int) -> str:
    rows = [
        ("" if at else item.input, (text if len(text) <= 100 else text[:97] + "...") or "(empty)")
        for item, texts in result.outputs[:count]
        for at, text in enumerate(list(dict.fromkeys(texts))[:3])
    ]
    return table(rows)


def _scores(result: "Result") -> str:
    scores = result.scores
    coverage_names = {score.coverage_of: name for name, score in scores.items() if score.coverage_of}
    single = [name for name, score in scores.items() if not score.coverage_of and name not in coverage_names]
    tables = [_with_coverage(result, coverage_names), _without_coverage(result, single)]
    lines = [f"{each}\n" for each in tables if each]
    signed = single[:1] if result.run.display else single  # A probe's scores all share the settings in theirs.
    lines += [scores[name].signature for name in (*coverage_names, *signed)]
    for name, check in (result.extras.verified or {}).items():
        lines.append(f"Verified {name}: {check.pairs} pairs, largest difference {check.max_difference:.1e}")
        lines += [f"  Note: {check.caveat}."] if check.caveat else []
    return "\n".join(lines)


def _with_coverage(result: "Result", coverage_names: dict[str, str]) -> str:
    baselines = result.extras.baselines or {}
    rows = [["metric", "best match [95%]", "coverage [95%]", *baselines]]
    for pair in coverage_names.items():
        theirs = [
            " / ".join(f"{run.scores[name].value:.2f}" for name in pair if name in run.scores)
            for run in baselines.values()
        ]
        rows.append([pair[0], *(_interval(result.scores[name], 2) for name in pair), *theirs])
    return table(rows) if coverage_names else ""


def _without_coverage(result: "Result", names: list[str]) -> str:
    from harness.core.records import JUDGE

    digits = 3 if result.run.display else 2  # A probe gives correlations, which run only to 1.
    rows = []
    for name in names:
        score = result.scores[name]
        theirs = [
            f"{model} {other.value:.2f}"
            for model, run in (result.extras.baselines or {}).items()
            if (other := run.scores.get(name)) and other.signature == score.signature
        ]
        beside = ", ".join(filter(None, [score.caveat, *theirs]))
        rows.append(["judge (model-labelled)" if name == JUDGE else name, _interval(score, digits), beside])
    return table(rows)


def _interval(score: "Score", digits: int) -> str:
    return interval(score.value, score.low, score.high, len(score.per_item), digits)


def _figures(result: "Result") -> str:
    labels, figures = result.run.provenance.task.detail_labels, []
    for name, value in result.details.items():
        if isinstance(value, int | float) and name in labels:
            _, phrase = labels[name]
            figures.append(phrase.replace("{}", f"{value:.1f}"))
        elif isinstance(value, int | float):
            figures.append(f"{name.replace('_', ' ')} {value:.4g}")
    return f"Figures: {', '.join(figures)}" if figures else ""


def _tail(result: "Result") -> str:
    from harness.core.specs import GeneratedSpec

    lines, tokens = [], result.tokens
    if tokens.requests:
        cached = f" ({tokens.cached:,} cached)" if tokens.cached else ""
        reasoning = f" ({tokens.reasoning:,} reasoning)" if tokens.reasoning else ""
        line = f"Tokens: {tokens.prompt:,} prompt{cached}, {tokens.completion:,} completion{reasoning}"
        if tokens.unreported:
            line += f" ({tokens.unreported:,} replies reported none)"
        if bought := result.extras.bought:
            line += f". {bought.requests:,} of {max(tokens.requests, bought.requests):,} answers are new"
        lines.append(line + ".")
    if judged := result.extras.judged:
        lines.append(
            f"Judge: {judged.bought.requests:,} new requests, {judged.unclear:,} unclear verdicts counted as no."
        )
    lines += [f"Failed {count:,} times: {error}" for error, count in result.errors.most_common(3)]
    if not result.complete:
        generated = isinstance(result.run.spec, GeneratedSpec)
        remedy = "Repeat `harness run` to buy only what is missing." if generated else "Add the missing predictions."
        lines.append(f"INCOMPLETE: any scores cover only the answers above, and are not ranked. {remedy}")
    return "\n".join(lines)
