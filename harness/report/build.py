"""Write the report: one self-contained page, with its tables and figures as files beside it."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.analysis.comparison import Comparison, compare_groups
from harness.analysis.groups import ScoredRun, SeedGroup, load_scored_runs
from harness.analysis.ranking import make_boards
from harness.core.errors import InputError
from harness.core.records import digest, file_sha256
from harness.core.runs import Run
from harness.people.tally import tallies
from harness.report.methods.text import methods
from harness.report.render import text
from harness.report.render.figures import images
from harness.report.render.html import Chapter, Contents, page
from harness.report.render.latex import latex
from harness.report.sections.details import companion_sections
from harness.report.sections.effects import effect_sections
from harness.report.sections.explorer import Evidence, explorer_data
from harness.report.sections.leaderboard import board_section
from harness.report.sections.overlap import overlap_sections, stored_overlaps
from harness.report.sections.people import human_sections
from harness.report.sections.probes import probe_sections, shared_item_sections
from harness.runs.stored import NamedRuns, RunName, as_list
from harness.store.workspace import Workspace
from harness.tables.writing import check_outputs, is_ours, write_files

# The report's folder. Its summary has the checksum of each file, so a copy of the folder can be renewed anywhere.

INDEX, SUMMARY = "index.html", "leaderboard.json"


def check_folder(output: Path, overwrite: bool) -> None:
    """Refuse someone else's page before the work of building ours."""
    if output.exists() and not output.is_dir():
        raise InputError(f"--output {output}: this is a file, and the report needs a folder")
    check_outputs([output / INDEX, output / SUMMARY], overwrite, _earlier_files(output).values())


def write_folder(output: Path, files: Mapping[str, str | bytes], summary: Mapping[str, Any], overwrite: bool) -> None:
    """An earlier report's table must not pass for today's, so it goes, unless someone has changed it."""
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


# Comparing runs, and writing the report. Both work from stored scores alone.


def compare(
    a: RunName | Iterable[RunName],
    b: RunName | Iterable[RunName],
    *,
    metrics: Iterable[str] | str = (),
    top: int = 5,
    unpaired: bool = False,
    workspace: str | Path | None = None,
) -> Comparison:
    """Test whether two runs, or two groups of seeds, differ, as `harness compare` does. Differences are A minus B."""
    names = metrics.replace(",", " ").split() if isinstance(metrics, str) else list(metrics or ())
    sides = [as_list(a), as_list(b)]
    named, notes = NamedRuns.of([*sides[0], *sides[1]], workspace), list[str]()
    with Workspace(named.folder) as store:
        each = named.find_each(store)
        first, second = _side(store, each[: len(sides[0])], notes), _side(store, each[len(sides[0]) :], notes)
    found = compare_groups(first, second, names, top, unpaired=unpaired)
    return replace(found, warnings=[*found.warnings, *notes])


def _side(store: Workspace, named: list[list[Run]], notes: list[str]) -> SeedGroup:
    """As in the report, a group is its complete runs. What the user should know of that is added to `notes`."""
    members: dict[str, ScoredRun] = {}
    for runs in named:
        found = load_scored_runs(store, runs)
        complete = [each for each in found if each.result.complete] or found
        members |= {each.run.id: each for each in complete}
        notes += [f"run {each.run.id} is incomplete, and is left out" for each in found if each.run.id not in members]
    if not members:
        raise InputError("each side of a comparison needs a run")
    group = SeedGroup.among(store, list(members.values()), store.visible_runs())
    notes += group.notes
    return group


def write_report(
    output: str | Path,
    runs: RunName | Iterable[RunName] = (),
    *,
    rank_by: str | None = None,
    columns: str | Iterable[str] = (),
    anonymise: bool = True,
    overwrite: bool = False,
    workspace: str | Path | None = None,
) -> "Report":
    """Write the page, the tables and the figures into a folder, as `harness report` does. The default is all runs.

    `columns` names the scores that the leaderboards' LaTeX tables show, in their order.
    """
    from harness.sharing.publishing import show_only_public

    named = NamedRuns.of(runs, workspace)
    chosen = filter(None, map(str.strip, columns.split(",") if isinstance(columns, str) else columns))
    with Workspace(named.folder) as store:
        found = named.find(store)
        if anonymise:
            show_only_public(store)
        found = [store.find_run(run.id) for run in found]
        return build_report(store, Path(output), found, rank_by, list(dict.fromkeys(chosen)), overwrite)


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
            for suffix, write in (("md", text.markdown), ("tex", latex), ("csv", text.csv)):
                files[f"{table.name}.{suffix}"] = write(table)
        for figure in section.figures:
            drawn = images(figure)
            files |= {f"{figure.name}.{suffix}": image for suffix, image in drawn.files.items()}
            figure_warnings |= {figure.name: drawn.warning} if drawn.warning else {}
    written = methods(store, boards, has_effects=bool(effects))
    files |= {
        "methods.tex": written.tex,
        "methods.md": text.prose(written.paragraphs),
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
        baselines = {(model, run.item_set.items_hash) for run in runs for model in run.provenance.task.baselines}
        stored = [run for run in stored if run.id in chosen or (run.model, run.item_set.items_hash) in baselines]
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
