"""A log read for a policy that already exists: with its columns, in its order, and its numbers for states."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from imitant.buildings.occupancy_columns import require_same_threshold
from imitant.core.errors import ImitantError
from imitant.core.interface import Interface
from imitant.core.progress import abridged
from imitant.core.spaces import batch_shape, width
from imitant.core.trajectories import Trajectories
from imitant.datasets.importers.cells import renumbered
from imitant.datasets.importers.loading import Paths, list_paths, read_demonstrations
from imitant.datasets.importers.log import canonical
from imitant.datasets.importers.settings import DemoSettings, PolicyLogSettings
from imitant.datasets.merging import merge_demonstrations, reorder_columns


def read_for(interface: Interface, paths: Paths, settings: DemoSettings) -> Trajectories:
    return merge_demonstrations({path: _read_source(interface, path, settings) for path in list_paths(paths)})


def _read_source(interface: Interface, path: Path, settings: DemoSettings) -> Trajectories:
    if not _is_stored(path):
        names = {"observations": interface.observation_names, "actions": interface.action_names}
        settings = settings.model_copy(update={k: list(v) for k, v in names.items() if v and not getattr(settings, k)})
    states = {canonical(info["name"]): info["states"] for info in interface.column_info if "states" in info}
    demos = read_demonstrations(path, None, _add_policy_states(settings, states, path))
    demos = reorder_columns(demos, interface)
    if interface.clock and demos.timestamps is None:
        raise ImitantError(f"The policy needs the time, and {path} has none. Name its column with demos.timestamp.")
    if interface.action_meanings and demos.interface.action_meanings != interface.action_meanings:
        raise ImitantError(f"The policy's actions are numbered, and {path} does not say alike how. Name its --env.")
    require_same_threshold(interface, demos.interface, path)
    observations = _matched(demos, interface, "observation", path, bool(settings.observations))
    actions = _matched(demos, interface, "action", path, bool(settings.observations or settings.actions))
    return replace(demos, interface=interface, observations=observations, actions=actions, final_observations=None)


def _is_stored(path: Path) -> bool:
    return (path / "metadata.json").exists()


def _add_policy_states(settings: DemoSettings, states: dict[str, dict[str, float]], path: Path) -> DemoSettings:
    """Stored demonstrations are read with their own numbers, and renumbered afterwards."""
    if _is_stored(path):
        return settings
    return PolicyLogSettings.model_construct(**dict(settings), policy_states=states)


def _matched(demos: Trajectories, interface: Interface, role: str, path: Path, chosen: bool) -> np.ndarray:
    """`chosen` says that the columns were picked for the policy's, and may have other names."""
    theirs, ours = (getattr(source, f"{role}_columns") for source in (demos.interface, interface))
    space = getattr(interface, f"{role}_space")
    named = all(getattr(source, f"{role}_names") for source in (demos.interface, interface))
    if len(theirs) != width(space) or (named and not chosen and str(theirs).casefold() != str(ours).casefold()):
        raise ImitantError(
            f"The policy's {role}s are {abridged(ours)}, and those of {path} are {abridged(theirs)}. "
            f"Say which columns they are, in that order, with demos.{role}s."
        )
    rows = getattr(demos, f"{role}s").reshape(len(demos), -1).copy()
    infos = [{info["name"]: info for info in source.column_info} for source in (demos.interface, interface)]
    for column, (name, own) in enumerate(zip(theirs, ours, strict=True)):
        logged, learned = infos[0].get(name, {}), infos[1].get(own, {})
        if logged.get("symbol") and learned.get("symbol") not in (None, logged["symbol"]):
            raise ImitantError(
                f"{name} is in {logged['unit']} in {path}, and the policy learned it in {learned['unit']}."
            )
        if "states" in logged and "states" in learned and (name != own or _is_stored(path)):
            values = renumbered(rows[:, column], logged["states"], learned["states"])
            if np.isnan(values).any():
                raise ImitantError(
                    f"{name} has the states {', '.join(logged['states'])} in {path}, and the policy knows only "
                    f"{', '.join(learned['states'])}. Train it on a log that has them all."
                )
            rows[:, column] = values
    return np.asarray(rows.reshape(batch_shape(space)))
