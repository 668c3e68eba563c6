"""The cosine on WordSim-353 with as little text as the script of Zhou et al. 2025 reads.

Their script takes 1,000 paragraphs of 21 to 199 words, in lower case and without punctuation. A word gets at most 5
of them, and a pair with a word that never occurs is dropped. This does the same with three samples of a corpus.

    python -m benchmarks.cosine_contexts CORPUS MODEL
"""

import random
import re
import string
import sys
from collections.abc import Sequence

import numpy as np
from scipy.stats import spearmanr

from harness import Embedder, Item, Options, Span, WordConfusion
from harness.core.plugins import load_any_task
from harness.data.corpus import open_corpus

PARAGRAPHS, MOST_CONTEXTS, SAMPLES = 1000, 5, 3


def opening_paragraphs(corpus: str) -> list[list[str]]:
    """The first paragraphs of each of the first shards. As in their script, they come from few articles."""
    samples, unpunctuated = [], str.maketrans("", "", string.punctuation)
    for shard in open_corpus(corpus).shards[:SAMPLES]:
        lines = (line for text, _ in shard.documents() for line in text.splitlines())
        kept = [line.lower().translate(unpunctuated) for line in lines if 20 < len(line.split()) < 200]
        samples.append(kept[:PARAGRAPHS])
    return samples


def measure(paragraphs: Sequence[str], pairs: Sequence[Item], embedder: Embedder) -> str:
    contexts, draws = {}, random.Random(0)
    for word in sorted({word for pair in pairs for word in pair.meta["words"]}):
        found = [Span(text, *match.span()) for text in paragraphs if (match := re.search(rf"\b{word}\b", text))]
        contexts[word] = draws.sample(found, min(len(found), MOST_CONTEXTS))
    vectors = WordConfusion.features(embedder, contexts)
    classifier, means = WordConfusion(vectors), {word: rows.mean(axis=0) for word, rows in vectors.items()}
    rows = []
    for pair in pairs:
        one, other = pair.meta["words"]
        if one in vectors and other in vectors:
            cosine = means[one] @ means[other] / np.linalg.norm(means[one]) / np.linalg.norm(means[other])
            confusion = classifier.probabilities(vectors[one]).mean(axis=0)[classifier.classes.index(other)]
            rows.append((pair.meta["rating"], cosine, confusion))
    ratings, cosines, confusions = np.transpose(rows)
    return (
        f"{len(rows)} pairs, {np.mean([len(each) for each in vectors.values()]):.1f} contexts a word: "
        f"cosine {spearmanr(ratings, cosines)[0]:.3f}, Word Confusion {spearmanr(ratings, confusions)[0]:.3f}"
    )


def main(corpus: str, model: str) -> None:
    pairs = load_any_task("word-similarity", Options()).load("wordsim353", "test").items
    for paragraphs in opening_paragraphs(corpus):
        print(measure(paragraphs, pairs, Embedder(model, [])), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
