"""The settings of a task's environment."""

from pathlib import Path
from typing import Any, Self

from pydantic import PositiveInt, model_validator

from imitant.core.settings import Settings
from imitant.core.user_files import named_files


class EnvSettings(Settings):
    id: str
    """A Gymnasium or Sinergym id, or `module:Id` for one that a module of yours registers."""
    hidden_columns: list[str] | None = None
    """Observation columns that learners do not see. On a building, by default, those that repeat the last
    action; a learner that sees them can match a log by never changing its set-points."""

    @property
    def files(self) -> set[Path]:
        """The user's files that these settings name."""
        return named_files(self.model_dump())


class GymSettings(EnvSettings):
    options: dict[str, Any] = {}
    """Keyword arguments for `gymnasium.make`."""
    max_steps: PositiveInt | None = None
    """The time limit of an episode. By default the environment's own. A score needs it where episodes never end."""
    processes: bool = False
    """Run each copy of the environment in a process of its own, so that a slow one uses every core."""
    action_range: tuple[float | list[float], float | list[float]] | None = None
    """The least and greatest action worth trying, as in `[-500, 500]`, where the space's bounds are infinite or
    huge. Either may be a list with a value for each column."""
    accept_other_tasks: bool = False
    """Play a policy that was trained for another id, even though the bounds of their spaces differ."""
    watch: list[Path] = []
    """Files or folders outside `inputs/` that the environment or expert reads, where imitant cannot see it do so."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        limit = self.options.get("max_episode_steps")
        if limit is not None and (type(limit) is not int or limit < 1 or self.max_steps not in (None, limit)):
            raise ValueError(f"options.max_episode_steps = {limit!r} must be above 0, and agree with any max_steps")
        if self.action_range:
            low, high = (edge if isinstance(edge, list) else [edge] for edge in self.action_range)
            pairs = zip(low * len(high), high * len(low), strict=True)
            if any(least >= most for least, most in pairs):
                raise ValueError("action_range needs its least value first, and below its greatest")
        if absent := [str(path) for path in self.watch if not path.exists()]:
            raise ValueError(f"watch has {absent[0]}, and there is no such file or folder")
        return self
