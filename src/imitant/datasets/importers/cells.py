"""Cells that are text: numbers in a local spelling or with their unit, states such as On, and signs of no reading."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from imitant.core.errors import ImitantError

MOST_STATES = 32
_GROUP_MARK = "[ \u00a0\u202f\u2009\u2007'\u2019]"
_GROUPED = rf"[1-9]\d{{0,2}}({_GROUP_MARK}\d{{3}})+([.,]\d+)?"
"""A number with spaces or apostrophes between its thousands."""
_DIGITS = rf"\d+[.,]?\d*|[.,]\d+|\d{{1,3}}([.,]\d{{3}})+([.,]\d+)?|{_GROUPED}"
NUMBER = re.compile(rf"[-+\N{{MINUS SIGN}}]?(({_DIGITS})(e[-+]?\d+)?( ?[%°]\S*)?|inf)|nan|true|false", re.IGNORECASE)
_SWITCHES = (
    ("false", "true"), ("off", "on"), ("no", "yes"), ("closed", "open"), ("close", "opened"),
    ("unoccupied", "occupied"), ("unocc", "occ"), ("vacant", "occupied"), ("inactive", "active"),
    ("disabled", "enabled"), ("disable", "enable"), ("stopped", "running"), ("stop", "start"), ("stop", "run"),
    ("normal", "alarm"), ("not occupied", "occupied"), ("not running", "running"), ("not active", "active"),
)  # fmt: skip
_SWITCH = {word: position for pair in _SWITCHES for position, word in enumerate(pair)}
_NO_READING = re.compile(
    r"[\W_]*|#.*|n/?a|nan|null|nil|no ?data|bad( input)?|error|missing|unknown|unavailable|offline"
)
_WITH_UNIT = re.compile(rf"(?P<number>[-+]?({_GROUPED}|[\d.,]*\d))\s?(?P<unit>[^\d\s.,:/-]\D*[23]?)")


def decimal_mark(cells: Iterable[str], separator: str, path: Path) -> str | None:
    """The decimal mark that some cells show, if any."""
    amounts = (amount["number"] if (amount := _WITH_UNIT.fullmatch(cell)) else cell for cell in cells)
    numbers = [cell for cell in amounts if NUMBER.fullmatch(cell)]
    with_commas = [number for number in numbers if number.rfind(",") > number.rfind(".")]
    has_points = len(with_commas) < len(numbers)
    if not with_commas:
        return "." if has_points else None
    if separator == ";" or not all(re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+", number) for number in with_commas):
        return ","
    if has_points and separator == ",":
        return "."
    raise ImitantError(
        f"{path}: the comma in {with_commas[0]!r} may mark decimals or thousands. "
        "Save the numbers with a decimal point and no thousands separator."
    )


def to_numbers(text: pd.Series, decimal: str | None) -> np.ndarray:
    """NaN where a cell is not a number."""
    text = text.str.replace("\N{MINUS SIGN}", "-")
    if (grouped := text.str.fullmatch(rf"[-+]?{_GROUPED}", na=False)).any():
        text = text.mask(grouped, text.str.replace(_GROUP_MARK, "", regex=True))
    if decimal == ",":
        # Beside decimal commas, a lone point may group thousands or not: such a cell is refused, not guessed.
        text = text.mask(text.str.fullmatch(r"[-+]?\d{1,3}(\.\d{3})+,\d+"), text.str.replace(".", ""))
        text = text.mask(text.str.contains(".", regex=False)).str.replace(",", ".")
    else:
        text = text.mask(text.str.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?"), text.str.replace(",", ""))
    return pd.to_numeric(text, errors="coerce").to_numpy(float, na_value=np.nan, copy=True)


def is_switch_word(word: str) -> bool:
    return word.casefold() in _SWITCH


def number_states(words: Iterable[str]) -> dict[str, int]:
    """Off is 0 and On is 1. Other states follow in the order of the alphabet. Empty if the words are free text."""
    states = {word for word in map(str.casefold, words) if not _NO_READING.fullmatch(word)}
    if states <= _SWITCH.keys():
        return {word: _SWITCH[word] for word in sorted(states, key=_SWITCH.__getitem__)}
    ordered = sorted(states, key=lambda word: (_SWITCH.get(word, 2), word))
    return {word: number for number, word in enumerate(ordered)} if len(states) <= MOST_STATES else {}


def read_words(words: Sequence[str], alone: bool, decimal: str | None) -> tuple[np.ndarray, dict[str, int], str]:
    """The value of each of a column's words, its states and its unit. `alone` says that it has no plain numbers."""
    amounts = [_WITH_UNIT.fullmatch(word) for word in words]
    units = {amount["unit"] for amount in amounts if amount}
    if alone and len(units) == 1 and sum(map(bool, amounts)) > len(words) / 2:
        numbers = pd.Series([amount and amount["number"] for amount in amounts], dtype="str")
        return to_numbers(numbers, decimal), {}, units.pop()
    states = number_states(words) if alone else {}
    values = np.array([(states if alone else _SWITCH).get(word.casefold(), np.nan) for word in words], float)
    return values, {} if states.keys() <= {"true", "false"} else states, ""


def renumbered(values: np.ndarray, old: Mapping[str, int], new: Mapping[str, int]) -> np.ndarray:
    """States under another numbering; NaN for one that it lacks."""
    result = values.astype(np.result_type(values.dtype, np.float32))
    for word, number in old.items():
        result[values == number] = new.get(word, np.nan)
    return result
