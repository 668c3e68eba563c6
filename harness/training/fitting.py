"""Training on transformers' Trainer. A process uses one device, and several processes share each batch."""

import json
import math
from collections.abc import Sequence
from contextlib import closing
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
from harness.core.progress import log, progress
from harness.local.checkpoints import has_bfloat16, is_out_of_memory
from harness.training.examples import Example, LengthBatches, lengths
from harness.training.plan import Recipe

_PADDING = -100
"""The label that transformers leaves out of the loss."""
_CHECKS = 10
"""The number of checks on dev in a training of a given number of steps."""


class QuietTrainer(Trainer):  # type: ignore[misc]
    def __init__(self, recipe: Recipe, **arguments: Any) -> None:
        super().__init__(callbacks=[EarlyStoppingCallback(recipe.patience)] if recipe.patience else [], **arguments)
        self.recipe, self.model_accepts_loss_kwargs = recipe, False
        self.remove_callback(PrinterCallback)

    def checked(self, loss: Any) -> Any:
        if not torch.isfinite(loss):
            raise HarnessError(
                f"the loss is not a number at step {self.state.global_step + 1}, so no model was published. "
                "Lower --set learning_rate, and train into a new folder"
            )
        return loss


class WriterTrainer(QuietTrainer):
    """The checkpoint with the lowest dev loss is the one that is kept."""

    def __init__(
        self, network: Any, tokenizer: Any, examples: Sequence[list[Example]], recipe: Recipe, folder: Path, device: str
    ) -> None:
        """`examples` are train's and dev's."""
        train, dev = examples[0], sorted(examples[1], key=lengths)
        args, pad = make_arguments(recipe, len(train), folder, device, best="loss"), DataCollatorForSeq2Seq(tokenizer)
        super().__init__(recipe, model=network, args=args, train_dataset=train, eval_dataset=dev, data_collator=pad)
        self._train_length, self._dev_length = (fmean(len(each["labels"]) for each in part) for part in examples)

    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        return LengthBatches(self.train_dataset, self.recipe.batch_size, self.args.seed)

    def compute_loss(self, model: Any, inputs: Any, return_outputs: bool = False, **_: Any) -> Any:
        """Every token weighs the same. A plain mean over a batch of one length would favour short targets."""
        outputs, labels = model(**inputs, use_cache=False), inputs["labels"]
        length = (labels != _PADDING).sum() / len(labels)
        loss = self.checked(outputs.loss * length / (self._train_length if model.training else self._dev_length))
        return (loss, outputs) if return_outputs else loss


class _Progress(TrainerCallback):  # type: ignore[misc]
    bar: Any = None

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        quiet = not state.is_world_process_zero
        self.bar = progress("train", state.max_steps, "step", state.global_step, disable=quiet)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.bar.update()
        if state.global_step == state.max_steps:  # the last steps may have given the best model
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
        bf16=gpu and has_bfloat16(device),  # never fp16, in which T5 overflows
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


def fit_and_save(trainer: Any, tokenizer: Any, final: Path) -> bool:
    """Train, from the last checkpoint if there is one. Returns whether this process is the one that saved the model."""
    arguments, is_first = trainer.args, bool(trainer.is_world_process_zero())
    if is_first:
        log.info("Training on %s in %s.", arguments.device, "mixed bfloat16" if arguments.bf16 else "float32")
    if resumed := last_checkpoint(Path(arguments.output_dir)):
        log.info("Resuming from %s", resumed)
    with closing(_Progress()) as shown:
        trainer.add_callback(shown)
        try:
            trainer.train(resume_from_checkpoint=resumed)
        except Exception as error:
            if is_out_of_memory(error):  # A smaller batch would be another recipe.
                raise HarnessError("out of memory. Lower --set batch_size, and train into a new folder") from error
            raise
    trainer.save_model(str(final))
    if is_first:
        tokenizer.save_pretrained(final)
    return is_first


def last_checkpoint(folder: Path) -> str | None:
    """The newest whole one. Trainer writes its state last, so a kill while saving leaves none."""
    for path in sorted(folder.glob("checkpoint-*"), key=lambda path: -int(path.name.partition("-")[2])):
        try:
            json.loads((path / "trainer_state.json").read_text())
        except (OSError, ValueError):
            continue
        return str(path)
    return None
