"""How far does a compound's vector move when its words are edited, and do idiomatic compounds move further?

Each phrase stands in a neutral sentence, and its vector is the mean over its tokens. A shift is 1 minus the cosine
between the vectors before and after an edit. The synonyms for the built-in compounds are from Garcia et al. 2021.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from harness import (
    Dataset,
    Embedder,
    Findings,
    InputError,
    Item,
    Options,
    Probe,
    Span,
    compound_parts,
    data_file,
    load_ratings,
    read_table,
)

from . import wording
from .wording import EDITS

INSERTED: dict[str, Sequence[str]] = {"en": ("new", "small"), "zh": ("新", "小")}
PUBLISHED = ("compositionality", "reddy")
"""The sets for which Garcia et al. give synonyms."""
SYNONYM_COLUMNS = ("modifier_synonym", "head_synonym")
NO_WORD = frozenset(("", "-", "–", "—", "?", "na", "n/a", "#n/a", "nan", "none", "null"))


class Perturbation(Probe):
    name = "perturbation"
    data = "compositionality"
    about = wording.ABOUT
    needs_context = True
    reads_corpus = False

    def __init__(self, options: Options) -> None:
        self.read = options.read
        self.inserted = [word.strip() for word in options.get("inserted", str, "").split(",") if word.strip()]
        self.settings = {"inserted": ",".join(self.inserted)} if self.inserted else {}

    def load(self, data: str, split: str) -> Dataset:
        dataset = load_ratings(data, split, read=self.read(data), whole=True)
        known, items = published_synonyms() if data in PUBLISHED else {}, []
        for item in dataset.items:
            case = str.lower if item.input == item.input.lower() else str
            given = [case(item.columns.get(column, "")) for column in SYNONYM_COLUMNS]
            synonyms = given if NO_WORD.isdisjoint(map(str.lower, given)) else known.get(item.input, [])
            joint = Pair.of(item).joint  # A hyphen changes the edits, so it is a part of what identifies the item.
            meta = {**item.meta, "synonyms": synonyms} | ({"joint": joint} if joint.strip() else {})
            items.append(replace(item, meta=meta))
        return replace(dataset, items=tuple(items))

    def measure(self, dataset: Dataset, embedder: Embedder, findings: Findings) -> None:
        items = sorted(dataset.items, key=lambda item: item.input)
        if len(items) < 5:
            raise InputError(f"a correlation needs 5 compounds, and the data has {len(items)}")
        pairs, inserted = list(map(Pair.of, items)), self.inserted or INSERTED.get(dataset.language, ())
        real = shifts([[pair] for pair in pairs], inserted, embedder)
        control = shifts(controls(pairs, embedder.seed), inserted, embedder)
        findings.details = {"edits": {}}
        for edit in EDITS:
            kept = np.flatnonzero(~np.isnan(real[edit][:, 0]))
            if edit == "insert" and not inserted:
                findings.warnings.append(
                    "the edit “insert” is left out, because there are no adjectives for this language "
                    f"({dataset.language}). Give some, as in --set inserted=neu,klein"
                )
                continue
            if len(kept) < 5:
                findings.warnings.append(
                    f"the edit “{edit}” is left out, because it needs 5 compounds with synonyms and has {len(kept)}. "
                    f"Add the columns {' and '.join(SYNONYM_COLUMNS)}"
                )
                continue
            own, ours, theirs = [items[at] for at in kept], real[edit][kept], control[edit][kept]
            overall, left_out = against_ratings(own, ours.mean(axis=1)), len(items) - len(own)
            findings.score(f"{edit}_spearman", overall, "spearman", lower_is_better=True, left_out=left_out)
            findings.details["edits"][edit] = summary(own, ours, theirs, findings)
            findings.records += [
                {"compound": item.input, "rating": item.meta["compound"], "edit": edit, "layer": layer}
                | {"shift": float(shift), "control_shift": None if np.isnan(other) else float(other)}
                for item, *by_layer in zip(own, ours, theirs, strict=True)
                for layer, (shift, other) in enumerate(zip(*by_layer, strict=True))
            ]
        if alone := int(np.isnan(control["swap"][:, 0]).sum()):
            findings.warnings.append(
                f"there is no control for {alone:,} of the compounds, as no other makes a new pair"
            )

    def present_findings(self, dataset: Dataset, findings: Findings) -> Findings:
        return wording.present(findings)


@dataclass(frozen=True)
class Pair:
    words: tuple[str, str]
    """The two parts, in the order in which they are written."""
    synonyms: tuple[str, ...]
    """One for each word. It is empty if the data has none."""
    written: tuple[str, str] | None = None
    """The same parts as they stand in the compound, such as Hunde and kuchen for Hund and Kuchen."""
    joint: str = " "
    """What stands between them. Every edit joins its words with it, so that no shift comes from a new spelling."""

    @classmethod
    def of(cls, item: Item) -> "Pair":
        written = compound_parts(item, written=True)
        order = 1 if item.input.startswith(written[0]) and item.input.endswith(written[1]) else -1
        (first, second), (start, end) = compound_parts(item)[::order], written[::order]
        joint = item.input[len(start) : item.input.rindex(end)]
        return cls((first, second), tuple(item.meta.get("synonyms", ())[::order]), (start, end), joint)

    @property
    def text(self) -> str:
        return self.joint.join(self.written or self.words)

    def edited(self, edit: str, inserted: Sequence[str]) -> list[str]:
        """The phrases that the edit makes. A pair's shift is the mean over them."""
        (first, second), (start, end) = self.words, self.written or self.words
        phrases: dict[str, list[Sequence[str]]] = {
            "replace": [self.synonyms] if self.synonyms else [],
            "insert": [(start, word, end) for word in inserted],
            "repeat": [(start, start, end), (start, end, end)],
            "delete": [(first,), (second,)],
            "swap": [(second, first)],
        }
        return [self.joined(words) for words in phrases[edit]]

    def joined(self, words: Sequence[str]) -> str:
        """A closed compound has a capital only at its start, and only if this pair has one there."""
        if self.joint or len(words) == 1 or self.text.isupper():
            return self.joint.join(words)
        text = "".join(word[:1].lower() + word[1:] for word in words)
        return text[0].upper() + text[1:] if self.text[0].isupper() else text

    def with_head_of(self, other: "Pair") -> "Pair":
        synonyms = (self.synonyms[0], other.synonyms[1]) if self.synonyms and other.synonyms else ()
        start, end = (self.written or self.words)[0], (other.written or other.words)[1]
        if bool(self.joint) != bool(other.joint):
            end = other.words[1] if self.joint else self.joined((start, end))[len(start) :]
        return Pair((self.words[0], other.words[1]), synonyms, (start, end), self.joint)


def controls(pairs: Sequence[Pair], seed: int) -> list[list[Pair]]:
    """For each pair, the two that come of trading heads with a random other pair. Neither is itself in the data."""
    random, real = np.random.default_rng(seed), {pair.words for pair in pairs}
    found: list[list[Pair]] = [[] for _ in pairs]
    for pair, own in zip(pairs, found, strict=True):
        for other in (pairs[at] for at in random.permutation(len(pairs))):
            mixed = [pair.with_head_of(other), other.with_head_of(pair)]
            is_new = all(each.words not in real and each.words[0] != each.words[1] for each in mixed)
            if is_new and (other.synonyms or not pair.synonyms):
                own += mixed
                break
    return found


def shifts(groups: Sequence[Sequence[Pair]], inserted: Sequence[str], embedder: Embedder) -> dict[str, Any]:
    """For each edit, an array [group, layer] of the mean shift of the group's pairs. It is NaN where there is none."""

    def before_and_after(group: Sequence[Pair], edit: str) -> list[Span]:
        phrases = [each for pair in group for after in pair.edited(edit, inserted) for each in (pair.text, after)]
        return list(map(embedder.neutral, phrases))

    embedder.prepare(span for group in groups for edit in EDITS for span in before_and_after(group, edit))
    found = {edit: np.full((len(groups), len(embedder.layers)), np.nan) for edit in EDITS}
    for at, group in enumerate(groups):
        for edit in EDITS:
            if spans := before_and_after(group, edit):
                vectors = embedder.vectors(spans).astype(np.float64)
                vectors /= np.linalg.norm(vectors, axis=-1, keepdims=True)
                # Rounding keeps the noise of arithmetic from passing for a shift, as in a layer that ignores order.
                found[edit][at] = (1 - (vectors[::2] * vectors[1::2]).sum(axis=-1)).mean(axis=0).round(9)
    return found


def published_synonyms() -> dict[str, list[str]]:
    """By compound. In the file, they stand after "This is a" or "This is an"."""
    rows = read_table(data_file("ncs", "synonyms"), ["compound"], read={}).rows
    return {row.word("compound"): row.word("both_synonyms").split(" ", 3)[3].rsplit(" ", 1) for row in rows}


def against_ratings(items: Sequence[Item], values: Any) -> dict[str, Any]:
    return {i.id: (value, i.meta["compound"]) for i, value in zip(items, values, strict=True) if not np.isnan(value)}


def summary(items: Sequence[Item], real: Any, control: Any, findings: Findings) -> dict[str, Any]:
    """One edit's figures, from its shifts [compound, layer]. The lists run over the layers."""
    paired, gaps = ~np.isnan(control[:, 0]), real - control
    correlations = [findings.estimate(against_ratings(items, layer), "spearman") for layer in real.T]
    return {
        "shift": real.mean(axis=0).tolist(),
        "control_shift": control[paired].mean(axis=0).tolist() if paired.any() else [],
        "minus_control": gaps[paired].mean(axis=0).tolist() if paired.any() else [],
        "spearman": [each and each["value"] for each in correlations],
        "above_control": findings.estimate({items[at].id: gaps[at].mean() for at in np.flatnonzero(paired).tolist()}),
        "control_spearman": findings.estimate(against_ratings(items, control.mean(axis=1)), "spearman"),
    }


TASK = Perturbation
