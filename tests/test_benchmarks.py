"""The benchmarks are timed by `make bench`. Here they only have to work."""

import subprocess
import sys

import pytest
from helpers import ROOT, environment

BARE = """
import sys
for name in "hydra omegaconf pytorch_lightning tslearn platformdirs pandas filelock pytest".split():
    sys.modules[name] = None
from benchmarks import gpu
gpu.MODELS, gpu.GRID_SIZES, gpu.DROPOUT = {"Gated": gpu.Gated}, [1], {"rnn": [[0]]}
gpu.main()
"""


@pytest.mark.slow
def test_the_gpu_check_needs_only_what_a_bare_machine_has(tmp_path):
    line = [sys.executable, "-c", BARE, "--device=cpu", "--epochs=2"]
    done = subprocess.run(line, cwd=ROOT, env=environment(NUMBA_CACHE_DIR=str(tmp_path)), capture_output=True)
    assert done.returncode == 0 and done.stdout.count(b"| ok |") == 4, done
