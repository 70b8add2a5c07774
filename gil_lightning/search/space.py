"""What tuning may change, and the recipes that it tries."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from gil_lightning.config.schema import SHARED_WITH_MODEL
from gil_lightning.sweep.overrides import as_text
from gil_lightning.sweep.point import Point
from gil_lightning.training.settings import Training
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.rules import keys_of

FIRST_AXES = (0, 1, 2, 4, 7, 3, 12, 9)  # of which no two go hand in hand over the first 16 points
DRAWS_A_TRIAL = 32  # before a small space counts as used up
SHARED_KEYS = {*keys_of(Training), "objective"} - {"epochs", "engine"}
Recipe = dict[str, Any]


def setting_name(key: str) -> str:
    """As `RunConfig.settings` has it."""
    return key.removeprefix("model.") if key.removeprefix("model.") in SHARED_WITH_MODEL else key


@dataclass(frozen=True)
class Space:
    """Each setting's choices, in the order of the design's axes. One that does not apply has none."""

    point: Point
    choices: Mapping[str, list[Any]]

    @classmethod
    def of(cls, point: Point) -> "Space":
        choices = {}
        for prefix, space in point.spaces().items():
            if not isinstance(space, Mapping):
                raise UserError(f"{prefix} must give each setting a list, as in {{lr: [0.001, 0.01]}}.")
            for name, values in space.items():
                key = _key(point, prefix, str(name))
                if values is not None and not isinstance(values, list):
                    raise UserError(
                        f"{prefix}.{name}={as_text(values)} is not allowed: use a list of values, or null."
                    )
                choices[key] = values or []
        typed, trains = {*map(setting_name, [*point.settings, *point.choices])}, point.run().trains_network
        for key, values in choices.items():
            if setting_name(key) in typed or not (trains or key.startswith("model.")):
                choices[key] = []
            for value in values if choices[key] else ():
                point.but({key: value}).run()  # refuses a wrong one, though no trial may draw it
        return cls(point, {key: values for key, values in choices.items() if trains or values})

    def recipes(self, count: int) -> list[Recipe]:
        """The model as it stands, and then the first points of one Sobol sequence that make another run.

        Those that differ in a shared setting come first, so that all models have the same ones.
        """
        drawn = list({repr(recipe): recipe for recipe in self._drawn(count * DRAWS_A_TRIAL)}.values())
        found: list[Recipe] = []
        for with_own in (False, True):
            seen = {self._name(recipe, with_own) for recipe in found}
            for recipe in drawn:
                if len(found) < count and (name := self._name(recipe, with_own)) not in seen:
                    seen.add(name)
                    found.append(recipe)
        return found

    def _name(self, recipe: Recipe, with_own: bool) -> str:
        changes = {key: value for key, value in recipe.items() if with_own or not key.startswith("model.")}
        return repr(sorted(self.point.but(changes).run().settings().items()))

    def _drawn(self, count: int) -> Iterator[Recipe]:
        """The first points stay the same when more are asked for, and so do the first axes."""
        from scipy.stats.qmc import Sobol  # slow to import

        axes = [*FIRST_AXES, *(axis for axis in range(len(self.choices)) if axis not in FIRST_AXES)]
        yield {}
        for shares in Sobol(max(axes) + 1, scramble=False).random_base2(count.bit_length())[1:, axes]:
            drawn = zip(self.choices.items(), shares, strict=False)
            yield {key: values[int(share * len(values))] for (key, values), share in drawn if values}


def _key(point: Point, prefix: str, name: str) -> str:
    """In a model's file, a bare name is the model's own unless only the run has it."""
    is_shared = name in SHARED_KEYS or name.startswith("objective.")
    is_own = prefix == "model.space" and (name in point.values["model"] or not is_shared)
    if is_own and name not in ("name", "kind", "module", "_target_", "epochs") and "." not in name:
        return f"model.{name}"
    if is_shared:
        return name
    raise UserError(
        f"{prefix}.{name} cannot be tuned. Use {', '.join(sorted(SHARED_KEYS))}, a setting of the objective "
        "or, in model.space, one of the model. Tuning finds when to stop by itself, up to epochs."
    )
