"""Each run's engine on the CPU, and its costs. A model is measured once, and only then is torch imported."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from gil_lightning.config import ObjectiveConfig, RunConfig
from gil_lightning.sweep.inputs import Shape
from gil_lightning.utils.errors import UserError
from gil_lightning.workers.cost import WEIGHT_COPIES, Cost, Work, check_memory


@dataclass(frozen=True)
class Verdict:
    """The fused engine's."""

    refusal: str | None
    is_faster: bool = False
    lanes: int = 1


@dataclass
class Measured:
    """What holds for a model, an objective and a shape of data, whatever the seed, N and optimiser."""

    run: RunConfig
    shape: Shape

    @cached_property
    def weights(self) -> int:
        from gil_lightning.workers.measure import count_weights

        return count_weights(self.run.model, self.shape.columns)

    @cached_property
    def work(self) -> Work:
        from gil_lightning.workers.measure import measure

        return measure(self.run, self.shape, self.weights)

    @cached_property
    def fused(self) -> Verdict:
        from gil_lightning.engines.fused import FusedEngine
        from gil_lightning.workers.measure import stand_in

        if refusal := FusedEngine.refusal(learner := stand_in(self.run, self.shape)):
            return Verdict(refusal)
        return Verdict(None, FusedEngine.is_faster(learner), FusedEngine.lanes(learner))

    @cached_property
    def packed_refusal(self) -> str | None:
        from gil_lightning.engines.packed import PackedEngine
        from gil_lightning.workers.measure import stand_in

        return PackedEngine.refusal(stand_in(self.run, self.shape))


class Estimates:
    def __init__(self, say: Callable[[str], None]) -> None:
        self.say = say
        self._measured: dict[str, Measured] = {}
        self._said: set[str] = set()

    def _of(self, run: RunConfig, shape: Shape) -> Measured:
        key = repr((run.model, run.objective, run.predict, run.context, bool(run.input_noise), shape))
        return self._measured.setdefault(key, Measured(run, shape))

    def least_bytes(self, run: RunConfig, shape: Shape) -> float:
        """What its model needs on any engine. Nothing of that size is allocated to find out."""
        if run.trains_network:
            return 4 * WEIGHT_COPIES * self._of(run, shape).weights
        if run.kind == "regression" or run.model.spec is None:
            return 0
        sizes = shape.columns, run.n_seq * shape.steps, shape.steps, run.n_eval
        return run.model.spec.load().bytes_needed(*sizes, **run.model.options)  # type: ignore[attr-defined]

    def on(self, engine: str, run: RunConfig, shape: Shape) -> Cost:
        if engine != "fused":
            return Cost(run, shape, engine, self._of(run, shape).work)
        # Compiled, a step costs the same whether its input is the truth or is fed back.
        work = self._of(replace(run, objective=ObjectiveConfig()), shape).work
        return Cost(run, shape, engine, work, self._of(run, shape).fused.lanes)

    def on_cpu(self, run: RunConfig, shape: Shape, available: float) -> Cost:
        """Refuses a named engine that cannot train the run, and a model too large to measure."""
        check_memory(run, shape, least := self.least_bytes(run, shape), available)
        if not run.trains_network:
            return Cost(run, shape, "torch" if run.kind == "regression" else "direct", stated_bytes=least)
        measured = self._of(run, shape)
        if run.engine == "packed" and measured.packed_refusal:
            self._refused(run, measured.packed_refusal)
        if run.engine not in ("auto", "fused"):
            return self.on(run.engine, run, shape)
        if run.accelerator == "gpu":  # it will never be on the CPU
            return self.on("torch", run, shape)
        if measured.fused.refusal:
            self._refused(run, measured.fused.refusal)
        return self.on("fused" if measured.fused.is_faster or run.engine == "fused" else "torch", run, shape)

    def on_gpu(self, cost: Cost) -> Cost | None:
        """None where the run is better left on the CPU."""
        run, shape = cost.run, cost.shape
        if run.engine == "torch":
            return cost
        if not (refusal := self._of(run, shape).packed_refusal):
            return self.on("packed", run, shape)
        if run.accelerator == "auto":
            return None
        self._refused(run, refusal)
        return cost

    def _refused(self, run: RunConfig, reason: str) -> None:
        model, because = f"model={run.model.name}", f"because {reason.rstrip('.')}."
        if run.engine != "auto":
            raise UserError(
                f"engine={run.engine} cannot train {model}, {because} Use engine=auto or engine=torch."
            )
        if (
            line := f"Warning: {model} trains on the torch engine, which is slower, {because}"
        ) not in self._said:
            self._said.add(line)
            self.say(line)
