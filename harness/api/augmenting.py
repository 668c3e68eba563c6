"""Making new training pairs."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.core.errors import InputError
from harness.core.options import Options
from harness.core.plugins import load_task
from harness.data.file_options import FileOptions
from harness.data.writing import check_outputs, sheet, write_files
from harness.runner.setup import checked
from harness.training.new_pairs import COLUMNS, NewPairs, PairMaker, test_sets


def augment(
    task: str | Path,
    method: str | Path,
    output: str | Path | None = None,
    *,
    data: str | Path | None = None,
    test: str | Path | None = None,
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
    read: Mapping[str, str] | None = None,
    overwrite: bool = False,
) -> NewPairs:
    """Make new pairs from a task's training data, as `harness augment` does. They are written to `output`, if given."""
    target = Path(output) if output else None
    if target and target.suffix.lower() not in (".csv", ".xlsx"):
        raise InputError(f"--output {target}: the name must end in .csv or .xlsx")
    if target:
        check_outputs([target], overwrite)
    files = FileOptions(read, {"data": data, "test": test, **(options or {})})
    given = Options(options, files.for_path)
    with files.loading():
        loaded, maker = load_task(str(task), given), PairMaker(str(method), given)
        given.refuse_unknown()
        name = str(data or loaded.data)
        train = checked(loaded.load(name, "train") if Path(name).is_file() else loaded.training_data(name))
        tests = test_sets(loaded, name)
        if test and (further := checked(loaded.load(str(test), "test"))) not in tests:
            tests.append(further)
        made = maker.make(loaded, train.items, seed, tests)
    if target:
        write_files({target: sheet(target, COLUMNS, made.pairs, bom=False)}, overwrite)
    return replace(made, warnings=[*train.warnings, *made.warnings], output=target)
