"""Intervals and tests agree with scipy and statsmodels."""

import numpy as np
import pytest
from scipy import stats

from harness.core.stats import holm, make_score, paired_interval, paired_p_value


def as_score(values, signature=""):
    return make_score({f"{at:04}": float(value) for at, value in enumerate(values)}, signature)


@pytest.mark.parametrize(("size", "tolerance"), [(9, 1e-12), (110, 0.015)])
def test_paired_statistics_agree_with_scipy(size, tolerance):
    rng = np.random.default_rng(0)
    a = rng.uniform(0, 100, size)
    b = a + rng.normal(1, 8, size)

    def gap(x, y, axis):
        return np.mean(x - y, axis=axis)

    expected = stats.permutation_test((a, b), gap, permutation_type="samples", n_resamples=50_000, rng=1).pvalue
    assert paired_p_value(as_score(a), as_score(b)) == pytest.approx(expected, abs=tolerance)
    interval = stats.bootstrap((a, b), gap, paired=True, method="percentile", rng=1).confidence_interval
    assert paired_interval(as_score(a), as_score(b)) == pytest.approx(tuple(interval), abs=0.2)
    assert paired_p_value(as_score(a), as_score(a)) == 1


def test_holm_agrees_with_statsmodels():
    from statsmodels.stats.multitest import multipletests

    values = [0.04, 0.001, 0.03, 0.6, 0.011]
    assert holm(values) == pytest.approx(multipletests(values, method="holm")[1])


def test_interval_agrees_with_scipy():
    from scipy.stats import bootstrap

    from harness.core.stats import make_score

    values = np.random.default_rng(1).uniform(0, 100, 110)
    ours = make_score({str(at): value for at, value in enumerate(values)}, "")
    theirs = bootstrap((values,), np.mean, method="percentile", rng=1).confidence_interval
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs), abs=0.3)
