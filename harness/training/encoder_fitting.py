"""Fine-tuning of an encoder that classifies an expression, under an objective."""

import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers import PrinterCallback, Trainer

from harness.core.errors import HarnessError
from harness.core.plugins import blamed_on
from harness.core.records import Item
from harness.data.writing import write_file
from harness.models.classifier import Marker, classify
from harness.training.fitting import callbacks, checked_loss, make_arguments
from harness.training.objective import Classified, Objective
from harness.training.recipes import Recipe


@dataclass(frozen=True)
class Lesson:
    """What an encoder is to learn."""

    train: Sequence[Item]
    dev: Sequence[Item]
    labels: Sequence[str]
    marker: Marker
    objective: Objective
    objective_label: str


class _EpochOrder:
    """A sampler. The objective's order depends on the weights, so it is kept in a file for a resumed training."""

    def __init__(self, trainer: "_EncoderTrainer") -> None:
        self._trainer, self._epoch = trainer, 0

    def set_epoch(self, epoch: int) -> None:
        self._epoch = epoch

    def __len__(self) -> int:
        return len(self._trainer.lesson.train)

    def __iter__(self) -> Iterator[int]:
        order, arguments = self._asked(), self._trainer.args
        if not (kept := Path(arguments.output_dir, f"order-{self._epoch}.json")).exists():
            shuffled = random.Random(f"{arguments.seed} {self._epoch}").sample(range(len(self)), len(self))
            write_file(kept, json.dumps(order or shuffled))
        return iter(list(json.loads(kept.read_text())))

    def _asked(self) -> list[int] | None:
        lesson, network = self._trainer.lesson, self._trainer.model
        was_training, position = network.training, {item.id: at for at, item in enumerate(lesson.train)}
        with torch.no_grad(), blamed_on(f"the objective {lesson.objective_label}"):
            items = lesson.objective.start_epoch(self._epoch, partial(self._trainer.classify, network.eval()))
            order = None if items is None else [position.get(item.id, -1) for item in items]
        network.train(was_training)
        if order is not None and sorted(order) != list(range(len(self))):
            raise HarnessError(f"the objective {lesson.objective_label} must order all the training items, once each")
        return order


class _EncoderTrainer(Trainer):  # type: ignore[misc]
    """Its data sets are lists of items, and a batch holds their positions in `_items`."""

    def __init__(self, lesson: Lesson, padding: int, **arguments: Any) -> None:
        self.lesson, self._padding, self._items = lesson, padding, [*lesson.train, *lesson.dev]
        self._marked = {item.id: lesson.marker.mark(lesson.marker.prompt(item)) for item in self._items}
        super().__init__(
            train_dataset=range(len(lesson.train)),
            eval_dataset=range(len(lesson.train), len(self._items)),
            data_collator=lambda positions: {"positions": torch.tensor(positions)},
            compute_metrics=lambda found: {"accuracy": 100 * (found.predictions == found.label_ids).mean()},
            **arguments,
        )
        self.model_accepts_loss_kwargs = False
        self.remove_callback(PrinterCallback)

    def classify(self, network: Any, items: Sequence[Item]) -> Classified:
        vectors, logits = classify(network, [self._marked[item.id] for item in items], self._padding)
        labels = [self.lesson.labels.index(item.references[0]) for item in items]
        return Classified(vectors, logits, torch.tensor(labels, device=logits.device))

    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        return _EpochOrder(self)

    def _batch(self, inputs: Any) -> list[Item]:
        return [self._items[at] for at in inputs["positions"].tolist()]

    def compute_loss(self, model: Any, inputs: Any, **_: Any) -> Any:
        with blamed_on(f"the objective {self.lesson.objective_label}"):
            loss = self.lesson.objective.loss(self._batch(inputs), partial(self.classify, model))
            if not (torch.is_tensor(loss) and loss.requires_grad and loss.numel() == 1):
                raise TypeError("`loss` must return a tensor of one number that depends on the network")
        return checked_loss(loss, self.state)

    def prediction_step(self, model: Any, inputs: Any, *_: Any, **__: Any) -> tuple[Any, Any, Any]:
        """The loss on dev is plain cross-entropy under every objective, so that trainings can be compared."""
        with torch.no_grad():
            found = self.classify(model, self._batch(inputs))
        return torch.nn.functional.cross_entropy(found.logits, found.labels), found.logits.argmax(dim=-1), found.labels


def make_trainer(network: Any, padding: int, lesson: Lesson, recipe: Recipe, folder: Path) -> Any:
    """The checkpoint with the highest accuracy on dev is the one that is kept."""
    arguments = make_arguments(recipe, len(lesson.train), folder, best="accuracy")
    if arguments.world_size > 1:
        raise HarnessError("an encoder is trained in one process. Start the command without torchrun or accelerate")
    return _EncoderTrainer(lesson, padding, model=network, args=arguments, callbacks=callbacks(recipe))
