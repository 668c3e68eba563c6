"""Nothing that a model is tested on takes part in its training."""

from pathlib import Path

import pytest

from harness import Options, load_compounds
from harness.core.plugins import load_task
from harness.training.plan import split_data
from tests.helpers import write_csv


def test_test_compounds_stay_out_of_training(shared):
    splits = split_data(load_task("nci", Options()), "nci", 0)
    assert (len(splits.train), len(splits.dev), splits.excluded) == (159, 28, ["share holding"])


@pytest.mark.slow
def test_nothing_leaks_into_examples_or_training(shared):
    nci, test = load_task("nci", Options()), {item.input for item in load_compounds("semeval2013").items}
    splits = split_data(nci, "semeval2013", 0)
    assert len(nci.training_data("semeval2013").items) == 174 - 33
    assert not test & {item.input for item in (*nci.training_data("semeval2013").items, *splits.train, *splits.dev)}
    scan = split_data(load_task("scan", Options()), "jump", 0)
    assert [len(item.references) for item in scan.train if "jump" in item.input] == [1467]
    assert len(scan.dev) == 200


@pytest.mark.parametrize("name", ["examples.csv", "folder/examples.csv", "folder/starter"])
def test_a_file_of_examples_loses_its_test_and_dev_compounds(name):
    test, dev = (load_compounds("starter", split).items[0].input for split in ("test", "dev"))
    own = ["moon spoon", "rain hat", "fog horn"]
    Path("folder").mkdir()
    write_csv(name, [(compound, "a thing") for compound in (test.title(), dev, *own)])
    splits = split_data(load_task("nci", Options({"examples": name})), "starter", 0)
    assert sorted(item.input for item in (*splits.train, *splits.dev)) == sorted(own)
    assert sorted(map(str.lower, splits.excluded)) == sorted([test, dev])
