"""A paper's methods and their bibliography, written from what the workspace has stored and from nothing else."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from harness.analysis.ranking import Board, BoardRow
from harness.core.text import joined
from harness.core.version import __version__
from harness.report.methods import scoring
from harness.report.methods.prose import Draft, bibtex, listed
from harness.report.methods.sources import data_sentences, overlap_sentences
from harness.report.methods.systems import Systems
from harness.report.parts import Material, Section
from harness.report.render.escaping import opening


@dataclass(frozen=True)
class Methods:
    paragraphs: list[str]
    """Plain text, in which a citation has the form "Authors Year"."""
    tex: str
    """The same paragraphs as LaTeX."""
    bib: str
    """A BibTeX entry for each work that they cite."""


def methods(material: Material, sections: Sequence[Section] = ()) -> Methods:
    has_effects = any("effects" in each.data for each in sections)
    in_sections = [sentence for each in sections for sentence in each.in_methods]
    store, draft = material.store, Draft()
    answered = (replace(board, unranked=list(filter(_has_answers, board.unranked))) for board in material.boards)
    boards = [board for board in answered if board.all_rows]
    systems = Systems(boards, draft)
    parts: list[Iterable[str]] = [
        [*data_sentences(store, boards, draft), _software(boards, draft)],
        *systems.paragraphs(),
        [*scoring.metric_sentences(boards, draft), *scoring.judge_sentences(store, boards, draft)],
        *scoring.study_paragraphs(store, boards, draft),
        [*scoring.statistics_sentences(boards, draft, has_effects=has_effects), *in_sections],
        [" ".join(overlap_sentences(overlap, draft)) for overlap in material.overlaps],
        systems.prompt_sentences(),
        scoring.signature_sentences(boards, draft),
    ]
    paragraphs = [text for sentences in parts if (text := joined(" ", *dict.fromkeys(sentences)))]
    body = "\n\n".join(map(draft.tex, paragraphs))
    lines = [
        *opening(body, ["The works that this text cites are in references.bib.", *draft.comments]),
        r"\providecommand{\citep}{\cite}\providecommand{\citet}{\cite}% for a document without natbib",
        f"\\begingroup\\sloppy\n{body}\n\\par\\endgroup\n",
    ]
    return Methods(list(map(draft.plain, paragraphs)), "\n".join(lines), bibtex(draft.cited(paragraphs)))


def _has_answers(row: BoardRow) -> bool:
    """A run in which every request failed is no part of the experiment."""
    return row.scored.result.complete or bool(row.scored.result.answered)


def _software(boards: Sequence[Board], draft: Draft) -> str:
    notes = [row.run.provenance for board in boards for row in board.all_rows]
    used = {each.get("nc-harness") for note in notes for each in (note.versions, note.later_versions or {})}
    versions = sorted(draft.name(version) for version in {*used, __version__} if version)
    which = f"{'versions' if len(versions) > 1 else 'version'} {listed(versions)}"
    return f"The evaluation was carried out with {which} of nc-harness{draft.cite('harness')}."
