"""Points that each have their own times: a folder of trend files, a long table, or a table that is mostly blank."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from imitant.core.errors import ImitantError
from imitant.datasets.importers.cells import is_switch_word, number_states, renumbered
from imitant.datasets.importers.choice import COMMENTS
from imitant.datasets.importers.clocks import in_utc, merge_bases, oldest_first
from imitant.datasets.importers.log import READINGS, Block, Log, Times, canonical, single_if_enough
from imitant.datasets.importers.settings import DemoSettings
from imitant.datasets.importers.step_tables import find_time
from imitant.datasets.importers.tables import Table, split_unit
from imitant.datasets.importers.timestamps import (
    AmbiguousDatesError,
    AmbiguousYearError,
    ParsedTimes,
    is_time_name,
    read_times,
)

_VALUE = re.compile(r"((present|point|trend|raw|data)_?)?(values?|val|readings?|wert|valor|valeur)|\d")
_POINT = re.compile(r"(point|tag|sensor|object|entity|variable|metric|signal|trend|series|topic|field|)_?(name|id|)")
_REMARKS = re.compile(rf"(trend_?)?(flags?|status|quality|reliability|units?|events?|{COMMENTS})")


@dataclass(frozen=True)
class Point:
    name: str
    times: Times
    """In the order of the file, from old to new."""
    values: np.ndarray
    unit: str = ""
    states: dict[str, int] = field(default_factory=dict)
    header: str = ""
    """Its column's name, where the point goes by the name of its file."""
    attribute: str = ""
    """For an attribute of an entity, its name without the entity's."""
    holds_value: bool = False
    """Whether its format records only changes, so that a pause between readings is never a gap."""
    is_conditional: bool = False
    """Whether it is an attribute that its entity has only in some states, as a thermostat's set-points are."""


@dataclass(frozen=True)
class LongColumns:
    names: list[int]
    value: int
    unit: int | None
    attributes: tuple[int, ...] = ()
    """Further columns of values, each of which is a point of every entity that has readings in it."""
    holds_values: bool = False


def _bare(label: str) -> str:
    return canonical(split_unit(label)[0])


def long_columns(table: Table, settings: DemoSettings) -> LongColumns | None:
    """The columns of a table of time, point and value; None for any other."""
    time, clocks = find_time(table, settings)
    if time and (entities := _find_entity_columns(table, {*time, *clocks})):
        return entities
    if not time or any(table.find(name) is not None for name in settings.actions or ["action"]):
        return None
    rest = {p: _bare(table.labels[p]) for p in table.data_columns(None) if p not in (*time, *clocks)}
    values = [p for p, name in rest.items() if _VALUE.fullmatch(name) and table.names]
    others = [p for p in rest if p not in values and not _REMARKS.fullmatch(rest[p])]
    # A point's number says no more than its name.
    words = [p for p in others if table.holds(p, "word")] or [p for p in others if _POINT.fullmatch(rest[p])]
    named = any(_POINT.fullmatch(rest[p]) for p in words)
    if not values and len(others) == 2 and words and (named or settings.actions or not table.names):
        values, words = [p for p in others if p != words[0]], words[:1]
    if len(values) != 1 or not words or (set(others) - {*words, *values} and not named):
        return None
    return LongColumns(words, values[0], next((p for p, name in rest.items() if name in ("unit", "units")), None))


def _find_entity_columns(table: Table, time_columns: set[int]) -> LongColumns | None:
    """Return the columns of Home Assistant's history: an entity, its state, and any attributes."""
    entity, state, unit = map(table.find, ("entity_id", "state", "unit_of_measurement"))
    if entity is None or state is None:
        return None
    taken = {entity, state, unit, *time_columns}
    attributes = (p for p in table.data_columns(None) if p not in taken and not is_time_name(table.labels[p]))
    return LongColumns([entity], state, unit, tuple(attributes), holds_values=True)


def own_clocks(table: Table) -> dict[int, list[int]]:
    """In a table of trends side by side, each column of times and the values that follow it. Otherwise empty."""
    times = [p for p in range(table.width) if table.holds(p, "time") and "utc" not in table.labels[p].lower()]
    groups = {p: [c for c in range(p + 1, stop) if table.labels[c]] for p, stop in pairwise([*times, table.width])}
    dated = all(re.search(r"\S[ T]+\d\d?:", " ".join(table.first_cells(p)[:3])) for p in times)
    return groups if len(groups) > 1 and times[0] == 0 and dated and all(groups.values()) else {}


def is_ragged(log: Log) -> bool:
    """Whether some column of a wide table has readings on a clock of its own, with blanks between them."""
    if not log.is_trend:
        return False
    known = np.column_stack([np.isfinite(block.values) for name, block in log.blocks.items() if name in READINGS])
    lone = (known[:-1] & ~known[1:]).sum(axis=0)
    return bool(((lone > 2) & (lone > known.sum(axis=0) / 2)).any())


def _as_asked(point: Point, settings: DemoSettings, attribute_counts: Counter[str]) -> Point:
    """A point goes by its column's name, and not by its file's or its entity's, if the settings call it so."""
    names = [*settings.named_columns, *(name for name, _ in settings.columns.patterns)]
    names += [*settings.compute_reward.power, *settings.compute_reward.temperature] if settings.compute_reward else []
    asked = set(map(_bare, names))
    if attribute_counts[point.attribute] == 1 and _bare(point.attribute) in asked:
        return replace(point, name=point.attribute)
    return (
        replace(point, name=point.header) if _bare(point.header) in asked and _bare(point.name) not in asked else point
    )


def read_points(tables: Sequence[Table], settings: DemoSettings) -> tuple[list[Point], list[str]]:
    """Every point of some tables, and notes. A file whose dates leave their order open follows the others."""
    found: dict[Table, list[Point]] = {}
    notes: list[str] = []
    orders, undecided = set(), []
    years: set[int] = set()
    for table in tables:
        try:
            found[table], parsed = _points_of(table, settings, settings.day_first, len(tables) > 1)
            notes += parsed.notes
            orders.add(parsed.day_first)
            years.update(pd.DatetimeIndex(parsed.distinct.local).dropna().year.unique())
        except AmbiguousDatesError as error:
            undecided.append((table, error))
    for table, doubt in undecided:
        if len(orders - {None}) == 1:
            found[table] = _points_of(table, settings, True in orders, True)[0]
        elif isinstance(doubt, AmbiguousYearError):
            found[table] = _read_in_years(table, settings, years, doubt)
        else:
            raise doubt
    points = _told_apart({table.path: found[table] for table in tables})
    attribute_counts = Counter(point.attribute for point in points if point.attribute)
    return [_as_asked(point, settings, attribute_counts) for point in points], list(dict.fromkeys(notes))


def _read_in_years(table: Table, settings: DemoSettings, years: set[int], error: AmbiguousYearError) -> list[Point]:
    """Read a table with a two-digit year, if exactly one of the other tables' `years` settles its position."""
    results = []
    for year in years:
        with suppress(AmbiguousDatesError):
            results.append(_points_of(table, settings.model_copy(update={"year": year}), None, True)[0])
    if len(results) != 1:
        raise error
    return results[0]


def _points_of(
    table: Table, settings: DemoSettings, day_first: bool | None, one_of_many: bool
) -> tuple[list[Point], ParsedTimes]:
    time, clocks = find_time(
        table, settings if table.find(settings.timestamp or "") is not None else _unnamed(settings)
    )
    if not time:
        raise ImitantError(
            f"{table.path} has no column of dates and times, so it cannot be joined with the others. Move it away, "
            "or name that column with demos.timestamp. A folder of steps needs observations.csv and actions.csv."
        )
    if groups := own_clocks(table):
        wanted = {str(position): (columns, np.float32) for position, columns in groups.items()}
        blocks, texts = table.read(wanted, list(groups), settings.missing)
        points = []
        for position, block in zip(groups, blocks.values(), strict=True):
            parsed = read_times(table, {position: texts[position]}, day_first, settings.year)
            points += [_point(label, parsed.times, block, n, settings) for n, label in enumerate(block.labels)]
        return points, parsed
    if long := long_columns(table, settings):
        others = [*long.names, *([] if long.unit is None else [long.unit])]
        numbers = {str(position): ([position], np.float32) for position in (long.value, *long.attributes)}
        blocks, texts = table.read(numbers, [*time, *others], settings.missing, True)
        parsed = read_times(table, {p: texts.pop(p) for p in time}, day_first, settings.year)
        entries = _split_long(table, long, blocks, texts, parsed, settings)
        return [replace(point, holds_value=long.holds_values) for point in entries], parsed
    columns = [p for p in table.data_columns(None) if p not in (*time, *clocks) and table.labels[p]]
    values = [p for p in columns if _VALUE.fullmatch(_bare(table.labels[p]))]
    columns = values if len(values) == 1 and table.names else columns
    columns = [p for p in columns if not _REMARKS.fullmatch(_bare(table.labels[p]))] or columns
    unwanted = {found for name in settings.exclude if (found := table.find(name)) is not None}
    blocks, texts = table.read({"": (columns, np.float32)}, time, "drop" if unwanted else settings.missing)
    parsed, block = read_times(table, texts, day_first, settings.year), blocks[""]
    times = parsed.times
    points = [_point(label, times, block, column, settings) for column, label in enumerate(block.labels)]
    if len(points) == 1 and one_of_many:
        stem, unit = split_unit(table.path.stem if table.path.suffix else table.path.name)
        header = "" if values else points[0].name
        points = [replace(points[0], name=stem, unit=points[0].unit or unit, header=header)]
    return points, parsed


def _unnamed(settings: DemoSettings) -> DemoSettings:
    """Each file has its own name for the time."""
    return settings.model_copy(update={"timestamp": None})


def _point(name: str, times: Times, block: Block, column: int, settings: DemoSettings) -> Point:
    label, rows = block.labels[column], oldest_first(times)
    values = block.values[rows, column]
    # A blank is no record, but a word such as "fault" in a file of one point says that its value is not known.
    rows = rows if len(block.labels) == 1 else rows[np.isfinite(values)]
    times = in_utc(times[rows]) if settings.utc else times[rows]
    unit, states = block.units.get(label, "") or split_unit(name)[1], dict(block.states.get(label, {}))
    return Point(name, times, single_if_enough(block.values[rows, column]), unit, states)


def _split_long(
    table: Table,
    long: LongColumns,
    blocks: dict[str, Block],
    texts: dict[int, pd.Series],
    parsed: ParsedTimes,
    settings: DemoSettings,
) -> Iterator[Point]:
    keys = pd.DataFrame({position: _spelled_alike(texts[position]) for position in long.names})
    keys = keys.loc[:, keys.nunique() > 1] if (keys.nunique() > 1).any() else keys
    block = blocks[str(long.value)]
    codes = [keys[position].array.codes for position in keys]
    order = np.lexsort(codes)
    edges = np.flatnonzero(np.any([np.diff(column[order]) for column in codes], axis=0)) + 1
    for rows in np.split(order, edges):
        if not (name := " ".join(keys.iloc[rows[0]].dropna().str.strip())):
            raise ImitantError(f"{block.place(int(rows[0]))} does not name its point. Correct or remove it.")
        times = parsed.distinct[parsed.codes[rows]]
        point = _point(
            name, times, _select_point(table, name, block, texts.get(long.value), rows, settings), 0, settings
        )
        unit = None if long.unit is None else texts[long.unit].iloc[rows[0]]
        yield replace(point, unit=unit.strip()) if isinstance(unit, str) else point
        for position in long.attributes:
            label = f"{name} {table.labels[position]}"
            part = _select_point(table, label, blocks[str(position)], texts.get(position), rows, settings)
            if np.isfinite(part.values).any():
                attribute = _point(label, times, part, 0, settings)
                is_conditional = bool((np.isnan(attribute.values) & np.isfinite(point.values)).mean() > 0.01)
                yield replace(attribute, attribute=table.labels[position], is_conditional=is_conditional)


def _select_point(
    table: Table, name: str, block: Block, words: pd.Series | None, rows: np.ndarray, settings: DemoSettings
) -> Block:
    """Return some `rows` of a long table's column as the point `name`, with its `words` converted."""
    part = replace(block.rows(rows), labels=[name], units={name: block.units[block.labels[0]]})
    if words is None or (indices := words.index.get_indexer(rows)).max() < 0:
        return part
    cells = words.iloc[indices[indices >= 0]].set_axis(np.flatnonzero(indices >= 0))
    return table.with_words(part, {0: cells}, "drop" if name in settings.exclude else settings.missing)


def _spelled_alike(names: pd.Series) -> pd.Categorical:
    """Names that differ only in their case, spacing or Unicode form take the first of their spellings."""
    spellings = names.cat.categories
    keys = pd.Series(spellings.str.normalize("NFKC").map(canonical))
    firsts = keys.index.to_series().groupby(keys).transform("first").to_numpy(names.cat.codes.dtype)
    return pd.Categorical.from_codes(np.append(firsts, firsts.dtype.type(-1))[names.cat.codes], spellings)


def _told_apart(files: dict[Path, list[Point]]) -> list[Point]:
    """Files that carry a point on, such as monthly exports, give one point. Namesakes take their files' names."""
    by_name: dict[str, list[tuple[Path, Point]]] = {}
    for path, points in files.items():
        for point in points:
            # Monthly exports have the date in their names.
            name = point.header or re.sub(r"[ _-]*\d{4}-\d\d(-\d\d)?$", "", point.name)
            by_name.setdefault(canonical(name), []).append((path, replace(point, header=point.header or name)))
    found: list[Point] = []
    for group in by_name.values():
        points = [point for _, point in group]
        if len(group) > 1 and all(_continues(a, b) for a in points for b in points if a is not b):
            found.append(_one_after_another(points))
        else:
            shared = Counter(point.name for point in points)
            found += [replace(p, name=f"{_owner(path, p)} {p.name}") if shared[p.name] > 1 else p for path, p in group]
    return [point for point in found if not is_time_name(point.name)]


def _owner(path: Path, point: Point) -> str:
    return path.parent.name if point.name in path.stem else path.stem


def _continues(first: Point, second: Point) -> bool:
    """Whether two points are one: they hardly overlap in time, or agree where they do."""
    if not (len(first.values) and len(second.values)):
        return True
    starts, ends = ([edge(p.times.local) for p in (first, second)] for edge in (np.min, np.max))
    if first.unit != second.unit or (first.times.offsets is None) != (second.times.offsets is None):
        return False
    if min(ends) <= max(starts):
        return True
    if first.name != second.name and max(starts) - min(starts) < np.timedelta64(1, "D") > max(ends) - min(ends):
        return False
    _, ours, theirs = np.intersect1d(first.times.instants, second.times.instants, return_indices=True)
    return bool(len(ours)) and np.isclose(first.values[ours], second.values[theirs], equal_nan=True).mean() > 0.9


def _one_after_another(points: list[Point]) -> Point:
    points = sorted((point for point in points if len(point.values)), key=lambda p: p.times.local[0]) or points
    first, states, values = points[0], number_states(word for p in points for word in p.states), []
    has_numbers = any(not point.states and np.isfinite(point.values).any() for point in points)
    for point in points:
        # Beside files of numbers, the words of one file are stray words and not states.
        numbering = {word: number for word, number in point.states.items() if is_switch_word(word)}
        values.append(renumbered(point.values, point.states, numbering if has_numbers else states))
    states = {} if has_numbers else states
    stated = [point.times.offsets for point in points if point.times.offsets is not None]
    offsets = np.concatenate(stated) if stated else None
    times = Times(
        np.concatenate([point.times.local for point in points]), offsets, merge_bases([p.times for p in points])
    )
    return replace(first, name=first.header, times=times, values=np.concatenate(values), states=states, header="")
