"""Follows the changes that callbacks make to the optimiser's settings, whichever engine applies them."""

from dataclasses import dataclass, field, replace
from typing import Any

from torch.optim import Optimizer

from gil_lightning.engines.adam import AdamPlan, Optimiser
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.rules import at_least, checked, plain


def settings_of(group: dict[str, Any]) -> dict[str, float]:
    """A parameter group's settings, under the names that AdamPlan has for them."""
    beta1, beta2 = group["betas"]
    return plain({"beta1": beta1, "beta2": beta2} | {k: group[k] for k in ("lr", "eps", "weight_decay")})


@dataclass
class OptimizerEdits:
    """The optimiser is shown the plan's settings. Where it later differs, a callback has edited it."""

    shown: dict[str, float] = field(default_factory=dict)
    edited: dict[str, float] = field(default_factory=dict)  # they override the module's settings

    def show(self, optimizer: Optimizer, plan: AdamPlan, step: int) -> None:
        """Writes the settings of the step to be taken next into the optimiser."""
        for group in optimizer.param_groups:
            group.update(plan.group_settings(), lr=plan.rates(step, 1).item())
        self.shown = settings_of(optimizer.param_groups[0])

    def follow(self, optimizer: Optimizer, plan: AdamPlan, step: int) -> AdamPlan:
        """`plan` with every edit so far. A schedule goes on from the learning rate that a callback set."""
        first, *others = map(settings_of, optimizer.param_groups)
        for key in (key for other in others for key in first if other[key] != first[key]):
            raise UserError(
                f"A callback gave the optimiser's parameter groups different values of {key}, and every "
                "engine has one learning rate and one set of settings for all weights. Give them the same."
            )
        for key, value in (("amsgrad", False), ("maximize", False), ("decoupled_weight_decay", True)):
            if any(group.get(key, value) != value for group in optimizer.param_groups):
                raise UserError(f"A callback changed the optimiser's {key}, which no engine follows.")
        changed = {key: value for key, value in first.items() if value != self.shown[key]}
        if "lr" in changed:
            share = replace(plan, lr=1.0).rates(step, 1).item()
            self.edited["lr"] = at_least(0).check("A callback's lr", changed.pop("lr")) / (share or 1)
        self.edited |= checked(Optimiser, changed, "A callback's ")
        edited: dict[str, Any] = self.edited
        self.show(optimizer, plan := replace(plan, **edited), step)
        return plan
