"""The chaotic flows of the dysts catalogue (Gilpin, NeurIPS 2021), through that package."""

from difflib import get_close_matches
from functools import cache
from typing import Any

import numpy as np

from gil_lightning.data.settings import DystsConfig
from gil_lightning.data.system import System
from gil_lightning.utils import rules
from gil_lightning.utils.errors import UserError, installing

NUDGE = (
    1e-3  # of a coordinate's standard deviation, or of its value if that is less: populations stay positive
)
GAP_PERIODS, GAP_LYAPUNOV_TIMES = (10, 40), 5  # between one start and the next


@cache
def _flow(name: str, options: tuple[tuple[str, float], ...]) -> Any:
    try:
        from dysts import flows, systems
    except ImportError:
        raise UserError(f"data=dysts needs the dysts package: {installing('dysts')}.") from None
    known = systems.get_attractor_list("continuous_no_delay")
    for kind, words in (("delay", "an equation with a delay"), ("discrete", "a map")):
        if name not in known and name in systems.get_attractor_list(kind):
            raise UserError(f"data.system={name} is {words}, and only flows without a delay can be followed.")
    if name not in known:
        lower = {each.lower(): each for each in known}
        close = [lower[each] for each in get_close_matches(name.lower(), lower, 3, 0.0)]
        raise UserError(
            f"dysts has no system {name}. The closest of its {len(known)} are {', '.join(close)}."
        )
    state = np.random.get_state()  # which its constructors seed anew
    try:
        parameters = getattr(flows, name)().params
        for key, _ in options:
            if not np.isscalar(parameters.get(key)):
                usable = ", ".join(k for k in parameters if np.isscalar(parameters[k])) or "none"
                raise UserError(f"There is no setting data.{key}. The parameters of {name} are: {usable}.")
        return getattr(flows, name)(**dict(options))
    finally:
        np.random.set_state(state)


def of_dysts(config: DystsConfig) -> System:
    options = {key: rules.NUMBER.check(f"data.{key}", value) for key, value in config.options.items()}
    flow = _flow(config.system, tuple(options.items()))
    period, lyapunov_time = float(flow.period), 1 / float(flow.maximum_lyapunov_estimated)
    if config.timescale == "lyapunov" and not config.dt and lyapunov_time <= 0:
        raise UserError(f"dysts gives {config.system} no positive exponent. Use data.timescale=period.")
    dt = config.dt or (period if config.timescale == "period" else lyapunov_time) / config.points
    gap = period * np.clip(GAP_LYAPUNOV_TIMES * abs(lyapunov_time) / period, *GAP_PERIODS)
    fold = getattr(flow, "_postprocessing", None)  # how the catalogue bounds its angles and clocks

    def starts(rng: np.random.Generator, count: int, _: bool) -> np.ndarray:
        """Far apart along one path, which is nudged at each, so that no two trajectories overlap."""
        found = [np.array(flow.ic, float)]
        for _start in range(count + 1):
            nudged = found[-1] + NUDGE * np.minimum(flow.std, np.abs(found[-1])) * rng.normal(
                size=len(flow.ic)
            )
            with system.guarded():
                found.append(system.solve(nudged, np.linspace(0, gap * rng.uniform(1, 2), 200))[-1])
        return np.array(found[2:])

    span = config.steps * dt
    note = (
        f"{config.system}: a step is {dt:.3g}, so a trajectory spans {span / period:.3g} periods and "
        f"{span / lyapunov_time:.3g} Lyapunov times. The catalogue gives a period of {period:.3g}, "
        f"a Lyapunov time of {lyapunov_time:.3g} and an integration step of {flow.dt:.3g}"
    )
    system = System(
        f"data.system={config.system}",
        flow.rhs,
        len(flow.ic),
        dt,
        config.steps,
        starts,
        fold=fold and (lambda path: np.stack(fold(*np.ascontiguousarray(path.T)), 1)),
        accuracy=1e-9,
        advice="Or it is too abrupt for the solver. Choose another system"
        + (", or other parameters." if options else "."),
        notes=[note + (", all for its own parameters." if options else ".")],
    )
    return system
