"""The main process's side of the simulation processes."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Collection
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path

from imitant.buildings.description import BuildingDescription
from imitant.buildings.energyplus.installation import complaints
from imitant.buildings.energyplus.messages import Chunk, EpisodeSpec, Failure, Heartbeat, Request
from imitant.buildings.settings import BuildingSettings
from imitant.core.errors import ImitantError

POLL_SECONDS = 0.5
HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
"""Each run fills 100 MB of psychrometric tables and reads them at random, which is quicker in large memory pages."""


class Host:
    """See `imitant.buildings.energyplus.host`."""

    description: BuildingDescription
    scratch: Path

    def __init__(self, settings: BuildingSettings) -> None:
        self.patience = settings.patience
        self.doorway, theirs = socket.socketpair()
        threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "imitant.buildings.energyplus.host", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
                env=HUGE_PAGES | os.environ | threads | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )
        try:
            with Connection(os.dup(self.doorway.fileno())) as control:
                control.send(settings)
                answer = control.recv()
            if isinstance(answer, Failure):
                raise ImitantError(answer.reason)
        except BaseException as error:
            self.close()
            if isinstance(error, EOFError):
                raise ImitantError("EnergyPlus and the model could not be loaded; the cause is above.") from None
            raise
        self.description, self.scratch = answer

    def close(self) -> None:
        self.doorway.close()
        self.process.wait()


class Worker:
    """One episode in a process of its own."""

    def __init__(self, host: Host, spec: EpisodeSpec) -> None:
        self.patience = host.patience
        self.steps, self.silence = 0, 0.0
        self.folder = Path(tempfile.mkdtemp(dir=host.scratch))
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(host.doorway, [b"+"], [theirs.fileno()])
        self.connection = Connection(ours.detach())
        self.pid: int | None = self.connection.recv()
        self.connection.send((spec, self.folder))

    def ask(self, request: Request) -> None:
        # If the process has died, `receive` reports it.
        with suppress(ConnectionError):
            self.connection.send(request)

    def receive(self) -> Chunk | None:
        try:
            message = self.connection.recv()
        except EOFError, OSError:
            message = Failure(
                f"EnergyPlus crashed after about {self.steps:,} steps"
                if self.steps
                else "EnergyPlus crashed as it set the model up. Check that the model runs in EnergyPlus alone"
            )
        self.silence = 0.0
        if isinstance(message, Heartbeat):
            self.steps = message.steps
            return None
        if isinstance(message, Failure) or message.last:
            self.pid = None
        if isinstance(message, Failure):
            raise self.error(message.reason) if message.quotes_log else ImitantError(message.reason)
        assert isinstance(message, Chunk)
        return message

    def error(self, reason: str) -> ImitantError:
        return ImitantError(f"{reason}. {complaints(self.folder)}")

    def close(self) -> None:
        if self.pid:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)
            self.pid = None
        self.connection.close()
        # What a dying process still writes goes with the host's scratch folder.
        shutil.rmtree(self.folder, ignore_errors=True)


def listen(workers: Collection[Worker]) -> dict[Worker, Chunk]:
    """Wait briefly for news from workers that owe an answer, and return the answers that came.

    Patience is used up by the polls in which nothing arrives, not by the clock, so a machine that was
    suspended loses one poll's worth. A worker that hangs among busy ones is noticed once they wait for it.
    """
    ready = wait([worker.connection for worker in workers], POLL_SECONDS)
    answers = {}
    for worker in workers:
        if worker.connection in ready:
            if chunk := worker.receive():
                answers[worker] = chunk
        elif not ready:
            worker.silence += POLL_SECONDS
            if worker.silence > worker.patience:
                raise worker.error(
                    f"EnergyPlus hung after about {worker.steps:,} steps: it gave no sign of life for "
                    f"{worker.patience:g} s (the setting `patience`)"
                )
    return answers
