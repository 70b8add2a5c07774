"""The optimiser and the objectives: against PyTorch's own, and from engine to engine."""

import copy

import numpy as np
import pytest
import torch
from helpers import learner_of, make_run, random_walks

from gil_lightning.engines.choice import engine_class

CPU, STEPS = torch.device("cpu"), 30
RECIPES = [
    {"schedule": "cosine"},
    {"weight_decay": 2.0},
    {"clip": 0.05, "eps": 1e-3},
    {"beta1": 0.5},
    {"beta2": 0.8},
    {"eps": 0.01},
    {"beta1": 0, "beta2": 0.9, "eps": 1e-4, "schedule": "cosine", "weight_decay": 0.5, "clip": 0.5},
]


def learner(kind="rnn", lengths=(9, 4, 7), inputs=0, **settings):
    return learner_of(
        make_run(kind, lr=0.01, epochs=STEPS, **settings), random_walks(lengths, 2 + inputs), inputs
    )


def by_hand(own):
    plan, parameters = own.plan, list(own.predictor.parameters())
    adam = torch.optim.AdamW(parameters, plan.lr, (plan.beta1, plan.beta2), plan.eps, plan.weight_decay)
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(adam, STEPS if plan.schedule == "cosine" else 10**12)
    for _ in range(STEPS):
        adam.zero_grad()
        own.loss().backward()
        torch.nn.utils.clip_grad_norm_(parameters, plan.clip or np.inf)
        adam.step()
        cosine.step()
    return own.read()[0]


@pytest.mark.parametrize("engine", ["torch", "fused", "packed"])
@pytest.mark.parametrize("settings", RECIPES, ids=str)
@pytest.mark.slow
def test_every_engine_follows_the_recipe(engine, settings):
    ours, want = learner(**settings), by_hand(learner(**settings))
    started = engine_class(engine)([ours], CPU)
    started.advance(7)
    started.advance(STEPS + 5)
    assert ours.step == STEPS and (want - by_hand(learner())).abs().max() > 0.01
    torch.testing.assert_close(ours.read()[0], want, atol=2e-5, rtol=0)


def rollout(**options):
    return {"objective": {"kind": "rollout", **options}}


@pytest.mark.parametrize("kind", ["gru", "transformer"])
@pytest.mark.parametrize("options", [{"forcing": 1}, {"forcing": 0, "horizon": 1}])
def test_full_forcing_is_the_next_step_loss(kind, options):
    settings = {
        "input_noise": 0.1,
        "context": 2,
        "model": {"p_drop": 0.2, "p_mask": 0.2} if kind != "gru" else {},
    }
    want = learner(kind, inputs=1, **settings).loss().item()
    assert learner(kind, inputs=1, **settings, **rollout(**options)).loss().item() == pytest.approx(
        want, rel=1e-5
    )


@pytest.mark.parametrize("context", [1, 3])
def test_no_forcing_is_the_error_of_the_generated_path(context):
    own = learner("lstm", (9, 9), 1, context=context, predict="change", **rollout(forcing=0))
    errors = own.predictor.generate(own.batch.points, context) - own.batch.points[..., :2]
    assert own.loss().item() == pytest.approx(errors[:, context:].square().mean().item(), rel=1e-5)


def test_forcing_and_the_horizon_by_hand():
    own = learner("mlp", (7,), **rollout(forcing=0.25, horizon=3))
    true, errors = own.batch.points[0], []
    for t in range(7):
        fed = true[t] if t % 3 == 0 else 0.25 * true[t] + 0.75 * (true[t] + errors[-1])
        errors.append(own.predictor.network(fed) - true[t + 1])
    assert own.loss().item() == pytest.approx(torch.stack(errors).square().mean().item(), rel=1e-5)


def test_padding_cannot_blow_up_a_rollout():
    own = learner("mlp", (3, 60), predict="change", **rollout(forcing=0))
    own.predictor.network = torch.nn.Linear(2, 2, bias=False)
    own.predictor.has_step = False
    own.predictor.network.weight.data = 9 * torch.eye(2)
    own.batch.points[1] = 0  # the long trajectory rests; the short one grows tenfold a step
    alone = copy.deepcopy(own)
    alone.batch = own.batch._replace(points=own.batch.points[:1, :4], lengths=own.batch.lengths[:1])
    got, want = (
        torch.autograd.grad(each.loss() * each.terms, each.predictor.network.weight) for each in (own, alone)
    )
    torch.testing.assert_close(got, want)
