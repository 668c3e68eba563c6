"""The kinds of model that `harness train` can start from."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.core.errors import InputError
from harness.core.interfaces import Task
from harness.core.options import Options, is_taken
from harness.core.plugins import blamed_on, load_method
from harness.core.prompts import Template
from harness.models.architectures import is_encoder
from harness.models.checkpoints import Checkpoint
from harness.models.classifier import input_format
from harness.models.names import UNTRAINED, checkpoint_name
from harness.training.contrastive import DEFAULT_OBJECTIVE, OBJECTIVES
from harness.training.course import Course, Fitted
from harness.training.encoder import fit_encoder, shared_options
from harness.training.new_pairs import NO_AUGMENTATION
from harness.training.objective import Objective
from harness.training.recipes import ENCODER_RECIPES, RECIPES, UNTRAINED_RECIPES, Recipe
from harness.training.seq2seq import fit_seq2seq
from harness.training.untrained import Untrained


class Learner(ABC):
    recipes: Mapping[str, Recipe]
    reads_splits_of_files = False
    """Whether a user's file may name its own dev and test rows. Otherwise all of it is training data."""

    def __init__(self, start: Checkpoint | Untrained) -> None:
        self.settings: dict[str, str] = {}
        """What decides the training beyond its recipe."""
        self.seen: Sequence[str] = ()
        """The inputs of the trainings that the model has had before."""
        if isinstance(start, Untrained):
            self.base = start.identity
        else:
            self.base = {"name": Path(start.name).name if start.is_folder else start.name, "revision": start.revision}
            self.seen = start.card().get("seen", ())

    @abstractmethod
    def template(self, task: Task, prompt: str | Path | None) -> Template:
        """What turns an item into the model's input. `prompt` is the user's choice."""

    def prepare(self, course: Course) -> None:  # noqa: B027
        """Refuse data that cannot be learnt, before the output folder is made."""

    @abstractmethod
    def fit(self, course: Course) -> Fitted | None:
        """Train, and save the model in `course.final`. Of several processes, only the first gets a result."""


class Writer(Learner):
    def __init__(self, start: Checkpoint | Untrained, options: Options) -> None:
        super().__init__(start)
        if not is_taken(options, "objective") and options.get("objective", str, DEFAULT_OBJECTIVE) != DEFAULT_OBJECTIVE:
            raise InputError("--set objective is for encoders, such as roberta-base. This model is a seq2seq model")
        self._start, self.recipes = start, UNTRAINED_RECIPES if isinstance(start, Untrained) else RECIPES

    def template(self, task: Task, prompt: str | Path | None) -> Template:
        return Template.load(str(prompt or task.prompts["seq2seq"]))

    def prepare(self, course: Course) -> None:
        if course.task.choices(course.splits.train[0]) and "{choices}" in course.template.text:
            raise InputError(
                f"{course.task.name} is multiple choice, and its prompt lists the options by letter. Train an encoder "
                "such as roberta-base, or give a --prompt without {choices}"
            )

    def fit(self, course: Course) -> Fitted | None:
        return fit_seq2seq(self._start, course)


class Encoder(Learner):
    recipes = ENCODER_RECIPES
    reads_splits_of_files = True

    def __init__(self, start: Checkpoint, options: Options) -> None:
        super().__init__(start)
        if options.get("augment", str, NO_AUGMENTATION) != NO_AUGMENTATION:
            raise InputError(f"--augment is for seq2seq models, and {start.name} is an encoder")
        name = options.get("objective", str, DEFAULT_OBJECTIVE)
        self._objective, self._label = load_method("objective", name, Objective, OBJECTIVES, options)
        self._start, self.settings = start, {"objective": self._label}

    def template(self, task: Task, prompt: str | Path | None) -> Template:
        if prompt:
            raise InputError(f"--prompt is for seq2seq models. The encoder {self._start.name} reads the input itself")
        return Template.parse("classifier", input_format(task.focus))

    def prepare(self, course: Course) -> None:
        shared_options(course.task, course.splits, self._start.name)
        with blamed_on(f"the objective {self._label}"):
            self._objective.prepare(course.splits.train, course.task, course.recipe.seed)

    def fit(self, course: Course) -> Fitted:
        return fit_encoder(self._start, self._objective, self._label, course)


def choose_learner(model: str, options: Options) -> Learner:
    if model == UNTRAINED and not Path(model, "config.json").is_file():
        return Writer(Untrained.of(options), options)
    name = checkpoint_name(model, "training needs a model's weights, such as those of t5-base")
    start = Checkpoint.find(name, options.get("revision", str))
    config = start.load("AutoConfig")
    if config.is_encoder_decoder:
        return Writer(start, options)
    if not is_encoder(config):
        raise InputError(f"{start.name} is not a seq2seq model or an encoder; try t5-base, or roberta-base for idioms")
    return Encoder(start, options)
