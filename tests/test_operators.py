"""Every operator that has a rule, against autograd at zeros, ties, negatives and infinities."""

import itertools
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from gil_lightning.engines.base import Learner
from gil_lightning.engines.fused.front import arithmetic
from gil_lightning.engines.fused.front.capture import capture
from gil_lightning.engines.fused.front.task import Task
from gil_lightning.engines.fused.lane_group import LaneGroup
from gil_lightning.engines.fused.schedule import Lanes
from gil_lightning.models.predictor import Predictor
from gil_lightning.objectives.base import Batch, Objective

pytestmark = pytest.mark.slow

INF = math.inf
SINGLES = [-INF, -100, -6, -3, -2.5, -1, -0.5, 0, 0.3, 0.5, 1, 1.5, 2, 3, 6, 20, 100, INF]
PAIRS = list(itertools.product([-INF, -2, -1, -0.5, 0, 0.5, 1, 2, 3, INF], repeat=2))
TRIPLES = list(itertools.product([-INF, -1, 0, 0.5, 1, INF], repeat=3))


def named(module, names):
    return {name: getattr(module, name) for name in names.split()}


UNARY = {
    **named(torch, "exp log log1p expm1 tanh sigmoid sqrt sin cos atan erf abs floor relu neg reciprocal"),
    **named(torch, "rsqrt square sign sgn ceil trunc round exp2 log2 log10 tan sinh cosh asinh"),
    **named(torch, "isnan logical_not asin acos acosh atanh erfc erfinv frac"),
    **named(F, "softplus silu mish gelu elu selu celu leaky_relu hardtanh relu6 hardsigmoid hardswish"),
    **named(F, "softsign tanhshrink"),
    **{f"x ** {p}": lambda x, p=p: x**p for p in (0, 1, 2, 3, 11, -1, -2, 0.5, -0.5, 0.3, 1.5, -0.7)},
    **{f"{base} ** x": lambda x, base=base: base**x for base in (0, 1, 2)},
    "x ** constants": lambda x: x ** (torch.arange(len(x)) % 4),
    "log_sigmoid": F.logsigmoid,
    "gelu by tanh": nn.GELU("tanh"),
    "sharp softplus": nn.Softplus(2, 1),
    "threshold": nn.Threshold(0.5, -1),
    "clamp by numbers": lambda x: x.clamp(-1, 2),
    "clip": lambda x: x.clip(min=0),
    "rsub": lambda x: 1 - x,
    "x % 2": lambda x: x % 2,
    "bitwise_not": lambda x: ~(x > 0),
    "masked_fill": lambda x: x.masked_fill(x < 0, 2),
}
BINARY = {
    **named(torch, "add sub mul div pow maximum minimum atan2 hypot remainder clamp_min clamp_max"),
    **named(torch, "fmod logaddexp"),
    "floor_divide": lambda x, y: x.detach() // y.detach(),
    **named(torch, "lt le eq ne gt ge logical_and logical_or"),
    "floor division": lambda x, y: torch.div(x, y, rounding_mode="floor"),
    "where": lambda x, y: torch.where(x > y, x, y),
    "_prelu_kernel": lambda x, y: F.prelu(x[None], y)[0],
    "glu": lambda x, y: F.glu(torch.cat([x, y])),
    **{
        name: lambda x, y, loss=loss: loss(x, y, reduction="none")
        for name, loss in named(F, "mse_loss l1_loss huber_loss smooth_l1_loss").items()
    },
}
TERNARY = named(torch, "clamp lerp addcmul addcdiv")
ON_ROWS = {
    **{
        name: lambda x, f=f: f(x, -1)
        for name, f in named(torch, "sum mean prod amax amin var std logsumexp").items()
    },
    **{name: lambda x, f=f: f(x, -1).values for name, f in named(torch, "max min").items()},
    **{
        name: lambda x, f=f: f(x, -1)[:, 1]
        for name, f in named(torch, "softmax log_softmax cumsum cumprod logcumsumexp").items()
    },
    **{f"norm {p}": lambda x, p=p: x.norm(p, -1) for p in (0.5, 1, 1.5, 2, 3, INF)},
    **{name: lambda x, f=f: f(x > 0, -1) for name, f in named(torch, "any all").items()},
    **{name: lambda x, f=f: f(x, -1) for name, f in named(torch, "argmax argmin").items()},
    **{name: lambda x, f=f: f(x, -1).values[:, 1] for name, f in named(torch, "cummax cummin").items()},
    "sort": lambda x: x.sort(stable=True, descending=True).values[:, 1],
    "norm": lambda x: torch.ops.aten.norm(x, 2, [-1]),
    "linalg_vector_norm": lambda x: torch.linalg.vector_norm(x, dim=-1, keepdim=True)[:, 0],
    "biased std": lambda x: x.std(-1, unbiased=False),
    "normalize": lambda x: F.normalize(x, dim=-1)[:, 0],
    "layer_norm": lambda x: F.layer_norm(x, [3])[:, 0],
    "rms_norm": lambda x: F.rms_norm(x, [3], eps=1e-3)[:, 0],
}
CASES = {
    **{name: (f, [[x] for x in SINGLES]) for name, f in UNARY.items()},
    **{name: (f, PAIRS) for name, f in BINARY.items()},
    **{name: (f, TRIPLES) for name, f in TERNARY.items()},
    **{name: (lambda *xs, f=f: f(torch.stack(xs, 1)), TRIPLES) for name, f in ON_ROWS.items()},
}


class Everything(nn.Module):
    """Each case's operands are weights. Its result is the gradient of a factor that multiplies it."""

    def __init__(self):
        super().__init__()
        tables = [torch.tensor(rows, dtype=torch.float32).T for _, rows in CASES.values()]
        self.tables = nn.ParameterList(torch.cat([table, torch.ones_like(table[:1])]) for table in tables)

    def forward(self, x):
        terms = (
            f(*table[:-1]) * table[-1] for (f, _), table in zip(CASES.values(), self.tables, strict=True)
        )
        return x + sum(term.sum() for term in terms)


class Total(Objective):
    def errors(self, predictor, predicted, target, counted):
        return torch.where(counted, predicted, 0)


@pytest.fixture(scope="module")
def gradients():
    """For each case, the compiled gradient and autograd's, from one program."""
    learner = Learner(Predictor(Everything(), 1), Batch.of([np.zeros((2, 1), np.float32)]), objective=Total())
    captured = capture(Task(learner.predictor, 1, learner.objective), 1)
    [(_, got)] = LaneGroup([learner], [captured], Lanes.FEATURES).gradients([learner.read()[0]])
    want = torch.autograd.grad(learner.loss(), [*learner.parameters.values()])
    return dict(zip(CASES, zip(got.split([g.numel() for g in want]), want, strict=True), strict=True))


@pytest.mark.parametrize("name", CASES)
def test_values_and_gradients_are_autograds(name, gradients):
    """Wherever PyTorch gives a number. Where its value is not finite, neither is ours."""
    (got, want), operands = gradients[name], CASES[name][1]
    got = got.view(want.shape)
    is_close = torch.isclose(got, want, rtol=1e-4, atol=1e-5)
    is_right = torch.where(want[-1].isfinite(), (is_close | ~want.isfinite()).all(0), ~got[-1].isfinite())
    wrong = [(operands[i], got[:, i].tolist(), want[:, i].tolist()) for i in (~is_right).nonzero()[:, 0]]
    assert not wrong, f"{len(wrong)} of (operands, ours, autograd's): {wrong[:4]}"


def test_no_rule_lacks_a_case():
    assert set(arithmetic.IN_TORCH) <= set(CASES)
