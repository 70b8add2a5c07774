"""Each run's engine on the CPU, and its costs. A model is measured once, and only then is torch imported."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from gil_lightning.config import ObjectiveConfig, RunConfig
from gil_lightning.utils.errors import UserError
from gil_lightning.workers.cost import WEIGHT_COPIES, Cost, Work, as_trained, check_memory, is_fitted
from gil_lightning.workers.inputs import Shape

YEAR_SECONDS = 365 * 24 * 3600


@dataclass(frozen=True)
class Verdict:
    """Whether the fused engine can train a run, and whether it should."""

    refusal: str | None
    is_faster: bool = False
    lanes: int = 1


@dataclass
class Measured:
    """The measurements of a model and an objective on a shape of data. The seed and N play no part."""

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


def _engine(run: RunConfig) -> str:
    return "auto" if is_fitted(run) and run.engine == "packed" else run.engine


class Estimates:
    def __init__(self, say: Callable[[str], None]) -> None:
        self.say = say
        self._measured: dict[str, Measured] = {}

    def _of(self, run: RunConfig, shape: Shape) -> Measured:
        training = run.objective, run.recipe, getattr(run, "loss", None), run.predict, bool(run.input_noise)
        return self._measured.setdefault(
            repr((run.model, training, run.context, shape)), Measured(run, shape)
        )

    def _fused(self, run: RunConfig, shape: Shape) -> Verdict:
        """Whether `fused` suits the run. Of the many lengths in a search, one in each octave is traced."""
        steps = max(run.warm_up, 1 << shape.steps.bit_length() - 1) if run.n_points else shape.steps
        return self._of(run, replace(shape, steps=steps)).fused

    def least_bytes(self, run: RunConfig, shape: Shape) -> float:
        """The memory that its model needs on any engine. Nothing of that size is allocated to find out."""
        if run.trains_network:
            return 4 * WEIGHT_COPIES * self._of(run, shape).weights
        if run.kind == "regression" or run.model.spec is None:
            return 0
        sizes = shape.columns, shape.points, shape.scored_steps, run.n_eval
        return run.model.spec.load().bytes_needed(*sizes, **run.model.options)  # type: ignore[attr-defined]

    def on(self, engine: str, run: RunConfig, shape: Shape) -> Cost:
        """The run's cost on this engine."""
        if engine != "fused":
            return Cost(run, shape, engine, self._of(run, shape).work)
        return replace(self._compiled(run, shape), lanes=self._fused(run, shape).lanes)

    def _compiled(self, run: RunConfig, shape: Shape) -> Cost:
        """Its cost if compiled, where a step costs the same whether its input is the truth or is fed back."""
        return Cost(run, shape, "fused", self._of(replace(run, objective=ObjectiveConfig()), shape).work)

    def on_cpu(self, run: RunConfig, shape: Shape, available: float) -> Cost:
        """Its cost on the best engine. Refuses a named engine that cannot train it, and too large a model."""
        shape, engine = as_trained(run, shape), _engine(run)
        check_memory(run, shape, least := self.least_bytes(run, shape), available)
        if not run.trains_network:
            return Cost(run, shape, "torch" if run.kind == "regression" else "direct", stated_bytes=least)
        if run.accelerator != "gpu" and self._compiled(run, shape).seconds > YEAR_SECONDS:
            raise UserError(
                f"A run of model={run.model.name} would take over a year on a core: "
                "lower data.steps, epochs, the amount of data or the model's size."
            )
        if engine == "packed" and (refusal := self._of(run, shape).packed_refusal):
            self._refused(run, refusal)
        if engine not in ("auto", "fused"):
            return self.on(engine, run, shape)
        if run.accelerator == "gpu" and not is_fitted(run):  # it will never be on the CPU
            return self.on("torch", run, shape)
        if (fused := self._fused(run, shape)).refusal:
            self._refused(run, fused.refusal)
        return self.on("fused" if fused.is_faster or engine == "fused" else "torch", run, shape)

    def on_gpu(self, cost: Cost) -> Cost | None:
        """The run's cost on a GPU, or None where it is better left on the CPU."""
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
        if _engine(run) != "auto":
            raise UserError(
                f"engine={run.engine} cannot train {model}, {because} Use engine=auto or engine=torch."
            )
        self.say(f"Warning: {model} trains on the torch engine, which is slower, {because}")
