"""What the tests of the compiler share."""

import copy

import pytest
import torch
from helpers import random_walks

from gil_lightning.engines.base import Learner
from gil_lightning.engines.fused import FusedEngine
from gil_lightning.models.predictor import Predictor
from gil_lightning.objectives.base import Batch

CPU = torch.device("cpu")


def perturbed(learner):
    """Away from the zeros and ones that would hide a mistake."""
    generator = torch.Generator().manual_seed(0)
    for p in learner.parameters.values():
        p.data += 0.1 * torch.randn(p.shape, generator=generator)
    return learner


def learner_for(kind, lengths=(19, 4, 31), dim=2, **settings):
    torch.manual_seed(0)
    return perturbed(Learner(Predictor(kind(dim), dim), Batch.of(random_walks(lengths, dim)), **settings))


def compiled_gradient(engine):
    return engine.lane_groups[0].gradients([engine.learners[0].read()[0]])[0]


def assert_gradients_match(learner, tolerance=2e-5):
    """With float64 autograd, parameter by parameter."""
    exact, engine = copy.deepcopy(learner), FusedEngine([learner], CPU)
    engine.advance(2)  # so that every buffer holds leftovers
    loss, gradient = compiled_gradient(engine)
    exact.write(learner.read(), learner.step)
    exact.predictor._apply(
        lambda x: x.cdouble() if x.is_complex() else x.double() if x.is_floating_point() else x
    )
    torch.set_default_dtype(torch.float64)
    try:
        want = exact.loss()
    finally:
        torch.set_default_dtype(torch.float32)
    assert loss == pytest.approx(want.item(), rel=tolerance)
    wanted = torch.autograd.grad(want, [*exact.parameters.values()], materialize_grads=True)
    wanted = [torch.view_as_real(g.resolve_conj()) if g.is_complex() else g for g in wanted]
    floor = 0.05 * max(g.abs().max() for g in wanted)  # a gradient that should be zero is all rounding
    for name, got, g in zip(
        exact.parameters, gradient.split([g.numel() for g in wanted]), wanted, strict=True
    ):
        assert (got - g.flatten()).abs().max() <= tolerance * (g.abs().max() + floor), name
