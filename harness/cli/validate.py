"""The command `harness validate`."""

from pathlib import Path
from typing import TYPE_CHECKING

import harness
from harness.cli.command import NO_PAIRS, Output, Pairs, Positive
from harness.cli.terminal import interval, score_title, table
from harness.core.text import counted, joined

if TYPE_CHECKING:
    from harness.judges.validating import Validation


def validate(
    metrics: str | None = None,
    judge: str | None = None,
    labels: str | None = None,
    study: str | None = None,
    data: str | None = None,
    split: str | None = None,
    limit: int | None = None,
    no_cheats: bool = False,
    options: Pairs = NO_PAIRS,
    base_url: str | None = None,
    concurrency: Positive | None = None,
    max_cost: str | None = None,
    workspace: Path | None = None,
    read: Pairs = NO_PAIRS,
) -> Output:
    """Test whether a metric or a model judge can be trusted.

    The metric or judge scores paraphrases that are already labelled as acceptable or not, and the result shows how well
    it tells them apart. It also scores systems that cheat, such as one that only repeats the compound. No run is
    stored.

    Examples:
      harness validate --metrics meteor,rouge_l --data starter
      harness validate --judge local --labels li2022

    Flags:
      --metrics A,B: The metrics to test, with commas between them. The default is the four metrics of the task nci, or
        none if you give --judge.
      --labels FILE: The labelled paraphrases. Give a table with the columns compound, paraphrase and acceptable, li2022
        for the labels that people gave in Li, Carlson & Potts 2022, relation-votes for people's votes on 6,528
        relations of novel compounds, or contrast for a model-written set. The default is real-answers: local models'
        answers, model-labelled, and people's references.
      --study STUDY: Use the votes that people gave in this study of yours as the labels.
      --data NAME|FILE: The data set or file that holds the compounds' reference paraphrases. The default is nci.
      --split NAME: Look for references only in this part of the data set. With li2022, dev or test picks one half of
        its labels. By default, all parts are used.
      --limit N: Use the labels of only N compounds, which are a fixed random sample.
      --no-cheats: Leave out the systems that cheat, which saves a judge some requests.
      --set KEY=VALUE: Change a setting of a metric, or of the judge as in judge.shots=4. You may repeat this option.
    """
    flags = dict(locals())
    found = harness.validate(cheats=not flags.pop("no_cheats"), **flags)
    cheats = {
        name: {system.replace("_", " "): score for system, score in each.cheats.items()}
        for name, each in found.scorers.items()
    }
    bought = f"Judge: {counted(found.bought.requests, 'new request')}." if found.bought.requests else ""
    tail = joined("\n", *(each.signature for each in found.scorers.values()), bought)
    parts = [_head(found), _separation(found), _correlations(found), _systems(found), _styles(found)]
    return Output(found.to_json(), joined("\n\n", *parts, _by_scorer("systems that cheat", cheats), tail))


def _head(found: "Validation") -> str:
    labels = found.to_json()["labels"]
    head = f"Labels: {labels['name']}, with {labels['paraphrases']:,} paraphrases, {labels['rejected']:,} rejected."
    unsure = f" Another {labels['unsure']:,} are labelled unsure." if labels["unsure"] else ""
    return f"{head}{unsure}\n{labels['note']}".strip()


def _separation(found: "Validation") -> str:
    rows = [["scorer", "AUC [95%]", "accepted", "rejected", "paraphrases", "compounds", ""]]
    for name, each in found.scorers.items():
        s = each.separation
        counts = ", ".join(f"{count:,} {cause.replace('_', ' ')}" for cause, count in each.counts.items() if count)
        figures = [interval(s.auc, s.low, s.high, s.compounds, 3), f"{s.accepted:.1f}", f"{s.rejected:.1f}"]
        rows.append([score_title(name), *figures, f"{s.paraphrases:,}", f"{s.compounds:,}", counts])
    return (
        f"{table(rows)}\n"
        "AUC is the chance that an accepted paraphrase outscores a rejected one; 0.5 is guessing. The next two\n"
        "columns are mean scores. The baseline `length` counts characters, and prefers the shorter paraphrase."
    )


def _correlations(found: "Validation") -> str:
    rows = [
        [score_title(name), interval(own.value, own.low, own.high, own.compounds, 3), own.compounds, own.undecided]
        for name, each in found.scorers.items()
        if (own := each.correlation)
    ]
    legend = (
        "This is Spearman's correlation with people's vote shares within a compound, averaged over the compounds.\n"
        "A compound is undecided, and counts as 0, if all its relations got the same verdict."
    )
    return f"{table([['scorer', 'correlation [95%]', 'compounds', 'undecided'], *rows])}\n{legend}" if rows else ""


def _systems(found: "Validation") -> str:
    """Each system's labelled share of right answers, and its mean by each scorer."""
    fullest = max((each.systems for each in found.scorers.values()), key=len)
    columns = {"labelled right": {system: figures["labelled"] for system, figures in fullest.items()}}
    for name, each in found.scorers.items():
        columns[name] = {system: figures["score"] for system, figures in each.systems.items()}
    return _by_scorer("system", columns)


def _styles(found: "Validation") -> str:
    by_scorer = {name: each.separation.by_style for name, each in found.scorers.items()}
    cases = sorted({(side, style) for styles in by_scorer.values() for style in styles for side in styles[style]})
    columns = {
        name: {f"{side}, {style}": styles[style][side] for side, style in cases if side in styles.get(style, ())}
        for name, styles in by_scorer.items()
    }
    return _by_scorer("mean score by style", columns)


def _by_scorer(title: str, columns: dict[str, dict[str, float]]) -> str:
    columns = {name: column for name, column in columns.items() if column}
    rows = [
        [row, *(f"{column[row]:.1f}" if row in column else "-" for column in columns.values())]
        for row in dict.fromkeys(row for column in columns.values() for row in column)
    ]
    return table([[title, *map(score_title, columns)], *rows]) if rows else ""
