"""Coverage of the intervals of preferences, by seeded simulation: python -m benchmarks.simulate_preferences"""

import numpy as np

from harness.core.stats import make_score
from harness.people.preferences import bradley_terry

VOTES = 3


def points(rng: np.random.Generator, leads: np.ndarray) -> np.ndarray:
    """The mean of three votes on each pair, from the first text's lead. A fifth of the votes are ties."""
    wins = rng.random((VOTES, *leads.shape)) < 1 / (1 + np.exp(-leads))
    return np.asarray(np.where(rng.random(wins.shape) < 0.2, 0.5, wins).mean(axis=0))


def win_rate_coverage(lead: float, compounds: int, trials: int = 10_000) -> float:
    """Two samples of each compound share the lead that the run has on that compound."""
    rng = np.random.default_rng(0)
    means = points(rng, np.repeat(rng.normal(lead, 1.5, (trials, compounds, 1)), 2, axis=2)).mean(axis=2)
    shares = [make_score({str(at): 100 * mean for at, mean in enumerate(study)}, "") for study in means]
    truth = 100 * means.mean()
    return float(np.mean([share.low <= truth <= share.high for share in shares]))


def strength_coverage(compounds: int, trials: int = 500) -> float:
    """Three runs, whose strengths vary by compound. The truth is the fit to all the studies together."""
    rng = np.random.default_rng(0)
    quality = rng.normal([1, 0, -1], 1, (trials, compounds, 3))
    won = points(rng, quality[..., :, None] - quality[..., None, :])
    wins = np.triu(won, 1) + np.tril(1 - won.swapaxes(-1, -2), -1)
    truth, _ = bradley_terry(wins.sum(axis=(0, 1))[None])
    spans = np.array([bradley_terry(study)[1] for study in wins])
    return float(((spans[..., 0] <= truth) & (truth <= spans[..., 1])).mean())


if __name__ == "__main__":
    for compounds in (20, 50, 105):
        rates = ", ".join(f"{win_rate_coverage(lead, compounds):.1%}" for lead in (0, 1, 3))
        print(f"{compounds} compounds: win rates {rates}; strengths {strength_coverage(compounds):.1%}", flush=True)
