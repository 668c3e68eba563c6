"""`harness validate`. Every label and vote here is made up by a test, unless it is read from ../shared."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import harness
from harness.core import extras
from harness.judges.labels import PEOPLE, Labelled, li_2022
from harness.judges.validating import Point, separation
from tests.helpers import write_csv
from tests.released.scenario import METRIC
from tests.scripted import question, reply
from tests.voting import honest, vote

HEADER = ("compound", "paraphrase", "acceptable")
ROWS = [
    ("almond paste", "paste made from almonds", "yes"),
    ("Almond  paste", "glue", "no"),
    ("soup ladle", "ladle for soup", "TRUE"),
    ("soup ladle", "a thing that nobody would call so", "0"),
]


@pytest.fixture
def validate(cli):
    def run(rows, *more, code=0, header=HEADER):
        path = write_csv("labels.csv", rows, header)
        return cli(
            "validate", "--labels", path, "--data", "starter", "--metrics", "rouge_l", "--json", *more, code=code
        )

    return run


def test_auc_and_its_interval_follow_a_plain_jackknife_by_compound():
    rng = np.random.default_rng(1)
    compounds, labels = np.repeat(np.arange(20), 6), rng.random(120) < 0.6
    merits = (labels + rng.normal(size=20)[compounds] + rng.normal(size=120)).round()
    rows = [Labelled(f"c{c}", "", bool(label)) for c, label in zip(compounds, labels, strict=True)]
    found = separation(list(map(Point, rows, merits.tolist(), merits.tolist())))
    without = [roc_auc_score(labels[compounds != at], merits[compounds != at]) for at in range(20)]
    half = 2.093 * np.sqrt(19 * np.var(without))
    assert found.auc == pytest.approx(roc_auc_score(labels, merits))
    assert (found.high - found.low) / 2 == pytest.approx(half, abs=0.005)


def test_a_file_of_labels(validate):
    scorers = validate(ROWS).json["scorers"]
    assert list(scorers) == ["rouge_l", "length"]
    assert [scorers["rouge_l"][key] for key in ("auc", "high", "accepted", "compounds")] == [1, 1, 100, 2]
    assert scorers["rouge_l"]["low"] == pytest.approx(0.3424, abs=1e-4)  # This is Wilson's, for 2 of 2.
    assert scorers["length"]["auc"] == 0.5
    template = harness.run("nci", "baseline:template", data="starter", split="dev", metrics="rouge_l")
    assert scorers["rouge_l"]["cheats"]["template"] == pytest.approx(template.scores["rouge_l"].value)


def test_every_row_that_has_no_part_is_counted(validate):
    more = [("soup ladle", "x", ""), ("soup ladle", "", "no"), ("soup ladle", "y", "yes"), ("soup ladle", "y", "no")]
    found = validate([*ROWS, ROWS[0], *more, ("moon dust", "dust on the moon", "yes")])
    left_out = {"without a label": 1, "without a paraphrase": 1, "as a repeat of another row": 1, "with tied labels": 2}
    assert found.json["labels"]["left_out"] == left_out
    assert found.json["scorers"]["rouge_l"]["left_out"] == 1
    assert "does not apply to 1 of the 5" in found.err


@pytest.mark.parametrize(
    ("rows", "header", "more", "message"),
    [
        ([*ROWS, ("soup ladle", "x", "maybe")], HEADER, (), "labels.csv, line 6: expected yes or no"),
        (ROWS, ("compound", "paraphrase", "good"), (), "no column 'acceptable'"),
        (ROWS[::2], HEADER, (), "both accepted and rejected"),
        ([("soup ladle", "x", "")], HEADER, (), "no paraphrase has a label"),
        (ROWS, HEADER, ("--split", "test"), "--data and --split"),
        (ROWS, HEADER, ("--study", "main"), "brings its own labels"),
    ],
)
def test_bad_labels_are_refused(validate, rows, header, more, message):
    assert message in validate(rows, *more, header=header, code=2).err


def test_a_metric_for_which_lower_is_better_is_turned_round(validate):
    Path("gap.py").write_text(METRIC)
    assert validate(ROWS, "--metrics", "gap.py").json["scorers"]["gap"]["auc"] == 1


def test_the_shipped_contrast_set_needs_no_download_with_the_starter_data(cli):
    printed = cli("validate", "--data", "starter", "--metrics", "meteor")
    assert all(part in printed.out for part in ("model-written", "rejected, terse", "topic words"))
    found = harness.validate(data="starter", metrics="meteor").to_json()
    assert json.loads(json.dumps(found)) == cli("validate", "--data", "starter", "--metrics", "meteor", "--json").json
    assert found["scorers"]["meteor"]["paraphrases"] == 40


def test_a_default_metric_that_lacks_its_extra_is_skipped(cli, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    found = cli("validate", "--data", "starter", "--no-cheats", "--json")
    assert list(found.json["scorers"]) == ["meteor", "rouge_l", "length"]
    assert "meaning was skipped" in found.err and "bertscore was skipped" in found.err
    assert "needs the extra `local`" in cli("validate", "--data", "starter", "--metrics", "meaning", code=2).err


def test_each_system_has_its_labelled_share_beside_its_score(validate):
    rows = [
        ("almond paste", "paste made from almonds", "yes", "good"),
        ("soup ladle", "ladle for soup", "yes", "good"),
        ("soup ladle", "ladle for soup", "yes", "mixed"),
        ("almond paste", "glue", "no", "mixed"),
        ("almond paste", "zzz", "Unsure", "mixed"),
    ]
    found = validate(rows, header=(*HEADER, "system")).json
    assert (found["labels"]["paraphrases"], found["labels"]["unsure"], found["labels"]["left_out"]) == (3, 1, {})
    assert (found["scorers"]["rouge_l"]["auc"], found["scorers"]["rouge_l"]["left_out"]) == (1, 0)
    assert found["scorers"]["rouge_l"]["systems"] == {
        "good": {"labelled": 100, "score": 100},
        "mixed": {"labelled": 50, "score": pytest.approx(100 / 3)},
    }


def test_the_default_is_real_answers_with_references_left_out_in_turn(cli, shared):
    found = harness.validate(metrics="exact_match")
    assert found.labels.name == "real-answers" and len(found.scorers["exact_match"].cheats) == 10
    assert sum(row.systems == (PEOPLE,) for row in found.labels.rows) == 3 * 28
    assert found.scorers["exact_match"].systems[PEOPLE] == {"labelled": 100, "score": 0}
    printed = cli("validate", "--metrics", "rouge_l").out
    assert all(part in printed for part in ("model-labelled", "labelled right", "SmolLM2-135M-Instruct", "topic words"))
    assert harness.validate(metrics="rouge_l", labels="contrast").scorers["rouge_l"].separation.paraphrases == 112


def test_the_votes_of_a_study(cli, study):
    vote(cli, honest)
    found = cli("validate", "--study", "main", "--metrics", "rouge_l", "--json").json["scorers"]["rouge_l"]
    [in_status] = [m for m in cli("annotate", "status", "--json").json["metrics"] if m["metric"] == "rouge_l"]
    assert (found["auc"], found["paraphrases"]) == (in_status["auc"], in_status["units"])


def test_a_judge_is_paid_once_and_needs_no_references(cli, server):
    server.script = lambda body: reply("no" if "glue" in question(body) else "yes")
    command = (
        "validate",
        "--labels",
        write_csv("l.csv", ROWS, HEADER),
        "--judge",
        "openai:j",
        "--base-url",
        server.url,
    )
    assert cli(*command, "--no-cheats", "--json").json["bought"]["requests"] == len(server.requests) == 4
    found = cli(*command, "--json").json
    assert (found["scorers"]["judge"]["auc"], found["scorers"]["judge"]["cheats"]["template"]) == (0.75, 100)
    assert cli(*command, "--json").json["bought"]["requests"] == 0


def test_the_published_labels(shared):
    whole, dev, test = (li_2022(half).rows for half in (None, "dev", "test"))
    assert (len(whole), sum(not row.acceptable for row in whole)) == (353, 48)
    assert len(dev) + len(test) == 353 and not {r.compound for r in dev} & {r.compound for r in test}


def test_a_metric_without_a_model_for_the_language_is_passed_over_with_its_remedy():
    data = [{"compound": "Hunde Kuchen", "paraphrase": "Kuchen für Hunde", "language": "de"}]
    rows = [("Hunde Kuchen", "Kuchen für Hunde", "yes"), ("Hunde Kuchen", "etwas aus Holz", "no")]
    found = harness.validate(metrics="bertscore,rouge_l", data=data, labels=write_csv("labels.csv", rows, HEADER))
    assert found.scorers["rouge_l"].separation.auc == 1 and "bertscore" not in found.scorers
    assert "--set bertscore.model=NAME" in found.warnings[0]
