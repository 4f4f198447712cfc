"""Training experience from several runs of a building, each at another time of the year."""

from dataclasses import replace

import numpy as np

from imitant.buildings.energyplus.messages import Chunk, EpisodeSpec, Request
from imitant.buildings.energyplus.workers import Host, Worker, listen
from imitant.core.seeds import Purpose, episode_seeds
from imitant.core.trajectories import Trajectories
from imitant.environments.environment import Simulator
from imitant.policies.policy import Policy


class _Copy:
    """A chain of episodes. It has its own generator, so the order in which copies answer changes nothing."""

    def __init__(self, host: Host, seed: int, days_skipped: int) -> None:
        self.host, self.rng = host, np.random.default_rng(seed)
        self.chunks: list[Chunk] = []
        self._start(days_skipped)

    def _start(self, days_skipped: int) -> None:
        days = self.host.description.timetable.days
        [seed] = episode_seeds(Purpose.TRAINING, int(self.rng.integers(2**32)), 1)
        self.worker = Worker(self.host, EpisodeSpec(seed, (days[days_skipped], days[-1])))

    def ask_for_rest(self, policy: Policy, steps: int) -> bool:
        """Request the steps still missing from this rollout, if any."""
        missing = steps - sum(len(chunk.steps) for chunk in self.chunks)
        if missing:
            self.worker.ask(Request(policy.seeded(int(self.rng.integers(2**32))), False, missing))
        return missing > 0

    def accept(self, chunk: Chunk) -> None:
        self.chunks.append(chunk)
        if chunk.last:
            self.worker.close()
            self._start(0)


class BuildingSimulator(Simulator):
    """Reports no finished episodes: they start on different days, so their returns are not comparable."""

    def __init__(self, host: Host, copies: int, seed: int) -> None:
        super().__init__()
        days = len(host.description.timetable.days)
        seeds = episode_seeds(Purpose.TRAINING, seed, copies)
        self.copies = [_Copy(host, seeds[index], index * days // copies) for index in range(copies)]
        self.busy: dict[Worker, _Copy] = {}

    def prefetch(self, policy: Policy, steps: int) -> bool:
        for copy in self.copies:
            copy.chunks = []
        self.busy = {copy.worker: copy for copy in self.copies if copy.ask_for_rest(policy, steps)}
        return True

    def collect(self, policy: Policy, steps: int) -> Trajectories:
        if not self.busy:
            self.prefetch(policy, steps)
        busy = self.busy
        while busy:
            for worker, chunk in listen(busy).items():
                copy = busy.pop(worker)
                copy.accept(chunk)
                if copy.ask_for_rest(policy, steps):
                    busy[copy.worker] = copy
        rollout = Trajectories.join([chunk.steps for copy in self.copies for chunk in copy.chunks])
        return replace(rollout, interface=policy.interface)

    def close(self) -> None:
        for copy in self.copies:
            copy.worker.close()
