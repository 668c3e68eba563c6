"""BERTScore F1 (Zhang et al. 2020) as bert-score computes it: no idf, no rescaling, no leading space.

Each distinct text is encoded once, in a batch of texts of its own length, and its vectors are cached.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from harness.core.errors import InputError
from harness.core.extras import require
from harness.core.interfaces import Group, Metric
from harness.core.languages import require_english
from harness.core.options import Options
from harness.core.progress import progress
from harness.core.records import AboutScore
from harness.core.stats import Floats
from harness.local.checkpoints import Batcher, Checkpoint, choose_device, load_network, quiet_transformers
from harness.store.cache import BlobCache

_MODELS = {"en": "roberta-large", "zh": "bert-base-chinese"}
_LAYERS = {"roberta-large": 17, "roberta-base": 10, "bert-base-chinese": 8}
_BATCH_TOKENS = 2048


_CITATION = """
@inproceedings{zhang2020,
  author = {Zhang, Tianyi and Kishore, Varsha and Wu, Felix and Weinberger, Kilian Q. and Artzi, Yoav},
  title = {BERTScore: Evaluating Text Generation with BERT},
  year = {2020},
  booktitle = {International Conference on Learning Representations},
  url = {https://openreview.net/forum?id=SkeHuCVFDr},
}
"""


class BertScore(Metric):
    name = "bertscore"
    about = AboutScore(
        "BERTScore",
        "How similar an answer's word vectors are to those of its closest reference (0 to 100). Even unrelated "
        "phrases score high, so small gaps matter.",
        _CITATION,
        "BERTScore F1[@zhang2020] with {0}",
    )
    tolerance = 1e-5

    def __init__(self, options: Options) -> None:
        require("local", self.name)
        self._model, self.device = options.get("bertscore.model", str), options.get("device", str)
        self._layer = options.get("bertscore.layer", int, within=(1, math.inf))
        if self._model and not self._layer:
            self._layer = _tuned_layer(self._model)  # fail before any request is bought

    @property
    def model(self) -> str:
        if not self._model and self.language not in _MODELS:
            require_english(self.name, self.language, "Name a model for it with --set bertscore.model=NAME")
        return self._model or _MODELS[self.language]

    @property
    def layer(self) -> int:
        return self._layer or _LAYERS[self.model]

    @cached_property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint.find(self.model)

    @cached_property
    def signature(self) -> str:
        return f"bertscore|f1|{self.checkpoint.label}|layer:{self.layer}|idf:no|rescale:no|leading-space:no"

    def pair(self, output: str, reference: str) -> float:
        return float(self._library.score([output], [reference])[2][0])

    @cached_property
    def _library(self) -> Any:
        with quiet_transformers():
            from bert_score import BERTScorer

            scorer = BERTScorer(self.checkpoint.name, self.layer, device=choose_device(self.device))
        scorer._tokenizer.model_max_length = _longest(scorer._tokenizer, scorer._model.config)
        scorer._model.float()  # The library takes the checkpoint's precision, which may be half.
        return scorer

    def matrices(self, groups: Sequence[Group]) -> Iterator[Floats]:
        with BlobCache("bertscore", self.signature) as cache:
            texts = {text.strip() for group in groups for side in group for text in side}
            if missing := sorted(texts - cache.present(texts)):
                self._encode(missing, cache)
            for group in groups:
                outputs, references = (
                    [_unpack(blob) for blob in cache.get([text.strip() for text in side])] for side in group
                )
                yield _f1(outputs, references)

    @cached_property
    def _encoder(self) -> tuple[Any, Any]:
        tokenizer = self.checkpoint.load("AutoTokenizer")
        config = self.checkpoint.load("AutoConfig")
        if config.is_encoder_decoder or self.layer > config.num_hidden_layers:
            raise InputError(f"BERTScore needs an encoder that has a layer {self.layer}, and {self.model} is none")
        config.num_hidden_layers = self.layer  # the layers above are never loaded
        device = choose_device(self.device)  # This small network is never spread over several GPUs.
        return tokenizer, load_network(self.checkpoint, "AutoModel", device, "float32", config=config)

    def _encode(self, texts: list[str], cache: BlobCache) -> None:
        import torch

        tokenizer, network = self._encoder
        longest = _longest(tokenizer, network.config)
        ids = dict(zip(texts, tokenizer(texts, truncation=True, max_length=longest)["input_ids"], strict=True))

        def embed(batch: list[str]) -> Any:
            vectors = network(input_ids=torch.tensor([ids[text] for text in batch], device=network.device))[0]
            return torch.nn.functional.normalize(vectors, dim=-1).cpu().numpy()

        with progress("bertscore", sum(map(len, ids.values())), "token") as bar:
            for batch, vectors in Batcher(_BATCH_TOKENS, pads=False).run(embed, texts, lambda text: len(ids[text])):
                weights = ~np.isin([ids[text] for text in batch], [tokenizer.cls_token_id, tokenizer.sep_token_id])
                cache.put(zip(batch, map(_pack, vectors, weights), strict=True))
                bar.update(weights.size)


def _longest(tokenizer: Any, config: Any) -> int:
    """The most tokens of a text that count. A tokenizer that states no length gives a number too large to use."""
    return int(min(tokenizer.model_max_length, getattr(config, "max_position_embeddings", 512)))


def _tuned_layer(model: str) -> int:
    """The layer that bert-score's authors tuned for this model."""
    short = model.rpartition("/")[2]
    if short in _LAYERS:
        return _LAYERS[short]
    from bert_score.utils import model2layers

    if layer := model2layers.get(model) or model2layers.get(short):
        return int(layer)
    raise InputError(f"no BERTScore layer is known for {model}: give --set bertscore.layer=N")


def _pack(vectors: Any, weights: Any) -> bytes:
    """The token count, then each token's weight and unit vector."""
    rows = np.column_stack([weights.astype(np.float32), vectors])
    return np.float32(len(rows)).tobytes() + rows.tobytes()


def _unpack(blob: bytes) -> Any:
    numbers = np.frombuffer(blob, dtype=np.float32)
    return numbers[1:].reshape(int(numbers[0]), -1)


def _f1(outputs: list[Any], references: list[Any]) -> Floats:
    """Each token takes its closest token in the other text. [CLS] and [SEP] can be taken, but weigh 0."""
    theirs = np.concatenate(references).astype(np.float64)
    starts = np.cumsum([0, *map(len, references[:-1])])
    weights = np.add.reduceat(theirs[:, 0], starts)
    scores = np.zeros((len(outputs), len(references)))
    with np.errstate(divide="ignore", invalid="ignore"):
        for row, ours in enumerate(outputs):
            cosines = ours[:, 1:].astype(np.float64) @ theirs[:, 1:].T
            precision = ours[:, 0] @ np.maximum.reduceat(cosines, starts, axis=1) / ours[:, 0].sum()
            recall = np.add.reduceat(cosines.max(axis=0) * theirs[:, 0], starts) / weights
            scores[row] = 2 * precision * recall / (precision + recall)
    return np.nan_to_num(scores, nan=0.0)
