"""Train word2vec on a corpus in which each compound is one word (Mikolov et al. 2013; Cordeiro et al. 2019)."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from harness.core.arguments import public
from harness.core.errors import InputError, listing
from harness.core.extras import require
from harness.core.options import Options
from harness.core.paths import scratch
from harness.core.progress import progress
from harness.core.records import Dataset
from harness.data.compounds import read_compounds
from harness.data.corpus import Corpus, each_shard, open_corpus, would_read
from harness.data.manifests import manifests
from harness.data.ratings import RATED_SETS, compound_parts, load_ratings
from harness.data.shards import Shard
from harness.probes.contexts import PhraseIndex, fold, pattern, sentences, tokens
from harness.runs.conditions import Conditions
from harness.tables.memory import Data, as_file
from harness.tables.reader import FileOptions
from harness.tables.writing import check_outputs, new_files

_WORD = re.compile(r"\w+")
_PUBLISHED = ("compositionality", "compositionality-zh")
_FEW_WORDS = 1_000_000


@dataclass(frozen=True)
class SkipGram:
    """The settings of skip-gram with negative sampling."""

    dimensions: int
    window: int
    min_count: int
    """A rarer word gets no vector. A compound gets one even if it occurs only once."""
    epochs: int


@dataclass(frozen=True)
class TrainedVectors:
    output: Path
    recipe: SkipGram
    seed: int
    corpus_words: int
    """The length of the text in words, where a joined compound counts as one."""
    vocabulary: int
    """The number of words that have a vector."""
    compounds: Mapping[str, int]
    """How often each compound occurs. One that never does has no vector."""
    warnings: Sequence[str]

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self), "output": str(self.output)}


@public
def train_vectors(
    corpus: str | Path | Sequence[str | Path],
    output: str | Path,
    *,
    compounds: Data = "compositionality",
    seed: int = 0,
    workers: int = 1,
    options: Mapping[str, Any] | None = None,
    read: Mapping[str, str] | None = None,
    overwrite: bool = False,
) -> TrainedVectors:
    """Train word2vec with each compound joined into one word, as `harness vectors` does."""
    require("local", "training word vectors")
    names, target = [str(corpus)] if isinstance(corpus, str | Path) else list(map(str, corpus)), Path(output)
    given = Options(options)
    recipe = SkipGram(
        dimensions=given.get("dimensions", int, 100, within=(2, 1000)),
        window=given.get("window", int, 5, within=(1, 100)),
        min_count=given.get("min_count", int, 5, within=(1, math.inf)),
        epochs=given.get("epochs", int, 5, within=(1, 1000)),
    )
    field, conditions = given.get("field", str, "text"), Conditions.of(given)
    given.refuse_unknown()
    if target.suffix.lower() not in (".bin", ".txt", ".vec"):
        raise InputError(
            f"--output {target}: the name must end in .bin for the binary format, or .txt or .vec for text"
        )
    if inside := [name for name in names if would_read(name, target)]:
        raise InputError(f"--output {target} would become a part of the corpus {inside[0]}. Choose another folder")
    check_outputs([target], overwrite)
    if workers < 1:
        raise InputError(f"--workers {workers}: must be at least 1")
    dataset = conditions.applied_to(_compounds(as_file(compounds, "compounds"), read))
    items = {_joined(item.input): item for item in dataset.items}
    phrases, warnings = list(dict.fromkeys(i.input.replace("_", " ") for i in dataset.items)), list(dataset.warnings)
    corpora = [open_corpus(name, field) for name in names]
    with new_files([target], overwrite) as [partial], scratch(partial.parent) as folder:
        model = _fit(_write_text(corpora, phrases, dataset.language == "en", folder), phrases, recipe, seed, workers)
        model.wv.save_word2vec_format(str(partial), binary=target.suffix.lower() == ".bin")
    counts = {each: int(model.wv.get_vecattr(_joined(each), "count")) for each in phrases if _joined(each) in model.wv}
    if absent := [phrase for phrase in phrases if phrase not in counts]:
        warnings.append(
            f"no vector for {len(absent):,} of the compounds, which the corpus lacks or has only as a part of another: "
            f"{listing(absent)}"
        )
    parts = (part for each in counts for part in compound_parts(items[_joined(each)]))
    if rare := sorted({word for part in parts for word in _joined(part).split("_") if word and word not in model.wv}):
        warnings.append(
            f"no vector for {len(rare):,} of the compounds' words, which are too rare on their own: {listing(rare)}. "
            f"Give more text{', or lower --set min_count' if recipe.min_count > 1 else ''}"
        )
    if model.corpus_total_words < _FEW_WORDS:
        warnings.append(f"the corpus has fewer than {_FEW_WORDS:,} words, which is too little text for useful vectors")
    counts = {phrase: counts.get(phrase, 0) for phrase in phrases}
    return TrainedVectors(target, recipe, seed, model.corpus_total_words, len(model.wv), counts, warnings)


def _compounds(name: str, read: Mapping[str, str] | None) -> Dataset:
    """The compounds of a rated set or of a file."""
    how = FileOptions(read, {"compounds": name}).named("compounds")
    if name in RATED_SETS or any(manifests()[each].has_file(Path(name)) for each in _PUBLISHED):
        return replace(load_ratings(name), warnings=())
    file = read_compounds(Path(name), how)
    if wordless := [item.input for item in file.items if not _joined(item.input)]:
        raise InputError(f"{name}: {wordless[0]!r} has no letter or digit to look for")
    return Dataset(name, "", tuple(file.items), warnings=file.warnings)


def _joined(compound: str) -> str:
    """The one word that stands for a compound, such as olive_oil."""
    return "_".join(_WORD.findall(fold(compound)))


def _write_shard(shard: Shard, shared: tuple[Sequence[str], bool, dict[Shard, Path]]) -> None:
    """One sentence a line, in lower case and without punctuation. Of two compounds that overlap, the longer wins."""
    compounds, plural, targets = shared
    index = PhraseIndex(compounds, plural)
    with targets[shard].open("w", encoding="utf-8") as file:
        for document, _ in shard.documents():
            for sentence in map(fold, sentences(document)):
                for compound in sorted(index.candidates(tokens(sentence)), key=lambda each: (-len(each), each)):
                    sentence = pattern(compound, plural).sub(f" {_joined(compound)} ", sentence)
                if words := _WORD.findall(sentence):
                    file.write(" ".join(words) + "\n")


def _write_text(corpora: Sequence[Corpus], compounds: Sequence[str], plural: bool, folder: Path) -> Path:
    """The training text. The shards stand in the order of their content, so the files' names do not matter."""
    shards = sorted({shard for corpus in corpora for shard in corpus.shards}, key=lambda shard: shard.fingerprint)
    targets = {shard: folder / f"{at}.txt" for at, shard in enumerate(shards)}
    for corpus in corpora:
        list(each_shard(corpus, _write_shard, (compounds, plural, targets)))
    with (text := folder / "text.txt").open("wb") as file:
        for part in targets.values():
            file.write(part.read_bytes())
            part.unlink()
    return text


def _fit(text: Path, compounds: Sequence[str], recipe: SkipGram, seed: int, workers: int) -> Any:
    """A trained gensim Word2Vec. With one worker, the same text and seed give the same vectors."""
    from gensim.models import Word2Vec
    from gensim.models.callbacks import CallbackAny2Vec
    from gensim.utils import RULE_DEFAULT, RULE_KEEP

    kept = set(map(_joined, compounds))
    model = Word2Vec(
        vector_size=recipe.dimensions,
        window=recipe.window,
        min_count=recipe.min_count,
        sg=1,
        sample=1e-4,
        seed=seed % 2**32,
        workers=workers,
    )
    model.build_vocab(corpus_file=str(text), trim_rule=lambda word, *_: RULE_KEEP if word in kept else RULE_DEFAULT)
    if not model.wv.key_to_index.keys() - kept:
        raise InputError(f"no word occurs {recipe.min_count} times in the corpus. Give more text, or --set min_count=1")
    with progress("training", recipe.epochs, "epoch") as bar:
        counter = CallbackAny2Vec()
        counter.on_epoch_end = lambda _model: bar.update()
        model.train(
            corpus_file=str(text), total_words=model.corpus_total_words, epochs=recipe.epochs, callbacks=[counter]
        )
    return model
