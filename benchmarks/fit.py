"""What recipe=fit achieves, on seeds that it was not developed on.

    python -m benchmarks.fit [noise] [solvers]

noise: against tuned Adam. solvers: against others.
"""

import argparse
import time
from collections.abc import Iterator
from statistics import geometric_mean
from typing import Any

import numpy as np
import torch
import yaml
from torch.func import functional_call, jacrev, vmap

from benchmarks.studies import grouped, results_of
from benchmarks.work import DATA, print_table
from gil_lightning import Forecaster
from gil_lightning.config import parse_run
from gil_lightning.question.goal import Goal
from gil_lightning.question.statistics import median
from gil_lightning.recipes.fit import WARM_UP
from gil_lightning.scores import score_named
from gil_lightning.store import Result

SEEDS = "seed=101,102,103"


def _goal(result: Result) -> Goal:
    return Goal(score_named(result.config.rank_by))


def _error(results: list[Result]) -> float:
    """The median score, as a share of standing still's."""
    return median([_goal(result).error(result) for result in results])


def _data(result: Result) -> str:
    return f"{result.config.data.name}, noise={result.config.settings()['data.noise']}"


def noise() -> None:
    grid = "data=cyclic,duffing,forced_duffing", "data.noise=0.05", "model=mlp,gru", "n_seq=2,8", SEEDS
    fitted, tuned = (
        grouped(results, lambda r: (_data(r), r.config.model.name, str(r.config.n_seq)))
        for results in (
            results_of("fit_noise", *grid, "recipe=fit"),
            results_of("fit_noise_adam", *grid, "recipe=paper", "tune=16", "epochs=3000"),
        )
    )
    pairs = {key: (_error(fitted[key]), _error(tuned[key])) for key in sorted(fitted)}
    rows = [[*key, f"{ours:.3f}", f"{adam:.3f}"] for key, (ours, adam) in pairs.items()]
    print_table(["Data", "Model", "N", "fit", "Tuned Adam"], rows)
    print(f"fit over Adam, as a geometric mean: {geometric_mean(a / b for a, b in pairs.values()):.2f}\n")


def _mlp(name: str, **settings: Any) -> Forecaster:
    data = yaml.safe_load((DATA / f"{name}.yaml").read_text())
    run = parse_run({"data": data, "model": {"kind": "mlp"}, "n_seq": 8, "seed": 101})
    module = Forecaster("mlp", seed=101, **settings)
    module.use(run.data.dataset(run.sampling))
    module.configure_optimizers()
    return module


def _pairs(module: Forecaster) -> tuple[torch.Tensor, torch.Tensor]:
    paths = torch.tensor(np.stack(module.data.scaled()))
    return paths[:, :-1], paths[:, 1:, : module.data.dim]


def _steps(module: Forecaster, stride: int) -> Iterator[tuple[float, float]]:
    """The CPU seconds so far, and the mean squared error one step ahead."""
    seconds, (x, y) = 0.0, _pairs(module)
    while not module.is_trained:
        start = time.process_time()
        module.advance(module.history.step + stride)
        seconds += time.process_time() - start
        yield seconds, (module.predictor(x) - y).square().mean().item()


def _levenberg_marquardt(module: Forecaster) -> Iterator[tuple[float, float]]:
    """As `_steps`, after the same warm-up. Only its linear algebra is timed: the Jacobian is free."""
    seconds, _ = next(_steps(module, WARM_UP.steps))
    predictor, damping = module.predictor.double(), 1e-3
    x, y = (each.double().flatten(0, 1) for each in _pairs(module))
    shapes = {name: p.shape for name, p in predictor.named_parameters()}

    def error(weights: torch.Tensor, point: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        parts = weights.split([shape.numel() for shape in shapes.values()])
        named = {name: part.view(shape) for (name, shape), part in zip(shapes.items(), parts, strict=True)}
        return functional_call(predictor, named, point[None, None])[0, 0] - target

    errors, jacobians = (vmap(each, (None, 0, 0)) for each in (error, jacrev(error)))
    weights = torch.cat([p.detach().flatten() for p in predictor.parameters()])
    for _ in range(150):
        residual, jacobian = errors(weights, x, y).flatten(), jacobians(weights, x, y).flatten(0, 1)
        start = time.process_time()
        normal, gradient = jacobian.T @ jacobian, jacobian.T @ residual
        seconds += time.process_time() - start
        while damping < 1e6:
            start = time.process_time()
            factor = torch.linalg.cholesky(normal + damping * torch.eye(len(weights)))
            trial = weights - torch.cholesky_solve(gradient[:, None], factor)[:, 0]
            seconds += time.process_time() - start
            if (loss := errors(trial, x, y).square().mean()) < residual.square().mean():
                weights, damping = trial, max(damping / 3, 1e-10)
                yield seconds, loss.item()
                break
            damping *= 4


def solvers() -> None:
    torch.set_num_threads(1)
    rows = []
    for name in ("cyclic", "duffing", "pendulum", "lorenz"):
        adam = {"epochs": 25_000, "lr": 0.01, "schedule": "cosine", "predict": "change"}
        *_, (_, adams) = _steps(_mlp(name, **adam), 25_000)
        list(_steps(_mlp(name, recipe="fit"), 25_000))  # which compiles
        curve = list(_steps(_mlp(name, recipe="fit"), 100))
        seconds, loss = min(curve, key=lambda point: point[1])
        other = next((t for t, own in _levenberg_marquardt(_mlp(name, recipe="fit")) if own <= loss), None)
        rows.append([name, f"{loss:.0e}", f"{other / seconds:.0f}" if other else "never", f"{adams:.0e}"])
    print_table(["Data", "Loss of BFGS", "Time of Levenberg-Marquardt ÷ BFGS", "Loss of Adam"], rows)


def main() -> None:
    sections = {section.__name__: section for section in (noise, solvers)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)} (default: all)")
    if unknown := set(chosen := parser.parse_args().sections) - set(sections):
        parser.error(f"there is no section {unknown.pop()}")
    for name in chosen or sections:
        print(f"## {name}\n", flush=True)
        sections[name]()


if __name__ == "__main__":
    main()
