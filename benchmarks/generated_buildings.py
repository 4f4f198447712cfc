"""Random small buildings with a simulator that shares no code and no model structure with the fit.

Each zone has an air node, an interior mass and an envelope mass, integrated every 5 minutes. Wind, internal gains
and the thermostat's state are not logged.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

SUBSTEP_HOURS = 5 / 60
FEATURES = ("backup_heat", "cycling", "plug_loads", "ignored_setpoints", "scheduled_fans", "noise", "gaps")
IGNORING = ("local_zone", "night_thermostat", "night_off", "limited_setback")
GAS_PRICE = 0.04

type Controller = Callable[[int, list[float]], tuple[float, float]]
"""From a row index and the zone temperatures to the heating and cooling set-points, in °C."""


@dataclass
class Outcome:
    log: pd.DataFrame
    cost: float
    """Of all that the meters measure, at imitant's example tariff."""
    unmet_hours: float


class GeneratedBuilding:
    """Seed n always has feature n modulo 7, and each other feature with probability 0.3."""

    def __init__(self, seed: int) -> None:
        self.seed, rng = seed, np.random.default_rng([seed, 0])
        self.features = [name for index, name in enumerate(FEATURES) if rng.random() < 0.3 or index == seed % 7]
        self.ignoring = str(rng.choice(IGNORING)) if "ignored_setpoints" in self.features else ""
        self.zone_count = max(int(rng.integers(1, 4)), 2 * (self.ignoring == "local_zone"))
        self.has_gas = "backup_heat" not in self.features and rng.random() < 0.5
        self.occupancy_source = str(rng.choice(["column", "setting", "none"], p=[0.55, 0.35, 0.1]))
        self.step_hours = float(rng.choice([0.25, 0.5, 0.5, 1.0]))
        first_day, day_count = (int(rng.choice([2, 160])), 91) if rng.random() < 0.2 else (1, 364)
        start = pd.Timestamp("2023-01-01") + pd.Timedelta(days=first_day)
        self.times = pd.date_range(start, periods=round(24 * day_count / self.step_hours), freq=f"{self.step_hours}h")
        self.hour = (self.times.hour + self.times.minute / 60).to_numpy()
        self.is_weekday = self.times.day_of_week.to_numpy() < 5
        self.prices = np.where(self.is_weekday & (self.hour >= 14) & (self.hour < 19), 0.30, 0.10)
        self._draw_weather(rng)
        self._draw_schedule(rng)
        self._draw_plant(rng)

    def _draw_weather(self, rng: np.random.Generator) -> None:
        day = self.times.day_of_year.to_numpy() + self.hour / 24

        def draw_noise(days_between_knots: float) -> np.ndarray:
            knots = np.arange(0, 368, days_between_knots)
            return np.interp(day, knots, rng.normal(size=len(knots)))

        season, daily = -np.cos(2 * np.pi * (day - 20) / 365), -np.cos(2 * np.pi * (self.hour - 3) / 24)
        self.outdoor = rng.uniform(6, 18) + rng.uniform(8, 13) * season + rng.uniform(3, 6) * daily + 3 * draw_noise(2)
        clearness = (0.65 + 0.25 * draw_noise(0.5)).clip(0.15, 1)
        self.sun = np.sin(np.pi * (self.hour - 6) / 12).clip(0) * (600 + 250 * season) * clearness
        self.wind, self.activity = np.exp(0.3 * draw_noise(0.5)), np.exp(0.15 * draw_noise(0.25))

    def _draw_schedule(self, rng: np.random.Generator) -> None:
        self.opening_hours = int(rng.integers(7, 10)), int(rng.integers(16, 20))
        start, stop = self.opening_hours[0] - rng.integers(1, 5), self.opening_hours[1] + rng.integers(0, 5)
        is_working_day = self.is_weekday & ~np.isin(self.times.day_of_year, rng.integers(1, 365, 8))
        self.is_open = self.is_weekday & (self.hour >= self.opening_hours[0]) & (self.hour < self.opening_hours[1])
        self.occupied = self.is_open & is_working_day
        running_days = is_working_day | (rng.random() < 0.4)
        self.is_running = running_days & (self.hour >= start) & (self.hour < stop)
        self.band = float(rng.choice([20, 21, 21.5])), float(rng.choice([23.5, 24, 25]))
        self.setback = float(rng.choice([1.5, 2, 3, 4, 5, 8]))
        self.heating = np.where(self.is_running, self.band[0], self.band[0] - self.setback)
        self.cooling = np.where(self.is_running, self.band[1], self.band[1] + min(self.setback, 6))

    def _draw_plant(self, rng: np.random.Generator) -> None:
        def draw(low: float, high: float) -> list[float]:
            return rng.uniform(low, high, self.zone_count).tolist()

        # Capacities are in kWh/K, conductances in kW/K and solar apertures in kW per W/m².
        self.air_capacity, self.mass_capacity, self.wall_capacity = draw(1, 2.5), draw(6, 25), draw(5, 20)
        self.leakage, self.mass_conductance, self.wall_conductance = draw(0.1, 0.35), draw(0.8, 2.5), draw(0.2, 0.6)
        self.aperture, self.plug_kw = draw(0.001, 0.005), draw(1.5, 4)
        oversizing = rng.uniform(1.5, 2.5)
        self.capacity_kw = [
            oversizing * 30 * (a + b / 2) for a, b in zip(self.leakage, self.wall_conductance, strict=True)
        ]
        self.backup_threshold, self.hysteresis = rng.uniform(1.2, 2.5), rng.uniform(0.3, 0.8)
        self.proportional_band, self.fan_kw = rng.uniform(0.3, 0.8), rng.uniform(0.4, 1.2)

    def get_logged_setpoints(self, row: int, temperatures: list[float]) -> tuple[float, float]:
        return float(self.heating[row]), float(self.cooling[row])

    def _get_effective_setpoints(self, row: int, zone: int, setpoints: tuple[float, float]) -> tuple[float, float]:
        if self.ignoring == "local_zone" and zone == 0:
            return self.band
        if self.ignoring == "limited_setback":
            return max(setpoints[0], self.band[0] - 1), min(setpoints[1], self.band[1] + 1)
        if self.ignoring == "night_thermostat" and not self.is_running[row]:
            return self.get_logged_setpoints(row, [])
        return (5.0, 45.0) if self.ignoring == "night_off" and not self.is_running[row] else setpoints

    def simulate(self, controller: Controller) -> Outcome:
        """A row's meters read the mean power since the row above."""
        zones, substep_count = range(self.zone_count), round(self.step_hours / SUBSTEP_HOURS)
        air, mass, wall, stage = ([value] * self.zone_count for value in (20.0, 20.0, 15.0, 0.0))
        has_backup, is_cycling = "backup_heat" in self.features, "cycling" in self.features
        electricity = gas = cost = unmet_hours = 0.0
        rows, inputs = [], np.column_stack([self.outdoor, self.sun, self.wind, self.activity, self.occupied]).tolist()
        for row, (outdoor, sun, wind, activity, occupied) in enumerate(inputs):
            setpoints = controller(row, air)
            rows.append([*air, *setpoints, electricity, gas])
            fan = self.fan_kw * bool("scheduled_fans" in self.features and self.is_running[row])
            heating_cop, cooling_cop = max(1.3, 2.8 + 0.06 * outdoor), max(2.0, 5.5 - 0.07 * outdoor)
            electricity, gas, mean_air = 0.0, 0.0, sum(air) / len(air)
            for zone in zones:
                low, high = self._get_effective_setpoints(row, zone, setpoints)
                plug, capacity = self.plug_kw[zone] * (activity if occupied else 0.3), self.capacity_kw[zone]
                leakage, solar = self.leakage[zone] * wind + 0.1 * fan, self.aperture[zone] * sun
                electricity += fan + 0.03 + plug * ("plug_loads" in self.features)
                for _ in range(substep_count):
                    now = air[zone]
                    if is_cycling:
                        heats = now < low + (self.hysteresis if stage[zone] > 0 else -self.hysteresis)
                        cools = now > high - (self.hysteresis if stage[zone] < 0 else -self.hysteresis)
                        stage[zone] = float(heats) - float(cools)
                    else:
                        band = max(self.proportional_band, capacity * SUBSTEP_HOURS / self.air_capacity[zone])
                        heating_part = min(max((low - now) / band + 0.3, 0), 1)
                        stage[zone] = heating_part - min(max((now - high) / band + 0.3, 0), 1)
                    heat = capacity * stage[zone]
                    backup = 0.0
                    if has_backup and low - now > self.backup_threshold:
                        backup, heat = capacity, 0.3 * heat
                    if heat > 0 and self.has_gas:
                        gas += heat / 0.85 / substep_count
                        electricity += 0.02 * heat / substep_count
                    else:
                        electricity += (max(heat / heating_cop, -heat / cooling_cop) + backup) / substep_count
                    to_mass = self.mass_conductance[zone] * (now - mass[zone])
                    to_wall = self.wall_conductance[zone] * (now - wall[zone])
                    flow = heat + backup + 0.7 * plug + 0.4 * solar + leakage * (outdoor - now) - to_mass - to_wall
                    air[zone] += SUBSTEP_HOURS * (flow + 0.3 * (mean_air - now)) / self.air_capacity[zone]
                    mass[zone] += SUBSTEP_HOURS * (to_mass + 0.3 * plug + 0.6 * solar) / self.mass_capacity[zone]
                    outside = self.wall_conductance[zone] * (outdoor + 0.01 * sun - wall[zone])
                    wall[zone] += SUBSTEP_HOURS * (to_wall + outside) / self.wall_capacity[zone]
            cost += self.step_hours * (self.prices[row] * electricity + GAS_PRICE * gas)
            tolerance = 0.5 + self.hysteresis * is_cycling
            is_unmet = min(air) < self.band[0] - tolerance or max(air) > self.band[1] + tolerance
            unmet_hours += self.step_hours * occupied * is_unmet
        columns = [*self.zone_columns, "Heat SP", "Cool SP", "Power", "Gas"]
        return Outcome(pd.DataFrame(rows, self.times.rename("Time"), columns), cost, unmet_hours)

    @property
    def zone_columns(self) -> list[str]:
        return ["North temp", "South temp", "East temp"][: self.zone_count]

    def make_log(self, outcome: Outcome) -> pd.DataFrame:
        """The log as the building's system exports it, with its sensor noise and gaps."""
        rng, log = np.random.default_rng([self.seed, 1]), outcome.log.assign(OAT=self.outdoor, Sun=self.sun)
        if self.occupancy_source == "column":
            log["Occupied"] = self.occupied.astype(int)
        if "noise" in self.features:
            log[self.zone_columns] = (
                2 * (log[self.zone_columns] + rng.normal(0, 0.2, (len(log), self.zone_count)))
            ).round() / 2
            log[["Power", "Gas"]] *= rng.normal(1, 0.08, (len(log), 2))
            log["OAT"] += rng.normal(0, 0.5, len(log))
        if "gaps" in self.features:
            rows_per_day, is_kept = round(24 / self.step_hours), np.ones(len(log), bool)
            for first in rng.integers(0, len(log), len(log) // rows_per_day // 12):
                is_kept[first : first + int(rng.exponential(0.6) * rows_per_day)] = False
            outage = int(rng.integers(0, len(log)))
            log.loc[log.index[outage : outage + 6 * rows_per_day], "Power"] = 0.0
            log = log[is_kept]
        return log.drop(columns=[] if self.has_gas else ["Gas"]).round(2)

    @property
    def log_settings(self) -> dict:
        """The settings under `demos`."""
        columns = {
            "zone_temperature": dict.fromkeys(self.zone_columns, "degC"),
            "heating_setpoint": {"Heat SP": "degC"},
            "cooling_setpoint": {"Cool SP": "degC"},
            "outdoor_temperature": {"OAT": "degC"},
            "sun": {"Sun": "W/m2"},
            "electricity": {"Power": "kW"},
            "gas": {"Gas": "kW"} if self.has_gas else {},
            "occupancy": {"Occupied": "on/off"} if self.occupancy_source == "column" else {},
        }
        return {"actions": ["Heat SP", "Cool SP"], "columns": columns}

    @property
    def task_settings(self) -> dict:
        periods = [{"days": "weekdays", "hours": list(self.opening_hours)}]
        return {"occupancy": periods} if self.occupancy_source == "setting" else {}

    def make_controller(self, policy) -> Controller:
        """Feed a policy file the columns of its data sheet, as an installation would."""
        times, names = self.times, policy.interface.observation_names
        occupied, steps = self.occupied if self.occupancy_source == "column" else self.is_open, np.arange(len(times))

        def count_hours_until(mask: np.ndarray) -> np.ndarray:
            next_step = np.minimum.accumulate(np.where(mask, steps, np.inf)[::-1])[::-1]
            return np.minimum((next_step - steps) * self.step_hours, 6)

        columns = {
            **{"month": times.month, "day_of_month": times.day, "hour": times.hour, "minute": times.minute},
            **{"day_of_week": times.day_of_week, "weekend": ~self.is_weekday, "holiday": 0 * steps},
            **{"outdoor_temperature": self.outdoor, "solar_radiation": self.sun, "price": self.prices},
            **{f"price_in_{hour}h": np.roll(self.prices, -round(hour / self.step_hours)) for hour in range(1, 7)},
            "_hours_until_occupied": count_hours_until(occupied),
            "_hours_until_vacant": count_hours_until(~occupied),
            "_occupied": occupied,
            "_air_temperature": 0 * steps,
        }
        keys = [
            name if name in columns else next(key for key in columns if key[0] == "_" and name.endswith(key))
            for name in names
        ]
        observations = np.column_stack([columns[key] for key in keys]).astype(np.float32)
        zone_indices = [index for index, key in enumerate(keys) if key == "_air_temperature"]

        def get_setpoints(row: int, temperatures: list[float]) -> tuple[float, float]:
            observations[row, zone_indices] = temperatures
            heating, cooling = policy.predict(observations[row])[0].tolist()
            return heating, cooling

        return get_setpoints
