"""Build the shipped WordNet table: python scripts/build_wordnet.py NLTK_DATA/corpora/wordnet.zip"""

import gzip
import re
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

from harness.data.wordnet import TABLE

PARTS = {"n": "noun", "v": "verb", "a": "adj", "r": "adv"}


def records(archive: zipfile.ZipFile, name: str) -> list[list[str]]:
    lines = archive.read(f"wordnet/{name}").decode().splitlines()
    return [line.split() for line in lines if not line.startswith(" ")]  # the licence header is indented


def table_lines(archive: zipfile.ZipFile) -> Iterator[str]:
    """Field positions are those of WordNet's wndb(5WN)."""
    for pos, part in PARTS.items():
        lemmas = {
            fields[0]: [re.sub(r"\(\w+\)$", "", word) for word in fields[4 : 4 + 2 * int(fields[3], 16) : 2]]
            for fields in records(archive, f"data.{part}")
        }
        for word, _, senses, *rest in records(archive, f"index.{part}"):
            names = {name for offset in rest[-int(senses) :] for name in lemmas[offset] if "_" not in name}
            yield f"{word}\t{pos}\t{' '.join([senses, *sorted(names)])}"
        # As in nltk, the last line for a form wins.
        for form, bases in {fields[0]: fields[1:] for fields in records(archive, f"{part}.exc")}.items():
            yield f"{form}\t{pos.upper()}\t{' '.join(bases)}"


def build(source: Path) -> bytes:
    with zipfile.ZipFile(source) as archive:
        return "\n".join(sorted(table_lines(archive))).encode("ascii")


if __name__ == "__main__":
    TABLE.write_bytes(gzip.compress(build(Path(sys.argv[1])), mtime=0))
    TABLE.with_name("WORDNET_LICENSE").write_bytes(zipfile.ZipFile(sys.argv[1]).read("wordnet/LICENSE"))
