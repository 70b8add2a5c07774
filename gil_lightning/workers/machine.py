"""What this machine has to offer: cores and memory."""

from contextlib import suppress
from pathlib import Path

import psutil

MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")  # a container's


def usable_cores() -> int:
    """The number of cores within this process's affinity and a container's CPU quota."""
    from joblib import cpu_count  # slow to import

    return cpu_count()


def usable_bytes() -> int:
    available = psutil.virtual_memory().available
    for limit in MEMORY_LIMITS:
        with suppress(OSError, ValueError):
            available = min(available, int(Path(limit).read_text()))
    return available
