"""Numbers for the words of a column, from `demos.states`, from a policy's own numbering, or from their meaning."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from imitant.buildings.logs.roles import METERS, SETPOINTS, STATE_ROLES
from imitant.buildings.logs.states import (
    build_unknown_states_error,
    describe_meanings,
    get_known_meanings,
    parse_meaning,
)
from imitant.core.errors import ImitantError, suggest
from imitant.core.progress import abridged
from imitant.datasets.importers.cells import MOST_STATES, is_switch_word
from imitant.datasets.importers.choice import find_role, matches_label
from imitant.datasets.importers.log import READINGS, Block, Log, canonical
from imitant.datasets.importers.metadata import ColumnMetadata
from imitant.datasets.importers.settings import DemoSettings, PolicyLogSettings

type StateValues = dict[str, float]
"""The number of each word, in lower case. NaN stands for a missing reading."""


def map_states(log: Log, settings: DemoSettings) -> Log:
    """Renumber the states of each column that has a role, is in `demos.states`, or has states in the policy.

    The readers number words in an arbitrary order. Stored demonstrations keep their numbers, unless `demos.states`
    names the column.
    """
    policy_states = settings.policy_states if isinstance(settings, PolicyLogSettings) else {}
    if not (settings.states or settings.columns.patterns or policy_states):
        return log
    metadata, blocks, mapped = ColumnMetadata(log, settings), {}, {}
    _check_state_columns(log, settings)
    for name, block in ((name, block) for name, block in log.blocks.items() if name in READINGS):
        values = block.values
        for column, label in enumerate(block.labels):
            role, numbering = metadata.roles.get(label), metadata.states.get(label, {})
            declared, learned = _get_declared_values(label, role, settings), policy_states.get(canonical(label), {})
            if numbering and learned:
                states = _map_policy_words(block, label, numbering, declared, learned)
            elif numbering and (declared or (role and label in block.states)):
                states = _map_words(label, role, numbering, declared, metadata)
            elif not numbering and (declared or learned):
                numbering, states = _map_numbers(label, role, block.values[:, column], declared or dict(learned))
            else:
                continue
            values = values.astype(np.result_type(values.dtype, np.float32)) if values is block.values else values
            values[:, column] = _renumber_column(label, block.values[:, column], numbering, states)
            if label in metadata.states or np.isin(_get_levels(block.values[:, column]), [*numbering.values()]).all():
                known = sorted((value, word) for word, value in states.items() if not np.isnan(value))
                mapped[label] = {word: int(value) if value % 1 == 0 else value for value, word in known}
        if values is not block.values:
            blocks[name] = replace(block, values=values)
    return log.with_blocks(blocks, mapped_states=mapped)


def read_point_words(settings: DemoSettings, path: Path | None, label: str, words: Sequence[str]) -> StateValues:
    """As `read_stray_words`, for a point that may be named after the file at `path`, and that may not be used."""
    names = [label, path.stem, f"{path.stem} {label}", f"{path.parent.name} {path.stem}"] if path else [label]
    if not any(_is_used(name, settings) for name in names):
        return dict.fromkeys(map(str.casefold, words), np.nan)
    is_configured = (n for n in names if find_role(n, settings) or _get_declared_values(n, None, settings))
    return read_stray_words(settings, next(is_configured, label), words)


def read_stray_words(settings: DemoSettings, label: str, words: Sequence[str]) -> StateValues:
    """Return the value of those `words` among a column's numbers that its role or `demos.states` defines."""
    words = [word.casefold() for word in words]
    role = find_role(label, settings)
    declared = _get_declared_values(label, role, settings)
    switches = [word for word in words if is_switch_word(word) and word not in declared]
    if role in SETPOINTS and switches:
        raise build_unknown_states_error(label, role, switches)
    known = get_known_meanings(words, role) if role in STATE_ROLES else {}
    known |= {word: 0 for word, value in get_known_meanings(words, role).items() if role in METERS and not value}
    return dict.fromkeys(switches if role else (), np.nan) | known | declared


def _is_used(name: str, settings: DemoSettings) -> bool:
    if find_role(name, settings):
        return True
    if settings.is_for_fit:
        return False
    if not (settings.observations and settings.actions):
        return True
    reward = settings.compute_reward
    named = [*settings.named_columns, *((*reward.power, *reward.temperature) if reward else ())]
    return any(matches_label(name, pattern) for pattern in [*named, settings.reward or "reward"])


def _check_state_columns(log: Log, settings: DemoSettings) -> None:
    """Refuse a misspelled column. With a selection of columns, the name may be that of one that was not read."""
    if settings.is_for_fit or settings.observations or settings.exclude:
        return
    labels = [label for block in log.blocks.values() for label in block.labels]
    for pattern in settings.states:
        if not any(matches_label(label, pattern) for label in labels):
            raise ImitantError(f"The log has no column {pattern!r} for demos.states. {suggest(pattern, labels)}")


def _get_declared_values(label: str, role: str | None, settings: DemoSettings) -> StateValues:
    entries = {
        word: value
        for pattern, states in settings.states.items()
        if matches_label(label, pattern)
        for word, value in states.items()
    }
    if role is None and {"heat", "cool", "auto"} & set(entries.values()):
        role = "heating_mode"
    declared = {}
    for word, value in entries.items():
        if (number := np.nan if value is None else parse_meaning(value, role)) is None:
            raise ImitantError(f"demos.states.{label}.{word} = {value!r}: write {describe_meanings(role)}.")
        declared[word] = number
    return declared


def _map_words(
    label: str, role: str | None, words: Collection[str], declared: StateValues, metadata: ColumnMetadata
) -> StateValues:
    unit = metadata.units.get(label)
    is_amount = role in METERS and not (unit and unit.symbol == "on/off")
    known = {} if is_amount else get_known_meanings(words, role)
    if unknown := [word for word in words if word not in known and word not in declared]:
        if is_amount and not declared:
            raise ImitantError(
                f"The column {label} holds the states {abridged(unknown)}, and its role {role} needs a power. Give "
                f"the rated input power of its plant, as in demos.columns: {{{role}: {{{label}: on/off at 12 kW}}}}."
            )
        raise build_unknown_states_error(label, role, unknown)
    return {**known, **declared}


def _map_policy_words(
    block: Block, label: str, words: Collection[str], declared: StateValues, learned: Mapping[str, float]
) -> StateValues:
    if any(word not in learned and word not in declared for word in words):
        raise ImitantError(
            f"{label} has the states {', '.join(words)} in {block.path}, and the policy knows only "
            f"{', '.join(learned)}. Train it on a log that has them all, or number the others with demos.states."
        )
    return declared | dict(learned)


def _get_levels(values: np.ndarray) -> np.ndarray:
    return np.unique(values[np.isfinite(values)])


def _map_numbers(
    label: str, role: str | None, values: np.ndarray, declared: StateValues
) -> tuple[dict[str, float], StateValues]:
    """Return the logged number and the new one for each numeric state, such as BACnet's 1 and 2."""
    numbering = {}
    for word in declared:
        try:
            numbering[word] = float({"false": 0, "true": 1}.get(word, word))
        except ValueError:
            continue
    levels = _get_levels(values)
    unknown = levels[~np.isin(levels, np.array([*numbering.values()], values.dtype))]
    is_enumeration = role in STATE_ROLES and any(not np.isnan(declared[word]) for word in numbering)
    if is_enumeration and unknown.size and len(levels) <= MOST_STATES:
        raise build_unknown_states_error(label, role, [f"{level:g}" for level in unknown])
    return numbering, {word: declared[word] for word in numbering}


def _renumber_column(label: str, values: np.ndarray, numbering: Mapping[str, float], states: StateValues) -> np.ndarray:
    result = values.astype(float)
    first_words: dict[float, str] = {}
    for word, number in numbering.items():
        other = first_words.setdefault(number, word)
        if not np.array_equal(states[other], states[word], equal_nan=True):
            raise ImitantError(
                f"The states {other!r} and {word!r} of {label} are synonyms, and need one value in demos.states."
            )
        result[values == number] = states[word]
    return result
