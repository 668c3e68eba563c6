"""Loading a frame, against loading the same table as CSV: python -m benchmarks.frames"""

import gc
import tempfile
import time
from pathlib import Path

import pandas as pd

from benchmarks.timing import target
from harness.data.compounds import load_compounds
from harness.tables.memory import Data, as_file

ROWS, ROUNDS = 100_000, 7


def loaded(data: Data) -> tuple[float, str]:
    """The CPU seconds, with the conversion, and the data set's hash."""
    gc.collect()
    start = time.process_time()
    dataset = load_compounds(as_file(data, "data"))
    return time.process_time() - start, dataset.hash


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path, of_csv, of_frame = Path(folder, "data.csv"), [], []
        for turn in range(ROUNDS):  # Each round has other texts, so that the frame's file is written anew.
            rows = [(f"noun{n // 5} head", f"head {turn} that is for noun {n}") for n in range(ROWS)]
            frame = pd.DataFrame(rows, columns=["compound", "paraphrase"])
            frame.to_csv(path, index=False)
            of_csv.append(loaded(path))
            of_frame.append(loaded(frame))
            assert of_csv[-1][1] == of_frame[-1][1]
        print(f"{ROWS:,} rows, best of {ROUNDS}: frame {min(of_frame)[0]:.2f} s CPU, CSV {min(of_csv)[0]:.2f} s CPU")
        target("CPU for the frame over that for the CSV", min(of_frame)[0] / min(of_csv)[0], at_most=1)
