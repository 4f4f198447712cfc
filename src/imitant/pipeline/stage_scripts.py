"""A DVC stage as a shell script that runs it as `dvc repro` does, and the log that the script writes."""

import os
import shlex
from pathlib import Path
from typing import Any

from imitant.core.errors import ImitantError

LOG_HEADER = "# Stage log written by imitant. The next run replaces it."
RESTORED_MESSAGE = "Restored from the run cache."


def get_commands(stage: Any) -> list[str]:
    """The items of a list `cmd`, or the lines of a string."""
    from dvc.stage.run import _enforce_cmd_list

    return list(_enforce_cmd_list(stage.cmd)) if stage.cmd else []


def build_script(stage: Any) -> str:
    """Each command gets a new instance of the user's shell in `wdir`, and the first that fails ends the stage."""
    from dvc.env import DVC_ROOT, DVC_STAGE
    from dvc.stage.run import _make_cmd, get_executable

    variables = {DVC_ROOT: os.environ.get(DVC_ROOT, stage.repo.root_dir), DVC_STAGE: stage.addressing}
    lines = ["set -e", shlex.join(["echo", LOG_HEADER]), shlex.join(["cd", stage.wdir])]
    lines += [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    for command in get_commands(stage):
        lines += [shlex.join(["echo", f"> {command}"]), shlex.join(_make_cmd(get_executable(), command))]
    return "\n".join(lines)


def require_replaceable_log(stage: Any, path: Path) -> None:
    """Snakemake deletes `path` before the stage runs, so refuse any file there that is not the stage's log."""
    if not path.is_file():
        return
    with path.open(errors="replace") as file:
        first_line = file.readline().rstrip("\n")
    # Logs without the header start with the stage's command, or hold only the message of a restored stage.
    commands = [command.partition("\n")[0] for command in get_commands(stage)[:1]]
    commands += [command.replace("sh stages/python.sh", "env PYTHONPATH=src:inputs python") for command in commands]
    if path.stat().st_size and first_line not in (LOG_HEADER, RESTORED_MESSAGE, *(f"> {text}" for text in commands)):
        raise ImitantError(
            f"The log of stage {stage.addressing} would replace {path}, which imitant did not write. Move it."
        )
