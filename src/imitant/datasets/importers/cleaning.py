"""From a log to demonstrations: order, holes, episode marks, computed rewards, realignment and resampling."""

from dataclasses import replace

import numpy as np
import pandas as pd

from imitant.core.errors import ImitantError
from imitant.core.interface import Interface
from imitant.core.progress import abridged, counted
from imitant.core.timezones import TimeBasis, require_local_time
from imitant.core.timing import clock_changes, pauses, time_gaps
from imitant.core.trajectories import Ending, Trajectories
from imitant.datasets.importers.conforming import conform_actions, conform_observations
from imitant.datasets.importers.end_flags import resolve_end_flags
from imitant.datasets.importers.episode_marks import marks, with_unmarked_ends
from imitant.datasets.importers.false_readings import mask_false_readings
from imitant.datasets.importers.holes import fill_or_drop_holes, with_coverage, without_sparse_points
from imitant.datasets.importers.inference import infer_interface
from imitant.datasets.importers.log import Log, canonical
from imitant.datasets.importers.metadata import ColumnMetadata
from imitant.datasets.importers.ordering import in_order
from imitant.datasets.importers.settings import DemoSettings
from imitant.datasets.importers.state_mapping import map_states


def clean(log: Log, interface: Interface | None, settings: DemoSettings) -> Trajectories:
    """`interface` is the environment's, if there is one."""
    for key in ("resample", "episodes_by"):
        if getattr(settings, key) and log.times is None:
            raise ImitantError(f"demos.{key} needs dates and times. Name their column with demos.timestamp.")
    log = map_states(with_unmarked_ends(resolve_end_flags(in_order(log, settings))), settings)
    log = with_coverage(mask_false_readings(log, settings))
    log, dropped = fill_or_drop_holes(log if interface else without_sparse_points(log, settings), settings)
    metadata = ColumnMetadata(log, settings)
    log = _with_energy_per_step(log, metadata)
    metadata.check(log)
    demos = _trajectories(log, dropped, interface or infer_interface(log, metadata, settings), settings)
    if settings.compute_reward:
        rewards = metadata.rewards(log, demos.starts, settings.compute_reward)
        # A row's power and temperature are the outcome of the action before it, unless rows are shifted.
        following = np.where(demos.breaks, rewards, np.roll(rewards, -1))
        demos = replace(demos, rewards=rewards if settings.realign else following)
    if settings.realign:
        demos = _realign(demos)
    if settings.resample:
        demos = _resample(demos, settings.resample, metadata)
    if settings.episodes_by in ("day", "week"):
        require_local_time(demos)
    if settings.episodes_by:
        demos = _cut_episodes(demos, settings.episodes_by)
    return demos


def _with_energy_per_step(log: Log, metadata: ColumnMetadata) -> Log:
    """A meter on a clock of its own gives the energy of its own interval, and a row needs that of the log's step."""
    blocks, scaled = {}, set()
    for role, block in log.blocks.items():
        factors = np.ones(len(block.labels), block.values.dtype)
        for column, label in enumerate(block.labels):
            is_meter = metadata.interval_energy(label) and (label in metadata.roles or role == "power")
            if is_meter and abs((rate := log.readings_per_step.get(label, 1)) - 1) > 0.1:
                factors[column] = rate
                scaled.add(label)
        if (factors != 1).any():
            blocks[role] = replace(block, values=block.values * factors)
    if not scaled:
        return log
    return log.with_blocks(blocks).noting(f"Scaled {abridged(sorted(scaled))} to the energy of one step of the log.")


def _trajectories(log: Log, dropped: np.ndarray, interface: Interface, settings: DemoSettings) -> Trajectories:
    endings, episodes = marks(log.outcomes, len(log))
    # A log that states its cuts is believed: its timestamps also jump where the clock changed.
    if log.times and "cut_after" not in log.outcomes:
        dropped = dropped | time_gaps(log.times.instants, len(log))
    endings[dropped & (endings == Ending.CONTINUES)] = Ending.CUT
    observations = conform_observations(log.observations, interface)
    actions, notes = conform_actions(log.actions, interface, settings.clip_actions)
    measured = log.outcomes.get("measurements")
    measurements = dict(zip(map(canonical, measured.labels), measured.values.T, strict=True)) if measured else {}
    if "success" in log.outcomes:
        measurements["is_success"] = log.outcomes["success"].values[:, 0].astype(float)
    return Trajectories(
        interface,
        observations,
        actions,
        endings,
        log.outcomes["reward"].values[:, 0].astype(float) if "reward" in log.outcomes else None,
        episodes,
        _final_observations(log, np.flatnonzero(endings), observations),
        log.times.local if log.times else None,
        measurements,
        (*log.notes, *notes),
        log.coverage,
        log.times.basis if log.times else TimeBasis(),
    )


def _final_observations(log: Log, lasts: np.ndarray, observations: np.ndarray) -> np.ndarray | None:
    if not log.following or log.following.observations[:1].size != observations[0].size:
        return None
    places = pd.Index(log.following.rows).get_indexer(lasts)
    finals = log.following.observations[places].reshape(-1, *observations.shape[1:])
    if (places >= 0).all() and np.isfinite(finals).all():
        return finals.astype(observations.dtype)
    finals = finals.astype(np.result_type(observations.dtype, np.float32))
    finals[places < 0] = np.nan
    return None if np.isnan(finals).all() else finals


def _realign(demos: Trajectories) -> Trajectories:
    """Pair each action with the readings and the time of the row above. An episode's first action has none."""
    has_predecessor = ~demos.starts
    if not has_predecessor.any():
        raise ImitantError("demos.realign leaves no steps: every episode has only one row.")
    shifted = replace(
        demos,
        observations=np.roll(demos.observations, 1, axis=0),
        final_observations=None,
        timestamps=None if demos.timestamps is None else np.roll(demos.timestamps, 1),
        measurements={name: np.roll(values, 1) for name, values in demos.measurements.items()},
    )
    kept = shifted.select(has_predecessor)
    note = f"Realigned observations and actions, which dropped {counted(len(demos) - len(kept), 'row')}."
    return replace(kept, notes=(*demos.notes, note))


def _resample(demos: Trajectories, step: str, metadata: ColumnMetadata) -> Trajectories:
    """A mean would mix what came after an action into the observation before it, so rows are picked.

    A column that holds the energy of each row's interval takes in the rows that are passed over.
    """
    energies = {canonical(label): unit for label in metadata.roles if (unit := metadata.interval_energy(label))}
    times, length = np.asarray(demos.timestamps), pd.Timedelta(step)
    slots = pd.DatetimeIndex(times).floor(length).to_numpy()
    set_back = clock_changes(times)[:-1] & (pauses(times) <= 0) & (length <= pd.Timedelta("1h"))
    ends = _episode_ends(demos)
    starts = np.flatnonzero(np.append(True, ends[:-1] | set_back | (slots[1:] != slots[:-1])))
    lasts, gaps = np.append(starts[1:], len(demos)) - 1, time_gaps(times, len(demos))
    # A gap that is shorter than the new step is none any more. Any other cut stays one.
    skips = np.append(np.diff(slots[starts]) > length.to_timedelta64(), False) & time_gaps(slots[starts], len(starts))
    cuts = (skips & demos.breaks[lasts]) | np.logical_or.reduceat(demos.breaks & ~gaps & ~ends, starts)

    def picked(name: str, values: np.ndarray) -> np.ndarray:
        if name not in energies:
            return values[starts]
        # A step takes the rows since the step before it, or for energy that is still to come, those until the next.
        rows, coming = np.arange(len(values)), energies[name].reading == "coming"
        groups = [np.searchsorted(starts, rows, "right" if coming else "left"), np.cumsum(demos.starts)]
        means = pd.Series(values).groupby(groups).transform("mean")
        return np.asarray(means.to_numpy()[starts] * np.median(lasts + 1 - starts), values.dtype)

    observations = demos.observations[starts]
    for column, name in enumerate(demos.interface.observation_names if energies else ()):
        observations[:, column] = picked(name, demos.observations[:, column])
    return replace(
        demos,
        observations=observations,
        actions=demos.actions[starts],
        endings=np.where(ends[lasts], demos.endings[lasts], cuts * Ending.CUT).astype(np.int8),
        rewards=None if demos.rewards is None else np.add.reduceat(demos.rewards, starts),
        episodes=None if demos.episodes is None else demos.episodes[starts],
        final_observations=None,
        timestamps=slots[starts],
        measurements={name: picked(name, values) for name, values in demos.measurements.items()},
        notes=(*demos.notes, f"Resampled {len(demos):,} rows to {len(starts):,} steps of {step}."),
    )


def _episode_ends(demos: Trajectories) -> np.ndarray:
    return np.append(np.diff(demos.episode_numbers) != 0, True)


def _cut_episodes(demos: Trajectories, unit: str) -> Trajectories:
    """An end that the log itself marks keeps its kind."""
    marked = _episode_ends(demos) & (demos.episodes is not None)
    ends = (time_gaps(demos.timestamps, len(demos)) & demos.breaks) | _episode_ends(demos)
    if unit != "gap":
        periods = pd.DatetimeIndex(demos.timestamps).to_period(unit[0].upper())
        ends[:-1] |= periods[1:] != periods[:-1]
    cut = demos.cut_after(ends)
    endings = np.where(ends & ~marked, Ending.TRUNCATED, cut.endings).astype(np.int8)
    return replace(cut, endings=endings, episodes=np.cumsum(ends) - ends)
