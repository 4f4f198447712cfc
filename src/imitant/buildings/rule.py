"""The seasonal rule: the controller that an engineer would write from the comfort band."""

from importlib.resources import files

import numpy as np

from imitant.buildings.description import BuildingDescription
from imitant.buildings.periods import Day, in_season
from imitant.buildings.programmes import NoSuchController
from imitant.core.errors import ImitantError
from imitant.core.interface import Interface
from imitant.core.settings import read_yaml
from imitant.policies.policy import MemorylessPolicy


class SeasonalRule(MemorylessPolicy):
    """One action through the summer, another for the rest of the year."""

    def __init__(self, interface: Interface, actions: np.ndarray, summer: tuple[Day, Day]) -> None:
        """`actions` holds the winter's action and then the summer's."""
        super().__init__(interface)
        self.actions, self.summer = actions, summer
        self._month, self._day = map(interface.observation_names.index, ("month", "day_of_month"))

    def act(self, observations: np.ndarray, deterministic: bool) -> np.ndarray:
        summer = in_season(observations[:, self._month], observations[:, self._day], self.summer)
        return self.actions[summer.astype(int)]


def seasonal_rule(description: BuildingDescription) -> SeasonalRule:
    """For a Sinergym id, which has one comfort band for each season."""
    tuned = read_yaml(files(__package__).joinpath("rules.yaml").read_text()).get(description.model, {})
    settings, interface, channels = description.settings, description.interface, description.actions.channels
    actions = []
    for season in ("winter", "summer"):
        key = f"rule_{season}"
        edges = dict(zip(("heating", "cooling"), getattr(description.bands, season), strict=True))
        values = getattr(settings, key)
        if values is None and getattr(settings, f"comfort_{season}") is None:
            values = tuned.get(season)
        if values is None:
            values = [edges[channel.role] for channel in channels if channel.role in edges]
        if len(values) != len(channels):
            raise NoSuchController(
                f"`rule` needs the setting {key}: one value for each of {list(interface.actuators)}."
            )
        listed = interface.discrete_actions and not interface.action_meanings
        if listed and not interface.action_space.contains(np.array(values, int)):
            raise ImitantError(f"{key} = {values} is not an action of {interface.action_space}.")
        actions.append(values)
    return SeasonalRule(interface, description.actions.nearest(np.array(actions)), description.bands.summer_days)
