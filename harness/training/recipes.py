"""Named training recipes. --set overrides any field."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from harness.core.errors import InputError
from harness.core.options import Options, is_taken


@dataclass(frozen=True)
class Recipe:
    optimizer: str
    learning_rate: float
    schedule: str
    batch_size: int
    epochs: float
    clip: float
    """The largest gradient norm; 0 for no clipping."""
    checks_an_epoch: int
    patience: int
    """Checks on dev without a lower loss, after which training stops; 0 never stops early."""
    temperatures: tuple[float, ...]
    """The one that does best on dev becomes the checkpoint's default."""
    top_p: float = 0.92
    seed: int = 0
    steps: int | None = None
    """If it is set, training takes this many batches, however many epochs that is."""

    def to_json(self) -> dict[str, Any]:
        """Without the fields that have no effect."""
        unused = ["epochs", "checks_an_epoch"] if self.steps else ["steps"]
        unused += [] if self.temperatures else ["temperatures", "top_p"]
        values = asdict(self) | {"temperatures": list(self.temperatures)}
        return {key: value for key, value in values.items() if key not in unused}


RECIPES = {
    "default": Recipe("adamw", 5e-4, "linear", 32, 2, 0, 2, 2, (1.0, 0.8, 0.6, 0.4)),
    # As in the code of Coil & Shwartz 2023.
    "paper": Recipe("adafactor", 1e-4, "constant", 64, 10, 0, 1, 0, (1.0,)),
}
UNTRAINED_RECIPES = {"default": Recipe("adamw", 1e-3, "linear", 32, 1, 1, 1, 0, (1.0, 0.8, 0.6, 0.4), steps=6000)}
# As in Zhou, Zeng & Bhat 2023.
ENCODER_RECIPES = dict.fromkeys(("default", "paper"), Recipe("adamw", 3e-5, "linear", 16, 3, 1, 1, 0, ()))


def load_recipe(
    name: str, options: Options, seed: int, temperature: float | None = None, recipes: Mapping[str, Recipe] = RECIPES
) -> Recipe:
    """A `temperature`, from the task or from --set, takes the place of the search on dev."""
    if name not in recipes:
        raise InputError(f"unknown recipe {name!r}: choose from {', '.join(recipes)}")
    usual, positive = recipes[name], (1, math.inf)
    if usual.temperatures:  # An encoder samples nothing.
        given = options.get("temperature", float, within=(0, math.inf))
        given = temperature if given is None else given
        top_p = options.get("top_p", float, usual.top_p, within=(0, 1))
        usual = replace(usual, temperatures=usual.temperatures if given is None else (given,), top_p=top_p)
    epochs = options.get("epochs", float, within=(0.001, math.inf))
    steps = None if is_taken(options, "steps") else options.get("steps", int, within=positive)  # A task may own it.
    if epochs and steps:
        raise InputError("--set steps and --set epochs both give the length of the training; keep one")
    checks = options.get("checks_an_epoch", int, within=positive)
    if checks and not epochs and (steps or usual.steps):
        raise InputError("--set checks_an_epoch needs --set epochs. A training of so many steps makes ten checks")
    return replace(
        usual,
        optimizer=options.choice("optimizer", ("adamw", "adafactor"), usual.optimizer),
        learning_rate=options.get("learning_rate", float, usual.learning_rate, within=(0, math.inf)),
        schedule=options.choice("schedule", ("linear", "constant"), usual.schedule),
        batch_size=options.get("batch_size", int, usual.batch_size, within=positive),
        epochs=epochs or usual.epochs,
        steps=None if epochs else steps or usual.steps,
        clip=options.get("clip", float, usual.clip, within=(0, math.inf)),
        checks_an_epoch=checks or usual.checks_an_epoch,
        patience=options.get("patience", int, 0 if steps else usual.patience, within=(0, math.inf)),
        seed=seed,
    )
