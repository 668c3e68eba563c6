"""What a probe task is, and what it gives back."""

import json
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from harness.core.errors import HarnessError
from harness.core.interfaces import AnyTask
from harness.core.languages import unsupported
from harness.core.records import GROUPS, PROBE_LEFT_OUT, Dataset, Item, Score
from harness.core.stats import difference, make_score
from harness.data.manifests import manifests

if TYPE_CHECKING:
    from harness.probes.embedder import Embedder

DEFAULT_CORPUS = "wikitext-103"


class Probe(AnyTask):
    """A task that reads a model's vectors."""

    special_tokens: bool = True
    """The default of --set special_tokens."""
    needs_context: bool = False
    """True if the method means nothing for static vectors, which are then refused."""
    reads_corpus: bool = True
    """False if the probe makes its own sentences, so that --corpus is refused."""
    needs_extra: str | None = None
    """The extra that the method needs even for static vectors. It is "local" for torch, scikit-learn or SciPy."""
    context_settings: Sequence[str] = ("contexts", "layers", "neutral")
    """The keys of `settings` that have no effect on static vectors. They are no part of such a run."""
    fitting_splits: Sequence[str] = ()
    """The splits that the probe learns from, such as ("train", "dev"). They are part of what identifies a run."""
    fitting_data: Mapping[str, Sequence[Item]] = MappingProxyType({})
    """Those splits' items, without any whose input is also tested. The engine sets this before `measure`."""
    language: str = "en"
    """The tested data's. The engine sets this before it loads the `fitting_splits`."""

    def corpus(self, dataset: Dataset) -> Sequence[str]:
        """The corpora used without --corpus. Empty if the items carry their own sentences."""
        manifest = manifests().get(dataset.name)
        if dataset.language != "en" and not (manifest and manifest.corpus):
            raise unsupported("the default corpus is English", dataset.language, "Name a corpus with --corpus")
        return [manifest.corpus if manifest and manifest.corpus else DEFAULT_CORPUS]

    @abstractmethod
    def measure(self, dataset: Dataset, embedder: "Embedder", findings: "Findings") -> None:
        """Add scores, details, tables and figures to `findings`."""

    def present_findings(self, dataset: Dataset, findings: "Findings") -> "Findings":
        """The text, tables and figures to show for what was measured. By default, those that `measure` added.

        Repeating a command calls this again with the stored findings. A probe that words its results here can
        therefore improve the wording of a stored run without measuring anything again.
        """
        return findings


@dataclass
class Findings:
    """All but `scores` hold JSON values, so that `show` and `report` need neither the plugin nor a model."""

    signature: str = ""
    """What every score's signature holds beside its name: the method's settings and the corpus."""
    scores: dict[str, Score] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    text: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    tables: list[dict[str, Any]] = field(default_factory=list)
    figures: list[dict[str, Any]] = field(default_factory=list)
    records: list[dict[str, Any]] = field(default_factory=list)
    """The rows that `harness export` writes."""
    answers: dict[str, str] = field(default_factory=dict)
    """By item id. A probe that is also a Task puts its answers here, and they are scored as a model's texts are."""
    clusters: Mapping[str, str] = field(default_factory=dict)
    """By item id. The engine sets this from the probe's `cluster`."""

    def score(
        self,
        name: str,
        per_item: Mapping[str, Any],
        aggregator: str = "mean",
        *,
        lower_is_better: bool = False,
        left_out: int = 0,
    ) -> Score:
        """By item id: a number for "mean", or (predicted, true) for "spearman", "macro_f1" and "weighted_f1".

        `left_out` is the number of items that should have the score and lack it. It is shown beside the score.
        """
        score = make_score(as_json(dict(per_item)), f"{name}|{self.signature}", aggregator, clusters=self.clusters)
        counts = {PROBE_LEFT_OUT: left_out} if left_out else {}
        self.scores[name] = replace(score, lower_is_better=lower_is_better, counts=counts)
        return self.scores[name]

    def estimate(self, per_item: Mapping[str, Any], aggregator: str = "mean") -> dict[str, float] | None:
        """The value, low and high of a figure that is no score, such as one layer's. None where it is undefined."""
        try:
            score = make_score(as_json(dict(per_item)), "", aggregator, clusters=self.clusters)
        except HarnessError:
            return None
        return {"value": score.value, "low": score.low, "high": score.high}

    def group(
        self, title: str, explanation: str, members: Mapping[str, Sequence[str]], baseline: str | None = None
    ) -> None:
        """Sort the items into groups, in each of which static vectors are then compared with other models.

        `members` has the items' ids by their group's label. `baseline` names a score that uses no vectors.
        """
        kept = {label: list(ids) for label, ids in members.items() if ids}
        self.details[GROUPS] = {"title": title, "explanation": explanation, "members": kept, "baseline": baseline}

    def difference(self, first: str, second: str) -> dict[str, float]:
        """One score minus another over the same items, with a paired interval and p-value."""
        return asdict(difference([(self.scores[first], self.scores[second])]))

    def table(
        self,
        caption: str,
        header: Sequence[str],
        rows: Sequence[Sequence[Any]],
        explained: Mapping[str, str] | None = None,
    ) -> None:
        """`explained` has, by heading, a sentence that explains the column."""
        table = {"caption": caption, "header": list(header), "rows": [list(row) for row in rows]}
        self.tables.append(table | ({"explained": dict(explained)} if explained else {}))

    def figure(self, kind: str, title: str, x: str, y: str, **data: Any) -> None:
        """The kinds "lines" and "points" take `series={name: (xs, ys)}`; a line may add (lows, highs).

        "heatmap" takes `values` (rows; None is blank), `rows` and `columns` (their labels) and `scale`.
        Every kind takes a `description`, which follows the title in the caption and explains the marks.
        """
        self.figures.append({"kind": kind, "title": title, "x": x, "y": y, **data})


def as_json(value: Any) -> Any:
    """The value with numpy's arrays and numbers as JSON's."""
    return json.loads(json.dumps(value, default=lambda array: array.tolist()))
