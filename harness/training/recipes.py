"""Named training recipes. --set overrides any field."""

import math
from dataclasses import dataclass, replace

from harness.core.errors import InputError
from harness.core.options import Options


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


RECIPES = {
    "default": Recipe("adamw", 5e-4, "linear", 32, 2, 0, 2, 2, (1.0, 0.8, 0.6, 0.4)),
    # As in the code of Coil & Shwartz 2023.
    "paper": Recipe("adafactor", 1e-4, "constant", 64, 10, 0, 1, 0, (1.0,)),
}


def load_recipe(name: str, options: Options, seed: int, temperature: float | None = None) -> Recipe:
    """A `temperature`, from the task or from --set, takes the place of the search on dev."""
    if name not in RECIPES:
        raise InputError(f"unknown recipe {name!r}: choose from {', '.join(RECIPES)}")
    usual, positive = RECIPES[name], (1, math.inf)
    given = options.get("temperature", float, within=(0, math.inf))
    temperature = temperature if given is None else given
    return replace(
        usual,
        optimizer=options.choice("optimizer", ("adamw", "adafactor"), usual.optimizer),
        learning_rate=options.get("learning_rate", float, usual.learning_rate, within=(0, math.inf)),
        schedule=options.choice("schedule", ("linear", "constant"), usual.schedule),
        batch_size=options.get("batch_size", int, usual.batch_size, within=positive),
        epochs=options.get("epochs", float, usual.epochs, within=(0.001, math.inf)),
        clip=options.get("clip", float, usual.clip, within=(0, math.inf)),
        checks_an_epoch=options.get("checks_an_epoch", int, usual.checks_an_epoch, within=positive),
        patience=options.get("patience", int, usual.patience, within=(0, math.inf)),
        temperatures=usual.temperatures if temperature is None else (temperature,),
        top_p=options.get("top_p", float, usual.top_p, within=(0, 1)),
        seed=seed,
    )
