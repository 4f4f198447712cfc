"""What is measured at every time step, whatever the policy sees: the meters, and each zone's air and set-points."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from imitant.buildings.energyplus.edits import get_meter_name
from imitant.buildings.energyplus.exchange import Sensor
from imitant.buildings.energyplus.hot_water import FuelAllocation, Variable
from imitant.buildings.energyplus.setpoint_readings import SetpointReader
from imitant.buildings.timetable import Timetable
from imitant.buildings.zones import Zone

JOULES_PER_KWH = 3.6e6
_HVAC_USES = ("Heating", "Cooling", "Fans", "Pumps", "HeatRejection", "Humidifier", "HeatRecovery")
_OTHER_FUELS = (
    *("Propane", "FuelOilNo1", "FuelOilNo2", "Diesel", "Gasoline", "Coal", "OtherFuel1", "OtherFuel2"),
    *("DistrictHeatingWater", "DistrictHeatingSteam", "DistrictCooling"),
)
METERS = {
    "electricity": ["Electricity:Facility"],
    "gas": ["NaturalGas:Facility"],
    "hvac_electricity": [f"{use}:Electricity" for use in _HVAC_USES],
    "hvac_gas": [f"{use}:NaturalGas" for use in _HVAC_USES],
    "hvac_other_fuels": [f"{use}:{fuel}" for use, fuel in product(_HVAC_USES, _OTHER_FUELS)],
}
"""Each is the sum of those of its meters that a building has."""
GENERATION_METERS = {
    "electricity_bought": ["ElectricityPurchased:Facility"],
    "electricity_generated": ["ElectricityProduced:Facility"],
}
_SETPOINT_VARIABLES = "Zone Thermostat Heating Setpoint Temperature", "Zone Thermostat Cooling Setpoint Temperature"


@dataclass(frozen=True)
class Readings:
    """A row for each time step, and for the zones a column each."""

    rows: slice
    """Which steps of the timetable they are."""
    energy: dict[str, np.ndarray]
    """In kWh, by the names of `METERS`; with generation or storage on site, also of `GENERATION_METERS`."""
    temperature: np.ndarray
    """The temperature that each thermostat controls: of the air, or operative."""
    heating: np.ndarray
    """The set-points that the thermostats had."""
    cooling: np.ndarray
    modelled_band: np.ndarray | None = None
    """The lower and upper edges that thermostats' comfort models gave, and NaN elsewhere. Shape (2, steps, zones)."""

    def get_band(self, timetable: Timetable) -> tuple[np.ndarray, np.ndarray]:
        """Returns the comfort band's edges. A comfort model replaces scheduled set-points, but not the user's band."""
        low, high = timetable.low[self.rows], timetable.high[self.rows]
        if self.modelled_band is None:
            return low, high
        is_scheduled = (low == timetable.heating[self.rows]) & (high == timetable.cooling[self.rows])
        band = np.where(is_scheduled & ~np.isnan(self.modelled_band), self.modelled_band, [low, high])
        return band[0], band[1]

    @property
    def bought(self) -> np.ndarray:
        return self.energy.get("electricity_bought", self.energy["electricity"])

    @classmethod
    def from_table(cls, table: np.ndarray, sensors: Sequence[Sensor], meters: Meters, start: int) -> Self:
        """`table` has a column for each of `sensors`."""
        position = {sensor: column for column, sensor in enumerate(sensors)}
        sums = {name: table[:, [position[meter] for meter in group]].sum(axis=1) for name, group in meters.sums.items()}

        def get_column(sensor: Sensor) -> np.ndarray:
            return table[:, position[sensor]]

        for correction in meters.corrections:
            sums[correction.total] += correction.compute_energy(get_column)
        by_zone = np.stack([table[:, [position[sensor] for sensor in group]] for group in meters.by_zone], dtype="f")
        band = np.full_like(by_zone[1:], np.nan) if meters.setpoint_readers else None
        for index, reader in meters.setpoint_readers.items():
            assert band is not None
            setpoints = reader.read_setpoints(get_column, reported := by_zone[1:, :, index])
            band[..., index] = reader.read_band(get_column, reported, setpoints)
            by_zone[1:, :, index] = setpoints
        energy = {name: joules / JOULES_PER_KWH for name, joules in sums.items()}
        return cls(slice(start, start + len(table)), energy, by_zone[0], by_zone[1], by_zone[2], band)


class HotWaterCorrection:
    """Adds water heaters' space heat to one fuel's HVAC energy, and removes boilers' domestic hot water (DHW)."""

    def __init__(self, fuel: str, allocation: FuelAllocation) -> None:
        self.total = {"ELECTRICITY": "hvac_electricity", "NATURALGAS": "hvac_gas"}.get(fuel.upper(), "hvac_other_fuels")
        self.allocation = allocation
        self.sensors: dict[Variable, Sensor] = {
            variable: ("meter", get_meter_name(variable)) for variable in allocation.variables
        }
        self.balance = 0.0
        """In J, at most 0: the fuel for DHW that was drawn from storage and has not been burnt yet."""

    def compute_energy(self, get_column: Callable[[Sensor], np.ndarray]) -> np.ndarray:
        """Returns the correction in J for an episode's next steps. A shared source's fuel goes to DHW first."""
        allocation = self.allocation
        joules = {variable: get_column(sensor) for variable, sensor in self.sensors.items()}
        zeros = np.zeros_like(next(iter(joules.values())))
        shared = sum((joules[variable] for variable in allocation.shared), zeros)
        domestic = sum((factor * joules[variable] for variable, factor in allocation.domestic.items()), zeros)
        balance = self.balance + np.cumsum(shared - domestic)
        space_heat = np.maximum.accumulate(np.maximum(balance, 0))
        self.balance = float(balance[-1] - space_heat[-1])
        return np.asarray(np.diff(space_heat, prepend=0) - sum(joules[variable] for variable in allocation.excluded))


class Meters:
    """The sensors behind a building's readings."""

    def __init__(
        self,
        zones: Sequence[Zone],
        generates: bool,
        has_meter: Callable[[str], bool],
        hot_water: Mapping[str, FuelAllocation],
        setpoint_readers: Mapping[int, SetpointReader],
    ) -> None:
        self.setpoint_readers = setpoint_readers
        self.corrections = [HotWaterCorrection(fuel, allocation) for fuel, allocation in hot_water.items()]
        wanted = METERS | (GENERATION_METERS if generates else {})
        self.sums: dict[str, list[Sensor]] = {
            name: [("meter", meter) for meter in group if has_meter(meter)] for name, group in wanted.items()
        }
        self.by_zone = zone_sensors(zones)

    @property
    def sensors(self) -> list[Sensor]:
        corrections = [correction.sensors.values() for correction in self.corrections]
        setpoints = [reader.sensors for reader in self.setpoint_readers.values()]
        groups = *self.sums.values(), *corrections, *self.by_zone, *setpoints
        return list(dict.fromkeys(sensor for group in groups for sensor in group))


def zone_sensors(zones: Sequence[Zone]) -> list[list[Sensor]]:
    names = [[zone.temperature_variable for zone in zones], *([name] * len(zones) for name in _SETPOINT_VARIABLES)]
    return [[("variable", name, zone.name) for name, zone in zip(group, zones, strict=True)] for group in names]
