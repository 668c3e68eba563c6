"""A compound is counted in every case, number and spelling, once, and never across punctuation."""

import gzip
import json
import re
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

import harness
from harness.data.compounds import compound_item
from harness.data.corpus import open_corpus
from harness.data.wordnet import number_forms
from harness.overlap.kernel import scan_shard
from harness.overlap.queries import FOLDED, Queries, folded_spellings
from tests.shards import lines


def occurrences(compound, *documents, escape=False):
    Path("c.jsonl").write_bytes(lines(documents, ensure_ascii=escape))
    queries = Queries.of(folded_spellings(compound_item(compound)), FOLDED)
    return scan_shard(open_corpus("c.jsonl").shards[0], [queries])[0].counts.sum()


def test_number_goes_both_ways():
    pairs = "cat:cats box:boxes city:cities bus:buses wolf:wolves knife:knives potato:potatoes mouse:mice ox:oxen "
    pairs += "woman:women fireman:firemen person:people child:children crisis:crises cactus:cacti die:dice "
    pairs += "criterion:criteria glass:glasses movie:movies stomach:stomachs selfie:selfies tv:tvs café:cafés"
    for one, many in (pair.split(":") for pair in pairs.split()):
        assert many in number_forms(one)
        assert one in number_forms(many)


def test_other_words_are_no_forms():
    pairs = "car:cares news:new pass:pas gas:ga uses:us a:as cafe:caves serves:serf omen:oman base:basis plan:planes"
    for word, other in (pair.split(":") for pair in pairs.split()):
        assert other not in number_forms(word)


HITS = {
    "field mouse": [
        *("Field Mouse", "FIELD MICE", "fields mouse", "field-mouse", "fieldmice", "FieldMouse", "field_mouse"),
        *("field\u2011mouse", "field\u2013mouse", "field\xa0mouse", "field-\nmouse", "fi\xadeld mouse", "ﬁeld mouse"),
        *("a field mouse's", "“field mouse”", "(field mouse).", "x—field mouse—y", "field mouse™", "field mouse¹"),
        *("**field mouse**", "the\u200bfield mouse", "anti-field-mouse", "田鼠field mouse是", "field mouse🐭"),
    ],
    "Field-Mice": ["field mouse"],
    "fieldmouse": ["field mice", "field-mouse", "fieldmice"],
    "selfiestick": ["selfie sticks"],
    "ice cream cone": ["icecream cones", "ice-cream cone"],
    "café table": ["CAFE\u0301 TABLES", "Cafés-table"],
    "baker's dozen": ["Baker\u2019s dozens", "bakers dozen"],
    "Straße bahn": ["STRASSE BAHN"],
    '"moon soup"': ["moon soups"],
    "布鞋": ["他穿着布鞋。", "布 鞋"],
}
MISSES = {
    "field mouse": [
        *("field. Mouse", "field, mouse", "field's mouse", "field—mouse", "field - mouse", "field--mouse"),
        *("field \u2013 mouse", "field/mouse", "field 🐭 mouse", "field mousetrap", "outfield mouse", "mouse field"),
        *("field mouseé", "field mouse2", "field\n- mouse"),
    ],
    "布鞋": ["布。鞋", "布的鞋"],
}


def test_each_kind_of_spelling():
    for expected, cases in ((1, HITS), (0, MISSES)):
        for compound, texts in cases.items():
            assert {text: occurrences(compound, text) for text in texts} == dict.fromkeys(texts, expected)
    assert occurrences("field mouse", "a field", "mouse") == 0
    assert occurrences("sheep fish", "sheep fish sheep-fish sheepfish") == 3


def pattern(modifier, head):
    """The rules as a regular expression, for text without invisible or unspaced characters."""
    hyphen = "[-\u2010-\u2013\u2212]"
    gap = rf"(?:[\s_]*|{hyphen}[\s_]*|[\s_]+{hyphen})"
    return re.compile(rf"(?<![^\W_])(?:{modifier}){gap}(?:{head})(?![^\W_])", re.IGNORECASE)


PIECES = ["field", "Fields", "mouse", "MICE", "field", "mice", " ", " ", "-", "\u2010", "_", "\n", ".", "é", "s", "“"]


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.lists(st.sampled_from(PIECES), min_size=10, max_size=40).map("".join), min_size=1), st.booleans())
def test_the_count_equals_a_regular_expressions(documents, escape):
    expected = sum(len(pattern("fields?", "mouses?|mice").findall(text)) for text in documents)
    assert occurrences("field mouse", *documents, escape=escape) == expected


@pytest.mark.slow
def test_wikipedia(shared):
    corpus = shared / "corpora/enwiki"
    forms = {"living condition": ("livings?", "conditions?"), "woman writer": ("wom[ae]n|womans", "writers?")}
    Path("c.txt").write_text("\n".join(forms))
    texts = [
        json.loads(line)["text"]
        for path in corpus.iterdir()
        for line in gzip.decompress(path.read_bytes()).splitlines()
    ]
    expected = {
        compound: sum(len(pattern(*parts).findall(text)) for text in texts if compound.split()[1] in text.lower())
        for compound, parts in forms.items()
    }
    assert {hit.compound: hit.count for hit in harness.find_novel("c.txt", corpus=corpus).hits} == expected
    assert expected["living condition"] >= 137
