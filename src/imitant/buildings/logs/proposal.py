"""A guess at the roles and units of a log's columns, from their names and values, for the user to confirm."""

import json
import re
from dataclasses import dataclass, replace

import numpy as np

from imitant.buildings.logs.pairing import get_zone_key
from imitant.buildings.logs.roles import KINDS, METERS, SETPOINTS, implausible, is_running_total, known_roles
from imitant.buildings.logs.states import Mode, get_known_meanings
from imitant.buildings.logs.units import Unit, parse_run_time_symbol, parse_unit
from imitant.core.trajectories import Trajectories

_SETPOINT = r"\b(set ?points?|set temp\w*|target temp\w*|stpt|spt?|setpt|sollwert|consigna|consigne)\b"
_NOT_A_ROOM = (
    r"\b(supply|return|discharge|mixed|exhaust|water|duct|coil|flow|dat|sat|rat|mat|c?hws?|sa|ra|da|ma"
    r"|freezer|fridge|refrigerator|battery)\b"
)
_NOT_A_TEMPERATURE = (
    r"\b(rh|h|humidity|co2|pressure|static|damper|dmp|valve|vlv|fan|speed|wind|dew|dewpoint|wet|wetbulb)\b"
)
_NOT_OF_A_ROOM = f"{_NOT_A_ROOM}|{_NOT_A_TEMPERATURE}"
_NOT_CONSUMPTION = r"\b(price|cost|tariff|pv|generation|battery|stored|soc)\b"
_OUTPUT = r"\b(output|out|stage|load|signal|command|cmd|position|pos|percent|pct|capacity)\b"
_NAMES = {
    "sun": r"\b(sun|solar|rad|radiation|irradiance|ghi|dni|dhi)\b",
    "gas": r"\b(gas|naturalgas|therms?)\b",
    "electricity": r"\b(power|[km]?wh?|elec\w*|energy|demand|meter)\b",
    "occupancy": r"\b(occ|occup\w*|people|presence)\b",
    "outdoor_temperature": r"\b(outdoor|outside|ambient|weather|external|oa|oat|osa|tout|ext|out|dry ?bulb)\b",
    "zone_temperature": r"\b(zone|zn|znt|zat|room|space|indoor|inside|temp|temperature)\b",
}
_TEMPERATURE_UNITS = ("°C", "°F", "K", "0.1 °C", "0.1 °F", "0.01 °C")


def _words(name: str) -> str:
    return " ".join(re.findall(r"co2|[^\W\d_]+", name.casefold()))


def is_setpoint(name: str) -> bool:
    return bool(re.search(_SETPOINT, _words(name))) or bool(re.search("setpoint|(htg|clg)sp", name.casefold()))


def _guess_setpoint_role(words: str) -> str:
    """Home Assistant's `target_temp_low` is the heating set-point, and a `heat pump` says nothing of the side."""
    words = re.sub(r"heat ?pump", "", words)
    if re.search(r"target temp (low|high)$", words):
        return "heating_setpoint" if words.endswith("low") else "cooling_setpoint"
    sides = {"heating_setpoint": r"heat|htg", "cooling_setpoint": r"cool|clg"}
    return next((role for role, side in sides.items() if re.search(side, words)), "setpoint")


def guess_role(name: str, unit: Unit | None = None) -> str | None:
    words = _words(name)
    no_room = re.search(_NOT_OF_A_ROOM, words)
    if is_setpoint(name):
        found = [] if no_room else [_guess_setpoint_role(words)]
    else:
        found = [role for role, pattern in _NAMES.items() if re.search(pattern, words)]
        found = [role for role in found if not (no_room and role.endswith("temperature"))]
        found += ["electricity"] if unit and unit.kind in KINDS["electricity"] else []
        found = [role for role in found if not (role in METERS and re.search(_NOT_CONSUMPTION, words))]
    return next((role for role in found if unit is None or unit.kind in KINDS[role]), None)


def propose(demos: Trajectories) -> str | None:
    """The block `columns`, as YAML. None if the roles are known, or no column looks like a building's.

    A column that needs a fact from the user, such as a rated power, is in a comment.
    """
    values = {name: column[np.isfinite(column)].astype(float) for name, column in demos.named_columns().items()}
    if known_roles(list(values), demos.interface.column_info):
        return None
    infos = {name: {"label": name} for name in values} | {
        info["name"]: {"label": info["name"]} | info for info in demos.interface.column_info
    }
    columns = [
        _Column(info["label"], values[name], parse_unit(info.get("unit", "")), tuple(info.get("states", ())))
        for name, info in infos.items()
        if name in values and values[name].size
    ]
    actions = {infos[name]["label"] for name in demos.interface.actuators}
    roles = _guess_roles(columns, actions)
    entries: dict[str, list[str]] = {role: [] for role in KINDS}
    scale = "°C"
    # Zones come first: a winter outdoors is plausible in either scale, and is taken to be in theirs.
    for column in sorted(columns, key=lambda column: roles[column.label] != "zone_temperature"):
        if not (role := roles[column.label]):
            continue
        # Weather columns are averaged, and a second one of the same name is often a forecast.
        if role in ("outdoor_temperature", "sun") and entries[role] and re.search(r"_\d+( *[\[(].*)?$", column.label):
            entries[role].append(f"    # {column.quoted_label}: add it if it is a second sensor, and not a forecast")
        elif column.states:
            entries[role].append(f"    {column.quoted_label}: null  # the states {', '.join(column.states)}")
        elif unit := _refined(column.unit or _guess_unit(column.label, column.values, role, scale), column.values):
            scale = unit.symbol if role == "zone_temperature" else scale
            span = f"  # a guess, from {column.values.min():g} to {column.values.max():g}"
            doubt = "" if column.unit or role == "occupancy" else span
            entries[role].append(f'    {column.quoted_label}: "{unit}"{doubt}')
    lines = [line for role, found in entries.items() if found for line in (f"  {role}:", *found)]
    hints = [f"  # {hint}" for column in columns if not roles[column.label] and (hint := _get_hint(column))]
    return "\n".join(["columns:", *lines, *hints]) if lines else None


@dataclass(frozen=True)
class _Column:
    label: str
    values: np.ndarray
    """The readings that are not missing."""
    unit: Unit | None
    states: tuple[str, ...]

    @property
    def words(self) -> str:
        return _words(self.label)

    @property
    def quoted_label(self) -> str:
        return json.dumps(self.label, ensure_ascii=False)

    @property
    def is_room_temperature(self) -> bool:
        """Whether the values are those of a room or its thermostat, in °C or °F."""
        if self.states or (self.unit and self.unit.kind != "temperature") or re.search(_NOT_OF_A_ROOM, self.words):
            return False
        low, high = np.quantile(self.values, (0.02, 0.98))
        return bool(10 <= low <= high <= 35 or 50 <= low <= high <= 95)


def _guess_roles(columns: list[_Column], actions: set[str]) -> dict[str, str | None]:
    """Return the role of each column, by its label."""
    roles = {column.label: _guess_column_role(column, column.label in actions) for column in columns}
    setpoint_keys = {get_zone_key(label) for label, role in roles.items() if role in SETPOINTS} - {()}
    for column in columns:
        # `east` is a zone if `east_heating` is a set-point.
        if not roles[column.label] and get_zone_key(column.label) in setpoint_keys and column.is_room_temperature:
            roles[column.label] = "zone_temperature"
    # An ecobee thermostat controls its current temperature, which is an average of its sensors.
    current = [column.label for column in columns if re.fullmatch(r"current temp( [cf])?", column.words)]
    if len(current) == 1:
        roles |= {label: None for label, role in roles.items() if role == "zone_temperature" and label not in current}
    # Beside set-points of each side, one that is never a room's temperature belongs to other equipment.
    if {"heating_setpoint", "cooling_setpoint"} & set(roles.values()):
        others = (c for c in columns if roles[c.label] == "setpoint" and not c.is_room_temperature)
        roles |= {column.label: None for column in others}
    return roles


def _guess_column_role(column: _Column, is_action: bool) -> str | None:
    role, words = guess_role(column.label, column.unit), column.words
    if column.states:
        return _guess_state_role(column, role)
    if _get_run_time_symbol(column):
        return None
    if role in (None, "zone_temperature") and column.is_room_temperature:
        is_target = is_action or re.fullmatch(r"climate .*(?<!current) temperature", words)
        side = _guess_setpoint_role(words)
        # `east_heating` is a set-point, and `heating room temp` is not.
        if (role and is_target) or (not role and side != "setpoint" and not re.search(_OUTPUT, words)):
            return side
    is_meter = re.search(r"\bhvac\b", words) and column.unit is None and len(np.unique(column.values)) > 10
    return "electricity" if is_meter and not role and not re.search(_NOT_OF_A_ROOM, words) else role


def _guess_state_role(column: _Column, role: str | None) -> str | None:
    """Return the role of a column of words, from its name or from words that only a mode or an occupancy has."""
    switches = get_known_meanings(column.states, None)
    if role == "occupancy":
        return role
    if len(switches) == len(column.states) or re.search(r"\b(action|fan|damper|valve|door|window)\b", column.words):
        return None
    modes, occupancies = (get_known_meanings(column.states, name) for name in ("heating_mode", "occupancy"))
    if len(modes) == len(column.states) and {Mode.HEAT, Mode.COOL} & set(modes.values()):
        return "heating_mode"
    if re.match(r"climate\b", column.words) and len(modes) == len(column.states):
        return "heating_mode"
    is_presence = any(re.search("occ|home|away", word) for word in column.states)
    return "occupancy" if is_presence and len(occupancies) == len(column.states) else None


def _get_run_time_symbol(column: _Column) -> str | None:
    """Return the unit of time of a plant's run time."""
    last_word = column.words.rpartition(" ")[2]
    is_plant = re.search(r"\b(heat\w*|cool\w*|aux|fan|comp\w*|boiler|burner|run ?time)\b", column.words)
    return parse_run_time_symbol(last_word) if is_plant and not column.states else None


def _get_hint(column: _Column) -> str | None:
    if (symbol := _get_run_time_symbol(column)) and column.values.any():
        unit = "cumulative " * is_running_total(column.values) + symbol
        return (
            f'A run time. Add it to electricity or gas, with its rated input: {column.quoted_label}: "{unit} at ? kW"'
        )
    if column.words.endswith("hvac action"):
        return f'Without a meter, add it to electricity or gas: {column.quoted_label}: "on/off at ? kW"'
    if (
        re.search(r"\bmode\b", column.words)
        and not column.states
        and column.values.min() >= 0
        and column.values.max() <= 1
    ):
        return f"If 1 means heating and 0 cooling, add heating_mode: [{column.quoted_label}]"
    return None


def _guess_unit(name: str, values: np.ndarray, role: str, scale: str) -> Unit | None:
    if role == "occupancy":
        return parse_unit("on/off" if np.isin(values, (0, 1)).all() else "people")
    in_name = [unit for word in _words(name).split() if (unit := parse_unit(word)) and unit.kind in KINDS[role]]
    if in_name:
        return in_name[-1]
    if KINDS[role] != ("temperature",):
        energy = "energy" in _words(name) or is_running_total(values)
        return parse_unit("W/m2" if role == "sun" else "kWh" if energy else "W" if values.max() > 1000 else "kW")
    units = [unit for text in (scale, *_TEMPERATURE_UNITS) if (unit := parse_unit(text))]
    judged_as = "zone_temperature" if role in SETPOINTS else role
    return next((unit for unit in units if not implausible(unit.convert(values), judged_as, unit)), None)


def _refined(unit: Unit | None, values: np.ndarray) -> Unit | None:
    if unit and unit.kind == "energy" and is_running_total(values):
        return replace(unit, reading="cumulative")
    if unit and unit.kind in KINDS["electricity"] and implausible(values, "electricity", unit):
        return replace(unit, reading="abs")
    return unit
