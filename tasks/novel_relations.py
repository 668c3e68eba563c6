"""Choose the relation in a novel compound, and earn the share of people who chose it too (Günther & Marelli 2022)."""

import json
import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from harness import About, AboutScore, Dataset, InputError, Item, Scorer, Task, data_file, read_table

RELATIONS = {
    "{head} ABOUT {modifier}": "{head} that is about {modifier}",
    "{head} BY {modifier}": "{head} that is done by {modifier}",
    "{head} CAUSED BY {modifier}": "{head} that is caused by {modifier}",
    "{head} CAUSES {modifier}": "{head} that causes {modifier}",
    "{head} DERIVED FROM {modifier}": "{head} that is derived from {modifier}",
    "{head} DURING {modifier}": "{head} that happens during {modifier}",
    "{head} FOR {modifier}": "{head} that is for {modifier}",
    "{head} HAS {modifier}": "{head} that has {modifier}",
    "{head} IS {modifier}": "{head} that is {modifier}",
    "{head} LOCATION IS {modifier}": "{head} that is located in {modifier}",
    "{head} MADE OF {modifier}": "{head} that is made of {modifier}",
    "{head} MAKES {modifier}": "{head} that makes {modifier}",
    "{head} USED BY {modifier}": "{head} that is used by {modifier}",
    "{head} USES {modifier}": "{head} that uses {modifier}",
    "{modifier} HAS {head}": "{head} that {modifier} has",
    "{modifier} LOCATION IS {head}": "{head} where {modifier} is located",
}
"""Each relation as people saw it, and as the plain phrase that a model is offered."""
TRIAL = re.compile(r'What does "(.+?)" mean\?\.? You answer <<(.+?)>>')
BANDS = 4

Votes = dict[str, Counter[str]]
"""By compound, how often each relation was chosen, as people saw it."""


def votes_of(item: Item) -> Mapping[str, int]:
    """By option. The starter set keeps its model-written votes under another key, so they never pass for people's."""
    votes: Mapping[str, int] = item.meta.get("votes") or item.meta["model_votes"]
    return votes


class VoteShare(Scorer):
    name = "vote_share"
    signature = "vote_share|v:1"
    about = AboutScore(
        "Vote share", "The percentage of a compound's votes that went to the relation which the system chose."
    )

    def score(self, item: Item, outputs: Sequence[str]) -> Sequence[float]:
        votes = votes_of(item)
        return [votes.get(" ".join(output.split()), 0) / sum(votes.values()) for output in outputs]


def is_for(item: Item) -> str:
    return RELATIONS["{head} FOR {modifier}"].format_map(item.meta)


class NovelRelations(Task):
    name = "novel-relations"
    data = "relation-votes"
    about = About(
        title="Choosing the relation in a novel compound",
        summary=(
            "A system picks one of 16 relations for a compound that it has probably never seen. People disagree about "
            "such compounds, so the system earns the share of them who chose as it did."
        ),
        example="A “marzipan ladder” is probably a ladder that is made of marzipan, but it may be one for marzipan.",
        citation="Günther & Marelli 2022, Patterns in CAOSS (Cognitive Psychology)",
        items="compounds",
        baselines={"baseline:is-for": "The is-for baseline always chooses “is for”, which people chose most often."},
        people="People's vote share is what the majority of the other voters gets against each voter in turn.",
        facts={"votes": "People's votes", "model_votes": "Model-written votes"},
    )
    prompts = {"likelihood": "paper", "text": "choice", "chat": "choice", "seq2seq": "choice"}  # noqa: RUF012
    metrics = (VoteShare,)
    baselines = ("baseline:is-for",)
    own_baselines = {"is-for": is_for}  # noqa: RUF012
    columns = ("compound", "relation")
    decoding = {"temperature": 0.0}  # noqa: RUF012
    samples, shots = 1, 0
    strata = "agreement"
    detail_labels = {  # noqa: RUF012
        "chance": ("Vote share of guessing", "guessing would get {}%"),
        "one_person": ("Vote share of one person", "one person gets {}% against the others"),
        "highest": ("Highest possible vote share", "the highest possible is {}%"),
    }

    def load(self, data: str, split: str) -> Dataset:
        if data not in (self.data, "starter"):
            raise InputError(f"--data {data}: the task {self.name} has the data sets {self.data} and starter")
        if split != "test":
            raise InputError(f"{data} has only a test split, and so no {split} split and no examples for a prompt")
        path = data_file("starter-probes", "votes") if data == "starter" else data_file(data, split)
        votes, key = (starter_votes(path), "model_votes") if data == "starter" else (peoples_votes(path), "votes")
        # The bands are equally large, so a sample that takes evenly from them has the difficulty of the whole set.
        ordered = sorted(
            votes, key=lambda compound: (max(votes[compound].values()) / votes[compound].total(), compound)
        )
        bands = {compound: 1 + BANDS * at // len(ordered) for at, compound in enumerate(ordered)}
        items = []
        for compound in sorted(votes):
            nouns = dict(zip(("modifier", "head"), compound.split(), strict=True))
            phrases = {seen.format_map(nouns): phrase.format_map(nouns) for seen, phrase in RELATIONS.items()}
            counts = {phrases[seen]: count for seen, count in votes[compound].most_common()}
            items.append(Item(compound, meta={**nouns, key: counts, "agreement": bands[compound]}))
        return Dataset.of(data, split, items, path)

    def choices(self, item: Item) -> Sequence[str]:
        return [phrase.format_map(item.meta) for phrase in RELATIONS.values()]

    def describe(self, outputs: Sequence[tuple[Item, Sequence[str]]]) -> dict[str, Any]:
        counts = [list(votes_of(item).values()) for item, _ in outputs]
        figures = {"chance": 100 / len(RELATIONS), "highest": percentage(max(own) / sum(own) for own in counts)}
        if "votes" not in outputs[0][0].meta:
            return figures
        one = percentage(sum(n * (n - 1) for n in own) / (sum(own) * (sum(own) - 1)) for own in counts)
        return {**figures, "one_person": one, "people": {VoteShare.name: percentage(map(majority_of_others, counts))}}


def percentage(shares: Iterable[float]) -> float:
    return 100 * fmean(shares)


def majority_of_others(counts: Sequence[int]) -> float:
    """The share of voters who chose what most of the others chose. A tie among the others is split evenly."""
    agreeing = 0.0
    for at, count in enumerate(counts):
        others = [each - 1 if position == at else each for position, each in enumerate(counts)]
        if others[at] == max(others):
            agreeing += count / others.count(max(others))
    return agreeing / sum(counts)


def peoples_votes(path: Path) -> Votes:
    """A line is one person. The compounds that everyone saw only checked their attention, and are left out."""
    with zipfile.ZipFile(path) as archive:
        people = archive.read("prompts.jsonl").splitlines()
    votes: Votes = defaultdict(Counter)
    for person in people:
        for compound, relation in TRIAL.findall(json.loads(person)["text"]):
            votes[compound][relation] += 1
    return {compound: own for compound, own in votes.items() if own.total() < len(people)}


def starter_votes(path: Path) -> Votes:
    votes: Votes = defaultdict(Counter)
    for row in read_table(path, ["compound"]).rows:
        votes[row.text("compound")][row.text("relation")] = int(row.number("votes"))
    return votes


TASK = NovelRelations
