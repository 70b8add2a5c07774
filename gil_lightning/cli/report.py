"""python -m gil_lightning report STUDY_FOLDER"""

from pathlib import Path

from gil_lightning.cli.parser import Parser


def main(argv: list[str]) -> int:
    parser = Parser(
        prog="python -m gil_lightning report",
        description="Write a study's tables, figures and index.html from its stored runs, finished or not.",
    )
    parser.add_argument("study", metavar="STUDY_FOLDER", type=Path, help="such as multirun/default")
    parser.add_argument(
        "--rank-by",
        metavar="SCORE",
        help="dtw, valid_time, distribution, right_attractor or curve_distance (default: each data's own)",
    )
    arguments = parser.parse_args(argv)

    from gil_lightning.report import write_report  # after --help, which needs no matplotlib

    write_report(arguments.study, arguments.rank_by).show()
    return 0
