"""Rate how much sense a phrase makes, as people did (Graves, Binder & Seidenberg 2013; Riccardi, Yang & Desai 2024).

The plain correlation mostly measures how familiar a phrase is, so the score that leads takes the web's count out.
"""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import fmean, variance
from typing import Any

from harness import (
    About,
    AboutScore,
    Dataset,
    HarnessError,
    InputError,
    Item,
    Options,
    Score,
    Scorer,
    Task,
    data_file,
    make_score,
    read_table,
)

SCALE = (0, 4)
IN_PUBLISHED_PROMPT = ("knife army", "fox mask", "soap bubble")
QUESTION = (
    'How much sense does the noun compound "{input}" make? Rate it from LOW (it makes no sense) to HIGH (it makes '
    "complete sense). Reply with the number alone."
)
LIKELIHOOD_QUESTION = (
    "Rate how much sense a noun compound makes, from LOW (it makes no sense) to HIGH (it makes complete sense).\n"
    "Compound: {input}\nRating:"
)
"""The compound comes last, so that a local model reads the instruction once for many compounds."""
CHINESE_QUESTION = (
    "名词复合词“{input}”在多大程度上讲得通？请从 LOW（完全讲不通）到 HIGH（完全讲得通）打分。只回答数字。"
)
CHINESE_LIKELIHOOD_QUESTION = (
    "请给名词复合词讲得通的程度打分，从 LOW（完全讲不通）到 HIGH（完全讲得通）。\n复合词：{input}\n评分："
)
NAMES = ("compound", "phrase", "stimulus", "stim", "item")
BANDS = 5
FEWEST_IN_A_PART = 5

Outputs = Sequence[tuple[Item, Sequence[str]]]


def rating_of(item: Item) -> float:
    """The starter set keeps its model-written ratings under another key, so they never pass for people's."""
    return float(item.meta["rating"] if "rating" in item.meta else item.meta["model_rating"])


class Spearman(Scorer):
    name = "spearman"
    signature = "spearman|v:1"
    aggregator = "spearman"
    about = AboutScore(
        "Spearman",
        "The rank correlation of the system's ratings with the data's, from -1 to 1. Familiar phrases make more sense, "
        "so remembering them is enough for a high value.",
    )

    def score(self, item: Item, outputs: Sequence[str]) -> Sequence[float | None]:
        return [float(output) if re.fullmatch(r"-?\d+(\.\d*)?(e[+-]\d+)?", output) else None for output in outputs]

    def expected(self, item: Item) -> Any:
        return rating_of(item)


class PartialSpearman(Spearman):
    name = "partial_spearman"
    signature = "partial_spearman|given:frequency|v:1"
    aggregator = "partial_spearman"
    about = AboutScore(
        "Partial Spearman",
        "The rank correlation of the system's ratings with the data's, from -1 to 1, once the phrases' frequency is "
        "taken out of both. Knowing only how common a phrase is gives 0.",
        parts={
            "partial_spearman_novel": (
                "The same score on the phrases whose frequency is 0, where it equals the plain correlation. Their "
                "ratings vary less than the others', which lowers any correlation."
            ),
            "partial_spearman_attested": "The same score on the phrases whose frequency is above 0.",
        },
    )

    def applies_to(self, item: Item) -> bool:
        return "frequency" in item.meta

    def expected(self, item: Item) -> Any:
        return rating_of(item), item.meta["frequency"]

    def _parts(self, outputs: Outputs) -> dict[str, Outputs]:
        novel = [(item, texts) for item, texts in outputs if item.meta["frequency"] == 0]
        attested = [(item, texts) for item, texts in outputs if item.meta["frequency"] > 0]
        is_split = min(len(novel), len(attested)) >= FEWEST_IN_A_PART
        return {f"{self.name}_novel": novel, f"{self.name}_attested": attested} if is_split else {}

    def signatures(self, outputs: Outputs) -> dict[str, str]:
        signature = super().signatures(outputs)[self.name]
        return {name: signature.replace(self.name, name, 1) for name in (self.name, *self._parts(outputs))}

    def score_run(self, outputs: Outputs) -> dict[str, Score]:
        scores, signatures = super().score_run(outputs), self.signatures(outputs)
        for name, part in self._parts(outputs).items():
            with suppress(HarnessError):  # A part has no correlation if all its answers are the same.
                score = super().score_run(part)[self.name]
                scores[name] = replace(score, signature=signatures[name], part_of=self.name)
        return scores


def frequency(item: Item) -> str:
    return f"{item.meta['frequency']:.15g}" if "frequency" in item.meta else ""


@dataclass(frozen=True)
class Rated:
    """One row of a table."""

    compound: str
    context: str
    rating: float
    frequency: float | None
    error: float | None
    """The variance that the choice of raters gives the mean rating."""
    columns: dict[str, str]


def error_of(rows: Sequence[Rated]) -> float | None:
    """The variance of a compound's mean rating. Several rows are taken to be those of several raters."""
    error = variance(row.rating for row in rows) / len(rows) if len(rows) > 1 else rows[0].error
    return None if error is None else round(error, 9)


class Meaningfulness(Task):
    name = "meaningfulness"
    data = "two-word-test"
    about = About(
        title="Rating how much sense a compound makes",
        summary=(
            "A system rates how much sense two nouns make together, and its ratings are set against people's. Common "
            "phrases tend to make sense, so the score that leads counts only what their frequency does not explain."
        ),
        example="“Garden spade” makes complete sense, and “spade garden” makes little.",
        citation="Riccardi, Yang & Desai 2024, The Two Word Test as a semantic benchmark (Scientific Reports)",
        items="phrases",
        baselines={"baseline:frequency": "The frequency baseline answers with how often a phrase occurs."},
        people=(
            "People's correlation is what a very large group of raters would reach. It is estimated from how much the "
            "raters of each phrase disagree."
        ),
        facts={"rating": "People's mean rating", "model_rating": "Model-written rating", "frequency": "Frequency"},
    )
    reader = "number"
    scale: tuple[int, int]
    metrics = (PartialSpearman, Spearman)
    own_baselines = {"frequency": frequency}  # noqa: RUF012
    columns = ("compound", "rating")
    # Expected ratings lie so close together that the rounding of half precision reorders them.
    decoding = {"temperature": 0.0, "dtype": "float32"}  # noqa: RUF012
    samples, shots = 1, 0
    strata, cluster = "band", "nouns"

    def __init__(self, options: Options) -> None:
        self.read, typed = options.read, options.get("scale", str, "{}-{}".format(*SCALE))
        ends = re.fullmatch(r"\s*(-?\d{1,4})\s*(?:-|–|to)\s*(-?\d{1,4})\s*", typed)
        if not ends or int(ends[1]) >= int(ends[2]):
            raise InputError(f"--set scale={typed}: expected the lowest and the highest whole number, as in scale=1-7")
        low, high = self.scale = int(ends[1]), int(ends[2])
        self.settings = {} if self.scale == SCALE else {"scale": f"{low}-{high}"}
        prompts = {"text": f"{QUESTION}\nRating:", "chat": QUESTION, "likelihood": LIKELIHOOD_QUESTION}
        prompts |= {"text-zh": f"{CHINESE_QUESTION}\n评分：", "chat-zh": CHINESE_QUESTION}
        prompts |= {"likelihood-zh": CHINESE_LIKELIHOOD_QUESTION}
        self.prompts = {key: text.replace("LOW", str(low)).replace("HIGH", str(high)) for key, text in prompts.items()}

    def load(self, data: str, split: str) -> Dataset:
        if split != "test":
            raise InputError(f"{data} has only a test split, and so no {split} split and no examples for a prompt")
        named = {self.data: (self.data, "test"), "starter": ("starter-probes", "sense")}
        path = str(data_file(*named[data])) if data in named else data
        rows, warnings = self._read(path, is_users=data not in named)
        if data == self.data:
            rows = {key: own for key, own in rows.items() if own[0].compound not in IN_PUBLISHED_PROMPT}
        ratings = {compound: fmean(row.rating for row in own) for compound, own in rows.items()}
        if len(set(ratings.values())) < 2:
            raise InputError(f"{path}: a correlation needs compounds with different ratings, but these have only one")
        # The bands are equally large, so a sample that takes evenly from them has the ratings of the whole set.
        ordered = sorted(ratings, key=lambda compound: (ratings[compound], compound))
        bands = {compound: 1 + BANDS * at // len(ordered) for at, compound in enumerate(ordered)}
        items = []
        for key, own in rows.items():
            meta = {
                "model_rating" if data == "starter" else "rating": ratings[key],
                "frequency": own[0].frequency,
                "error": error_of(own),
                "nouns": " ".join(sorted(own[0].compound.lower().split())),  # A reversal counts as the same phrase.
                "band": bands[key],
                "context": own[0].context or None,
            }
            items.append(Item(own[0].compound, (), {k: v for k, v in meta.items() if v is not None}, own[0].columns))
        self.baselines = ("baseline:frequency",) if "frequency" in items[0].meta else ()
        return Dataset.of(data, split, items, path, warnings=warnings)

    def _read(self, path: str, *, is_users: bool) -> tuple[dict[str, list[Rated]], list[str]]:
        """The rows of each compound in each context, and the warnings about the file."""
        table = read_table(path, [*NAMES, "modifier"], read=self.read(path))
        has_parts = {"modifier", "head"} <= {*table.columns} and "compound" not in table.columns
        compound = table.named("compound") or (
            ["modifier", "head"]
            if has_parts
            else [table.input_column(next((n for n in NAMES if n in table.columns), "compound"))]
        )
        compound = (
            ["compound"]
            if "compound" in table.columns and len(compound) == 2 and "compound" not in compound
            else compound
        )
        table.take("compound", compound)
        rating = table.column("rating|mean_rating|mean|meaningfulness|plausibility|humans_continuous", chosen=True)
        count, spread, raters = (
            table.column(each) if table.matching(each) else None
            for each in ("frequency|freq|web_count|corpus_count|gfrqs", "sd|std|stdev", "n|raters|n_raters")
        )
        if "context" in table.columns:
            table.take("context", ["context"])
        (low, high), rows = self.scale, defaultdict[str, list[Rated]](list)
        for row in table.rated(rating):
            key = " ".join(map(row.word, compound))
            typed = " ".join(" ".join(map(row.text, compound)).split()) if is_users else key
            phrase, context = re.sub(r"^[Tt]he (.+)\.$", r"\1", typed), " ".join(row.text("context").split())
            key = f"{phrase}\n{context}".strip().lower()
            if not low <= (value := row.number(rating)) <= high and is_users:
                raise InputError(
                    f"{row.where}: the rating {value:g} is not on the scale from {low} to {high}. Give the ends of "
                    "your scale, as in --set scale=1-7"
                )
            if count and not row.text(count).strip():
                raise InputError(f"{row.where}: the frequency is missing. Write 0 for a compound that never occurs")
            error = None
            with suppress(InputError):  # A compound without these figures is counted below.
                if spread and raters and row.number(raters) > 1:
                    error = row.number(spread) ** 2 / row.number(raters)
            rows[key].append(Rated(phrase, context, value, row.number(count) if count else None, error, row.others()))
            if rows[key][-1].frequency != rows[key][0].frequency:
                raise InputError(f"{row.where}: {phrase!r} has another frequency in an earlier row")
        if repeated := sum(len(own) > 1 for own in rows.values()):
            table.warn(f"took the mean rating where a compound has several rows, which {repeated:,} have")
        lacking = sum(error_of(own) is None for own in rows.values())
        if lacking and (spread or raters or repeated):
            table.warn(
                f"gives no line for people, since {lacking:,} compounds have neither `sd` and `n` nor several rows"
            )
        return rows, table.report(len(rows))

    def describe(self, outputs: Outputs) -> dict[str, Any]:
        """People's line is the correlation of the mean ratings with the true ones: the root of their reliability."""
        items = [item for item, _ in outputs]
        ratings = list(map(rating_of, items))
        if len(set(ratings)) < 2 or not all("error" in item.meta for item in items):
            return {}
        reliability = 1 - fmean(item.meta["error"] for item in items) / variance(ratings)
        explained = {Spearman.name: 0.0}
        if "frequency" in items[0].meta:
            pairs = {item.id: (rating_of(item), item.meta["frequency"]) for item in items}
            varies = len({count for _, count in pairs.values()}) > 1
            explained[PartialSpearman.name] = make_score(pairs, "", "spearman").value ** 2 if varies else 0.0
        line = {name: (reliability - share) / (1 - share) for name, share in explained.items() if reliability > share}
        return {"people": {name: math.sqrt(share) for name, share in line.items()}}


TASK = Meaningfulness
