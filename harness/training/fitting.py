"""Training on transformers' Trainer. A process uses one device, and several processes share each batch.

Importing this module takes seconds, so it is done only once there is something to train.
"""

import json
import math
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from transformers import (
    DataCollatorForSeq2Seq,
    EarlyStoppingCallback,
    PrinterCallback,
    Trainer,
    TrainerCallback,
    TrainingArguments,
    set_seed,
)

from harness.core.errors import HarnessError, InputError
from harness.core.interfaces import Pair
from harness.core.plugins import blamed_on
from harness.core.progress import log, progress
from harness.core.records import Item
from harness.local.checkpoints import has_bfloat16, is_out_of_memory
from harness.local.classifier import Marker, classify
from harness.tables.writing import write_files
from harness.training.objective import Classified, Objective
from harness.training.plan import Recipe, TrainingPlan

_PADDING = -100
"""The label that transformers leaves out of the loss."""
_CHECKS = 10
"""The number of checks on dev in a training of a given number of steps."""
_BATCHES_A_POOL = 50
_FIGURES = {"epoch": "epoch", "eval_loss": "dev_loss", "eval_accuracy": "dev_accuracy"}


class _Trainer(Trainer):  # type: ignore[misc]
    def __init__(self, recipe: Recipe, **arguments: Any) -> None:
        super().__init__(callbacks=[EarlyStoppingCallback(recipe.patience)] if recipe.patience else [], **arguments)
        self.recipe, self.model_accepts_loss_kwargs = recipe, False
        self.remove_callback(PrinterCallback)

    def fit_and_save(self, tokenizer: Any, final: Path) -> dict[str, Any]:
        """Train, from the last checkpoint if there is one. Only the process that saves the model gets its figures.

        `history` has each check on dev, and `selected` the one whose weights were kept.
        """
        if is_first := bool(self.is_world_process_zero()):
            log.info("Training on %s in %s.", self.args.device, "mixed bfloat16" if self.args.bf16 else "float32")
        if resumed := _last_checkpoint(Path(self.args.output_dir)):
            log.info("Resuming from %s", resumed)
        with closing(_Progress()) as shown:
            self.add_callback(shown)
            try:
                self.train(resume_from_checkpoint=resumed)
            except Exception as error:
                if is_out_of_memory(error):  # A smaller batch would be another recipe.
                    raise HarnessError("out of memory. Lower --set batch_size, and train into a new folder") from error
                raise
        self.save_model(str(final))
        if not is_first:
            return {}
        tokenizer.save_pretrained(final)
        checks = [entry for entry in self.state.log_history if "eval_loss" in entry]
        history = [{ours: check[theirs] for theirs, ours in _FIGURES.items() if theirs in check} for check in checks]
        best = min(history, key=lambda each: -each["dev_accuracy"] if "dev_accuracy" in each else each["dev_loss"])
        examples = {"train": len(self.train_dataset), "dev": len(self.eval_dataset)}
        return {"examples": examples, "history": history, "selected": best, "steps": self.state.global_step}

    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        """Each subclass gives the order of an epoch's examples."""
        return _Sampler(len(self.train_dataset), self.order)

    def checked(self, loss: Any) -> Any:
        if not torch.isfinite(loss):
            raise HarnessError(
                f"the loss is not a number at step {self.state.global_step + 1}, so no model was published. "
                "Lower --set learning_rate, and train into a new folder"
            )
        return loss


class WriterTrainer(_Trainer):
    """The checkpoint with the lowest dev loss is the one that is kept."""

    def __init__(
        self, network: Any, tokenizer: Any, pairs: Sequence[Sequence[Pair]], recipe: Recipe, folder: Path, device: str
    ) -> None:
        """`pairs` are the inputs and targets of train and of dev."""
        train, dev = (_tokenized(tokenizer, part) for part in pairs)
        dev.sort(key=_lengths)
        args, pad = make_arguments(recipe, len(train), folder, device, best="loss"), DataCollatorForSeq2Seq(tokenizer)
        super().__init__(recipe, model=network, args=args, train_dataset=train, eval_dataset=dev, data_collator=pad)
        self._train_length, self._dev_length = (fmean(len(each["labels"]) for each in part) for part in (train, dev))

    def order(self, epoch: int) -> list[int]:
        return order_by_length(self.train_dataset, self.recipe.batch_size, f"{self.args.seed} {epoch}")

    def compute_loss(self, model: Any, inputs: Any, return_outputs: bool = False, **_: Any) -> Any:
        """Every token weighs the same. A plain mean over a batch of one length would favour short targets."""
        outputs, labels = model(**inputs, use_cache=False), inputs["labels"]
        length = (labels != _PADDING).sum() / len(labels)
        loss = self.checked(outputs.loss * length / (self._train_length if model.training else self._dev_length))
        return (loss, outputs) if return_outputs else loss


class EncoderTrainer(_Trainer):
    """Its data sets are lists of items, and a batch holds their positions in `_items`.

    The checkpoint with the highest accuracy on dev is the one that is kept.
    """

    def __init__(self, network: Any, tokenizer: Any, plan: TrainingPlan, objective: Objective, label: str) -> None:
        train, dev = plan.splits.train, plan.splits.dev
        arguments = make_arguments(plan.recipe, len(train), plan.work, plan.device, best="accuracy")
        if arguments.world_size > 1:
            raise HarnessError("an encoder is trained in one process. Start the command without torchrun or accelerate")
        self._objective, self._culprit = objective, f"the objective {label}"
        self.marker = Marker(tokenizer, network.config, plan.template.text)
        self._padding, self._items = tokenizer.pad_token_id or 0, [*train, *dev]
        self._marked = {item.id: self.marker.mark(self.marker.prompt(item)) for item in self._items}
        super().__init__(
            plan.recipe,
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

    def order(self, epoch: int) -> list[int]:
        """The objective's order depends on the weights, so it is kept in a file for a resumed training."""
        network, positions = self.model, self.train_dataset
        was_training, position = network.training, {self._items[at].id: at for at in positions}
        with torch.no_grad(), blamed_on(self._culprit):
            items = self._objective.start_epoch(epoch, partial(self.classify, network.eval()))
            shuffled = random.Random(f"{self.args.seed} {epoch}").sample(positions, len(positions))
            order = shuffled if items is None else [position.get(item.id, -1) for item in items]
        network.train(was_training)
        if sorted(order) != list(positions):
            raise HarnessError(f"{self._culprit} must order all the training items, once each")
        if not (kept := Path(self.args.output_dir, f"order-{epoch}.json")).exists():
            write_files({kept: json.dumps(order)}, overwrite=True)
        return list(json.loads(kept.read_text()))

    def _batch(self, inputs: Any) -> list[Item]:
        return [self._items[at] for at in inputs["positions"].tolist()]

    def compute_loss(self, model: Any, inputs: Any, **_: Any) -> Any:
        with blamed_on(self._culprit):
            loss = self._objective.loss(self._batch(inputs), partial(self.classify, model))
            if not (torch.is_tensor(loss) and loss.requires_grad and loss.numel() == 1):
                raise TypeError("`loss` must return a tensor of one number that depends on the network")
        return self.checked(loss)

    def prediction_step(self, model: Any, inputs: Any, *_: Any, **__: Any) -> tuple[Any, Any, Any]:
        """The loss on dev is plain cross-entropy under every objective, so that trainings can be compared."""
        with torch.no_grad():
            found = self.classify(model, self._batch(inputs))
        return torch.nn.functional.cross_entropy(found.logits, found.labels), found.logits.argmax(dim=-1), found.labels


class _Sampler:
    def __init__(self, size: int, order: Callable[[int], list[int]]) -> None:
        self._size, self._order, self._epoch = size, order, 0

    def set_epoch(self, epoch: int) -> None:
        self._epoch = epoch

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[int]:
        return iter(self._order(self._epoch))


class _Progress(TrainerCallback):  # type: ignore[misc]
    bar: Any = None

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        quiet = not state.is_world_process_zero
        self.bar = progress("train", state.max_steps, "step", state.global_step, disable=quiet)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.bar.update()
        if state.global_step == state.max_steps:  # The last steps may have given the best model.
            control.should_evaluate = control.should_save = True

    def on_evaluate(self, args: Any, state: Any, control: Any, metrics: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            self.bar.clear()
            accuracy = f", dev accuracy {metrics['eval_accuracy']:.1f}" if "eval_accuracy" in metrics else ""
            log.info("Epoch %.2f: dev loss %.4f%s", state.epoch, metrics["eval_loss"], accuracy)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()


def make_arguments(recipe: Recipe, examples: int, folder: Path, device: str, best: str) -> Any:
    """`best` is the figure on dev that chooses the checkpoint: loss or accuracy."""
    set_seed(recipe.seed)
    place = torch.device(device)
    gpu = place.type == "cuda"
    arguments = TrainingArguments(
        output_dir=str(folder),
        seed=recipe.seed,
        num_train_epochs=recipe.epochs,
        max_steps=recipe.steps or -1,
        optim={"adafactor": "adafactor", "adamw": "adamw_torch_fused"}[recipe.optimizer],
        learning_rate=recipe.learning_rate,
        lr_scheduler_type=recipe.schedule,
        warmup_steps=0.05 if recipe.schedule == "linear" else 0,
        max_grad_norm=recipe.clip,
        bf16=gpu and has_bfloat16(device),  # T5 overflows in fp16.
        use_cpu=place.type == "cpu",
        dataloader_pin_memory=gpu,
        eval_strategy="steps",
        save_strategy="steps",
        save_total_limit=2,
        load_best_model_at_end=True,
        metric_for_best_model=f"eval_{best}",
        restore_callback_states_from_checkpoint=True,
        prediction_loss_only=best == "loss",
        remove_unused_columns=False,
        logging_strategy="no",
        disable_tqdm=True,
        report_to="none",
    )
    share, rest = divmod(recipe.batch_size, processes := arguments.world_size)
    if rest:
        raise InputError(f"{processes} processes cannot share batches of {recipe.batch_size}; start a number that can")
    arguments.per_device_train_batch_size = arguments.per_device_eval_batch_size = share
    # Trainer has no settings for these. It would start on the first GPU, and take a whole batch for each GPU it sees.
    arguments._n_gpu = min(1, arguments.n_gpu)
    if gpu and place.index is not None:
        if processes > 1:
            raise InputError(f"--set device={device}: several processes take a GPU each; use CUDA_VISIBLE_DEVICES")
        torch.cuda.set_device(place)
        arguments._setup_devices = arguments.distributed_state.device = place
    an_epoch = math.ceil(examples / recipe.batch_size)
    between_checks = recipe.steps / _CHECKS if recipe.steps else an_epoch / recipe.checks_an_epoch
    arguments.eval_steps = arguments.save_steps = math.ceil(between_checks)
    return arguments


def order_by_length(examples: Sequence[Any], size: int, seed: str) -> list[int]:
    """An order in which each batch of this size holds examples of nearly one length, and the batches are shuffled.

    transformers' own sampler runs from long to short, which leaves a model biased to its last lengths.
    """
    rng = random.Random(seed)
    order = rng.sample(range(len(examples)), len(examples))
    whole, batches = len(order) - len(order) % size, []
    for start in range(0, whole, size * _BATCHES_A_POOL):
        pool = sorted(order[start : min(whole, start + size * _BATCHES_A_POOL)], key=lambda at: _lengths(examples[at]))
        batches += [pool[at : at + size] for at in range(0, len(pool), size)]
    rng.shuffle(batches)
    return [index for batch in batches for index in batch] + order[whole:]


def _tokenized(tokenizer: Any, pairs: Sequence[Pair]) -> list[dict[str, list[int]]]:
    encoded = tokenizer([text for text, _ in pairs], text_target=[text for _, text in pairs], verbose=False)
    rows = zip(encoded["input_ids"], encoded["labels"], strict=True)
    return [{"input_ids": source, "labels": target} for source, target in rows]


def _lengths(example: dict[str, list[int]]) -> tuple[int, int]:
    return len(example["labels"]), len(example["input_ids"])


def _last_checkpoint(folder: Path) -> str | None:
    """The newest whole one. Trainer writes its state last, so a kill while saving leaves none."""
    for path in sorted(folder.glob("checkpoint-*"), key=lambda path: -int(path.name.partition("-")[2])):
        try:
            json.loads((path / "trainer_state.json").read_text())
        except (OSError, ValueError):
            continue
        return str(path)
    return None
