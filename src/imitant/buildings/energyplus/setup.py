"""From a task's settings to all that its episodes need. A Sinergym id is a preset of the same task."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from imitant.buildings.actions import thermostat_actions
from imitant.buildings.description import BuildingDescription, building_interface
from imitant.buildings.energyplus.edits import add_meters, first, for_period, without_reports, write_model, yielding
from imitant.buildings.energyplus.exchange import Actuator
from imitant.buildings.energyplus.hot_water import allocate_hot_water
from imitant.buildings.energyplus.installation import energyplus_version, find_file
from imitant.buildings.energyplus.messages import EpisodeSpec
from imitant.buildings.energyplus.model_file import load_model
from imitant.buildings.energyplus.outputs import Output, list_outputs
from imitant.buildings.energyplus.setpoint_readings import SetpointReader
from imitant.buildings.energyplus.survey import schedule_types, survey
from imitant.buildings.energyplus.thermostats import copy_setpoint_schedules, redirect_actuators
from imitant.buildings.observations import OUTDOORS, Observations, cost_observations
from imitant.buildings.periods import Period, narrowed, own_period, year_around
from imitant.buildings.settings import BuildingSettings, parse_day
from imitant.buildings.sinergym_preset import SinergymPreset
from imitant.buildings.timetable import SeasonalBands, Timetable, make_timetable
from imitant.buildings.weather import Weather
from imitant.buildings.zones import Zone, find_zones, names_in_use
from imitant.core.digests import digest, text_digest
from imitant.core.errors import ImitantError, suggest
from imitant.core.sources import versions

SUMMER = (6, 1), (9, 30)
SOUTHERN_SUMMER = (12, 1), (3, 31)


class Setup:
    """It lives in the host process, of which each episode is a fork."""

    def __init__(self, settings: BuildingSettings, scratch: Path) -> None:
        self.settings = settings
        self.preset = preset = SinergymPreset(settings, scratch) if settings.is_preset else None
        if preset:
            self.model, self.source, self.weather, name = preset.model, preset.source, preset.weather, preset.model_name
        else:
            path, self.weather = (
                find_file(settings.id, "model", "id"),
                find_file(str(settings.weather), "weather", "weather"),
            )
            (self.model, self.source), name = load_model(path, scratch), path.name
        self.hot_water = allocate_hot_water(self.model)
        self.scoring_weather, self.training_weather = self.weather, Weather.read(self.weather)
        self.is_southern = self.training_weather.is_southern
        if settings.scoring_weather:
            self.scoring_weather = find_file(settings.scoring_weather, "weather", "scoring_weather")
            scoring = Weather.read(self.scoring_weather)
            self.is_southern = scoring.is_southern
            self.training_weather = self.training_weather.in_hemisphere_of(scoring).on_calendar_of(scoring)
        self.context: Sequence[tuple[Actuator, float]] = preset.context if preset else ()
        self.description = self._describe(name, scratch)
        self.values = preset.values if preset and preset.maps_actions else self.description.actions.values
        self.redirected_actuators = {} if preset else redirect_actuators(self.model, self.description.zones)
        self.aggregated = self._find_aggregated_columns(scratch)

    def list_outputs(self, scratch: Path) -> tuple[list[Output], list[Output]]:
        """Returns the model's output variables and meters."""
        period, fingerprint = self.description.period, self.description.fingerprint
        return list_outputs(self.model, self.source, self.scoring_weather, period, fingerprint, scratch)

    def create_setpoint_readers(self, controlled: bool) -> dict[int, SetpointReader]:
        """Returns a reader for the index of each zone that transforms its set-points."""
        zones, reads_copies = enumerate(self.description.zones), controlled and not self.preset
        return {index: SetpointReader(zone, reads_copies) for index, zone in zones if zone.transforms_setpoints}

    def _find_aggregated_columns(self, scratch: Path) -> dict[str, Output]:
        """Returns the columns of `observe` that are not instantaneous: meters, summed variables and HVAC power."""
        observe = self.settings.observe
        has_variables = not all(isinstance(source, str) for source in observe.values())
        variables = {output.name.upper(): output for output in self.list_outputs(scratch)[0]} if has_variables else {}
        columns = {}
        for name, source in observe.items():
            output = Output(source, "", True, False) if isinstance(source, str) else variables.get(source[0].upper())
            if output and (output.is_summed or (output.has_substeps and output.unit == "W")):
                columns[name] = output
        return columns

    def benchmark_rewards(self, observations: np.ndarray) -> np.ndarray:
        assert self.preset
        return self.preset.rewards(observations)

    def write_inputs(self, spec: EpisodeSpec, folder: Path, controlled: bool) -> tuple[Path, Path]:
        """The model and weather files of one episode. It may change the preset, so call it in a process of its own."""
        model, weather = self.model, self.scoring_weather
        if spec.weather == "training" and (self.settings.reshuffles or self.settings.scoring_weather):
            year = self.training_weather.reshuffled(spec.seed) if self.settings.reshuffles else self.training_weather
            weather = year.write(folder / "training.epw")
        if spec.weather == "other_climate" and not self.preset:
            other = Weather.read(find_file(str(self.description.other_weather), "weather", "weather"))
            other = other.in_hemisphere_of(self.training_weather)
            weather = other.on_calendar_of(self.training_weather).write(folder / "other.epw")
        if self.preset:
            model, weather = self.preset.vary(spec, weather, folder)
        elif controlled:
            model = yielding(model, {one for channel in self.description.actions.channels for one in channel.actuators})
            model = copy_setpoint_schedules(model, self.description.zones)
        model = for_period(without_reports(model), self.description.timetable.run_period(spec.period))
        model = add_meters(model, (variable for fuel in self.hot_water.values() for variable in fuel.variables))
        return write_model(model, self.source, folder), weather

    def _describe(self, name: str, scratch: Path) -> BuildingDescription:
        settings, preset, model = self.settings, self.preset, self.model
        zones = find_zones(model, name)
        bands = preset.bands(zones) if preset else comfort_bands(settings)
        if self.is_southern and not (settings.summer or settings.is_benchmark):
            bands = replace(bands, summer_days=SOUTHERN_SUMMER)
        period = own_period(model.get("RunPeriod", {}).values())
        if settings.period:
            period = narrowed(period, *map(parse_day, settings.period))
        year = self._survey(zones, bands, period, scratch)
        actions = preset.actions(zones) if preset else thermostat_actions(settings, zones, year, schedule_types(model))
        if preset and settings.is_benchmark:
            observations = Observations(preset.sensors)
        else:
            sensors = {key: one for key, one in preset.sensors.items() if one[0] != "time"} if preset else OUTDOORS
            observations = cost_observations(settings, sensors, zones, year, year.rows(period))
        interface = building_interface(zones, actions, observations)
        if preset and settings.is_benchmark:
            interface = replace(interface, observation_space=preset.observation_space, column_info=())
        weathers = self.weather.name, self.scoring_weather.name
        files = sorted({self.weather, self.scoring_weather, *settings.files})
        given = settings.model_dump_json(exclude={"workers", "patience", "hidden_columns"})
        return BuildingDescription(
            settings=settings,
            interface=interface,
            model=name,
            fingerprint=text_digest(
                json.dumps(
                    [model, self.source and self.source.objects, energyplus_version(), versions(["sinergym", "numpy"])]
                ),
                given,
                *map(digest, files),
            ),
            zones=zones,
            timetable=year.during(period),
            bands=bands,
            actions=actions,
            observations=observations,
            interval=control_interval(settings.control_minutes, year.steps_per_hour),
            generates="ElectricLoadCenter:Distribution" in model,
            weathers=weathers,
            noisy_weather=bool(preset and preset.noise),
            other_weather=preset.other_weather if preset else self.training_weather.other_climate(weathers),
        )

    def _survey(self, zones: tuple[Zone, ...], bands: SeasonalBands, period: Period, scratch: Path) -> Timetable:
        """The timetable of a whole year if the weather has one, since peaks and limits are those of the year."""
        types = schedule_types(self.model)
        if unknown := [name for name in self.settings.actuators if name.upper() not in types]:
            raise ImitantError(
                f"actuators has {unknown[0]!r}, which is no schedule. {suggest(unknown[0].upper(), types)}"
            )
        named = self.preset.schedules if self.preset else list(self.settings.actuators)
        actuated = [name.upper() for name in named if name.upper() in types]
        # A model file's thermostats take their set-points from the policy, and no longer from their schedules.
        obeyed = names_in_use(self.model).union(*(zone.setpoint_schedules for zone in zones if self.preset))
        if idle := [name for name in actuated if name not in obeyed]:
            raise ImitantError(
                f"Nothing in the model obeys the schedule {idle[0]}, so setting it would change nothing. "
                + (
                    "Let the thermostats use it, or give the model's file as the id."
                    if self.preset
                    else "Remove it from `actuators`."
                )
            )
        actual = first(self.model, "RunPeriod").get("treat_weather_as_actual") == "Yes"
        span = period if actual or len(self.training_weather.days) < 365 else year_around(period)
        wanted = set(actuated).union(*(zone.schedules for zone in zones))
        found = survey(self.model, self.source, self.scoring_weather, span, wanted, scratch)
        tariff = self.settings.tariff
        timetable = make_timetable(found, zones, bands, tariff, actuated, self.settings.occupancy_threshold)
        return timetable.priced_for(period, tariff.prices)


def comfort_bands(settings: BuildingSettings) -> SeasonalBands:
    first_day, last_day = map(parse_day, settings.summer) if settings.summer else SUMMER
    return SeasonalBands(settings.comfort_winter, settings.comfort_summer, (first_day, last_day))


def control_interval(minutes: int | None, steps_per_hour: int) -> int:
    step = 60 // steps_per_hour
    if minutes and (minutes % step or 24 * 60 % minutes):
        raise ImitantError(
            f"control_minutes = {minutes}: it must be a multiple of the model's time step of {step} minutes, and "
            "divide a day."
        )
    return (minutes or step) // step
