"""A fitted building's score: the usual figures as estimates, and an interval for the saving or a reason for none."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from imitant.buildings.actions import comfort_edges
from imitant.buildings.energyplus.messages import Chunk
from imitant.buildings.fitted.assumptions import describe_assumptions, format_season
from imitant.buildings.fitted.building import FittedBuilding
from imitant.buildings.fitted.occupancy import knows_occupancy
from imitant.buildings.fitted.simulator import EnsembleChunk, as_readings
from imitant.buildings.fitted.support import find_season, why_no_saving
from imitant.buildings.objective import Accounts, excess
from imitant.buildings.programmes import OwnSchedules, Programme, actions_for
from imitant.buildings.scoring import Score, controls, joined, score_episodes
from imitant.core.progress import OnProgress
from imitant.policies.policy import Policy

__all__ = ["controls", "score"]

NORMAL_90 = 1.645
STRUCTURE = 0.02, 0.16
"""What all the members get wrong alike, at 90%: a share of the cost, and one of the saving. See docs/results.md."""
RANGE_TOLERANCE, MAX_SHARE_OUTSIDE = 0.5, 0.01
"""A policy gets no saving if its set-points are further outside the log's range, in kelvin, for more of the time."""


def score(
    policies: Sequence[Policy], building: FittedBuilding, seeds: Sequence[int], settings: Any, on_progress: OnProgress
) -> list[Score]:
    scores = score_episodes(policies, building, seeds, settings, on_progress)
    log_reason, season = why_no_saving(building.fit), find_season(building.fit.layout.days)
    trial_gain = {} if log_reason else {"trial_could_add": building.trial_gain}
    assumptions = describe_assumptions(building, trial_gain.get("trial_could_add"))
    for policy, (episodes, summary, details) in zip(policies, scores, strict=True):
        summary |= {"estimated": True} | building.fit.errors
        details["building"]["log"] = assumptions
        is_schedule = isinstance(policy, OwnSchedules)
        if reason := log_reason or (not is_schedule and _check_setpoints(episodes[0], building)):
            summary.pop("saving", None)
            summary.pop("saving_any_occupant", None)
            summary["no_saving_because"] = reason
        else:
            summary["saving"], summary["saving_interval"] = _saving(episodes[0], building)
            summary |= trial_gain | ({"saving_season": format_season(season)} if season else {})
    return [joined(*found) for found in scores]


def _check_setpoints(episode: Chunk, building: FittedBuilding) -> str | None:
    """The reason why the fit cannot tell what this episode's set-points would save, if there is one."""
    description, table = building.description, building.description.timetable
    assert episode.readings
    values = building.plant.values(episode.steps.actions)
    lower, upper = (limit[:: description.interval] for limit in description.actions.get_step_limits(table))
    distances = excess(values, lower, upper).max(axis=1)
    if (share := (distances > RANGE_TOLERANCE).mean()) > MAX_SHARE_OUTSIDE:
        return (
            f"For {share:.0%} of the time the policy's set-points are up to {distances.max():.1f} K outside the range "
            "that the log shows, where the fit cannot be trusted. Train it again in this building."
        )
    shortfall = np.maximum(table.low - episode.readings.heating, episode.readings.cooling - table.high)
    is_lax = ((shortfall > RANGE_TOLERANCE) & table.occupied).any(axis=1)
    if not knows_occupancy(building.settings, building.fit.layout) and is_lax.mean() > MAX_SHARE_OUTSIDE:
        return (
            f"For {is_lax.mean():.0%} of the time the policy is set back further than the log was, and nothing says "
            "that the building is empty then. State the opening hours with the setting occupancy."
        )
    return None


def _saving(episode: Chunk, building: FittedBuilding) -> tuple[float, list[float]]:
    description, days, own = building.description, building.fit.layout.days, _daily_costs(building.as_it_is, building)
    saving, (low, high) = saving_interval(own, _daily_costs(episode, building), days)
    # Precooling shifts much energy to gain a little, so its gain is where a fit errs most. None of it is counted on.
    assert episode.readings
    readings, edges = episode.readings, comfort_edges(description.timetable)
    plain = np.minimum(readings.heating, edges[0]), np.maximum(readings.cooling, edges[1])
    if low < high and not np.array_equal(plain, (readings.heating, readings.cooling)):
        without = building.run(Programme(description, actions_for(description, *plain)), readings.rows)
        low = min(low, saving_interval(own, _daily_costs(without, building), days)[1][0])
    return saving, [low, high]


def _daily_costs(episode: Chunk, building: FittedBuilding) -> np.ndarray:
    """By member and day."""
    assert isinstance(episode, EnsembleChunk)
    members = (as_readings(slice(None), energy, *[np.empty(0)] * 3) for energy in episode.member_energy)
    costs = [Accounts(building.description).cost(readings) for readings in members]
    return np.asarray(np.reshape(costs, (len(costs), building.fit.history.days, -1)).sum(axis=2))


def saving_interval(own: np.ndarray, tried: np.ndarray, days: Sequence[Any]) -> tuple[float, list[float]]:
    """From each member's daily costs under two policies. It allows for the members' spread, for how well the log's
    weeks stand for the year or the season, and for the structure that the members share."""
    saving = float(1 - tried.sum() / own.sum())
    if np.array_equal(own, tried):
        return 0.0, [0.0, 0.0]
    between_members = (1 - tried.sum(axis=1) / own.sum(axis=1)).std(ddof=1)
    weeks = np.unique([day.toordinal() // 7 for day in days], return_inverse=True)[1]
    residuals = np.bincount(weeks, (own - tried - saving * own).sum(axis=0)) / own.sum()
    period_days = (season[1] - season[0]).days + 1 if (season := find_season(days)) else 365
    between_weeks = np.sqrt((residuals**2).sum() * max(0, 1 - len(days) / period_days))
    shared = STRUCTURE[0] + STRUCTURE[1] * abs(saving)
    reach = float(np.linalg.norm([NORMAL_90 * between_members, NORMAL_90 * between_weeks, shared]))
    return saving, [saving - reach, saving + reach]
