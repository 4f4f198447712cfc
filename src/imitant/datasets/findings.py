"""Checks for demonstrations that load well and are still not what their owner thinks."""

from dataclasses import dataclass

import numpy as np
from gymnasium.spaces import Box

from imitant.core.errors import ImitantError
from imitant.core.progress import abridged
from imitant.core.seeds import Purpose, episode_seeds
from imitant.core.timing import clock_changes, hours_of_week, pauses, time_gaps
from imitant.core.trajectories import Trajectories
from imitant.datasets.alignment import FEWEST_ROWS, SAMPLE_ROWS, proof_of_shift
from imitant.datasets.echoes import equal_columns, repeated_actions
from imitant.datasets.endings import action_inputs, spans_whole_episodes
from imitant.datasets.settings import DatasetSettings
from imitant.environments.environment import Environment
from imitant.policies.controls import RandomPolicy

FEW_EPISODES = 5
MOST_PREDICTORS = 200


@dataclass(frozen=True)
class Finding:
    code: str
    message: str


def examine(
    demos: Trajectories, environment: Environment | None, settings: DatasetSettings, play_random: bool = True
) -> list[Finding]:
    """Run every check. `play_random` also compares the logged returns with those of a random policy."""
    messages = {
        "shifted": [_shifted(demos, environment)] if settings.realign is None else [],
        "columns": [_implausible_columns(demos, environment)] if environment else [],
        "uninformative": [
            _unpredictable(demos),
            _no_better_than_random(demos, environment) if environment and play_random else None,
        ],
        "echo": [_echo(demos), None if environment else _repeated_action(demos)],
        "coverage": _thin_coverage(demos, bool(environment and environment.continuing) or demos.interface.of_building),
    }
    return [Finding(code, message) for code, found in messages.items() for message in found if message]


def require_trainable(findings: list[Finding], settings: DatasetSettings) -> None:
    """Stop on the findings that would silently train a useless policy."""
    fatal = {"shifted"} if settings.trust_columns else {"shifted", "columns"}
    if reasons := [f"{finding.code}: {finding.message}" for finding in findings if finding.code in fatal]:
        raise ImitantError("These demonstrations cannot be trained on.\n" + "\n".join(reasons))


def _shifted(demos: Trajectories, environment: Environment | None) -> str | None:
    evidence = proof_of_shift(demos, environment)
    return evidence and (
        f"Each observation seems to have been logged after its row's action, not before: {evidence}. "
        "Set demos.realign=true to repair this, or demos.realign=false if you know that the rows are right."
    )


def _echo(demos: Trajectories) -> str | None:
    """A fan's status beside its command is no proof of a shift: the fan may as well follow an occupancy switch."""
    if demos.timestamps is None:
        return None
    seen, done = demos.observations.reshape(len(demos), -1), demos.interface.actuator_values(demos.actions)
    if not (names := [demos.interface.observation_columns[column] for column in equal_columns(seen, done, 5)]):
        return None
    return (
        f"These columns equal the action in their own row: {abridged(names)}. A policy that copied them would "
        "agree with the log and control nothing, so learners see them only if demos.observations names them."
    )


def _repeated_action(demos: Trajectories) -> str | None:
    """One long run in time has such columns hidden. In a set of episodes they may be a part of the task's state."""
    interface = demos.interface
    columns = repeated_actions(demos.observations.reshape(len(demos), -1), interface.actuator_values(demos.actions))
    names = [interface.observation_columns[column] for column in columns]
    if not (shown := [name for name in names if name not in interface.hidden_names]):
        return None
    return (
        f"These columns repeat the action of the row above: {abridged(shown)}. A policy can agree with the log by "
        "copying them. Unless the controller needs them, put them in demos.exclude."
    )


def _implausible_columns(demos: Trajectories, environment: Environment) -> str | None:
    space, names = demos.interface.observation_space, demos.interface.observation_columns
    if not isinstance(space, Box):
        return None
    sample = demos.observations[:: len(demos) // SAMPLE_ROWS + 1]
    faults = []
    for name, values, low, high in zip(
        names, sample.reshape(len(sample), -1).T, *environment.plausible_ranges(), strict=True
    ):
        if ((values < low) | (values > high)).mean() > 0.05:
            faults.append(f"{name} runs from {values.min():g} to {values.max():g}, outside {low:g} to {high:g}")
    if not faults:
        return None
    return (
        f"The columns do not mean what the environment's do: {'; '.join(faults[:4])}. Check their units and say "
        "which is which with demos.observations, or set demos.trust_columns=true if they are right."
    )


def _unpredictable(demos: Trajectories) -> str | None:
    """Predict a fifth of the actions from the rest, by their neighbours and by a linear model."""
    rows = np.random.default_rng(0).permutation(len(demos))[:5000]
    targets = action_inputs(demos, rows)
    if len(rows) < 4 * FEWEST_ROWS or (targets.std(axis=0) < 0.1).all():
        return None
    inputs = demos.observations[rows].reshape(len(rows), -1).astype(float)
    if demos.interface.clock and demos.timestamps is not None:
        hours = hours_of_week(demos.timestamps[rows])
        inputs = np.column_stack([inputs, np.sin(hours * np.pi / 12), np.cos(hours * np.pi / 12), hours // 24])
    inputs = (inputs - inputs.mean(axis=0)) / np.maximum(inputs.std(axis=0), 1e-300)
    cut = len(rows) // 5
    targets = targets - targets[cut:].mean(axis=0)
    if inputs.shape[1] > (most := min(MOST_PREDICTORS, len(rows) // 10)):
        inputs = inputs[:, np.argsort(-np.abs(inputs[cut:].T @ targets[cut:]).max(axis=1))[:most]]
    distances = (inputs[cut:] ** 2).sum(axis=1) - 2 * inputs[:cut] @ inputs[cut:].T
    guesses = [targets[cut:][distances.argpartition(k, axis=1)[:, :k]].mean(axis=1) for k in (1, 10)]
    guesses.append(inputs[:cut] @ np.linalg.lstsq(inputs[cut:], targets[cut:], rcond=1e-6)[0])
    truth = targets[:cut]
    skill = max((guess * truth).sum() / (np.linalg.norm(guess) * np.linalg.norm(truth) + 1e-12) for guess in guesses)
    if skill > max(0.1, 2.5 / np.sqrt(cut)):
        return None
    return (
        "The actions vary, yet the observations predict them no better than their frequencies do "
        f"(correlation {skill:.2f}). The log may come from a random policy, or lack what its author looked at."
    )


def _no_better_than_random(demos: Trajectories, environment: Environment) -> str | None:
    logged = demos.returns
    if logged is None or not spans_whole_episodes(demos, environment):
        return None
    seeds = episode_seeds(Purpose.CURVE, 0, environment.default_episodes)
    random = environment.play(RandomPolicy(environment.interface), seeds).returns
    assert random is not None
    doubt = random.std() * np.sqrt(1 / len(logged) + 1 / len(random)) if len(random) > 1 else 0.02 * abs(random[0])
    if logged.mean() > random.mean() + 2 * doubt:
        return None
    return f"The mean logged return, {logged.mean():,.1f}, is no better than a random policy's {random.mean():,.1f}."


def _thin_coverage(demos: Trajectories, continuing: bool) -> list[str | None]:
    """One episode of a continuing task, such as a building's year, can cover every situation."""
    rows = demos.observations.reshape(len(demos), -1)
    constant = np.array(demos.interface.observation_columns)[rows.min(axis=0) == rows.max(axis=0)]
    episodes, within = len(demos.episode_lengths), ~demos.breaks
    gaps = repeats = 0
    if (times := demos.timestamps) is not None:
        unexplained = ~clock_changes(times)
        gaps = int((time_gaps(times, len(demos)) & unexplained).sum())
        repeats = int(((pauses(times) <= 0) & (within & unexplained)[:-1]).sum())
    checks = [
        (
            demos.ends is not None and episodes < FEW_EPISODES and not continuing,
            f"There are few episodes ({episodes}), so few situations are covered.",
        ),
        (constant.size, f"These columns never change: {abridged(constant.tolist())}."),
        ((demos.actions == demos.actions[0]).all(), "The action never changes."),
        (gaps, f"Gaps in time: {gaps:,}."),
        (repeats, f"Timestamps that repeat or go backwards: {repeats:,}."),
    ]
    return [message for holds, message in checks if holds]
