"""What is told about a paraphrase from its words alone."""

import pytest

from harness.data.compounds import compound_item
from harness.metrics.phrases import Phrase


def phrase(text, compound="air filter"):
    return Phrase(compound_item(compound), text)


@pytest.mark.parametrize(
    "written",
    [
        "filter that cleans air",
        "A filter that cleans air.",
        'An "air filter" is a filter that cleans air.',
        "It is the filter that cleans air",
        "Interpretation: a filter that cleans air",
        "air filter: filter that  cleans\nair",
        '"a filter that cleans air"',
    ],
)
def test_the_wrapping_is_dropped(written):
    assert (phrase(written).text, phrase(written).relation) == ("filter that cleans air", "that cleans")


@pytest.mark.parametrize(
    "written", ["I do not think it means a filter that cleans air", "Wrong: a filter that cleans air"]
)
def test_a_negation_is_never_dropped(written):
    assert phrase(written).text == written


@pytest.mark.parametrize(
    ("written", "compound", "empty"),
    [
        ("filter of air", "air filter", True),
        ("Air-filters!", "air filter", True),
        ("a kind of filter that has to do with the air", "air filter", True),
        ("...", "air filter", True),
        ("filter that is related to air", "air filter", True),
        ("filter of air (airfilter)", "air filter", True),
        ("airlike filterness", "air filter", True),
        ("filter of aircraft", "air filter", False),
        ("filter for air", "air filter", False),
        ("cake that has fruit", "fruit cake", False),
        ("road to the coast", "coast road", False),
    ],
)
def test_a_phrase_that_only_repeats_the_nouns_is_empty(written, compound, empty):
    assert phrase(written, compound).is_empty == empty


@pytest.mark.parametrize(
    ("written", "is_list"),
    [
        ("dust, clean, engine, air", True),
        ("dust clean engine air pollen", True),
        ("dust, cleaning, engine, and air", True),
        ("filter removing dust engine car pollen mesh intake fan", True),
        ("about, air, between, cleans, filter", True),
        ("air filter particles dust", True),
        ("A household cleaning appliance.", False),
        ("air purification filter", False),
        ("filter cleans air", False),
        ("filter of for in by air", True),
        ("filter designed intended used air", True),
        ("small device removing dust", False),
        ("air clean dust engine filter particles mesh that removes", True),
        ("device removing dust, pollen, and smoke", False),
        ("filter removing dust", False),
        ("device removing fine airborne dust", False),
        ("filter that removes dust, pollen, and smoke", False),
        ("purifier", False),
        ("filter that has something to do with breathing and dust", True),
        ("a device related to dust, car engines and pollen", True),
        ("device associated with cleaning the air of dust, smoke and pollen", False),
        ("filter related to air quality", False),
    ],
)
def test_word_lists(written, is_list):
    assert phrase(written).is_word_list == is_list


@pytest.mark.parametrize(
    ("compound", "written"),
    [
        ("village school", "Small rural educational institution"),
        ("village school", "Small, rural, local school"),
        ("village school", "Rural community's local learning centre"),
        ("drug baron", "Powerful narcotics trafficker"),
        ("drug baron", "Wealthy crime boss controlling illegal narcotics trade"),
        ("washing machine", "Automated clothes cleaning appliance"),
        ("washing machine", "Appliance washes clothes automatically"),
        ("property price", "Real estate market value"),
        ("gene mutation", "Permanent DNA sequence alteration"),
        ("drawing pin", "Thumbtack or push pin"),
        ("coalition force", "Combined allied military troops"),
        ("coalition force", "Allied nations' joint military troops"),
        ("place card", "Card indicating assigned seating"),
        ("sport editor", "Journalist overseeing athletic news coverage"),
        ("water bath", "Temperature-controlled laboratory heating vessel"),
        ("election campaign", "Organized vote-seeking political effort"),
        ("fertility counsellor", "Professional providing reproductive health guidance and support"),
        ("air filter", "Mechanical device that removes fine airborne dust particles"),
    ],
)
def test_a_headline_is_no_word_list(compound, written):
    assert not phrase(written, compound).is_word_list


@pytest.mark.parametrize(
    ("written", "compound", "readings"),
    [
        ("filter for air, or a filter made of air", "air filter", ["filter for air", "filter made of air"]),
        ("filter in air; filters that clean air", "air filter", ["filter in air", "filters that clean air"]),
        ("filter that removes dust or pollen", "air filter", ["filter that removes dust or pollen"]),
    ],
)
def test_readings(written, compound, readings):
    assert phrase(written, compound).readings == readings


def test_other_nouns_can_be_swapped_in():
    assert phrase("Filters that clean the Air in airports").about("dog", "bed") == "bed that clean the dog in airports"
    assert phrase("用布做的鞋", "布鞋").about("陶", "壶") == "用陶做的壶"
