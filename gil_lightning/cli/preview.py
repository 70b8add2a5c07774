"""The preview command: how data was understood, in words and as a picture. Imports no torch."""

import hashlib
import io
from pathlib import Path

import numpy as np

from gil_lightning.cli.parser import Parser, check_output
from gil_lightning.cli.picture import as_png
from gil_lightning.data.dataset import pad
from gil_lightning.data.recorded import remarks_of
from gil_lightning.data.recordings.read import read_recordings
from gil_lightning.data.recordings.settings import RecordingConfig
from gil_lightning.data.recordings.table import some
from gil_lightning.store.files import write_atomically
from gil_lightning.sweep.configs import open_configs
from gil_lightning.sweep.grid import Expander, as_grid
from gil_lightning.sweep.sweeper import sweep_settings
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.user_code import search_in

MAX_EXPORT_BYTES = 512 * 2**20  # what the reader takes back


def _labels(columns: list[str], inputs: list[str]) -> list[str]:
    return [*columns, *(f"{name} (input)" for name in inputs)]


def _summary(paths: list[np.ndarray], columns: list[str]) -> list[str]:
    lengths = [len(path) for path in paths]
    low, high = min(lengths), max(lengths)
    each = f"{low:,}" if low == high else f"{low:,} to {high:,}"
    points = np.concatenate(paths)
    width = max(map(len, columns))
    return [
        f"Trajectories: {len(paths):,}",
        f"Points:       {each}" + f" each, {sum(lengths):,} in all" * (len(paths) > 1),
        f"Columns:      {', '.join(columns)}",
        *(
            f"  {name:<{width}}  {v.min():.6g} to {v.max():.6g}"
            for name, v in zip(columns, points.T, strict=True)
        ),
    ]


def _exported(paths: list[np.ndarray]) -> np.ndarray:
    shape = (len(paths), max(map(len, paths)), paths[0].shape[1])
    if 8 * np.prod(shape) > MAX_EXPORT_BYTES:
        raise UserError(
            f"data.export would hold an array of shape {shape}, over {MAX_EXPORT_BYTES // 2**20} MiB. "
            "Shorten the trajectories with data.steps."
        )
    return pad(paths)


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _save(path: Path, content: io.BytesIO, what: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content.getvalue())
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from None
    print(f"{what + ':':<14}{path}")


def preview(
    paths: list[np.ndarray],
    columns: list[str],
    notes: list[str],
    warnings: list[str],
    picture: Path,
    export: Path | None,
    overwrite: bool = False,
) -> None:
    """Prints the summary and saves the files. Unasked, `export` replaces only an export of this study."""
    if export is not None and export.suffix.lower() != ".npy":
        raise UserError(f"data.export={export} is not allowed: use a file name that ends in .npy.")
    exported = picture.with_name("preview_exports.txt")  # the digest of each
    own = exported.read_text().split() if exported.is_file() else []
    if export is not None:
        check_output(export, overwrite or (export.is_file() and _digest(export) in own))
    print(*_summary(paths, columns), *notes, *(f"Warning: {text}" for text in warnings), sep="\n")
    if export is not None:
        np.save(array := io.BytesIO(), _exported(paths))
        _save(export, array, "Export")
    _save(picture, as_png(paths, columns), "Picture")
    if export is not None:
        write_atomically(exported, "\n".join(sorted({*own, _digest(export)})).encode())


def main(argv: list[str]) -> int:
    parser = Parser(prog="python -m gil_lightning preview", description="Show how the data is understood.")
    parser.add_argument(
        "overrides", nargs="*", metavar="key=value", help="data=csv data.path=FILE, and so on"
    )
    parser.add_config_dir()
    parser.add_argument("--overwrite", action="store_true", help="replace the data.export file if it exists")
    args = parser.parse_intermixed_args(argv)
    search_in([args.config_dir] if args.config_dir else [])
    typed = as_grid(["data=csv"] if any(text.startswith("data.path=") for text in args.overrides) else [])
    typed |= as_grid(args.overrides)
    configs = open_configs(args.config_dir)
    study, runs = sweep_settings(configs.compose(), typed).study, Expander(configs).runs([typed])
    if len({repr(run.data) for run in runs}) > 1 or runs[0].kind != "trajectory":
        raise UserError("preview shows one set of trajectories: give each data setting one value.")
    data, picture = runs[0].data, study / "preview.png"
    if not isinstance(data, RecordingConfig):
        dataset = runs[0].data.dataset(runs[0].sampling)
        study.mkdir(parents=True, exist_ok=True)
        columns = _labels(dataset.columns, dataset.inputs)
        preview(dataset.train, columns, [f"Synthetic data: {data.name}."], [], picture, None)
        return 0
    recordings = read_recordings(data)
    export = Path(data.export).expanduser() if data.export else None
    if export is not None and export.exists() and any(map(export.samefile, recordings.files)):
        raise UserError(f"data.export={export} would overwrite the recording. Choose another name.")
    study.mkdir(parents=True, exist_ok=True)
    columns = _labels(recordings.columns, recordings.inputs)
    names = [f"Names:        {some(recordings.names, 8)}"] * (len(recordings.names) > 1)
    notes, warnings = remarks_of(data, recordings)
    preview(recordings.paths, columns, names + notes, warnings, picture, export, args.overwrite)
    return 0
