"""From a run's folder to its trained model. Imports no Lightning."""

from gil_lightning.config import RunConfig
from gil_lightning.config.parts import CUSTOM
from gil_lightning.config.revisions import loads
from gil_lightning.models.predictor import Predictor
from gil_lightning.store import RunFolder
from gil_lightning.study.checkpoint import fitting, read_checkpoint
from gil_lightning.training.trained import Layout, TrainedModel
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.pickled import is_defined_here


def _is_as_copied(run: RunConfig, folder: RunFolder) -> bool:
    """Whether the files that a run of format 1 or 2 kept are unchanged. Its digest covers only those."""
    if (result := folder.read_result()) is None or result.format >= 3:
        return False
    copies = {file.relative_to(folder.source): file.read_bytes() for file in folder.source.rglob("*.py")}
    return bool(copies) and copies.items() <= run.model.sources().items()


def _check_source(run: RunConfig, folder: RunFolder, allow_changed: bool) -> None:
    """Refuses a model whose code has changed since the run.

    The copy in the run is never imported unasked: a run folder may come from anyone.
    """
    if is_defined_here(run.model.module):
        return
    override = (
        "If it computes what it did, use --allow-changed-source, or allow_changed_source=True in Python."
    )
    if run.model.kind != CUSTOM and not (allow_changed or loads(run.parts["model"], run.revisions["model"])):
        raise UserError(
            f"{folder.path} was trained with revision {run.revisions['model']} of model={run.model.kind}, "
            f"which has changed since. Train it again, or use the release that trained it. {override}"
        )
    kept = (
        f" The run keeps a copy of its source: read it, and give {folder.source} as --config-dir to use it."
    )
    kept *= folder.source.is_dir()
    try:
        has_changed = run.model.with_present_source() != run.model and not _is_as_copied(run, folder)
    except UserError as error:
        raise UserError(f"{error}{kept}") from None
    if has_changed and not allow_changed:
        raise UserError(
            f"The source of {run.model.module} has changed since {folder.path} was trained. {override}{kept}"
        )


def load_model(run: RunConfig, folder: RunFolder, allow_changed_source: bool = False) -> TrainedModel:
    """The run's model, with the weights of its checkpoint."""
    _check_source(run, folder, allow_changed_source)
    if not folder.checkpoint.is_file():
        raise UserError(f"{folder.checkpoint} is missing: copy the whole run folder.")
    saved = read_checkpoint(folder)
    layout = Layout(**saved["layout"])
    predict = run.predict if run.model.by_gradient else "next"
    predictor = Predictor(run.model.network(len(layout.centre), run.seed), len(layout.columns), predict)
    weights = {key.removeprefix("predictor."): tensor for key, tensor in saved["state_dict"].items()}
    with fitting(folder):
        predictor.make_room(weights, "")
        predictor.load_state_dict(weights)
    return TrainedModel(predictor, layout, run.seed, saved["history"]["engine"])
