"""What tuning may change, and the candidates that it tries."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from gil_lightning.config import RunConfig
from gil_lightning.config.schema import SHARED_WITH_MODEL
from gil_lightning.engines.adam import Optimiser
from gil_lightning.training.settings import Training
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.rules import keys_of

FIRST_AXES = (0, 1, 2, 4, 7, 3, 12, 9)  # of which no two go hand in hand over the first 16 points
DRAWS_A_TRIAL = 32  # before a small space counts as used up
SHARED_KEYS = {*keys_of(Training), "objective"} - {"epochs", "engine", "recipe"}
PAPER_ONLY = {*keys_of(Optimiser), *SHARED_WITH_MODEL, "input_noise", "objective"}
SPACES = ("space", "model.space")
IN_SPACES = ("space.", "model.space.")
Changes = Mapping[str, Any]  # values by the keys that a user types, such as model.hidden


def setting_name(key: str) -> str:
    """The key as `RunConfig.settings` has it."""
    return key.removeprefix("model.") if key.removeprefix("model.") in SHARED_WITH_MODEL else key


def is_ignored(key: str, run: RunConfig) -> bool:
    """Whether the run's recipe is fit, and this setting acts only under the paper's."""
    is_papers = setting_name(key).partition(".")[0] in PAPER_ONLY or (
        key == "model.h0" and bool(run.model.spec)
    )
    return is_papers and run.trains_network and run.recipe == "fit"


@dataclass(frozen=True)
class Space:
    """Each setting's choices, in the order of the design's axes. One that does not apply has none."""

    run_with: Callable[[Changes], RunConfig]
    choices: Mapping[str, list[Any]]

    @classmethod
    def of(cls, run_with: Callable[[Changes], RunConfig], config: Any, typed: Changes) -> "Space":
        """The space that a config's `space` and `model.space` give. Settings in `typed` are held fixed."""
        run, choices = run_with({}), {}
        for prefix, name, values in _entries(config, typed, run.recipe):
            key = _key(config["model"], prefix, name)
            if values is not None and not isinstance(values, list):
                raise UserError(f"{prefix}.{name}={values} is not allowed: use a list of values, or null.")
            is_moot = is_ignored(key, run) or (key == "predict" and run.recipe == "fit")
            if is_moot and values and _is_typed(prefix, name, typed):
                raise UserError(
                    f"{prefix}.{name} cannot be tuned under recipe=fit, which settles it by itself. "
                    "Leave it out, or use recipe=paper."
                )
            if not is_moot:
                choices[key] = values or []
        fixed = {*map(setting_name, typed)}
        for key, values in choices.items():
            if setting_name(key) in fixed or not (run.trains_network or key.startswith("model.")):
                choices[key] = []
            for value in values if choices[key] else ():
                run_with({key: value})  # refuses a wrong one, though no trial may draw it
        return cls(run_with, {key: values for key, values in choices.items() if run.trains_network or values})

    def draw(self, count: int) -> list[Changes]:
        """The model as it stands, and then the first points of one Sobol sequence that make another run.

        Those that differ in a shared setting come first, so that all models have the same ones.
        """
        drawn = list({repr(changes): changes for changes in self._sequence(count * DRAWS_A_TRIAL)}.values())
        found: list[Changes] = []
        for with_own in (False, True):
            seen = {self._name(changes, with_own) for changes in found}
            for changes in drawn:
                if len(found) < count and (name := self._name(changes, with_own)) not in seen:
                    seen.add(name)
                    found.append(changes)
        return found

    def _name(self, changes: Changes, with_own: bool) -> str:
        kept = {key: value for key, value in changes.items() if with_own or not key.startswith("model.")}
        return repr(sorted(self.run_with(kept).settings().items()))

    def _sequence(self, count: int) -> Iterator[Changes]:
        """No change, and then settings from a Sobol sequence. Its start does not depend on `count`."""
        from scipy.stats.qmc import Sobol  # slow to import

        axes = [*FIRST_AXES, *(axis for axis in range(len(self.choices)) if axis not in FIRST_AXES)]
        yield {}
        for shares in Sobol(max(axes) + 1, scramble=False).random_base2(count.bit_length())[1:, axes]:
            drawn = zip(self.choices.items(), shares, strict=False)
            yield {key: values[int(share * len(values))] for (key, values), share in drawn if values}


def _entries(config: Any, typed: Changes, recipe: str) -> Iterator[tuple[str, str, Any]]:
    """Each space's name with one of its settings and that setting's values. A later entry wins."""
    for prefix, given in zip(SPACES, (config.get("space"), config["model"].get("space")), strict=True):
        space = dict(_mapping(prefix, given))
        for_fit = _mapping(f"{prefix}.fit", space.pop("fit", None))
        space |= for_fit if recipe == "fit" else {}
        space |= {
            key.removeprefix(f"{prefix}."): v for key, v in typed.items() if key.startswith(f"{prefix}.")
        }
        yield from ((prefix, str(name), values) for name, values in space.items())


def _mapping(key: str, space: Any) -> Mapping[str, Any]:
    if not isinstance(space or {}, Mapping):
        raise UserError(f"{key} must give each setting a list, as in {{hidden: [10, 20]}}.")
    return space or {}


def _is_typed(prefix: str, name: str, typed: Changes) -> bool:
    return f"{prefix}.{name}" in typed or name in (typed.get(prefix) or ())


def _key(model: Collection[str], prefix: str, name: str) -> str:
    """The setting that a name in a space means. In a model's space it is the model's own, if it can be."""
    is_shared = name in SHARED_KEYS or name.startswith("objective.")
    is_own = prefix == "model.space" and (name in model or not is_shared)
    if is_own and name not in ("name", "kind", "_target_", "epochs") and "." not in name:
        return f"model.{name}"
    if is_shared:
        return name
    raise UserError(
        f"{prefix}.{name} cannot be tuned. Use {', '.join(sorted(SHARED_KEYS))}, a setting of the objective "
        "or, in model.space, one of the model. Tuning finds when to stop by itself, up to epochs."
    )
