"""The units that building systems log in, and how to get from them to °C, W and W/m²."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

type Kind = Literal["temperature", "power", "energy", "irradiance", "count"]

_BTU = 1055.056
_UNITS: dict[Kind, dict[str, float]] = {
    "temperature": {"°C": 1, "°F": 5 / 9, "K": 1},
    "power": {"W": 1, "kW": 1e3, "MW": 1e6, "Btu/h": _BTU / 3600, "kBtu/h": _BTU / 3.6, "MBH": _BTU / 3.6},
    "energy": {
        **{"J": 1, "kJ": 1e3, "MJ": 1e6, "GJ": 1e9, "Wh": 3600, "kWh": 3.6e6, "MWh": 3.6e9},
        **{"Btu": _BTU, "kBtu": _BTU * 1e3, "MMBtu": _BTU * 1e6, "therm": _BTU * 1e5},
    },
    "irradiance": {"W/m²": 1, "kW/m²": 1e3, "Btu/h/ft²": 3.15459},
    "count": {"people": 1, "on/off": 1, "%": 0.01},
}
_FREEZING = {"°F": 32.0, "K": 273.15}
_LONG_NAMES = {"celsius": "c", "fahrenheit": "f", "kelvin": "k", "kilowatt": "kw", "watt": "w", "hr": "h", "²": "2"}
_RUN_TIME_SECONDS = {"s": 1, "min": 60, "h": 3600}
_DUTY_FRACTIONS = {"%": 0.01, "on/off": 1}
_RUN_TIME_SPELLINGS = {"s": r"s|secs?|seconds?", "min": r"mins?|minutes?", "h": r"h|hrs?|hours?", "%": "%|percent"}
_FORM = re.compile(r"(?:(?P<reading>abs|cumulative|coming) )?(?P<factor>\d+(?:\.\d+)?)? ?(?P<symbol>.+)")


def _plain(symbol: str) -> str:
    text = re.sub(r"deg(rees?)?|[°º^_ ]|(?<=watt)s|(?<=therm)s", "", symbol.casefold())
    return re.sub("|".join(_LONG_NAMES), lambda match: _LONG_NAMES[match[0]], text)


_BY_SPELLING = {_plain(symbol): (kind, symbol) for kind, symbols in _UNITS.items() for symbol in symbols}


@dataclass(frozen=True)
class Unit:
    kind: Kind
    symbol: str
    factor: float = 1.0
    """What one logged unit is in `symbol`: 0.1 for tenths of a degree."""
    reading: str = ""
    """`abs` if the sign says something else, such as heating or cooling. `cumulative` for a meter's running total.
    `coming` for the energy that is used from a row to the next, and not since the one above."""
    rated_power: Unit | None = None
    """For a run time or a duty cycle, the power that the plant draws while it runs: `s at 12 kW`."""

    def __str__(self) -> str:
        text = " ".join(filter(None, [self.reading, f"{self.factor:.10g}" * (self.factor != 1), self.symbol]))
        return f"{text} at {self.rated_power.factor:.10g} {self.rated_power.symbol}" if self.rated_power else text

    @property
    def rated_watts(self) -> float | None:
        return self.rated_power.factor * _UNITS["power"][self.rated_power.symbol] if self.rated_power else None

    @property
    def needs_row_above(self) -> bool:
        return self.reading in ("cumulative", "coming")

    def convert(self, values: np.ndarray, seconds: float | None = None) -> np.ndarray:
        """To °C, W, W/m² or a count. Energy becomes the mean power over the `seconds` before each row."""
        values = values.astype(float) * self.factor
        if self.reading == "cumulative":
            used = np.diff(values, prepend=np.nan)
            values = np.where(used < 0, np.nan, used)
        values = np.append(np.nan, values[:-1]) if self.reading == "coming" else values
        values = np.abs(values) if self.reading == "abs" else values
        if self.rated_watts:
            scale = self.rated_watts * (_RUN_TIME_SECONDS | _DUTY_FRACTIONS)[self.symbol]
        else:
            scale = _UNITS[self.kind][self.symbol]
        scale /= (seconds or np.nan) if self.kind == "energy" else 1
        return np.asarray((values - _FREEZING.get(self.symbol, 0)) * scale)


def parse_unit(text: str) -> Unit | None:
    """Such as `degF`, `0.1 °C`, `abs kW`, `cumulative kWh` or `s at 12 kW`. None for anything else."""
    text, separator, rating = " ".join(text.split()).partition(" at ")
    if not (match := _FORM.fullmatch(text)):
        return None
    known, rated_power = _BY_SPELLING.get(_plain(match["symbol"])), None
    if separator:
        symbol, rated_power = parse_run_time_symbol(match["symbol"]), parse_unit(rating)
        if not (symbol and rated_power and rating[0].isdigit() and rated_power.symbol in _UNITS["power"]):
            return None
        known = "energy" if symbol in _RUN_TIME_SECONDS else "power", symbol
    if not known:
        return None
    unit = Unit(*known, float(match["factor"] or 1), match["reading"] or "", rated_power)
    return unit if unit.factor and (not unit.needs_row_above or unit.kind == "energy") else None


def parse_run_time_symbol(text: str) -> str | None:
    """Return `s`, `min`, `h`, `%` or `on/off` if `text` spells one of them."""
    spellings = _RUN_TIME_SPELLINGS | {"on/off": "on/off"}
    return next((symbol for symbol, form in spellings.items() if re.fullmatch(form, text.strip(), re.I)), None)


def symbols(*kinds: Kind) -> list[str]:
    return [symbol for kind in kinds for symbol in _UNITS[kind]]
