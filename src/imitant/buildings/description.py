"""What is known of a building before it is simulated."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from gymnasium.spaces import Box

from imitant.buildings.actions import Actions
from imitant.buildings.columns import exogenous
from imitant.buildings.observations import Observations
from imitant.buildings.occupancy_columns import THRESHOLD_KEY
from imitant.buildings.periods import Period
from imitant.buildings.settings import BuildingSettings
from imitant.buildings.timetable import SeasonalBands, Timetable
from imitant.buildings.zones import Zone
from imitant.core.interface import Interface


@dataclass(frozen=True)
class BuildingDescription:
    settings: BuildingSettings
    interface: Interface
    model: str
    """The name of the model's file."""
    fingerprint: str
    """A digest of all that a simulation's result depends on, but the policy and the seed."""
    zones: tuple[Zone, ...]
    """Every zone with a thermostat."""
    timetable: Timetable
    bands: SeasonalBands
    actions: Actions
    observations: Observations
    interval: int
    """Time steps between two actions."""
    generates: bool
    """Whether it has generators or storage, so that it does not buy all that it uses."""
    weathers: tuple[str, str]
    """The names of the weather files for training and for scoring."""
    noisy_weather: bool = False
    other_weather: str | None = None
    """The name of a shipped weather file of another climate."""

    @property
    def period(self) -> Period:
        return self.timetable.period

    def steps_in(self, period: Period) -> int:
        """The actions that an episode over these days has."""
        rows = self.timetable.rows(period)
        return int(rows.stop - rows.start) // self.interval


def building_interface(zones: Sequence[Zone], actions: Actions, observations: Observations) -> Interface:
    """Its `column_info` says which zones each column is about, so that a recording can be fitted.

    The entry of each zone's temperature also has the threshold at which the occupancy columns were computed.
    """
    names, choices = observations.names, () if actions.choices is None else actions.choices.tolist()
    about = {f"{zone.label}_air_temperature": [number] for number, zone in enumerate(zones)}
    about |= {channel.name: list(channel.zones) for channel in actions.channels if channel.zones}
    for number, label in observations.occupancy_labels.items():
        about.setdefault(f"{label}_occupied", []).append(number)
    infos = {name: {"name": name, "zones": [zones[n].label for n in some]} for name, some in about.items()}
    thresholds = {f"{zone.label}_air_temperature": {THRESHOLD_KEY: observations.occupancy_threshold} for zone in zones}
    return Interface(
        Box(-5e7, 5e7, (len(names),), np.float32),
        actions.space,
        names,
        () if choices else actions.names,
        tuple(dict(zip(actions.names, choice, strict=True)) for choice in choices),
        exogenous_names=tuple(name for name in names if name in (*exogenous(names), *observations.planned_names)),
        column_info=tuple(info | thresholds.get(name, {}) for name, info in infos.items()),
    )
