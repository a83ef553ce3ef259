"""How good the automatic fit is: against the true covariance, and against a multi-start search."""

import itertools
import sys
from pathlib import Path

import numpy as np

import geowhiten as gw
from common import heading, rmse, row

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from problems import shortfall


def excess_error(n, truth, seed):
    coords = np.random.default_rng(seed).random((n + 2_000, 2))
    y = gw.simulate(coords, truth, random_state=seed)
    automatic, ideal = (
        rmse(gw.Kriging(covariance=given).fit(coords[:n], y[:n]).predict(coords[n:]), y[n:])
        for given in (None, truth)
    )
    return automatic / ideal - 1


heading("Rows", "Fields", "Mean excess RMSE", "Worst")
for n, repeats in [(5_000, 2), (200, 5)]:
    settings = itertools.product(
        [0.5, 0.8, 1.5, 2.5], [False, (30, 1 / 3)], [0.001, 0.3], [0.05, 0.2], range(repeats)
    )
    excess = [
        excess_error(
            n,
            gw.Matern(
                smoothness=nu, length_scale=length, variance=1, nugget=nugget, anisotropy=stretch
            ),
            seed,
        )
        for seed, (nu, stretch, nugget, length, _) in enumerate(settings)
    ]
    row(n, len(excess), f"{np.mean(excess):.1%}", f"{max(excess):.1%}")

heading("Problems", "Converged", "Greatest shortfall in log-likelihood")
gaps, fits = zip(*map(shortfall, range(100)), strict=True)
row(len(gaps), sum(fit.converged for fit in fits), max(gaps))
