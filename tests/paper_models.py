"""Models of eight kinds from recent papers, each kind in several spellings. Each must compile unchanged."""

import math

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils import parametrizations

H = 6


class Mixer(nn.Module):
    """A residual block around `mix(self, h)`, which may use the layers and weights made here."""

    def __init__(self, dim, mix):
        super().__init__()
        self.mix, self.embed, self.out = mix, nn.Linear(dim, H), nn.Linear(H, dim)
        self.qkv, self.gate = nn.Linear(H, 3 * H), nn.Linear(H, H)
        self.matrix, self.vector = nn.Parameter(torch.randn(H, H) / H**0.5), nn.Parameter(torch.rand(H))

    def forward(self, x):
        h = self.embed(x)
        return self.out(h + self.mix(self, h))


def heads(m, h):
    """q, k and v, each [N, 2, T, 3]."""
    return m.qkv(h).unflatten(-1, (3, 2, -1)).permute(2, 0, 3, 1, 4)


def merged(y):
    return y.transpose(1, 2).flatten(2)


def lags(h):
    return torch.arange(h.shape[1])[:, None] - torch.arange(h.shape[1])


def retention(m, h):
    q, k, v = heads(m, h)
    decay = torch.tensor([0.75, 0.9])[:, None, None] ** lags(h).clamp(min=0) * (lags(h) >= 0)
    return merged(F.layer_norm(q @ k.mT / 3**0.5 * decay @ v, [3]))


def learned_decay(m, h):
    q, k, v = heads(m, h)
    return merged((q @ k.mT * m.vector[:2, None, None].sigmoid() ** lags(h).abs()).tril() @ v)


def normalised(m, h):
    q, k, v = (x.transpose(1, 2) for x in heads(m, h))
    scores = torch.einsum("nthd,nshd->nhts", F.elu(q) + 1, F.elu(k) + 1).masked_fill(lags(h) < 0, 0)
    return torch.einsum("nhts,nshd->nthd", scores / (scores.sum(-1, True) + 1e-6), v).flatten(2)


def relu_and_sigmoid(m, h):
    q, k, v = heads(m, h)
    scores = (q @ k.mT).masked_fill(lags(h) < 0, -math.inf)
    return merged(
        (scores.relu().square() / torch.arange(1, h.shape[1] + 1)[:, None] + scores.sigmoid() / 9) @ v
    )


def matrix_lstm(m, h):
    """Its decay depends on the data."""
    (q, k, v), gates = heads(m, h), m.gate(h).mT
    kept = F.logsigmoid(gates[:, :2]).cumsum(-1)
    log_decay = torch.where(
        lags(h) >= 0, kept[..., None] - kept[..., None, :] + gates[:, 2:4, None], -math.inf
    )
    top = log_decay.max(-1, True).values
    scores = q @ k.mT * (log_decay - top).exp()
    return merged(scores / torch.maximum(scores.sum(-1, True).abs(), (-top).exp()) @ v)


def weighted_average(m, h):
    """RWKV's, with a decay for each feature."""
    _, k, v = m.qkv(h).chunk(3, -1)
    decay = (-lags(h).clamp(min=0)[..., None] * m.vector).exp() * (lags(h) >= 0)[..., None]
    return torch.einsum("tsc,nsc->ntc", decay, k.exp() * v) / (decay * k.exp()[:, None]).sum(2)


def radial(m, h):
    """The steps are not the last axes, and each row of the decay sums to one."""
    (q, k, v), decay = m.qkv(h).chunk(3, -1), 0.8 ** lags(h).abs() * (lags(h) >= 0)
    return (-(q[:, :, None] - k[:, None]).square().sum(-1)).exp() * (decay / decay.sum(1, True)) @ v


def alibi(m, h):
    bias = (torch.tensor([-0.5, -0.1])[:, None, None] * lags(h)).masked_fill(lags(h) < 0, -math.inf)
    return merged(F.scaled_dot_product_attention(*heads(m, h), bias))


def taylor(m, h):
    """One head, whose rows `normalize` scales."""
    q, k, v = m.qkv(h).chunk(3, -1)
    scores = q @ k.mT / H
    return F.normalize((1 + scores + scores**2 / 2).tril(), p=1, dim=-1) @ v


def segment_sums(m, h):
    """Mamba-2's decay."""
    (q, k, v), rates = heads(m, h), -F.softplus(m.gate(h)[..., :2]).mT
    sums = rates[..., None].expand(-1, -1, -1, h.shape[1]).masked_fill(lags(h) <= 0, 0).cumsum(-2)
    return merged(q @ k.mT * sums.masked_fill(lags(h) < 0, -math.inf).exp() @ v)


def decay_per_feature(m, h):
    (q, k, v), kept = m.qkv(h).chunk(3, -1), F.logsigmoid(m.gate(h)).cumsum(1)
    decay = (kept[:, :, None] - kept[:, None]).masked_fill(lags(h)[..., None] < 0, -math.inf).exp()
    return torch.einsum("ntd,nsd,ntsd,nse->nte", q, k, decay, v)


def relative_bias(m, h):
    """All distances from 14 on share one weight."""
    q, k, v = m.qkv(h).chunk(3, -1)
    similar = F.cosine_similarity(q[:, :, None], k[:, None], dim=-1)
    return F.silu(similar + m.matrix.flatten()[lags(h).clamp(0, 14)]).tril() @ v / 9


def toeplitz(m, h):
    return (0.8 ** lags(h).clamp(min=0) * (lags(h) >= 0)) @ m.gate(h)


def log_scan(m, h):
    """With a starting state before the steps."""
    kept = F.pad((-F.softplus(m.gate(h))).cumsum(1), (0, 0, 1, 0))
    new = torch.cat([m.vector.expand(len(h), 1, H), F.logsigmoid(m.gate(h)) + F.logsigmoid(h)], 1)
    return (kept + (new - kept).logcumsumexp(1)).exp()[:, 1:]


def doubling_scan(m, h):
    """Hillis and Steele's."""
    kept, total, lag = F.logsigmoid(m.gate(h)), F.logsigmoid(h), 1
    while lag < h.shape[1]:
        joined = torch.logaddexp(total[:, lag:], kept[:, lag:] + total[:, :-lag])
        total = torch.cat([total[:, :lag], joined], 1)
        kept, lag = torch.cat([kept[:, :lag], kept[:, lag:] + kept[:, :-lag]], 1), 2 * lag
    return total.exp()


def signed_log_scan(m, h):
    kept = F.logsigmoid(m.gate(h)).cumsum(1)
    return (kept + ((h + 0j).log() - kept).logcumsumexp(1)).exp().real


def running_maximum(m, h):
    weights = (m.gate(h) - m.gate(h).cummax(1).values).exp()
    return (weights * h).cumsum(1) / (1 + weights.cumsum(1))


def rotating(m, h):
    turn = torch.polar(m.vector.sigmoid(), m.matrix[0])
    u = h.to(turn.dtype) @ torch.complex(m.matrix, m.matrix.T) * torch.sqrt(1 - turn.abs() ** 2)
    state, states = torch.zeros_like(u[:, 0]), []
    for now in u.unbind(1):
        states.append(state := turn * state + now)
    z = torch.stack(states, 1)
    return (z.conj() * (1 + 2j) / (z.abs() + 1)).imag + torch.exp(1j * h).real


def rotary(m, h):
    angles = torch.arange(h.shape[1])[:, None] * torch.tensor([1.0, 0.3, 0.1])
    pairs = torch.view_as_complex(m.gate(h).unflatten(-1, (3, 2)))
    return torch.view_as_real(pairs * torch.polar(torch.ones_like(angles), angles)).flatten(2)


def spectral(m, h):
    return torch.fft.irfft(torch.fft.rfft(h) * torch.complex(*m.matrix[:2, :4]), H)


def planar(m, h):
    grid = torch.fft.rfft2(h.unflatten(-1, (2, 3)), norm="ortho") * torch.complex(*m.matrix[:2, :2])
    shifted = torch.fft.ifftn(torch.fft.fftn(h.unflatten(-1, (3, 2)), (3, 3)) * 1j * m.vector[:3], dim=(2, 3))
    return torch.fft.irfft2(grid, (2, 3)).flatten(2) + shifted.imag.flatten(2)[..., :H]


def complex_functions(m, h):
    z = torch.complex(h, m.gate(h)).tanh() / 2
    z = z.sinh() + z.cosh() + z.tan() + z.log1p() + (z.square() + 2).rsqrt() + z.prod(-1, True)
    kernel = torch.complex(m.matrix, m.matrix.T)[..., None].expand(-1, -1, 2)
    return F.conv1d(F.pad((z / (1 + z.std(-1, keepdim=True))).mT, (1, 0)), kernel / 9).mT.imag


def long_convolution(m, h):
    steps, poles = h.shape[1], torch.complex(-m.matrix[:, :2].exp() / 4, m.matrix[:, 2:4])
    kernel = torch.einsum("hn,hnl->hl", 1 / poles, (poles[..., None] * torch.arange(steps)).exp()).real / 9
    spectrum = torch.fft.rfft(h.mT, 2 * steps) * (torch.fft.rfft(kernel, 2 * steps) / (2 * steps))
    return torch.fft.irfft(spectrum, 2 * steps, norm="forward")[..., :steps].mT


class ComplexWeights(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.first, self.last = (nn.Linear(*sizes, dtype=torch.cfloat) for sizes in ((dim, H), (H, dim)))

    def forward(self, x):
        z = self.first(x + 0j) + (x + 1j) @ self.first.weight.mH * self.first.bias.detach()
        return self.last(z.sgn() * F.softplus(z.abs() - 0.5)).real


def polynomials(m, h):
    x = h.tanh().clamp(-0.999, 0.999)
    chebyshev = (x.acos()[..., None] * torch.arange(H)).cos()
    powers = x[..., None] ** torch.arange(H) + torch.linalg.vander(x, N=H)
    return torch.einsum("ntid,id->nti", chebyshev + powers, m.matrix) + x.asin()


def special_polynomials(m, h):
    names = ("chebyshev_polynomial_t", "chebyshev_polynomial_u", "hermite_polynomial_h")
    names += ("hermite_polynomial_he", "laguerre_polynomial_l", "legendre_polynomial_p")
    x = h.detach().tanh()
    bases = [getattr(torch.special, name)(x, torch.arange(H) - 1) for name in names]
    return torch.stack(bases, -1) @ m.vector * h / 9 + torch.special.legendre_polynomial_p(x, 3)


def spline(m, h):
    place = (h.sigmoid() * (H - 1)).clamp(max=H - 1.001)
    low = place.long()
    return torch.lerp(m.vector[low], m.matrix[torch.arange(H), low + 1], place - low)


def exponential(m, h):
    return h @ torch.matrix_exp(m.matrix) + h @ torch.linalg.matrix_power(m.matrix, 3)


def iterated(m, h):
    """Hundreds of operations, each of which reads the last."""
    x = m.matrix / 3
    for _ in range(120):
        x = 1.5 * x - 0.5 * x @ x.T @ x
    return h @ x


def cayley(m, h):
    skew, identity = m.matrix - m.matrix.T, torch.eye(H)
    return (
        h @ torch.linalg.solve(identity + skew, identity - skew) @ torch.inverse(identity.flip(0) + skew / 9)
    )


def factorised(m, h):
    root = torch.linalg.cholesky(m.matrix @ m.matrix.T + torch.eye(H))
    q, r = torch.linalg.qr(m.matrix)
    return h @ (root + q + r) / torch.linalg.matrix_norm(m.matrix, 2) + m.matrix.det()


def spectrum(m, h):
    """PyTorch is called for these."""
    values, vectors = torch.linalg.eigh(m.matrix + m.matrix.T)
    return h @ (vectors * values.tanh()) @ vectors.T / torch.linalg.eigvals(m.gate.weight).abs().max()


def orthogonal(dim):
    square, tall = nn.Linear(H, H), nn.Linear(dim, H)
    return nn.Sequential(*map(parametrizations.orthogonal, (tall, square)), nn.Tanh(), nn.Linear(H, dim))


def energy(m, z):
    return (F.softplus(m.gate(z)).tanh() * m.vector).sum(-1)


def hamiltonian(m, h):
    with torch.enable_grad():
        z = h if h.requires_grad else h.detach().requires_grad_()
        [slope] = torch.autograd.grad(
            energy(m, z).sum() + F.layer_norm(F.silu(z), [H])[..., 0].sum(), z, create_graph=True
        )
    return slope.roll(H // 2, -1)


def functional_gradient(m, h):
    return torch.func.vmap(torch.func.grad(lambda z: energy(m, z)))(h.flatten(0, 1)).view(h.shape)


def lagrangian(m, h):
    mass = torch.func.vmap(torch.func.hessian(lambda z: energy(m, z)))(h.flatten(0, 1)) + 3 * torch.eye(H)
    return torch.linalg.solve(mass, h.flatten(0, 1)).view(h.shape)


class FastWeights(nn.Module):
    """It takes a step of gradient descent at each step."""

    def __init__(self, dim):
        super().__init__()
        self.cell, self.out = nn.GRUCell(dim, H), nn.Linear(H, dim)

    def step(self, x, state):
        with torch.enable_grad():
            h = self.cell(x, state).requires_grad_()
            h = (
                h
                - 0.1
                * torch.autograd.grad(F.mse_loss(self.out(h), x, reduction="sum"), h, create_graph=True)[0]
            )
        return self.out(h), h


def top_two(m, h):
    logits = m.gate(h)
    best, chosen = logits.topk(2, -1)
    gates = torch.zeros_like(logits).scatter_(-1, chosen, best.softmax(-1))
    experts = m.qkv(h).unflatten(-1, (H, 3))
    picked = experts.gather(2, chosen[..., None].expand(-1, -1, -1, 3)).flatten(2)
    return gates * h + picked + logits.masked_fill(logits < best[..., -1:], -math.inf).softmax(-1)


def switch(m, h):
    share, chosen = m.gate(h).softmax(-1).max(-1)
    nearest = (h[..., None, :] - m.matrix).square().sum(-1).argmin(-1)
    code = h + (F.embedding(nearest, m.matrix) - h).detach()
    return share[..., None] * F.one_hot(chosen, H) + m.matrix[chosen] * (chosen == 1)[..., None] + code


def dispatch(m, h):
    """Each expert is given only the points that chose it."""
    x = h.flatten(0, 1)
    (shares, chosen), y = m.gate(x)[:, :3].softmax(-1).topk(2), torch.zeros_like(x)
    for expert in range(2):
        rows, places = torch.where(chosen == expert)
        y.index_add_(0, rows, shares[rows, places, None] * m.qkv(x[rows]).chunk(3, -1)[expert])
    y[chosen[:, 0] == 2] += m.gate(x[chosen[:, 0] == 2])
    return y.view(h.shape)


def guarded(m, h):
    """An expert that no point chose is skipped, and the loads are counted for a log."""
    (shares, chosen), y = m.gate(h)[..., :3].softmax(-1).max(-1), torch.zeros_like(h)
    m.loads = chosen.flatten().bincount(minlength=3)
    for expert in range(2):
        if (mask := chosen == expert).any():
            y[mask] += shares[mask, None] * m.qkv(h[mask]).chunk(3, -1)[expert]
    return y + (chosen == 2)[..., None] * h if (chosen == 2).sum() > 0 else y


def written_by_choice(m, h):
    """The indices may count from the end."""
    x = h.flatten(0, 1)
    (best, chosen), y = m.gate(x).topk(2), x.clone()
    y[torch.arange(len(x))[:, None], chosen - 3] = best
    return (y + m.matrix[chosen[:, 0] - 3]).view(h.shape)


def sorting(m, h):
    y = m.gate(h).clone()
    y[y < -0.5] = 0.1
    return h.sort(-1).values + y.take_along_dim(h.argsort(-1, True), -1) + h.median(-1, True).values


MIXERS = [
    *(retention, learned_decay, normalised, relu_and_sigmoid, matrix_lstm, weighted_average, radial, alibi),
    *(toeplitz, log_scan, signed_log_scan, running_maximum, rotating, rotary, spectral, long_convolution),
    *(polynomials, spline, exponential, cayley, factorised, spectrum),
    *(hamiltonian, functional_gradient, lagrangian, top_two, switch, dispatch, sorting),
    *(taylor, segment_sums, decay_per_feature, relative_bias, doubling_scan, planar, complex_functions),
    *(special_polynomials, iterated, guarded, written_by_choice),
]
KINDS = {mix.__name__: lambda dim, mix=mix: Mixer(dim, mix) for mix in MIXERS}
KINDS |= {kind.__name__: kind for kind in (ComplexWeights, orthogonal, FastWeights)}
