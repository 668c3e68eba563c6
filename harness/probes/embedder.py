"""The engine under every probe: sentences for words, and vectors for spans."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.core.errors import InputError, listing
from harness.core.extras import require
from harness.core.languages import TRANSLATED, unsupported
from harness.core.records import Item, digest
from harness.core.text import counted
from harness.data.corpus import Corpus, open_corpus
from harness.data.ratings import compound_parts
from harness.local.checkpoints import Checkpoint, lossy
from harness.models.names import LOCAL, checkpoint_name, static_file
from harness.probes.contexts import NEUTRAL_ZH, Search, Span, find_contexts, fold, frequencies
from harness.probes.interface import DEFAULT_CORPUS, Probe
from harness.probes.static import StaticEncoder
from harness.store.cache import BlobCache

if TYPE_CHECKING:
    from harness.probes.encoding import Network

VERSION = 1


class Embedder:
    """`model` is a transformers model, or static:FILE for word2vec or GloVe vectors, which have the one layer 0.

    `corpus` is one name or path, or several: later ones fill in for words that earlier ones lack.
    Layer 0 is the embedding layer; negative layers count from the last. `bos` puts a beginning-of-text token
    first where the tokenizer adds none. Nothing is loaded until something is missing from the cache.
    `sentence` is the neutral sentence, with {} for the phrase. A `language` other than en and zh has none of its own.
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
        language: str = "en",
        sentence: str | None = None,
    ) -> None:
        if sentence is not None and (sentence.count("{}") != 1 or not sentence.replace("{}", "").strip()):
            raise InputError(f"--set sentence={sentence}: expected a sentence with one {{}} for the phrase")
        self._encoder: StaticEncoder | ContextualEncoder
        if path := static_file(model):
            self._encoder = StaticEncoder(path)
        else:
            checkpoint = Checkpoint.find(_transformers_name(model), revision)
            self._encoder = ContextualEncoder(checkpoint, special_tokens, bos, device)
        self._names, self._field = [corpus] if isinstance(corpus, str | Path) else list(corpus), field
        self.seed, self.language, self.sentence = seed, language, sentence
        self.name, self.identity = self._encoder.name, self._encoder.identity
        self.contextual = path is None
        """False for static vectors, which do not depend on the sentence."""
        self.short: dict[str, int] = {}
        """Each word for which `contexts` found fewer sentences than asked, with the number found."""
        self.in_neutral_sentences: dict[str, str] = {}
        """Each word for which `contexts` had only a neutral sentence, with that sentence."""
        self.without_vectors: set[str] = set()
        """The words that were asked for, and that the static vectors lack."""
        self.cut_inexactly: set[str] = set()
        """The compounds in which `parts` found a token that straddles the two parts."""

    @cached_property
    def corpora(self) -> list[Corpus]:
        return [open_corpus(name, self._field) for name in self._names]

    @cached_property
    def layers(self) -> range:
        return self._encoder.layers

    def contexts(
        self,
        words: Iterable[str],
        count: int = 30,
        *,
        plural: bool = False,
        min_words: int = 5,
        date_field: str | None = None,
        years: int = 10,
        neutral: bool = False,
    ) -> dict[str, list[Span]]:
        """A seeded sample of up to `count` sentences for each word or phrase, in any case.

        `plural` lets an English phrase end in a regular plural. With `date_field`, it is `count` for each period. With
        `neutral`, a word that the corpus lacks gets a neutral sentence. Static vectors need no sentence: a word or
        phrase gets one span if it has a vector of its own, and none otherwise.
        """
        if isinstance(self._encoder, StaticEncoder):
            entries = {word: self._encoder.entry(word) for word in words}
            self.without_vectors.update(word for word, entry in entries.items() if not entry)
            return {word: [Span(entry, 0, len(entry))] if entry else [] for word, entry in entries.items()}
        plural = plural and self.language == "en"
        search = Search(count, self.seed, plural, min_words, date_field, years, tuple(dict.fromkeys(words)))
        found = find_contexts(self.corpora, search)
        made = {word: self.neutral(word) for word, spans in found.items() if neutral and not spans}
        self.short |= {word: len(spans) for word, spans in found.items() if len(spans) < count and word not in made}
        self.in_neutral_sentences |= {word: span.sentence for word, span in made.items()}
        return found | {word: [span] for word, span in made.items()}

    def neutral(self, phrase: str) -> Span:
        """The phrase in a neutral sentence of the data's language."""
        if not self.sentence and self.language not in TRANSLATED:
            remedy = 'Give one with {} for the phrase, as in --set sentence="Das Wort ist {}."'
            raise unsupported("the neutral sentence exists only in English and Chinese", self.language, remedy)
        return Span.neutral(phrase, self.sentence or (NEUTRAL_ZH if self.language == "zh" else None))

    def parts(self, span: Span, item: Item) -> tuple[Span, Span] | None:
        """The modifier and the head in an occurrence of the item's compound, with no token in common.

        Where a token straddles them, the cut moves to the nearest edge of a token. If a part would lose half of its
        letters by that, as where the whole word is one token, the result is None.
        """
        modifier, head = compound_parts(item, written=True)
        order = 1 if item.input.startswith(modifier) and item.input.endswith(head) else -1
        first, last = map(_letters, (modifier, head)[::order])
        end = cut = next(at for at in range(span.start, span.end) if _letters(span.sentence[span.start : at]) >= first)
        start = span.end - len(span.sentence[cut : span.end].lstrip(" -"))
        if start == cut and isinstance(self._encoder, ContextualEncoder):
            near = set(range(cut - (first - 1) // 2, cut + (last + 1) // 2)) - self._encoder.within_tokens(span)
            if not near:
                return None
            start = end = min(sorted(near), key=lambda at: abs(at - cut))
            self.cut_inexactly.update([item.input] if end != cut else [])
        one, other = replace(span, end=end), replace(span, start=start)
        return (one, other) if order == 1 else (other, one)

    def knows(self, text: str) -> bool:
        """Whether a span of this text has a vector. Only static vectors can lack a word."""
        if isinstance(self._encoder, StaticEncoder) and not self._encoder.rows(text):
            self.without_vectors.add(text)
            return False
        return True

    def frequencies(self, phrases: Iterable[str]) -> dict[str, int]:
        """How often each word or phrase occurs in the corpus, in any case, and in English in a regular plural."""
        return frequencies(self.corpora, list(phrases), self.language == "en")

    def prepare(self, spans: Iterable[Span], layers: Iterable[int] | None = None) -> None:
        """Fill the cache, batch by batch, without holding the vectors in memory."""
        resolved = self._resolve(layers)
        if isinstance(self._encoder, ContextualEncoder):
            self._encoder.prepare(spans, resolved)

    def vectors(self, spans: Sequence[Span], layers: Iterable[int] | None = None, *, or_zeros: bool = False) -> Any:
        """An array [span, layer, dimension] of the mean of each span's tokens. Default: every layer.

        A span that static vectors lack is an error. With `or_zeros` it gets zeros, as long as some span has a vector.
        """
        known = [at for at, span in enumerate(spans) if self.knows(span.text)] if or_zeros else []
        if len(known) in (0, len(spans)):
            return self.sized_vectors(spans, layers)[0]
        found = self.sized_vectors([spans[at] for at in known], layers)[0]
        vectors = np.zeros((len(spans), *found.shape[1:]), found.dtype)
        vectors[known] = found
        return vectors

    def sized_vectors(self, spans: Sequence[Span], layers: Iterable[int] | None = None) -> tuple[Any, Any]:
        """As `vectors`, with each span's number of tokens."""
        return self._encoder.sized_vectors(spans, self._resolve(layers))

    def _resolve(self, layers: Iterable[int] | None) -> list[int]:
        layers = list(self.layers if layers is None else layers)
        if not layers or (bad := [str(n) for n in layers if not -len(self.layers) <= n < len(self.layers)]):
            raise InputError(f"{self.name} has layers 0 to {self.layers[-1]}, not {listing(bad) if layers else 'none'}")
        return [self.layers[layer] for layer in layers]


def _letters(text: str) -> int:
    """It is equal for the spellings that a search takes for one phrase."""
    return len(re.sub(r"[\s-]", "", fold(text)))


def require_extras(probe: Probe, model: str) -> None:
    """Refuse a model without layers, and an install that lacks what the model or the probe needs."""
    if not static_file(model):
        _transformers_name(model)
    if probe.needs_extra:
        require(probe.needs_extra, f"the probe {probe.name}")


def _transformers_name(model: str) -> str:
    need = "a probe reads a model's layers, so it needs a transformers model such as bert-base-uncased, or static:FILE"
    name = checkpoint_name(model, need)
    require("local", "a probe of a transformers model")
    return name


def embedder_warnings(embedder: Embedder) -> list[str]:
    """What was lacking, guessed or made up in all that the embedder has been asked for."""
    warnings = []
    if short := embedder.short:
        absent = [word for word, count in short.items() if not count]
        warnings.append(
            f"fewer sentences than asked for {len(short)} of the words (details.short_of_contexts lists them)"
            + (f"; none for {len(absent)}: {listing(absent)}" if absent else "")
        )
    if made := embedder.in_neutral_sentences:
        cause = "the corpus has no sentence for them" if embedder.corpora else "there is no corpus"
        example = next(iter(made.values()))
        read = counted(len(made), "word or phrase was", "words or phrases were")
        warnings.append(f"{read} read in a neutral sentence, such as “{example}”, because {cause}")
    if inexact := sorted(embedder.cut_inexactly):
        warnings.append(
            f"a token straddles the modifier and the head in {len(inexact):,} of the compounds, so they were cut at "
            f"the nearest edge of a token: {listing(inexact, 5)}"
        )
    if lacking := sorted(embedder.without_vectors):
        warnings.append(f"the file has no vector for {len(lacking):,} of the words and phrases: {listing(lacking)}")
    return [*warnings, *embedder._encoder.warnings()]


@contextmanager
def explaining_missing_words(embedder: Embedder) -> Iterator[None]:
    """If a probe gives up after static vectors lacked words, its message gains what the file does hold."""
    try:
        yield
    except InputError as error:
        if embedder.without_vectors and isinstance(embedder._encoder, StaticEncoder):
            raise InputError(f"{error}. {embedder._encoder.contents()}") from error
        raise


class ContextualEncoder:
    """A transformers model. Its vectors are cached, and it is loaded only for those that are missing."""

    def __init__(self, checkpoint: Checkpoint, special_tokens: bool, bos: bool, device: str | None) -> None:
        self._checkpoint, self._device = checkpoint, device
        self._tokens = {"special_tokens": special_tokens, "bos": bos}
        self.name = f"{LOCAL}:{checkpoint.name}"
        self.identity = {"provider": LOCAL, **checkpoint.identity, **self._tokens}
        self._foreign: set[str] = set()
        """The texts that were asked for and that the tokenizer may have no tokens for."""

    @cached_property
    def layers(self) -> range:
        config = self._checkpoint.config()
        depths = [config[key] for key in ("num_hidden_layers", "n_layer", "n_layers", "num_layers") if key in config]
        depth = depths[0] if depths else self._checkpoint.load("AutoConfig").get_text_config().num_hidden_layers
        return range(1 + depth)

    def prepare(self, spans: Iterable[Span], layers: Sequence[int]) -> None:
        by_key = {_key(span): span for span in spans}
        self._foreign.update(span.text for span in by_key.values() if span.part == "inside" and not span.text.isascii())
        with self._cache() as cache:
            present = sorted(cache.present(by_key))
            heads = dict(zip(present, cache.get(present, first=4 * (2 + len(self.layers))), strict=True))
            held = {key: set(_layers_of(head)) for key, head in heads.items()}
            missing = [key for key in by_key if not held.get(key, set()).issuperset(layers)]
            if missing:
                union = sorted(set(layers).union(*(held.get(key, ()) for key in missing)))
                for batch in self.network.encode([by_key[key] for key in missing], union):
                    cache.put((_key(span), _pack(size, union, vectors)) for span, size, vectors in batch)

    def sized_vectors(self, spans: Sequence[Span], layers: Sequence[int]) -> tuple[Any, Any]:
        vectors, sizes = np.zeros((0, 0, 0), np.float32), np.zeros(len(spans))
        self.prepare(spans, layers)
        with self._cache() as cache:
            for at, span in enumerate(spans):
                [blob] = cache.get([_key(span)])
                held = _layers_of(blob)
                rows = np.frombuffer(blob, np.float32, offset=4 * (2 + len(held))).reshape(len(held), -1)
                if not at:
                    vectors = np.empty((len(spans), len(layers), rows.shape[1]), np.float32)
                vectors[at] = rows[[held.index(layer) for layer in layers]]
                sizes[at] = np.frombuffer(blob, np.int32, 1)[0]
        return vectors, sizes

    def within_tokens(self, span: Span) -> set[int]:
        """The places in the span's sentence at which a cut would go through a token."""
        found = self._tokenizer(span.sentence, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        return {at for start, end in found["offset_mapping"] for at in range(start + 1, end)}

    @cached_property
    def _tokenizer(self) -> Any:
        return self._checkpoint.load("AutoTokenizer")

    def warnings(self) -> list[str]:
        if not (unknown := self._foreign and lossy(self._tokenizer, sorted(self._foreign))):
            return []
        return [
            f"the model has no token for some characters in {len(unknown):,} of the words and phrases, and read them "
            f"as its unknown token: {listing(unknown, 5)}"
        ]

    def _cache(self) -> BlobCache:
        return BlobCache("vectors", digest(VERSION, self.identity))

    @cached_property
    def network(self) -> "Network":
        from harness.probes.encoding import Network

        return Network(self._checkpoint, device=self._device, **self._tokens)


def _key(span: Span) -> str:
    if span.part not in ("inside", "outside", "summary"):
        raise InputError(f"a span's part is inside, outside or summary, not {span.part!r}")
    return f"{span.part} {span.start} {span.end} {span.sentence}"


def _pack(size: int, layers: Sequence[int], vectors: Any) -> bytes:
    """The number of tokens, the number of layers, the layers, then a vector for each."""
    return np.array([size, len(layers), *layers], np.int32).tobytes() + bytes(vectors.astype(np.float32).tobytes())


def _layers_of(blob: bytes) -> list[int]:
    return list(np.frombuffer(blob, np.int32, int(np.frombuffer(blob, np.int32, 2)[1]), 8).tolist())
