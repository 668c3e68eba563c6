"""Synonyms, senses, singulars and plurals, from the table of WordNet 3.0 that scripts/build_wordnet.py makes.

The table's sorted lines are `word TAB pos TAB value`. For pos in "nvar" the value is the number of senses
followed by the one-word lemmas of those senses. For pos in "NVAR" it lists an irregular form's bases.
"""

import gzip
import re
from bisect import bisect_left
from collections import defaultdict
from functools import cache
from pathlib import Path

TABLE = Path(__file__).with_name("wordnet-3.0.tsv.gz")

# The detachment rules of WordNet's morphy(7WN), and "ves" for nouns, which nltk adds.
_ENDINGS = {
    "n": "s: ses:s ves:f xes:x zes:z ches:ch shes:sh men:man ies:y",
    "v": "s: ies:y es:e es: ed:e ed: ing:e ing:",
    "a": "er: est: er:e est:e",
    "r": "",
}
_RULES = {pos: [rule.split(":") for rule in rules.split()] for pos, rules in _ENDINGS.items()}

# Each rule has a pattern for the stem, the singular's ending and the plural's. WordNet lists the other plurals.
_PLURAL_RULES = [
    (r".+[^s]", "", "s"),
    (r"..+[sxz]|.+[cs]h|...+o", "", "es"),
    (r".*([^aeiou]|qu)", "y", "ies"),
    (r"..+", "sis", "ses"),
    (r".+l", "f", "ves"),
    (r".*(kni|wi)", "fe", "ves"),
    (r"|wo|...+", "man", "men"),
    (r".*", "person", "people"),
    (r".*", "child", "children"),
    (r".*", "foot", "feet"),
    (r".*", "tooth", "teeth"),
    (r".*", "mouse", "mice"),
    (r"", "die", "dice"),
]


def synonyms(word: str) -> set[str]:
    """The one-word lemmas of nltk's `wordnet.synsets(word)`."""
    return {lemma for pos in _RULES for entry in _entries(word.lower(), pos) for lemma in entry[1:]}


def senses(word: str, pos: str) -> int:
    return sum(int(entry[0]) for entry in _entries(word.lower(), pos))


@cache
def is_common_word(word: str) -> bool:
    """False for a word that WordNet has only with a capital, such as a name."""
    return word in synonyms(word)


@cache
def is_mainly_noun(word: str) -> bool:
    """Without a tagger: a word of three letters or more with as many senses as a noun as in any other role."""
    return len(word) > 2 and senses(word, "n") >= max(1, *(senses(word, pos) for pos in "var"))


@cache
def number_forms(word: str) -> tuple[str, ...]:
    """A lower-case word first, and then its other forms. A single letter has none, since "as" is no plural of "a"."""
    if len(word) < 2:
        return (word,)
    bases = _singulars(word)
    if _is_noun(word) or not any(map(_is_noun, bases)):
        bases.add(word)
    forms = bases.union(*map(_plurals, bases))
    return (word, *sorted(forms - {word}))


def _is_noun(word: str) -> bool:
    """Whether WordNet has a noun that is spelled just so, with underscores between its words."""
    return bool(_lookup(word, "n"))


def _swapped(word: str, old: str, new: str, stems: str) -> set[str]:
    stem = word.removesuffix(old)
    return {stem + new} if word.endswith(old) and re.fullmatch(stems, stem) else set()


def _plurals(word: str) -> set[str]:
    regular = {form for stems, one, many in _PLURAL_RULES for form in _swapped(word, one, many, stems)}
    return regular | set(_irregular_plurals().get(word, ()))


def _singulars(word: str) -> set[str]:
    """Empty if the word is no plural. For a word that WordNet lacks, they are all that the rules allow."""
    listed = set(_lookup(word, "N"))
    if listed == {word}:  # This is how WordNet marks a singular that looks like a plural, such as gas.
        return set()
    guessed = {form for stems, one, many in _PLURAL_RULES for form in _swapped(word, many, one, stems)}
    known = listed | set(filter(_is_noun, guessed))
    return known if known or _is_noun(word) else guessed


@cache
def _irregular_plurals() -> dict[str, list[str]]:
    plurals = defaultdict(list)
    for plural, _, singulars in (line.split("\t") for line in _lines() if "\tN\t" in line):
        for singular in singulars.split():
            plurals[singular].append(plural)
    return plurals


@cache
def _lines() -> list[str]:
    return gzip.decompress(TABLE.read_bytes()).decode("ascii").splitlines()


def _lookup(word: str, pos: str) -> list[str]:
    lines, prefix = _lines(), f"{word}\t{pos}\t"
    at = bisect_left(lines, prefix)
    return lines[at][len(prefix) :].split() if at < len(lines) and lines[at].startswith(prefix) else []


def _entries(word: str, pos: str) -> list[list[str]]:
    regular = (word.removesuffix(old) + new for old, new in _RULES[pos] if word.endswith(old))
    forms = dict.fromkeys([word, *(_lookup(word, pos.upper()) or regular)])
    return [entry for form in forms if (entry := _lookup(form, pos))]
