"""Tables as LaTeX: what the source holds, and what TeX makes of it."""

import random
import re
from dataclasses import replace
from pathlib import Path

import pytest

from harness.report.parts import Cell, ReportTable
from harness.report.render.escaping import spelling
from harness.report.render.latex import latex
from tests.latex import ACL, ARTICLE, compiled, needs

HOSTILE = [
    r"\input{/no/such/file} % $x^_&#~ }{ ^^5cundefined",
    "[3pt] starts with a bracket",
    "*starts with a star",
    "line\n\\undefined\r\\undefined\u2028\x1b[31m\u202e\x00\ud800",
    "WMWMWMWMWM" * 6,
    "organisation/Model-Name-Of-Sixty-Characters-70B-Instruct-v0.1",
    "Привет 🙂 مرحبا 한국어 e\u0301\u0489 𠀀",
    '--flag "quoted" <<a>> `b` ,,c',
]
GREEK = "αβγ-Ω λόγος ≥ 5 × 3 “Miletić” Łódź ą Việt nǚ"
CHINESE = "通义千问 繁體，模型"


def leaderboard(rows, metrics=3, names=(), name="board", seeds=False):
    """A table like those that the leaderboards give for a paper."""
    cells = []
    for at in range(rows):
        value = 80 - at * 90 / rows
        note = f"{at % 6} examples, prompt “chat”" if at % 3 else ""
        warning = "Only 40 of 110 compounds have an answer." if at % 7 == 3 else ""
        spread = "SD 0.12" if seeds else ""
        cells.append(
            [
                Cell.number(at + 1, 0),
                Cell(names[at] if at < len(names) else f"model-{at}-instruct", note=note, warning=warning),
                Cell.number(value, 2, (value - 2, value + 2), symbol=" ≈†"[at % 3].strip(), best=not at, note=spread),
                *(Cell.number(value / (2 + n), best=not at, note=spread) for n in range(metrics)),
            ]
        )
    headings = ["METEOR", "ROUGE-L", "BERTScore", *(f"Further metric {n}" for n in range(metrics))][:metrics]
    cited = [[Cell(""), Cell("GPT-3", note="published"), Cell("–"), *[Cell("65.1", 65.1)] * metrics]]
    notes = ["≈ Not significantly worse than the best.", "† Not significantly better than the baseline."]
    header = ["Rank", "System", "Meaning", *headings]
    return ReportTable(name, "Paraphrasing familiar compounds", header, cells, [*notes, "Signature: a|b"], cited)


def write(*tables):
    for table in tables:
        Path(f"{table.name}.tex").write_text(latex(table), encoding="utf-8")
    return [f"{table.name}.tex" for table in tables]


def printed(source):
    return "\n".join(line for line in source.splitlines() if not line.startswith("%"))


def test_a_leaderboard_has_its_marks_and_loses_no_warning():
    source = latex(leaderboard(12))
    assert r"\textbf{80.00}" in source
    assert r"$-$2.50" in source
    assert "[$-$4.50, $-$0.50]" in source
    assert source.count("Only 40 of 110 compounds have an answer.") == 1
    assert source.count(r"\textsuperscript{\textit{a}}") == 3
    assert re.search(r"\\midrule\n & .*GPT-3.*\(published\)", source)
    assert "% Signature: a|b\n" in source
    assert "Signature" not in printed(source)
    assert "The best value of a column is in bold." in source
    assert re.findall(r"\\label\{(.*)\}", source) == ["tab:board"]
    assert source.isascii()


def test_a_note_that_does_not_fit_beside_its_text_has_its_own_line_and_no_rule_is_doubled():
    assert r"model-1-instruct\newline (1 examples," in latex(leaderboard(3, metrics=5))
    for rows in (3, 45, 60):
        assert not re.search(r"(midrule|2pt\])\n\\(mid|bottom)rule", latex(leaderboard(rows, metrics=5)))


def test_the_table_for_a_paper_is_the_one_that_is_printed():
    narrow = leaderboard(3, metrics=0, names="abc", name="other")
    source = latex(replace(leaderboard(3), for_paper=narrow))
    assert "METEOR" not in source
    assert r"\begin{table}" in source
    assert r"\label{tab:board}" in source
    assert r"\begin{table*}" in latex(leaderboard(3))
    assert re.findall(r"\\begin\{(table.?)\}", latex(leaderboard(42, metrics=0))) == ["table*"]


def test_a_long_or_wide_table_keeps_every_cell_and_one_number():
    source = latex(leaderboard(300, metrics=14))
    labels = re.findall(r"\\label\{(.*)\}", source)
    assert len(set(labels)) == len(labels) == source.count(r"\caption") == source.count(r"{table}{-1}") + 1
    panels = source.count("model-0-instruct")
    assert panels > 1
    assert all(source.count(f"model-{at}-instruct") == panels for at in range(300))
    for part in source.split(r"\end{table*}")[:-1]:
        assert (r"\textit{a}}" in part) == ("Only 40 of 110" in part)


def test_a_caption_stays_short_and_caveats_are_still_printed():
    notes = [f"Caveat {n} {'is long ' * 20}" for n in range(6)]
    explained = {"METEOR": "It counts shared words. " * 10, "Absent": "Not a column."}
    source = latex(replace(leaderboard(3), notes=notes, explained=explained))
    [caption] = re.findall(r"\\caption.*", source)
    assert len(caption) < 650
    assert all(f"Caveat {n}" in printed(source) for n in range(6))
    assert "% Column METEOR: It counts shared words." in source
    assert "Not a column" not in source
    assert "METEOR: It counts." in printed(latex(replace(leaderboard(3), explained={"METEOR": "It counts"})))


def test_the_warnings_of_a_whole_table_are_printed_and_each_part_explains_its_symbols():
    paper = replace(leaderboard(90), warnings=["The judge is a screen"], notes=["† Weak.", *["Long. " * 300] * 3])
    source = printed(latex(replace(leaderboard(1), warnings=["Counts are partial. " * 99], for_paper=paper)))
    assert "The judge is a screen." in source
    assert source.count("Counts are partial.") == 99
    assert source.count(r"\dag{} Weak.") == source.count(r"\caption") > 1


def test_text_is_never_a_command():
    text = " ".join(HOSTILE)
    cell = Cell(text, note=text, warning=text, symbol="*")
    source = latex(ReportTable("a b}", text, [text], [[cell]], [text, f"Signature: {text}"], explained={text: text}))
    assert not re.search(r"\\input|\\undefined|\^\^", printed(source))
    assert not re.search("[\x00-\x09\x0b-\x1f\u2028\u202e\ud800]", source)
    assert r"\label{tab:a+20+b+7d+}" in source


def odd_tables():
    rng = random.Random(0)
    words = [*HOSTILE, GREEK, CHINESE, "a", "Agreement with the rest", "a few plain words " * 8, ""]

    def cell(numeric):
        more = {"note": rng.choice(["", "", "SD 1.0", *words[:2]]), "warning": rng.choice([""] * 30 + words)}
        more |= {"symbol": rng.choice(["", "", *"†‡≈*="]), "best": rng.random() < 0.2}
        value = rng.uniform(-1, 1) * 10 ** rng.randrange(6)
        return (
            Cell.number(value, 2, rng.choice([(), (-value, value)]), **more)
            if numeric
            else Cell(rng.choice(words), **more)
        )

    yield ReportTable("empty", "", ["A"], [])
    yield ReportTable("tiny", "A p-value", ["p"], [[Cell("1.2e-05", 1.2e-05)], [Cell("x" * 5000)]], ["word " * 2000])
    for at in range(12):
        kinds = [rng.random() < 0.6 for _ in range(rng.choice([1, 2, 3, 5, 16]))]
        rows = [list(map(cell, kinds)) for _ in range(rng.choice([1, 5, 25]))]
        yield ReportTable(
            f"odd-{at}", rng.choice(words), [rng.choice(words) for _ in kinds], rows, rng.sample(words, 4)
        )


@pytest.mark.slow
def test_tables_of_every_shape_fit_an_acl_page():
    shapes = [
        leaderboard(4, 0, name="narrow"),
        leaderboard(8, 4, name="seeds", seeds=True),
        leaderboard(60, name="long"),
    ]
    shapes += [leaderboard(8, 14, name="wide"), leaderboard(300, 14, name="huge")]
    shapes += [leaderboard(12, names=[*HOSTILE, GREEK, CHINESE], name="names"), *odd_tables()]
    paper = compiled(write(*shapes))
    assert (paper.faults, paper.small_print) == ([], [])
    assert "model-299-instruct" in paper.text
    assert "Table 5: Paraphrasing familiar compounds (continued)." in paper.text
    assert "[3pt] starts with a bracket" in paper.text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("engine", "preamble"),
    [("pdflatex", ACL), *((e, ARTICLE) for e in ("pdflatex", "xelatex", "lualatex"))],
    ids=["acl", "pdflatex", "xelatex", "lualatex"],
)
def test_every_script_compiles_and_what_has_no_font_is_shown_and_warned_of(engine, preamble):
    known = "".join(c for c in map(chr, range(33, 0xFB03)) if spelling(c))
    rows = [[Cell(known[at : at + 30], best=bool(at % 60))] for at in range(0, len(known), 30)]
    names = leaderboard(12, 0, [*HOSTILE, GREEK, CHINESE])
    tables = [replace(names, caption=f"{GREEK} {CHINESE} 🙂"), ReportTable("known", known[:500], ["Letters"], rows)]
    paper = compiled(write(*tables), preamble, engine, before=r"\listoftables")
    assert not [fault for fault in paper.faults if fault.startswith("Missing")]
    assert re.search("αβγ.*≥ ?5 ?× ?3", paper.text)
    assert "no font for 通" in paper.log
    assert "no font for 🙂" in paper.log
    assert "???" in paper.text.replace(" ", "")


@pytest.mark.slow
@pytest.mark.parametrize(("engine", "package"), [("pdflatex", "CJKutf8"), ("xelatex", "xeCJK")])
def test_chinese_is_typeset_if_the_document_provides_for_it(engine, package):
    needs(engine, package=f"{package}.sty")
    table = replace(leaderboard(3, names=["通义千问", "模型" * 30]), caption="中文 caption")
    [name] = write(table)
    assert rf"\usepackage{{{package}}}" in Path(name).read_text(encoding="utf-8")
    paper = compiled([name], rf"{ACL}\usepackage{{{package}}}", engine)
    assert paper.faults == []
    assert "no font for" not in paper.log
    assert "通义千问" in paper.text.replace(" ", "")
