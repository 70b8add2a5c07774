"""last.ckpt: tensors and plain values only, so that loading unpickles no object."""

import io
import zipfile
from typing import Any

import torch
from torch import nn

from gil_lightning.store import FORMAT, DamagedFile, RunFolder, write_atomically
from gil_lightning.store.run import check_format


def write_checkpoint(folder: RunFolder, content: dict[str, Any]) -> None:
    buffer = io.BytesIO()
    torch.save({"format": FORMAT} | content, buffer)
    write_atomically(folder.checkpoint, buffer.getvalue())


def read_checkpoint(folder: RunFolder) -> dict[str, Any]:
    data = folder.checkpoint.read_bytes()
    try:
        if zipfile.ZipFile(io.BytesIO(data)).testzip():  # torch ignores the checksums
            raise zipfile.BadZipFile
        content = torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
        found = content["format"]
    except Exception:  # what a damaged archive raises is no short list
        raise DamagedFile(folder.checkpoint) from None
    check_format(found, folder.checkpoint)
    return content


def weights_of(model: nn.Module) -> dict[str, torch.Tensor]:
    return {name: tensor.detach().to("cpu", copy=True) for name, tensor in model.state_dict().items()}
