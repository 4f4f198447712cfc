"""Every command at its usual size and at ten times that, on tasks that no setting was tuned on."""

import os
import subprocess
import time

ACROBOT, CLIFF = "--env Acrobot-v1", "--env CliffWalking-v1"
# In order, since later commands read what earlier ones wrote. {n} is the size and {x} the factor.
COMMANDS = {
    "ppo, steps": (100_000, f"train ppo {ACROBOT} --set steps={{n}} --out ppo{{x}}.safetensors"),
    "dqn, steps": (10_000, f"train dqn {ACROBOT} --set steps={{n}} --out dqn.safetensors"),
    "record, episodes": (200, f"record ppo10.safetensors {ACROBOT} --episodes {{n}} --out demos{{x}}"),
    "inspect, episodes": (200, f"inspect demos{{x}} {ACROBOT}"),
    "export, episodes": (200, f"export demos{{x}} {ACROBOT} --out minari{{x}}"),
    "bc, episodes": (200, f"train bc {ACROBOT} --demos demos{{x}} --out bc.safetensors"),
    "gail, episodes": (200, f"train gail {ACROBOT} --demos demos{{x}} --set steps=40000 --out gail.safetensors"),
    "gail, steps": (40_000, f"train gail {ACROBOT} --demos demos1 --set steps={{n}} --out gail.safetensors"),
    "diffuser, episodes": (
        200,
        f"train diffuser {ACROBOT} --demos demos{{x}} --set updates=200 --set constraints.observation_4=[null,3] "
        "--out diffuser.safetensors",
    ),
    "hql, real tables": (2500, f"train hql {CLIFF} --set q_tables.episodes={{n}} --set q_tables.keep={{n}} --out hql"),
    "evaluate, episodes": (100, f"evaluate gail.safetensors {ACROBOT} --episodes {{n}}"),
    "evaluate a diffuser, episodes": (10, f"evaluate diffuser.safetensors {ACROBOT} --episodes {{n}}"),
}


def timed(arguments: list[str], folder: str = ".") -> dict[str, float]:
    """The whole wait, imports included."""
    started = time.perf_counter()
    subprocess.run(arguments, cwd=folder, check=True)
    return {"seconds": time.perf_counter() - started, "processor_seconds": sum(os.times()[2:4])}


def command(folder: str, name: str, factor: int) -> dict[str, float]:
    size, arguments = COMMANDS[name]
    return {"size": size * factor} | timed(["imitant", *arguments.format(n=size * factor, x=factor).split()], folder)
