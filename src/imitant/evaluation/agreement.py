"""How often a policy does what the log did. It needs no simulator, and it is no return."""

from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from imitant.core.sampling import spread
from imitant.core.timezones import require_local_time
from imitant.core.trajectories import Trajectories
from imitant.policies.policy import Actor, Policy

MOST_ROWS = 100_000
"""Of a longer log, stretches from all over it are compared. They are the same for every policy."""
STRETCH = 1000
WARM_UP = 100
"""A policy with memory is walked through all the stretches at once, each from up to this many rows before it."""


def agreement(policy: Policy | None, demos: Trajectories) -> dict[str, Any]:
    """Shares and counts, overall and where the logged action changes. Without a policy: repeat the last action.

    Logged actions rarely change, so repeating the last one agrees almost always and controls nothing. A
    segment's first row has no action before it, so it is left out for every policy, unless there is no other.
    """
    if policy is not None and policy.interface.clock:
        require_local_time(demos)
    if len(demos) > MOST_ROWS:
        stretches = np.arange(len(demos)) // STRETCH
        demos = demos.select(spread(int(stretches[-1]) + 1, MOST_ROWS // STRETCH)[stretches])
    demos = replace(demos, interface=demos.interface.scaled_to(demos.actions))
    previous, followers = np.roll(demos.actions, 1, axis=0), ~demos.starts
    with threadpool_limits(1, "blas"):
        chosen = previous if policy is None else _replay(policy, demos)
    agrees, changes = demos.interface.agree(chosen, demos.actions), ~demos.interface.agree(previous, demos.actions)
    compared, changes = followers if followers.any() or policy is None else ~followers, followers & changes
    shares = {"agreement": agrees[compared], "agreement_on_changes": agrees[changes]}
    counts = {
        "steps": compared,
        "steps_matched": agrees & compared,
        "changes": changes,
        "changes_matched": agrees & changes,
    }
    result: dict[str, Any] = {name: float(hits.mean()) for name, hits in shares.items() if hits.size}
    result |= {name: int(rows.sum()) for name, rows in counts.items()}
    if compared.any() and (errors := _errors(demos, chosen, compared, changes)):
        result["errors"] = errors
    return result


def _errors(demos: Trajectories, chosen: np.ndarray, compared: np.ndarray, changes: np.ndarray) -> list[dict[str, Any]]:
    """The mean absolute error of each named action that is an amount, in its unit: degrees for a set-point."""
    interface = demos.interface
    if interface.discrete_actions and not interface.action_meanings:
        return []
    infos = {info["name"]: info for info in interface.column_info}
    distances = np.abs(interface.actuator_values(chosen) - interface.actuator_values(demos.actions))
    errors = []
    for name, column in zip(interface.actuators, distances.T, strict=False):
        info = infos.get(name, {})
        means = {
            key: column[rows] * info.get("factor", 1) for key, rows in (("mean", compared), ("on_changes", changes))
        }
        errors.append(
            {"action": name, "unit": info.get("symbol")} | {k: float(v.mean()) for k, v in means.items() if v.size}
        )
    return errors


def _replay(policy: Policy, demos: Trajectories) -> np.ndarray:
    actor, legal = Actor(policy.seeded(0), deterministic=True), policy.interface.legal
    times = demos.timestamps
    if not policy.remembers or policy.plays_alone:
        return np.asarray(legal(actor(demos.observations, time=times)))
    lengths = demos.segment_lengths
    positions = np.arange(len(demos)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    firsts = np.flatnonzero(positions % STRETCH == 0)
    stops, rows = np.append(firsts[1:], len(demos)), firsts - positions[firsts].clip(max=WARM_UP)
    actions = np.empty(demos.actions.shape, np.result_type(demos.actions.dtype, policy.interface.action_space.dtype))
    while len(rows):
        chosen = legal(actor(demos.observations[rows], time=None if times is None else times[rows]))
        warmed_up = rows >= firsts
        actions[rows[warmed_up]] = chosen[warmed_up]
        running = rows + 1 < stops
        actor.keep(running)
        rows, firsts, stops = rows[running] + 1, firsts[running], stops[running]
    return actions
