"""Set-points and comfort bands of the zones whose thermostats transform their set-points."""

from collections.abc import Callable

import numpy as np

from imitant.buildings.energyplus.exchange import Sensor
from imitant.buildings.energyplus.thermostats import name_schedule_copies
from imitant.buildings.zones import COOLING_ONLY, HEATING_ONLY, STAGED_CONTROL_TYPE, Zone

type ColumnReader = Callable[[Sensor], np.ndarray]


def _get_schedule_sensor(name: str) -> Sensor:
    return "variable", "Schedule Value", name


class SetpointReader:
    """EnergyPlus reports such a zone's set-points after the transformation. This reads them before it."""

    def __init__(self, zone: Zone, reads_copies: bool) -> None:
        self.zone = zone
        self.schedules = name_schedule_copies(zone) if reads_copies else (zone.heating, zone.cooling)
        self.adaptive_setpoint = "variable", "Zone Adaptive Comfort Operative Temperature Set Point", zone.name

    @property
    def sensors(self) -> list[Sensor]:
        names = [name for side in self.schedules for name in side.values()]
        names += [name for name in (self.zone.control_type, self.zone.comfort_control_type) if name]
        sensors = [_get_schedule_sensor(name) for name in names if name != STAGED_CONTROL_TYPE]
        return sensors + [self.adaptive_setpoint] * self.zone.is_adaptive

    def read_setpoints(self, get_column: ColumnReader, reported: np.ndarray) -> np.ndarray:
        """Returns the heating and cooling set-points, shape (2, steps). `reported` fills in where there is none."""
        setpoints, control_type = reported.copy(), self.zone.control_type
        for values, schedules in zip(setpoints, self.schedules, strict=True):
            for number, name in schedules.items():
                is_active = (
                    control_type == STAGED_CONTROL_TYPE or get_column(_get_schedule_sensor(control_type)) == number
                )
                np.copyto(values, get_column(_get_schedule_sensor(name)), where=is_active)
        return setpoints

    def read_band(self, get_column: ColumnReader, reported: np.ndarray, setpoints: np.ndarray) -> np.ndarray:
        """Returns the band's edges where a comfort model replaces the scheduled ones and NaN elsewhere, (2, steps)."""
        band = np.full_like(reported, np.nan)
        if self.zone.is_adaptive:
            # The variable is the greater of the model's value and the set-point, which a policy may have raised.
            adaptive = get_column(self.adaptive_setpoint)
            np.copyto(band[1], adaptive, where=adaptive > setpoints[1] + 1e-3)
        if self.zone.comfort_control_type:
            control_types = get_column(_get_schedule_sensor(self.zone.comfort_control_type))
            low = np.where(control_types == COOLING_ONLY, -np.inf, reported[0])
            high = np.where(control_types == HEATING_ONLY, np.inf, reported[1])
            np.copyto(band, np.stack([low, high]), where=control_types > 0)
        return band
