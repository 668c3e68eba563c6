"""An encoder that `harness train` has taught to choose among a task's options.

Its network labels every token, and an expression's logits are the mean of its tokens' logits. So transformers loads the
folder as a model for token classification.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from harness.core.errors import InputError, listing
from harness.core.interfaces import Model, ModelSpec
from harness.core.prompts import Template
from harness.core.provenance import Training
from harness.core.records import Item, Reply, Request
from harness.core.text import short
from harness.local import checkpoints
from harness.local.checkpoints import Checkpoint

AUTO_CLASS = "AutoModelForTokenClassification"
_MOST_TOKENS = 512
_TOKENS_AT_ONCE = 320
"""A batch is computed in parts of this size and of nearly one length, which saves most of its padding."""


class Classifier(Model):
    by_likelihood = True
    seeded = follows_prompts = False
    batch_size = 64

    def __init__(self, spec: ModelSpec, checkpoint: Checkpoint) -> None:
        super().__init__(spec)
        self._checkpoint, self._device = checkpoint, spec.options.get("device", str)
        self._batcher = checkpoints.Batcher(self.batch_size)
        self.name = f"hf:{checkpoint.name}"
        self.identity = {"provider": "hf", **checkpoint.identity, "dtype": "float32"}
        card, config = checkpoint.card(), checkpoint.load("AutoConfig")
        self.template, self.seen, self._task = card["prompt"], card["seen"], card["task"]
        self.training_record = Training.of(card)
        self._labels = [config.id2label[at] for at in range(config.num_labels)]
        self._tokenizer = checkpoint.load("AutoTokenizer")
        self._marker = Marker(self._tokenizer, config, card["prompt"])

    def warnings(self, items: Sequence[Item]) -> list[str]:
        return self._marker.warnings(items)

    def load(self) -> None:
        self._network = checkpoints.load_network(self._checkpoint, AUTO_CLASS, self._device, "float32")

    def generate(self, requests: Sequence[Request]) -> list[Reply]:
        if any(set(request.choices) != set(self._labels) for request in requests):
            raise InputError(
                f"{self.name} was trained for {self._task}, and only chooses among {listing(self._labels)}"
            )
        texts = [self._marker.mark(str(request.prompt)) for request in requests]
        compute = partial(classify, self._network, padding=self._tokenizer.pad_token_id or 0)
        best = [at for _, (_, logits) in self._batcher.run(compute, texts) for at in logits.argmax(dim=-1).tolist()]
        return [Reply(self._labels[at], "stop", len(text.ids), 0) for at, text in zip(best, texts, strict=True)]


@dataclass(frozen=True)
class Marked:
    """A text as tokens."""

    ids: Sequence[int]
    span: Sequence[int]
    """The positions of the tokens that are averaged."""
    lacks_expression: bool


class Marker:
    """Finds a prompt's expression among the tokens of its text."""

    def __init__(self, tokenizer: Any, config: Any, template: str) -> None:
        self._tokenizer, self._template = tokenizer, Template.parse("classifier", template)
        self._has_expression = template != input_format(None)
        positions = getattr(config, "max_position_embeddings", _MOST_TOKENS + 2) - 2  # RoBERTa reserves two.
        self._most = min(_MOST_TOKENS, tokenizer.model_max_length, positions)

    def prompt(self, item: Item) -> str:
        return str(self._template.render(item, (), chat=False))

    def mark(self, prompt: str) -> Marked:
        """The expression's first occurrence counts, with any ending. Without one, the whole text is averaged."""
        expression, _, text = prompt.partition("\n") if self._has_expression else ("", "", prompt)
        encoded = self._tokenizer(
            text, truncation=True, max_length=self._most, return_offsets_mapping=True, split_special_tokens=True
        )
        words = r"[\s\-‐–]*".join(map(re.escape, re.split(r"[\s\-]+", expression)))
        stems = (words, re.sub(r"(?<=[a-z]{2})(y|fe?|e)$", "", words)) if expression else ()  # body, bodies
        searches = (re.search(rf"(?<![a-z]){stem}[a-z]*", text, re.IGNORECASE) for stem in stems)
        start, end = next((found.span() for found in searches if found), (0, 0))
        span = [at for at, (first, last) in enumerate(encoded["offset_mapping"]) if first < end and last > start]
        ids = encoded["input_ids"]
        return Marked(ids, span or range(len(ids)), bool(expression) and not span)

    def warnings(self, items: Sequence[Item]) -> list[str]:
        if not (lacking := [short(item.input) for item in items if self.mark(self.prompt(item)).lacks_expression]):
            return []
        return [
            f"in {len(lacking):,} of the items, the expression was not found in the text, or only after {self._most} "
            f"tokens. The whole text is classified instead: {listing(lacking, 3)}"
        ]


def classify(network: Any, texts: Sequence[Marked], padding: int) -> tuple[Any, Any]:
    """Each text's mean vector and its mean logits."""
    import torch

    device, order = next(network.parameters()).device, sorted(range(len(texts)), key=lambda at: -len(texts[at].ids))
    vectors, logits, done = [], [], 0
    while done < len(order):
        width = len(texts[order[done]].ids)
        part = [texts[at] for at in order[done : done + math.ceil(_TOKENS_AT_ONCE / width)]]
        ids, mask = checkpoints.padded([text.ids for text in part], padding, device)
        weights = torch.zeros(len(part), width, 1)
        for row, text in enumerate(part):
            weights[row, list(text.span)] = 1 / len(text.span)
        found = network(input_ids=ids, attention_mask=mask, output_hidden_states=True)
        vectors.append((found.hidden_states[-1] * weights.to(device)).sum(dim=1))
        logits.append((found.logits * weights.to(device)).sum(dim=1))
        done += len(part)
    back = torch.tensor(order).argsort().to(device)
    return torch.cat(vectors)[back], torch.cat(logits)[back]


def input_format(focus: str | None) -> str:
    """The prompt of a classifier: any expression on the first line, and then the text."""
    return f"{{{focus}}}\n{{input}}" if focus else "{input}"
