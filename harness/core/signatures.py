"""A signature names everything that decides a score. Only scores with equal signatures are compared."""

import re
from dataclasses import dataclass

_MODEL = re.compile(r"(?:\w+:)?([^:@]+)@[0-9a-f]+")
_JUDGE = "judge|model-labelled|"


@dataclass(frozen=True)
class Signature:
    """It is stored and shown as its parts between bars, such as `rouge_l|f1|stem:no|agg:best`.

    The first part is the kind of score. Each further part is a word, or a setting as `key:value`.
    """

    parts: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> "Signature":
        return cls(tuple(text.split("|")))

    @classmethod
    def of_judge(cls, name: str, settings: str, *more: str) -> "Signature":
        return cls.parse(_JUDGE + name).plus(f"settings:{settings}", *more)

    def __str__(self) -> str:
        return "|".join(self.parts)

    def __contains__(self, part: str) -> bool:
        return part in self.parts

    def plus(self, *parts: str) -> "Signature":
        return Signature((*self.parts, *parts))

    @property
    def kind(self) -> str:
        return self.parts[0]

    def get(self, key: str) -> str | None:
        """The value of the last setting that has this key."""
        values = [part.removeprefix(f"{key}:") for part in self.parts if part.startswith(f"{key}:")]
        return values[-1] if values else None

    @property
    def models(self) -> list[str]:
        """The models that a built-in metric names, without their revisions."""
        return [found[1] for found in map(_MODEL.fullmatch, self.parts) if found]

    @property
    def judge(self) -> str:
        """The model or the panel behind a judge's score."""
        return str(self).removeprefix(_JUDGE).partition("|settings:")[0]

    @property
    def judge_settings(self) -> str:
        """All that follows the judge's name. It tells apart two scores that one model gave."""
        return str(self).removeprefix(f"{_JUDGE}{self.judge}|")

    @property
    def counts_unclear_as_no(self) -> bool:
        """Whether this is a stored judge score in which an unclear verdict counts as no."""
        return self.parts[-1] == "unclear:no" or self.parts[-2:] == ("majority", "ties:half")

    @property
    def is_outdated(self) -> bool:
        """Whether it is from version 1 of meaning. Such a score can be read, but never ranks or leads."""
        return self.kind in ("meaning", "entailment", "specificity") and self.parts[1:2] == ("v1",)
