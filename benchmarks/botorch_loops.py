"""Closed loops with BoTorch's qLogNEHVI, the peer of `mtreg.suggest`.

    python benchmarks/botorch_loops.py [PROBLEM ...]

It needs botorch and moocore, but not mtreg. The model is BoTorch's default on one-hot inputs,
with a search for each level of the category.
"""

import sys
import warnings

import numpy as np
import torch
from botorch import fit_gpytorch_mll
from botorch.acquisition.multi_objective.logei import qLogNoisyExpectedHypervolumeImprovement
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf_mixed
from botorch.sampling import SobolQMCNormalSampler
from design_problems import BATCH, PROBLEMS, KnownFunction, closed_loop, record, single_round
from gpytorch.mlls import ExactMarginalLogLikelihood

RESTARTS, RAW_SAMPLES, DRAWS = 9, 512, 128  # the first two are shared among the levels


def propose(problem: KnownFunction, X: np.ndarray, Y: np.ndarray, seed: int) -> np.ndarray:
    torch.manual_seed(seed)
    n_numbers, levels = problem.n_numbers, np.eye(problem.n_levels)
    inputs = torch.tensor(
        np.hstack([X[:, :-1], levels[X[:, -1].astype(int)]]) if len(levels) else X
    )
    model = SingleTaskGP(inputs, torch.tensor(-Y))
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    acquisition = qLogNoisyExpectedHypervolumeImprovement(
        model,
        [-limit for limit in problem.reference],
        inputs,
        sampler=SobolQMCNormalSampler(torch.Size([DRAWS])),
        prune_baseline=True,
    )
    shares = torch.arange(problem.n_shares)
    searches = [dict(enumerate(level.tolist(), n_numbers)) for level in levels] or [{}]
    batch, _ = optimize_acqf_mixed(
        acquisition,
        torch.tensor([[0.0], [1.0]], dtype=torch.double).expand(2, inputs.shape[1]),
        q=BATCH,
        num_restarts=RESTARTS // len(searches),
        raw_samples=RAW_SAMPLES // len(searches),
        fixed_features_list=searches,
        equality_constraints=[(shares, torch.ones(len(shares)).double(), 1.0)]
        if len(shares)
        else None,
        # By default, most of the time would go to the walk that draws starting mixtures.
        options={"maxiter": 200, "n_burnin": 200, "n_thinning": 3},
    )
    numbers, one_hot = np.hsplit(batch.numpy(), [n_numbers])
    return np.column_stack([numbers, one_hot.argmax(axis=1)]) if len(levels) else numbers


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    record(closed_loop, "botorch", propose, sys.argv[1:] or ["coating", "reaction"], n_seeds=10)
    record(single_round, "botorch", propose, list(PROBLEMS)[:3], n_seeds=1)
