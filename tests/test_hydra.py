"""What a person who knows Hydra expects of it here."""

import builtins
import errno
import fcntl
import io
import json
import os
import shlex
import shutil
from pathlib import Path

import pytest
import yaml
from helpers import gil, planned
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from gil_lightning import load_study
from gil_lightning.store import read_study
from gil_lightning.store.lock import Busy, locked
from gil_lightning.sweep import configs as configs_module
from gil_lightning.sweep.configs import open_configs
from gil_lightning.sweep.grid import Expander, as_grid
from gil_lightning.utils.errors import UserError
from gil_lightning.workers import machine
from gil_lightning.workers.job import Job
from gil_lightning.workers.progress import Display

TINY = ("epochs=5", "engine=torch", "data.steps=10", "n_eval=2", "validations=1")
DIARY = """
import json
from hydra.experimental.callback import Callback

class Diary(Callback):
    def note(self, *entry):
        with open("diary", "a") as file:
            print(json.dumps(entry), file=file)

    def on_run_start(self, config, **_): self.note("run_start", config.epochs)
    def on_run_end(self, config, job_return, **_): self.note("run_end", job_return.return_value)
    def on_multirun_start(self, config, **_): self.note("multirun_start", config.epochs)
    def on_multirun_end(self, config, **_): self.note("multirun_end")
    def on_job_start(self, config, task_function, **_): self.note("job_start", config.n_seq)
    def on_job_end(self, config, job_return, **_):
        self.note("job_end", job_return.cfg.n_seq, job_return.return_value, config.hydra.runtime.output_dir)
"""


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)


@pytest.mark.slow
def test_callbacks_fire_for_the_command_and_for_each_run(cli):
    def diary(*args):
        cli("-cd", ".", "+hydra.callbacks.diary._target_=diary.Diary", *TINY, *args)
        entries = [json.loads(line) for line in Path("diary").read_text().splitlines()]
        Path("diary").unlink()
        return entries

    write({"diary.py": DIARY})
    first, *jobs, last = diary("n_seq=1,2", "workers=1")
    assert (first, last) == (["multirun_start", 5], ["multirun_end"])
    assert sorted(job[:2] for job in jobs) == [
        ["job_end", 1],
        ["job_end", 2],
        ["job_start", 1],
        ["job_start", 2],
    ]
    table = load_study("multirun/default").set_index("n_seq")
    for _, n, score, folder in (job for job in jobs if job[0] == "job_end"):
        assert (score, Path(folder).name) == (table.dtw_mean[n], table.run[n])
    single = diary("n_seq=2")
    assert [entry[0] for entry in single] == ["run_start", "job_start", "job_end", "run_end"]
    assert single[-1][1] == table.dtw_mean[2]


@pytest.mark.slow
def test_the_optuna_sweeper_is_steered_by_validation_and_says_how_to_score_its_best(cli):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    sweeper = ("hydra/sweeper=optuna", "hydra.sweeper.n_trials=3")
    printed = cli("-m", *sweeper, "lr=tag(log,interval(0.001,0.1))", *TINY)
    trials = [run.result for run in read_study(Path("multirun/default"), trials=True)[0]]
    best, winner = (
        yaml.safe_load(next(Path("multirun/default/jobs").glob("*/optimization_results.yaml")).read_text()),
        min(trials, key=lambda one: one.dtw_mean),
    )
    assert [one.config.scored_on for one in trials] == ["validation"] * 3
    assert (best["best_value"], best["best_params"]["lr"]) == (winner.dtw_mean, winner.config.lr)
    [final] = planned(*shlex.split(printed.split("test data:\n")[1].splitlines()[0])[3:])
    assert (final.lr, final.scored_on, final.epochs) == (winner.config.lr, "test", 5)


@pytest.mark.slow
def test_hydras_own_sweeper_and_launcher_fill_the_same_store(cli):
    runs = ("model=nearest", "scored_on=validation", *TINY)
    assert "go into no report" in cli("hydra/sweeper=basic", "hydra/launcher=basic", "n_seq=1,...,2", *runs)
    assert "2 finished, nothing to train" in cli("n_seq=1,2", *runs)


def test_sweeper_params_are_axes(cli):
    write({"experiment/mine.yaml": "# @package _global_\nhydra:\n  sweeper:\n    params:\n      seed: 3,4"})
    assert [run.seed for run in planned("experiment=mine", config_dir=Path.cwd())] == [3, 4]


@pytest.mark.parametrize(
    "setting",
    [
        "hydra.job.chdir=true",
        "hydra.sweep.dir=elsewhere",
        "hydra.sweep.subdir=x",
        "hydra.run.dir=elsewhere",
        "hydra.output_subdir=x",
        "hydra.verbose=true",
        "hydra.job_logging.root.level=DEBUG",
        "hydra.help.app_name=x",
        "hydra.mode=RUN",
        "+hydra.sweeper.n_trials=3",
        "+hydra.launcher.n_jobs=3",
        "hydra.job.config.override_dirname.kv_sep=_",
        "+hydra.job.env_set.RANK=${hydra.job.num}",
        "+hydra.callbacks.lost={_target_:no.Such}",
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused_by_name(cli, tmp_path, setting):
    assert setting.lstrip("+").split("=")[0] in cli("n_seq=1,2", setting, status=2)
    assert not list(tmp_path.iterdir())


def test_a_file_cannot_slip_one_past_either(cli):
    write({"model/odd.yaml": "# @package _global_\nmodel: {kind: gru}\nhydra: {job: {chdir: true}}"})
    for models in ("odd", "rnn,odd"):
        assert "hydra.job.chdir cannot" in cli("-cd", ".", f"model={models}", status=2)


def test_a_primary_config_of_ones_own(cli):
    primary = "defaults: [config, {override model: gru}, _self_]\nepochs: 7\nstudy: s${seed}"
    write({"mine.yaml": primary, "bare.yaml": "epochs: 7"})
    shown = yaml.safe_load(cli("-cd", ".", "--config-name", "mine", "--cfg", "job", "--resolve"))
    assert (shown["epochs"], shown["model"]["name"]) == (7, "gru")
    shown = yaml.safe_load(cli("-cd", ".", "-cn", "mine", "seed=3", "--cfg", "hydra", "--resolve"))
    assert shown["sweep"]["dir"].startswith("multirun/s3/jobs/2")
    assert "defaults: [config, _self_]" in cli("-cd", ".", "-cn", "bare", status=2)


@pytest.mark.slow
def test_info(tmp_path):
    assert "model: gru" in gil("model=gru,rnn", "n_seq=1,...,3", "--info", "defaults-tree", cwd=tmp_path)


def test_a_users_file_is_found_named_by_its_stem_and_not_hidden(cli):
    write({"model/wide.yaml": "kind: gru\nhidden: 33", "model/mlp.yaml": "kind: mlp\nhidden: 5"})
    wide, mlp = planned("model=wide,mlp", config_dir=Path.cwd())
    assert (wide.model.name, mlp.model.name, mlp.settings()["model.hidden"]) == ("wide", "mlp", 5)
    assert "hidden: 33" in cli(f"hydra.searchpath=[file://{Path.cwd()}]", "model=wide", "--cfg", "job")
    write({"config.yaml": "another: program"})
    assert "mlp.yaml is hidden" in cli("-cd", ".", "--cfg", "job")


@pytest.mark.parametrize("folder", [".", "conf"])
def test_a_model_in_the_working_directory_needs_no_flag(cli, folder):
    Path(folder).mkdir(exist_ok=True)
    write({f"{folder}/model/mine.yaml": "kind: gru\nhidden: 33"})
    assert "hidden: 33" in cli("model=mine,gru", "--cfg", "job")
    write({f"{folder}/model/gru.yaml": "kind: mlp"})
    assert "kind: gru" in cli("model=gru", "--cfg", "job")


def test_composing_leaves_a_users_own_hydra_running(tmp_path):
    (tmp_path / "theirs.yaml").write_text("answer: 42")
    with initialize_config_dir(str(tmp_path), version_base="1.3"):
        assert open_configs().compose().epochs == 25_000
        assert compose("theirs").answer == 42


@pytest.mark.parametrize("overrides", [["model=gru", "data=cyclic"], ["data=league/rossler"], ["model=rnn"]])
def test_a_config_with_its_sections_replaced_is_what_hydra_composes(overrides):
    configs = open_configs()
    quick = configs.compose.__wrapped__(configs, overrides)  # not what earlier tests composed
    assert list(configs._composed) == [()]
    assert OmegaConf.to_yaml(quick) == OmegaConf.to_yaml(configs.shared(overrides))


def test_a_file_in_our_folder_that_reads_another_is_left_to_hydra(tmp_path, monkeypatch):
    shutil.copytree(configs_module.CONF, tmp_path / "conf")
    (tmp_path / "conf/model/wide.yaml").write_text("defaults: [gru, _self_]\nname: wide\nhidden: 40\n")
    monkeypatch.setattr(configs_module, "CONF", tmp_path / "conf")
    for typed in ("model=wide", "model=rnn,wide"):
        model = Expander(open_configs()).runs([as_grid([typed])])[-1].model
        assert (model.name, model.kind, model.options["hidden"]) == ("wide", "gru", 40)


def test_workers_stay_within_a_containers_quota(monkeypatch):
    quota, exists, real_open = "/sys/fs/cgroup/cpu.max", os.path.exists, open

    def opened(path, *args, **options):
        return io.StringIO("100000 100000") if path == quota else real_open(path, *args, **options)

    monkeypatch.setattr(os.path, "exists", lambda path: path == quota or exists(path))
    monkeypatch.setattr(builtins, "open", opened)
    assert machine.usable_cores() == 1


def test_without_real_locks_a_study_is_refused_and_no_marker_stands_in(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    with locked(tmp_path), pytest.raises(Busy), locked(tmp_path, wait=False):
        pass
    monkeypatch.setattr(fcntl, "flock", unsupported)
    with pytest.raises(UserError, match="without locks"), locked(tmp_path):
        pass


def test_the_progress_line_says_when_it_is_compiling(capsys):
    display, job = Display(), Job(("run",), "fused", None, 1.0, 1.0)
    display.add([job])
    display.status(job, "compiling")
    assert capsys.readouterr().out == "0/1 runs, compiling\n"
    display.advance(job, 0.5)
    assert display.bar.tasks[0].description == "0/1 runs, 50%"


@pytest.mark.parametrize("plus", ["", "+"])
def test_a_typed_target_takes_the_place_of_the_default(plus):
    typed = ("model._target_=mine.Net", "model.width=3", "data._target_=mine.flow", "data.gain=2")
    for run in planned("experiment=quick", *(plus + text for text in typed)):
        assert (run.model.name, run.model.module, run.model.options) == ("Net", "mine.Net", {"width": 3})
        assert (run.data.name, run.data.function, run.data.options) == ("flow", "mine.flow", {"gain": 2})


def test_a_target_in_a_file_keeps_its_arguments_and_never_mixes_with_a_built_in(cli):
    merged = "# @package _global_\nmodel: {_target_: mine.Net}"
    write({"model/own.yaml": "_target_: mine.Net\nwidth: 3", "experiment/merged.yaml": merged})
    runs = planned("model=own", "model._target_=mine.Net,mine.Other", config_dir=Path.cwd())
    assert [(run.model.name, run.model.options) for run in runs] == [("own", {"width": 3})] * 2
    assert [run.model.module for run in runs] == ["mine.Net", "mine.Other"]
    assert "model=gru is built in" in cli("model=gru", "model._target_=mine.Net", status=2)
    assert "a file of its own" in cli("-cd", ".", "experiment=merged", status=2)
