"""Record a policy's episodes as demonstrations."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from imitant.core.progress import progress
from imitant.core.seeds import Purpose, episode_seeds
from imitant.core.trajectories import Trajectories
from imitant.datasets.settings import DatasetSettings
from imitant.datasets.split import thin
from imitant.environments.environment import Environment
from imitant.environments.success import join_episodes
from imitant.policies.controls import Exploring
from imitant.policies.policy import Policy

DEFAULT_EPISODES = 50


def record(
    policy: Policy, environment: Environment, settings: DatasetSettings, snapshots: Sequence[Policy] = ()
) -> Trajectories:
    """Episodes beyond the expert's share go to its earlier `snapshots` in turn, with their exploration noise on."""
    count = settings.episodes or (1 if environment.continuing else DEFAULT_EPISODES)
    seeds = np.array(episode_seeds(Purpose.DEMONSTRATION, settings.seed, count))
    experts = max(1, int(count * settings.expert_share)) if snapshots else count
    own = np.arange(experts) * count // experts
    rest = np.setdiff1d(np.arange(count), own)
    shares = [(policy, own), *((Exploring(earlier), rest[n :: len(snapshots)]) for n, earlier in enumerate(snapshots))]
    episodes: dict[int, Trajectories] = {}
    with progress(f"Recording {environment.settings.id}") as on_progress:

        def show(done: int, size: int, part: float) -> None:
            on_progress((done + part * size) / count)

        for player, share in (pair for pair in shares if pair[1].size):
            size = len(share)
            played = environment.play(player, seeds[share].tolist(), partial(show, len(episodes), size))
            if size == count:
                return thin(played, settings.keep_every, settings.seed)
            episodes |= dict(zip(share, played.segments(), strict=True))
    return thin(join_episodes([episodes[index] for index in range(count)]), settings.keep_every, settings.seed)
