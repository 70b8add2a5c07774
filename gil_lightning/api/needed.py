"""`examples_needed`: the Python door to the Question."""

import os
import shutil
import signal
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gil_lightning.api.arguments import asked_data, data_section, is_league, requests_of
from gil_lightning.question.request import Request
from gil_lightning.standings.joining import Joining
from gil_lightning.standings.systems import system_named
from gil_lightning.store.lock import locked
from gil_lightning.utils import rules
from gil_lightning.utils.errors import Stopped, UserError
from gil_lightning.workers import machine
from gil_lightning.workers.plan import Planner
from gil_lightning.workers.pool import Pool
from gil_lightning.workers.progress import Display
from gil_lightning.workers.search import Search
from gil_lightning.workers.session import Session

if TYPE_CHECKING:
    import pandas as pd


def examples_needed(
    models: Mapping[str, Any],
    paths: Any,
    *,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    **settings: Any,
) -> "pd.DataFrame":
    """How much of `paths` each model needs to meet the goal, as a DataFrame like examples_needed.csv.

    Args:
        models: Each model by the name that it gets in the table. A model is a class that is built as
            `Class(columns)`, an unfitted regressor with `fit` and `predict`, the name of a built-in model, or
            a mapping like a model's YAML file whose `_target_` is one of those.
        paths: An array (trajectory, point, column), one record (point, column), a DataFrame, a list of
            arrays or DataFrames, a file's path, or the name of built-in data. `dt`, `inputs` and `columns`
            describe arrays and DataFrames as they do for `TrajectoryDataModule`. `"league"`,
            `"league_short"` or one of their data, such as `"league/rossler"`, takes the league's settings and
            ranks the models among the stored ones.
        out: A folder that keeps the study and its report. The same call resumes it. Without `out` the runs
            lie in a temporary folder, which is removed unless a run fails or the call is interrupted.
        workers: How many runs train at a time. By default, one for each core.
        **settings: Those of the command line, such as `goal=0.05`, `n_points="auto"` or `tune=8`. A setting
            of the data, such as `rank_by`, needs no `data.` before it. The defaults are `seed="auto"`,
            `recipe="fit"` and `n_seq="auto"`, or for a single record `n_points="auto"`.

    Returns:
        A row for each model at half, once and twice the goal. `attrs["verdict"]` holds the answer in words,
        which is also printed, and `attrs["recipes"]` the settings that tuning chose for each model. In the
        league, `attrs["standings"]` holds the ranks and ratios as a list of rows, and `attrs["latex"]` as a
        table.

    Raises:
        ValueError: An argument is wrong. Nothing has been trained.
        RuntimeError: A run failed. The message names the folder that keeps all finished runs. In the
            league only its cell fails.
    """
    import pandas as pd

    from gil_lightning.report import read_answers, write_report

    for key in settings.keys() & {"study", "model", "data", "experiment"}:
        raise UserError(f"{key} is no setting of examples_needed. It works on the command line.")
    count = rules.optional(rules.whole(1, 1024)).check("workers", workers) or machine.usable_cores()
    with _study(out) as study:
        # How our own copy of arrays is read is not worth telling.
        say = print if isinstance(paths, str | os.PathLike) else _warn
        planner = Planner(study, count, [str(study / "code")], say=say)
        requests = []
        for source, asked in asked_data(paths, settings):
            data, rest = data_section(source, asked, study / "data")
            for request in requests_of(models, data, rest, study / "code", planner.inputs.summary):
                system = system_named(source) if is_league(source) else ""
                requests.append(replace(request, in_league=bool(system), system=system))
        session = Session(planner, Pool(count, machine.usable_bytes(), {}), Display())
        with closing(Joining[Request](session)) as joining, closing(session):
            search = Search(joining.admit(requests), session)
            joining.record((one.request, one.question) for one in search.open)
            search.run()
        # In the league a failed run costs its own cell, which says so.
        for failed, reason in () if joining.entries and session.results else session.failures.items():
            raise RuntimeError(
                f"{len(session.failures)} of {len(session.runs)} runs failed. The first says: {reason}\n"
                f"Its log is {failed.log}\n{_kept(study)}"
            )
        names = {folder.path.name for folder in session.runs}
        rows, verdicts, standings = read_answers(study, names, joining.keys)
        table = pd.DataFrame(rows)
        if standings.records:
            table.attrs |= {"standings": standings.records, "latex": standings.latex()}
        table.attrs["verdict"] = "\n\n".join(map(str, verdicts))
        table.attrs["recipes"] = {tuning.config.model.name: dict(tuning.recipe) for tuning in search.tunings}
        print(table.attrs["verdict"])
        if out is not None:
            with locked(study):
                print(f"Report: {write_report(study).page}")
        return table


def _kept(study: Path) -> str:
    return f"The finished runs are kept in {study} and the same call with out= that folder continues."


@contextmanager
def _study(out: str | os.PathLike[str] | None) -> Iterator[Path]:
    """The study's folder, with its code importable. A temporary one stays only if work broke off."""
    study = Path(tempfile.mkdtemp(prefix="gil_lightning_") if out is None else out).expanduser().absolute()
    sys.path.append(code := str(study / "code"))
    keep = out is not None
    try:
        yield study
    except BaseException as error:
        if not keep and (keep := any(study.glob("runs/*/run.log"))) and not isinstance(error, RuntimeError):
            print(_kept(study), file=sys.stderr)
        if isinstance(error, Stopped):
            signal.raise_signal(error.signal)
        raise
    finally:
        sys.path.remove(code)
        if not keep:
            shutil.rmtree(study, ignore_errors=True)


def _warn(line: str) -> None:
    if line.startswith("Warning: "):
        warnings.warn(line.removeprefix("Warning: "), stacklevel=2)
