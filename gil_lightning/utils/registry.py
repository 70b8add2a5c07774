"""The built-in models and objectives: each one's class, and its settings with their defaults and rules.

They are declared apart from the classes, so that checking a setting imports no torch. A constructor takes its
defaults from here. A run's identity leaves out what equals its default, so a default must never change.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from gil_lightning.utils.rules import (
    AUTO,
    DEPTH,
    FLAG,
    MAX_STEPS,
    POSITIVE,
    PROBABILITY,
    SHARE,
    WIDTH,
    Relation,
    Rule,
    at_least,
    divisor_of,
    one_of,
    optional,
    or_auto,
    unknown_key,
    whole,
)


@dataclass(frozen=True)
class Setting:
    default: Any
    rule: Rule
    relation: Relation | None = None
    auto: Callable[[int], int] | None = None  # what `auto` stands for, given the run's `context`


@dataclass(frozen=True)
class Spec:
    """A built-in class and the settings that its constructor takes. `spec["hidden"]` is a default."""

    path: str  # of the class, within gil_lightning
    settings: dict[str, Setting] = field(default_factory=dict)
    by_gradient: bool = True  # false for a Baseline, which is fitted directly
    lags: str | None = None  # the setting for the points in a row that a fit needs before the one it predicts

    def __getitem__(self, key: str) -> Any:
        return self.settings[key].default

    @property
    def target(self) -> str:
        """The class, as Hydra's `_target_` names it."""
        return f"gil_lightning.{self.path}"

    def checked(self, group: str, values: Mapping[str, Any]) -> dict[str, Any]:
        """Every setting, checked, and at its default where `values` lacks it."""
        for key in values.keys() - self.settings.keys():
            raise unknown_key(f"{group}.{key}", (f"{group}.{known}" for known in ("name", *self.settings)))
        checked = {
            key: setting.rule.check(f"{group}.{key}", values.get(key, setting.default))
            for key, setting in self.settings.items()
        }
        for key, setting in self.settings.items():
            if setting.relation:
                setting.relation.check(group, key, checked)
        return checked

    def sized(self, values: Mapping[str, Any], context: int) -> dict[str, Any]:
        """The checked `values`, with a number in place of each `auto`."""
        return {
            key: auto(context) if (auto := self.settings[key].auto) and value == AUTO else value
            for key, value in values.items()
        }

    def load(self) -> type:
        """Imports the class."""
        module, _, name = self.target.rpartition(".")
        return getattr(import_module(module), name)


_RECURRENT = {
    "hidden": Setting(20, WIDTH),
    "layers": Setting(1, DEPTH),
    "h0": Setting("learned", one_of("learned", "zero")),
}
RNN = Spec("models.rnn.Rnn", _RECURRENT)
GRU = Spec("models.gru.Gru", _RECURRENT)
LSTM = Spec("models.lstm.Lstm", _RECURRENT)
TRANSFORMER = Spec(
    "models.transformer.Transformer",
    {
        "hidden": Setting(20, WIDTH),
        "heads": Setting(4, WIDTH, divisor_of("hidden")),
        "feedforward": Setting(40, whole(1, 4096)),
        "layers": Setting(1, DEPTH),
        "position": Setting("time", one_of("time", "none", "trajectory")),
        "position_base": Setting(10000.0, at_least(1)),
        "window": Setting(None, optional(whole(1, MAX_STEPS))),
        "p_drop": Setting(0.0, PROBABILITY),
        "p_mask": Setting(0.0, PROBABILITY),
    },
)
UNIVERSAL = Spec("models.universal.Universal", TRANSFORMER.settings | {"layers": Setting(3, DEPTH)})
MLP = Spec("models.mlp.Mlp", {"hidden": Setting(20, WIDTH), "layers": Setting(2, DEPTH)})
_LATENT = Setting(0, or_auto(whole(0, 1024)), auto=lambda context: 2 * (context > 1))
NODE = Spec("models.node.Node", MLP.settings | {"latent": _LATENT, "duration": Setting(0.1, POSITIVE)})
PLRNN = Spec("models.plrnn.Plrnn", {"hidden": Setting(50, WIDTH), "latent": _LATENT})
SSM = Spec(
    "models.ssm.Ssm",
    {"hidden": Setting(20, WIDTH), "states": Setting(4, whole(1, 64)), "conv": Setting(4, whole(1, 16))},
)
STABLE = Spec("models.stable.Stable", {"hidden": Setting(12, WIDTH), "layers": Setting(6, whole(0, 32))})
NARX = Spec(
    "models.narx.Narx",
    {"lags": Setting(8, whole(1, 32)), "hidden": Setting(12, WIDTH), "levels": Setting(True, FLAG)},
)
NLSS = Spec(
    "models.nlss.Nlss",
    {
        "hidden": Setting(12, WIDTH),
        "latent": Setting(1, whole(0, 1024)),
        "saturates": Setting("none", one_of("none", "high", "low", "both")),
    },
)
ARX = Spec(
    "models.arx.Arx",
    {"lags": Setting(8, whole(1, 32)), "ridge": Setting(1e-10, POSITIVE)},
    by_gradient=False,
    lags="lags",
)
NEAREST = Spec("models.nearest.Nearest", by_gradient=False)
ESN = Spec(
    "models.esn.Esn",
    {
        "units": Setting(200, whole(1, 4096)),
        "radius": Setting(0.9, POSITIVE),
        "input_scale": Setting(0.5, POSITIVE),
        "ridge": Setting(1e-4, POSITIVE),
    },
    by_gradient=False,
)
NVAR = Spec(
    "models.nvar.Nvar",
    {"delays": Setting(2, whole(1, 32)), "degree": Setting(3, whole(1, 7)), "ridge": Setting(1e-3, POSITIVE)},
    by_gradient=False,
    lags="delays",
)
GP = Spec(
    "models.gp.Gp",
    {
        "delays": Setting(1, or_auto(whole(1, 32)), auto=lambda context: min(context, 4)),
        "points": Setting(250, whole(2, 4000)),
    },
    by_gradient=False,
    lags="delays",
)
SINDY = Spec(
    "models.sindy.Sindy",
    {
        "degree": Setting(3, whole(1, 7)),
        "threshold": Setting(0.01, PROBABILITY),
        "harmonics": Setting(0, whole(0, 16)),
        "window": Setting(9, whole(1, 1000)),
    },
    by_gradient=False,
)
TWO_LAYER = Spec(
    "regression.two_layer.TwoLayer",
    {
        "hidden": Setting(100, whole(1, 4096)),
        "batch": Setting(32, whole(1, 100_000)),
        "rate": Setting(0.5, POSITIVE),
        "steps": Setting(20_000, whole(1, 10**7)),
    },
)
NEXT_STEP = Spec("objectives.next_step.NextStep")
ROLLOUT = Spec(
    "objectives.rollout.Rollout",
    {"forcing": Setting(0.1, SHARE), "horizon": Setting(None, optional(whole(1, MAX_STEPS)))},
)


def _by_kind(*specs: Spec) -> dict[str, Spec]:
    """A kind is the name of its class's file."""
    return {spec.path.split(".")[1]: spec for spec in specs}


def models() -> dict[str, Spec]:
    """The models of trajectories, by kind."""
    return _by_kind(
        ARX,
        ESN,
        GP,
        GRU,
        LSTM,
        MLP,
        NARX,
        NEAREST,
        NLSS,
        NODE,
        NVAR,
        PLRNN,
        RNN,
        SINDY,
        SSM,
        STABLE,
        TRANSFORMER,
        UNIVERSAL,
    )


def objectives() -> dict[str, Spec]:
    """The objectives, by kind."""
    return _by_kind(NEXT_STEP, ROLLOUT)
