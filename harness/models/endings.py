"""The tokens of the options that a decoder scores after a prompt."""

from collections.abc import Sequence
from typing import Any

_SAMPLES = (("Q: what is a wood box?\nA:", "box made of wood"), ("问：什么是布鞋？\n答：", "用布做的鞋"))


def split_endings(tokenizer: Any, prompt: str, endings: Sequence[str]) -> list[tuple[list[int], list[int]]]:
    """For each ending, the tokens that are given and those that are scored.

    The prompt, a space and the ending are tokenised as one text, since a tokenizer may put a mark before every
    text. A token that spans the boundary is scored with the ending.
    """
    texts = [prompt, *(f"{prompt} {ending}" for ending in endings)]
    alone, *wholes = tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"]
    marked = list(tokenizer(prompt, verbose=False)["input_ids"])
    before = next((marked[:at] for at in range(len(marked)) if marked[at : at + len(alone)] == alone), [])
    parts = []
    for whole in wholes:
        shared = next((at for at, (a, b) in enumerate(zip(alone, whole, strict=False)) if a != b), len(alone))
        tokens = before + whole
        cut = max(1, min(len(before) + shared, len(tokens) - 1))
        parts.append((tokens[:cut], tokens[cut:]))
    return parts


def splits_like_separate_texts(tokenizer: Any) -> bool:
    """Whether a prompt and an ending get the same tokens apart as together, as they do with GPT-2's tokenizer."""
    return all(
        split_endings(tokenizer, prompt, [ending])
        == [(tokenizer.encode(prompt), tokenizer.encode(f" {ending}", add_special_tokens=False))]
        for prompt, ending in _SAMPLES
    )
