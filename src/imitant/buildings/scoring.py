"""A building's score: its figures on the scoring weather, beside those of the building as it is."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, product
from typing import Any

import numpy as np

from imitant.buildings.any_occupant import compute_any_occupant_cost
from imitant.buildings.baselines import known_totals, note_totals
from imitant.buildings.building import Building
from imitant.buildings.description import BuildingDescription
from imitant.buildings.energyplus.messages import Chunk, EpisodeSpec
from imitant.buildings.measures import Measures, measure
from imitant.buildings.programmes import NoSuchController, OwnSchedules, Timeclock
from imitant.buildings.readings import Readings
from imitant.buildings.stress import StressTests, season_weeks
from imitant.core.encodings import IndexEncoding
from imitant.core.progress import OnProgress, progress, say
from imitant.core.spaces import bounds
from imitant.core.trajectories import Trajectories
from imitant.policies.controls import ConstantPolicy, RandomPolicy
from imitant.policies.policy import Policy

SEARCH_WEEKS = 3
MOST_CONSTANTS = 16
MONTHLY = ("cost", "hvac_electricity_kwh", "hvac_gas_kwh", "unmet_hours")
SCHEDULE_METRICS = ("cost", "unmet_hours", "unmet_hours_without_people", "unmet_hours_any_occupant", "peak_kw")
"""The totals of `schedule` that every summary repeats, with the prefix `schedule_`."""

type Figures = dict[str, Any]
type Score = tuple[Trajectories, Figures, Figures]
"""The steps that a policy played, their headline figures, and what a report draws."""


def score(
    policies: Sequence[Policy], building: Building, seeds: Sequence[int], settings: Any, on_progress: OnProgress
) -> list[Score]:
    return [joined(*found) for found in score_episodes(policies, building, seeds, settings, on_progress)]


def joined(episodes: Sequence[Chunk], summary: Figures, details: Figures) -> Score:
    return Trajectories.join([episode.steps for episode in episodes]), summary, details


def score_episodes(
    policies: Sequence[Policy], building: Building, seeds: Sequence[int], settings: Any, on_progress: OnProgress
) -> list[tuple[list[Chunk], Figures, Figures]]:
    """As `score`, with each episode's readings. All the policies' episodes share the cores."""
    description, trials = building.description, [_Trial(policy, building, seeds, settings) for policy in policies]
    weathers = trials[0].specs if description.noisy_weather else trials[0].specs[:1]
    baselines = {spec: known_totals(description, "schedule", spec) for spec in weathers}
    runs = [run for trial in trials for run in trial.runs]
    if not any(isinstance(policy, OwnSchedules) for policy in policies):
        runs += [(building.controller("schedule"), spec) for spec in weathers if not baselines[spec]]
    episodes = building.simulate(runs, on_progress)
    for (player, spec), episode in zip(runs, episodes, strict=True):
        if isinstance(player, OwnSchedules) and spec in baselines:
            baselines[spec] = note_totals(description, "schedule", spec, episode)
    own, remaining = _mean([totals or {} for totals in baselines.values()]), iter(episodes)
    return [trial.results(list(islice(remaining, len(trial.runs))), own) for trial in trials]


class _Trial:
    """The episodes that score one policy. A year that would only repeat is run once."""

    def __init__(self, policy: Policy, building: Building, seeds: Sequence[int], settings: Any) -> None:
        self.policy, self.building, self.description = policy, building, building.description
        if not self.description.noisy_weather and not isinstance(policy, RandomPolicy):
            seeds = seeds[:1]
        self.specs = [EpisodeSpec(seed, self.description.period, "scoring", metered=True) for seed in seeds]
        self.variations = _variations(self.description, self.specs[0]) if settings.unseen_weather else {}
        stressed = settings.stress_tests and not isinstance(policy, RandomPolicy | ConstantPolicy)
        self.stress = StressTests(policy, building, seeds[0]) if stressed else None
        self.runs = [(policy, spec) for spec in (*self.specs, *self.variations.values())]
        self.runs += self.stress.runs if self.stress else []

    def results(self, episodes: list[Chunk], own: Figures) -> tuple[list[Chunk], Figures, Figures]:
        """From the episodes of `runs`, and the totals of the building's own schedules."""
        policy, description = self.policy, self.description
        scored, further = episodes[: len(self.specs)], iter(episodes[len(self.specs) :])
        readings = [episode.readings for episode in scored if episode.readings]
        measures = [measure(part, description) for part in readings]
        summary = _mean([found.totals for found in measures])
        saving = {"saving": 1 - summary["cost"] / own["cost"]} if own["cost"] > 0 else {}
        summary = {"cost": summary["cost"]} | saving | summary
        summary |= {f"schedule_{name}": own[name] for name in SCHEDULE_METRICS if name in own}
        if description.settings.occupancy_threshold and saving:
            is_schedule = isinstance(policy, OwnSchedules)
            cost = summary["cost"] if is_schedule else compute_any_occupant_cost(self.building, scored, self.specs)
            summary["saving_any_occupant"] = 1 - cost / own["cost"]
        if isinstance(policy, Timeclock):
            summary["lead_hours"] = policy.lead
        summary |= {key: np.asarray(next(further).steps.returns).item() for key in self.variations}
        if policy.guard and policy.guard.fallback is not None:
            hours = description.interval / description.timetable.steps_per_hour
            adapted = self.building.adapt_policy(policy)
            invalid = [(~adapted.valid(episode.steps.observations)).sum() for episode in scored]
            summary["fallback_hours"] = float(np.mean(invalid) * hours)
        if self.stress:
            summary["stress_tests"] = self.stress.results(list(further))
        details = _assumptions(description) | _breakdown(measures, description)
        details["weeks"] = _weeks(readings[0], measures[0], description)
        if description.noisy_weather:
            details["episode_costs"] = [episode.totals["cost"] for episode in measures]
        return scored, summary, {"building": details}


def controls(building: Building) -> dict[str, Policy]:
    """What a sceptic would set beside a learner, by name. Sinergym's benchmark also has its customary two."""
    found: dict[str, Policy] = {}
    benchmark = building.settings.is_benchmark
    for name in ("schedule", "timeclock", *["rule"] * benchmark):
        try:
            found[name] = building.controller(name)
        except NoSuchController as reason:
            say(f"The report will have no {name}. {reason}")
    return found | ({"constant": best_constant(building)} if benchmark else {})


def best_constant(building: Building) -> ConstantPolicy:
    """The constant action that does best over some sample weeks: of all, or of a grid if there are many."""
    interface = building.interface
    if interface.discrete_actions:
        numbering = IndexEncoding(interface.action_space)
        actions = numbering.decode(np.unique(np.linspace(0, numbering.size - 1, MOST_CONSTANTS).round()).astype(int))
    else:
        levels = max(2, min(11, int(MOST_CONSTANTS ** (1 / interface.action_size))))
        grid = product(*np.linspace(*bounds(interface.action_space), levels).T)
        actions = np.array(list(grid), dtype=interface.action_space.dtype)
    policies, weeks = [ConstantPolicy(interface, np.asarray(a)) for a in actions], building.sample_weeks(SEARCH_WEEKS)
    with progress(f"Trying constant actions on {building.settings.id}") as report:
        episodes = building.simulate(list(product(policies, weeks)), report)
    returns = np.reshape([episode.steps.returns for episode in episodes], (len(policies), -1))
    return policies[int(returns.sum(axis=1).argmax())]


def _variations(description: BuildingDescription, spec: EpisodeSpec) -> dict[str, EpisodeSpec]:
    """Sinergym's noise on the weather, for its ids, and another climate."""
    plain, variations = replace(spec, metered=False), {}
    if description.settings.is_preset:
        variations["return_noisy_weather"] = replace(plain, weather="noisy")
    if description.other_weather:
        variations["return_other_climate"] = replace(plain, weather="other_climate")
    return variations


def _mean(episodes: Sequence[dict[str, Any]]) -> dict[str, Any]:
    return {name: np.mean([figures[name] for figures in episodes], axis=0).tolist() for name in episodes[0]}


def _assumptions(description: BuildingDescription) -> dict[str, Any]:
    settings, bands, timetable = description.settings, description.bands, description.timetable
    standard_hours = np.arange(len(timetable)) % timetable.steps_per_day // timetable.steps_per_hour
    return {
        "objective": "sinergym" if settings.is_benchmark else "cost",
        "tariff": settings.tariff.in_words(),
        "carbon": settings.carbon.in_words(),
        "penalties": [settings.discomfort_price, settings.change_price],
        "bands": {"winter": bands.winter, "summer": bands.summer, "summer_days": bands.summer_days},
        "occupancy_threshold": settings.occupancy_threshold,
        "zones_without_people": [description.zones[index].name for index in timetable.zones_without_people],
        "daylight_saving": bool((timetable.clock["hour"] != standard_hours).any()),
        "zone_groups": list(settings.groups),
        "is_preset": settings.is_preset,
        "rewarded_zones": list(bands.also_for),
        "weathers": description.weathers,
        "reshuffled": settings.reshuffles,
        "other_weather": description.other_weather,
        "resized": settings.is_preset and not settings.building,
        "days": len(description.timetable.days),
    }


def _breakdown(measures: Sequence[Measures], description: BuildingDescription) -> dict[str, Any]:
    """The figures of an average episode, by zone, by month and by the hour of the day."""
    by_zone = _mean([found.by_zone for found in measures])
    zones = {zone.name: {key: values[n] for key, values in by_zone.items()} for n, zone in enumerate(description.zones)}
    months, of_step = np.unique(description.timetable.months, return_inverse=True)
    monthly = _mean([{key: np.bincount(of_step, found.by_step[key]) for key in MONTHLY} for found in measures])
    hours = description.timetable.clock["hour"]
    hourly = _mean([{"cost": np.bincount(hours, found.by_step["cost"], 24)} for found in measures])
    return {"zones": zones, "months": (months % 12 + 1).tolist(), "monthly": monthly, "hourly": hourly}


def _weeks(readings: Readings, measures: Measures, description: BuildingDescription) -> dict[str, Any]:
    """A winter and a summer week of the zone with the most unmet hours; among equals, of the largest with people."""
    timetable, zones, unmet = description.timetable, description.zones, measures.by_zone["unmet_hours"]
    zone = np.lexsort(([zone.area for zone in zones], ~timetable.occupied.all(axis=0), unmet))[-1]
    weeks, (low, high) = {}, readings.get_band(timetable)
    for season, days in season_weeks(description).items():
        rows = timetable.rows(days), zone
        occupied = timetable.occupied[rows]
        series = {
            "temperature": readings.temperature[rows],
            "heating": np.where(np.isfinite(timetable.heating[rows]), readings.heating[rows], np.nan),
            "cooling": np.where(np.isfinite(timetable.cooling[rows]), readings.cooling[rows], np.nan),
            "low": np.where(occupied, low[rows], np.nan),
            "high": np.where(occupied, high[rows], np.nan),
        }
        weeks[season] = {
            **{
                name: [round(x, 2) if np.isfinite(x) else None for x in values.tolist()]
                for name, values in series.items()
            },
            "start": [days[0].month, days[0].day],
            "zone": zones[zone].name,
            "steps_per_hour": timetable.steps_per_hour,
        }
    return weeks
