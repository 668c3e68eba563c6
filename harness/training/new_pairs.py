"""`harness augment`: running an augmenter, or reading its file, and counting the test items that it gives away."""

import math
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, Self

from harness.core.arguments import TaskChoice, as_name, public
from harness.core.errors import HarnessError, InputError, MissingSplitError
from harness.core.interfaces import Pair, Task
from harness.core.options import Options
from harness.core.plugins import blamed_on, load_method, load_task, warnings_of
from harness.core.progress import tracked
from harness.core.records import Dataset, Item, derive_seed
from harness.core.text import counted, match_key, tidy
from harness.runs.session import checked
from harness.runs.settings import with_files
from harness.tables.memory import Data, as_file
from harness.tables.reader import FileOptions, read_table
from harness.tables.writing import check_outputs, sheet, write_files
from harness.training.augmenters import Augmenter, LexSym, SpanSub

AUGMENTERS: dict[str, type[Augmenter]] = {"lexsym": LexSym, "spansub": SpanSub}
NO_AUGMENTATION = "none"
COLUMNS = ("input", "output")
_PER_EXAMPLE = 4
_TRIES_A_PAIR = 5
"""An example's variants are read up to this many times the number that is wanted, since many are not new."""


@dataclass(frozen=True)
class TestOverlap:
    data: str
    items: int
    generated: int
    """The test items whose input is that of a new pair."""
    with_other_output: int
    """Those among them to which a new pair gives an output that is not a reference."""

    def __str__(self) -> str:
        wrong = f", and give {self.with_other_output:,} of them a wrong output" if self.with_other_output else ""
        share = math.floor(1000 * self.generated / self.items) / 10  # Nearly all must not read as all.
        return f"hold {self.generated:,} of the {self.items:,} test items of {self.data} ({share:g}%){wrong}"


@dataclass(frozen=True)
class Augmentation:
    method: str
    source_pairs: int
    """The number of distinct training pairs."""
    pairs: int
    """The number of new pairs."""
    test_overlap: Sequence[TestOverlap]

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{**stored, "test_overlap": [TestOverlap(**each) for each in stored["test_overlap"]]})

    def sentences(self) -> list[str]:
        new, given = counted(self.pairs, "new pair"), counted(self.source_pairs, "training pair")
        unchecked = "No test set is known for this data, so the new pairs were checked against none."
        overlaps = [f"The new pairs {overlap}." for overlap in self.test_overlap]
        return [f"{self.method} added {new} to {given}.", *(overlaps or [unchecked])]

    def warnings(self) -> list[str]:
        if not self.pairs:
            return [f"{self.method} gave no pair that is new"]
        return [
            f"the new pairs {overlap}. A model's score on those items does not show that it generalises"
            for overlap in self.test_overlap
            if overlap.generated
        ]


@dataclass(frozen=True)
class NewPairs:
    pairs: Sequence[Pair] = field(repr=False)
    summary: Augmentation
    details: Mapping[str, Any] = field(repr=False)
    """What the method learnt, such as LexSym's lexicon."""
    warnings: Sequence[str]
    output: Path | None = None
    """The file that the pairs were written to."""

    def to_json(self) -> dict[str, Any]:
        output = self.output and str(self.output)
        return {"output": output, **asdict(self.summary), "details": dict(self.details), "warnings": [*self.warnings]}


@public
def augment(
    task: TaskChoice,
    method: str | Path,
    output: str | Path | None = None,
    *,
    data: Data | None = None,
    test: Data | None = None,
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
    read: Mapping[str, str] | None = None,
    overwrite: bool = False,
) -> NewPairs:
    """Make new pairs from a task's training data, as `harness augment` does. They are written to `output`, if given."""
    target = Path(output) if output else None
    if target and target.suffix.lower() not in (".csv", ".xlsx"):
        raise InputError(f"--output {target}: the name must end in .csv or .xlsx")
    if target:
        check_outputs([target], overwrite)
    data, test = (None if each is None else as_file(each, key) for key, each in (("data", data), ("test", test)))
    files = FileOptions(read, {"data": data, "test": test, **(options := with_files(options))})
    given = Options(options, files.for_path)
    with files.loading():
        loaded, maker = load_task(as_name(task), given), PairMaker(str(method), given)
        given.refuse_unknown()
        name = str(data or loaded.data)
        train = checked(loaded.load(name, "train") if Path(name).is_file() else loaded.training_data(name))
        tests = test_sets(loaded, name)
        if test and (further := checked(loaded.load(str(test), "test"))) not in tests:
            tests.append(further)
        made = maker.make(loaded, train.items, seed, tests)
    if target:
        write_files({target: sheet(target, COLUMNS, made.pairs, bom=False)}, overwrite)
    return replace(made, warnings=[*train.warnings, *made.warnings], output=target)


class PairMaker:
    """A method, or a file of pairs. Making one reads its settings, and does no work yet."""

    def __init__(self, name: str, options: Options) -> None:
        self._path, self._read = Path(name), options.read
        self._augmenter, self.label = None, self._path.name
        if name in AUGMENTERS or name.endswith(".py") or not (self._path.suffix or self._path.is_file()):
            self._augmenter, self.label = load_method("augmenter", name, Augmenter, AUGMENTERS, options)
            self._per_example = options.get("per_example", int, _PER_EXAMPLE, within=(1, 1000))

    def make(
        self, task: Task, train: Sequence[Item], seed: int, tests: Sequence[Dataset], dev: Sequence[Item] = ()
    ) -> NewPairs:
        """A pair is new if neither `train` nor `dev` has its input. `tests` are only counted, and change nothing."""
        given = sorted({(tidy(item.input), tidy(text)) for item in train for text in item.references})
        known = {match_key(item.input) for item in (*train, *dev)}
        if self._augmenter:
            with blamed_on(f"the augmenter {self.label}"):
                self._augmenter.prepare(given, task)
                pairs = self._generated(self._augmenter, given, known, seed)
            details, warnings = dict(self._augmenter.details), warnings_of(self._augmenter)
        else:
            details, (pairs, warnings) = {}, self._from_file(known)
        summary = Augmentation(self.label, len(given), len(pairs), [_overlap(pairs, test) for test in tests])
        return NewPairs(pairs, summary, details, [*warnings, *summary.warnings()])

    def _generated(self, augmenter: Augmenter, given: Sequence[Pair], known: set[str], seed: int) -> list[Pair]:
        found: dict[Pair, None] = {}
        for pair in tracked(self.label, given, "example"):
            variants = augmenter.variants(pair, random.Random(derive_seed("augment", seed, *pair)))
            tried = _checked(islice(variants, _TRIES_A_PAIR * self._per_example), self.label)
            fresh = (each for each in tried if each not in found and match_key(each[0]) not in known)
            for each in islice(fresh, self._per_example):
                found[each] = None
        return list(found)

    def _from_file(self, known: set[str]) -> tuple[list[Pair], list[str]]:
        table = read_table(self._path, COLUMNS, read=self._read(self._path))
        pairs: dict[Pair, None] = {}
        columns = [table.column(name) for name in COLUMNS]
        for row in table.rows:
            text, output = (tidy(row.text(column)) for column in columns)
            if not (text and output):
                raise InputError(f"{row.where}: expected an input and an output")
            if match_key(text) not in known:
                pairs[text, output] = None
        if dropped := len(table.rows) - len(pairs):
            table.warn(
                f"left out {dropped:,} of the rows, which repeat a row or have an input of the train or dev split"
            )
        return list(pairs), table.report(len(pairs))


def _checked(variants: Iterable[Any], label: str) -> Iterator[Pair]:
    for variant in variants:
        texts = [tidy(text) for text in variant if isinstance(text, str)] if isinstance(variant, tuple | list) else []
        if len(texts) != 2 or not all(texts):
            raise HarnessError(f"the augmenter {label} must give pairs of two texts, but gave {variant!r:.80}")
        yield texts[0], texts[1]


def _overlap(pairs: Sequence[Pair], test: Dataset) -> TestOverlap:
    outputs = defaultdict(set)
    for text, output in pairs:
        outputs[match_key(text)].add(output)
    generated = [item for item in test.items if match_key(item.input) in outputs]
    wrong = sum(not outputs[match_key(item.input)] <= set(map(tidy, item.references)) for item in generated)
    return TestOverlap(test.name, len(test.items), len(generated), wrong)


def test_sets(task: Task, data: str) -> list[Dataset]:
    """The test splits that go with the training data of a named set. A user's file has none."""
    found = []
    if not Path(data).is_file():
        for name in dict.fromkeys([data, *(task.test_sets if data in task.test_sets else ())]):
            with suppress(MissingSplitError):
                found.append(task.load(name, "test"))
    return [dataset for dataset in found if dataset.items]
