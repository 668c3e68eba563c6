"""The counter beside its peers: python -m benchmarks.overlap FOLDER_OF_JSON_GZ. Needs igzip, rg and the NCI data."""

import gzip
import json
import random
import shlex
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from isal import igzip

from benchmarks.meaning import outputs
from benchmarks.timing import HARNESS, target, timed
from harness import load_compounds
from harness.data.corpus import open_corpus
from harness.overlap.kernel import scan_shard
from harness.overlap.queries import EXACT, FOLDED, PHRASES, Queries, folded_spellings
from harness.overlap.shares import spans, texts_of
from harness.overlap.wording import loose_ngrams


def make_queries(path: Path) -> list[str]:
    """100,000 3-, 4- and 5-grams: half stand in the corpus, and half have one word replaced."""
    rng, found = random.Random(0), set[str]()
    with gzip.open(path, "rt", encoding="utf-8") as file:
        words = [word for line in file for word in json.loads(line)["text"].split()]
    while len(found) < 100_000:
        at, size = rng.randrange(len(words) - 5), rng.choice((3, 4, 5))
        ngram = words[at : at + size]
        if len(found) % 2:
            ngram[rng.randrange(size)] = rng.choice(words)
        found.add(" ".join(ngram))
    return sorted(found)


def lists_of_a_run() -> list[Queries]:
    """The n-grams of NCI's references and of five published answers to each test compound, and its spellings."""
    items, answers = load_compounds("nci").items, outputs()
    texts = [(item, [text for compound, text in answers if compound == item.input]) for item in items]
    spellings = [query for item in items for query in folded_spellings(item)]
    distinct = texts_of(texts, references=True)
    lists = {EXACT: spans(distinct, False), FOLDED: spellings, PHRASES: loose_ngrams(distinct)}
    return [Queries.of(own, tokens) for tokens, own in lists.items()]


def papers_way(path: Path, queries: list[str]) -> Counter[str]:
    """Python sets, one pass for each n. Unlike the released script, it counts occurrences."""
    counts: Counter[str] = Counter()
    for size in (3, 4, 5):
        wanted = {query for query in queries if query.count(" ") == size - 1}
        with gzip.open(path, "rt", encoding="utf-8") as file:
            for line in file:
                words = json.loads(line)["text"].split()
                ngrams = (" ".join(words[at : at + size]) for at in range(len(words) - size + 1))
                counts.update(ngram for ngram in ngrams if ngram in wanted)
    return counts


def inflate(path: Path) -> None:
    with igzip.open(path, "rb") as file:
        while file.read(2**18):
            pass


def cpu(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def main(folder: Path, scratch: Path) -> None:
    files = sorted(folder.glob("*.json.gz"))
    ngrams = make_queries(files[0])
    (listing := scratch / "ngrams.txt").write_text("\n".join(ngrams), encoding="utf-8")
    shards, queries = open_corpus(folder).shards, Queries.of(ngrams, EXACT)
    scan_shard(shards[0], run := lists_of_a_run())  # This compiles the kernel, or loads it.
    passes = [[cpu(partial(scan_shard, shard, run[:lists]))[0] for lists in (1, 2, 3)] for shard in shards]
    plain, with_compounds, whole = map(sum, zip(*passes, strict=True))
    target("time of a pass with a run's compounds over a plain one", with_compounds / plain, at_most=1.3)
    target("the same with the phrases for the tests of parroting too", whole / plain, at_most=1.3)

    scan_shard(shards[0], [queries])
    pairs = zip(shards, files, strict=True)  # They take turns, so that a machine's changes of speed affect both alike.
    turns = [(*cpu(partial(scan_shard, shard, [queries])), cpu(partial(inflate, path))[0]) for shard, path in pairs]
    seconds, results = sum(turn[0] for turn in turns), [turn[1][0] for turn in turns]
    megabytes, part = sum(result.bytes for result in results) / 1e6, sum(result.bytes for result in results[:3]) / 1e6
    slow_seconds, slow = cpu(lambda: [papers_way(path, ngrams) for path in files[:3]])
    for theirs, ours in zip(slow, results, strict=False):
        assert ours.counts.tolist() == [theirs[ngram] for ngram in ngrams]
    paths = shlex.join(map(str, files))
    pipe = timed("igzip | rg", "bash", "-c", f"set -o pipefail; igzip -dc {paths} | rg -oFf {listing} >{scratch}/hits")
    speeds = {
        "harness": megabytes / seconds,
        "the paper's way": part / slow_seconds,
        "igzip | rg -oF": megabytes / pipe.cpu,
        "inflating alone": megabytes / sum(turn[2] for turn in turns),
    }
    print(*(f"{name}: {speed:.1f} MB of text a CPU second" for name, speed in speeds.items()), sep="\n")
    for name, least in (("the paper's way", 40), ("igzip | rg -oF", 3), ("inflating alone", 0.5)):
        target(f"speed over {name}", speeds["harness"] / speeds[name], at_least=least)

    (large := scratch / "large").mkdir()
    for copy in range(10):  # a gzip member of its own makes each copy a different shard
        for path in files:
            (large / f"{copy}-{path.name}").write_bytes(path.read_bytes() + gzip.compress(b"\n" * copy))
    runs = {}
    for corpus, workers in ((folder, 1), (large, 1), (large, 2)):
        where = ("--workspace", tempfile.mkdtemp(dir=scratch), "--workers", str(workers))
        command = (HARNESS, "overlap", "--ngrams", listing, "--corpus", corpus, *where)
        runs[corpus, workers] = timed(f"whole command, {corpus.name}, {workers} workers", *command)
    target("two workers over one, at ten times the corpus", runs[large, 1].wall / runs[large, 2].wall, at_least=1.7)
    target("peak MB of a worker, at ten times the corpus", runs[large, 1].peak_mb, at_most=500)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(temporary))
