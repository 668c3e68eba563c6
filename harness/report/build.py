"""Write the report: one self-contained page, with its tables and figures as files beside it."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.analysis.groups import load_scored_runs
from harness.analysis.names import RunNames
from harness.analysis.ranking import Board, make_boards
from harness.core.arguments import public
from harness.core.errors import InputError
from harness.core.records import digest, file_sha256
from harness.core.runs import Run
from harness.people.tally import tallies
from harness.report.methods import methods
from harness.report.parts import Material, Section
from harness.report.render import text
from harness.report.render.figures import images
from harness.report.render.latex import latex
from harness.report.sections import effects, explorer, findings, leaderboard, novelty, overlap, people, probes, profile
from harness.runs.stored import NamedRuns, RunName
from harness.sharing.publishing import show_only_public
from harness.store.workspace import Workspace
from harness.tables.writing import check_outputs, is_ours, write_files

SECTIONS: Sequence[Callable[[Material], list[Section]]] = [
    profile.profile_sections,
    novelty.novelty_sections,
    effects.effect_sections,
    leaderboard.side_by_side_sections,
    people.study_sections,
    overlap.overlap_sections,
    probes.probe_sections,
]
"""All but the leaderboards, in their order. To add a section, write such a function in sections/ and list it here.

Its tables and figures then reach the page, the files of every format and leaderboard.json.
"""
INDEX, SUMMARY = "index.html", "leaderboard.json"


@dataclass(frozen=True)
class Report:
    index: Path
    """The page to open."""
    files: Sequence[str]
    """The names of all the files in the report's folder."""
    tables: Sequence[Mapping[str, Any]]
    """Each leaderboard, as leaderboard.json has it."""
    sections: Mapping[str, Mapping[str, Any]]
    """The figures of the other sections, by name."""
    warnings: Sequence[str] = ()
    """What this computer lacks for the report, such as a font, and the runs that are damaged."""

    def to_json(self) -> dict[str, Any]:
        return {"index": str(self.index), **self.summary(), "warnings": self.warnings}

    def summary(self) -> dict[str, Any]:
        """What leaderboard.json holds, apart from checksums."""
        return {"tables": self.tables, "sections": self.sections, "files": self.files}


@public
def write_report(
    output: str | Path,
    runs: RunName | Iterable[RunName] = (),
    *,
    rank_by: str | None = None,
    columns: str | Iterable[str] = (),
    anonymise: bool = True,
    overwrite: bool = False,
    workspace: str | Path | None = None,
) -> Report:
    """Write the page, the tables and the figures into a folder, as `harness report` does. The default is all runs.

    `columns` names the scores that the leaderboards' LaTeX tables show, in their order.
    """
    output, named = Path(output), NamedRuns.of(runs, workspace)
    given = map(str.strip, columns.split(",") if isinstance(columns, str) else columns)
    chosen = [name for name in dict.fromkeys(given) if name]
    with Workspace(named.folder) as store:
        found = named.find(store)
        check_folder(output, overwrite)
        if anonymise:
            show_only_public(store)
        reported = reported_runs(store, [store.find_run(run.id) for run in found])
        boards = make_boards(load_scored_runs(store, reported), rank_by, tallies(store), store.runs())
        _check_choice("--rank-by", [rank_by] if rank_by else [], (key for each in boards for key in each.main_scores))
        _check_choice("--columns", chosen, (key for board in boards for key in board.columns))

        material = material_of(store, boards)
        leaderboards = [leaderboard.board_section(board, chosen) for board in boards]
        sections = [section for make in SECTIONS for section in make(material)]
        files, figure_warnings = _files(material, leaderboards, sections)
    report = Report(
        index=(output / INDEX).resolve(),
        files=sorted([*files, SUMMARY]),
        tables=[section.data for section in leaderboards],
        sections={section.name: section.data for section in sections},
        warnings=[*store.damage.values(), *(f"{name}.pdf: {warning}" for name, warning in figure_warnings.items())],
    )
    _write_folder(output, files, report.summary(), overwrite)
    return report


def material_of(store: Workspace, boards: Sequence[Board]) -> Material:
    names = RunNames([row.run for board in boards for row in board.all_rows])
    return Material(store, boards, names, overlap.stored_overlaps(store, boards, names))


def _files(
    material: Material, leaderboards: Sequence[Section], sections: Sequence[Section]
) -> tuple[dict[str, str | bytes], dict[str, str]]:
    """The files by their names, and by a figure's name what its PDF cannot show."""
    files: dict[str, str | bytes] = {}
    figure_warnings = {}
    for section in (*leaderboards, *sections):
        for table in section.tables:
            for suffix, render in (("md", text.markdown), ("tex", latex), ("csv", text.csv)):
                files[f"{table.name}.{suffix}"] = render(table)
        for figure in section.figures:
            drawn, warning = images(figure)
            files |= {f"{figure.name}.{suffix}": image for suffix, image in drawn.items()}
            if warning:
                figure_warnings[figure.name] = warning
    written = methods(material, [*leaderboards, *sections])
    files |= {"methods.tex": written.tex, "methods.md": text.prose(written.paragraphs), "references.bib": written.bib}
    files[INDEX] = text.page(
        files,
        figure_warnings=figure_warnings,
        findings=list(map(findings.finding, material.boards)),
        leaderboards=list(zip(material.boards, leaderboards, strict=True)),
        pairs_data=explorer.pairs_data,
        sections=sections,
        methods=written.paragraphs,
        explorers=[data for board in material.boards if (data := explorer.explorer_data(material, board))],
    )
    return files, figure_warnings


def reported_runs(store: Workspace, runs: Sequence[Run]) -> list[Run]:
    """The named runs with their baselines, or else all. A hidden run is left out, unless it was named."""
    chosen = {run.id for run in runs}
    hidden = store.hidden() - chosen
    stored = [run for run in store.runs() if run.id not in hidden]
    if runs:
        baselines = {(model, run.item_set.items_hash) for run in runs for model in run.provenance.task.baselines}
        stored = [run for run in stored if run.id in chosen or (run.model, run.item_set.items_hash) in baselines]
    if not stored:
        undo = "all are hidden, and `harness hide RUN --undo` shows one again"
        raise InputError(f"no runs in {store.db.folder}: {undo if hidden else '`harness run` makes one'}")
    return stored


def _check_choice(flag: str, chosen: Sequence[str], offered: Iterable[str]) -> None:
    known = sorted(set(offered))
    if unknown := [name for name in chosen if name not in known]:
        choice = f"{flag} {unknown[0]}: choose from {', '.join(known)}"
        raise InputError(choice if known else f"{flag}: no run has a score")


def check_folder(output: Path, overwrite: bool) -> None:
    """Refuse someone else's page before the work of building ours."""
    if output.exists() and not output.is_dir():
        raise InputError(f"--output {output}: this is a file, and the report needs a folder")
    check_outputs([output / INDEX, output / SUMMARY], overwrite, _earlier_files(output).values())


def _write_folder(output: Path, files: Mapping[str, str | bytes], summary: Mapping[str, Any], overwrite: bool) -> None:
    """The summary gets the checksum of each file, so that a copy of the folder can be renewed anywhere.

    An earlier report's table must not pass for today's, so it goes, unless someone has changed it.
    """
    contents = {name: each.encode() if isinstance(each, str) else each for name, each in files.items()}
    summary = {**summary, "sha256": {name: hashlib.sha256(each).hexdigest() for name, each in contents.items()}}
    summary = json.loads(json.dumps(summary))
    contents[SUMMARY] = json.dumps({**summary, "checksum": digest(summary)}, indent=1).encode()
    earlier = _earlier_files(output)
    write_files({output / name: each for name, each in contents.items()}, overwrite, checksums=earlier.values())
    for name in earlier.keys() - contents.keys():
        if is_ours(output / name, [earlier[name]]):
            (output / name).unlink()


def _earlier_files(output: Path) -> dict[str, str]:
    """The checksums of the files that an earlier report wrote here, by name."""
    try:
        summary = json.loads((output / SUMMARY).read_bytes())
        own = {SUMMARY: file_sha256(output / SUMMARY)} if summary.pop("checksum") == digest(summary) else {}
        return {Path(name).name: checksum for name, checksum in summary["sha256"].items()} | own
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}
