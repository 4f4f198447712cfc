"""Where episodes end, and whether the task ended them or a time limit did."""

from dataclasses import replace

import numpy as np

from imitant.core.progress import counted
from imitant.core.seeds import Purpose, episode_seeds
from imitant.core.trajectories import Ending, Trajectories
from imitant.environments.environment import Environment
from imitant.environments.table import TransitionTable
from imitant.policies.controls import RandomPolicy
from imitant.policies.policy import MemorylessPolicy

FIT_ROWS = 20_000
MOST_COLUMNS = 64
"""Of a wider log, this many columns from all over it are watched for jumps."""
JUMP = 10.0
"""A step is a jump if its error under a fitted model is this many times the usual one."""
JUMP_FLOOR = 0.02
"""Errors below this many standard deviations are never jumps, however exact the model is elsewhere."""


def settle_endings(demos: Trajectories, environment: Environment) -> Trajectories:
    """Fill in what the environment tells about a log's endings. What cannot be known stays unknown."""
    if environment.continuing:
        return replace(demos, endings=np.where(demos.breaks, demos.endings.clip(Ending.TRUNCATED), 0).astype(np.int8))
    table = environment.table
    if demos.episodes is None:
        if table and follows_table(table, demos.observations, demos.actions).mean() > 0.5:
            ends = np.append(~follows_table(table, demos.observations, demos.actions), True)
        elif not demos.interface.discrete_observations:
            ends = _resets(demos, environment)
        else:
            return demos
        demos = replace(
            demos,
            endings=np.where(ends, Ending.UNKNOWN, demos.endings).astype(np.int8),
            episodes=np.cumsum(ends) - ends,
            final_observations=None,
            notes=(
                *demos.notes,
                f"The log has no episode marks; its steps suggest {counted(int(ends.sum()), 'episode')}.",
            ),
        )
    endings, unknown = demos.endings.copy(), demos.endings == Ending.UNKNOWN
    if table:
        cell = demos.observations[unknown], demos.actions[unknown]
        possible = table.probability[cell] > 0
        possible &= (table.next_state[cell] == demos.next_observations[unknown, None]) | ~demos.has_next[unknown, None]
        can_end, can_go_on = ((possible & (table.terminated[cell] == end)).any(axis=1) for end in (True, False))
        endings[unknown] = Ending.of(can_end & ~can_go_on, can_go_on & ~can_end, unknown=True)
    lengths = demos.episode_lengths
    endings[(np.cumsum(lengths) - 1)[lengths >= environment.time_limit]] = Ending.TRUNCATED
    return replace(demos, endings=endings)


def spans_whole_episodes(demos: Trajectories, environment: Environment) -> bool:
    """Whether the logged returns are a yardstick for the task. Those of pieces of one long run are not."""
    lengths = demos.episode_lengths
    is_full = abs(lengths / environment.time_limit - 1) < 0.001
    if environment.continuing or is_full.all():
        return bool(is_full.all())
    endings = demos.endings[np.cumsum(lengths) - 1]
    is_early = ~is_full & np.isin(endings, (Ending.TERMINATED, Ending.UNKNOWN))
    if lengths[~is_full & ~is_early].sum() > 0.02 * len(demos):
        return False
    if not is_early.any() or environment.table:
        return True
    # Unexplained ends that mostly have one length are the recording's limit, not the task's.
    if ((endings == Ending.UNKNOWN) & is_early & (lengths == lengths.max())).mean() > 0.5:
        return False
    seeds = episode_seeds(Purpose.CURVE, 0, 5)
    policies = RandomPolicy(environment.interface), NearestNeighborPolicy(demos)
    return any(environment.play(policy, seeds).terminated.any() for policy in policies)


class NearestNeighborPolicy(MemorylessPolicy):
    """Takes the action of the nearest logged observation, to test whether the task terminates where the log goes."""

    def __init__(self, demos: Trajectories) -> None:
        super().__init__(demos.interface)
        self.states, self.actions = demos.observations.reshape(len(demos), -1)[:2000].astype(float), demos.actions
        self.scale = np.maximum(self.states.std(axis=0), 1e-12)

    def act(self, observations: np.ndarray, deterministic: bool) -> np.ndarray:
        rows = observations.reshape(len(observations), -1)
        return self.actions[[(((self.states - row) / self.scale) ** 2).sum(axis=1).argmin() for row in rows]]


def follows_table(table: TransitionTable, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """For each row but the last, whether the next one can continue it."""
    cell = states[:-1], actions[:-1]
    possible = (table.probability[cell] > 0) & ~table.terminated[cell]
    return np.asarray((possible & (table.next_state[cell] == states[1:, None])).any(axis=1))


def _resets(demos: Trajectories, environment: Environment) -> np.ndarray:
    """Rows after which the observation jumps to one that an episode can start with."""
    ends = np.arange(len(demos)) == len(demos) - 1
    starts = environment.start_observations(200)
    if starts is None or len(demos) < 3:
        return ends
    starts, rows = starts.reshape(len(starts), -1), demos.observations.reshape(len(demos), -1)
    margin = 0.1 * np.ptp(starts, axis=0) + 1e-6
    inside = ((rows >= starts.min(axis=0) - margin) & (rows <= starts.max(axis=0) + margin)).all(axis=1)
    ends[:-1] = inside[1:] & jumps(demos)
    return ends


def action_inputs(demos: Trajectories, rows: np.ndarray) -> np.ndarray:
    """Actions as the inputs of a regression: one-hot if they are discrete."""
    encoding = demos.interface.encoding
    return encoding.as_inputs(encoding.encode(demos.actions[rows]))


def jumps(demos: Trajectories) -> np.ndarray:
    """For each row but the last, whether the next observation is far from what the usual dynamics give."""
    rows = demos.observations.reshape(len(demos), -1)
    rows = rows[:, :: rows.shape[1] // MOST_COLUMNS + 1].astype(float)
    rows, scale = rows - rows.mean(axis=0), np.maximum(rows.std(axis=0), 1e-300)
    # Products of columns capture rotation, where there are few enough of them to fit.
    with_products = rows.shape[1] <= 8 and len(rows) > 20 * rows.shape[1] ** 2

    def problem(index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        states = rows[index] / scale
        pairs = np.triu_indices(states.shape[1] if with_products else 0)
        products = states[:, pairs[0]] * states[:, pairs[1]]
        inputs = np.column_stack([states, products, action_inputs(demos, index), np.ones(len(index))])
        return inputs, (rows[index + 1] - rows[index]) / scale

    inputs, changes = problem(np.arange(min(len(demos) - 1, FIT_ROWS)))
    smooth = np.ones(len(inputs), dtype=bool)
    # Refitting on the better three quarters keeps the jumps themselves out of the model.
    for _ in range(4):
        weights = np.linalg.lstsq(inputs[smooth], changes[smooth], rcond=1e-7)[0]
        errors = np.linalg.norm(changes - inputs @ weights, axis=1)
        smooth = errors <= np.quantile(errors, 0.75)
    limit = max(JUMP * np.quantile(errors, 0.75), JUMP_FLOOR)
    pieces = map(problem, np.array_split(np.arange(len(demos) - 1), len(demos) // FIT_ROWS + 1))
    return np.concatenate([np.linalg.norm(y - x @ weights, axis=1) > limit for x, y in pieces])
