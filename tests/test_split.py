from dataclasses import replace

import numpy as np
import pytest
from helpers import REAL_DATA
from recorded import spirals, stored, walks

from gil_lightning.data.arrays import from_paths, pool_of
from gil_lightning.data.copies import repeats
from gil_lightning.data.recordings.settings import RecordingConfig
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


def families(paths):
    return repeats(paths)[0]


def shared(these, those):
    return {path.tobytes() for path in these} & {path.tobytes() for path in those}


def points(paths):
    return {point.tobytes() for path in paths for point in path}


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
    trials = [config.dataset(Sampling(seed, 2, scored_on="validation")) for seed in range(8)]
    finals = [config.dataset(Sampling(seed, 4)) for seed in range(8)]
    tuned_on = [path for data in trials for path in data.truth + data.train + data.validation]
    assert not shared(tuned_on, [path for data in finals for path in data.truth])


def test_tuning_needs_three_recordings(tmp_path):
    with pytest.raises(UserError, match="three different recordings"):
        stored(tmp_path, walks(2)).for_tuning().summary()


def test_an_equation_has_starts_of_its_own_for_tuning_and_for_stopping():
    config = FlowConfig(function="gil_lightning.data.flows.point", options={"alpha": -1.0})
    final, trial = config.dataset(Sampling()), config.dataset(Sampling(scored_on="validation"))
    paths = final.train + final.truth + final.validation + trial.truth
    assert len(shared(paths, paths)) == 31


@pytest.mark.parametrize("count", [2, 5, 9, 37, 90])
def test_nine_seeds_score_every_recording(count):
    splitter = pool_of(walks(count, 12)).splitter
    scored = {piece.path for seed in range(9) for piece in splitter(Sampling(seed)).scored}
    assert len(scored) == count


@pytest.mark.parametrize("stride", [1, 10, 25, 40, 49])
@pytest.mark.parametrize("tuned", [False, True])
def test_overlapping_windows_share_no_point_across_the_split(stride, tuned):
    [walk] = walks(1, 50 + 11 * stride + 400 * (stride == 1))
    windows = [walk[k : k + 50] for k in range(0, len(walk) - 49, stride)]
    pool = pool_of([windows[i] for i in np.random.default_rng(0).permutation(len(windows))])
    pool = replace(pool, splitter=replace(pool.splitter, reserve=tuned))
    tuning = (
        points(pool.paths[piece.path] for piece in pool.splitter.tuning_set(Sampling())) if tuned else set()
    )
    for seed in range(5):
        data = pool.dataset(Sampling(seed, pool.splitter(Sampling(seed)).most))
        assert data.truth and points(data.truth).isdisjoint(points(data.train + data.demonstrations) | tuning)


@pytest.mark.parametrize("paths", [walks(8, 50), walks(1, 2000)])
def test_more_points_extend_fewer_and_are_scored_alike(paths):
    pool = pool_of(paths)
    runs = [pool.dataset(Sampling(3, n_points=n)) for n in (5, 30, 50, 130, 300)]
    assert [len(points(data.train)) for data in runs] == [5, 30, 50, 130, 300]
    for fewer, more in zip(runs, runs[1:], strict=False):
        assert points(fewer.train) < points(more.train) and np.array_equal(fewer.truth, more.truth)
    with pytest.raises(UserError, match="Use at most"):
        pool.dataset(Sampling(n_points=2000))


@pytest.mark.parametrize("tuned", [False, True])
def test_one_record_is_split_in_time_with_a_gap(tuned):
    time = np.arange(3000)
    pool = pool_of(np.c_[time, np.sin(time / 7)], inputs=1)
    pool = replace(pool, splitter=replace(pool.splitter, reserve=tuned))
    trials = [pool.dataset(Sampling(seed, scored_on="validation")) for seed in range(3 * tuned)]
    seen = [path for data in trials for path in data.train + data.truth]
    scored, firsts = [], set()
    for seed in range(9):
        data = pool.dataset(Sampling(seed))
        [truth], trained = data.truth, np.concatenate(data.train + seen)[:, 0]
        assert (
            np.abs(trained[:, None] - truth[[0, -1], 0]).min() > 10
            and not np.isin(trained, truth[:, 0]).any()
        )
        scored += truth[:, 0].tolist()
        firsts.add(pool.dataset(Sampling(seed, n_points=50)).train[0][0, 0])
    assert len(firsts) > 5 and len(set(scored)) == len(scored) >= (2100 if tuned else 3000)


def test_the_test_may_be_rows_columns_or_a_file(tmp_path):
    table = np.hstack(walks(2, 600))
    np.savetxt(own := tmp_path / "own.csv", table, delimiter=",", header="y,u,y2,u2", comments="")
    np.savetxt(other := tmp_path / "other.csv", table[:, [3, 2]], delimiter=",", header="u,y", comments="")
    config = RecordingConfig(path=str(own), columns=("y",), inputs=("u",))
    for settings in ({"test_path": str(other)}, {"test_columns": ("y2",), "test_inputs": ("u2",)}):
        data = replace(config, **settings).dataset(Sampling(seed=1))
        np.testing.assert_allclose([*data.train, *data.truth], [table[:, :2], table[:, 2:]])
    data = replace(config, test_rows=(200, 300)).dataset(Sampling(seed=1))
    np.testing.assert_allclose(data.truth, [table[200:300, :2]])
    np.testing.assert_allclose(np.concatenate(data.train), np.r_[table[:184, :2], table[316:, :2]])
    with pytest.raises(UserError, match="No file or folder matches data.test_path=lost.csv"):
        replace(config, test_path="lost.csv").summary()
    with pytest.raises(UserError, match="leaves no point to train on"):
        replace(config, test_path=str(own)).summary()


BENCHMARKS = {
    "silverbox/SNLS80mV.csv": (
        {"inputs": ("V1",), "rows": (40650, 105712), "test_rows": (105712, 127400)},
        (65062, 21688, 0.0543),
    ),
    "tanks/dataBenchmark.csv": (
        {"columns": ("yEst",), "inputs": ("uEst",), "test_columns": ("yVal",), "test_inputs": ("uVal",)},
        (1024, 1024, 2.10),
    ),
    "emps/DATA_EMPS.mat": (
        {
            "variable": ("t", "qm", "vir"),
            "inputs": ("vir",),
            "test_path": str(REAL_DATA / "benchmarks/emps/DATA_EMPS_PULSES.mat"),
        },
        (24841, 24841, 0.0827),
    ),
}


@pytest.mark.skipif(not REAL_DATA.exists(), reason="needs real recordings")
@pytest.mark.parametrize("file", BENCHMARKS)
def test_a_benchmark_has_its_official_split(file):
    settings, (trained, scored, deviation) = BENCHMARKS[file]
    summary = RecordingConfig(path=str(REAL_DATA / "benchmarks" / file), **settings).summary()
    [train], [truth] = summary.sample.train, summary.sample.truth
    assert (len(train), len(truth)) == (trained, scored) and summary.context >= 10 and not summary.warnings
    assert truth[:, 0].std() == pytest.approx(deviation, rel=2e-3)
