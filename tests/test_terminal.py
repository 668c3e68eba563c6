"""What the commands print: users' text stays text, and no Python value or hidden gap reaches the reader."""

import re
import sys
from pathlib import Path

import pytest
from rich.cells import cell_len

from harness import load_compounds
from harness.cli.main import main
from harness.cli.terminal import in_words, plain_table, table
from harness.core.progress import progress
from harness.report.parts import Cell, ReportTable
from tests.helpers import perfect, poor
from tests.scripted import error, reply
from tests.sweeps import grid

STEERING, SPELLED = "a\x1b[2J\u202e\u2066\x9bz", r"a\x1b[2J\u202e\u2066\x9bz"
PYTHON = re.compile(r"\b(None|True|False|null|true|false)\b|\{['\"]|\[['\"]")


def is_plain(text):
    return not set(text) & set("\x1b\u202e\u2066\x9b")


def test_a_name_that_would_steer_the_terminal_is_spelled_out(cli, scored):
    run = scored(STEERING, perfect, metrics="exact_match")["run"]
    for command in (
        ("list",),
        ("show", run),
        ("compare", run, "baseline:template"),
        ("rescore", run),
        ("annotate", "create", run, "--name", STEERING),
        ("annotate", "status"),
    ):
        done = cli(*command)
        assert SPELLED in done.out and is_plain(done.out + done.err), command
    assert f"warning: {SPELLED}: " in cli("rescore", run).err


@pytest.mark.parametrize(
    "command", [("list", STEERING), ("list", f"--{STEERING}"), (f"--{STEERING}",), ("list", "--where", STEERING)]
)
def test_an_error_spells_out_what_was_typed(cli, command):
    printed = cli(*command, code=2).err
    assert SPELLED in printed and is_plain(printed)


def test_a_traceback_spells_out_what_was_typed(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["harness", "list", "--where", STEERING, "--debug"])
    with pytest.raises(SystemExit) as stopped:
        main()
    assert stopped.value.code.startswith("Traceback") and SPELLED in stopped.value.code


def test_columns_line_up_after_chinese_and_after_spelled_out_characters():
    lines = table([["中文模型", "|"], ["e\u0301", "|"], [STEERING, "|"], ["two\nlines", "|"]]).splitlines()
    assert [cell_len(line) for line in lines] == [len(SPELLED) + 3] * 4


def test_a_reports_table_keeps_its_warnings_and_explanations():
    rows = [[Cell("mine", note="seed 1", warning="40 of 110 compounds"), Cell.number(5, 1, (4, 6), warning="early")]]
    source = ReportTable("t", "Caption", ["Run", "Human"], rows, ["A note."], explained={"Human": "People voted."})
    assert plain_table(source).splitlines()[2:] == [
        "mine (seed 1; 40 of 110 compounds)  5.0 [4.0, 6.0] (early)",
        "Human: People voted.",
        "A note.",
    ]


def test_values_are_put_in_words():
    value = {"think": False, "stop": ["\n", "Q:"], "more": {"limit": None}}
    assert in_words(value) == 'think off, stop ("\\n", Q:), more (limit not set)'


def test_no_python_value_is_printed(cli, server):
    server.script = lambda body: reply("a thing")
    settings = {"extra.flag": [True, False], "extra.stop": [["a", "b"], ["c"]]}
    run = [each for each in server.command() if each != "--json"] + ["--limit", 2, "--samples", 1, "--name", "nested"]
    run += ["--set", 'extra.options={"think": true, "depth": null, "last": false}']
    printed = [
        cli("sweep", grid(server, limit=2, set=settings), "--dry-run").out,
        cli("sweep", "grid.toml").out,
        cli(*run, "--dry-run").out,
        cli(*run).out,
        cli("show", "nested").out,
        cli("list").out,
    ]
    assert [line for text in printed for line in text.splitlines() if PYTHON.search(line)] == []
    assert "options (think on, depth not set, last off)" in printed[-1]


def test_list_tells_apart_two_versions_of_one_prompt_file(cli, ask):
    for wording in ("Explain {input}: {output}", "Define {input}: {output}"):
        Path("mine.txt").write_text(wording)
        ask("--prompt", "mine.txt", "--limit", 1, "--samples", 1)
    assert len(set(re.findall(r"prompt “mine.txt \(version \w{4}\)”", cli("list").out))) == 2


def test_a_partial_file_says_how_much_it_covers_wherever_it_is_shown(cli, scored):
    given = {item.input for item in load_compounds("starter").items[:12]}
    part = scored("part", lambda item, index: poor(item, index) if item.input in given else None, code=1)
    [file] = part["provenance"]["predictions_file"]
    score = ("score", "--task", "nci", "--data", "starter", "--metrics", "rouge_l", "--predictions", file)
    cli("archive", "--output", "runs.zip")
    for done in (
        cli(*score, code=1),
        cli("show", "part", code=1),
        cli("rescore", "part", code=1),
        cli("list"),
        cli("export", "part", "--output", "out.csv"),
        cli("compare", "part", "part", code=2),
        cli("import", "runs.zip", "--workspace", "other"),
    ):
        assert "12 of 30 items" in done.out + done.err and "0 failed" not in done.out
    assert re.search(r"\nbutter +0 of 1 ", cli("show", "part", "--by", "head", code=1).out)


def test_a_run_that_lacks_only_some_samples_counts_those(cli, ask, server):
    server.script = lambda body: error(400) if len(server.requests) == 2 else reply("a thing")
    ask("--limit", 2, "--samples", 2, "--concurrency", 1, code=1)
    assert "INCOMPLETE (3 of 4 samples)" in cli("list").out


def test_a_progress_line_spells_out_its_label(capsys):
    with progress(STEERING, 2, "request") as bar:
        bar.refresh()
    printed = capsys.readouterr().err
    assert SPELLED in printed and is_plain(printed)
