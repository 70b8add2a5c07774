"""The settings of one run.

A run's identity leaves out every setting that equals its default. So a new setting may be added freely,
and a default must never change: change the YAML in conf/ instead.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from gil_lightning.config.parts import CUSTOM, ModelConfig, ObjectiveConfig
from gil_lightning.config.revisions import revision_of
from gil_lightning.data import kinds
from gil_lightning.data.sampling import Sampling
from gil_lightning.data.settings import DataSource
from gil_lightning.regression.settings import RegressionDataConfig
from gil_lightning.training.settings import Training
from gil_lightning.utils.rules import POSITIVE, identity_of, one_of, optional, setting, values_of, whole
from gil_lightning.utils.user_code import is_installed, source_digest

DATA_KINDS: dict[str, type[DataSource]] = kinds.DATA_KINDS | {RegressionDataConfig.kind: RegressionDataConfig}
SHARED_WITH_MODEL = ("p_drop", "p_mask")  # typed at the top level, held by the models that have them
TARGET_FIELDS = {"data": "function", "model": "module"}  # the field that holds each group's `_target_`


@dataclass(frozen=True, kw_only=True)
class RunConfig(Training, Sampling):
    data: DataSource
    model: ModelConfig
    objective: ObjectiveConfig = ObjectiveConfig()
    accelerator: str = setting("auto", one_of("auto", "cpu", "gpu"), identity=False)
    validations: int | None = setting(None, optional(whole(1, 10_000)), identity=False)
    checkpoint_seconds: float = setting(20.0, POSITIVE, identity=False)
    loss_digest: str | None = None  # of the source of a user's loss
    # Of a stored run: the revisions that it was made with, where they are not today's.
    old_revisions: dict[str, int] = field(default_factory=dict)

    @property
    def kind(self) -> str:
        return "regression" if self.data.kind == "regression" else "trajectory"

    @property
    def trains_network(self) -> bool:
        """Whether the settings of `Training` apply."""
        return self.kind == "trajectory" and self.model.by_gradient

    @property
    def has_own_loss(self) -> bool:
        """Whether it trains by a user's FILE.FUNCTION."""
        return self.trains_network and "." in self.loss

    def present_loss_digest(self) -> str | None:
        """That of the loss's files as they are now. None for a loss of ours or of a library."""
        is_users = self.has_own_loss and not is_installed(self.loss)
        return source_digest("loss", self.loss) if is_users else None

    @property
    def times_scored(self) -> int:
        """`validations`, or else ten times at least 100 epochs apart. A fit is scored only at its end."""
        return self.validations or (1 if self.recipe == "fit" else min(10, max(1, self.epochs // 100)))

    @property
    def rank_by(self) -> str:
        """The name of the score that leads on its data."""
        return getattr(self.data, "rank_by", "dtw")

    @property
    def sampling(self) -> Sampling:
        return Sampling(**values_of(self, Sampling))

    @property
    def sized(self) -> "RunConfig":
        """The run with a number for each of its model's sizes that is `auto`, once `context` is one."""
        return self if self.context is None else replace(self, model=self.model.sized(self.context))

    @property
    def p_drop(self) -> float:
        return self.model.options.get("p_drop", 0.0)

    @property
    def p_mask(self) -> float:
        return self.model.options.get("p_mask", 0.0)

    @property
    def parts(self) -> dict[str, str]:
        """The built-in code that decides this run's numbers: for each role, its key in `REVISIONS`."""
        parts = {"data": f"data.{self.data.kind}"}
        if (function := getattr(self.data, "function", "")).startswith("gil_lightning."):
            parts["data.equation"] = f"equation.{function.rpartition('.')[2]}"
        if self.model.kind != CUSTOM:
            parts["model"] = f"model.{self.model.kind}"
        if self.trains_network:
            parts |= {"objective": f"objective.{self.objective.kind}", "recipe": f"recipe.{self.recipe}"}
        return parts

    @property
    def revisions(self) -> dict[str, int]:
        """The revision of each of `parts`, by role."""
        return {role: revision_of(part) for role, part in self.parts.items()} | self.old_revisions

    def as_dict(self) -> dict[str, Any]:
        """The settings as plain values, which `parse_run` reads back."""
        data, model, objective = self.data, self.model, self.objective
        values = {
            "data": {"kind": data.kind, **values_of(data), **getattr(data, "options", {})},
            "model": {"kind": model.kind, "name": model.name, **model.values()},
            "objective": {"kind": objective.kind, **objective.values()},
            **values_of(self),
            **({"loss_digest": self.loss_digest} if self.loss_digest else {}),
            "revisions": self.revisions,
        }
        for group, name in TARGET_FIELDS.items():
            values[group] = {"_target_" if k == name else k: v for k, v in values[group].items()}
        return values

    def settings(self, changed_only: bool = False) -> dict[str, Any]:
        """Everything that can change this run's numbers, by dotted key. A revision shows only if old."""
        data = identity_of(self.data, changed_only) | getattr(self.data, "options", {})
        data.pop("name", None)
        flat = {"data": self.data.name, "data.kind": self.data.kind, **_under("data", data)}
        flat |= {"model": self.model.name, "model.kind": self.model.kind}
        for key, value in self.model.values(changed_only).items():
            flat[key if key in SHARED_WITH_MODEL else f"model.{key}"] = value
        sampling = identity_of(self, changed_only, Sampling)
        flat |= {key: sampling[key] for key in sampling if key == "seed" or self.kind == "trajectory"}
        if self.trains_network:
            flat |= identity_of(self, changed_only, Training)
            flat |= {"loss.digest": self.loss_digest} if self.loss_digest else {}
            if not (changed_only and self.objective == RunConfig.objective):
                flat |= {
                    "objective": self.objective.kind,
                    **_under("objective", self.objective.values(changed_only)),
                }
        return flat | {f"{role}.revision": number for role, number in self.old_revisions.items()}


def _under(group: str, values: dict[str, Any]) -> dict[str, Any]:
    return {f"{group}.{key}": value for key, value in values.items()}
