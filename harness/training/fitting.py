"""Fine-tuning of a seq2seq network on transformers' Trainer. Devices and precision come from accelerate."""

import json
import math
from pathlib import Path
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

from harness.core.errors import HarnessError
from harness.core.progress import log, progress
from harness.models.devices import has_bfloat16
from harness.training.examples import Example, LengthBatches, lengths
from harness.training.objective import TokenCrossEntropy
from harness.training.recipes import Recipe


class _Trainer(Trainer):  # type: ignore[misc]
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.model_accepts_loss_kwargs = False
        self.train_objective = TokenCrossEntropy(self.train_dataset)
        self.dev_objective = TokenCrossEntropy(self.eval_dataset)

    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        return LengthBatches(self.train_dataset, self.args.train_batch_size, self.args.seed)

    def compute_loss(self, model: Any, inputs: Any, return_outputs: bool = False, **_: Any) -> Any:
        outputs = model(**inputs, use_cache=False)
        loss = (self.train_objective if model.training else self.dev_objective).loss(outputs, inputs["labels"])
        if not torch.isfinite(loss):
            raise HarnessError(
                f"the loss is not a number at step {self.state.global_step + 1}, so no model was published. "
                "Lower --set learning_rate, and train into a new folder"
            )
        return (loss, outputs) if return_outputs else loss


class _Progress(TrainerCallback):  # type: ignore[misc]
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
            log.info("Epoch %.2f: dev loss %.4f", state.epoch, metrics["eval_loss"])

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.bar.close()


def make_trainer(
    network: Any, tokenizer: Any, examples: tuple[list[Example], list[Example]], recipe: Recipe, folder: Path
) -> Any:
    """`examples` are train's and dev's. The checkpoint with the lowest dev loss is the one that is kept."""
    train, dev = examples
    set_seed(recipe.seed)
    gpu = torch.cuda.is_available()
    arguments = TrainingArguments(
        output_dir=str(folder),
        seed=recipe.seed,
        num_train_epochs=recipe.epochs,
        per_device_train_batch_size=recipe.batch_size,
        per_device_eval_batch_size=recipe.batch_size,
        optim={"adafactor": "adafactor", "adamw": "adamw_torch_fused"}[recipe.optimizer],
        learning_rate=recipe.learning_rate,
        lr_scheduler_type=recipe.schedule,
        warmup_steps=0.05 if recipe.schedule == "linear" else 0,
        max_grad_norm=recipe.clip,
        bf16=gpu and has_bfloat16("cuda"),  # never fp16, in which T5 overflows
        use_cpu=not gpu and not torch.backends.mps.is_available(),
        dataloader_pin_memory=gpu,
        eval_strategy="steps",
        save_strategy="steps",
        save_total_limit=2,
        load_best_model_at_end=True,
        metric_for_best_model="eval_loss",
        restore_callback_states_from_checkpoint=True,
        prediction_loss_only=True,
        remove_unused_columns=False,
        logging_strategy="no",
        disable_tqdm=True,
        report_to="none",
    )
    an_epoch = len(train) / (arguments.train_batch_size * arguments.world_size)
    arguments.eval_steps = arguments.save_steps = max(1, math.ceil(math.ceil(an_epoch) / recipe.checks_an_epoch))
    stopping = [EarlyStoppingCallback(recipe.patience)] if recipe.patience else []
    trainer = _Trainer(
        model=network,
        args=arguments,
        train_dataset=train,
        eval_dataset=sorted(dev, key=lengths),
        data_collator=DataCollatorForSeq2Seq(tokenizer),
        callbacks=[_Progress(), *stopping],
    )
    trainer.remove_callback(PrinterCallback)
    if trainer.is_world_process_zero():
        log.info("Training on %s in %s.", arguments.device, "mixed bfloat16" if arguments.bf16 else "float32")
    return trainer


def last_checkpoint(folder: Path) -> str | None:
    """The newest whole one. Trainer writes its state last, so a kill while saving leaves none."""
    for path in sorted(folder.glob("checkpoint-*"), key=lambda path: -int(path.name.partition("-")[2])):
        try:
            json.loads((path / "trainer_state.json").read_text())
        except (OSError, ValueError):
            continue
        return str(path)
    return None
