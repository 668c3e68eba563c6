"""A small T5 with random weights, whose vocabulary is the words of its training data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from harness.core.errors import InputError
from harness.core.grammar import Pair
from harness.core.options import Options

UNTRAINED = "untrained"
_SPECIAL = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
_HEAD_WIDTH = 32


@dataclass(frozen=True)
class Untrained:
    width: int
    layers: int
    """The encoder has this many, and so has the decoder."""
    dropout: float

    @classmethod
    def of(cls, options: Options) -> Self:
        width = options.get("width", int, 128, within=(_HEAD_WIDTH, 1024))
        if width % _HEAD_WIDTH:
            raise InputError(f"--set width={width}: must be a multiple of {_HEAD_WIDTH}")
        return cls(
            width, options.get("layers", int, 2, within=(1, 12)), options.get("dropout", float, 0.0, within=(0, 0.9))
        )

    @property
    def identity(self) -> dict[str, str]:
        return {"name": UNTRAINED, "revision": f"width={self.width} layers={self.layers} dropout={self.dropout:g}"}

    def build(self, pairs: Sequence[Pair], seed: int) -> tuple[Any, Any]:
        """The network and its tokenizer."""
        from tokenizers import Tokenizer, models, pre_tokenizers, processors
        from transformers import PreTrainedTokenizerFast, T5Config, T5ForConditionalGeneration, set_seed

        words = sorted({word for pair in pairs for text in pair for word in text.split()})
        numbers = {word: at for at, word in enumerate(dict.fromkeys([*_SPECIAL.values(), *words]))}
        inner = Tokenizer(models.WordLevel(numbers, _SPECIAL["unk_token"]))
        inner.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        inner.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", numbers["</s>"])])
        config = T5Config(
            vocab_size=len(numbers),
            d_model=self.width,
            d_ff=2 * self.width,
            d_kv=_HEAD_WIDTH,
            num_heads=self.width // _HEAD_WIDTH,
            num_layers=self.layers,
            dropout_rate=self.dropout,
            decoder_start_token_id=numbers["<pad>"],
        )
        set_seed(seed)
        return T5ForConditionalGeneration(config), PreTrainedTokenizerFast(tokenizer_object=inner, **_SPECIAL)
