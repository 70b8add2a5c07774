"""The built-in networks on the fused engine, and what holds for any model there."""

import random
import subprocess
import sys
import warnings

import numpy as np
import pytest
import torch
from compiled import CPU, assert_gradients_match, perturbed
from helpers import ROOT, environment, learner_of, make_run, random_walks

from gil_lightning.engines.base import Unsupported, announcing_to
from gil_lightning.engines.fused import FusedEngine, choices, generate, program
from gil_lightning.engines.fused.back import machine
from gil_lightning.engines.fused.back.machine import AVX512, LANES
from gil_lightning.engines.fused.groups import in_queues
from gil_lightning.engines.fused.schedule import Lanes
from gil_lightning.engines.plain import TorchEngine
from gil_lightning.engines.quasi_newton import QuasiNewton
from gil_lightning.utils import compile_cache

pytestmark = pytest.mark.slow

ROLLOUT = {"objective": {"kind": "rollout", "forcing": 0.3, "horizon": 7}, "context": 2}
NOISY = {"input_noise": 0.1, "predict": "change"}
RAGGED = [1, 15, 16, 17, 40, 2, 33, 8, 7, 9, 31, 32, 5, 24, 3, 12, 20]
WINDOWS = [50, 42, 16] + [5] * 60
CASES = {  # kind, model settings, run settings, steps of each trajectory, coordinates
    "rnn": ("rnn", {}, {}, [100], 2),
    "rnn-zero": ("rnn", {"h0": "zero"}, {}, [200] * 15, 2),
    "rnn-ragged": ("rnn", {}, NOISY, RAGGED[:5], 2),
    "rnn-wide": ("rnn", {"hidden": 33, "layers": 2}, {}, RAGGED[:3], 16),
    "rnn-many": ("rnn", {"layers": 2}, NOISY, RAGGED + RAGGED[:14], 3),
    "gru-many": ("gru", {}, {}, RAGGED + RAGGED[:15], 2),
    "lstm-many": ("lstm", {"h0": "zero", "layers": 2}, {}, RAGGED[:16], 2),
    "gru": ("gru", {}, {}, RAGGED[:9], 2),
    "gru-narrow": ("gru", {"hidden": 5, "layers": 2, "h0": "zero"}, NOISY, RAGGED[:3], 1),
    "lstm": ("lstm", {}, {}, RAGGED, 2),
    "lstm-thin": ("lstm", {"hidden": LANES + 3, "layers": 2}, {}, RAGGED, 2),
    "lstm-narrow": ("lstm", {"hidden": 5, "layers": 2}, NOISY, RAGGED[:4], 1),
    "mlp": ("mlp", {}, NOISY, RAGGED, 2),
    "transformer": ("transformer", {}, {}, [100] * 3, 2),
    "transformer-dropout": ("transformer", {"p_drop": 0.3, "p_mask": 0.3}, {}, [200] * 2, 2),
    "transformer-none": ("transformer", {"position": "none", "p_mask": 0.1}, NOISY, RAGGED, 1),
    "transformer-index": ("transformer", {"position": "trajectory", "p_drop": 0.01}, {}, RAGGED, 16),
    "transformer-odd": ("transformer", {"hidden": 21, "heads": 3, "feedforward": 13}, {}, RAGGED, 3),
    "transformer-one-head": ("transformer", {"heads": 1, "layers": 2, "p_drop": 0.1}, {}, RAGGED, 2),
    "window-short": ("transformer", {"window": 3}, {}, RAGGED, 2),
    "transformer-windows": ("transformer", {}, {"context": 2}, WINDOWS, 2),
    "narx-windows": ("narx", {}, {}, WINDOWS, 2),
    "window-long": ("transformer", {"window": 37}, {}, [100, 37, 38], 2),
    "universal": ("universal", {"p_drop": 0.1, "p_mask": 0.1}, NOISY, RAGGED, 2),
    "gru-rollout": ("gru", {}, ROLLOUT | NOISY, RAGGED[1:], 2),
    "mlp-rollout": ("mlp", {}, ROLLOUT, RAGGED[1:3], 2),
    "transformer-rollout": ("transformer", {"p_drop": 0.1, "window": 19}, ROLLOUT, RAGGED[1:], 2),
    "lstm-windows": ("lstm", {"h0": "zero", "layers": 2}, {"context": 2}, WINDOWS, 2),
    "narx-rollout-windows": ("narx", {}, ROLLOUT, WINDOWS, 2),
    "gru-in-turns": ("gru", {"hidden": 40}, {}, [60, 3, 17, 33, 9], 2),
    "gru-and-rest": ("gru", {}, NOISY, [20, 19] * 8 + [7, 30], 2),
    "lstm-rollout-and-rest": ("lstm", {"layers": 2}, ROLLOUT, [12] * 33, 2),
    "one-step": ("lstm", {}, {}, [1, 1], 2),
}


def build(kind, model, extra, lengths, dim, inputs=0):
    run = make_run(kind, model, **{"n_seq": len(lengths), "seed": 7} | extra)
    return perturbed(learner_of(run, random_walks(lengths, dim + inputs, run.seed), inputs))


@pytest.mark.parametrize("case", CASES)
def test_gradients_match_float64_autograd(case):
    assert_gradients_match(build(*CASES[case]))


@pytest.mark.parametrize("kind", ["rnn", "transformer"])
@pytest.mark.parametrize("extra", [{"context": 3}, ROLLOUT | NOISY], ids=["next_step", "rollout"])
def test_inputs_are_given_and_context_does_not_count(kind, extra):
    assert_gradients_match(build(kind, {}, extra, [9, 20, 4], 2, inputs=2))


@pytest.mark.parametrize("kind", ["rnn", "transformer"])
def test_gradients_match_for_any_lengths(kind):
    rng = np.random.default_rng(0)
    for count in (1, 2, 15, 16, 17, 23):
        assert_gradients_match(build(kind, {}, {}, rng.integers(1, 50, count).tolist(), 2))


def test_gradients_match_when_an_lstm_unit_is_never_read():
    learner = build(*CASES["lstm"])
    learner.predictor.network.core.bias_ih_l0.data[-3:] = torch.tensor([-20.0, -70.0, -200.0])
    assert_gradients_match(learner)


def test_gradients_match_when_attention_is_too_sharp_for_one_pass():
    learner = build(*CASES["transformer"])
    model = learner.predictor
    block = model.network.blocks[0]
    with torch.no_grad():
        block.qkv.weight[:40] *= 6
        points = learner.batch.points[:, :-1]
        e = model.network.embed(points) + model.network.positions(torch.arange(3), torch.arange(100))
        q, k, _ = block.qkv(e).view(3, 100, 3, 4, 5).permute(2, 0, 3, 1, 4)
        scores = q @ k.transpose(-1, -2) / 5**0.5
        assert (scores - scores.diagonal(0, -1, -2)[..., None]).tril().max() > 100  # exp overflows float32
    assert_gradients_match(learner)


@pytest.mark.parametrize(
    "case", ["rnn-ragged", "gru", "gru-and-rest", "lstm", "mlp", "transformer-dropout", "universal"]
)
def test_100_adam_steps_match_torch(case):
    fused, plain = build(*CASES[case]), build(*CASES[case])
    np.testing.assert_allclose(
        FusedEngine([fused], CPU).advance(100), TorchEngine([plain], CPU).advance(100), rtol=1e-3
    )
    for (name, got), want in zip(fused.parameters.items(), plain.parameters.values(), strict=True):
        if name.endswith("qkv.bias"):  # the keys' bias has no gradient, so Adam follows rounding there
            got, want = got.view(3, -1)[::2], want.view(3, -1)[::2]
        torch.testing.assert_close(got, want, atol=1e-3, rtol=0)


@pytest.mark.parametrize("case", ["rnn", "gru-and-rest", "lstm-windows"])
def test_the_first_steps_of_bfgs_match_torch(case):
    def losses(engine):
        learner = build(*CASES[case])
        weights = learner.weights().double().numpy()
        return engine([learner], CPU).minimise(QuasiNewton.at(weights, weights * 0, 0, len(weights)), 8)

    fused, plain = losses(FusedEngine), losses(TorchEngine)
    np.testing.assert_allclose(fused, plain, rtol=1e-3)
    assert fused[-1] < fused[0]


@pytest.mark.parametrize("case", ["lstm", "gru-and-rest", "transformer-dropout"])
def test_bits_do_not_depend_on_where_training_pauses(case):
    whole, paused = build(*CASES[case]), build(*CASES[case])
    first = FusedEngine([paused], CPU)
    losses = [*first.advance(1), *first.advance(11), *FusedEngine([paused], CPU).advance(30)]
    assert np.array_equal(FusedEngine([whole], CPU).advance(30)[0], np.concatenate(losses))
    assert torch.equal(whole.read(), paused.read())


@pytest.mark.parametrize("case", ["rnn", "lstm", "mlp", "transformer"])
def test_a_nan_weight_shows_in_the_loss(case):
    learner = build(*CASES[case])
    next(p for p in learner.predictor.parameters() if p.ndim == 2).data[0, 0] = float("nan")
    assert np.isnan(FusedEngine([learner], CPU).advance(1)).all()


def neighbours(kind="gru", **common):
    """Other seeds, N, lengths, recipes and last steps."""
    recipes = [{}, {"clip": 0.1, "lr": 0.01}, {"weight_decay": 0.3, "epochs": 9}, {"schedule": "cosine"}]
    lengths = [[20], [33, 5], [20], [7, 40], [3], [12, 3, 9, 30, 8]]
    settings = [{"seed": i, "epochs": 25} | NOISY | recipes[i % 4] | common for i in range(len(lengths))]
    return [build(kind, {}, own, steps, 2) for own, steps in zip(settings, lengths, strict=True)]


@pytest.mark.parametrize(("kind", "common"), [("gru", {}), ("mlp", ROLLOUT | {"context": 1})])
def test_bits_do_not_depend_on_neighbours(kind, common):
    together, alone = neighbours(kind, **common), neighbours(kind, **common)
    [early] = FusedEngine(together[:1], CPU).advance(4)
    together[2].predictor.network.out.bias.data[0] = float("nan")
    engine = FusedEngine(together, CPU)
    assert engine.lane_groups[0].workspace.lanes == Lanes.RUNS
    losses = [np.concatenate(parts) for parts in zip(engine.advance(13), engine.advance(99), strict=True)]
    assert np.isnan(losses[2]).all() and [each.step for each in together] == [25, 25, 9, 25, 25, 25]
    losses[0] = np.r_[early, losses[0]]
    for i in (0, 1, 3, 4, 5):
        assert np.array_equal(FusedEngine([alone[i]], CPU).advance(99)[0], losses[i])
        assert torch.equal(alone[i].read(), together[i].read())


@pytest.mark.parametrize("case", ["rnn-zero", "gru-and-rest", "lstm-windows", "transformer-odd"])
def test_weights_in_pairs_give_the_same_bits(case, monkeypatch):
    def trained(in_pairs):
        monkeypatch.setattr(machine, "IS_SHORT_OF_LOADS", in_pairs)
        monkeypatch.setattr(program, "_programs", {})
        engine = FusedEngine([learner := build(*CASES[case])], CPU)
        engine.advance(5)
        nodes = engine.lane_groups[0].workspace.program.memory.schedule.nodes
        assert any(node.op == "turned" for node in nodes) == in_pairs
        return learner.read()

    assert torch.equal(trained(True), trained(False))


def test_short_windows_wait_in_the_lanes_that_long_ones_leave_idle():
    cases = ("lstm-windows", "narx-rollout-windows", "gru-in-turns")
    spaces = [FusedEngine([build(*CASES[case])], CPU).lane_groups[0].workspace for case in cases]
    assert [each.lanes for each in spaces] == [Lanes.QUEUES, Lanes.QUEUES, Lanes.FEATURES]
    assert spaces[0].groups[0]["blocks"] == 50 and len(spaces[0].groups) == (1 if LANES == 16 else 2)


@pytest.mark.parametrize(("case", "left"), [("gru-and-rest", 2), ("lstm-rollout-and-rest", 1)])
def test_a_few_trajectories_beyond_whole_vectors_go_by_their_features_and_are_checked(
    case, left, monkeypatch
):
    monkeypatch.setattr(program, "_programs", {})
    learner = build(*CASES[case])
    space = FusedEngine([learner], CPU).lane_groups[0].workspace
    assert (space.lanes, space.remainder.lanes) == (Lanes.TRAJECTORIES, Lanes.FEATURES)
    assert len(space.groups) * LANES == len(learner.batch.lengths) - left
    assert len(space.remainder.groups) == left
    assert space.program.checked and space.remainder.program.checked


@pytest.mark.parametrize("seed", range(20))
def test_queues_hold_each_step_once_and_in_order(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.choice([1, 2, 5, 16, 17, 90], rng.integers(1, 200)).tolist()
    held = [
        (n, t)
        for group in in_queues(lengths)
        for n, t in zip(group.trajectory.T[group.is_real.T], group.step.T[group.is_real.T], strict=True)
    ]
    firsts = [n for n, t in held if t == 0]
    assert sorted(firsts) == list(range(len(lengths)))
    assert held == [(n, t) for n in firsts for t in range(lengths[n])]


def test_only_recurrent_models_share_lanes_and_wide_ones_go_to_torch():
    narrow, wide = (build("gru", {"hidden": hidden}, {}, [20], 2) for hidden in (20, 300))
    assert [FusedEngine.lanes(each) for each in (narrow, wide, build(*CASES["mlp"]))] == [LANES, 1, 1]
    assert FusedEngine.is_faster(narrow) and not FusedEngine.is_faster(wide)


@pytest.mark.parametrize("case", ["lstm", "mlp", "window-short", "universal"])
def test_generating_equals_the_plain_way(case):
    predictor = build(*CASES[case], inputs=1).predictor
    given = torch.from_numpy(np.stack(random_walks([24] * 19, 3)))
    given[:, 3:, :2] = float("nan")  # which must not be read
    for _ in range(2):
        torch.testing.assert_close(
            generate(predictor, given, 3), predictor.generate(given, 3), atol=1e-4, rtol=1e-4
        )
        predictor.network.out.bias.data += 1
    with pytest.raises(Unsupported, match="float64"):
        generate(predictor.double().train(), given[:, :9], 3)


@pytest.mark.parametrize("case", ["transformer-odd", "window-long"])
def test_a_long_attention_generates_from_a_cache_that_no_neighbour_spoils(case, monkeypatch):
    monkeypatch.setattr(choices, "LONG_ATTENTION", 20)
    predictor = build(*CASES[case]).predictor
    given = torch.from_numpy(np.stack(random_walks([60] * 3, predictor.dim)))
    given[0, 1] = float("nan")
    got, want = generate(predictor, given, 3), predictor.generate(given, 3)
    torch.testing.assert_close(got, want, atol=1e-4, rtol=1e-4, equal_nan=True)


def test_sensitive_weights_do_not_keep_a_model_from_generating():
    predictor = build("gru", {"hidden": 24}, {}, [5], 2).predictor
    for p in predictor.parameters():
        p.data *= 30  # its state is now chaotic
    assert generate(predictor, torch.zeros(1, 5000, 2)).isfinite().all()


def test_no_global_state_changes():
    def state():
        generators = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()
        return (
            generators,
            list(warnings.filters),
            torch.get_num_threads(),
            np.float32(1e-38) / np.float32(100),
        )

    learner = build(*CASES["transformer-dropout"])
    before, weights = state(), learner.read()
    engine = FusedEngine([learner], CPU)
    assert torch.equal(weights, learner.read())
    engine.advance(1)
    generate(learner.predictor, learner.batch.points)
    assert state() == before and before[-1] > 0 and learner.predictor.training


def test_the_cache_is_used_mended_and_keyed_by_processor(tmp_path, monkeypatch):
    def compiles():
        said = []
        monkeypatch.setattr(program, "_programs", {})
        with announcing_to(said.append):
            FusedEngine([build(*CASES["mlp"])], CPU)
        return said == ["compiling"]

    monkeypatch.setattr(compile_cache.NUMBA, "CACHE_DIR", str(tmp_path))
    assert compiles() and not compiles()
    [file] = tmp_path.rglob("*.o")
    file.write_bytes(file.read_bytes()[:-100])
    assert compiles() and not compiles()
    monkeypatch.setattr(compile_cache.llvm, "get_host_cpu_name", lambda: "another")
    assert compiles() and not compiles()
    monkeypatch.setattr(compile_cache.NUMBA, "CPU_FEATURES", "+sse2")
    assert compiles()


@pytest.mark.parametrize(
    "array",
    [np.zeros(8), np.zeros(7, np.float32), np.zeros(16, np.float32)[::2]],
    ids=["type", "size", "layout"],
)
def test_a_wrong_array_gives_no_pointer(array):
    with pytest.raises(ValueError, match="8 contiguous float32"):
        program.address(array, np.float32, 8)


@pytest.mark.skipif(not AVX512, reason="this process already tests the 8-lane build")
def test_the_avx2_build_passes_too():
    env = environment(NUMBA_CPU_NAME="haswell", NUMBA_CPU_FEATURES="")
    some = "avx2 or neighbours or turns or sharp or window or many or rnn-ragged"
    some += " or transformer-rollout or Written or Tcn or formulas or long_attention or learned_decay"
    others = [ROOT / f"tests/test_{name}.py" for name in ("compiler", "paper_models")]
    args = [sys.executable, "-m", "pytest", __file__, *others, "-k", some, "-rs"]
    done = subprocess.run(args, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "already tests the 8-lane build" in done.stdout
