"""Coverage of the Human and the corrected interval, by seeded simulation: python -m benchmarks.simulate_intervals"""

from dataclasses import dataclass

import numpy as np

from harness.core.stats import make_score
from harness.people.tally import prediction_powered


@dataclass(frozen=True)
class Simulated:
    judge_bias: float
    human_coverage: float
    corrected_coverage: float
    votes_saved: float
    """The share of votes that people alone would need in addition, to match the corrected estimate's error."""


def simulate(rate: float, accuracy: float, labelled: int = 50, seen: int = 1, trials: int = 10_000) -> Simulated:
    """105 compounds of 5 samples. People judge `seen` samples of `labelled` compounds.

    Compounds differ in difficulty. The judge is lenient: it accepts a bad output twice as readily as it
    rejects a good one, and `accuracy` is the mean of its two hit rates.
    """
    rng, slip = np.random.default_rng(0), (1 - accuracy) * 2 / 3
    covered, errors = np.zeros(2), np.zeros(2)
    for _ in range(trials):
        truth = rng.random((105, 5)) < rng.beta(4 * rate, 4 * (1 - rate), (105, 1))
        judge = truth ^ (rng.random(truth.shape) < np.where(truth, slip, 2 * slip))
        people, same, whole = truth[:labelled, :seen].mean(1), judge[:labelled, :seen].mean(1), judge.mean(1)
        rows = list(zip(people, same, whole[:labelled], strict=True))
        alone = make_score({str(at): 100 * mean for at, mean in enumerate(people)}, "")
        for at, share in enumerate([vars(alone), prediction_powered(rows, whole)]):
            covered[at] += share["low"] <= 100 * rate <= share["high"]
            errors[at] += (share["value"] - 100 * rate) ** 2
    bias = (1 - rate) * 2 * slip - rate * slip
    return Simulated(bias, covered[0] / trials, covered[1] / trials, 1 - errors[1] / errors[0])


if __name__ == "__main__":
    print("rate  judge  compounds x samples  judge bias  covers: human  corrected  votes saved")
    for rate, accuracy in ((0.3, 0.9), (0.65, 0.9), (0.85, 0.9), (0.95, 0.9), (0.65, 0.75), (0.65, 0.5)):
        for labelled, seen in ((30, 2), (50, 1), (105, 1)):
            found = simulate(rate, accuracy, labelled, seen)
            print(
                f"{rate:4.0%}  {accuracy:5.0%}  {labelled:9} x {seen:<7}  {found.judge_bias:+10.1%}  "
                f"{found.human_coverage:13.1%}  {found.corrected_coverage:9.1%}  {found.votes_saved:11.0%}"
            )
