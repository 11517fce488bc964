import numpy as np
import pytest
import torch
from botorch.acquisition.analytic import LogExpectedImprovement, LogProbabilityOfImprovement
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.models.utils.gpytorch_modules import get_covar_module_with_dim_scaled_prior
from gpytorch.mlls import ExactMarginalLogLikelihood
from scipy.optimize import check_grad

from catloop.agents.goals import goal_for
from catloop.agents.gp.process import GaussianProcess, loss_and_gradient
from catloop.agents.model import Posterior

KERNELS = ["rbf", "matern"]


def problem():
    rng = np.random.default_rng(0)
    x = rng.random((80, 4))
    y = np.sin(5 * x[:, 0]) + x[:, 1] ** 2 + rng.normal(0, 0.1, 80)
    return x, (y - y.mean()) / y.std(ddof=1), rng.random((30, 4))


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_gradient_is_that_of_the_loss(kernel):
    x, y, _ = map(torch.tensor, problem())
    loss, gradient = (
        lambda at, part=part: loss_and_gradient(at, x, y, kernel)[part] for part in (0, 1)
    )
    assert check_grad(loss, gradient, np.array([-1, 0, 0.5, 1, -3, 0.2])) < 1e-5


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_fit_reaches_botorchs_marginal_likelihood(kernel):
    x, y, _ = problem()
    ours, inputs, results = (
        GaussianProcess.fit(x, y, np.ones(4), kernel, "cpu"),
        torch.tensor(x),
        torch.tensor(y),
    )
    module = get_covar_module_with_dim_scaled_prior(4, use_rbf_kernel=kernel == "rbf")
    peer = SingleTaskGP(inputs, results[:, None], covar_module=module)
    likelihood = fit_gpytorch_mll(ExactMarginalLogLikelihood(peer.likelihood, peer)).train()
    found = np.r_[np.log(ours.lengths.numpy()), np.log(ours.noise), ours.prior_mean]
    reached = -loss_and_gradient(found, inputs, results, kernel)[0]
    assert -1e-4 < reached - likelihood(peer(inputs), results).item() < 1e-2


@pytest.mark.parametrize("kernel", KERNELS)
def test_posterior_and_acquisitions_equal_botorchs(kernel):
    x, y, new = problem()
    ours = GaussianProcess.fit(x, y, np.ones(4), kernel, "cpu")
    (mean, variance), peer, new = ours.posterior(new), ours.to_botorch(), torch.tensor(new)
    posterior, goal = Posterior(mean, np.sqrt(variance)), goal_for("max")
    with torch.no_grad():
        assert peer.posterior(new).mean[:, 0].numpy() == pytest.approx(mean, abs=1e-7)
        for theirs, score in (
            (LogProbabilityOfImprovement, goal.log_probability_of_improvement),
            (LogExpectedImprovement, goal.log_expected_improvement),
        ):
            assert theirs(peer, 1.5)(new[:, None]).numpy() == pytest.approx(
                score(posterior, 1.5), rel=1e-5, abs=1e-7
            )


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_agrees_with_the_cpu():
    x, y, new = problem()
    on_cpu, on_gpu = (
        GaussianProcess.fit(x, y, np.ones(4), device=device).posterior(new)
        for device in ("cpu", "auto")
    )
    assert np.array(on_gpu) == pytest.approx(np.array(on_cpu), abs=1e-3)
