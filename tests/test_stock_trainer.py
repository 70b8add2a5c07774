"""A Forecaster under Lightning's options that count steps, callbacks that edit it, and accelerators."""

import signal
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import helpers
import numpy as np
import pandas as pd
import pytest
import pytorch_lightning as pl
import torch
from pytorch_lightning import callbacks
from pytorch_lightning.accelerators import CPUAccelerator
from pytorch_lightning.loggers import CSVLogger
from torch import nn
from torch.utils.data import DataLoader

import gil_lightning as gil
from gil_lightning.engines.choice import holds_weights
from gil_lightning.training import forecaster
from gil_lightning.utils import registry, signals

SPIRALS = np.outer(np.exp(1j * np.arange(10)) * np.linspace(1, 2, 10), np.exp((0.3j - 0.05) * np.arange(12)))
PATHS = np.stack([SPIRALS.real, SPIRALS.imag], -1)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Net(nn.Module):
    def __init__(self, frozen=False):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.last = nn.Linear(2, 4).requires_grad_(not frozen), nn.Linear(4, 2)
        self.register_buffer("gain", torch.ones(()))
        self.slope = 1.0

    def forward(self, x):
        return self.last(torch.tanh(self.slope * self.first(x))) * self.gain * (1 if self.training else 2)


trainer = partial(helpers.trainer, scored=False)


def data():
    return gil.TrajectoryDataModule(PATHS, n_seq=4)


def fitted(model, using, ckpt_path=None, **settings):
    module = gil.Forecaster(model, **{"engine": "torch", "steps_per_epoch": 10, "lr": 0.01} | settings)
    using.fit(module, data(), ckpt_path=ckpt_path)
    return module


def weights(module):
    return torch.cat([p.detach().flatten() for p in module.parameters()])


def at_epoch(epoch, change):
    def start(using, module):
        if using.current_epoch == epoch:
            change(module.predictor.network, using.optimizers[0])

    return callbacks.LambdaCallback(on_train_epoch_start=start)


class Ordinary(pl.LightningModule):
    """The reference: Lightning's own loop, with a batch for each step."""

    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(()))

    def training_step(self, batch):
        return self.weight**2

    def validation_step(self, batch):
        pass

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())


class LogsEachStep(pl.Callback):
    def on_train_batch_end(self, using, module, outputs, batch, index):
        module.log("index", float(index), batch_size=1)


class StopsAtOnce(pl.Callback):
    def on_train_start(self, using, module):
        using.should_stop = True


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "more"),
    [
        ({"val_check_interval": 4}, []),
        ({"val_check_interval": 0.5, "max_steps": 23}, []),
        ({"val_check_interval": 13, "check_val_every_n_epoch": None}, []),
        ({"check_val_every_n_epoch": 2, "limit_train_batches": 6, "enable_progress_bar": True}, []),
        ({}, [LogsEachStep()]),
        ({"min_steps": 17}, [StopsAtOnce()]),
    ],
)
def test_steps_are_counted_as_in_an_ordinary_lightning_module(options, more):
    def events(name, fit):
        validated = []
        using = trainer(
            callbacks.ModelCheckpoint(name, every_n_train_steps=7, save_top_k=-1),
            callbacks.LearningRateMonitor("step"),
            callbacks.LambdaCallback(on_validation_end=lambda t, _: validated.append(t.global_step)),
            *more,
            logger=CSVLogger(".", name),
            log_every_n_steps=8,
            **options,
        )
        fit(using)
        table = pd.read_csv(f"{name}/version_0/metrics.csv").set_index("step")
        logged = {tag: table[tag].dropna().index.tolist() for tag in ("lr-AdamW", "index") if tag in table}
        return using.global_step, validated, logged, sorted(path.name for path in Path(name).glob("*.ckpt"))

    expected = events("theirs", lambda t: t.fit(Ordinary(), DataLoader(range(10)), DataLoader(range(1))))
    assert events("ours", lambda using: fitted(Net(), using)) == expected


@pytest.mark.slow
def test_a_checkpoint_within_an_epoch_resumes_with_what_callbacks_changed():
    def change(net, adam):
        net.first.requires_grad_(True)
        adam.param_groups[0].update(lr=0.05, betas=(0.5, 0.9))

    saver = callbacks.ModelCheckpoint(".", "{step}", every_n_train_steps=5, save_top_k=-1)
    whole = fitted(Net(frozen=True), trainer(saver, at_epoch(1, change)), schedule="cosine")
    for step in (15, 20):
        resumed = fitted(Net(), using := trainer(), f"step={step}.ckpt", schedule="cosine")
        assert using.global_step == 30 and torch.equal(weights(resumed), weights(whole))


CHANGES = {
    "unfreeze": lambda net, adam: net.first.requires_grad_(True),
    "freeze": lambda net, adam: net.last.bias.requires_grad_(False),
    "frozen weight": lambda net, adam: net.first.weight.data.neg_(),
    "buffer": lambda net, adam: net.gain.fill_(4),
    "attribute": lambda net, adam: setattr(net, "slope", 3.0),
    "mode": lambda net, adam: net.eval(),
    "settings": lambda net, adam: adam.param_groups[0].update(lr=0.03, betas=(0.5, 0.9), weight_decay=0.5),
}


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["fused", "packed"])
@pytest.mark.parametrize("name", CHANGES)
def test_every_engine_follows_a_callbacks_change(name, engine):
    def ending(engine, *given):
        return weights(fitted(Net(frozen=True), trainer(*given, max_epochs=2), engine=engine))

    expected = ending("torch", at_epoch(1, CHANGES[name]))
    assert not torch.allclose(expected, ending("torch"), atol=1e-3)
    torch.testing.assert_close(ending(engine, at_epoch(1, CHANGES[name])), expected, atol=1e-4, rtol=0)


@pytest.mark.slow
def test_an_engine_is_rebuilt_only_for_a_change_and_keeps_the_moments(monkeypatch):
    built, start = [], forecaster.start_for
    monkeypatch.setattr(forecaster, "start_for", lambda *given: built.append(1) or start(*given))
    plain = fitted(Net(frozen=True), trainer(gil.DTWCallback()), engine="fused")
    assert len(built) == 1
    idle = at_epoch(1, lambda net, _: setattr(net, "note", "unused"))
    assert torch.equal(weights(fitted(Net(frozen=True), trainer(idle), engine="fused")), weights(plain))
    assert len(built) == 3


def test_the_first_learning_rate_and_a_scheduler_are_followed():
    still = callbacks.LambdaCallback(on_train_start=lambda t, _: t.optimizers[0].param_groups[0].update(lr=0))
    assert torch.equal(weights(fitted(Net(), trainer(still, max_epochs=1))), weights(Net()))
    cosine = at_epoch(0, lambda net, adam: adam.param_groups[0].update(lr=0.03))
    edited = fitted(Net(), trainer(cosine, max_epochs=1), schedule="cosine")
    assert torch.equal(
        weights(edited), weights(fitted(Net(), trainer(max_epochs=1), schedule="cosine", lr=0.03))
    )


@pytest.mark.parametrize(
    ("callback", "words"),
    [
        (callbacks.StochasticWeightAveraging(0.1), "StochasticWeightAveraging needs a scheduler"),
        (callbacks.ModelCheckpoint(train_time_interval=pd.Timedelta("1s")), "train_time_interval"),
        (callbacks.LambdaCallback(on_after_backward=print), "on_after_backward would never be called"),
        (at_epoch(0, lambda net, adam: net.requires_grad_(False)), "Every weight is frozen"),
        (at_epoch(0, lambda net, adam: adam.param_groups[0].update(amsgrad=True)), "amsgrad"),
        (at_epoch(0, lambda net, adam: adam.param_groups[0].update(lr=-1)), "callback's lr=-1"),
        (
            at_epoch(0, lambda net, adam: adam.add_param_group({"params": [net.first.bias], "lr": 1})),
            "different values of lr",
        ),
    ],
)
def test_what_cannot_be_followed_is_refused_by_name(callback, words):
    with pytest.raises(ValueError, match=words):
        fitted(Net(frozen=True), trainer(callback))


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(registry.models().keys() - {"stable"}))  # test_rest.py fits that
def test_every_built_in_model_fits(name):
    using = trainer(gil.DTWCallback(), max_epochs=None, max_steps=2, min_steps=2)
    assert fitted(name, using).history.step and np.isfinite(using.callback_metrics["val/loss"].item())


@pytest.mark.parametrize(("context", "delays"), [(1, 1), (3, 3), (6, 4)])
def test_a_model_by_name_has_the_memory_that_its_yaml_file_gives(context, delays):
    using = trainer(max_epochs=1)
    using.fit(gil.Forecaster("gp"), gil.TrajectoryDataModule(PATHS, n_seq=3, context=context))
    using.save_checkpoint("last.ckpt")
    assert len(gil.Forecaster.load_from_checkpoint("last.ckpt").predictor.network.regressions) == delays


def test_a_baseline_is_not_scored_before_it_is_fitted():
    with pytest.raises(ValueError, match=r"call trainer\.fit first"):
        trainer().test(gil.Forecaster("nearest"), data())


def test_numpys_numbers_are_settings_and_the_checkpoint_loads_safely():
    model = {"kind": "gru", "hidden": np.int64(3)}
    using = trainer(max_epochs=1)
    fitted(model, using, steps_per_epoch=np.int64(2), lr=np.float32(0.5), seed=np.uint8(1))
    using.save_checkpoint("last.ckpt")
    assert torch.load("last.ckpt", weights_only=True)["hyper_parameters"]["model"]["hidden"] == 3


class AnyDevice(CPUAccelerator):
    def setup_device(self, device):
        pass


@pytest.mark.slow
@pytest.mark.parametrize(
    ("device", "model", "engine"),
    [
        ("cuda:0", "nearest", "auto"),
        ("cuda:0", Net(frozen=True), "fused"),
        ("mps:0", "sindy", "auto"),
        ("mps:0", Net().double(), "torch"),
    ],
)
def test_a_device_that_the_model_cannot_use_is_left_alone(device, model, engine):
    """The Trainer only believes that it has the device, so a tensor sent there would raise."""
    using = trainer(gil.DTWCallback(), max_epochs=1)
    using.strategy.accelerator, using.strategy._root_device = AnyDevice(), torch.device(device)
    module = fitted(model, using, engine=engine)
    assert np.isfinite(using.test(module, data(), verbose=False)[0]["test/dtw"])
    assert using.strategy.root_device == torch.device(device)


def test_a_network_on_the_torch_engine_uses_cuda():
    assert all(holds_weights(torch.device("cuda"), engine, Net()) for engine in ("auto", "torch"))


@pytest.mark.slow
def test_lightnings_own_callbacks_that_edit_the_model():
    class Thaw(callbacks.BaseFinetuning):
        def freeze_before_training(self, module):
            self.freeze(module.predictor.network.first)

        def finetune_function(self, module, epoch, adam):
            if epoch == 1:
                self.unfreeze_and_add_param_group(module.predictor.network.first, adam, initial_denom_lr=1)

    saver = callbacks.ModelCheckpoint(".", "{step}", save_top_k=-1)
    thawed = fitted(Net(), trainer(Thaw(), saver), engine="fused")
    plain = fitted(Net(frozen=True), trainer(at_epoch(1, CHANGES["unfreeze"])), engine="fused")
    resumed = fitted(Net(), trainer(), "step=20.ckpt", engine="fused")
    assert torch.equal(weights(thawed), weights(plain)) and torch.equal(weights(resumed), weights(plain))
    seen = []
    each = callbacks.LambdaCallback(on_train_batch_end=lambda _, module, *a: seen.append(weights(module)))
    averaged = fitted(Net(), trainer(callbacks.WeightAveraging(), each, max_epochs=1), engine="fused")
    torch.testing.assert_close(weights(averaged), torch.stack(seen).mean(0))


def test_signals_are_deferred_only_on_the_main_thread():
    def in_a_thread():
        with signals.deferred(signal.SIGTERM):
            pass

    with signals.deferred(signal.SIGTERM), ThreadPoolExecutor(1) as pool:
        signal.raise_signal(signal.SIGTERM)
        pool.submit(in_a_thread).result()
        assert signals.received() == signal.SIGTERM
    assert signals.received() is None
