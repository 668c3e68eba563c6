"""The engine under every probe: sentences for words, and vectors for spans, both cached."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from harness.core.errors import InputError, listing
from harness.core.hashing import digest
from harness.data.corpus import Corpus, open_corpus
from harness.models.checkpoints import Checkpoint
from harness.models.names import checkpoint_name
from harness.models.protocols import Encodes
from harness.probes.contexts import Search, Span, find_contexts
from harness.store.cache import BlobCache

VERSION = 1
DEFAULT_CORPUS = "wikitext-103"
NEEDS_LAYERS = "a probe reads a model's layers, so it needs a transformers model such as bert-base-uncased"


class Embedder:
    """`corpus` is one name or path, or several: later ones fill in for words that earlier ones lack.

    Layer 0 is the embedding layer; negative layers count from the last. `bos` puts a beginning-of-text token
    first where the tokenizer adds none. Nothing is loaded until something is missing from the cache.
    """

    def __init__(
        self,
        model: str,
        corpus: str | Path | Sequence[str | Path] = DEFAULT_CORPUS,
        *,
        seed: int = 0,
        special_tokens: bool = True,
        bos: bool = False,
        device: str | None = None,
        field: str = "text",
        revision: str | None = None,
    ) -> None:
        self._checkpoint = Checkpoint.find(checkpoint_name(model, NEEDS_LAYERS), revision)
        self._names = [corpus] if isinstance(corpus, str | Path) else list(corpus)
        self._field, self._device, self._tokens = field, device, {"special_tokens": special_tokens, "bos": bos}
        self.seed = seed
        self.name = f"hf:{self._checkpoint.name}"
        self.identity = {"provider": "hf", **self._checkpoint.identity, **self._tokens}
        self.short: dict[str, int] = {}
        """Each word for which `contexts` found fewer sentences than asked, with the number found."""

    @cached_property
    def corpora(self) -> list[Corpus]:
        return [open_corpus(name, self._field) for name in self._names]

    @cached_property
    def layers(self) -> range:
        config = self._checkpoint.config()
        depths = [config[key] for key in ("num_hidden_layers", "n_layer", "n_layers", "num_layers") if key in config]
        return range(
            1 + (depths[0] if depths else self._checkpoint.load("AutoConfig").get_text_config().num_hidden_layers)
        )

    def contexts(
        self,
        words: Iterable[str],
        count: int = 30,
        *,
        plural: bool = False,
        min_words: int = 5,
        date_field: str | None = None,
        years: int = 10,
    ) -> dict[str, list[Span]]:
        """A seeded sample of up to `count` sentences for each word or phrase, in any case.

        `plural` lets the last word be a regular plural. With `date_field`, it is `count` for each period.
        """
        search = Search(count, self.seed, plural, min_words, date_field, years, tuple(dict.fromkeys(words)))
        found = find_contexts(self.corpora, search)
        self.short |= {word: len(spans) for word, spans in found.items() if len(spans) < count}
        return found

    def prepare(self, spans: Iterable[Span], layers: Iterable[int] | None = None) -> None:
        """Fill the cache, batch by batch, without holding the vectors in memory."""
        wanted, by_key = self._resolve(layers), {_key(span): span for span in spans}
        with self._cache() as cache:
            present = sorted(cache.present(by_key))
            heads = dict(zip(present, cache.get(present, first=4 * (2 + len(self.layers))), strict=True))
            held = {key: set(_layers_of(head)) for key, head in heads.items()}
            missing = [key for key in by_key if not held.get(key, set()).issuperset(wanted)]
            if missing:
                union = sorted(set(wanted).union(*(held.get(key, ()) for key in missing)))
                for batch in self._encoder.encode([by_key[key] for key in missing], union):
                    cache.put((_key(span), _pack(size, union, vectors)) for span, size, vectors in batch)

    def vectors(self, spans: Sequence[Span], layers: Iterable[int] | None = None) -> Any:
        """An array [span, layer, dimension] of the mean of each span's tokens. Default: every layer."""
        return self.sized_vectors(spans, layers)[0]

    def sized_vectors(self, spans: Sequence[Span], layers: Iterable[int] | None = None) -> tuple[Any, Any]:
        """As `vectors`, with each span's number of tokens."""
        wanted, vectors, sizes = self._resolve(layers), np.zeros((0, 0, 0), np.float32), np.zeros(len(spans))
        self.prepare(spans, wanted)
        with self._cache() as cache:
            for at, span in enumerate(spans):
                [blob] = cache.get([_key(span)])
                held = _layers_of(blob)
                rows = np.frombuffer(blob, np.float32, offset=4 * (2 + len(held))).reshape(len(held), -1)
                if not at:
                    vectors = np.empty((len(spans), len(wanted), rows.shape[1]), np.float32)
                vectors[at], sizes[at] = (
                    rows[[held.index(layer) for layer in wanted]],
                    np.frombuffer(blob, np.int32, 1)[0],
                )
        return vectors, sizes

    def _resolve(self, layers: Iterable[int] | None) -> list[int]:
        layers = list(self.layers if layers is None else layers)
        if not layers or (bad := [str(n) for n in layers if not -len(self.layers) <= n < len(self.layers)]):
            raise InputError(f"{self.name} has layers 0 to {self.layers[-1]}, not {listing(bad) if layers else 'none'}")
        return [self.layers[layer] for layer in layers]

    def _cache(self) -> BlobCache:
        return BlobCache("vectors", digest(VERSION, self.identity))

    @cached_property
    def _encoder(self) -> Encodes:
        from harness.probes.encoding import Encoder

        return Encoder(self._checkpoint, device=self._device, **self._tokens)


def _key(span: Span) -> str:
    if span.part not in ("inside", "outside", "summary"):
        raise InputError(f"a span's part is inside, outside or summary, not {span.part!r}")
    return f"{span.part} {span.start} {span.end} {span.sentence}"


def _pack(size: int, layers: Sequence[int], vectors: Any) -> bytes:
    """The number of tokens, the number of layers, the layers, then a vector for each."""
    return np.array([size, len(layers), *layers], np.int32).tobytes() + bytes(vectors.astype(np.float32).tobytes())


def _layers_of(blob: bytes) -> list[int]:
    return list(np.frombuffer(blob, np.int32, int(np.frombuffer(blob, np.int32, 2)[1]), 8).tolist())
