"""What this machine has to offer: cores, memory and GPUs."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

PROBE = "import torch\nfor i in range(torch.cuda.device_count()): print(torch.cuda.mem_get_info(i)[0])"


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def usable_bytes() -> int:
    available = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # a container's limit
        return min(available, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return available


def free_gpu_bytes(insist: bool) -> list[int]:
    """One entry a visible GPU. Another process asks, so that this one holds neither torch nor a context."""
    if not insist and not shutil.which("nvidia-smi"):
        return []
    answer = subprocess.run([sys.executable, "-c", PROBE], capture_output=True, text=True)
    return [int(line) for line in answer.stdout.split()] if answer.returncode == 0 else []
