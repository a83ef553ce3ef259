"""SpatialRegressor against GPBoost's boosting with a Vecchia model. It takes many minutes.

GPBoost's round count comes from early stopping on a fifth of the training rows, and that search is
not counted in its time.
"""

import sys

import gpboost
import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

import geowhiten as gw
from common import heading, load_split, rmse, row, timed

SETTINGS = {"num_leaves": 31, "min_data_in_leaf": 20, "verbose": -1}
# Its steps grow with the inverse of the error variance, so the rate must shrink with it.
LEARNING_RATES = {"friedman": 0.1, "california": 0.003}


def vecchia(X):
    return gpboost.GPModel(
        gp_coords=X[:, :2], cov_function="exponential", gp_approx="vecchia", num_neighbors=30
    )


def best_rounds(X, y, settings):
    held = np.random.default_rng(0).random(len(y)) < 0.2
    model, train = vecchia(X[~held]), gpboost.Dataset(X[~held, 2:], y[~held])
    model.set_prediction_data(gp_coords_pred=X[held, :2])
    valid = gpboost.Dataset(X[held, 2:], y[held], reference=train)
    options = {"valid_sets": valid, "early_stopping_rounds": 10, "verbose_eval": False}
    return gpboost.train(settings, train, 1_000, gp_model=model, **options).best_iteration


def compare(name):
    settings = SETTINGS | {"learning_rate": LEARNING_RATES[name]}
    X, y, new_X, new_y = load_split(name)
    train, new = X.to_numpy(), new_X.to_numpy()
    rounds = best_rounds(train, y, settings)

    def theirs():
        booster = gpboost.train(
            settings, gpboost.Dataset(train[:, 2:], y), rounds, gp_model=vecchia(train)
        )
        return booster.predict(new[:, 2:], gp_coords_pred=new[:, :2])["response_mean"]

    peer_time, peer = timed(theirs)
    model = gw.SpatialRegressor(HistGradientBoostingRegressor())
    seconds, ours = timed(lambda: model.fit(X, y).predict(new_X))
    row(
        name,
        rmse(ours, new_y),
        rmse(peer, new_y),
        rounds,
        seconds,
        peer_time,
        f"{peer_time / seconds:.0f}x",
    )


heading("Data", "RMSE", "GPBoost RMSE", "Its rounds", "Seconds", "GPBoost seconds", "Faster by")
for name in sys.argv[1:] or LEARNING_RATES:
    compare(name)
