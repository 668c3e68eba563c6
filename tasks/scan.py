"""SCAN: turn commands into actions, in combinations that training never showed (Lake & Baroni 2018).

--data jump holds out "jump" in every longer command, and --data length holds out the long action sequences.
--data around-right holds out "around right" (Loula, Baroni & Lake 2018). The release has no dev split, so 200 fixed
training commands serve as one.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path

from harness import About, Dataset, Grammar, InputError, Item, Options, Task, Tree, data_file, read_table

SETS = ("jump", "around-right", "length")
COLUMNS = ("input|commands?", "output|actions?")
JOINERS, TIMES, MANNERS = ("and", "after"), {"twice": 2, "thrice": 3}, ("opposite", "around")


class Commands(Grammar):
    """It knows SCAN's seven function words. Any other word is an action or a direction, according to its place."""

    def parse(self, text: str) -> Tree | None:
        return self._command(text.split(), {})

    def align(self, text: str, output: str) -> Tree | None:
        if not (tree := self.parse(text)):
            return None
        tokens = {leaf.word: token for leaf, token in zip(self._acting(tree), output.split(), strict=False)}
        return self._command(text.split(), tokens)

    def compose(self, tree: Tree) -> tuple[str, str]:
        tokens = (token for leaf in self._acting(tree) for token in leaf.meaning)
        return " ".join(leaf.word for leaf in tree.leaves()), " ".join(tokens)

    def _command(self, words: Sequence[str], tokens: Mapping[str, str]) -> Tree | None:
        def leaf(label: str, word: str) -> Tree:
            return Tree(label, word=word, meaning=(tokens[word],) if word in tokens else ())

        joins = [at for at, word in enumerate(words) if word in JOINERS]
        if len(joins) == 1:
            first, second = (self._command(part, tokens) for part in (words[: joins[0]], words[joins[0] + 1 :]))
            return Tree("sequence", (first, leaf("joiner", words[joins[0]]), second)) if first and second else None
        steps = words[:-1] if words and words[-1] in TIMES else words
        labels = {1: ["action"], 2: ["action", "direction"], 3: ["action", "manner", "direction"]}.get(len(steps))
        if joins or not labels or [word in MANNERS for word in steps] != [label == "manner" for label in labels]:
            return None
        parts = [leaf("turn" if word == "turn" else label, word) for label, word in zip(labels, steps, strict=True)]
        move = Tree("move", tuple(parts)) if len(parts) > 1 else parts[0]
        return Tree("repeat", (move, leaf("times", words[-1]))) if len(steps) < len(words) else move

    def _acting(self, tree: Tree) -> list[Tree]:
        """For each token of the output, the word that it comes from."""
        parts = [self._acting(child) for child in tree.children]
        middle = tree.children[1].word if parts else ""
        if tree.label == "sequence":
            return parts[0] + parts[2] if middle == "and" else parts[2] + parts[0]
        if tree.label == "repeat":
            return parts[0] * TIMES[middle]
        if tree.label == "move":
            return (parts[-1] * (2 if middle == "opposite" else 1) + parts[0]) * (4 if middle == "around" else 1)
        return [tree] if tree.label in ("action", "direction") else []


class Scan(Task):
    name = "scan"
    data = "jump"
    about = About(
        title="Turning commands into actions (SCAN)",
        summary=(
            "A system translates a command into a sequence of actions, which counts only if it is exactly right. "
            "The test commands combine familiar words in ways that training never showed."
        ),
        example="A system that has seen “jump” and “walk twice” should turn “jump twice” into “I_JUMP I_JUMP”.",
        citation="Lake & Baroni 2018, Generalization without Systematicity (ICML)",
        items="commands",
    )
    prompts = {"text": "plain", "chat": "translate", "seq2seq": "bare"}  # noqa: RUF012
    metrics = ("exact_match",)
    decoding = {"temperature": 0.0, "max_tokens": 400}  # noqa: RUF012
    samples = 1
    grammar = Commands()

    def __init__(self, options: Options) -> None:
        self.examples, self.read = options.get("examples", str), options.read

    def load(self, data: str, split: str) -> Dataset:
        if data not in SETS and not Path(data).is_file():
            raise InputError(f"{data}: no such file, and not one of {', '.join(SETS)}")
        path = data_file("scan", f"{data}-{'train' if split == 'dev' else split}") if data in SETS else Path(data)
        # A repeated line is kept each time, because the command "jump" is meant to fill a tenth of its training set.
        actions = defaultdict(list)
        table = read_table(path, ["in", "out"], headerless=True, or_header=COLUMNS, read=self.read(path))
        columns = [table.column(name) for name in (COLUMNS if table.has_header else table.columns)]
        for row in table.rows:
            command, output = (row.text(column) for column in columns)
            if not table.has_header:  # A tab may stand before OUT.
                command, _, output = f"{command} {output}".strip().removeprefix("IN:").partition("OUT:")
            if not (command.strip() and output.strip()):
                expected = "a command and its actions" if table.has_header else "IN: command OUT: actions"
                raise InputError(f"{row.where}: expected {expected}")
            actions[command.strip()].append(output.strip())
        commands = list(actions)
        if split == "dev" and data in SETS:
            commands = sorted((c for c in commands if " " in c), key=lambda c: sha256(c.encode()).digest())[:200]
        items = [Item(command, tuple(actions[command])) for command in commands]
        return Dataset.of(data, split, items, path, warnings=table.report(len(items)))

    def training_data(self, data: str) -> Dataset:
        return self.load(self.examples or (data if data in SETS else self.data), "train")


TASK = Scan
