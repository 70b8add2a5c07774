"""An equation that is ready to be followed."""

import inspect
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gil_lightning.data import drives
from gil_lightning.data.settings import FlowConfig
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.user_code import blamed_on, find

TIME = ("t", "time")
# Where all is calm, a solver takes long steps, and would pass over a pulse in a user's equation.
SUBSTEPS, SUBSTEPS_WITH_TIME = 8, 32  # the least that it takes between two points


@dataclass(frozen=True)
class System:
    label: str
    slope: Callable[..., Any]  # (state, t, *driven inputs) to d state / dt
    dim: int
    dt: float
    steps: int
    starts: Callable[..., np.ndarray]  # (rng, count, held_out) to [count, dim]; more only adds rows
    inputs: tuple[str, ...] = ()
    signals: Callable[[np.ndarray, np.random.Generator], np.ndarray] | None = None  # [time, input]
    driven: tuple[int, ...] = ()  # the inputs that `slope` takes
    fold: Callable[[np.ndarray], np.ndarray] | None = None  # from states to the points that are shown
    transient: float = 0.0  # the time for which a start is followed, without input, before its path begins
    accuracy: float = 1e-11
    longest_step: float = 0.0  # of the solver; 0 leaves it free
    advice: str = "Change its parameters, or use a smaller data.box, data.dt or data.steps."
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """For running the equation: its errors become messages, and `solve` reports what goes wrong."""
        from scipy.integrate import ODEintWarning  # it takes long to import

        with blamed_on(self.label), warnings.catch_warnings():
            warnings.simplefilter("ignore", ODEintWarning)
            warnings.simplefilter("ignore", RuntimeWarning)
            yield

    def follow(self, start: np.ndarray, steps: int, rng: np.random.Generator) -> np.ndarray:
        """The path from `start`, [steps + 1, dim + inputs], with inputs drawn from `rng`."""
        with self.guarded():
            times = np.arange(steps + 1) * self.dt
            if self.transient:
                before = np.linspace(-self.transient, 0, math.ceil(self.transient / self.dt) + 1)
                start = self.solve(start, before, *[0.0] * len(self.driven))[-1]
            inputs = self.signals(times, rng) if self.signals else np.empty((steps + 1, 0))
        return np.c_[self.driven_by(inputs, start), inputs]

    def driven_by(self, inputs: np.ndarray, start: np.ndarray, first: int = 0) -> np.ndarray:
        """A state for each row of `inputs`, from step `first` on. An input is held until the next point."""
        steps, held = len(inputs) - 1, inputs[:, list(self.driven)].tolist()
        times = (first + np.arange(steps + 1)) * self.dt
        with self.guarded():
            if (shape := np.shape(self.slope(start.copy(), times[0], *held[0]))) != start.shape:
                raise UserError(
                    f"{self.label}: its function returns shape {shape}, and data.box has "
                    f"{self.dim} coordinates. Return one derivative for each."
                )
            path = np.tile(start, (steps + 1, 1))
            for i in range(0, steps, stride := 1 if self.driven else steps):
                path[i : i + stride + 1] = self.solve(path[i], times[i : i + stride + 1], *held[i])
        return path

    def solve(self, state: np.ndarray, times: np.ndarray, *held: float) -> np.ndarray:
        from scipy.integrate import odeint

        limits = {"rtol": self.accuracy, "atol": self.accuracy, "mxstep": 20_000, "hmax": self.longest_step}
        path, info = odeint(self.slope, state, times, held, full_output=True, **limits)
        if info["message"] != "Integration successful." or not np.abs(path).max() < 1e15:
            raise UserError(f"{self.label} blows up from the start {state.round(2).tolist()}. {self.advice}")
        return path


def of_flow(flow: FlowConfig) -> System:
    label, inputs = f"data={flow.name}", flow.inputs or ()
    function, options = find("data._target_", flow.function), flow.options
    driven = [name for name in inputs if name not in TIME]
    with blamed_on(label):
        if inspect.isclass(function):
            function, options = function(**options), {}
        takes = _parameters(function)
    time = next((n for n in TIME if n in takes and n not in options and (takes[n] or n in inputs)), None)
    time_first = time is not None and time == next(iter(takes))  # as solve_ivp has it

    def slope(state: np.ndarray, t: float, *held: float) -> Any:
        given = dict(zip(driven, held, strict=True)) | options
        if time_first:
            return function(t, state, **given)
        return function(state, **given, **({time: t} if time else {}))

    def plain(state: np.ndarray, _: float) -> Any:
        return function(state, **options)

    def starts(rng: np.random.Generator, count: int, held_out: bool) -> np.ndarray:
        low, high = np.array(flow.box).T
        if not held_out:
            return rng.uniform(low, high, (count, len(low)))
        offsets = rng.uniform(-1, 1, (count, len(low)))
        if flow.eval_box > 1:  # from inside the box to the shell around it
            reach = np.abs(offsets).max(1, keepdims=True)
            offsets *= (1 + (flow.eval_box - 1) * reach) / reach
        return (low + high) / 2 + offsets * (high - low) / 2

    def signals(times: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        drive = getattr(drives, flow.drive) if "." not in flow.drive else find("data.drive", flow.drive)
        found = [
            times if n in TIME else drive(times, rng, flow.drive_size, flow.drive_period) for n in inputs
        ]
        if any(np.shape(signal) != times.shape or not np.isfinite(signal).all() for signal in found):
            raise UserError(f"data.drive={flow.drive} must return one finite number for each time.")
        return np.stack(found, 1)

    if clash := [name for name in driven if name in options or driven.count(name) > 1]:
        raise UserError(
            f"{label} gives {clash[0]} twice. An input is named once, and has no value of its own."
        )
    unseen = f"{label} depends on time, which no model is shown. To show it, use data.inputs=[{time}]."
    return System(
        label,
        slope if time or driven else plain,
        len(flow.box),
        flow.dt,
        flow.steps,
        starts,
        inputs,
        signals if inputs else None,
        tuple(inputs.index(name) for name in driven),
        transient=flow.transient,
        longest_step=0.0 if flow.is_built_in else flow.dt / (SUBSTEPS_WITH_TIME if time else SUBSTEPS),
        warnings=[unseen] if time and not {*TIME} & {*inputs} else [],
    )


def _parameters(function: Callable[..., Any]) -> dict[str, bool]:
    """The name of each of a function's parameters, and whether it must be given."""
    try:
        return {name: p.default is p.empty for name, p in inspect.signature(function).parameters.items()}
    except ValueError:  # compiled code may not say
        return {}
