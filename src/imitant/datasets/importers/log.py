"""Steps as a reader found them, before they are cleaned and matched to an environment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from imitant.core.errors import ImitantError
from imitant.core.interface import Interface
from imitant.core.timezones import TimeBasis

MAX_VALUES = 500_000_000
MAX_FILE_BYTES = 8 * 2**30
IDS = ("episode", "stream")
"""The outcomes whose value says which rows belong together."""
FLAGS = ("terminated", "truncated", "done", "cut_after")
"""The outcomes that are true at a row which the next one does not continue."""
READINGS = ("observations", "actions", "power", "temperature", "measurements")
"""The blocks whose columns are measured or commanded values."""


def require_within_limit(path: Path, values: int = 0) -> None:
    if values > MAX_VALUES or (path.is_file() and path.stat().st_size > MAX_FILE_BYTES):
        raise ImitantError(
            f"{path} is past the limit of {MAX_VALUES:,} values or {MAX_FILE_BYTES // 2**30} GB a file. "
            "Use a part of it."
        )


def canonical(name: str) -> str:
    """A column's name without its letter case and spacing."""
    return "_".join(name.lstrip("'").casefold().replace("-", " ").replace("_", " ").split())


def single_if_enough(values: np.ndarray) -> np.ndarray:
    """Single precision takes half the memory, but would wipe out the changes of a reading such as 1.7e9 ± 1."""
    if values.dtype == np.float32 or values.dtype.itemsize < 4 or not values.size:
        return values.astype(np.float32, copy=False)
    with np.errstate(over="ignore", invalid="ignore"):
        single = values.astype(np.float32)
        errors, spans = np.fmax.reduce(np.abs(single - values)), np.fmax.reduce(values) - np.fmin.reduce(values)
    return values.astype(float, copy=False) if (errors > np.where(spans > 0, spans / 1000, 0.5)).any() else single


@dataclass(frozen=True)
class Block:
    """Numeric columns, and where they came from. A missing cell is NaN."""

    values: np.ndarray
    path: Path
    labels: Sequence[str]
    """The name of each column in the file, or its number there."""
    named: bool = False
    lines: np.ndarray | None = None
    """The row of the file that each row came from, where it is not just its position."""
    units: Mapping[str, str] = field(default_factory=dict)
    """By label, what the file gives as a column's unit."""
    states: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """By label, the number that stands for each word of a column of text."""

    def place(self, row: int, column: int | None = None) -> str:
        where = f"{self.path}, row {row + 1 if self.lines is None else self.lines[row]}"
        return where if column is None else f"{where}, column {self.labels[column]}"

    def rows(self, index: np.ndarray) -> Self:
        return replace(self, values=self.values[index], lines=index + 1 if self.lines is None else self.lines[index])

    def columns(self, index: Sequence[int]) -> Self:
        return replace(self, values=self.values[:, index], labels=[self.labels[column] for column in index])

    @classmethod
    def of(cls, array: np.ndarray, path: Path) -> Block:
        """A block from an array of a binary file."""
        if array.ndim == 0 or not array.size or array.dtype.kind not in "biuf":
            raise ImitantError(f"{path} holds an array of shape {array.shape} and type {array.dtype}, not steps.")
        values = array.reshape(len(array), -1)
        return cls(values, path, [str(number + 1) for number in range(values.shape[1])])


@dataclass(frozen=True)
class Times:
    local: np.ndarray
    """What the clock on the wall showed; NaT for an empty cell."""
    offsets: np.ndarray | None = None
    """How far that clock was ahead of UTC, where this is known."""
    basis: TimeBasis = field(default_factory=TimeBasis)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, local=self.local[rows], offsets=None if self.offsets is None else self.offsets[rows])

    @property
    def instants(self) -> np.ndarray:
        """Times that run on evenly through a change of the clock, if the offsets are known."""
        return self.local if self.offsets is None else self.local - self.offsets


class Following(NamedTuple):
    """The observations that came after the actions of some rows."""

    rows: np.ndarray
    observations: np.ndarray


@dataclass(frozen=True)
class Log:
    observations: Block
    actions: Block
    outcomes: dict[str, Block] = field(default_factory=dict)
    """Any of the `IDS` and `FLAGS`, the reward, the power and temperature for a reward, and other measurements."""
    times: Times | None = None
    following: Following | None = None
    interface: Interface | None = None
    """The spaces, where the files state them."""
    notes: tuple[str, ...] = ()
    coverage: tuple[dict[str, Any], ...] = ()
    readings_per_step: Mapping[str, float] = field(default_factory=dict)
    """By label, for a point that was joined from a clock of its own: 0.25 for an hourly one on quarters of an hour."""
    mapped_states: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """By label, the states whose numbers are their meaning. They supersede the readers' numbering."""

    def __post_init__(self) -> None:
        for block in (self.actions, *self.outcomes.values()):
            if len(block.values) != len(self):
                raise ImitantError(
                    f"{self.observations.path} has {len(self):,} rows of data and {block.path} has "
                    f"{len(block.values):,}. Each needs one row per step; look for an empty or extra row, "
                    "or a header made of numbers."
                )

    def __len__(self) -> int:
        return len(self.observations.values)

    @property
    def blocks(self) -> dict[str, Block]:
        return {"observations": self.observations, "actions": self.actions} | self.outcomes

    @property
    def is_trend(self) -> bool:
        """Whether it is one long run in time, as a building's log is, and not a set of marked episodes."""
        return self.times is not None and not self.outcomes.keys() & {*IDS, *FLAGS}

    def with_blocks(self, blocks: Mapping[str, Block], **changes: Any) -> Self:
        rest = self.blocks | dict(blocks)
        return replace(
            self, observations=rest.pop("observations"), actions=rest.pop("actions"), outcomes=rest, **changes
        )

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def rows(self, index: np.ndarray) -> Self:
        """Only these rows, in this order."""
        if np.array_equal(index, np.arange(len(self))):
            return self
        following = None
        if self.following:
            moved = np.full(len(self), -1)
            moved[index] = np.arange(len(index))
            rows = moved[self.following.rows]
            following = Following(rows[rows >= 0], self.following.observations[rows >= 0])
        blocks = {role: block.rows(index) for role, block in self.blocks.items()}
        return self.with_blocks(blocks, times=self.times and self.times[index], following=following)
