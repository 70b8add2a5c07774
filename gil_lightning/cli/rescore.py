"""The rescore command: a finished study's models, scored again without training."""

import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from gil_lightning.cli.parser import Parser
from gil_lightning.config import RunConfig
from gil_lightning.scores import SCORE
from gil_lightning.store import StoredRun, read_study
from gil_lightning.store.lock import locked
from gil_lightning.store.unfinished import lack_of
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.user_code import search_in
from gil_lightning.workers import machine
from gil_lightning.workers.plan import Planner
from gil_lightning.workers.pool import Pool
from gil_lightning.workers.progress import Display
from gil_lightning.workers.session import Session


def _parser() -> Parser:
    about = (
        "Score a study's finished runs again from their checkpoints, and write its report. Nothing trains."
    )
    parser = Parser(prog="python -m gil_lightning rescore", description=about)
    parser.add_argument("study", metavar="STUDY_FOLDER", type=Path)
    score = "a score to add, ours or your FILE.FUNCTION; repeat it for more"
    parser.add_argument("--score", action="append", default=[], help=score)
    parser.add_config_dir()
    return parser


def _asking_for(stored: StoredRun, scores: list[str], planner: Planner) -> RunConfig:
    """The stored run with these scores added. Refuses one that would have to be trained again."""
    run = stored.config
    wanted = tuple(dict.fromkeys([*(getattr(run.data, "scores", None) or ()), *scores])) or None
    planned = planner.planned(replace(run, data=replace(run.data, scores=wanted), accelerator="cpu"))  # type: ignore[call-arg]
    if planned.folder.path.name != stored.folder.path.name:
        raise UserError("their recordings, or the source of their model or equation, have changed.")
    lack = lack_of(planned.folder, planned.run)
    if lack and (lack.retrain or lack.damage):
        raise UserError(lack.damage or f"{lack.outdated}.")
    return planned.run


def main(argv: list[str]) -> int:
    args = _parser().parse_args(argv)
    scores, folders = (
        [SCORE.check("--score", name) for name in args.score],
        [str(args.config_dir)] * bool(args.config_dir),
    )
    search_in(folders)
    finished = [run for run in read_study(args.study)[0] if run.result and run.result.dtw]
    workers = machine.usable_cores()
    planner, runs, left = Planner(args.study, workers, folders), [], []
    for stored in finished:
        try:
            runs.append(_asking_for(stored, scores, planner))
        except UserError as error:
            left.append(str(error))
    for reason in dict.fromkeys(left):
        print(
            f"Warning: {left.count(reason)} of {len(finished)} runs stay as they are: {reason}",
            file=sys.stderr,
        )
    if not runs:
        raise UserError(f"{args.study} has no finished run that can be scored again.")
    with closing(Session(planner, Pool(workers, machine.usable_bytes(), {}), Display())) as session:
        session.add(runs)
        session.finish()

    from gil_lightning.report import write_report  # after --help, which needs no matplotlib

    with locked(args.study):
        write_report(args.study).show()
    session.list_failures()
    return 1 if session.failures or left else 0
