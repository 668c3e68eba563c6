"""The report's figures: their sizes, their texts, and the places of their marks."""

import re
from dataclasses import fields, replace
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import matplotlib.figure
import pytest
from matplotlib.backends.backend_agg import RendererAgg

from harness.analysis.comparison import Difference
from harness.analysis.effects import Effect
from harness.analysis.groups import load_scored_runs
from harness.analysis.names import SystemName
from harness.analysis.ranking import make_boards
from harness.overlap.scan import Scope
from harness.report.render import figures
from harness.report.sections.effects import effect_figure, in_plain_words
from harness.report.sections.leaderboard import board_figures
from harness.report.sections.overlap import overlap_figure
from harness.report.sections.probes import probe_figure
from harness.store.workspace import Workspace
from tests.helpers import perfect

LONG = "an-organisation/a-model-with-a-long-name-70b-instruct-turbo-"
PLOT = {"title": "A title", "x": "Layer", "y": "Score"}


@pytest.fixture
def board(scored):
    """A perfect run, and the baseline below it."""
    scored("good", perfect, metrics="rouge_l")
    with Workspace(Path("workspace")) as store:
        return make_boards(load_scored_runs(store, store.runs()))[0]


def with_rows(board, names, ranks):
    rows = [replace(board.rows[0], system=SystemName(n), rank=rank) for n, rank in zip(names, ranks, strict=True)]
    return replace(board, rows=rows)


def drawn(figure):
    """The matplotlib figure, once it is known to fit an ACL page with all its texts inside it."""
    assert figure.size[0] in (3.03, 6.3)
    assert figure.size[1] <= 9
    with matplotlib.rc_context(figures._STYLE):
        figure.draw(page := matplotlib.figure.Figure(figsize=figure.size, dpi=720))
        ruler = RendererAgg(1, 1, 720)
        for text in page.texts:
            assert text.get_fontsize() >= 7
            assert all(page.bbox.contains(*corner) for corner in text.get_window_extent(ruler).corners()), text
    return page


def texts(page):
    return [text.get_text() for text in page.texts]


def test_the_ranking_comes_first_and_shows_each_score_with_its_interval(board):
    ranking, coverage = board_figures(board)
    assert (ranking.name, coverage.name) == ("nci-starter-test-ranking", "nci-starter-test-rougel")
    assert (ranking.size[0], coverage.size[0]) == (3.03, 3.03)
    page, scores = drawn(ranking), [row.scores["rouge_l"] for row in board.rows]
    assert texts(page)[:2] == ["1. good", "2. Template baseline"]
    points, baseline = page.axes[0].lines
    assert list(points.get_xdata()) == [score.value for score in scores]
    assert set(baseline.get_xdata()) == {scores[1].value}
    intervals = [tuple(ends[:, 0]) for ends in page.axes[0].collections[0].get_segments()]
    assert intervals == [(score.low, score.high) for score in scores]
    assert [figure.name for figure in board_figures(replace(board, rows=board.rows[:1]))] == [
        ranking.name,
        coverage.name,
    ]


@pytest.mark.parametrize("count", [4, 16, 60])
def test_every_point_has_its_whole_name_and_its_real_rank(board, count):
    names, ranks = [f"{LONG}{at}" for at in range(count)], [1, 1, *range(3, count), None]
    ranking, coverage = (
        re.sub(r"\s", "", "".join(texts(drawn(f)))) for f in board_figures(with_rows(board, names, ranks))
    )
    ranked = "".join(f"{rank}.{name}" for rank, name in zip(ranks[:-1], names, strict=False))
    assert ranking.startswith(f"{ranked}ROUGE-L")
    assert f"{ranked}–{names[-1]}" in coverage


def test_the_ranking_shows_what_a_scorer_could_not_read(board):
    board.rows[0].scores["rouge_l"] = replace(board.rows[0].scores["rouge_l"], counts={"unclear": 2})
    assert texts(drawn(board_figures(board)[0]))[0] == "1. good [2 unclear verdicts]"


def test_a_figure_that_leaves_rows_out_says_so(board):
    for figure in board_figures(with_rows(board, map(str, range(300)), range(1, 301))):
        assert "Only the first 60 of 300 rows are shown." in figure.description
    assert "Only the first 60 of 300 rows are shown." in texts(drawn(figure))


def test_names_that_are_shortened_stay_different_and_keep_both_ends():
    names = [f"start-{'x' * 200}{middle}{'x' * 200}-end" for middle in "ab"]
    first, second = map("".join, figures.wrap_names(names, 2))
    assert first != second
    assert re.fullmatch("start-x+….*x+-end", first)
    assert figures.wrap("claude-sonnet-4-5 (5 examples)", 1.3) == ["claude-sonnet-4-5", "(5 examples)"]


def test_effects_are_named_in_words_and_filled_if_significant():
    def change(*figures):
        rest = dict.fromkeys([each.name for each in fields(Difference)][len(figures) :], 0)
        return {"meteor": Difference(*figures, **rest)}

    found = [
        Effect("shots", "0", "3", "data", change(5, 3, 7, 0.01, True, True)),
        Effect("model", "openai:a", "hf:b", "data", change(-1, -3, 1, 0.4, False, False)),
        Effect("max_tokens", "None", "20", "data", {}),
    ]
    plain = [in_plain_words(effect, {}, {"openai:a": "a", "hf:b": "b"}) for effect in found]
    page = drawn(effect_figure("effects", "Effects", plain, {"meteor": "METEOR"}))
    assert " ".join(texts(page)).startswith(
        "Examples in the prompt: from 0 to 3 Model: from a to b Token limit: from not set to 20"
    )
    filled, hollow = page.axes[0].lines[1:]
    assert (list(filled.get_xdata()), list(hollow.get_xdata()), hollow.get_markerfacecolor()) == ([5], [-1], "white")


def test_overlap_bars_have_the_shares_and_the_caveats():
    shares = {"shares": {size: {"ngrams": 10, "0": 50, "1-5": 30, ">5": 20} for size in "345"}}
    scope = Scope("c4", "normalized", shards=9, sampled=2, counted=2)
    page = drawn(figure := overlap_figure("overlap", [(LONG, shares)], scope))
    spans = [(box.get_extents().x0, box.get_extents().x1) for box in page.axes[0].collections[0].get_paths()]
    assert spans == [(0, 50), (50, 80), (80, 100)]
    assert scope.caveats[0] in texts(page)
    assert scope.caveats[0] in figure.description


@pytest.mark.parametrize(
    ("plot", "explanation"),
    [
        ({"kind": "lines", "series": {"a": [[0, 1], [1, 2], [0, 1], [2, 3]]}}, "A shaded band"),
        ({"kind": "lines", "series": {f"{LONG * 3}{n}": [[0], [n]] for n in range(50)}}, "of 50 series"),
        ({"kind": "points", "series": {"a": [[], []], "b": [[0.5], [1e9]]}}, "Each shape"),
        ({"kind": "points", "series": {}}, "Each shape"),
        ({"kind": "heatmap", "values": [[None]], "rows": [0], "columns": [LONG], "scale": "F1"}, "grey cell"),
        ({"kind": "heatmap", "values": [], "rows": [], "columns": [], "scale": "F1"}, "shows its F1"),
        (
            {"kind": "heatmap", "values": [[1]] * 200, "rows": [LONG] * 200, "columns": [0], "scale": "", "signed": 1},
            "Red is above zero",
        ),
    ],
)
def test_a_plot_that_was_stored_without_a_description_is_drawn_and_explained(plot, explanation):
    figure = probe_figure("probe", PLOT | plot)
    assert explanation in figure.description
    assert "A title" in texts(drawn(figure))


def lines_named(name):
    return probe_figure("probe", PLOT | {"kind": "lines", "series": {name: [[0], [1]], "b": [[0], [2]]}})


def test_the_files_are_white_keep_text_as_text_and_ignore_the_users_settings():
    files, warning = figures.images(figure := lines_named("$x^$ <b> \x1b\u202e"))
    with matplotlib.rc_context({"savefig.transparent": True, "savefig.bbox": "tight", "font.size": 3}):
        assert figures.images(figure) == (files, warning)
    svg = ElementTree.fromstring(files["svg"])
    assert r"$x^$ <b> \x1b\u202e" in svg.itertext()
    assert svg.find(".//*[@id='patch_1']/*").get("style") == "fill: #ffffff"
    assert (svg.get("width"), warning) == ("218.16pt", "")


def test_chinese_without_a_font_gives_a_warning_that_names_one(monkeypatch):
    monkeypatch.setattr(figures, "_chinese_font", lambda: None)
    files, warning = figures.images(lines_named("模型"))
    assert re.search("模 型.*Noto Sans CJK.*fonts-noto-cjk", warning)
    assert "模型" in files["svg"].decode()


@pytest.mark.slow
def test_chinese_is_embedded_if_a_font_is_installed():
    if not (font := figures._chinese_font()):
        pytest.skip("needs a Chinese font, such as Debian's fonts-noto-cjk")
    files, warning = figures.images(lines_named("模型"))
    assert warning == ""
    assert font.split()[0].encode() in files["pdf"]
    assert b"LastResort" not in files["pdf"]
    _, warning = figures.images(lines_named("模型 \U00013000"))
    assert "SVG" in warning
