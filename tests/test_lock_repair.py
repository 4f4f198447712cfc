"""A truncated dvc.lock is repaired, also in a project without ./run."""

import fcntl
import os
import shutil
import subprocess

import pytest
from dvc.dvcfile import Lockfile
from dvc.utils.serialize import load_yaml

from imitant.pipeline.lock_repair import repair_lock_file
from tests.projects import ROOT

FIRST_ENTRY = """\
schema: '2.0'
stages:
  sources:
    cmd: echo 1 >> runs.txt; echo 1 > a
    outs:
    - path: a
      hash: md5
      md5: b026324c6904b2a9cb4b88d6d61c81d1
      size: 2
"""
LOCK = f"""{FIRST_ENTRY}\
  é@0:
    cmd: "echo 'é: 1'
      > b"
    outs:
    - path: b
      hash: md5
      size: 2
""".encode()


@pytest.fixture
def lock_path(tmp_path):
    for name in (".dvc/tmp", "stages"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "stages/sources.py").touch()
    return tmp_path / "dvc.lock"


def test_truncation_at_any_offset_gives_a_valid_file_with_the_complete_entries(lock_path):
    for size in range(len(LOCK) + 1):
        lock_path.write_bytes(LOCK[:size])
        repair_lock_file(lock_path.parent / "stages")
        if lock_path.exists():
            stages = Lockfile.validate(load_yaml(lock_path)).get("stages", {})
            assert {out.get("hash", "md5") for stage in stages.values() for out in stage.get("outs", ())} <= {"md5"}
        if size >= len(FIRST_ENTRY):
            assert lock_path.read_bytes().startswith(FIRST_ENTRY.encode())
    assert lock_path.read_bytes() == LOCK


@pytest.mark.parametrize("content", [LOCK[:-1], b"<<<<<<< HEAD\n" + LOCK + b">>>>>>> other\n", b"my notes"])
def test_file_that_is_not_truncated_is_unchanged(lock_path, content):
    lock_path.write_bytes(content)
    repair_lock_file(lock_path.parent)
    assert lock_path.read_bytes() == content


def test_file_is_unchanged_while_dvc_holds_the_repository_lock(lock_path):
    lock_path.write_text(content := FIRST_ENTRY + "  check:\n    cm")
    with (lock_path.parent / ".dvc/tmp/lock").open("w") as repository_lock:
        fcntl.flock(repository_lock, fcntl.LOCK_EX)
        repair_lock_file(lock_path.parent)
    assert lock_path.read_text() == content


@pytest.mark.parametrize("command", [("dvc", "repro"), ("snakemake", "--cores", "1")], ids=["dvc", "snakemake"])
def test_runner_repairs_the_file_in_a_new_project(imitant, tmp_path, command):
    imitant("init", project := tmp_path / "project")
    stages = "sources: {cmd: echo 1 >> runs.txt; echo 1 > a, outs: [a]}, check: {cmd: cp a b, deps: [a], outs: [b]}"
    (project / "dvc.yaml").write_text(f"stages: {{{stages}}}")
    (project / "a").write_text("1\n")
    (project / "dvc.lock").write_text(content := FIRST_ENTRY + "  check:\n    cm")
    # A site directory with the startup hook, as an installation has.
    shutil.copy(ROOT / "imitant_lock_repair.pth", tmp_path)
    (tmp_path / "sitecustomize.py").write_text(f"import site; site.addsitedir({str(tmp_path)!r})")
    (cached_path := project / ".dvc/cache/files/md5/b0/26324c6904b2a9cb4b88d6d61c81d1").parent.mkdir(parents=True)
    cached_path.write_text("1\n")
    subprocess.run(command, cwd=project, env=os.environ | {"PYTHONPATH": str(tmp_path)}, check=True)
    assert set(load_yaml(project / "dvc.lock")["stages"]) == {"sources", "check"}
    assert (project / ".dvc/tmp/cut.lock").read_text() == content
    assert not (project / "runs.txt").exists()
