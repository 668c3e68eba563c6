"""The frozen records that travel between stages, and the hashes that identify them."""

import hashlib
import json
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

from harness.core import languages
from harness.core.paths import content
from harness.core.signatures import Signature
from harness.core.text import counted, match_key

CONTEXT, REVERSES = "context", "reverses"
"""The keys of an item's `meta` for the text in which it stands, and for the compound whose nouns it has in reverse."""
HUMAN, JUDGE = "human", "judge"
"""The names of the scores that come from people's votes and from a model's verdicts."""
MEANING = "meaning"
"""The name of the metric that ranks paraphrases where there are no votes."""
OUTDATED = "is from version 1, which fails many right answers. `harness rescore {} --metrics meaning` scores again"
"""What is said of such a stored meaning score, with the runs that have it."""
ISOMORPHIC, NONISOMORPHIC = "semeval_isomorphic", "semeval_nonisomorphic"
"""The names of SemEval-2013's scores. Wherever people read them, they are marked as "after the paper"."""
PROBE_LEFT_OUT = "left_out"
"""Among a score's counts, this is the number of items that a probe could not score."""
GROUPS = "item_groups"
"""The key of a probe's details that holds what it gave `Findings.group`."""
LEFT_OUT = "unclear_left_out"
"""Among a score's counts, this marks a judge score from store format 1, in which unclear verdicts have no part."""
_COUNTED = {
    "only_listing_words": "word list",
    "too_long": "overlong answer",
    "unclear": "unclear verdict",
    "split": "split verdict",
    "unanswered": "unanswered item",
    "without_repeats": "unranked reference list",
}
"""What one of each of a score's counts is called."""
LIMIT_FIELDS = ("max_completion_tokens", "max_tokens", "max_output_tokens")
"""The names under which a request's parameters hold its token limit."""
_ITEMS_READ = 200
"""The first items tell a data set's language."""
_JSON = json.JSONEncoder(sort_keys=True)

Prompt = str | list[dict[str, str]]
"""Plain text, or chat messages with `role` and `content`."""

Outcome = Literal["ok", "empty", "truncated", "refused", "failed"]

Match = tuple[float, int | None]

Outputs = Sequence[tuple["Item", Sequence[str]]]
"""Items, each with the texts of its samples."""


@dataclass(frozen=True)
class Item:
    """One question. `meta` holds JSON values, which prompts can use as placeholders."""

    input: str
    references: tuple[str, ...] = ()
    meta: Mapping[str, Any] = field(default_factory=dict)
    columns: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    """The further columns of a user's file, such as a relation. They are no part of the id."""
    frequencies: tuple[int | None, ...] | None = field(default=(), compare=False, repr=False)
    """For each reference, how many people wrote it, or None where the data's count cannot be read.

    It is empty if the data has no counts. It is no part of the id and is not stored, so a stored item has None.
    """

    def __post_init__(self) -> None:
        if isinstance(self.references, str):  # It would be taken letter by letter.
            object.__setattr__(self, "references", (self.references,) if self.references else ())

    @cached_property
    def id(self) -> str:
        return digest(self.input, sorted(self.references), dict(self.meta))

    @property
    def context(self) -> str:
        return str(self.meta.get(CONTEXT) or "")

    @property
    def original(self) -> str:
        """The input before any reversal. Items that share it are the same question in several conditions."""
        return str(self.meta.get(REVERSES, self.input))

    @property
    def label(self) -> str:
        """What a person knows the item by."""
        return f"{self.input} ({self.context})" if self.context else self.input


def clusters_of(items: Sequence[Item], key: str | None) -> dict[str, str]:
    """By item id, its value under a task's `cluster`. Without one, a compound in several contexts is a cluster."""
    if key:
        return {item.id: str(item.meta[key]) for item in items if key in item.meta}
    compounds = {item.id: match_key(item.input) for item in items} if any(item.context for item in items) else {}
    return compounds if len({*compounds.values()}) < len(compounds) else {}


@dataclass(frozen=True)
class Dataset:
    """One split. `files` maps each source file to its sha256; `note` is shown with every result."""

    name: str
    split: str
    items: tuple[Item, ...]
    files: Mapping[str, str] = field(default_factory=dict)
    note: str = ""
    warnings: Sequence[str] = ()
    stated_language: str = ""

    @classmethod
    def of(
        cls, name: str, split: str, items: Iterable[Item], *paths: str | Path, warnings: Sequence[str] = ()
    ) -> "Dataset":
        """Items that were read from `paths`. `name` is --data as typed."""
        files = {Path(path).name: file_sha256(Path(path)) for path in paths}
        items, manifests = tuple(items), _manifests()
        note = str(tomllib.loads(manifests.get(name, "")).get("note", ""))
        are_ours = paths and all(
            Path(path).is_relative_to(content("corpora")) or files[Path(path).name] in "".join(manifests.values())
            for path in paths
        )
        language = languages.by_script([item.input for item in items]) if are_ours else ""
        return cls(Path(name).name, split, items, files, note, warnings, language)

    @cached_property
    def language(self) -> str:
        """A code such as en, zh or de. Unless it is stated, a column `language` gives it, or else the texts do."""
        if self.stated_language:
            return self.stated_language
        if named := {languages.code_of(each) for item in self.items if (each := item.columns.get("language"))}:
            return "+".join(sorted(named))
        lines = tuple(" ".join([item.input, item.context, *item.references[:3]]) for item in self.items[:_ITEMS_READ])
        return languages.detected(lines, languages.by_script([item.input for item in self.items]))

    @cached_property
    def hash(self) -> str:
        """Depends on the items alone, so every spelling of a file gives the same hash."""
        return digest(sorted(item.id for item in self.items))


@cache
def _manifests() -> dict[str, str]:
    """The text of each built-in set's manifest, which has its note and its files' checksums."""
    return {path.stem: path.read_text(encoding="utf-8") for path in content("corpora").glob("*.toml")}


@dataclass(frozen=True)
class Request:
    """One sample to be bought. The key leaves `item` out: equal prompts share an answer."""

    model: Mapping[str, Any]
    prompt: Prompt
    params: Mapping[str, Any]
    index: int
    item: Item
    choices: tuple[str, ...] = ()
    """In multiple choice, the options in the order of their letters."""
    by_likelihood: bool = False
    """The model is to pick the likeliest option. The options decide that answer, so `params` lists them too."""

    @cached_property
    def key(self) -> str:
        return digest(dict(self.model), self.prompt, dict(self.params), self.index, length=32)


@dataclass(frozen=True)
class Reply:
    """What came back. Token counts are None where the model reported none."""

    text: str
    finish: Literal["stop", "length", "refusal"] = "stop"
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    served_model: str | None = None
    fingerprint: str | None = None
    cached_tokens: int | None = None
    """The part of `prompt_tokens` that the server had in its cache."""
    reasoning_tokens: int | None = None
    """The part of `completion_tokens` that went into reasoning."""
    cache_write_tokens: int | None = None
    """The part of `prompt_tokens` that the server wrote into its cache."""
    tier: str | None = None
    """The service tier that answered, unless it was the standard one."""
    charge: float | None = None
    """The dollars that the server says it charged."""
    reasoning_bytes: int | None = None
    """The length of any reasoning that came beside the text, where `completion_tokens` is missing."""


@dataclass(frozen=True, slots=True)
class Sample:
    """One output of a run."""

    item: str
    """The item's id."""
    index: int
    """Which of the item's samples this is, from 0."""
    raw: str
    """The reply as the model wrote it."""
    text: str
    """What the reader found in the reply. This is what gets scored, judged and looked up."""
    outcome: Outcome
    request: str | None = None
    """The key of the stored answer, if there is one."""
    error: str | None = None
    """Why the request failed. A failed sample has no text."""
    suspect: str | None = None
    """Why the reader had to guess at the text, if it did."""


@dataclass(frozen=True)
class AboutScore:
    """What the report says of a metric's or a scorer's score."""

    heading: str = ""
    explanation: str = ""
    """One or two sentences on what the score measures, and on its scale."""
    citation: str = ""
    """BibTeX entries for the works that define the score."""
    in_methods: str = ""
    """How a paper's methods name the score. The default is the heading, with a citation of all its works.

    Here and in `sentences`, [@KEY] cites one of those works, and {0} is the first model that the signature names.
    """
    sentences: Mapping[str, str] = field(default_factory=dict)
    """For a part of the signature, a sentence that the methods have wherever a score has that part."""
    parts: Mapping[str, str] = field(default_factory=dict)
    """The explanation of each further score that only explains this one."""


@dataclass(frozen=True)
class Score:
    """A figure with its 95% interval, and the per-item values that `aggregator` turns into it.

    `matches` holds, for each item, each output's score and the position of its best reference. The
    position is None if the scorer uses no references.
    """

    value: float
    low: float
    high: float
    signature: str
    per_item: Mapping[str, Any] = field(repr=False)
    aggregator: str = "mean"
    matches: Mapping[str, list[Match]] = field(default_factory=dict, repr=False)
    lower_is_better: bool = False
    coverage_of: str | None = None
    """If this is a metric's coverage, the name of that metric's best-match score."""
    counts: Mapping[str, int] = field(default_factory=dict)
    """What the scorer could not read, such as a judge's unclear verdicts. It is shown wherever the score is."""
    part_of: str | None = None
    """If this only explains another score, as entailment explains meaning, the name of that score."""
    clusters: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)
    """By item, what it shares with others, such as its compound. The items of a cluster are sampled together."""
    seeds: Sequence["Score"] = field(default=(), repr=False)
    """If this is the mean over several seeds, the score of each."""
    draws: Sequence[str] = field(default=(), repr=False)
    """What each of those seeds chose. Two scores with equal draws are compared seed by seed."""
    pulls: Any = field(default=None, repr=False, compare=False)
    """How far each cluster pulls the value. core/stats.py sets this and the score's range, and reads them in tests."""
    seed_pulls: Any = field(default=None, repr=False, compare=False)
    """A row for each seed: how far its value and its pulls lie from those of all the seeds."""
    bounds: tuple[float, float] = field(default=(0.0, 100.0), repr=False, compare=False)
    about: AboutScore | None = field(default=None, repr=False, compare=False)
    """What a plugin said of its score. It is stored, since the report must work without the plugin."""

    @property
    def signed(self) -> Signature:
        """The signature in its parts."""
        return Signature.parse(self.signature)

    @property
    def digits(self) -> int:
        """Means run from 0 to 100. Correlations and F1 keep their usual scale, and need a digit more."""
        return 2 if self.aggregator == "mean" else 3

    @property
    def is_outdated(self) -> bool:
        return self.signed.is_outdated

    @property
    def caveat(self) -> str:
        """The counts in words, such as "2 unclear verdicts". It is empty if all are 0."""
        names = {name: (_COUNTED[name],) if name in _COUNTED else (name.replace("_", " "),) * 2 for name in self.counts}
        return ", ".join(counted(count, *names[name]) for name, count in self.counts.items() if count)


# Stored ids and seeds depend on these functions, so their values must never change.


def digest(*parts: Any, length: int = 16) -> str:
    """A hash of JSON values."""
    return hashlib.sha256(_JSON.encode(parts).encode()).hexdigest()[:length]


def derive_seed(*parts: Any) -> int:
    """A seed of 31 bits, which every server accepts."""
    return int(digest(*parts), 16) % 2**31


def seed_series(*parts: Any) -> Callable[[int], int]:
    """A quick way to `derive_seed(*parts, number)` for many numbers."""
    start = _JSON.encode(parts).removesuffix("]")
    return lambda number: int(hashlib.sha256(f"{start}, {number}]".encode()).hexdigest()[:16], 16) % 2**31


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
