"""A paper's methods and their bibliography, written from what the workspace has stored and from nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.analysis.ranking import Board
from harness.core.version import __version__
from harness.report.methods import scoring
from harness.report.methods.prose import Draft, bibtex, listed
from harness.report.methods.sources import data_sentences, overlap_sentences
from harness.report.methods.systems import Systems
from harness.report.parts import Material
from harness.report.render.escaping import comment, definitions, font_advice


@dataclass(frozen=True)
class Methods:
    paragraphs: list[str]
    """Plain text, in which a citation has the form "Authors Year"."""
    tex: str
    """The same paragraphs as LaTeX."""
    bib: str
    """A BibTeX entry for each work that they cite."""


def methods(material: Material, *, has_effects: bool = False) -> Methods:
    store, boards, draft = material.store, material.boards, Draft()
    systems = Systems(boards, draft)
    parts = [
        [*data_sentences(store, boards, draft), _software(boards, draft)],
        *systems.paragraphs(),
        [*scoring.metric_sentences(boards, draft), *scoring.judge_sentences(store, boards, draft)],
        *scoring.study_paragraphs(store, boards, draft),
        scoring.statistics_sentences(boards, draft, has_effects=has_effects),
        [overlap_sentences(scope, len(runs), draft) for scope, runs in material.overlaps],
        systems.prompt_sentences(),
        scoring.signature_sentences(boards, draft),
    ]
    paragraphs = [" ".join(sentences) for sentences in parts if sentences]
    return Methods(list(map(draft.plain, paragraphs)), _tex(paragraphs, draft), bibtex(draft.cited(paragraphs)))


def _software(boards: Sequence[Board], draft: Draft) -> str:
    notes = [row.run.provenance for board in boards for row in board.all_rows]
    used = {each.get("nc-harness") for note in notes for each in (note.versions, note.later_versions or {})}
    versions = sorted(draft.name(version) for version in {*used, __version__} if version)
    which = f"{'versions' if len(versions) > 1 else 'version'} {listed(versions)}"
    return f"The evaluation was carried out with {which} of nc-harness{draft.cite('harness')}."


def _tex(paragraphs: Sequence[str], draft: Draft) -> str:
    body = "\n\n".join(map(draft.tex, paragraphs))
    lines = [
        "% The works that this text cites are in references.bib.",
        *font_advice(body),
        *map(comment, draft.comments),
        *definitions(body),
        r"\providecommand{\citep}{\cite}\providecommand{\citet}{\cite}% for a document without natbib",
        r"\begingroup\sloppy",
        body,
        r"\par\endgroup",
    ]
    return "\n".join(lines) + "\n"
