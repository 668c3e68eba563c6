"""Choosing ten examples from COGS's training data: python -m benchmarks.selecting.

The peer computes the same scores with a set for each candidate.
"""

import time

from benchmarks.timing import target
from harness import Options
from harness.core.plugins import load_task
from harness.runs.examples import ExamplePicker, features

ITEMS, PEER_ITEMS, SHOTS = 2100, 42, 10


def main() -> None:
    task = load_task("cogs", Options())
    pool, items = task.training_data("gen"), task.load("gen", "test").items[:ITEMS]
    each, pickers = {}, {name: ExamplePicker(name, Options()) for name in ("similar", "diverse", "simple")}
    for name, picker in pickers.items():
        start = time.perf_counter()
        picker.prepare(pool, task)
        indexed = time.perf_counter()
        for item in items:
            picker.pick(item, SHOTS, 0)
        each[name] = (time.perf_counter() - indexed) / len(items)
        print(f"{name}: {indexed - start:.2f} s to index {len(pool.items):,} examples")
        target(f"milliseconds an item for {name}", 1000 * each[name], at_most=10)

    def parts(text: str) -> set[object]:
        tree = task.grammar.parse(text) if task.grammar else None
        assert tree, text
        return set(features(tree))

    candidates, elapsed = {item.input: parts(item.input) for item in pool.items}, 0.0
    for item in items[:PEER_ITEMS]:
        start, own = time.perf_counter(), parts(item.input)
        scores = {text: sum(100 if isinstance(x, str) else 1 for x in own & its) for text, its in candidates.items()}
        best = sorted(scores.values(), reverse=True)[:SHOTS]
        elapsed += time.perf_counter() - start
        assert best == [scores[example.input] for example, _ in pickers["similar"].pick(item, SHOTS, 0)]
    target("speed-up of similar over the plain loop", elapsed / PEER_ITEMS / each["similar"], at_least=1)


if __name__ == "__main__":
    main()
