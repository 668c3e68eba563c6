"""Write the report: one self-contained page, with its tables and figures as files beside it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.core.errors import InputError
from harness.core.runs import Run
from harness.experiments.scored_runs import load_scored_runs
from harness.judgement.tally import tallies
from harness.report import formats
from harness.report.details import companion_sections
from harness.report.effects import effect_sections
from harness.report.evidence import Evidence
from harness.report.explorer import explorer_data
from harness.report.figures.images import images
from harness.report.folder import INDEX, SUMMARY, check_folder, write_folder
from harness.report.human import human_sections
from harness.report.leaderboard import board_section
from harness.report.overlap import overlap_sections, stored_overlaps
from harness.report.page import Chapter, Contents, page
from harness.report.paper.methods import methods
from harness.report.paper.tables import latex
from harness.report.probes import probe_sections
from harness.report.ranking import make_boards
from harness.report.static_vectors import shared_item_sections
from harness.store.workspace import Workspace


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


def build_report(
    store: Workspace, output: Path, runs: Sequence[Run], rank_by: str | None, columns: Sequence[str], overwrite: bool
) -> Report:
    """`runs` narrows the report to those runs and their baselines. `columns` are the scores of the LaTeX tables."""
    check_folder(output, overwrite)
    boards = make_boards(load_scored_runs(store, _reported_runs(store, runs)), rank_by, tallies(store), store.runs())
    _check_choice("--rank-by", [rank_by] if rank_by else [], (key for board in boards for key in board.main_scores))
    _check_choice("--columns", columns, (key for board in boards for key in board.columns))
    overlaps = stored_overlaps(store, boards)
    chapters = [
        Chapter(
            board=board,
            section=board_section(board, columns),
            probes=[*shared_item_sections(board), *probe_sections([board])],
            explorer=explorer_data(board, Evidence(store, board, overlaps)),
        )
        for board in boards
    ]
    effects = effect_sections(boards)
    others = [
        *effects,
        *companion_sections(boards),
        *human_sections(store, boards),
        *overlap_sections(overlaps, boards),
    ]
    probes = [section for chapter in chapters for section in chapter.probes]

    files: dict[str, str | bytes] = {}
    figure_warnings: dict[str, str] = {}
    for section in (*(chapter.section for chapter in chapters), *others, *probes):
        for table in section.tables:
            for suffix, write in (("md", formats.markdown), ("tex", latex), ("csv", formats.csv)):
                files[f"{table.name}.{suffix}"] = write(table)
        for figure in section.figures:
            drawn = images(figure)
            files |= {f"{figure.name}.{suffix}": image for suffix, image in drawn.files.items()}
            figure_warnings |= {figure.name: drawn.warning} if drawn.warning else {}
    written = methods(store, boards, has_effects=bool(effects))
    files |= {
        "methods.tex": written.tex,
        "methods.md": formats.prose(written.paragraphs),
        "references.bib": written.bib,
    }
    files[INDEX] = page(Contents(chapters, others, written.paragraphs), files, figure_warnings)
    report = Report(
        index=(output / INDEX).resolve(),
        files=sorted([*files, SUMMARY]),
        tables=[chapter.section.data for chapter in chapters],
        sections={section.name: section.data for section in (*others, *probes)},
        warnings=[*store.damage.values(), *(f"{name}.pdf: {warning}" for name, warning in figure_warnings.items())],
    )
    write_folder(output, files, report.summary(), overwrite)
    return report


def _reported_runs(store: Workspace, runs: Sequence[Run]) -> list[Run]:
    """A hidden run is left out, unless it is among the runs that were named."""
    chosen = {run.id for run in runs}
    hidden = store.hidden() - chosen
    stored = [run for run in store.runs() if run.id not in hidden]
    if runs:
        baselines = {(model, run.exam.items_hash) for run in runs for model in run.provenance.task.baselines}
        stored = [run for run in stored if run.id in chosen or (run.model, run.exam.items_hash) in baselines]
    if not stored:
        remedy = (
            "all are hidden, and `harness hide RUN --undo` shows one again" if hidden else "`harness run` makes one"
        )
        raise InputError(f"no runs in {store.db.folder}: {remedy}")
    return stored


def _check_choice(flag: str, chosen: Sequence[str], offered: Iterable[str]) -> None:
    known = sorted(set(offered))
    if unknown := [name for name in chosen if name not in known]:
        raise InputError(
            f"{flag} {unknown[0]}: choose from {', '.join(known)}" if known else f"{flag}: no run has a score"
        )
