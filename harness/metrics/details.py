"""Figures that tasks give under `details`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from harness.core.languages import TRANSLATED
from harness.core.records import Item
from harness.core.stats import exact_mean, make_score, mean_over_seeds
from harness.core.text import tidy
from harness.metrics.rouge_l import words

_FILLERS = frozenset(("a", "an", "the", "is", "are", "it", "means"))


def paraphrase_figures(outputs: Sequence[tuple[Item, Sequence[str]]], language: str = "en") -> dict[str, float]:
    """Form, not correctness: means within a compound, then over compounds. Shares run from 0 to 100.

    both_nouns: names every word of the compound, singular or plural. echo: adds no word to the compound
    but articles, "it", "is", "are" and "means". distinct: different paraphrases for each sample. words: length.
    The first two know English plurals and Chinese characters, so other languages lack them.
    """
    from harness.metrics.phrases import noun_forms

    rows = []
    for item, texts in outputs:
        parts = [str(item.meta.get(part) or "") for part in ("modifier", "head")]
        is_closed = len(words(item.input)) == 1 and all(parts)
        nouns = [noun_forms(word) for word in words(" ".join(parts) if is_closed else item.input)]
        allowed = _FILLERS.union(*nouns)
        split = [words(text) for text in texts]
        named = [tokens for tokens in split if all(not forms.isdisjoint(tokens) for forms in nouns)]
        counts = {
            "both_nouns": 100 * len(named),
            "echo": 100 * sum(allowed.issuperset(tokens) for tokens in named),
            "distinct": 100 * len({tuple(tokens) for tokens in split if tokens}),
            "words": sum(map(len, split)),
        }
        rows.append({name: count / len(texts) for name, count in counts.items()})
    names = ("both_nouns", "echo", "distinct", "words")[0 if language in TRANSLATED else 2 :]
    return {name: exact_mean([row[name] for row in rows]) for name in names} if rows else {}


def accuracy_by(
    key: str, outputs: Sequence[tuple[Item, Sequence[str]]], *, intervals: bool = False
) -> dict[str, dict[str, float]]:
    """Exact match for each value of `item.meta[key]`. As a detail named by_KEY, it is shown as a table.

    With `intervals`, each row also has the `low` and `high` ends of its 95% interval.
    """
    groups = defaultdict(list)
    for item, texts in outputs:
        right = set(map(tidy, item.references))
        groups[str(item.meta[key])].append(exact_mean([100.0 * (tidy(text) in right) for text in texts]))
    rows = {name: {"items": len(groups[name]), "accuracy": exact_mean(groups[name])} for name in sorted(groups)}
    return {name: _with_interval([row]) for name, row in rows.items()} if intervals else rows


def _with_interval(seeds: Sequence[Mapping[str, Any]], clusters: int = 0) -> dict[str, Any]:
    """A row of `accuracy_by` with its interval, from the row of each seed. `clusters` counts those of the whole run.

    A row does not say which items were right. They are taken to be the same for all seeds and samples, as far as
    the accuracies allow, which gives the widest interval.
    """
    size = min(seeds[0]["items"], clusters or seeds[0]["items"])
    scores = [
        make_score({str(at): min(100, max(0, row["accuracy"] * size - 100 * at)) for at in range(size)}, "")
        for row in seeds
    ]
    score = mean_over_seeds(scores, ()) if len(scores) > 1 else scores[0]
    accuracy = exact_mean([row["accuracy"] for row in seeds])
    return {**seeds[0], "accuracy": accuracy, "low": score.low, "high": score.high}


def mean_details(values: Sequence[Any], clusters: int = 0) -> Any:
    """A task's own figures, averaged over the seeds. What differs between them and is no number is left out."""
    if all(isinstance(value, dict) for value in values):
        if all(value.keys() == {"items", "accuracy", "low", "high"} for value in values):
            return _with_interval(values, clusters)
        means = {key: mean_details([value.get(key) for value in values], clusters) for key in values[0]}
        return {key: mean for key, mean in means.items() if mean is not None or len(values) == 1}
    if all(value == values[0] for value in values):
        return values[0]
    return exact_mean(values) if all(isinstance(value, int | float) for value in values) else None
