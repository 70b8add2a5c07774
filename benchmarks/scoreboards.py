"""Silverbox, Cascaded Tanks and EMPS, with their official splits, beside the published errors.

    python -m benchmarks.scoreboards FOLDER [NAME ...] [--seeds 9]

A model is chosen on the training record alone. Only that one is scored on the test record.
"""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks.studies import OUT, grouped, results_of
from benchmarks.work import print_table
from gil_lightning.config import parse_run
from gil_lightning.data.dataset import Dataset
from gil_lightning.question.curves import Curves
from gil_lightning.question.goal import Goal
from gil_lightning.question.statistics import median
from gil_lightning.scores import SCORES
from gil_lightning.store.study import finished_runs
from gil_lightning.utils.errors import UserError

SOURCE = "The data is published at nonlinearbenchmark.org."
RMSE = SCORES["rmse"]
CANDIDATES = [
    "model=arx",
    *(
        f"model=narx model.lags={lags} model.levels={levels}"
        for levels in ("true", "false")
        for lags in (4, 8)
    ),
    "model=gru model.hidden=4",
    "model=node model.latent=1 model.layers=1 model.hidden=8",
    *(f"model=nlss model.hidden=24 model.saturates={end}" for end in ("none", "high")),
]
STEPS, HEIGHT = 128, 0.3  # that disturb an input: their number, and their spread as a share of the input's
TIE = 1.05  # of candidates within this factor of the best, the one with the fewest weights is chosen


@dataclass(frozen=True)
class Benchmark:
    train: dict  # settings of the data, whose paths are the names of files
    test: dict
    warm_up: int
    samples: tuple[int, int]  # of the training and the test record
    amounts: tuple[int, ...]  # that are scored
    choosing: str  # each candidate's runs, which are scored on long stretches of the training record
    unit: tuple[str, float]  # and how many of it make one of the file's
    published: dict[str, float]


BENCHMARKS = {
    "silverbox": Benchmark(
        {"path": "SNLS80mV.csv", "inputs": ["V1"], "rows": [40650, 105712], "shift_inputs": True},
        {"test_rows": [105712, 127400]},
        50,
        (65_062, 21_688),
        (128, 256, 512, 1024, 2048, 4096, 8192),
        "n_points=4096 seed=range(3)",
        ("mV", 1000),
        {"Linear ARX": 6.95, "GRU": 1.49, "Polynomial NARX": 0.640, "SUBNET": 0.36, "GP-NARX": 0.301},
    ),
    "tanks": Benchmark(
        {"path": "dataBenchmark.csv", "columns": ["yEst"], "inputs": ["uEst"]},
        {"test_columns": ["yVal"], "test_inputs": ["uVal"]},
        50,
        (1024, 1024),
        (128, 256, 512, 1024),
        "data.test_rows=[0,256],[256,512],[512,768],[768,1024] seed=0,1",
        ("V", 1),
        {"Linear ARX": 0.685, "Polynomial NARX": 0.413, "GRU": 0.396, "Continuous-time SUBNET": 0.306},
    ),
    "emps": Benchmark(
        {"path": "DATA_EMPS.mat", "variable": ["t", "qm", "vir"], "inputs": ["vir"]},
        {"test_path": "DATA_EMPS_PULSES.mat"},
        20,
        (24_841, 24_841),
        (1024, 2048, 4096, 8192, 16384, 24_841),
        "data.test_rows=[16384,24841] n_points=8192 seed=range(3)",
        ("mm", 1000),
        {"LSTM": 74.1, "Continuous-time SUBNET": 4.61},
    ),
}


def located(settings: dict, folder: Path) -> dict:
    """`settings`, with each file's name replaced by its path in or below `folder`."""
    found = dict(settings)
    for key in settings.keys() & {"path", "test_path"}:
        if not (paths := sorted(folder.rglob(settings[key]))):
            raise UserError(f"{settings[key]} is missing from {folder}.")
        found[key] = str(paths[0].resolve())
    return found


def _dataset(benchmark: Benchmark, data: dict, **settings: object) -> Dataset:
    given = {"data": {"kind": "recording", **data}, "model": {"kind": "arx"}, "context": benchmark.warm_up}
    run = parse_run(given | settings)
    return run.data.dataset(run.sampling)


def check_files(benchmark: Benchmark, folder: Path) -> None:
    """Refuses files that are missing, unreadable or shorter than the published ones."""
    dataset = _dataset(benchmark, data := located(benchmark.train | benchmark.test, folder))
    if (found := (sum(map(len, dataset.train)), sum(map(len, dataset.truth)))) != benchmark.samples:
        raise UserError(
            f"{data['path']} gives {found[0]} samples to train on and {found[1]} to score, in place of "
            f"{benchmark.samples[0]} and {benchmark.samples[1]}. The download may be truncated."
        )


def _typed(benchmark: Benchmark, settings: dict, folder: Path) -> list[str]:
    data = (f"data.{k}={json.dumps(v, ensure_ascii=False)}" for k, v in located(settings, folder).items())
    return ["data=csv", *data, "data.rank_by=rmse", f"context={benchmark.warm_up}", "recipe=fit"]


def _disturbed_record(benchmark: Benchmark, folder: Path) -> np.ndarray:
    """The training record, with steps added to its input after the warm-up, in opposite pairs."""
    record = np.concatenate(_dataset(benchmark, located(benchmark.train, folder), n_seq="all").train)
    heights = np.outer(np.random.default_rng(0).normal(0, HEIGHT * record[:, -1].std(), STEPS // 2), [1, -1])
    rows = np.arange(benchmark.warm_up, len(record))
    record[rows, -1] += heights.ravel()[rows * STEPS // len(record)]
    return record


def _disagreement(study: str, record: np.ndarray, warm_up: int) -> float:
    """The standard deviation between the models of a study, as a root mean square over free runs."""
    from gil_lightning.study.loading import load_model

    models = (load_model(run.config, run.folder) for run in finished_runs(OUT / study))
    made = np.array([model.follow(record[None], warm_up)[0, warm_up:] for model in models])
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(made.var(0, ddof=1).mean() ** 0.5, nan=np.inf, posinf=np.inf))


def chosen(name: str, benchmark: Benchmark, folder: Path) -> str:
    """The candidate with the least error to expect, from the training record alone.

    That is its held-out error or, if more, how far its fits disagree on an input that they have not seen.
    """
    data, record = _typed(benchmark, benchmark.train, folder), _disturbed_record(benchmark, folder)
    (unit, factor), errors, weights, rows = benchmark.unit, {}, {}, []
    for i, candidate in enumerate(CANDIDATES):
        results = results_of(
            study := f"{name}_choice_{i}", *data, *candidate.split(), *benchmark.choosing.split()
        )
        both = geometric_mean(map(RMSE.of, results)), _disagreement(study, record, benchmark.warm_up)
        errors[candidate], weights[candidate] = max(both), results[0].n_params
        rows.append(
            [f"`{candidate}`", f"{weights[candidate]:,}", *(f"{factor * error:.3g}" for error in both)]
        )
    print_table(["Candidate", "Weights", f"Held-out RMSE, {unit}", f"Disagreement, {unit}"], rows)
    return min((c for c in errors if errors[c] <= TIE * min(errors.values())), key=weights.__getitem__)


def _needed(curves: Curves) -> str:
    need = curves.need
    assert need is not None
    if need.value > curves.largest:
        return f"not reached with {curves.largest:,}"
    high = f"{need.high:,}" if need.high <= curves.largest else f">{curves.largest:,}"
    return f"{need.value:,} [{need.low:,}, {high}]"


def measure(name: str, folder: Path, seeds: int) -> None:
    benchmark = BENCHMARKS[name]
    print(f"## {name}\n", flush=True)
    model, (unit, factor) = chosen(name, benchmark, folder), benchmark.unit
    amounts = f"n_points={','.join(map(str, benchmark.amounts))}"
    data = _typed(benchmark, benchmark.train | benchmark.test, folder)
    study, rows = f"{name}_test_{CANDIDATES.index(model)}", []
    results = results_of(study, *data, *model.split(), amounts, f"seed=range({seeds})")
    for amount, cell in sorted(grouped(results, lambda result: result.config.n_points).items()):
        errors = [factor * RMSE.of(result) for result in cell]
        rows.append([f"{amount:,}", f"{median(errors):.3g}", f"{min(errors):.3g} to {max(errors):.3g}"])
    print_table([f"Samples for `{model}`", f"Median test RMSE, {unit}", "Over the seeds"], rows)
    rows = [
        [other, f"{error:g}", _needed(Curves(Goal(RMSE, error / factor, in_units=True), results))]
        for other, error in benchmark.published.items()
    ]
    print_table(["Published", f"RMSE, {unit}", "Samples with which we reach it"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", metavar="FOLDER", type=Path, help="holds the published files, at any depth")
    parser.add_argument("names", metavar="NAME", nargs="*", help=f"any of {', '.join(BENCHMARKS)}")
    parser.add_argument("--seeds", type=int, default=9)
    args = parser.parse_args()
    if unknown := set(args.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {unknown.pop()}")
    try:
        for name in args.names or BENCHMARKS:
            check_files(BENCHMARKS[name], args.folder)
    except UserError as error:
        raise SystemExit(f"{error} {SOURCE}") from None
    for name in args.names or BENCHMARKS:
        measure(name, args.folder, args.seeds)


if __name__ == "__main__":
    main()
