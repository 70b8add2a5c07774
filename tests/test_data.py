from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import dataset_of, planned, trained
from recorded import stored, walks
from recording_helpers import read
from scipy.integrate import solve_ivp
from scipy.signal import lfilter

from gil_lightning import load_run
from gil_lightning.data.arrays import pool_of
from gil_lightning.data.dataset import pad
from gil_lightning.utils.errors import UserError


def dataset(*args):
    return dataset_of(planned(*args)[0])


def test_the_point_attractor_follows_its_closed_form():
    paths = np.array(dataset("n_seq=5", "data.alpha=-0.5").train)
    decay = np.exp(0.1 * np.arange(101)[:, None] * [-0.5, -1])
    np.testing.assert_allclose(paths, paths[:, :1] * decay, atol=1e-8)


def test_van_der_pol_is_accurate_and_settles_near_radius_two():
    data = dataset("data=cyclic", "data.horizon=10")
    [path] = data.train

    def slope(_, s):
        return [s[1], 0.1 * (1 - s[0] ** 2) * s[1] - s[0]]

    want = solve_ivp(slope, (0, 20), path[0], "DOP853", np.linspace(0, 20, 201), rtol=1e-12, atol=1e-12)
    np.testing.assert_allclose(path, want.y.T, atol=1e-6)
    np.testing.assert_allclose(np.abs(data.long_run[:, -100:, 0]).max(1), 2, atol=0.01)


def test_duffing_has_two_wells_and_the_pendulum_comes_to_rest():
    assert set(dataset("data=duffing").long_run[:, -1, 0].round(3)) == {-1, 1}
    np.testing.assert_allclose(np.cos(dataset("data=pendulum").long_run[:, -1, 0]), 1, atol=1e-4)


@pytest.mark.slow
def test_lorenz_keeps_its_known_mean_height():
    assert dataset("data=lorenz").long_run[:, 200:, 2].mean() == pytest.approx(23.5, abs=0.5)


def test_a_seed_fixes_one_pool_and_one_set_of_starts():
    few, many = dataset("n_seq=3", "data.noise=0.1"), dataset("n_seq=40", "data.noise=0.1", "model=mlp")
    assert np.array_equal(few.train, many.train[:3]) and np.array_equal(few.starts, many.starts)
    assert not np.isin(many.starts, many.train).any()
    assert not np.isin(few.starts, dataset("seed=1").starts).any()


def test_observation_noise_spares_the_truth():
    clean, noisy = dataset("n_seq=20"), dataset("n_seq=20", "data.noise=0.05")
    assert np.std(np.subtract(noisy.train, clean.train)) == pytest.approx(0.05, rel=0.05)
    assert np.array_equal(clean.truth, noisy.truth)


def test_evaluation_starts_can_lie_outside_the_training_box():
    data = dataset("data.eval_box=2", "n_eval=100", "n_seq=50")
    reach = np.abs(data.starts).max(1)
    assert np.abs(data.train).max() <= 3 <= reach.min() and reach.max() <= 6


def test_the_synthetic_eight_is_scaled_alike_on_both_axes():
    [path] = dataset("data=figure_eight").scaled()
    assert path.shape == (561, 2)
    np.testing.assert_allclose([path[:, 0].min(), path[:, 0].max()], [-1, 1], atol=1e-6)
    assert np.abs(path[:, 1]).max() < 0.7


@pytest.fixture
def recordings(tmp_path):
    arcs = [k * np.c_[np.cos(t := np.linspace(0, 5, 20 + k)), np.sin(t)] for k in range(1, 9)]
    np.savez(tmp_path / "arcs.npz", *arcs)
    return "data=csv", f"data.path={tmp_path / 'arcs.npz'}"


def test_a_quarter_is_held_out_and_never_scaled_on(recordings):
    one, most = dataset(*recordings), dataset(*recordings, "n_seq=6")
    assert list(map(len, one.truth)) == list(map(len, most.truth))
    assert sorted(map(len, most.train + most.truth)) == list(range(21, 29)) and len(most.truth) == 2
    assert np.abs(one.scaled()[0]).max() == pytest.approx(1)
    with pytest.raises(UserError, match="8 recordings, 2 of them held out. Use at most 6"):
        dataset(*recordings, "n_seq=7")


def test_padding_fills_or_holds_the_last_point():
    paths = [np.array([[1.0], [2.0]]), np.array([[3.0], [4.0], [5.0]])]
    assert pad(paths, 0)[..., 0].tolist() == [[1, 2, 0], [3, 4, 5]]
    assert pad(paths, None, 4)[..., 0].tolist() == [[1, 2, 2, 2], [3, 4, 5, 5]]


def test_a_file_that_changes_during_a_sweep_is_noticed(recordings):
    [run] = planned(*recordings)
    with pytest.raises(UserError, match="has changed"):
        dataset_of(replace(run, data=replace(run.data, digest="0" * 16)))


@pytest.mark.parametrize("name", ["t", "Time (s)", "trial"])
def test_a_dataframes_time_or_id_is_not_learned(name):
    [path] = walks(1)
    frame = pd.DataFrame(
        {name: np.arange(50) // (25 if name == "trial" else 1), "u": path[:, 0], "y": path[:, 1]}
    )
    with pytest.raises(UserError, match="is a time or an id"):
        pool_of(frame, inputs=["u"])
    assert np.array_equal(pool_of(frame, columns=["y"], inputs=["u"]).paths, [path[:, ::-1]])
    assert pool_of(frame[["y", "u"]].rename(columns={"y": "T"})).columns == ["T", "u"]


def test_a_mark_in_an_array_is_not_learned():
    paths = np.array(walks(4))
    paths[2, 7, 1] = -9999
    with pytest.raises(UserError, match="y holds -9999"):
        pool_of(paths)


def test_an_input_that_acts_within_its_row(tmp_path):
    u = np.random.default_rng(0).normal(size=500)
    table = np.c_[lfilter([1, 1, 0.8], [1, -1.2, 0.5, -0.1], u), u]
    np.savetxt(file := tmp_path / "rig.csv", table, delimiter=",", header="y,u", comments="")
    assert "data.shift_inputs=true" in read(file, "data.inputs=[u]").notes[-1]
    wanted = [np.c_[table[:, 0], [*u[1:], u[-1]]]]
    np.testing.assert_allclose(read(file, "data.inputs=[u]", "data.shift_inputs=true").paths, wanted)
    np.testing.assert_allclose(pool_of(table, inputs=1, shift_inputs=True).paths, wanted)

    shifting = "data=csv", f"data.path={file}", "data.inputs=[u]", "data.shift_inputs=true"
    [folder] = trained(
        tmp_path, planned(*shifting, "model=nvar", "model.degree=1", "model.delays=3"), "direct"
    )
    [path] = load_run(folder.path).generate([table[:30, :1]], 60, table[:, 1:])
    np.testing.assert_allclose(path[-30:], table[len(path) - 30 : len(path), :1], atol=0.01)


def test_rows_past_the_end_point_to_a_truncated_file(tmp_path):
    config = stored(tmp_path, walks(1, 200), rows=(0, 100))
    assert "has 200 rows" in replace(config, test_rows=(120, 300)).summary().warnings[0]
    with pytest.raises(UserError, match="has 200 rows.*test_rows.*truncated"):
        replace(config, test_rows=(220, 300)).summary()
