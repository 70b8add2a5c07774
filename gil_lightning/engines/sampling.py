"""torch's random operators as functions of uniform numbers, so that an engine can supply those itself."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from gil_lightning.engines.base import Unsupported
from gil_lightning.engines.operators import OperatorMode
from gil_lightning.models.draws import Draws

FIRST_SITE = 1 << 16  # past those of models/draws.py


def _normal(u: Tensor) -> Tensor:
    return (2 * u + (2.0**-24 - 1)).erfinv() * math.sqrt(2)  # the middle of u's interval, so never infinite


def _whole(u: Tensor, low: int, high: int) -> Tensor:
    return low + (u * (high - low)).floor()


def _category(u: Tensor, shares: Tensor, count: int, replacement: bool = False) -> Tensor:
    if count > 1 and not replacement:  # the first to finish of a race of exponential times
        return (-(2.0**-25 + u).log() / shares).sort(stable=True).indices[..., :count]
    ends = shares.cumsum(-1)[..., None, :]
    return (ends[..., :-1] <= u[..., None] * ends[..., -1:]).sum(-1)


# From uniform numbers and the operator's arguments.
SAMPLERS: dict[str, Callable[..., Tensor]] = {
    "bernoulli_": lambda u, x, p=0.5: u < p,
    "bernoulli": lambda u, x, p=None: u < (x if p is None else p),
    "uniform_": lambda u, x, low=0, high=1: low + (high - low) * u,
    "normal_": lambda u, x, mean=0, std=1: mean + std * _normal(u),
    "normal": lambda u, mean, std=1, size=None: mean + std * _normal(u),
    "exponential_": lambda u, x, rate=1: -(2.0**-25 + u).log() / rate,
    "cauchy_": lambda u, x, median=0, sigma=1: median + sigma * (math.pi * (u + (2.0**-25 - 0.5))).tan(),
    "log_normal_": lambda u, x, mean=1, std=2: (mean + std * _normal(u)).exp(),
    "geometric_": lambda u, x, p: ((2.0**-25 + u).log() / math.log1p(-p)).floor() + 1,
    **dict.fromkeys(("rand", "rand_like"), lambda u, like: u),
    **dict.fromkeys(("randn", "randn_like"), lambda u, like: _normal(u)),
    "randint": lambda u, *args: _whole(u, *(0, *args[:-1])[-2:]),
    "randint_like": lambda u, like, *ends: _whole(u, *(0, *ends)[-2:]),
    "multinomial": _category,
    "randperm": lambda u, count: u.sort(stable=True).indices,
}
COMPLEX_SCALES = {"rand": 1, "rand_like": 1, "randn": 0.5**0.5, "randn_like": 0.5**0.5}  # of either part


def steady(name: str) -> float:
    """What stands for every uniform number where nothing may be random. Dropout then keeps every unit."""
    return 0.0 if name == "bernoulli_" else 0.62


def _drawn_type(name: str, args: Any, kwargs: Any) -> torch.dtype:
    given = (
        [torch.int64]
        if name in ("randint", "randperm", "multinomial")
        else [x.dtype for x in args if torch.is_tensor(x)]
    )
    return kwargs.get("dtype") or next(iter(given), torch.get_default_dtype())


def drawn_shape(name: str, args: Any, kwargs: Any) -> torch.Size:
    """The shape of the uniform numbers that the operator needs. A complex number takes two."""
    if name == "multinomial":
        is_race = args[1] > 1 and not any(args[2:])
        return args[0].shape if is_race else torch.Size([*args[0].shape[:-1], args[1]])
    if name == "randperm":
        return torch.Size(args)
    shapes = [x.shape for x in args if isinstance(x, Tensor)]
    shape = torch.broadcast_shapes(*shapes) if shapes else args[-1]
    return torch.Size([*shape, 2] if _drawn_type(name, args, kwargs).is_complex else shape)


def sample(name: str, args: Any, kwargs: Any, uniform: Callable[[torch.Size], Tensor]) -> Tensor:
    """What the operator returns, if `uniform` gives the uniform numbers for a shape."""
    if name not in SAMPLERS or kwargs.get("generator") is not None:
        raise Unsupported(f"it draws by {name}{' from a generator of its own' * (name in SAMPLERS)}")
    dtype = _drawn_type(name, args, kwargs)
    if dtype.is_complex and name not in COMPLEX_SCALES:
        raise Unsupported(f"it draws complex numbers by {name}")
    drawn = SAMPLERS[name](uniform(drawn_shape(name, args, kwargs)), *args)
    if dtype.is_complex:
        drawn = torch.view_as_complex(drawn * COMPLEX_SCALES[name])
    return args[0].copy_(drawn) if name.endswith("_") else drawn.to(dtype)


class HashedDraws(OperatorMode):
    """Takes a model's own dropout and noise from one trajectory's `draws`. With None, nothing is random."""

    def __init__(self, draws: Draws | None) -> None:
        super().__init__()
        self.draws = draws
        self.sizes: list[int] = []  # of each draw so far

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, operator.overloadpacket.__name__
        if torch.Tag.nondeterministic_seeded not in operator.tags or not (self.draws or name in SAMPLERS):
            return operator(*args, **kwargs)

        def uniform(shape: torch.Size) -> Tensor:
            self.sizes.append(shape.numel())
            if self.draws is None:
                return torch.full(shape, steady(name))
            return self.draws.uniform(FIRST_SITE + len(self.sizes) - 1, 1, shape.numel()).view(shape)

        return sample(name, args, kwargs, uniform)
