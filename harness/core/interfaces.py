"""What a task, a model and a metric offer. Plugins subclass these and override what they need."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Literal

from harness.core.errors import InputError
from harness.core.options import Options
from harness.core.records import AboutScore, Dataset, Item, Prompt, Reply, Request
from harness.reading.lines import first_line

Style = Literal["text", "chat", "seq2seq"]
Group = tuple[Sequence[str], Sequence[str]]
"""One item's outputs and references."""
Pair = tuple[str, str]
"""An input and its output."""


@dataclass(frozen=True)
class About:
    """A task's introduction in the report. It is written for someone who has never heard of the task."""

    title: str
    """A plain title, such as "Paraphrasing familiar compounds"."""
    summary: str = ""
    """Two sentences on what the task measures."""
    example: str = ""
    """One item and what a good result for it looks like, as a sentence."""
    citation: str = ""
    """The work that the task comes from, as "Authors Year, Title (Venue)"."""
    items: str = "items"
    """What the task's items are, in the plural, such as "compounds" or "word pairs"."""
    scores: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """For each score that the task itself computes: its column heading, and a sentence that explains it.

    The columns stand in this order, and the first one that the runs have ranks them.
    """
    baselines: Mapping[str, str] = field(default_factory=dict)
    """For each of the task's own baselines, as in baseline:NAME, a sentence that says what it answers."""
    people: str = ""
    """A sentence on how people's line was measured. `describe` gives that line under the key `people`."""
    facts: Mapping[str, str] = field(default_factory=dict)
    """A label for each key of the items' `meta` that the explorer shows. A dict there counts the votes for answers."""
    claims: Mapping[str, str] = field(default_factory=dict)
    """For a probe's scores, what a good one shows. It completes "This is evidence that the model's vectors"."""
    control: str = ""
    """The name of a probe's score that uses no vectors, and that a claim must beat. By default it must beat chance."""


class AnyTask(ABC):
    """What generation tasks and probes share. Raise `version` whenever a change could alter a result."""

    name: str
    version: int = 1
    data: str = ""
    """The data set used without --data."""
    settings: Mapping[str, Any] = MappingProxyType({})
    """Options that change results without changing the items. They are part of what identifies a run."""
    about: About | None = None
    """How the report introduces the task."""
    strata: str | None = None
    """A key of the items' `meta`. The sample that --limit draws is spread evenly over its values."""
    cluster: str | None = None
    """A key of the items' `meta`. Items that share its value, such as a compound, count as one in intervals."""

    def __init__(self, options: Options) -> None:  # noqa: B027
        """Read the task's --set options here."""

    @abstractmethod
    def load(self, data: str, split: str) -> Dataset:
        """The items of a named set, or of a user's file."""


class Task(AnyTask):
    """A task in which a model writes text."""

    prompts: Mapping[str, str] = MappingProxyType({"text": "plain", "chat": "plain", "seq2seq": "bare"})
    """The default prompt for each style of model: a name in prompts/, or a path.

    A text with a placeholder, such as {input}, is the prompt itself. A key such as "chat-zh" is for one language.
    Local models get "likelihood" in multiple choice. With that prompt and a `scale`, they give their expected rating.
    """
    metrics: Sequence[Any] = ()
    """The default metrics, by name or as classes of the task's own. The first that the runs have leads and ranks."""
    reader: str = ""
    """The name of the reader that finds the answer in a reply, such as "number". The default reads a text."""
    readers: Mapping[str, Callable[[str, Item], str]] = MappingProxyType({})
    """The task's own readers by name. Each takes a reply without its reasoning, and gives the answer or a blank."""
    scale: tuple[float, float] | None = None
    """The lowest and the highest answer that the reader `number` accepts."""
    baselines: Sequence[str] = ()
    """Models that are run and stored beside every scored run."""
    own_baselines: Mapping[str, Callable[[Item], str]] = MappingProxyType({})
    """By NAME, a function that gives the answer of baseline:NAME to an item."""
    columns: tuple[str, str] = ("input", "output")
    """The header of predictions and exports."""
    decoding: Mapping[str, Any] = MappingProxyType({})
    """Defaults for local models' `temperature`, `max_tokens` and `dtype`. An API gets only what the user sets."""
    beside: str | None = None
    """Another task, next to whose scores the report shows this one's."""
    detail_labels: Mapping[str, tuple[str, str]] = MappingProxyType({})
    """For a figure that `describe` gives: its column heading, and a phrase in which {} stands for its value."""
    samples: int = 5
    shots: int = 10
    one_line: bool = True
    """An answer is one line, so a local model can stop at its end."""
    paraphrases: bool = False
    """An answer is a phrase about the input, so quotes, list marks, the restated input and a full stop are dropped."""
    likelihood_per_character: bool = True
    """A choice by likelihood allows for each option's length. Between single words, such as yes and no, it must not."""
    grammar: "Grammar | None" = None
    """The structure of the inputs and outputs, for choosing examples and for augmentation."""
    spellings: Mapping[str, Sequence[str]] = MappingProxyType({})
    """For an option of `choices`, the other ways in which a file of predictions may write it."""
    test_sets: Sequence[str] = ()
    """The names of the data sets that share this task's training data. Augmentation is checked against them all."""
    language: str = "en"
    """The data's. It is set once the items are loaded, before `training_data` and `describe` are called."""
    focus: str | None = None
    """The key of the items' `meta` that holds the part of the input which a fine-tuned encoder classifies."""

    def training_data(self, data: str) -> Dataset:
        """Where examples come from when `data` is being evaluated."""
        return self.load(data, "train")

    def choices(self, item: Item) -> Sequence[str]:
        """The options, if this is multiple choice. The one that is chosen is the output that gets scored."""
        return ()

    def clean(self, raw: str) -> str:
        """The part of a reply that the reader first-line scores. Overriding it makes that reader the default."""
        return first_line(raw).text if self.one_line else raw.strip()

    def describe(self, outputs: Sequence[tuple[Item, Sequence[str]]]) -> dict[str, Any]:
        """Figures that need no references. They appear under `details`."""
        return {}


@dataclass(frozen=True)
class ModelSpec:
    """What the user asked for. `name` is --model without its provider prefix."""

    name: str
    options: Options = field(default_factory=Options)
    base_url: str | None = None
    one_line: bool = True
    training_data: Callable[[], Dataset] | None = None
    decoding: Mapping[str, Any] = field(default_factory=dict)
    """The task's defaults for `temperature` and `max_tokens`."""
    one_word: bool = False
    """The answer is a single word, such as a judge's verdict, so a local model decodes greedily and stops early."""
    own_baselines: Mapping[str, Callable[[Item], str]] = field(default_factory=dict)


class Model(ABC):
    """Something that answers prompts. Keep the constructor cheap: a dry or cached run never calls `load`."""

    style: Style = "text"
    batch_size: int = 1
    """Requests that `generate` takes at once."""
    concurrency: int | None = None
    """Default number of threads that call `generate`. None: it is called from the main thread alone."""
    stored: bool = True
    """Whether answers are kept and reused. False suits answers that cost nothing and depend on more than the prompt."""
    seeded: bool | None = None
    """Whether each sample gets a seed of its own. None means the same as `stored`."""
    follows_prompts: bool | None = None
    """Whether the model reads its prompt, which a baseline does not. None means the same as `stored`."""
    by_likelihood: bool = False
    """True if `generate` answers a request that is `by_likelihood` with the likeliest of its `choices`."""
    template: str | None = None
    """The text of the prompt format that the model was trained with."""
    seen: Sequence[str] = ()
    """Inputs that the model was trained or selected on."""
    _was_loaded_by_harness = False

    def __init__(self, spec: ModelSpec) -> None:
        self.name = spec.name
        self.identity: dict[str, Any] = {"model": spec.name}
        """All that decides an answer, apart from the prompt and `params`."""
        self.params: dict[str, Any] = {}
        """Decoding settings."""

    def request_params(self, seed: int) -> dict[str, Any]:
        """The parameters of one request, as they are sent and stored."""
        return {**self.params, "seed": seed}

    def count_tokens(self, prompt: Prompt) -> int:
        """The prompt's length. This default estimates four characters a token."""
        if isinstance(prompt, str):
            return len(prompt) // 4 + 1
        return sum(len(message["content"]) // 4 + 4 for message in prompt) + 3

    def fits(self, prompt: Prompt) -> bool:
        """Whether the context holds this prompt and an answer."""
        return True

    def warnings(self, items: Sequence[Item]) -> list[str]:
        """What a reader of this model's results on these items should know."""
        return []

    def check(self) -> None:  # noqa: B027
        """Raise if the model plainly cannot be asked, as when a key is missing."""

    def load(self) -> None:  # noqa: B027
        """Called once, before the first request."""

    @abstractmethod
    def generate(self, requests: Sequence[Request]) -> list[Reply]:
        """One reply a request. Raise RequestError for a failure that concerns these requests alone."""


class Metric(ABC):
    """Scores one output against one reference, from 0 to 1. The engine aggregates and scales to 100."""

    name: str
    about: AboutScore | None = None
    tolerance: float = 1e-9
    """How far `matrices` may lie from `pair` under --verify."""
    verify_caveat: str = ""
    """What --verify cannot show, such as a part that `pair` and `matrices` share."""
    lower_is_better: bool = False
    coverage: bool = True
    """Whether to give NAME_coverage too."""
    language: str = "en"
    """The data's, set before anything is scored."""

    def __init__(self, options: Options) -> None:  # noqa: B027
        """Read the metric's --set options here. Keep it cheap."""

    @property
    @abstractmethod
    def signature(self) -> str:
        """Everything that decides a value. Only scores with equal signatures are compared."""

    @abstractmethod
    def pair(self, output: str, reference: str) -> float:
        """The definition."""

    def matrices(self, groups: Sequence[Group]) -> Iterable[Any]:
        """For each group, `pair` of all outputs (rows) with all references. Override it to be fast."""
        for outputs, references in groups:
            yield [[self.pair(output, reference) for reference in references] for output in outputs]


@dataclass(frozen=True, slots=True)
class Tree:
    """A phrase with its parts, or a word. Two trees that have the same label can take each other's place."""

    label: str
    """The kind of phrase, or the word's part of speech."""
    children: tuple["Tree", ...] = ()
    word: str = ""
    meaning: tuple[str, ...] = ()
    """The tokens that a word gives to the output. Only an aligned tree has them."""

    def __post_init__(self) -> None:
        if not (isinstance(self.children, tuple) and isinstance(self.meaning, tuple)):
            raise InputError(f"the task's grammar made a Tree {self.label!r} whose `children` or `meaning` is no tuple")

    def leaves(self) -> list["Tree"]:
        """The words, from left to right."""
        return [leaf for child in self.children for leaf in child.leaves()] if self.children else [self]

    @property
    def depth(self) -> int:
        return 1 + max(child.depth for child in self.children) if self.children else 0


class Grammar(ABC):
    """What a task knows about the form of its inputs and outputs. It lists no content words."""

    @abstractmethod
    def parse(self, text: str) -> Tree | None:
        """The structure of an input, or None if it does not follow the grammar."""

    @abstractmethod
    def align(self, text: str, output: str) -> Tree | None:
        """The same structure, in which each word has the `meaning` that it has in this output."""

    @abstractmethod
    def compose(self, tree: Tree) -> Pair:
        """The input and the output that an aligned tree stands for."""


def aligned(grammar: Grammar, pair: Pair) -> Tree | None:
    """The pair's aligned tree, if composing that tree gives the pair back."""
    tree = grammar.align(*pair)
    return tree if tree and grammar.compose(tree) == pair else None
