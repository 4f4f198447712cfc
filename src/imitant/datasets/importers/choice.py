"""Which of a table's columns are the observations, the actions and the outcomes."""

import re
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from imitant.buildings.logs.roles import SETPOINTS
from imitant.core.errors import ImitantError
from imitant.core.interface import Interface
from imitant.core.progress import abridged
from imitant.core.spaces import width
from imitant.datasets.importers.log import canonical
from imitant.datasets.importers.settings import DemoSettings
from imitant.datasets.importers.tables import Columns, split_unit

OUTCOME_NAMES = {
    "reward": ("reward", "rewards", "next.reward"),
    "terminated": ("terminated", "terminal", "terminals", "terminations", "is_terminal", "next.terminated"),
    "truncated": ("truncated", "timeout", "timeouts", "truncations", "next.truncated"),
    "done": ("done", "dones", "is_last", "next.done"),
    "success": ("is_success", "success", "next.success", "info.is_success", "info.success"),
    "cut_after": ("cut_after",),
    "episode": ("episode", "episode_id", "episode_index"),
    "stream": ("env_id", "env_index", "env_idx"),
}
"""The names under which tools save each outcome. A stream is one of several environments that ran side by side."""
COMMENTS = "annotations?|calendar_event|comments?|notes?|remarks?"
_NEXT = re.compile(r"^next[_.]|[_.]next(?=[_.]?\d*$)")


def locate[T: Columns](tables: Sequence[T], name: str, setting: str) -> tuple[T, list[int]]:
    table = next((table for table in tables if table.find(name) is not None), tables[0])
    return table, table.require([name], setting)


def claimed(table: Columns, settings: DemoSettings) -> set[int]:
    """The positions of the columns that the settings name."""
    known = [name for name in settings.named_columns if name in table.groups or table.find(name) is not None]
    return set(table.require(known, "demos"))


def outcome_columns[T: Columns](tables: Sequence[T], settings: DemoSettings) -> dict[str, tuple[T, int]]:
    found = {}
    for role in OUTCOME_NAMES:
        if name := getattr(settings, role, None):
            table, positions = locate(tables, name, f"demos.{role}")
            found[role] = table, positions[0]
    for role, names in OUTCOME_NAMES.items():
        if (role == "reward" and settings.is_for_fit) or (role == "success" and not settings.only_successful):
            continue
        for table, position in ((table, table.find(name)) for name in names for table in tables):
            if (
                position is not None
                and position not in claimed(table, settings)
                and (table, position) not in found.values()
            ):
                found.setdefault(role, (table, position))
    return found


def spare_columns(table: Columns, taken: Collection[int], settings: DemoSettings, expected: int | None) -> list[int]:
    """The columns that are not excluded, and have no part yet."""
    excluded = claimed(table, settings.model_copy(update={"actions": None, "observations": None}))
    return [column for column in table.data_columns(expected) if column not in taken and column not in excluded]


def action_columns(
    table: Columns, spare: list[int], shared: bool, interface: Interface | None, settings: DemoSettings
) -> list[int]:
    """`shared` says that the table also has the observations."""
    if settings.is_for_fit and shared:
        return _find_setpoint_columns(table, spare, settings)
    if settings.actions:
        return table.require(settings.actions, "demos.actions")
    if not shared:
        return spare
    plain = [c for c in spare if re.fullmatch(r"actions?(_?\d+|\..+)?", canonical(table.labels[c]))]
    actuators = interface.actuators if interface else ()
    named = [column for name in actuators if (column := table.find(name)) is not None]
    if not plain and not (named and len(named) == len(actuators)):
        raise ImitantError(
            f"{table.path} has no column called `action`. Name the action columns with demos.actions, "
            f"from: {abridged([table.labels[column] for column in spare], 40)}."
        )
    return _in_numbered_order(table, plain) or named


def _find_setpoint_columns(table: Columns, spare: list[int], settings: DemoSettings) -> list[int]:
    """Return the actions of a fit: every set-point that `demos.observations` does not name."""
    declared = table.require(settings.actions or [], "demos.actions")
    observed = claimed(table, settings) - set(declared)
    measured_columns(table, (), settings)  # Reports a misspelled column name.
    columns = [c for c in spare if c not in observed and find_role(table.labels[c], settings) in SETPOINTS]
    if not (columns or declared):
        raise ImitantError(f"A fit needs a column with the role of a set-point, and {table.path} has none.")
    return columns or declared


def observation_columns(
    table: Columns, spare: list[int], interface: Interface | None, settings: DemoSettings
) -> list[int]:
    given, names = settings.observations, interface.observation_names if interface else ()
    # A simulator's log has its calendar in place of timestamps, so its columns without a role are needed too.
    if settings.is_for_fit and table.find("day_of_month") is None:
        return [column for column in spare if find_role(table.labels[column], settings)] or spare[:1]
    if isinstance(given, dict):
        order = interface.observation_columns if interface else tuple(given)
        if unknown := [name for name in given if name not in order]:
            raise ImitantError(f"demos.observations maps {unknown[0]!r}, which is none of {abridged(order, 40)}.")
        return table.require([given.get(name, name) for name in order], "demos.observations")
    if given:
        spare = table.require(given, "demos.observations")
    found, usable = {name: _find_prefixed(table, name) for name in names if table.names}, set(spare)
    matched = [column for column in found.values() if column is not None and column in usable]
    if matched and len(matched) < len(names) and not (given and len(given) == len(names)):
        absent = [name for name, column in found.items() if column not in usable]
        raise ImitantError(
            f"{table.path} has no column for {abridged(absent)}. Say which of yours they are, as in "
            f"demos.observations: {{{absent[0]}: your column}}."
        )
    if matched and len(matched) == len(names):
        return matched
    if not (spare := spare if given else _inputs(table, spare, interface)):
        raise ImitantError(f"{table.path} has no columns left for observations.")
    labels = [table.labels[column] for column in spare]
    is_numbered = len({re.sub(r"\d+", "", label) for label in labels}) == 1
    if table.names and not given and len(labels) == len(names) > 1 and not is_numbered:
        raise ImitantError(
            f"{table.path} has the columns {abridged(labels)}, and the environment has {abridged(names)}. Say which "
            f"is which, as in demos.observations: {{{names[0]}: your column}}."
        )
    return spare


def _find_prefixed(table: Columns, name: str) -> int | None:
    """Return the index of the column `name`, which may have a prefix such as `obs.`."""
    prefixes = ("", *(stem + separator for stem in ("obs", "observation", "observations") for separator in "._/"))
    return next((index for prefix in prefixes if (index := table.find(prefix + name)) is not None), None)


def require_apart(table: Columns, observations: Sequence[int], actions: Sequence[int]) -> None:
    if both := set(actions) & set(observations):
        raise ImitantError(
            f"{table.path}: column {table.labels[min(both)]} would be both an action and the observation before "
            "it. Give each a column of its own, with demos.actions and demos.observations."
        )


def next_columns(table: Columns, observations: Sequence[int]) -> list[int]:
    """In a table of transitions, the column of what followed each observation column. Otherwise empty."""
    later = {_NEXT.sub("", name): p for p, name in enumerate(map(canonical, table.labels)) if _NEXT.search(name)}
    names = [canonical(table.labels[column]) for column in observations]
    return [later[name] for name in names] if all(name in later for name in names) else []


def role_columns(labels: Sequence[str], pattern: str) -> Iterator[int]:
    """The positions that a name under `demos.columns` stands for."""
    return (position for position, label in enumerate(labels) if matches_label(label, pattern))


def matches_label(label: str, pattern: str) -> bool:
    """Whether a name in a setting, which may hold wildcards, stands for a column with or without its unit."""
    names, expected = _get_canonical_names(label), _get_canonical_names(pattern)[0]
    if "*" in expected or "?" in expected:
        return any(fnmatchcase(name, expected.replace("[", "[[]")) for name in names)
    return expected in names


@lru_cache(maxsize=16_384)
def _get_canonical_names(label: str) -> tuple[str, str]:
    return canonical(label), canonical(split_unit(label)[0])


def find_role(label: str, settings: DemoSettings) -> str | None:
    """Return the role that `demos.columns` gives a column. Of several, the last one counts."""
    return _find_role(label, settings.columns.patterns)


@lru_cache(maxsize=16_384)
def _find_role(label: str, patterns: tuple[tuple[str, str], ...]) -> str | None:
    return next((role for pattern, role in reversed(patterns) if matches_label(label, pattern)), None)


def measured_columns(
    table: Columns, used: Collection[int], settings: DemoSettings, elsewhere: Sequence[str] = ()
) -> dict[str, list[int]]:
    """The columns that a reward is computed from, and those that have a role and that the policy does not see."""
    found: dict[str, list[int]] = {}
    for role in ("power", "temperature") if settings.compute_reward else ():
        found[role] = table.require(getattr(settings.compute_reward, role), f"demos.compute_reward.{role}")
    for role, units in settings.columns:
        for name in (name for name in units if not any(True for _ in role_columns(elsewhere, name))):
            positions = list(role_columns(table.labels, name)) or table.require([name], f"demos.columns.{role}")
            found.setdefault("measurements", []).extend(p for p in positions if p not in used)
    return {role: list(dict.fromkeys(positions)) for role, positions in found.items() if positions}


def _inputs(table: Columns, spare: list[int], interface: Interface | None) -> list[int]:
    """Nothing that came after the action, and none of the bookkeeping of a table that names its observations."""
    names = {column: canonical(table.labels[column]) for column in spare}
    outcomes = {name for aliases in OUTCOME_NAMES.values() for name in aliases[1:]} | {"done"}
    spare = [column for column in spare if not _NEXT.search(names[column]) and names[column] not in outcomes]
    called = [column for column in spare if re.match(r"(obs|observations?|states?)([_.\d]|$)", names[column])]
    fits = interface is not None and len(called) == width(interface.observation_space)
    if called and (fits or "frame_index" in names.values() or next_columns(table, called)):
        spare = called
    return _in_numbered_order(table, spare)


def _in_numbered_order(table: Columns, columns: list[int]) -> list[int]:
    """Columns called observation_0, observation_1, ... go by their numbers, wherever they stand."""
    matches = [re.fullmatch(r"(?:obs|action)[a-z]*_?(\d+)", canonical(table.labels[c])) for c in columns]
    numbers = [int(match[1]) for match in matches if match]
    return [c for _, c in sorted(zip(numbers, columns, strict=True))] if all(matches) else columns
