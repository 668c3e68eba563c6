"""Intervals and tests agree with scipy and statsmodels, and keep their level."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import harness
from benchmarks.simulate_tests import Cell, simulate
from harness.core.stats import corrected, difference, holm, make_score, mean_over_seeds, score_on, tukey
from harness.metrics.details import mean_details
from harness.people.agreement import fleiss_kappa
from tests.helpers import sql, write_csv


def as_score(values, aggregator="mean", clusters=()):
    ids = [f"{at:04}" for at in range(len(values))]
    by_item = dict(zip(ids, map(str, clusters), strict=False))
    return make_score(dict(zip(ids, np.array(values, dtype=float).tolist(), strict=True)), "", aggregator, {}, by_item)


def over_seeds(rows, name, aggregator="mean"):
    return mean_over_seeds([as_score(row, aggregator) for row in rows], [name] * len(rows))


def wilson(right, count):
    return [100 * end for end in stats.binomtest(right, count).proportion_ci(method="wilson")]


@pytest.mark.parametrize(("right", "count"), [(0, 25), (25, 25), (1, 12), (5, 25), (55, 110), (0, 1)])
def test_right_and_wrong_answers_get_wilsons_interval(right, count):
    score = as_score([100] * right + [0] * (count - right))
    assert [score.low, score.high] == pytest.approx(wilson(right, count))


def test_a_mean_in_the_middle_of_the_scale_gets_about_students_interval():
    values = np.random.default_rng(1).normal(50, 15, 110)
    score = as_score(values)
    assert (score.low, score.high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval(), abs=0.05)


@pytest.mark.parametrize(
    ("values", "aggregator", "least", "most"),
    [
        ([200 / 3] * 30, "mean", 0, 100),
        ([1] * 12, "mean", 0, 1),
        ([150] * 12, "mean", 0, 150),
        ([0] * 24 + [2], "mean", 0, 100),
        ([(at, at) for at in range(12)], "spearman", -1, 1),
        ([(at % 2, at % 2) for at in range(12)], "macro_f1", 0, 1),
        ([(at % 2, 1 - at % 2) for at in range(12)], "weighted_f1", 0, 1),
        ([(at, at > 5) for at in range(12)], "auc", 0, 1),
    ],
)
def test_no_interval_lacks_width_or_leaves_the_range(values, aggregator, least, most):
    for score in (as_score(values, aggregator), over_seeds([values] * 3, "a", aggregator)):
        assert least <= score.low <= score.value <= score.high <= most
        assert score.high - score.low > (most - least) / 200
        for paired in (True, False):
            gap = difference([(score, score)], paired=paired)
            assert (gap.p_value, gap.low < 0 < gap.high) == (1, True)


@pytest.mark.parametrize("size", [9, 110])
def test_the_paired_test_is_students(size):
    rng = np.random.default_rng(0)
    a = rng.uniform(20, 80, size)
    b = a + rng.normal(1, 5, size)
    ours, theirs = difference([(as_score(a), as_score(b))]), stats.ttest_rel(a, b)
    assert (ours.p_value, ours.low, ours.high) == pytest.approx((theirs.pvalue, *theirs.confidence_interval()))


def test_the_items_of_a_cluster_count_as_one():
    a, b = np.random.default_rng(0).uniform(0, 100, (2, 30, 16))
    clusters = np.repeat(range(30), 16)
    ours = difference([(as_score(a.ravel(), clusters=clusters), as_score(b.ravel()))])
    assert ours.p_value == pytest.approx(stats.ttest_rel(a.mean(axis=1), b.mean(axis=1)).pvalue)
    wrong = as_score([0] * 480, clusters=clusters)
    assert [wrong.low, wrong.high] == pytest.approx(wilson(0, 30))
    assert difference([(score_on(wrong, list(wrong.per_item)[:16]),) * 2]).high == 100


def test_a_correlations_variance_is_the_jackknifes():
    pairs = np.random.default_rng(0).integers(8, size=(20, 2))
    without = [stats.spearmanr(np.delete(pairs, at, axis=0)).statistic for at in range(20)]
    score = as_score(pairs, "spearman")
    assert (score.value, score.pulls @ score.pulls) == pytest.approx((stats.spearmanr(pairs)[0], 19 * np.var(without)))


def test_the_unpaired_test_of_right_and_wrong_answers_is_pearsons():
    gap = difference([(as_score([100] * 12), as_score([100] * 99 + [0] * 11))], paired=False)
    chi_squared = stats.chi2_contingency([[12, 0], [99, 11]], correction=False).statistic
    assert gap.p_value == pytest.approx(2 * stats.t.sf(math.sqrt(chi_squared * 121 / 122), 120))


def test_the_unpaired_test_keeps_its_level_on_a_dozen_skewed_items():
    rng = np.random.default_rng(0)
    pairs = [(100 * rng.beta(0.3, 3, 12), 100 * rng.beta(3, 30, 110)) for _ in range(1000)]
    assert np.mean([stats.ttest_ind(a, b, equal_var=False).pvalue < 0.05 for a, b in pairs]) > 0.1
    assert np.mean([difference([tuple(map(as_score, pair))], paired=False).p_value < 0.05 for pair in pairs]) < 0.07


def test_where_only_the_seeds_vary_the_test_is_welchs_or_a_paired_one_on_the_seeds():
    items, first, second = np.linspace(20, 40, 30), np.array([30, 41, 38]), np.array([22, 30, 31, 12, 20])
    a, b = over_seeds(first[:, None] + items, "a"), over_seeds(second[:, None] + items, "b")
    assert difference([(a, b)]).p_value == pytest.approx(stats.ttest_ind(first, second, equal_var=False).pvalue)
    assert difference([(a, as_score(items + 20))]).p_value == pytest.approx(stats.ttest_1samp(first, 20).pvalue)
    same_draws = over_seeds(second[:3, None] + items, "a")
    assert difference([(a, same_draws)]).p_value == pytest.approx(stats.ttest_rel(first, second[:3]).pvalue)
    assert difference([(a, b), (a, b)]).p_value == pytest.approx(difference([(a, b)]).p_value)


def test_correlations_are_averaged_over_seeds_and_equal_seeds_change_nothing():
    rng = np.random.default_rng(0)
    gold = rng.normal(size=25)
    rows = [np.column_stack([gold + rng.normal(size=25), gold]) for _ in range(3)]
    assert over_seeds(rows, "a", "spearman").value == pytest.approx(np.mean([stats.spearmanr(r)[0] for r in rows]))
    once, other, twice = (
        as_score(rows[0], "spearman"),
        as_score(rows[1], "spearman"),
        over_seeds(rows[:1] * 2, "a", "spearman"),
    )
    assert (twice.low, twice.high) == pytest.approx((once.low, once.high))
    assert vars(difference([(twice, other)])) == pytest.approx(vars(difference([(once, other)])))


def test_the_interval_leaves_out_zero_exactly_if_the_test_is_significant():
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(300):
        size, paired = rng.integers(2, 30), rng.random() < 0.5
        rows = [100 * (rng.random((rng.integers(1, 4), size)) < rng.random() ** 2) for _ in "ab"]
        a, b = (over_seeds(own, str(at)) if len(own) > 1 else as_score(own[0]) for at, own in enumerate(rows))
        family = [[(a, b)], [(b, a)], [(a, a)]]
        for gap in (
            difference([(a, b)], paired=paired),
            *corrected(family, paired=paired),
            *corrected(family, ranked=9),
        ):
            assert -100 <= gap.low < gap.high <= 100
            verdicts.append((gap.p_value < 0.05, not gap.low <= 0 <= gap.high))
    assert set(verdicts) == {(True, True), (False, False)}


def test_holm_agrees_with_statsmodels():
    values = [0.04, 0.001, 0.03, 0.6, 0.011]
    assert holm(values) == pytest.approx([0.09, 0.005, 0.09, 0.6, 0.044])  # as statsmodels 0.15.0 gives them


@pytest.mark.parametrize("systems", [2, 3, 41, 300])
def test_tukey_agrees_with_scipy(systems):
    for p_value in (1, 0.5, 0.04, 1e-3, 1e-6):
        expected = stats.studentized_range.sf(math.sqrt(2) * stats.norm.isf(p_value / 2), systems, math.inf)
        assert tukey(p_value, systems) == pytest.approx(expected, rel=1e-4)
    assert tukey(0, systems) == pytest.approx(0, abs=1e-12)
    for tiny in (1e-20, 1e-30, 1e-200):  # Two gaps so large hardly ever come together.
        assert tukey(tiny, systems) / tiny == pytest.approx(systems * (systems - 1) / 2, rel=0.01)


def test_equal_systems_whose_seeds_move_the_score_are_seldom_called_different():
    found = simulate(Cell("paired", seeds=3, items=110, seed_sd=10, scale="0/100", mean=50), worlds=100)
    assert 3 <= found["level"] <= 7
    assert found["score"] > 92


def test_a_stored_run_gets_the_right_interval_whatever_was_stored():
    rows = [(f"the {compound} no. {at}", compound, "literal") for compound in ("a b", "c d", "e f") for at in range(9)]
    data = write_csv("data.csv", rows, ("sentence", "compound", "label"))
    answers = write_csv("wrong.csv", [(row[0], "idiomatic") for row in rows], ("sentence", "label"))
    run = harness.score("idioms", answers, data=data, metrics="accuracy")
    sql("UPDATE scores SET low = 0, high = 0")
    sql("""UPDATE runs SET info = replace(info, '"cluster": "compound", ', '')""")
    stored = harness.load_run(run.id)
    assert stored.run.provenance.task.cluster is None
    for score in (run.scores["accuracy"], stored.scores["accuracy"]):
        assert [score.low, score.high] == pytest.approx(wilson(0, 3))
    row = {"items": 27, "accuracy": 0.0, "low": 0.0, "high": 0.0}
    with_table = replace(stored, run=replace(stored.run, details={"by_kind": {"all": row}}))
    assert with_table.details["by_kind"]["all"]["high"] == pytest.approx(wilson(0, 3)[1])


def test_a_table_of_details_has_wilsons_interval_and_allows_for_seeds():
    rows = [{"items": 400, "accuracy": accuracy, "low": 0, "high": 0} for accuracy in (20, 50, 80)]
    alone, together = mean_details(rows[1:2]), mean_details(rows)
    assert [alone["low"], alone["high"]] == pytest.approx(wilson(200, 400))
    assert (together["accuracy"], together["low"] < 20, together["high"] > 80) == (50, True, True)


def test_kappa_needs_enough_items_with_all_their_votes():
    full, short = {"a": "yes", "b": "no", "c": "yes"}, {"a": "yes", "b": "yes"}
    assert fleiss_kappa([full] + [short] * 156, 3) is fleiss_kappa([full] * 9 + [short] * 148, 3) is None
    for enough in ([full] * 10 + [short] * 147, [full, full, short]):
        assert fleiss_kappa(enough, 3) == pytest.approx(-0.5)


def test_low_values_of_a_text_score_are_not_taken_for_fractions():
    score = make_score({str(at): 0.5 * (at == 0) for at in range(12)}, "meaning|v2|agg:mean")
    assert score.bounds == (0, 100)


def test_the_unpaired_test_keeps_its_level_where_a_dozen_items_may_lack_the_rare_failures():
    rng = np.random.default_rng(0)

    def is_significant():
        skewed = np.where(rng.random(12) < 0.1, 0, rng.uniform(90, 100, 12))
        return difference([(as_score(skewed), as_score(rng.normal(85.5, 3, 110)))], paired=False).significant

    assert np.mean([is_significant() for _ in range(300)]) <= 0.07
