"""Fine-tuning of an encoder that classifies an expression, under an objective."""

import json
import random
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from harness.core.errors import HarnessError
from harness.core.plugins import blamed_on
from harness.core.records import Item
from harness.local.classifier import Marker, classify
from harness.tables.writing import write_files
from harness.training.fitting import QuietTrainer, make_arguments
from harness.training.objective import Classified, Objective
from harness.training.plan import TrainingPlan


class _EpochOrder:
    """A sampler. The objective's order depends on the weights, so it is kept in a file for a resumed training."""

    def __init__(self, trainer: "EncoderTrainer") -> None:
        self._trainer, self._epoch = trainer, 0

    def set_epoch(self, epoch: int) -> None:
        self._epoch = epoch

    def __len__(self) -> int:
        return len(self._trainer.train_items)

    def __iter__(self) -> Iterator[int]:
        order, arguments = self._asked(), self._trainer.args
        if not (kept := Path(arguments.output_dir, f"order-{self._epoch}.json")).exists():
            shuffled = random.Random(f"{arguments.seed} {self._epoch}").sample(range(len(self)), len(self))
            write_files({kept: json.dumps(order or shuffled)}, overwrite=True)
        return iter(list(json.loads(kept.read_text())))

    def _asked(self) -> list[int] | None:
        trainer, network = self._trainer, self._trainer.model
        was_training, position = network.training, {item.id: at for at, item in enumerate(trainer.train_items)}
        with torch.no_grad(), blamed_on(trainer.culprit):
            items = trainer.objective.start_epoch(self._epoch, partial(trainer.classify, network.eval()))
            order = None if items is None else [position.get(item.id, -1) for item in items]
        network.train(was_training)
        if order is not None and sorted(order) != list(range(len(self))):
            raise HarnessError(f"{trainer.culprit} must order all the training items, once each")
        return order


class EncoderTrainer(QuietTrainer):
    """Its data sets are lists of items, and a batch holds their positions in `_items`.

    The checkpoint with the highest accuracy on dev is the one that is kept.
    """

    def __init__(self, network: Any, tokenizer: Any, course: TrainingPlan, objective: Objective, label: str) -> None:
        train, dev = course.splits.train, course.splits.dev
        arguments = make_arguments(course.recipe, len(train), course.work, course.device, best="accuracy")
        if arguments.world_size > 1:
            raise HarnessError("an encoder is trained in one process. Start the command without torchrun or accelerate")
        self.objective, self.culprit, self.train_items = objective, f"the objective {label}", train
        self.marker = Marker(tokenizer, network.config, course.template.text)
        self._padding, self._items = tokenizer.pad_token_id or 0, [*train, *dev]
        self._marked = {item.id: self.marker.mark(self.marker.prompt(item)) for item in self._items}
        super().__init__(
            course.recipe,
            model=network,
            args=arguments,
            train_dataset=range(len(train)),
            eval_dataset=range(len(train), len(self._items)),
            data_collator=lambda positions: {"positions": torch.tensor(positions)},
            compute_metrics=lambda found: {"accuracy": 100 * (found.predictions == found.label_ids).mean()},
        )

    def classify(self, network: Any, items: Sequence[Item]) -> Classified:
        vectors, logits = classify(network, [self._marked[item.id] for item in items], self._padding)
        labels = [self.model.config.label2id[item.references[0]] for item in items]
        return Classified(vectors, logits, torch.tensor(labels, device=logits.device))

    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        return _EpochOrder(self)

    def _batch(self, inputs: Any) -> list[Item]:
        return [self._items[at] for at in inputs["positions"].tolist()]

    def compute_loss(self, model: Any, inputs: Any, **_: Any) -> Any:
        with blamed_on(self.culprit):
            loss = self.objective.loss(self._batch(inputs), partial(self.classify, model))
            if not (torch.is_tensor(loss) and loss.requires_grad and loss.numel() == 1):
                raise TypeError("`loss` must return a tensor of one number that depends on the network")
        return self.checked(loss)

    def prediction_step(self, model: Any, inputs: Any, *_: Any, **__: Any) -> tuple[Any, Any, Any]:
        """The loss on dev is plain cross-entropy under every objective, so that trainings can be compared."""
        with torch.no_grad():
            found = self.classify(model, self._batch(inputs))
        return torch.nn.functional.cross_entropy(found.logits, found.labels), found.logits.argmax(dim=-1), found.labels
