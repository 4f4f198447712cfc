"""The settings under `demos`: how demonstrations are read from a user's logs."""

from typing import Any, ClassVar, Literal
from zoneinfo import available_timezones

from pydantic import Field, field_validator

from imitant.buildings.logged_reward import RewardSettings
from imitant.buildings.logs.roles import ColumnRoles
from imitant.datasets.settings import DatasetSettings


class DemoSettings(DatasetSettings):
    is_for_fit: ClassVar[bool] = False

    observations: list[str] | dict[str, str] | None = None
    """The observation columns of your table, or a mapping from the environment's names to yours. By
    default the environment's names, or else every column that has no other role."""
    actions: list[str] | None = None
    """The action columns of your table. By default those that the environment names, or `action`."""
    whole_numbers: Literal["classes", "amounts"] | None = None
    """What actions that are whole numbers stand for, without an environment. By default 0/1 columns, states and
    a single column that spans at most 32 values are classes, and set-points and the rest are amounts."""
    clip_actions: bool = False
    """Clip actions that lie any distance outside their bounds, and not only up to a tenth of their range."""
    exclude: list[str] = []
    """Columns of your files to ignore."""
    timestamp: str | None = None
    """The column of dates and times; by default one called `timestamp`, or else the first that holds dates."""
    reward: str | None = None
    """The column of rewards; by default one called `reward`. The next four work alike."""
    episode: str | None = None
    """The column whose value changes between episodes."""
    terminated: str | None = None
    """The column that is true where the task ended."""
    truncated: str | None = None
    """The column that is true where an episode was cut off."""
    cut_after: str | None = None
    """The column that is true where the next row is not the next step, though the episode went on."""
    mask: str | None = None
    """Read only the episodes that this mask of a robomimic file lists, such as `train`."""
    only_successful: bool = False
    """Keep only the episodes in which a column `is_success`, `success` or `next.success` is ever true."""
    min_return: float | None = None
    """Keep only the episodes with at least this return."""
    day_first: bool | None = None
    """Whether 01/02/2024 is the first of February. Needed only where the dates leave it open."""
    year: int | None = Field(None, ge=1900, le=2200)
    """The year of dates that have none, such as EnergyPlus's. By default one that begins on a Sunday. For dates
    such as 24-03-11, it says whether the year comes first or last."""
    timezone: str | None = None
    """The building's zone, such as `Europe/Zurich`. Times in UTC or with an offset are converted to it. A log in UTC
    needs it for a fit, or for a policy that sees the clock."""
    utc: bool = False
    """Whether times without an offset are UTC, and not local."""
    clock: bool = True
    """Whether a policy from a log with timestamps, and no environment, sees the time of day and of the week."""
    columns: ColumnRoles = ColumnRoles()
    """The roles and units of a building's columns. `imitant inspect` proposes them."""
    states: dict[str, dict[str, float | str | None]] = {}
    """The meaning of a column's words or codes, as in `{Presence: {Belegt: 1, Frei: 0}, Mode: {1: heat, 2: cool}}`.
    A value is a number, a mode (`heat`, `cool`, `off`, `auto`), or `null` for a missing reading."""
    zones: dict[str, list[str]] = {}
    """The set-point, occupancy and mode columns of each zone, by its temperature column, where the names do not pair
    them: `{Office: [SP 2]}`. A name may hold `*`. An empty list stands for a zone without a thermostat."""
    missing: Literal["refuse", "drop", "fill"] | None = None
    """What to do with an empty or non-numeric cell: stop, drop its row, or repeat the value above it. By default
    a log with timestamps is filled, and any other is refused."""
    longest_hole: str = "1h"
    """With timestamps, a hole of several rows that lasts longer is not filled: its rows are dropped."""
    missing_values: list[float] | None = None
    """The numbers that stand for no reading. By default codes such as -999, and a stuck sensor's repeats, in a log
    with timestamps and no episodes. `[]` trusts every number, even a dead meter's or one impossible for its role."""
    resample: str | None = None
    """A regular step such as `15min`. Each step takes its first row, and the sum of its rewards."""
    episodes_by: Literal["day", "week", "gap"] | None = None
    """Cut episodes at gaps in time, and with `day` or `week` also at each midnight or Monday."""
    compute_reward: RewardSettings | None = None
    """Compute rewards for a log that has none."""

    @property
    def named_columns(self) -> list[str]:
        """Those that the user has named as observations or actions, or has excluded."""
        seen = self.observations.values() if isinstance(self.observations, dict) else self.observations
        return [*self.exclude, *(self.actions or ()), *(seen or ())]

    @field_validator("states", mode="before")
    @classmethod
    def _normalize_states(cls, columns: Any) -> Any:
        """YAML gives codes as numbers, and the readers compare words in lower case."""
        if not isinstance(columns, dict) or not all(isinstance(states, dict) for states in columns.values()):
            raise ValueError("write the states of each column, as in {Presence: {Belegt: 1, Frei: 0}}")
        return {
            str(name): {str(word).strip().casefold(): value for word, value in states.items()}
            for name, states in columns.items()
        }

    @field_validator("zones", mode="before")
    @classmethod
    def _normalize_zones(cls, zones: Any) -> Any:
        if not isinstance(zones, dict):
            return zones
        lists = {zone: names if isinstance(names, list) else [names] for zone, names in zones.items()}
        return {str(zone): [str(name) for name in names] for zone, names in lists.items()}

    @field_validator("timezone")
    @classmethod
    def _a_zone(cls, name: str | None) -> str | None:
        if name is not None and name not in available_timezones():
            raise ValueError("write a zone's name, such as Europe/Zurich or America/Chicago")
        return name

    @field_validator("resample", "longest_hole")
    @classmethod
    def _a_duration(cls, text: str | None) -> str | None:
        from pandas import Timedelta

        if text is not None and not Timedelta(text) >= Timedelta("1ms"):
            raise ValueError("write a duration with its unit, such as 15min or 1h")
        return text


class FitLogSettings(DemoSettings):
    """The settings of a log that is read for a fit, which uses only the columns that have a role."""

    is_for_fit: ClassVar[bool] = True


class PolicyLogSettings(DemoSettings):
    """The settings of a log that is read for an existing policy."""

    policy_states: dict[str, dict[str, float]] = {}
    """The policy's number for each state, by column name."""
