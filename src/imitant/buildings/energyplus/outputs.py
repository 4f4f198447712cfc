"""The output variables and meters that a model has, and how an observed one is aggregated over time."""

import re
import tempfile
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from imitant.buildings.cache import recall, remember
from imitant.buildings.energyplus.edits import for_period, without_reports, write_model
from imitant.buildings.energyplus.idf import IdfSource, Model
from imitant.buildings.energyplus.installation import complaints, in_own_process, run_energyplus
from imitant.buildings.periods import Period
from imitant.core.errors import ImitantError

_ENTRY = re.compile(r"^(Zone|HVAC),(\w+),(.*) \[(.*)\]\s*$", re.MULTILINE)


@dataclass(frozen=True)
class Output:
    name: str
    unit: str
    is_summed: bool
    has_substeps: bool
    """Whether it is computed at every HVAC sub-step, of which the API returns only the last."""


def list_outputs(
    model: Model, source: IdfSource | None, weather: Path, period: Period, fingerprint: str, scratch: Path
) -> tuple[list[Output], list[Output]]:
    """Returns the variables and the meters. EnergyPlus lists them after a run, so one day is simulated and cached."""
    if (cached := recall("outputs", fingerprint)) is None:
        model = for_period(without_reports(model), (period[0], period[0]))
        model["OutputControl:Files"]["Files"] |= {"output_rdd": "Yes", "output_mdd": "Yes"}
        model["Output:VariableDictionary"] = {"List": {"key_field": "regular", "sort_option": "Name"}}
        with tempfile.TemporaryDirectory(dir=scratch) as name:
            directory = Path(name)
            if in_own_process(run_energyplus, "-w", weather, "-d", directory, write_model(model, source, directory)):
                raise ImitantError(f"EnergyPlus stopped on the model's first day. {complaints(directory)}")
            cached = {kind: bytearray((directory / f"eplusout.{kind}").read_bytes()) for kind in ("rdd", "mdd")}
        remember(cached, "outputs", fingerprint)
    variables, meters = (
        [
            Output(name, unit, aggregation != "Average", step == "HVAC")
            for step, aggregation, name, unit in _ENTRY.findall(bytes(cached[kind]).decode(errors="replace"))
        ]
        for kind in ("rdd", "mdd")
    )
    return variables, meters


class SubstepAccumulator:
    """A variable over the HVAC sub-steps since it was last read: their sum, or their mean weighted by duration."""

    def __init__(self, read: Callable[[], float], is_summed: bool) -> None:
        self.read, self.is_summed = read, is_summed
        self.total = self.hours = 0.0

    def add_substep(self, hours: float) -> None:
        self.total += self.read() * (1 if self.is_summed else hours)
        self.hours += hours

    def __call__(self) -> float:
        value = self.total / self.hours if self.hours and not self.is_summed else self.total
        self.total = self.hours = 0.0
        return value


def sum_recent_steps(read: Callable[[], float], step_count: int) -> Callable[[], float]:
    """Wraps `read`, which is called once in each time step, to return the sum of its last `step_count` values."""
    values: deque[float] = deque(maxlen=step_count)

    def read_sum() -> float:
        values.append(read())
        return sum(values)

    return read_sum
