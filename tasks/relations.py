"""Choose a compound's paraphrase among others that differ only in the relation (Rambelli et al. 2024).

It tests the relation and not the wording, so the report shows it beside NCI. Local models choose by
likelihood, and APIs by writing a letter. --data relations-zh is the Chinese set.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from harness import About, Dataset, InputError, Item, Options, Task, accuracy_by, data_file, read_table

SETS = ("relations-en", "relations-zh")


class Relations(Task):
    name = "relations"
    data = "relations-en"
    about = About(
        title="Choosing the relation in a compound",
        summary=(
            "A system picks the right paraphrase of a noun compound from a list. The options differ only in how they "
            "relate the two nouns, so the task tests understanding of the relation and not skill in wording."
        ),
        example="A “tin whistle” is a whistle that is made of tin, and not a whistle that contains or produces tin.",
        citation=(
            "Rambelli, Chersoni, Collacciani & Bolognesi 2024, "
            "Can Large Language Models Interpret Noun-Noun Compounds? (ACL)"
        ),
        items="compounds",
        baselines={"baseline:commonest": "The commonest baseline always chooses the data's commonest relation."},
    )
    prompts = {"likelihood": "paper", "text": "choice", "chat": "choice", "seq2seq": "choice"}  # noqa: RUF012
    metrics = ("accuracy",)
    baselines = ("baseline:commonest",)
    columns = ("compound", "paraphrase")
    decoding = {"temperature": 0.0}  # noqa: RUF012
    samples, shots = 1, 0
    beside = "nci"
    strata = "relation"
    detail_labels = {  # noqa: RUF012
        "chance": ("Accuracy of guessing", "guessing would get {}% right"),
        "majority_relation": (
            "Share of the commonest relation",
            "always choosing the commonest relation would get {}%",
        ),
    }

    def __init__(self, options: Options) -> None:
        self.read = options.read
        self.commonest: dict[str, str] = {}
        """By item, its option with the relation that is right most often."""
        self.own_baselines = {"commonest": lambda item: self.commonest.get(item.id, "")}

    def load(self, data: str, split: str) -> Dataset:
        path, items, by_relation = data_file(data, split) if data in SETS else data, [], []
        table = read_table(path, ["compound"], read=self.read(path))
        compound, correct, incorrect = table.input_column("compound"), *map(table.column, ("correct", "incorrect"))
        for row in table.rows:
            try:
                right, wrong = row.cells[correct], row.cells[incorrect]
                # In the English file only wrong options start with a space, which would give the answer away.
                options = [" ".join(option["paraphrase"].split()) for option in (right, *wrong)]
                by_relation.append(
                    dict(zip((str(each.get("label")) for each in (right, *wrong)), options, strict=True))
                )
                meta = {"relation": str(right["label"]), "options": sorted(set(options))}
                meta |= {"context": context} if (context := " ".join(row.text("context").split())) else {}
            except (KeyError, TypeError, AttributeError) as error:
                raise InputError(
                    f"{row.where}: expected `correct` and `incorrect` with a label and a paraphrase"
                ) from error
            if not row.text(compound).strip():
                raise InputError(f"{row.where}: the compound is missing")
            items.append(Item(row.text(compound).strip(), (options[0],), meta, row.others()))
        [(relation, _)] = Counter(item.meta["relation"] for item in items).most_common(1)
        self.commonest |= {item.id: own.get(relation, "") for item, own in zip(items, by_relation, strict=True)}
        return Dataset.of(data, split, items, path, warnings=table.report(len(items)))

    def choices(self, item: Item) -> Sequence[str]:
        return list(item.meta["options"])

    def describe(self, outputs: Sequence[tuple[Item, Sequence[str]]]) -> dict[str, Any]:
        relations = Counter(item.meta["relation"] for item, _ in outputs)
        return {
            "chance": sum(100 / len(item.meta["options"]) for item, _ in outputs) / len(outputs),
            "majority_relation": 100 * max(relations.values()) / len(outputs),
            "by_relation": accuracy_by("relation", outputs),
        }


TASK = Relations
