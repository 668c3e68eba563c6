"""A plugin's score travels with what the plugin said of it, whatever its aggregator."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import harness
from harness.core.records import AboutScore
from harness.core.stats import make_score
from harness.sharing.publishing import show_only_public
from harness.store.migrations import FORMAT
from harness.store.workspace import Workspace
from tests.helpers import poor, restore
from tests.reports import unsaved_figures  # noqa: F401
from tests.sharing import THEIRS, query, skip_images, stored_bytes

ABOUT = AboutScore(
    heading="Fit",
    explanation="How well it fits, from -1 to 1.",
    citation="@misc{fit, title={Fit}, url={https://example.org/fit}}",
    sentences={"ties:half": "A tie counts as a half."},
)


@pytest.fixture
def run(scored):
    return scored("rated", poor, *THEIRS, samples=1, metrics="none")["run"]


def add_score(run, name="fit", aggregator="spearman", signature="fit|ties:half", about=ABOUT):
    with Workspace("theirs") as store:
        width = 3 if aggregator == "partial_spearman" else 2
        values = {item.id: [at % 3, at % 4, at % 5][:width] for at, (item, _) in enumerate(store.items(run))}
        score = replace(make_score(values, signature, aggregator), about=about)
        store.save_scores(run, {name: score})
    return score


def test_scores_are_archived_and_merged_with_their_words(cli, scored, run):
    scores = {name: add_score(run, name, name) for name in ("spearman", "partial_spearman", "macro_f1", "weighted_f1")}
    cli("archive", "--output", "out.zip", *THEIRS)
    scored("rated", poor, samples=1, metrics="none")
    for workspace in ("workspace", "empty"):
        cli("import", "out.zip", "--workspace", workspace)
        arrived = harness.load_run(run, workspace).scores
        assert arrived == scores
        assert [score.about for score in arrived.values()] == [ABOUT] * 4


def test_only_known_words_are_published_and_they_follow_the_signature(cli, run):
    add_score(run, signature="fit|list:/home/zzann/a.txt", about=AboutScore(sentences={"list:/home/zzann/a.txt": "A."}))
    [(stored,)] = query("theirs", "SELECT about FROM scores")
    query("theirs", "UPDATE scores SET about = ?", json.dumps(json.loads(stored) | {"later": "zzprivate"}))
    cli("archive", "--output", "out.zip", *THEIRS)
    assert b"zzann" not in stored_bytes("out.zip") and b"zzprivate" not in stored_bytes("out.zip")
    score = harness.import_runs("out.zip")[0].scores["fit"]
    assert (score.signature, score.about) == ("fit|list:a.txt", AboutScore(sentences={"list:a.txt": "A."}))


DAMAGE = [
    "about = ''",
    "about = '{'",
    "about = 'null'",
    "about = '[]'",
    """about = '{"heading": 5}'""",
    """about = '{"heading": "\\ud800"}'""",
    """about = '{"sentences": {"a": ["b"]}}'""",
    """about = '{"parts": "none"}'""",
    f"""about = '{{"later": {"[" * 100_000}{"]" * 100_000}}}'""",
    "aggregator = 'median'",
    "aggregator = 'partial_spearman'",
    "aggregator = 'mean'",
    "per_item = '{}'",
    """per_item = '{"a": [1]}'""",
]


def test_a_damaged_score_is_refused_on_import_and_left_out_of_what_is_published(cli, run):
    for change in DAMAGE:
        add_score(run)
        query("theirs", f"UPDATE scores SET {change}")
        assert "its score fit cannot be read" in cli("import", "theirs", code=2).err, change[:60]
        with Workspace("theirs") as store:
            show_only_public(store)
            assert (store.scores(run), list(store.damage)) == ([], [run]), change[:60]
    assert not Path("workspace").exists()


def test_words_that_are_no_text_are_refused(cli, run):
    for value in ("x'7b7d'", "CAST(x'fffe' AS TEXT)"):
        add_score(run)
        query("theirs", f"UPDATE scores SET about = {value}")
        assert "damaged or cut off" in cli("import", "theirs", code=2).err, value


def test_hostile_words_neither_stop_a_report_nor_get_into_its_markup(cli, run, monkeypatch):
    skip_images(monkeypatch)
    text = "<script>alert(1)</script> \\input{x} {0.__class__} {9} {0} [@absent] [@fit] } \\1"
    for citation in ("@misc{fit, title={Open", "@{,}} no entry", ABOUT.citation):
        add_score(run, about=AboutScore(text, text, citation, text, {"ties:half": text}, {"fit": text}))
        cli("import", "theirs", "--workspace", workspace := f"new{len(citation)}")
        site = harness.write_report(f"site{len(citation)}", workspace=workspace).index.parent
        assert "<script>alert" not in (site / "index.html").read_text()
        assert not any("\\input{x}" in path.read_text() for path in site.glob("*.tex"))


def test_a_store_of_format_3_gains_the_column(cli, run):
    score = add_score(run)
    query("theirs", "ALTER TABLE scores DROP COLUMN about")
    query("theirs", "PRAGMA user_version = 3")
    imported = harness.import_runs("theirs")[0]
    for arrived in (imported.scores["fit"], harness.load_run(run, "theirs").scores["fit"]):
        assert (arrived, arrived.about) == (score, None)
    assert query("theirs", "PRAGMA user_version") == [(FORMAT,)]


def test_a_probes_figure_without_items_is_kept(cli):
    restore("store-format-2-scenario", Path("theirs/harness.sqlite"))
    query("theirs", "UPDATE scores SET per_item = '{}', value = 0.25 WHERE name = 'spearman'")
    values = [
        result.scores["spearman"].value for result in harness.import_runs("theirs") if "spearman" in result.scores
    ]
    assert values and set(values) == {0.25}


def test_a_probes_score_needs_a_known_aggregator_even_without_items(cli):
    restore("store-format-2-scenario", Path("theirs/harness.sqlite"))
    query("theirs", "UPDATE scores SET aggregator = 'median', per_item = '{}' WHERE name = 'spearman'")
    assert "its score spearman cannot be read" in cli("import", "theirs", code=2).err
