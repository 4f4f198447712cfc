"""What energy costs, and what it emits."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self
from zoneinfo import available_timezones

import numpy as np
from pydantic import Field, FilePath, NonNegativeFloat, PositiveFloat, field_validator, model_validator

from imitant.buildings.price_units import parse_price_units
from imitant.buildings.weekly_period import WeeklyPeriod
from imitant.core.errors import ImitantError
from imitant.core.settings import Settings

if TYPE_CHECKING:
    from imitant.buildings.price_file import PriceFile

EXAMPLE_ELECTRICITY, EXAMPLE_PEAK, EXAMPLE_FUEL = 0.10, 0.30, 0.04
MIN_PRICE = 0.001
"""The plausible minimum for a kWh that is not free. This and the other limits are for a `currency_scale` of 1."""
MAX_ELECTRICITY = 1.5
"""The plausible maximum for `electricity`, and for the mean of a price file."""
MAX_PERIOD_PRICE, MAX_SPOT_PRICE, MAX_FUEL, MAX_DEMAND_CHARGE = 3.0, 25.0, 0.5, 200.0
_SCALE_HINT = (
    "For a currency whose unit is worth much less than a dollar or a euro, set tariff.currency_scale, such as 10 for "
    "SEK or 150 for JPY"
)


class TimeOfUse(WeeklyPeriod):
    price: float
    """The price of a kWh of electricity in this period."""

    def in_words(self) -> str:
        return f"{_money(self.price)} {super().in_words()}"


class Tariff(Settings):
    """Unstated electricity prices are None, so that a dumped tariff parses to the same one."""

    electricity: float | None = None
    """The price of a kWh of electricity outside every period. By default the example's 0.10."""
    periods: list[TimeOfUse] | None = None
    """Times with another price. Where two overlap, the later one holds. By default there are none, except that a
    tariff which states no price at all is the example, with 0.30 on weekdays from 14:00 to 19:00."""
    prices: FilePath | None = None
    """A table with the price of electricity for each hour or part of one, in place of `electricity` and `periods`."""
    price_unit: str | None = None
    """The unit of `prices`, such as `EUR/MWh` or `ct/kWh`. Required unless the file states it."""
    price_column: str | None = None
    """The column of `prices` to read, if it has several."""
    price_year: int | None = Field(None, ge=1900, le=2200)
    """The year of `prices`, if the file states none. It gives the prices their weekdays."""
    timezone: str | None = None
    """The building's zone, such as `Europe/Berlin`. Required if `prices` has its times in UTC."""
    demand_charge: NonNegativeFloat = 0.0
    """The price of a kW of each month's highest demand."""
    gas: NonNegativeFloat = EXAMPLE_FUEL
    """The price of a kWh of gas."""
    other_fuels: NonNegativeFloat = EXAMPLE_FUEL
    """The price of a kWh of any other fuel, or of district heating and cooling."""
    currency_scale: PositiveFloat = 1.0
    """Roughly how many units of your currency make a dollar or a euro, such as 150 for JPY. It multiplies the limits
    on plausible prices, the example prices, and the defaults of `discomfort_price` and `change_price`."""

    @field_validator("price_unit")
    @classmethod
    def _validate_price_unit(cls, text: str | None) -> str | None:
        if text is not None and len(parse_price_units(text)) != 1:
            raise ValueError("write a currency and kWh or MWh, such as EUR/kWh, ct/kWh, $/MWh or `price per kWh`")
        return text

    @field_validator("timezone")
    @classmethod
    def _validate_timezone(cls, name: str | None) -> str | None:
        if name is not None and name not in available_timezones():
            raise ValueError("write a zone's name, such as Europe/Zurich or America/Chicago")
        return name

    @model_validator(mode="before")
    @classmethod
    def _scale_fuel_defaults(cls, values: Any) -> Any:
        scale = values.get("currency_scale") if isinstance(values, Mapping) else None
        if not isinstance(scale, int | float) or scale <= 0:
            return values
        return dict.fromkeys(("gas", "other_fuels"), round(EXAMPLE_FUEL * scale, 9)) | dict(values)

    @model_validator(mode="after")
    def _validate_prices(self) -> Self:
        limits = [
            ("electricity", self.electricity or 0.0, MAX_ELECTRICITY, "kWh"),
            *(("a period's price", period.price, MAX_PERIOD_PRICE, "kWh") for period in self.periods or ()),
            ("gas", self.gas, MAX_FUEL, "kWh"),
            ("other_fuels", self.other_fuels, MAX_FUEL, "kWh"),
            ("demand_charge", self.demand_charge, MAX_DEMAND_CHARGE, "kW"),
        ]
        for name, price, maximum, unit in limits:
            if price and not MIN_PRICE <= abs(price) / self.currency_scale <= maximum:
                raise ValueError(
                    f"{name} = {price:g} is implausible for one {unit}: expected {MIN_PRICE * self.currency_scale:g} "
                    f"to {maximum * self.currency_scale:g}. Write it in whole currency units per {unit}, not in cents "
                    f"or per MWh, therm or m³. {_SCALE_HINT}"
                )
        if self._uses_example_electricity and any(period.price < self._base_price for period in self.periods or ()):
            raise ValueError(
                f"periods leave some hours without a price, and the example's {_money(self._base_price)} would make "
                "those a peak. Set electricity to their price"
            )
        for name in ("price_unit", "price_column", "price_year"):
            if getattr(self, name) is not None and not self.prices:
                raise ValueError(f"{name} applies only to a file of prices. Remove it, and write prices per kWh")
        return self

    @property
    def is_example(self) -> bool:
        """Whether the user stated no price at all."""
        has_electricity = self.electricity is not None or self.periods is not None or self.prices or self.demand_charge
        return not has_electricity and self.gas == self.other_fuels == self._scale_price(EXAMPLE_FUEL)

    @property
    def effective_periods(self) -> list[TimeOfUse]:
        """The user's periods, or the peak of the example tariff."""
        if self.is_example:
            return [TimeOfUse(price=self._scale_price(EXAMPLE_PEAK), hours=(14, 19), days="weekdays")]
        return self.periods or []

    def electricity_prices(self, clock: Mapping[str, np.ndarray]) -> np.ndarray:
        """The price of a kWh at each of these times; NaN where a file of prices has none."""
        if self.prices:
            calendar = self._read_price_file().calendar
            if calendar.misplaces_weekends(clock):
                raise ImitantError(
                    f"{self.prices} has a weekly pattern and no year, and its cheapest days would fall on the "
                    "building's working days. Set tariff.price_year to the year of its prices."
                )
            return calendar.get_prices(clock)
        prices = np.full(len(clock["hour"]), self._base_price)
        for period in self.effective_periods:
            prices[period.holds(clock)] = period.price
        return prices

    def in_words(self) -> str:
        parts = [period.in_words() for period in self.effective_periods]
        if self.prices:
            parts = [f"electricity at the prices of {self.prices.name} ({self._read_price_file().description})"]
        elif self.electricity is None and not self._uses_example_electricity:
            parts[0] = f"a kWh of electricity at {parts[0]}"
        else:
            parts.insert(0, f"{_money(self._base_price)} a kWh of electricity")
        if self.demand_charge:
            parts.append(f"{_money(self.demand_charge)} a kW of each month's peak")
        others = "and" if self.other_fuels == self.gas else f"and {_money(self.other_fuels)} for"
        return f"{', '.join(parts)}, and {_money(self.gas)} for gas {others} other fuels{self._describe_examples()}"

    def _describe_examples(self) -> str:
        if self.is_example:
            return " (imitant's example, not your tariff)"
        names = ["electricity outside the periods" if self.periods else "electricity"] * self._uses_example_electricity
        fuels = {"gas": self.gas, "other fuels": self.other_fuels}
        names += [name for name, price in fuels.items() if price == self._scale_price(EXAMPLE_FUEL)]
        return f" (at imitant's example price: {', '.join(names)})" if names else ""

    def _scale_price(self, example_price: float) -> float:
        return round(example_price * self.currency_scale, 9)

    @property
    def _base_price(self) -> float:
        return self._scale_price(EXAMPLE_ELECTRICITY) if self.electricity is None else self.electricity

    @property
    def _uses_example_electricity(self) -> bool:
        """Whether some time has no stated price of electricity."""
        if self.electricity is not None or self.prices:
            return False
        if not self.periods:
            return True
        month, weekday, hour, minute = np.indices((12, 7, 24, 60)).reshape(4, -1)
        clock = {"month": month + 1, "day_of_week": weekday, "hour": hour, "minute": minute}
        return not np.any([period.holds(clock) for period in self.periods], axis=0).all()

    def _read_price_file(self) -> PriceFile:
        from imitant.buildings.price_file import read_price_file

        assert self.prices
        price_file = read_price_file(self.prices, self)
        mean, maximum = np.abs(price_file.prices).mean(), np.abs(price_file.prices).max()
        scale = self.currency_scale
        if not MIN_PRICE <= mean / scale <= MAX_ELECTRICITY or maximum / scale > MAX_SPOT_PRICE:
            raise ImitantError(
                f"{self.prices} has implausible prices: read {price_file.unit}, "
                f"they average {mean:.3g} a kWh and reach {maximum:.3g}. Expected a mean of {MIN_PRICE * scale:g} to "
                f"{MAX_ELECTRICITY * scale:g}, and at most {MAX_SPOT_PRICE * scale:g}. Check the unit, and look for "
                f"missing-value codes. {_SCALE_HINT}."
            )
        return price_file


class CarbonFactors(Settings):
    electricity: NonNegativeFloat = 0.40
    """Kilograms of CO2 for a kWh of electricity."""
    gas: NonNegativeFloat = 0.18
    """The same for gas."""
    other_fuels: NonNegativeFloat = 0.25
    """The same for any other fuel, or for district heating and cooling."""

    def in_words(self) -> str:
        return (
            f"{self.electricity:g} kg a kWh of electricity, {self.gas:g} of gas and {self.other_fuels:g} of other fuels"
        )


def _money(price: float) -> str:
    return f"{price:.2f}" if round(price, 2) == price else f"{price:g}"
