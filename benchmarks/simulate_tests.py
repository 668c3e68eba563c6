"""The level and the power of each kind of test, and the coverage of intervals, by seeded simulation.

python -m benchmarks.simulate_tests [WORLDS] [KIND ...] prints each cell, marks those that miss, and sums up.
"""

import math
import sys
import zlib
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np
from scipy.special import ndtr, ndtri

from harness.analysis.ranking import gaps
from harness.core.records import Score
from harness.core.stats import difference, make_score, mean_over_seeds

KINDS = (
    *("paired", "clustered", "unpaired", "baseline", "same examples", "one side varies"),
    *("effect", "correlation", "F1", "best row"),
)
LOWEST, HIGHEST = 3, 7
"""A test should reject a true null between so many times in 100."""
EQUALS = 6
"""Each world has so many equal systems, all of whose pairs are tested, and one system that differs."""
GAP = 15
"""That system lies so many points nearer to the middle of the scale, or above it."""


@dataclass(frozen=True)
class Cell:
    kind: str
    seeds: int
    items: int
    """With clusters, their number."""
    seed_sd: int
    """In points at the middle of the scale. Towards its ends, a seed moves the score less."""
    scale: str
    mean: int


class World:
    """One sample of items, on which any number of systems can be run.

    An answer's quality is the sum of normal parts: the item's ease, the seed's luck, noise, and in every other world
    the system's knack for the item. It is right if its quality is above 0. A continuous score is a steep curve of the
    quality, and so is skewed near the ends of the scale. One seed alone is taken as fixed, and brings no luck.
    """

    def __init__(self, cell: Cell, rng: np.random.Generator) -> None:
        self.cell, self.rng, self.knack = cell, rng, rng.choice([0, 0.4])
        sizes = rng.integers(4, 25, cell.items) if cell.kind == "clustered" else np.ones(cell.items, dtype=int)
        self.cluster = np.repeat(np.arange(cell.items), sizes)
        self.ease, self.luck = rng.normal(size=cell.items), rng.normal(size=cell.seeds)

    def system(self, mean: float, *, seeds: int = 0, steady: bool = False, luck: np.ndarray | None = None) -> Score:
        cell, rng, seeds = self.cell, self.rng, seeds or self.cell.seeds
        blur = 0.8 if cell.scale == "continuous" else 0
        spread = 0 if steady or seeds == 1 else cell.seed_sd / 100 * math.sqrt(2 * math.pi) * math.hypot(1, blur)
        luck = self.luck if cell.kind == "same examples" else rng.normal(size=seeds) if luck is None else luck
        ease = rng.normal(size=cell.items) if cell.kind == "unpaired" else self.ease
        knack = 0.5 if cell.kind == "clustered" else self.knack
        fixed = (0.6 * ease + knack * rng.normal(size=cell.items))[self.cluster]
        noise = math.sqrt(0.64 - knack**2) * rng.normal(size=(seeds, len(fixed)))
        quality = ndtri(mean / 100) * math.hypot(1, blur, spread) + spread * luck[:, None] + fixed + noise
        if cell.kind == "correlation":
            strength = np.arctanh(mean / 100) + (seeds > 1) * cell.seed_sd / 100 * luck[:, None]
            own = knack * rng.normal(size=cell.items) + noise
            rows = [np.column_stack([row, ease]) for row in np.sinh(strength) * ease + own / 0.8]
        elif cell.kind == "F1":
            true = np.arange(cell.items) % 4 % 3
            rows = [np.column_stack([np.where(row > 0, true, (true + 1) % 3), true]) for row in quality]
        else:
            rows = list(100 * (ndtr(quality / blur) if blur else quality > 0))
        return self._score(rows)

    def _score(self, rows: list[np.ndarray]) -> Score:
        kind, ids = self.cell.kind, list(map(str, range(len(self.cluster))))
        aggregator = {"correlation": "spearman", "F1": "macro_f1"}.get(kind, "mean")
        clusters = dict(zip(ids, map(str, self.cluster), strict=True)) if kind == "clustered" else {}
        seeds = [make_score(dict(zip(ids, row.tolist(), strict=True)), "", aggregator, None, clusters) for row in rows]
        draw = "shared" if kind == "same examples" else str(self.rng.random())
        return mean_over_seeds(seeds, [draw] * len(seeds)) if len(seeds) > 1 else seeds[0]

    def side(self, mean: float) -> list[Score]:
        """An effect is the mean over two models, whose seeds are lucky together."""
        luck = self.rng.normal(size=self.cell.seeds)
        return [self.system(mean, luck=luck) for _ in range(2 if self.cell.kind == "effect" else 1)]


def simulate(cell: Cell, worlds: int) -> dict[str, float]:
    """Percentages: the level, the power, and how often the intervals of a score and of a gap hold the truth."""
    rng, found = np.random.default_rng(zlib.crc32(repr(cell).encode())), defaultdict[str, list[bool]](list)
    other_mean, scores, estimates = cell.mean + (GAP if cell.mean <= 50 else -GAP), [], []
    for _ in range(worlds):
        world = World(cell, rng)
        equals, other = [world.side(cell.mean) for _ in range(EQUALS)], world.side(other_mean)
        pairs = list(combinations(equals, 2))
        if cell.kind in ("unpaired", "baseline", "one side varies"):
            rivals = World(replace(cell, items=110), rng) if cell.kind == "unpaired" else world
            seeds, steady = 1 if cell.kind == "baseline" else cell.seeds, cell.kind != "unpaired"
            pairs = list(product(equals, [[rivals.system(cell.mean, seeds=seeds, steady=steady)] for _ in range(2)]))
        paired = cell.kind != "unpaired"
        if cell.kind == "best row":
            for size in (3, EQUALS):
                found["level"] += [_beaten(equals[at : at + size], None) for at in range(0, EQUALS, size)]
            found["power"].append(_beaten([*equals[:3], other], other[0] if other_mean < cell.mean else equals[0][0]))
        else:
            tests = [difference(list(zip(a, b, strict=True)), paired=paired) for a, b in pairs]
            found["level"] += [test.significant for test in tests]
        own = [difference(list(zip(other, b, strict=True)), paired=paired) for b in (pairs[0][1], pairs[-1][1])]
        found["power"] += [] if cell.kind == "best row" else [each.significant for each in own]
        estimates += [(each.difference, each.low, each.high) for each in own]
        scores += [(side[0].value, side[0].low, side[0].high) for side in equals]
    is_mean = cell.kind not in ("correlation", "F1")
    for name, figures, truth in (("score", scores, cell.mean), ("gap", estimates, other_mean - cell.mean)):
        values, lows, highs = np.array(figures).T
        truth = truth if is_mean else values.mean()  # These have no simple true value, so their mean stands in.
        found[name] = list((lows <= truth) & (truth <= highs))
    return {name: 100 * float(np.mean(found[name])) for name in ("level", "power", "score", "gap")}


def _beaten(systems: list[list[Score]], row: Score | None) -> bool:
    """Whether this row, or else any row, is called significantly worse than the best."""
    best, *rest = sorted((side[0] for side in systems), key=lambda score: -score.value)
    found = gaps({at: (score, best) for at, score in enumerate(rest)}, len(systems))
    return any(gap.significant and (row is None or rest[at] is row) for at, gap in found.items())


def cells(kind: str) -> list[Cell]:
    scales = [("0/100", 50), ("continuous", 50), ("0/100", 5), ("continuous", 95)]
    if kind in ("correlation", "F1"):
        scales = [("pairs", 50), ("pairs", 90)]
    elif kind not in ("paired", "unpaired"):
        scales = scales[::3]
    seeds = [(1, 0), *product((2, 3, 5), (0, 3, 10) if kind == "paired" else (0, 10))]
    if kind in ("baseline", "same examples", "one side varies"):
        seeds, scales = [*product((2, 3, 5), (0, 3, 10))], [("continuous", 50)]
    sizes = (12, 30) if kind == "clustered" else (12, 110)
    return [Cell(kind, count, items, sd, *scale) for (count, sd), items, scale in product(seeds, sizes, scales)]


def main(worlds: int, kinds: list[str]) -> None:
    print("kind             seeds items  SD  scale      mean  level  power  covers: score   gap")
    summary = []
    for kind in kinds:
        levels = []
        for cell in cells(kind):
            # A world gives few trials of the best row, so that kind gets more worlds.
            found = simulate(cell, 2 * worlds if kind == "best row" else worlds)
            levels.append(level := found["level"])
            miss = "LOW" if level < LOWEST else "HIGH" if level > HIGHEST else ""
            print(
                f"{kind:16} {cell.seeds:5} {cell.items:5} {cell.seed_sd:3}  {cell.scale:10} {cell.mean:4} "
                f"{level:6.1f} {found['power']:6.0f} {found['score']:14.1f} {found['gap']:5.1f}  {miss}",
                flush=True,
            )
        low, high = sum(level < LOWEST for level in levels), sum(level > HIGHEST for level in levels)
        summary.append(
            f"{kind}: {len(levels)} cells, {low} low, {high} high; "
            f"level {min(levels):.1f} to {max(levels):.1f}, median {np.median(levels):.1f}"
        )
    print("\n".join(summary))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 150, sys.argv[2:] or list(KINDS))
