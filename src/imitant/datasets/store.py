"""Our own format for demonstrations, a folder of CSV files, which is read without guessing. See docs/formats.md."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
from pyarrow import csv

from imitant.core.errors import ImitantError
from imitant.core.files import atomic_folder, read_json, require_known_version, write_json
from imitant.core.interface import Interface
from imitant.core.spaces import RowSpace, batch_shape, bounds
from imitant.core.timezones import TimeBasis
from imitant.core.timing import time_gaps
from imitant.core.trajectories import Ending, Trajectories

FORMAT_VERSION = 2
_FLAGS = {"terminated": Ending.TERMINATED, "truncated": Ending.TRUNCATED, "cut_after": Ending.CUT}
_OUTCOMES = {"episode": "int64", "reward": "float64", "timestamp": "datetime64[us]"} | dict.fromkeys(_FLAGS, "int8")
_FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r")


def write_demonstrations(demos: Trajectories, folder: Path, env_id: str | None = None) -> None:
    interface = demos.interface
    numbers = None if demos.episodes is None else demos.episode_numbers
    outcomes = {"episode": numbers, "reward": demos.rewards, "timestamp": demos.timestamps}
    outcomes |= {flag: demos.endings == ending for flag, ending in _FLAGS.items()}
    known = {name: column for name, column in outcomes.items() if column is not None}
    finals = demos.observations[:0] if demos.final_observations is None else demos.final_observations
    with atomic_folder(folder) as draft:
        for stem, array, names in (
            ("observations", demos.observations, interface.observation_columns),
            ("actions", demos.actions, interface.action_columns),
            ("final_observations", finals, interface.observation_columns),
        ):
            _write_table(draft / f"{stem}.csv", names, list(array.reshape(len(array), len(names)).T))
        _write_table(draft / "outcomes.csv", list(known), list(known.values()))
        if demos.measurements:
            _write_table(draft / "measurements.csv", list(demos.measurements), list(demos.measurements.values()))
        metadata = {"format_version": FORMAT_VERSION, "environment": env_id, "interface": interface.to_json()}
        if demos.time_basis != TimeBasis():
            metadata["time_basis"] = asdict(demos.time_basis)
        write_json(draft / "metadata.json", metadata | {"measurements": list(demos.measurements)})


def stated_interface(folder: Path) -> Interface | None:
    """The interface in a folder's metadata.json; None if it has no such file of ours."""
    path = folder / "metadata.json"
    content = read_json(path) if path.exists() else {}
    if not isinstance(content, dict) or "format_version" not in content:
        return None
    try:
        require_known_version(path, content["format_version"], FORMAT_VERSION)
        return Interface.from_json(content["interface"])
    except (KeyError, TypeError, ValueError) as error:
        raise ImitantError(f"{path} is damaged ({error!r}). The folder is also valid without it.") from None


def read_time_basis(directory: Path) -> TimeBasis:
    """Read the time basis from the metadata.json of a store. A store that states none has local timestamps."""
    path = directory / "metadata.json"
    try:
        return TimeBasis(**read_json(path).get("time_basis", {}))
    except TypeError as error:
        raise ImitantError(f"{path} has an invalid time_basis ({error}).") from None


def read_store(folder: Path) -> Trajectories:
    """Read a folder exactly as `write_demonstrations` left it, and refuse any other."""
    interface = stated_interface(folder)
    if interface is None:
        raise ImitantError(f"{folder} has no metadata.json of imitant's.")
    space, names = interface.observation_space, interface.observation_columns
    try:
        observations = _read_elements(folder / "observations.csv", names, space)
        actions = _read_elements(folder / "actions.csv", interface.action_columns, interface.action_space)
        # Version 1 left out these two files where it had nothing to put in them.
        outcomes = _read_columns(path, _OUTCOMES) if (path := folder / "outcomes.csv").exists() else {}
        finals = (
            _read_elements(path, names, space, True) if (path := folder / "final_observations.csv").exists() else ()
        )
        if not (np.array_equal(interface.legal(actions), actions) and np.isfinite(outcomes.get("reward", 0)).all()):
            raise ValueError("an action lies outside its space, or a reward is not a number")
        return Trajectories(
            interface,
            observations,
            actions,
            _endings(outcomes, len(actions)),
            outcomes.get("reward"),
            outcomes.get("episode"),
            np.asarray(finals) if len(finals) else None,
            outcomes.get("timestamp"),
            _read_measurements(folder),
            time_basis=read_time_basis(folder),
        )
    except (OSError, ValueError, pyarrow.ArrowException) as error:
        raise ImitantError(f"{folder} is not as imitant wrote it: {error}") from None


def _read_measurements(folder: Path) -> dict[str, np.ndarray]:
    names = read_json(folder / "metadata.json").get("measurements")
    if not names:
        return {}
    columns = _read_columns(folder / "measurements.csv", dict.fromkeys(_headers(names), "float64"))
    if list(columns) != _headers(names):
        raise ValueError("measurements.csv does not have the columns that metadata.json names")
    return dict(zip(names, columns.values(), strict=True))


def _endings(outcomes: Mapping[str, np.ndarray], rows: int) -> np.ndarray:
    if any(len(column) != rows for column in outcomes.values()):
        raise ValueError(f"outcomes.csv does not have a row for each of the {rows:,} actions")
    terminated, truncated, cut = (outcomes.get(flag, np.zeros(rows)) != 0 for flag in _FLAGS)
    last = np.arange(rows) == rows - 1
    ends = last | (outcomes["episode"] != np.roll(outcomes["episode"], -1)) if "episode" in outcomes else False
    # Version 1 did not record cuts. Those that its timestamps show are put back.
    gaps = "cut_after" not in outcomes and time_gaps(outcomes.get("timestamp"), rows)
    return Ending.of(terminated, truncated, ends & ~cut, cut | last | gaps)


def _read_elements(path: Path, names: Sequence[str], space: RowSpace, may_lack: bool = False) -> np.ndarray:
    dtype = np.dtype(space.dtype)
    headers = _headers(names)
    kind = "float32" if dtype == np.float32 else "float64"
    table = _read_table(path, dict.fromkeys(headers, kind))
    if table.column_names != headers:
        raise ValueError(f"{path.name} does not have the columns that metadata.json names")
    values = _as_rows(table, kind)
    if np.isfinite(values).all():
        low, high = bounds(space)
        whole = dtype.kind == "f" or (values % 1 == 0).all()
        if whole and (hasattr(space, "low") or ((low <= values) & (values <= high)).all()):
            return values.astype(dtype, copy=False).reshape(batch_shape(space))
    elif may_lack:
        return values.reshape(batch_shape(space))
    raise ValueError(f"{path.name} has a value that is not in {space}")


def _as_rows(table: pyarrow.Table, kind: str) -> np.ndarray:
    """A batch at a time, which fits the processor's cache, and on as many cores as parsed the file."""
    rows, batches = np.empty(table.shape, kind), table.to_batches()

    def fill(batch: pyarrow.RecordBatch, stop: int) -> None:
        rows[stop - len(batch) : stop] = batch.to_tensor().to_numpy()

    with ThreadPoolExecutor(pyarrow.cpu_count()) as pool:
        list(pool.map(fill, batches, accumulate(map(len, batches))))
    return rows


def _read_columns(path: Path, types: Mapping[str, str]) -> dict[str, np.ndarray]:
    """From Arrow's buffers, since its own conversion to NumPy takes a third of a second to import pandas."""
    table = _read_table(path, types)
    return {
        name: np.frombuffer(column.combine_chunks().buffers()[1] or b"", types[name], len(table)).copy()
        for name, column in zip(table.column_names, table.columns, strict=True)
    }


def _read_table(path: Path, types: Mapping[str, str]) -> pyarrow.Table:
    kinds = {name: pyarrow.from_numpy_dtype(np.dtype(kind)) for name, kind in types.items()}
    table = csv.read_csv(
        path,
        parse_options=csv.ParseOptions(newlines_in_values=any("\n" in name for name in types)),
        convert_options=csv.ConvertOptions(column_types=kinds, null_values=[]),
    )
    if unknown := set(table.column_names) - set(types):
        raise ValueError(f"{path.name} has an unknown column, {min(unknown)!r}")
    return table


def _headers(names: Sequence[str]) -> list[str]:
    """The apostrophe keeps a spreadsheet from running a name as a formula."""
    return ["'" + name if name.startswith(_FORMULA_MARKS) else name for name in names]


def _write_table(path: Path, names: Sequence[str], columns: Sequence[Any]) -> None:
    arrays = [column.astype(np.int8) if column.dtype == bool else column for column in columns]
    quoting = "needed" if any(mark in "".join(names) for mark in ',"\n\r') else "none"
    csv.write_csv(pyarrow.table(arrays, names=_headers(names)), path, csv.WriteOptions(quoting_header=quoting))
