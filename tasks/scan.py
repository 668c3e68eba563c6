"""SCAN: turn commands into actions, in combinations that training never showed (Lake & Baroni 2018).

--data jump holds out "jump" in every longer command; --data length holds out the long action sequences.
The release has no dev split, so 200 fixed training commands serve as one.
"""

from collections import defaultdict
from hashlib import sha256
from pathlib import Path

from harness import Dataset, InputError, Item, Task, data_file

SETS = ("jump", "length")


class Scan(Task):
    name = "scan"
    data = "jump"
    prompts = {"text": "plain", "chat": "translate", "seq2seq": "bare"}  # noqa: RUF012
    metrics = ("exact_match",)
    decoding = {"temperature": 0.0, "max_tokens": 400}  # noqa: RUF012
    samples = 1

    def load(self, data: str, split: str) -> Dataset:
        if data not in SETS and not Path(data).is_file():
            raise InputError(f"{data}: no such file, and not one of {', '.join(SETS)}")
        path = data_file("scan", f"{data}-{'train' if split == 'dev' else split}") if data in SETS else Path(data)
        actions = defaultdict(list)  # a repeated line stays repeated: "jump" is a tenth of its training set
        for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
            command, _, output = line.removeprefix("IN:").partition("OUT:")
            if output.strip():
                actions[command.strip()].append(output.strip())
            elif line.strip():
                raise InputError(f"{path}, line {number}: expected IN: command OUT: actions")
        commands = list(actions)
        if split == "dev" and data in SETS:
            commands = sorted((c for c in commands if " " in c), key=lambda c: sha256(c.encode()).digest())[:200]
        return Dataset.of(data, split, [Item(command, tuple(actions[command])) for command in commands], path)

    def training_data(self, data: str) -> Dataset:
        return self.load(data if data in SETS else self.data, "train")


TASK = Scan
