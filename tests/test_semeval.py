"""SemEval-2013's scores and baseline. The small data sets here are model-written."""

import shutil
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

import harness
from harness.metrics.semeval import overlap, phrase, word_match
from tests.helpers import sql, write_csv

ISO, NON = "semeval_isomorphic", "semeval_nonisomorphic"
BOTH = f"{ISO},{NON}"
HEADER = ("compound", "paraphrase", "count")
OF, FROM, PRESSED = "oil of olive", "oil from olive", "oil pressed from olive"
GOLD = [("olive oil", OF, 5), ("olive oil", FROM, 2), ("olive oil", PRESSED, 1)]
MORE = [("tin cup", "cup in tin", 1), ("tin cup", "cup of tin", 3)]
SWAPPED = [("olive oil", OF, 1), ("olive oil", FROM, 2), ("olive oil", PRESSED, 5)]


def values(run):
    return tuple(run["scores"][name]["value"] for name in (ISO, NON))


def percent(*shares):
    return pytest.approx(tuple(100 * share for share in shares))


@pytest.fixture
def score(cli):
    """Score a list of answers for "olive oil"."""

    def run(*answers, gold=GOLD, header=HEADER, data="gold.csv", metrics=BOTH, more=("--json",), code=0):
        write_csv(data, gold, header)
        write_csv("answers.csv", [("olive oil", answer) for answer in answers])
        command = ("score", "--task", "nci", "--data", data, "--predictions", "answers.csv", "--metrics", metrics)
        return cli(*command, *more, code=code)

    return run


@pytest.fixture
def baseline(cli):
    def run(data, *more, metrics=BOTH):
        command = ("run", "--task", "nci", "--model", "baseline:semeval", "--json")
        return cli(*command, "--data", data, "--metrics", metrics, *more).json

    return run


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [("of", "of", 1), ("cuts", "cutting", (6 / 11) ** 2), ("oil", "oils", (6 / 7) ** 2), ("for", "fond", 0)],
)
def test_words_match_by_a_prefix_of_three_letters(one, other, expected):
    assert word_match(one, other) == word_match(other, one) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("output", "reference", "expected"),
    [
        ("The oil of an Olive.", "oil of  a olive", 1),
        (OF, FROM, 2 / 10),  # Two words match, and no longer n-gram does. Three words have a self-overlap of 3 + 4 + 3.
        (FROM, PRESSED, (3 + 2) / 20),  # The longer phrase gives the divisor, on whichever side it is.
        (PRESSED, FROM, (3 + 2) / 20),
        ("oil of olives", OF, (7 + 3 * (10 / 11) ** 2) / 10),  # The last word is in three n-grams.
        ("olive of oil", OF, 3 / 10),
        ("oil oil", "oil", 2 / 4),  # Each n-gram of the output takes its best match, even if another has it too.
        ("oil", "oils oil", 1 / 4),
        ("the", "a", 0),
    ],
)
def test_overlap_by_hand(output, reference, expected):
    assert overlap(phrase(output), phrase(reference)) == pytest.approx(expected)


PHRASES = st.lists(st.sampled_from(["cut", "cuts", "cutting", "of", "oil"]), min_size=1, max_size=6).map(tuple)


@given(PHRASES, PHRASES)
def test_overlap_equals_a_naive_count(output, reference):
    def ngrams(words, n):
        return [words[at : at + n] for at in range(len(words) - n + 1)]

    def naive(ours, theirs):
        total = 0
        for n in range(1, len(ours) + 1):
            for own in ngrams(ours, n):
                pairs = [list(map(word_match, own, other)) for other in ngrams(theirs, n)]
                total += max((sum(scores) for scores in pairs if all(scores)), default=0)
        return total

    expected = naive(output, reference) / max(naive(output, output), naive(reference, reference))
    assert overlap(output, reference) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("answers", "isomorphic", "nonisomorphic"),
    [
        ([OF], 1 / 2, 1),
        ([PRESSED], 0.8 / 2, 0.8),
        ([OF, FROM, PRESSED], (1 + 8 / 9 + 0.8) / 3, (1 + 8 / 9 + 0.8) / 3),
        ([OF] * 4, (1 + 0.2 * 8 / 9 + 0.1 * 0.8 + 0) / 3.5, 1),  # The fourth answer finds every reference used.
        ([OF, "oil"], (1 + 0.1 * 8 / 9) / 2.5, 1.1 / 2),
        (["oil", OF], (0.1 + 0.2 * 8 / 9) / 2.5, 1.1 / 2),  # The poor answer comes first, and takes the best reference.
        (["", OF], 1 / 2.5, 1 / 2),
        (["nothing alike", OF], 1 / 2.5, 1 / 2),
        ([""], 0, 0),
    ],
)
def test_scores_by_hand(score, answers, isomorphic, nonisomorphic):
    assert values(score(*answers).json) == percent(isomorphic, nonisomorphic)


def test_equal_counts_share_a_rank_and_equal_rows_stay_apart(score):
    gold = [("olive oil", OF, 5), ("olive oil", OF, 5), ("olive oil", FROM, 2)]
    assert values(score(FROM, OF, OF, gold=gold).json) == percent((8 / 9 + 2) / 3, (8 / 9 + 2) / 3)


def test_the_order_of_the_references_changes_nothing(score, tmp_path):
    gold = [("olive oil", OF, 1), ("olive oil", FROM, 1)]  # "oil" fits both equally well.
    one = score("oil", OF, gold=gold).json
    other = score("oil", OF, gold=gold[::-1], more=("--json", "--workspace", tmp_path / "other")).json
    assert one["scores"] == other["scores"]


def test_other_counts_keep_the_run_and_get_another_signature(score):
    plain = score(OF, gold=[row[:2] for row in GOLD], header=HEADER[:2], metrics="rouge_l").json
    first, second = score(OF).json, score(OF, gold=SWAPPED[::-1]).json
    assert plain["run"] == first["run"] == second["run"]
    assert values(second) == percent(0.8 / 2, 0.8)
    assert first["scores"][NON]["signature"] != second["scores"][NON]["signature"]
    result = harness.load_run(second["run"])
    [(item, _)] = result.outputs
    assert item.references[result.scores[NON].matches[item.id][0][1]] == OF


def test_repeats_serve_as_counts_and_the_score_says_so(score):
    gold = [("olive oil", FROM), ("olive oil", OF), ("olive oil", OF)]
    done = score(FROM, gold=gold, header=HEADER[:2])
    assert values(done.json) == percent(8 / 9 / 1.5, 8 / 9)
    assert "|ranks:repeats|" in done.json["scores"][ISO]["signature"]
    assert "how often they are repeated" in done.err
    one_repeat = [("olive oil", OF), *[("tin cup", "cup of tin")] * 2]
    assert "1 unranked reference list" in score(OF, gold=one_repeat, header=HEADER[:2], more=(), code=1).out


def test_data_without_frequencies_is_refused_before_any_request(ask, server):
    assert "starter has no column `count`, and none of its references is repeated" in ask("--metrics", ISO, code=2).err
    assert not server.requests


@pytest.mark.parametrize("count", ["", "many", "0.5", "-1"])
def test_a_bad_count_stops_only_these_scores(score, count):
    gold = [*GOLD, ("olive oil", OF, count)]
    assert "a reference of 'olive oil' has no count of its own" in score(OF, gold=gold, code=2).err
    score(OF, gold=gold, metrics="rouge_l")


def test_one_count_for_several_references_is_refused(score):
    header = ("compound", "reference_1", "reference_2", "count")
    assert "no count of its own" in score(OF, gold=[("olive oil", OF, FROM, 3)], header=header, code=2).err


def test_a_blank_reference_does_not_shift_the_counts(score):
    assert values(score(FROM, gold=[("olive oil", " ", 9), *GOLD]).json) == percent(8 / 9 / 2, 8 / 9)


def test_chinese_is_refused(score):
    assert "reads only English" in score(OF, gold=[("布鞋", "布做的鞋", 2)], code=2).err


def test_a_compound_without_answers_is_left_out_as_in_other_metrics(score):
    run = score(OF, gold=GOLD + MORE, metrics=f"{BOTH},rouge_l", code=1).json
    assert values(run) == percent(1 / 2, 1)
    assert {each["items"] for each in run["scores"].values()} == {1}


def test_a_failed_request_is_no_answer(cli, score):
    run = score("oil", OF, metrics="none").json["run"]
    sql(f"UPDATE samples SET outcome = 'failed', text = '' WHERE run = '{run}' AND position = 0")
    assert values(cli("rescore", run, "--metrics", BOTH, "--json", code=1).json["runs"][0]) == percent(1 / 2, 1)


def test_the_baseline_gives_ten_phrases_in_order(baseline):
    write_csv("gold.csv", GOLD, HEADER)
    links = ["of", "in", "for", "with", "on", "about", "has", "to", "used for", "used in"]
    [(_, texts)] = harness.load_run(baseline("gold.csv")["run"]).outputs
    assert texts == [f"oil {link} olive" for link in links]
    assert baseline("gold.csv", "--samples", 2)["counts"]["samples"] == 2


def test_a_limited_run_is_rescored_with_the_counts(cli, baseline):
    write_csv("gold.csv", MORE + GOLD, HEADER)
    run = baseline("gold.csv", "--limit", 1, "--samples", 2, metrics="none")["run"]
    [again] = cli("rescore", run, "--metrics", BOTH, "--json").json["runs"]
    assert values(again) == percent((1 + 8 / 9) / 2, (1 + 8 / 9) / 2)
    assert values(again["baselines"]["baseline:template"]) == percent((1 + 0.2 * 8 / 9) / 2, 1)


def test_rescoring_never_guesses_at_the_counts(cli, score):
    gold = [*GOLD, ("olive oil", PRESSED, 1)]  # The stored references repeat, which must not stand in for the counts.
    first = score(OF, gold=gold).json
    command = ("rescore", first["run"], "--metrics", BOTH, "--json")
    Path("gold.csv").rename("moved.csv")
    assert "Name the file with --data" in cli(*command, code=2).err
    [kept] = cli("rescore", first["run"], "--json").json["runs"]
    assert kept["scores"] == first["scores"] and "was not computed again" in str(kept["warnings"])
    write_csv("gold.csv", [*SWAPPED, gold[-1]], HEADER)
    assert "gold.csv has changed" in cli(*command, code=2).err
    assert "other items" in cli(*command, "--data", write_csv("other.csv", MORE, HEADER), code=2).err
    assert cli(*command, "--data", "moved.csv").json["runs"][0]["scores"] == first["scores"]


def test_runs_that_are_rescored_together_keep_their_own_counts(cli, score):
    one = score(OF, metrics="none").json["run"]
    other = score(OF, OF, gold=SWAPPED, data="swapped.csv", metrics="none").json["run"]
    runs = cli("rescore", one, other, "--metrics", NON, "--json").json["runs"]
    assert [run["scores"][NON]["value"] for run in runs] == pytest.approx([100, 80])


def test_isomorphic_scores_are_compared_only_at_equal_numbers_of_answers(cli, baseline):
    write_csv("gold.csv", GOLD + MORE, HEADER)
    ten, two = baseline("gold.csv"), baseline("gold.csv", "--samples", 2)
    assert "|answers:10|" in ten["scores"][ISO]["signature"] and "|answers:2|" in two["scores"][ISO]["signature"]
    assert list(cli("compare", ten["run"], two["run"], "--metrics", NON, "--json").json["metrics"]) == [NON]


def test_runs_with_unequal_numbers_of_answers_still_compare_their_other_scores(cli, baseline):
    write_csv("gold.csv", GOLD + MORE, HEADER)
    five, ten = baseline("gold.csv", "--samples", 5)["run"], baseline("gold.csv")["run"]
    compared = cli("compare", five, ten, "--json").json
    assert list(compared["metrics"]) == [NON]
    assert "these have 5 and 10" in compared["skipped"][ISO]


def test_a_sweep_gives_the_template_for_each_number_of_samples(cli):
    write_csv("gold.csv", GOLD, HEADER)
    settings = f'task = "nci"\ndata = "gold.csv"\nmodel = "baseline:semeval"\nsamples = [1, 3]\nmetrics = "{ISO}"\n'
    Path("sweep.toml").write_text(settings)
    out = cli("sweep", "sweep.toml").out
    for samples, share in ((1, 1 / 2), (3, (1 + 0.2 * 8 / 9 + 0.1 * 0.8) / 3)):
        assert f"samples {samples}) has {ISO} (after the paper) {100 * share:.2f}." in out


def test_the_scores_are_titled_after_the_paper(cli, baseline):
    write_csv("gold.csv", GOLD + MORE, HEADER)
    run = baseline("gold.csv")["run"]
    for command in (("show", run), ("list",), ("compare", run, "baseline:template")):
        assert all(f"{name} (after the paper)" in cli(*command).out for name in (ISO, NON))


@pytest.mark.parametrize("by_path", [False, True])
@pytest.mark.slow
def test_the_published_file(shared, cli, baseline, by_path):
    if not (gold := shared / "data/semeval2013/test_gold.txt").exists():
        pytest.skip("needs SemEval-2013's files in ../shared")
    run = baseline(shutil.copy(gold, "copy.txt") if by_path else "semeval2013", metrics="none")["run"]
    Path("copy.txt").unlink(missing_ok=True)  # The checksum shows that it was the published file.
    [again] = cli("rescore", run, "--metrics", BOTH, "--json").json["runs"]
    assert values(again) == pytest.approx((15.32, 44.54), abs=0.005)
