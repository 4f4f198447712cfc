"""Environment seeds, kept apart by what they are used for."""

import random
from enum import IntEnum
from typing import Any

import numpy as np

# Four ranges of this size fit below 2**31, which every simulator accepts.
_RANGE = 2**29


class Purpose(IntEnum):
    TRAINING = 0
    DEMONSTRATION = 1
    CURVE = 2
    EVALUATION = 3


def episode_seeds(purpose: Purpose, seed: int, count: int) -> list[int]:
    """Distinct seeds that no other purpose can draw. A longer list extends a shorter one."""
    first = int(np.random.SeedSequence([purpose, seed]).generate_state(1)[0])
    return [purpose * _RANGE + (first + index) % _RANGE for index in range(count)]


def seed_global_generators(seed: int) -> None:
    """Seed Python's and NumPy's global generators. Call it only inside a `GlobalGenerators` block."""
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002


class GlobalGenerators:
    """A private state of Python's and NumPy's global generators, from which some environments draw.

    It is in force inside a `with` block, and carries on in the next.
    """

    def __init__(self, seed: int) -> None:
        self.states: tuple[Any, Any] = random.Random(seed).getstate(), np.random.RandomState(seed % 2**32).get_state()

    def __enter__(self) -> None:
        states, self.states = self.states, (random.getstate(), np.random.get_state())  # noqa: NPY002
        random.setstate(states[0])
        np.random.set_state(states[1])  # noqa: NPY002

    def __exit__(self, *exception: object) -> None:
        self.__enter__()
