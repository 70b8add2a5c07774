"""What a score measures: the paths that a model generated, beside the true ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gil_lightning.data.dataset import Dataset, pad
from gil_lightning.scores.geometry import ran_away

Generate = Callable[[np.ndarray, int], np.ndarray]  # given [N, L, C] and context to [N, L, D], in data units


def continued(generate: Generate, data: Dataset, paths: Sequence[np.ndarray], points: int = 0) -> np.ndarray:
    """The model's free run [N, L, D]. It is shown the context and the inputs of `paths`, and no more."""
    given = pad(paths, None, points)
    given[:, data.context :, : data.dim] = given[:, data.context - 1 : data.context, : data.dim]
    with np.errstate(all="ignore"):
        generated = np.array(generate(given.copy(), data.context), float)
    generated[:, : data.context] = given[:, : data.context, : data.dim]
    return generated


@dataclass(frozen=True)
class Attempt:
    """A model's generated paths, with the data that they are scored against.

    `paths` and `truth` are [point, D]. They begin at the last given point, and are multiplied by `weights`.
    """

    data: Dataset
    generate: Generate | None  # None where only stored paths are at hand
    generated: Sequence[np.ndarray]  # one for each of `data.scored`
    long_generated: Sequence[np.ndarray] = ()  # followed for longer; for a drawing, from random starts
    weights: np.ndarray | float = 1.0

    def counted(self, paths: Sequence[np.ndarray]) -> list[np.ndarray]:
        with np.errstate(all="ignore"):
            return [path[self.data.context - 1 :, : self.data.dim] * self.weights for path in paths]

    @property
    def paths(self) -> list[np.ndarray]:
        return self.counted(self.generated)

    @property
    def truth(self) -> list[np.ndarray]:
        return self.counted(self.data.scored)

    @property
    def pairs(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each generated path with its true one, without the points that were filled in."""
        pairs = [(path[: len(true)], true) for path, true in zip(self.paths, self.truth, strict=True)]
        for i, measured in enumerate(self.data.measured or ()):
            kept = np.r_[True, measured[self.data.context :]]
            if kept[1:].any() and not kept.all():
                pairs[i] = pairs[i][0][kept], pairs[i][1][kept]
        return pairs

    @property
    def long_paths(self) -> list[np.ndarray]:
        return self.counted(self.long_generated)

    @property
    def long_truth(self) -> list[np.ndarray]:
        """The true long runs, which only an equation has."""
        return [] if self.data.long_run is None else self.counted(list(self.data.long_run))

    def follow(self, paths: Sequence[np.ndarray], points: int) -> np.ndarray:
        """What the model makes of other beginnings, in the data's units. A last input is held."""
        assert self.generate is not None
        return continued(self.generate, self.data, paths, points)

    def lost(self, paths: Sequence[np.ndarray]) -> list[bool]:
        """Whether each of these, in the data's units, ran away."""
        view = self.balanced()
        known = np.concatenate(self.data.scored + self.data.train)[:, : self.data.dim] * view.weights
        return ran_away(view.counted(paths), known)

    def balanced(self) -> "Attempt":
        """The same attempt, in units in which the axes weigh alike."""
        return self if self.data.weights is None else replace(self, weights=self.data.weights)

    def standing_still(self) -> "Attempt":
        """The attempt of a model that stays at the last point that it was given."""

        def stay(given: np.ndarray, _: int) -> np.ndarray:
            return given[..., : self.data.dim]

        paths, long_paths = (
            [path[self.data.context - 1, None].repeat(len(path), 0) for path in each]
            for each in (self.generated, self.long_generated)
        )
        return replace(self, generate=stay, generated=paths, long_generated=long_paths)
