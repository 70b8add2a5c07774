"""From a run's folder to its trained model. Imports no Lightning."""

from gil_lightning.config import RunConfig
from gil_lightning.models.predictor import Predictor
from gil_lightning.store import RunFolder
from gil_lightning.study.checkpoint import read_checkpoint
from gil_lightning.training.trained import Layout, TrainedModel
from gil_lightning.utils.errors import UserError


def _check_source(run: RunConfig, folder: RunFolder, allow_changed: bool) -> None:
    """The copy in the run is never imported unasked: a run folder may come from anyone."""
    kept = (
        f" The run keeps a copy of its source: read it, and give {folder.source} as --config-dir to use it."
    )
    kept *= folder.source.is_dir()
    try:
        has_changed = run.model.with_present_source() != run.model
    except UserError as error:
        raise UserError(f"{error}{kept}") from None
    if has_changed and not allow_changed:
        raise UserError(
            f"The source of {run.model.module} has changed since {folder.path} was trained. If it computes "
            f"what it did, use --allow-changed-source, or allow_changed_source=True in Python.{kept}"
        )


def load_model(run: RunConfig, folder: RunFolder, allow_changed_source: bool = False) -> TrainedModel:
    _check_source(run, folder, allow_changed_source)
    if not folder.checkpoint.is_file():
        raise UserError(f"{folder.checkpoint} is missing: copy the whole run folder.")
    saved = read_checkpoint(folder)
    layout, predict = Layout(**saved["layout"]), run.predict if run.model.by_gradient else "next"
    predictor = Predictor(run.model.network(len(layout.centre), run.seed), len(layout.columns), predict)
    weights = {key.removeprefix("predictor."): tensor for key, tensor in saved["state_dict"].items()}
    try:
        predictor.make_room(weights, "")
        predictor.load_state_dict(weights)
    except (KeyError, RuntimeError) as error:
        problem = " ".join(str(error).split())
        raise UserError(
            f"The weights in {folder.checkpoint} do not fit the model as it is now. {problem}"
        ) from None
    return TrainedModel(predictor, layout, run.seed, saved["history"]["engine"])
