"""The meaning of the words in a column with a role: occupancy, a plant's mode, and whether a plant runs."""

import json
import re
from collections.abc import Collection, Mapping
from enum import IntEnum

from imitant.core.errors import ImitantError
from imitant.core.progress import abridged


class Mode(IntEnum):
    """The value of a `heating_mode` column. A column of numbers may hold only the first two."""

    COOL = 0
    HEAT = 1
    OFF = 2
    AUTO = 3


_SWITCH_WORDS = {
    0: r"0|false|off|no|inactive|disabled?|stop(ped)?|not (active|running|enabled)",
    1: r"1|true|on|yes|active|enabled?|running|run|start",
}
_OCCUPANCY_WORDS = {
    0: r"(un|not|non|no) ?occ(upied|upancy)?|vacant|empty|away|vacation|absent|not (at )?(home|present|detected)"
    r"|no presence|clear|closed?",
    1: r"(temp(orary|orarily)? )?occ(upied|upancy)?|(at )?home|present|presence|detected|sleep|asleep|awake|wake"
    r"|bypass|open(ed)?",
}
_MODE_WORDS: dict[int, str] = {
    Mode.COOL: r"(cool(ing)?|clg)( only| mode)?",
    Mode.HEAT: r"((aux(iliary)?|em|emergency) ?)?(heat(ing)?|htg)( only| mode)?",
    Mode.OFF: r"(system )?off|disabled|fan( only)?",
    Mode.AUTO: r"auto(matic)?|heat (and )?cool|auto changeover",
}
_RUNNING_WORDS = {0: r"idle", 1: r"heating|cooling"}
_EXAMPLES = {
    "occupancy": "1 for occupied or 0 for empty",
    "heating_mode": "heat, cool, off or auto",
}


def _look_up_word(word: str, *vocabularies: Mapping[int, str]) -> int | None:
    # Stored states are in lower case, so the words of `auxHeatOnly` are not always separated.
    text = re.sub(r"[\s_/-]+", " ", word.casefold()).strip()
    for vocabulary in vocabularies:
        for value, pattern in vocabulary.items():
            if re.fullmatch(pattern.replace(" ?", " ").replace(" ", " ?"), text):
                return int(value)
    return None


def get_known_meanings(words: Collection[str], role: str | None) -> dict[str, int]:
    """Return the value of each of a column's `words` whose meaning for `role` is unambiguous.

    A role of power stands for a plant's status, which is 1 while it runs.
    """
    vocabularies: list[Mapping[int, str]] = [_SWITCH_WORDS]
    if role == "occupancy":
        vocabularies.append(_OCCUPANCY_WORDS)
    elif role == "heating_mode":
        # Beside On, Off is the cooling position of a changeover switch. Beside a mode, it is a plant that is off.
        if any(_look_up_word(word, _SWITCH_WORDS) is None for word in words):
            vocabularies = [_MODE_WORDS]
    elif role in ("electricity", "gas"):
        # With both heating and cooling, the words do not say which of them this fuel serves.
        both = {"heating", "cooling"} <= {word.casefold() for word in words}
        vocabularies.append({0: _RUNNING_WORDS[0]} if both else _RUNNING_WORDS)
    elif role is not None:
        return {}
    return {word: value for word in words if (value := _look_up_word(word, *vocabularies)) is not None}


def parse_meaning(value: float | str, role: str | None) -> float | None:
    """Return the number for a value of `demos.states`, or None if it means nothing for `role`."""
    if not isinstance(value, str):
        return None if role == "heating_mode" and value not in (Mode.COOL, Mode.HEAT) else value
    if role == "heating_mode":
        return _look_up_word(value, _MODE_WORDS)
    return _look_up_word(value, _SWITCH_WORDS, _OCCUPANCY_WORDS, _RUNNING_WORDS)


def describe_meanings(role: str | None) -> str:
    """Return what a value of `demos.states` can be for `role`."""
    return _EXAMPLES.get(role or "", "a number")


def build_unknown_states_error(label: str, role: str | None, words: Collection[str]) -> ImitantError:
    """Return the error for `words` of the column `label` whose meaning is not known."""
    quoted = [json.dumps(word, ensure_ascii=False) for word in words]
    entries = ", ".join(f"{word}: ?" for word in quoted[:12])
    return ImitantError(
        f"The meaning of {abridged(quoted)} in the column {label}{f', which has the role {role},' * bool(role)} is not "
        f"known. Add demos.states: {{{json.dumps(label, ensure_ascii=False)}: {{{entries}}}}}, and replace each ? with "
        f"{describe_meanings(role)}, or with null for a missing reading."
    )
