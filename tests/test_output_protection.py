"""No command overwrites a file unless it can prove that imitant wrote it and that it is unmodified."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest
from pypdf import PdfWriter
from safetensors import safe_open
from safetensors.numpy import save_file
from typer.main import get_command

from imitant import ImitantError, load_policy
from imitant.cli.app import app
from imitant.core.files import atomic_folder
from imitant.pipeline.paths import EVENTS
from imitant.policies.storage import save_policy
from imitant.reporting.document import Document
from tests.projects import ROOT
from tests.rooms import OPTIONS, SEASONS, room_log
from tests.support import greedy

RELEASED = ROOT / "tests/released/3fd10c5"
USER_CONTENT = b"observation,action\r\n3,1\r\n3,2\r\n# Written by imitant, observation_space\r\n"
"""It has the header of an exported table, and the words of imitant's metadata."""

TRAIN = ("train", "q_learning", "--env", "FrozenLake-v1", "--set", "episodes=2", "--set", "curve_episodes=0")
EVALUATE = ("evaluate", "random", "--env", "CartPole-v1", "--episodes", "2")
FIT = ("fit", "--demos", "log.csv", *OPTIONS, "--set", "updates=1", "--out", "room.safetensors")
EXPORT_ONNX = ("export", RELEASED / "policies/bc.safetensors", "--out", "policy.onnx")


@dataclass(frozen=True)
class Output:
    arguments: tuple
    path: str
    is_replaceable: bool = True
    """Whether the command overwrites its own unmodified output."""
    is_refused: bool = True
    """Whether a conflict is an error. Otherwise the command chooses another name."""


OUTPUTS = [
    Output((*TRAIN, "--out", "policy.safetensors"), "policy.safetensors"),
    *(
        Output((*TRAIN, "--out", "policy.safetensors", "--log", "log"), f"log/{name}", is_replaceable=False)
        for name in (EVENTS, "training.json", "timing.json")
    ),
    Output(("record", *EVALUATE[1:], "--out", "demos"), "demos/actions.csv", is_replaceable=False),
    Output((*EVALUATE, "--video", "video.gif"), "video.gif"),
    Output((*EVALUATE, "--video", "video.mp4"), "video.mp4"),
    Output((*EVALUATE, "--report", "report.pdf"), "report.pdf"),
    Output(FIT, "room.safetensors"),
    Output(FIT, "room_trial.csv", is_replaceable=False, is_refused=False),
    Output(("export", "table.safetensors", "--out", "taxi.csv"), "taxi.csv"),
    Output(EXPORT_ONNX, "policy.onnx"),
    Output(EXPORT_ONNX, "policy.datasheet.pdf"),
    Output(("export", RELEASED / "recorded", "--out", "demos-v0"), "demos-v0/data/metadata.json", is_replaceable=False),
    Output(("compare", "workspace"), "reports/comparison.pdf", is_replaceable=False),
    Output(("init", "project"), "project/params.yaml", is_replaceable=False),
]


def save_table_policy(environment, action):
    save_policy(greedy(environment.interface, np.eye(6)[[action] * 500]), Path("table.safetensors"))


def modify_file(path):
    """Edit the file with a tool for its format, which keeps imitant's metadata."""
    if path.suffix == ".safetensors":
        with safe_open(path, framework="numpy") as file:
            metadata, arrays = file.metadata(), {name: file.get_tensor(name).copy() for name in list(file.keys())}
        next(array for array in arrays.values() if array.dtype.kind == "f" and array.size).flat[0] += 1
        save_file(arrays, path, metadata)
    elif path.suffix == ".onnx":
        model = onnx.load(path)
        model.model_version = 7
        onnx.save(model, path)
    elif path.suffix == ".pdf":
        writer = PdfWriter(clone_from=path)
        writer.add_blank_page()
        writer.write(path)
    else:
        path.write_bytes(path.read_bytes() + b"checked,by me\r\n")


@pytest.mark.parametrize("output", OUTPUTS, ids=lambda output: f"{output.arguments[0]}-{output.path}")
def test_command_overwrites_only_its_own_unmodified_output(imitant, taxi, output):
    def assert_preserved():
        content = path.read_bytes()
        message = imitant(*output.arguments, fails=output.is_refused)
        assert not output.is_refused or "Remove it or name another" in message
        assert path.read_bytes() == content

    save_table_policy(taxi, action=0)
    if output.arguments is FIT:
        room_log(starts=SEASONS[:1], days=7).to_csv("log.csv", index=False)
    (path := Path(output.path)).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(USER_CONTENT)
    assert_preserved()
    if output.is_replaceable:
        path.unlink()
        imitant(*output.arguments)
        save_table_policy(taxi, action=1)
        inode = path.stat().st_ino
        imitant(*output.arguments)
        assert path.stat().st_ino != inode
        modify_file(path)
        assert_preserved()


def test_every_command_that_writes_has_a_case():
    read_only_commands = {"inspect", "doctor"}
    assert {output.arguments[0] for output in OUTPUTS} == set(get_command(app).commands) - read_only_commands


def test_policy_file_without_checksum_is_replaceable(imitant):
    shutil.copy(RELEASED / "policies/bc.safetensors", "policy.safetensors")
    imitant(*TRAIN, "--out", "policy.safetensors")
    assert load_policy("policy.safetensors").task == "FrozenLake-v1"


def test_log_directory_of_interrupted_training_is_reused(imitant):
    imitant(*TRAIN, "--out", "policy.safetensors", "--log", "log")
    for name in ("training.json", "timing.json"):
        Path("log", name).unlink()
    imitant(*TRAIN, "--out", "policy.safetensors", "--log", "log")
    assert Path("log/training.json").exists()


def test_file_created_after_the_initial_check_is_preserved(tmp_path):
    def write_directory():
        with atomic_folder(tmp_path) as temporary_directory:
            (temporary_directory / "a.pdf").write_text("output")
            (tmp_path / "a.pdf").write_bytes(USER_CONTENT)

    with pytest.raises(ImitantError, match="was created while"):
        write_directory()
    with pytest.raises(ImitantError, match="did not write it"):
        Document("Title", "Subtitle").save(tmp_path / "a.pdf")
    assert (tmp_path / "a.pdf").read_bytes() == USER_CONTENT


def test_refresh_preserves_a_file_that_git_ignores(imitant):
    for name in ("stages/sources.py", "stages/train.py"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(f"# my {name}\n")
    Path(".gitignore").write_text("train.py\n")
    commit = "git init -q && git add --all && git -c user.name=test -c user.email=test@example.com commit -qm Test"
    subprocess.run(commit, shell=True, check=True)
    assert "stages/train.py" in imitant("init", "--refresh", os.curdir, fails=True)
    assert Path("stages/train.py").read_text() == "# my stages/train.py\n"
