"""Which zones a set-point, occupancy or mode column serves, as far as the names of the columns determine it."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

type Key = tuple[str, ...]
"""The words and numbers of a name that can identify a zone."""

_ROLE_WORDS = (
    r"temperature|temp|set ?point|setpt|stpt|spt?|heating|heat|htg|cooling|cool|clg|occupancy|occupied|occ|mode"
)
_GENERIC_WORD = re.compile(
    rf"{_ROLE_WORDS}|tmp|t|set|point|zones?|zn|znt|zat|rooms?|rm|space|air|indoor|inside|sensor|thermostat|tstat|climate"
    r"|binary|current|target|low|high|act|actual|active|eff|effective|value|occupants?|people|count|presence|motion|pir"
    r"|status|state|hvac|system|setting|deg[cf]?|all|hsp|csp|the|of"
)
_ATTACHED_ROLE_WORDS = re.compile(rf"(?:{_ROLE_WORDS})*(?P<stem>.{{3,}}?)(?:{_ROLE_WORDS})*")
_TRAILING_UNIT = re.compile(r"\s*(\[[^\]]*\](\(\w+\))?|\((°|deg\w* ?)?[CFK%]\)|°[CF])$", re.IGNORECASE)


def get_zone_key(label: str) -> Key:
    """Return the key of a column: `("office", "2")` for `Office02 Heat SP (°F)`."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", _TRAILING_UNIT.sub("", label)).casefold()
    words = [word for word in re.findall(r"\d+|[^\W\d_]+", text) if not _GENERIC_WORD.fullmatch(word)]
    stems = (match["stem"] if (match := _ATTACHED_ROLE_WORDS.fullmatch(word)) else word for word in words)
    return tuple(stem.lstrip("0") or "0" for stem in stems if not _GENERIC_WORD.fullmatch(stem))


def match_columns(columns: Mapping[str, str], zones: Mapping[str, str]) -> tuple[dict[str, list[str]], list[str]]:
    """Return the columns of one role that name each zone most specifically, and the columns that name no zone.

    Both arguments map a name to its label in the file. A column serves the zones with its own key, or else those
    whose keys contain it. A column without a key serves the remaining zones, as does a role's only column unless it
    shares a word with the names of some of the zones.
    """
    column_keys = {name: get_zone_key(label) for name, label in columns.items()}
    zone_keys = {name: get_zone_key(label) for name, label in zones.items()}
    if len(columns) == 1:
        [(name, key)] = column_keys.items()
        if _is_shared(key, zone_keys.values()):
            return {zone: [name] for zone in zones}, []
    candidates = [_match_keys(column_keys, zone_keys)]
    # Words that every column of a role has, such as Sollwert, name the role and not a zone.
    if len(columns) > 1 or not any(word.isdigit() for key in column_keys.values() for word in key):
        vocabulary = {word for key in zone_keys.values() for word in key} if len(columns) == 1 else set()
        residual_keys = _remove_common_words(column_keys, vocabulary), _remove_common_words(zone_keys, set())
        # A single column has no others to confirm which of its words name the role, so it needs an exact match.
        candidates += [
            _match_keys(residual_keys[0], keys, match_groups=len(columns) > 1) for keys in (zone_keys, residual_keys[1])
        ]
    return min(candidates, key=lambda candidate: len(candidate[1]))


def _is_shared(key: Key, zone_keys: Collection[Key]) -> bool:
    """Whether a role's only column serves every zone."""
    counts = Counter(word for zone_key in zone_keys for word in set(zone_key))
    if any(0 < counts[word] < len(zone_keys) for word in key):
        return False
    # `Zone 3 SP` is not the set-point of `Zone 1`, even if the log has no other.
    return not key or key in zone_keys or _mask_numbers(key) not in map(_mask_numbers, zone_keys)


def _mask_numbers(key: Key) -> Key:
    return tuple("#" if word.isdigit() else word for word in key)


def _remove_common_words(keys: Mapping[str, Key], keep: Collection[str]) -> dict[str, Key]:
    """Remove the words that all `keys` have, other than numbers and those in `keep`."""
    common = Counter(word for word in next(iter(keys.values()), ()) if not word.isdigit() and word not in keep)
    for key in keys.values():
        common &= Counter(key)
    residuals = {}
    for name, key in keys.items():
        words = list(key)
        for word in common.elements():
            words.remove(word)
        residuals[name] = tuple(words)
    return residuals


def _normalize_order(key: Key) -> Key:
    """The order of the words matters only if it tells two numbers apart: floor 1 room 2, and floor 2 room 1."""
    return key if sum(word.isdigit() for word in key) > 1 else tuple(sorted(key))


def _match_keys(
    column_keys: Mapping[str, Key], zone_keys: Mapping[str, Key], match_groups: bool = True
) -> tuple[dict[str, list[str]], list[str]]:
    exact_keys = set(map(_normalize_order, zone_keys.values()))
    exact, groups = defaultdict(list), defaultdict(list)
    for name, key in column_keys.items():
        if key and _normalize_order(key) in exact_keys:
            exact[_normalize_order(key)].append(name)
        elif match_groups and (not key or not all(map(str.isdigit, key))):
            groups[key].append(name)
    matches = {}
    for zone, key in zone_keys.items():
        by_length = (
            [name for start in range(len(key) - length + 1) for name in groups.get(key[start : start + length], ())]
            for length in range(len(key), -1, -1)
        )
        if names := exact.get(_normalize_order(key)) or next(filter(None, by_length), None):
            matches[zone] = list(dict.fromkeys(names))
    used = {name for names in matches.values() for name in names}
    return matches, [name for name in column_keys if name not in used]
