"""The analyses of vectors, and the probes that run them."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import harness
from harness import Axis, CompositionGrid, Embedder, Options
from harness.core.plugins import load_any_task
from harness.core.stats import difference, make_score
from tests.helpers import read_csv, write_csv
from tests.tiny import tiny_folder
from tests.vectors import BERT, GPT2, plain


@pytest.mark.slow
def test_the_grid_equals_a_direct_computation():
    embedder = Embedder(BERT, "starter")
    [spans] = embedder.contexts(["pocket money"]).values()
    grid = CompositionGrid(embedder, [spans])
    assert grid.values.shape == (41_496, 1)

    def parts(span, pool):
        tokens, before = plain_tokens[span], len(tokenizer.tokenize(span.sentence[: span.start])) + 1
        rest = [at for at in range(1, len(tokens) - 1) if at not in (before, before + 1)]
        return [pool(tokens[rows][:, 2:6], axis=(0, 1)) for rows in ([before], [before + 1], rest)]

    def comb(modifier, head, context):
        a, b = (vector @ context / np.linalg.norm(vector) / np.linalg.norm(context) for vector in (modifier, head))
        return a + b + a * b

    tokenizer, plain_tokens = embedder._encoder.network.tokenizer, {span: plain(BERT, span.sentence) for span in spans}
    expected = {
        (3, "token", "mean"): np.mean([comb(*parts(span, np.mean)) for span in spans]),
        (3, "type", "mean"): comb(*np.mean([parts(span, np.mean) for span in spans], axis=0)),
        (3, "type", "sum"): comb(*np.mean([parts(span, np.sum) for span in spans], axis=0)),
        (20, "token", "sum"): comb(*parts(max(spans, key=lambda span: len(span.sentence)), np.sum)),
    }
    found = {
        (point["min_words"], point["aggregation"], point["pooling"]): value
        for point, value in zip(grid.points(), grid.values[:, 0], strict=True)
        if (point["estimate"], point["layers"], point["sentences"]) == ("COMB(context)", "2-5", 10)
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-5)


def test_cross_validation_removes_the_luck_of_a_maximum():
    rng, grid = np.random.default_rng(0), object.__new__(CompositionGrid)
    grid.values, ratings = rng.random((3000, 100)), rng.random((1, 100))
    assert grid.correlations(ratings).max() > 0.3
    assert grid.correlations(ratings)[7, 0] == pytest.approx(stats.spearmanr(grid.values[7], ratings[0]).statistic)
    assert stats.spearmanr(grid.cross_validated(ratings, list(map(str, range(100))), 0)[0], ratings[0]).statistic < 0.2


def test_leaving_a_word_out_removes_the_axiss_circularity():
    axis = Axis(np.random.default_rng(0).normal(size=(40, 1, 500)) + 5, ["a", "b"] * 20, "a", "b")
    fitted, fair = (means["a"][0] - means["b"][0] for means in map(axis.means, (axis.scores, axis.left_out)))
    assert fitted > 5
    assert abs(fair) < 1.5


def test_dunns_test_gives_the_figures_of_scikit_posthocs():
    """The scores have ties, and the groups differ in size."""
    scores, groups = np.array([1, 2, 2, 3, 5, 3, 5, 6, 7, 5, 8, 9.0]), np.array(list("aaaaabbbbccc"))
    tests = Axis.tests(scores[:, None], {name: groups == name for name in "abc"})
    found = [tests["dunn_p"][one][other][0] for one, other in ("ab", "ac", "cb")]
    assert found == pytest.approx([0.1271555619407952, 0.037801966378518355, 0.38340437513856607], rel=1e-12)
    assert [tests["above"][one][other] for one, other in ("ca", "ac", "ba")] == [[True], [False], [False]]


def test_aggregators_agree_with_their_libraries():
    from sklearn.metrics import f1_score

    pairs = np.random.default_rng(0).integers(4, size=(50, 2))
    items = {str(at): row.tolist() for at, row in enumerate(pairs)}
    assert make_score(items, "", "spearman").value == pytest.approx(stats.spearmanr(pairs).statistic)
    assert make_score(items, "", "macro_f1").value == pytest.approx(f1_score(*pairs.T, average="macro"))
    rescaled = {key: [1000 * x + 7, y] for key, (x, y) in items.items()}
    assert difference([(make_score(items, "", "spearman"), make_score(rescaled, "", "spearman"))]).p_value == 1


@pytest.mark.slow
def test_every_starter_runs_and_is_stored_compared_and_reported(cli):
    def run(task, model=BERT):
        return cli("run", "--task", task, "--model", model, "--data", "starter", "--json").json

    assert run("compositionality")["details"]["grid_points"] == 41_496
    assert run("word-features")["scores"]["confusion_f1"]["value"] > 0.7
    early, late = (
        period["probability"]["keyboard"]["value"] for period in run("semantic-change")["details"]["periods"]
    )
    assert early < 0.5 < late
    projections = run("animacy")["details"]["mean_projection"]
    assert projections["animal"][5] > projections["human"][5] > projections["object"][5]
    first, second = run("word-similarity"), run("word-similarity", GPT2)
    assert run("word-similarity")["scores"] == first["scores"]

    cli("export", first["run"], "--output", "pairs.csv")
    rows = read_csv("pairs.csv")
    assert rows[0]["confusion"] != rows[0]["confusion_reversed"]
    rho = stats.spearmanr(*([float(row[key]) for row in rows] for key in ("cosine", "rating"))).statistic
    assert first["scores"]["cosine_spearman"]["value"] == pytest.approx(rho)
    gap = cli("compare", first["run"], second["run"], "--metrics", "cosine_spearman", "--json").json["metrics"]
    assert gap["cosine_spearman"]["difference"] == pytest.approx(rho - second["scores"]["cosine_spearman"]["value"])
    report = cli("report", "--output", "site", "--json").json
    assert sum(name.endswith(".svg") for name in report["files"]) == 14
    assert sum(name.endswith("-ranking.svg") for name in report["files"]) == 4
    assert [row["rank"] for row in report["tables"][-1]["rows"]] == [1, 2]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return tiny_folder("gpt2", folder=str(tmp_path_factory.mktemp("tiny")))


def test_own_pairs_with_a_word_that_never_occurs(cli, tiny):
    rows = [("Dog", "cat", "7,5"), ("dog", "lake", "1"), ("river", "lake", "8,125"), ("dog", "zebu", "5")]
    write_csv("pairs.csv", rows, ("Word 1", "Word 2", "Score"))
    run = cli(
        "run", "--task", "word-similarity", "--model", tiny, "--data", "pairs.csv", "--corpus", "starter", "--json"
    )
    assert (run.json["details"]["left_out"], run.json["details"]["short_of_contexts"]["zebu"]) == (["dog / zebu"], 0)
    assert "zebu" in run.err
    assert "does not apply" in cli("run", "--task", "animacy", "--model", tiny, "--samples", 3, code=2).err
    assert "transformers model" in cli("run", "--task", "animacy", "--model", "gpt-3.5", code=2).err


def test_another_axis_from_two_lists_with_ratings(tiny):
    Path("big.txt").write_text("Hill\nlake\nhorse\n")
    Path("small.txt").write_text("mouse\nstone\n")
    write_csv(
        "norms.csv", [("hill", 7, 1), ("mouse", 1, 2), ("horse", 5, 3), ("stone", 2, 4)], ("Word", "Size", "Other")
    )
    options = {"high": "big.txt", "low": "small.txt", "ratings": "norms.csv"}
    with pytest.raises(harness.InputError, match="rating_column"):
        harness.run("animacy", tiny, data="starter", options=options)
    result = harness.run("animacy", tiny, data="starter", options=options | {"rating_column": "Size"})
    means = result.details["mean_projection"]
    assert np.all(np.array(means["high"]) > means["low"])
    assert (result.details["claims"], list(result.scores)) == ([], ["order_spearman", "rating_spearman"])


def test_flaws_of_the_released_lists_are_handled_and_reported(shared):
    features = load_any_task("word-features", Options()).load("fashion-gaming", "test")
    assert "29 words and 30 labels" in features.warnings[0]
    assert "both seed and target" in features.warnings[1]
    assert next(item.meta["label"] for item in features.items if item.input == "leather") == "fashion"
    pairs = [
        load_any_task("word-similarity", Options()).load(name, "test") for name in ("wordsim353", "men", "simlex999")
    ]
    assert [len(dataset.items) for dataset in pairs] == [353, 3000, 999]
    assert pairs[0].warnings == ["money / cash is rated 2 times; each rating is kept"]
    assert len(load_any_task("compositionality", Options()).load("compositionality", "test").items) == 280


@pytest.mark.slow
@pytest.mark.parametrize(("model", "depth"), [(BERT, 3), ("openai-community/gpt2", 13)])
def test_animacy_equals_the_reference(shared, monkeypatch, model, depth):
    """All layers take minutes, so they are spent on the decoder, whose last layer is the special case."""
    monkeypatch.setattr(Embedder, "layers", range(depth))
    expected = json.loads((shared / "expected/animacy.json").read_text())[model]
    details = harness.run("animacy", model).details
    assert details["forms"] == expected["forms"]
    assert details["kruskal_h"] == pytest.approx(expected["kruskal_h"][:depth], rel=0.005, abs=0.01)
    for name, values in expected["mean_projection"].items():
        assert details["mean_projection"][name] == pytest.approx(values[:depth], rel=0.005, abs=0.01)
