from dataclasses import replace

import numpy as np
import pytest
from helpers import REAL_DATA
from recorded import spirals, stored, walks

from gil_lightning.data.arrays import from_paths
from gil_lightning.data.copies import families
from gil_lightning.data.sampling import Sampling
from gil_lightning.data.settings import FlowConfig
from gil_lightning.utils.errors import UserError

RNG = np.random.default_rng(0)
TIME = np.linspace(0, 12, 120)
COPIES = {
    "exact": lambda path: path,
    "float32": lambda path: path.astype(np.float32).astype(float),
    "rounded": lambda path: path.round(2),
    "jittered": lambda path: path + RNG.normal(0, 1e-3, path.shape),
    "head": lambda path: path[:30],
    "tail": lambda path: path[17:],
    "every other point": lambda path: path[::2],
}
HONEST = {
    "spirals": spirals(200),
    "walks": walks(200),
    "decays": [start * np.exp(-0.3 * TIME[:, None]) for start in RNG.uniform(1, 2, 30)],
    "circles": [np.c_[np.cos(TIME + phase), np.sin(TIME + phase)] for phase in 0.2871 * np.arange(20)],
    "noisy trials": [np.c_[np.cos(TIME), np.sin(TIME)] + RNG.normal(0, 0.01, (120, 2)) for _ in range(8)],
    "two points": [path[:2] for path in walks(9)],
}


def shared(these, those):
    return {path.tobytes() for path in these} & {path.tobytes() for path in those}


@pytest.mark.parametrize("originals", [walks(6, 61), spirals(6, 61)])
@pytest.mark.parametrize("how", COPIES)
def test_a_copy_is_found(how, originals):
    found = families([*originals, COPIES[how](originals[2])])
    assert found == [[0], [1], [2, 6], [3], [4], [5]]


@pytest.mark.parametrize("name", HONEST)
def test_different_recordings_are_no_copies(name):
    assert len(families(HONEST[name])) == len(HONEST[name])


@pytest.mark.skipif(not REAL_DATA.exists(), reason="needs real recordings")
def test_real_demonstrations_are_no_copies():
    for file in REAL_DATA.rglob("*.npy"):
        assert len(families(list(paths := np.load(file)))) == len(paths)


def test_copies_stay_on_one_side_with_a_warning(tmp_path):
    summary = stored(tmp_path, walks(4) * 4).summary()
    assert "12 duplicate another" in summary.warnings[0]
    for seed in range(6):
        data = summary.config.dataset(Sampling(seed, 12))
        assert len(data.truth) == 1 and not shared(data.truth, data.train + data.demonstrations)
        assert len(shared(data.train[:3], data.train)) == 3  # the first examples all differ
    assert not replace(summary.config, copies="ignore").summary().warnings


def test_arrays_in_memory_are_split_alike():
    data = from_paths(np.array(walks(8) * 2), Sampling(n_seq=3))
    assert data.validation and not shared(data.truth, data.train + data.validation)
    assert not shared(data.train, data.validation)


def test_rotation_scores_each_recording_once(tmp_path):
    config = stored(tmp_path, walks(7), split="rotate")
    scored = [name for seed in range(7) for name in config.dataset(Sampling(seed, 6)).held_out]
    assert sorted(scored) == [f"trial{i}" for i in range(7)]


def test_named_recordings_are_scored_at_every_seed(tmp_path):
    config = stored(tmp_path, paths := walks(7), test=("trial2", "trial5"))
    for seed in range(3):
        data = config.dataset(Sampling(seed, 5))
        assert np.array_equal(data.truth, [paths[2], paths[5]]) and not shared(data.truth, data.train)
    with pytest.raises(UserError, match="trial9, and no recording is called so. Use trial0"):
        replace(config, test=("trial9",)).summary()
    with pytest.raises(UserError, match="leaves no recording to train on"):
        replace(config, test=tuple(f"trial{i}" for i in range(7))).summary()


@pytest.mark.parametrize("settings", [{}, {"split": "rotate"}, {"test": ("trial1",)}])
def test_tuning_sees_nothing_that_any_seed_scores(tmp_path, settings):
    config = stored(tmp_path, walks(10) * 2, **settings).for_tuning().summary().config
    trials = [config.dataset(Sampling(seed, 4, scored_on="validation")) for seed in range(8)]
    finals = [config.dataset(Sampling(seed, 4)) for seed in range(8)]
    tuned_on = [path for data in trials for path in data.truth]
    assert not shared(tuned_on, [path for data in finals for path in data.truth + data.train])
    assert not any(shared(trial.train, final.truth) for trial, final in zip(trials, finals, strict=True))


def test_tuning_needs_three_recordings(tmp_path):
    with pytest.raises(UserError, match="three different recordings"):
        stored(tmp_path, walks(2)).for_tuning().summary()


def test_an_equation_has_starts_of_its_own_for_tuning_and_for_stopping():
    config = FlowConfig(function="gil_lightning.data.flows.point", options={"alpha": -1.0})
    final, trial = config.dataset(Sampling()), config.dataset(Sampling(scored_on="validation"))
    paths = final.train + final.truth + final.validation + trial.truth
    assert len(shared(paths, paths)) == 31
