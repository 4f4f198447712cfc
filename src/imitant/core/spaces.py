"""Gymnasium's spaces as rows of numbers, and as JSON."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Space, Tuple

from imitant.core.errors import ImitantError

type RowSpace = Box | Discrete | MultiDiscrete
"""A space whose elements fit in one row of a table."""
type Keys = tuple[str | int, ...]
"""The way to one part of a nested element."""


def is_nested(space: Space) -> bool:
    return isinstance(space, Dict | Tuple)


def leaves(space: Space, role: str = "observations", keys: Keys = ()) -> Iterator[tuple[Keys, RowSpace]]:
    """The parts of a space that are not nested, in the order of their columns."""
    if isinstance(space, Dict | Tuple):
        for key, part in space.items() if isinstance(space, Dict) else enumerate(space):
            yield from leaves(part, role, (*keys, key))
    elif isinstance(space, MultiBinary):
        yield keys, MultiDiscrete(np.full(space.shape, 2))
    elif isinstance(space, Box | Discrete | MultiDiscrete):
        yield keys, space
    else:
        raise ImitantError(
            f"The {role} hold a {type(space).__name__}, which is not a fixed row of numbers. Register the "
            "environment with a wrapper that turns it into a Box, Discrete or MultiDiscrete, or leaves it out."
        )


def row_space(space: Space, role: str) -> RowSpace:
    """The space of the rows that stand for an environment's observations or actions."""
    parts = [part for _, part in leaves(space, role)]
    if not is_nested(space):
        return parts[0]
    low, high = (np.concatenate(edges) for edges in zip(*map(bounds, parts), strict=True))
    boxes = [part for part in parts if isinstance(part, Box)]
    if not boxes:
        return MultiDiscrete(high - low + 1, start=low)
    dtype = np.result_type(np.float32, *(box.dtype for box in boxes))
    return Box(low.astype(dtype), high.astype(dtype), dtype=dtype.type)


def column_names(space: Space) -> tuple[str, ...]:
    """Names such as `goal_0` and `arm.angle`, from the keys of a Dict. Other spaces have none."""
    parts = list(leaves(space))
    if not any(isinstance(key, str) for keys, _ in parts for key in keys):
        return ()
    return tuple(name for keys, part in parts for name in numbered(".".join(map(str, keys)), part))


def numbered(stem: str, space: RowSpace) -> tuple[str, ...]:
    return tuple(f"{stem}_{index}" for index in range(width(space))) if width(space) > 1 else (stem,)


def flatten(space: Space, element: Any) -> np.ndarray:
    """The row of an element of a nested space, or the rows of a batch of them."""
    columns = []
    for keys, part in leaves(space):
        value = element
        for key in keys:
            value = value[key]
        array = np.asarray(value)
        columns.append(array.reshape(*array.shape[: max(0, array.ndim - len(shape(part)))], width(part)))
    return np.concatenate(columns, axis=-1)


def unflatten(space: Space, row: np.ndarray) -> Any:
    """A fresh element in the form that the space itself gives it: an int, an array, a tuple or a dict."""
    if isinstance(space, Discrete):
        return int(row.item())
    if not isinstance(space, Dict | Tuple):
        return row.astype(space.dtype).reshape(space.shape or ())
    parts = list(space.values() if isinstance(space, Dict) else space)
    stops = np.cumsum([sum(width(leaf) for _, leaf in leaves(part)) for part in parts])
    values = map(unflatten, parts, np.split(row, stops[:-1]), strict=True)
    return dict(zip(space, values, strict=True)) if isinstance(space, Dict) else tuple(values)


def shape(space: RowSpace) -> tuple[int, ...]:
    return space.shape or ()


def batch_shape(space: RowSpace) -> tuple[int, ...]:
    """What to reshape rows to, to make them a batch of elements."""
    return -1, *shape(space)


def width(space: RowSpace) -> int:
    """The number of columns of one element."""
    return int(np.prod(shape(space)))


def bounds(space: RowSpace) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest value of each column."""
    if isinstance(space, Box):
        return space.low.ravel(), space.high.ravel()
    start = np.ravel(space.start).astype(np.int64)
    return start, start + sizes(space) - 1


def sizes(space: RowSpace) -> np.ndarray:
    """The number of values of each column of a discrete space."""
    assert not isinstance(space, Box)
    return np.ravel(space.n if isinstance(space, Discrete) else space.nvec).astype(np.int64)


def count(space: RowSpace) -> int:
    """The number of elements of a discrete space."""
    return int(np.prod(sizes(space), dtype=object))


def space_to_json(space: Space) -> dict[str, Any]:
    match space:
        case Dict():
            return {"type": "Dict", "parts": {key: space_to_json(part) for key, part in space.items()}}
        case Tuple():
            return {"type": "Tuple", "parts": [space_to_json(part) for part in space]}
        case Discrete():
            return {"type": "Discrete", "n": int(space.n), "start": int(space.start)}
        case MultiBinary():
            return {"type": "MultiBinary", "n": np.asarray(space.n).tolist()}
        case MultiDiscrete():
            return {"type": "MultiDiscrete", "nvec": space.nvec.tolist(), "start": space.start.tolist()}
    assert isinstance(space, Box)
    # JSON has no infinity: null stands for a missing bound.
    low, high = (np.where(np.isinf(edge), np.array(None), edge).tolist() for edge in (space.low, space.high))
    return {"type": "Box", "dtype": str(space.dtype), "low": low, "high": high}


def space_from_json(content: dict[str, Any]) -> Any:
    match content["type"]:
        case "Dict":
            return Dict([(key, space_from_json(part)) for key, part in content["parts"].items()])
        case "Tuple":
            return Tuple(map(space_from_json, content["parts"]))
        case "Discrete":
            return Discrete(content["n"], start=content["start"])
        case "MultiBinary":
            return MultiBinary(content["n"])
        case "MultiDiscrete":
            return MultiDiscrete(content["nvec"], start=content["start"])
    dtype = np.dtype(content["dtype"])
    low, high = (np.array(content[key], dtype=dtype) for key in ("low", "high"))
    if dtype.kind == "f":
        low[np.isnan(low)], high[np.isnan(high)] = -np.inf, np.inf
    return Box(low, high, dtype=dtype.type)
