"""`harness show`, and the summary of a run that `run`, `score` and `rescore` print too."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.analysis.names import about_task
from harness.analysis.scores import in_task_order, seeds_note, stand_in
from harness.cli.command import Count, Output, Positive
from harness.cli.terminal import (
    SPENT,
    how_to_price,
    in_words,
    plain_table,
    price_lines,
    score_title,
    shortened,
    table,
    with_interval,
    with_judge,
)
from harness.core.errors import InputError, listing
from harness.core.money import Cost
from harness.core.records import HUMAN, JUDGE
from harness.core.runs import DEFAULT_READER, Run
from harness.core.text import counted, figure_text, joined, one_line

if TYPE_CHECKING:
    from harness.analysis.groups import SeedGroup
    from harness.runs.result import Judged, Result

_LONGEST_REPLY, _MOST_SHOWN, _USUAL_EXAMPLES = 1200, 3, 5
_LABELS = {
    "items": "items hash",
    "predictions": "predictions hash",
    "shots": "examples in the prompt",
    "select": "choice of the examples",
    "samples": "samples for each item",
    "take": "earlier sets of answers",
    "served": "served as",
    "metrics": "task's usual metrics",
    "baselines": "task's baselines",
    "beside": "task shown beside it",
    "unknown": "items not in the data",
    "missing": "items with no prediction",
}
"""The names of the recorded facts whose keys do not explain themselves."""
_ONLY_IN_JSON = ("about", "probe", "generated_by_others", "beside_ours")


def show(
    run: str,
    examples: Count = _USUAL_EXAMPLES,
    suspect: bool = False,
    by: str | None = None,
    worst: Positive | None = None,
    metric: str | None = None,
    workspace: Path | None = None,
) -> Output:
    """Show a run's scores, some of its outputs, and its settings.

    The scores include those from every study in which people judged the run, and from every model judge. For a group of
    runs that differ only in their seed, this shows the means over the seeds.

    Examples:
      harness show mine
      harness show mine --by head --worst 10

    Flags:
      --examples N: How many items to show with their outputs. The default is 5.
      --suspect: List the suspect replies, in which the harness had to guess which part is the answer. Each is shown
        beside the text that was scored.
      --by COLUMN: Give the scores separately for each value of this column of your file. For compounds, head and
        modifier work too.
      --worst N: List the N items with the worst scores, with their outputs and references.
      --metric NAME: The score by which --worst picks its items. By default, it goes by people's votes if there are any,
        and otherwise by the task's leading metric.
    """
    from harness.analysis.groups import SeedGroup
    from harness.store.workspace import Workspace

    if suspect and (by or worst):
        raise InputError(f"give --suspect or {'--by' if by else '--worst'}, but not both")
    if metric and not worst:
        raise InputError("--metric chooses the score for --worst, so it needs --worst N")
    with Workspace(workspace) as store:
        runs = [store.find_run(run)] if suspect else store.find_runs(run)
        group = SeedGroup.load(store, [runs])
    if len({each.group for each in runs}) > 1:
        raise InputError(f"{run}: these runs differ in more than their seed. Show one run or one group")
    if len(runs) > 1:
        output = _group_summary(group)
    else:
        output = summarise(group.first.result, 0 if suspect or by or worst else examples, group)
    parts = [output]
    parts += [_by_column(group, by)] if by else []
    parts += [_worst(group, worst, metric)] if worst else []
    parts += [_suspects(group)] if suspect else []
    parts += [Output({}, _recorded(output.data))] if len(runs) == 1 and not (by or worst or suspect) else []
    data = {key: value for part in parts for key, value in part.data.items()}
    return Output(data, joined("\n\n", *(part.text for part in parts)), output.exit_code)


def _recorded(data: dict[str, Any]) -> str:
    served = [{key: value for key, value in each.items() if value} for each in data["served"]]
    facts = {**data["settings"], "served": served, **data["provenance"]}
    if facts["take"] <= 0:
        facts["co-author's set of answers"] = -facts.pop("take") or None
    rows = [
        (_LABELS.get(key, key.replace("_", " ")), in_words(value))
        for key, value in facts.items()
        if (value or value == 0) and key not in _ONLY_IN_JSON
    ]
    return f"What the run recorded:\n{table(rows)}"


def _suspects(group: "SeedGroup") -> Output:
    result = group.first.result
    found = [(item, sample) for item, samples in result.answered for sample in samples if sample.suspect]
    blocks = [
        f"{item.input}, sample {sample.index + 1}: {sample.suspect}\n"
        f"  scored: {sample.text or '(empty)'}\n  reply:  {_indented(sample.raw)}"
        for item, sample in found
    ]
    if not found and not result.counts_suspects:
        blocks.append(
            "Only the default reader marks its guesses, and this run's texts did not come from it. "
            f"For a model's run, `harness rescore {result.id} --set reader={DEFAULT_READER}` reads the replies again."
        )
    rows = [
        {"input": item.input, "index": sample.index, "raw": sample.raw, "text": sample.text, "reason": sample.suspect}
        for item, sample in found
    ]
    return Output({"suspect": rows}, "\n\n".join(blocks))


def _indented(reply: str) -> str:
    """A long reply is shown by its two ends. --json has all of it."""
    if (left_out := len(reply) - _LONGEST_REPLY) > 0:
        half = _LONGEST_REPLY // 2
        reply = f"{reply[:half]}\n[... {left_out:,} more characters ...]\n{reply[-half:]}"
    return "\n          ".join(reply.strip().splitlines())


def _group_summary(group: "SeedGroup") -> Output:
    run, totals = group.first.run, group.totals
    if not group.first.result.complete:
        ids = listing(each.id for each in group.runs)
        raise InputError(f"every run of this group is incomplete. Show one of them: {ids}")
    head = [
        one_line(f"Group {group.id} ({group.name}): {scope(run)}"),
        ", ".join(f"seed {each.seed} is run {each.id}" for each in group.runs),
        ", ".join(f"{count:,} {key}" for key, count in totals.counts.items() if count),
        run.provenance.data.note,
        f"Cost: {with_judge(totals.cost, totals.judge_cost)}." if totals.cost else "",
        *price_lines(totals.cost),
    ]
    rows = [["score", "mean [95%]", "over seeds"]]
    for name, score in group.newest_scores.items():
        if name not in (HUMAN, JUDGE):
            remarks = joined(", ", seeds_note(score, len(group.runs)), score.caveat)
            rows.append([score_title(name), with_interval(score), remarks])
    text = joined("\n\n", joined("\n", *head), _verdicts(group), table(rows) if rows[1:] else "")
    return Output(group.to_json(), text, 1 if group.left_out else 0)


def _heading(group: "SeedGroup", name: str) -> str:
    """A score's name, with the study or the judge behind it."""
    score = group.newest_scores[name]
    if found := group.study_behind(score):
        return f"{name} (study {found.study.name})"
    judges = [judge for judge, each in group.judges.items() if each.signature == score.signature]
    return f"{name} ({judges[0]}, model-labelled)" if judges else score_title(name)


def _by_column(group: "SeedGroup", column: str) -> Output:
    from harness.analysis.groups import subsets_by
    from harness.runs.result import scores_json

    parts, digits = subsets_by(group, column), 3 if group.first.run.display else None
    names = [name for name in group.newest_scores if any(name in part.scores for part in parts)]
    rows = [[column, "items", *(f"{_heading(group, name)} [95%]" for name in names)]]
    for part in parts:
        scores = map(part.scores.get, names)
        cells = [joined(" ", with_interval(s, digits), s.caveat and f"({s.caveat})") if s else "-" for s in scores]
        size = f"{part.items:,}" if part.answered == part.items else f"{part.answered:,} of {part.items:,}"
        rows.append([part.value or "(no value)", size, *cells])
    listed = [{"value": part.value, "items": part.items, "scores": scores_json(part.scores)} for part in parts]
    return Output({"by": {"column": column, "groups": listed}}, table(rows))


def _worst(group: "SeedGroup", count: int, metric: str | None) -> Output:
    from harness.analysis.groups import worst_items

    name, items = worst_items(group, count, metric)
    which = ", with the outputs that people judged" if name == HUMAN else ""
    blocks = [stand_in(group.newest_scores[name]), f"The worst items by {_heading(group, name)}{which}:"]
    for each in items:
        lines = [f"  output:    {text or '(empty)'}" for text in list(dict.fromkeys(each["texts"]))[:_MOST_SHOWN]]
        lines += [f"  reference: {text}" for text in each["references"][:_MOST_SHOWN]]
        lines += [f"  expected:  {each['expected']:g}"] if "expected" in each else []
        context = [f"  context: {shortened(one_line(each['context']))}"] if "context" in each else []
        blocks.append("\n".join([f"{each['input']}: {each['score']:.2f}", *context, *lines]))
    return Output({"worst": {"metric": name, "items": items}}, joined("\n\n", *blocks))


def summarise(result: "Result", examples: int | None = None, group: "SeedGroup | None" = None) -> Output:
    data = result.to_json() | (group.verdicts_json() if group else {})
    return Output(data, describe(result, examples, group), 0 if result.complete else 1)


def describe(result: "Result", examples: int | None = None, group: "SeedGroup | None" = None) -> str:
    """`examples` items are shown with their outputs. By default, a few are shown if there are no scores.

    With the run as a `group`, the scores of every study and every judge are shown, and not only the newest judge's.
    """
    from harness.report.sections.leaderboard import breakdowns
    from harness.report.sections.probes import probe_tables

    scores = _scores(result, with_judge=not group)
    if display := result.run.display:
        tables = map(plain_table, probe_tables(result.run))
        return joined("\n\n", _head(result), scores, "\n".join(display.text), *tables)
    if examples is None:
        examples = 0 if result.scores else _USUAL_EXAMPLES
    outputs = [
        ("" if at else shortened(item.label), shortened(text) or "(empty)")
        for item, texts in result.outputs[:examples]
        for at, text in enumerate(list(dict.fromkeys(texts))[:_MOST_SHOWN])
    ]
    verdicts = _verdicts(group) if group else ""
    tables = map(plain_table, breakdowns("", {"%": result.details}))
    parts = [_head(result), table(outputs), verdicts, scores, _figures(result), *tables, _tail(result, group)]
    return joined("\n\n", *parts)


def scope(run: Run, *more: str) -> str:
    """The model and what it was tested on."""
    data = joined(", ", run.provenance.data.name, run.item_set.split, run.limit_label, *more)
    return f"{run.model} on {run.task} ({data})"


def _head(result: "Result") -> str:
    run, citation = result.run, result.run.provenance.citation
    name = "" if run.name == run.model else f" ({run.name})"
    origin = citation and f"The outputs were generated by others: {citation}."
    title = one_line(f"Run {run.id}{name}: {scope(run, *run.reading_labels)}")
    return joined("\n", title, _counts(result), run.provenance.data.note, origin)


def _counts(result: "Result") -> str:
    """Where samples are missing, the zeros are left out, since "0 failed" would read as if nothing were wrong."""
    counts, is_probe = result.counts, result.run.spec.is_probe
    only_if_any = {"missing"} if result.counts_suspects else {"missing", "suspect"}
    even_if_zero = () if is_probe or counts["missing"] else counts.keys() - only_if_any
    answered = "" if result.complete or len(result.answered) == counts["items"] else f"{len(result.answered):,} of "
    return answered + ", ".join(f"{count:,} {key}" for key, count in counts.items() if count or key in even_if_zero)


def _scores(result: "Result", with_judge: bool) -> str:
    """The metrics that have a coverage and the other scores are two tables. That of the task's first score leads."""
    scores = {name: s for name, s in in_task_order(result.run, result.scores).items() if with_judge or name != JUDGE}
    coverage_names = {score.coverage_of: name for name, score in scores.items() if score.coverage_of}
    single = [name for name, score in scores.items() if not score.coverage_of and name not in coverage_names]
    tables = [_with_coverage(result, coverage_names), _without_coverage(result, single)]
    lines = [f"{each}\n" for each in (reversed(tables) if single[:1] == list(scores)[:1] else tables) if each]
    signed = [name for name in single if not scores[name].part_of]
    signed = signed[:1] if result.run.display else signed  # One signature holds the settings of a whole probe.
    lines += [scores[name].signature for name in (*coverage_names, *signed)]
    if scores and result.run.depends_on_seed:
        lines.append("This run has one seed, so its scores and intervals hold for that seed.")
    for name, check in (result.extras.verified or {}).items():
        lines.append(f"Verified {name}: {check.pairs} pairs, largest difference {check.max_difference:.1e}")
        lines += [f"  Note: {check.caveat}."] if check.caveat else []
    return "\n".join(lines)


def _baselines(result: "Result") -> Mapping[str, "Result"]:
    """A baseline's scores cover all the items, so they must not stand beside those of an incomplete run."""
    return (result.extras.baselines or {}) if result.complete else {}


def _with_coverage(result: "Result", coverage_names: dict[str, str]) -> str:
    baselines = _baselines(result)
    rows = [["metric", "best match [95%]", "coverage [95%]", *baselines]]
    for pair in coverage_names.items():
        theirs = [" / ".join(f"{b.scores[n].value:.2f}" for n in pair if n in b.scores) for b in baselines.values()]
        rows.append([pair[0], *(with_interval(result.scores[name]) for name in pair), *theirs])
    return table(rows) if coverage_names else ""


def _without_coverage(result: "Result", names: list[str]) -> str:
    introduced, rows = about_task(result.run).scores if result.run.display else {}, []
    people = result.peoples_line
    for name in names:
        score = result.scores[name]
        digits = 3 if result.run.display and abs(score.value) <= 1 else score.digits
        theirs = [
            f"{model} {other.value:.{other.digits}f}"
            for model, run in _baselines(result).items()
            if (other := run.scores.get(name)) and other.signature == score.signature
        ]
        theirs += [f"people {people[name]:.{digits}f}"] if name in people else []
        beside = joined(", ", introduced[name][0] if name in introduced else "", score.caveat, *theirs)
        rows.append([f"  {name}" if score.part_of else score_title(name), with_interval(score, digits), beside])
    return table(rows)


def _figures(result: "Result") -> str:
    labels, figures = result.run.provenance.task.detail_labels, []
    for name, value in result.details.items():
        if isinstance(value, int | float) and name in labels:
            _, phrase = labels[name]
            figures.append(phrase.replace("{}", f"{value:.1f}"))
        elif isinstance(value, int | float):
            figures.append(f"{name.replace('_', ' ')} {value:.4g}")
    return f"Figures: {', '.join(figures)}" if figures else ""


def _tail(result: "Result", group: "SeedGroup | None") -> str:
    from harness.judges.local_judge import judge_note
    from harness.runs.result import answered_part

    lines, tokens = [], result.tokens
    if tokens.requests:
        cached = f" ({tokens.cached:,} cached)" if tokens.cached else ""
        reasoning = f" ({tokens.reasoning:,} reasoning)" if tokens.reasoning else ""
        line = f"Tokens: {tokens.prompt:,} prompt{cached}, {tokens.completion:,} completion{reasoning}"
        if tokens.unreported:
            line += f" ({counted(tokens.unreported, 'reply', 'replies')} reported none)"
        if bought := result.extras.bought:
            line += f". {bought.requests:,} of {max(tokens.requests, bought.requests):,} answers are new"
        if cut := len(result.run.provenance.cut_replies):
            line += f". Replies that were cut off and asked for again: {cut:,}"
        lines.append(line + ".")
    lines.append(_cost(result))
    if judged := result.extras.judged:
        unclear = counted(judged.unclear, "unclear verdict")
        lines.append(f"Judge: {counted(judged.bought.requests, 'new request')}, {unclear} left out.")
        lines += [describe_panel(judged)] if judged.agreement else []
    if JUDGE in result.scores and not group:
        lines.append(judge_note(result.scores[JUDGE].signature))
    lines += [f"Failed {counted(count, 'time')}: {error}" for error, count in result.errors.most_common(3)]
    if not result.complete:
        repeat = "Repeat `harness run` to buy only what is missing."
        lines.append(
            f"INCOMPLETE: the run has {answered_part(result)}. Any scores cover only this part, and are not ranked. "
            + (repeat if result.run.spec.generated else "Add the missing predictions.")
        )
    has_votes = group and any(each.score for each in group.studies)
    return joined("\n", *lines, "" if has_votes else result.how_to_get_a_score)


def _cost(result: "Result") -> str:
    """The lines on a run's cost. There are none if no model was asked, as for a file of predictions."""
    answers, verdicts, spent = result.cost if result.replies else None, result.judge_cost, result.extras.spent
    parts = [f"{cost} for {what}" for cost, what in ((answers, "the answers"), (verdicts, "the verdicts")) if cost]
    if not parts:
        return f"{SPENT} {spent}." if spent and (spent.known or spent.in_doubt) else ""
    whole = (answers or Cost()) + (verdicts or Cost())
    now = f" {SPENT} {spent}." if spent and (whole.known or spent.in_doubt) else ""
    lines = [f"Cost: {', and '.join(parts)}.{now}", *price_lines(whole)]
    if result.price and result.price.cache_write is None and any(r.cache_write_tokens for r in result.replies.values()):
        return "\n".join([*lines, "The server wrote to its cache. To price that, add --set price.cache_write=USD."])
    return "\n".join([*lines, *(() if result.tokens.unreported else how_to_price(whole))])


def describe_panel(judged: "Judged") -> str:
    agreement = judged.agreement
    assert agreement
    alone = ", ".join(f"{name} {score.value:.2f}" for name, score in judged.members.items())
    unanimous = "" if agreement.unanimous is None else f" on {agreement.unanimous:.0%} of the paraphrases"
    alpha = figure_text(agreement.krippendorff_alpha)
    return f"Each judge alone gives: {alone}. Their agreement: unanimous{unanimous}, Krippendorff's alpha {alpha}."


def _verdicts(group: "SeedGroup") -> str:
    """A table with a row for each study and each judge, which says who gave the score and what it rests on."""
    from harness.judges.local_judge import judge_note

    given = [("human", f"study {each.study.name}", each.score, each.progress) for each in group.studies]
    given += [(score_title(JUDGE), judge, score, score.caveat) for judge, score in group.judges.items()]
    rows = [["score", "given by", "% acceptable [95%]", "based on"]]
    for name, who, score, remark in given:
        basis = [counted(len(score.per_item), "item"), remark, seeds_note(score, len(group.members))] if score else []
        rows.append([name, who, with_interval(score) if score else "-", joined(", ", *basis) or remark])
    signatures = [score.signature for _, _, score, _ in given if score]
    notes = dict.fromkeys(judge_note(score.signature) for score in group.judges.values())
    return "\n".join([table(rows), "", *signatures, *(note for note in notes if note)]) if given else ""
