"""The picture that TensorBoard reads from a run's folder."""

import io

import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from gil_lightning.study.dashboard import Dashboard


def drawn(folder, generated, truth):
    dashboard = Dashboard(folder, {})
    dashboard.paths("paths", 1, generated, truth)
    [event] = EventAccumulator(str(folder)).Reload().Images("paths")
    return np.array(Image.open(io.BytesIO(event.encoded_image_string)).convert("RGB"))


def test_generated_paths_are_blue_over_grey_with_y_upwards(tmp_path):
    pixels = drawn(tmp_path, np.array([[[0.0, 1], [1, 1]]]), np.array([[[0.0, 0], [1, 0], [1, 1]]]))
    assert pixels[33, 200].tolist() == [0, 0x72, 0xB2] and pixels[366, 200].tolist() == [0xBB] * 3


@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e308])
def test_a_path_that_ran_away_leaves_the_truth_in_view(tmp_path, dim, value):
    truth = np.linspace(0, 1, 5 * dim).reshape(1, 5, dim)
    assert (drawn(tmp_path, np.full_like(truth, value), truth) == 0xBB).any()
