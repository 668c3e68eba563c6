from pathlib import Path
from typing import Annotated

import typer

from harness.cli import common
from harness.cli.common import Output
from harness.cli.terminal import table


def command(
    task: common.TaskName,
    model: Annotated[
        str,
        typer.Option(
            "--model",
            metavar="MODEL",
            help="The model to start from. Give its name on the Hugging Face hub, or its folder. The name "
            "untrained makes a small transformer with random weights.",
        ),
    ],
    output: Annotated[Path, typer.Option(metavar="DIR", help="The folder in which to save the trained model.")],
    recipe: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="The training settings to start from. The recipe named default suits the kind of model. For a "
            "pretrained T5 it trains for up to 2 epochs, and the recipe named paper follows Coil & Shwartz 2023.",
        ),
    ] = "default",
    data: common.Data = None,
    prompt: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE",
            help="The template that turns an item into the model's input. Give a built-in one or a file. The default "
            "is bare, which is the item alone.",
        ),
    ] = None,
    limit: Annotated[
        int | None, typer.Option(metavar="N", help="Train on only N items, which are drawn at random with --seed.")
    ] = None,
    augment: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE",
            help="Also train on new pairs. Give a method of `harness augment`, such as lexsym or spansub, or a file "
            "with the columns input and output.",
        ),
    ] = None,
    seed: common.Seed = 0,
    options: Annotated[
        list[str] | None,
        common.set_option(
            "Change a setting of the recipe or of the task, as in epochs=3 or steps=1000. For an encoder, "
            "objective may be cross-entropy, contrastive or clcl."
        ),
    ] = None,
    read: common.Read = None,
    overwrite: common.Overwrite = False,
) -> Output:
    """Fine-tune a model on a task: T5 to write its answers, or an encoder to choose them.

    The model learns from the train split. Its checkpoint and its temperature are chosen on the dev split, never on the
    test split. If the command stops, repeat it to resume. Afterwards, give the folder to `harness run --model`.

    Example:
      harness train --task nci --model t5-base --output t5-nci
    """
    from harness.core.options import parse_pairs
    from harness.runner.settings import Settings
    from harness.training.job import train

    values, how = parse_pairs([*(options or ()), *([f"augment={augment}"] if augment else [])]), common.parse_read(read)
    settings = Settings(
        task=task, model=model, data=data, prompt=prompt, limit=limit, seed=seed, options=values, read=how
    )
    card = train(settings, output, recipe, overwrite)
    if not card:  # When several processes train together, only the one that saves the model prints a result.
        return Output({}, "")
    selected, sweep = card.selected, card.temperatures
    same_data = f" --data {'YOUR_TEST_DATA' if Path(data).is_file() else data}" if data else ""
    kept = f"Kept epoch {selected.epoch:.2f} (dev loss {selected.dev_loss:.4f}"
    lines = [
        "\n".join(card.augmentation.sentences()) if card.augmentation else "",
        f"{kept}), with temperature {card.decoding['temperature']:g}."
        if card.decoding
        else f"{kept}, dev accuracy {selected.dev_accuracy:.1f}).",
        table([list(sweep[0]), *([f"{value:.2f}" for value in row.values()] for row in sweep)]) if sweep else "",
        f"Next: harness run --task {task}{same_data} --model {output}",
    ]
    return Output({"output": str(output), **card.to_json()}, "\n\n".join(filter(None, lines)))
