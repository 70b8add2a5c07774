"""The parts of a run that are classes: its model and its objective."""

import inspect
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from gil_lightning.utils import registry
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.registry import Spec
from gil_lightning.utils.user_code import blamed_on, digest_of, find, is_installed, source_files

CUSTOM = "custom"  # the kind of a user's model
REGRESSOR = "regressor"  # its kind once it has been built, and found to have `fit` and `predict`


@cache
def model_kinds() -> dict[str, Spec]:
    """Every built-in model, by kind."""
    return registry.models() | {"two_layer": registry.TWO_LAYER}


def _changed(options: dict[str, Any], spec: Spec) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value != spec[key]}


def _texts(value: Any) -> Iterator[str]:
    """Each text within a setting."""
    yield from [value] if isinstance(value, str) else ()
    for item in value.values() if isinstance(value, Mapping) else value if isinstance(value, list) else ():
        yield from _texts(item)


def _targets(value: Any) -> Iterator[str]:
    """Each `_target_` within a setting."""
    if isinstance(value, Mapping):
        yield from [str(value["_target_"])] if "_target_" in value else ()
    for item in value.values() if isinstance(value, Mapping) else value if isinstance(value, list) else ():
        yield from _targets(item)


@dataclass(frozen=True)
class ModelConfig:
    """A built-in model or a user's class. Either is built as `Class(dim, **options)`."""

    name: str
    kind: str
    options: dict[str, Any] = field(default_factory=dict)
    module: str | None = None  # the `_target_` that names a user's class
    digest: str | None = None  # of the user's source

    @property
    def spec(self) -> Spec | None:
        return model_kinds().get(self.kind)

    @property
    def by_gradient(self) -> bool:
        return self.spec.by_gradient if self.spec else self.kind != REGRESSOR

    @property
    def fewest_points(self) -> int:
        """That it can be fitted to."""
        return 1 + (self.options[self.spec.lags] if self.spec and self.spec.lags else 1)

    def sized(self, context: int) -> "ModelConfig":
        """The model with a number for each size that is `auto`, where it is given so many true points."""
        return replace(self, options=self.spec.sized(self.options, context)) if self.spec else self

    def values(self, changed_only: bool = False) -> dict[str, Any]:
        """The settings, or only those that differ from their defaults."""
        if self.spec:
            return _changed(self.options, self.spec) if changed_only else dict(self.options)
        digest = {} if changed_only and self.digest is None else {"digest": self.digest}
        return {"module": self.module, **digest, **self.options}

    def sources(self, run: bool = True) -> dict[Path, bytes]:
        """A user's files as they are now, each by its place within its folder. See `source_files`."""
        nested = [name for name in _targets(self.options) if not _is_library(name)]
        own = (
            [self.module] if self.module and not (self.kind == REGRESSOR and _is_library(self.module)) else []
        )
        names = [*own, *nested] if self.module else []
        files = (source_files("model._target_", name, _texts(self.options), run) for name in names)
        return {place: text for each in files for place, text in each.items()}

    def with_present_source(self) -> "ModelConfig":
        """A copy whose digest is that of the user's files as they are now."""
        return replace(self, digest=digest_of(self.sources()))

    def network(self, columns: int, seed: int) -> Any:
        """The nn.Module, with the first weights that `seed` gives."""
        from torch import nn

        from gil_lightning.models.regressor import Regressor, is_regressor
        from gil_lightning.models.seeds import seeded

        kind = self.spec.load() if self.spec else find("model._target_", str(self.module))
        with seeded(seed), blamed_on(f"model={self.name}"):
            network = _built(kind, columns, {key: _instantiated(v) for key, v in self.options.items()})
        if is_regressor(network):
            return Regressor(network, seed)
        if not isinstance(network, nn.Module):
            raise UserError(
                f"model._target_={self.module} is not allowed: use a torch.nn.Module class, "
                "or a regressor with fit and predict."
            )
        return network


def _is_library(name: str) -> bool:
    return name.partition(".")[0] in sys.builtin_module_names or is_installed(name)


def _accepts(target: Any, *arguments: Any, **options: Any) -> bool:
    try:
        inspect.signature(target).bind(*arguments, **options)
    except (TypeError, ValueError):
        return False
    return True


def _built(target: Any, columns: int, options: dict[str, Any]) -> Any:
    """`target(columns, **options)`. A regressor is given the columns only if it cannot do without."""
    from gil_lightning.models.regressor import is_regressor
    from gil_lightning.utils.pickled import CopyOf

    target = CopyOf(target) if is_regressor(target) else target
    if not _accepts(target, **options):
        return target(columns, **options)
    if not _accepts(target, columns, **options) and is_regressor(built := target(**options)):
        return built
    return target(**options) if is_regressor(built := target(columns, **options)) else built


def _instantiated(value: Any) -> Any:
    if not any(_targets(value)):
        return value
    from hydra.utils import instantiate

    return instantiate(value, _convert_="all")


@dataclass(frozen=True)
class ObjectiveConfig:
    kind: str = "next_step"
    options: dict[str, Any] = field(default_factory=dict)

    def values(self, changed_only: bool = False) -> dict[str, Any]:
        return (
            _changed(self.options, registry.objectives()[self.kind]) if changed_only else dict(self.options)
        )
