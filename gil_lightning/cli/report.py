"""python -m gil_lightning report STUDY_FOLDER"""

from pathlib import Path

from gil_lightning.cli.parser import Parser
from gil_lightning.scores import SCORES


def main(argv: list[str]) -> int:
    parser = Parser(
        prog="python -m gil_lightning report",
        description="Write a study's tables, figures and index.html from its stored runs, finished or not.",
    )
    parser.add_argument("study", metavar="STUDY_FOLDER", type=Path, help="such as multirun/default")
    parser.add_argument(
        "filters", metavar="KEY=VALUE", nargs="*", help="report only these runs, as in model=gru,rnn seed=0,1"
    )
    parser.add_argument(
        "--rank-by",
        metavar="SCORE",
        help=f"{', '.join(SCORES)} or FILE.FUNCTION; the same as data.rank_by= (default: each data's own)",
    )
    parser.add_argument(
        "--goal",
        help="a share of standing still, as 5%%, or a score, as 2.5 or dtw=2.5 (default: the study's goal)",
    )
    parser.add_argument(
        "--label",
        metavar=("OLD", "NEW"),
        nargs=2,
        action="append",
        help="rename a model or data; may be repeated",
    )
    arguments = parser.parse_intermixed_args(argv)

    from gil_lightning.report import View, write_report  # after --help, which needs no matplotlib

    view = View.parse(arguments.rank_by, arguments.goal, arguments.filters, dict(arguments.label or ()))
    write_report(arguments.study, view).show()
    return 0
