"""Agreement among annotators."""

import numpy as np
import pytest

from harness.judgement.agreement import auc, fleiss_kappa, krippendorff_alpha
from tests.helpers import write_csv


@pytest.mark.parametrize("seed", range(5))
def test_statistics_agree_with_their_libraries(seed):
    import krippendorff
    from scipy.stats import mannwhitneyu
    from statsmodels.stats import inter_rater

    rng = np.random.default_rng(seed)
    labels = np.where(rng.random((60, 4)) < 0.6, rng.integers(3, size=(60, 1)), rng.integers(3, size=(60, 4))) * 1.0
    labels[rng.random(labels.shape) < 0.2] = np.nan
    items = [{str(at): str(label) for at, label in enumerate(row) if not np.isnan(label)} for row in labels]
    assert krippendorff_alpha(items) == pytest.approx(krippendorff.alpha(labels.T, level_of_measurement="nominal"))
    whole = inter_rater.aggregate_raters(labels[~np.isnan(labels).any(axis=1)])[0]
    assert fleiss_kappa(items, 4) == pytest.approx(inter_rater.fleiss_kappa(whole))
    scores, yes = rng.integers(5, size=40), rng.random(40) < 0.5
    assert auc(scores, yes) == pytest.approx(
        mannwhitneyu(scores[yes], scores[~yes]).statistic / yes.sum() / (~yes).sum()
    )


def test_agreement_on_real_labels(cli, shared):
    result = cli("annotate", "agreement", shared / "data/li2022/Experiment 2.xlsx", "--json").json
    assert (result["krippendorff_alpha"], result["fleiss_kappa"]) == pytest.approx((0.600754, 0.600446), abs=1e-6)


def test_agreement_on_any_table(cli):
    write_csv("t.csv", [("None", " none ", ""), ("NA", "na", "NA"), ("x", "", "")], ("Rater A", "rater B", "Worker"))
    result = cli("annotate", "agreement", "t.csv", "--json").json
    assert (result["items"], result["krippendorff_alpha"], result["fleiss_kappa"]) == (2, 1, None)
    write_csv("t.csv", [("a", "b"), ("b", "a")], ("ann", "bob"))
    assert "--columns" in cli("annotate", "agreement", "t.csv", code=2).err
    assert cli("annotate", "agreement", "t.csv", "--columns", "Ann,bob", "--json").json["fleiss_kappa"] == -1
