"""Kills a sweep at random moments. `make faults` does so 50 times."""

import os
import random
import signal
import time
from itertools import count

import pytest
from helpers import curves, folders, outcomes, started, wait_for

pytestmark = pytest.mark.slow
FAULTS = int(os.environ.get("GIL_FAULTS", 2))
SWEEP = ("model=rnn,transformer", "p_drop=0.1", "n_seq=1,2,4", "epochs=4000", "checkpoint_seconds=0.05")


def results(study):
    return {path: path.read_bytes() for path in study.glob("runs/*/result.json")}


def starts(study):
    return sum(log.read_text().count("Training from") for log in study.glob("runs/*/run.log"))


def interrupt(study, rng):
    """Whether the signal found the sweep still running. Most come after a run has begun."""
    before, unfinished = starts(study), len(results(study)) < 6
    with started(*SWEEP, f"study={study.name}", "workers=2", cwd=study.parents[1]) as sweep:
        if unfinished and rng.random() < 0.85:
            wait_for(lambda: starts(study) > before or sweep.poll() is not None)  # it may only need to score
        time.sleep(rng.uniform(0, 1.5))
        if sweep.poll() is not None:
            return False
        number = rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
        rng.choice([os.kill, os.killpg])(sweep.pid, number)
        sweep.communicate(timeout=60)
        return sweep.returncode != 0


def test_no_result_is_lost_corrupted_or_changed(tmp_path, cli):
    cli(*SWEEP)
    undisturbed, rng, faults = tmp_path / "multirun" / "default", random.Random(0), 0
    for index in count():
        study, finished = undisturbed.with_name(f"shaken{index}"), {}
        while faults < FAULTS and len(finished) < 6:
            faults += interrupt(study, rng)
            assert finished.items() <= (finished := results(study)).items()
        cli(*SWEEP, f"study={study.name}")
        assert finished.items() <= results(study).items()
        assert outcomes(study) == outcomes(undisturbed)
        assert list(map(curves, folders(study))) == list(map(curves, folders(undisturbed)))
        print(f"{faults} faults; study {index} is as undisturbed, after {starts(study)} starts of its runs")
        if faults >= FAULTS:
            break
