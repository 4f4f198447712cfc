"""A process for each copy of an environment."""

import multiprocessing
import os
import signal
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from multiprocessing.connection import Connection
from types import SimpleNamespace
from typing import Any

from imitant.core.errors import ImitantError
from imitant.core.seeds import GlobalGenerators
from imitant.environments.checked import CheckedEnv


class Remote:
    """An object that is built in a forked process and lives there. Calls are sent, and answered later."""

    def __init__(self, build: Callable[[], Any], seed: int) -> None:
        self.connection, theirs = multiprocessing.Pipe()
        with warnings.catch_warnings(action="ignore"):  # of threads, which the child does not use
            self.pid = os.fork()
        if not self.pid:
            try:
                self.connection.close()
                _serve(build, seed, theirs)
            finally:
                os._exit(0)
        theirs.close()

    def send(self, method: str, *arguments: Any, **options: Any) -> None:
        self.connection.send((method, arguments, options))

    def receive(self) -> Any:
        try:
            answer = self.connection.recv()
        except EOFError, ConnectionError:
            raise ImitantError("The environment's process died without a message.") from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def close(self) -> None:
        os.kill(self.pid, signal.SIGTERM)
        os.waitpid(self.pid, 0)
        self.connection.close()


def _serve(build: Callable[[], Any], seed: int, connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Every child starts with its parent's global generators, and would otherwise draw what its siblings do.
    with GlobalGenerators(seed), ExitStack() as stack:
        built = None
        while True:
            method, arguments, options = connection.recv()
            try:
                built = built or stack.enter_context(closing(build()))
                connection.send(getattr(built, method)(*arguments, **options))
            except Exception as error:
                connection.send(error)


def call_in_fork[T](function: Callable[[], T], seed: int, timeout: float | None = None) -> T:
    """Return `function()` from a forked process, so that this one's module-level state stays as it is.

    `seed` is for the child's global generators. Raises `TimeoutError` after `timeout` seconds.
    """
    with closing(Remote(lambda: SimpleNamespace(call=function, close=lambda: None), seed)) as remote:
        remote.send("call")
        if not remote.connection.poll(timeout):
            os.kill(remote.pid, signal.SIGKILL)
            raise TimeoutError(f"The forked process gave no result within {timeout} seconds.")
        result: T = remote.receive()
        return result


class _Player:
    def __init__(self, make: Callable[[], CheckedEnv], play: Callable[[CheckedEnv, int], Any]) -> None:
        self.env = make()
        self.play, self.close = lambda seed: play(self.env, seed), self.env.close


def play_in_processes[T](
    make: Callable[[], CheckedEnv], play: Callable[[CheckedEnv, int], T], seeds: Sequence[int]
) -> Iterator[T]:
    """Each episode in a fresh process, as many at once as there are cores. Their number changes no result."""
    waiting = list(seeds)[::-1]
    running: list[Remote] = []
    try:
        while waiting or running:
            while waiting and len(running) < len(os.sched_getaffinity(0)):
                running.append(Remote(lambda: _Player(make, play), waiting[-1]))
                running[-1].send("play", waiting.pop())
            yield running[0].receive()
            running.pop(0).close()
    finally:
        for remote in running:
            remote.close()
