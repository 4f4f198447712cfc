"""The process that loads EnergyPlus and the model once, and forks itself for each episode.

An episode therefore starts at once, cannot crash its neighbours, and takes its memory with it when it
ends. The host leads its own process group. When its connection closes, because the main process has
finished or died, it kills the episodes and removes the scratch folder.
"""

import gc
import multiprocessing
import os
import shutil
import signal
import socket
import sys
import tempfile
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

from imitant.buildings.energyplus.episode import EpisodeRun
from imitant.buildings.energyplus.installation import load_schema
from imitant.buildings.energyplus.messages import Failure
from imitant.buildings.energyplus.setup import Setup
from imitant.core.errors import ImitantError


def serve(control: Connection, scratch: Path) -> None:
    try:
        setup = Setup(control.recv(), scratch)
    except ImitantError as error:
        control.send(Failure(str(error)))
        return
    control.send((setup.description, scratch))
    load_schema()
    gc.disable()  # An episode is short-lived, and makes no cycles.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.socket(fileno=os.dup(control.fileno())) as doorway:
        while descriptors := socket.recv_fds(doorway, 1, 1)[1]:
            if os.fork() == 0:
                doorway.close()
                control.close()
                _simulate(setup, Connection(descriptors[0]))
            os.close(descriptors[0])


def _simulate(setup: Setup, connection: Connection) -> NoReturn:
    try:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        connection.send(os.getpid())
        spec, folder = connection.recv()
        EpisodeRun(setup, spec, connection).run(folder)
    except BaseException as error:
        connection.send(Failure(f"The episode could not start ({type(error).__name__}: {error})"))
    finally:
        os._exit(1)


def main() -> None:
    # Otherwise the lock in Sinergym's logger starts a resource tracker, a child that would outlast the wait below.
    multiprocessing.set_start_method("fork")
    scratch = Path(tempfile.mkdtemp(prefix="imitant-"))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    try:
        with suppress(ConnectionError, EOFError):
            serve(Connection(int(sys.argv[1])), scratch)
    finally:
        # A stopped episode takes no SIGTERM until it continues.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.killpg(0, signal.SIGTERM)
        os.killpg(0, signal.SIGCONT)
        with suppress(ChildProcessError):
            os.wait()
        shutil.rmtree(scratch)
    os._exit(0)


if __name__ == "__main__":
    main()
