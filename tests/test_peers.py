"""Each baseline against a published result or a peer. `make peers` prints the figures."""

import copy
import warnings

import numpy as np
import pytest
import torch
from helpers import dataset_of, fitted, planned, share_of_still, stepping
from scipy.integrate import solve_ivp

from gil_lightning.data.flows import lorenz
from gil_lightning.models.gp import surprise
from gil_lightning.models.nvar import Nvar
from gil_lightning.models.predictor import Predictor

pytestmark = pytest.mark.slow


def fit(*args):
    (run,) = planned(*args)
    return fitted(run, data := dataset_of(run)), data


def test_nvar_forecasts_lorenz_as_published():
    """Gauthier et al.'s ten trials, with their data: 400 steps to fit, then one Lyapunov time."""
    errors = []
    for warm_up in range(5, 105, 10):
        end, first = warm_up + 10 + 1.104, round(warm_up / 0.025)
        times, start = np.linspace(0, end, round(end / 0.025) + 1), [17.67715816, 12.93137919, 43.91404334]
        path = solve_ivp(lambda _, x: lorenz(x, 10, 28, 8 / 3), (0, end), start, "RK23", times).y.T
        path, network = torch.tensor(path), Nvar(3, delays=2, degree=2, ridge=2.5e-6)
        network.fit([path[first - 2 : first + 400]], 3)
        truth = path[first + 398 : first + 443]
        error = Predictor(network, 3).generate(truth[None], context=2)[0, 1:] - truth[1:]
        errors.append((error.square().mean() / path.var()).sqrt().item())
    mean, error = np.mean(errors), np.std(errors) / 10**0.5
    print(f"\nnvar: NRMSE {mean:.2e} ± {error:.1e}; published 2.40e-3 ± 5.3e-4")
    assert abs(mean - 2.40e-3) < 2 * np.hypot(error, 0.53e-3)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_gp_is_scikit_learns(noise):
    gp = pytest.importorskip("sklearn.gaussian_process")
    model, data = fit("model=gp", "data=duffing", "data.steps=80", f"data.noise={noise}")
    own, path, k = model.predictor.network.regressions[0], data.train[0], gp.kernels
    centre, size, y = own.centre.numpy(), own.size.numpy(), np.diff(path, axis=0)
    x, y_size = (path[:-1] - centre) / size, np.sqrt(np.mean(y**2, 0))

    def peer(theta, **settings):
        noise, linear, rbf = (k.ConstantKernel(v, (1e-6, 1e3)) for v in theta[:3])
        kernel = linear * k.DotProduct(1, "fixed") + rbf * k.RBF(theta[3:], (1e-2, 1e3))
        kernel += k.WhiteKernel(noise.constant_value, (1e-8, 10))
        with warnings.catch_warnings(action="ignore"):
            found = gp.GaussianProcessRegressor(kernel, alpha=0, **settings).fit(x, y / y_size)
        return found, stepping(lambda points: points + found.predict((points - centre) / size) * y_size)

    same, same_generate = peer(own.theta.numpy(), optimizer=None)
    likelihood = -surprise(own.theta.log().numpy(), torch.tensor(x), torch.tensor(y / y_size))[0]
    assert likelihood == pytest.approx(same.log_marginal_likelihood_value_, abs=0.1)
    np.testing.assert_allclose(model.follow(path[None], 1), same_generate(path[None], 1), atol=1e-3)
    best, generate = peer([1e-2, 1, 1, 1, 1])
    ours, theirs = share_of_still(model.follow, data), share_of_still(generate, data)
    print(f"\ngp, noise {noise}: log likelihood {likelihood:.1f}, score {ours:.3g}")
    print(f"scikit-learn: {best.log_marginal_likelihood_value_:.1f}, score {theirs:.3g}")
    assert likelihood > best.log_marginal_likelihood_value_ - 1


@pytest.mark.parametrize(("system", "harmonics"), [("duffing", 0), ("pendulum", 1)])
def test_sindy_finds_the_terms_that_pysindy_does(system, harmonics):
    ps = pytest.importorskip("pysindy")
    model, data = fit("model=sindy", f"model.harmonics={harmonics}", f"data={system}", "n_seq=3")
    library = ps.PolynomialLibrary(3) + ps.FourierLibrary(1) if harmonics else ps.PolynomialLibrary(3)
    peer = ps.SINDy(feature_library=library).fit(data.train, t=data.dt)
    theirs, ours = peer.coefficients().T, model.predictor.network.coefficients.numpy() / data.dt
    ours = ours[[*range(10), 10, 12, 11, 13]] if harmonics else ours  # it has sin x, cos x, sin y, cos y
    true = np.round(2 * theirs) / 2
    print(f"\nsindy on {system}: coefficients within {abs(ours - true).max():.1e}; ", end="")
    print(f"pysindy {abs(theirs - true).max():.1e}")
    np.testing.assert_array_equal(ours != 0, theirs != 0)
    assert abs(ours - true).max() <= abs(theirs - true).max() < 0.05


@pytest.mark.parametrize("system", ["duffing", "cyclic"])
def test_under_noise_sindy_is_as_good_as_pysindys_weak_form(system):
    """pysindy's threshold is half the smallest true coefficient. Scores are medians over five seeds."""
    ps, scores = pytest.importorskip("pysindy"), []
    for seed in range(10, 15):
        args = (
            f"model=sindy data={system} data.noise=0.05 n_seq=8 n_eval=5 data.horizon=1 seed={seed}".split()
        )
        (model, data), strong = fit(*args), fit(*args, "model.window=1")[0]
        times = data.dt * np.arange(len(data.train[0]))
        np.random.seed(seed)  # it places its test functions at random
        library = ps.WeakPDELibrary(ps.PolynomialLibrary(3), spatiotemporal_grid=times, K=200)
        peer = copy.deepcopy(model)  # its coefficients, integrated as ours are
        with warnings.catch_warnings(action="ignore"):
            found = ps.SINDy(ps.STLSQ(0.05), library).fit(data.train, t=data.dt).coefficients()
        peer.predictor.network.coefficients = torch.tensor(np.array(found).T * data.dt)
        scores.append([share_of_still(one.follow, data) for one in (model, peer, strong)])
    ours, theirs, pointwise = np.median(np.nan_to_num(scores, nan=np.inf), 0)
    print(f"\nsindy on {system}, noise 0.05: {ours:.2g}; pysindy {theirs:.2g}; window=1 {pointwise:.2g}")
    assert ours < min(1.5 * theirs, pointwise) and theirs < 0.05


def test_esn_is_reservoirpys():
    nodes = pytest.importorskip("reservoirpy.nodes")

    def peer(data, **settings):
        reservoir, readout = nodes.Reservoir(200, **settings), nodes.Ridge(1e-4, fit_bias=False)

        def features(x, reset):
            if reset and reservoir.initialized:
                reservoir.reset()
            return np.c_[reservoir.run(x), x, np.ones(len(x))]

        readout.fit([features(path[:-1], True) for path in data.train], [path[1:] for path in data.train])

        def generate(given, context):
            for path in given:
                for t in range(1, len(path)):
                    path[t] = readout.run(features(path[None, t - 1], t == 1))[0]
            return given

        return generate

    ours, theirs = [], []
    for seed in range(5):
        model, data = fit("model=esn", "data=cyclic", "n_seq=3", "n_eval=3", f"seed={seed}")
        ours.append(share_of_still(model.follow, data))
        theirs.append(share_of_still(peer(data, sr=0.9, input_scaling=0.5, seed=seed), data))
    w_in, w_state = model.predictor.network.w_in.numpy(), model.predictor.network.w_state.numpy()
    same = peer(data, W=w_state.T, Win=w_in[:2].T, bias=w_in[2])(np.array(data.truth), 1)
    apart = abs(same - model.follow(np.array(data.truth), 1)).max()
    print(f"\nesn: within {apart:.1e} given the same reservoir. Median score {np.median(ours):.3g}; ", end="")
    print(f"reservoirpy with its own {np.median(theirs):.3g}")
    assert apart < 1e-4 and np.median(ours) < 0.1
