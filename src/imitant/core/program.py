"""The frame around a command or a stage."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from imitant.core.errors import ImitantError


def collect_garbage_rarely() -> None:
    """Large libraries make a million objects that live for ever. Searching them for garbage would take a second."""
    gc.set_threshold(100_000)


@contextmanager
def program() -> Iterator[None]:
    """End with a message, not a traceback, when the fault is not in the code."""
    collect_garbage_rarely()
    try:
        yield
    except (ImitantError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        raise SystemExit(130) from None
