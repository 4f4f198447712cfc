"""Distinct names for the columns of a header that repeats a name."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from imitant.datasets.importers.log import canonical


def number_repeated_names(
    names: Sequence[str], skipped: Collection[int], split_unit: Callable[[str], tuple[str, str]]
) -> tuple[list[str], dict[str, list[int]]]:
    """Append `_1`, `_2`, ... to each repeated name, before its unit, except at the `skipped` positions.

    Return the new names, and the positions of the columns that shared each old name.
    """
    positions = defaultdict(list)
    for position, name in enumerate(names):
        if name and position not in skipped:
            positions[canonical(name)].append(position)
    numbered, repeats = list(names), {}
    taken = {canonical(split_unit(name)[0]) for name in names}
    for key, group in positions.items():
        if len(group) == 1:
            continue
        number = 0
        for position in group:
            stem = split_unit(names[position])[0]
            while canonical(f"{stem}_{(number := number + 1)}") in taken:
                pass
            numbered[position] = f"{stem}_{number}{names[position].removeprefix(stem)}"
        repeats[key] = repeats[canonical(stem)] = group
    return numbered, repeats
