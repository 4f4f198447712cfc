"""Files of named arrays: safetensors, with a format version and a description as JSON in the metadata."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from imitant.core.checksums import BLANK_CHECKSUM, fill_checksum
from imitant.core.errors import ImitantError
from imitant.core.files import atomic, require_known_version


def write_arrays(path: Path, version: int, arrays: dict[str, np.ndarray], **description: Any) -> None:
    metadata = json.dumps({"format_version": version} | description | {"checksum": BLANK_CHECKSUM})
    with atomic(path) as draft:
        draft.write_bytes(fill_checksum(save(arrays, {"imitant": metadata})))


@contextmanager
def read_arrays(path: Path, version: int, what: str) -> Iterator[tuple[dict[str, np.ndarray], dict[str, Any]]]:
    """Yield the arrays and the description. If the block finds them incomplete, the file is not `what`."""
    try:
        with safe_open(path, framework="numpy") as file:
            description = json.loads((file.metadata() or {})["imitant"])
            arrays = {name: file.get_tensor(name) for name in list(file.keys())}
        require_known_version(path, description["format_version"], version)
        yield arrays, description
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ImitantError(f"{path} is not {what}, or is damaged ({error}).") from None
