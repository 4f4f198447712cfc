"""The settings of a fit, and of the building that it makes."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from imitant.buildings.settings import BuildingSettings
from imitant.buildings.weekly_period import WeeklyPeriod
from imitant.core.settings import Settings
from imitant.core.user_files import named_files

_FOR_ENERGYPLUS = (
    *("weather", "scoring_weather", "reshuffle", "period", "actuators", "observe", "building", "energy_weight"),
    *("lambda_energy", "lambda_temperature", "rule_winter", "rule_summer"),
)


class FitSettings(Settings):
    updates: PositiveInt = 800
    """The budget, in gradient steps."""


class FittedSettings(BuildingSettings):
    occupancy: Literal["always"] | Annotated[list[WeeklyPeriod], Field(min_length=1)] | None = None
    """For a fitted building: when people are in it, as `always` or as in `[{days: weekdays, hours: [7, 18]}]`. By
    default the value given to `imitant fit`, or else the log's occupancy column. With neither, no hour is empty."""
    floor_area: PositiveFloat | None = None
    """For a fitted building: the m² that its zones share, by which the objective's penalties go. By default 1 for
    each 100 kWh of a year's HVAC energy."""

    def with_default_occupancy(self, occupancy: object) -> Self:
        """`occupancy` is the setting's JSON value, which applies unless the setting is given."""
        return self.model_copy(
            update={"occupancy": self.occupancy or self.parse({"id": self.id, "occupancy": occupancy}, "env").occupancy}
        )

    @property
    def reshuffles(self) -> bool:
        return False

    @property
    def files(self) -> set[Path]:
        return named_files(self.model_dump())

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        given = [key for key in _FOR_ENERGYPLUS if getattr(self, key) != type(self).model_fields[key].default]
        if given := given + ["objective"] * (self.objective == "sinergym"):
            raise ValueError(
                f"{given[0]} is not for a fitted building, which has its log's days and columns. Remove it"
            )
        return self
