"""Varied estimation problems, and a multi-start search to hold the fit against."""

import numpy as np
from scipy.optimize import minimize

import geowhiten as gw

FAMILIES = [
    (gw.Exponential, {}, None),
    (gw.Matern, {"smoothness": 1.5}, None),
    (gw.Matern, {"smoothness": 2.5}, None),
    (gw.Matern, {}, ("smoothness", 0.1, 8)),
    (gw.Gaussian, {}, None),
    (gw.Spherical, {}, None),
    (gw.PoweredExponential, {}, ("power", 0.1, 2)),
]


def shortfall(seed, starts=6):
    """How far the fit's log-likelihood lies below the best of several Nelder-Mead searches."""
    rng = np.random.default_rng(seed)
    family, fixed, shape = FAMILIES[seed % len(FAMILIES)]
    n = int(40 * 50 ** rng.random())
    extent = 10 ** rng.uniform(-3, 5)
    spread = 10 ** rng.uniform(-3, 3)
    coords = rng.random((n, 2))
    if rng.random() < 0.5:
        coords = rng.random((12, 2))[rng.integers(12, size=n)] + coords * 10 ** rng.uniform(
            -2, -0.7
        )
    coords *= extent
    truth = family(
        length_scale=extent * 10 ** rng.uniform(-1.7, -0.3),
        variance=spread**2,
        nugget=spread**2 * 10 ** rng.uniform(-4, 0.5),
        **fixed | ({shape[0]: rng.uniform(0.4, 1.9)} if shape else {}),
    )
    y = 5 * spread + gw.simulate(coords, truth, random_state=seed)
    fit = gw.fit_covariance(coords, y, covariance=family(anisotropy=False, **fixed))
    whitener = gw.Whitener(coords, truth)
    columns = np.column_stack([np.ones(n), y])

    def deviance(logs):
        values = dict(
            zip(["length_scale", "nugget", shape and shape[0]], np.exp(logs), strict=False)
        )
        if shape:
            values[shape[0]] = np.clip(values[shape[0]], *shape[1:])
        other = whitener.with_covariance(family(variance=1, **fixed, **values))
        ones, white = other.whiten(columns).T
        residuals = white - ones * (ones @ white) / (ones @ ones)
        log_variances = np.log(other.conditional_variance * 2 * np.pi * np.mean(residuals**2))
        return (log_variances.sum() + n) / 2

    bounds = np.log([(extent / 1e4, extent * 50), (1e-9, 1e4)] + ([shape[1:]] if shape else []))
    guesses = np.log(
        [(length * extent, 10 ** rng.uniform(-3, 0), 1) for length in np.geomspace(0.01, 1, starts)]
    )
    options = {"xatol": 0.01, "fatol": 0.01}
    searches = [
        minimize(
            deviance, guess[: len(bounds)], method="Nelder-Mead", bounds=bounds, options=options
        )
        for guess in guesses
    ]
    return -min(search.fun for search in searches) - fit.log_likelihood, fit
