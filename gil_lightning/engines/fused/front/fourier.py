"""Rules for Fourier transforms.

Along the features, one is a product with its matrix. Along the steps it mixes the future in, and is only
noted: the product of two such spectra, transformed back, is a causal convolution.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from gil_lightning.engines.fused.front import attention, complex_numbers, pairs  # noqa: F401  (it adds rules)
from gil_lightning.engines.fused.front.proxies import floats, has_proxies, numbers
from gil_lightning.engines.fused.front.tracer import COMPLEX_RULES, RULES, NoRule, Tracer, in_torch

POWERS = {None: 0, "backward": 0, "ortho": 0.5, "forward": 1}  # of the length, by which a transform divides


class Spectrum(NamedTuple):
    """The transform of `signal` [channels, T], padded to `length`, at so many `frequencies`."""

    signal: Tensor
    length: int
    frequencies: int


def _noted(tracer: Tracer, spectrum: Spectrum, shape: Any, dim: int) -> Tensor:
    """A tensor whose real parts name the spectrum, and whose imaginary parts count its elements."""
    mark = tracer.trace.poison(
        (*shape, spectrum.frequencies), "uses a spectrum over the steps for more than a convolution"
    )
    tracer.spectra[int(numbers(mark).flat[0])] = spectrum
    places = torch.arange(mark.numel(), dtype=torch.float32).view(mark.shape)
    return torch.view_as_complex(torch.stack([mark, places], -1)).movedim(-1, dim).contiguous()


def _find(tracer: Tracer, z: Any) -> Spectrum | None:
    is_complex = isinstance(z, Tensor) and z.is_complex() and z.numel()
    return tracer.spectra.get(int(numbers(z).flat[0])) if is_complex else None


def _signal(spectrum: Spectrum, z: Tensor, dim: int) -> Tensor:
    """The signals [channels, T] whose spectra `z` holds."""
    found = floats(z.movedim(dim, -1)).reshape(-1, z.shape[dim], 2)
    channel, frequency = np.divmod(found[..., 1].astype(np.int64), spectrum.frequencies)
    is_whole = z.shape[dim] == spectrum.frequencies and (frequency == np.arange(z.shape[dim])).all()
    if not is_whole or (found[..., 0] != found[0, 0, 0]).any() or (channel != channel[:, :1]).any():
        raise NoRule
    return spectrum.signal[torch.from_numpy(channel[:, 0].copy())]


def _transform(name: str) -> None:
    def apply(tracer: Tracer, x: Tensor, n: int | None = None, dim: int = -1, norm: Any = None) -> Tensor:
        rows, steps = x.movedim(dim, -1), tracer.trace.steps
        if spectrum := _find(tracer, x):
            if not name.startswith("i") or n not in (None, spectrum.length):
                raise NoRule
            signal = _signal(spectrum, x, dim) * spectrum.length ** POWERS[norm]
            rest = tracer.trace.poison((len(signal), spectrum.length - steps), "reads past the last step")
            y = torch.cat([signal, rest], 1).view(*rows.shape[:-1], -1)
            return (y if name == "irfft" else y.to(x.dtype)).movedim(-1, dim).contiguous()
        length = n or x.shape[dim]
        if not (name.startswith("i") or x.is_complex()) and length >= 2 * steps - 1:
            signal = pad(rows, (0, steps - rows.shape[-1])).reshape(-1, steps)
            if attention.time_axis(tracer, signal) == -1 or tracer.trace.proxies.open(x).step.max() < 0:
                frequencies = length // 2 + 1 if name == "rfft" else length
                spectrum = Spectrum(signal / length ** POWERS[norm], length, frequencies)
                return _noted(tracer, spectrum, rows.shape[:-1], dim)
        if attention.time_axis(tracer, rows.real) == -1:
            raise NoRule
        transform, identity = getattr(torch.fft, name), torch.eye(x.shape[dim])
        y = rows.real @ transform(identity, n, norm=norm)
        y = y + rows.imag @ transform(identity * 1j, n, norm=norm) if x.is_complex() else y
        return y.movedim(-1, dim).contiguous()

    RULES[f"fft_{name}"] = COMPLEX_RULES[f"fft_{name}"] = apply


def _product(tracer: Tracer, *factors: Any) -> Tensor:
    z, w = sorted(factors, key=lambda each: _find(tracer, each) is None)
    if (spectrum := _find(tracer, z)) is None:
        return _plain_product(tracer, *factors)
    other, (z, w) = _find(tracer, w), torch.broadcast_tensors(z, torch.as_tensor(w))
    places = floats(z)[..., 1]
    dim = next(a for a in range(z.ndim) if z.shape[a] > 1 and places.take(1, a).flat[0] - places.flat[0] == 1)
    signal, rows = _signal(spectrum, z, dim), w.movedim(dim, -1).reshape(-1, z.shape[dim])
    if not w.is_complex() and (floats(rows) == floats(rows)[:, :1]).all():
        signal = signal * rows[:, :1]
    elif other and other.length == spectrum.length:
        signal = _convolved(tracer, signal, _signal(other, w, dim))
    elif not has_proxies(w):
        kernel = torch.fft.irfft(rows[:, : spectrum.length // 2 + 1], spectrum.length)
        signal = _convolved(tracer, signal, kernel[:, : tracer.trace.steps])
    else:
        raise NoRule
    return _noted(tracer, spectrum._replace(signal=signal), z.movedim(dim, -1).shape[:-1], dim)


def _convolved(tracer: Tracer, x: Tensor, kernel: Tensor) -> Tensor:
    x, kernel = (x, kernel) if attention.time_axis(tracer, x) else (kernel, x)
    lag = pairs.Term("lag", values=floats(kernel)[..., None])
    return pairs.reduced(tracer, "total", lag, floats(x)[..., None])[..., 0]


def _over_two_axes(name: str, x: Tensor, s: Any = None, dim: Any = (-2, -1), norm: Any = None) -> Tensor:
    return _over_axes(name, x, s, dim, norm)


def _over_axes(name: str, x: Tensor, s: Any = None, dim: Any = None, norm: Any = None) -> Tensor:
    """The transform over several axes. The last of them is the real one."""
    dims = dim or range(-len(s or x.shape), 0)
    *others, last = zip([None if n == -1 else n for n in s or [None] * len(dims)], dims, strict=True)
    turns = [("ifft" if name[0] == "i" else "fft", *each) for each in others]
    for each, n, axis in [*turns, (name, *last)] if name == "irfft" else [(name, *last), *turns]:
        x = getattr(torch.fft, each)(x, n, axis, norm)
    return x


for _name in ("fft", "ifft", "rfft", "irfft"):
    _transform(_name)
    _several = {f"fft_{_name}2": partial(_over_two_axes, _name), f"fft_{_name}n": partial(_over_axes, _name)}
    RULES |= in_torch(_several)
    COMPLEX_RULES |= in_torch(_several)
_plain_product, COMPLEX_RULES["mul"] = COMPLEX_RULES["mul"], _product
