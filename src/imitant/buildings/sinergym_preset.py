"""A Sinergym id as a preset of the building task: its model, weather, sensors, actions, bands and reward.

Sinergym is loaded only in the host process: it prints, writes under the working directory and is slow to load.
We never call its `reset` or `step`.
"""

import logging
import os
import re
import sys
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, cast
from unittest.mock import patch

import gymnasium as gym
import numpy as np

from imitant.buildings.actions import Actions, Channel
from imitant.buildings.energyplus.edits import first
from imitant.buildings.energyplus.exchange import Actuator, Sensor
from imitant.buildings.energyplus.idf import IdfSource, Model
from imitant.buildings.energyplus.installation import find_file, load_api, own_installation
from imitant.buildings.energyplus.messages import EpisodeSpec
from imitant.buildings.energyplus.model_file import load_model
from imitant.buildings.settings import BuildingSettings, parse_day
from imitant.buildings.timetable import SeasonalBands
from imitant.buildings.weather import Weather
from imitant.buildings.zones import Zone
from imitant.core.errors import ImitantError, suggest
from imitant.core.spaces import row_space

_REWARD_ARGUMENTS = {
    "comfort_winter": "range_comfort_winter",
    "comfort_summer": "range_comfort_summer",
    "energy_weight": "energy_weight",
    "lambda_energy": "lambda_energy",
    "lambda_temperature": "lambda_temperature",
}


def import_sinergym(scratch: Path) -> Any:
    """It leaves EPLUS_PATH set, as Sinergym needs it."""
    load_api()
    if not own_installation():
        # The wheel has no Energy+.idd. Sinergym needs one only to read design days, so the opening groups
        # of eppy's will do, and they parse in a tenth of the time of the whole.
        dictionary = (files("eppy") / "resources/iddfiles/Energy+V9_2_0.idd").read_bytes()
        (scratch / "Energy+.idd").write_bytes(dictionary[: dictionary.index(b"\\group Schedules")])
        os.environ["EPLUS_PATH"] = str(scratch)
    # Sinergym loads these if it can, for features that we do not use. They take four seconds, and start
    # threads, which a process that forks must not have.
    optional = ("stable_baselines3", "wandb", "pyarrow")
    absent = {name: None for name in optional if name not in sys.modules}
    sys.modules.update(absent)  # type: ignore[arg-type]
    try:
        with patch("os.getcwd", return_value=str(scratch)):
            import sinergym.utils.wrappers
    finally:
        for name in absent:
            del sys.modules[name]
    return sinergym


class _Complaints(logging.Handler):
    """Sinergym logs what is wrong and then raises an exception without a message."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.messages: list[str] = []
        for name in ("ENVIRONMENT", "MODEL", "REWARD"):
            logging.getLogger(name).addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(re.sub(r"\x1b\[[0-9;]*m", "", record.getMessage()))


class SinergymPreset:
    def __init__(self, settings: BuildingSettings, scratch: Path) -> None:
        self.source: IdfSource | None
        own_model, self.source = load_model(settings.building, scratch) if settings.building else (None, None)
        sinergym = import_sinergym(scratch)
        if settings.id not in sinergym.ids():
            remedy = suggest(settings.id, sinergym.ids())
            raise ImitantError(f"id = {settings.id!r}: Sinergym has no such environment. {remedy}")
        stock, self.settings = gym.spec(settings.id).kwargs, settings
        self.siblings = [
            sibling.kwargs
            for sibling in map(gym.spec, sinergym.ids())
            if sibling.kwargs["building_file"] == stock["building_file"] and "demo" not in sibling.id
        ]
        self.weather = find_file(settings.weather or np.ravel(stock["weather_files"])[0], "weather", "weather")
        self.env = _make(settings, stock, self.weather)
        self.core = core = cast(Any, self.env.unwrapped)
        self.model: Model = own_model or core.model.building
        if own_model and (steps := (stock["building_config"] or {}).get("timesteps_per_hour")):
            first(own_model, "Timestep")["number_of_timesteps_per_hour"] = steps
        self.model_name = Path(settings.building or core.model.building_path).name
        self.noise = core.default_options.get("weather_variability")
        others = [kwargs for kwargs in self.siblings if kwargs["weather_files"] != self.weather.name]
        others.sort(key=lambda kwargs: "-mixed-" not in kwargs["env_name"])
        self.other_weather: str | None = others[0]["weather_files"] if others else None
        self.observation_space = row_space(self.env.observation_space, "observations")
        self.maps_actions = not isinstance(self.env.action_space, gym.spaces.Box)
        self.sensors: dict[str, Sensor] = {
            **{name: ("time", name) for name in core.time_variables},
            **{name: ("variable", *names) for name, names in core.variables.items()},
            **{name: ("meter", meter) for name, meter in core.meters.items()},
        }
        self.context = list(zip(core.context.values(), core.default_options.get("initial_context", ()), strict=False))
        self.schedules = [name for _, control, name in core.actuators.values() if control == "Schedule Value"]

    def values(self, action: np.ndarray) -> list[float]:
        """The actuators' values for a discrete action."""
        return list(self.env.get_wrapper_attr("action_mapping")(np.array(action)).tolist())

    def rewards(self, observations: np.ndarray) -> np.ndarray:
        names, reward = self.core.observation_variables, self.core.reward_fn
        return np.array([reward(dict(zip(names, row, strict=True)))[0] for row in observations.tolist()])

    def actions(self, zones: Sequence[Zone]) -> Actions:
        space = self.env.action_space
        channels = tuple(_channel(name, actuator, zones) for name, actuator in self.core.actuators.items())
        numbered = isinstance(space, gym.spaces.Discrete)
        choices = np.array([self.values(np.array(n)) for n in range(cast(Any, space).n)]) if numbered else None
        return Actions(channels, row_space(space, "actions"), choices)

    def bands(self, zones: Sequence[Zone]) -> SeasonalBands:
        reward = self.core.reward_fn
        watched = {self.core.variables[name][1].upper() for name in reward.temp_names}
        return SeasonalBands(
            tuple(reward.range_comfort_winter),
            tuple(reward.range_comfort_summer),
            (tuple(reward.summer_start), tuple(reward.summer_final)),
            tuple(zone.name for zone in zones if zone.name.upper() in watched),
        )

    def vary(self, spec: EpisodeSpec, weather: Path, folder: Path) -> tuple[Model, Path]:
        """An episode's model and weather, with any noise drawn as in Sinergym's `reset`."""
        model, noise = self.core.model, self.noise
        model.episode_path, model.np_random = str(folder), np.random.Generator(np.random.PCG64(spec.seed))
        if spec.weather == "noisy":
            noise = next(filter(None, (kwargs.get("weather_variability") for kwargs in self.siblings)))
        if spec.weather == "other_climate":
            model.weather_files = [self.other_weather]
            model.update_weather_path()
            model.adapt_building_to_epw()
            weather = Path(model.weather_path)
        if noise:
            # Noise would turn a missing-value code into a reading.
            if (filled := (original := Weather.read(weather)).fill_missing_values()) is not original:
                weather = filled.write(folder / "filled.epw")
            model.weather_data.read(str(weather))
            weather = Path(model.apply_weather_variability(noise))
        return self.model, weather


def _make(settings: BuildingSettings, stock: dict[str, Any], weather: Path) -> gym.Env:
    """Sinergym sizes its own building for the weather's design days. The user's model keeps its own sizing."""
    given = settings.model_dump(exclude_none=True)
    reward = {argument: given[key] for key, argument in _REWARD_ARGUMENTS.items() if key in given}
    if settings.summer:
        reward["summer_start"], reward["summer_final"] = map(parse_day, settings.summer)
    overrides: dict[str, Any] = {"reward_kwargs": stock["reward_kwargs"] | reward}
    if not settings.building:
        if not weather.with_suffix(".ddy").is_file():
            raise ImitantError(
                f"weather = {settings.weather!r} needs design days in {weather.with_suffix('.ddy')}, from which "
                "Sinergym sizes its building."
            )
        overrides["weather_files"] = str(weather)
    complaints = _Complaints()
    try:
        env = gym.make(settings.id, **overrides)
        cast(Any, env.unwrapped).model.adapt_building_to_epw()
    except Exception as error:
        reason = " ".join(complaints.messages) or f"{type(error).__name__}: {error}"
        raise ImitantError(f"Sinergym cannot use these settings, or this weather (.epw and .ddy): {reason}") from None
    return env


def _channel(name: str, actuator: Actuator, zones: Sequence[Zone]) -> Channel:
    schedule = actuator[2].upper() if actuator[1] == "Schedule Value" else None
    if heated := tuple(n for n, zone in enumerate(zones) if schedule in zone.heating.values()):
        return Channel(name, "heating", heated, (actuator,))
    cooled = tuple(n for n, zone in enumerate(zones) if schedule in zone.cooling.values())
    return Channel(name, "cooling" if cooled else "other", cooled, (actuator,))
