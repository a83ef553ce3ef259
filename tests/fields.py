"""Simulated maps, and the scores of predictions on them."""

import numpy as np
import pandas as pd

import geowhiten as gw

ROUGH = gw.Exponential(length_scale=0.2, variance=1, nugget=0.05)
SMOOTH = gw.Matern(smoothness=1.5, length_scale=0.3, variance=1, nugget=0.01)


def survey(n, covariance=ROUGH, seed=0, targets=400):
    """Training sites and values, then new sites and theirs."""
    X = pd.DataFrame(np.random.default_rng(seed).random((n + targets, 2)), columns=["x", "y"])
    z = gw.simulate(X, covariance, random_state=seed + 1_000)
    return X[:n], z[:n], X[n:], z[n:]


def rmse(predicted, y):
    return np.sqrt(np.mean((predicted - y) ** 2))


def covered(model, X, y, level=0.95):
    lower, upper = model.predict_interval(X, level=level).T
    return (lower <= y) & (y <= upper)
