"""The two scores of SemEval-2013 Task 4. The organisers' program was not found, so both follow their paper."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile
from math import fsum

from harness.core.errors import InputError
from harness.core.languages import require_english
from harness.core.progress import log, tracked
from harness.core.records import ISOMORPHIC, NONISOMORPHIC, AboutScore, Dataset, Item, Match, Outputs, Score, digest
from harness.core.runs import samples_of
from harness.core.stats import make_score
from harness.metrics.rouge_l import words
from harness.metrics.scorer import Scorer, mean_score

Phrase = tuple[str, ...]

REPEATS = "repeats"
DETERMINERS = ("a", "an", "the")
_SHORTEST_PREFIX = 3
_RANK_OF_HALF_WEIGHT = 8
_AFTER_THE_PAPER = (
    "It follows the paper of SemEval-2013 Task 4, and is not the organisers' program, so it cannot be compared with "
    "published scores."
)
_SENTENCES = {
    "after-the-paper": "SemEval scores follow the description in the task's paper[@hendrickx2013]. They do not come "
    "from the organisers' program, and cannot be compared with published scores.",
    "agg:in-order": "For the isomorphic score, each output in turn takes its best unused reference, and an item's sum "
    "is divided by the mean of its numbers of outputs and of references.",
    f"ranks:{REPEATS}": "Where the data has no counts, references were ranked by how often they are repeated.",
}


class SemEvalScorer(Scorer):
    """What both scores share: a paraphrase's overlap with a reference, weighted by that reference's rank."""

    @property
    def signature(self) -> str:
        settings = f"drop:{','.join(DETERMINERS)}|r:{_RANK_OF_HALF_WEIGHT}|ranks:{self._source}"
        return f"{self.name}|after-the-paper|{settings}"

    def prepare(self, dataset: Dataset) -> None:
        """Rank each item's references, by the data's counts or else by their repeats."""
        require_english(self.name, dataset.language, "Leave it out of --metrics")
        items = [item for item in dataset.items if item.references]
        need = f"{self.name} needs the frequency of each reference"
        if any(item.frequencies is None for item in items):
            raise InputError(f"{need}, and the workspace does not keep the frequencies of {dataset.name}")
        if any(item.frequencies for item in items):
            self._ranks = {item.id: _ranked(_counted(item, f"{need}, but in {dataset.name}")) for item in items}
            # Counts are no part of an item's id, so the signature has a hash of the ranks that they give.
            self._source = f"counts@{digest(sorted(self._ranks.items()), length=8)}"
        elif any(map(_has_repeats, items)):
            self._ranks = {item.id: _ranked(Counter(item.references).items()) for item in items}
            self._source = REPEATS
            log.warning(
                f"{dataset.name} has no column `count`, so {self.name} ranks the references by how often they are "
                "repeated. That is right only if each repeat is another person's answer"
            )
        elif items:
            raise InputError(
                f"{need}, but {dataset.name} has no column `count`, and none of its references is repeated. "
                "Add that column, or use --data semeval2013"
            )
        else:
            self._ranks, self._source = {}, "none"

    def applies_to(self, item: Item) -> bool:
        return bool(item.references)

    def _grid(self, item: Item, texts: Sequence[str]) -> list[list[float]]:
        """A row for each text, with a value for each reference. The references are in the order of their ranks."""
        references = [
            (phrase(text), _RANK_OF_HALF_WEIGHT / (_RANK_OF_HALF_WEIGHT + rank)) for rank, text in self._ranks[item.id]
        ]
        phrases = [phrase(text) for text in texts]
        rows = {own: [overlap(own, other) * weight for other, weight in references] for own in set(phrases)}
        return [rows[own] for own in phrases]

    def _with_counts(self, score: Score, outputs: Outputs) -> dict[str, Score]:
        if self._source == REPEATS:
            score = replace(score, counts={"without_repeats": sum(not _has_repeats(item) for item, _ in outputs)})
        return {self.name: score}


class NonIsomorphic(SemEvalScorer):
    """Each answer takes its best reference, and an item gets the mean over its answers."""

    name = NONISOMORPHIC
    about = AboutScore(
        "SemEval non-isomorphic (after the paper)",
        "The word sequences that an answer shares with its best reference, where a reference counts for more if more "
        f"people wrote it (0 to 100). {_AFTER_THE_PAPER}",
        sentences=_SENTENCES,
    )

    def score(self, item: Item, outputs: Sequence[str]) -> Sequence[float]:
        return [max(row) for row in self._grid(item, outputs)]

    def signatures(self, outputs: Outputs) -> dict[str, str]:
        return {self.name: f"{self.signature}|agg:best"}

    def score_run(self, outputs: Outputs) -> dict[str, Score]:
        matches: dict[str, list[Match]] = {}
        for item, texts in tracked(self.name, outputs, "item"):
            positions = [item.references.index(text) for _, text in self._ranks[item.id]]
            matches[item.id] = [(100 * max(row), positions[row.index(max(row))]) for row in self._grid(item, texts)]
        return self._with_counts(mean_score(matches, self.signatures(outputs)[self.name]), outputs)


class Isomorphic(SemEvalScorer):
    """In their order, the answers each take the best reference that is still unused.

    An item gets the sum over the mean of the two lists' lengths. That is a score of the whole list, so no value is
    stored for a single answer.
    """

    name = ISOMORPHIC
    about = AboutScore(
        "SemEval isomorphic (after the paper)",
        "How well the list of answers matches the list of references, each of which can be matched once (0 to 100). "
        f"It depends on the order and the number of the answers. {_AFTER_THE_PAPER}",
        sentences=_SENTENCES,
    )

    def score(self, item: Item, outputs: Sequence[str]) -> Sequence[float]:
        unused, values = list(range(len(self._ranks[item.id]))), []
        for row in self._grid(item, outputs):
            best = max(unused, key=row.__getitem__, default=None)
            values.append(0.0 if best is None else row[best])
            if best is not None and row[best]:  # An answer that matches nothing, such as a blank, uses up nothing.
                unused.remove(best)
        return values

    def signatures(self, outputs: Outputs) -> dict[str, str]:
        """The score depends heavily on the number of answers, so runs that differ in it must not be compared."""
        return {self.name: f"{self.signature}|answers:{samples_of(outputs)}|agg:in-order|over:mean-length"}

    def score_run(self, outputs: Outputs) -> dict[str, Score]:
        per_item = {}
        for item, texts in tracked(self.name, outputs, "item"):
            mean_length = (len(texts) + len(self._ranks[item.id])) / 2
            per_item[item.id] = 100 * fsum(self.score(item, texts)) / mean_length
        return self._with_counts(make_score(per_item, self.signatures(outputs)[self.name]), outputs)


def _has_repeats(item: Item) -> bool:
    return len(set(item.references)) < len(item.references)


def _counted(item: Item, problem: str) -> list[tuple[str, int]]:
    counts = [count for count in item.frequencies or () if count is not None]
    if len(counts) != len(item.references):
        raise InputError(
            f"{problem} a reference of {item.input!r} has no count of its own. "
            "Give each reference its own row, with a whole number in the column `count`"
        )
    return list(zip(item.references, counts, strict=True))


def _ranked(pairs: Collection[tuple[str, int]]) -> list[tuple[int, str]]:
    """Each text with its rank, sorted so that the file's order is lost. The counts 5, 5, 2, 1 rank 0, 0, 1, 2."""
    rank_of = {count: rank for rank, count in enumerate(sorted({count for _, count in pairs}, reverse=True))}
    return sorted((rank_of[count], text) for text, count in pairs)


# How much of its wording a paraphrase shares with one reference.


def phrase(text: str) -> Phrase:
    """The words in lower case, without punctuation and determiners."""
    return tuple(word for word in words(text) if word not in DETERMINERS)


@lru_cache(maxsize=2**16)
def word_match(one: str, other: str) -> float:
    """Equal words score 1. Words that start alike, such as "cuts" and "cutting", score less."""
    if one == other:
        return 1.0
    shared = sum(takewhile(bool, map(str.__eq__, one, other)))
    return (2 * shared / (len(one) + len(other))) ** 2 if shared >= _SHORTEST_PREFIX else 0.0


def overlap(output: Phrase, reference: Phrase) -> float:
    """The sum of each output n-gram's best match, over the larger self-overlap. It runs from 0 to 1."""
    total = 0.0
    # For each position in the reference, these are the scores of the matching n-grams that end there, shortest first.
    previous: dict[int, list[float]] = {}
    for word in output:
        ending, best = {}, dict[int, float]()
        for at, other in enumerate(reference):
            if match := word_match(word, other):
                ending[at] = [match, *(score + match for score in previous.get(at - 1, ()))]
                for length, score in enumerate(ending[at]):
                    best[length] = max(score, best.get(length, 0.0))
        total += sum(best.values())
        previous = ending
    return total / _self_overlap(max(len(output), len(reference))) if total else 0.0


def _self_overlap(length: int) -> int:
    """Against its own phrase, every n-gram scores n. This is the sum over all the n-grams of a phrase."""
    return length * (length + 1) * (length + 2) // 6
