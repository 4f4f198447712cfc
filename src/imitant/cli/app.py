"""The commands' arguments. Their work is imported only when they run, which keeps `--help` quick."""

import atexit
import ctypes
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

from imitant.cli.repeated_options import StrictGroup
from imitant.core.program import program
from imitant.core.user_files import INPUTS
from imitant.tasks import is_model_file
from imitant.training.catalogue import method_names

app = typer.Typer(
    cls=StrictGroup,
    help="Learn a control policy from demonstrations, and show how good it is.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_POLICY_HELP = (
    "A policy file, random, zero or constant:N; on a building, schedule, timeclock or rule. Also "
    "python:MODULE:FUNCTION and sb3:ALGORITHM:FILE, which run your code."
)
_ENV_HELP = "A Gymnasium or Sinergym id, module:Id, an EnergyPlus model (IDF or epJSON), or a fitted building."
Env = Annotated[str, typer.Option(metavar="ID", help=_ENV_HELP)]
MaybeEnv = Annotated[str | None, typer.Option("--env", metavar="ID", help=_ENV_HELP)]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="The random seed.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else, on standard output.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="A setting, as in params.yaml; repeatable. A method's are bare, the others start with env., demos., "
        "q_tables. or evaluation.",
    ),
]


@contextmanager
def _work(module: str) -> Iterator[Any]:
    """Load a command's module. What environments and libraries print goes to standard error meanwhile."""
    sys.path += [str(INPUTS.absolute()), str(Path.cwd())]
    sys.stdout.flush()
    terminal = os.dup(1)
    os.dup2(2, 1)  # for compiled code, and for the programs that an environment starts
    try:
        with program(), redirect_stdout(sys.stderr):
            yield import_module(f"imitant.cli.{module}")
    finally:
        ctypes.CDLL(None).fflush(None)
        sys.stdout.flush()
        os.dup2(terminal, 1)
        os.close(terminal)


def _show(result: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(result), flush=True)
        atexit.register(os.dup2, 2, 1)  # An environment may still print as the program ends.
        return
    for key, value in result.items():
        if key.endswith("_interval"):
            value = " to ".join(str(_rounded(edge)) for edge in value)
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict):
                item = (
                    "{code}: {message}".format(**item)
                    if "code" in item
                    else ", ".join(f"{k} {_rounded(v)}" for k, v in item.items() if v is not None)
                )
            gap = "\n" if key.startswith("proposed_") else " "
            print(f"{key}:{gap}{_rounded(item)}")


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return "({})".format(", ".join(f"{key} {_rounded(item)}" for key, item in value.items()))
    return round(value, 4) if isinstance(value, float) else value


@app.command()
def train(
    method: Annotated[
        str,
        typer.Argument(
            metavar="METHOD",
            help=f"One of {', '.join(method_names())}.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The policy file to write.")],
    env: MaybeEnv = None,
    demos: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Demonstrations; repeatable. For hql, a Q-table dataset.")
    ] = None,
    seed: Seed = 0,
    log: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Evaluate periodically, and write the log and TensorBoard curves here."),
    ] = None,
    assignments: Assignments = None,
) -> None:
    """Train a policy."""
    with _work("train") as command:
        command.run(method, out, env, demos, seed, log, assignments)


@app.command()
def record(
    policy: Annotated[str, typer.Argument(metavar="POLICY", help=_POLICY_HELP)],
    env: Env,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the CSV files.")],
    episodes: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="By default 50, or one on a building.")
    ] = None,
    seed: Seed = 0,
    assignments: Assignments = None,
) -> None:
    """Record a policy's episodes as demonstrations."""
    with _work("record") as command:
        command.run_record(policy, env, out, episodes, seed, assignments)


@app.command()
def evaluate(
    policies: Annotated[list[str], typer.Argument(metavar="POLICY...", help=_POLICY_HELP)],
    env: MaybeEnv = None,
    demos: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Repeatable. Compare its actions with the held-out part of this log."),
    ] = None,
    episodes: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="By default 100, or one on a building.")
    ] = None,
    seed: Seed = 0,
    video: Annotated[Path | None, typer.Option(metavar="FILE", help="Film the first episode, as .mp4 or .gif.")] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also score the controls, and write the report as a PDF.")
    ] = None,
    as_json: Json = False,
    assignments: Assignments = None,
) -> None:
    """Score one or more policies on the real task, or against a log."""
    with _work("evaluate") as command:
        result = command.run_evaluate(policies, env, demos, episodes, seed, video, report, assignments)
    if as_json or len(set(policies)) == 1:
        _show(result, as_json)
    else:
        for name, figures in result.items():
            _show({"policy": name} | figures, as_json=False)


@app.command()
def inspect(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="Demonstrations in any format, or an EnergyPlus model.")],
    env: MaybeEnv = None,
    as_json: Json = False,
    assignments: Assignments = None,
) -> None:
    """Summarise demonstrations, and say if they are not what they seem. Or list what a model offers."""
    with _work("model" if is_model_file(path) else "data") as command:
        result = command.run_inspect(path, env, assignments)
    _show(result, as_json)


@app.command()
def fit(
    demos: Annotated[Path, typer.Option(metavar="LOG", help="A building's log, whose columns have roles.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The fitted building to write, as .safetensors.")],
    seed: Seed = 0,
    as_json: Json = False,
    assignments: Assignments = None,
) -> None:
    """Fit a building to its log. The file is then valid as --env, or as a task's id."""
    with _work("fit") as command:
        result = command.run(demos, out, seed, assignments)
    _show(result, as_json)


@app.command()
def export(
    source: Annotated[Path, typer.Argument(metavar="PATH", help="A policy file, or demonstrations.")],
    out: Annotated[Path, typer.Option(metavar="PATH", help="A policy's .onnx file, a table's .csv, or a new folder.")],
    env: MaybeEnv = None,
    assignments: Assignments = None,
) -> None:
    """Write a policy as ONNX with a data sheet or as a CSV table, or demonstrations as a Minari dataset."""
    with _work(
        "export" if {".onnx", ".csv"} & {*out.suffixes} or source.suffix == ".safetensors" else "data"
    ) as command:
        command.run_export(source, out, env, assignments)


@app.command()
def compare(
    experiments: Annotated[
        list[str],
        typer.Argument(metavar="EXP...", help="Experiments, git revisions or `workspace`. The first is the baseline."),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The PDF to write.")] = Path("reports/comparison.pdf"),
) -> None:
    """Compare experiments in one PDF. A single one is compared with the workspace."""
    with _work("compare") as command:
        command.run(experiments, out)


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    refresh: Annotated[
        bool, typer.Option("--refresh", help="DIR is a project: renew its pipeline files, after an upgrade.")
    ] = False,
) -> None:
    """Make a project with the whole pipeline, for the installed imitant."""
    with _work("init") as command:
        (command.refresh if refresh else command.create)(folder)


@app.command()
def doctor() -> None:
    """Check EnergyPlus, the GPU and the optional parts."""
    with _work("doctor") as command:
        found, healthy = command.run()
    _show(found, as_json=False)
    raise typer.Exit(0 if healthy else 1)
