"""One EnergyPlus run. The policy acts inside EnergyPlus's callback, so no step crosses a thread or a pipe.

Under the `cost` objective the first action comes before the first time step. Sinergym's comes after it, and its
last action has no step left to act on: the last observation and reward are repeated. Its benchmark keeps that.
"""

import math
import os
import time
from array import array
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

import numpy as np

from imitant.buildings.energyplus.exchange import WEATHER_RUN, Exchange
from imitant.buildings.energyplus.installation import load_api, new_state, run_energyplus
from imitant.buildings.energyplus.messages import Chunk, EpisodeSpec, Failure, Heartbeat, Request
from imitant.buildings.energyplus.outputs import SubstepAccumulator, sum_recent_steps
from imitant.buildings.energyplus.setup import Setup
from imitant.buildings.objective import Accounts
from imitant.buildings.programmes import OwnSchedules, Programme
from imitant.buildings.readings import Meters, Readings, zone_sensors
from imitant.core.errors import ImitantError
from imitant.core.trajectories import Ending, Trajectories
from imitant.policies.policy import Actor

SECONDS_BETWEEN_HEARTBEATS = 0.5
EXPLORING_NICENESS = 10
"""A dozen copies explore at once, and would otherwise crowd out the update that they all wait for."""


class EpisodeRun:
    def __init__(self, setup: Setup, spec: EpisodeSpec, connection: Connection) -> None:
        self.setup, self.spec, self.connection = setup, spec, connection
        self.description = description = setup.description
        self.api, self.state = load_api(), new_state()
        self.span, self.accounts = description.timetable.rows(spec.period), Accounts(description)
        self.lag = int(description.settings.is_benchmark)
        self.step: int = self.span.start
        """The time step that EnergyPlus simulates next."""
        self.next_action = self.step + self.lag
        self.reads: list[Callable[[], float]] = []
        self.accumulators: list[SubstepAccumulator] = []
        self.table = array("d")
        """The sensors' values, row after row, from the observation with which the present chunk begins."""
        self.width = len(description.observations.sensors)
        self.actions: list[np.ndarray] = []
        self.last_action, self.next_heartbeat = b"", 0.0
        self.values = [math.nan] * len(description.actions.channels)
        self.actor: Actor | None = None
        self._take_request()

    @property
    def steps_done(self) -> int:
        return int(self.step - self.span.start) // self.description.interval

    def run(self, folder: Path) -> NoReturn:
        if not self.request.deterministic:
            os.nice(EXPLORING_NICENESS)
        model, weather = self.setup.write_inputs(self.spec, folder, self.controls)
        observed = self.description.observations.sensors.values()
        self.setpoint_readers = self.setup.create_setpoint_readers(self.controls)
        setpoints = [reader.sensors for reader in self.setpoint_readers.values()]
        for group in (observed, *zone_sensors(self.description.zones), *setpoints):
            for names in (names for kind, *names in group if kind == "variable"):
                self.api.exchange.request_variable(self.state, *names)
        self.api.runtime.callback_after_new_environment_warmup_complete(self.state, partial(self._guard, self._begin))
        self.api.runtime.callback_end_zone_timestep_after_zone_reporting(
            self.state, partial(self._guard, self._after_step)
        )
        if any(output.has_substeps for output in self.setup.aggregated.values()):
            self.api.runtime.callback_end_system_timestep_after_hvac_reporting(
                self.state, partial(self._guard, self._accumulate_substep)
            )
        code = run_energyplus("-w", weather, "-d", folder, model, state=self.state)
        if code or self.step != self.span.stop:
            expected = self.description.steps_in(self.spec.period)
            self._fail(f"EnergyPlus stopped after {self.steps_done:,} of {expected:,} steps, with exit code {code}")
        if self.lag:
            self.table.extend(self.table[-len(self.reads) :])
        self._guard(partial(self._send_chunk, last=True))
        os._exit(0)

    def _take_request(self) -> None:
        self.request: Request = self.connection.recv()
        policy = self.request.policy
        self.controls = not isinstance(policy, OwnSchedules)
        self.programme = policy.actions if isinstance(policy, Programme) else None
        self.actor = Actor(policy, self.request.deterministic, after=self.actor)
        self.choose = self.actor.row_by_row()

    def _fail(self, reason: str, quotes_log: bool = True) -> NoReturn:
        try:
            self.connection.send(Failure(reason, quotes_log))
        finally:
            os._exit(1)

    def _guard(self, work: Callable[[], None], state: object = None) -> None:
        # ctypes would print an exception and let the simulation run on without a controller.
        try:
            work()
        except ImitantError as error:
            self._fail(str(error), quotes_log=False)
        except BaseException as error:
            self._fail(f"The controller failed after {len(self.actions):,} steps ({type(error).__name__}: {error})")

    def _begin(self) -> None:
        """Warming up has ended, for the weather run or for a design day that sizes the plant."""
        if self.reads or self.api.exchange.kind_of_sim(self.state) != WEATHER_RUN:
            return
        description, exchange = self.description, Exchange(self.api, self.state)
        self.meters = Meters(
            description.zones, description.generates, exchange.has_meter, self.setup.hot_water, self.setpoint_readers
        )
        columns, aggregated = description.observations.sensors, self.setup.aggregated
        observed = [("aggregated", *sensor) if name in aggregated else sensor for name, sensor in columns.items()]
        others = [sensor for sensor in self.meters.sensors if sensor not in observed]
        self.sensors = observed + others
        self.reads = [self._create_reader(name, exchange) for name in columns] + list(map(exchange.sensor, others))
        redirected = self.setup.redirected_actuators if self.controls else {}
        self.setters = [
            [exchange.setter(target) for one in channel.actuators for target in redirected.get(one, [one])]
            for channel in description.actions.channels
            if self.controls or description.settings.is_preset
        ]
        self.context = [partial(exchange.setter(actuator), value) for actuator, value in self.setup.context]
        if not self.lag:
            self._observe()

    def _create_reader(self, name: str, exchange: Exchange) -> Callable[[], float]:
        """Returns the function that reads the observation column `name` once in each time step."""
        read = exchange.sensor(self.description.observations.sensors[name])
        if not (output := self.setup.aggregated.get(name)):
            return read
        if output.has_substeps:
            self.accumulators.append(read := SubstepAccumulator(read, output.is_summed))
        return sum_recent_steps(read, self.description.interval) if output.is_summed else read

    def _accumulate_substep(self) -> None:
        for accumulator in self.accumulators:
            accumulator.add_substep(self.api.exchange.system_time_step(self.state))

    def _after_step(self) -> None:
        if (now := time.monotonic()) > self.next_heartbeat:
            self.next_heartbeat = now + SECONDS_BETWEEN_HEARTBEATS
            self.connection.send(Heartbeat(self.steps_done))
        if self.reads:
            self.step += 1
            self._observe()

    def _observe(self) -> None:
        row = [read() for read in self.reads]
        self.table.fromlist(row)
        if self.step != self.next_action or self.step == self.span.stop + self.lag:
            return
        if len(self.actions) == self.request.steps:
            self._send_chunk(last=False)
            self._take_request()
        self.next_action += self.description.interval
        if self.programme is None:
            action = self.choose(self.description.observations.row(self.step, row[: self.width]))
        else:
            action = self.programme[min(self.step, len(self.programme) - 1)]
        self.actions.append(action)
        if self.controls and self.last_action != (key := action.tobytes()):
            self.last_action = key
            self._set(action)
        while self.context:
            self.context.pop()()

    def _set(self, action: np.ndarray) -> None:
        """An actuator holds its value until it is given another."""
        values = self.setup.values(action)
        if math.isnan(sum(values)):
            raise ValueError(f"the policy chose {action}")
        for value, before, setters in zip(values, self.values, self.setters, strict=True):
            if value != before:
                for setter in setters:
                    setter(value)
        self.values = values

    def _send_chunk(self, last: bool) -> None:
        description, interval = self.description, self.description.interval
        table, actions = np.array(self.table).reshape(-1, len(self.reads)), np.array(self.actions)
        del self.table[: -len(self.reads)]
        self.actions = []
        start = self.next_action - len(actions) * interval - self.lag
        readings = Readings.from_table(table[:-1] if self.lag else table[1:], self.sensors, self.meters, start)
        sensed = table[::interval, : self.width]
        observations = description.observations.table(start + interval * np.arange(len(sensed)), sensed)
        if self.lag:
            rewards = self.setup.benchmark_rewards(sensed[1:])
        else:
            rewards = self.accounts.rewards(readings).reshape(-1, interval).sum(axis=1)
        if not self.controls:
            actions = self._own_actions(readings, actions)
        elif not description.settings.is_preset:
            self._require_obeyed(readings, actions)
        ending = Ending.TRUNCATED if last else Ending.CUT
        energy = {f"{name}_kwh": kwh.reshape(-1, interval).sum(axis=1) for name, kwh in readings.energy.items()}
        steps = Trajectories.segment(description.interface, observations, actions, rewards, ending, energy)
        self.connection.send(Chunk(steps, readings if self.spec.metered else None, last))

    def _own_actions(self, readings: Readings, scheduled: np.ndarray) -> np.ndarray:
        """What the thermostats really had, since an EMS program can overrule their schedules."""
        description, rows = self.description, readings.rows
        timetable = description.timetable
        heating = np.where(np.isfinite(timetable.heating[rows]), readings.heating, -np.inf)
        cooling = np.where(np.isfinite(timetable.cooling[rows]), readings.cooling, np.inf)
        others = {name: values[rows] for name, values in timetable.schedules.items()}
        values = description.actions.channel_values(heating, cooling, others)[self.lag :: description.interval]
        if np.isnan(values).any():
            return scheduled
        return np.concatenate([description.actions.nearest(values), scheduled[len(values) :]])

    def _require_obeyed(self, readings: Readings, actions: np.ndarray) -> None:
        description, rows = self.description, readings.rows
        timetable, sample = description.timetable, np.arange(0, len(actions), len(actions) // 100 + 1)
        asked, steps = np.array([self.setup.values(actions[n]) for n in sample]), sample * description.interval
        for channel, values in zip(description.actions.channels, asked.T, strict=True):
            side = "cooling" if channel.role == "cooling" else "heating"
            for zone in channel.zones:
                in_use = np.isfinite(getattr(timetable, side)[rows][steps, zone])
                ignored = np.abs(getattr(readings, side)[steps, zone] - values)[in_use] > 0.01
                if ignored.sum() > max(2, ignored.size / 2):
                    raise ImitantError(
                        f"The thermostat of {description.zones[zone].name} does not obey {channel.name}. Something in "
                        "the model overrules its set-point, such as a demand manager or a plugin."
                    )
