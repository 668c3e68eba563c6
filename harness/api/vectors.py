"""Training static word vectors."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from harness.core.errors import InputError, listing
from harness.core.files import scratch
from harness.core.options import Options
from harness.data.compounds import read_compounds
from harness.data.corpus import open_corpus, would_read
from harness.data.file_options import FileOptions
from harness.data.manifests import manifests
from harness.data.ratings import RATED_SETS, load_ratings
from harness.data.writing import check_outputs, new_files
from harness.training.word_vectors import Recipe, fit, joined, write_text

_PUBLISHED = ("compositionality", "compositionality-zh")
_FEW_WORDS = 1_000_000
_SUFFIXES = (".bin", ".txt", ".vec")


@dataclass(frozen=True)
class TrainedVectors:
    output: Path
    recipe: Recipe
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


def train_vectors(
    corpus: str | Path | Sequence[str | Path],
    output: str | Path,
    *,
    compounds: str | Path = "compositionality",
    seed: int = 0,
    workers: int = 1,
    options: Mapping[str, Any] | None = None,
    read: Mapping[str, str] | None = None,
    overwrite: bool = False,
) -> TrainedVectors:
    """Train word2vec with each compound joined into one word, as `harness vectors` does."""
    names, target = [str(corpus)] if isinstance(corpus, str | Path) else list(map(str, corpus)), Path(output)
    given = Options(options)
    recipe, field = Recipe.of(given), given.get("field", str, "text")
    given.refuse_unknown()
    _check_output(target, names)
    check_outputs([target], overwrite)
    if workers < 1:
        raise InputError(f"--workers {workers}: must be at least 1")
    phrases, warnings = _compounds(str(compounds), read)
    corpora = [open_corpus(name, field) for name in names]
    with new_files([target], overwrite) as [partial], scratch(partial.parent) as folder:
        model = fit(write_text(corpora, phrases, folder), phrases, recipe, seed, workers)
        model.wv.save_word2vec_format(str(partial), binary=target.suffix.lower() == ".bin")
    counts = {each: int(model.wv.get_vecattr(joined(each), "count")) for each in phrases if joined(each) in model.wv}
    if absent := [phrase for phrase in phrases if phrase not in counts]:
        warnings.append(
            f"no vector for {len(absent):,} of the compounds, which the corpus lacks or has only as a part of another: "
            f"{listing(absent)}"
        )
    if rare := sorted({word for each in counts for word in joined(each).split("_") if word not in model.wv}):
        warnings.append(
            f"no vector for {len(rare):,} of the compounds' words, which are too rare on their own: {listing(rare)}. "
            f"Give more text{', or lower --set min_count' * (recipe.min_count > 1)}"
        )
    if model.corpus_total_words < _FEW_WORDS:
        warnings.append(f"the corpus has fewer than {_FEW_WORDS:,} words, which is too little text for useful vectors")
    counts = {phrase: counts.get(phrase, 0) for phrase in phrases}
    return TrainedVectors(target, recipe, seed, model.corpus_total_words, len(model.wv), counts, warnings)


def _check_output(output: Path, corpora: Sequence[str]) -> None:
    if output.suffix.lower() not in _SUFFIXES:
        raise InputError(
            f"--output {output}: the name must end in .bin for the binary format, or .txt or .vec for text"
        )
    if inside := [name for name in corpora if would_read(name, output)]:
        raise InputError(f"--output {output} would become a part of the corpus {inside[0]}. Choose another folder")


def _compounds(name: str, read: Mapping[str, str] | None) -> tuple[list[str], list[str]]:
    """The distinct compounds of a rated set or of a file, and the reader's warnings."""
    how = FileOptions(read, {"compounds": name}).named("compounds")
    if name in RATED_SETS or any(manifests()[each].has_file(Path(name)) for each in _PUBLISHED):
        items, warnings = load_ratings(name).items, []
    else:
        file = read_compounds(Path(name), how)
        items, warnings = tuple(file.items), list(file.warnings)
    if wordless := [item.input for item in items if not joined(item.input)]:
        raise InputError(f"{name}: {wordless[0]!r} has no letter or digit to look for")
    return list(dict.fromkeys(item.input.replace("_", " ") for item in items)), warnings
