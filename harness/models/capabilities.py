"""How the harness may treat a model, as the model's class declares it."""

from dataclasses import dataclass

from harness.core.interfaces import Model


@dataclass(frozen=True)
class Capabilities:
    cacheable: bool
    """Its answers are stored under their requests, and are never asked for twice."""
    seeded: bool
    """Each sample gets a seed of its own, and --seed makes another run."""
    follows_prompts: bool
    """It reads what it is asked, so --prompt and --shots apply and it can judge. A baseline does not."""
    chooses_by_likelihood: bool
    """In multiple choice it picks the likeliest option, and writes no letter."""

    @classmethod
    def of(cls, model: Model) -> "Capabilities":
        return cls(
            cacheable=model.stored,
            seeded=model.stored if model.seeded is None else model.seeded,
            follows_prompts=model.stored if model.follows_prompts is None else model.follows_prompts,
            chooses_by_likelihood=model.by_likelihood,
        )
