"""Which runs share a cell, a line and a panel, and what each is called."""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from gil_lightning.data.sampling import Sampling
from gil_lightning.question.curves import amount_of, unit_of
from gil_lightning.report import published
from gil_lightning.report.panel import Line, Panel
from gil_lightning.report.style import MODELS, line_styles
from gil_lightning.report.words import assignments, distinct, printable, slug
from gil_lightning.store import RunFolder, StoredRun
from gil_lightning.store.identity import variant
from gil_lightning.utils.rules import keys_of

Settings = dict[str, object]
Key = TypeVar("Key", bound=Hashable)
TUNED = "tuned"  # stands for the value of each setting that tuning chose
ALWAYS_SHOWN = {"data.noise", "data.eval_box", "data.observe", "data.system"}
ALONG_A_LINE = ("seed", "n_seq", "n_points")
# Which trajectories a run takes is no setting of its model, unless one data is run with several values.
QUESTION = [key for key in keys_of(Sampling) if key not in ALONG_A_LINE]


def group(runs: list[StoredRun], size_key: str = "n_seq", shown: tuple[str, ...] = ()) -> list[Panel]:
    """The runs as panels of lines. Two runs share a cell only if they differ in the seed alone.

    A line runs along the setting `size_key`. The data's settings in `shown` stand in every panel's label.
    """
    by_data = split(
        runs, lambda run: _key(_data_settings(run.settings, size_key) | {"unit": unit_of(run.config)})
    )
    of_data = _varied_question(runs).difference(*map(_varied_question, by_data.values()))
    by_model = split(runs, lambda run: _key(_model_settings(run) | dict.fromkeys(of_data)))
    models = sorted(by_model.values(), key=lambda same: _model_order(same[0]))
    labels = model_labels([same[0] for same in models], {*common_settings(runs), *of_data})
    styles = line_styles([same[0].config.model.name for same in models])
    order = {run.folder: index for index, same in enumerate(models) for run in same}
    datasets = sorted(by_data.values(), key=lambda same: _data_order(same[0], size_key))
    names = _data_labels([same[0] for same in datasets], size_key, shown, of_data)
    panels = []
    for same, name, short in zip(datasets, names, distinct(map(slug, names), "{}_{}"), strict=True):
        own = sorted(split(same, lambda run: order[run.folder]).items())
        panels.append(Panel(name, short, [Line(labels[i], styles[i], i, _cells(r)) for i, r in own]))
    return panels


def split(runs: Iterable[StoredRun], key: Callable[[StoredRun], Key]) -> dict[Key, list[StoredRun]]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return groups


def unlabelled_settings(panels: list[Panel]) -> list[str]:
    """The changed settings that labels leave out: those of all models, and then each model's own."""
    runs = [run for panel in panels for run in panel.runs]
    found = [", ".join(assignments({k: v for k, v in common_settings(runs).items() if k != "recipe"}))]
    for name, same in split(runs, lambda run: run.config.model.name).items():
        if own := assignments(_shared_options(same)):
            found.append(f"{', '.join(own)} for {name}")
    return [printable(text) for text in found if text]


def _shared_options(runs: list[StoredRun]) -> Settings:
    """The changed settings of a model that all of its runs have. An old revision is always said."""
    first, *others = (_changes(run) for run in runs)
    shared = {k: v for k, v in first.items() if all(k in one and one[k] == v for one in others)}
    return {k: v for k, v in shared.items() if k.startswith("model.") and k != "model.revision"}


def common_settings(runs: Iterable[StoredRun]) -> Settings:
    """Changed training settings that are the same in every run that has them; labels leave them out."""
    changed: Settings = {}
    seen = defaultdict(set)
    tuned = defaultdict(set)
    for run in runs:
        changed |= _changes(run)
        tuned[run.config.model.name].add(run.tuning is None)
        for key, value in _model_settings(run).items():
            seen[key].add(repr(value))
    if any(len(both) > 1 for both in tuned.values()):
        changed.pop("tune")
    return {k: v for k, v in changed.items() if len(seen[k]) == 1 and not k.startswith(("model.", "p_"))}


def _key(settings: Settings) -> str:
    return json.dumps(settings, sort_keys=True)


def _cells(runs: list[StoredRun]) -> dict[int, list[StoredRun]]:
    """The runs by amount, one for each seed, also where a run's folder was copied."""
    cells = split(runs, lambda run: amount_of(run.config))
    return {
        size: [max(same, key=lambda run: bool(run.result)) for _, same in sorted(seeds.items())]
        for size in sorted(cells)
        for seeds in [split(cells[size], lambda run: run.config.seed)]
    }


def _is_data(key: str) -> bool:
    return key.partition(".")[0] == "data"


def _data_settings(settings: Settings, size_key: str) -> Settings:
    return {key: value for key, value in settings.items() if _is_data(key) and key != size_key}


def _model_settings(run: StoredRun) -> Settings:
    """The settings that tell a run's model from others. Tuned values do not, as each data has its own."""
    own = {k: v for k, v in run.settings.items() if not _is_data(k) and k not in ALONG_A_LINE}
    if not (tuning := run.tuning):
        return own
    fixed = {key: value for key, value in own.items() if not tuning.searched(key)}
    return (
        fixed
        | {key: TUNED for key in tuning.recipe if key.partition(".")[0] in (key, "model")}
        | {"tune": tuning.trials}
    )


def _changes(run: StoredRun) -> Settings:
    changed = {key: value for key, value in variant(run.config).items() if key not in ALONG_A_LINE}
    if not (tuning := run.tuning):
        return changed
    return {key: value for key, value in changed.items() if not tuning.searched(key)} | {
        "tune": tuning.trials
    }


def _sortable(settings: Settings) -> list[tuple[str, float, str]]:
    return [(k, v if isinstance(v, int | float) else 0, str(v)) for k, v in sorted(settings.items())]


def _place(known: Iterable[str], name: str | None) -> int:
    return [*known, name].index(name)


def _model_order(run: StoredRun) -> tuple[object, ...]:
    changed, model = _changes(run), run.config.model
    return _place(MODELS, model.kind), model.name, len(changed), _sortable(changed)


def _data_order(run: StoredRun, size_key: str) -> tuple[object, ...]:
    """The sort key of a run's data: the paper's attractors as stated come first, and a drawing last."""
    system, changed, data = published.system_of(run.config), _data_changes(run, size_key), run.config.data
    places = _place(published.SYSTEMS, system), data.kind == "eight", data.kind == "recording"
    return (
        not system or bool(changed),
        *places,
        data.label,
        len(changed),
        _sortable(changed),
        unit_of(run.config) == "points",
    )


def _data_changes(run: StoredRun, size_key: str) -> Settings:
    changed = _data_settings(run.config.settings(changed_only=True), size_key)
    if published.system_of(run.config):
        return published.departures(run.config) | {k: v for k, v in changed.items() if k == "data.horizon"}
    return {key: value for key, value in changed.items() if key not in ("data", "data.kind")}


def _differing(settings: list[Settings]) -> set[str]:
    keys = {key for one in settings for key in one}
    return {key for key in keys if len({repr(one.get(key)) for one in settings}) > 1}


def _varied_question(runs: list[StoredRun]) -> set[str]:
    return _differing([{key: run.settings.get(key) for key in QUESTION} for run in runs])


def _label(name: str, settings: Settings) -> str:
    return printable(", ".join([name, *assignments(settings)]))


def model_labels(runs: list[StoredRun], unsaid: set[str]) -> list[str]:
    namesakes = split(runs, lambda run: run.config.model.name)
    shared = {name: {*unsaid, *_shared_options(same)} for name, same in namesakes.items()}
    code = ("model.module", "model.digest", "loss.digest")
    sources = {
        name: _differing([{k: run.settings.get(k) for k in code} for run in same])
        for name, same in namesakes.items()
    }
    return distinct(
        _label(
            run.config.model.name,
            {key: value for key, value in _changes(run).items() if key not in shared[run.config.model.name]}
            | {key: value for key, value in run.settings.items() if key in sources[run.config.model.name]},
        )
        for run in runs
    )


def _data_labels(
    runs: list[StoredRun], size_key: str, shown: tuple[str, ...], of_data: set[str]
) -> list[str]:
    """The label of each run's data. Two files of one name are labelled by their paths."""
    names: dict[RunFolder, str] = {}
    for label, same in split(runs, lambda run: run.config.data.label).items():
        paths = {run.folder: getattr(run.config.data, "path", label) for run in same}
        names |= paths if len(set(paths.values())) > 1 else dict.fromkeys(paths, label)
    differing = {
        name: _differing([_data_changes(run, size_key) for run in same]) | ALWAYS_SHOWN
        for name, same in split(runs, lambda run: names[run.folder]).items()
    }
    labels, mixed = [], len({unit_of(run.config) for run in runs}) > 1
    for run in runs:
        name, changed = names[run.folder], _data_changes(run, size_key)
        if not published.system_of(run.config):
            changed = {k: v for k, v in changed.items() if k in differing[name] and v != name}
        changed |= {key: run.settings[key] for key in shown}
        changed |= {key: value for key, value in variant(run.config).items() if key in of_data}
        label = _label(name + " (synthetic)" * (run.config.data.kind == "eight"), changed)
        labels.append(label + ", in points" * (mixed and unit_of(run.config) == "points"))
    return distinct(labels)
