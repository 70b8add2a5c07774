"""Synthetic studies, written through the store without training anything.

python tests/fake_study.py paper /tmp/paper
"""

import sys
import zlib
from itertools import product
from pathlib import Path

import numpy as np

from gil_lightning.config import parse_run
from gil_lightning.report import View, build
from gil_lightning.report.view import Stored
from gil_lightning.store import Result, RunFolder, folder_name, read_study
from gil_lightning.store.asked import record_goals


def flow(name, **settings):
    return {"name": name, "_target_": f"gil_lightning.data.systems.{name}"} | settings


def model(kind, **settings):
    return {"name": kind, "kind": kind} | settings


POINT, CYCLIC = flow("point", alpha=-1), flow("cyclic", steps=200, mu=0.1)
LORENZ = flow("lorenz", rank_by="distribution", box=[[-3, 3]] * 3)
EIGHT = {"name": "figure_eight", "kind": "eight"}
RECORDING = {"name": "csv", "kind": "recording", "path": "letters/e.npy", "digest": "abcdef12", "steps": 100}
RNN, TRANSFORMER = model("rnn"), model("transformer")
SIZES = (*range(1, 11), 25, 50)
STILL = 100.0


def _paths(rng, count, steps, dim):
    """Spirals onto the unit circle."""
    time = np.linspace(0, 12, steps + 1)
    radius = 1 + rng.uniform(-0.8, 2, (count, 1)) * np.exp(-time / 3)
    angle = rng.uniform(0, 6.3, (count, 1)) + time
    return np.stack([radius * np.cos(angle + axis * np.pi / 2) for axis in range(dim)], -1).astype("float32")


def add_run(
    study,
    data=POINT,
    model=RNN,
    status="done",
    dtw=None,
    metrics=(),
    columns=None,
    held_out=(),
    told=(),
    **settings,
):
    """One run. `dtw` is its mean; left out, it is made up. `told` has other fields of Result."""
    config = parse_run({"data": data, "model": model} | settings)
    folder = RunFolder(Path(study) / "runs" / folder_name(config))
    folder.write_config(config)
    if status == "missing":
        return folder
    rng = np.random.default_rng(zlib.crc32(folder.path.name.encode()))
    if config.kind == "regression":
        return _add_regression(folder, config, status, rng, dict(metrics))
    if dtw is None:
        skill = 15 + zlib.crc32(repr(config.model).encode()) % 90
        dtw = (
            1e-5 if config.model.kind == "sindy" else (1 + skill / config.n_seq**1.2) * rng.lognormal(0, 0.3)
        )
    columns = columns or ["x", "y", "z"][: len(getattr(config.data, "box", "xy"))]
    steps = config.data.steps or 100
    truth = _paths(np.random.default_rng(config.seed), 10, steps, len(columns))
    drift = rng.normal(0, dtw / 2000, truth.shape).cumsum(1, dtype="float32")
    arrays = {
        "train": _paths(rng, config.n_seq, steps, len(columns)),
        "generated": truth + drift - drift[:, :1],
    }
    scores = {"still_dtw": STILL, "valid_time": 1 / (1 + dtw / 50), "distribution": dtw / 80}
    scores["train_relative"] = 0.01
    if config.data.kind == "eight":
        arrays["replayed"], scores = arrays["train"], {"still_dtw": STILL, "curve_distance": dtw / 300}
    elif config.data.kind == "flow":
        arrays |= {"truth": truth, "examples": _paths(rng, 25, steps, len(columns))}
        arrays |= {"long_truth": truth[:3], "long_generated": arrays["generated"][:3]}
        scores |= {"still_distribution": 1.5, "right_attractor": float(dtw < 30)}
    else:
        arrays["truth"], scores = truth, scores | {"replay_dtw": 12.0}
        held_out = held_out or ["test"] * (config.scored_on != "train")
    distances, scores = [dtw * 0.9, dtw * 1.1], scores | dict(metrics)
    if status == "diverged":
        arrays["generated"][:, 5:], arrays["generated"][:, 4], arrays["generated"][:, 3] = (
            np.nan,
            np.inf,
            1e38,
        )
        distances, scores = [None], dict.fromkeys(scores)
    folder.write_arrays("rollouts", arrays)
    result = Result(
        config, status, 502, 1e-4, 2.0, scores, "fused", distances, columns, held_out, **dict(told)
    )
    folder.write_result(result)
    return folder


def _add_regression(folder, config, status, rng, metrics):
    floor, step = config.data.noise / 4, np.arange(0, 20_001, 200)
    test = floor + 300 / config.data.n_train**2 * rng.lognormal(0, 0.1)
    train, decay = floor * config.data.n_train / 1200 + 1e-5, 0.4 * np.exp(-step / 900)
    folder.write_arrays("curves", {"step": step, "train": train + decay, "test": test + decay})
    made_up = {"test_loss": test, "noise_floor": floor, "zero_loss": 0.5, "linear_loss": 0.55}
    metrics = dict.fromkeys(made_up) if status == "diverged" else made_up | metrics
    folder.write_result(Result(config, status, 6000, train, 2.0, metrics))
    return folder


def panels(study, **asked):
    """As a report would group the study, given the arguments of `View.parse`."""
    view, (runs, _) = View.parse(**asked), read_study(study)
    (found,) = build.contents_of(view.select(runs), view, Stored.read(study, runs)).values()
    view.relabel(found)
    return found


def add_grid(study, datasets, models, sizes, seeds=1, **settings):
    for data, one, size, seed in product(datasets, models, sizes, range(seeds)):
        add_run(study, data, one, n_seq=size, seed=seed, **settings)


def paper(study, seeds=1, sizes=SIZES, **settings):
    models = [RNN, *(model("transformer", p_drop=rate) for rate in (0, 0.01, 0.1, 0.3))]
    add_grid(study, (POINT, CYCLIC), models, sizes, seeds, **settings)
    add_grid(study, [EIGHT], (RNN, TRANSFORMER), [1], seeds, **settings)


def add_flow(folder, error=0.1, **more):
    """A Duffing oscillator, and a guess at it."""
    grid = np.stack(np.meshgrid(*[np.linspace(-2, 2, 21)] * 2), -1)
    x, y = np.moveaxis(grid, -1, 0)
    true, wells = np.stack([y, x - x**3 - y / 2], -1) / 10, np.array([[-1.0, 0], [0, 0], [1, 0]])
    stable = np.array([True, False, True])
    learned = {"learned": true + error * grid / 10, "fixed_points": wells * (1 + error), "stable": stable}
    folder.write_arrays(
        "flow",
        learned | more | {"grid": grid, "true": true, "true_fixed_points": wells, "true_stable": stable},
    )


def add_search(study, data, one, error, seeds, first, most, key="n_seq", **settings):
    """The runs of a search by doubling and bisection. `error(amount, seed)` gives a run's keywords."""
    for seed in range(seeds):

        def meets(amount, seed=seed):
            made_up = error(amount, seed)
            add_run(study, data, one, seed=seed, **{key: amount}, **made_up, **settings)
            return made_up["dtw"] < 0.1 * STILL

        low, high = 0, first
        while not (met := meets(high)) and high < most:
            low, high = high, min(2 * high, most)
        while met and low and high - low > max(1, 0.09 * high):
            middle = (low + high) // 2
            low, high = (low, middle) if meets(middle) else (middle, high)


def searched(study):
    """Two models that meet the goal, one short of data and one that never fits, at three levels of noise."""
    rng = np.random.default_rng(0)
    skills = {"mlp": (25, 0.02), "gru": (70, 0.02), "esn": (600, 0.02), "transformer": (900, 0.4)}
    for noise, (kind, (skill, fit)) in product((0, 0.01, 0.05), skills.items()):
        luck = rng.lognormal(0, 0.3, 9) * (1 + 20 * noise)

        def error(amount, seed, skill=skill, fit=fit, luck=luck):
            dtw = max(min(skill * luck[seed] / amount, 95), 100 * fit) * rng.lognormal(0, 0.1)
            return {
                "dtw": dtw,
                "metrics": {"train_relative": fit},
                "told": {"train_points": 201 * amount, "dt": 0.1},
            }

        add_search(study, CYCLIC | {"noise": noise}, model(kind), error, 9, 1, 32)


def record(study):
    """One long record, searched in points for an RMSE of 0.002."""
    rng, data = np.random.default_rng(0), RECORDING | {"path": "rig.csv", "rank_by": "rmse"}
    for kind, skill in {"mlp": 4100, "gru": 9000, "esn": 90_000}.items():
        luck = rng.lognormal(0, 0.25, 9)

        def error(amount, seed, skill=skill, luck=luck):
            dtw = (1 + skill * luck[seed] / amount) * rng.lognormal(0, 0.05)
            metrics = {"rmse": dtw / 5000, "still_rmse": 0.05, "train_rmse": 4e-4, "train_still_rmse": 0.05}
            told = {"train_points": amount, "dt": 0.01, "time_unit": "s", "trajectory_points": 6000}
            return {"dtw": dtw, "metrics": metrics, "told": told, "held_out": [f"rig[{seed}]"]}

        add_search(study, data, model(kind), error, 9, 64, 4096, "n_points")
    record_goals(study, [(read_study(study)[0][0].config, "0.002")])


def audit(study):
    variants = [model("rnn", h0="zero"), *(model("transformer", position=p) for p in ("none", "trajectory"))]
    add_grid(study, (POINT, CYCLIC), [RNN, TRANSFORMER, *variants], (1, 2, 3, 5, 7, 10), 5)
    other_steps = [data | {"dt": dt} for data in (POINT, CYCLIC) for dt in (0.05, 0.2)]
    add_grid(study, other_steps, (RNN, TRANSFORMER), (1, 3), 5)


def league(study):
    kinds = ("rnn", "gru", "lstm", "mlp", "transformer", "universal", "nearest", "esn", "sindy")
    models = [*map(model, kinds), model("transformer", layers=3), model("transformer", window=5)]
    add_grid(study, (POINT, CYCLIC), models, (1, 2, 3, 5, 10), 3)
    harder = [flow("duffing"), flow("pendulum"), LORENZ, CYCLIC | {"noise": 0.05}, RECORDING]
    add_grid(study, harder, models, (1, 3), 3)
    add_run(study, LORENZ, model("sindy"), "diverged")
    add_run(study, POINT, model("esn"), dtw=1e12, n_seq=2)


def regression(study, seeds=3):
    for noise, size, seed in product((0.5, 0), (50, 100, 200, 500, 1000), range(seeds)):
        data = {"name": "regression", "kind": "regression", "noise": noise, "n_train": size}
        add_run(study, data, model("two_layer"), seed=seed)


STUDIES = {
    "one": add_run,
    "paper": paper,
    "paper5": lambda study: paper(study, seeds=5),
    "audit": audit,
    "league": league,
    "searched": searched,
    "record": record,
    "regression": regression,
}

if __name__ == "__main__":
    STUDIES[sys.argv[1]](Path(sys.argv[2]))
