"""Numbers that each built-in model, objective, recipe, equation and kind of data must keep giving.

After raising a revision in gil_lightning/config/revisions.py, or adding a part, renew them:

    python tests/stored_losses.py
"""

import json
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from helpers import dataset_of, fitted, learner_of, make_run, predictor_of, random_walks, trained
from omegaconf import OmegaConf
from torch import nn

from gil_lightning.config import parse_run
from gil_lightning.config.revisions import revision_of
from gil_lightning.data.arrays import from_paths
from gil_lightning.data.sampling import Sampling
from gil_lightning.models.draws import Draws
from gil_lightning.recipes.fit import WARM_UP
from gil_lightning.utils import registry

FILE = Path(__file__).parent / "fixtures" / "losses.json"
DATA = Path(__file__).parents[1] / "conf" / "data"
WALKS = random_walks([12, 12, 12])
# Besides the defaults, settings that take other branches.
VARIANTS = {
    "rnn": {"layers": 2, "h0": "zero"},
    "transformer": {"p_drop": 0.2, "p_mask": 0.2, "window": 3, "position": "trajectory"},
    "node": {"latent": 2},
    "plrnn": {"latent": 2},
    "sindy": {"harmonics": 1, "degree": 1},
}


def net(dim):
    """No built-in model, so that no model's revision excuses a change in an objective or a recipe."""
    return nn.Sequential(nn.Linear(dim, 3), nn.Tanh(), nn.Linear(3, dim))


def _own_run(**settings):
    model = {"_target_": "stored_losses.net"}
    return parse_run({"data": {"kind": "eight", "steps": 20}, "model": model, "engine": "torch"} | settings)


def _moments(values):
    """Of the values and their order."""
    flat = np.concatenate([np.ravel(each) for each in values]).astype(float)
    return [np.mean(flat**2), np.mean(np.abs(flat - np.linspace(-1, 1, len(flat))))]


def _model(kind, options):
    run, paths = make_run(kind, options, n_seq=3), torch.tensor(np.array(WALKS))
    if not run.model.by_gradient:
        model = fitted(run, from_paths(WALKS, Sampling(n_seq=2)))
        return _moments(model.follow(0.9 * np.array(WALKS, float)[:, :4], 1))
    predictor = predictor_of(run)
    loss = (predictor(paths[:, :-1], Draws.of(0, 0, torch.arange(3))) - paths[:, 1:]).square().mean()
    loss.backward()
    gradient = [p.grad for p in predictor.parameters() if p.grad is not None]
    return [loss.item(), _moments(gradient)[0], *_moments(predictor.generate(paths[:, :5], 1))]


def _regressor():
    model = {"kind": "regressor", "_target_": "sklearn.linear_model.Ridge"}
    run = parse_run({"data": {"kind": "eight"}, "model": model})
    found = fitted(run, from_paths(WALKS, Sampling(n_seq=2, context=2)))
    return _moments(found.follow(0.9 * np.array(WALKS, float)[:, :5], 2))


def _objective(kind):
    return [learner_of(_own_run(objective=kind, context=2, n_seq=3), WALKS).loss().item()]


def _trained(run):
    with TemporaryDirectory() as study:
        return [trained(Path(study), [run], "torch")[0].read_result().train_loss]


def _recipe(name):
    epochs = WARM_UP.steps + 5 if name == "fit" else 8
    return _trained(_own_run(recipe=name, epochs=epochs, lr=0.03, validations=1, n_eval=1))


def _regression():
    data, model = {"kind": "regression", "n_train": 20}, {"kind": "two_layer", "steps": 5, "hidden": 8}
    return _trained(parse_run({"data": data, "model": model}))


def _data(section, count=None):
    """What a run trains on, in the model's units, and what it is scored on."""
    with TemporaryDirectory() as folder:
        if count:
            np.save(file := f"{folder}/walks.npy", np.array(random_walks([60] * count)) * [1, 3])
            section = section | {"path": file}
        n_seq = 1 if section.get("kind") == "eight" or count == 1 else 2
        data = dataset_of(
            parse_run({"data": section, "model": {"kind": "nearest"}, "n_seq": n_seq, "n_eval": 2})
        )
    return _moments(data.scaled()) + (_moments(data.truth) if data.truth else [])


def _cases():
    """By name: the parts that decide the numbers, and the function that computes them."""
    for kind in registry.models():
        yield f"model={kind}", ([f"model.{kind}"], partial(_model, kind, {}))
    for kind, options in VARIANTS.items():
        yield f"model={kind}, varied", ([f"model.{kind}"], partial(_model, kind, options))
    yield "a regressor", (["model.regressor"], _regressor)
    for kind in registry.objectives():
        yield f"objective={kind}", ([f"objective.{kind}"], partial(_objective, kind))
    for name in ("paper", "fit"):
        yield f"recipe={name}", (list(_own_run(recipe=name).parts.values()), partial(_recipe, name))
    yield "data=regression", (["data.regression", "model.two_layer"], _regression)
    yield "data=csv", (["data.recording"], partial(_data, {"kind": "recording"}, 6))
    yield "data=csv, one record", (["data.recording"], partial(_data, {"kind": "recording"}, 1))
    for file in sorted(set(DATA.rglob("*.yaml")) - {DATA / "csv.yaml", DATA / "regression.yaml"}):
        section = OmegaConf.to_container(OmegaConf.load(file)) | {"steps": 10}
        section |= {} if section.get("kind") == "eight" else {"horizon": 1}
        parts = parse_run({"data": section, "model": {"kind": "nearest"}}).parts
        name = file.relative_to(DATA).with_suffix("").as_posix()
        yield f"data={name}", ([parts[r] for r in parts if r != "model"], partial(_data, section))


CASES = dict(_cases())


def measured(name):
    parts, compute = CASES[name]
    values = [float(f"{value:.6g}") for value in compute()]
    return {"revisions": {part: revision_of(part) for part in parts}, "values": values}


def unrevised_change(name, then, now):
    """A sentence if the numbers differ, by more than processors do, though no revision was raised."""
    is_raised = any(number > then["revisions"].get(part, 1) for part, number in now["revisions"].items())
    old, new = then["values"], now["values"]
    if is_raised or (len(old) == len(new) and np.allclose(new, old, rtol=1e-3, atol=0)):
        return None
    return (
        f"{name} gave {old} and now gives {new}. If that is meant, raise the revision of "
        f"{' or '.join(now['revisions'])} in gil_lightning/config/revisions.py."
    )


def renew(file=FILE, names=CASES):
    """Stores the numbers of new and revised parts. Exits, and writes nothing, if any others have changed."""
    stored, now = json.loads(file.read_text()), {name: measured(name) for name in names}
    refusals = [unrevised_change(name, stored[name], now[name]) for name in now if name in stored]
    if any(refusals):
        sys.exit("\n".join(filter(None, refusals)))
    kept = {
        name: old
        for name, old in stored.items()
        if name in now and old["revisions"] == now[name]["revisions"]
    }
    lines = (f" {json.dumps(name)}: {json.dumps(entry)}" for name, entry in (now | kept).items())
    file.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    renew()
