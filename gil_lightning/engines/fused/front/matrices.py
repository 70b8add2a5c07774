"""Rules for functions of small matrices, each as a fixed series of steps that the chain rule follows."""

from typing import Any

import torch
from torch import Tensor

from gil_lightning.engines.fused.front.proxies import Untraceable
from gil_lightning.engines.fused.front.tracer import COMPLEX_RULES, RULES, Tracer, in_torch, rule

LARGEST = 64  # rows, for what takes a round of work for each
SQUARINGS = 16


def _identity(a: Tensor) -> Tensor:
    if max(a.shape[-2:]) > LARGEST:
        raise Untraceable(f"takes a function of a matrix with more than {LARGEST} rows")
    return torch.eye(a.shape[-2])


def _exponential(a: Tensor) -> Tensor:
    """By scaling and squaring. It carries exp(x) - 1, which loses no digits however far x is scaled down."""
    x = a * 2.0**-SQUARINGS
    less_one = x + x @ (x / 2 + x @ x / 6)
    for _ in range(SQUARINGS):
        less_one = less_one @ less_one + 2 * less_one
    return less_one + _identity(a)


def _eliminated(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """The solution of a @ x = b, and the factors of a's determinant, by Gauss and Jordan with pivoting."""
    identity, batch = _identity(a), torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    rows, factors = torch.cat([x.expand(*batch, -1, -1).to(a.dtype) for x in (a, b)], -1), []
    for i, is_own in enumerate(identity.bool()[:, :, None]):
        best = rows[..., i:, 0].abs().argmax(-1, True)[..., None] + i
        is_best = best == torch.arange(len(identity))[:, None]
        pivot = torch.where(is_best, rows, 0.0).sum(-2, True)
        rows = torch.where(is_best, rows[..., i : i + 1, :], rows)
        factors.append(pivot[..., 0, 0] * torch.where(best[..., 0, 0] == i, 1.0, -1.0))
        scaled = pivot[..., 1:] / pivot[..., :1]
        rows = torch.where(is_own, scaled, rows[..., 1:] - rows[..., :1] * scaled)
    return rows, torch.stack(factors, -1)


def _solve(a: Tensor, b: Tensor, left: bool = True) -> Tensor:
    if not left:
        return _solve(a.mT, b.mT).mT
    is_vector = b.ndim == 1 or b.shape == a.shape[:-1]
    x = b[..., None] if is_vector else b
    x = _inverse(a) @ x if a.ndim == 2 and x.ndim > 2 else _eliminated(a, x)[0]
    return x[..., 0] if is_vector else x


def _inverse(a: Tensor) -> Tensor:
    return _eliminated(a, _identity(a))[0]


def _factors(a: Tensor) -> Tensor:
    return _eliminated(a, _identity(a)[:, :1])[1]


def _triangular(a: Tensor, b: Tensor, upper: bool, left: bool = True, unitriangular: bool = False) -> Tensor:
    a = a.triu(unitriangular) if upper else a.tril(-unitriangular)
    inverse = _inverse(a + _identity(a) * unitriangular)
    return inverse @ b if left else b @ inverse


def _cholesky(a: Tensor, upper: bool = False) -> Tensor:
    rest, columns = (a + a.mT) / 2, []  # torch's gradient is symmetric
    for i in range(len(_identity(a))):
        column = rest[..., 0] / rest[..., :1, 0].sqrt()
        columns.append(torch.nn.functional.pad(column, (i, 0)))
        rest = (
            rest[..., 1:, 1:] - column[..., 1:, None] * column[..., None, 1:]
            if column.shape[-1] > 1
            else rest
        )
    return torch.stack(columns, -2 if upper else -1)


def _reflected(x: Tensor, v: Tensor, factor: Tensor) -> Tensor:
    """(1 - factor v v') x, for a column v."""
    return x - (factor * v) * (v * x).sum(-2, True)


def _householder(vectors: Tensor, factors: Tensor) -> Tensor:
    q = _identity(vectors)[:, : vectors.shape[-1]]
    vectors = vectors.tril(-1) + q
    for i in reversed(range(factors.shape[-1])):
        q = _reflected(q, vectors[..., i : i + 1], factors[..., i, None, None])
    return q


def _qr(a: Tensor, mode: str = "reduced") -> tuple[Tensor, Tensor]:
    """With LAPACK's signs."""
    identity, (rows, columns) = _identity(a), a.shape[-2:]
    both = torch.cat([a, identity.expand(*a.shape[:-2], -1, -1)], -1)
    for i in range(min(rows - 1, columns)):
        x = torch.nn.functional.pad(both[..., i:, i : i + 1], (0, 0, i, 0))
        length = (x * x).sum(-2, True).sqrt()
        v = x + identity[:, i : i + 1] * torch.where(x[..., i : i + 1, :] < 0, -length, length)
        is_done = x[..., i + 1 :, :].abs().amax(-2, True) == 0
        both = _reflected(both, v, torch.where(is_done, 0.0, 2 / (v * v).sum(-2, True)))
    both = both if mode == "complete" else both[..., : min(rows, columns), :]
    return both[..., columns:].mT.contiguous(), both[..., :columns].triu()


def _largest_singular_value(a: Tensor) -> Tensor:
    """Squaring a'a again and again leaves the projection on its first singular vector."""
    square = a.mT @ a if a.shape[-1] < a.shape[-2] else a @ a.mT
    projection = square.detach()
    for _ in range(SQUARINGS):
        projection = projection / projection.diagonal(0, -2, -1).sum(-1)[..., None, None]
        projection = projection @ projection
    return ((projection * square).sum((-2, -1)) / projection.diagonal(0, -2, -1).sum(-1)).sqrt()


@rule("linalg_svdvals")
def _singular_values(tracer: Tracer, a: Tensor, driver: Any = None) -> Tensor:
    others = tracer.trace.poison((*a.shape[:-2], min(a.shape[-2:]) - 1), "uses svdvals, past the first")
    return torch.cat([_largest_singular_value(a)[..., None], others], -1)


def _norm(a: Tensor, ord: Any = "fro", dim: Any = (-2, -1), keepdim: bool = False, dtype: Any = None) -> Any:
    if ord != 2:
        return NotImplemented
    largest = _largest_singular_value(a.movedim(list(dim), [-2, -1]))
    return largest[..., None, None].movedim([-2, -1], list(dim)) if keepdim else largest


def _any_norm(a: Tensor, ord: Any = None, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Any:
    is_matrix = ord is not None and (len(dim) if dim else a.ndim) == 2
    return _norm(a, ord, dim or (0, 1), keepdim) if is_matrix else NotImplemented


ALSO_COMPLEX = in_torch(
    {
        "linalg_matrix_exp": _exponential,
        "linalg_inv": _inverse,
        "linalg_solve": _solve,
        "linalg_solve_triangular": _triangular,
    }
)
COMPLEX_RULES |= ALSO_COMPLEX
RULES |= ALSO_COMPLEX | in_torch(
    {
        "linalg_det": lambda a: _factors(a).prod(-1),
        "linalg_slogdet": lambda a: (_factors(a).sign().prod(-1), _factors(a).abs().log().sum(-1)),
        "linalg_cholesky": _cholesky,
        "cholesky_solve": lambda b, root, upper=False: _solve(root.mT @ root if upper else root @ root.mT, b),
        "linalg_householder_product": _householder,
        "linalg_qr": _qr,
        "linalg_matrix_norm": _norm,
        "linalg_norm": _any_norm,
        "trace": lambda a: a.diagonal().sum(),
        # What the first of these become where autograd is on. The rest of their results serve only its rules.
        "linalg_inv_ex": lambda a, **_: (_inverse(a), torch.zeros(a.shape[:-2], dtype=torch.int32)),
        "_linalg_solve_ex": lambda a, b, left=True, **_: (
            _solve(a, b, left),
            a.clone(),
            *(torch.zeros(a.shape[:end], dtype=torch.int32) for end in (-1, -2)),
        ),
    }
)
