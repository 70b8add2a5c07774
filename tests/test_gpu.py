import numpy as np
import pytest
import torch
from helpers import gil, outcome, outcomes, planned, trained
from test_packed import PACKS, assert_pack_matches_torch, engine_of

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.mark.parametrize("settings", PACKS)
def test_a_captured_pack_matches_torch_on_the_cpu(tmp_path, settings):
    assert_pack_matches_torch(tmp_path, settings, gpu=0)


def test_a_diverging_run_leaves_the_others_untouched():
    losses = []
    for poisoned in (False, True):
        engine = engine_of("transformer", poisoned, device="cuda:0")
        engine.capture(0)
        losses.append(engine.advance(0, 5))
    assert np.isnan(losses[1][1]).all() and np.array_equal(losses[0][::2], losses[1][::2])


@pytest.mark.parametrize("model", ["rnn", "transformer"])
def test_the_torch_engine_agrees_across_devices(tmp_path, model):
    runs = planned(f"model={model}", "n_seq=3", "p_drop=0.1", "epochs=20", "data.steps=12")
    cpu, gpu = (outcome(*trained(tmp_path / str(gpu), runs, "torch", gpu=gpu)) for gpu in (None, 0))
    assert gpu["dtw"] == pytest.approx(cpu["dtw"], rel=1e-3)


def test_a_sweep_says_that_it_uses_the_gpu(tmp_path):
    assert "packed on GPU" in gil("-m", "n_seq=1,2", "epochs=20", "accelerator=gpu", cwd=tmp_path)
    assert {run["status"] for run in outcomes(tmp_path / "multirun" / "default").values()} == {"done"}
