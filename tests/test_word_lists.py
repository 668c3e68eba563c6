"""Telling lists of words from phrases, on the real language model. The texts are model-written."""

import pytest

from harness.data.compounds import compound_item
from harness.metrics.phrases import Phrase, WordLists

LISTS = [
    ("air filter", "dust, clean, engine, air"),
    ("air filter", "dust clean engine air pollen"),
    ("air filter", "dust, cleaning, engine, and air"),
    ("air filter", "filter removing dust engine car pollen mesh intake fan"),
    ("air filter", "about, air, between, cleans, filter"),
    ("air filter", "air filter particles dust"),
    ("air filter", "filter of for in by air"),
    ("air filter", "filter designed intended used air"),
    ("air filter", "air clean dust engine filter particles mesh that removes"),
    ("air filter", "filter that has something to do with breathing and dust"),
    ("air filter", "a device related to dust, car engines and pollen"),
    ("air filter", "filter related to dust"),
    ("air filter", "cleans air removes impurities filter"),
]
PHRASES = [
    ("air filter", "A household cleaning appliance."),
    ("air filter", "air purification filter"),
    ("air filter", "filter cleans air"),
    ("air filter", "small device removing dust"),
    ("air filter", "device removing dust, pollen, and smoke"),
    ("air filter", "filter removing dust"),
    ("air filter", "device removing fine airborne dust"),
    ("air filter", "filter that removes dust, pollen, and smoke"),
    ("air filter", "purifier"),
    ("air filter", "device associated with cleaning the air of dust, smoke and pollen"),
    ("village school", "Small rural educational institution"),
    ("village school", "Small, rural, local school"),
    ("village school", "Rural community's local learning centre"),
    ("drug baron", "Powerful narcotics trafficker"),
    ("drug baron", "Wealthy crime boss controlling illegal narcotics trade"),
    ("washing machine", "Automated clothes cleaning appliance"),
    ("washing machine", "Appliance washes clothes automatically"),
    ("property price", "Real estate market value"),
    ("drawing pin", "Thumbtack or push pin"),
    ("coalition force", "Combined allied military troops"),
    ("coalition force", "Allied nations' joint military troops"),
    ("place card", "Card indicating assigned seating"),
    ("sport editor", "Journalist overseeing athletic news coverage"),
    ("water bath", "Temperature-controlled laboratory heating vessel"),
    ("election campaign", "Organized vote-seeking political effort"),
    ("fertility counsellor", "Professional providing reproductive health guidance and support"),
    ("air filter", "Mechanical device that removes fine airborne dust particles"),
    ("wafer biscuit", "thin, crisp cookie"),
    ("air filter", "filter for air"),
]


@pytest.mark.slow
def test_lists_are_found_and_phrases_and_headlines_are_not():
    phrases = [Phrase(compound_item(compound), text) for compound, text in [*LISTS, *PHRASES]]
    assert WordLists(None).among(phrases) == {phrase.text for phrase in phrases[: len(LISTS)]}
