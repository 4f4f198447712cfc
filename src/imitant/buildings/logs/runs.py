"""Run-length encoding of a column."""

import numpy as np


def find_runs(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the start index and the length of each run of equal values."""
    starts = np.flatnonzero(np.append(True, values[1:] != values[:-1])[: len(values)])
    return starts, np.diff(starts, append=len(values))
