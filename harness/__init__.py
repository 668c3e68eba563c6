"""The public API. Everything else in the package is private and may change."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from harness.core.version import __version__

if TYPE_CHECKING:
    from harness.analysis.frames import export, hide, rename, runs_frame, samples_frame
    from harness.core.errors import HarnessError, InputError, RequestError
    from harness.core.interfaces import About, Grammar, Metric, Model, ModelSpec, Task, Tree
    from harness.core.options import Options
    from harness.core.records import AboutScore, Dataset, Item, Reply, Request, Score
    from harness.core.stats import make_score
    from harness.data.compounds import load_compounds
    from harness.data.manifests import data_file
    from harness.data.ratings import compound_parts, load_ratings
    from harness.judges.judging import judge
    from harness.judges.validating import validate
    from harness.metrics.details import accuracy_by, paraphrase_figures
    from harness.metrics.scorer import Scorer
    from harness.overlap.novel import find_novel
    from harness.overlap.runs import count_overlap
    from harness.probes.classifying import TunedClassifier
    from harness.probes.composition import CompositionGrid
    from harness.probes.confusion import Axis, WordConfusion
    from harness.probes.contexts import Span
    from harness.probes.embedder import Embedder
    from harness.probes.interface import Findings, Probe
    from harness.report.build import compare, write_report
    from harness.runs.examples import Selector
    from harness.runs.pipeline import dry_run, run
    from harness.runs.predictions import score
    from harness.runs.rescoring import rescore
    from harness.runs.result import Result
    from harness.runs.stored import load_run
    from harness.sharing.merging import archive, import_runs
    from harness.sweeps.running import sweep
    from harness.tables.reader import read_split, read_table, read_words
    from harness.training.augmenters import Augmenter
    from harness.training.new_pairs import augment
    from harness.training.objective import Objective
    from harness.training.word_vectors import train_vectors

__all__ = [
    "About",
    "AboutScore",
    "Augmenter",
    "Axis",
    "CompositionGrid",
    "Dataset",
    "Embedder",
    "Findings",
    "Grammar",
    "HarnessError",
    "InputError",
    "Item",
    "Metric",
    "Model",
    "ModelSpec",
    "Objective",
    "Options",
    "Probe",
    "Reply",
    "Request",
    "RequestError",
    "Result",
    "Score",
    "Scorer",
    "Selector",
    "Span",
    "Task",
    "Tree",
    "TunedClassifier",
    "WordConfusion",
    "__version__",
    "accuracy_by",
    "archive",
    "augment",
    "compare",
    "compound_parts",
    "count_overlap",
    "data_file",
    "dry_run",
    "export",
    "find_novel",
    "hide",
    "import_runs",
    "judge",
    "load_compounds",
    "load_ratings",
    "load_run",
    "make_score",
    "paraphrase_figures",
    "read_split",
    "read_table",
    "read_words",
    "rename",
    "rescore",
    "run",
    "runs_frame",
    "samples_frame",
    "score",
    "sweep",
    "train_vectors",
    "validate",
    "write_report",
]

# Names load on first use, which keeps `harness --help` quick.
_HOMES = {
    "analysis.frames": ("export", "hide", "rename", "runs_frame", "samples_frame"),
    "core.errors": ("HarnessError", "InputError", "RequestError"),
    "core.interfaces": ("About", "Grammar", "Metric", "Model", "ModelSpec", "Task", "Tree"),
    "core.options": ("Options",),
    "core.records": ("AboutScore", "Dataset", "Item", "Reply", "Request", "Score"),
    "core.stats": ("make_score",),
    "data.compounds": ("load_compounds",),
    "data.manifests": ("data_file",),
    "data.ratings": ("compound_parts", "load_ratings"),
    "judges.judging": ("judge",),
    "judges.validating": ("validate",),
    "metrics.details": ("accuracy_by", "paraphrase_figures"),
    "metrics.scorer": ("Scorer",),
    "overlap.novel": ("find_novel",),
    "overlap.runs": ("count_overlap",),
    "probes.classifying": ("TunedClassifier",),
    "probes.composition": ("CompositionGrid",),
    "probes.confusion": ("Axis", "WordConfusion"),
    "probes.contexts": ("Span",),
    "probes.embedder": ("Embedder",),
    "probes.interface": ("Findings", "Probe"),
    "report.build": ("compare", "write_report"),
    "runs.examples": ("Selector",),
    "runs.pipeline": ("dry_run", "run"),
    "runs.predictions": ("score",),
    "runs.rescoring": ("rescore",),
    "runs.result": ("Result",),
    "runs.stored": ("load_run",),
    "sharing.merging": ("archive", "import_runs"),
    "sweeps.running": ("sweep",),
    "tables.reader": ("read_split", "read_table", "read_words"),
    "training.augmenters": ("Augmenter",),
    "training.new_pairs": ("augment",),
    "training.objective": ("Objective",),
    "training.word_vectors": ("train_vectors",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"harness.{module}"), name)
        raise AttributeError(f"module 'harness' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return list(__all__)
