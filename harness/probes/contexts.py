"""Words in a corpus: a seeded sample of their sentences, their frequencies and their neighbours, each in one pass.

Each (word, sentence) gets a priority from a hash, and a word keeps its lowest. So the sample is uniform,
holds no sentence twice, and does not depend on the other words, the shards' order or the workers. A smaller
sample is the start of a larger one.
"""

import heapq
import json
import re
import unicodedata
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from itertools import pairwise
from typing import Any

from harness.core.errors import InputError
from harness.core.records import digest
from harness.core.text import HAN, has_chinese, tidy
from harness.data.corpus import Corpus, each_shard
from harness.data.shards import Shard, ShardError
from harness.store.cache import BlobCache

VERSION = 1
MOST_CHARACTERS = 400
NEUTRAL_ZH = "这是{}。"
_VOWEL_SOUND = re.compile(r"(?!uni[^dmn]|us[eu]|ut[ei]|eu|one\b)[aeiou]|hour|hon(est|ou?r)|heir", re.IGNORECASE)
_TOKEN = re.compile(rf"[^\W{HAN}]+|[{HAN}]")
_ASCII_TOKEN = re.compile(r"\w+", re.ASCII)
# A stop ends a sentence unless an initial or a title comes before it, or a small letter after it.
_BOUNDARY = re.compile(r"[.!?](?<!\b[A-Z]\.)(?<!\b(?:Mr|Dr|St)\.)(?<!\bMrs\.)[\"'”’»)]? +(?=[^a-z ])| \. |[。！？\n]")
_LIGATURES = {"œ": "oe", "æ": "ae"}
_WordInPeriod = tuple[str, int | None]


@dataclass(frozen=True)
class Span:
    """Characters `start:end` of a sentence.

    `part` asks for other tokens than those: "outside" is the rest of the sentence, and "summary" is [CLS],
    or a decoder's last token. `period` is the first year of the document's period, in a dated search.
    """

    sentence: str
    start: int
    end: int
    part: str = "inside"
    period: int | None = None

    @property
    def text(self) -> str:
        return self.sentence[self.start : self.end]

    @classmethod
    def neutral(cls, phrase: str, sentence: str | None = None) -> "Span":
        """The phrase in a sentence that says nothing about it, such as "This is an olive oil." (Garcia et al. 2021)."""
        article = "an" if _VOWEL_SOUND.match(phrase) else "a"
        before, after = (sentence or (NEUTRAL_ZH if has_chinese(phrase) else f"This is {article} {{}}.")).split("{}")
        return cls(before + phrase + after, len(before), len(before) + len(phrase))


@dataclass(frozen=True)
class Search:
    """The arguments of `Embedder.contexts`. All but `count` and `words` are a part of the cache's key."""

    count: int
    seed: int = 0
    plural: bool = False
    min_words: int = 5
    date_field: str | None = None
    years: int = 10
    words: tuple[str, ...] = ()


def find_contexts(corpora: Sequence[Corpus], search: Search) -> dict[str, list[Span]]:
    """Up to `count` spans a word (and period). A later corpus fills what the earlier ones leave open."""
    if bad := [word for word in search.words if not tokens(word)]:
        raise InputError(f"{bad[0]!r} has no letter or digit to look for")
    samples = [_sample_corpus(corpus, search) for corpus in corpora]
    spans: dict[str, list[Span]] = {word: [] for word in search.words}
    for word, found in spans.items():
        taken: Counter[int | None] = Counter()
        for sentence, period in dict.fromkeys(pair for sample in samples for pair in sample[word]):
            taken[period] += 1
            if taken[period] <= search.count and (match := pattern(word, search.plural).search(sentence)):
                found.append(Span(sentence, *match.span(), period=period))
    return spans


def _sample_corpus(corpus: Corpus, search: Search) -> dict[str, list[tuple[str, int | None]]]:
    """Each word's (sentence, period) pairs, lowest priority first. A cached larger sample serves too."""

    def sample(words: tuple[str, ...]) -> Iterator[Any]:
        best: dict[str, dict[int | None, list[tuple[int, str]]]] = {word: {} for word in words}
        for heaps in each_shard(corpus, _sample_shard, replace(search, words=words)):
            for (word, period), heap in heaps.items():
                best[word][period] = heapq.nlargest(search.count, {*heap, *best[word].get(period, ())})
        for periods in best.values():
            yield [search.count, [(period, [s for _, s in periods[period]]) for period in sorted(periods, key=str)]]

    signature = digest(VERSION, corpus.hash, asdict(replace(search, count=0, words=())))
    known = _cached("contexts", signature, search.words, sample, lambda value: value[0] >= search.count)
    return {
        word: [(sentence, period) for period, found in known[word][1] for sentence in found[: search.count]]
        for word in search.words
    }


def _sample_shard(shard: Shard, search: Search) -> dict[_WordInPeriod, list[tuple[int, str]]]:
    """For each word and period, a heap of (minus priority, sentence)."""
    index, heaps = PhraseIndex(search.words, search.plural), defaultdict[_WordInPeriod, list[tuple[int, str]]](list)
    salts = {word: int(digest(search.seed, word), 16) for word in search.words}
    matchers = {word: pattern(word, search.plural) for word in search.words}
    for raw, period in _dated(shard, search):
        if len(raw) > MOST_CHARACTERS or len(words := tokens(raw)) < search.min_words:
            continue
        if not (present := index.candidates(words)):
            continue
        sentence = tidy(raw)
        checksum = zlib.crc32(sentence.encode())
        for word in present:
            matcher, mixed = matchers[word], (checksum ^ salts[word]) * 0x9E3779B97F4A7C15 % 2**64
            entry, heap = (-((mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93 % 2**64), sentence), heaps[word, period]
            if (len(heap) < search.count or entry > heap[0]) and matcher.search(sentence) and entry not in heap:
                (heapq.heappush if len(heap) < search.count else heapq.heapreplace)(heap, entry)
    return dict(heaps)


def _dated(shard: Shard, search: Search) -> Iterator[tuple[str, int | None]]:
    for document, date in shard.documents(search.date_field):
        year = re.search(r"(?<!\d)\d{4}(?!\d)", str(date)) if search.date_field else None
        if search.date_field and not year:
            raise ShardError(
                f"{shard.name}: the document {document[:30]!r} has no year in {search.date_field!r} "
                "(see --set date_field=NAME)"
            )
        period = int(year[0]) // search.years * search.years if year else None
        yield from ((sentence, period) for sentence in sentences(document))


def frequencies(corpora: Sequence[Corpus], phrases: Sequence[str], plural: bool) -> dict[str, int]:
    """Each phrase's occurrences in all the corpora, in any case, with a hyphen, and with `plural` in that too."""

    def count(corpus: Corpus, missing: Sequence[str]) -> list[int]:
        counts = sum(
            each_shard(corpus, _count_in_shard, Search(0, plural=plural, words=tuple(missing))), Counter[str]()
        )
        return [counts[phrase] for phrase in missing]

    kind = "frequencies" if plural else "frequencies-as-typed"
    found = [_cached(kind, digest(VERSION, each.hash), phrases, partial(count, each)) for each in corpora]
    return {phrase: sum(counts[phrase] for counts in found) for phrase in phrases}


def _count_in_shard(shard: Shard, search: Search) -> Counter[str]:
    index, counts = PhraseIndex(search.words, search.plural), Counter[str]()
    for document, _ in shard.documents():
        for sentence in sentences(document):
            for phrase in index.candidates(tokens(sentence)):
                counts[phrase] += len(pattern(phrase, search.plural).findall(tidy(sentence)))
    return counts


def neighbours(corpora: Sequence[Corpus], words: Sequence[str]) -> dict[str, tuple[int, list[str]]]:
    """How often each lower-case word occurs, and the distinct words that stand directly before it."""

    def find(missing: Sequence[str]) -> list[tuple[int, list[str]]]:
        counts, before = Counter[str](), defaultdict(set)
        for corpus in corpora:
            for its_counts, pairs in each_shard(corpus, _neighbours_in_shard, frozenset(missing)):
                counts += its_counts
                for word, previous in pairs:
                    before[word].add(previous)
        return [(counts[word], sorted(before[word])) for word in missing]

    return _cached("neighbours", digest(VERSION, [corpus.hash for corpus in corpora]), words, find)


def _neighbours_in_shard(shard: Shard, words: frozenset[str]) -> tuple[Counter[str], set[tuple[str, str]]]:
    counts, before = Counter[str](), set[tuple[str, str]]()
    for document, _ in shard.documents():
        for previous, piece in pairwise(["", *document.lower().split()]):
            if (word := piece.rstrip(".,;:!?)\"'")) in words:
                counts[word] += 1
                before.add((word, previous))
    return counts, {pair for pair in before if pair[1].isalpha()}


def _cached(
    kind: str,
    signature: str,
    words: Sequence[str],
    compute: Callable[[tuple[str, ...]], Iterable[Any]],
    is_enough: Callable[[Any], bool] = lambda _: True,
) -> dict[str, Any]:
    """A JSON value for each word. `compute` gives those of the words for which the cache has none that is enough."""
    with BlobCache(kind, signature) as cache:
        present = sorted(cache.present(words))
        known = dict(zip(present, map(json.loads, cache.get(present)), strict=True))
        if missing := tuple(word for word in dict.fromkeys(words) if word not in known or not is_enough(known[word])):
            known.update(zip(missing, compute(missing), strict=True))
            cache.put((word, json.dumps(known[word]).encode()) for word in missing)
    return known


def sentences(document: str) -> Iterator[str]:
    start = 0
    for boundary in _BOUNDARY.finditer(document):
        yield document[start : boundary.end()].strip()
        start = boundary.end()
    yield document[start:].strip()


def fold(text: str) -> str:
    """Equal for spellings of one word: case, Unicode form and ligatures do not count."""
    if text.isascii():
        return text.lower()
    text = unicodedata.normalize("NFC", text).lower()
    for ligature, letters in _LIGATURES.items():
        text = text.replace(ligature, letters)
    return text


def tokens(text: str) -> list[str]:
    return (_ASCII_TOKEN if text.isascii() else _TOKEN).findall(fold(text))


@cache
def pattern(phrase: str, plural: bool) -> re.Pattern[str]:
    """Matches the phrase as whole words, with a space or a hyphen between them."""
    *others, last = [re.escape(word) for word in re.split(r"[\s-]+", fold(phrase).strip())]
    if plural:
        last = f"(?:{last}(?:e?s)?|{last[:-1]}ies)" if last.endswith("y") else f"{last}(?:e?s)?"
    body = r"(?:\s+|-)".join([*others, last])
    body = re.sub("['’]", "['’]", body)
    for ligature, letters in _LIGATURES.items():
        body = body.replace(letters, f"(?:{letters}|{ligature})")
    letter = rf"[^\W{HAN}]"
    return re.compile(rf"(?<!{letter}){body}(?!{letter})", re.IGNORECASE)


class PhraseIndex:
    """Finds the few phrases, among many, that a text could hold. Only those need their `pattern` tried."""

    def __init__(self, phrases: Iterable[str], plural: bool) -> None:
        self._by_first = defaultdict(list)
        for phrase in phrases:
            first, *others = tokens(phrase)
            forms = {f"{first}s", f"{first}es", f"{first[:-1]}ies"} if plural and not others else set()
            for form in {first, *forms}:
                self._by_first[form].append(phrase)
        self._firsts = set(self._by_first)

    def candidates(self, words: Iterable[str]) -> list[str]:
        """`words` are the text's `tokens`."""
        return [phrase for first in self._firsts.intersection(words) for phrase in self._by_first[first]]
