"""What is to be compiled, and the key under which its trace may be used again."""

import inspect
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gil_lightning.engines.base import flat
from gil_lightning.engines.fused.front import hidden_state
from gil_lightning.engines.fused.front.proxies import Untraceable
from gil_lightning.engines.fused.front.signature import Signature, signature
from gil_lightning.engines.operator_trace import OperatorTrace
from gil_lightning.engines.operators import copy_of
from gil_lightning.engines.sampling import HashedDraws
from gil_lightning.models.draws import Draws
from gil_lightning.models.predictor import Predictor
from gil_lightning.models.seeds import seeded
from gil_lightning.objectives.base import Batch, Objective

SAMPLED_STEPS = 2
ROUNDING = 1e-5
CELL_STEPS = 8  # within which a cell's state must settle
_known_operators: ContextVar[dict[object, str]] = ContextVar("known_operators")  # by signature


@contextmanager
def undisturbed() -> Iterator[None]:
    """Around work in which only the model's own code runs, so that what it reads need be looked at once."""
    before = _known_operators.set({})
    try:
        yield
    finally:
        _known_operators.reset(before)


class Task(NamedTuple):
    """A predictor to train by an objective or, without one, to generate with."""

    predictor: Predictor
    columns: int
    objective: Objective | None = None
    input_noise: float = 0.0

    def copy_of_model(self) -> Predictor:
        """A copy of the predictor, in the mode in which the task uses it."""
        return copy_of(self.predictor) if self.objective else copy_of(self.predictor).eval()

    def buffers(self) -> dict[str, Tensor]:
        """The float32 buffers and frozen weights that are saved with the model, and so differ by run."""
        model = self.predictor
        found: dict[str, Tensor] = {n: p for n, p in model.named_parameters() if not p.requires_grad}
        for name, buffer in model.named_buffers():
            path, _, own = name.rpartition(".")
            if own not in model.get_submodule(path)._non_persistent_buffers_set:
                found[name] = buffer
        usual = {name: x for name, x in found.items() if x.dtype == torch.float32 and x.numel()}
        return {name: x for name, x in usual.items() if name not in model.per_trajectory}

    def key(self, inputs: Collection[str] = ()) -> Any:
        """A key shared by tasks that differ only in the values of trained weights and the buffers `inputs`.

        The signature covers every step, but only the values that the code names. Foreign code may read
        others, from the environment or a file, and these show in the operators that it calls.
        """
        model, buffers = self.predictor, self.buffers()
        tensors = [*(p for p in model.parameters() if p.requires_grad), *(buffers[name] for name in inputs)]
        shapes = {id(x): tuple(x.shape) for x in tensors}
        own = map(model.get_parameter, model.per_trajectory)
        shapes |= {id(p): tuple(p.shape[1:]) for p in own if p.requires_grad}
        hooks = (
            torch.nn.modules.module._global_forward_pre_hooks,
            torch.nn.modules.module._global_forward_hooks,
        )
        found = signature([self, hooks], shapes)
        known = _known_operators.get({})
        if found.has_foreign_code and found.digest not in known:
            known[found.digest] = self._operators()
        return found.digest, known.get(found.digest)

    def outline(self) -> Signature:
        """A signature that is equal for models of the same code and settings, whatever their tensors hold."""
        return signature([self.predictor, type(self.objective), self.objective and self.objective.loss], None)

    @contextmanager
    def eagerly(self, steps: int, count: int = 2) -> Iterator[tuple[Predictor, Batch, Draws]]:
        """A copy of the model and a batch for it, while no random generator is disturbed."""
        with torch.inference_mode(False), seeded(0), hidden_state.no_python_randomness():
            (model := self.copy_of_model()).set_trajectories(count)
            batch = Batch(torch.rand(count, steps + 1, self.columns), torch.full((count,), steps))
            yield model, batch, Draws.of(0, 0, torch.arange(count))

    def _result(self, model: Predictor, batch: Batch, draws: Draws) -> Tensor:
        return self.objective(model, batch, draws) if self.objective else model(batch.points[:, 1:].clone())

    def _operators(self) -> str:
        """A digest of the operators and constants of a short run. The model's own tensors do not count."""
        try:
            with self.eagerly(SAMPLED_STEPS) as (model, batch, draws), torch.no_grad():
                own = [*model.parameters(), *model.buffers()]
                originals = [*self.predictor.parameters(), *self.predictor.buffers()]  # a closure reads these
                trace = OperatorTrace.of(lambda: [self._result(model, batch, draws)], own + originals)
                return trace.fingerprint(with_shapes=False)
        except Exception as error:  # the model's own, which tracing will report
            return type(error).__name__

    def refuse_custom_backward(self, steps: int) -> None:
        """Raises Untraceable if autograd's graph has an autograd.Function, whose backward no trace sees."""
        with self.eagerly(steps) as (model, batch, draws), torch.enable_grad():
            short = Batch(batch.points[:, : SAMPLED_STEPS + 1], batch.lengths.clamp(max=SAMPLED_STEPS))
            results = self._result(model, short, draws), model(batch.points[:, 1:].clone(), draws)
        waiting: list[Any] = [result.grad_fn for result in results]
        seen = set()
        while waiting:
            if (node := waiting.pop()) is None or node in seen:
                continue
            if isinstance(node, torch.autograd.function.BackwardCFunction):
                kind = node._forward_cls  # type: ignore[attr-defined]
                code = inspect.unwrap(kind.backward).__code__
                line = f"({Path(code.co_filename).name}, line {code.co_firstlineno})"
                raise Untraceable(f"uses {kind.__name__}, an autograd.Function with its own backward {line}")
            seen.add(node)
            waiting += [source for source, _ in node.next_functions]

    def ignores_length(self, short: int, long: int) -> bool:
        """Whether the first `short` predictions and their gradient stay the same in a `long` input."""
        with self.eagerly(long) as (model, batch, _), torch.enable_grad():
            weights, answers = [p for p in model.parameters() if p.requires_grad], []
            for p in weights:  # a path that starts at zero would hide
                p.data = p.data + 0.05 * torch.randn_like(p)
            for steps in (short, long):
                with HashedDraws(None):
                    y = model(batch.points[:, :steps].clone())[:, :short]
                answers.append([y, flat(torch.autograd.grad(y.sum(), weights, materialize_grads=True))])
        return all((a - b).norm() <= ROUNDING * a.norm() for a, b in zip(*answers, strict=True))

    def settles(self) -> bool:
        """Whether a cell's state soon holds nothing but fresh tensors, so that no later step can differ."""
        if self.predictor.has_forward or self.predictor.step_draws:
            return False
        with self.eagerly(1) as (model, _, _), torch.enable_grad():
            state, outlines = None, []
            for _ in range(CELL_STEPS):
                _, state = model.step(torch.ones(2, self.columns, requires_grad=True).clone(), state)
                outlines.append((signature(state, {}), hidden_state.snapshot(model)))
        return outlines[-1] == outlines[-2]
