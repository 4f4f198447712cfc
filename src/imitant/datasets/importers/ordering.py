"""Put a log's rows in the order in which they happened, each once."""

from dataclasses import replace

import numpy as np
import pandas as pd

from imitant.core.errors import ImitantError
from imitant.core.progress import counted
from imitant.core.timezones import LOCAL, OFFSETS
from imitant.datasets.importers.clocks import find_clock, in_utc, oldest_first
from imitant.datasets.importers.log import FLAGS, Log, Times
from imitant.datasets.importers.settings import DemoSettings

SHORTEST_RUN = 4
"""Episodes whose numbers come back after runs shorter than this were logged in turns."""


def in_order(log: Log, settings: DemoSettings) -> Log:
    if log.times is None:
        return _by_episode(log)
    dated = oldest_first(log.times)
    if dated[0] > dated[-1] and "cut_after" not in log.outcomes:
        log = log.noting("The rows ran from newest to oldest, and were turned round.")
    else:
        dated = np.sort(dated)
    if undated := len(log) - len(dated):
        if settings.missing == "refuse":
            return log
        log = log.noting(f"Dropped {counted(undated, 'row')} without a time.")
    log = log.rows(dated)
    if log.is_trend:
        log = _without_repeats(log)
    assert log.times
    times = in_utc(log.times) if settings.utc else log.times
    clock = find_clock([times], settings.timezone, log.observations.path)
    log = replace(log, times=clock.at(clock.instants(times)) if log.is_trend or settings.timezone else times)
    if clock.basis.source not in (LOCAL, OFFSETS):
        log = log.noting(clock.basis.describe())
    return _by_time(log) if log.is_trend else _by_episode(log)


def _without_repeats(log: Log) -> Log:
    assert log.times
    suspects = np.flatnonzero(pd.Index(log.times.instants).duplicated(keep=False))
    if not suspects.size:
        return log
    rows = np.column_stack([block.values[suspects] for block in log.blocks.values()])
    keys = pd.DataFrame({"time": log.times.instants[suspects], "row": [row.tobytes() for row in rows]})
    repeats = suspects[keys.duplicated().to_numpy()]
    notes = [f"Dropped {counted(len(repeats), 'row')} that repeated another."] * bool(repeats.size)
    return log.rows(np.delete(np.arange(len(log)), repeats)).noting(*notes)


def _by_time(log: Log) -> Log:
    """Rows that share a time and stand in order are steps that were quicker than their timestamps show."""
    assert isinstance(log.times, Times)
    order = np.argsort(log.times.instants, kind="stable")
    if (np.diff(order) == 1).all():
        return log
    if (same := np.flatnonzero(~np.diff(log.times.instants[order]).astype(bool))).size:
        first, second = order[same[0] : same[0] + 2]
        raise ImitantError(
            f"{log.observations.place(first)} and {log.observations.place(second).rpartition(', ')[2]} are both for "
            f"{pd.Timestamp(log.times.local[first])}, and differ. Remove the wrong one. If the clock was set back "
            "then, set demos.timezone; if they are of different runs, name the column that says so with demos.episode."
        )
    return log.rows(order).noting("The rows were sorted by time.")


def _by_episode(log: Log) -> Log:
    """Gather the rows of episodes that were logged in turns. Numbers that come back after whole runs are new ones."""
    for role in ("stream", "episode"):
        if role not in log.outcomes:
            continue
        labels = pd.Series(log.outcomes[role].values[:, 0]).ffill().fillna(-1).to_numpy()
        lasts = np.flatnonzero(np.append(labels[1:] != labels[:-1], True))
        flags = [log.outcomes[flag].values[lasts, 0] > 0 for flag in FLAGS if flag in log.outcomes]
        unfinished = bool(flags) and np.any(flags, axis=0).mean() < 0.5 and np.any(flags)
        in_turns = role == "stream" or len(log) / len(lasts) < SHORTEST_RUN or unfinished
        if in_turns and len(lasts) > len(np.unique(labels)):
            order = np.argsort(pd.factorize(labels)[0], kind="stable")
            return log.rows(order).noting("The episodes were logged in turns, and their rows were gathered.")
        if role == "stream":
            break
    return log
