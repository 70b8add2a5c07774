"""Finding scores: each file of this package that defines `SCORE`, and a user's own by FILE.FUNCTION."""

import importlib
import pkgutil
from functools import cache, partial
from pathlib import Path

from gil_lightning.data.settings import is_dotted
from gil_lightning.scores.attempt import Attempt
from gil_lightning.scores.base import Score
from gil_lightning.utils.rules import Rule
from gil_lightning.utils.user_code import blamed_on, find


def _built_in() -> dict[str, Score]:
    names = [found.name for found in pkgutil.iter_modules([str(Path(__file__).parent)])]
    modules = [
        importlib.import_module(f"{__package__}.{n}") for n in names if n not in ("catalogue", "evaluation")
    ]
    found = [module.SCORE for module in modules if hasattr(module, "SCORE")]
    return {score.name: score for score in sorted(found, key=lambda score: score.name != "dtw")}


SCORES = _built_in()


def _by_user(name: str, attempt: Attempt) -> list[float]:
    function = find("data.scores", name)
    with blamed_on(f"The score {name}"):
        return [float(function(path.copy(), true.copy())) for path, true in attempt.pairs]


@cache
def score_named(name: str) -> Score:
    """A built-in score, or a user's `function(generated, truth)`, which is imported only to measure."""
    return SCORES.get(name) or Score(name, name.rpartition(".")[2], partial(_by_user, name))


SCORE = Rule(
    f"{', '.join(SCORES)} or FILE.FUNCTION", lambda v: is_dotted(v) or (isinstance(v, str) and v in SCORES)
)
