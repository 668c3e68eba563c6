"""A small transformer with random weights, whose vocabulary is the words of its training data.

It has BART's architecture, which learns SCAN in far fewer steps than T5's does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from harness.core.errors import InputError
from harness.core.interfaces import Pair
from harness.core.options import Options
from harness.models.names import UNTRAINED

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
            width, options.get("layers", int, 2, within=(1, 12)), options.get("dropout", float, 0.1, within=(0, 0.9))
        )

    @property
    def identity(self) -> dict[str, str]:
        return {"name": UNTRAINED, "revision": f"width={self.width} layers={self.layers} dropout={self.dropout:g}"}

    def build(self, pairs: Sequence[Pair], seed: int) -> tuple[Any, Any]:
        """The network and its tokenizer."""
        from tokenizers import Tokenizer, models, pre_tokenizers, processors
        from transformers import BartConfig, BartForConditionalGeneration, PreTrainedTokenizerFast, set_seed

        words = sorted({word for pair in pairs for text in pair for word in text.split()})
        numbers = {word: at for at, word in enumerate(dict.fromkeys([*_SPECIAL.values(), *words]))}
        inner = Tokenizer(models.WordLevel(numbers, _SPECIAL["unk_token"]))
        inner.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        inner.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", numbers["</s>"])])
        longest, heads = max(len(text.split()) for pair in pairs for text in pair), self.width // _HEAD_WIDTH
        config = BartConfig(
            vocab_size=len(numbers),
            d_model=self.width,
            encoder_layers=self.layers,
            decoder_layers=self.layers,
            encoder_attention_heads=heads,
            decoder_attention_heads=heads,
            encoder_ffn_dim=2 * self.width,
            decoder_ffn_dim=2 * self.width,
            dropout=self.dropout,
            init_std=0.05,
            max_position_embeddings=max(1024, 4 * longest),
            pad_token_id=numbers["<pad>"],
            eos_token_id=numbers["</s>"],
            decoder_start_token_id=numbers["</s>"],
            bos_token_id=None,
            forced_eos_token_id=None,
        )
        set_seed(seed)
        return BartForConditionalGeneration(config), PreTrainedTokenizerFast(tokenizer_object=inner, **_SPECIAL)
