"""Trajectories, their split and their strict store; and the replay buffer that takes them."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from hypothesis import given
from hypothesis import strategies as st

from imitant import ImitantError
from imitant.core.interface import Interface
from imitant.core.trajectories import Ending, Trajectories
from imitant.datasets.split import split, thin
from imitant.datasets.store import read_store, write_demonstrations
from imitant.evaluation.agreement import agreement
from imitant.policies.controls import Exploring
from imitant.policies.features import fit_features
from imitant.policies.policy import Policy
from imitant.training.replay import Replay
from tests.support import contents, episodes_of, unmarked

CLOCK = Interface(Box(-np.inf, np.inf, (1,)), Discrete(2))


def counting(lengths, ending=Ending.TRUNCATED):
    """Each observation is one more than the one before it in its episode, and no other's successor."""
    starts = np.cumsum([0, *lengths]) + 2 * np.arange(len(lengths) + 1)
    rows = [np.float32(start + np.arange(length + 1))[:, None] for start, length in zip(starts, lengths, strict=False)]
    return episodes_of(CLOCK, [(seen, np.zeros(len(seen) - 1, int), np.ones(len(seen) - 1), ending) for seen in rows])


@given(st.lists(st.integers(1, 80), min_size=1, max_size=6), st.floats(0.05, 0.9), st.booleans())
def test_splitting_and_storing_never_join_rows_that_were_not_neighbours(tmp_path_factory, lengths, share, marked):
    demos = counting(lengths) if marked else unmarked(counting([sum(lengths)]))
    parts = [part for part in split(demos, share) if part]
    assert sorted(np.concatenate([part.observations for part in parts])) == sorted(demos.observations)
    for part in parts:
        write_demonstrations(part, folder := tmp_path_factory.mktemp("part"))
        stored = read_store(folder)
        np.testing.assert_equal(contents(stored), contents(replace(part, episodes=stored.episodes)))
        assert (stored.ends is None) == (not marked)
        assert stored.has_next[:-1].all()
        np.testing.assert_array_equal(
            stored.next_observations[stored.has_next], stored.observations[stored.has_next] + 1
        )


def test_the_split_takes_whole_episodes(taxi_demos):
    train, held_out = split(taxi_demos, 0.2)
    assert (len(train.returns), len(held_out.returns)) == (40, 10)
    assert sorted([*train.returns, *held_out.returns]) == sorted(taxi_demos.returns)


def test_one_long_episode_is_split_into_blocks_across_its_length():
    train, held_out = split(counting([500]), 0.2)
    assert (len(train), held_out.segment_lengths.tolist()) == (400, [10] * 10)
    assert set(held_out.observations[:, 0] // 100) == set(range(5))
    assert set(held_out.endings) == {Ending.CONTINUES, Ending.CUT}


@pytest.mark.parametrize("period", [2, 3, 4, 5, 7, 10])
def test_every_nth_episode_is_held_out_about_as_often_as_any(period):
    held_out = split(counting([1] * 200), 0.2)[1]
    phases = np.bincount((held_out.observations[:, 0] // 3 % period).astype(int), minlength=period)
    assert phases == pytest.approx(np.full(period, 40 / period), rel=0.6)


def test_the_experts_only_episode_is_trained_on():
    assert all(split(counting([1] * count), 0.2)[0].observations[0] == 0 for count in range(3, 12))


@pytest.mark.parametrize(("days", "timed"), [(30, True), (30, False), (10, False), (25, False), (50, False)])
def test_the_held_out_part_has_every_hour_of_the_day(days, timed):
    demos = unmarked(counting([24 * days]))
    times = np.datetime64("2024-01-01T00", "us") + np.arange(24 * days) * np.timedelta64(1, "h")
    held_out = split(replace(demos, timestamps=times if timed else None), 0.2)[1]
    assert set(held_out.observations[:, 0] % 24) == set(range(24))


def test_trajectories_refuse_to_be_inconsistent():
    demos = counting([2, 2])
    for changes, message in (
        ({"rewards": np.ones(3)}, "one row per step"),
        ({"endings": np.int8([0, 2, 0, 0])}, "The last row continues"),
        ({"endings": np.int8([0, 0, 0, 2])}, "Row 1 continues into another episode"),
        ({"endings": np.int8([4, 2, 0, 2])}, "3 segments have 2 final observations"),
    ):
        with pytest.raises(ValueError, match=message):
            replace(demos, **changes)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("actions", "0\n", "2\n"), ("actions", "0\n", ""), ("observations", "\n1\n", "\n1,5\n"), ("outcomes", ",", ";")],
)
def test_our_own_store_is_never_guessed_at(tmp_path, name, old, new):
    write_demonstrations(counting([3]), tmp_path)
    (tmp_path / f"{name}.csv").write_text((tmp_path / f"{name}.csv").read_text().replace(old, new, 1))
    with pytest.raises(ImitantError, match="is not as imitant wrote it"):
        read_store(tmp_path)


class Alternating(Policy):
    """0 at an episode's first step, then 1, 0, 1 and so on, from its memory alone."""

    def step(self, observations, state, context):
        state = np.zeros(len(observations), int) if state is None else state + 1
        state = state if context.starts is None else np.where(context.starts, 0, state)
        return state % 2, state


def test_a_store_of_many_blocks_is_read_back_in_order(tmp_path):
    rng, rows = np.random.default_rng(0), 30_000
    observations, actions = rng.standard_normal((rows + 1, 10), np.float32), rng.integers(4, size=rows)
    interface = Interface(Box(-np.inf, np.inf, (10,)), Discrete(4))
    demos = Trajectories.segment(interface, observations, actions, rng.random(rows), Ending.TRUNCATED)
    write_demonstrations(demos, tmp_path / "demos")
    np.testing.assert_equal(contents(read_store(tmp_path / "demos")), contents(demos))


def test_a_policy_keeps_its_memory_in_rollouts_and_while_it_explores(cartpole):
    policy = Alternating(cartpole.interface)
    with cartpole.simulator(1, seed=0) as simulator:
        rollout = Trajectories.join([simulator.collect(policy, 7) for _ in range(20)])
    for steps in (rollout, cartpole.play(Exploring(policy), range(5))):
        episodes = np.split(steps.actions, np.flatnonzero(steps.terminated) + 1)
        assert len(episodes) > 2
        assert all(actions.tolist() == [n % 2 for n in range(len(actions))] for actions in episodes)


def test_agreement_covers_the_same_rows_with_memory_as_without():
    demos = counting([2600, 400])
    # The log alternates, as the policy does, in all but its last 1,000 steps of the first episode.
    actions = np.concatenate([np.arange(1600) % 2, np.zeros(1000, int), np.arange(400) % 2])
    assert agreement(Alternating(CLOCK), replace(demos, actions=actions))["agreement"] == (2998 - 500) / 2998


def test_replay_forgets_the_oldest_steps_and_relabels_those_that_a_transition_spans():
    features = fit_features(CLOCK, np.zeros((1, 1)), standardise=False)
    replay = Replay(4, features, gamma=0.5, n_steps=2, device=torch.device("cpu"))
    replay.add(counting([6], Ending.TERMINATED), reward_scale=3)
    replay = pickle.loads(pickle.dumps(replay))
    batch = replay.sample(400)
    paid = dict(zip(batch.observations[:, 0].tolist(), batch.rewards[:, 0].tolist(), strict=True))
    assert paid == {2: 4.5, 3: 4.5, 4: 4.5, 5: 3}
    assert torch.equal(batch.dones.bool(), batch.observations >= 4)
    assert set(replay.take(replay.rows(50, newest=2)).inputs[:, 0]) == {4, 5}
    drawn = replay.relabelled(np.arange(4), lambda inputs, _, terminated: inputs[:, 0] + 100 * terminated, gamma=0.1)
    assert drawn.inputs[:, 0].tolist() == [4, 5, 2, 3]
    assert drawn.rewards[:, 0] == pytest.approx([4 + 10.5, 105, 2.3, 3.4])
    assert drawn.discounts[:, 0] == pytest.approx([0.01, 0.1, 0.01, 0.01])


def test_replay_leaves_out_a_step_whose_sequel_is_not_known():
    replay = Replay(4, fit_features(CLOCK, np.zeros((1, 1)), standardise=False), 0.5, 2, torch.device("cpu"))
    replay.add(replace(counting([2]), final_observations=None))
    drawn = replay.take(replay.rows(20))
    assert (set(drawn.inputs[:, 0]), set(drawn.next_inputs[:, 0])) == ({0}, {1})


def test_thinning_keeps_every_nth_step_of_each_episode_as_bare_pairs():
    kept = thin(counting([40, 40, 3]), 20, seed=0)
    first, second = kept.observations[:4, 0].reshape(2, 2)
    assert (len(kept), first[1] - first[0], second[1] - second[0]) == (5, 20, 20)
    assert first[0] != second[0]
    assert (kept.rewards, kept.episodes, kept.has_next.any(), kept.terminated.any()) == (None, None, False, False)
