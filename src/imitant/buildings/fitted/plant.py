"""The wiring between a policy and a fitted building: what the policy sees, and which zones its set-points reach."""

from dataclasses import replace

import numpy as np

from imitant.buildings.description import BuildingDescription
from imitant.buildings.fitted.history import History
from imitant.buildings.fitted.physics import FAR
from imitant.policies.guard import Guard


class Plant:
    """`history` has the rows of the description's timetable."""

    def __init__(self, description: BuildingDescription, history: History) -> None:
        self.description, table, tariff = description, description.timetable, description.settings.tariff
        names, channels = description.observations.names, description.actions.channels
        self.temperature_columns = [names.index(f"{zone.label}_air_temperature") for zone in description.zones]
        nothing = np.zeros(len(history))
        sensed = np.column_stack([history.weather.get(name, nothing) for name in description.observations.sensors])
        self.given = description.observations.table(np.arange(len(history)), sensed)
        self.prices = np.column_stack([table.prices, nothing + tariff.gas, nothing + tariff.other_fuels])
        """Of each fuel, at each step."""
        self.zones_of = np.zeros((len(description.zones), len(channels)), np.float32)
        for number, channel in enumerate(channels):
            self.zones_of[channel.zones, number] = 1
        self.rules = replace(Guard.around(description.interface, None), gaps=description.actions.dead_bands)
        roles = np.array([channel.role for channel in channels])
        self.sides = [
            (np.ascontiguousarray((self.zones_of * (roles != other)).T), np.isfinite(own), np.float32(far))
            for other, own, far in (("cooling", table.heating, -FAR), ("heating", table.cooling, FAR))
        ]

    def observations(self, rows: np.ndarray | slice, air: np.ndarray) -> np.ndarray:
        observations = self.given[rows].copy()
        observations[:, self.temperature_columns] = air
        return observations

    def values(self, actions: np.ndarray) -> np.ndarray:
        """Each channel's value, within its limits and dead band."""
        interface = self.description.interface
        legal = self.rules.release(interface.legal(actions), None)
        return np.asarray(interface.actuator_values(legal), np.float32)

    def limit_actions(self, actions: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Apply the calendar limits of a fitted building, as a trained policy's guard does."""
        limits = self.description.actions.calendar_limits
        return limits.clip_actions(actions, self.given[rows]) if limits else actions

    def setpoints(self, values: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each zone's heating and cooling set-point, from each channel's value. One that is not in use is far away."""
        heating, cooling = (np.where(in_use[rows], values @ reach, far) for reach, in_use, far in self.sides)
        return heating, cooling
