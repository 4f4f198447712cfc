"""Stages that the user adds to dvc.yaml, and the environment in which stages run."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from imitant.core.digests import digest
from imitant.pipeline.ownership import is_ours, protect_and_tidy
from tests.projects import ROOT

STAGES = r"""
stages:
  generate: {cmd: echo generated > inputs/generated.txt, outs: [inputs/generated.txt]}
  sources: {cmd: cp inputs/generated.txt sources.txt, deps: [inputs], outs: [sources.txt]}
  check: {cmd: echo valid > check.txt, deps: [sources.txt], outs: [check.txt]}
  all: {wdir: my analysis, cmd: echo $DVC_STAGE > wdir.txt, outs: [wdir.txt]}
  a-list: {cmd: [cd inputs, echo 1 > list.txt, "false | true", echo 2$UNSET >> list.txt], outs: [list.txt]}
  a_list: {cmd: "false; echo 3 > line.txt", outs: [line.txt]}
  failing_line: {cmd: "false\necho 4 > failed.txt\n", outs: [failed.txt]}
  failing_item: {cmd: [exit 3, echo 5 > failed_item.txt], outs: [failed_item.txt]}
"""


def create_project(directory):
    for name in ("inputs", "my analysis", "nested", ".dvc"):
        (directory / name).mkdir(parents=True)
    for name in ("Snakefile", ".dvc/config"):
        shutil.copy(ROOT / name, directory / name)
    shutil.copytree(ROOT / "profiles", directory / "profiles")
    (directory / "dvc.yaml").write_text(STAGES)
    (directory / "nested/dvc.yaml").write_text(
        "stages: {copy: {cmd: cp ../list.txt copy.txt, deps: [../list.txt], outs: [copy.txt]}}"
    )
    subprocess.run(["git", "init", "--quiet"], cwd=directory, check=True)
    return directory


def run_command(directory, *command):
    return subprocess.run(command, cwd=directory, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def read_results(directory):
    outputs = {str(path.relative_to(directory)): path.read_text() for path in directory.glob("**/*.txt")}
    return outputs, [YAML(typ="safe").load(directory / name) for name in ("dvc.lock", "nested/dvc.lock")]


def test_snakemake_gives_the_outputs_and_lock_files_of_dvc(tmp_path):
    expected, actual = create_project(tmp_path / "dvc"), create_project(tmp_path / "snakemake")
    assert run_command(expected, "dvc", "repro", "--all-pipelines", "--keep-going").returncode
    result = run_command(actual, "snakemake", "--cores", "2")
    assert result.returncode
    assert "error: see logs/failing_line.log" in result.stdout
    assert read_results(actual) == read_results(expected)
    assert read_results(actual)[0] == {
        "inputs/generated.txt": "generated\n",
        "sources.txt": "generated\n",
        "check.txt": "valid\n",
        "my analysis/wdir.txt": "all\n",
        "list.txt": "1\n2\n",
        "nested/copy.txt": "1\n2\n",
        "line.txt": "3\n",
    }

    (actual / "logs/failing_line.log").write_text("my notes")
    assert "would replace logs/failing_line.log" in run_command(actual, "snakemake", "--cores", "2").stdout
    assert (actual / "logs/failing_line.log").read_text() == "my notes"


def test_output_of_a_user_script_in_stages_is_never_removed(tmp_path, monkeypatch):
    monkeypatch.chdir(create_project(tmp_path))
    Path("reports").mkdir()
    (output := Path("reports/mine.csv")).write_text("mine")
    entry = {"cmd": "python stages/mine.py", "outs": [{"path": str(output), "hash": "md5", "md5": digest(output)}]}
    YAML(typ="safe").dump({"schema": "2.0", "stages": {"removed_stage": entry}}, Path("dvc.lock"))
    protect_and_tidy(study=None)
    assert output.exists()
    assert not is_ours(output)


@pytest.mark.parametrize("user_paths", [[], ["/my library", "/other"]])
def test_stage_keeps_the_user_pythonpath(user_paths):
    python = YAML(typ="safe").load(ROOT / "dvc.yaml")["vars"][0]["python"]
    variables = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "PYTHONPATH": ":".join(user_paths)}
    command = f"{python} -c 'import sys; print(*sys.path, sep=chr(10))'"
    paths = subprocess.check_output(command, shell=True, cwd=ROOT, env=variables, text=True).splitlines()
    assert paths[1 : 3 + len(user_paths)] == [str(ROOT / "src"), *user_paths, str(ROOT / "inputs")]
