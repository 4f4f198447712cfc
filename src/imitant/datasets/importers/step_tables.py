"""Tables with a row for each step: a folder of them, one wide table, or what Sinergym's CSVLogger writes."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from imitant.core.errors import ImitantError
from imitant.core.files import is_placeholder
from imitant.core.interface import Interface
from imitant.core.progress import abridged
from imitant.core.spaces import width
from imitant.datasets.importers import choice
from imitant.datasets.importers.clocks import apply_basis
from imitant.datasets.importers.episode_marks import marks, without_last_observations
from imitant.datasets.importers.log import IDS, Block, Following, Log, canonical
from imitant.datasets.importers.settings import DemoSettings
from imitant.datasets.importers.tables import TABLE_SUFFIXES, Table, open_tables
from imitant.datasets.importers.timestamps import counts_time, is_time_name, read_times, time_columns
from imitant.datasets.store import read_time_basis, stated_interface


def tables_named(folder: Path, stem: str = "") -> list[Path]:
    """The tables whose names begin with `stem`, in any letter case. Hidden files and Excel's locks are none."""
    tables = (path for path in folder.iterdir() if path.suffix.lower() in TABLE_SUFFIXES and path.is_file())
    return sorted(path for path in tables if path.name.lower().startswith(stem) and path.name[0] not in ".~")


def read_folder(folder: Path, interface: Interface | None, settings: DemoSettings) -> Log:
    stated = stated_interface(folder)
    chosen = settings.exclude or settings.observations
    observations = _only_table(folder, "observation")
    actions = _only_table(folder, "action", observations.has_numbered_header)
    outcomes = [_only_table(folder, "outcome")] if tables_named(folder, "outcome") else []
    roles = [*(role for role in choice.OUTCOME_NAMES if role in DemoSettings.model_fields), "timestamp"]
    if outcomes and not outcomes[0].names and not any(getattr(settings, role) for role in roles):
        raise ImitantError(
            f"{outcomes[0].path} has no header that fits its rows. Name its columns: {', '.join(roles)}."
        )
    tables = [observations, actions, *outcomes]
    log = read_steps(tables, observations, actions, interface or (None if chosen else stated), settings)
    measured = [path for path in tables_named(folder, "measurements") if not is_placeholder(path)]
    if stated and measured and "measurements" not in log.outcomes:
        table = _only_table(folder, "measurement")
        log = log.with_blocks(table.read({"measurements": (table.data_columns(None), float)}, [], "drop")[0])
    following = _final_observations(folder, log) if stated else None
    if stated and log.times and log.times.offsets is None:
        log = replace(log, times=apply_basis(log.times, read_time_basis(folder)))
    if stated and interface:
        # `read_steps` has selected the columns by name, in the order of `interface`.
        keys = [f"{role}_names" for role in ("observation", "action")]
        permuted = [key for key in keys if sorted(getattr(stated, key)) == sorted(getattr(interface, key))]
        stated = replace(stated, **{key: getattr(interface, key) for key in permuted})
    return replace(log, interface=stated, following=following or log.following)


def _final_observations(folder: Path, log: Log) -> Following | None:
    """Those of a folder of ours, if they still fit its rows. One that was not known may be an empty row by now."""
    try:
        table = _only_table(folder, "final_observation")
        columns = table.require(log.observations.labels, "final_observations.csv")
        block = table.read({"final": (columns, float)}, [], "drop")[0]["final"]
    except ImitantError:
        return None
    lasts = np.flatnonzero(marks(log.outcomes, len(log))[0])
    assert block.lines is not None
    places = np.arange(len(lasts)) if len(block.values) == len(lasts) else block.lines.astype(int) - 2
    return Following(lasts[places], block.values) if places.max() < len(lasts) else None


def read_sinergym_episodes(monitors: Sequence[Path], interface: Interface | None, settings: DemoSettings) -> Log:
    """The actions are the actuator values, since `agent_actions.csv` may be in a wrapper's own units.

    Each episode's last step is left out: Sinergym overwrites its action with that of the step that only
    waits for EnergyPlus to end.
    """
    parts: dict[str, list[Block]] = {"observations": [], "simulated_actions": [], "rewards": []}
    for monitor in monitors:
        for stem, blocks in parts.items():
            [table] = open_tables(monitor / f"{stem}.csv")
            columns = list(range(table.width))
            if stem == "observations":
                spare = choice.spare_columns(table, (), settings, None)
                columns = choice.observation_columns(table, spare, interface, settings)
            dtype = float if stem == "rewards" else np.float32
            blocks.append(table.read({stem: (columns, dtype)}, [], settings.missing or "refuse")[0][stem])

    def joined(stem: str, rows: slice = slice(-1)) -> Block:
        values = np.concatenate([block.values[rows] for block in parts[stem]])
        lines = np.concatenate([block.lines[rows] for block in parts[stem] if block.lines is not None])
        path = parts[stem][0].path if len(monitors) == 1 else monitors[0].parents[1] / f"*/monitor/{stem}.csv"
        return replace(parts[stem][0], values=values, lines=lines, path=path)

    lengths = [len(block.values) - 1 for block in parts["rewards"]]
    outcomes = {"reward": joined("rewards"), "episode": Block.of(np.repeat(range(len(lengths)), lengths), monitors[0])}
    following = Following(np.cumsum(lengths) - 1, joined("observations", slice(-2, -1)).values)
    return Log(joined("observations", slice(-2)), joined("simulated_actions"), outcomes, None, following)


def _only_table(folder: Path, stem: str, numbered_header: bool = False) -> Table:
    found = tables_named(folder, stem)
    found = [path for path in found if path.stem.lower() == f"{stem}s"] or found
    if len(found) != 1:
        names = abridged([path.name for path in found]) or "none"
        raise ImitantError(f"{folder} needs one file of {stem}s, such as {stem}s.csv, and has {names}.")
    return open_tables(found[0], numbered_header)[0]


def find_time(table: Table, settings: DemoSettings) -> tuple[list[int], list[int]]:
    """The columns that give a table's time, and any others that only tell the time in another way."""
    claimed = choice.claimed(table, settings)
    allowed = [position for position in range(table.width) if position not in claimed]
    named = table.find(settings.timestamp or "timestamp")
    # A `timestamp` that counts from the start of its episode is no date.
    usable = named in allowed and (not table.holds(named, "number") or counts_time(table, named))
    columns = time_columns(table, named if settings.timestamp or usable else None, allowed)
    clocks = (
        p for p in allowed if p == named or (columns and (is_time_name(table.labels[p]) or table.holds(p, "time")))
    )
    return columns, [position for position in clocks if position not in columns]


def read_steps(
    tables: Sequence[Table], seen: Table, done: Table, interface: Interface | None, settings: DemoSettings
) -> Log:
    """Read the observations from `seen`, the actions from `done`, and the rest from whichever table has it."""
    for name in settings.exclude:
        choice.locate(tables, name, "demos.exclude")
    outcomes = choice.outcome_columns(tables, settings)
    clocks = {table: find_time(table, settings) for table in tables}
    timed = next((table for table in reversed(tables) if clocks[table][0]), None)
    timed = choice.locate(tables, settings.timestamp, "demos.timestamp")[0] if settings.timestamp else timed

    def spare(table: Table, expected: int | None, *more: int) -> list[int]:
        taken = {*more, *clocks[table][0], *clocks[table][1], *(p for t, p in outcomes.values() if t is table)}
        comments = (p for p, label in enumerate(table.labels) if re.fullmatch(choice.COMMENTS, canonical(label)))
        taken |= {position for position in comments if not table.holds(position, "number")}
        return choice.spare_columns(table, taken, settings, expected)

    widths = (width(interface.observation_space), width(interface.action_space)) if interface else (None, None)
    actions = choice.action_columns(done, spare(done, widths[1]), done is seen, interface, settings)
    shared = actions if done is seen else []
    observations = choice.observation_columns(seen, spare(seen, widths[0], *shared), interface, settings)
    choice.require_apart(seen, observations, shared)
    dtype = float if interface and interface.observation_space.dtype != np.float32 else np.float32
    numbers: dict[Table, dict[str, tuple[Sequence[int], type]]] = {table: {} for table in tables}
    numbers[seen]["observations"], numbers[done]["actions"] = (observations, dtype), (actions, float)
    measured = choice.measured_columns(seen, {*observations, *shared}, settings, done.labels * (done is not seen))
    numbers[seen] |= {role: (columns, float) for role, columns in measured.items()}
    if following := choice.next_columns(seen, observations):
        numbers[seen]["next"] = following, dtype
    for role, (table, position) in outcomes.items():
        numbers[table] |= {} if role in IDS else {role: ([position], float)}

    blocks: dict[str, Block] = {}
    times, notes = None, [f"The column {seen.labels[p]} is a second clock, and no input." for p in clocks[seen][1]]
    for table in tables:
        labels = {role: p for role, (owner, p) in outcomes.items() if owner is table and role in IDS}
        clock = clocks[table][0] if table is timed else []
        found, texts = table.read(
            numbers[table], [*labels.values(), *clock], settings.missing or (None if timed else "refuse")
        )
        blocks |= found | {role: _label_block(texts[p], table, p) for role, p in labels.items()}
        if clock:
            parsed = read_times(table, {p: texts[p] for p in clock}, settings.day_first, settings.year)
            times, notes = parsed.times, [*notes, *parsed.notes]
            known = np.where(np.isnat(times.local), np.nan, 0)[:, None]
            blocks["timestamp"] = Block(known, table.path, [table.labels[clock[0]]], True, texts[clock[0]].index.values)
    return without_last_observations(blocks, times).noting(*notes * bool(timed))


def _label_block(cells: pd.Series, table: Table, position: int) -> Block:
    codes = pd.factorize(cells.astype("str").str.strip().str.removesuffix(".0"))[0]
    values = np.where(codes < 0, np.nan, codes)[:, None]
    return Block(values, table.path, [table.labels[position]], True, cells.index.to_numpy())
