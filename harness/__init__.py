"""The public API. Everything else in the package is private and may change."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from harness.core.version import __version__

if TYPE_CHECKING:
    from harness.api.analysis import export, hide, rename, runs_frame, samples_frame
    from harness.api.augmenting import augment
    from harness.api.judging import judge
    from harness.api.novel import find_novel
    from harness.api.overlap import count_overlap
    from harness.api.reporting import compare, write_report
    from harness.api.runs import dry_run, rescore, run, score
    from harness.api.sharing import archive, import_runs
    from harness.api.stored import load_run
    from harness.api.sweeping import sweep
    from harness.api.validating import validate
    from harness.api.vectors import train_vectors
    from harness.core.about import About
    from harness.core.errors import HarnessError, InputError, RequestError
    from harness.core.grammar import Grammar, Tree
    from harness.core.interfaces import Metric, Model, ModelSpec, Task
    from harness.core.options import Options
    from harness.core.records import Dataset, Item, Reply, Request, Score
    from harness.data.compounds import load_compounds
    from harness.data.manifests import data_file
    from harness.data.ratings import compound_parts, load_ratings
    from harness.data.splits import read_split
    from harness.data.tables import read_table, read_words
    from harness.metrics.details import accuracy_by, paraphrase_figures
    from harness.metrics.scorer import Scorer
    from harness.probes.classifying import TunedClassifier
    from harness.probes.composition import CompositionGrid
    from harness.probes.confusion import WordConfusion
    from harness.probes.contexts import Span
    from harness.probes.embedder import Embedder
    from harness.probes.interface import Findings, Probe
    from harness.probes.projection import Axis
    from harness.runner.examples import Selector
    from harness.runner.result import Result
    from harness.training.augmenting import Augmenter
    from harness.training.objective import Objective

__all__ = [
    "About",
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
    "api.analysis": ("export", "hide", "rename", "runs_frame", "samples_frame"),
    "api.augmenting": ("augment",),
    "api.judging": ("judge",),
    "api.novel": ("find_novel",),
    "api.overlap": ("count_overlap",),
    "api.reporting": ("compare", "write_report"),
    "api.runs": ("dry_run", "rescore", "run", "score"),
    "api.sharing": ("archive", "import_runs"),
    "api.stored": ("load_run",),
    "api.sweeping": ("sweep",),
    "api.validating": ("validate",),
    "api.vectors": ("train_vectors",),
    "core.errors": ("HarnessError", "InputError", "RequestError"),
    "core.grammar": ("Grammar", "Tree"),
    "core.interfaces": ("Metric", "Model", "ModelSpec", "Task"),
    "core.options": ("Options",),
    "core.records": ("Dataset", "Item", "Reply", "Request", "Score"),
    "data.compounds": ("load_compounds",),
    "data.manifests": ("data_file",),
    "data.ratings": ("compound_parts", "load_ratings"),
    "data.splits": ("read_split",),
    "data.tables": ("read_table", "read_words"),
    "metrics.details": ("accuracy_by", "paraphrase_figures"),
    "metrics.scorer": ("Scorer",),
    "probes.classifying": ("TunedClassifier",),
    "probes.composition": ("CompositionGrid",),
    "probes.confusion": ("WordConfusion",),
    "probes.contexts": ("Span",),
    "probes.embedder": ("Embedder",),
    "probes.interface": ("Findings", "Probe"),
    "core.about": ("About",),
    "probes.projection": ("Axis",),
    "runner.examples": ("Selector",),
    "runner.result": ("Result",),
    "training.augmenting": ("Augmenter",),
    "training.objective": ("Objective",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"harness.{module}"), name)
        raise AttributeError(f"module 'harness' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return list(__all__)
