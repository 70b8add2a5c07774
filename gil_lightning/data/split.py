"""Which recordings are trained on, and which are scored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import zip_longest

from gil_lightning.data.sampling import SPLIT, TUNING, Sampling
from gil_lightning.utils.errors import UserError

Family = list[int]  # the numbers of a recording and its copies


@dataclass(frozen=True)
class Split:
    """Recordings by number."""

    scored: list[int]
    pool: list[int]  # a run trains on its first N
    reserved: list[int]  # for validation alone


@dataclass(frozen=True)
class Splitter:
    """Deals out whole families, so that a recording and its copies stay on one side."""

    families: list[Family]
    names: list[str]
    rotate: bool = False
    test: Sequence[str | int] = ()
    reserve: bool = False  # keeps the same recordings for validation at every seed

    def __call__(self, sampling: Sampling) -> Split:
        named = {self._number(name) for name in self.test}
        test = [family for family in self.families if named & {*family}]
        rest, reserved = _without(self.families, test), []
        if self.reserve:
            reserved = self._validation(_shuffled(rest, Sampling(), TUNING), sampling, 1 if test else 2)
            rest = _without(rest, reserved)
        pool = _shuffled(rest, sampling, SPLIT)
        if not test and len(rest) > 1:
            count = min(max(1, len(rest) // 4), sampling.n_eval)
            ring, first = _shuffled(rest, Sampling(), SPLIT), sampling.seed * count
            test = [ring[(first + i) % len(ring)] for i in range(count)] if self.rotate else pool[:count]
            pool = _without(pool, test)
        scored = sorted(named) or [family[0] for family in test]
        if sampling.scored_on == "validation":
            reserved = reserved or self._validation(pool[::-1], sampling, 1)
            pool, scored, reserved = _without(pool, reserved), [family[0] for family in reserved], []
        if not pool:
            raise UserError("data.test leaves no recording to train on, other than copies. Name fewer.")
        in_turn = [i for layer in zip_longest(*pool) for i in layer if i is not None]  # copies come last
        return Split(scored, in_turn, [family[0] for family in reserved])

    def checked(self, sampling: Sampling) -> Split:
        """Refuses an `n_seq` that the pool cannot supply."""
        split, count = self(sampling), len(self.names)
        if sampling.n_seq > (most := len(split.pool)):
            have = f"{count} recording{'s' * (count > 1)}"
            have += f", {count - most} of them held out" * (most < count)
            raise UserError(
                f"n_seq={sampling.n_seq} is not allowed: the data has {have}. Use at most {most}."
            )
        return split

    def seeds_to_score_all(self, sampling: Sampling) -> int:
        split = replace(self, rotate=True)(replace(sampling, scored_on="test"))
        return -(-(len(self.families) - len(split.reserved)) // max(1, len(split.scored)))

    def _validation(self, families: list[Family], sampling: Sampling, needed: int) -> list[Family]:
        if len(families) <= needed:
            raise UserError(
                "Tuning needs three different recordings or more: to train on, to validate on and to score. "
                f"The data has {len(self.families)}" + (", and data.test takes some." if self.test else ".")
            )
        return families[: min(max(1, len(families) // 5), sampling.n_eval)]

    def _number(self, name: str | int) -> int:
        if str(name) in self.names:
            return self.names.index(str(name))
        if isinstance(name, int) and name < len(self.names) and not any(map(str.isdigit, self.names)):
            return name
        shown = get_close_matches(str(name), self.names, 12, 0)
        raise UserError(
            f"data.test names {name}, and no recording is called so. "
            f"Use {', '.join(sorted(shown))}{', ...' * (len(shown) < len(self.names))}"
        )


def _shuffled(families: list[Family], sampling: Sampling, stream: int) -> list[Family]:
    return [families[i] for i in sampling.stream(stream).permutation(len(families))]


def _without(families: list[Family], others: list[Family]) -> list[Family]:
    gone = {family[0] for family in others}
    return [family for family in families if family[0] not in gone]
