"""Where a log's episodes end, by what its files say. An end that nothing calls a termination is not made one."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from imitant.core.trajectories import Ending
from imitant.datasets.importers.log import FLAGS, IDS, Block, Following, Log, Times


def marks(outcomes: Mapping[str, Block], rows: int) -> tuple[np.ndarray, np.ndarray | None]:
    """The ending of each row, and its episode if the log marks any."""
    column = {role: np.nan_to_num(block.values[:, 0]) for role, block in outcomes.items()}
    terminated, truncated, done, cut = (column.get(role, np.zeros(rows)) != 0 for role in FLAGS)
    last = np.arange(rows) == rows - 1
    changes, switches = (
        last | (column[role] != np.roll(column[role], -1)) if role in column else np.zeros(rows, bool) for role in IDS
    )
    if "episode" in column:  # The ids outrank a flag that is repeated, or set at a goal.
        terminated, truncated, done = (flag & (changes | switches) for flag in (terminated, truncated, done))
    ends, unexplained = terminated | truncated | done | changes | switches, (done | changes) & ~cut
    if "terminated" in column and "truncated" not in column:
        truncated = unexplained
    flagged = ends.any() if "cut_after" in column else column.keys() & set(FLAGS)
    marked = flagged or column.keys() & set(IDS)
    endings = Ending.of(terminated, truncated, unexplained, cut | last | switches)
    return endings, np.cumsum(ends) - ends if marked else None


def without_last_observations(blocks: dict[str, Block], times: Times | None = None) -> Log:
    """A log of blocks in which each episode may have one more observation than actions, or each row its `next`."""
    seen, done, following = blocks.pop("observations"), blocks.pop("actions"), blocks.pop("next", None)
    steps, extra = len(done.values), len(seen.values) - len(done.values)
    fitting = {role: block for role, block in blocks.items() if len(block.values) == steps}
    lasts = np.flatnonzero(marks(fitting, steps)[0] != Ending.CONTINUES)
    # Where only one file has a header, the extra row may be a header made of numbers.
    if extra == len(lasts) and seen.named == done.named and following is None:
        finals = lasts + np.arange(1, extra + 1)
        rows = np.delete(np.arange(steps + extra), finals)
        blocks = {role: b.rows(rows) if len(b.values) == steps + extra else b for role, b in blocks.items()}
        times = times[rows] if times and len(times.local) > steps else times
        log = Log(seen.rows(rows), done, blocks, times, Following(lasts, seen.values[finals]))
        return log.noting("There is one more observation than actions; the last is taken as where an episode ended.")
    log = Log(seen, done, blocks, times, Following(np.arange(steps), following.values) if following else None)
    idle = np.isnan(done.values).all(axis=1)
    if following or times or lasts[0] == 0 or not np.array_equal(np.flatnonzero(idle), lasts) or idle[lasts - 1].any():
        return log
    # Each episode's last row has an observation and no action, so its flags belong to the row above.
    for role in blocks.keys() & set(FLAGS):
        blocks[role].values[lasts - 1] = np.fmax(blocks[role].values[lasts - 1], blocks[role].values[lasts])
    return replace(log, following=Following(lasts - 1, seen.values[lasts])).rows(np.flatnonzero(~idle))


def with_unmarked_ends(log: Log) -> Log:
    """In a table of transitions, an episode also ends where the next row does not start from this row's result."""
    if not log.following or len(log.following.rows) < len(log) or len(log) < 2 or "cut_after" in log.outcomes:
        return log
    results = log.following.observations[np.argsort(log.following.rows)][:-1]
    starts = log.observations.values[1:]
    differ = np.abs(results.astype(float) - starts) > 1e-3 * np.nanstd(starts, axis=0) + 1e-12
    ends = np.append(differ.any(axis=1), False)
    if "episode" in log.outcomes and (cuts := ends & (marks(log.outcomes, len(log))[0] == Ending.CONTINUES)).any():
        return log.with_blocks({"cut_after": Block.of(cuts, log.observations.path)})
    ends |= log.outcomes["done"].values[:, 0] > 0 if "done" in log.outcomes else False
    return log.with_blocks({"done": Block.of(ends, log.observations.path)}) if ends.any() else log
