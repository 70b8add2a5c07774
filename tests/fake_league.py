"""A made-up league on the real data's and models' settings. Nothing is trained."""

import zlib
from dataclasses import replace
from functools import cache

import numpy as np
import yaml

from gil_lightning.api.arguments import _resolved
from gil_lightning.question.request import run_of
from gil_lightning.question.results import Results
from gil_lightning.question.search import Grid, next_amount
from gil_lightning.standings.cell import Cell
from gil_lightning.standings.entries import Entry, record_entries
from gil_lightning.standings.stored import league_text
from gil_lightning.standings.systems import SYSTEMS
from gil_lightning.store import Result, RunFolder, folder_name
from gil_lightning.sweep.configs import CONF

SEARCH = {"goal": "10%", "max_points": 4096, "resolution": 2, "tune": 0}
GRID = Grid("points", 3, 4096, True, 2)
SKILLS = {"sindy": 20, "gru": 100, "rnn": 130, "transformer": 700}  # the points needed on typical data
HARDER = {"chaotic": 4, "noisy": 3}


def _file(name):
    return yaml.safe_load((CONF / f"{name}.yaml").read_bytes())


@cache
def run_on(data, model):
    config = {
        "data": _file(f"data/league/{data}"),
        "model": _file(f"model/{model}"),
        "p_drop": 0,
        "p_mask": 0,
    }
    run = run_of(_resolved(config | {"n_points": 3}, {}), "fit")
    return replace(run, context=10, n_points=12) if run.data.observe else run


def _luck(*names):
    return np.random.default_rng(zlib.crc32(repr(names).encode())).normal()


def searched(data, model, skill=None, /, seeds=range(9), **changes):
    """An entry and its results. sindy cannot fit hidden state, and stable takes only point attractors."""
    run, kind, results = replace(run_on(data, model), **changes), SYSTEMS[data].kind, []
    entry = Entry(data, run, SEARCH, tuple(seeds), GRID)
    if model == "stable" and kind != "point":
        return replace(entry, grid=None, refused="It needs a target."), []
    floor = 0.5 if (model, kind) == ("sindy", "partly observed") else 0.01
    for seed in seeds:
        luck = (
            0.5 * _luck(SYSTEMS[data].twin or data)
            + 0.3 * _luck(data, model)
            + 0.3 * _luck(data, model, seed)
        )
        need, curve = (skill or SKILLS[model]) * HARDER.get(kind, 1) * np.exp(luck), {}
        while amount := next_amount(curve, GRID):
            error = max(floor, min(0.9, 0.1 * need / amount))
            metrics = {"still_dtw": 50.0, "train_relative": floor, "runaway": 0.0}
            config, curve[amount] = replace(run.sized, seed=seed, n_points=amount), error <= 0.1
            results.append(Result(config, "done", 500, 1e-4, 1.0, metrics, dtw=[50 * error], versions={}))
    return entry, results


def cell(data, model, skill=None, seeds=range(9)):
    entry, results = searched(data, model, skill, seeds)
    return Cell.of(entry, Results(results))


def text(skills=SKILLS, data=SYSTEMS, seeds=range(9)):
    """The content of a league.jsonl."""
    cells = [cell(name, model, skill, seeds) for name in data for model, skill in skills.items()]
    return league_text({"search": SEARCH, "seeds": [*seeds], "cpu_seconds": 3600}, cells)


def add(study, entry, results):
    for result in results:
        (folder := RunFolder(study / "runs" / folder_name(result.config))).path.mkdir(parents=True)
        folder.write_result(result)
    record_entries(study, [entry])
