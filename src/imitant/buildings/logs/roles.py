"""What a log's columns are: their roles and units, and their readings as physical quantities."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import ValidationInfo, field_validator

from imitant.buildings.columns import recorded_roles
from imitant.buildings.logs.states import build_unknown_states_error, get_known_meanings
from imitant.buildings.logs.units import Kind, Unit, parse_run_time_symbol, parse_unit, symbols
from imitant.core.errors import ImitantError
from imitant.core.settings import Settings
from imitant.core.timing import usual_pause
from imitant.core.trajectories import Trajectories

type Units = dict[str, str | None]

SETPOINTS = ("heating_setpoint", "cooling_setpoint", "setpoint")
METERS = ("electricity", "gas")
STATE_ROLES = ("occupancy", "heating_mode")
ZONE_ROLES = (*SETPOINTS, *STATE_ROLES)
"""The roles whose columns are paired with zones."""
EXOGENOUS = ("outdoor_temperature", "sun", "occupancy")
KINDS: dict[str, tuple[Kind, ...]] = {
    **dict.fromkeys(("zone_temperature", *SETPOINTS, "outdoor_temperature"), ("temperature",)),
    **{"sun": ("irradiance",), "occupancy": ("count",), "heating_mode": ("count",)},
    **dict.fromkeys(("electricity", "gas"), ("power", "energy")),
}
PLAUSIBLE = {
    "zone_temperature": (5, 40),
    **dict.fromkeys(SETPOINTS, (-60, 100)),
    "outdoor_temperature": (-55, 52),
    "sun": (-20, 1500),
    "occupancy": (0, 1e5),
    "heating_mode": (0, 1),
    **dict.fromkeys(("electricity", "gas"), (-1, 1e8)),
}
"""Where most readings lie, in °C, W/m² and W. A thermostat that is switched off has an extreme set-point."""
USUAL_SETPOINT = 4, 45
_BASE = {"temperature": "°C", "power": "W", "energy": "W", "irradiance": "W/m²", "count": "people"}


class ColumnRoles(Settings):
    """Each role maps columns to their units. A name may hold `*`. A unit that the file states can be left out."""

    zone_temperature: Units = {}
    """The air temperature of each zone: `°C`, `°F` or `K`; `degF` for `°F`; `0.1 °C` for tenths of a degree."""
    heating_setpoint: Units = {}
    """Heating set-points: one for all zones, or several that are paired with the zones by name or by `demos.zones`."""
    cooling_setpoint: Units = {}
    """Cooling set-points, likewise."""
    setpoint: Units = {}
    """Set-points that serve for both heating and cooling."""
    heating_mode: Units = {}
    """The plant's mode: `heat`, `cool`, `off` or `auto`. Or a switch that is on (1) while the plant can only heat, and
    off (0) while it can only cool. It needs no unit."""
    outdoor_temperature: Units = {}
    """The outdoor air temperature."""
    sun: Units = {}
    """Solar irradiance: `W/m2`, `kW/m2` or `Btu/h/ft2`."""
    occupancy: Units = {}
    """`people`, `on/off` or `%`. Words such as Occupied and Away need no unit."""
    electricity: Units = {}
    """HVAC power (`W`, `kW`, `MW`, `Btu/h`, `kBtu/h`), or the energy since the row above (`Wh`, `kWh`, `J`, `MJ`,
    `kBtu`, `therm`, ...). Write `cumulative kWh` for a meter's running total, `coming kWh` for the energy until the
    next row, and `abs kW` to ignore the sign. A run time (`s`, `min`, `h`, `%`, `on/off`) needs the rated input power
    of its plant, as in `s at 12 kW`."""
    gas: Units = {}
    """The same for gas."""

    @property
    def patterns(self) -> tuple[tuple[str, str], ...]:
        """Each column name or pattern, with its role."""
        return tuple((pattern, role) for role, units in self for pattern in units)

    @field_validator("*", mode="before")
    @classmethod
    def _names_without_units(cls, value: Any) -> Any:
        value = dict.fromkeys(value) if isinstance(value, list) else {value: None} if isinstance(value, str) else value
        return {str(name): unit for name, unit in value.items()} if isinstance(value, dict) else value

    @field_validator("*")
    @classmethod
    def _units_fit(cls, units: Units, info: ValidationInfo) -> Units:
        kinds = KINDS[str(info.field_name)]
        for text in filter(None, units.values()):
            if not (unit := parse_unit(text)) or unit.kind not in kinds:
                if info.field_name in METERS and (symbol := parse_run_time_symbol(text.removeprefix("cumulative"))):
                    raise ValueError(
                        f"a run time in {symbol} needs the rated input power of its plant, as in '{text} at 12 kW'"
                    )
                raise ValueError(
                    f"{text!r} is not a unit for this role. Choose from: {_list_units(str(info.field_name))}"
                )
        return units


def _list_units(role: str) -> str:
    return ", ".join(symbols(*KINDS[role])) + ", or a run time with a rated power, as in 's at 12 kW'" * (
        role in METERS
    )


def column_info(role: str | None, unit: Unit | None) -> dict[str, Any]:
    """A column's entry in `Interface.column_info`, without its name."""
    info = {"role": role} if role else {}
    return info | ({"unit": str(unit), "symbol": unit.symbol, "factor": unit.factor} if unit else {})


def convert(name: str, values: np.ndarray, role: str, unit: Unit | None, seconds: float | None) -> np.ndarray:
    """Readings in °C, W, W/m² or people. Refused if their unit is unknown, or does not fit them."""
    if role in STATE_ROLES:
        _check_numeric_states(name, values, role, unit)
    if unit is None and role in STATE_ROLES:
        return values.astype(float)
    if unit is None or unit.kind not in KINDS[role]:
        raise ImitantError(
            f"The unit of {name} is not known. Give it as demos.columns: {{{role}: {{{name}: UNIT}}}}, with one of "
            f"{_list_units(role)}. `imitant inspect` proposes the whole block."
        )
    if unit.kind == "energy" and seconds is None:
        raise ImitantError(f"{name} is energy in {unit}, and only timestamps would say over how long. Use its power.")
    converted = unit.convert(values, seconds)
    if fault := implausible(converted, role, unit):
        raise ImitantError(
            f"{name} runs from {np.nanmin(values):g} to {np.nanmax(values):g}, which is implausible for "
            f"{role} in {unit}{fault}. Correct its unit under demos.columns."
        )
    return converted


def _check_numeric_states(name: str, values: np.ndarray, role: str, unit: Unit | None) -> None:
    """Refuse an enumeration, such as BACnet's 1 for occupied and 2 for unoccupied, where a switch is expected."""
    if (unit is None or unit.symbol != "on/off") and role == "occupancy":
        return
    levels = np.unique(values[np.isfinite(values)])
    converted = unit.convert(levels) if unit else levels
    is_amount = role == "occupancy" and 0 in levels and levels.max() >= 10  # A head count, or 0 and 100.
    if ((converted < 0) | (converted > 1)).any() and not is_amount:
        raise build_unknown_states_error(name, role, [f"{level:g}" for level in levels])


def _decode_states(name: str, values: np.ndarray, role: str, info: Mapping[str, Any]) -> np.ndarray:
    """Return the meaning of a column of states. Stored demonstrations may number their words alphabetically."""
    if info.get("states_mapped"):
        return values.astype(float)
    meanings = get_known_meanings(info["states"], role)
    if unknown := [word for word in info["states"] if word not in meanings]:
        raise build_unknown_states_error(info.get("label", name), role, unknown)
    conditions = [values == number for number in info["states"].values()]
    return np.select(conditions, [meanings[word] for word in info["states"]], np.nan)


def implausible(converted: np.ndarray, role: str, unit: Unit) -> str | None:
    """The end of a sentence that says so, if the readings do not fit their role."""
    known = converted[np.isfinite(converted)]
    low, high = PLAUSIBLE[role]
    if not known.size:
        return None
    if unit.kind == "energy" and not unit.reading and is_running_total(known):
        return f": it only ever rises, as `cumulative {unit}` does"
    if unit.kind in ("power", "energy") and (known < -0.05 * np.abs(known).max()).mean() > 0.01:
        return f": if its sign only tells heating from cooling, write `abs {unit}`"
    if unit.rated_watts and unit.reading != "cumulative" and (known > 1.5 * unit.rated_watts).any():
        return ": the plant would run for longer than the interval between two readings"
    if role in SETPOINTS and not ((known >= USUAL_SETPOINT[0]) & (known <= USUAL_SETPOINT[1])).any():
        return ": no value is a room's temperature"
    usual = ((known >= low) & (known <= high)).mean() > 0.9 or (unit.kind in ("power", "energy") and known.max() < high)
    return None if usual else f", whose usual range is {low:g} to {high:g} {_BASE[unit.kind]}"


def is_running_total(values: np.ndarray) -> bool:
    changes = np.diff(values)
    return bool((changes > 0).sum() > 10 and (changes < 0).sum() < 0.01 * (changes > 0).sum())


def known_roles(names: Sequence[str], infos: Sequence[Mapping[str, Any]]) -> dict[str, tuple[str, Unit | None]]:
    """The roles that the user gave, or else those of a recorded building's columns."""
    given = {info["name"]: (info["role"], info.get("unit", "")) for info in infos if "role" in info}
    return {name: (role, parse_unit(unit)) for name, (role, unit) in (given or recorded_roles(names)).items()}


def step_seconds(demos: Trajectories) -> float | None:
    """The length of a step, by the timestamps, or else by a recorded building's column `hour`."""
    if demos.timestamps is not None:
        return usual_pause(demos.timestamps)
    if "hour" not in (names := demos.interface.observation_names) or demos.breaks.all():
        return None
    hours = (np.diff(demos.observations[:, names.index("hour")].astype(float)) % 24)[~demos.breaks[:-1]]
    return 60.0 * round(60 * hours[hours < 12].mean()) or None


def quantities(demos: Trajectories) -> dict[str, dict[str, np.ndarray]]:
    """By role and then by column, the readings in °C, W, W/m² and people; NaN where one is missing.

    A row's temperatures and power are the outcome of the action above it. A set-point that is an action is its own.
    """
    columns, seconds = demos.named_columns(), step_seconds(demos)
    found: dict[str, dict[str, np.ndarray]] = {role: {} for role in KINDS}
    stated = {info["name"]: info for info in demos.interface.column_info if "role" in info}
    for name, (role, unit) in known_roles(list(columns), demos.interface.column_info).items():
        if "states" in stated.get(name, {}):
            columns[name] = _decode_states(name, columns[name], role, stated[name])
            if role in STATE_ROLES:
                found[role][name] = columns[name]
                continue
        # A simulation's units are certain, and it may well have a cooling set-point of 90 °C where nothing cools.
        certain = unit if name not in stated and role in SETPOINTS else None
        found[role][name] = (
            certain.convert(columns[name]) if certain else convert(name, columns[name], role, unit, seconds)
        )
        if unit and unit.needs_row_above:
            found[role][name][demos.starts] = np.nan
    return found
