"""The commands `train`, `augment` and `vectors`."""

from pathlib import Path
from statistics import median

import harness
from harness.cli.command import NO_PAIRS, Output, Pairs, Positive
from harness.cli.terminal import table


def train(
    task: str,
    model: str,
    output: Path,
    recipe: str = "default",
    data: str | None = None,
    prompt: str | None = None,
    limit: int | None = None,
    augment: str | None = None,
    seed: int = 0,
    options: Pairs = NO_PAIRS,
    read: Pairs = NO_PAIRS,
    overwrite: bool = False,
) -> Output:
    """Fine-tune a model on a task: T5 to write its answers, or an encoder to choose them.

    The model learns from the train split. Its checkpoint and its temperature are chosen on the dev split, never on the
    test split. If the command stops, repeat it to resume. Afterwards, give the folder to `harness run --model`.

    Example:
      harness train --task nci --model t5-base --output t5-nci

    Flags:
      --model MODEL: The model to start from. Give its name on the Hugging Face hub, or its folder. The name untrained
        makes a small transformer with random weights.
      --output DIR: The folder in which to save the trained model.
      --recipe NAME: The training settings to start from. The recipe named default suits the kind of model. For a
        pretrained T5 it trains for up to 2 epochs, and the recipe named paper follows Coil & Shwartz 2023.
      --prompt NAME|FILE: The template that turns an item into the model's input. Give a built-in one or a file. The
        default is bare, which is the item alone.
      --limit N: Train on only N items, which are drawn at random with --seed.
      --augment NAME|FILE: Also train on new pairs. Give a method of `harness augment`, such as lexsym or spansub, or a
        file with the columns input and output.
      --set KEY=VALUE: Change a setting of the recipe or of the task, as in epochs=3 or steps=1000. For an encoder,
        objective may be cross-entropy, contrastive or clcl. You may repeat this option.
    """
    from harness.runs.settings import Settings
    from harness.training.job import train
    from harness.training.new_pairs import Augmentation

    settings = Settings(
        task=task, model=model, data=data, prompt=prompt, limit=limit, seed=seed, options=options, read=read
    )
    card = train(settings, output, recipe, augment, overwrite)
    if not card:  # When several processes train together, only the one that saves the model prints a result.
        return Output({}, "")
    parts = ["\n".join(Augmentation.from_json(card["augmentation"]).sentences())] if "augmentation" in card else []
    kept = "Kept epoch {epoch:.2f} (dev loss {dev_loss:.4f}".format(**card["selected"])
    if card["decoding"]:
        parts.append(f"{kept}), with temperature {card['decoding']['temperature']:g}.")
    else:
        parts.append(f"{kept}, dev accuracy {card['selected']['dev_accuracy']:.1f}).")
    if sweep := card["temperatures"]:
        parts.append(table([list(sweep[0]), *([f"{value:.2f}" for value in row.values()] for row in sweep)]))
    same_data = f" --data {'YOUR_TEST_DATA' if Path(data).is_file() else data}" if data else ""
    parts.append(f"Next: harness run --task {task}{same_data} --model {output}")
    return Output({"output": str(output), **card}, "\n\n".join(parts))


def augment(
    task: str,
    method: str,
    output: Path,
    data: str | None = None,
    test: str | None = None,
    seed: int = 0,
    options: Pairs = NO_PAIRS,
    read: Pairs = NO_PAIRS,
    overwrite: bool = False,
) -> Output:
    """Make new training pairs by recombining the parts of a task's training pairs.

    The method sees only the training data. The command then says how many test items are among the new pairs, because
    a model that is trained on them has seen those items.

    Example:
      harness augment --task scan --data jump --method lexsym --output jump.csv

    Flags:
      --method NAME|FILE: How to make the pairs. lexsym exchanges two words of one type, and spansub replaces a phrase.
        You may also give a plugin's .py file.
      --output FILE: The new .csv or .xlsx file, which gets the columns input and output.
      --data NAME|FILE: The data set whose train split is used, or a file of training pairs. The default is the task's
        own data set.
      --test NAME|FILE: Further test items to look for among the new pairs. A named data set's own are always looked
        for.
      --set KEY=VALUE: Change a setting, such as per_example=4, the most new pairs that are made from one training pair.
        You may repeat this option.
    """
    made = harness.augment(**locals())
    return Output(made.to_json(), "\n".join([*made.summary.sentences(), f"Wrote {output}."]))


def vectors(
    corpus: list[str],
    output: Path,
    compounds: str = "compositionality",
    seed: int = 0,
    workers: Positive = 1,
    options: Pairs = NO_PAIRS,
    read: Pairs = NO_PAIRS,
    overwrite: bool = False,
) -> Output:
    """Train static word vectors in which each compound is one word.

    Ordinary word vectors have "olive" and "oil", but no vector for "olive oil". This command joins each compound in a
    corpus into one word, such as olive_oil, and trains word2vec on the result. Afterwards, give the file to a probe
    as --model static:FILE.

    Example:
      harness vectors --corpus starter-static --compounds starter --set min_count=1 --output starter.bin

    Flags:
      --corpus NAME|PATH: The text to learn from, such as wikitext-103 or a folder of your own. You may repeat this
        option.
      --output FILE: The new file for the vectors. A name that ends in .bin gets word2vec's binary format, and one that
        ends in .txt or .vec gets its text format.
      --compounds NAME|FILE: The compounds to join. Give a set of rated compounds, such as starter, or a list or table
        of your own. The default is the 280 compounds of the compositionality task.
      --workers N: How many threads train. The default is 1. More are faster, but then the same seed no longer gives the
        same vectors.
      --set KEY=VALUE: Change dimensions (100), window (5), min_count (5), epochs (5), or the field that holds the
        corpus's text. You may repeat this option.
    """
    made = harness.train_vectors(**locals())
    from harness.data.ratings import RATED_SETS

    found = [count for count in made.compounds.values() if count]
    lines = [
        f"Wrote {made.vocabulary:,} vectors of {made.recipe.dimensions} dimensions to {output}. They were learnt "
        f"from {made.corpus_words:,} words of text.",
        f"The corpus has {len(found):,} of the {len(made.compounds):,} compounds."
        + (f" Their median number of occurrences is {median(found):,g}." if found else ""),
        f"Next: harness run --task compositionality --model static:{output} --data "
        + (compounds if compounds in RATED_SETS else "RATINGS, where RATINGS is a file of these compounds' ratings"),
    ]
    return Output(made.to_json(), "\n".join(lines))
