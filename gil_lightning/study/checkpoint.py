"""last.ckpt: a Lightning checkpoint of tensors and plain values only, so that loading unpickles no object."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import torch

from gil_lightning.store import FORMAT, DamagedFile, RunFolder
from gil_lightning.store.result import installed_versions
from gil_lightning.store.run import check_archive, check_format
from gil_lightning.utils.errors import UserError

if TYPE_CHECKING:
    from gil_lightning.training.multi_step import MultiStepModule

Checkpoint = dict[str, Any]


def checkpoint_file(module: "MultiStepModule", optimizer: torch.optim.Optimizer, **more: Any) -> bytes:
    """That of one run. `Trainer.save_checkpoint` cannot make it, as the runs of a group share a Trainer."""
    content = {
        "format": FORMAT,
        "pytorch-lightning_version": installed_versions()["pytorch-lightning"],
        "epoch": 0,
        "global_step": module.history.step,
        "state_dict": module.state_dict(),
        "optimizer_states": [optimizer.state_dict()],
        "lr_schedulers": [],
        "hyper_parameters": dict(module.hparams),
    }
    module.on_save_checkpoint(content)
    buffer = io.BytesIO()
    torch.save(_on_cpu(content | more), buffer)
    return buffer.getvalue()


def _on_cpu(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _on_cpu(item) for key, item in value.items()}
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return [_on_cpu(item) for item in value]
    return value.detach().to("cpu", copy=True) if torch.is_tensor(value) else value


def read_checkpoint(folder: RunFolder) -> Checkpoint:
    """The run's checkpoint, converted if it has an earlier format."""
    data = folder.checkpoint.read_bytes()
    check_archive(folder.checkpoint, data)  # torch ignores the checksums
    try:
        content = torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
        found = content["format"]
    except Exception:  # what a damaged archive raises is no short list
        raise DamagedFile(folder.checkpoint) from None
    check_format(found, folder.checkpoint)
    return _from_format_1(content) if found == 1 else content


@contextmanager
def fitting(folder: RunFolder) -> Iterator[None]:
    """Around loading a checkpoint's weights: turns a mismatch into a message."""
    try:
        yield
    except (KeyError, RuntimeError) as error:
        raise UserError(
            f"The weights in {folder.checkpoint} do not fit the model as it is now. Use the code that "
            f"trained them, or remove that file to train again. {' '.join(str(error).split())}"
        ) from None


def _from_format_1(old: Checkpoint) -> Checkpoint:
    """The checkpoint in today's layout. Adam's moments stay flat, until `restore_optimizer` splits them."""
    history = {"engine": old["engine"], "step": old["epoch"], "curves": old["curves"]}
    new = {"history": history | {"loss": old["train_loss"], "seconds": old["train_seconds"]}}
    was, now = "", "network."  # a regression run's
    if "columns" in old:
        new["layout"] = {key: old[key] for key in ("columns", "centre", "size", "steps")}
        new["layout"] |= {"inputs": [], "context": 1, "dt": None}
        is_users = all(key.startswith("network.module.") for key in old["state_dict"])
        was, now = "network.module." if is_users else "network.", "predictor.network."
    weights = {now + key.removeprefix(was): tensor for key, tensor in old["state_dict"].items()}
    return new | {"state_dict": weights, "moments": old["moments"]}


def restore_optimizer(saved: Checkpoint, module: "MultiStepModule", optimizer: torch.optim.Optimizer) -> None:
    if "optimizer_states" in saved:
        optimizer.load_state_dict(saved["optimizer_states"][0])
        return
    parameters = list(module.parameters())
    for key, flat in zip(("exp_avg", "exp_avg_sq"), saved["moments"], strict=False):
        for p, values in zip(parameters, flat.split([p.numel() for p in parameters]), strict=True):
            if p.requires_grad:
                optimizer.state[p][key].copy_(values.view(p.shape))
