"""Writing a Step as an ONNX file, and running that file to check it."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import onnxruntime
import torch

from gil_lightning.export.step import HistoryStep, Step
from gil_lightning.models.state import evaluating
from gil_lightning.utils.errors import UserError


@contextmanager
def _quietly() -> Iterator[None]:
    with ExitStack() as undo:
        undo.enter_context(warnings.catch_warnings(action="ignore"))
        undo.callback(logging.disable, logging.root.manager.disable)
        logging.disable(logging.ERROR)
        yield


@contextmanager
def _refusing(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the model's code, the exporter and the runtime each raise their own
        cause = error.__cause__ or error
        raise UserError(f"{what}: {(str(cause).strip().splitlines() or [repr(cause)])[0]}") from error


def as_onnx(step: Step, dtype: torch.dtype, label: str) -> bytes:
    if isinstance(step, HistoryStep) and not step.predictor.has_forward:
        raise UserError(
            f"{label} has no state of fixed size, so it needs a forward(x) to be exported. "
            "Or let each part of its state be a tensor of fixed shape, with a row for each trajectory."
        )
    example = (torch.zeros(1, step.columns, dtype=dtype), torch.zeros(1, step.size, dtype=dtype))
    with _refusing(f"{label} cannot be written as ONNX"), _quietly(), evaluating(step.predictor):
        names = {"input_names": ["point", "state"], "output_names": ["next_point", "next_state"]}
        proto = torch.onnx.export(step.eval(), example, dynamo=True, verbose=False, **names).model_proto  # type: ignore
    for node in proto.graph.node:
        node.ClearField("metadata_props")  # stack traces, with this machine's paths
    for key in ("columns", "inputs", "context", "dt", "shift_inputs"):
        proto.metadata_props.add(key=key, value=json.dumps(getattr(step.layout, key)))
    return proto.SerializeToString()


def follow(content: bytes, given: np.ndarray, context: int, label: str) -> np.ndarray:
    """Generates one path in onnxruntime, as `TrainedModel.follow` does: [L, C] to [L, D]."""
    with _refusing(f"onnxruntime cannot run {label}"):
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        dtype = np.float64 if session.get_inputs()[0].type == "tensor(double)" else np.float32
        path, state = given.astype(dtype), np.zeros(session.get_inputs()[1].shape, dtype)
        dim = session.get_outputs()[0].shape[1]
        for t in range(1, len(path)):
            point, state = session.run(None, {"point": path[None, t - 1], "state": state})
            if t >= context:
                path[t, :dim] = point[0]
    return path[:, :dim]
