"""Which GPUs a sweep may use: those of this machine, or those that its jobs ask a cluster for."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from gil_lightning.utils.errors import GPU_FAILED, UserError

PROBE_SECONDS = 120
REMOTE_BYTES = 16 * 10**9  # assumed for a cluster's GPU, which cannot be asked from here
PROBE = """
import json, torch
free, faults = {}, []
for gpu in range(torch.cuda.device_count()):
    try:
        free[gpu] = torch.cuda.mem_get_info(gpu)[0]
    except RuntimeError as error:
        faults.append(f"GPU {gpu} gives {str(error).splitlines()[0]}")
if not free and not faults:
    if not torch.backends.cuda.is_built():
        faults.append(f"PyTorch {torch.__version__} was built without CUDA")
    else:
        torch.cuda.init()  # which raises the driver's own words
print(json.dumps([free, faults]))
"""


class Found(NamedTuple):
    free: dict[int, int]  # bytes, by GPU
    fault: str  # why a GPU is missing from those, or nothing


def probe() -> Found:
    """The GPUs' free memory. Another process asks, so that this one holds no context on any GPU."""
    try:
        answer = subprocess.run(
            [sys.executable, "-c", PROBE], capture_output=True, text=True, timeout=PROBE_SECONDS
        )
    except subprocess.TimeoutExpired:
        return Found({}, f"the driver gave no answer in {PROBE_SECONDS} s")
    if answer.returncode:
        raised = re.findall(r"^[\w.]*(?:Error|Exception)\b.*", answer.stderr, re.MULTILINE)
        return Found(
            {}, raised[-1].rstrip(".") if raised else f"the probe ended with status {answer.returncode}"
        )
    free, faults = json.loads(answer.stdout.splitlines()[-1])
    return Found({int(gpu): size for gpu, size in free.items()}, "; ".join(faults).rstrip("."))


def _is_expected() -> bool:
    return bool(shutil.which("nvidia-smi")) and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1")


def asks_for_gpus(launcher: Mapping[str, Any]) -> bool:
    """Whether a submitit launcher's settings ask for a GPU, by any of sbatch's options."""
    settings = {**launcher, **(launcher.get("additional_parameters") or {})}
    counts = [str(value) for key, value in settings.items() if value and key.startswith("gpus")]
    counts += [part for part in str(settings.get("gres")).split(",") if "gpu" in part]
    return any(count.rpartition(":")[2] != "0" for count in counts)


class Gpus:
    def __init__(self, launcher: Mapping[str, Any] | None, say: Callable[[str], None]) -> None:
        """`launcher` holds the settings of one that may run the jobs on other machines."""
        self.launcher, self.say = launcher, say
        self.have_failed = False
        self._said: set[str] = set()

    @cached_property
    def _found(self) -> Found:
        return probe()

    def _warn_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self.say(f"Warning: {text}")

    def free_bytes(self, insist: bool, could_help: bool) -> dict[int, int]:
        """The free bytes of each GPU that may be used. `insist` is accelerator=gpu."""
        if self.launcher is not None:
            return self._remote(self.launcher, insist)
        if not insist and (self.have_failed or not could_help or not _is_expected()):
            return {}
        free, fault = self._found
        if insist and not free:
            raise UserError(
                f"accelerator=gpu is not possible: PyTorch finds no CUDA GPU here. {fault}. Use auto or cpu."
            )
        if fault:
            self._warn_once(f"{'A' if free else 'No'} GPU is {'left out' if free else 'used'}: {fault}.")
        return free

    def _remote(self, launcher: Mapping[str, Any], insist: bool) -> dict[int, int]:
        if "gpus_per_node" in launcher:  # submitit's
            if insist and not asks_for_gpus(launcher):
                raise UserError(
                    "accelerator=gpu is not possible: the jobs ask for no GPU. "
                    "Add hydra.launcher.gpus_per_node=1."
                )
            if not insist and asks_for_gpus(launcher):
                self._warn_once("The jobs ask for GPUs, and will use none without accelerator=gpu.")
        return {0: REMOTE_BYTES} if insist else {}

    def failed(self, gpu: int, reason: str) -> None:
        """From now on, `auto` plans without them."""
        if not self.have_failed:
            self.say(
                f"Warning: A job on GPU {gpu} failed, so its runs continue on the CPU, as will those of any "
                f"other that fails. {reason.removeprefix(GPU_FAILED)}"
            )
        self.have_failed = True
