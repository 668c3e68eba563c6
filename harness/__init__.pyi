from . import annotate as annotate
from .analysis.comparison import compare as compare
from .analysis.frames import (
    export as export,
    hide as hide,
    rename as rename,
    runs_frame as runs_frame,
    samples_frame as samples_frame,
)
from .assessing import assess as assess
from .core.errors import HarnessError as HarnessError, InputError as InputError, RequestError as RequestError
from .core.interfaces import (
    About as About,
    Grammar as Grammar,
    Metric as Metric,
    Model as Model,
    ModelSpec as ModelSpec,
    Task as Task,
    Tree as Tree,
)
from .core.options import Options as Options
from .core.records import (
    AboutScore as AboutScore,
    Dataset as Dataset,
    Item as Item,
    Reply as Reply,
    Request as Request,
    Score as Score,
)
from .core.stats import make_score as make_score
from .core.version import __version__ as __version__
from .data.compounds import load_compounds as load_compounds
from .data.manifests import data_file as data_file
from .data.ratings import compound_parts as compound_parts, load_ratings as load_ratings
from .judges.judging import judge as judge
from .judges.validating import validate as validate
from .metrics.details import accuracy_by as accuracy_by, paraphrase_figures as paraphrase_figures
from .metrics.scorer import Scorer as Scorer
from .overlap.novel import find_novel as find_novel
from .overlap.runs import count_overlap as count_overlap
from .probes.classifying import Axis as Axis, TunedClassifier as TunedClassifier, WordConfusion as WordConfusion
from .probes.composition import CompositionGrid as CompositionGrid
from .probes.contexts import Span as Span
from .probes.embedder import Embedder as Embedder
from .probes.interface import Findings as Findings, Probe as Probe
from .report.build import write_report as write_report
from .runs.examples import Selector as Selector
from .runs.pipeline import dry_run as dry_run, run as run
from .runs.predictions import score as score
from .runs.rescoring import rescore as rescore
from .runs.result import Result as Result
from .runs.stored import load_run as load_run
from .sharing.archiving import archive as archive
from .sharing.merging import import_runs as import_runs
from .sweeps.running import sweep as sweep
from .tables.reader import read_split as read_split, read_table as read_table, read_words as read_words
from .training.augmenters import Augmenter as Augmenter
from .training.new_pairs import augment as augment
from .training.objective import Objective as Objective
from .training.word_vectors import train_vectors as train_vectors
