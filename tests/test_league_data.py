"""The league's data are of the kinds that it says."""

from dataclasses import replace

import numpy as np
import pytest
import yaml

from gil_lightning.config import parse_data
from gil_lightning.data.sampling import Sampling
from gil_lightning.standings.systems import SYSTEMS
from gil_lightning.sweep.configs import CONF

FOLDER = CONF / "data" / "league"


def source_of(name):
    return parse_data(yaml.safe_load((FOLDER / f"{name}.yaml").read_text()))


def of_kind(*kinds):
    return [name for name, system in SYSTEMS.items() if system.kind in kinds]


def test_every_file_has_a_kind():
    assert sorted(file.stem for file in FOLDER.iterdir()) == sorted(SYSTEMS)
    assert len(SYSTEMS) >= 40 and all(source_of(name).name == name for name in SYSTEMS)
    assert all(bool(source_of(name).inputs) for name in of_kind("driven"))


@pytest.mark.parametrize("name", of_kind("point", "cyclic", "chaotic"))
def test_a_system_rests_cycles_or_is_chaotic_as_stated(name):
    system, rng = replace(source_of(name).equation(), accuracy=1e-10), np.random.default_rng(0)
    start = system.follow(system.starts(rng, 1, False)[0], 1, rng)[0]
    a, b = (system.driven_by(np.empty((2500, 0)), start + nudge) for nudge in (0, 1e-5))
    moves, parts = np.ptp(a[-100:], axis=0).max() > 0.1, np.abs(a - b).max() > 0.1
    assert SYSTEMS[name].kind == ("chaotic" if parts else "cyclic" if moves else "point")


@pytest.mark.parametrize("name", of_kind("noisy", "partly observed"))
def test_a_variant_differs_from_its_twin_in_one_setting(name):
    own, twin = source_of(name), source_of(SYSTEMS[name].twin)
    assert replace(own, name=twin.name, noise=0.0, observe=None) == twin
    if SYSTEMS[name].kind == "noisy":
        deviation = twin.dataset(Sampling(n_eval=1)).examples.std((0, 1)).mean()
        assert own.noise / deviation == pytest.approx(0.05, rel=0.2) and own.observe is None
    else:
        assert own.observe == (0,) and not own.noise


def test_a_transient_is_followed_and_left_out():
    sink = source_of("sink")
    early, late = (replace(sink, transient=time).dataset(Sampling()).train[0] for time in (0, 1))
    np.testing.assert_allclose(late[:-10], early[10:], atol=1e-8)
