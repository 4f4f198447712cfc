"""One set of episodes reads back the same from each format, column order and convention for ends."""

from collections import OrderedDict

import gymnasium as gym
import h5py
import minari
import numpy as np
import pandas as pd
import pyarrow
import pytest
from gymnasium.spaces import Box, Dict

from imitant import ImitantError, load_demonstrations
from imitant.datasets.endings import spans_whole_episodes
from imitant.datasets.store import write_demonstrations
from imitant.tasks import open_environment

KEYS = ("obs_1", "obs_0")
"""The order of the environment's Dict space, which is not the alphabetical one."""


class DictTask(gym.Env):
    action_space = Box(-1, 1, (1,), np.float32)
    observation_space = Dict(OrderedDict((key, Box(-9, 9, (1,), np.float32)) for key in KEYS))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return {key: self.np_random.uniform(-1, 1, 1).astype(np.float32) for key in KEYS}, {}

    def step(self, action):
        return self.reset()[0], 1.0, False, False, {}


gym.register("DictTask-v0", DictTask, max_episode_steps=40)


def build_table(rng):
    episodes = []
    for index, length in enumerate(rng.integers(15, 25, 6)):
        actions = rng.uniform(-1, 1, length + 1)
        states = rng.uniform(-5, 5, 2) + np.outer(np.cumsum(actions) - actions, [0.1, -0.05])
        columns = {"obs_0": states[:, 0], "obs_1": states[:, 1], "action": actions, "episode": index}
        remaining = length - 1 - np.arange(length + 1)
        episodes.append(pd.DataFrame(columns | {"reward": 1.0 * (remaining >= 0), "remaining": remaining}))
    return pd.concat(episodes, ignore_index=True)


def write_table(table, path, file_format):
    arrays = {"observations": table[["obs_0", "obs_1"]].to_numpy(), "actions": table[["action"]].to_numpy()}
    arrays |= {name: table[name].to_numpy() for name in ("reward", "done", "episode") if name in table}
    if file_format == "npz":
        np.savez(path, **arrays)
    elif file_format == "hdf5":
        with h5py.File(path, "w") as file:
            file.update(arrays)
    elif file_format == "xlsx":
        table.to_excel(path, index=False)
    else:
        getattr(table, f"to_{file_format}")(path, index=False)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("file_format", ["csv", "parquet", "xlsx", "npz", "hdf5"])
@pytest.mark.parametrize("marks", ["ids", "flags", "files"])
@pytest.mark.parametrize("convention", ["last", "repeated", "goal", "autoreset"])
def test_episodes_round_trip(tmp_path, seed, file_format, marks, convention):
    rng = np.random.default_rng(seed)
    table = build_table(rng)
    expected = table[table.remaining >= 0]
    table = table if convention == "autoreset" and marks != "files" else expected
    flagged = {"repeated": [0, 1], "goal": [0, 5]}.get(convention, [0])
    table = table.assign(done=table.remaining.isin(flagged)).drop(columns="remaining")
    table = table[rng.permutation(table.columns)]
    path = tmp_path if marks == "files" else tmp_path / f"log.{file_format}"
    if marks == "files":
        for index, episode in table.groupby("episode"):
            write_table(episode, path / f"episode_{5 * index}.{file_format}", file_format)
    else:
        write_table(table if marks == "ids" else table.drop(columns="episode"), path, file_format)
    demos = load_demonstrations(path)
    np.testing.assert_array_equal(demos.episode_numbers, expected.episode)
    np.testing.assert_allclose(demos.observations, expected[["obs_0", "obs_1"]], rtol=1e-6)
    np.testing.assert_allclose(demos.actions[:, 0], expected.action, rtol=1e-6)
    np.testing.assert_array_equal(demos.rewards, expected.reward)


def write_robomimic(episodes, path, keys, flagged):
    with h5py.File(path, "w") as file:
        for index, episode in enumerate(episodes):
            steps = episode[:-1]
            group = file.create_group(f"data/demo_{3 * index}")
            group.update({f"obs/{key}": steps[[key]].to_numpy() for key in keys})
            group.update(actions=steps[["action"]].to_numpy(), rewards=steps.reward.to_numpy())
            group["dones"] = steps.remaining.isin(flagged).to_numpy()
        file["mask/valid"] = np.array([b"demo_12", b"demo_3"])


def write_minari(episodes, path, keys, flagged):
    buffers = [
        minari.data_collector.EpisodeBuffer(
            observations={key: episode[[key]].to_numpy(np.float32) for key in keys},
            actions=episode[["action"]].to_numpy(np.float32)[:-1],
            rewards=episode.reward.to_numpy()[:-1],
            terminations=episode.remaining.isin(flagged).to_numpy()[:-1],
            truncations=np.zeros(len(episode) - 1, bool),
        )
        for episode in episodes
    ]
    space = Dict(OrderedDict((key, DictTask.observation_space[key]) for key in keys))
    minari.create_dataset_from_buffers(path.name, buffers, observation_space=space, action_space=DictTask.action_space)


def write_lerobot(episodes, path, keys, flagged):
    (directory := path / "data/chunk-000").mkdir(parents=True)
    for index, episode in enumerate(episodes):
        steps = episode[:-1].reset_index(drop=True)
        columns = {
            "observation.state": list(steps[list(KEYS)].to_numpy()),
            "action": list(steps[["action"]].to_numpy()),
        }
        columns |= {"next.reward": steps.reward, "next.done": steps.remaining.isin(flagged), "episode_index": index}
        pd.DataFrame(columns).to_parquet(directory / f"episode_{index:06}.parquet", index=False)


def write_arrow(episodes, path, keys, flagged):
    table = pyarrow.table(
        {
            "obs": [episode[list(KEYS)].to_numpy().tolist() for episode in episodes],
            "acts": [episode[["action"]].to_numpy()[:-1].tolist() for episode in episodes],
            "rews": [episode.reward.tolist()[:-1] for episode in episodes],
        }
    )
    path.mkdir()
    with pyarrow.ipc.new_stream(str(path / "data-00000-of-00001.arrow"), table.schema) as stream:
        stream.write_table(table)


def write_store(episodes, path, keys, flagged):
    steps = pd.concat([episode[:-1] for episode in episodes])
    steps[[*keys, "action", "reward", "episode"]].to_csv(table_path := path.with_name("table.csv"), index=False)
    write_demonstrations(load_demonstrations(table_path, observations=list(keys)), path)


def write_csv(episodes, path, keys, flagged):
    steps = pd.concat([episode[:-1] for episode in episodes])
    steps.assign(done=steps.remaining.isin(flagged))[["action", *keys, "done", "reward", "episode"]].to_csv(
        path, index=False
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("keys", [KEYS, KEYS[::-1]])
@pytest.mark.parametrize("flagged", [[0], [0, 1], [0, 5]], ids=["last", "repeated", "goal"])
@pytest.mark.parametrize("write", [write_robomimic, write_minari, write_lerobot, write_arrow, write_store, write_csv])
def test_episodic_formats_round_trip_in_the_environments_column_order(tmp_path, monkeypatch, write, flagged, keys):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    table = build_table(np.random.default_rng(sum(flagged)))
    write([episode for _, episode in table.groupby("episode")], tmp_path / "set-v0", keys, flagged)
    demos, expected = load_demonstrations(tmp_path / "set-v0", "DictTask-v0"), table[table.remaining >= 0]
    np.testing.assert_array_equal(demos.episode_numbers, expected.episode)
    np.testing.assert_allclose(demos.observations, expected[list(KEYS)], rtol=1e-6)
    np.testing.assert_allclose(demos.actions[:, 0], expected.action, rtol=1e-6)
    np.testing.assert_array_equal(demos.rewards, expected.reward)


@pytest.fixture
def robomimic_episodes(tmp_path):
    episodes = [episode for _, episode in build_table(np.random.default_rng(0)).groupby("episode")]
    write_robomimic(episodes, tmp_path / "set.hdf5", KEYS, [0])
    return episodes


def test_robomimic_mask_selects_its_episodes(tmp_path, robomimic_episodes):
    demos = load_demonstrations(tmp_path / "set.hdf5", mask="valid")
    assert demos.episode_lengths.tolist() == [len(robomimic_episodes[index]) - 1 for index in (1, 4)]
    with pytest.raises(ImitantError, match="Its masks: valid"):
        load_demonstrations(tmp_path / "set.hdf5", mask="train")


def test_robomimic_keys_read_without_an_environment_do_not_fit_another_order(tmp_path, robomimic_episodes):
    task = open_environment("DictTask-v0")
    task.require_fit(load_demonstrations(tmp_path / "set.hdf5", observations=list(KEYS)).interface, "The policy")
    with pytest.raises(ImitantError, match="observation names"):
        task.require_fit(load_demonstrations(tmp_path / "set.hdf5").interface, "The policy")


@pytest.mark.parametrize(("lengths", "expected"), [([40, 40, 40], True), ([12, 17, 23], False), ([20, 20, 20], False)])
def test_logged_returns_are_a_reference_only_for_whole_episodes(tmp_path, lengths, expected):
    values = np.random.default_rng(0).uniform(-1, 1, (sum(lengths), 4))
    table = pd.DataFrame(values, columns=[*KEYS, "action", "reward"]).assign(episode=np.repeat(range(3), lengths))
    table.to_csv(tmp_path / "log.csv", index=False)
    demos = load_demonstrations(tmp_path / "log.csv", "DictTask-v0")
    assert spans_whole_episodes(demos, open_environment("DictTask-v0")) == expected


def test_columns_with_other_names_need_a_mapping_unless_they_are_only_numbered(tmp_path):
    values = np.random.default_rng(0).uniform(-1, 1, (30, 3))
    pd.DataFrame(values, columns=["s0", "s1", "action"]).to_csv(tmp_path / "numbered.csv", index=False)
    demos = load_demonstrations(tmp_path / "numbered.csv", "DictTask-v0")
    np.testing.assert_allclose(demos.observations, values[:, :2], rtol=1e-6)
    pd.DataFrame(values, columns=["target", "x", "action"]).to_csv(tmp_path / "named.csv", index=False)
    with pytest.raises(ImitantError, match="Say which is which"):
        load_demonstrations(tmp_path / "named.csv", "DictTask-v0")
    demos = load_demonstrations(tmp_path / "named.csv", "DictTask-v0", observations={"obs_1": "x", "obs_0": "target"})
    np.testing.assert_allclose(demos.observations, values[:, [1, 0]], rtol=1e-6)


def test_episodes_of_several_paths_are_selected_by_success_and_return(tmp_path):
    paths = [tmp_path / f"{name}.npz" for name in "abc"]
    for length, path in enumerate(paths, 3):
        steps = np.arange(length) / 7
        np.savez(path, obs=steps, actions=steps, rewards=np.ones(length), success=np.full(length, length != 4))
    assert load_demonstrations(paths).returns.tolist() == [3, 4, 5]
    assert load_demonstrations(paths, min_return=4).returns.tolist() == [4, 5]
    assert load_demonstrations(paths, only_successful=True).returns.tolist() == [3, 5]


def test_repeated_single_valued_options_are_refused(imitant):
    assert "--env takes one value" in imitant("inspect", "log", "--env", "a", "--env=b", fails=True)
    assert "already set" in imitant("inspect", "log", "--set", "demos.seed=1", "--set", "demos.seed=2", fails=True)
