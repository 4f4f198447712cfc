"""What every policy is set against: the figures of the building's own schedules, and the tuned timeclock."""

from typing import TYPE_CHECKING

from imitant.buildings.cache import recall, remember
from imitant.buildings.description import BuildingDescription
from imitant.buildings.energyplus.messages import Chunk, EpisodeSpec
from imitant.buildings.measures import measure
from imitant.buildings.programmes import OwnSchedules, Timeclock
from imitant.core.progress import progress
from imitant.core.seeds import Purpose, episode_seeds

if TYPE_CHECKING:
    from imitant.buildings.building import Building

LEADS = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)
"""The hours before occupancy at which a timeclock may start."""
QUICK_RECOVERY = 1.0
TRAINING_PEAK_RATIO = 1.04
"""The highest `peak_kw` that tuning accepts, as a multiple of `schedule`'s. It leaves a point for unseen weather."""

type Clock = tuple[float, bool]
"""A timeclock's lead, and whether it sets back to the limits."""
type Totals = dict[str, float]


def _key(description: BuildingDescription, name: str, spec: EpisodeSpec) -> tuple[str, ...]:
    settings = description.settings
    own_weather = spec.weather == "training" and (settings.reshuffles or settings.scoring_weather)
    seeded = description.noisy_weather or (own_weather and settings.reshuffles)
    return description.fingerprint, name, str(spec.period), str(bool(own_weather)), str(spec.seed if seeded else "")


def _name(clock: Clock | None) -> str:
    """None stands for the building's own schedules."""
    return f"timeclock {clock}" if clock else "schedule"


def known_totals(description: BuildingDescription, name: str, spec: EpisodeSpec) -> Totals | None:
    found = recall(*_key(description, name, spec))
    return None if found is None else {figure: float(value) for figure, value in found.items()}


def note_totals(description: BuildingDescription, name: str, spec: EpisodeSpec, episode: Chunk) -> Totals:
    assert episode.readings
    totals = measure(episode.readings, description).totals
    remember(totals, *_key(description, name, spec))
    return totals


def training_year(description: BuildingDescription, seed: int) -> EpisodeSpec:
    return EpisodeSpec(episode_seeds(Purpose.TRAINING, seed, 1)[0], description.period, metered=True)


def get_violations(totals: Totals, schedule: Totals, extra_unmet_hours: float = 0) -> tuple[float, float]:
    """The unmet hours and the kW of peak by which `totals` exceed what is allowed beside those of `schedule`."""
    keys = "unmet_hours", "unmet_hours_without_people"
    return (
        sum(max(0, totals[key] - schedule[key] - extra_unmet_hours) for key in keys),
        max(0, totals["peak_kw"] - TRAINING_PEAK_RATIO * schedule["peak_kw"]),
    )


def get_schedule_totals(building: Building, spec: EpisodeSpec) -> Totals:
    description = building.description
    return known_totals(description, "schedule", spec) or note_totals(
        description, "schedule", spec, *building.simulate([(OwnSchedules(description), spec)])
    )


def tuned_timeclock(building: Building) -> Timeclock:
    """The one with the least cost, on training weather, among those with no more unmet hours than `schedule`, and
    a peak within `TRAINING_PEAK_RATIO` of its peak.

    A longer lead costs more and leaves fewer hours unmet, so bisection finds it. A plant that is slow to recover from
    a set-back to the limits, or peaks then, is also tried with the building's own. If none is good enough, it is the
    one with the fewest unmet hours, and then the lowest peak.
    """
    description = building.description
    spec = training_year(description, 0)

    def totals(*clocks: Clock | None) -> list[Totals]:
        found = {clock: known_totals(description, _name(clock), spec) for clock in clocks}
        if missing := [clock for clock in clocks if not found[clock]]:
            policies = [Timeclock(description, *clock) if clock else OwnSchedules(description) for clock in missing]
            with progress(f"Tuning the timeclock on {building.settings.id}") as on_progress:
                episodes = building.simulate([(policy, spec) for policy in policies], on_progress)
            for clock, episode in zip(missing, episodes, strict=True):
                found[clock] = note_totals(description, _name(clock), spec, episode)
        return [found[clock] or {} for clock in clocks]

    tried: dict[Clock, Totals] = {}
    for deep in (True, False):
        short, long = 0, len(LEADS)
        while short < long:
            clock = LEADS[middle := (short + long - 1) // 2], deep
            # Once `schedule` is known, a second core plays the lead that comes next if this one is good enough.
            idle = tried and building.cores > 1 and not known_totals(description, _name(clock), spec)
            ahead = [(LEADS[(short + middle - 1) // 2], deep)] if idle and short < middle else []
            own, tried[clock], *_ = totals(None, clock, *ahead)
            short, long = (short, middle) if not get_violations(tried[clock], own)[0] else (middle + 1, long)
        is_quick = short < len(LEADS) and LEADS[short] <= QUICK_RECOVERY
        if description.interface.discrete_actions or (
            is_quick and not any(get_violations(tried[LEADS[short], deep], own))
        ):
            break
    for lead in LEADS[short + 1 :: 2]:
        if any(not any(get_violations(figures, own)) for figures in tried.values()):
            break
        [tried[lead, deep]] = totals((lead, deep))
    best = min(tried, key=lambda one: (*get_violations(tried[one], own), tried[one]["cost"], one))
    return Timeclock(description, *best)
